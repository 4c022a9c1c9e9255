"""Nonlinear least squares."""

from typing import Any

import numpy as np
import pandas as pd
from harness import Job, Python, R, Workload, predictors, printed

import statreg as sr

LOGISTIC = "a + (b - a)/(1 + exp((m - x)/s))"
START = {"a": 0.5, "b": 9.0, "m": 4.0, "s": 1.5}
GROUPED_START = {"a": 25.0, "m": 5.0, "s": 1.5}
TIGHT = {"ftol": 1e-12, "xtol": 1e-12}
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


def wide_data() -> pd.DataFrame:
    data, signal, random = predictors(10_000, 499)
    return data.assign(y=5 * np.exp(0.3 * signal) + random.normal(0, 0.5, len(data)))


def wide(data: pd.DataFrame, given: bool = True) -> Any:
    slopes = {f"b{name}": name for name in data.columns[:-1]}
    index = " + ".join(map("*".join, slopes.items()))
    start = {"a": 4.0, **dict.fromkeys(slopes, 0.0)} if given else None
    return printed(sr.nls(f"y ~ nl(a*exp({index}))", data, start=start)).coef()


def scipy_wide(data: pd.DataFrame) -> Any:
    from scipy.optimize import least_squares

    x, y = data.iloc[:, :-1].to_numpy(), data.y.to_numpy()

    def jacobian(coef: Any) -> Any:
        growth = np.exp(x @ coef[1:])
        return np.column_stack([growth, x * (coef[0] * growth)[:, None]])

    start = np.append(4.0, np.zeros(x.shape[1]))
    fit = least_squares(
        lambda coef: coef[0] * np.exp(x @ coef[1:]) - y, start, jacobian, tr_solver="lsmr", **TIGHT
    )
    print(np.linalg.inv(fit.jac.T @ fit.jac).diagonal() ** 0.5)
    return fit.x


def grouped(data: pd.DataFrame, start: Any = GROUPED_START) -> Any:
    return printed(sr.nls("y ~ nl(logistic(x, a[g], m[g], s))", data, start=start)).coef()


def scipy_grouped(data: pd.DataFrame) -> Any:
    from scipy import sparse
    from scipy.optimize import least_squares
    from scipy.sparse.linalg import splu

    g, x, y = (data[name].to_numpy() for name in "gxy")
    count = g.max() + 1
    places = np.column_stack([g, count + g, np.full(len(g), 2 * count)]).ravel()

    def jacobian(coef: Any) -> Any:
        z = (x - coef[count + g]) / coef[-1]
        share = 1 / (1 + np.exp(-z))
        slope = -coef[g] * share * (1 - share) / coef[-1]
        values = np.column_stack([share, slope, slope * z]).ravel()
        return sparse.csr_array((values, places, np.arange(0, len(values) + 1, 3)))

    fit = least_squares(
        lambda coef: logistic(x, 0, coef[g], coef[count + g], coef[-1]) - y,
        np.repeat(list(GROUPED_START.values()), [count, count, 1]),
        jacobian,
        x_scale="jac",
        **TIGHT,
    )
    factor = splu(sparse.csc_matrix(fit.jac.T @ fit.jac))
    print(factor.solve(np.eye(len(fit.x))).diagonal() ** 0.5)
    return fit.x


def searched(mean: str) -> Job:
    return lambda data: printed(sr.nls(f"y ~ nl({mean})", data)).sigma()


def r_sigma(fit: str) -> R:
    return R(f"s <- summary({fit}); print(s); s$sigma")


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
        {"R": r_sigma("nls(rate ~ a*conc/(v + conc), d, list(a = 200, v = 0.1))")},
    ),
    # Peers have no search. They get a curve that starts itself, or else starting values.
    Workload(
        "nls, no starts",
        "23",
        None,
        lambda: sr.dataset("puromycin"),
        enzyme,
        {"R SSmicmen": r_sigma("nls(rate ~ SSmicmen(conc, a, v), d)")},
    ),
    Workload(
        "nls, no starts, large",
        "1e6",
        None,
        lambda: logistic_data(10**6),
        searched(LOGISTIC),
        {"R SSfpl": r_sigma("nls(y ~ SSfpl(x, a, b, m, s), d)")},
    ),
    Workload(
        "nls, breakpoint",
        "1e6",
        None,
        lambda: logistic_data(10**6),
        searched("linear_plateau(x, a, b, k)"),
        {
            "nlsLM, given starts": r_sigma(
                "minpack.lm::nlsLM(y ~ a + b*pmin(x, k), d, list(a = 0, b = 1, k = 8))"
            )
        },
    ),
    Workload(
        "nls, 500 groups",
        "7500",
        None,
        lambda: grouped_data(500),
        lambda data: grouped(data, start=None),
        {"scipy, given starts": Python("scipy", scipy_grouped)},
    ),
    Workload(
        "nls, wide",
        "1e4 × 500",
        None,
        wide_data,
        wide,
        {"scipy": Python("scipy", scipy_wide)},
        1e-4,
    ),
    Workload(
        "nls, many levels",
        "3e4, 2000 levels",
        None,
        lambda: grouped_data(2000),
        grouped,
        {"scipy": Python("scipy", scipy_grouped)},
    ),
]
