"""The exact minimum of the check loss, which is a plane through as many rows as it has columns.

On many rows, Newton's method on a smoothed loss comes close, and the simplex method then needs
only the rows near the plane. Ties are broken by a tiny jitter of the response. Neither device
decides the answer: a vertex is accepted only when every true residual has the sign assumed of it.
"""

import copy
import functools
import math
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from statreg.errors import FitError
from statreg.numerics.arrays import EPSILON, Array, scattered
from statreg.numerics.interior import interior_residuals, nearest_basis
from statreg.numerics.simplex import VACANT, Simplex, basis_inverse, dense, solve_rows

# Aiming this share below tau picks, among equally good planes, the lowest on average.
_LEAN = 1e-10
_JITTER = 1e-8
_WIDE = 80
_ROUNDING = 8 * EPSILON


class Packed(NamedTuple):
    """A vertex in one bit a row, for keeping."""

    basis: Array
    coef: Array
    above: Array


class Vertex(NamedTuple):
    """A solution: the rows on it, and each row's half-weight signed by its side of the plane."""

    basis: Array
    coef: Array
    residuals: Array
    sides: Array

    def packed(self) -> Packed:
        return Packed(self.basis, self.coef, np.packbits(self.sides > 0))


class CheckLoss:
    """A quantile regression, for any tau.

    `x` is a dense or sparse array of full rank whose columns are orthonormal, or roughly so.
    """

    def __init__(self, x: Any, y: Array, weights: Array | None = None) -> None:
        self.x, self.y = x, y
        self.n, self.width = x.shape
        self.nearest = 400 + 20 * self.width
        self.large = self.n > 3 * self.nearest
        # With many more rows than this, leaving most of them out gains more than an interior point.
        most = self.width * (120 if isinstance(x, np.ndarray) else self.width)
        self.wide = self.width >= _WIDE and self.n < most
        self._weigh(weights)

    def _weigh(self, weights: Array | None) -> None:
        self.halves = np.full(self.n, 0.5) if weights is None else weights / weights.max() / 2
        self.total = 2 * (self.halves @ self.x)
        self.flat = _ROUNDING * blas.dnrm2(self.halves) * math.sqrt(self.width)

    def weighted(self, weights: Array) -> "CheckLoss":
        """The same rows under other weights."""
        other = copy.copy(self)
        other._weigh(weights)
        return other

    def minimise(self, tau: float, near: Vertex | None = None) -> Vertex:
        """The vertex for `tau`. A solution of a similar problem on these rows shortens the way."""
        start = self._from_inside(tau, near) if self.wide else None
        return self._descend(tau * (1 - _LEAN), 0.0, start or near, self.large and not start)

    def _from_inside(self, tau: float, near: Vertex | None) -> Vertex | None:
        """A vertex within a few pivots of the minimum, if an interior point shows one."""
        x, y = self.x, self.y
        residuals = y - x @ (y @ x) if near is None else near.residuals
        # It leans further than the simplex does, so that it too can tell the lowest of equals.
        residuals = interior_residuals(x, residuals, self.halves, tau * (1 - 1e-6))
        basis = nearest_basis(x, residuals)
        if basis is None:
            return None
        coef = solve_rows(x[basis], y[basis])
        residuals = self._residuals(basis, coef)
        return Vertex(basis, coef, residuals, np.copysign(self.halves, residuals))

    def unpack(self, packed: Packed) -> Vertex:
        basis, coef, above = packed
        sides = np.where(np.unpackbits(above, count=self.n), self.halves, -self.halves)
        sides[basis] = 0.0
        return Vertex(basis, coef, self._residuals(basis, coef), sides)

    def _residuals(self, basis: Array, coef: Array) -> Array:
        residuals: Array = self.y - self.x @ coef
        residuals[basis] = 0.0
        return residuals

    def is_unique(self, tau: float, vertex: Vertex) -> bool:
        """Whether no other plane has the same loss."""
        inverse = basis_inverse(self.x, vertex.basis)
        duals = ((tau - 0.5) * self.total + vertex.sides @ self.x) @ inverse
        slack = 1e3 * self.flat * np.sqrt(np.einsum("ij,ij->j", inverse, inverse))
        level = self.halves[vertex.basis] - abs(duals) <= slack
        if not level.any():
            return True
        if np.count_nonzero(abs(vertex.residuals) <= self.rounding(vertex)) == self.width:
            return False
        # Tied rows may block every level edge, so tilt those edges and see if the plane moves.
        tilt = (10 * level * np.copysign(slack, duals)) @ self.x[vertex.basis]
        other = self._descend(tau, tilt, vertex, False)
        return bool(
            (abs(vertex.residuals[other.basis]) <= self.rounding(vertex, other.basis)).all()
        )

    def rounding(self, vertex: Vertex, rows: Array | slice = slice(None)) -> Array:
        """A bound on the rounding in the rows' residuals: their own, and that of the basis."""
        basis, reach, lengths = vertex.basis, blas.dnrm2(vertex.coef), self._lengths
        theirs = abs(self.y[basis]) + lengths[basis] * reach
        carried = blas.dnrm2(abs(basis_inverse(self.x, basis)) @ theirs)
        bound: Array = _ROUNDING * (abs(self.y[rows]) + lengths[rows] * (reach + carried))
        return bound

    @functools.cached_property
    def _lengths(self) -> Array:
        x = self.x
        squares = np.einsum("ij,ij->i", x, x) if isinstance(x, np.ndarray) else (x * x).sum(axis=1)
        lengths: Array = np.sqrt(squares)
        return lengths

    def _descend(self, tau: float, tilt: Any, near: Vertex | None, approach: bool) -> Vertex:
        x, y = self.x, self.y
        pull = (tau - 0.5) * self.total + tilt
        if near is None:
            basis, residuals = np.full(self.width, VACANT), y - x @ (y @ x)
            if approach and blas.dasum(y) < blas.dasum(residuals):
                residuals = y  # Outliers have spoilt least squares.
        else:
            basis, residuals = near.basis.copy(), near.residuals
        size = _JITTER * _typical(residuals)
        for _ in range(12):
            jittered = residuals + size * _noise(self.n)
            if approach:
                jittered = self._approach(jittered, tau)[0]
                basis, approach = np.full(self.width, VACANT), False
            elif basis[0] != VACANT:
                jittered[basis] = 0.0
            sides = self._pivot(jittered, pull, basis)
            coef = solve_rows(x[basis], y[basis])
            residuals = self._residuals(basis, coef)
            vertex = Vertex(basis, coef, residuals, sides)
            wrong = (sides * residuals < 0).nonzero()[0]
            if len(wrong):
                wrong = wrong[abs(residuals[wrong]) > self.rounding(vertex, wrong)]
            if not len(wrong):
                return vertex
            size = 1e-4 * min(size, abs(residuals[wrong]).max())
        raise _no_solution()

    def _pivot(self, residuals: Array, pull: Array, basis: Array) -> Array:
        """Move `basis` to the minimum, on as few rows as will do, and return every row's side."""
        x, halves, count = self.x, self.halves, self.nearest
        if self.large:
            distances = abs(residuals) / np.maximum(self._lengths, 1e-300)
            sides, chosen = np.copysign(halves, residuals), np.zeros(self.n, dtype=bool)
            chosen[basis[basis != VACANT]] = True
        while self.large and 2 * count < self.n:
            chosen[distances.argpartition(count)[:count]] = True
            rows = chosen.nonzero()[0]
            sides[rows] = 0.0
            places = np.where(basis == VACANT, VACANT, rows.searchsorted(basis))
            simplex = Simplex(
                x[rows], residuals[rows], halves[rows], pull + sides @ x, places, self.flat
            )
            count *= 3
            if not simplex.run():
                sides[rows] = np.copysign(halves[rows], residuals[rows])
                continue
            moved = residuals - x @ simplex.shift
            crossed = sides * moved < 0
            strays = np.count_nonzero(crossed)
            if strays <= len(rows):  # Otherwise the plane went astray, and the start was better.
                basis[:], residuals = rows[places], moved
                chosen |= crossed
            if not strays:
                sides[rows] = simplex.sides
                return sides
            sides = np.copysign(halves, residuals)
        simplex = Simplex(x, residuals, halves, pull, basis, self.flat)
        if not simplex.run():
            raise _no_solution()
        return simplex.sides

    def _approach(self, residuals: Array, tau: float) -> tuple[Array, Array]:
        """Residuals near the minimum's, and the shift of the coefficients that gives them.

        Newton's method rounds off the loss's corner over a shrinking share of the rows.
        """
        x, halves, pull = self.x, self.halves, (tau - 0.5) * self.total
        share, least, shift = 0.25, self.nearest / self.n, np.zeros(self.width)
        if self.n > 100 * self.nearest:  # The first, coarse steps need only some of the rows.
            rows = scattered(self.n, self.n // 10)
            shift = CheckLoss(x[rows], self.y[rows], halves[rows])._approach(residuals[rows], tau)[
                1
            ]
            residuals, share = (
                residuals - x @ shift,
                max(2 * math.sqrt(self.width / len(rows)), 0.004),
            )
        stride = max(self.n // self.nearest // 64, 1) | 1
        for _ in range(60):
            sizes = abs(residuals)
            probe = sizes[::stride]
            rank = int(max(share, least) * len(probe))
            band = np.partition(probe, rank)[rank]
            if not band > 0:
                break
            inside = (sizes <= band).nonzero()[0]
            part = x[inside] * np.sqrt(halves[inside])[:, None]
            curvature = dense(part.T @ part)
            curvature += np.eye(self.width) * (0.003 * curvature.trace() / self.width)
            gradient = band * pull + _scores(residuals, band, halves) @ x
            step, failed = lapack.dposv(curvature, gradient)[1:]
            if failed:
                break
            # Slopes along the step are per band, so that no product squares the response's unit.
            moves, fall, length = x @ (step / band), gradient @ (step / band), 1.0
            for _ in range(20):
                trial = residuals - (length * band) * moves
                slope = pull @ step + _scores(trial, band, halves) @ moves
                if slope > -0.5 * fall:
                    break
                length *= max(fall / (fall - slope), 0.1)
            residuals, shift = trial, shift + length * step
            if abs(moves[inside]).mean() < 0.25 and slope < 0.5 * fall:
                if share <= least:
                    break
                share /= 5
        return residuals, shift


def _scores(residuals: Array, band: float, halves: Array) -> Array:
    scores: Array = residuals.clip(-band, band)
    scores *= halves
    return scores


def _typical(residuals: Array) -> float:
    """A size for the residuals that neither wild outliers nor a mass of ties misleads."""
    probe = abs(residuals[:: len(residuals) // 1024 | 1])
    probe.sort()
    mean, high = float(blas.dasum(residuals)) / len(residuals), probe.item(9 * len(probe) // 10)
    return (high if high > 1e-13 * mean else mean) or 1.0


@functools.cache
def _short_noise() -> Array:
    return np.random.default_rng(0).random(4096) - 0.5


def _noise(count: int) -> Array:
    """The same jitter on every call. Making a generator costs as much as a small fit."""
    return _short_noise()[:count] if count <= 4096 else np.random.default_rng(0).random(count) - 0.5


def _no_solution() -> FitError:
    return FitError(
        "The quantile's solution is lost in rounding. Look for weights or values that are many "
        "orders of magnitude from the rest, or a tau very near 0 or 1."
    )
