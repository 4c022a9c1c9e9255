"""Local regression and smoothing splines."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from harness import R, Workload, formula_of, printed

import statreg as sr


def wave(rows: int, predictors: int = 1) -> Callable[[], pd.DataFrame]:
    def data() -> pd.DataFrame:
        random = np.random.default_rng(1)
        x = random.uniform(0, 10, (predictors, rows))
        y = np.sin(x[0] if predictors == 1 else x.mean(axis=0)) + random.normal(0, 0.5, rows)
        return pd.DataFrame({f"x{place}": column for place, column in enumerate(x)} | {"y": y})

    return data


def loess(data: pd.DataFrame) -> Any:
    return printed(sr.loess(formula_of(data), data)).sigma()


def spline(data: pd.DataFrame) -> Any:
    return printed(sr.smooth_spline("y ~ x0", data)).deviance()


def r_loess(options: str = "") -> R:
    return R(f"m <- loess(y ~ ., d{options}); print(summary(m)); m$s")


R_SPLINE = R(
    "m <- smooth.spline(d$x0, d$y); print(m); m", answer="sum((d$y - predict(result, d$x0)$y)^2)"
)
APPROXIMATE = r_loess(', trace.hat = "approximate"')

# R's default loess interpolates coarsely, and its spline thins the knots: hence the tolerances.
WORKLOADS = [
    Workload(
        "loess",
        "2e4",
        1,
        wave(20_000),
        loess,
        {"R, approximate": APPROXIMATE, "R": r_loess()},
        0.05,
    ),
    Workload("loess, classroom", "200", 1, wave(200), loess, {"R": r_loess()}, 0.05),
    Workload("loess, a million rows", "1e6", None, wave(10**6), loess, {"R": APPROXIMATE}, 0.05),
    Workload("loess, surface", "1e5 x 2", None, wave(10**5, 2), loess, {"R": APPROXIMATE}, 0.05),
    Workload("smooth_spline, GCV", "1e6", 10, wave(10**6), spline, {"R": R_SPLINE}, 0.01),
    Workload("smooth_spline, classroom", "200", 1, wave(200), spline, {"R": R_SPLINE}, 0.01),
]
