"""A block of rows of a design matrix, in which one wide factor may stay as codes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import sparse

from statreg.numerics.arrays import Array
from statreg.numerics.gram import gram_matrix, small_products_are_quick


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

    def __add__(self, other: CrossProducts) -> CrossProducts:
        if self.sums is None or self.counts is None:
            return CrossProducts(self.gram + other.gram)
        assert other.sums is not None and other.counts is not None
        sums, counts = self.sums + other.sums, self.counts + other.counts
        return CrossProducts(self.gram + other.gram, self.indicators, sums, counts)

    def square(self) -> Array:
        """X'WX, with a row and a column for each of the design's columns."""
        gram, indicators = self.gram[:-1, :-1], self.indicators
        if indicators is None or self.sums is None or self.counts is None:
            return gram
        coded, size = indicators.columns, len(gram) + indicators.width
        others, square = np.delete(np.arange(size), coded), np.zeros((size, size))
        square[:, others] = across = indicators.join(gram, self.sums[:, :-1])
        square[others] = across.T
        np.fill_diagonal(square[coded, coded], self.counts[:-1])
        return square


class RowNorms:
    """The squared length of each row of X L, for a fixed L, without forming X L in full."""

    def __init__(self, root: Array) -> None:
        self.root = root
        self._compressed: tuple[Array, Array, Array] | None = None
        self._products: tuple[Array, Array, Array] | None = None

    def __call__(self, x: Matrix) -> Array:
        return x.squared_lengths(self)

    def compressed(self, indicators: Indicators) -> tuple[Array, Array, Array]:
        """L rotated so that the dense columns reach only its first few directions.

        These are its dense rows, its rows by code, and the squares of what those have besides.
        """
        if self._compressed is None:
            dense, coded = (
                np.delete(self.root, indicators.columns, 0),
                self.root[indicators.columns],
            )
            basis = np.linalg.qr(dense.T)[0]
            shared, own = np.zeros((len(coded) + 1, basis.shape[1])), np.zeros(len(coded) + 1)
            for start in range(0, len(coded), 64):  # In runs that stay in cache.
                run = slice(start, min(start + 64, len(coded)))
                shared[run] = coded[run] @ basis
                rest = coded[run] - shared[run] @ basis.T
                own[run] = np.einsum("ij,ij->i", rest, rest)
            self._compressed = dense @ basis, shared, own
        return self._compressed

    def products(self, indicators: Indicators | None) -> tuple[Array, Array, Array]:
        """Of L L': the block of the dense columns, theirs by code, and the diagonal by code."""
        if self._products is None:
            columns = slice(0) if indicators is None else indicators.columns
            dense, coded = np.delete(self.root, columns, 0), self.root[columns]
            square, across = np.empty((len(dense),) * 2), np.zeros((len(coded) + 1, len(dense)))
            # In a triangular root the rows after the coded ones begin with many zeros.
            for rows in (slice(columns.start or 0), slice(columns.start or 0, None)):
                used = slice(int(np.append(dense[rows].any(axis=0), True).argmax()), None)
                square[:, rows] = dense[:, used] @ dense[rows, used].T
                across[:-1, rows] = coded[:, used] @ dense[rows, used].T
            self._products = square, across, np.append(np.einsum("ij,ij->i", coded, coded), 0.0)
        return self._products


def compressed_rows(values: Array, places: Array, width: int, weights: Array | None = None) -> Any:
    """A scipy array whose row i has `values[k, i]` in the column `places[k, i]`.

    Each row is multiplied by the root of its weight, as least squares needs.
    """
    if weights is not None:
        values = values * np.sqrt(weights)
    starts = np.arange(0, values.size + 1, len(values))
    return sparse.csr_array((values.T.ravel(), places.T.ravel(), starts), (values.shape[1], width))


# Rows to multiply at a time: few where OpenBLAS has a kernel for small products, or else many.
_SHORT_RUN, _LONG_RUN = 1024, 8192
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
    def empty(rows: int, columns: int) -> Matrix:
        """A dense matrix for the caller to fill."""
        return Matrix(np.empty((rows, columns + 1), order="F"))

    @staticmethod
    def of(values: Array) -> Matrix:
        """A copy of a plain array."""
        matrix = Matrix.empty(*values.shape)
        matrix.dense[:] = values
        return matrix

    @property
    def dense_width(self) -> int:
        return int(self.dense.shape[1])

    def take(self, rows: Array) -> Matrix:
        """Some of the rows."""
        codes = _NO_CODES if self.indicators is None else self.codes[rows]
        return Matrix(self.buffer[rows], self.indicators, codes)

    def absolute(self) -> Matrix:
        """The sizes of the entries."""
        codes = _NO_CODES if self.indicators is None else self.codes
        return Matrix(np.abs(self.buffer), self.indicators, codes)

    def clear_of(self, directions: Array) -> Array:
        """Which rows have no part, beyond rounding, in any of the directions."""
        sizes = self.absolute().times(np.abs(directions))
        return np.asarray(~(np.abs(self.times(directions)) > 1e-7 * sizes).any(axis=1))

    def full(self) -> Array:
        """Every column, as a plain array."""
        if self.indicators is None:
            return self.dense
        by_code = self.codes == np.arange(self.indicators.width)[:, None]
        return self.indicators.join(self.dense.T, by_code).T

    def sparse(self, weights: Array | None = None) -> Any:
        """Every column, as a scipy array in compressed rows, times the roots of any weights."""
        width = self.dense_width + (0 if self.indicators is None else self.indicators.width)
        entries = self._entries(width)
        places = np.array([np.broadcast_to(at, len(one)) for at, one in entries])
        return compressed_rows(np.array([one for _, one in entries]), places, width, weights)

    def times(self, right: Array) -> Array:
        """X times a vector or a matrix."""
        if self.indicators is None:
            return self.dense_times(right)
        dense, by_code = self.indicators.split(right)
        product = self.dense_times(dense)
        if product.flags.c_contiguous:
            product += by_code.take(self.codes, axis=0)
        else:  # Adding across the two layouts would be several times slower.
            product += np.ascontiguousarray(by_code.T).take(self.codes, axis=1).T
        return product

    def transposed_times(self, vector: Array) -> Array:
        """X' times a vector."""
        product = self._times_dense(vector)
        if self.indicators is None:
            return product
        return self.indicators.join(product, self.by_code(vector))

    def dense_times(self, right: Array) -> Array:
        """The dense columns times a vector or a matrix."""
        product: Array = (right.T @ self.dense.T).T
        return product

    def _times_dense(self, vector: Array) -> Array:
        product: Array = vector @ self.dense
        return product

    def add_by_group(self, totals: Array, groups: Array, factors: Array) -> None:
        """Add each row, times its factor, to its group's row of `totals`."""
        starts = groups * totals.shape[1]
        for places, values in self._entries(totals.shape[1]):
            np.add.at(totals.ravel(), starts + places, factors * values)

    def _entries(self, width: int) -> list[tuple[Any, Array]]:
        """As `_by_column`, but with the indicators too, and places among all `width` columns."""
        columns, entries = np.arange(width), []
        if self.indicators is not None:
            own = self.codes < self.indicators.width
            columns = np.delete(columns, self.indicators.columns)
            entries.append((self.indicators.start + self.codes * own, 1.0 * own))
        return entries + [(columns[places], values) for places, values in self._by_column()]

    def _by_column(self) -> Iterable[tuple[Any, Array]]:
        """Values for every row, and the dense column, or each row's column, that they are in."""
        return enumerate(self.dense.T)

    def squared_lengths(self, norms: RowNorms) -> Array:
        """What `norms` gives for these rows."""
        if self.indicators is None:
            found, ones = np.empty(len(self.dense)), np.ones(norms.root.shape[1])
            run = (
                _SHORT_RUN if len(found) <= _SHORT_RUN or small_products_are_quick() else _LONG_RUN
            )
            for start in range(0, len(found), run):
                rotated = norms.root.T @ self.dense[start : start + run].T
                rotated *= rotated
                ones.dot(rotated, out=found[start : start + run])
            return found
        dense, shared, own = norms.compressed(self.indicators)
        rotated = self.dense @ dense
        rotated += shared.take(self.codes, axis=0)
        return np.asarray(np.einsum("ij,ij->i", rotated, rotated) + own.take(self.codes))

    def beside(self, y: Array | float) -> Array:
        """The dense columns with y as the last."""
        self.buffer[:, -1] = y
        return self.buffer

    def cross_products(self, y: Array | float, weights: Array | None) -> CrossProducts:
        """The weighted cross-products of [X y]."""
        both = self.beside(y)
        scaled = both if weights is None else both * np.sqrt(weights)[:, None]
        gram = gram_matrix(scaled.T)
        if self.indicators is None:
            return CrossProducts(gram)
        weighted = both if weights is None else both * weights[:, None]
        sums = np.stack([self.by_code(column) for column in weighted.T], axis=1)
        return CrossProducts(gram, self.indicators, sums, self.by_code(weights))

    def by_code(self, values: Array | None) -> Array:
        """The sum of the values, or else the number of rows, for each code."""
        assert self.indicators is not None
        return np.bincount(self.codes, values, self.indicators.width + 1)
