"""Tail areas and quantiles from scipy.special, which loads and runs faster than scipy.stats."""

from typing import Any

import numpy as np
from scipy import special


def two_sided_p(statistic: Any, df: Any) -> Any:
    """The p-value of a t statistic; infinite `df` gives the normal one."""
    return 2 * special.stdtr(df, -np.abs(statistic))


def critical_value(level: float, df: Any) -> Any:
    """The multiple of a standard error that gives a two-sided interval at `level`."""
    tail, normal = (1 - level) / 2, np.isinf(df)
    df = np.where(normal, 1.0, np.where(df > 0, df, np.nan))
    t = special.stdtrit(df, tail)
    # Older versions of scipy stop at eight digits; one Newton step gives the rest.
    density = np.exp(-(df + 1) / 2 * np.log1p(t * t / df) - special.betaln(df / 2, 0.5)) / df**0.5
    polished = t - (special.stdtr(df, t) - tail) / density
    return -np.where(normal, special.ndtri(tail), np.where(np.isfinite(polished), polished, t))


def f_p(statistic: Any, df: Any, df_residual: Any) -> Any:
    """The upper tail of the F distribution."""
    return special.fdtrc(df, df_residual, statistic)


def chi_squared_p(statistic: Any, df: Any) -> Any:
    """The upper tail of the chi-squared distribution."""
    return special.chdtrc(df, np.maximum(statistic, 0))
