"""The linear predictor in the coordinates that Newton's method works in."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statreg.numerics.arrays import Array
from statreg.numerics.least_squares import Solution
from statreg.numerics.matrix import CrossProducts, Matrix
from statreg.numerics.solutions import suits_cross_products


@dataclass(frozen=True, eq=False)
class Coordinates:
    """The design's columns less the aliased ones, made orthonormal if they are ill-conditioned."""

    solution: Solution
    orthonormal: bool = False

    @staticmethod
    def of(solution: Solution, well_conditioned: bool) -> Coordinates:
        return Coordinates(solution, not (well_conditioned or suits_cross_products(solution)))

    @property
    def skips(self) -> bool:
        return not self.orthonormal and self.solution.null_space.shape[1] > 0

    @property
    def start(self) -> Array:
        """The least-squares solution, as a point."""
        solution = self.solution
        return solution.effects if self.orthonormal else solution.coef[solution.kept]

    @property
    def root(self) -> Array:
        """The root of the least-squares covariance, with a row for each entry of a point."""
        solution = self.solution
        return np.eye(solution.rank) if self.orthonormal else solution.root[solution.kept]

    def columns(self, x: Matrix) -> Matrix:
        return Matrix.of(x.times(self.solution.root)) if self.orthonormal else x

    def padded(self, point: Array) -> Array:
        """A row for each of `columns`."""
        if not self.skips:
            return point
        full = np.zeros((len(self.solution.coef), *point.shape[1:]))
        full[self.solution.kept] = point
        return full

    def working(self, point: Array) -> Array:
        """A row for each of the design's columns."""
        return self.solution.root @ point if self.orthonormal else self.padded(point)


class Escape(NamedTuple):
    """A direction in which the likelihood rises for ever, and the least move that counts."""

    direction: Array
    threshold: float

    def sides(self, x: Matrix) -> Array:
        """-1 or 1 for the rows whose predictor goes to infinity, and 0 for the rest."""
        moves = x.times(self.direction)
        return np.where(np.abs(moves) > self.threshold, np.sign(moves), 0.0)


def signed_products(x: Matrix, weights: Array, signed: bool) -> CrossProducts:
    """The cross-products of X under weights, of which some may be negative if `signed`."""
    if not (signed and weights.min() < 0):
        return x.cross_products(0.0, weights)
    less = x.cross_products(0.0, np.maximum(-weights, 0))
    for part in (less.gram, less.sums, less.counts):
        if part is not None:
            part *= -1
    return x.cross_products(0.0, np.maximum(weights, 0)) + less
