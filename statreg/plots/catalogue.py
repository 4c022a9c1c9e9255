"""Which plots there are, which results each suits, and which is the default."""

import inspect
from collections.abc import Callable
from typing import Any

from statreg.analysis.bootstrap import Bootstrap
from statreg.analysis.confusion import ConfusionMatrix
from statreg.analysis.cross_validation import CrossValidation
from statreg.analysis.means_result import MarginalMeans
from statreg.analysis.power_transform import BoxCox
from statreg.analysis.roc import RocCurve
from statreg.analysis.traits import classifies
from statreg.errors import StatregError, suggestion
from statreg.fit.base import Fit
from statreg.fit.capability import not_applicable
from statreg.fit.influence import Influence
from statreg.fit.least_squares import LeastSquares
from statreg.fit.regression import Regression
from statreg.fit.wald import Wald
from statreg.plots import (
    classes,
    components,
    curves,
    diagnostics,
    groups,
    parameters,
    resampling,
    terms,
)
from statreg.plots.canvas import Canvas

Kinds = dict[str, Callable[..., None]]

_RESULTS: dict[type, Kinds] = {
    Bootstrap: {"replicates": resampling.replicates},
    BoxCox: {"boxcox": parameters.boxcox},
    ConfusionMatrix: {"confusion": classes.confusion},
    CrossValidation: {"folds": resampling.folds},
    MarginalMeans: {"means": groups.means},
    RocCurve: {"roc": classes.roc},
}


def kinds_for(fit: Any) -> Kinds:
    """The plots that suit a fit or a result, its default first."""
    if not isinstance(fit, Fit):
        if type(fit) not in _RESULTS:
            raise not_applicable("plot", fit)
        return _RESULTS[type(fit)]
    model, regression = fit.kind, isinstance(fit, Regression)
    influence, linear = isinstance(fit, Influence), fit.request.terms.mean is None

    has_components = components.components_of(fit) is not None
    offers: list[tuple[bool, Kinds]] = [
        (influence, {"diagnostics": diagnostics.diagnostics}),
        (model == "pca", {"overview": components.overview}),
        (model == "multinom", {"overview": classes.overview}),
        (model == "lmer", {"overview": groups.mixed_overview, "caterpillar": groups.caterpillar}),
        (model == "rq" and not regression, {"fan": curves.fan, "process": parameters.process}),
        (regression, {"curve": curves.curve, "effects": curves.effects}),
        (regression, {"residuals": diagnostics.residuals}),
        (model == "rq", {"fan": curves.fan}),
        (regression and model != "rq", {
            "diagnostics": diagnostics.diagnostics, "qq": diagnostics.qq,
            "scale_location": diagnostics.scale_location,
        }),
        (influence, {
            "leverage": diagnostics.leverage, "cooks": diagnostics.cooks,
            "dffits": diagnostics.dffits, "dfbetas": diagnostics.dfbetas,
            "added_variable": terms.added_variable,
        }),
        (influence and linear, {"partial_residual": terms.partial_residual}),
        (isinstance(fit, Wald), {"coefficients": parameters.coefficients}),
        (isinstance(fit, Wald), {"ellipse": parameters.ellipse}),
        (isinstance(fit, LeastSquares), {"contours": parameters.contours}),
        (hasattr(fit, "profile_trace"), {"profile": parameters.profile}),
        (model == "nls", {"features": curves.features}),
        (model == "lm", {"boxcox": parameters.boxcox}),
        (model in ("lm", "glm", "lmer") and linear, {"means": groups.means}),
        (classifies(fit), {
            "confusion": classes.confusion, "roc": classes.roc, "regions": classes.regions,
            "probabilities": classes.probabilities,
        }),
        (has_components, {"scree": components.scree, "biplot": components.biplot}),
    ]  # fmt: skip
    return {name: draw for suits, kinds in offers if suits for name, draw in kinds.items()}


def draw(fit: Any, kind: str | None, ax: Any, options: dict[str, Any]) -> Any:
    """Draw one kind of plot, and return its figure."""
    kinds = kinds_for(fit)
    if isinstance(kind, int):
        raise StatregError(f"kind= is a name. For R's numbered panels write which={kind}.")
    if kind is None and "which" in options and "diagnostics" in kinds:
        kind = "diagnostics"
    kind = next(iter(kinds)) if kind is None else kind
    if not isinstance(kind, str) or kind not in kinds:
        raise StatregError(
            f"There is no plot {kind!r} for this {getattr(fit, 'kind', 'result')}."
            f"{suggestion(kind, kinds, 0.6)} The kinds are: {', '.join(kinds)}."
        )
    known = list(inspect.signature(kinds[kind]).parameters)[2:]
    for name in options:
        if name not in known:
            raise StatregError(
                f"The plot {kind!r} has no keyword {name!r}.{suggestion(name, known)} "
                f"It takes: {', '.join(['ax', *known])}."
            )
    if ax is not None and not hasattr(ax, "transAxes"):
        raise StatregError("ax= takes one matplotlib Axes.")
    canvas = Canvas(ax)
    try:
        kinds[kind](fit, canvas, **options)
    except BaseException:
        canvas.discard()
        raise
    return canvas.figure
