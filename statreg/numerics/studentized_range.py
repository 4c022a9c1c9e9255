"""The upper tail of the studentized range, to about ten significant digits however small it is.

The tail of the range of normals is tabulated once for each count. Mixing it over the estimate of
sigma is then a short trapezoid sum, which converges geometrically on such smooth integrands.
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from statreg.numerics.arrays import Array
from statreg.numerics.distributions import critical_value, family_critical, two_sided_p

# Beyond this range two pairs hardly ever exceed it together, and Bonferroni's bound is exact.
_FAR = 22.0
_PANELS, _DEGREE = 176, 7
_NEGLIGIBLE_LOG = 28.0
_NODES = chebyshev.chebpts1(_DEGREE + 1)
_PANELS_PER_LOG = 64


def _smooth_part(width: Array) -> Array:
    """A cheap function that falls as the logarithm of the tail does."""
    return np.asarray(-width * width / 4 - np.log1p(width))


@functools.lru_cache(maxsize=32)
def _table(count: int) -> Array:
    """Each panel's polynomial for the log of P(range > w), less its smooth part."""
    widths = (np.arange(_PANELS) + (_NODES[:, None] + 1) / 2) * (_FAR / _PANELS)
    step = 0.5 / math.sqrt(2 + 6 * math.log(count))
    largest = np.arange(-7, _FAR / 2 + 7, step)
    log_below = special.log_ndtr(largest)
    density = count * np.exp((count - 1) * log_below - largest**2 / 2) / math.sqrt(2 * math.pi)
    far_below = special.ndtr(largest - widths[..., None]) / np.exp(log_below)
    log_near = np.log1p(-np.minimum(far_below, 1 - 1e-16))
    tails = -np.expm1((count - 1) * log_near) @ density * step
    return np.linalg.solve(np.vander(_NODES), np.log(tails) - _smooth_part(widths))


def _read(table: Array, position: Array) -> Array:
    """The polynomials of a table, at positions that count its panels."""
    panel = np.minimum(position.astype(np.intp), table.shape[1] - 1)
    within = 2 * (position - panel) - 1
    found = np.zeros(position.shape)
    for coefficients in table:
        found *= within
        found += coefficients.take(panel)
    return found


def _log_normal_tail(width: Array, count: int) -> Array:
    """The logarithm of the chance that `count` standard normals span more than `width`."""
    found = _read(_table(count), np.minimum(width, _FAR) * (_PANELS / _FAR))
    found += _smooth_part(width)
    far = width > _FAR
    found[far] = math.log(count * (count - 1)) + special.log_ndtr(-width[far] / math.sqrt(2))
    return found


def _log_mixed(q: Array, count: int, df: Array) -> Array:
    """Integrate over the logarithm of s/sigma, around the integrand's peak."""
    reach = np.sqrt(_NEGLIGIBLE_LOG / df)
    below = reach + _NEGLIGIBLE_LOG / df
    above = np.minimum(reach, np.log1p(3 * below) / 2) + np.log1p(4 * math.log(count) / df) / 2
    step = np.minimum(0.45 / np.sqrt(df), 0.3 / (2 + math.log(count)))
    shares = np.linspace(0, 1, int(((below + above) / step).max()) + 2)
    offsets = (below + above)[:, None] * shares - below[:, None]

    def log_density(logs: Array) -> Array:
        return np.asarray(df[:, None] * (logs - np.expm1(2 * logs) / 2))

    logs = offsets - np.log1p(q * q / (2 * df))[:, None] / 2
    terms = log_density(logs) + _log_normal_tail(q[:, None] * np.exp(logs), count)
    peaks = terms.max(axis=1)
    sums = np.exp(terms - peaks[:, None]).sum(axis=1)
    return np.asarray(peaks + np.log(sums / np.exp(log_density(offsets)).sum(axis=1)))


def _log_tail(q: Array, count: int, df: Array) -> Array:
    """For finite degrees of freedom. Many values that share theirs are read from a table."""
    if len(q) > 4096 and (df == df[0]).all():
        position = np.log1p(q) * _PANELS_PER_LOG
        panels = int(position.max()) + 1
        if len(q) > 2 * panels * len(_NODES):
            nodes = np.expm1((np.arange(panels) + (_NODES[:, None] + 1) / 2) / _PANELS_PER_LOG)
            logs = _in_runs(nodes.ravel(), count, df[: nodes.size]).reshape(nodes.shape)
            return _read(np.linalg.solve(np.vander(_NODES), logs), position)
    return _in_runs(q, count, df)


def _in_runs(q: Array, count: int, df: Array) -> Array:
    found = np.empty(len(q))
    for start in range(0, len(q), 512):
        run = slice(start, start + 512)
        found[run] = _log_mixed(q[run], count, df[run])
    return found


def tukey_p(statistics: Any, count: int, df: Any) -> Array:
    """The chance that the largest |t| among all pairs of `count` means exceeds each statistic."""
    size, df = np.broadcast_arrays(np.abs(np.atleast_1d(statistics)), df)
    if count <= 2:
        return np.asarray(two_sided_p(size, df))
    q = np.minimum(size, 1e150) * math.sqrt(2)
    found = np.full(len(q), np.nan)
    normal = (q == q) & np.isinf(df)
    found[normal] = np.exp(_log_normal_tail(q[normal], count))
    finite = (q == q) & (df > 0) & ~normal
    found[finite] = np.exp(_log_tail(q[finite], count, df[finite]))
    return np.asarray(np.minimum(found, 1.0))


def tukey_critical(level: float, count: int, df: Any) -> Any:
    """The multiple of a standard error for which all pairs' intervals hold together."""
    if count <= 2:
        return critical_value(level, df)
    return family_critical(lambda t, df: tukey_p(t, count, df), level, math.comb(count, 2), df)
