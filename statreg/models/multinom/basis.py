"""Orthonormal coordinates for a class's columns, and the way into them from the design's."""

from dataclasses import dataclass, replace

import numpy as np

from statreg.numerics.arrays import Array, invert_triangle, norms, upper_factor
from statreg.numerics.least_squares import Solution
from statreg.numerics.matrix import Indicators

_WIDE = 32
_MOST_INFLATION = 1e6


@dataclass(frozen=True, eq=False)
class Whitening:
    """Takes cross-products of the design's columns to those of the orthonormal ones.

    On wide columns this costs far less than making every row orthonormal. The root's columns for
    the indicators have one entry each.
    """

    root: Array
    indicators: Indicators | None

    def __call__(self, square: Array) -> Array:
        return self._rows(self._rows(square).T)

    def _rows(self, matrix: Array) -> Array:
        if self.indicators is None:
            return np.asarray(self.root.T @ matrix)
        dense = np.delete(np.arange(len(self.root)), self.indicators.columns)
        found: Array = matrix * self.root.diagonal()[:, None]
        found[dense] = self.root[:, dense].T @ matrix
        return found


def with_whitening(
    basis: Solution, indicators: Indicators | None
) -> tuple[Solution, Whitening | None]:
    """A basis that suits a `Whitening`, if the columns are many and their products accurate."""
    if basis.rank < _WIDE:
        return basis, None
    lengths = norms(basis.r, axis=0)
    inflation = (norms(basis.root, axis=1)[basis.kept] * lengths).max() ** 2
    if not (inflation < _MOST_INFLATION and 1e-100 < lengths.min() <= lengths.max() < 1e100):
        return basis, None
    if indicators is None or basis.rank < len(basis.root):
        return basis, Whitening(basis.root, None)
    # The indicators are orthogonal already, so the other columns are made orthogonal to them.
    coded, dense = indicators.columns, np.delete(np.arange(basis.rank), indicators.columns)
    means = basis.r[:, coded].T @ basis.r[:, dense] / lengths[coded, None] ** 2
    within = invert_triangle(upper_factor(basis.r[:, dense] - basis.r[:, coded] @ means))
    root = np.diag(1 / lengths)
    root[:, dense] = indicators.join(within, -means @ within)
    return replace(basis, root=root), Whitening(root, indicators)
