"""The sign of a weighted sum of chi-squared variables."""

import math

import numpy as np

from statreg.numerics.arrays import Array


def chance_negative(weights: Array) -> float:
    """P(sum of weight * z^2 < 0) for independent standard normals z, with full relative accuracy.

    The moment generating function is inverted along the line through its saddle point, where the
    integrand does not cancel.
    """
    if weights.min() >= 0 or weights.max() <= 0:
        return float(weights.min() < 0)
    if weights.sum() < 0:
        return 1 - chance_negative(-weights)
    doubled = weights / -weights.min()
    low, high = 0.0, 1.0
    for _ in range(40):
        saddle = (low + high) / 2
        slopes = doubled / (1 + doubled * saddle)
        low, high = (saddle, high) if slopes.sum() / 2 + 1 / saddle > 0 else (low, saddle)
    width = 1 / math.sqrt(slopes @ slopes / 2 + saddle**-2)
    step = 0.025
    grid = np.arange(0, 14 + 70 / len(weights), step)
    heights = width * np.sinh(grid)
    decay = np.exp(-np.log1p(1j * np.outer(heights, slopes)).sum(axis=1) / 2)
    terms = (decay / (saddle + 1j * heights)).real * np.cosh(grid)
    peak = math.exp(-np.log1p(doubled * saddle).sum() / 2)
    return float(peak * width * step * (terms.sum() - terms[0] / 2) / math.pi)
