"""Maximum likelihood for the Tweedie family's dispersion and power."""

import math
from typing import Any

import numpy as np
lazy from scipy.optimize import minimize_scalar

from statreg.errors import FitError
from statreg.families.tweedie import Tweedie
from statreg.frame.rows import Block, Rows
from statreg.models.glm.newton import settle
from statreg.models.glm.problem import Problem
from statreg.numerics.arrays import Array
from statreg.numerics.curvature import local_of
from statreg.numerics.descent import Descent, Local, descend

POWERS = (1.01, 1.99)
_GRID = (POWERS[0], 1.1, 1.3, 1.5, 1.7, 1.9, POWERS[1])
_GRID_ROWS = 5000


def best_dispersion(rows: Rows, family: Tweedie, deviance: float) -> tuple[float, float]:
    """The dispersion that maximises the likelihood of means with this deviance, and the maximum."""
    if (
        not deviance
        > 1e-12 * rows.reduce(lambda block: float(np.sum(block.y ** (2 - family.power)))) / rows.n
    ):
        return 0.0, math.inf

    def local(source: Rows, point: Array) -> Local | None:
        dispersion = float(np.exp(point[0]))

        def sums(block: Block) -> Any:
            each = dispersion if block.weights is None else dispersion / block.weights
            return family.peak(block.y, each).sum(axis=1)

        peak, first, second = source.reduce(sums) * (rows.n / source.n)
        half = deviance / (2 * dispersion)
        # No step changes the dispersion by more than a factor of e.
        information = max(half - second, abs(first + half), 1e-3 * half)
        return local_of(2 * (half - peak), np.array([first + half]), np.array([[information]]))

    start = np.array([math.log(deviance / rows.n)])
    if family.power < 1.1:
        # The density is then a comb, with a tooth at each multiple of the dispersion.
        sample, trials = rows.sample(500), start + np.linspace(-1.2, 1.2, 81)[:, None]
        values = [getattr(local(sample, one), "value", math.inf) for one in trials]
        start = trials[int(np.argmin(values))]
    run = descend(lambda point: local(rows, point), start, tolerance=1e-7, floor=1e4 * rows.n**0.5)
    if run is None:
        raise FitError("The Tweedie likelihood could not be evaluated on these data.")
    return float(np.exp(run.point[0])), (run.local.decrement - run.local.value) / 2


def best_power(problem: Problem, start: Array) -> tuple[Problem, Descent]:
    """The problem under the power that maximises the profile likelihood, and its solution."""
    tried: dict[float, tuple[float, Problem, Descent]] = {}

    def profile(power: float, rows: Rows = problem.rows) -> float:
        nearest = min(tried, key=lambda one: abs(one - power), default=None)
        family, scale = Tweedie(float(power)), problem.survey.centre ** (1.5 - power)
        trial = problem.changed(rows=rows, family=family, size=problem.size * scale)
        point = start if nearest is None else tried[nearest][2].point
        if rows is not problem.rows:  # The means hardly depend on the power.
            return -best_dispersion(rows, family, trial.sums(point, False).value)[1]
        run = settle(trial, point)
        if run is None or not run.converged:
            return math.inf
        tried[power] = -best_dispersion(rows, family, run.local.value)[1], trial.changed(), run
        return tried[power][0]

    sample = problem.rows if problem.n <= _GRID_ROWS else problem.rows.sample(_GRID_ROWS)
    values = [profile(power, sample) for power in _GRID]
    if -math.inf in values:
        raise FitError("The fit is exact, so the power cannot be estimated. Pass power=.")
    place = int(np.argmin(values))
    while True:
        bracket = _GRID[max(place - 1, 0)], _GRID[min(place + 1, len(_GRID) - 1)]
        found = minimize_scalar(
            profile, bounds=bracket, method="bounded", options={"xatol": 1e-6}
        ).x
        end = min(bracket, key=lambda one: abs(one - found))
        if abs(end - found) > 1e-4 or end in tried:
            break
        profile(end)
        place = _GRID.index(end)
        if end in POWERS or end not in tried:
            break
    if not tried:
        raise FitError("The Tweedie power could not be estimated. Pass power=.")
    return min(tried.values(), key=lambda one: one[0])[1:]
