"""The profile-t statistic of a curve's coefficients."""

import math
from dataclasses import dataclass

import numpy as np

from statreg.inference.profile import Profile
from statreg.models.nls.breaks import settle
from statreg.models.nls.solver import Problem, Run
from statreg.numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class _Hold:
    """The least sum of squares with one coefficient held."""

    problem: Problem
    best: Run

    def __call__(self, place: int, start: Array) -> tuple[float, Array] | None:
        limits = self.problem.limits(len(start))
        limits[place] = start[place]
        held = self.problem.varied(bounds=limits)
        if held.curve.function.has_breaks:
            run = settle(held, start)
        else:
            run = held.polish(start, 60, warm=False)
        if run is None:
            return None
        if held.variance is None:
            return run.value, run.coef
        # The ratio of sums of squares that would lower the likelihood as much.
        return math.exp(min((run.value - self.best.value) / held.rows.n, 600)), run.coef


def profile_of(problem: Problem, run: Run, root: Array, dispersion: float, df: int) -> Profile:
    least = run.value
    if problem.variance is not None:
        least, dispersion = 1.0, 1 / df
    elif least <= 1e-26 * problem.squares[0] and df:
        dispersion = 0.0
    bounds = None if problem.bounds is None else problem.limits(len(run.coef))
    return Profile(_Hold(problem, run), run.coef, np.asarray(root), least, dispersion, df, bounds)
