"""Each verb beside its counterpart in R, on a fit that is made beforehand and not timed."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from harness import R, Workload

import statreg as sr
from workloads.sizes import label, simulated

ROWS = 20_000
FORMULA = "y ~ x0 + x1 + x2 + x3 + x4 + g"
MODELS: dict[str, tuple[str, Callable[..., Any], str, tuple[str, ...]]] = {
    "lm": ("gaussian", functools.partial(sr.lm, FORMULA), f"lm({FORMULA}, d)", ()),
    "glm": (
        "binomial",
        functools.partial(sr.glm, FORMULA, family="binomial"),
        f"glm({FORMULA}, binomial, d)",
        (),
    ),
    "lmer": (
        "gaussian",
        functools.partial(sr.lmer, f"{FORMULA} + (1 | h)"),
        f"lmer({FORMULA} + (1 | h), d)",
        ("lme4",),
    ),
}


@functools.cache
def data_and_fit(model: str) -> tuple[pd.DataFrame, Any]:
    data = simulated(MODELS[model][0], ROWS, 5, g=8, h=40)
    data = data.assign(y=data.y + 10) if MODELS[model][0] == "gaussian" else data
    return data, MODELS[model][1](data)


def verb(
    name: str,
    ours: Callable[[Any, pd.DataFrame], Any],
    theirs: str,
    package: str = "",
    numbers: tuple[Callable[[Any], Any], str] = (np.asarray, "unlist(result)"),
    model: str = "lm",
    tolerance: float = 1e-6,
) -> Workload:
    def job(data: pd.DataFrame) -> Any:
        return ours(copy.copy(data_and_fit(model)[1]), data)  # So no run inherits a cache.

    _, _, fit, packages = MODELS[model]
    peer = R(theirs, (*packages, *package.split()), numbers[1], f"m <- {fit}")
    return Workload(
        f"verb {name}, {model}",
        label(ROWS, 5, g=8),
        None,
        lambda: data_and_fit(model)[0],
        job,
        {package or "R": peer},
        tolerance,
        numbers[0],
    )


def same(name: str, theirs: str = "", **more: Any) -> Workload:
    """A verb that takes only the fit."""
    return verb(name, lambda fit, _: getattr(fit, name)(), theirs or f"{name}(m)", **more)


def column(name: str, theirs: str = "") -> tuple[Callable[[Any], Any], str]:
    return lambda table: table[name].dropna(), f'na.omit(result[["{theirs or name}"]])'


MATRIX = (np.asarray, "t(result)")
STATISTIC = (lambda test: test.statistic, "result$statistic")

WORKLOADS = [
    same("hatvalues"),
    same("rstandard"),
    same("rstudent"),
    same("cooks_distance", "cooks.distance(m)"),
    same("dffits"),
    same("covratio"),
    same("dfbeta", numbers=MATRIX),
    same("dfbetas", numbers=MATRIX),
    same("fitted"),
    same("residuals"),
    same("vcov"),
    same("confint", numbers=MATRIX),
    same("aic", "AIC(m)"),
    same("anova", numbers=column("Sum Sq")),
    same("drop1", numbers=column("RSS")),
    same("vif", package="car", numbers=(lambda table: table.iloc[:, 0], "result[, 1]")),
    same("breusch_pagan", "bptest(m)", package="lmtest", numbers=STATISTIC),
    same("durbin_watson", "dwtest(m)", package="lmtest", numbers=STATISTIC),
    same("outlier_test", "outlierTest(m)", package="car",
         numbers=(lambda table: table.iloc[0, 0], "result$rstudent[1]")),
    same("boxcox", "powerTransform(m)", package="car", tolerance=1e-3,
         numbers=(lambda found: found.interval[0] / 2 + found.interval[1] / 2, "result$lambda")),
    verb("anova, type II", lambda fit, _: fit.anova(type=2), "Anova(m)", "car", column("Sum Sq")),
    verb("add1", lambda fit, _: fit.add1("~ . + h + x0:g"), "add1(m, ~ . + h + x0:g)",
         numbers=column("RSS")),
    verb("update", lambda fit, _: fit.update(". ~ . - x0").coef(), "coef(update(m, . ~ . - x0))"),
    verb("predict", lambda fit, data: fit.predict(data, interval="prediction"),
         'predict(m, d, interval = "prediction")', numbers=MATRIX),
    verb("model_matrix", lambda _, data: sr.model_matrix(FORMULA, data),
         f"model.matrix({FORMULA}, d)", numbers=MATRIX),
    verb("vcov, HC3", lambda fit, _: fit.vcov("HC3"), "vcovHC(m)", "sandwich"),
    verb("vcov, clustered", lambda fit, _: fit.vcov("HC1", cluster="h"), "vcovCL(m, d$h)",
         "sandwich"),
    verb("linear_hypothesis", lambda fit, _: fit.linear_hypothesis("x0 = x1"),
         'linearHypothesis(m, "x0 = x1")', "car", (STATISTIC[0], "result$F[2]")),
    verb("delta_method", lambda fit, _: fit.delta_method("x0/x1"), 'deltaMethod(m, "x0/x1")',
         "car", column("std_error", "SE")),
    verb("emmeans", lambda fit, _: fit.emmeans("~ g").pairs(), "summary(pairs(emmeans(m, ~ g)))",
         "emmeans", column("p_value", "p.value"), tolerance=1e-4),
    # The folds differ, so the errors agree only to their sampling error.
    verb("cross_validate", lambda fit, _: fit.cross_validate(10, 1).rmse**2,
         "cv.glm(d, glm(formula(m), data = d), K = 10)$delta[1]", "boot", tolerance=0.01),
    same("cooks_distance", "cooks.distance(m)", model="glm", tolerance=1e-3),
    same("anova", numbers=column("Deviance"), model="glm"),
    same("drop1", numbers=column("Deviance"), model="glm"),
    same("confint", package="MASS", numbers=MATRIX, model="glm", tolerance=1e-3),
    verb("predict", lambda fit, data: fit.predict(data, type="link"), "predict(m, d)", model="glm"),
    verb("predict", lambda fit, data: fit.predict(data), "predict(m, d)", model="lmer",
         tolerance=1e-4),
    verb("ranef", lambda fit, _: fit.ranef()["h"], "ranef(m)", model="lmer", tolerance=1e-4),
]  # fmt: skip
