"""Least squares and damped steps from sparse cross-products, as a scattered Jacobian gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack
lazy from scipy import sparse
lazy from scipy.sparse.linalg import splu

from statreg.numerics.arrays import Array, invert_triangle
from statreg.numerics.descent import Local
from statreg.numerics.least_squares import Solution, solve
from statreg.numerics.scattered import FEW_IN_A_ROW

_LEAST_PIVOT = 4e-12  # Of unit columns: below it, rounding cannot tell one from the others.


@dataclass(slots=True)
class SparseLocal(Local):
    """A local quadratic whose `r` is the sparse cross-products, and `effects` the gradient."""

    @staticmethod
    def from_gram(value: float, gram: Any, free: Array) -> SparseLocal | None:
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
    if upper.nnz > FEW_IN_A_ROW * len(diagonal):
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
