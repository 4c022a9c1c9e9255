"""Linear models, their influence measures, and principal components."""

from typing import Any

import pandas as pd
from harness import Python, R, Workload, formula_of, predictors, printed

import statreg as sr


def linear_data(rows: int, count: int, levels: int = 0) -> pd.DataFrame:
    data, signal, random = predictors(rows, count)
    if levels:
        codes = random.integers(levels, size=rows)
        data["g"] = pd.Categorical.from_codes(codes, [f"g{level:04}" for level in range(levels)])
        signal += random.normal(size=levels)[codes]
    return data.assign(y=1 + signal + random.normal(size=rows))


def flowers() -> pd.DataFrame:
    return sr.dataset("iris").set_axis(["y", "x0", "x1", "x2", "g"], axis=1)


def our_lm(data: pd.DataFrame) -> float:
    return float(printed(sr.lm(formula_of(data), data)).sigma())


def statsmodels_lm(data: pd.DataFrame) -> Any:
    from statsmodels.formula.api import ols

    return printed(ols(formula_of(data), data).fit()).scale ** 0.5


_polars: dict[str, Any] = {}


def hea_lm(data: pd.DataFrame) -> Any:
    import hea.models
    import polars

    if _polars.get("source") is not data:  # hea's users hold polars frames, so this is not timed.
        _polars.update(source=data, frame=polars.from_pandas(data))
    return printed(hea.models.lm(formula_of(data), _polars["frame"])).sigma


def our_influence(data: pd.DataFrame) -> Any:
    return sr.lm("y ~ .", data).influence_measures()


def our_pca(data: pd.DataFrame) -> Any:
    return printed(sr.pca("~ .", data)).scores.to_numpy()[0, 0] ** 2


def sklearn_pca(data: pd.DataFrame) -> Any:
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import StandardScaler

    scores = PCA().fit_transform(StandardScaler().fit_transform(data))
    return scores[0, 0] ** 2 * (1 - 1 / len(data))


LM_PEERS: dict[str, Python | R] = {
    "hea": Python("hea", hea_lm),
    "statsmodels": Python("statsmodels", statsmodels_lm),
    "R": R("s <- summary(lm(y ~ ., d)); print(s); s$sigma"),
}
FIXEST = R(
    'm <- feols(reformulate(setdiff(names(d), "y"), "y"), d); print(summary(m)); sqrt(m$sigma2)',
    ("fixest",),
)
INFLUENCE = {"R": R("influence.measures(lm(y ~ ., d))", answer="max(result$infmat[, 'cook.d'])")}
PCA_PEERS: dict[str, Python | R] = {
    "scikit-learn": Python("sklearn", sklearn_pca),
    "R": R("m <- prcomp(~ ., d, scale. = TRUE); print(summary(m)); m$x[1, 1]^2"),
}

WORKLOADS = [
    Workload(
        "lm", "1e6 × 20", 6, lambda: linear_data(10**6, 20), our_lm, LM_PEERS | {"fixest": FIXEST}
    ),
    Workload(
        "lm, 50-level factor",
        "1e6 × 10",
        5,
        lambda: linear_data(10**6, 10, 50),
        our_lm,
        LM_PEERS | {"fixest": FIXEST},
    ),
    Workload("lm, classroom", "150 × 4", 2, flowers, our_lm, LM_PEERS),
    Workload(
        "influence",
        "1e6 × 10",
        10,
        lambda: linear_data(10**6, 10),
        our_influence,
        INFLUENCE,
        answer=lambda table: table.cook_d.max(),
    ),
    Workload(
        "influence, classroom",
        "50 × 4",
        2,
        lambda: sr.dataset("savings").rename(columns={"sr": "y"}),
        our_influence,
        INFLUENCE,
        answer=lambda table: table.cook_d.max(),
    ),
    Workload("pca", "1e6 × 30", 2, lambda: predictors(10**6, 30)[0], our_pca, PCA_PEERS),
    Workload(
        "pca, classroom", "150 × 4", 1, lambda: flowers().drop(columns="g"), our_pca, PCA_PEERS
    ),
]
