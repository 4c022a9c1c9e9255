"""Plain text, within 80 columns."""

import textwrap
import unicodedata
from collections.abc import Sequence

from statreg.report.document import Section, Table
from statreg.report.numbers import grid, printable, sentence

WIDTH = 80


def render(title: str, sections: Sequence[Section]) -> str:
    lines = _wrapped(title) if title else []
    for section in sections:
        if section.title:
            lines += ["", *_wrapped(section.title + ":")]
        if isinstance(section, Table):
            lines += _table(section)
        bullet = "- " if not isinstance(section, Table) and section.bullets else ""
        for line in section.footer if isinstance(section, Table) else section.lines:
            lines += _wrapped(bullet + sentence(line))
    return "\n".join(lines).lstrip("\n")


def _wrapped(text: str) -> list[str]:
    text = printable(text)
    if 2 * len(text) <= WIDTH or _width(text) <= WIDTH:
        return [text]
    room = WIDTH if _width(text) <= len(text) else WIDTH // 2
    return textwrap.wrap(text, room, subsequent_indent="  ", break_on_hyphens=False)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        (not unicodedata.combining(mark)) + (unicodedata.east_asian_width(mark) in "WF")
        for mark in text
    )


def _padded(texts: list[str], left: bool, width: int | None = None) -> list[str]:
    joined = "".join(texts)
    pad = str.ljust if left else str.rjust
    if joined.isascii() and joined.isprintable():
        width = width or max(map(len, texts))
        return [pad(text, width) for text in texts]
    texts = [printable(text) for text in texts]
    width = width or max(map(_width, texts))
    return [pad(text, width + len(text) - _width(text)) for text in texts]


def _table(table: Table) -> list[str]:
    """Columns that do not fit go to another panel, and a long label to a line of its own."""
    texts = grid(table)
    labels = texts.pop(0)[0] if len(table.labels) else []
    for column, _ in texts:
        if len(column[0]) > WIDTH // 2:
            column[0] = f"{column[0][:18]}...{column[0][-18:]}"
    columns = [_padded(column, left) for column, left in texts]
    widths = [_width(column[0]) + 2 for column in columns]
    room, margin, long = 0, [], {}
    if labels:
        joined = "".join(labels)
        plain = joined.isascii() and joined.isprintable()
        sizes = list(map(len, labels) if plain else map(_width, map(printable, labels)))
        room = min(max(sizes), max(WIDTH - sum(widths), 24))
        long = {place: labels[place] for place, size in enumerate(sizes) if size > room}
        for place in long:
            labels[place] = ""
        margin = [_padded(labels, True, room)]
    start, lines = 0, []
    while start < len(columns):
        end = start + 1
        while end < len(columns) and room + sum(widths[start : end + 1]) <= WIDTH:
            end += 1
        rows = zip(*margin, *columns[start:end], strict=True)
        panel = list(map(str.rstrip, map("  ".join, rows)))
        for place in reversed(long):
            panel[place:place] = _wrapped(long[place])
        lines += panel
        start = end
    return lines
