"""Verbs that read a fit: each forwards to the method of its name."""

from typing import Any, cast

import pandas as pd

from statreg.errors import StatregError, public
from statreg.fit.capability import method_of
from statreg.report.report import Report

__all__ = [
    "aic",
    "augment",
    "bic",
    "coef",
    "confint",
    "deviance",
    "df_residual",
    "fitted",
    "glance",
    "loglik",
    "nobs",
    "predict",
    "residuals",
    "sigma",
    "summary",
    "tidy",
    "update",
    "vcov",
]


@public
def summary(fit: Any, **options: Any) -> Report:
    """The full report, which shows itself and has `to_text`, `to_markdown`, `to_html`, `to_latex`.

    Its tables and figures are attributes. `vcov=` takes a robust type or a covariance matrix.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> round(sr.summary(fit).r_squared, 4)
    0.6511
    """
    found: Report = method_of(fit, "summary")(**options)
    return found


@public
def coef(fit: Any) -> Any:
    """The coefficients under R's names; NaN where aliased. For `multinom`, a row for each class.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> sr.coef(fit).round(2).tolist()
    [-17.58, 3.93]
    """
    return method_of(fit, "coef")()


@public
def vcov(fit: Any, type: str | None = None, cluster: Any = None) -> pd.DataFrame:
    """The coefficients' covariance: the model's, or a sandwich of `type` "HC0" to "HC3".

    `cluster` is a column's name, an expression or an array.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> float(sr.vcov(fit, type="HC3").loc["speed", "speed"].round(4))
    0.1828
    """
    found: pd.DataFrame = method_of(fit, "vcov")(type, cluster)
    return found


@public
def confint(fit: Any, level: float = 0.95, **options: Any) -> pd.DataFrame:
    """Confidence intervals for the coefficients. `method` and `vcov` choose how they are made.

    `parm` keeps some of them, by name or by position from 0.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> sr.confint(fit, level=0.9).loc["speed"].round(2).tolist()
    [3.24, 4.63]
    """
    if isinstance(cast(object, level), str | list):
        raise StatregError(f"The second argument is level. Write confint(fit, parm={level!r:.60}).")
    found: pd.DataFrame = method_of(fit, "confint")(level, **options)
    return found


@public
def tidy(fit: Any, **options: Any) -> pd.DataFrame:
    """A frame of `term, estimate, std_error, statistic, p_value`; `conf_level=` adds limits.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> sr.tidy(fit).std_error.round(3).tolist()
    [6.758, 0.416]
    """
    found: pd.DataFrame = method_of(fit, "tidy")(**options)
    return found


@public
def glance(fit: Any) -> "pd.Series[float]":
    """The measures of fit, in one Series.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> sr.glance(fit)[["r_squared", "aic"]].round(2).tolist()
    [0.65, 419.16]
    """
    found: pd.Series[float] = method_of(fit, "glance")()
    return found


@public
def augment(fit: Any) -> pd.DataFrame:
    """The rows used, with their fitted values, residuals and diagnostics.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> list(sr.augment(fit))
    ['speed', 'dist', 'fitted', 'resid', 'hat', 'std_resid', 'cooksd']
    """
    found: pd.DataFrame = method_of(fit, "augment")()
    return found


@public
def fitted(fit: Any) -> Any:
    """The fitted values, under the data's labels.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> sr.fitted(fit).round(2).tolist()[:3]
    [-1.85, -1.85, 9.95]
    """
    return method_of(fit, "fitted")()


@public
def residuals(fit: Any, **options: Any) -> Any:
    """The residuals, under the data's labels. `type=` chooses the kind.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> sr.residuals(fit).round(2).tolist()[:3]
    [3.85, 11.85, -5.95]
    """
    return method_of(fit, "residuals")(**options)


@public
def predict(fit: Any, new: Any = None, **options: Any) -> Any:
    """A prediction for each row of `new`, in order; NaN where an input is missing.

    `interval="confidence"` or `"prediction"` gives `fit, lwr, upr` at `level=`. `type=` is "link"
    or "response" for `glm`, and "class" or "probs" for `multinom`.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> sr.predict(fit, {"speed": [21]}, interval="prediction").iloc[0].round(1).tolist()
    [65.0, 33.4, 96.6]
    """
    return method_of(fit, "predict")(new, **options)


@public
def sigma(fit: Any) -> float:
    """The residual standard error.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> round(sr.sigma(fit), 2)
    15.38
    """
    found: float = method_of(fit, "sigma")()
    return found


@public
def deviance(fit: Any) -> float:
    """The deviance, which for least squares is the residual sum of squares.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> round(sr.deviance(fit), 1)
    11353.5
    """
    found: float = method_of(fit, "deviance")()
    return found


@public
def df_residual(fit: Any) -> float:
    """The residual degrees of freedom.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> sr.df_residual(fit)
    48
    """
    found: float = method_of(fit, "df_residual")()
    return found


@public
def nobs(fit: Any) -> int:
    """The number of observations used.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> sr.nobs(fit)
    50
    """
    found: int = method_of(fit, "nobs")()
    return found


@public
def loglik(fit: Any) -> float:
    """The log-likelihood at the estimate.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> round(sr.loglik(fit), 2)
    -206.58
    """
    found: float = method_of(fit, "loglik")()
    return found


@public
def aic(fit: Any) -> float:
    """Akaike's criterion. Sigma counts as a parameter.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> round(sr.aic(fit), 2)
    419.16
    """
    found: float = method_of(fit, "aic")()
    return found


@public
def bic(fit: Any) -> float:
    """Schwarz's Bayesian criterion.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> round(sr.bic(fit), 2)
    424.89
    """
    found: float = method_of(fit, "bic")()
    return found


@public
def update(fit: Any, formula: str | None = None, data: Any = None, **options: Any) -> Any:
    """Fit again with another formula, in which "." is the old side, or other data or options.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> sr.update(fit, "log(.) ~ . + I(speed^2)").formula
    'log(dist) ~ speed + I(speed^2)'
    """
    return method_of(fit, "update")(formula, data, **options)
