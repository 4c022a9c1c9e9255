"""How the verbs are called. One that is not listed is called with no arguments."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

Call = Callable[[Any, pd.DataFrame], Any]


def slopes(fit: Any) -> tuple[str, str]:
    """The names of the coefficients of x0 and x1, quoted."""
    prefix = {"nls": "b", "multinom": "b:"}.get(fit.kind, "")
    return f"`{prefix}x0`", f"`{prefix}x1`"


def along(fit: Any, data: pd.DataFrame) -> dict[str, Any]:
    """The keywords that follow x0, with any other predictors at their first values."""
    others = set(data).intersection(re.findall(r"\w+", fit.formula)) - {"y", "x0", "level"}
    return {"x": "x0", "at": data.loc[0, sorted(others)].to_dict()} if others else {}


def means_by(fit: Any) -> str:
    return "~ 1" if "| g" in fit.formula else "~ g"


def _predicted(fit: Any, data: pd.DataFrame) -> Any:
    kind = {"glm": {"type": "response"}, "multinom": {"type": "probs"}}
    return fit.predict(data, **kind.get(fit.kind, {}))


def _inverse(fit: Any, data: pd.DataFrame) -> Any:
    return fit.inverse_predict(np.ravel(_predicted(fit, data.head(1)))[0], **along(fit, data))


CALLS: dict[str, Call] = {
    "add1": lambda fit, _: fit.add1("~ . + z"),
    "anova, type II": lambda fit, _: fit.anova(type=2),
    "bootstrap": lambda fit, _: fit.bootstrap(50, 1, statistic=slopes(fit)[0], progress=False),
    "compare": lambda fit, _: fit.compare(fit),
    "confint, one": lambda fit, _: fit.confint(parm=slopes(fit)[0].strip("`")),
    "confint, Wald": lambda fit, _: fit.confint(method="wald"),
    "cross_validate": lambda fit, _: fit.cross_validate("fold", progress=False).measures,
    "curve_features": lambda fit, data: fit.curve_features(**along(fit, data)),
    "delta_method": lambda fit, _: fit.delta_method("/".join(slopes(fit))),
    "emmeans": lambda fit, _: fit.emmeans(means_by(fit)).table,
    "emmeans, pairs": lambda fit, _: fit.emmeans("~ g").pairs(),
    "inverse_predict": _inverse,
    "linear_hypothesis": lambda fit, _: fit.linear_hypothesis(" = ".join(slopes(fit))),
    "predict": _predicted,
    "predict, band": lambda fit, data: fit.predict(data, interval="confidence"),
    "profile": lambda fit, _: fit.profile(slopes(fit)[0].strip("`")),
    "roc": lambda fit, _: fit.roc(positive="c") if fit.kind == "multinom" else fit.roc(),
    "step": lambda fit, _: fit.step(trace=False),
    "summary": lambda fit, _: str(fit.summary()),
    "update": lambda fit, data: fit.update(data=data.iloc[:-1]),
    "vcov, HC3": lambda fit, _: fit.vcov("HC3"),
    "vcov, clustered": lambda fit, _: fit.vcov("HC0", cluster="h"),
}
