"""What kind of model a fit is, for the verbs that take any."""

import math
from collections.abc import Sequence
from typing import Any, TypeGuard

from statreg.analysis.classifier import Classifier
from statreg.errors import StatregError
from statreg.fit.base import Fit
from statreg.frame.columns import columns_in


def family_name(fit: Any) -> str:
    """The response's distribution; for `rq` and `multinom`, which have no family, the model."""
    if hasattr(fit, "family"):
        return str(fit.family.name)
    return str(fit.kind) if fit.kind in ("rq", "multinom") else "gaussian"


def predictor_columns(fit: Any) -> list[str]:
    """The columns of the data that the mean reads, random terms aside."""
    terms = fit.request.terms
    return columns_in([*terms.variables, terms.mean, *terms.offsets], fit.request)


def is_smoother(fit: Any) -> bool:
    return isinstance(fit, Fit) and fit.kind in ("loess", "smooth_spline")


def is_mixed(fit: Any) -> bool:
    return bool(fit.request.terms.random)


def is_penalised(fit: Any) -> bool:
    """Whether the estimates maximise something other than the likelihood."""
    return getattr(fit, "method", fit.request.options.get("method")) in ("firth", "hidden")


def shape_of(fit: Any) -> tuple[float | None, float | None]:
    """A negative binomial's theta and a Tweedie power, which set the scale of a deviance."""
    return getattr(fit, "theta", None), getattr(fit, "power", None)


def has_several_taus(fit: Any) -> bool:
    return isinstance(fit, Fit) and fit.kind == "rq" and not hasattr(fit, "likelihood")


def model_name(fit: Any) -> str:
    """The function that made a fit, with what tells it from others of the same formula."""
    details = []
    if hasattr(fit, "family"):
        details += [fit.family.name, fit.link.name]
    for name in ("tau", "variance", "dispersion", "span", "df", "components", "quadratic"):
        given = fit.request.options.get(name)
        if isinstance(given, str | float | int) and given is not False:
            details.append(f"{name}={given}")
    return f"{fit.kind}({', '.join(details)})" if details else str(fit.kind)


def model_lines(fits: Sequence[Any], labels: Sequence[Any]) -> list[str]:
    """A line for each fit, which names its kind unless all are alike."""
    names = [model_name(fit) for fit in fits]
    kinds = [f"  [{name}]" * (len(set(names)) > 1) for name in names]
    return [
        f"{f'Model {label}' if isinstance(label, int) else label}: {fit.formula_line}{kind}"
        for label, fit, kind in zip(labels, fits, kinds, strict=True)
    ]


def likelihood_of(fit: Any) -> tuple[float, float]:
    """The log-likelihood and its parameters; NaN for a model that has none."""
    try:
        value, parameters = fit.likelihood
    except AttributeError, StatregError:
        return math.nan, math.nan
    return value, parameters


def classifies(fit: Any) -> TypeGuard[Classifier]:
    if not isinstance(fit, Classifier):
        return False
    try:
        fit.check_classifies("confusion_matrix")
    except StatregError:
        return False
    return True
