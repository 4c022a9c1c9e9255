"""How far loess's interpolation on large data is from local fits to all the rows.

python benchmarks/loess_error.py ROWS PREDICTORS [CASE ...]
"""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

import statreg as sr
from statreg.numerics.local_fit import INFLUENCE, MEAN, VARIANCE
from statreg.numerics.local_surface import Surface

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from smoothers_support import awkward_x, frame_of

# How the predictors lie, the noise beside a response that varies by about 1, and the options.
CASES: dict[str, tuple[str, float, dict[str, Any]]] = {
    "default": ("normal", 0.3, {}),
    "skewed": ("skewed", 0.3, {}),
    "clustered": ("clustered", 0.01, {}),
    "correlated": ("correlated", 0.3, {"degree": 1}),
    "discrete": ("discrete", 0.3, {"span": 0.5}),
    "tied": ("tied", 0.3, {"span": 0.5, "degree": 1}),
    "narrow": ("normal", 0.3, {"span": 0.1}),
    "wide": ("outlier", 0.3, {"span": 2, "degree": 1}),
    "noiseless": ("normal", 0, {"degree": 0}),
    "weighted": ("normal", 0.3, {"weights": "exp(sin(1e4 * x0))"}),
    "robust": ("half zero", 0.3, {"robust": True, "degree": 1}),
}


def errors(rows: int, predictors: int, case: str) -> tuple[Any, Any, float]:
    """The misses in standard errors, the relative ones of those and of leverages, and the time.

    They are taken at 600 random rows, at 100 of the outermost hundredth, and at 300 new points.
    """
    kind, noise, options = CASES[case]
    data = frame_of(awkward_x(kind, rows, predictors), noise)
    start = time.process_time()
    fit = sr.loess("y ~ .", data, **options)
    seconds, x, random = time.process_time() - start, fit.surface.x, np.random.default_rng(0)
    outer = np.argsort(-((x - np.median(x, axis=1, keepdims=True)) ** 2).sum(axis=0))
    chosen = np.append(random.choice(rows, 600), random.choice(outer[: rows // 100], 100))
    ends, shares = x[:, random.choice(rows, (2, 300))], random.uniform(size=(predictors, 300))
    targets = np.hstack([x[:, chosen], ends[:, 0] * shares + ends[:, 1] * (1 - shares)])
    points = fit.sample.rows._replace(x=x)
    if fit.robustness is not None:
        points = points._replace(mass=points.mass * fit.robustness, weight=fit.robustness)
    with np.errstate(all="ignore"):
        found, exact = (
            fit.surface.at(targets),
            Surface(x, fit.span, fit.degree, points).direct(targets),
        )
    variances = exact[VARIANCE] * fit.smooth.squares / fit.smooth.df_residual
    ratios = found / exact
    relative = np.append(np.sqrt(ratios[VARIANCE]), ratios[INFLUENCE, : len(chosen)]) - 1
    return (found[MEAN] - exact[MEAN]) / np.sqrt(variances), relative, seconds


def main(rows: str, predictors: str, *cases: str) -> None:
    print("| case | typical error | largest | standard errors and leverages | seconds |")
    print("|---|--:|--:|--:|--:|")
    for case in cases or CASES:
        misses, relative, seconds = errors(int(float(rows)), int(predictors), case)
        print(
            f"| {case} | {np.sqrt(np.mean(misses**2)):.3f} | {np.abs(misses).max():.2f} "
            f"| {np.abs(relative).max():.1%} | {seconds:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
