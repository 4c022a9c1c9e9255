"""The smoothers by their definitions, slowly, and awkward data to try them on."""

import decimal
import itertools

import numpy as np
import pandas as pd


def awkward_x(kind, n, predictors=1, seed=1):
    random, shape = np.random.default_rng(seed), (predictors, n)
    if kind == "skewed":
        return random.lognormal(0, 1.5, shape)
    if kind == "clustered":
        centres = 2 * random.normal(size=(predictors, 3))
        return centres[:, random.choice(3, n, p=[0.5, 0.3, 0.2])] + random.normal(0, 0.01, shape)
    x = random.normal(size=shape) + 0.7 * random.normal(size=n)
    if kind == "tied":
        return x.round(3 if predictors == 1 else 1)
    if kind == "nearly tied":
        return x.round(1) + random.normal(0, 1e-11, shape)
    if kind == "half zero":
        return np.maximum(x, 0)
    if kind == "discrete":
        x[1:] = np.clip(x[1:].round(), -1, np.arange(predictors - 1)[:, None])
    if kind == "correlated":
        return x[0] + 0.02 * random.normal(size=shape)
    if kind == "outlier":
        x[0, 0] = 1e6
    return x


def frame_of(x, noise=0.3, seed=2):
    y = np.sin(2 * x[0]) + np.tanh(x[-1] * x[len(x) // 2]) * (len(x) > 1)
    y += np.random.default_rng(seed).normal(0, noise, len(y))
    return pd.DataFrame({f"x{place}": column for place, column in enumerate(x)} | {"y": y})


def loess_rows(x, targets, span, degree, weights=None):
    """The weights that give the fit at each target from the responses."""
    n, rows = x.shape[1], []
    trim = int(np.ceil(n / 10))
    units = np.sort(x)[:, trim:-trim].std(axis=1, ddof=1)
    for target in targets.T:
        z = (x - target[:, None]) / units[:, None]
        away = np.linalg.norm(z, axis=0)
        radius = np.sort(away)[int(n * span + 1e-5) - 1]
        roots = np.maximum(1 - (away / radius) ** 3, 0) ** 1.5 if radius else 1.0 * (away == 0)
        roots *= 1 if weights is None else np.sqrt(weights)
        terms = [
            z[list(factors)].prod(axis=0) * roots
            for size in range(degree + 1)
            for factors in itertools.combinations_with_replacement(range(len(x)), size)
        ]
        lengths = np.maximum(np.linalg.norm(terms, axis=1), 1e-300)
        rows.append(np.linalg.pinv(np.transpose(terms) / lengths, 1e-12)[0] / lengths[0] * roots)
    return np.array(rows)


def spline_fitted(x, y, weights, lam):
    """The smoothing spline with a knot at every x, by Reinsch's equations in 80 digits."""
    knots, places = np.unique(x, return_inverse=True)
    mass = np.bincount(places, weights)
    precise = np.vectorize(decimal.Decimal, otypes=[object])
    with decimal.localcontext(prec=80):
        fitted, mass = precise(np.bincount(places, weights * y) / mass), precise(mass)
        h, lam, size = np.diff(precise(knots)), decimal.Decimal(lam), len(knots) - 2
        q = np.array([1 / h[:-1], -1 / h[:-1] - 1 / h[1:], 1 / h[1:]])
        band = np.zeros((3, size + 2), dtype=object)
        band[0, :size], band[1, : size - 1] = (h[:-1] + h[1:]) / 3, h[1:-1] / 6
        right = np.zeros(size + 2, dtype=object)
        for a in range(3):
            right[:size] += q[a] * fitted[a : a + size]
            for lag in range(3 - a):
                both = q[a + lag, : size - lag] * q[a, lag:]
                band[lag, : size - lag] += lam * both / mass[a + lag : a + size]
        for j, lag in itertools.product(range(size), (1, 2)):
            factor = band[lag, j] / band[0, j]
            right[j + lag] -= factor * right[j]
            band[: 3 - lag, j + lag] -= factor * band[lag:, j]
        for j in reversed(range(size)):
            right[j] = (right[j] - band[1:, j] @ right[j + 1 : j + 3]) / band[0, j]
        for a in range(3):
            fitted[a : a + size] -= lam * q[a] * right[:size] / mass[a : a + size]
    return fitted.astype(float)[places]
