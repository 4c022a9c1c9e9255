"""The triangle R of weighted [X y], accumulated over blocks of rows."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from statreg.numerics.arrays import Array, invert_triangle, upper_cholesky, upper_factor
from statreg.numerics.bordered import Bordered
from statreg.numerics.matrix import CrossProducts, Matrix

# Cross-products lose a factor of the variance inflation in accuracy. These limits keep about
# 13 digits in the coefficients and 11 in the residual sum of squares. Wide designs may
# lose two or three more: a slope per level inflates by the number of levels, with no real
# collinearity, and reflections would have to expand it.
_MOST_INFLATION = 1e3
_MOST_RESPONSE_INFLATION = 1e5
_WIDE = 32

# A column is aliased if the earlier ones leave less than this share of its length.
NEGLIGIBLE = 1e-11


class Source(Protocol):
    """Anything that can map blocks of rows to small results and merge those."""

    n: int

    def reduce[T](self, function: Callable[[Any], T], merge: Callable[[T, T], T] = ...) -> T: ...


class Piece(NamedTuple):
    """One block of a weighted least-squares problem, and sums that ride along with the pass."""

    x: Matrix
    y: Array | float
    weights: Array | None = None
    totals: Any = 0.0


class Triangle(NamedTuple):
    """R, with y as its last column, and the sum of the pieces' totals.

    `inverse` is that of R, or None. `well_conditioned` says that R is accurate enough to need no
    refinement; columns may still be aliased, unless there is an inverse.
    """

    r: Array
    inverse: Array | None
    totals: Any
    well_conditioned: bool


def add_each(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    """Merge two tuples of sums."""
    return tuple(map(operator.add, left, right, strict=True))


def triangle(source: Source, piece: Callable[[Any], Piece], response: bool = True) -> Triangle:
    """Factorise by cross-products where their conditioning allows it, else by reflections.

    If the totals are not finite the point is of no use to any caller, and R is NaN. Without a
    `response` the pieces' y is 0, and R's last column means nothing.
    """
    rows = source.n

    def products(block: Any) -> tuple[Any, ...]:
        x, y, weights, totals = piece(block)
        if x.indicators is None and x.dense_width > 2 * rows:
            return CrossProducts(np.zeros((1, 1))), totals  # Singular, and far larger than X.
        return x.cross_products(y, weights), totals

    sums, totals = source.reduce(products, add_each)
    if not (abs(totals) < np.inf if isinstance(totals, float) else np.isfinite(totals).all()):
        return Triangle(np.full_like(sums.gram, np.nan), None, totals, False)
    if not response and len(sums.gram) > 1:
        sums.gram[-1, -1] = 1.0
    if sums.indicators is not None:
        return _with_indicators(source, piece, sums, totals)
    factors = _cholesky(sums.gram, sums.gram.diagonal())
    if factors is not None:
        return Triangle(*factors, totals, True)
    r = _past_redundant(source, piece, sums.gram, sums.gram.diagonal())
    return Triangle(_reflect(source, piece) if r is None else r, None, totals, r is not None)


def _cholesky(gram: Array, squares: Array) -> tuple[Array, Array] | None:
    """The factor and its inverse, or None if rounding in sums of size `squares` would show."""
    r = upper_cholesky(gram)
    if r is None:
        return None
    inverse = invert_triangle(r)
    sizes, left = squares.tolist(), inverse[:, :-1]
    inflation = map(operator.mul, np.add.reduce(left * left, 1).tolist(), sizes, strict=True)
    accurate = (
        1e-280 < min(sizes) <= sum(sizes) < 1e280
        and max(inflation) < _MOST_INFLATION * max(1, len(sizes) / 10)
        and sizes[-1] < _MOST_RESPONSE_INFLATION * r.item(-1, -1) ** 2
    )
    return (r, inverse) if accurate else None


def _past_redundant(
    source: Source,
    piece: Callable[[Any], Piece],
    gram: Array,
    squares: Array,
    means: Array | None = None,
) -> Array | None:
    """R of wide cross-products whose only fault is exact relations, as empty cells give.

    Cross-products can only suggest a relation, so each is checked on the rows, less their `means`
    by code if those are given. None if one fails, or the other columns are ill-conditioned.
    """
    if len(gram) < _WIDE or not np.isfinite(gram).all():
        return None
    r, free = np.zeros(gram.shape), np.ones(len(gram), dtype=bool)
    for column in range(len(gram) - 1):
        row = gram[column, column:] - r[:column, column] @ r[:column, column:]
        free[column] = row[0] > 1e-9 * squares[column]
        if free[column]:
            r[column, column:] = row / np.sqrt(row[0])
    factors = (
        None if free.all() or free.sum() < 2 else _cholesky(gram[np.ix_(free, free)], squares[free])
    )
    if factors is None:
        return None
    r[-1, -1] = factors[0][-1, -1]
    relations = np.eye(len(gram))[:, ~free]
    relations[free] = -factors[1] @ r[np.ix_(free, ~free)]
    used, levels = relations[:-1], None
    if means is not None:  # They may stand in for an intercept, which the products then lack.
        used = np.pad(used, ((means.shape[1] - len(gram), 0), (0, 0)))
        levels = means[:, :-1] @ used

    def misses(block: Any) -> Array:
        x, _, weights, _ = piece(block)
        found = x.dense_times(used)
        if levels is not None:
            found -= levels.take(x.codes, axis=0)
        found *= found
        return np.asarray(found.sum(axis=0) if weights is None else weights @ found)

    return r if (source.reduce(misses) <= NEGLIGIBLE**2 * squares[~free]).all() else None


def _reflect(source: Source, piece: Callable[[Any], Piece], means: Array | None = None) -> Array:
    """R of the dense columns and y, less their `means` by code if those are given."""

    def factor(block: Any) -> Array:
        x, y, weights, _ = piece(block)
        both = x.beside(y)
        if means is not None:
            both = both - means.take(x.codes, axis=0)
        return upper_factor(both if weights is None else both * np.sqrt(weights)[:, None])

    return source.reduce(factor, lambda top, bottom: upper_factor(np.vstack([top, bottom])))


def _with_indicators(
    source: Source, piece: Callable[[Any], Piece], sums: CrossProducts, totals: Any
) -> Triangle:
    """Split the problem into one row per group and the variation within the groups."""
    indicators, counts = sums.indicators, sums.counts
    assert indicators is not None and counts is not None and sums.sums is not None
    means = sums.sums / np.where(counts > 0, counts, 1)[:, None]
    first = int(indicators.after_intercept)  # The intercept does not vary within a group.
    gram = (sums.gram - means.T @ sums.sums)[first:, first:]
    factors = _cholesky(gram, sums.gram.diagonal()[first:])
    if factors is None:
        r = _past_redundant(source, piece, gram, sums.gram.diagonal()[first:], means)
    else:
        r = factors[0]
    within = _reflect(source, piece, means) if r is None else np.pad(r, ((0, 0), (first, 0)))
    sizes = np.sqrt(counts)
    between = means * sizes[:, None]  # Its last row is for the rows that have no indicator.
    factor = Bordered(indicators.start, sizes[:-1], between[:-1], np.vstack([within, between[-1:]]))
    squares = indicators.join(sums.gram.diagonal(), counts)
    free = factors is not None and (factor.r.diagonal() ** 2 > 1e-8 * squares).all()
    return Triangle(factor.r, factor.inverse() if free else None, totals, r is not None)
