"""The layout of a model matrix: R's names and coding rules, and the filling of rows."""

import functools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from statreg.errors import DataError, FormulaError, StatregError, check_memory, suggestion
from statreg.formula.contrasts import Coding, Contrast, coding, dummies, read_contrast
from statreg.formula.parser import parse
from statreg.formula.terms import MOST_COLUMNS, Term, Terms, term_label
from statreg.formula.tree import Node, quote_name
from statreg.formula.values import Basis, Factor, Value, shown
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


class _Shape(NamedTuple):
    """All that the layout depends on in a variable: a factor's levels, or a basis's suffixes."""

    suffixes: tuple[str, ...]
    contrast: Contrast | None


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
        return tuple(map(range, ends, ends[1:]))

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

    def centred_on(self, sample: Matrix) -> "Design":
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

    def keeping(self, places: Iterable[int]) -> "Design":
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


def lay_out(terms: Terms, values: Mapping[Variable, Value], contrasts: Any = None) -> Design:
    """The design of some terms, given the values of their variables."""
    found = {node.text: values[Variable(node.text, "term")] for node in terms.variables}
    chosen = _chosen_contrasts(contrasts, found)
    design = _lay_out(
        terms, tuple(_shape(value, chosen.get(text)) for text, value in found.items())
    )
    if len(design.names) > 1000:
        widest = max(zip(design.columns, terms.labels, strict=True), key=lambda pair: len(pair[0]))
        check_memory(8 * len(design.names) ** 2, f"A model with the term {widest[1]}")
    return design


def _shape(value: Value, chosen: Contrast | None) -> _Shape:
    if isinstance(value, Factor):
        default = Contrast("poly" if value.ordered else "treatment")
        return _Shape(value.levels, chosen or value.contrast or default)
    several = isinstance(value, Basis) and len(value.suffixes) > 1
    return _Shape(value.suffixes if several else ("",), None)


def _chosen_contrasts(contrasts: Any, found: Mapping[str, Value]) -> dict[str, Contrast]:
    if contrasts is None:
        return {}
    factors = {text: value for text, value in found.items() if isinstance(value, Factor)}
    if isinstance(contrasts, str):
        contrast = read_contrast(contrasts)
        return {
            text: contrast for text, one in factors.items() if not (one.ordered or one.contrast)
        }
    if not isinstance(contrasts, Mapping):
        raise StatregError("contrasts= is a name such as 'contr.sum', or a dict of them by factor.")
    chosen = {}
    for name, given in contrasts.items():
        text = factor_text(name, factors)
        if text not in factors:
            raise FormulaError(
                f"contrasts= names {name!r}, which is not a factor in the formula."
                + suggestion(name, factors)
            )
        chosen[text] = read_contrast(given)
    return chosen


def factor_text(name: object, known: Iterable[str]) -> str:
    """The text of the variable that a user means by a column's name or an expression."""
    quoted = quote_name(str(name))
    return quoted if quoted in known or "(" not in quoted else parse(str(name)).text


@functools.lru_cache(maxsize=128)
def _lay_out(terms: Terms, shapes: tuple[_Shape, ...]) -> Design:
    shape_of = dict(zip(terms.variables, shapes, strict=True))
    for node, shape in shape_of.items():
        if shape.contrast is not None and len(shape.suffixes) < 2:
            raise DataError(
                f"{node.text} has only the level {shown(shape.suffixes)} in the rows used, so it "
                "has no effect to estimate. Remove it from the formula."
            )
    parts, width = [], int(terms.intercept)
    containing = dict.fromkeys(terms.variables, 0)  # For each variable, a bit per earlier term.
    needs_intercept = not terms.intercept
    for place, term in enumerate(terms.terms):
        in_full = []
        for node in term:
            # A factor takes contrasts if the rest of its term is already inside an earlier one.
            covering = -1
            for other in term if shape_of[node].contrast else ():
                covering &= -1 if other == node else containing[other]
            in_full.append(covering == 0 or (needs_intercept and bool(shape_of[node].contrast)))
            needs_intercept &= shape_of[node].contrast is None
        for node in term:
            containing[node] |= 1 << place
        parts.append(_part(term, [shape_of[node] for node in term], in_full, MOST_COLUMNS - width))
        width += len(parts[-1].names)
    return Design(terms, tuple(parts))


def _part(term: Term, shapes: list[_Shape], in_full: list[bool], room: int) -> Part:
    width = math.prod(
        len(shape.suffixes) - (shape.contrast is not None and not full)
        for shape, full in zip(shapes, in_full, strict=True)
    )
    if width > room:
        raise FormulaError(
            f"The term {term_label(term):.200} has {width:,} columns, which takes the model past "
            f"the limit of {MOST_COLUMNS:,}. If it is an identifier, leave it out."
        )
    variables, names = [], [""]
    for node, shape, full in zip(term, shapes, in_full, strict=True):
        code = _coding(node, shape, full)
        variables.append((Variable(node.text, "term"), code))
        own = [node.text + suffix for suffix in (code or shape).suffixes]
        names = [f"{earlier}:{name}" if earlier else name for name in own for earlier in names]
    return Part(tuple(variables), tuple(names))


def _coding(node: Node, shape: _Shape, in_full: bool) -> Coding | None:
    if shape.contrast is None:
        return None
    if in_full:
        return dummies(shape.suffixes)
    if shape.contrast.kind not in ("treatment", "SAS"):
        check_memory(8 * len(shape.suffixes) ** 2, f"The contrast matrix of {node.text}")
    return coding(node.text, shape.suffixes, shape.contrast)
