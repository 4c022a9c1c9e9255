"""A block of rows of a design matrix, in which one wide factor may stay as codes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statreg.numerics.arrays import Array


class Indicators(NamedTuple):
    """Where a run of 0/1 columns, with at most one 1 in a row, sits in the design."""

    start: int
    width: int
    after_intercept: bool

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + self.width)

    def split(self, by_column: Array) -> tuple[Array, Array]:
        """The rows of `by_column` for the dense columns, and those for each code."""
        none = np.zeros((1, *by_column.shape[1:]))
        return (
            np.delete(by_column, self.columns, axis=0),
            np.concatenate([by_column[self.columns], none]),
        )

    def join(self, dense: Array, by_code: Array) -> Array:
        """Undo `split`."""
        return np.concatenate([dense[: self.start], by_code[: self.width], dense[self.start :]])


@dataclass(slots=True)
class CrossProducts:
    """Weighted products of the dense columns and y; with indicators, their sums by code too."""

    gram: Array
    indicators: Indicators | None = None
    sums: Array | None = None
    counts: Array | None = None

    def __add__(self, other: "CrossProducts") -> "CrossProducts":
        if self.sums is None or self.counts is None:
            return CrossProducts(self.gram + other.gram)
        assert other.sums is not None and other.counts is not None
        sums, counts = self.sums + other.sums, self.counts + other.counts
        return CrossProducts(self.gram + other.gram, self.indicators, sums, counts)


class RowNorms:
    """The squared length of each row of X L, for a fixed L, without forming X L in full."""

    def __init__(self, root: Array) -> None:
        self.root = root
        self._compressed: tuple[Array, Array, Array] | None = None

    def __call__(self, x: "Matrix") -> Array:
        if x.indicators is None:
            rotated = self.root.T @ x.dense.T
            return np.asarray(np.einsum("ij,ij->j", rotated, rotated))
        if self._compressed is None:
            # Rotate L so that the dense columns reach only its first few directions.
            dense, by_code = x.indicators.split(self.root)
            basis = np.linalg.qr(dense.T)[0]
            shared = by_code @ basis
            rest = by_code - shared @ basis.T
            self._compressed = dense @ basis, shared, np.einsum("ij,ij->i", rest, rest)
        dense, shared, own = self._compressed
        rotated = x.dense @ dense + shared.take(x.codes, axis=0)
        return np.asarray(np.einsum("ij,ij->i", rotated, rotated) + own.take(x.codes))


_NO_CODES = np.empty(0, dtype=np.intp)


class Matrix:
    """Rows of a design: dense columns, and perhaps indicator columns held as one code per row.

    A code equal to the indicators' width means no 1 in that row. The buffer has a spare last
    column, so that a response can join the design without a copy.
    """

    __slots__ = ("buffer", "codes", "dense", "indicators")

    def __init__(
        self, buffer: Array, indicators: Indicators | None = None, codes: Array = _NO_CODES
    ) -> None:
        self.buffer = buffer
        self.dense = buffer[:, :-1]
        self.indicators = indicators
        self.codes = codes

    @staticmethod
    def empty(rows: int, columns: int) -> "Matrix":
        """A dense matrix for the caller to fill."""
        return Matrix(np.empty((rows, columns + 1), order="F"))

    @staticmethod
    def of(values: Array) -> "Matrix":
        """A copy of a plain array."""
        matrix = Matrix.empty(*values.shape)
        matrix.dense[:] = values
        return matrix

    def full(self) -> Array:
        """Every column, as a plain array."""
        if self.indicators is None:
            return self.dense
        by_code = self.codes == np.arange(self.indicators.width)[:, None]
        return self.indicators.join(self.dense.T, by_code).T

    def times(self, right: Array) -> Array:
        """X times a vector or a matrix."""
        product: Array
        if self.indicators is None:
            product = (right.T @ self.dense.T).T
        else:
            dense, by_code = self.indicators.split(right)
            product = self.dense @ dense + by_code.take(self.codes, axis=0)
        return product

    def transposed_times(self, vector: Array) -> Array:
        """X' times a vector."""
        product: Array = vector @ self.dense
        if self.indicators is None:
            return product
        return self.indicators.join(product, self._by_code(vector))

    def beside(self, y: Array | float) -> Array:
        """The dense columns with y as the last."""
        self.buffer[:, -1] = y
        return self.buffer

    def cross_products(self, y: Array | float, weights: Array | None) -> CrossProducts:
        """The weighted cross-products of [X y]."""
        both = self.beside(y)
        scaled = both if weights is None else both * np.sqrt(weights)[:, None]
        gram = scaled.T @ scaled
        if self.indicators is None:
            return CrossProducts(gram)
        weighted = both if weights is None else both * weights[:, None]
        sums = np.stack([self._by_code(column) for column in weighted.T], axis=1)
        return CrossProducts(gram, self.indicators, sums, self._by_code(weights))

    def _by_code(self, values: Array | None) -> Array:
        assert self.indicators is not None
        return np.bincount(self.codes, values, self.indicators.width + 1)
