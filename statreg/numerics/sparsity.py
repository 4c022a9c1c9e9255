"""The order in which to eliminate the unknowns of a sparse symmetric matrix, and where they fill.

Unknowns go in rounds, none of a round linked to another, so that a round is a few array operations
whatever its size. Those that end up linked to much of the rest form a dense core. Grouping factors
that nest leave no core to speak of; of two that cross, the smaller is the core.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import sparse

from statreg.errors import check_memory
from statreg.numerics.arrays import Array

# Costs, in units of what one more unknown adds to a core: the square of the core's size.
_ROUND_COST = 3e6
_PAIR_COST = 400.0
_MOST_PAIRS = 20_000  # For one pivot. Their positions are stored.
_BATCH_NUMBERS = 250_000
_CULPRIT = "The crossing of the grouping factors"


class Round(NamedTuple):
    """Unknowns eliminated together, and their links to later ones.

    Links are numbered from the round's first. `outer` are those to unknowns outside the core. Each
    `first` and `second` share a pivot, and update the entry at `target`.
    """

    pivots: slice
    links: slice
    owner: Array
    outer: Array
    outer_rows: Array
    first: Array
    second: Array
    target: Array
    touched: Array
    compressed: tuple[Array, Array]


class Batch(NamedTuple):
    """Some pivots' links into the core, a row for each pivot.

    If `spread` is None all rows are equally long. Otherwise they are so long that dense products
    are quicker, and the links go to those places in a matrix of `height` rows.
    """

    links: Array
    columns: Array
    height: int
    spread: Array | None


class Pattern:
    """The layout of a matrix's entries: pivots' diagonal, pivots' links, then the whole core.

    `rows` and `columns` give each off-diagonal entry once. Unknowns of one `family` are eliminated
    together where they can be. `rank` is each unknown's place in the `order` of elimination.
    """

    def __init__(self, family: Array, rows: Array, columns: Array) -> None:
        self.size = size = len(family)
        found = list(_choose_rounds(family, rows, columns)) if size**3 > _ROUND_COST else []
        self.order = self.rank = np.arange(size)
        self.keys = np.empty(0, dtype=np.intp)
        self.outside = sum(len(pivots) for pivots, _, _ in found)
        self.core = size - self.outside
        _check_core(self.core)
        self.rounds: list[Round] = []
        self.batches: list[Batch] = []
        if found:
            pivots, owners, others = map(np.concatenate, zip(*found, strict=True))
            self._lay_out(pivots, owners, others, [len(one[0]) for one in found])
        self.core_start = self.outside + len(self.keys)

    def _lay_out(self, pivots: Array, owners: Array, others: Array, counts: list[int]) -> None:
        size = self.size
        self.order = np.concatenate([pivots, np.delete(self.order, pivots)])
        self.rank = np.empty(size, dtype=np.intp)
        self.rank[self.order] = np.arange(size)
        self.keys = np.sort(self.rank[owners] * size + self.rank[others])
        owner, row = np.divmod(self.keys, size)
        starts = np.searchsorted(owner, np.arange(self.outside + 1))
        partners = np.where(row < self.outside, starts[owner + 1] - np.arange(len(row)) - 1, 0)
        check_memory(6.0 * partners.sum(), _CULPRIT)
        end = 0
        for count in counts:
            start, end = end, end + count
            links = slice(starts[start], starts[end])
            rows, own = row[links], partners[links]
            first = np.repeat(np.arange(len(rows)), own)
            second = first + 1 + _counting(own)
            target = np.searchsorted(self.keys, rows[first] * size + rows[second])
            outer = np.flatnonzero(rows < self.outside)
            touched, places = np.unique(rows, return_inverse=True)
            compressed = places, starts[start : end + 1] - starts[start]
            self.rounds.append(
                Round(
                    slice(start, end), links, owner[links] - start, outer, rows[outer],
                    first, second, target, touched, compressed,
                )
            )  # fmt: skip
        inner = np.flatnonzero(row >= self.outside)
        self.batches = list(_batches(inner, owner[inner], row[inner] - self.outside, self.core))

    def places(self, rows: Array, columns: Array) -> Array:
        """Where entries are stored, or -1. Only in the core has the mirror image its own place."""
        if not self.outside:
            return np.asarray(rows * self.size + columns)
        rows, columns = self.rank[rows], self.rank[columns]
        low, high = np.minimum(rows, columns), np.maximum(rows, columns)
        in_core = self.core_start + (rows - self.outside) * self.core + columns - self.outside
        found = np.where(low < self.outside, low, in_core)
        linked = (low < self.outside) & (low != high)
        wanted = low[linked] * self.size + high[linked]
        nearest = np.searchsorted(self.keys, wanted)
        stored = np.append(self.keys, -1)[nearest] == wanted
        found[linked] = np.where(stored, self.outside + nearest, -1)
        return found

    def zeros(self) -> Array:
        return np.zeros(self.core_start + self.core**2)

    def split(self, entries: Array) -> tuple[Array, Array, Array]:
        """Views of the diagonal, the links and the core."""
        core = entries[self.core_start :].reshape(self.core, self.core)
        return entries[: self.outside], entries[self.outside : self.core_start], core


def _check_core(core: int) -> None:
    check_memory(10 * core**2, _CULPRIT)  # A search holds three factorisations at a time.


def _counting(lengths: Array) -> Array:
    """0, 1, ... up to each length in turn."""
    return np.asarray(np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths))


def _batches(links: Array, owner: Array, columns: Array, core: int) -> Iterator[Batch]:
    lengths = np.bincount(owner)
    starts = np.cumsum(lengths) - lengths
    long = 200.0 * lengths**2 > core**2
    for length in np.unique(lengths[~long & (lengths > 0)]).tolist():
        alike, step = starts[lengths == length], _BATCH_NUMBERS // length**2 + 1
        for start in range(0, len(alike), step):
            chosen = alike[start : start + step, None] + np.arange(length)
            yield Batch(links[chosen], columns[chosen], len(chosen), None)
    pivots, step = np.flatnonzero(long), max(_BATCH_NUMBERS // max(core, 1), 512)
    for start in range(0, len(pivots), step):
        some = pivots[start : start + step]
        chosen = np.repeat(starts[some], lengths[some]) + _counting(lengths[some])
        spread = np.repeat(np.arange(len(some)), lengths[some]) * core + columns[chosen]
        yield Batch(links[chosen], columns[chosen], len(some), spread)


def _choose_rounds(
    family: Array, rows: Array, columns: Array
) -> Iterator[tuple[Array, Array, Array]]:
    """Each round's pivots, and the two ends of their links.

    The graph has a row for each unknown whose fate is open, and a column for every unknown.
    """
    size = len(family)
    ends = np.concatenate([rows, columns]), np.concatenate([columns, rows])
    graph = sparse.csr_array((np.ones(2 * len(rows), dtype=bool), ends), shape=(size, size))
    graph = graph + sparse.identity(size, dtype=bool, format="csr")
    undecided, remaining = np.arange(size), size
    shuffled = (np.arange(size) * 0.6180339887498949) % 1
    while len(undecided) * float(remaining) ** 2 > _ROUND_COST:
        degree, families = np.diff(graph.indptr), family[undecided]
        typical = np.bincount(families, degree) / np.maximum(np.bincount(families), 1)
        free = np.zeros(size, dtype=bool)
        free[undecided] = True
        for one in np.argsort(-typical)[: np.count_nonzero(typical)].tolist():
            linked = _row_counts(graph, free) - 1.0
            pairs = linked * degree
            cheap = np.zeros(size, dtype=bool)
            cheap[undecided] = free[undecided] & (pairs <= _MOST_PAIRS)
            # A costly pivot gets cheaper only as its neighbours go, so most of them must be cheap.
            stuck = (pairs > _MOST_PAIRS) & (2 * _row_counts(graph, cheap) < linked)
            costly = stuck | (_PAIR_COST * pairs > remaining**2)
            free[undecided[(families == one) & costly]] = False
        _check_core(remaining - int(free.sum()))
        # A pivot comes before all its neighbours: by its family's degree, its own, then by lot.
        turn = np.full(size, np.inf)
        standing = np.argsort(np.argsort(typical))[families] * (size + 1.0)
        turn[undecided] = standing + degree + shuffled[undecided]
        turn[~free] = np.inf
        earliest = np.minimum.reduceat(turn[graph.indices], graph.indptr[:-1])
        chosen = free[undecided] & (turn[undecided] == earliest)
        staying = free[undecided] & ~chosen
        if chosen.sum() * float(remaining) ** 2 < _ROUND_COST:
            return
        chosen &= (_row_counts(graph, free) - 1.0) * degree <= _MOST_PAIRS
        pivots, reach = undecided[chosen], graph[np.flatnonzero(chosen)]
        owners = np.repeat(pivots, degree[chosen])
        apart = owners != reach.indices
        if len(pivots):
            yield pivots, owners[apart], reach.indices[apart]
        undecided, remaining = undecided[staying], remaining - len(pivots)
        graph = graph[np.flatnonzero(staying)]
        graph = graph + graph[:, pivots] @ reach
        gone = np.zeros(size, dtype=bool)
        gone[pivots] = True
        graph.data[gone[graph.indices]] = False
        graph.eliminate_zeros()


def _row_counts(graph: Any, marked: Array) -> Array:
    """How many marked columns each row has. No row is empty, since each holds its diagonal."""
    return np.asarray(np.add.reduceat(marked[graph.indices], graph.indptr[:-1], dtype=np.intp))
