"""Finding the table in a text: its separator, its header and its row names."""

import contextlib
import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from statreg.errors import DataError
from statreg.files.cells import NO_VALUE, is_date, is_number, tidied
from statreg.files.options import SPACES, Options
from statreg.files.records import Row, reader, records, unquoted

ONE_COLUMN = "\x1f"
_SEPARATORS = ("\t", ";", ",", "|", SPACES)
_SAMPLE = 200
_YEAR = re.compile(r"(1[89]|20)\d\d")


@dataclass(frozen=True)
class Layout:
    """Where the table is. `names` starts with an empty one if the header omits the row names'."""

    sep: str
    names: list[str]
    header_end: int
    sample: list[Row]
    omits_first: bool = False


def find_layout(text: str, options: Options) -> Layout:
    head = list(itertools.islice(_lines(text), 20 * _SAMPLE))
    remarks = {place + 1: line for place, line, remark in unquoted(head) if remark}
    plain = ["\n" if n in remarks else line for n, line in enumerate(head, 1)]
    # With a header at most besides them, the lines that start with # are the data.
    if options.comments is False or sum(map(bool, map(str.strip, plain))) < 2 < len(remarks):
        plain, remarks = head, {}
    sep = options.sep or _separator(plain)
    rows = _sample(plain, sep)
    if not rows:
        raise DataError("It is empty.")
    if options.header is False:
        return Layout(sep, [""] * max(map(_extent, rows)), rows[0].line - 1, rows)
    table = _Sample(rows)
    told = options.header or options.skip is not None
    place = 0 if told else table.header_place()
    header = rows[place]
    if table.is_data(header) and not options.header and not _has_years(header):
        header = _commented_header(remarks, header, sep)
        place -= 1
    names, body = header.cells, rows[place + 1 :]
    if not told and body and table.is_second_heading(body[0]):
        raise DataError(
            f"Lines {header.line} and {body[0].line} both look like headings. If the second holds "
            f"units, pass skip_lines=[{body[0].line}]; if it holds the names, "
            f"skip={header.last_line}; if it is data, header=True."
        )
    omits_first = bool(body) and len(names) + 1 == table.used == min(len(row.cells) for row in body)
    if omits_first and sep == "," and options.row_names is None:
        # R quotes its row names. Without quotes, the extra field may be half of a decimal.
        omits_first = plain[body[0].line - 1].startswith('"')
    return Layout(sep, [""] * omits_first + names, header.last_line, body, omits_first)


def unwrapped(text: str, layout: Layout) -> str | None:
    """The table within, if a spreadsheet took each line for a single cell and saved it so."""
    name, *others = layout.names
    if any(others) or re.search("[,;] ", name):
        return None
    firsts = [name, *(row.cells[0] for row in layout.sample)]
    for sep in ("\t", ";", ","):
        with contextlib.suppress(csv.Error):
            widths = set(map(len, reader(iter(firsts), sep)))
            if len(widths) == 1 and min(widths) > 1:
                rows = list(reader(_lines(text), layout.sep))
                if not any(any(cells[1:]) for cells in rows):
                    return "\n".join(map("".join, rows))
    return None


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r".*\n|.+", text))


def _sample(lines: Sequence[str], sep: str) -> list[Row]:
    rows = itertools.islice(records(iter(lines), sep), _SAMPLE)
    return [row._replace(cells=[tidied(cell) for cell in row.cells]) for row in rows]


def _extent(row: Row) -> int:
    """The number of cells up to the last that holds anything."""
    return max((place + 1 for place, cell in enumerate(row.cells) if cell), default=0)


def _later(rows: Sequence[Row]) -> Sequence[Row]:
    """The rows least likely to be titles or the header."""
    return rows[min(max(len(rows) // 2, 2), len(rows) - 1) :]


def _usual_width(rows: Sequence[Row]) -> tuple[int, float]:
    """The commonest number of cells in the later rows, and the share of them that have it."""
    later = _later(rows)
    width, count = Counter(len(row.cells) for row in later).most_common(1)[0]
    return width, count / len(later)


def _separator(lines: Sequence[str]) -> str:
    """The first mark that splits every line alike, or else the one that frees the most numbers."""
    scores = {}
    for sep in (*_SEPARATORS, ONE_COLUMN):
        try:
            rows = _sample(lines, sep)
        except DataError:  # A quotation mark need make sense only under the right separator.
            continue
        if not rows:
            continue
        widths = {len(row.cells) for row in rows}
        even = len(widths) == 1 and widths != {1}
        if even and sep != SPACES:
            return sep
        width, share = _usual_width(rows)
        digits = sum(len(cell) for row in rows[:60] for cell in row.cells if is_number(cell))
        if sep == ONE_COLUMN:
            alone = "," not in rows[0].cells[0] and all(
                is_number(row.cells[0]) or row.cells[0].lower() in NO_VALUE for row in rows[1:]
            )
            scores[sep] = alone, digits * alone, True
        elif width > 1 and (even or digits or sep != SPACES):
            scores[sep] = share > 0.8, digits, True
        elif len(rows[0].cells) > 1 and sep != SPACES:
            scores[sep] = False, digits, False
    return max(scores, key=scores.__getitem__, default=",")


class _Sample:
    """The first rows, and which of their columns hold numbers or dates."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        width = self.width = _usual_width(rows)[0]
        later = [row for row in _later(rows) if len(row.cells) == width]
        columns = list(zip(*(row.cells for row in later), strict=True))
        self.filled = [place for place, column in enumerate(columns) if any(column)]
        self.used = self.filled[-1] + 1 if self.filled else 0
        self.measured = []
        for place in self.filled:
            kinds = [_is_value(cell) for cell in columns[place] if cell.lower() not in NO_VALUE]
            if 2 * sum(kinds) > len(kinds):
                self.measured.append(place)

    def _measures(self, row: Row) -> list[str]:
        cells = (row.cells[place] for place in self.measured if place < len(row.cells))
        return [cell for cell in cells if cell.lower() not in NO_VALUE]

    def is_data(self, row: Row) -> bool:
        measures = self._measures(row)
        return bool(measures) and all(map(_is_value, measures))

    def is_heading(self, row: Row) -> bool:
        measures = self._measures(row)
        return bool(measures) and not any(map(_is_value, measures))

    def is_second_heading(self, row: Row) -> bool:
        """One word among numbers may be a note on a missing value, unless it is in brackets."""
        words = [cell for cell in self._measures(row) if re.search(r"[^\W\d]|%", cell)]
        return self.is_heading(row) and (len(set(words)) > 1 or "".join(words)[:1] in ("(", "["))

    def header_place(self) -> int:
        """The row that names every column before any row fills them; or else the first wide one."""
        wide = None
        for place, row in enumerate(self.rows):
            named = [one for one in self.filled if one < len(row.cells) and row.cells[one]]
            # A blank corner is over the row names; a title is at the left.
            whole = named == self.filled or (bool(named) and named == self.filled[1:])
            after = self.rows[min(place + 1, len(self.rows) - 1)]
            if after.line > row.last_line + 1 and self.is_heading(after) and not self.is_data(row):
                continue  # Set apart from a heading, it is a title, however many cells it has.
            if len(row.cells) > self.width == len(after.cells) and self.is_heading(after):
                continue  # So it is with more words than the table has columns.
            if whole and (self.is_heading(row) or _has_years(row)):
                return place
            if wide is None and (whole or len(named) > max(len(self.filled) / 2, 1)):
                wide = self._above(place) if self.is_data(row) else place
            if whole and self.is_data(row):
                break
        return wide or 0

    def _above(self, place: int) -> int:
        """The row above the first of data if it can be a header, with gaps or too few names."""
        above = self.rows[max(place - 1, 0)]
        return place - 1 if place and len(above.cells) > 1 and self.is_heading(above) else place


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _has_years(row: Row) -> bool:
    """Whether a row heads a wide table: a name or more, then years in order."""
    years = [cell for cell in row.cells if _is_value(cell)]
    in_order = years == sorted(set(years)) and all(map(_YEAR.fullmatch, years))
    return len(years) > 1 and in_order and not _is_value(row.cells[0])


def _commented_header(remarks: dict[int, str], first: Row, sep: str) -> Row:
    """The names in a comment just above the data, as numpy writes them, or under a heading "#"."""
    line = remarks.get(first.line - 1, "")
    for text in (re.sub(r"^ *#+(?! *of ) *", "", line), line):
        for row in _sample([text], sep):
            if (
                len(row.cells) == len(first.cells)
                and row.cells[0]
                and not any(map(_is_value, row.cells))
            ):
                return Row(first.line - 1, first.line - 1, row.cells)
    raise DataError(
        f"Line {first.line} holds numbers where the columns' names should be. Pass header=False to "
        "call the columns V1, V2 and so on, header=True if the first line does name them, or skip= "
        "with the number of lines above the names."
    )
