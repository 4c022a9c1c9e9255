"""The rows of a model, as a source of blocks. Models see their data only through `Rows`."""

import abc
import functools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statreg.errors import check_memory
from statreg.formula.values import Value, take
from statreg.frame.design import Design, Variable
from statreg.frame.labels import flagged_frame, headings, unused_name
from statreg.frame.table import Table
from statreg.numerics.arrays import Array, five_numbers, scattered
from statreg.numerics.matrix import Matrix

# A block holds about this many numbers, within bounds on its rows, so that it stays in cache.
BLOCK_NUMBERS = 180_000
BLOCK_ROWS = (2048, 16384)


class Dropped(NamedTuple):
    """How many rows were left out, by reason."""

    missing: int = 0
    undefined: int = 0
    outside_subset: int = 0
    weightless: int = 0


class Undefined(NamedTuple):
    """An expression that made a NaN of values that were there: how often, and where first."""

    text: str
    rows: int
    first: str


class Block:
    """A run of rows. `weights` and `offset` are None where the model has none."""

    __slots__ = ("frame", "n", "offset", "rows", "weights", "y")

    def __init__(self, frame: Frame, start: int, stop: int) -> None:
        self.frame = frame
        self.rows = rows = slice(start, stop)
        self.n = stop - start
        self.y: Any = None if frame.y is None else frame.y[rows]
        self.weights = None if frame.weights is None else frame.weights[rows]
        self.offset = None if frame.offset is None else frame.offset[rows]

    def y_less_offset(self) -> Any:
        return self.y if self.offset is None else self.y - self.offset

    def matrix(self, design: Design | None = None) -> Matrix:
        """A fresh model matrix, in the design's working coordinates."""
        return (design or self.frame.design).fill(self.frame.values, self.rows, self.n)

    def value(self, variable: Variable) -> Value:
        return take(self.frame.values[variable], self.rows)

    def row_name(self, place: int) -> str:
        return self.frame.table.row_name(int(self.frame.positions[self.rows.start + place]))


class Rows(abc.ABC):
    """The rows that a model uses: complete, inside the subset and of positive weight."""

    n: int
    design: Design
    dropped: Dropped
    undefined: tuple[Undefined, ...]
    weighted: bool
    reader: Callable[[Any, bool, Any], Rows]

    @abc.abstractmethod
    def reduce[T](
        self, function: Callable[[Block], T], merge: Callable[[T, T], T] = operator.add
    ) -> T:
        """Map each block to a small result, and merge the results in order."""

    @abc.abstractmethod
    def reduce_and_rank[T](
        self, function: Callable[[Block], tuple[T, Array]], merge: Callable[[T, T], T]
    ) -> tuple[T, list[float]]:
        """`reduce`, and in the same pass the extremes and quartiles of a value for each row."""

    @abc.abstractmethod
    def beside(self, results: Mapping[str, Any]) -> Any:
        """The rows' own data, with Series from `per_row` added. A name in use gains a dot."""

    @abc.abstractmethod
    def per_row(
        self,
        function: Callable[[Block], Array],
        names: str | Sequence[str] | None = None,
        levels: Sequence[Any] | None = None,
        flagged: bool = False,
    ) -> Any:
        """Results under the data's labels: a Series, or a frame if there are several `names`.

        With `levels`, the function gives codes and the Series is categorical. If `flagged`, the
        frame's last column is boolean.
        """

    @abc.abstractmethod
    def sample(self, count: int) -> Frame:
        """About `count` rows spread over the data, in memory."""

    @abc.abstractmethod
    def in_memory(self) -> Frame:
        """All the rows as arrays, for work that cannot go block by block."""

    @abc.abstractmethod
    def with_design(self, design: Design) -> Rows:
        """The same rows under another design of the same variables."""

    @abc.abstractmethod
    def with_weightless(self) -> Rows:
        """These rows and those of zero weight, which get fitted values and residuals too."""

    @abc.abstractmethod
    def levels(self, variable: Variable) -> tuple[str, ...] | None:
        """A variable's levels, or None if it is not a factor."""

    def read(self, data: Any, response: bool = False, weights: Any = None) -> Rows:
        """New data, treated as these were. `per_row` on them gives NaN for an incomplete row."""
        return self.reader(data, response, weights).with_design(self.design)


@dataclass(frozen=True, eq=False)
class Frame(Rows):
    """Rows in memory. `y` holds numbers, a column for each of `cbind`'s, or a factor's codes.

    `kept` gives their positions in the table, or is None for all of them.
    """

    n: int
    table: Table
    kept: Array | None
    values: dict[Variable, Value]
    y: Array | None
    weights: Array | None
    offset: Array | None
    design: Design
    reader: Callable[[Any, bool, Any], Rows]
    dropped: Dropped = Dropped()  # noqa: RUF009
    padded: bool = False
    whole: Frame | None = None
    undefined: tuple[Undefined, ...] = ()

    def __post_init__(self) -> None:
        self.__dict__["weighted"] = self.weights is not None

    @functools.cached_property
    def positions(self) -> Array:
        return np.arange(self.n) if self.kept is None else self.kept

    @property
    def index(self) -> "pd.Index[Any]":
        """The rows' own labels."""
        labels = self.table.frame.index
        return labels if self.kept is None else labels.take(self.kept)

    def blocks(self) -> Iterator[Block]:
        size = BLOCK_NUMBERS // self.design.stored_width
        size = min(max(size, BLOCK_ROWS[0]), BLOCK_ROWS[1])
        for start in range(0, max(self.n, 1), size):
            yield Block(self, start, min(start + size, self.n))

    def block(self) -> Block:
        """All the rows as one block."""
        return Block(self, 0, self.n)

    def reduce[T](
        self, function: Callable[[Block], T], merge: Callable[[T, T], T] = operator.add
    ) -> T:
        if self.n <= BLOCK_ROWS[0]:
            return function(self.block())
        return functools.reduce(merge, map(function, self.blocks()))

    def reduce_and_rank[T](
        self, function: Callable[[Block], tuple[T, Array]], merge: Callable[[T, T], T]
    ) -> tuple[T, list[float]]:
        ranked = np.empty(self.n)

        def noted(block: Block) -> T:
            result, ranked[block.rows] = function(block)
            return result

        result = self.reduce(noted, merge)
        return result, five_numbers(ranked, overwrite=True)

    def beside(self, results: Mapping[str, Any]) -> pd.DataFrame:
        data = self.table.frame.take(self.positions)
        weights = self.with_weightless().weights
        for name, result in results.items():
            name = unused_name(name, data.columns)
            weightless = len(result) > self.n and weights is not None
            data[name] = result.array[weights != 0] if weightless else result.array
        return data

    def collect(self, function: Callable[[Block], Array]) -> Array:
        """The results for every row, as one array."""
        found = np.empty(0)
        for block in self.blocks():
            result = function(block)
            if block.n == self.n:
                return result
            if block.rows.start == 0:
                check_memory(self.n * result[0].size, f"A table of {result[0].size:,} columns")
                found = np.empty((self.n, *result.shape[1:]), result.dtype, order="F")
            found[block.rows] = result
        return found

    def per_row(
        self,
        function: Callable[[Block], Array],
        names: str | Sequence[str] | None = None,
        levels: Sequence[Any] | None = None,
        flagged: bool = False,
    ) -> Any:
        found: Any = self.collect(function)
        index = self.table.frame.index if self.padded else self.index
        if self.padded and self.kept is not None:
            found, present = (
                np.full((len(index), *found.shape[1:]), -1 if levels else np.nan),
                found,
            )
            found[self.kept] = present
        if names is not None and not isinstance(names, str):
            if flagged:
                return flagged_frame(found, index, headings(names))
            return pd.DataFrame(found, index=index, columns=headings(names), copy=False)
        if levels is not None:
            found = pd.Categorical.from_codes(found, pd.Index(levels))
        return pd.Series(found, index=index, name=names, copy=False)

    def take(self, places: Array) -> Frame:
        """Some of these rows, perhaps repeated, under the same design."""
        y, weights, offset = (take(one, places) for one in (self.y, self.weights, self.offset))
        values = {variable: take(value, places) for variable, value in self.values.items()}
        kept = places if self.kept is None else self.kept[places]
        return Frame(
            len(places), self.table, kept, values, y, weights, offset, self.design, self.reader
        )

    def sample(self, count: int) -> Frame:
        return self if count >= self.n else self.take(scattered(self.n, count))

    def in_memory(self) -> Frame:
        return self

    def with_design(self, design: Design) -> Frame:
        changed = object.__new__(type(self))  # Quicker than `replace`, and keeps what is cached.
        whole = self.whole and self.whole.with_design(design)
        changed.__dict__.update(self.__dict__, design=design, whole=whole)
        return changed

    def with_weightless(self) -> Frame:
        return self.whole or self

    def levels(self, variable: Variable) -> tuple[str, ...] | None:
        return getattr(self.values[variable], "levels", None)
