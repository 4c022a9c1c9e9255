"""The grid of predictor values that marginal means are averaged over.

The grid is never formed whole for a linear predictor: each term is averaged over its own factors.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy import sparse

from statreg.analysis.traits import predictor_columns
from statreg.errors import DataError, StatregError, check_memory, listing, shown, suggestion
from statreg.fit.base import Fit
from statreg.fit.regression import Regression
from statreg.formula.parser import parse
from statreg.formula.tree import BINARY, Name, Node, is_call, names_in
from statreg.formula.values import Factor, Logical, as_factor, label, take
from statreg.frame.codes import pattern_codes
from statreg.frame.columns import columns_in, sort_key
from statreg.frame.design import Variable
from statreg.frame.recipe import WEIGHTS
from statreg.frame.rows import Frame
from statreg.numerics.arrays import Array

MOST_CELLS = 5_000_000


@dataclass(frozen=True, eq=False)
class Axis:
    """A column's `values` in the grid, and the `labels` that results show for them.

    A factor has `codes`: each fitted row's place among the values, or -1 if `at` leaves it out.
    """

    values: "pd.Series[Any]"
    labels: Any
    codes: Array | None = None

    def __len__(self) -> int:
        return len(self.values)


@dataclass(frozen=True, eq=False)
class Average:
    """Weights that take the cells of a grid `over` some axes to the means, a row for each."""

    over: list[str]
    weights: Any
    rows: Array

    def __call__(self, by_cell: Array) -> Array:
        found, sizes = self.weights @ by_cell, self.weights @ np.abs(by_cell)
        # What cancels to rounding must be zero, or it would seem to need an aliased coefficient.
        return np.asarray(np.where(np.abs(found) <= 1e-13 * sizes, 0.0, found)[self.rows])


class ReferenceGrid:
    """An axis for each column that the mean reads, and which factors are nested in which."""

    def __init__(self, fit: Fit, at: Mapping[str, Any]) -> None:
        self.frame, self.request = fit.rows.in_memory(), fit.request
        block = self.frame.block()
        self.weights = fit.observed(block)[1] if isinstance(fit, Regression) else block.weights
        self.axes = {name: self._axis(name) for name in predictor_columns(fit)}
        self.parents = self._nesting()
        for given, values in at.items():
            name = self.resolve(given)
            self.axes[name] = _axis_at(name, self.axes[name], values)

    def columns(self, nodes: Iterable[Node | None]) -> list[str]:
        return columns_in(nodes, self.request)

    def resolve(self, given: object) -> str:
        """The column that a user means by its name, or by a term such as `factor(cyl)`."""
        if given in self.axes:
            return str(given)
        for node in self.request.terms.variables:
            if node.text == given and len(names := self.columns([node])) == 1:
                return names[0]
        raise StatregError(
            f"{given!r} is not a predictor in the model's mean.{suggestion(given, self.axes)} "
            f"The predictors are: {listing(self.axes, 12) or 'none'}."
        )

    def _axis(self, name: str) -> Axis:
        frame = self.frame
        column = take(frame.table.column(name), frame.positions)
        raw = frame.table.series(name).take(frame.positions)
        key = sort_key(column)
        present = key >= 0 if isinstance(column, Factor) else key == key
        made = self._factors_made_of(name)
        if isinstance(column, Factor | Logical) or made or _has_two_values(key[present]):
            # A number is a factor through those made of it, as cut(x, 3) has three levels.
            keys = [one.codes for one in made] if made else [key]
            patterns = pattern_codes(keys, frame.n)
            first = np.unique(patterns, return_index=True)[1]
            first = first[np.argsort(keys[0][first], kind="stable")]
            place = np.argsort(patterns[first])
            values = raw.iloc[first].reset_index(drop=True)
            labels: Any = values.array
            if made and (key[first][place[patterns]] != key).any():
                labels = [",".join(one.levels[one.codes[row]] for one in made) for row in first]
            elif isinstance(column, Factor):
                labels = [column.levels[code] for code in key[first]]
            if isinstance(labels, list):
                labels = pd.Categorical(labels, pd.unique(np.array(labels, dtype=object)))
            return Axis(values, labels, place[patterns])
        mean = raw.mean() if raw.dtype.kind in "mM" else float(key[present].mean())
        values = pd.Series([mean])
        if getattr(column, "kind", "") == "dates" and raw.dtype.kind != "M":
            values = pd.Series([column.original.mean()])
        return Axis(values, values.array)

    def _factors_made_of(self, name: str) -> list[Factor]:
        """The factors that the formula makes of a column, if it uses it in no other way."""
        terms = self.request.terms
        users = [node for node in terms.variables if name in names_in(node)]
        made = [self.frame.values.get(Variable(node.text, "term")) for node in users]
        if terms.mean is not None:
            made = [self.frame.values.get(Variable(Name(name).text, "group"))]
        factors = [one for one in made if isinstance(one, Factor)]
        if not factors or any(_is_test(node) for node in users):
            return []
        if len(factors) < len(made) or any(len(self.columns([node])) > 1 for node in users):
            column = take(self.frame.table.column(name), self.frame.positions)
            return [] if any(is_call(node, "cut") for node in users) else [as_factor(column)]
        return factors

    def _nesting(self) -> dict[str, list[str]]:
        """The factors that each is nested in, by the data or by a formula such as a/b."""
        codes = {name: axis.codes for name, axis in self.axes.items() if axis.codes is not None}
        terms = [set(self.columns(term)) for term in self.request.terms.terms]
        inside = {name: {p for p, term in enumerate(terms) if name in term} for name in codes}
        uses = (self.columns([node]) for node in self.request.terms.variables)
        blended = {name for names in uses if len(names) > 1 for name in names}

        def is_nested(inner: str, outer: str) -> bool:
            if inside[inner] and inside[inner] < inside[outer] and inner not in blended:
                return not is_nested_in_data(outer, inner)
            return is_nested_in_data(inner, outer)

        def is_nested_in_data(inner: str, outer: str) -> bool:
            if len(self.axes[inner]) <= len(self.axes[outer]):
                return False
            home = np.empty(len(self.axes[inner]), dtype=np.intp)
            home[codes[inner]] = codes[outer]
            return bool((home[codes[inner]] == codes[outer]).all())

        found = {name: [one for one in codes if is_nested(name, one)] for name in codes}
        return {name: parents for name, parents in found.items() if parents}

    def with_parents(self, names: Iterable[str]) -> list[str]:
        """Some axes and all that they are nested in, the innermost first."""
        found = list(dict.fromkeys(names))
        for name in found:  # The list grows as it is read, which reaches grandparents.
            found += [one for one in self.parents.get(name, ()) if one not in found]
        homes = {one for name in found for one in self.parents.get(name, ())}
        return sorted(found, key=lambda name: (-len(self.parents.get(name, ())), name not in homes))

    def cells(self, names: Sequence[str]) -> dict[str, Array]:
        """The places along some axes of every cell that exists, the first varying fastest."""
        sizes = [len(self.axes[name]) for name in names]
        if math.prod(sizes) > MOST_CELLS:
            raise DataError(
                f"The grid of {listing(names)} has {math.prod(sizes):,} cells, past the limit of "
                f"{MOST_CELLS:,}. Fix some of them with at=."
            )
        steps, counter = np.cumprod([1, *sizes]), np.arange(math.prod(sizes))
        cells = {
            name: counter // step % size
            for name, step, size in zip(names, steps, sizes, strict=False)
        }
        for name in filter(self.parents.__contains__, names):
            exists = self._counts([name, *self.parents[name]], cells) > 0
            cells = {one: places[exists] for one, places in cells.items()}
        return cells

    def _index(self, names: Sequence[str], places: Mapping[str, Any]) -> Any:
        index = 0
        for name in reversed(names):
            index = index * len(self.axes[name]) + places[name]
        return index

    def _counts(self, names: Sequence[str], cells: Mapping[str, Array]) -> Any:
        """For each cell, the weight of the fitted rows that share its levels of some factors."""
        codes = {name: one for name in names if (one := self.axes[name].codes) is not None}
        if not codes:
            return 1.0
        shown_rows = np.all([one >= 0 for one in codes.values()], axis=0)
        size = math.prod(len(self.axes[name]) for name in codes)
        weights = None if self.weights is None else self.weights[shown_rows]
        counts = np.bincount(self._index(list(codes), codes)[shown_rows], weights, size)
        return counts[self._index(list(codes), cells)]

    def average(
        self, names: Iterable[str], means: Mapping[str, Array], count: int, weighting: str
    ) -> tuple[Average, dict[str, Array]]:
        """How to average a function of some axes to the `means`, and the cells to take it on."""
        over = self.with_parents(name for name in names if len(self.axes[name]) > 1)
        homes = self.with_parents(name for name in self.parents if name not in means)
        homes = [name for name in homes if name in means] if weighting == "proportional" else []
        over += [name for name in homes if name not in over]
        if weighting == "cells" or any(name in self.parents for name in means):
            over = self.with_parents([*over, *means])
        cells, held = self.cells(over), [name for name in over if name in means]
        size = len(cells[over[0]]) if over else 1
        weights = np.ones(size)
        averaged = [name for name in over if name not in means]
        if weighting == "equal":
            for name in filter(self.parents.__contains__, averaged):
                family = self._index(self.parents[name], cells)
                members = np.unique(family * len(self.axes[name]) + cells[name])
                weights /= np.bincount(members // len(self.axes[name]))[family]
        else:
            weights *= self._counts(over if weighting == "cells" else averaged + homes, cells)
        groups = self._index(held, cells) + np.zeros(size, dtype=np.intp)
        shape = (math.prod(len(self.axes[name]) for name in held), size)
        weights /= np.bincount(groups, weights)[groups]
        matrix = sparse.csr_array((weights, (groups, np.arange(size))), shape)
        rows = self._index(held, means) + np.zeros(count, dtype=np.intp)
        return Average(over, matrix, rows), cells

    def read(self, pieces: Sequence[tuple[Average, Mapping[str, Array]]]) -> Frame:
        """The cells of several grids, one after another, as rows of the model."""
        sizes = [average.weights.shape[1] for average, _ in pieces]
        check_memory(3 * sum(sizes) * len(self.axes), "The reference grid")
        starts = np.cumsum([0, *sizes])
        # An axis that a piece does not read still needs a value that goes with the others.
        some = {name: np.zeros(sum(sizes), dtype=np.intp) for name in self.axes}
        for (_, cells), start in zip(pieces, starts, strict=False):
            for name, places in cells.items():
                some[name][start : start + len(places)] = places
        data = {name: axis.values.array.take(some[name]) for name, axis in self.axes.items()}
        # Columns that only random effects or a dispersion read keep any value they have had.
        table, first = self.frame.table, self.frame.positions[:1].repeat(sum(sizes))
        read = self.columns(parse(one.text) for one in self.frame.values if one != WEIGHTS)
        for name in set(read) - set(data):
            data[name] = table.series(name).array.take(first)
        rows = self.frame.read(pd.DataFrame(data, index=range(sum(sizes)))).in_memory()
        if rows.n < sum(sizes):
            raise DataError("A term is undefined on the reference grid. Choose values with at=.")
        return rows

    def linear(self, means: Mapping[str, Array], count: int, weighting: str) -> tuple[Array, Array]:
        """Each mean's combination of the reported coefficients, and its offset."""
        design, offsets = replace(self.frame.design, centre=None), self.request.terms.offsets
        check_memory(4 * count * len(design.names), f"A table of {count:,} means")
        groups = [*design.terms.terms, offsets]
        pieces = [self.average(self.columns(group), means, count, weighting) for group in groups]
        rows, start = self.read(pieces), 0
        combinations, offset = np.ones((count, len(design.names))), np.zeros(count)
        for place, (average, _) in enumerate(pieces):
            size = average.weights.shape[1]
            some, start = slice(start, start + size), start + size
            if place < len(design.parts):
                check_memory(3 * size * len(design.columns[place]), "The reference grid")
                x = design.keeping([place]).fill(rows.values, some, size).full()
                combinations[:, design.columns[place]] = average(x[:, design.terms.intercept :])
            elif rows.offset is not None:
                offset = average(rows.offset[some])
        return combinations, offset


def _has_two_values(values: Array) -> bool:
    low, high = values.min(), values.max()
    return bool(low < high and ((values == low) | (values == high)).all())


def _is_test(node: Node) -> bool:
    """Whether a variable is a condition such as I(x > 3), which leaves x a covariate."""
    return is_call(node.args[0] if is_call(node, "I") else node, *BINARY, "!")


def _axis_at(name: str, axis: Axis, given: Any) -> Axis:
    values = pd.Series(list(given) if pd.api.types.is_list_like(given) else [given])
    if values.empty or (values.isna() | values.duplicated() | values.isin([-np.inf, np.inf])).any():
        raise StatregError(f"at= needs distinct values for {name}, none missing or infinite.")
    levels = [label(one) for one in axis.labels]
    wanted = [label(one) for one in values]
    if axis.codes is not None and set(wanted) <= set(levels):
        places = np.array([levels.index(one) for one in wanted])
        recoded = np.full(len(axis), -1)
        recoded[places] = np.arange(len(places))
        labels = axis.labels[places]
        if isinstance(labels, pd.Categorical):
            labels = labels.set_categories(list(labels))
        return Axis(axis.values.iloc[places], labels, recoded[axis.codes])
    kind = axis.values.dtype.kind
    try:
        if kind not in "iufmM":
            raise ValueError
        convert: Any = {"M": pd.to_datetime, "m": pd.to_timedelta}.get(kind, pd.to_numeric)
        values = convert(values)
    except TypeError, ValueError:
        known = "numbers" if axis.codes is None else f"the levels {shown(levels)}"
        raise StatregError(f"at= gives {shown(wanted)} for {name}, which takes {known}.") from None
    return Axis(values, values.array)
