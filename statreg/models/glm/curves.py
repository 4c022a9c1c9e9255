"""A glm whose predictor is `nl()`: where to start, and whether the parameters are identified."""

from dataclasses import replace

import numpy as np

from statreg.errors import DataError, FitError, listing
from statreg.frame.curve import Curve
from statreg.models.glm.newton import settle, working_start
from statreg.models.glm.problem import Batch, Problem
from statreg.models.nls.plane import tangled
from statreg.models.nls.search import starts
from statreg.numerics.arrays import Array
from statreg.numerics.descent import Descent
from statreg.numerics.least_squares import solve
from statreg.numerics.triangle import Piece, triangle

_SEARCH_ROWS = 4000


def fit_curve(problem: Problem, start: Array) -> tuple[Problem, Descent]:
    """Descend from `start`. Least squares on the working response fills in what is NaN there."""
    curve = problem.mean
    assert isinstance(curve, Curve)
    if problem.survey.observations < len(curve.names):
        raise DataError(f"{problem.n} rows are too few for {len(curve.names)} parameters.")
    sample = problem.rows.sample(max(_SEARCH_ROWS, 50 * len(curve.names)))
    batch = problem.changed(rows=sample).batch(sample.block())
    response, weights, size = working_start(problem, batch)
    problem = problem.changed(size=size * problem.n / sample.n)
    few = problem if sample.n == problem.n else problem.changed(rows=sample, size=size)

    def descents(candidates: list[Array]) -> list[Descent]:
        return [run for one in candidates if (run := settle(few, one, most=40)) is not None]

    runs = [] if np.isnan(start).any() else descents([start])
    if not (runs and runs[0].converged):
        given = curve.typical(start) if np.isnan(start).any() else {}
        used = np.flatnonzero(weights > 0)
        # Weights from the responses themselves favour rows that are low by chance.
        for each in (weights, batch.weights):
            runs += descents(
                starts(curve, replace(sample, y=response, weights=each).take(used), given, 4)
            )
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
    """Rows fitted exactly at an end of the support do not count: the curve may only tend there."""
    family = problem.family

    def piece(batch: Batch) -> Piece:
        eta, x = problem.predictors(point, batch)
        deviance, _, information = family.derivatives(problem.link, batch.y, eta, False)
        decided = np.isin(batch.y, family.support) & (deviance < 1e-6)
        weights = np.where(
            decided, 0.0, information * (1.0 if batch.weights is None else batch.weights)
        )
        return Piece(x, 0.0, weights, float(decided.sum()))

    factor = triangle(problem, piece, response=False)
    lost = tangled(solve(factor), 3e6) if np.isfinite(factor.r).all() else range(len(point))
    names = listing(curve.names[place] for place in lost)
    if names and factor.totals:
        raise FitError(
            f"There is no finite estimate of {names}: the curve can come ever closer to the "
            "responses that lie at the ends of their range, as when classes are separated."
        )
    if names:
        raise FitError(f"The data cannot tell the effects of {names} apart.")
