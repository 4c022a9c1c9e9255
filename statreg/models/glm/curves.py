"""A glm whose predictor is `nl()`: where to start, and whether the parameters are identified."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from statreg.errors import DataError, FitError, StatregError, listing, suggestion
from statreg.frame.curve import Curve
from statreg.models.glm.newton import settle, working_start
from statreg.models.glm.problem import Batch, Problem
from statreg.models.nls.search import starts
from statreg.numerics.arrays import Array
from statreg.numerics.descent import Descent
from statreg.numerics.least_squares import solve
from statreg.numerics.triangle import Piece, triangle

_SEARCH_ROWS = 4000


def read_start(curve: Curve, start: Any) -> dict[str, float]:
    """The user's starting values, by parameter."""
    parameters = curve.function.parameters
    try:
        given = {name: float(value) for name, value in dict({} if start is None else start).items()}
    except (TypeError, ValueError):
        raise StatregError("start= is a dict with one number for each name.") from None
    for name in given:
        if name not in parameters:
            raise StatregError(
                f"start= names {name!r}, which is not among the parameters "
                f"{listing(parameters)}.{suggestion(name, parameters)}"
            )
    return given


def fit_curve(problem: Problem, given: Mapping[str, float] | Array) -> tuple[Problem, Descent]:
    """Descend from a whole vector, or from what least squares on the working response suggests."""
    curve = problem.mean
    assert isinstance(curve, Curve)
    if problem.survey.observations < len(curve.names):
        raise DataError(f"{problem.n} rows are too few for {len(curve.names)} parameters.")
    sample = problem.rows.sample(max(_SEARCH_ROWS, 50 * len(curve.names)))
    batch = problem.changed(rows=sample).batch(sample.block())
    response, weights, size = working_start(problem, batch)
    problem = problem.changed(size=size * problem.n / sample.n)
    few = problem if sample.n == problem.n else problem.changed(rows=sample, size=size)
    parameters = curve.function.parameters
    if not isinstance(given, Mapping):
        candidates = [given]
    elif len(given) == len(parameters):
        candidates = [np.repeat([given[one] for one in parameters], curve.sizes)]
    else:
        used = np.flatnonzero(weights > 0)
        # Weights from the responses themselves favour rows that are low by chance.
        candidates = [
            start
            for each in (weights, batch.weights)
            for start in starts(curve, replace(sample, y=response, weights=each).take(used), given)
        ]
    runs = [run for run in (settle(few, start, most=40) for start in candidates) if run is not None]
    best = min(
        runs, key=lambda run: run.local.value * (1 + 1e-6 * (not run.converged)), default=None
    )
    if best is not None and not (few is problem and best.converged):
        best = settle(problem, best.point)
    if best is None:
        raise FitError(
            f"No starting values were found at which the mean suits the {problem.family.name} "
            "family in every row. Pass some as start=, or choose a link that keeps it in range."
        )
    _check_identified(problem, curve, best.point)
    if not best.converged:
        raise FitError(f"The estimates of {listing(curve.names)} did not converge. Try start=.")
    return problem, best


def _check_identified(problem: Problem, curve: Curve, point: Array) -> None:
    def piece(batch: Batch) -> Piece:
        eta, x = problem.predictors(point, batch)
        return Piece(x, 0.0, problem.deviance_kernel(False, batch, eta, x)[2])

    solution = solve(triangle(problem, piece, response=False))
    tangled = solution.null_space.any(axis=1)
    if not tangled.any():
        inflation = np.sum(
            (solution.root * np.linalg.norm(solution.r, axis=0)[:, None]) ** 2, axis=1
        )
        tangled = inflation > 1e13
    if tangled.any():
        names = [curve.names[place] for place in np.flatnonzero(tangled)]
        raise FitError(f"The data cannot tell the effects of {listing(names)} apart.")
