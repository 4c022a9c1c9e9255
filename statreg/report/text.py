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
            bullet, sentences = "", section.footer
        else:
            bullet, sentences = "- " * section.bullets, section.lines
        for line in sentences:
            lines += _wrapped(bullet + sentence(line))
    return "\n".join(lines).lstrip("\n")


def _wrapped(text: str) -> list[str]:
    text = printable(text)
    if _width(text) <= WIDTH:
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


def _table(table: Table) -> list[str]:
    """Columns that do not fit go to another panel, and a long label to a line of its own."""
    if not (found := grid(table)):
        return []
    columns, lefts = zip(*found, strict=True)
    whole = "".join(map("".join, columns))
    plain = whole.isascii() and whole.isprintable()
    widths = [max(map(len, texts)) for texts in columns]
    if not plain or max(widths) > WIDTH // 2:
        for texts in columns:
            if len(texts[0]) > WIDTH // 2:
                texts[0] = f"{texts[0][:18]}...{texts[0][-18:]}"
            texts[:] = texts if plain else map(printable, texts)
        widths = [max(map(len if plain else _width, texts)) for texts in columns]
    margin, long = int(len(table.labels) > 0 and not table.across), {}
    if margin and widths[0] > (room := max(WIDTH - sum(widths[1:]) - 2 * len(widths[1:]), 24)):
        long = {place: label for place, label in enumerate(columns[0]) if _width(label) > room}
        for place in long:
            columns[0][place] = ""
        widths[0] = room
    if plain:
        slots = [
            f"%{-width if left else width}s" for width, left in zip(widths, lefts, strict=True)
        ]
    else:  # A template would count characters, which here are not all one column wide.
        slots = ["%s"] * len(columns)
        for texts, width, left in zip(columns, widths, lefts, strict=True):
            pad = str.ljust if left else str.rjust
            texts[:] = [pad(one, width + len(one) - _width(one)) for one in texts]
    start, lines, room = margin, [], WIDTH - margin * widths[0]
    while start < len(columns):
        end = min(len(columns), start + WIDTH // 3)
        while end > start + 1 and sum(widths[start:end]) + 2 * (end - start) > room:
            end -= 1
        template = "  ".join(slots[:margin] + slots[start:end])
        rows = zip(*columns[:margin], *columns[start:end], strict=False)
        panel = [(template % row).rstrip() for row in rows]
        for place in reversed(long):
            panel[place:place] = _wrapped(long[place])
        lines += panel
        start = end
    return lines
