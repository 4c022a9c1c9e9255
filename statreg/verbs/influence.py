"""Verbs for leverage and influence: each forwards to the method of its name."""

from typing import Any

import pandas as pd

from statreg.errors import public
from statreg.fit.capability import method_of

__all__ = [
    "cooks_distance",
    "covratio",
    "dfbeta",
    "dfbetas",
    "dffits",
    "hatvalues",
    "influence_measures",
    "press",
    "rstandard",
    "rstudent",
]

_HOLDERS = "It is for lm, glm and nls fits."


@public
def press(fit: Any) -> float:
    """The sum of squared leave-one-out residuals. NaN if a row has leverage 1.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> round(sr.press(fit), 1)
    12320.3
    """
    found: float = method_of(fit, "press", _HOLDERS)()
    return found


@public
def hatvalues(fit: Any) -> "pd.Series[float]":
    """Each row's leverage.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> float(sr.hatvalues(fit).max().round(4))
    0.1149
    """
    found: pd.Series[float] = method_of(fit, "hatvalues", _HOLDERS)()
    return found


@public
def rstandard(fit: Any) -> "pd.Series[float]":
    """Residuals over their standard errors.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> float(sr.rstandard(fit).max().round(3))
    2.919
    """
    found: pd.Series[float] = method_of(fit, "rstandard", _HOLDERS)()
    return found


@public
def rstudent(fit: Any) -> "pd.Series[float]":
    """Residuals over their standard errors, with sigma estimated without the row.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> float(sr.rstudent(fit).max().round(3))
    3.185
    """
    found: pd.Series[float] = method_of(fit, "rstudent", _HOLDERS)()
    return found


@public
def cooks_distance(fit: Any) -> "pd.Series[float]":
    """How far deleting each row moves the coefficients together.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> float(sr.cooks_distance(fit).max().round(3))
    0.34
    """
    found: pd.Series[float] = method_of(fit, "cooks_distance", _HOLDERS)()
    return found


@public
def dffits(fit: Any) -> "pd.Series[float]":
    """How far deleting each row moves its fitted value, in standard errors.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> float(sr.dffits(fit).max().round(3))
    0.9
    """
    found: pd.Series[float] = method_of(fit, "dffits", _HOLDERS)()
    return found


@public
def dfbeta(fit: Any) -> pd.DataFrame:
    """Each coefficient less its value without the row.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> float(sr.dfbeta(fit)["speed"].max().round(3))
    0.293
    """
    found: pd.DataFrame = method_of(fit, "dfbeta", _HOLDERS)()
    return found


@public
def dfbetas(fit: Any) -> pd.DataFrame:
    """`dfbeta` in standard errors.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> float(sr.dfbetas(fit)["speed"].max().round(3))
    0.769
    """
    found: pd.DataFrame = method_of(fit, "dfbetas", _HOLDERS)()
    return found


@public
def covratio(fit: Any) -> "pd.Series[float]":
    """How deleting each row scales the determinant of the covariance.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> float(sr.covratio(fit).min().round(3))
    0.747
    """
    found: pd.Series[float] = method_of(fit, "covratio", _HOLDERS)()
    return found


@public
def influence_measures(fit: Any) -> pd.DataFrame:
    """Every deletion measure in one frame, with a column `influential` by R's cut-offs.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> sr.influence_measures(fit).query("influential").index.tolist()
    [0, 1, 22, 48, 49]
    """
    found: pd.DataFrame = method_of(fit, "influence_measures", _HOLDERS)()
    return found
