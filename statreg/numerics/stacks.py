"""Least squares on many small matrices of cross-products at once.

A stack's first two axes are those of [X y]'[X y], of which only the upper triangle is used.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from statreg.numerics.arrays import Array

_ALIASED = 1e-12


def stack_of(columns: Sequence[Array]) -> Array:
    """The cross-products of some columns, whose last axis runs over the rows."""
    both = np.stack(np.broadcast_arrays(*columns), axis=-2)
    return np.ascontiguousarray(np.moveaxis(both @ both.swapaxes(-1, -2), (-2, -1), (0, 1)))


def stack_by_code(columns: Sequence[Array], codes: Array, count: int) -> Array:
    """The cross-products of some columns, for the rows with each of `count` codes."""
    stack = np.zeros((len(columns), len(columns), count))
    if len(codes) and codes.min() == codes.max():
        stack[:, :, codes[0]] = stack_of(columns)
        return stack
    for one, other in itertools.combinations_with_replacement(range(len(columns)), 2):
        sums = np.bincount(codes, columns[one] * columns[other], count)
        stack[one, other] = stack[other, one] = sums
    return stack


def squares_of(stack: Array) -> Array:
    """A copy of the diagonal."""
    return np.array([stack[place, place] for place in range(len(stack))])


def eliminate(stack: Array, places: range, squares: Any) -> None:
    """Regress the later columns on each of these in turn, in place.

    A column's row is left holding its multipliers, and its pivot's inverse on the diagonal.
    That is 0 if the column is aliased, which is judged by the size of its original `squares`.
    """
    for place in places:
        pivot = stack[place, place]
        inverse = np.where(pivot > _ALIASED * squares[place], 1 / pivot, 0.0)
        for later in range(place + 1, len(stack)):
            multiplier = stack[place, later] * inverse
            stack[later, later:] -= multiplier * stack[place, later:]
            stack[place, later] = multiplier
        stack[place, place] = inverse


def solved(stack: Array) -> Array:
    """A copy in which every column has been eliminated. Its last entry is the sum of squares."""
    stack = stack.copy()
    eliminate(stack, range(len(stack) - 1), squares_of(stack))
    return stack


def coefficients(stack: Array) -> Array:
    """The least-squares coefficients of a solved stack."""
    found = stack[:-1, -1].copy()
    for place in range(len(found) - 1, 0, -1):
        found[:place] -= stack[:place, place] * found[place]
    return found


def variance_of(rows: Array, place: int) -> Any:
    """An entry on the diagonal of the inverse, from the rows of a stack that were eliminated."""
    shares = {place: 1.0}
    for later in range(place + 1, len(rows)):
        shares[later] = -sum(share * rows[at, later] for at, share in shares.items())
    return sum(share**2 * rows[at, at] for at, share in shares.items())


def cost_of_bounds(stack: Array, low: Array, high: Array) -> Any:
    """The least that bounds on the first coefficients add to a solved stack's sum of squares."""
    bounded = [at for at in range(len(low)) if np.isfinite([low[at], high[at]]).any()]
    cost: Any = 0.0
    found = coefficients(stack) if bounded else stack
    for place in bounded:
        variance = variance_of(stack[:-1], place)
        excess = found[place] - np.clip(found[place], low[place], high[place])
        cost = np.maximum(cost, np.where(variance > 0, excess**2 / variance, 0.0))
    return cost
