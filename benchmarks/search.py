"""How often nls, without starts, finds an optimum as good as the one from the true values.

usage: search.py [named | other] [RUNS] [SEED]

Each run draws a curve's parameters, a design and noise, and rescales x and y by factors from 1e-6
to 1e6. The reference is scipy's least_squares, started at the truth on the unscaled data.
"""

import collections
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special

import statreg as sr


class Case(NamedTuple):
    """A mean on x from 0 to 10, and the range of each parameter. `python` spells it for numpy."""

    mean: str
    ranges: dict[str, tuple[float, float]]
    python: str = ""
    rows: tuple[int, ...] = (15, 30, 60, 200)
    noise: tuple[float, float] = (0.005, 0.08)


SIZE, SIGNED, RATE, PLACE, WIDTH = (2, 10), (-3, 3), (0.25, 1.2), (3, 7), (0.4, 1.3)
MANY, QUIET = (80, 200, 1000), (0.002, 0.03)

NAMED = [
    Case("michaelis_menten(x, a, k)", {"a": SIZE, "k": (0.3, 6)}, "a*x/(k + x)"),
    Case("monomolecular(x, a, k, c)", {"a": SIZE, "k": RATE, "c": (-1, 1)},
         "a*(1 - exp(-k*(x - c)))"),
    Case("logistic(x, a, m, s)", {"a": SIZE, "m": PLACE, "s": WIDTH}, "a/(1 + exp((m - x)/s))"),
    Case("logistic4(x, a, b, m, s)", {"a": (-8, 1), "b": SIZE, "m": PLACE, "s": WIDTH},
         "a + (b - a)/(1 + exp((m - x)/s))"),
    Case("gompertz(x, a, b, k)", {"a": SIZE, "b": (2, 12), "k": (0.35, 1.2)},
         "a*exp(-b*exp(-k*x))"),
    Case("hill(x, a, k, h)", {"a": SIZE, "k": (1, 5), "h": (0.8, 5)}, "a*x^h/(k^h + x^h)"),
    Case("weibull(x, a, s, c)", {"a": SIZE, "s": (2, 6), "c": (0.9, 4)}, "a*(1 - exp(-(x/s)^c))"),
    Case("biexponential(x, a, k, b, m)", {"a": SIZE, "k": (1.2, 3), "b": (1, 5), "m": (0.08, 0.3)},
         "a*exp(-k*x) + b*exp(-m*x)", (30, 60, 200), QUIET),
    Case("linear_plateau(x, a, b, k)", {"a": SIGNED, "b": (0.5, 3), "k": PLACE},
         "a + b*pmin(x, k)"),
    Case("quadratic_plateau(x, a, b, k)", {"a": SIGNED, "b": (0.5, 3), "k": (4, 8)},
         "a + b*pmin(x, k) - b*pmin(x, k)^2/(2*k)"),
    Case("van_genuchten(x, r, s, a, n)", {"r": (0.5, 2), "s": (4, 6), "a": (0.3, 1), "n": (1.6, 5)},
         "r + (s - r)/(1 + (a*x)^n)^(1 - 1/n)", noise=QUIET),
]  # fmt: skip

PEAKS = {"a": SIZE, "m": (1.5, 3), "s": (0.15, 0.7), "b": SIZE, "n": (4, 6), "t": (0.15, 0.7)}
OTHER = [
    Case("a*x/(k + x + x^2/i)", {"a": SIZE, "k": (0.3, 2), "i": (1, 8)}, noise=QUIET),
    Case("a*x^b*exp(-c*x)", {"a": SIZE, "b": (0.3, 3), "c": RATE}),
    Case("a - b*exp(-c*x^d)", {"a": SIZE, "b": SIZE, "c": (0.05, 0.3), "d": (1.3, 2.5)}),
    Case("a*(1 - exp(-k*x))^p", {"a": SIZE, "k": RATE, "p": (1, 6)}),
    Case("a/(1 + v*exp(-k*(x - m)))^(1/v)", {"a": SIZE, "v": (0.5, 3), "k": (1, 2), "m": PLACE},
         rows=MANY, noise=QUIET),
    Case("c + (d - c)/(1 + exp(b*(log(x) - log(e))))^f",
         {"c": SIGNED, "d": (5, 9), "b": (2, 4), "e": (1, 3), "f": (0.5, 2)}, "", MANY, QUIET),
    Case("c + (d - c + f*x)/(1 + (x/e)^b)",
         {"c": (0, 1), "d": (3, 5), "f": (1, 3), "e": (1.5, 3), "b": (3, 6)}, "", MANY, QUIET),
    Case("b + (t - b)/(1 + 10^((m - log10(x))*h))",
         {"b": SIGNED, "t": (5, 9), "m": (0, 0.6), "h": (1.5, 4)}),
    Case("a*exp(-exp(u*exp(1)/a*(l - x) + 1))", {"a": (4, 8), "u": (1.5, 4), "l": (1, 4)}),
    Case("d*ka/(ka - ke)*(exp(-ke*x) - exp(-ka*x))", {"d": SIZE, "ka": (1, 4), "ke": (0.1, 0.4)}),
    Case("(f*x + m - sqrt((f*x + m)^2 - 4*t*f*x*m))/(2*t) - r",
         {"f": (2, 6), "m": (5, 10), "t": (0.5, 0.9), "r": (0.2, 1)}, "", MANY, QUIET),
    Case("a*((p + x + k) - sqrt((p + x + k)^2 - 4*p*x))/(2*p)",
         {"a": SIZE, "p": (2, 5), "k": (0.1, 0.6)}, noise=QUIET),
    Case("a*tanh(b*x/a)*exp(-c*x)", {"a": SIZE, "b": (5, 10), "c": (0.03, 0.2)}, noise=QUIET),
    Case("a + b*log(x + c)", {"a": SIGNED, "b": SIZE, "c": (0.1, 2)}),
    Case("a - b/(x + c)", {"a": SIZE, "b": SIZE, "c": (0.3, 3)}),
    Case("a - b*r^x", {"a": SIZE, "b": SIZE, "r": (0.3, 0.8)}),
    Case("a*pnorm((log(x) - m)/s)", {"a": SIZE, "m": (0.3, 1.4), "s": (0.2, 0.6)}),
    Case("c + a/(1 + ((x - m)/w)^2)", {"c": SIGNED, "a": SIZE, "m": (1, 9), "w": (0.05, 1)},
         rows=MANY),
    Case("c + d*x + a*exp(-(x - m)^2/(2*s^2))",
         {"c": SIGNED, "d": (-1, 1), "a": SIZE, "m": (1, 9), "s": (0.05, 0.8)}, "", (300, 2000)),
    Case("a*exp(-((x - m)/s)^2) + b*exp(-((x - n)/t)^2) + c*exp(-((x - o)/u)^2)",
         PEAKS | {"c": SIZE, "o": (7, 9), "u": (0.15, 0.7)}, "", (200, 1000), QUIET),
    Case("a/(1 + exp((m - x)/s)) + b/(1 + exp((n - x)/t))", PEAKS | {"n": (6, 8)}, "", MANY, QUIET),
    Case("c + a*sin(w*x + p)", {"c": SIGNED, "a": SIZE, "w": (0.7, 15), "p": SIGNED}, rows=MANY),
    Case("a*exp(-k*x)*cos(2*pi*x/t + p) + c",
         {"a": SIZE, "k": (0.05, 0.6), "t": (0.5, 4), "p": SIGNED, "c": SIGNED}, rows=MANY),
    Case("a*sin(w*x + p) + b*sin(v*x + q)",
         {"a": SIZE, "w": (1, 5), "p": SIGNED, "b": (1, 4), "v": (6, 18), "q": SIGNED}, rows=MANY),
    Case("a*sin(w*x + c*x^2)", {"a": SIZE, "w": (0.5, 3), "c": (0.05, 0.3)}, rows=MANY),
    Case("(a + b*x)/(1 + c*x + d*x^2)", {"a": SIZE, "b": SIZE, "c": (-0.3, 0.5), "d": (0.1, 0.5)},
         noise=QUIET),
    Case("a*x^(-5)/(exp(b/x) - 1)", {"a": SIZE, "b": (5, 15)}, rows=MANY),
    Case("a*x*(x - lo)*sqrt(pmax(hi - x, 0))", {"a": SIZE, "lo": (0.5, 2), "hi": (10.2, 12)}),
    Case("pmin(a + b*x, c)", {"a": SIGNED, "b": (1.5, 3), "c": (8, 12)}),
    Case("a + b*x + c*pmax(x - k, 0) + d*pmax(x - m, 0)",
         {"a": SIGNED, "b": (1, 2), "c": (-4, -2), "k": (2, 4), "d": (2, 4), "m": (6, 8)},
         rows=MANY),
    Case("ifelse(x < k, a + b*x, c)", {"k": PLACE, "a": SIGNED, "b": (1, 2), "c": (-8, -4)}),
    Case("ifelse(x < l, b, b + a*(1 - exp(-k*(x - l))))",
         {"l": (1.5, 4), "b": SIGNED, "a": SIZE, "k": RATE}, rows=MANY),
]  # fmt: skip

_FUNCTIONS = {
    **{name: getattr(np, name) for name in ("exp", "log", "log10", "sqrt", "sin", "cos", "tanh")},
    "pi": np.pi, "pmin": np.minimum, "pmax": np.maximum, "ifelse": np.where, "pnorm": special.ndtr,
}  # fmt: skip


def mean_of(case: Case, x: Any) -> Callable[[Any], Any]:
    code = compile((case.python or case.mean).replace("^", "**"), "mean", "eval")
    return lambda values: eval(code, _FUNCTIONS, dict(zip(case.ranges, values, strict=True), x=x))


def trial(case: Case, random: np.random.Generator) -> tuple[str, float]:
    """One run's verdict, and the seconds that nls took."""
    count = int(random.choice(case.rows))
    designs = [np.linspace(0.1, 10, count), random.uniform(0.05, 10, count)]
    x = [*designs, np.geomspace(0.05, 10, count)][random.integers(2 + (count < 80))]
    mean, truth = mean_of(case, x), [random.uniform(*ends) for ends in case.ranges.values()]
    y = mean(truth)
    y = y + random.normal(0, np.ptp(y) * np.exp(random.uniform(*np.log(case.noise))), count)
    reference = optimize.least_squares(
        lambda values: np.nan_to_num(mean(values) - y, nan=1e6), truth, xtol=1e-12, ftol=1e-12
    )
    x_scale, y_scale = 10 ** random.uniform(-6, 6, 2)
    if "r^x" in case.mean:  # Here a small x would need an r that no float can hold.
        x_scale = max(x_scale, 1e-2)
    began = time.process_time()
    try:
        fit = sr.nls(f"y ~ nl({case.mean})", {"x": x * x_scale, "y": y * y_scale})
        good = fit.deviance() / y_scale**2 <= 2 * reference.cost * (1 + 1e-6)
        verdict = "as good" if good else "worse"
    except sr.FitError:
        verdict = "refused"
    return verdict, time.process_time() - began


def main(kind: str = "named", runs: str = "1000", seed: str = "1") -> None:
    cases = {"named": NAMED, "other": OTHER}[kind]
    verdicts: dict[str, list[str]] = collections.defaultdict(list)
    seconds: dict[str, list[float]] = collections.defaultdict(list)
    warnings.simplefilter("ignore")
    for run in range(int(runs)):
        case = cases[run % len(cases)]
        verdict, took = trial(case, np.random.default_rng([int(seed), run]))
        verdicts[case.mean].append(verdict)
        seconds[case.mean].append(took)
        if verdict != "as good":
            print(f"run {run}, {case.mean}: {verdict}")
    for mean, found in verdicts.items():
        milliseconds = 1000 * np.median(seconds[mean])
        print(f"{found.count('as good'):4}/{len(found):<4} {milliseconds:5.0f} ms  {mean}")
    print(dict(collections.Counter(one for found in verdicts.values() for one in found)))


if __name__ == "__main__":
    main(*sys.argv[1:])
