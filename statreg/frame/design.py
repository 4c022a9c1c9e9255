"""A model matrix's columns, and the filling of its rows."""

import functools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from statreg.formula.contrasts import Coding
from statreg.formula.terms import Terms
from statreg.formula.values import Basis, Value
from statreg.numerics.arrays import Array
from statreg.numerics.matrix import Indicators, Matrix
from statreg.numerics.split import Entries, Split

INTERCEPT = "(Intercept)"
_WIDE_FACTOR = 12
_WIDE_TERM = 20

Role = Literal["term", "number", "group", "input", "branch", "present", "column", "response"]


class Variable(NamedTuple):
    """An expression that a model needs for each row, and in what form.

    term: finite numbers, a basis or a factor. number: finite numbers. group: a factor, whatever
    it holds. input: numbers or a constant, perhaps infinite. branch: the same, perhaps NaN.
    present: only not missing. column: the same, and finite.
    response: whatever it is, finite if numeric.
    """

    text: str
    role: Role


@dataclass(frozen=True, eq=False)
class Part:
    """One term's columns: the product of its variables, the first varying fastest."""

    variables: tuple[tuple[Variable, Coding | None], ...]
    names: tuple[str, ...]

    @property
    def has_one_entry(self) -> bool:
        """Whether it is made of indicators and plain numbers, so that a row fills one column."""
        codings = [code for _, code in self.variables if code is not None]
        width = math.prod(len(code.suffixes) for code in codings)
        return width == len(self.names) and all(code.kept is not None for code in codings)


@dataclass(frozen=True, eq=False)
class Design:
    """A model matrix's columns.

    Blocks come with `centre` subtracted, which is not zero only for a column far from zero beside
    an intercept. Models solve in those working coordinates; `uncentre` converts the coefficients.
    """

    terms: Terms
    parts: tuple[Part, ...]
    centre: Array | None = None

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        names = (name for part in self.parts for name in part.names)
        return (INTERCEPT,) * self.terms.intercept + tuple(names)

    @functools.cached_property
    def columns(self) -> tuple[range, ...]:
        """The columns of each term."""
        ends = np.cumsum([self.terms.intercept, *(len(part.names) for part in self.parts)]).tolist()
        return tuple(map(range, ends, ends[1:], strict=False))

    @functools.cached_property
    def _coded(self) -> tuple[Part, Indicators, Array] | None:
        """The widest term that is a factor's indicators, if it is wide enough to stay as codes."""
        place = max(
            (
                place
                for place, part in enumerate(self.parts)
                if len(part.names) >= _WIDE_FACTOR and len(part.variables) == 1
                if part.variables[0][1] is not None and part.variables[0][1].kept is not None
            ),
            key=lambda place: len(self.parts[place].names),
            default=None,
        )
        if place is None:
            return None
        part, width = self.parts[place], len(self.parts[place].names)
        column_of = _column_of(part.variables[0][1])  # type: ignore[arg-type]
        return part, Indicators(self.columns[place].start, width, self.terms.intercept), column_of

    @functools.cached_property
    def _stored(self) -> tuple[list[Part], dict[Part, int], Array]:
        """The terms that are filled in full; where among the dense columns each of the other
        wide ones starts; and the places there of the former's columns and of the spare one."""
        filled, starts, places = [], {}, [0] * self.terms.intercept
        start = len(places)
        for part in self.parts:
            if self._coded is not None and part is self._coded[0]:
                continue
            if len(part.names) >= _WIDE_TERM and part.has_one_entry:
                starts[part] = start
            else:
                filled.append(part)
                places += range(start, start + len(part.names))
            start += len(part.names)
        return filled, starts, np.array([*places, start])

    @property
    def stored_width(self) -> int:
        """The numbers that a block keeps for each row."""
        return len(self._stored[2]) + 2 * len(self._stored[1])

    @property
    def indicators(self) -> Indicators | None:
        return None if self._coded is None else self._coded[1]

    @property
    def dense_width(self) -> int:
        return len(self.names) - (self._coded[1].width if self._coded else 0)

    def fill(self, values: Mapping[Variable, Value], rows: slice | Array, count: int) -> Matrix:
        """The matrix of `count` rows of the variables."""
        coded, (filled, starts, places) = self._coded, self._stored
        buffer = np.empty((len(places), count))
        start = int(self.terms.intercept)
        buffer[:start] = 1.0
        for part in filled:
            end = start + len(part.names)
            buffer[start:end] = _product(part, values, rows)
            start = end
        if self.centre is not None:
            centre = self.centre if coded is None else coded[1].split(self.centre)[0]
            centre = centre[places[:-1]] if starts else centre
            for column in centre.nonzero()[0].tolist():
                buffer[column] -= centre[column]
        if coded is None:
            matrix = Matrix(buffer.T)
        else:
            codes = values[coded[0].variables[0][0]].codes[rows]
            matrix = Matrix(buffer.T, coded[1], coded[2].take(codes))
        if not starts:
            return matrix
        entries = [_entries(part, start, values, rows, count) for part, start in starts.items()]
        return Split(matrix, places, entries)

    def centred_on(self, sample: Matrix) -> Design:
        """Centre the columns that keep within a factor of two, for which subtraction is exact."""
        dense = sample.dense
        ends = zip(
            np.minimum.reduce(dense).tolist(), np.maximum.reduce(dense).tolist(), strict=True
        )
        middles = [
            low / 2 + high / 2 if high < 2 * low or low > 2 * high else 0.0 for low, high in ends
        ]
        if not any(middles[1:]):
            return self
        centre = np.array([0.0, *middles[1:]])
        if sample.indicators is not None:
            centre = sample.indicators.join(centre, np.zeros(sample.indicators.width))
        for part, columns in zip(self.parts, self.columns, strict=True):
            if len(columns) >= _WIDE_FACTOR and part.has_one_entry:  # Its zeros must stay zero.
                centre[columns] = 0.0
        return replace(self, centre=centre)

    def uncentre(self, coefficients: Array) -> Array:
        """Working coefficients, or anything with a row for each, for the columns as written."""
        if self.centre is None:
            return coefficients
        raw = coefficients.copy()
        raw[0] -= self.centre @ coefficients
        return raw

    def keeping(self, places: Iterable[int]) -> Design:
        """The design of some of the terms, coded as they are in the whole."""
        kept = list(places)
        columns = [0, *(column for place in kept for column in self.columns[place])]
        return Design(
            replace(self.terms, terms=tuple(self.terms.terms[place] for place in kept)),
            tuple(self.parts[place] for place in kept),
            None if self.centre is None else self.centre[columns],
        )


def _column_of(code: Coding) -> Array:
    """Each level's place among a factor's indicators, or their number if it has none."""
    width = len(code.suffixes)
    column_of = np.full(width + 1, width)
    column_of[code.kept] = np.arange(width)
    return column_of


def _entries(
    part: Part, start: int, values: Mapping[Variable, Value], rows: slice | Array, count: int
) -> Entries:
    places, product, stride = np.full(count, start), np.ones(count), 1
    for variable, code in part.variables:
        value = values[variable]
        if code is None:
            product *= value.values[rows, 0] if isinstance(value, Basis) else value[rows]
            continue
        width, own = len(code.suffixes), _column_of(code).take(value.codes[rows])
        product *= own < width
        places += stride * np.minimum(own, width - 1)
        stride *= width
    return Entries(places, product)


def _product(part: Part, values: Mapping[Variable, Value], rows: slice | Array) -> Any:
    product = None
    for variable, code in part.variables:
        value = values[variable]
        if code is not None:
            columns = code.columns(value.codes[rows])
        else:
            columns = value.values[rows].T if isinstance(value, Basis) else value[rows]
        if product is None or product.ndim == 1 or columns.ndim == 1:
            product = columns if product is None else product * columns
        else:
            product = (columns[:, None] * product).reshape(len(columns) * len(product), -1)
    return product
