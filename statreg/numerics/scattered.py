"""Jacobians with a few entries in each row, as parameters by group give, and their steps."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack

from statreg.numerics.arrays import Array, invert_triangle
from statreg.numerics.descent import Local
from statreg.numerics.least_squares import Solution, solve
from statreg.numerics.matrix import Matrix, RowNorms, compressed_rows

_FEW_IN_A_ROW = 40
_LEAST_PIVOT = 4e-12  # Of unit columns: below it, rounding cannot tell one from the others.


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
        if len(places) > _FEW_IN_A_ROW * len(self.root):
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


@dataclass(slots=True)
class SparseLocal(Local):
    """A local quadratic whose `r` is the sparse cross-products, and `effects` the gradient."""

    @staticmethod
    def from_gram(value: float, gram: Any, free: Array) -> "SparseLocal | None":
        """From the cross-products of [Jacobian, residual]. Only `free` coefficients move."""
        if not np.isfinite(value + gram.data.sum()):
            return None
        local = SparseLocal(value, _scaled(gram[:-1, :-1], 1.0 * free), free, free, 0.0, gram)
        local.effects = (gram @ np.append(np.zeros(len(free)), 1.0))[:-1] * free
        lengths = local.lengths()
        local.step = local.damped(np.where(lengths > 0, lengths, 1.0))(1e-14)
        local.decrement = abs(float(local.step @ local.effects))
        return local

    def share(self, direction: Array) -> float:
        return float((direction @ self.effects) / (direction @ (self.r @ direction)))

    def lengths(self) -> Array:
        return np.asarray(np.sqrt(self.r.diagonal()))

    def damped(self, scale: Array) -> Callable[[float], Array]:
        scaled = _scaled(self.r, 1 / scale)

        def step(damping: float) -> Array:
            if (factor := _factor(scaled, damping)) is None:
                return np.full(len(scale), np.nan)
            return np.asarray(factor.solve(self.effects / scale) / scale)

        return step


def _factor(square: Any, ridge: float) -> Any:
    """SuperLU's factors of a symmetric sparse array, in an order that keeps them sparse."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    ridged = (square + ridge * sparse.identity(square.shape[0], format="csc")).tocsc()
    try:
        return splu(ridged, "COLAMD", 0.0, options={"SymmetricMode": True})
    except RuntimeError:
        return None


def solve_gram(gram: Any, dropped: Sequence[int]) -> Solution:
    """Least squares from the sparse cross-products of [X y], without the `dropped` columns.

    Where no column is aliased the factors stay sparse, and `r` is then a triangle only in the
    order of elimination.
    """
    from scipy import sparse

    sizes = np.sqrt(gram.diagonal())
    sizes[list(dropped)] = 0.0
    used = sizes > 0
    scaled = _scaled(gram, np.where(used, 1 / sizes, 0.0))
    kept = np.flatnonzero(used[:-1])
    factor = _factor(scaled[kept][:, kept], 2e-15) if len(kept) else None
    if factor is None or not factor.U.diagonal().min() > _LEAST_PIVOT:
        return solve(_dense_triangle(scaled.toarray()) * sizes)
    order, upper = np.argsort(factor.perm_c), sparse.csr_array(factor.U)
    roots = np.sqrt(upper.diagonal())
    upper = upper.tocoo()
    upper.data = upper.data / roots[upper.row]
    inverse = _inverse_upper(upper, roots)
    columns = kept[order]
    r, root = np.zeros((len(kept), len(kept))), np.zeros((len(sizes) - 1, len(kept)))
    r[upper.row, order[upper.col]] = upper.data * sizes[columns[upper.col]]
    root[columns[inverse.row], inverse.col] = inverse.data / sizes[columns[inverse.row]]
    effects = inverse.T @ (scaled @ np.append(np.zeros(len(root)), sizes[-1]))[columns]
    coef, null_space = np.zeros(len(root)), np.zeros((len(root), len(root) - len(kept)))
    coef[columns] = inverse @ effects / sizes[columns]
    null_space[~used[:-1], np.arange(null_space.shape[1])] = 1.0
    rss = max(float(sizes[-1] ** 2 - effects @ effects), 0.0)
    return Solution(coef, root, r, effects, rss, kept, null_space)


def _inverse_upper(upper: Any, diagonal: Array) -> Any:
    """The inverse of a sparse triangle, as a series that soon ends if few columns chain up."""
    from scipy import sparse

    if upper.nnz > _FEW_IN_A_ROW * len(diagonal):
        return sparse.coo_array(invert_triangle(upper.toarray()))
    scale = sparse.diags(1 / diagonal)
    inverse, power = sparse.csr_matrix(scale), sparse.csr_matrix(-scale @ sparse.triu(upper, 1))
    while power.nnz:
        inverse, power = inverse + power @ inverse, power @ power
    return inverse.tocoo()


def _dense_triangle(square: Array) -> Array:
    """R of unit columns. One that rounding cannot tell from others is made exactly aliased."""
    np.einsum("ii->i", square)[:] += 2e-15
    r, failed = lapack.dpotrf(square, overwrite_a=False)
    while failed:
        np.einsum("ii->i", square)[failed - 1] += 1e-13 + 10 * abs(r[failed - 1, failed - 1])
        r, failed = lapack.dpotrf(square)
    r[np.flatnonzero(r.diagonal()[:-1] ** 2 < _LEAST_PIVOT)] = 0.0
    return np.asarray(r)


def _scaled(square: Any, factors: Array) -> Any:
    """A sparse array with its rows and its columns multiplied by the factors."""
    scaled = square.tocoo(copy=True)
    scaled.data = scaled.data * factors[scaled.row] * factors[scaled.col]
    return scaled.tocsc()
