"""Parsing the rows under the header, so that none is lost, joined to another or shifted."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from statreg.errors import DataError
from statreg.files.cells import MISSING
from statreg.files.layout import Layout
from statreg.files.options import SPACES, Options
from statreg.files.records import Row, open_quote, reader, records, unquoted

# With this as the decimal mark pandas converts whole numbers only, and the rest stays text.
UNDECIDED = "\x01"
_AFTER_VALUES = re.compile(r'[ \t]#[ \t][^"\n]*$')


def without_lines(text: str, options: Options) -> str:
    """The text with the lines to skip left empty, so that the others keep their numbers."""
    last = max([options.skip or 0, *options.skip_lines])
    if not last:
        return text
    if last > (count := text.count("\n") + (not text.endswith("\n"))):
        raise DataError(f"It has only {count} lines, so line {last} cannot be skipped.")
    lines = text.split("\n", last)
    for line in (*range(1, (options.skip or 0) + 1), *options.skip_lines):
        lines[line - 1] = ""
    return "\n".join(lines)


class Body:
    """The text under the header, with its comments left empty."""

    def __init__(self, text: str, layout: Layout, options: Options) -> None:
        self.layout, self.options = layout, options
        parts = text.split("\n", layout.header_end)
        self.text = parts[-1].rstrip(" \n") if len(parts) > layout.header_end else ""
        bare = rf'(?:[ \t{re.escape(layout.sep)}]|""(?!"))+'
        if layout.sep == "|":
            bare = rf"(?:{bare}|[| :]*---[-| :]*)"  # The rule under a Markdown header.
        if "#" in self.text or "`" in self.text or re.search(rf"\n{bare}(\n|$)", "\n" + self.text):
            self._clear(re.compile(bare))

    def _clear(self, bare: re.Pattern[str]) -> None:
        """Empty the comments and the rows of bare separators."""
        lines, sep, comments = self.text.split("\n"), self.layout.sep, self.options.comments
        remarks, others = [], 0
        for place, line, remark in unquoted(lines):
            if remark and comments is not False:
                remarks.append(place)
            elif bare.fullmatch(line):
                lines[place] = ""
            elif line:
                others += 1
                if sep == SPACES and comments is not False:
                    lines[place] = _AFTER_VALUES.sub("", line)
        rowlike = [
            place
            for place in remarks
            if not comments and re.match(r" *#[^#\s]", lines[place])
            if len(next(reader(iter([lines[place]]), sep))) == len(self.layout.names)
        ]
        if rowlike and others:
            raise DataError(
                f"Line {self.layout.header_end + rowlike[0] + 1} starts with # but has a field for "
                "each column. Pass comments=True to leave such lines out, or comments=False if "
                "they are data."
            )
        for place in set(remarks) - set(rowlike):
            lines[place] = ""
        self.text = "\n".join(lines).rstrip(" \n")

    def line_of(self, position: int) -> int:
        """The line on which a row of `parse`'s result starts."""
        return next(itertools.islice(self._records(), position, None)).line

    def _records(self) -> Iterator[Row]:
        return records(io.StringIO(self.text), self.layout.sep, self.layout.header_end)

    def parse(self, decimal: str, as_text: set[int]) -> pd.DataFrame:
        """The cells, with those columns as numbers that pandas can read under `decimal`."""
        width = len(self.layout.names)
        if not self.text or self.text.isspace():
            raise DataError("It has the columns' names, but no rows of data.")
        try:
            frame = self._parse(decimal, as_text, None)
        except pd.errors.ParserError, IndexError:
            frame = None
        if frame is None or not self._is_regular(frame):
            widest = self._check_rows()
            try:
                frame = self._parse(decimal, as_text, widest)
            except pd.errors.ParserError as error:
                raise DataError(f"Its rows cannot be told apart: {error}") from error
        return frame.iloc[:, :width]

    def _parse(self, decimal: str, as_text: set[int], width: int | None) -> pd.DataFrame:
        sep, missing = self.layout.sep, [*MISSING, *self.options.na_values]
        by_column: Any = {
            place: ["", *self.options.na_values] if place in as_text else missing
            for place in range(width or len(self.layout.names))
        }
        frame: pd.DataFrame = pd.read_csv(
            io.BytesIO(self.text.encode()),
            sep=r"\s+" if sep == SPACES else sep,
            header=None,
            names=None if width is None else range(width),
            decimal=UNDECIDED if decimal == sep else decimal,
            dtype=dict.fromkeys(as_text, object),
            na_values=by_column,
            keep_default_na=False,
            skipinitialspace=True,
            low_memory=False,
        )
        return frame

    def _is_regular(self, frame: pd.DataFrame) -> bool:
        """Whether counts prove that each line gave a whole row: pandas pads short ones unasked."""
        rows, width = frame.shape
        if width != len(self.layout.names) or rows != self.text.count("\n") + 1:
            return False
        if frame[width - 1].notna().all():
            return True
        sep = self.layout.sep
        inside = sum(
            int(column.dropna().astype(str).str.count(re.escape(sep)).sum())
            for _, column in frame.items()
            if column.dtype.kind == "O" and '"' in self.text
        )
        return sep != SPACES and self.text.count(sep) - inside == rows * (width - 1)

    def _check_rows(self) -> int:
        """Refuse the first row that does not fit the header; return the most fields in any line."""
        sep, names = self.layout.sep, self.layout.names
        needed = max((place + 1 for place, name in enumerate(names) if name), default=len(names))
        lines = self.text.split("\n")
        for line, last_line, cells in self._records():
            if last_line > line or line == self.layout.header_end + len(lines):
                own = lines[line - self.layout.header_end - 1 : last_line - self.layout.header_end]
                _check_quotes(own, sep, line)
            short = len(cells) < needed and not self.options.fill
            if short or "".join(cells[len(names) :]).strip():
                raise self._misfit(line, len(cells), short)
        return max(len(names), *map(len, reader(io.StringIO(self.text), sep)))

    def _misfit(self, line: int, count: int, short: bool) -> DataError:
        sep, width = self.layout.sep, len(self.layout.names)
        cure = f"put quotes round any value that holds {sep!r}"
        if short:
            cure = "pass fill=True if its last values are missing"
        elif count == width + 1 and line == self.layout.sample[0].line:
            cure += ", pass row_names=True if it starts with the row's name"
        return DataError(
            f"Line {line} has {count} field(s), but the table has {width} column(s). Mend the "
            f"line, {cure}, or leave it out with skip_lines=[{line}]. If the separator is not "
            f"{sep!r}, pass sep=."
        )


def _check_quotes(lines: list[str], sep: str, line: int) -> None:
    """A cell may hold a line break, but a stray quotation mark must not swallow rows."""
    try:
        list(
            reader(
                (re.sub('" +', '"', one) + "\n" if sep != SPACES else one for one in lines),
                sep,
                True,
            )
        )
    except csv.Error:
        raise open_quote(line) from None
