"""How often nls, without starts, fits curves from many fields in their own units.

usage: fields.py [RUNS] [SEED] [WORD]

fields.tsv has each curve's mean, its typical parameters, and its predictors' spans, of which those
with "~" are on the log scale.

Each run moves the typical parameters by about a tenth, and draws a design and noise. The reference
is scipy's least_squares, started at the truth. WORD picks the curves whose name has it.
"""

import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from scipy import optimize, special

import statreg as sr

FUNCTIONS = {
    **{name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh", "pi")},
    "pnorm": special.ndtr, "erfc": special.erfc, "gamma": special.gamma,
    "pmax": np.maximum, "pmin": np.minimum,
}  # fmt: skip


def column(span: str, count: int, even: bool, random: np.random.Generator) -> Any:
    low, high = map(float, span.lstrip("~").split(":"))
    shares = np.linspace(0, 1, count) if even else random.random(count)
    return low * (high / low) ** shares if "~" in span else low + (high - low) * shares


def trial(mean: str, typical: str, spans: str, random: np.random.Generator) -> tuple[str, float]:
    """One run's verdict, and the seconds that nls took. A "!" keeps a parameter where it is."""
    count, ranges = (
        int(random.choice([6 * len(typical.split()), 300, 1500])),
        dict(one.split("=") for one in spans.split()),
    )
    even = len(ranges) == 1 and random.random() < 0.5
    data = {name: column(span, count, even, random) for name, span in ranges.items()}
    pairs = [one.split("=") for one in typical.split()]
    truth = {k.rstrip("!"): float(v) * random.lognormal(0, 0.08 * ("!" not in k)) for k, v in pairs}
    code = compile(mean.replace("^", "**"), "mean", "eval")

    def at(factors: Any) -> Any:
        values = {name: one * by for (name, one), by in zip(truth.items(), factors, strict=True)}
        return eval(code, FUNCTIONS, data | values)

    y = at(np.ones(len(truth)))
    noise = np.ptp(y) * 10 ** random.uniform(-3, -1.5)
    y = y + random.normal(0, noise, count)
    reference = optimize.least_squares(
        lambda factors: np.nan_to_num((at(factors) - y) / noise, nan=1e6),
        np.ones(len(truth)), xtol=1e-12, ftol=1e-12,
    )  # fmt: skip
    began = time.process_time()
    try:
        fit = sr.nls(f"response ~ nl({mean})", data | {"response": y})
        good = fit.deviance() / noise**2 <= 2 * reference.cost * (1 + 1e-6)
        verdict = "as good" if good else "worse"
    except sr.FitError:
        # Where the reference runs off as well, there is no optimum to be found.
        verdict = "refused" if np.abs(np.log10(np.abs(reference.x))).max() < 2 else "no optimum"
    return verdict, time.process_time() - began


def main(runs: str = "10", seed: str = "1", word: str = "") -> None:
    warnings.simplefilter("ignore")
    every = []
    for line in Path(__file__).with_suffix(".tsv").read_text().splitlines()[1:]:
        name, *curve = line.split("\t")
        if word in name:
            seeds = ([int(seed), len(name), run] for run in range(int(runs)))
            found = [trial(*curve, np.random.default_rng(one)) for one in seeds]
            faults = [f"{run} {one}" for run, (one, _) in enumerate(found) if one != "as good"]
            took = 1000 * np.median([seconds for _, seconds in found])
            print(
                f"{len(found) - len(faults):4}/{runs} {took:5.0f} ms  {name}  {', '.join(faults)}",
                flush=True,
            )
            every += [verdict for verdict, _ in found]
    print({one: every.count(one) for one in dict.fromkeys(every)})


if __name__ == "__main__":
    main(*sys.argv[1:])
