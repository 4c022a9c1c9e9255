"""Lines as records: their cells, and the quotation marks and remarks that hide a separator."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from statreg.errors import DataError
from statreg.files.options import SPACES

# A spreadsheet's errors start as comments do. A code fence comes with a table copied from a page.
_REMARK = re.compile(r" *(#(?!N/A|DIV/0!|VALUE!|REF!|NUM!|NAME\?|NULL!)|```)")
_OPENS_QUOTES = re.compile(r'(^|[\t;,| ])"')


class Row(NamedTuple):
    """A record, and the first and last of its lines, counted from 1."""

    line: int
    last_line: int
    cells: list[str]


def reader(lines: Iterator[str], sep: str, strict: bool = False) -> Any:
    if sep == SPACES:
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=strict)


def records(lines: Iterator[str], sep: str, start: int = 0) -> Iterator[Row]:
    """The records that hold anything, from lines that follow `start` others."""
    source, done = reader(lines, sep), start
    try:
        for cells in source:
            if "".join(cells).strip():
                yield Row(done + 1, start + source.line_num, cells)
            done = start + source.line_num
    except csv.Error:
        raise open_quote(done + 1) from None


def open_quote(line: int) -> DataError:
    return DataError(f"A quotation mark in line {line} is not closed. Close it, or remove it.")


def unquoted(lines: Sequence[str]) -> Iterator[tuple[int, str, bool]]:
    """Each line that does not start inside quotes: its place, its text, and if it is a remark."""
    quoted = False
    for place, line in enumerate(lines):
        remark = not quoted and bool(_REMARK.match(line))
        if not quoted:
            yield place, line, remark
        if '"' in line and not remark and (quoted or _OPENS_QUOTES.search(line)):
            quoted ^= bool(line.count('"') % 2)
