"""Quantile regression, with its standard errors."""

from typing import Any

import pandas as pd
from harness import Python, R, Workload, formula_of, predictors, printed

import statreg as sr


def skewed_data(rows: int, count: int) -> pd.DataFrame:
    data, signal, random = predictors(rows, count)
    return data.assign(y=1 + signal + (1 + 0.3 * data.x0.abs()) * random.gamma(3, size=rows))


def our_rq(data: pd.DataFrame) -> Any:
    return printed(sr.rq(formula_of(data), data)).deviance()


def statsmodels_rq(data: pd.DataFrame) -> Any:
    from statsmodels.formula.api import quantreg

    return printed(quantreg(formula_of(data), data).fit()).resid.abs().sum() / 2


def quantreg(method: str) -> R:
    return R(
        f'm <- rq(y ~ ., 0.5, d, method = "{method}"); print(summary(m, se = "nid")); m',
        ("quantreg",),
        answer="sum(abs(d$y - model.matrix(y ~ ., d) %*% coef(result))) / 2",
    )


WORKLOADS = [
    Workload(
        "rq",
        "2e5 × 10",
        2,
        lambda: skewed_data(2 * 10**5, 10),
        our_rq,
        {"quantreg pfn": quantreg("pfn"), "quantreg fn": quantreg("fn")},
    ),
    Workload(
        "rq, classroom",
        "235 × 1",
        1,
        lambda: sr.dataset("engel").rename(columns={"foodexp": "y"}),
        our_rq,
        {"quantreg": quantreg("br"), "statsmodels": Python("statsmodels", statsmodels_rq)},
    ),
    Workload(
        "rq, classroom, wider",
        "200 × 4",
        None,
        lambda: skewed_data(200, 4),
        our_rq,
        {"quantreg": quantreg("br")},
    ),
]
