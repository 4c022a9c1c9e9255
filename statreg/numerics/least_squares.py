"""Least squares from a triangle: aliasing, coefficients and their refinement."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statreg.numerics.arrays import Array, invert_triangle, norms, solve_upper
from statreg.numerics.triangle import NEGLIGIBLE, Piece, Source, Triangle

# A column is aliased when what the earlier ones leave of it is within the rounding of the
# stored values, or negligible beside its own variation.
_ROUNDING = 1e-14
_CLEARLY_FREE = 1e-6


@dataclass(slots=True)
class Solution:
    """A least-squares solution. Aliased columns have zero `coef` and zero rows in `root`.

    `root` times its transpose is the inverse of X'WX; `r` is the triangle of the kept columns;
    `effects` is Q'y for those; `null_space` has a column for each aliased coefficient.
    """

    coef: Array
    root: Array
    r: Array
    effects: Array
    rss: float
    kept: Array
    null_space: Array

    @property
    def rank(self) -> int:
        return len(self.kept)


def solve(factor: Triangle | Array, centre: Array | None = None) -> Solution:
    """Solve for the last column of an upper triangle, finding aliased columns left to right.

    `centre` is what was subtracted from the columns, of which the first is then the intercept.
    """
    r, inverse = (factor.r, factor.inverse) if isinstance(factor, Triangle) else (factor, None)
    width = r.shape[1] - 1
    kept, null_space = np.arange(width), np.zeros((width, 0))
    if inverse is None or centre is not None:
        spreads = norms(r[:, :-1], axis=0)
        sizes = spreads if centre is None else spreads + np.abs(centre * r[0, 0])
        if len(r) < width or not (np.abs(r.diagonal()[:width]) > _CLEARLY_FREE * sizes).all():
            r, kept, null_space = _skip_aliased(r, spreads, sizes)
            inverse = None
    rank = len(kept)
    upper, effects, rest = r[:rank, :rank], r[:rank, -1], r[rank:, -1]
    root = invert_triangle(upper) if inverse is None else inverse[:-1, :-1]
    if rank < width:
        root, compact = np.zeros((width, rank)), root
        root[kept] = compact
    return Solution(root @ effects, root, upper, effects, float(rest.dot(rest)), kept, null_space)


def _skip_aliased(r: Array, spreads: Array, sizes: Array) -> tuple[Array, Array, Array]:
    """Restore the triangle while passing over each column that the earlier ones explain."""
    r, width = np.array(r), len(sizes)
    # Its unfilled part is the identity, so that solving with it needs no copy of a corner.
    upper = np.eye(min(len(r), width), order="F")
    kept: list[int] = []
    relations = []
    for column in range(width):
        rank = len(kept)
        below = r[rank : column + 1, column]
        left = float(norms(below, axis=0))
        if left <= _CLEARLY_FREE * sizes[column]:
            above = np.append(r[:rank, column], np.zeros(len(upper) - rank))
            shares = (solve_upper(upper, above) if above.any() else above)[:rank]
            rounding = _ROUNDING * (sizes[column] + np.abs(shares) @ sizes[kept])
            if left <= max(rounding, NEGLIGIBLE * spreads[column]):
                relation = np.zeros(width)
                involved = np.abs(shares) * spreads[kept] > 1e-9 * spreads[column] + 10 * rounding
                relation[kept], relation[column] = -shares * involved, 1.0
                relations.append(relation)
                continue
        if len(below) > 1:
            mirror = below / left
            mirror[0] += np.copysign(1.0, mirror[0])
            rows = r[rank : column + 1, column:]
            rows -= np.outer(mirror / abs(mirror[0]), mirror @ rows)
        upper[: rank + 1, rank] = r[: rank + 1, column]
        kept.append(column)
    rank = len(kept)
    reduced = np.zeros((len(r), rank + 1))
    reduced[:rank, :rank], reduced[:, -1] = upper[:rank, :rank], r[:, -1]
    return reduced, np.array(kept, dtype=np.intp), np.reshape(relations, (-1, width)).T


def refine(source: Source, piece: Callable[[Any], Piece], solution: Solution) -> Solution:
    """Correct an ill-conditioned solution with residuals carried in extra precision."""
    coef, root, rss = solution.coef, solution.root, solution.rss
    previous = np.inf
    for _ in range(4):

        def gradient(block: Any, coef: Array = coef) -> Array:
            x, y, weights, _ = piece(block)
            columns, factors = [x.dense, y], np.append(-coef, 1.0)
            if x.indicators is not None:  # Each row's own level enters as one more column.
                dense, by_code = x.indicators.split(-coef)
                columns, factors = [*columns, by_code.take(x.codes)], np.append(dense, [1.0, 1.0])
            high, low = _exact_product(np.column_stack(columns), factors)
            residual = high + low
            carried = residual - high
            low = (high - (residual - carried)) + (low - carried)
            weighted, low = (residual, low) if weights is None else weights * [residual, low]
            high, rest = _exact_product(x.dense.T, weighted)
            if x.indicators is not None:
                leading = _leading(weighted[None], 51 - len(weighted).bit_length())[0]
                high = x.indicators.join(high, x.by_code(leading))
                rest = x.indicators.join(rest, x.by_code(weighted - leading))
            return np.append(high + (rest + x.transposed_times(low)), weighted @ residual)

        sums = source.reduce(gradient)
        effects = sums[:-1] @ root
        size = float(effects @ effects)
        if not size < previous:
            break
        step = root @ effects
        coef, rss, previous = coef + step, max(float(sums[-1]) - size, 0.0), size
        if (np.abs(step) <= 1e-10 * np.abs(coef)).all():
            break
    return replace(solution, coef=coef, rss=rss)


def _leading(rows: Array, bits: int) -> Array:
    """The values rounded to the first few bits of the largest in their row."""
    largest = np.maximum(rows.max(axis=1, initial=0), -rows.min(axis=1, initial=0))
    rounder = np.ldexp(1.5, np.frexp(largest)[1] + 52 - bits)[:, None]
    leading: Array = rows + rounder
    leading -= rounder
    return leading


def _exact_product(matrix: Array, vector: Array) -> tuple[Array, Array]:
    """A product as an exact leading part and a remainder about a million times smaller.

    Both factors are cut to so few bits that their products add up without rounding.
    """
    fractions, exponents = np.frexp(vector)
    scaled = matrix * np.ldexp(1.0 * (vector != 0), exponents)
    bits = (52 - len(vector).bit_length()) // 2
    leading = _leading(scaled, bits)
    scaled -= leading
    coarse = np.round(fractions * 2.0**bits) / 2.0**bits
    return leading @ coarse, leading @ (fractions - coarse) + scaled @ fractions
