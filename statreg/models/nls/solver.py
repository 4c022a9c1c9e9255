"""Levenberg-Marquardt on a curve's symbolic Jacobian."""

import functools

import numpy as np

from statreg.frame.curve import Curve
from statreg.frame.rows import Block, Rows
from statreg.numerics.arrays import Array
from statreg.numerics.descent import Damping, Descent, Local, descend
from statreg.numerics.triangle import Piece, triangle

_WARM_START_ROWS = 16_000


def weighted_squares(values: Array, weights: Array | None) -> float:
    return float(values @ (values if weights is None else values * weights))


def _objective(curve: Curve, rows: Rows, coef: Array) -> Local | None:
    def piece(block: Block) -> Piece:
        mean, jacobian = curve.value_and_jacobian(coef, block)
        residuals = block.y - mean
        return Piece(jacobian, residuals, block.weights, weighted_squares(residuals, block.weights))

    factor = triangle(rows, piece)
    return Local.from_triangle(factor.totals, factor)


def polish(curve: Curve, rows: Rows, start: Array, most_iterations: int = 500) -> Descent | None:
    """Descend from a start; on large data, first on a sample. None if undefined at the start."""
    if rows.n > 4 * _WARM_START_ROWS:
        rough = polish(curve, rows.sample(_WARM_START_ROWS), start, most_iterations)
        start = rough.point if rough is not None and rough.converged else start
    size = rows.reduce(lambda block: weighted_squares(block.y, block.weights))
    return descend(
        functools.partial(_objective, curve, rows),
        np.asarray(start, dtype=float),
        Damping(),
        floor=1e-17 * size,
        most_iterations=most_iterations,
    )
