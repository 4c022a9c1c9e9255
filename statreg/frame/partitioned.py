"""A model's rows in a Dask frame. Each partition becomes a `Frame`, and is reduced as one."""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statreg.errors import StatregError
from statreg.formula.memory import Memory
from statreg.frame.design import Design, Variable
from statreg.frame.passes import Passes, portable
from statreg.frame.pooling import Guesses, GuessingMemory, settle
from statreg.frame.rows import Block, Dropped, Frame, Rows, Undefined
from statreg.frame.table import PartitionedTable, Table
from statreg.numerics.arrays import Array, scattered
from statreg.numerics.ranking import Sieve, quartile_windows

Builder = Callable[[Memory, Table], Frame]

_SAMPLE_ROWS = 70_000


class _Survey(NamedTuple):
    """What a partition reports. It may have failed only because a guess was wrong."""

    guesses: Guesses
    failure: StatregError | None = None
    n: int = 0
    dropped: Dropped = Dropped()
    undefined: tuple[Undefined, ...] = ()
    sample: Any = None
    y_size: float = 0.0


def _survey(build: Builder, known: Memory, most: int, partition: pd.DataFrame) -> _Survey | None:
    if not len(partition):
        return None
    memory = GuessingMemory(dict(known.facts))
    try:
        frame = build(memory, Table(partition.copy(deep=False)))
    except StatregError as failure:
        return _Survey(memory.guesses, failure)
    sample = partition.take(frame.positions[scattered(frame.n, most)])
    size = 0.0 if frame.y is None else np.abs(frame.y).max(initial=0)
    return _Survey(memory.guesses, None, frame.n, frame.dropped, frame.undefined, sample, size)


def _even_sample(surveys: Sequence[_Survey], empty: pd.DataFrame) -> pd.DataFrame:
    """The partitions' samples, thinned to one rate."""
    filled = [one for one in surveys if one.n]
    rate = min((len(one.sample) / one.n for one in filled), default=1)
    parts = [
        one.sample.take(scattered(len(one.sample), int(np.ceil(rate * one.n)))) for one in filled
    ]
    return pd.concat(parts) if parts else empty


def learn_partitions(
    table: PartitionedTable, columns: Sequence[str], build: Builder, memory: Memory
) -> PartitionedRows:
    """Fill `memory` by passes over the partitions, and count and sample the rows."""
    passes = Passes(table.select(columns))
    most = max(_SAMPLE_ROWS // passes.source.npartitions, 500)
    while True:
        surveys = [one for one in passes(functools.partial(_survey, build, memory, most)) if one]
        known = len(memory.facts)
        right = settle(memory, [one.guesses for one in surveys])
        failures = [one.failure for one in surveys if one.failure]
        if failures and (right or len(memory.facts) == known):
            raise failures[0]
        if right:
            break
    undefined: dict[str, Undefined] = {}
    for one in (one for survey in surveys for one in survey.undefined):
        first = undefined.get(one.text, one._replace(rows=0))
        undefined[one.text] = first._replace(rows=first.rows + one.rows)
    sample = build(memory, Table(_even_sample(surveys, table.empty)))
    return PartitionedRows(
        sum(one.n for one in surveys),
        sample.design,
        Dropped(*map(sum, zip(*(one.dropped for one in surveys), strict=True))),
        tuple(undefined.values()),
        sample.weighted,
        table,
        passes,
        functools.partial(build, memory),
        sample.reader,
        {variable: sample.levels(variable) for variable in sample.values},
        np.array([one.y_size for one in surveys]),
        _Local(sample),
    )


class _Local:
    """Holds the sample on the machine that asked for the fit; workers have no use for it."""

    def __init__(self, sample: Frame | None = None) -> None:
        self.sample = sample

    def __reduce__(self) -> tuple[Any, ...]:
        return _Local, ()


@dataclass(frozen=True, eq=False)
class PartitionedRows(Rows):
    """Rows that stay in their partitions. Results for each row are lazy Dask collections."""

    n: int
    design: Design
    dropped: Dropped
    undefined: tuple[Undefined, ...]
    weighted: bool
    table: PartitionedTable
    passes: Passes
    build: Callable[[Table], Frame]
    reader: Callable[[Any, bool, Any], Rows]
    known_levels: dict[Variable, tuple[str, ...] | None]
    y_sizes: Array  # The largest response in each partition.
    local: _Local = field(default_factory=_Local)
    padded: bool = False
    weightless: bool = False

    def _frame(self, partition: pd.DataFrame) -> Frame:
        if not len(partition):  # An empty partition's dtypes mean nothing.
            partition = self.table.empty[partition.columns]
        frame = self.build(Table(partition.copy(deep=False))).with_design(self.design)
        return replace(frame.with_weightless() if self.weightless else frame, padded=self.padded)

    def reduce[T](
        self, function: Callable[[Block], T], merge: Callable[[T, T], T] = operator.add
    ) -> T:
        def reduced(partition: pd.DataFrame) -> list[T]:
            frame = self._frame(partition)
            return [frame.reduce(function, merge)] if frame.n else []

        results = [result for found in self.passes(reduced) for result in found]
        return functools.reduce(merge, results) if results else self.sample(0).reduce(function)

    def reduce_and_rank[T](
        self, function: Callable[[Block], tuple[T, Array]], merge: Callable[[T, T], T]
    ) -> tuple[T, list[float]]:
        sample = self._held(1).with_design(self.design).collect(lambda block: function(block)[1])
        widths = 5.0
        while True:
            windows = quartile_windows(sample, widths)

            def sifted(block: Block, windows: Array = windows) -> tuple[T, Sieve]:
                result, values = function(block)
                return result, Sieve.of(values, windows)

            result, sieve = self.reduce(sifted, lambda a, b: (merge(a[0], b[0]), a[1].merge(b[1])))
            found = sieve.five_numbers()
            if found is not None or np.isinf(windows).all():
                return result, found or [np.nan] * 5
            widths *= 5

    def per_row(
        self,
        function: Callable[[Block], Array],
        names: str | Sequence[str] | None = None,
        levels: Sequence[Any] | None = None,
        flagged: bool = False,
    ) -> Any:
        def results(partition: pd.DataFrame) -> Any:
            return self._frame(partition).per_row(function, names, levels, flagged)

        empty = self.sample(1).per_row(function, names, levels, flagged).iloc[:0]
        return self.passes.source.map_partitions(portable(results), meta=empty)

    def beside(self, results: Mapping[str, Any]) -> Any:
        names = list(results)

        def joined(partition: pd.DataFrame, *columns: Any) -> Any:
            return self._frame(partition).beside(dict(zip(names, columns, strict=True)))

        empty = joined(self.table.empty, *(one._meta for one in results.values()))
        return self.table.source.map_partitions(portable(joined), *results.values(), meta=empty)

    def sample(self, count: int) -> Frame:
        return self._held(count).sample(count).with_design(self.design)

    def _held(self, count: int) -> Frame:
        """The sample in memory, drawn anew if it has fewer than `count` rows."""
        held = self.local.sample
        if held is None or held.n < min(count, self.n):
            share = max(count, min(_SAMPLE_ROWS, self.n)) / max(self.n, 1)

            def some(partition: pd.DataFrame) -> pd.DataFrame:
                frame = self._frame(partition)
                kept = scattered(frame.n, int(np.ceil(share * frame.n)))
                return partition.take(frame.positions[kept])

            parts = [part for part in self.passes(some) if len(part)]
            held = self.local.sample = self.build(Table(pd.concat(parts or [self.table.empty])))
        return held

    def in_memory(self) -> Frame:
        frame = self.build(self.table).with_design(self.design)
        return frame.with_weightless() if self.weightless else frame

    def with_design(self, design: Design) -> PartitionedRows:
        return replace(self, design=design)

    def with_weightless(self) -> PartitionedRows:
        return replace(self, weightless=True)

    def levels(self, variable: Variable) -> tuple[str, ...] | None:
        return self.known_levels[variable]
