"""Natural cubic splines in the B-spline basis, and their penalised least-squares fits."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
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
_FOUR, _ONES = np.arange(4)[:, None], np.ones(4)
_TIMES_IN_BLOCK = 2.0 - (_ROW == _COLUMN)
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


def _shapes_from_ratios() -> Array:
    """A piece's B-splines are linear in its `_ratios`: the map, by power, B-spline and ratio."""
    low, high, next_low, next_high, value, slope, one = np.eye(7)
    zero = 0 * one
    first = [low, -3 * low, 3 * low, -low]
    third = [value, 3 * slope, 3 * high, -high - next_low - next_high]
    fourth = [zero, zero, zero, next_high]
    second = np.array([one, zero, zero, zero]) - first - third - fourth
    return np.stack([first, second, third, fourth], axis=1)


_SHAPES = _shapes_from_ratios()
# The upper half of a piece's penalty, from the products of its first four ratios.
_PENALTY = np.einsum(
    "pq,pei,qej->eij", [[4, 6], [6, 12]], _SHAPES[2:, _ROW, :4], _SHAPES[2:, _COLUMN, :4]
).reshape(10, 16)
# From a cubic to its tangent at u = 0, and to its tangent at u = 1.
_TANGENTS = np.zeros((2, 4, 4))
_TANGENTS[:, :2] = np.eye(2, 4), _FALLING[:2]


def _ratios(knots: Array, widths: Array) -> Array:
    """For each piece, seven ratios of the gaps around it that fix its four B-splines.

    The first four are a sixth of the outer B-splines' second derivatives in u, at its two knots.
    The next two are the third B-spline's value and a third of its slope, at the first knot.

    The knots are continued outwards rather than repeated, so that two nearly equal values at an
    end do no harm. The outermost B-splines are folded into their neighbours to make the ends
    natural.
    """
    inner = min(3, len(widths))
    gaps = np.empty(len(widths) + 4)
    gaps[:2], gaps[2:-2] = knots[inner] - knots[0], widths
    gaps[-2:] = knots[-1] - knots[-1 - inner]
    around = gaps[1:-2] + gaps[2:-1]
    low, high = (around + gaps[:-3]) * around, (around + gaps[3:]) * around
    ratios = np.empty((7, len(widths)))
    squares, before = widths * widths, gaps[1:-3]
    for row, divisor in zip(ratios, (low[:-1], high[:-1], low[1:], high[1:]), strict=False):
        np.divide(squares, divisor, row)
    share = before / high[:-1]
    np.multiply(share, before, ratios[4])
    np.multiply(share, widths, ratios[5])
    ratios[6] = 1.0
    ratios[4, 0] -= ratios[1, 0]
    ratios[5, 0] += ratios[1, 0]
    ratios[0, 0] = ratios[1, 0] = ratios[2, -1] = ratios[3, -1] = 0.0
    return ratios


def _shapes(ratios: Array) -> Array:
    """The B-splines as cubics in u, by power, B-spline and piece."""
    found: Array = _SHAPES.reshape(16, 7).dot(ratios).reshape(4, 4, -1)
    return found


class Straight(NamedTuple):
    """The line level + slope * (x - centre)."""

    centre: float = 0.0
    level: float = 0.0
    slope: float = 0.0


class _Pieces(NamedTuple):
    """A cubic on each piece, in u = (x - origin) / width, with a straight piece at each end.

    `polynomials` is indexed by power and piece. `covariances` is that of a piece's four
    coefficients, over sigma^2.
    """

    origins: Array
    widths: Array
    polynomials: Array
    covariances: Array

    def variances(self, derivative: int) -> Array:
        found: Array = _VARIANCE_TERMS[derivative] @ self.covariances.reshape(16, -1)
        return found


@dataclass(frozen=True, eq=False)
class Spline:
    """A line plus B-splines, with the band of their coefficients' covariance over sigma^2."""

    knots: Array
    coefficients: Array
    inverse: Array
    line: Straight

    @functools.cached_property
    def _pieces(self) -> _Pieces:
        knots, gaps = self.knots, np.diff(self.knots)
        first = np.arange(-1, len(knots))
        first[0], first[-1] = 0, first[-2]
        shapes = _shapes(_ratios(knots, gaps).take(first, axis=1))
        for end in (0, -1):
            shapes[..., end] = _TANGENTS[end] @ shapes[..., end]
        origins, widths = np.concatenate((knots[:1], knots)), gaps[first]
        polynomials = np.einsum("pak,ak->pk", shapes, self.coefficients.take(first + _FOUR))
        polynomials[0] += self.line.level + self.line.slope * (origins - self.line.centre)
        polynomials[1] += self.line.slope * widths
        inverse = self.inverse.take(4 * first + _BLOCK_PLACE[..., None])
        half = np.einsum("pak,abk->pbk", shapes, inverse)
        return _Pieces(origins, widths, polynomials, np.einsum("pbk,qbk->pqk", half, shapes))

    def at(self, x: Array, derivative: int = 0, variance: bool = False) -> Array:
        """The curve or a derivative, or else its variance."""
        pieces, piece = self._pieces, self.knots.searchsorted(x, "right")
        widths = pieces.widths[piece]
        if variance:
            table = pieces.variances(derivative)
        else:
            table = (pieces.polynomials * _FALLING[derivative, :, None])[derivative:]
        found = horner(table.take(piece, axis=1), (x - pieces.origins[piece]) / widths)
        return found / widths ** (derivative * (1 + variance)) if derivative else found

    def along(self, x: Array, variance: bool = True) -> Array:
        """Rows of the curve and perhaps its variance at sorted values, with no search for each."""
        pieces = self._pieces
        parts = [pieces.origins[None], pieces.widths[None], pieces.polynomials]
        table = np.concatenate([*parts, pieces.variances(0)] if variance else parts)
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


def _substituted(unit: Array, right: Array, transposed: bool) -> Array:
    """Solve, in place, with a unit upper triangle whose band has a row for each unknown."""
    # By position, which is quicker: incx, offx, lower, trans, diag and overwrite_x.
    found: Array = blas.dtbsv(unit.shape[1] - 1, unit.T, right, 1, 0, 0, transposed, 1, 1)
    return found


def _inverse_band(unit: Array, scales: Array) -> Array:
    """The band of the inverse of U diag(1 / scales) U', where `unit` has U's band.

    Each entry of the band is a combination of three earlier ones, so that together they solve a
    banded triangular system, and no loop in Python is needed.
    """
    right = np.zeros(unit.size)
    right[3::4] = scales
    return _substituted((unit @ _RECURRENCE).reshape(-1, 10), right, True)


class Solutions(NamedTuple):
    """For each penalty: the coefficients, and the band of the inverse of the normal matrix."""

    coefficients: Array
    inverse: Array


class Basis:
    """The normal equations of some points, on knots at some of them.

    The two B-splines that are folded away stay in the equations, as unknowns equal to zero.
    """

    def __init__(self, points: Points, places: Array) -> None:
        x = points.x[0]
        self.points, self.knots = points, x[places]
        self.size = len(places) + 2
        widths = self.knots[1:] - self.knots[:-1]
        ratios = _ratios(self.knots, widths)
        starts = places[:-1]
        counts = places[1:] - starts
        counts[-1] += len(x) - places[-1]
        pieces = np.arange(len(starts))
        self._piece = piece = pieces.repeat(counts)
        u = (x - self.knots[piece]) / widths[piece]
        self.design = horner(_shapes(ratios).take(piece, axis=2), u)
        self.columns = piece + _FOUR
        weighted = self.design * points.mass
        self.right = np.bincount(self.columns.ravel(), (weighted * points.y).ravel(), self.size)
        self._band_places = 4 * pieces + _BAND_PLACE
        band_places = self._band_places.ravel()
        blocks = np.add.reduceat(_pairs(weighted, self.design), starts, 1)
        gram = np.bincount(band_places, blocks.ravel(), 4 * self.size)
        self.trace = gram + gram
        self.trace[3::4] = gram[3::4]
        gram[3] = gram[-1] = 1.0
        bends = ratios[:4] / (widths * np.sqrt(widths))
        blocks = _PENALTY.dot((bends[:, None] * bends).reshape(16, -1))
        self._backwards = np.empty((2, len(gram)))
        self._backwards[0] = gram[::-1]
        self._backwards[1] = np.bincount(band_places, blocks.ravel(), len(gram))[::-1]

    def solve(self, penalties: Sequence[float]) -> Solutions:
        """The fits for several penalties, as one block-diagonal system.

        LAPACK factors a lower band twice as fast as an upper one, and substitutes with an upper
        band up to three times as fast. A lower band read backwards is an upper one, so the
        equations are factored in reverse order.
        """
        normal = np.array([(1.0, one) for one in reversed(penalties)]).dot(self._backwards)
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
        found = _substituted(unit, np.concatenate([self.right] * count), False)
        found *= scales
        found = _substituted(unit, found, True)
        inverse = _inverse_band(unit, scales)
        return Solutions(found.reshape(count, -1), inverse.reshape(count, -1))

    def edf(self, solutions: Solutions) -> Array:
        """The trace of each smoother matrix."""
        found: Array = solutions.inverse.dot(self.trace)
        return found

    def fitted(self, coefficients: Array) -> Array:
        """The curve at the points, for one fit or for several."""
        terms = coefficients.take(self.columns, axis=-1)
        terms *= self.design
        found: Array = _ONES @ terms
        return found

    def variances(self, inverse: Array) -> Array:
        """One fit's variance at the points, over sigma^2."""
        terms = _pairs(self.design, self.design)
        terms *= inverse.take(self._band_places).take(self._piece, axis=1)
        found: Array = _TIMES_IN_BLOCK.dot(terms)
        return found

    def rss(self, solutions: Solutions) -> Array:
        """Each fit's weighted sum of squares about the points."""
        residuals = self.fitted(solutions.coefficients)
        residuals -= self.points.y
        residuals *= residuals
        found: Array = residuals.dot(self.points.mass)
        return found

    def spline(self, solutions: Solutions, which: int = 0, line: Straight = Straight()) -> Spline:  # noqa: B008
        """One of the fits, as a curve that can be read anywhere."""
        return Spline(self.knots, solutions.coefficients[which], solutions.inverse[which], line)
