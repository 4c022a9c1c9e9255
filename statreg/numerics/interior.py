"""A start for the simplex method on many columns, from a primal-dual interior-point method.

Pivots grow in number with the columns, and each costs a pass over the rows. These iterations are
dearer, but there are only some twenty of them however wide the problem is.
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from statreg.numerics.arrays import Array, norms, upper_factor
from statreg.numerics.arrow import Arrow
from statreg.numerics.curvature import Factor, Information, factor_of, newton_step
from statreg.numerics.simplex import dense

_MOST_ITERATIONS = 60
_GAP = 1e-10
_FREE = 1e-7  # The share of a row that the others in a basis must leave.


def interior_residuals(x: Any, residuals: Array, halves: Array, tau: float) -> Array:
    """The residuals of a plane very near the minimum of the check loss, from those of any plane.

    The dual has a variable for each row, between zero and its weight. `room` is its distance from
    those two bounds, and `parts` are the negative and the positive part of the residual.
    """
    unit = float(np.abs(residuals) @ halves / halves.sum())
    if not 0 < unit < np.inf:
        return residuals
    residuals = residuals / unit
    room = np.outer([1 - tau, tau], np.maximum(2 * halves, 1e-9))
    parts = np.maximum([-residuals, residuals], 0) + 0.1
    columns = x if isinstance(x, np.ndarray) else _split(x)
    for _ in range(_MOST_ITERATIONS):
        products = room * parts
        gap = float(products.mean())
        if not gap > _GAP / len(residuals) * x.shape[1]:
            break
        weights = 1 / (parts / room).sum(axis=0)
        r = factor_of(_information(columns, weights))
        if r is None:
            break
        # Mehrotra's method: a step towards no gap at all shows how far to aim, and how it bends.
        _, to_room, to_parts = _newton(x, r, weights, room, parts, -products)
        reached = np.vdot(
            room + _longest(room, to_room) * to_room, parts + _longest(parts, to_parts) * to_parts
        )
        aim = gap * (reached / products.sum()) ** 3 - products - to_room * to_parts
        moves, to_room, to_parts = _newton(x, r, weights, room, parts, aim)
        if not np.isfinite(moves).all():
            break
        length = _longest(parts, to_parts)
        room += _longest(room, to_room) * to_room
        parts += length * to_parts
        residuals -= length * moves
    return residuals * unit


def _split(x: Any) -> tuple[Array, Any]:
    """The first columns of a sparse array, made dense, and the rest, with at most one to a row."""
    x = x.sorted_indices()
    ends = x.indptr[1:][np.diff(x.indptr) > 1]
    width = int(x.indices[ends - 2].max(initial=-1)) + 1
    return dense(x[:, :width]), x[:, width:].T.tocsr()


def _information(columns: Array | tuple[Array, Any], weights: Array) -> Information:
    if not isinstance(columns, tuple):
        return _products(columns, weights)
    first, coded = columns
    width, levels = first.shape[1], coded.shape[0]
    return Arrow(
        width + np.arange(levels)[:, None],
        np.arange(width),
        ((coded * coded) @ weights)[:, None, None],
        (coded @ (first * weights[:, None]))[:, None],
        _products(first, weights),
    )


def _products(x: Array, weights: Array) -> Array:
    total = np.zeros((x.shape[1],) * 2)
    for start in range(0, len(x), 2048):
        scaled = x[start : start + 2048] * np.sqrt(weights[start : start + 2048, None])
        total += scaled.T @ scaled
    return total


def _newton(
    x: Any, r: Factor, weights: Array, room: Array, parts: Array, aim: Array
) -> tuple[Array, Array, Array]:
    """The changes in the plane's heights, `room` and `parts` that change the products by `aim`."""
    wanted = aim[0] / room[0] - aim[1] / room[1]
    moves = x @ newton_step(r, (weights * wanted) @ x)
    to_room = np.outer([1, -1], weights * (wanted - moves))
    return moves, to_room, (aim - parts * to_room) / room


def _longest(values: Array, step: Array) -> float:
    """The share of a step, at most all of it, that leaves the values positive."""
    return 0.9995 / max(-float((step / values).min()), 0.9995)


def nearest_basis(x: Any, residuals: Array) -> Array | None:
    """As many independent rows as there are columns, the nearest to the plane first.

    None if the near rows do not span the columns.
    """
    width, sizes = x.shape[1], np.abs(residuals)
    order = sizes.argsort()
    typical = float(sizes[order[(len(order) + width) // 2 - 1]])
    if not typical > 0:
        return None
    own = order[:0]
    if isinstance(x, np.ndarray):
        nearest = x[order[:width]]
        if (abs(upper_factor(nearest.T).diagonal()) > _FREE * norms(nearest, axis=1)).all():
            return np.asarray(order[:width])
    else:  # A level may have no near row, so each column brings one.
        columns = x[order].tocsc()
        own = order[columns.indices[columns.indptr[:-1]]]
    for count in (width + 20, 4 * width):  # Repeated rows take up places.
        basis = _independent(x, np.union1d(order[:count], own), sizes / typical)
        if basis is not None:
            break
    return basis


def _independent(x: Any, rows: Array, distances: Array) -> Array | None:
    """Elimination with partial pivoting takes the largest rows first, so the near are enlarged."""
    width = x.shape[1]
    scales = 1 / (distances[rows] + 1e-8)
    candidates = dense(x[rows])
    packed, swaps, _ = lapack.dgetrf(candidates * scales[:, None], overwrite_a=True)
    chosen = np.arange(len(rows))
    for place, other in enumerate(swaps.tolist()):
        chosen[[place, other]] = chosen[[other, place]]
    chosen = chosen[:width]
    pivots = np.abs(packed.diagonal()) / scales[chosen]
    lengths = norms(candidates, axis=1)[chosen]
    basis: Array = rows[chosen]
    return basis if (pivots > _FREE * lengths).all() else None
