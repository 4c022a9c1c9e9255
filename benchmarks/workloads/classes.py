"""Multinomial logistic regression."""

from typing import Any

import numpy as np
import pandas as pd
from harness import Python, R, Workload, formula_of, predictors, printed

import statreg as sr


def class_data(rows: int, count: int, classes: int) -> pd.DataFrame:
    data, _, random = predictors(rows, count)
    scores = data.to_numpy() @ random.normal(size=(count, classes)) / np.sqrt(count)
    codes = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    return data.assign(y=pd.Categorical.from_codes(codes, [f"c{k}" for k in range(classes)]))


def ours(data: pd.DataFrame) -> Any:
    return printed(sr.multinom(formula_of(data), data))


def slopes(fit: Any) -> Any:
    return fit.coef().iloc[:, 1]


def sklearn_logit(data: pd.DataFrame, solver: str) -> Any:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=np.inf, solver=solver, tol=1e-8, max_iter=1000)
    slopes = model.fit(data.drop(columns="y"), data.y.cat.codes).coef_[:, 0]
    return slopes[1:] - slopes[0]


def statsmodels_logit(data: pd.DataFrame) -> Any:
    from statsmodels.formula.api import mnlogit

    fit = mnlogit(formula_of(data), data.assign(y=data.y.cat.codes)).fit(disp=False)
    return printed(fit).params.iloc[1]


PEERS: dict[str, Python | R] = {
    "scikit-learn": Python("sklearn", lambda data: sklearn_logit(data, "lbfgs")),
    "scikit-learn Newton": Python("sklearn", lambda data: sklearn_logit(data, "newton-cholesky")),
    "statsmodels": Python("statsmodels", statsmodels_logit),
}
NNET = R("m <- multinom(y ~ ., d, trace = FALSE); print(summary(m)); coef(m)[, 2]", ("nnet",))

WORKLOADS = [
    Workload(
        "multinom, 5 classes",
        "2e5 × 20",
        3,
        lambda: class_data(200_000, 20, 5),
        ours,
        PEERS,
        1e-4,
        slopes,
    ),
    Workload(
        "multinom, classroom",
        "150 × 4",
        2,
        lambda: class_data(150, 4, 3),
        ours,
        PEERS | {"R": NNET},
        1e-3,
        slopes,
    ),
]
