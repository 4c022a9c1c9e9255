"""Which rows a model may use: the subset, missing and infinite values, and weights."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from statreg.errors import DataError
from statreg.formula.evaluate import Scope
from statreg.formula.parser import parse
from statreg.formula.tree import Node, names_in
from statreg.formula.values import (
    Factor,
    Logical,
    Value,
    as_numbers,
    is_column,
    missing,
)
from statreg.frame.design import Variable
from statreg.frame.rows import Dropped, Frame, Undefined
from statreg.frame.table import Table
from statreg.numerics.arrays import Array, all_finite

# Why rows are dropped, in the order of `Dropped`.
REASONS = (
    "with missing values",
    "where a term is undefined",
    "outside the subset",
    "of zero weight",
)


def chosen_rows(subset: Any, scope: Scope) -> tuple[Array | None, int]:
    """The positions in the subset, and the number of rows for which it is missing."""
    if subset is None or isinstance(subset, np.ndarray):
        return subset, 0
    if isinstance(subset, str):
        test = scope.evaluate(parse(subset))
    else:
        test = scope.columns.convert(subset, "subset")
    if not isinstance(test, Logical):
        raise DataError("subset= must be true or false for each row, as in subset='x > 0'.")
    return np.flatnonzero(test.values == 1), int(np.isnan(test.values).sum())


def complete_rows(
    table: Table,
    nodes: Mapping[Variable, Node],
    values: Mapping[Variable, Value],
    chosen: Array | None,
) -> tuple[Array | None, Dropped, tuple[Undefined, ...]]:
    """The chosen rows that have every variable; None if that is the whole table."""
    irregular = {
        variable: value
        for variable, value in values.items()
        if variable.role != "branch" and is_column(value)
        if (
            value.codes.min(initial=0) < 0
            if isinstance(value, Factor)
            else not all_finite(as_numbers(value))
        )
    }
    outside = 0 if chosen is None else table.n - np.count_nonzero(np.bincount(chosen))
    if not irregular:
        return chosen, Dropped(outside_subset=int(outside)), ()
    positions = np.arange(table.n) if chosen is None else chosen
    absent = np.zeros(len(positions), dtype=bool)
    made: dict[Variable, Array] = {}
    for variable, value in irregular.items():
        gaps = missing(value)[positions]
        inherited = gaps
        if variable in nodes and nodes[variable].args:
            sources = [table.column(name) for name in names_in(nodes[variable]) if name in table]
            inherited = gaps & np.any([missing(one)[positions] for one in sources], axis=0)
            made[variable] = gaps & ~inherited
        absent |= inherited
    lost, undefined = absent.copy(), []
    for variable, gaps in made.items():
        rows = positions[gaps & ~absent]
        if len(rows):
            undefined.append(Undefined(variable.text, len(rows), table.row_name(rows[0])))
        lost |= gaps
    kept = positions[~lost]
    for variable, value in irregular.items():
        if variable.role in ("term", "number", "column", "response") and not isinstance(
            value, Factor
        ):
            infinite = np.isinf(as_numbers(value)[kept]).nonzero()[0]
            if len(infinite):
                raise DataError(
                    f"{variable.text} is infinite in row {table.row_name(kept[infinite.min()])}. "
                    "Correct the value, or leave the row out with subset=."
                )
    dropped = Dropped(int(absent.sum()), int(lost.sum() - absent.sum()), int(outside))
    return kept, dropped, tuple(undefined)


def checked_weights(frame: Frame, weights: Array, fitting: bool) -> Frame:
    least = weights.min(initial=np.inf)
    if least < 0:
        place = int(np.argmax(weights < 0))
        raise DataError(
            f"Weights cannot be negative, but row {frame.block().row_name(place)} has "
            f"{weights[place]:g}."
        )
    if least > 0 or not fitting:
        return frame
    used = frame.take(np.flatnonzero(weights))
    dropped = frame.dropped._replace(weightless=frame.n - used.n)
    return replace(used, dropped=dropped, whole=frame, undefined=frame.undefined)


def check_size(text: str, y: Any) -> None:
    """Refuse a response whose sum of squares would overflow, or vanish as if all fitted."""
    if not 1e-280 < y.dot(y) < 1e300 and y.any():
        raise DataError(
            f"{text} reaches {np.abs(y).max():.1e}, and the squares of such numbers are beyond "
            "the computer's range. Change its units."
        )
