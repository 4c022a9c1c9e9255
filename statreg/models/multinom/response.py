"""The response as classes: refusing a measurement, and giving classes back as the data had them."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import DataError, shown
from statreg.formula.evaluate import Scope
from statreg.formula.memory import Memory
from statreg.formula.tree import Name, Node, names_in
from statreg.formula.values import FEW_VALUES, Factor, label
from statreg.frame.design import Variable
from statreg.frame.recipe import model_rows
from statreg.frame.request import Request
from statreg.frame.rows import Frame, Rows

_MOST_WHOLE_CODES = 20
_MOST_FRACTIONAL_CODES = 10
_PROBE = 2000


def _measurement(response: Node, values: str) -> DataError:
    return DataError(
        f"{response.text} looks continuous, with {values}, but multinom() is for classes. Use "
        f"lm() or glm(); if the numbers are codes of classes, write factor({response.text})."
    )


def refuse_continuous(request: Request) -> None:
    """Refuse a large numeric column at a glance, before each of its values becomes a level."""
    response = request.terms.response
    if not isinstance(response, Name) or request.options["subset"] is not None:
        return
    table = request.table.preview()
    if table.n > _PROBE and response.name in table:
        column = table.column(response.name)
        count = len(np.unique(column[:_PROBE])) if isinstance(column, np.ndarray) else 0
        if count > _PROBE // 4:
            raise _measurement(response, f"at least {count:,} distinct values")


def class_rows(request: Request) -> Rows:
    """The model's rows. A class whose rows all have zero weight was never observed, and goes."""
    rows = model_rows(request, response="group")
    if not rows.dropped.weightless:
        return rows
    assert request.terms.response is not None
    classes = rows.levels(Variable(request.terms.response.text, "group")) or ()
    seen = rows.reduce(lambda block: np.bincount(block.y, minlength=len(classes))) > 0
    if seen.all():
        return rows
    if not isinstance(rows, Frame):
        unseen = shown(itertools.compress(classes, ~seen))
        raise DataError(f"Every row of the class {unseen} has zero weight. Use subset= to omit it.")
    whole = rows.with_weightless()
    options = request.options | {"subset": whole.positions[seen[whole.block().y]]}
    fewer = model_rows(replace(request, options=options), response="group").in_memory()
    return replace(fewer, dropped=rows.dropped)


def read_classes(request: Request, rows: Rows) -> tuple[str, ...]:
    """The response's levels, if they can be classes."""
    response = request.terms.response
    assert response is not None
    classes = rows.levels(Variable(response.text, "group")) or ()
    count = len(classes)
    if count < 2:
        raise DataError(f"{response.text} has only the class {shown(classes)}; two are needed.")
    sparse = count > max(rows.n / 2, 3) and not rows.weighted
    if sparse or count > _MOST_FRACTIONAL_CODES:
        whole = all(one.removeprefix("-").isdigit() for one in classes)
        if (sparse or not whole or count > _MOST_WHOLE_CODES) and not _is_factor(request, response):
            raise _measurement(response, f"{count:,} distinct values in {rows.n:,} rows")
    if sparse and count > _MOST_WHOLE_CODES:
        raise DataError(
            f"{response.text} has {count:,} classes in {rows.n:,} rows, so most have a single "
            "row. If it is a number, use lm(); else merge the rare classes."
        )
    return classes


def _is_factor(request: Request, response: Node) -> bool:
    scope = Scope(request.table.preview(), request.env, Memory())
    return isinstance(scope.evaluate(response), Factor)


def class_values(request: Request, classes: tuple[str, ...]) -> tuple[list[Any], Any]:
    """The classes as the user's column holds them, and its dtype if that is categorical."""
    response, table = request.terms.response, request.table.preview()
    assert response is not None
    sources = [table.series(name) for name in dict.fromkeys(names_in(response)) if name in table]
    for column in sources if len(sources) == 1 else ():
        declared = isinstance(column.dtype, pd.CategoricalDtype)
        held = column.cat.categories if declared else pd.factorize(column, size_hint=FEW_VALUES)[1]
        values = {label(value): value for value in held.tolist()[:_PROBE]}
        if all(one in values for one in classes):
            return [values[one] for one in classes], column.dtype if declared else None
    if all(one.dtype.kind in "biuf" for one in sources) or not _is_factor(request, response):
        if set(classes) == {"FALSE", "TRUE"}:
            return [one == "TRUE" for one in classes], None
        numbers = pd.to_numeric(pd.Series(classes), errors="coerce")
        if numbers.notna().all() and numbers.is_unique:
            return numbers.tolist(), None
    return list(classes), None
