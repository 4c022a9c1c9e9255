"""The shapes of input, and how statreg, its command line and R fit each model to them."""

import functools
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from workloads.sizes import label, simulated

import statreg as sr


class Shape(NamedTuple):
    rows: int
    columns: int
    levels: int

    def __str__(self) -> str:
        return label(self.rows, self.columns, g=self.levels)

    @property
    def miniature(self) -> Shape:
        """A smaller input of the same kind, for checking the answer of a job that was stopped."""
        return Shape(1200, min(self.columns, 20), min(self.levels, 120))


# R expands a factor into a dense matrix, which limits the rows of the last.
SHAPES = {
    "classroom": Shape(150, 3, 3),
    "medium": Shape(10_000, 5, 8),
    "large": Shape(300_000, 5, 8),
    "wide": Shape(4000, 500, 4),
    "many-level": Shape(12_000, 3, 2000),
}


@functools.lru_cache(maxsize=4)
def data_for(response: str, shape: Shape) -> pd.DataFrame:
    """Columns x0, x1, ..., factors g and h, g's number `level`, a spare `z`, folds and y."""
    rows, places = shape.rows, np.arange(shape.rows)
    data = simulated(response, rows, shape.columns, h=min(rows // 15, 40))
    level, turn = places % shape.levels, places // shape.levels
    if response == "gaussian":
        data["y"] += 10 + np.sin(6 * level / shape.levels) + np.sin(data.x0)
    elif response != "beta":  # Every level gets every outcome, so that the estimates are finite.
        outcomes = np.sort(np.asarray(data.y.unique()))
        first = turn < len(outcomes)
        data.loc[first, "y"] = outcomes[turn[first]]
    data["g"] = pd.Categorical.from_codes(level, [f"g{one:04}" for one in range(shape.levels)])
    twins = np.where(places < shape.levels // 20 + 3, places + shape.levels, places)
    data = data.take(twins).reset_index(drop=True).assign(y=data.y)  # Replicates, for lack of fit.
    return data.assign(level=level, z=np.cos(places), fold=turn % 5)


class Model(NamedTuple):
    """`theirs` and `absorbed` are templates for R, and `slope` is x0's coefficient there."""

    name: str
    function: str
    response: str
    theirs: str
    options: dict[str, Any] = {}  # noqa: RUF012
    slope: str = 'coef(m)[["x0"]]'
    absorbed: str = ""

    def formula(self, shape: Shape) -> str:
        """The smoothers take four predictors at most, and many levels as values of one."""
        names = [f"x{place}" for place in range(shape.columns)]
        many, wide = shape.levels > 100, shape.columns > 10
        if self.name == "nls":
            rest = " + ".join(f"b{name}*{name}" for name in names[1:])
            return f"y ~ nl(a[g]*exp(bx0*x0) + {rest})"
        if self.name in ("loess", "smooth_spline"):
            used = 4 if wide and self.name == "loess" else 1
            return "y ~ " + ("level" if many else " + ".join(names[:used]))
        groups = {"pca": [], "lmer": ["(1 | g)"] if many else ["g", "(1 | h)"]}
        terms = " + ".join(names + groups.get(self.name, ["g"]))
        return f"~ {terms}" if self.name == "pca" else f"y ~ {terms}"

    def keywords(self, shape: Shape) -> dict[str, Any]:
        if self.name != "nls":
            return self.options
        return {"start": {"a": 12} | {f"bx{place}": 0 for place in range(shape.columns)}}

    def in_r(self, shape: Shape, absorbed: bool = False) -> str:
        formula = self.formula(shape).replace("nl(", "(")
        slopes = ", ".join(f"bx{place} = 0" for place in range(shape.columns))
        return (self.absorbed if absorbed else self.theirs).format(
            formula=formula.replace(" + g", " | g") if absorbed else formula,
            start=f"list(a = rep(12, {shape.levels}), {slopes})",
            x=formula.split()[-1],
            trace="exact" if shape.rows <= 1000 else "approximate",
            # In four predictors R's interpolation misses its own fit by a tenth of the response.
            surface="direct" if shape.columns > 10 else "interpolate",
        )


_MODELS = [
    Model("lm", "lm", "gaussian", "lm({formula}, d)",
          absorbed='fixest::feols({formula}, d, vcov = "iid")'),
    Model("nls", "nls", "gaussian", "nls({formula}, d, {start})", slope='coef(m)[["bx0"]]'),
    Model("logistic", "glm", "binomial", "glm({formula}, binomial, d)", {"family": "binomial"},
          absorbed='fixest::feglm({formula}, d, "binomial", vcov = "iid")'),
    Model("beta", "glm", "beta", "betareg::betareg({formula}, d)", {"family": "beta"}),
    Model("multinom", "multinom", "classes",
          "nnet::multinom({formula}, d, trace = FALSE, reltol = 1e-12, maxit = 1000, "
          "MaxNWts = 1e4)", slope='coef(m)[1, "x0"]'),
    Model("pca", "pca", "gaussian", "prcomp({formula}, d, scale. = TRUE)"),
    Model("rq", "rq", "gaussian", 'quantreg::rq({formula}, 0.3713, d, method = "fn")',
          {"tau": 0.3713}),
    Model("lmer", "lmer", "gaussian", "lmerTest::lmer({formula}, d)",
          slope='lme4::fixef(m)[["x0"]]'),
    Model("loess", "loess", "gaussian",
          'loess({formula}, d, trace.hat = "{trace}", surface = "{surface}")'),
    # By default R merges close values of x, and then has no fitted value for their rows.
    Model("smooth_spline", "smooth_spline", "gaussian",
          "smooth.spline(d${x}, d$y, df = 6, tol = 1e-14)", {"df": 6}),
]  # fmt: skip
MODELS = {model.name: model for model in _MODELS}


def fitted(model: Model, shape: Shape) -> Any:
    data = data_for(model.response, shape)
    return getattr(sr, model.function)(model.formula(shape), data, **model.keywords(shape))
