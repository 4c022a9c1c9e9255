"""Newton's method on a glm, from a start of its own and inside the edges of the link."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from statreg.frame.curve import Curve
from statreg.models.glm.predictor import Coordinates
from statreg.models.glm.problem import Batch, Kernel, Problem
from statreg.numerics.arrays import Array, invert_triangle
from statreg.numerics.curvature import factor_of, local_of
from statreg.numerics.descent import Damping, Descent, Local, descend, halving
from statreg.numerics.least_squares import solve
from statreg.numerics.matrix import Matrix, RowNorms
from statreg.numerics.triangle import Piece, triangle


def working_start(problem: Problem, batch: Batch) -> tuple[Array, Array, float]:
    """The working response and weights at the family's starting means, and a size for rounding."""
    family, link, (low, high) = problem.family, problem.link, problem.edges
    weights = 1.0 if batch.weights is None else batch.weights
    mu = family.start(batch.y, weights, problem.survey.centre)
    eta = link.link(mu)
    if not low < eta.min() <= eta.max() < high:
        eta = np.where((eta > low) & (eta < high), eta, problem.resting)
        mu = link.inverse(eta)
    variance = family.variance(mu)
    slope = variance if problem.canonical else link.slope(eta)
    precision = weights / variance
    information = precision * slope * slope
    size = information @ (eta * eta) + (precision * mu) @ mu
    return eta + (batch.y - mu) / slope, information, float(size)


def first_step(problem: Problem) -> Problem:
    """Weighted least squares on the working response. It finds the aliased columns too."""

    def piece(batch: Batch) -> Piece:
        response, weights, size = working_start(problem, batch)
        offset = batch.block.offset
        return Piece(batch.x, response if offset is None else response - offset, weights, size)

    factor = triangle(problem, piece)
    mean = Coordinates.of(solve(factor, problem.rows.design.centre), factor.well_conditioned)
    return replace(
        problem, mean=mean, size=factor.totals, held=None if mean.orthonormal else problem.held
    )


def minimise(
    problem: Problem,
    start: Array,
    span: Array | None = None,
    most: int = 200,
    kernel: Kernel | None = None,
    newton: bool = True,
    tolerance: float = 1e-10,
) -> Descent | None:
    """Descend from `start`, only along the columns of `span` if given. None if undefined there.

    The observed information is used where it is positive, and the expected one elsewhere.
    """
    curved = isinstance(problem.mean, Curve)
    newton = newton and not (curved or problem.canonical or kernel)

    def objective(point: Array) -> Local | None:
        point = point if span is None else start + span @ point
        for exact in (True, False) if newton else (False,):
            sums = problem.sums(point, exact, kernel)
            value, score, information, _ = sums
            if span is not None:
                score, information = score @ span, span.T @ (information @ span)
            if not math.isfinite(value):
                return None
            if not len(score):
                return Local(value, np.zeros((0, 0)), score, score, 0.0, sums)
            r = factor_of(information) if exact else None
            if r is not None:
                break
        local = local_of(value, score, information, r)
        if local is None or not math.isfinite(local.decrement):
            return None
        local.state = sums
        return local

    run = descend(
        objective,
        start if span is None else np.zeros(span.shape[1]),
        Damping() if curved else halving,
        tolerance=tolerance,
        floor=problem.floor,
        most_iterations=5 * most if curved else most,
    )
    if run is None:
        return None
    point, step = run.point, run.local.step
    if span is not None:
        point, step = start + span @ point, span @ step
    # The last step was taken on trust, and may have crossed an edge.
    if problem.bounded and run.converged and kernel is None and not problem.inside(point):
        point = point - step
    return run._replace(point=point)


def settle(
    problem: Problem, start: Array, span: Array | None = None, most: int = 200
) -> Descent | None:
    """`minimise`, from a start that may be out of bounds, to an optimum that may be on an edge."""
    budget = min(most, 12) if problem.bounded else most
    run = minimise(problem, start, span, budget)
    if run is None:
        inside = _admissible(problem, start, span)
        if inside is None:
            return None
        start, run = inside, minimise(problem, inside, span, budget)
    if problem.bounded and run is not None and not run.converged:
        run = _approach_edge(problem, run, start, span)
        if not run.converged and most > budget:
            return minimise(problem, run.point, span, most) or run
    return run


def _admissible(problem: Problem, start: Array, span: Array | None) -> Array | None:
    """A point at which the objective is defined, by least squares on how far rows are out."""
    own, other = problem.split(start)
    plain = problem if problem.spread is None else problem.changed(spread=None)
    if span is not None and len(other):
        span = span[: len(own), np.abs(span[: len(own)]).any(axis=0)][:, : len(own) - 1]
    (low, high), middle = problem.edges, problem.resting
    for margin in (0.3, 1e-2, 1e-4):
        least = low + margin * (middle - low) if math.isfinite(low) else -math.inf
        most = high - margin * (high - middle) if math.isfinite(high) else math.inf
        if not problem.bounded:
            least, most = middle - 1 / margin**0.5, middle + 1 / margin**0.5

        def excess(
            batch: Batch, eta: Array, x: Matrix, box: tuple[float, float] = (least, most)
        ) -> tuple[float, Array, Array]:
            back = np.clip(eta, *box) - eta
            return float(back @ back), back, (back != 0) + 1e-6

        run = minimise(plain, own, span, 20, excess, tolerance=1e-4)
        if run is None:
            return None
        own = run.point
        point = np.concatenate([own, other])
        if math.isfinite(problem.sums(point, False).value):
            return point
    return None


def _approach_edge(problem: Problem, jammed: Descent, start: Array, span: Array | None) -> Descent:
    """Follow the optimum as a barrier at the edges of the link fades away.

    Where the deviance stays finite at an edge, Newton's steps can jam against it, whether or not
    the optimum lies there.
    """
    # A perfect fit leaves no deviance to measure the barrier by.
    scale = jammed.local.value if jammed.local.value > 1e-12 * problem.size else problem.size
    typical = scale / problem.n if problem.spread is None else 1.0
    iterations, run = jammed.iterations, None
    for share in 10.0 ** -np.arange(1, 11):
        run = minimise(problem.changed(barrier=share * typical), start, span, 60, tolerance=1e-7)
        if run is None:
            return jammed
        start, iterations = run.point, iterations + run.iterations
    final = minimise(problem, start, span, 2)
    if final is None or run is None or final.local.value > jammed.local.value + 1e-6 * typical:
        return jammed
    converged = final.converged or run.local.decrement < 1e-8 * typical
    return final._replace(iterations=iterations + final.iterations, converged=converged)


def near_edge(problem: Problem, run: Descent) -> list[str]:
    """Some rows that the optimum presses against an edge of the link."""
    if not problem.bounded:
        return []
    point, step = problem.split(run.point)[0], problem.split(run.local.step)[0]

    def touching(batch: Batch) -> list[str]:
        (eta, x), found = problem.predictors(point, batch), []
        for edge in filter(math.isfinite, problem.edges):
            gaps = np.abs(eta - edge)
            near = gaps < 1e-6 * abs(problem.resting - edge)
            if near.any() and isinstance(problem.mean, Curve):
                # In a tail of the curve no likely change of the parameters reaches the edge.
                root = problem.split(invert_triangle(run.local.r))[0]
                near &= RowNorms(root)(x) > (200 * gaps) ** 2
            if near.any():
                # A mean may simply be tiny. If so, its response is inside and the steps have ended.
                moves = np.abs(problem.predictors(point + step, batch)[0] - eta)
                near &= (moves > 1e-3 * gaps) | (batch.y == problem.link.inverse(np.float64(edge)))
                found += [batch.block.row_name(at) for at in np.flatnonzero(near)[:3].tolist()]
        return found

    return problem.reduce(touching)


def at_rest(problem: Problem, run: Descent) -> bool:
    """Whether the run converged, and not merely because a predictor is drifting off for ever."""
    if not (run.converged and isinstance(problem.mean, Coordinates)):
        return run.converged
    # A step says nothing about a direction whose information has been lost in rounding.
    if (run.local.r.diagonal() ** 2 < 1e-12 * run.local.state.information.diagonal()).any():
        return False
    mean = problem.mean
    point, step = problem.split(run.point)[0], mean.padded(problem.split(run.local.step)[0])

    def drift(batch: Batch) -> Any:
        moves = np.abs(batch.x.times(step))
        if moves.max() > 1e-4:
            moves /= 1 + np.abs(problem.predictors(point, batch)[0])
        return moves.max() if batch.idle is None else moves.max(initial=0, where=~batch.idle)

    return problem.link.name == "identity" or bool(problem.reduce(drift, max) < 1e-4)
