"""Saying that a verb does not apply to a fit, and what does."""

from typing import Any

from statreg.errors import StatregError
from statreg.fit.base import Fit

_COMMON_VERBS = (
    "summary", "coef", "confint", "predict", "fitted", "residuals", "tidy", "glance", "augment",
    "aic", "confusion_matrix", "influence_measures", "plot",
)  # fmt: skip


def not_applicable(verb: str, fit: object, instead: str = "") -> StatregError:
    """The error for a verb given something it cannot take."""
    if not isinstance(fit, Fit):
        return StatregError(
            f"{verb}() takes a fitted model, such as sr.lm('y ~ x', data), "
            f"not a {type(fit).__name__}."
        )
    offered = ", ".join(name for name in _COMMON_VERBS if name != verb and hasattr(fit, name))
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
