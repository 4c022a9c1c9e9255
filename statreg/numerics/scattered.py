"""Jacobians with a few entries in each row, as parameters by group give, and their steps."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from statreg.numerics.arrays import Array
from statreg.numerics.descent import Local
from statreg.numerics.matrix import Matrix, RowNorms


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

    def sparse(self, y: Array | None = None) -> Any:
        """As a scipy array, with y as one more column if it is given."""
        from scipy import sparse

        values, places = self.values, self.places
        if y is not None:
            values, places = np.vstack([values, y]), np.vstack([places, [self.width] * len(y)])
        starts = np.arange(0, values.size + 1, len(values))
        shape = values.shape[1], self.width + (y is not None)
        return sparse.csr_array((values.T.ravel(), places.T.ravel(), starts), shape)

    def times(self, right: Array) -> Array:
        return np.asarray(self.sparse() @ right)

    def gram(self, y: Array, weights: Array | None) -> Any:
        """The weighted cross-products of [X y], as a sparse array."""
        both = self.sparse(y)
        if weights is not None:
            both.data = both.data * np.repeat(np.sqrt(weights), len(self.values) + 1)
        return both.T @ both


class ScatteredNorms(RowNorms):
    """Row norms that read only the entries a row has, where the matrix is scattered."""

    @functools.cached_property
    def _square(self) -> Array:
        return self.root @ self.root.T

    def __call__(self, x: Matrix) -> Array:
        if not isinstance(x, Scattered):
            return super().__call__(x)
        pairs = self._square[x.places[:, None], x.places]
        return np.asarray(np.einsum("in,ijn,jn->n", x.values, pairs, x.values))


@dataclass(slots=True)
class SparseLocal(Local):
    """A local quadratic whose `r` is the sparse cross-products, and `effects` the gradient."""

    @staticmethod
    def from_gram(value: float, gram: Any, free: Array) -> "SparseLocal | None":
        """From the cross-products of [Jacobian, residual]. Only `free` coefficients move."""
        if not np.isfinite(value + gram.data.sum()):
            return None
        local = SparseLocal(value, _scaled(gram[:-1, :-1], 1.0 * free), free, free, 0.0, gram)
        local.effects = gram[[-1], :-1].toarray()[0] * free
        lengths = local.lengths()
        local.step = local.damped(np.where(lengths > 0, lengths, 1.0))(1e-14)
        local.decrement = abs(float(local.step @ local.effects))
        return local

    def share(self, direction: Array) -> float:
        return float((direction @ self.effects) / (direction @ (self.r @ direction)))

    def lengths(self) -> Array:
        return np.asarray(np.sqrt(self.r.diagonal()))

    def damped(self, scale: Array) -> Callable[[float], Array]:
        from scipy import sparse
        from scipy.sparse.linalg import splu

        scaled, identity = _scaled(self.r, 1 / scale), sparse.identity(len(scale), format="csc")

        def step(damping: float) -> Array:
            try:
                factor = splu((scaled + damping * identity).tocsc(), "MMD_AT_PLUS_A", 0.0)
            except RuntimeError:
                return np.full(len(scale), np.nan)
            return np.asarray(factor.solve(self.effects / scale) / scale)

        return step


def _scaled(square: Any, factors: Array) -> Any:
    """A sparse array with its rows and its columns multiplied by the factors."""
    scaled = square.tocoo(copy=True)
    scaled.data = scaled.data * factors[scaled.row] * factors[scaled.col]
    return scaled.tocsc()
