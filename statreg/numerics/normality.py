"""The Shapiro-Wilk statistic and its p-value, by Royston's approximations for 3 to 5,000 values."""

import math

import numpy as np
from scipy import special

from statreg.numerics.arrays import Array

# Polynomials, highest power first.
_END_CORRECTIONS = (
    (-2.706056, 4.434685, -2.071190, -0.147981, 0.221157, 0.0),
    (-3.582633, 5.682633, -1.752461, -0.293762, 0.042981, 0.0),
)
_SMALL_MEAN = (-0.0006714, 0.025054, -0.39978, 0.5440)
_SMALL_LOG_SPREAD = (-0.0020322, 0.062767, -0.77857, 1.3822)
_LARGE_MEAN = (0.0038915, -0.083751, -0.31082, -1.5861)
_LARGE_LOG_SPREAD = (0.0030302, -0.082676, -0.4803)


def _weights(n: int) -> Array:
    """The weights of the order statistics, of unit length."""
    scores: Array = special.ndtri((np.arange(n) + 0.625) / (n + 0.25))
    scores /= math.sqrt(scores @ scores)
    if n == 3:
        return scores
    corrections = [np.polyval(one, n**-0.5) for one in _END_CORRECTIONS[: 1 + (n > 5)]]
    ends = scores[::-1][: len(corrections)] + corrections
    middle = scores[len(ends) : -len(ends)]
    middle = middle * math.sqrt((1 - 2 * ends @ ends) / (middle @ middle))
    return np.concatenate([-ends, middle, ends[::-1]])


def shapiro_wilk(values: Array) -> tuple[float, float]:
    """W and its p-value."""
    n, ordered = len(values), np.sort(values)
    ordered = (ordered - ordered[n // 2]) / (ordered[-1] - ordered[0])
    ordered -= ordered.mean()
    weights = _weights(n)
    rest = ordered - weights * (weights @ ordered)
    shortfall = (rest @ rest) / (ordered @ ordered)
    w = float(1 - shortfall)
    if n == 3:
        return w, max(6 / math.pi * math.asin(math.sqrt(w)) - 2, 0.0)
    if n <= 11:
        score = -np.log(0.459 * n - 2.273 - np.log(shortfall))
        mean, log_spread = np.polyval(_SMALL_MEAN, n), np.polyval(_SMALL_LOG_SPREAD, n)
    else:
        score, size = np.log(shortfall), math.log(n)
        mean, log_spread = np.polyval(_LARGE_MEAN, size), np.polyval(_LARGE_LOG_SPREAD, size)
    return w, float(special.ndtr((mean - score) / math.exp(log_spread)))
