"""Orthonormal coordinates for a class's columns, and the way into them from the design's."""

from dataclasses import dataclass, replace

import numpy as np

from statreg.numerics.arrays import Array, invert_triangle, norms, upper_factor
from statreg.numerics.arrow import Arrow
from statreg.numerics.curvature import Information
from statreg.numerics.least_squares import Solution
from statreg.numerics.matrix import Indicators
from statreg.numerics.solutions import suits_cross_products

_WIDE = 32


@dataclass(frozen=True, eq=False)
class Whitening:
    """The root that makes the design's columns orthonormal, to apply to their sums.

    On wide columns that costs far less than making every row orthonormal. `columns` are the root's
    at `places`. Its others, for indicators, have only an entry on the diagonal, in `scales`.
    """

    columns: Array
    places: Array
    scales: Array | None = None

    def times(self, right: Array) -> Array:
        """The root times a matrix."""
        if self.scales is None:
            return np.asarray(self.columns @ right)
        found: Array = self.columns @ right[self.places]
        found += self.scales[:, None] * right
        return found

    def transposed_times(self, right: Array) -> Array:
        if self.scales is None:
            return np.asarray(self.columns.T @ right)
        found: Array = self.scales[:, None] * right
        found[self.places] = self.columns.T @ right
        return found

    def __call__(self, square: Information) -> Information:
        """From cross-products of the design's columns to those of the orthonormal ones."""
        if not isinstance(square, Arrow):
            return self.transposed_times(self.transposed_times(square).T)
        found = self.transposed_times(square @ self.columns)
        if self.scales is None:
            return found
        blocks = square.blocks * self.scales[square.coded, None] ** 2
        return Arrow(square.coded, square.others, blocks, *square.split(found))


def with_whitening(
    basis: Solution, indicators: Indicators | None
) -> tuple[Solution, Whitening | None]:
    """A basis that suits a `Whitening`, if the columns are many and their products accurate."""
    if basis.rank < _WIDE or not suits_cross_products(basis):
        return basis, None
    if indicators is None or basis.rank < len(basis.root):
        return basis, Whitening(basis.root, np.arange(basis.rank))
    # The indicators are orthogonal already, so the other columns are made orthogonal to them.
    coded, dense = indicators.columns, np.delete(np.arange(basis.rank), indicators.columns)
    scales = 1 / norms(basis.r, axis=0)
    means = basis.r[:, coded].T @ basis.r[:, dense] * scales[coded, None] ** 2
    within = invert_triangle(upper_factor(basis.r[:, dense] - basis.r[:, coded] @ means))
    scales[dense], columns = 0.0, indicators.join(within, -means @ within)
    root = np.diag(scales)
    root[:, dense] = columns
    return replace(basis, root=root), Whitening(columns, dense, scales)
