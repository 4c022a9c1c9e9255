"""A block of a design in which further wide terms stay as one entry for each row."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from statreg.numerics.arrays import Array
from statreg.numerics.matrix import CrossProducts, Matrix, RowNorms

# A sum of squares that cancels to less than this share of its terms is found the long way.
_LEAST_SHARE = 5e-3


class Entries(NamedTuple):
    """One term's value in each row, and the place of its column among the dense ones."""

    places: Array
    values: Array


class Split(Matrix):
    """Dense columns that are stored in two parts, and put together only on demand.

    `narrow` has the columns at `places`, of which the last is the spare one, and the indicators.
    The rest are zero but for `entries`, as with a second factor or a slope for each level.
    """

    def __init__(self, narrow: Matrix, places: Array, entries: list[Entries]) -> None:
        self.narrow, self.places, self.entries = Matrix(narrow.buffer), places, entries
        self.indicators, self.codes = narrow.indicators, narrow.codes
        self.width = int(places[-1])

    @functools.cached_property
    def buffer(self) -> Array:  # type: ignore[override]
        rows = np.arange(len(self.narrow.buffer))
        buffer = np.zeros((len(rows), self.width + 1), order="F")
        buffer[:, self.places[:-1]] = self.narrow.dense
        for places, values in self.entries:
            buffer[rows, places] = values
        return buffer

    @property
    def dense(self) -> Array:  # type: ignore[override]
        return self.buffer[:, :-1]

    @property
    def dense_width(self) -> int:
        return self.width

    def take(self, rows: Array) -> Split:
        codes = self.codes if self.indicators is None else self.codes[rows]
        entries = [Entries(places[rows], values[rows]) for places, values in self.entries]
        return Split(Matrix(self.narrow.buffer[rows], self.indicators, codes), self.places, entries)

    def absolute(self) -> Split:
        entries = [Entries(places, np.abs(values)) for places, values in self.entries]
        narrow = Matrix(self.narrow.absolute().buffer, self.indicators, self.codes)
        return Split(narrow, self.places, entries)

    def dense_times(self, right: Array) -> Array:
        product: Array = self.narrow.dense @ right[self.places[:-1]]
        for places, values in self.entries:
            own = right.take(places, axis=0)
            own *= values if own.ndim == 1 else values[:, None]
            product += own
        return product

    def _times_dense(self, vector: Array) -> Array:
        product = np.zeros(self.width)
        product[self.places[:-1]] = self.narrow.transposed_times(vector)
        for places, values in self.entries:
            product += np.bincount(places, values * vector, self.width)
        return product

    def _by_column(self) -> Iterable[tuple[Any, Array]]:
        return [*zip(self.places, self.narrow.dense.T, strict=False), *self.entries]

    def cross_products(self, y: Array | float, weights: Array | None) -> CrossProducts:
        size = self.width + 1
        narrow = Matrix(self.narrow.buffer, self.indicators, self.codes).cross_products(y, weights)
        gram, sums = np.zeros((size, size)), None
        gram[np.ix_(self.places, self.places)] = narrow.gram
        if narrow.sums is not None:
            sums = np.zeros((len(narrow.sums), size))
            sums[:, self.places] = narrow.sums
        for at, (places, values) in enumerate(self.entries):
            weighted = values if weights is None else values * weights
            across = np.array(
                [np.bincount(places, weighted * one, size) for one in self.narrow.buffer.T]
            )
            gram[self.places] += across
            gram[:, self.places] += across.T
            gram.ravel()[:: size + 1] += np.bincount(places, weighted * values, size)
            for other in self.entries[:at]:
                products = weighted * other.values
                np.add.at(gram.ravel(), places * size + other.places, products)
                np.add.at(gram.ravel(), other.places * size + places, products)
            if sums is not None:
                np.add.at(sums.ravel(), self.codes * size + places, weighted)
        return CrossProducts(gram, self.indicators, sums, narrow.counts)

    def squared_lengths(self, norms: RowNorms) -> Array:
        """From the products of the root's rows, of which each row here needs only a few."""
        square, coded, own = norms.products(self.indicators)
        x, kept = self.narrow.dense, self.places[:-1]
        pulls = (square[np.ix_(kept, kept)] @ x.T).T
        found, sizes = np.zeros(len(x)), (x * x) @ square.diagonal()[kept]
        if self.indicators is not None:
            pulls += 2 * coded[:, kept].take(self.codes, axis=0)
            found += own.take(self.codes)
            sizes += found
        for at, (places, values) in enumerate(self.entries):
            pulls += square[:, kept].take(places, axis=0) * (2 * values)[:, None]
            alone = values * values * square.diagonal().take(places)
            found += alone
            sizes += alone
            if self.indicators is not None:
                found += 2 * values * coded[self.codes, places]
            for other in self.entries[:at]:
                found += 2 * values * other.values * square[places, other.places]
        found += np.einsum("ij,ij->i", pulls, x)
        doubtful = np.flatnonzero(~(found >= _LEAST_SHARE * sizes))
        for start in range(0, len(doubtful), 2048):
            rows = doubtful[start : start + 2048]
            rotated = self.take(rows).times(norms.root)
            found[rows] = np.einsum("ij,ij->i", rotated, rotated)
        return found
