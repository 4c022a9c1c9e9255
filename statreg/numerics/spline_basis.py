"""Natural cubic splines in the B-spline basis, and their penalised least-squares fits."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from statreg.errors import FitError
from statreg.numerics.arrays import Array, horner
from statreg.numerics.condense import Points

# A band is stored column by column, four entries to each and the diagonal last, as LAPACK's upper
# form has it. These are the places of the 4 x 4 block that each piece adds, and of its upper half.
_ROW, _COLUMN = np.triu_indices(4)
_PAIRS = np.indices((4, 4))
_BLOCK_PLACE = 3 * _PAIRS.max(axis=0) + _PAIRS.min(axis=0) + 3
_BAND_PLACE = _BLOCK_PLACE[_ROW, _COLUMN, None]
_FOUR = np.arange(4)[:, None]
_SLAB = 16384
# In the equation for the inverse's entry `lag` above the diagonal, the multiplier `step` above the
# diagonal goes with the unknown that is `offset` places earlier.
_RECURRENCE = np.array(
    [
        [
            step and offset == 4 * min(step, lag) + abs(step - lag) - lag
            for lag in (3, 2, 1, 0)
            for offset in range(9, -1, -1)
        ]
        for step in (3, 2, 1, 0)
    ],
    dtype=float,
)
# Which power of u each entry of a piece's covariance multiplies in the variance.
_POWER_OF_PAIR = (_PAIRS.sum(axis=0).ravel() == np.arange(7)[:, None]).astype(float)
_FALLING = np.array([[math.perm(power, order) for power in range(4)] for order in range(3)], float)
_VARIANCE_TERMS = [
    _POWER_OF_PAIR[2 * order :] * np.outer(_FALLING[order], _FALLING[order]).ravel()
    for order in range(3)
]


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
        found: Array = _VARIANCE_TERMS[derivative] @ self.covariances.reshape(16, -1)
        return found

    def at(self, x: Array, derivative: int = 0, variance: bool = False) -> Array:
        """The curve or a derivative, or else its variance."""
        piece = self.knots.searchsorted(x, "right")
        widths = self.widths[piece]
        if variance:
            table = self._variances(derivative)
        else:
            table = (self.polynomials * _FALLING[derivative, :, None])[derivative:]
        found = horner(table.take(piece, axis=1), (x - self.origins[piece]) / widths)
        return found / widths ** (derivative * (1 + variance)) if derivative else found

    def along(self, x: Array, variance: bool = True) -> Array:
        """Rows of the curve and perhaps its variance at sorted values, with no search for each."""
        parts = [self.origins[None], self.widths[None], self.polynomials]
        table = np.concatenate([*parts, self._variances(0)] if variance else parts)
        found = np.empty((1 + variance, len(x)))
        bounds = np.empty(len(self.knots) + 2, dtype=np.intp)
        for start in range(0, len(x), _SLAB):
            some = slice(start, start + _SLAB)
            values = x[some]
            first, last = (self.knots.searchsorted(values[end], "right") for end in (0, -1))
            inside = bounds[first : last + 2]
            inside[0], inside[-1] = 0, len(values)
            inside[1:-1] = values.searchsorted(self.knots[first:last])
            rows = table[:, first : last + 1].repeat(inside[1:] - inside[:-1], 1)
            u = (values - rows[0]) / rows[1]
            found[0, some] = horner(rows[2:6], u)
            if variance:
                found[1, some] = horner(rows[6:], u)
        return found


def _pairs(left: Array, right: Array) -> Array:
    """The products of two sets of four rows that make the upper half of a block."""
    found: Array = left.take(_ROW, axis=0)
    found *= right.take(_COLUMN, axis=0)
    return found


def _inverse_band(unit: Array, scales: Array) -> Array:
    """The band of the inverse of U diag(1 / scales) U', where `unit` has U's band.

    Each entry of the band is a combination of three earlier ones, so that together they solve a
    banded triangular system, and no loop in Python is needed.
    """
    right = np.zeros(unit.size)
    right[3::4] = scales
    system = (unit @ _RECURRENCE).reshape(-1, 10).T
    band: Array = blas.dtbsv(9, system, right, trans=1, diag=1, overwrite_x=1)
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
        pieces, gaps = np.arange(len(starts)), self.widths[1:-1]
        piece = pieces.repeat(counts)
        inner = self.shapes[..., 1:-1]
        self.design = horner(inner.take(piece, axis=2), (x - self.knots[piece]) / gaps[piece])
        self.columns = piece + _FOUR
        weighted = self.design * points.mass
        self.right = np.bincount(self.columns.ravel(), (weighted * points.y).ravel(), self.size)
        band_places = (4 * pieces + _BAND_PLACE).ravel()
        blocks = _pairs(weighted, self.design)
        gram = np.bincount(band_places, np.add.reduceat(blocks, starts, 1).ravel(), 4 * self.size)
        self.trace = gram + gram
        self.trace[3::4] = gram[3::4]
        gram[3] = gram[-1] = 1.0
        # The second derivative is linear: its square integrates from its middle and its slope.
        scale = 1 / (gaps * np.sqrt(gaps))
        slope = inner[3] * (3 * scale)
        middle = inner[2] * (2 * scale) + slope
        blocks = _pairs(middle, middle) + _pairs(slope / 3, slope)
        penalty = np.bincount(band_places, blocks.ravel(), 4 * self.size)
        self._backwards = gram[::-1].copy(), penalty[::-1].copy()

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
            own = at_knots[..., end]
            own -= own[:, end, None] * (own[2] / own[2, end])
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
        """The fits for several penalties, as one block-diagonal system.

        LAPACK factors a lower band twice as fast as an upper one, and substitutes with an upper
        band up to three times as fast. A lower band read backwards is an upper one, so the
        equations are factored in reverse order.
        """
        gram, penalty = self._backwards
        normal = penalties[::-1, None] * penalty
        normal += gram
        factor, failure = lapack.dpbtrf(normal.reshape(-1, 4).T, lower=1, overwrite_ab=1)
        if failure:
            raise FitError(
                "The spline's equations are singular to working precision. Look for weights that "
                "differ by a factor of 1e12 or more, or ask for a smoother curve."
            )
        count, scales = len(penalties), 1 / factor[0, ::-1]
        unit = scales.repeat(4)
        unit *= factor.T.ravel()[::-1]
        unit = unit.reshape(-1, 4)
        scales *= scales
        found = blas.dtbsv(3, unit.T, np.concatenate([self.right] * count), diag=1, overwrite_x=1)
        found *= scales
        found = blas.dtbsv(3, unit.T, found, trans=1, diag=1, overwrite_x=1)
        return Solutions(found.reshape(count, -1), _inverse_band(unit, scales).reshape(count, -1))

    def edf(self, solutions: Solutions) -> Array:
        """The trace of each smoother matrix."""
        found: Array = solutions.inverse.dot(self.trace)
        return found

    def rss(self, solutions: Solutions) -> Array:
        """Each fit's weighted sum of squares about the points."""
        taken = solutions.coefficients.take(self.columns, axis=1)
        residuals = np.einsum("lan,an->ln", taken, self.design)
        residuals -= self.points.y
        residuals *= residuals
        found: Array = residuals.dot(self.points.mass)
        return found

    def spline(self, solutions: Solutions, which: int = 0) -> Spline:
        """One of the fits, piece by piece."""
        first = np.arange(-1, len(self.knots))
        first[0], first[-1] = 0, first[-2]
        own = solutions.coefficients[which].take(first + _FOUR)
        inverse = solutions.inverse[which].take(4 * first + _BLOCK_PLACE[..., None])
        half = np.einsum("pak,abk->pbk", self.shapes, inverse)
        return Spline(
            self.knots,
            np.concatenate((self.knots[:1], self.knots)),
            self.widths,
            np.einsum("pak,ak->pk", self.shapes, own),
            np.einsum("pbk,qbk->pqk", half, self.shapes),
        )
