"""Run every verb and plot on every model that it suits, at n rows and at ten times as many.

Usage: python benchmarks/scaling.py [--rows N] [--all] [WORD ...]. Words choose among labels such
as "lmer confint" and "nls plot curve". It prints the cases whose processor time or peak memory
grows more than twelvefold, or with --all every case, and fails if there are any of the first.
"""

import argparse
import contextlib
import copy
import functools
import io
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from matplotlib import pyplot
from timing import peak_megabytes

import statreg as sr
from statreg.plots.catalogue import kinds_for

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from fits import MODELS, fitted_model, simulated
from test_contract import VERBS, arguments

MOST_GROWTH = 12
# Below these the larger run is over before a user could notice, and a ratio is mostly noise.
LEAST_SECONDS, LEAST_MEGABYTES = 0.02, 8.0

Case = Callable[[Any, pd.DataFrame], Any]


def apply(verb: str, fit: Any, data: pd.DataFrame) -> Any:
    args, keywords = ([data], {}) if verb == "predict" else arguments(verb, fit)
    if verb in ("bootstrap", "cross_validate"):
        keywords = {"progress": False}
    return repr(getattr(sr, verb)(fit, *args, **keywords))


def draw(kind: str, fit: Any, _: pd.DataFrame) -> None:
    figure = fit.plot(kind)
    figure.savefig(io.BytesIO(), format="raw", dpi=40)
    pyplot.close(figure)


def cases(model: str) -> Iterator[tuple[str, Case]]:
    yield f"{model} fit", lambda _, data: fitted_model(model, data)
    for verb in VERBS:
        if verb != "plot":
            yield f"{model} {verb}", functools.partial(apply, verb)
    for kind in kinds_for(fitted_model(model)):
        yield f"{model} plot {kind}", functools.partial(draw, kind)


@functools.lru_cache(maxsize=2)
def prepared(model: str, rows: int) -> tuple[Any, pd.DataFrame]:
    data = simulated(rows).eval("y = abs(y)")  # The gamma family needs that of every row.
    return fitted_model(model, data), data


def seconds(case: Case, fit: Any, data: pd.DataFrame) -> float:
    fresh = copy.copy(fit)  # So that nothing an earlier case cached is there.
    began = time.process_time()
    case(fresh, data)
    return time.process_time() - began


def megabytes(case: Case, fit: Any, data: pd.DataFrame) -> float:
    return peak_megabytes(functools.partial(case, copy.copy(fit), data))


def too_steep(pair: list[float], least: float) -> bool:
    return pair[1] > max(MOST_GROWTH * pair[0], least)


def measure(case: Case, inputs: list[tuple[Any, pd.DataFrame]]) -> tuple[list[float], list[float]]:
    """Times and peaks at both sizes. A steep time is taken again, since noise only ever adds."""
    memory = [megabytes(case, *one) for one in inputs]  # This is the warm-up too.
    times = [seconds(case, *one) for one in inputs]
    for _ in range(2):
        if too_steep(times, LEAST_SECONDS):
            times = [min(old, seconds(case, *one)) for old, one in zip(times, inputs, strict=True)]
    return times, memory


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--rows", type=int, default=5000, help="the smaller size")
    parser.add_argument("--all", action="store_true", help="print every case")
    given = parser.parse_args()
    matplotlib.use("agg")
    warnings.simplefilter("ignore")
    print("| case | ms | ms at 10× | ratio | MB | MB at 10× | ratio | |")
    print("|---|--:|--:|--:|--:|--:|--:|---|")
    count, steep, drawn = 0, 0, set()
    for model, (function, _, _) in MODELS.items():
        for label, case in cases(model):
            # Drawing is slow, and the families of a model share their plots.
            shared = function, label.partition(" plot ")[2] or label
            if shared in drawn or (given.words and not any(one in label for one in given.words)):
                continue
            drawn.add(shared)
            inputs = [prepared(model, rows) for rows in (given.rows, 10 * given.rows)]
            with contextlib.suppress(sr.StatregError):  # It does not suit the model, or the size.
                times, memory = measure(case, inputs)
                flagged = too_steep(times, LEAST_SECONDS) or too_steep(memory, LEAST_MEGABYTES)
                count, steep = count + 1, steep + flagged
                if flagged or given.all:
                    pairs = [1000 * one for one in times], memory
                    cells = [f"{a:.1f} | {b:.1f} | {b / max(a, 1e-9):.1f}" for a, b in pairs]
                    print(f"| {label} | {' | '.join(cells)} | {'steep' * flagged} |", flush=True)
    print(f"\n{steep} of {count} cases grow more than {MOST_GROWTH} times.")
    return int(steep > 0)


if __name__ == "__main__":
    sys.exit(main())
