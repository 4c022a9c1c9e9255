"""The search for an optimum, against known values and brute force."""

import numpy as np
import pytest
from support import best_jump, close

import statreg as sr

X = np.linspace(0.1, 10, 60)
EXACT = {
    "michaelis_menten(x, a, k)": ([5, 2], 5 * X / (2 + X)),
    "monomolecular(x, a, k, c)": ([5, 0.4, 1], 5 * (1 - np.exp(-0.4 * (X - 1)))),
    "logistic(x, a, m, s)": ([5, 4, 0.8], 5 / (1 + np.exp((4 - X) / 0.8))),
    "logistic4(x, a, b, m, s)": ([7, 2, 4, 0.8], 7 - 5 / (1 + np.exp((4 - X) / 0.8))),
    "gompertz(x, a, b, k)": ([5, 6, 0.7], 5 * np.exp(-6 * np.exp(-0.7 * X))),
    "hill(x, a, k, h, bottom = b)": ([5, 3, 2.5, 1], 1 + 4 * X**2.5 / (3**2.5 + X**2.5)),
    "weibull(x, a, s, c)": ([5, 4, 2], 5 * (1 - np.exp(-((X / 4) ** 2)))),
    "biexponential(x, a, k, b, m)": ([5, 2, 3, 0.2], 5 * np.exp(-2 * X) + 3 * np.exp(-0.2 * X)),
    "linear_plateau(x, a, b, k)": ([1, 2, 4.2], np.where(X < 4.2, 1 + 2 * X, 9.4)),
    "quadratic_plateau(x, a, b, k)": ([1, 2, 5], np.where(X < 5, 1 + 2 * X - 0.2 * X**2, 6)),
    "van_genuchten(x, r, s, a, n)": ([1, 5, 0.5, 2], 1 + 4 / np.sqrt(1 + X**2 / 4)),
    # Each of these has mirror images, of which the values here are the natural one.
    "c + a*sin(w*x + p)": ([1, 2, 7, -1], 1 + 2 * np.sin(7 * X - 1)),
    "a*exp(-((x - m)/s)^2) + b*exp(-((x - n)/t)^2)": (
        [2, 3, 0.5, 4, 7, 1], 2 * np.exp(-4 * (X - 3) ** 2) + 4 * np.exp(-((X - 7) ** 2)),
    ),
    "ka/(v*(ka - ke))*(exp(-ke*x) - exp(-ka*x))": (
        [2, 0.5, 0.2], 2 / 0.9 * (np.exp(-0.2 * X) - np.exp(-2 * X)),
    ),
    "(a + b*x)/(1 + c*x + d*x^2)": ([2, 5, -0.2, 0.3], (2 + 5 * X) / (1 - 0.2 * X + 0.3 * X**2)),
}  # fmt: skip


@pytest.mark.parametrize("mean", EXACT)
def test_exact_data_give_back_their_parameters(mean):
    values, y = EXACT[mean]
    close(sr.nls(f"y ~ nl({mean})", {"x": X, "y": y}).coef(), values, 1e-10)


@pytest.mark.parametrize("mean", list(EXACT)[:11])
def test_units_of_measurement_change_nothing(mean):
    y = EXACT[mean][1] + np.random.default_rng(1).normal(0, 0.05, len(X))
    plain = sr.nls(f"y ~ nl({mean})", {"x": X, "y": y})
    for across, up in ((1e-6, 1e6), (1e6, 1e-6)):
        scaled = sr.nls(f"y ~ nl({mean})", {"x": X * across, "y": y * up})
        close(scaled.fitted() / up, plain.fitted(), 1e-7)


def test_a_start_on_a_plateau_is_recovered_and_reported():
    data = {"x": X + 1, "y": 5 * (1 - np.exp(-0.4 * (X + 1)))}
    with pytest.warns(sr.StatregWarning, match="search"):
        fit = sr.nls("y ~ nl(a*(1 - exp(-k*x)))", data, start={"a": 1, "k": 5000})
    close(fit.coef(), [5, 0.4], 1e-12)
    assert "led to no optimum" in str(fit.summary())


def test_starts_choose_among_mirror_images():
    data = {"x": X, "y": EXACT["biexponential(x, a, k, b, m)"][1]}
    fit = sr.nls("y ~ nl(biexponential(x, a, k, b, m))", data, start={"k": 0.1, "m": 3})
    close(fit.coef(), [3, 0.2, 5, 2])


def test_estimates_that_run_off_are_no_fit():
    with pytest.raises(sr.FitError, match="a, k did not converge.*run off"):
        sr.nls("y ~ nl(a*x/(k + x))", {"x": X, "y": 2 * X + 0.01 * X**2}, bounds={"k": (0, None)})


def test_a_rival_optimum_is_reported():
    y = np.exp(-4 * (X - 2.5) ** 2) + 0.99 * np.exp(-4 * (X - 7.5) ** 2)
    fit = sr.nls("y ~ nl(a*exp(-4*(x - m)^2))", {"x": X, "y": y})
    close(fit.coef(), [1, 2.5], 1e-6)
    assert "Another optimum" in str(fit.summary()) and "m = 7.500" in str(fit.summary())


def test_rounding_errors_near_a_removable_singularity_are_not_fitted():
    from scipy import optimize

    def richards(t):
        return t[0] / (1 + t[1] * np.exp(-t[2] * (X - t[3]))) ** (1 / t[1])

    for seed in range(3):
        y = richards([8, 0.8, 1.3, 6]) + np.random.default_rng(seed).normal(0, 0.3, len(X))
        best = optimize.least_squares(
            lambda t, y=y: richards(t) - y, [8, 0.8, 1.3, 6], bounds=(0, np.inf), ftol=1e-14
        )
        fit = sr.nls("y ~ nl(a/(1 + v*exp(-k*(x - m)))^(1/v))", {"x": X, "y": y})
        close(fit.deviance(), 2 * best.cost, 1e-7)


def test_uneven_rows_show_a_wave_that_even_ones_would_alias():
    x = np.random.default_rng(0).uniform(0, 700, 40)
    data = {"x": x, "y": 5 + 2 * np.cos(2 * np.pi * (x - 4) / 24)}
    close(sr.nls("y ~ nl(m + a*cos(2*pi*(x - p)/t))", data).coef(), [5, 2, 4, 24])


def squares(columns, y):
    x = np.column_stack(columns).astype(float)
    return float(np.sum((y - x @ np.linalg.lstsq(x, y, rcond=None)[0]) ** 2))


@pytest.mark.parametrize("seed", range(6))
def test_breakpoints_against_brute_force(seed):
    random = np.random.default_rng(seed)
    x = np.round(random.uniform(0, 10, 25), 1)
    y, ones, knots = np.minimum(x - 5, 0) + random.normal(0, 0.8, 25), np.ones(25), np.unique(x)
    grid = np.union1d(knots[1:-1], np.linspace(knots[1], knots[-2], 400))
    plateau = min(squares([ones, np.minimum(x, k)], y) for k in grid)
    least = {
        "a + b*(x - k)*(x <= k)": plateau,
        "pmin(a + b*x, c)": plateau,
        "a + b*x + c*abs(x - k)": min(squares([ones, x, np.abs(x - k)], y) for k in grid),
        "ifelse(x <= k, a + b*x, c)": min(
            squares([ones, x <= k, x * (x <= k)], y) for k in knots[1:-1]
        ),
    }
    for mean, expected in least.items():
        found = sr.nls(f"y ~ nl({mean})", {"x": x, "y": y}).deviance()
        assert expected * (1 - 1e-4) <= found <= expected * (1 + 1e-10), mean


def test_a_jump_in_many_rows_is_placed_exactly():
    random = np.random.default_rng(2)
    x = np.sort(random.uniform(0, 1, 30_000))
    y = 0.2 * (x > 0.6) + random.normal(size=len(x))
    fit = sr.nls("y ~ nl(a + b*(x > k))", {"x": x, "y": y})
    close(fit.coef()["k"], best_jump(x, y), 1e-12)
    assert np.isnan(fit.tidy().std_error[2]) and fit.df_residual() == len(x) - 3
    halves = sr.lm("y ~ I(x > k)", {"x": x, "y": y}, env={"k": fit.coef()["k"]})
    close(fit.influence_measures().hat, halves.hatvalues())


def test_groups_whose_peaks_do_not_overlap():
    centres = np.array([1.5, 4, 6, 8.5])
    g, x = np.repeat(np.arange(4), len(X)), np.tile(X, 4)
    data = {"g": g, "x": x, "y": (g + 1) * np.exp(-(((x - centres[g]) / 0.4) ** 2))}
    fit = sr.nls("y ~ nl(a[g]*exp(-((x - m[g])/s)^2))", data)
    close(fit.coef(), [1, 2, 3, 4, *centres, 0.4])
