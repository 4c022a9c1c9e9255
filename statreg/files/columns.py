"""Giving each column of text the type that its cells have."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import DataError, StatregError, warn
from statreg.files import cells
from statreg.files.options import Options

_TRUTHS = {"true": True, "false": False}


class TextColumn:
    """A column that pandas left as text, held as codes into its distinct cells."""

    def __init__(self, name: str, column: Any, options: Options) -> None:
        self.name, self.options = name, options
        self.codes, found = pd.factorize(column)
        self.distinct = np.asarray(found, dtype=object).tolist()
        try:
            joined = "".join(self.distinct)
        except TypeError:  # pandas has made truth values, or very long integers, of them.
            self.distinct, joined = list(map(str, self.distinct)), ""
        self.distinct = list(map(str.strip if joined.isascii() else cells.tidied, self.distinct))

    @functools.cached_property
    def is_words(self) -> bool:
        """Whether a spread of the cells shows it to be text, which spares a look at them all."""
        probe = self.distinct[:: len(self.distinct) // 500 + 1]
        typed = sum(cells.is_number(cell) or cells.is_date(cell) for cell in probe)
        return len(probe) > 100 and 4 * typed < len(probe) and self.options.date_format is None

    @functools.cached_property
    def present(self) -> list[int]:
        """The places of the distinct cells that would be values among numbers or dates."""
        absent = cells.NO_VALUE | {one.lower() for one in self.options.na_values}
        return [place for place, cell in enumerate(self.distinct) if cell.lower() not in absent]

    @functools.cached_property
    def values(self) -> list[str]:
        return [self.distinct[place] for place in self.present]

    @functools.cached_property
    def marks(self) -> list[str]:
        """The decimal marks under which the whole column is numbers."""
        if self.is_words or not self.values or not cells.is_number(self.values[0]):
            return []
        return cells.decimal_marks(self._typed)

    @functools.cached_property
    def _typed(self) -> list[str]:
        return list(map(cells.as_written, self.values))

    def _spread(self, values: Any, places: Any) -> Any:
        """Values for some of the distinct cells, over the rows; missing for the others."""
        lookup = np.full(len(self.distinct) + 1, -1)
        lookup[places] = np.arange(len(places))
        return pd.Series(pd.Series(values).array.take(lookup[self.codes], allow_fill=True))

    def as_text(self, missing: Iterable[str] = cells.MISSING) -> Any:
        distinct = pd.Series(self.distinct, dtype=str)
        kept = ~distinct.isin([*missing, *self.options.na_values]).to_numpy()
        return self._spread(distinct[kept], kept.nonzero()[0])

    def converted(self, usual_mark: Callable[[], str | None], line_of: Callable[[int], int]) -> Any:
        """Numbers, truth values or dates if every cell is one, and otherwise text."""
        if self.is_words or not self.values:
            return self.as_text()
        values, options = self.values, self.options
        if options.date_format is not None and (dates := self._formatted()) is not None:
            return self._spread(dates, self.present)
        if (
            self.marks
            and any(map(cells.LONG_INTEGER.fullmatch, values))
            and all(map(str.isdecimal, values))
        ):
            if max(map(len, values)) > 19 or max(map(int, values)) >= 2**63:
                return self.as_text()
            return self._spread(pd.array(list(map(int, values)), dtype="Int64"), self.present)
        if marks := [mark for mark in self.marks if options.decimal in (None, mark)]:
            return self._numbers(marks, usual_mark, line_of)
        if all(cell.lower() in _TRUTHS for cell in values):
            truths = pd.array([_TRUTHS[cell.lower()] for cell in values], dtype="boolean")
            found = self._spread(truths, self.present)
            return found if found.hasnans else found.astype(bool)
        probe = values[:: len(values) // 500 + 1]
        if 2 * sum(map(cells.is_date, probe)) >= len(probe):
            fits = np.array(list(map(cells.is_date, values)))
            if fits.all():
                dates = cells.dates_of(values, options.dayfirst, self.name)
                if (fits := dates.notna().to_numpy()).all():
                    return self._spread(dates, self.present)
            self._report(int(fits.argmin()), "date", "date_format=", line_of)
        elif 2 * sum(map(cells.is_number, probe)) >= len(probe):
            patterns = [
                one for mark, one in cells.NUMBER.items() if options.decimal in (None, mark)
            ]
            each = ([bool(one.fullmatch(cell)) for cell in self._typed] for one in patterns)
            self._report(max(each, key=sum).index(False), "number", "decimal=", line_of)
        return self.as_text()

    def _formatted(self) -> Any:
        form = self.options.date_format or ""
        try:
            dates = pd.to_datetime(self.values, format=form, errors="coerce", utc="%z" in form)
        except ValueError as error:
            raise StatregError(f"date_format= cannot be used: {error}.") from error
        return dates if dates.notna().all() else None

    def _numbers(
        self, marks: list[str], usual_mark: Callable[[], str | None], line_of: Callable[[int], int]
    ) -> Any:
        mark: str | None = marks[0]
        doubtful = (
            place for place, cell in enumerate(self._typed) if cells.TWO_WAYS.fullmatch(cell)
        )
        if len(marks) > 1 and (place := next(doubtful, None)) is not None:
            mark = usual_mark()
            if mark is None:
                cell = self._typed[place]
                point, comma = (cells.numbers_of([cell], one)[0] for one in ".,")
                raise DataError(
                    f"{cell} in the column {self.name!r}, line {self._line(place, line_of)}, has "
                    f"two readings. Pass decimal='.' for {point}, or decimal=',' for {comma}."
                )
        found = self._spread(np.array(cells.numbers_of(self._typed, mark or ".")), self.present)
        return pd.Series(found.to_numpy())

    def _line(self, place: int, line_of: Callable[[int], int]) -> int:
        return line_of(int((self.codes == self.present[place]).argmax()))

    def _report(self, place: int, kind: str, keyword: str, line_of: Callable[[int], int]) -> None:
        cell = self.values[place][:60]
        message = (
            f"The column {self.name!r} comes out as text, because {cell!r} in line "
            f"{self._line(place, line_of)} is not a {kind} like the others. Mend it, or pass "
            f"na_values=[{cell!r}] if it is missing, {keyword} if the {kind}s are misread, or "
            f"text=[{self.name!r}] if the column is text."
        )
        if self.options.strict:
            raise DataError(message)
        warn(message)


def proven_marks(columns: Iterable[TextColumn]) -> set[str]:
    """The decimal marks that some column could not do without."""
    return {column.marks[0] for column in columns if len(column.marks) == 1}
