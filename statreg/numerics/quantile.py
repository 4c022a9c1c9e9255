"""The exact minimum of the check loss, which is a plane through as many rows as it has columns.

The simplex method finds it: on many rows from those near the plane, and on many columns from an
interior point. Ties are broken by a tiny jitter of the response. None of these devices decides the
answer: a vertex is accepted only when every true residual has the sign assumed of it. Among
equally good planes the choice is made by rule, and not by the path that the pivots took.
"""

import copy
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas

from statreg.errors import FitError
from statreg.numerics.arrays import EPSILON, Array
from statreg.numerics.interior import interior_residuals, nearest_basis
from statreg.numerics.narrowing import Tilted, from_afar, from_near, nearest_count, runs, signed
from statreg.numerics.simplex import VACANT, basis_inverse, solve_rows

# Aiming this share below tau picks, among equally good planes, the lowest on average.
_LEAN = 1e-10
_JITTER = 1e-8
# An interior point needs more of both to tell rows apart, and the simplex takes them back.
_INSIDE_LEAN, _INSIDE_JITTER = 1e-5, 1e-4
_WIDE = 80
_ROUNDING = 8 * EPSILON


class Vertex(NamedTuple):
    """A solution: the rows on it, and in one bit a row, whether each of the others is above it.

    `level` says that the loss may be level along one of its edges.
    """

    basis: Array
    coef: Array
    above: Array
    level: bool = False


class Edges(NamedTuple):
    """The ways out of a vertex: one for each row of the basis, a column of `inverse`.

    `sides` has each row's half-weight, signed as its residual. In the basis it is zero, but for a
    `level` edge, where it has the sign that the row takes along it.
    """

    inverse: Array
    level: Array
    sides: Array
    slack: Array


class CheckLoss:
    """A quantile regression, for any tau.

    `x` is a dense or sparse array of full rank whose columns are orthonormal. `origin` was
    subtracted from `y`. `last_resort` gives a direction, oblique to every edge, in which to prefer
    one of two planes with the same loss and the same mean.
    """

    def __init__(
        self,
        x: Any,
        y: Array,
        weights: Array | None,
        origin: float,
        last_resort: Callable[[], Array],
    ) -> None:
        self.x, self.y, self.origin, self.last_resort = x, y, origin, last_resort
        self.n, self.width = x.shape
        self.large = self.n > 3 * nearest_count(self.width)
        # With many more rows than this, leaving most of them out gains more than an interior point.
        most = self.width * (120 if isinstance(x, np.ndarray) else self.width)
        self.wide = self.width >= _WIDE and self.n < most
        self.runs, self._lengths, ones = runs(x), np.empty(self.n), np.ones(self.width)
        for run, some in self.runs:
            np.sqrt((some * some) @ ones, out=self._lengths[run])
        self._weigh(weights)

    def _weigh(self, weights: Array | None) -> None:
        self.halves = np.full(self.n, 0.5) if weights is None else weights / (2 * weights.max())
        self.total = 2 * (self.halves @ self.x)
        self.flat = _ROUNDING * math.sqrt(self.halves.dot(self.halves) * self.width)

    def weighted(self, weights: Array | None) -> CheckLoss:
        """The same rows under other weights."""
        other = copy.copy(self)
        other._weigh(weights)
        return other

    def minimise(self, tau: float, near: Vertex | None = None) -> Vertex:
        """The vertex for `tau`. A solution of a similar problem on these rows shortens the way."""
        start = self._from_inside(tau * (1 - _INSIDE_LEAN), near) if self.wide else None
        pull = (tau * (1 - _LEAN) - 0.5) * self.total
        vertex = self._descend(tau, pull, start or near, not start)
        if not vertex.level:
            return vertex
        # Descending again leaves the plane where it is, and gives tied rows their proper sides.
        return self._descend(tau, pull, self._preferred(tau, vertex), False)

    def _preferred(self, tau: float, vertex: Vertex) -> Vertex:
        """Of the planes as good as `vertex`, the lowest on average, and then the last resort's.

        They are those that leave every row on its side. So a loss that charges only for changing
        sides is zero on just those planes, and a slight tilt of it chooses among them.
        """
        loss, pull, even = self, (tau - 0.5) * self.total, self.weighted(None)
        for direction in (-self.total, self.last_resort()):
            inverse, level, sides, _ = loss._edges(pull, vertex)
            if not level.any():
                break
            tilt = direction * (1e-4 / max(abs(direction @ inverse).max(), 1.0))
            loss, pull = even, tilt - (np.sign(sides) / 2) @ self.x
            vertex = loss._descend(tau, pull, vertex, False)
        return vertex

    def _edges(self, pull: Array, vertex: Vertex) -> Edges:
        basis, inverse = vertex.basis, basis_inverse(self.x, vertex.basis)
        sides = signed(self.halves, np.unpackbits(vertex.above, count=self.n))
        sides[basis] = 0.0
        duals = (pull + sides @ self.x) @ inverse
        slack = 1e3 * self.flat * np.sqrt(np.einsum("ij,ij->j", inverse, inverse))
        level = self.halves[basis] - abs(duals) <= slack
        sides[basis] = level * np.copysign(self.halves[basis], -duals)
        return Edges(inverse, level, sides, slack)

    def _from_inside(self, tau: float, near: Vertex | None) -> Vertex | None:
        """A vertex within a few pivots of the minimum, if an interior point shows one."""
        x, y = self.x, self.y
        residuals = y - x @ (y @ x) if near is None else self.residuals(near)
        residuals = interior_residuals(x, residuals, self.halves, tau)
        sizes = abs(residuals)
        off = sizes[sizes > _JITTER * _typical(residuals)]
        if 0 < len(off) < self.n - self.width:
            # Ties leave the basis open, so they are broken. Of a far row only the side matters.
            unit = float(np.median(off))
            residuals = residuals.clip(-10 * unit, 10 * unit)
            _jitter(residuals, _INSIDE_JITTER * unit)
            residuals = interior_residuals(x, residuals, self.halves, tau)
        basis = nearest_basis(x, residuals)
        if basis is None:
            return None
        residuals -= x @ solve_rows(x[basis], residuals[basis])
        return Vertex(basis, solve_rows(x[basis], y[basis]), np.packbits(residuals > 0))

    def residuals(self, vertex: Vertex) -> Array:
        return self._residuals(vertex.coef, vertex.basis)

    def _residuals(self, coef: Array, basis: Array, out: Array | None = None) -> Array:
        residuals = np.empty(self.n) if out is None else out
        for run, some in self.runs:
            np.subtract(self.y[run], some @ coef, residuals[run])
        residuals[basis] = 0.0
        return residuals

    def is_unique(self, tau: float, vertex: Vertex) -> bool:
        """Whether no other plane has the same loss."""
        pull = (tau - 0.5) * self.total
        _, level, sides, slack = self._edges(pull, vertex)
        if not level.any():
            return True
        tied = abs(self.residuals(vertex)) <= self.tie_width(vertex)
        if np.count_nonzero(tied) == self.width:
            return False
        # Tied rows may block every level edge, so tilt those edges and see if the plane moves.
        tilt = (10 * slack * np.sign(sides[vertex.basis])) @ self.x[vertex.basis]
        # The vertex is the lowest of its equals, so the tilt leads towards the highest.
        many = self.wide and np.count_nonzero(level) >= _WIDE
        start = self._from_inside(tau + (1 - tau) * _INSIDE_LEAN, vertex) if many else None
        return bool(tied[self._descend(tau, pull - tilt, start or vertex, False).basis].all())

    def tie_width(self, vertex: Vertex) -> Array:
        """How far each row may be from a plane that it is tied with.

        Decimals far from zero were rounded as they were stored, so 1000.1, 1000.2 and 1000.3 are
        not quite in line. That is allowed for while it is negligible beside the residuals.
        """
        stored = min(1e3 * EPSILON * abs(self.origin), 1e-9 * _typical(self.residuals(vertex)))
        return self._rounding(vertex, slice(None)) + stored

    def _rounding(self, vertex: Vertex, rows: Array | slice) -> Array:
        """A bound on the rounding in the rows' residuals: their own, and that of the basis."""
        basis, reach, lengths = vertex.basis, blas.dnrm2(vertex.coef), self._lengths
        theirs = abs(self.y[basis]) + lengths[basis] * reach
        carried = blas.dnrm2(abs(basis_inverse(self.x, basis)) @ theirs)
        bound: Array = _ROUNDING * (abs(self.y[rows]) + lengths[rows] * (reach + carried))
        return bound

    def _descend(self, tau: float, pull: Array, near: Vertex | None, far: bool) -> Vertex:
        x, y = self.x, self.y
        if near is None:
            basis = np.empty(0, dtype=np.intp)
            residuals = self._residuals(y @ x, basis)
            if self.large and _total_size(y) < _total_size(residuals):
                residuals[:] = y  # Outliers have spoilt least squares.
        else:
            basis, residuals = near.basis, self.residuals(near)
        size = _JITTER * _typical(residuals)
        # Tied rows keep their sides, or else it would take a pivot a column to sort them again.
        above = None if far or near is None else np.unpackbits(near.above, count=self.n)
        for _ in range(12):
            _jitter(residuals, size, above)
            if far:  # Leaving an old basis takes a third more pivots than choosing a new one.
                basis = np.full(self.width, VACANT)
            else:
                residuals[basis] = 0.0
            loss = Tilted(x, residuals, self.halves, self._lengths, pull, self.flat)
            found = from_afar(loss, tau) if far and self.large else from_near(loss, basis)
            if found is None:
                break
            basis, above, far = found.basis, found.above, False
            coef = solve_rows(x[basis], y[basis])
            vertex = Vertex(basis, coef, np.packbits(found.above), found.level)
            residuals = self._residuals(coef, basis, residuals)
            wrong = ((residuals > 0) != found.above).nonzero()[0]
            if len(wrong):
                wrong = wrong[abs(residuals[wrong]) > self._rounding(vertex, wrong)]
            if not len(wrong):
                return vertex
            size = 1e-4 * min(size, abs(residuals[wrong]).max())
        raise _no_solution()


def _total_size(values: Array) -> float:
    total = 0.0
    for start in range(0, len(values), 8000):  # Too few for scipy's BLAS to start its threads.
        total += blas.dasum(values[start : start + 8000])
    return total


def _typical(residuals: Array) -> float:
    """A size for the residuals that neither wild outliers nor a mass of ties misleads."""
    probe = abs(residuals[:: len(residuals) // 1024 | 1])
    probe.sort()
    mean, high = _total_size(residuals) / len(residuals), probe.item(9 * len(probe) // 10)
    return (high if high > 1e-13 * mean else mean) or 1.0


def _jitter(residuals: Array, size: float, above: Array | None = None) -> None:
    """Add noise that is the same on every call and differs by row, upwards where `above` says."""
    noise = _noise()
    for count, start in enumerate(range(0, len(residuals), len(noise))):
        some = residuals[start : start + len(noise)]
        added = size * (1 + math.sin(count) / 4) * noise[: len(some)]
        some += added if above is None else signed(added, above[start : start + len(some)])


@functools.cache
def _noise() -> Array:
    """Made once: a generator costs as much as a small fit, and a long draw as a pass."""
    return np.random.default_rng(0).random(16381) - 0.5


def _no_solution() -> FitError:
    return FitError(
        "The quantile's solution is lost in rounding. Look for weights or values that are many "
        "orders of magnitude from the rest, or a tau very near 0 or 1."
    )
