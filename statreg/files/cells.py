"""What the text of a cell means: a number under either decimal mark, a date, or nothing."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from statreg.errors import DataError

# Missing in any column, and then only among numbers or dates: "None" and "null" can be levels.
MISSING = ("", "NA", "#N/A", "<NA>")
NO_VALUE = frozenset(["", "na", "#n/a", "<na>", "n/a", "nan", "null", "none", "nat"])


def _number_pattern(mark: str, other: str) -> re.Pattern[str]:
    whole = rf"\d+|(?!0)\d{{1,3}}(?P<group>[{other} '’])\d{{3}}(?:(?P=group)\d{{3}})*"
    return re.compile(
        rf"[-+]?(?:(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)[eE][-+]?\d+"
        rf"|(?:{whole})(?:[{mark}]\d+)?|[{mark}]\d+|\d+\.(?#a trailing point)|(?i:inf|infinity))"
    )


NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
TWO_WAYS = re.compile(r"[-+]?(?!0)\d{1,3}[.,]\d{3}")
# More digits than a float keeps, as an identifier may have.
LONG_INTEGER = re.compile(r"\d{16,}")
_SIGNS = str.maketrans("\u2212\u2013\uff0d\uff0e\uff0c", "---.,")
_SPACES = str.maketrans("\u00a0\u202f\u2009", "   ", "\u200b\ufeff")
_NO_GROUPS = {
    ".": str.maketrans("", "", ", '’"),
    ",": str.maketrans(",", ".", ". '’"),
}


def tidied(cell: str) -> str:
    """A cell without the differences that cannot be seen, and would split a level in two."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).translate(_SPACES)
    return cell.strip()


def as_written(cell: str) -> str:
    """A tidied cell as a number would be typed: with plain signs, and no comment after it."""
    cell = cell.partition(" #")[0].rstrip()
    return cell if cell.isascii() else cell.translate(_SIGNS)


def is_number(cell: str) -> bool:
    cell = as_written(cell)
    return bool(NUMBER["."].fullmatch(cell) or NUMBER[","].fullmatch(cell))


def decimal_marks(cells: Sequence[str]) -> list[str]:
    """The decimal marks under which every one of the cells is a number."""
    return [mark for mark, pattern in NUMBER.items() if all(map(pattern.fullmatch, cells))]


def numbers_of(cells: Iterable[str], mark: str) -> list[int | float]:
    plain = (cell.translate(_NO_GROUPS[mark]) for cell in cells)
    return [
        int(cell) if len(cell) < 19 and cell.lstrip("+-").isdecimal() else float(cell)
        for cell in plain
    ]


_TIME = r"(?:[ T]\d{1,2}:\d\d.*)?"
_YEAR_FIRST = re.compile(rf"\d{{4}}([-/.])\d\d?\1\d\d?{_TIME}")
_YEAR_LAST = re.compile(rf"(?:\d\d?([-/.])\d\d?\1\d{{4}}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d){_TIME}")
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*"
_NAMED = re.compile(rf"(?:\d\d?[- ]{_MONTH}[- ]\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}}){_TIME}")
_ZONE = re.compile(r":\d\d(?:\.\d+)? ?(?:Z|[-+]\d\d(?::?\d\d)?)$")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_NAMED_FORMATS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%d %B %y")
_SHORT_YEAR = re.compile(rf"\d\d?[-/. ]\w+[-/. ]\d\d{_TIME}")


def is_date(cell: str) -> bool:
    """Whether a cell has the shape of a date."""
    return any(pattern.fullmatch(cell) for pattern in (_YEAR_FIRST, _YEAR_LAST, _NAMED))


def dates_of(cells: Sequence[str], dayfirst: bool | None, column: str) -> Any:
    """Cells that have the shape of dates, as a Series of dates: NaT where there is no such day."""
    texts = pd.Series(cells, dtype=object)
    if all(map(_YEAR_FIRST.fullmatch, cells)):
        zoned = any(map(_ZONE.search, cells))
        found = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=zoned)
        if zoned or found.notna().all():
            return found
    # One spelling of the marks between day, month and year leaves few formats to try.
    texts = texts.str.replace(r"^(\w+)[-/. ](\w+),?[-/. ](\d+)", r"\1 \2 \3", regex=True)
    by_order = {}
    for first, order in ((True, "%d %m"), (False, "%m %d")):
        if dayfirst in (None, first):
            by_order[first] = _parsed(
                texts, (f"{order} %Y", f"{order} %y", "%Y %m %d", *_NAMED_FORMATS)
            )
    found, *other = sorted(by_order.values(), key=lambda dates: dates.isna().sum())
    if other and found.notna().all() and other[0].notna().all() and not found.equals(other[0]):
        example = cells[int((found != other[0]).argmax())]
        raise DataError(
            f"The dates in {column!r}, such as {example}, can be read day first or month first. "
            "Pass dayfirst=True or dayfirst=False."
        )
    ahead = (found > pd.Timestamp.now() + pd.Timedelta(days=366)).to_numpy().nonzero()[0]
    if unsure := [cells[place] for place in ahead if _SHORT_YEAR.fullmatch(cells[place])]:
        raise DataError(
            f"The century of {unsure[0]} in {column!r} is not clear. Save the years with four "
            "digits, or take 00 to 68 as 2000 to 2068 with a format such as date_format='%d/%m/%y'."
        )
    return found


def _parsed(texts: Any, formats: Sequence[str]) -> Any:
    found = pd.Series(pd.NaT, texts.index, dtype="datetime64[us]")
    timed = texts.str.contains(":")
    for form in formats:
        for clock in _CLOCKS:
            left = found.isna() & (timed if clock else ~timed)
            if left.any():
                found[left] = pd.to_datetime(texts[left], format=form + clock, errors="coerce")
    return found
