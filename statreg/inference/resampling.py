"""Random draws, and the intervals that bootstrap replicates give."""

import secrets
from typing import Any

import numpy as np
from scipy import special

from statreg.errors import check_count
from statreg.numerics.arrays import Array

_CACHED_NUMBERS = 32_768


def seed_of(seed: Any) -> int:
    """The user's seed, or a fresh one that the result can report."""
    if seed is None or isinstance(seed, np.random.Generator):
        return secrets.randbits(32) if seed is None else int(seed.integers(2**32))
    check_count("seed", seed, 0)
    return int(seed)


def draw_counts(random: np.random.Generator, resamples: int, units: int) -> Array:
    """How often each unit (a column) comes up in each resample of as many draws."""
    counts = np.empty((resamples, units), dtype=np.uint8)  # A count past 255 has odds below 1e-500.
    step = _CACHED_NUMBERS // units + 1
    starts = np.arange(step)[:, None] * units
    for start in range(0, resamples, step):
        some = counts[start : start + step]
        draws = random.integers(units, size=some.shape)
        draws += starts[: len(some)]
        some[:] = np.bincount(draws.ravel(), minlength=some.size).reshape(some.shape)
    return counts


def order_quantiles(values: Array, shares: Array) -> tuple[Array, bool]:
    """Quantiles at rank (n + 1) * share, interpolated on the normal scale as R's boot does.

    The flag says that a rank lay beyond the extreme values.
    """
    n = len(values)
    scores = special.ndtri(np.arange(1, n + 1) / (n + 1))
    wanted = special.ndtri(shares)
    beyond = bool(np.abs(wanted).max() > scores[-1] + 1e-9)
    return np.interp(wanted, scores, np.sort(values)), beyond


def bca_shares(values: Array, estimate: float, acceleration: float, shares: Array) -> Array:
    """The shares at which the bias-corrected and accelerated interval reads the replicates."""
    # A tie counts half, or a statistic with few values, such as a median, would seem biased.
    tied = np.abs(values - estimate) <= 1e-9 * values.std()
    bias = special.ndtri(np.mean(np.where(tied, 0.5, values < estimate)))
    moved = bias + special.ndtri(shares)
    stretch = np.maximum(1 - acceleration * moved, 0)
    return np.asarray(special.ndtr(bias + moved / stretch))


def acceleration_of(jackknife: Array, frequencies: Array) -> Array:
    """A sixth of the skewness of each column's statistic, from its leave-out values."""
    weights = frequencies[:, None] * np.isfinite(jackknife)
    values = np.where(weights > 0, jackknife, 0.0)
    pulls = (weights * values).sum(axis=0) / weights.sum(axis=0) - values
    pulls /= np.abs(pulls * (weights > 0)).max(axis=0)
    skewness = (weights * pulls**3).sum(axis=0) / (weights * pulls**2).sum(axis=0) ** 1.5
    return np.asarray(np.nan_to_num(skewness) / 6)
