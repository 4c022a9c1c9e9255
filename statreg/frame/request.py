"""What the user asked for: a model, formula, data and options, frozen to be asked again."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import DataError, StatregError, warn
from statreg.formula.parser import parse
from statreg.formula.terms import Terms, read_terms, sides
from statreg.formula.tree import Name
from statreg.frame.table import PartitionedTable, Table, as_table
from statreg.numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Request:
    """A call of a model function. `options` holds its keywords; arrays in it are aligned copies."""

    model: Callable[..., Any]
    formula: str
    terms: Terms
    table: Table
    options: dict[str, Any]

    @property
    def env(self) -> Mapping[str, Any]:
        return self.options.get("env") or {}

    def repeat(self, formula: str | None = None, data: Any = None, **changes: Any) -> Any:
        """Call the model again with something changed."""
        table = self.table if data is None else data
        return self.model(formula or self.formula, table, **self.options | changes)

    def repeat_on(self, positions: Array, **changes: Any) -> Any:
        """Call the model on some rows alone, so that its transforms learn from no others."""
        weights = self.options.get("weights")
        if weights is not None and not isinstance(weights, str):
            changes.setdefault("weights", weights[positions])
        return self.repeat(None, self.table.take(positions), subset=None, **changes)


def open_request(model: Callable[..., Any], formula: str, data: Any, **options: Any) -> Request:
    """Read the formula and take a snapshot of everything that the user could edit later."""
    sides(formula)  # Swapped arguments are better reported as a bad formula than as bad data.
    table = as_table(data)
    terms = read_terms(formula, table.names)
    for caution in terms.cautions:
        warn(caution)
    for name, value in options.items():
        if value is None:
            continue
        if isinstance(value, str):
            if name in ("weights", "subset"):
                options[name] = expression_for(value, table)
            continue
        if name in ("weights", "subset") and isinstance(table, PartitionedTable):
            raise DataError(f"With a Dask frame, {name}= is a column's name or an expression.")
        if name == "weights":
            options[name] = table.aligned(value, "weights")
        elif name == "subset":
            options[name] = _subset(table, value)
        elif name == "env":
            if not isinstance(value, Mapping):
                raise StatregError("env= is a dict of your own constants and functions, by name.")
            options[name] = {key: _frozen(one) for key, one in value.items()}
        else:
            options[name] = _frozen(value)
    return Request(model, formula, terms, table, options)


def with_offset(formula: str, offset: Any) -> str:
    """An offset is a term like any other, so that predictions for new rows have theirs too."""
    if not isinstance(offset, str):
        raise StatregError(
            "offset= is an expression in the data's columns, such as 'log(n)', so that new rows "
            "can have an offset too. Put the values in a column, and name it."
        )
    sides(formula)
    written = parse(formula).text if "#" in formula else formula  # A comment would swallow it.
    return f"{written} + offset({parse(offset).text})"


def expression_for(text: str, table: Table) -> str:
    """An argument that is an expression, or else a column's name, however unusual."""
    return Name(text).text if text in table else text


def _frozen(value: Any) -> Any:
    containers = (list, dict, np.ndarray, pd.Series, pd.DataFrame)
    return copy.deepcopy(value) if isinstance(value, containers) else value


def _subset(table: Table, given: Any) -> Any:
    """A mask, the labels in an Index, or positions counted from 0."""
    if isinstance(given, pd.Index) and given.dtype.kind != "b":
        return _positions_of(given, table.frame.index)
    try:
        values = np.array(given)
    except ValueError:
        values = np.array(None)
    if values.ndim != 1:
        raise DataError(
            "subset= is an expression such as 'x > 0', a mask, positions counted from 0, or an "
            "Index of the rows' labels."
        )
    if values.dtype.kind not in "iu":
        return table.aligned(given, "subset")
    if not ((values >= 0) & (values < table.n)).all():
        raise DataError(
            f"The positions in subset= must lie between 0 and {table.n - 1}. "
            "To leave rows out, pass a mask or use data.drop()."
        )
    if len(values) == table.n > 2 and values.max() <= 1:
        raise DataError("subset= holds only 0 and 1. If it is a mask, pass it as booleans.")
    return values


def _positions_of(labels: Any, index: Any) -> Array:
    if not index.is_unique:
        raise DataError("subset= holds labels, but the data's labels repeat. Pass a mask.")
    positions: Array = index.get_indexer(labels)
    if (positions < 0).any():
        raise DataError(
            f"subset= holds the label {labels[positions < 0].tolist()[0]!r}, which no row has. "
            "For positions counted from 0, pass a list or an array."
        )
    return positions
