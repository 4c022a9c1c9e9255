"""Jacobians with a few entries in each row, as parameters by group give."""

import functools
from typing import Any

import numpy as np

from statreg.numerics.arrays import Array
from statreg.numerics.matrix import Matrix, RowNorms, compressed_rows

FEW_IN_A_ROW = 40  # With more entries than this, sparse products lose to dense ones.


class Scattered(Matrix):
    """Row i holds `values[k, i]` in `columns[k]`, which is one place or a place for each row.

    It is spread out into a dense matrix only on demand.
    """

    def __init__(self, values: Array, columns: list[Any], width: int) -> None:
        self.values, self.columns, self.width = values, columns, width
        self.indicators = None

    @functools.cached_property
    def places(self) -> Array:
        return np.array([np.broadcast_to(one, self.values.shape[1]) for one in self.columns])

    @functools.cached_property
    def buffer(self) -> Array:  # type: ignore[override]
        count = self.values.shape[1]
        buffer = np.zeros((self.width + 1, count))
        for column, values in zip(self.columns, self.values, strict=True):
            buffer[column, np.arange(count) if np.ndim(column) else slice(None)] += values
        return buffer.T

    @property
    def dense(self) -> Array:  # type: ignore[override]
        return self.buffer[:, :-1]

    def sparse(self, weights: Array | None = None) -> Any:
        return compressed_rows(self.values, self.places, self.width, weights)

    def times(self, right: Array) -> Array:
        return np.asarray(self.sparse() @ right)

    def gram(self, y: Array, weights: Array | None) -> Any:
        """The weighted cross-products of [X y], as a sparse array."""
        places = np.vstack([self.places, np.full(len(y), self.width)])
        both = compressed_rows(np.vstack([self.values, y]), places, self.width + 1, weights)
        return both.T @ both


class ScatteredNorms(RowNorms):
    """Row norms that read only the entries a row has, where the matrix is scattered."""

    @functools.cached_property
    def _sparse(self) -> Any:
        """The root as a sparse array; None if it is too full, as where two groupings cross."""
        from scipy import sparse

        places = np.flatnonzero(self.root != 0)
        if len(places) > FEW_IN_A_ROW * len(self.root):
            return None
        rows, columns = np.divmod(places, self.root.shape[1])
        return sparse.csr_array((self.root[rows, columns], (rows, columns)), self.root.shape)

    @functools.cached_property
    def _square(self) -> Array:
        return self.root @ self.root.T

    def __call__(self, x: Matrix) -> Array:
        if not isinstance(x, Scattered):
            return super().__call__(x)
        if self._sparse is not None:
            product = x.sparse() @ self._sparse
            product.data *= product.data
            return np.asarray(product @ np.ones(product.shape[1]))
        pairs = self._square[x.places[:, None], x.places]
        return np.asarray(np.einsum("in,ijn,jn->n", x.values, pairs, x.values))
