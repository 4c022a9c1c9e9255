"""Tail areas and quantiles from scipy.special, which loads and runs faster than scipy.stats."""

from typing import Any

import numpy as np
from scipy import special


def two_sided_p(statistic: Any, df: Any) -> Any:
    """The p-value of a t statistic; infinite `df` gives the normal one."""
    return 2 * special.stdtr(df, -np.abs(statistic))


def critical_value(level: float, df: Any) -> Any:
    """The multiple of a standard error that gives a two-sided interval at `level`."""
    tail = (1 - level) / 2
    return -np.where(np.isinf(df), special.ndtri(tail), special.stdtrit(df, tail))


def f_p(statistic: Any, df: Any, df_residual: Any) -> Any:
    """The upper tail of the F distribution."""
    return special.fdtrc(df, df_residual, statistic)


def chi_squared_p(statistic: Any, df: Any) -> Any:
    """The upper tail of the chi-squared distribution."""
    return special.chdtrc(df, np.maximum(statistic, 0))
