"""Logistic, Poisson and beta regression."""

import functools
from typing import Any

import numpy as np
import pandas as pd
from harness import Python, R, Workload, formula_of, predictors, printed

import statreg as sr


def data_for(family: str, rows: int, count: int) -> pd.DataFrame:
    data, signal, random = predictors(rows, count)
    if family == "poisson":
        return data.assign(y=random.poisson(np.exp(0.5 + signal / 2)))
    if family == "binomial":
        return data.assign(y=random.binomial(1, 1 / (1 + np.exp(-signal))))
    mean = 1 / (1 + np.exp(-signal / 2))
    return data.assign(y=random.beta(20 * mean, 20 * (1 - mean)))


def ours(family: str, data: pd.DataFrame) -> Any:
    return printed(sr.glm(formula_of(data), data, family=family)).estimates.coef


def glum_fit(family: str, data: pd.DataFrame) -> Any:
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(family=family, alpha=0, gradient_tol=1e-8)
    x = data.drop(columns="y")
    table = model.fit(x, data.y).coef_table(x, data.y, robust=False)
    print(table)
    return table.coef


def statsmodels_fit(family: str, data: pd.DataFrame) -> Any:
    import statsmodels.api as sm
    from statsmodels.othermod.betareg import BetaModel

    if family == "beta":
        names = list(data.columns.drop("y"))  # In brackets, or its parser recurses too deeply.
        terms = (f"({' + '.join(names[at : at + 50])})" for at in range(0, len(names), 50))
        fit = printed(BetaModel.from_formula("y ~ " + " + ".join(terms), data).fit(disp=False))
        # It puts a factor's columns first.
        return fit.params[:-1].sort_index(key=lambda names: names.str[0] == "g", kind="stable")
    chosen = getattr(sm.families, family.title())()
    return printed(sm.GLM.from_formula(formula_of(data), data, family=chosen).fit()).params


def workload(name: str, size: str, goal: int, family: str, rows: int, count: int) -> Workload:
    peers: dict[str, Python | R] = {
        "statsmodels": Python("statsmodels", functools.partial(statsmodels_fit, family))
    }
    shown = "print(summary(m)); coef(m)"
    if family == "beta":
        peers["betareg"] = R(f"m <- betareg(y ~ ., d); {shown}", ("betareg",), "head(result, -1)")
    else:
        peers["R"] = R(f"m <- glm(y ~ ., {family}, d); {shown}")
        peers["glum"] = Python("glum", functools.partial(glum_fit, family))
    if family != "beta" and rows > 1000:
        fit = f"fastglm(model.matrix(y ~ ., d), d$y, {family}(), method = 2)"
        peers["fastglm"] = R(f"m <- {fit}; {shown}", ("fastglm",))
    data = functools.partial(data_for, family, rows, count)
    return Workload(name, size, goal, data, functools.partial(ours, family), peers, 1e-3)


WORKLOADS = [
    workload("glm, logistic", "1e6 × 20", 3, "binomial", 1_000_000, 20),
    workload("glm, Poisson", "1e6 × 20", 3, "poisson", 1_000_000, 20),
    workload("glm, beta", "1e5 × 10", 3, "beta", 100_000, 10),
    workload("glm, classroom", "150 × 4", 2, "binomial", 150, 4),
]
