"""The data's own columns, and expressions in them, on the rows that a model uses."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from statreg.errors import DataError
from statreg.formula.evaluate import Scope
from statreg.formula.memory import Memory
from statreg.formula.parser import parse
from statreg.formula.tree import Name, Node, names_in
from statreg.formula.values import Factor, Value, as_numbers, is_column, missing, take
from statreg.frame.request import Request
from statreg.frame.rows import Frame
from statreg.numerics.arrays import Array


def columns_in(nodes: Iterable[Node | None], request: Request) -> list[str]:
    """The columns that some expressions read, in order of first appearance."""
    names = (name for node in nodes if node is not None for name in names_in(node))
    return [name for name in dict.fromkeys(names) if name in request.table]


def by_row(keyword: str, given: Any, request: Request, frame: Frame) -> Value:
    """An argument's value on the rows used: a column's name, an expression, or an array.

    An array has a value for each row of the data, or for each row used.
    """
    table = frame.table
    if isinstance(given, str):
        node = Name(given) if given in table else parse(given.lstrip(" ~"))
        column = Scope(table, request.env, Memory()).evaluate(node)
        if not is_column(column):
            raise DataError(f"{keyword}= needs a value for each row, but {given!r} is a constant.")
        column = take(column, frame.positions)
    elif np.shape(given) == (frame.n,) and frame.n != table.n:
        column = table.take(frame.positions).convert(given, keyword)
    else:
        column = take(table.convert(given, keyword), frame.positions)
    gaps = missing(column)
    if gaps.any():
        raise DataError(
            f"{keyword}= is missing in row {frame.block().row_name(int(gaps.argmax()))}."
        )
    return column


def sort_key(column: Value) -> Array:
    """Numbers in the order of a column's values or levels."""
    key: Array = column.codes if isinstance(column, Factor) else as_numbers(column)
    return key
