"""The Tweedie family, of variance mu^power, with its density as a series."""

import math
from typing import Any

import numpy as np
from scipy import special

from statreg.families.base import Family
from statreg.numerics.arrays import Array
from statreg.numerics.stirling import by_count

_ROWS_AT_ONCE = 1024


class Tweedie(Family):
    """Between powers 1 and 2, a Poisson number of gamma amounts, and so zero at times."""

    name, link, support = "tweedie", "log", (0.0, math.inf)

    def __init__(self, power: float) -> None:
        self.power = power
        self.closed = power < 2

    @property
    def compound(self) -> bool:
        return 1 < self.power < 2

    def variance(self, mu: Any) -> Any:
        return mu**self.power

    def variance_slope(self, mu: Array) -> Any:
        return self.power * mu ** (self.power - 1)

    def start(self, y: Array, weights: Any, centre: float) -> Any:
        return y + centre / 10

    def deviance(self, y: Array, mu: Any) -> Array:
        ratio, rise = np.where(y > 0, y / mu, 1.0), 2 - self.power
        half = ratio * special.boxcox(ratio, rise - 1) - special.boxcox(ratio, rise)
        return np.asarray(2 * mu**rise * np.where(y > 0, half, 1 / (rise or 1)))

    def saturated(self, y: Array, weights: Any, dispersion: float) -> Array | None:
        return self.peak(y, dispersion / weights)[0] if self.compound else None

    def peak(self, y: Array, dispersion: Any) -> Array:
        """The log-density at mu = y, and two derivatives in the log dispersion, as three rows."""
        shape = (2 - self.power) / (self.power - 1)
        rates = y ** (2 - self.power) / ((2 - self.power) * dispersion)
        found = np.zeros((3, len(y)))
        positive = np.flatnonzero(y)
        positive = positive[np.argsort(rates[positive])]  # Like rates need as many terms.
        for start in range(0, len(positive), _ROWS_AT_ONCE):
            rows = positive[start : start + _ROWS_AT_ONCE]
            rate = rates[rows]
            counts, stride = _likely_counts(rate, 1 + shape)
            logs = counts * ((1 + shape) * np.log(rate) + shape * math.log(shape))
            logs -= by_count(lambda j: special.gammaln(j + 1) + special.gammaln(j * shape), counts)
            top = logs.max(axis=0)
            terms = np.exp(logs - top)
            total, excess = terms.sum(axis=0), counts - rate
            mean = np.einsum("ij,ij->j", terms, excess) / total
            spread = np.einsum("ij,ij,ij->j", terms, excess, excess) / total - mean * mean
            found[0, rows] = top + np.log(total * stride / y[rows]) - (1 + shape) * rate
            found[1, rows] = -(1 + shape) * mean
            found[2, rows] = (1 + shape) * ((1 + shape) * spread - rate)
        return found

    def tails(self, y: Array, mu: Array, dispersion: Any) -> tuple[Array, Array] | None:
        if not self.compound:
            return None
        shape = (2 - self.power) / (self.power - 1)
        rate = mu ** (2 - self.power) / ((2 - self.power) * dispersion)
        scaled = y * rate * shape / mu
        # Each tail draws on counts between those likely beforehand and those likely given y.
        given = rate * (y / mu) ** (2 - self.power)
        least, most = np.minimum(rate, given), np.maximum(rate, given)
        first = np.maximum(np.floor(least - 9 * np.sqrt(least)), 1)
        stride = np.maximum(np.floor(0.5 * np.sqrt(first / (1 + shape))), 1)
        needed = np.minimum((most + 9 * np.sqrt(most) + 12 - first) / stride, 5000)
        below, above = np.exp(-rate), np.zeros(len(y))
        for step in range(int(needed.max(initial=0, where=needed > 0)) + 1):
            rows = np.flatnonzero(needed >= step)
            count, mean = first[rows] + step * stride[rows], rate[rows]
            chance = stride[rows] * np.exp(count * np.log(mean) - mean - special.gammaln(count + 1))
            below[rows] += chance * special.gammainc(count * shape, scaled[rows])
            above[rows] += chance * special.gammaincc(count * shape, scaled[rows])
        return below, above


def _likely_counts(rate: Array, sharpness: float) -> tuple[Array, Array]:
    """The counts whose terms matter, a column for each rate, and the stride between them.

    The terms form a smooth bell. Where it is wide and clear of zero, a sum over every few of
    them, times the stride, is as exact as the sum over all.
    """
    width = np.sqrt(rate / sharpness)
    stride = np.where(rate * sharpness > 40, np.maximum(np.floor(0.7 * width), 1), 1)
    first = np.maximum(np.floor(rate - 8 * width - 1), 1)
    last = rate + 8 * width + 2 + 12 / sharpness
    steps = np.arange(int(((last - first) / stride).max()) + 1)
    return first + steps[:, None] * stride, stride
