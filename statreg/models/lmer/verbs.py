"""Verbs for mixed models: each forwards to the method of its name."""

from typing import Any

import pandas as pd

from statreg.errors import public
from statreg.fit.capability import method_of
from statreg.models.lmer.components import RandomEffects

_INSTEAD = "It is for lmer fits."


@public
def fixef(fit: Any) -> "pd.Series[float]":
    """The fixed effects of a mixed model; NaN where aliased.

    >>> fit = sr.lmer("Reaction ~ Days + (1 | Subject)", sr.dataset("sleepstudy"))
    >>> sr.fixef(fit).round(2).tolist()
    [251.41, 10.47]
    """
    found: pd.Series[float] = method_of(fit, "fixef", _INSTEAD)()
    return found


@public
def ranef(fit: Any) -> RandomEffects:
    """The random effects: a frame for each grouping factor, with a row for each level.

    `.cond_sd` and `.cond_var` hold their conditional spread, and `.to_frame()` gives a long table.

    >>> fit = sr.lmer("Reaction ~ Days + (Days | Subject)", sr.dataset("sleepstudy"))
    >>> sr.ranef(fit)["Subject"].loc["308"].round(2).to_dict()
    {'(Intercept)': 2.26, 'Days': 9.2}
    """
    found: RandomEffects = method_of(fit, "ranef", _INSTEAD)()
    return found


@public
def varcorr(fit: Any, *, conf_level: float | None = None) -> pd.DataFrame:
    """The variance components, as `grp, var1, var2, vcov, sdcor` with the residual last.

    `conf_level=` adds limits for `sdcor`, from the profile of the fit's own likelihood.

    >>> fit = sr.lmer("Reaction ~ Days + (1 | Subject)", sr.dataset("sleepstudy"))
    >>> sr.varcorr(fit).sdcor.round(2).tolist()
    [37.12, 30.99]
    """
    found: pd.DataFrame = method_of(fit, "varcorr", _INSTEAD)(conf_level=conf_level)
    return found


@public
def ranova(fit: Any) -> pd.DataFrame:
    """Likelihood-ratio tests of a mixed model's random terms, one effect at a time.

    >>> fit = sr.lmer("Reaction ~ Days + (1 | Subject)", sr.dataset("sleepstudy"))
    >>> float(sr.ranova(fit).loc["(1 | Subject)", "LRT"].round(1))
    107.2
    """
    found: pd.DataFrame = method_of(fit, "ranova", _INSTEAD)()
    return found


@public
def icc(fit: Any) -> float:
    """The intraclass correlation: the random effects' share of what the fixed effects leave.

    >>> fit = sr.lmer("Reaction ~ Days + (1 | Subject)", sr.dataset("sleepstudy"))
    >>> round(sr.icc(fit), 3)
    0.589
    """
    found: float = method_of(fit, "icc", _INSTEAD)()
    return found


@public
def is_singular(fit: Any) -> bool:
    """Whether a mixed model's estimate is on the boundary: a zero variance, a correlation of 1.

    >>> sr.is_singular(sr.lmer("breaks ~ tension + (1 | wool)", sr.dataset("warpbreaks")))
    False
    """
    found: bool = method_of(fit, "is_singular", _INSTEAD)()
    return found
