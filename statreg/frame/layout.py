"""From terms to columns, by R's rules for coding factors and naming coefficients."""

import functools
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from statreg.errors import DataError, FormulaError, StatregError, check_memory, shown, suggestion
from statreg.formula.contrasts import Coding, Contrast, coding, dummies, read_contrast
from statreg.formula.parser import parse
from statreg.formula.terms import MOST_COLUMNS, Term, Terms, term_label
from statreg.formula.tree import Node, quote_name
from statreg.formula.values import Basis, Factor, Value
from statreg.frame.design import Design, Part, Variable


class _Shape(NamedTuple):
    """All that the layout depends on in a variable: a factor's levels, or a basis's suffixes."""

    suffixes: tuple[str, ...]
    contrast: Contrast | None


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
