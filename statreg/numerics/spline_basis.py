"""Natural cubic splines in the B-spline basis, and their penalised least-squares fits."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from statreg.errors import FitError
from statreg.numerics.arrays import Array
from statreg.numerics.condense import Points

# The upper triangle of the 4 x 4 block that each piece adds to a band matrix.
_ROW, _COLUMN = np.triu_indices(4)
_BAND_PLACE = 4 * _ROW + (_COLUMN - _ROW)
_BLOCK_PLACE = 4 * np.minimum(*np.indices((4, 4))) + np.abs(np.subtract(*np.indices((4, 4))))
_TWICE_OFF_DIAGONAL = np.array([1.0, 2.0, 2.0, 2.0])
_SLAB = 16384
# In the equation for the inverse's entry `lag` right of the diagonal, the multiplier `step` below
# the diagonal goes with the unknown that is `offset` places later.
_RECURRENCE = np.array(
    [
        [
            offset == 4 * min(step, lag) + abs(step - lag) - lag
            for lag in range(4)
            for offset in range(10)
        ]
        for step in (1, 2, 3)
    ],
    dtype=float,
)
# Which power of u each entry of a piece's covariance multiplies in the variance.
_POWER_OF_PAIR = (np.add(*np.indices((4, 4))).ravel() == np.arange(7)[:, None]).astype(float)
_FALLING = np.array([[math.perm(power, order) for power in range(4)] for order in range(3)], float)


class Spline(NamedTuple):
    """A cubic on each piece, in u = (x - origin) / width, with a straight piece at each end.

    `polynomials` is indexed by power and piece. `covariances` is that of a piece's four
    coefficients, over sigma^2.
    """

    knots: Array
    origins: Array
    widths: Array
    polynomials: Array
    covariances: Array

    def _variances(self, derivative: int) -> Array:
        factors = (_FALLING[derivative, :, None] * _FALLING[derivative]).ravel()
        found: Array = _POWER_OF_PAIR[2 * derivative :] * factors @ self.covariances.reshape(16, -1)
        return found

    def at(self, x: Array, derivative: int = 0, variance: bool = False) -> Array:
        """The curve or a derivative, or else its variance."""
        piece = self.knots.searchsorted(x, "right")
        widths = self.widths[piece]
        if variance:
            table = self._variances(derivative)
        else:
            table = (self.polynomials * _FALLING[derivative, :, None])[derivative:]
        found = _horner(table.take(piece, axis=1), (x - self.origins[piece]) / widths)
        return found / widths ** (derivative * (1 + variance)) if derivative else found

    def along(self, x: Array, variance: bool = True) -> Array:
        """Rows of the curve and perhaps its variance at sorted values, with no search for each."""
        parts = [np.array([self.origins, self.widths]), self.polynomials]
        table = np.concatenate([*parts, self._variances(0)] if variance else parts)
        bounds = np.concatenate(((0,), x.searchsorted(self.knots), (len(x),)))
        found = np.empty((1 + variance, len(x)))
        for start in range(0, len(x), _SLAB):
            some = slice(start, start + _SLAB)
            first, last = bounds.searchsorted(start, "right") - 1, bounds.searchsorted(some.stop)
            inside = np.minimum(np.maximum(bounds[first : last + 1], start), some.stop)
            rows = table[:, first : first + len(inside) - 1].repeat(inside[1:] - inside[:-1], 1)
            u = (x[some] - rows[0]) / rows[1]
            found[0, some] = _horner(rows[2:6], u)
            if variance:
                found[1, some] = _horner(rows[6:], u)
        return found


def _horner(coefficients: Array, u: Array) -> Array:
    found: Array = coefficients[-1] * u
    for row in coefficients[-2:0:-1]:
        found += row
        found *= u
    found += coefficients[0]
    return found


def _inverse_band(factor: Array) -> Array:
    """The band of a matrix's inverse, from its Cholesky factor; both have a row per diagonal entry.

    Each entry of the band is a combination of three later ones, so that together they solve a
    banded triangular system, and no loop in Python is needed.
    """
    inverse = 1 / factor[:, 0]
    system = (factor.T[1:] * inverse).T @ _RECURRENCE
    right = np.zeros(factor.shape)
    right[:, 0] = inverse * inverse
    band: Array = blas.dtbsv(
        9, system.reshape(-1, 10).T, right.ravel(), lower=1, trans=1, diag=1, overwrite_x=1
    )
    return band


class Solutions(NamedTuple):
    """For each penalty: the coefficients, and the band of the inverse of the normal matrix."""

    coefficients: Array
    inverse: Array


class Basis:
    """The normal equations of some points, on knots at some of them.

    The knots are continued outwards rather than repeated, so that two nearly equal values at an
    end do no harm. The outermost B-splines are folded into their neighbours to make the ends
    natural, and stay in the equations as unknowns equal to zero.
    """

    def __init__(self, points: Points, places: Array) -> None:
        x = points.x[0]
        self.points, self.knots = points, x[places]
        self.size = len(places) + 2
        self._lay_pieces()
        starts = places[:-1]
        counts = places[1:] - starts
        counts[-1] += len(x) - places[-1]
        piece = np.arange(len(starts)).repeat(counts)
        u = (x - self.knots[piece]) / self.widths[piece + 1]
        self.design = _horner(self.shapes[..., 1:-1].repeat(counts, axis=2), u)
        self.columns = piece + np.arange(4)[:, None]
        weighted = self.design * points.mass
        self.right = np.bincount(self.columns.ravel(), (weighted * points.y).ravel(), self.size)
        band_places = (4 * np.arange(len(starts)) + _BAND_PLACE[:, None]).ravel()
        blocks = np.add.reduceat(weighted[_ROW] * self.design[_COLUMN], starts, axis=1)
        self.gram = np.bincount(band_places, blocks.ravel(), 4 * self.size)
        self.trace = (self.gram.reshape(-1, 4) * _TWICE_OFF_DIAGONAL).ravel()
        self.gram[0] = self.gram[-4] = 1.0
        # The second derivative is linear: its square integrates from its middle and its slope.
        slope = self.shapes[3, :, 1:-1]
        middle = 2 * self.shapes[2, :, 1:-1] + 3 * slope
        blocks = middle[_ROW] * middle[_COLUMN] + 3 * slope[_ROW] * slope[_COLUMN]
        gaps = self.widths[1:-1]
        blocks /= gaps * gaps * gaps
        self.penalty = np.bincount(band_places, blocks.ravel(), 4 * self.size)

    def _lay_pieces(self) -> None:
        """`shapes`, by power, B-spline and piece, from each B-spline's derivatives at the knots."""
        knots = self.knots
        inner = min(3, len(knots) - 1)
        left, right = knots[inner] - knots[0], knots[-1] - knots[-1 - inner]
        gaps = np.concatenate(((left, left), knots[1:] - knots[:-1], (right, right)))
        before, after = gaps[1:-2], gaps[2:-1]
        around = before + after
        low, high = 1 / (around * (around + gaps[:-3])), 1 / (around * (around + gaps[3:]))
        at_knots = np.empty((3, 3, len(knots)))
        value, slope, half_bend = at_knots
        half_bend[0], half_bend[2] = 3 * low, 3 * high
        slope[0], slope[2] = -half_bend[0] * after, half_bend[2] * before
        value[0], value[2] = low * after * after, high * before * before
        at_knots[:, 1] = -at_knots[:, 0] - at_knots[:, 2]
        value[1] += 1.0
        for end in (0, -1):
            at_knots[..., end] -= at_knots[:, end, end, None] * (
                half_bend[:, end] / half_bend[end, end]
            )
        self.widths = gaps[1:-1]
        shapes = np.zeros((4, 4, len(knots) + 1))
        shapes[:3, :3, 1:-1] = at_knots[..., :-1]
        shapes[3, 1:, 1:-1] = half_bend[:, 1:]
        shapes[3] -= shapes[2]
        shapes[3] /= 3
        shapes[:2, :3, 0], shapes[:2, 1:, -1] = at_knots[:2, :, 0], at_knots[:2, :, -1]
        shapes[1:] *= self.widths
        shapes[2:] *= self.widths
        self.shapes = shapes

    def solve(self, penalties: Array) -> Solutions:
        """The fits for several penalties, as one block-diagonal system."""
        normal = (self.gram + penalties[:, None] * self.penalty).reshape(-1, 4).T
        right = np.concatenate([self.right] * len(penalties))
        factor, coefficients, failure = lapack.dpbsv(normal, right, lower=1, overwrite_ab=1)
        if failure:
            raise FitError(
                "The spline's equations are singular to working precision. Look for weights that "
                "differ by a factor of 1e12 or more, or ask for a smoother curve."
            )
        count = len(penalties)
        return Solutions(
            coefficients.reshape(count, -1), _inverse_band(factor.T).reshape(count, -1)
        )

    def edf(self, solutions: Solutions) -> Array:
        """The trace of each smoother matrix."""
        found: Array = solutions.inverse @ self.trace
        return found

    def rss(self, solutions: Solutions) -> Array:
        """Each fit's weighted sum of squares about the points."""
        taken = solutions.coefficients.take(self.columns, axis=1)
        residuals = np.einsum("lan,an->ln", taken, self.design) - self.points.y
        found: Array = (residuals * residuals) @ self.points.mass
        return found

    def spline(self, solutions: Solutions, which: int = 0) -> Spline:
        """One of the fits, piece by piece."""
        inner = np.arange(len(self.knots) - 1)
        first = np.concatenate(((0,), inner, inner[-1:]))
        own = solutions.coefficients[which][first + np.arange(4)[:, None]]
        inverse = solutions.inverse[which][4 * first + _BLOCK_PLACE[..., None]]
        half = np.einsum("pak,abk->pbk", self.shapes, inverse)
        return Spline(
            self.knots,
            np.concatenate((self.knots[:1], self.knots)),
            self.widths,
            np.einsum("pak,ak->pk", self.shapes, own),
            np.einsum("pbk,qbk->pqk", half, self.shapes),
        )
