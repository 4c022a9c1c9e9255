"""Stepwise selection and tables of terms."""

from typing import Any

import numpy as np
import pandas as pd
from harness import R, Workload, predictors

import statreg as sr


def half_noise(rows: int, count: int) -> pd.DataFrame:
    """A response that depends on every other predictor."""
    data, _, random = predictors(rows, count)
    slopes = random.normal(size=count) * (np.arange(count) % 2) / np.sqrt(count)
    return data.assign(y=data.to_numpy() @ slopes + random.normal(size=rows))


def backward(data: pd.DataFrame) -> Any:
    best = sr.step(sr.lm("y ~ .", data))
    print(best.summary())
    return best.aic()


def forward(data: pd.DataFrame) -> Any:
    best = sr.step(sr.lm("y ~ 1", data), [name for name in data.columns if name != "y"])
    print(best.summary())
    return best.aic()


def our_anova(data: pd.DataFrame) -> Any:
    table = sr.anova(sr.lm("breaks ~ wool * tension", data))
    print(table)
    return table["Sum Sq"]


_SHOWN = "print(summary(m)); AIC(m)"
WORKLOADS = [
    Workload(
        "step",
        "2e4 × 30",
        20,
        lambda: half_noise(20_000, 30),
        backward,
        {"R": R(f"m <- step(lm(y ~ ., d)); {_SHOWN}")},
    ),
    Workload(
        "step, from the mean alone",
        "2e4 × 30",
        None,
        lambda: half_noise(20_000, 30),
        forward,
        {"R": R(f'm <- step(lm(y ~ 1, d), reformulate(setdiff(names(d), "y"))); {_SHOWN}')},
    ),
    Workload(
        "anova, classroom",
        "54 × 2",
        None,
        lambda: sr.dataset("warpbreaks"),
        our_anova,
        {"R": R('print(anova(lm(breaks ~ wool * tension, d)))[["Sum Sq"]]')},
    ),
]
