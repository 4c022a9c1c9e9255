"""P-values and intervals that hold for a family of comparisons."""

import math
from typing import Any

import numpy as np

from statreg.inference.estimates import joint_limit
from statreg.numerics.arrays import Array
from statreg.numerics.distributions import (
    chi_squared_p,
    critical_value,
    f_p,
    family_critical,
    two_sided_p,
)
from statreg.numerics.studentized_range import tukey_critical, tukey_p

ADJUSTMENTS = ("tukey", "bonferroni", "holm", "sidak", "scheffe", "fdr", "none")


def adjusted_p(adjust: str, statistics: Array, df: Any, rank: int) -> Array:
    """Two-sided p-values for a family that spans `rank` dimensions. A NaN counts in its size."""
    if adjust == "tukey":
        return tukey_p(statistics, rank + 1, df)
    if adjust == "dunnettx":
        return _dunnett_p(statistics, len(statistics), df)
    if adjust == "scheffe":
        squares = statistics**2
        limit = chi_squared_p(squares, rank)
        return np.asarray(np.where(np.isinf(df), limit, f_p(squares / rank, rank, df)))
    p_values: Array = two_sided_p(statistics, df)
    count = len(p_values)
    order = np.argsort(p_values)[: np.sum(p_values == p_values)]
    ranks = np.arange(len(order))
    if adjust == "bonferroni":
        p_values *= count
    elif adjust == "sidak":
        p_values = _sidak(p_values, count)
    elif adjust == "holm":
        p_values[order] = np.maximum.accumulate(p_values[order] * (count - ranks))
    elif adjust == "fdr":
        scaled = p_values[order] * count / (ranks + 1)
        p_values[order[::-1]] = np.minimum.accumulate(scaled[::-1])
    return np.asarray(np.minimum(p_values, 1))


def adjusted_critical(adjust: str, level: float, df: Any, rank: int, count: int) -> Any:
    """The family's multiple of a standard error; Bonferroni's where the tests are stepwise."""
    if adjust == "none" or count < 2:
        return critical_value(level, df)
    if adjust == "tukey":
        return tukey_critical(level, rank + 1, df)
    if adjust == "dunnettx":
        return family_critical(lambda t, df: _dunnett_p(t, count, df), level, count, df)
    if adjust == "scheffe":
        return np.sqrt(joint_limit(level, rank, df))
    each = level ** (1 / count) if adjust == "sidak" else 1 - (1 - level) / count
    return critical_value(each, df)


def _sidak(p_values: Array, count: int) -> Array:
    return np.asarray(-np.expm1(count * np.log1p(-p_values)))


def _dunnett_p(statistics: Array, count: int, df: Any) -> Array:
    """emmeans' close approximation for `count` comparisons with one control.

    It blends Sidak's p-value with Tukey's for the number of means that has as many pairs.
    """
    means: Any = (1 + math.sqrt(1 + 8 * count)) / 2
    blend = (count - 1) * tukey_p(statistics, means, df) + _sidak(
        two_sided_p(statistics, df), count
    )
    return np.asarray(blend / count)
