"""Tail areas and quantiles from scipy.special, which loads and runs faster than scipy.stats."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from statreg.numerics.arrays import Array


def two_sided_p(statistic: Any, df: Any) -> Any:
    """The p-value of a t statistic; infinite `df` gives the normal one."""
    return 2 * special.stdtr(df, -np.abs(statistic))


def critical_value(level: float, df: Any) -> Any:
    """The multiple of a standard error that gives a two-sided interval at `level`."""
    tail, normal = (1 - level) / 2, np.isinf(df)
    t = special.stdtrit(np.where(df > 0, df, np.nan), tail)
    return -np.where(normal, special.ndtri(tail), t)


def family_critical(
    p_value: Callable[[Array, Array], Array], level: float, count: int, df: Any
) -> Any:
    """The statistic at which a `p_value` of it and df, adjusted for `count` tests, is 1 - level."""
    distinct, places = np.unique(df, return_inverse=True)

    def gap(logs: Array) -> Array:
        return np.asarray(np.log(p_value(np.exp(logs), distinct) / (1 - level)))

    # False position with the Illinois rule, between the single and the Bonferroni values.
    bonferroni = 1 - (1 - level) / count
    old, new = (np.log(critical_value(one, distinct)) for one in (level, bonferroni))
    old_gap, new_gap = gap(old), gap(new)
    for _ in range(100):
        moving = np.abs(new_gap) > 1e-12
        if not moving.any():
            break
        trial = np.where(moving, new - new_gap * (new - old) / (new_gap - old_gap), new)
        trial_gap = gap(trial)
        crossed = trial_gap * new_gap < 0
        old, old_gap = np.where(crossed, new, old), np.where(crossed, new_gap, old_gap / 2)
        new, new_gap = trial, trial_gap
    return np.exp(new)[places].reshape(np.shape(df))


def f_p(statistic: Any, df: Any, df_residual: Any) -> Any:
    """The upper tail of the F distribution."""
    return special.fdtrc(df, df_residual, statistic)


def chi_squared_p(statistic: Any, df: Any) -> Any:
    """The upper tail of the chi-squared distribution."""
    return special.chdtrc(df, np.maximum(statistic, 0))
