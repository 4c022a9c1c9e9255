"""Firth's bias-reduced estimates, which are finite even where the classes are separated."""

import functools

import numpy as np

from statreg.models.glm.newton import minimise
from statreg.models.glm.problem import Batch, Problem
from statreg.numerics.arrays import Array
from statreg.numerics.curvature import inverse_of, local_of
from statreg.numerics.descent import Descent
from statreg.numerics.matrix import Matrix, RowNorms

_MOST_ROUNDS = 2000
_REMEMBERED = 5


def firth(problem: Problem, start: Array, span: Array | None = None) -> Descent | None:
    """Solve the adjusted score equations, in which each row gains half its leverage times `bend`.

    With the leverages held, they are the gradient of the deviance less the sum of leverage times
    log slope. Each round takes one step on that. The result's value is the deviance less the log
    determinant of the information, which is what the estimate minimises under a canonical link.
    """
    point, last = start, np.inf
    history: list[tuple[Array, Array]] = []
    for rounds in range(_MOST_ROUNDS):
        value, score, information, _ = sums = problem.sums(point, False)
        here = local_of(value, score, information)
        if here is None:
            return None
        here.value -= 2 * float(np.log(here.r.diagonal()).sum())
        here.state = sums
        root = problem.mean.padded(inverse_of(here.r))  # type: ignore[union-attr]
        kernel = functools.partial(_adjusted, problem, point, RowNorms(root))
        run = minimise(problem, point, span, 1, kernel, tolerance=0.0)
        if run is None:
            return None
        moved = here.r @ (run.point - point)
        size = float(moved @ moved)
        if size < 1e-19 or (size < 1e-13 and size >= last):
            return Descent(run.point, here, rounds + 1, run.local.decrement < 1e-10)
        # The rounds converge only linearly. Near the end, a blend of the last few does better.
        history = [*history[-_REMEMBERED:], (run.point, run.point - point)]
        history = history if size < min(last, 1e-2) else history[-1:]
        point, last = run.point, size
        if len(history) > 1:
            ends, steps = (np.diff(part, axis=0).T for part in zip(*history, strict=True))
            blend = ends @ np.linalg.lstsq(here.r @ steps, moved, rcond=1e-8)[0]
            if np.linalg.norm(here.r @ blend) < 0.5:
                point = point - blend
    return None


def _adjusted(
    problem: Problem, held: Array, norms: RowNorms, batch: Batch, eta: Array, x: Matrix
) -> tuple[float, Array, Array]:
    link = problem.link
    leverage = (
        norms(x) * problem.deviance_kernel(False, batch, problem.predictors(held, batch)[0], x)[2]
    )
    value, score, information = problem.deviance_kernel(False, batch, eta, x)
    eta = link.within_reach(eta)
    bend = link.bend(eta)
    stiffness = np.maximum((bend - link.bend(eta + 1e-4)) * 1e4, 0.0)
    value -= float(leverage @ np.log(np.abs(link.slope(eta))))
    return value, score + leverage * bend / 2, information + leverage * stiffness / 2
