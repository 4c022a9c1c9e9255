"""Rows of totals and means that a spreadsheet keeps under its data."""

import re
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import warn
from statreg.files.body import Body
from statreg.files.cells import as_written, decimal_marks, is_number, numbers_of, tidied

_LABEL = re.compile(
    r"(grand )?(totals?|totale|sum|soma|suma|summe|gesamt|(?P<mean>mean|average|m[ée]dia|moyenne))"
    r"( geral| general)?:?",
    re.IGNORECASE,
)


def without_totals(parsed: pd.DataFrame, body: Body) -> pd.DataFrame:
    """Leave out last rows that are called a total or a mean, and are that of the rows above."""
    labels: list[str] = []
    while len(labels) < min(3, len(parsed) - 2):
        place = len(parsed) - 1 - len(labels)
        label = _label(parsed, place)
        if label is None:
            break
        labels.append(label)
    if not labels:
        return _without_unnamed_total(parsed, body)
    count = len(parsed) - len(labels)
    lines = [body.line_of(int(position)) for position in parsed.index[count:]]
    found = [_numbers(column) for _, column in parsed.items()]
    proven = all(
        _is_summary(label, [(column[:count], column[place]) for column in found])
        for place, label in enumerate(reversed(labels), count)
    )
    where = f"Line {lines[0]}, {labels[-1]!r}," if len(lines) == 1 else f"Each of the lines {lines}"
    if proven:
        warn(f"{where} sums up the rows above it, and is left out.")
        return parsed.iloc[:count]
    warn(f"{where} is read as data. If it is a summary, pass skip_lines={lines}.")
    return parsed


def _without_unnamed_total(parsed: pd.DataFrame, body: Body) -> pd.DataFrame:
    """Leave out a last row that stands apart, and all of whose numbers are sums or are means."""
    if len(parsed) < 5:
        return parsed
    after_gap = body.text.endswith("\n\n", 0, body.text.rfind("\n") + 1)
    first = parsed.iloc[:, 0]
    if not after_gap and not (pd.isna(first.iloc[-1]) and first.count() == len(first) - 1):
        return parsed
    found = [_numbers(column) for _, column in parsed.items()]
    found = [column[np.isfinite(column)] for column in found if np.isfinite(column[-1])]
    # With no label to go by, the agreement must be too close for chance.
    for summary, least in ((np.sum, 1), (np.mean, 2)):
        if len(found) >= least and all(
            len(one) > 4 and one[-1] and abs(one[-1] - summary(one[:-1])) < 0.01 * one[:-1].std()
            for one in found
        ):
            line = body.line_of(int(parsed.index[-1]))
            warn(f"Line {line} sums up the rows above it, and is left out.")
            return parsed.iloc[:-1]
    return parsed


def _label(parsed: pd.DataFrame, place: int) -> str | None:
    """The word for a total in a row, unless earlier rows have it too, as a level."""
    for _, column in parsed.items():
        cell = column.iloc[place]
        if isinstance(cell, str) and _LABEL.fullmatch(tidied(cell)) and (column == cell).sum() == 1:
            return tidied(cell)
    return None


def _numbers(column: Any) -> Any:
    if column.dtype.kind != "O":
        return column.to_numpy(dtype=float)
    cells = column.map(lambda cell: as_written(tidied(str(cell))), na_action="ignore").dropna()
    cells = cells[cells.map(is_number).astype(bool)]
    marks = decimal_marks(cells.tolist())
    values = numbers_of(cells, marks[0]) if marks else np.nan
    return pd.Series(values, cells.index, dtype=float).reindex(column.index).to_numpy()


def _is_summary(label: str, columns: list[tuple[Any, float]]) -> bool:
    """Whether at least half of a row's numbers are what its label says: one may be by chance."""
    named = _LABEL.fullmatch(label)
    summary: Any = np.mean if named and named["mean"] else np.sum
    agree = []
    for above, value in columns:
        above = above[np.isfinite(above)]
        counts_rows = np.array_equal([*above, value], np.arange(1, len(above) + 2))
        if len(above) > 1 and value and np.isfinite(value) and not counts_rows:
            agree.append(abs(value - summary(above)) <= 0.005 * abs(value))
    return 2 * sum(agree) >= len(agree) > 0
