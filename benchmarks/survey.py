"""Time every verb and plot on every model that it suits, on inputs of each shape.

Usage: python benchmarks/survey.py [--shape NAME] [--limit SECONDS] [--all] [WORD ...]. Words choose
among labels such as "lmer confint". For each model and shape it prints the fit's time, the median
case's, and the cases that take over a second; with --all, every case and its peak memory.
"""

import argparse
import functools
import multiprocessing
import statistics
import time
import warnings
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from scaling import MODELS, Case, cases, megabytes, seconds, simulated

import statreg as sr

# The rows, the further numeric columns, and the levels of a further factor.
SHAPES = {
    "classroom": (150, 0, 0),
    "medium": (10_000, 0, 0),
    "large": (500_000, 0, 0),
    "wide": (5000, 500, 0),
    "many-level": (60_000, 0, 2000),
}
SURVEYED = (
    "lm",
    "nls",
    "poisson",
    "beta",
    "multinom",
    "pca",
    "rq",
    "lmer",
    "loess",
    "smooth_spline",
)


def shaped(rows: int, columns: int, levels: int) -> pd.DataFrame:
    random = np.random.default_rng(rows)
    more = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("w")
    if levels:
        more["many"] = pd.Categorical(random.permutation(rows) % levels)
    return simulated(rows).join(more)


def widened(model: str, columns: int, levels: int) -> str | None:
    """The model's formula with the further columns or factor, or None if it cannot take them."""
    formula, names = MODELS[model][1], [f"w{place}" for place in range(columns)]
    if model == "nls":
        terms = [f"b{name}*{name}" for name in names[:190]]  # It takes 200 parameters.
        terms += ["level[many]"] * bool(levels)
        return " + ".join([formula[:-1], *terms]) + ")"
    if (model in ("loess", "smooth_spline") and columns + levels) or (model == "pca" and levels):
        return None
    return " + ".join(
        [formula, *names, *["(1 | many)" if model == "lmer" else "many"] * bool(levels)]
    )


def _measure(case: Case, fit: Any, data: pd.DataFrame, traced: bool, pipe: Any) -> None:
    try:
        first = seconds(case, fit, data)
        pipe.send(first if first > 1 else min(first, seconds(case, fit, data)))
        pipe.send(megabytes(case, fit, data) if traced else 0.0)
    except sr.StatregError:  # It does not suit the model, or the size.
        pipe.send(None)


def measure(case: Case, fit: Any, data: pd.DataFrame, limit: float, traced: bool) -> Any:
    """Seconds and megabytes, from a child process that can be stopped; None if refused."""
    ours, theirs = multiprocessing.Pipe()
    arguments = case, fit, data, traced, theirs
    child = multiprocessing.get_context("fork").Process(target=_measure, args=arguments)
    child.start()
    theirs.close()
    try:
        if not ours.poll(limit):
            return np.inf, np.nan
        taken = ours.recv()
        return taken and (taken, ours.recv() if ours.poll(3 * limit) else np.nan)
    finally:
        child.kill()
        child.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--shape", choices=SHAPES, action="append")
    parser.add_argument("--limit", type=float, default=10, help="stop a case after this long")
    parser.add_argument("--all", action="store_true", help="print every case")
    given = parser.parse_args()
    matplotlib.use("agg")
    warnings.simplefilter("ignore")
    print("| model | shape | fit, ms | cases | median, ms | over a second |")
    print("|---|---|--:|--:|--:|---|")
    for shape in given.shape or SHAPES:
        data = shaped(*SHAPES[shape])
        for model in SURVEYED:
            formula = widened(model, *SHAPES[shape][1:])
            chosen = {
                label.removeprefix(f"{model} "): case
                for label, case in cases(model)
                if label != f"{model} fit"
                if not given.words or any(word in label for word in given.words)
            }
            if formula is None or not chosen:
                continue
            began = time.process_time()
            fit = MODELS[model][0](formula, data, **MODELS[model][2])
            cells = [model, shape, f"{1000 * (time.process_time() - began):.0f}"]
            run = functools.partial(
                measure, fit=fit, data=data, limit=given.limit, traced=given.all
            )
            found = {label: result for label, case in chosen.items() if (result := run(case))}
            times = [taken for taken, _ in found.values()] or [np.nan]
            listed = [
                f"{label} {f'{taken:.3g}' if taken < np.inf else f'over {given.limit:g}'} s"
                + f" and {peak:.0f} MB" * given.all
                for label, (taken, peak) in found.items()
                if given.all or taken > 1
            ]
            cells += [str(len(found)), f"{1000 * statistics.median(times):.1f}", ", ".join(listed)]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
