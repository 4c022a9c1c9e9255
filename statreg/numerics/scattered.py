"""Jacobians with a few entries in each row, as parameters by group give."""

import functools
from typing import Any

import numpy as np
lazy from scipy import sparse

from statreg.numerics.arrays import Array
from statreg.numerics.matrix import Matrix, RowNorms, compressed_rows
from statreg.numerics.split import Entries, Split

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

    @functools.cached_property
    def split(self) -> Split:
        """The same rows, with the columns that they all share as a dense block."""
        shared = [at for at, one in enumerate(self.columns) if not np.ndim(one)]
        buffer = np.empty((len(shared) + 1, self.values.shape[1]))
        self.values.take(shared, axis=0, out=buffer[:-1], mode="clip")
        places = np.array([*(self.columns[at] for at in shared), self.width])
        own = [
            Entries(*one) for one in zip(self.columns, self.values, strict=True) if np.ndim(one[0])
        ]
        return Split(Matrix(buffer.T), places, own)

    def times(self, right: Array) -> Array:
        return self.split.dense_times(right)

    def gram(self, y: Array, weights: Array | None) -> Any:
        """The weighted cross-products of [X y], as a sparse array."""
        narrow, shared, size = self.split.narrow, self.split.places, self.width + 1
        corner = narrow.cross_products(y, weights).gram
        pieces = [(corner.ravel(), shared.repeat(len(shared)), np.tile(shared, len(shared)))]
        if self.split.entries:
            places, values = map(np.array, zip(*self.split.entries, strict=True))
            own = compressed_rows(values, places, size, weights)
            both = narrow.beside(y)
            across = own.T @ (both if weights is None else both * np.sqrt(weights)[:, None])
            rows, at = across.nonzero()
            products, within = across[rows, at], (own.T @ own).tocoo()
            pieces += [(products, rows, shared[at]), (products, shared[at], rows)]
            pieces += [(within.data, within.row, within.col)]
        entries, *where = map(np.concatenate, zip(*pieces, strict=True))
        return sparse.csc_array((entries, tuple(where)), (size, size))


class ScatteredNorms(RowNorms):
    """Row norms that read only the entries a row has, where the matrix is scattered."""

    @functools.cached_property
    def _sparse(self) -> Any:
        """The root as a sparse array; None if it is too full, as where two groupings cross."""
        places = np.flatnonzero(self.root != 0)
        if len(places) > FEW_IN_A_ROW * len(self.root):
            return None
        rows, columns = np.divmod(places, self.root.shape[1])
        return sparse.csr_array((self.root[rows, columns], (rows, columns)), self.root.shape)

    def __call__(self, x: Matrix) -> Array:
        if not isinstance(x, Scattered):
            return super().__call__(x)
        if len(x.values) > FEW_IN_A_ROW or self._sparse is None:
            return super().__call__(x.split)
        product = x.sparse() @ self._sparse
        product.data *= product.data
        return np.asarray(product @ np.ones(product.shape[1]))
