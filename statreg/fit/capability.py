"""Saying that a verb does not apply to a fit, and what does."""

from typing import Any

from statreg.errors import StatregError
from statreg.fit.base import Fit

_COMMON_VERBS = (
    "summary", "coef", "confint", "predict", "fitted", "residuals", "tidy", "glance", "augment",
    "aic", "confusion_matrix", "influence_measures", "plot",
)  # fmt: skip

# The verbs that only some models have as methods.
MODEL_VERBS = frozenset([
    "coef", "vcov", "confint", "fitted", "residuals", "sigma", "deviance", "df_residual", "loglik",
    "aic", "bic", "press", "hatvalues", "rstandard", "rstudent", "cooks_distance", "dffits",
    "dfbeta", "dfbetas", "covratio", "influence_measures", "confusion_matrix", "roc", "odds_ratios",
    "separation", "fixef", "ranef", "varcorr", "icc", "is_singular", "ranova", "derivatives",
    "equation", "profile", "tidy",
])  # fmt: skip


class MissingVerb(StatregError, AttributeError):
    """A verb called as a method of a model that lacks it. `hasattr` still says no."""


def not_applicable(verb: str, fit: object, instead: str = "") -> StatregError:
    """The error for a verb given something it cannot take."""
    if not isinstance(fit, Fit):
        return StatregError(
            f"{verb}() takes a fitted model, such as sr.lm('y ~ x', data), "
            f"not a {type(fit).__name__}."
        )
    offered = ", ".join(name for name in _COMMON_VERBS if name != verb and hasattr(type(fit), name))
    return StatregError(
        f"{verb}() does not apply to a fit from {fit.kind}(). "
        + (f"{instead} " if instead else "")
        + f"For this fit there are: {offered}."
    )


def method_of(fit: object, verb: str, instead: str = "") -> Any:
    """The fit's method of this name."""
    method = getattr(fit, verb, None)
    if method is None or not type(fit).__module__.startswith("statreg."):
        raise not_applicable(verb, fit, instead)
    return method
