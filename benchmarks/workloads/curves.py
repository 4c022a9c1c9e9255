"""Nonlinear least squares."""

from typing import Any

import numpy as np
import pandas as pd
from harness import Job, Python, R, Workload, printed

import statreg as sr

LOGISTIC = "a + (b - a)/(1 + exp((m - x)/s))"
START = {"a": 0.5, "b": 9.0, "m": 4.0, "s": 1.5}
R_START = "list(a = 0.5, b = 9, m = 4, s = 1.5)"


def logistic(x: Any, a: float, b: float, m: float, s: float) -> Any:
    return a + (b - a) / (1 + np.exp((m - x) / s))


def logistic_data(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(1)
    x = random.uniform(0, 10, rows)
    return pd.DataFrame({"x": x, "y": logistic(x, 1, 10, 5, 1) + random.normal(0, 0.5, rows)})


def scipy_logistic(data: pd.DataFrame) -> Any:
    from scipy.optimize import curve_fit

    return curve_fit(logistic, data.x.to_numpy(), data.y.to_numpy(), list(START.values()))[0][2]


def lmfit_logistic(data: pd.DataFrame) -> Any:
    import lmfit

    fit = lmfit.Model(logistic).fit(data.y.to_numpy(), x=data.x.to_numpy(), **START)
    print(fit.fit_report())
    return fit.best_values["m"]


def grouped_data(groups: int) -> pd.DataFrame:
    random = np.random.default_rng(1)
    g, x = np.repeat(np.arange(groups), 15), np.tile(np.linspace(0, 10, 15), groups)
    top, middle = random.uniform(5, 50, groups), random.uniform(3, 7, groups)
    y = logistic(x, 0, top[g], middle[g], 1) + random.normal(0, 0.3, len(x))
    return pd.DataFrame({"g": g, "x": x, "y": y})


def searched(mean: str) -> Job:
    return lambda data: printed(sr.nls(f"y ~ nl({mean})", data)).sigma()


def enzyme(data: pd.DataFrame, **options: Any) -> Any:
    return printed(sr.nls("rate ~ nl(a*conc/(v + conc))", data, **options)).sigma()


WORKLOADS = [
    Workload(
        "nls, starts given",
        "1e6",
        2,
        lambda: logistic_data(10**6),
        lambda data: printed(sr.nls(f"y ~ nl({LOGISTIC})", data, start=START)).coef()["m"],
        {
            "scipy": Python("scipy", scipy_logistic),
            "lmfit": Python("lmfit", lmfit_logistic),
            "nlsLM": R(
                f"m <- nlsLM(y ~ {LOGISTIC}, d, {R_START}); print(summary(m)); coef(m)[3]",
                ("minpack.lm",),
            ),
        },
    ),
    Workload(
        "nls, classroom",
        "23",
        2,
        lambda: sr.dataset("puromycin"),
        lambda data: enzyme(data, start={"a": 200, "v": 0.1}),
        {
            "R": R(
                "s <- summary(nls(rate ~ a*conc/(v + conc), d, list(a = 200, v = 0.1)));"
                "print(s); s$sigma"
            )
        },
    ),
    Workload("nls, no starts", "23", None, lambda: sr.dataset("puromycin"), enzyme),
    Workload(
        "nls, no starts, large", "1e6", None, lambda: logistic_data(10**6), searched(LOGISTIC)
    ),
    Workload(
        "nls, breakpoint",
        "1e6",
        None,
        lambda: logistic_data(10**6),
        searched("linear_plateau(x, a, b, k)"),
    ),
    Workload(
        "nls, 500 groups",
        "7500",
        None,
        lambda: grouped_data(500),
        searched("logistic(x, a[g], m[g], s)"),
    ),
]
