"""How each plot is drawn to a PNG, and R's nearest picture. There are no numbers to compare."""

import io
from typing import Any

import pandas as pd
from matplotlib import pyplot

from grid.counterparts import Counterpart, shown
from grid.verbs import along, means_by, slopes

_ONE_TERM = ("added_variable", "dfbetas", "effects", "partial_residual", "profile")


def draw(kind: str, fit: Any, data: pd.DataFrame) -> None:
    options: dict[str, Any] = {}
    if kind == "features":
        options = along(fit, data)
    elif kind == "means":
        options = {"specs": means_by(fit)}
    elif kind in _ONE_TERM and "x0" in fit.formula:
        named = kind in ("added_variable", "dfbetas", "profile")
        options = {"terms": slopes(fit)[0].strip("`") if named else "x0"}
    figure = fit.plot(kind, **options)
    figure.savefig(io.BytesIO(), format="png")
    pyplot.close(figure)


def png(code: str) -> str:
    return f"png(tempfile(), 640, 480); {code}; dev.off()"


_RESIDUALS = "plot(fitted(m), residuals(m)); lines(lowess(fitted(m), residuals(m)))"
_SCALE = "size <- sqrt(abs(residuals(m))); plot(fitted(m), size); lines(lowess(fitted(m), size))"
_QQ = "qqnorm(residuals(m)); qqline(residuals(m))"
_OTHERS = "nls lmer loess smooth_spline"
# For each kind, the code for some models.
PICTURES = {
    "added_variable": {"lm logistic": 'car::avPlot(m, "x0")'},
    "biplot": {"pca": "biplot(m)"},
    "boxcox": {"lm": "MASS::boxcox(m)"},
    "caterpillar": {"lmer": "print(lattice::dotplot(lme4::ranef(m))[[1]])"},
    "coefficients": {
        "lm nls logistic beta": "ends <- confint.default(m); "
        "dotchart(coef(m), xlim = range(ends)); segments(ends[, 1], seq_len(nrow(ends)), ends[, 2])"
    },
    "cooks": {"lm logistic": "plot(m, 4)", "beta": "plot(m, 2)"},
    "curve": {
        "smooth_spline": "plot(m$data$x, m$data$y); lines(m)",
        "loess": "plot(m$x[, 1], m$y); lines(sort(m$x[, 1]), fitted(m)[order(m$x[, 1])])",
    },
    "dfbetas": {"lm logistic": 'plot(dfbetas(m)[, "x0"], type = "h")'},
    "dffits": {"lm logistic": 'plot(dffits(m), type = "h")'},
    "diagnostics": {
        "lm logistic beta": "par(mfrow = c(2, 2)); plot(m)",
        _OTHERS: f"par(mfrow = c(2, 2)); {_RESIDUALS}; {_QQ}; {_SCALE}",
    },
    "effects": {"lm logistic": 'termplot(m, terms = "x0", se = TRUE, partial.resid = TRUE)'},
    "ellipse": {"lm logistic": "car::confidenceEllipse(m)"},
    "leverage": {"lm logistic": "plot(m, 5)"},
    "means": {"lm logistic": "print(plot(emmeans::emmeans(m, ~ g)))"},
    "overview": {"pca": "par(mfrow = c(1, 2)); screeplot(m); biplot(m)"},
    "partial_residual": {"lm logistic": 'car::crPlot(m, "x0")'},
    "profile": {"logistic": 'plot(profile(m, "x0"))'},
    "qq": {"lm logistic": "plot(m, 2)", f"beta {_OTHERS}": _QQ},
    "residuals": {"lm logistic": "plot(m, 1)", f"beta rq {_OTHERS}": _RESIDUALS},
    "roc": {"logistic": "plot(pROC::roc(d$y, fitted(m)))"},
    "scale_location": {"lm logistic": "plot(m, 3)", f"beta {_OTHERS}": _SCALE},
    "scree": {"pca": "screeplot(m)"},
}


def counterparts(kind: str) -> list[Counterpart]:
    return [shown(models, png(code)) for models, code in PICTURES.get(kind, {}).items()]
