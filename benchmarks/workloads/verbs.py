"""Each verb beside its counterpart in R, on a fit that is made beforehand and not timed."""

import copy
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from harness import R, Workload

import statreg as sr
from workloads.sizes import label, simulated

# The rows, the numeric predictors and the levels of g. R's fits limit the last two.
SHAPES = {
    "classroom": (150, 3, 3),
    "medium": (20_000, 5, 8),
    "large": (300_000, 5, 8),
    "wide": (2500, 500, 4),
    "many levels": (12_000, 3, 2000),
}
LIMIT = 5


class Model(NamedTuple):
    """`formula` and `theirs` are templates, for the predictors and for the formula."""

    response: str
    formula: str
    ours: Callable[..., Any]
    theirs: str
    packages: tuple[str, ...] = ()
    shapes: tuple[str, ...] = ("classroom", "medium", "large")


MODELS = {
    "lm": Model("gaussian", "y ~ {} + g", sr.lm, "lm({}, d)", shapes=tuple(SHAPES)),
    "glm": Model("binomial", "y ~ {} + g", functools.partial(sr.glm, family="binomial"),
                 "glm({}, binomial, d)"),
    "lmer": Model("gaussian", "y ~ {} + g + (1 | h)", sr.lmer, "lmer({}, d)", ("lme4",)),
    "multinom": Model("classes", "y ~ {} + g", sr.multinom,
                      "multinom({}, d, trace = FALSE, reltol = 1e-12)", ("nnet",)),
    "rq": Model("gaussian", "y ~ {} + g", functools.partial(sr.rq, tau=0.37),
                'rq({}, 0.37, d, method = "fn")', ("quantreg",)),
    "nls": Model("gaussian", "y ~ nl(a*exp(k*x0))", sr.nls,
                 "nls(y ~ a*exp(k*x0), d, list(a = 10, k = 0))"),
    "smooth_spline": Model("gaussian", "y ~ x0", functools.partial(sr.smooth_spline, df=6),
                           "smooth.spline(d$x0, d$y, df = 6)"),
}  # fmt: skip


def formula_for(model: str, shape: str) -> str:
    return MODELS[model].formula.format(" + ".join(f"x{at}" for at in range(SHAPES[shape][1])))


@functools.lru_cache(maxsize=1)
def data_and_fit(model: str, shape: str) -> tuple[pd.DataFrame, Any]:
    rows, count, levels = SHAPES[shape]
    data = simulated(MODELS[model].response, rows, count, g=levels, h=min(rows // 15, 40))
    data = data.assign(y=data.y + 10) if MODELS[model].response == "gaussian" else data
    if shape == "many levels":  # Left to chance, some levels would have one row or none.
        data["g"] = pd.Categorical.from_codes(np.arange(rows) % levels, data.g.cat.categories)
    data["fold"] = np.arange(rows) % 7
    return data, MODELS[model].ours(formula_for(model, shape), data)


class Verb(NamedTuple):
    name: str
    ours: Callable[[Any, pd.DataFrame], Any]
    theirs: str
    package: str = ""
    numbers: tuple[Callable[[Any], Any], str] = (np.asarray, "unlist(result)")
    model: str = "lm"
    tolerance: float = 1e-6

    def on(self, shape: str) -> Workload:
        def job(data: pd.DataFrame) -> Any:
            fresh = copy.copy(data_and_fit(self.model, shape)[1])  # So no run inherits a cache.
            return self.ours(fresh, data)

        model, (rows, count, levels) = MODELS[self.model], SHAPES[shape]
        setup = f"m <- {model.theirs.format(formula_for(self.model, shape))}"
        packages = (*model.packages, *self.package.split())
        return Workload(
            f"verb {self.name}, {self.model}, {shape}",
            label(rows, count, g=levels),
            None,
            lambda: data_and_fit(self.model, shape)[0],
            job,
            {self.package or "R": R(self.theirs, packages, self.numbers[1], setup, LIMIT)},
            self.tolerance,
            self.numbers[0],
        )


def same(name: str, theirs: str = "", **more: Any) -> Verb:
    """A verb that takes only the fit."""
    return Verb(name, lambda fit, _: getattr(fit, name)(), theirs or f"{name}(m)", **more)


def column(name: str, theirs: str = "") -> tuple[Callable[[Any], Any], str]:
    return lambda table: table[name].dropna(), f'na.omit(result[["{theirs or name}"]])'


MATRIX = (np.asarray, "t(result)")
STATISTIC = (lambda test: test.statistic, "result$statistic")

VERBS = [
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
         numbers=(lambda found: found.power, "result$lambda")),
    Verb("anova, type II", lambda fit, _: fit.anova(type=2), "Anova(m)", "car", column("Sum Sq")),
    Verb("add1", lambda fit, _: fit.add1("~ . + h + x0:g"), "add1(m, ~ . + h + x0:g)",
         numbers=column("RSS")),
    Verb("update", lambda fit, _: fit.update(". ~ . - x0").coef(), "coef(update(m, . ~ . - x0))"),
    Verb("predict", lambda fit, data: fit.predict(data, interval="prediction"),
         'predict(m, d, interval = "prediction")', numbers=MATRIX),
    Verb("model_matrix", lambda fit, data: sr.model_matrix(fit.formula, data),
         "model.matrix(formula(m), d)", numbers=MATRIX),
    Verb("vcov, HC3", lambda fit, _: fit.vcov("HC3"), "vcovHC(m)", "sandwich"),
    Verb("vcov, clustered", lambda fit, _: fit.vcov("HC1", cluster="h"), "vcovCL(m, d$h)",
         "sandwich"),
    Verb("linear_hypothesis", lambda fit, _: fit.linear_hypothesis("x0 = x1"),
         'linearHypothesis(m, "x0 = x1")', "car", (STATISTIC[0], "result$F[2]")),
    Verb("delta_method", lambda fit, _: fit.delta_method("x0/x1"), 'deltaMethod(m, "x0/x1")',
         "car", column("std_error", "SE")),
    Verb("emmeans", lambda fit, _: fit.emmeans("~ g").pairs(), "summary(pairs(emmeans(m, ~ g)))",
         "emmeans", column("p_value", "p.value"), tolerance=1e-4),
    Verb("cross_validate", lambda fit, _: fit.cross_validate("fold").rmse**2,
         "mean(unlist(lapply(split(d, d$fold), function(out) "
         "(out$y - predict(lm(formula(m), d[d$fold != out$fold[1], ]), out))^2)))"),
    same("cooks_distance", "cooks.distance(m)", model="glm", tolerance=1e-3),
    same("anova", numbers=column("Deviance"), model="glm"),
    same("drop1", numbers=column("Deviance"), model="glm"),
    same("confint", package="MASS", numbers=MATRIX, model="glm", tolerance=1e-3),
    Verb("predict", lambda fit, data: fit.predict(data, type="link"), "predict(m, d)", model="glm"),
    Verb("predict", lambda fit, data: fit.predict(data), "predict(m, d)", model="lmer",
         tolerance=1e-4),
    Verb("ranef", lambda fit, _: fit.ranef()["h"], "ranef(m)", model="lmer", tolerance=1e-4),
    Verb("predict", lambda fit, data: fit.predict(data, type="probs"),
         'predict(m, d, type = "probs")', numbers=MATRIX, model="multinom", tolerance=1e-3),
    same("vcov", model="multinom", tolerance=1e-3),
    Verb("predict", lambda fit, data: fit.predict(data), "predict(m, d)", model="rq",
         tolerance=1e-4),
    Verb("predict", lambda fit, data: fit.predict(data), "predict(m, d)", model="nls",
         tolerance=1e-4),
    Verb("predict", lambda fit, data: fit.predict(data), "predict(m, d$x0)$y",
         model="smooth_spline", tolerance=1e-2),
]  # fmt: skip

# In this order each fit is made once in each installation of R.
WORKLOADS = [
    verb.on(shape)
    for name, model in MODELS.items()
    for shape in model.shapes
    for verb in sorted(VERBS, key=lambda verb: bool(verb.package))
    if verb.model == name
]
