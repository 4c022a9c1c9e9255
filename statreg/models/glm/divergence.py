"""Estimates that do not exist: separated classes, and cells that hold only zeros."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from statreg.inference.estimates import Estimates
from statreg.models.glm.predictor import Coordinates, Escape
from statreg.models.glm.problem import Batch, Problem
from statreg.numerics.arrays import Array, upper_factor
from statreg.numerics.least_squares import solve
from statreg.numerics.matrix import Matrix
from statreg.numerics.separation import find_separation
from statreg.numerics.solutions import free_directions
from statreg.numerics.triangle import Piece, triangle


@dataclass(frozen=True, eq=False)
class DivergingEstimates(Estimates):
    """Estimates from the rows that keep a finite predictor.

    `aliased` marks every coefficient that those rows do not determine, and `limits` holds what is
    reported for it: an infinity, or NaN. Combinations that they do determine are estimable.
    """

    limits: Array | None = None

    @property
    def values(self) -> Array:
        assert self.aliased is not None and self.limits is not None
        return np.where(self.aliased, self.limits, self.coef)


def _open_sides(problem: Problem, y: Array) -> Array:
    """The sign of the infinite predictor that would fit each row exactly; 0 if there is none."""
    sides = np.zeros(len(y))
    for end in filter(math.isfinite, problem.family.support if problem.family.closed else ()):
        eta = float(problem.link.link(np.float64(end)))
        if math.isinf(eta):
            sides[y == end] = math.copysign(1, eta)
    return sides


def moves_along(x: Matrix, directions: Array) -> Array:
    """X times the directions, with zero for what cancels up to rounding.

    This is stricter than `Matrix.clear_of`, since a move that is lost can hide a separation.
    """
    moves = x.times(directions)
    sizes = x.absolute().times(np.abs(directions))
    return np.where(np.abs(moves) > 1e-8 * sizes, moves, 0.0)


def find_escape(problem: Problem, point: Array) -> Escape | None:
    """The direction that fits the most rows exactly and moves no other, given a nearly best point.

    Rows that the point does not fit almost exactly must stay put. That leaves few directions and
    often none, so the linear programme is small however large the data are.
    """
    assert isinstance(problem.mean, Coordinates)
    coef, whole = problem.mean.working(point), problem.mean.solution
    plain, (low, high) = problem.changed(mean=None), problem.family.support

    def leanings(batch: Batch) -> Array:
        offset = batch.block.offset
        eta = batch.x.times(coef) + (0.0 if offset is None else offset)
        close = ~(np.abs(batch.y - problem.link.inverse(eta)) > 0.05 * (high - low))
        return np.asarray(_open_sides(problem, batch.y) * close * _taking_part(batch))

    def anchored(batch: Batch) -> Piece:
        return Piece(batch.x, 0.0, 1.0 * ((leanings(batch) == 0) & _taking_part(batch)))

    narrow = solve(triangle(plain, anchored, response=False), problem.rows.design.centre)
    free = free_directions(narrow, whole)
    if not free.shape[1]:
        return None

    def movable(batch: Batch) -> list[Array]:
        moves = moves_along(batch.x, free) * leanings(batch)[:, None]
        return [moves[moves.any(axis=1)]]

    moves = np.vstack(plain.reduce(movable))
    found = find_separation(moves, np.ones(len(moves), dtype=np.intp), 2) if len(moves) else None
    if found is None:
        return None
    strict, chosen = found.strict[:, 0], found.direction[:, 1]
    # Newton's own heading tends to the widest margin, unlike the programme's vertex.
    heading = coef[np.setdiff1d(whole.kept, narrow.kept)]
    if not strict.all():
        tied = solve(upper_factor(np.pad(moves[~strict], ((0, 0), (0, 1)))))
        loose = np.setdiff1d(np.arange(len(chosen)), tied.kept)
        heading, chosen = tied.null_space @ heading[loose], tied.null_space @ chosen[loose]
    chosen = heading if (moves[strict] @ heading).min() > 0 else chosen
    margins = moves[strict] @ chosen
    return Escape(free @ chosen, min(1e-9 * margins.max(), margins.min() / 2))


def _taking_part(batch: Batch) -> Any:
    return True if batch.idle is None else ~batch.idle
