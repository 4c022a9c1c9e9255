"""Linear mixed models."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from harness import Python, R, Workload, predictors, printed

import statreg as sr

FIXED = "y ~ x0 + x1 + x2 + x3 + x4"


def grouped(rows: int, slope: bool = False, nested: bool = False, **levels: int) -> pd.DataFrame:
    """Unbalanced groups, crossed at random or each inside the next."""
    data, signal, random = predictors(rows, 5)
    y, codes = signal + random.normal(size=rows), None
    for name, count in levels.items():
        if nested and codes is not None:
            codes = random.integers(count, size=codes.max() + 1)[codes]
        else:
            codes = random.integers(count, size=rows)
        y = y + 0.7 * random.normal(size=count)[codes]
        if slope:
            y = y + 0.4 * random.normal(size=count)[codes] * data.x0.to_numpy()
        data[name] = pd.Categorical.from_codes(codes, [f"{name}{k}" for k in range(count)])
    return data.assign(y=y)


def statsmodels_slopes(data: pd.DataFrame) -> Any:
    from statsmodels.formula.api import mixedlm

    fit = mixedlm("Reaction ~ Days", data, groups="Subject", re_formula="~Days").fit()
    return printed(fit).fe_params


def workload(
    name: str,
    size: str,
    goal: float | None,
    data: Callable[[], pd.DataFrame],
    formula: str,
    **others: Python,
) -> Workload:
    def ours(data: pd.DataFrame) -> Any:
        return printed(sr.lmer(formula, data)).fixef()

    lme4 = R(f"m <- lmer({formula}, d); print(summary(m)); fixef(m)", ("lme4",))
    return Workload(f"lmer, {name}", size, goal, data, ours, {"lme4": lme4, **others}, 1e-4)


WORKLOADS = [
    workload(
        "random slope, 4,000 groups",
        "2e5 × 5",
        10,
        lambda: grouped(200_000, slope=True, g=4000),
        f"{FIXED} + (x0 | g)",
    ),
    workload(
        "crossed 2,800 × 1,000",
        "7e4 × 5",
        2,
        lambda: grouped(70_000, a=2800, b=1000),
        f"{FIXED} + (1 | a) + (1 | b)",
    ),
    workload(
        "nested 40,000 in 4,000 in 200",
        "2e5 × 5",
        None,
        lambda: grouped(200_000, nested=True, a=40_000, b=4000, c=200),
        f"{FIXED} + (1 | a) + (1 | b) + (1 | c)",
    ),
    workload(
        "classroom",
        "180 × 1",
        2,
        lambda: sr.dataset("sleepstudy"),
        "Reaction ~ Days + (Days | Subject)",
        statsmodels=Python("statsmodels", statsmodels_slopes),
    ),
]
