"""Numbers as text, so that they line up and keep their significant digits at any scale."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from statreg.report.document import Column, Figure, Line, Style, Table

LEGEND = "Signif. codes: 0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
_WIDEST_FIXED = 11


def _special(value: float, missing: str) -> str:
    return missing if value != value else "Inf" if value > 0 else "-Inf"


def _common_format(values: Sequence[float], style: Style) -> str:
    """One format for a whole column, so that the decimal points line up."""
    sizes = [abs(value) for value in values if 0 < abs(value) < math.inf]
    if not sizes:
        return ".0f"
    top = math.floor(math.log10(max(sizes)))
    decimals = max(4 - top if style == "spread" else 3 - math.floor(math.log10(min(sizes))), 0)
    return f".{decimals}f" if max(top, 0) + decimals + 2 <= _WIDEST_FIXED else ".4e"


def _p_values(values: Sequence[float]) -> Callable[[float], str]:
    """Three significant digits in the smallest p-value that needs no exponent."""
    least = min((value for value in values if value >= 1e-4), default=1)
    fixed = f".{2 - math.floor(math.log10(least))}f"
    return lambda p: "<2e-16" if p < 2e-16 else format(p, ".2e" if p < 1e-4 else fixed)


def _measure(value: float) -> str:
    size = abs(value)
    if 0.9999 < value < 1:
        return f"{value:.{min(2 - math.floor(math.log10(1 - value)), 12)}f}"
    if 100 <= size < 1e8:
        return f"{value:.2f}"
    return f"{value:.4e}" if size >= 1e8 or 0 < size < 1e-4 else f"{value:#.4g}"


def _statistic(value: float) -> str:
    return f"{value:.3f}" if abs(value) < 1e6 else f"{value:.3e}"


def _count(value: float) -> str:
    return f"{value:.0f}" if abs(value - round(value)) < 1e-8 else f"{value:.2f}"


_EACH = {
    "measure": _measure, "statistic": _statistic, "count": _count,
    "share": "{:z.4f}".format,
}  # fmt: skip


def _plain(values: Sequence[Any]) -> Sequence[Any]:
    return values.tolist() if hasattr(values, "tolist") else values


def cells(column: Column, missing: str = "NA") -> list[str]:
    values = _plain(column.values)
    if column.style == "text":
        return [str(value) for value in values]
    write = _p_values(values) if column.style == "p" else _EACH.get(column.style)
    if write is None:
        common = _common_format([*values, *_plain(column.beside)], column.style)
        write = f"{{:z{common}}}".format
    return [write(one) if -math.inf < one < math.inf else _special(one, missing) for one in values]


def _stars(p: float) -> str:
    return "***" if p < 0.001 else "**" if p < 0.01 else "*" if p < 0.05 else "." if p < 0.1 else ""


def grid(table: Table) -> list[tuple[list[str], bool]]:
    """A table's columns of text, each with its heading first, and whether it aligns left."""
    columns = [
        ([column.name, *cells(column, table.missing)], column.style == "text")
        for column in table.columns
    ]
    if table.stars:
        columns.append((["", *map(_stars, _plain(table.columns[-1].values))], True))
    if len(table.labels):
        columns.insert(0, (["", *map(str, table.labels)], True))
    return columns


def sentence(line: Line) -> str:
    """A line as plain text."""
    if isinstance(line, str):
        return line
    pieces = []
    for piece in line:
        if isinstance(piece, int):
            piece = f"{piece:,}"
        elif not isinstance(piece, str):
            value, style = piece if isinstance(piece, Figure) else Figure(piece)
            piece = cells(Column("", [value], style))[0]
        pieces.append(piece)
    return "".join(pieces)


def printable(text: str) -> str:
    """Text with control characters, such as line breaks and terminal escapes, spelt out."""
    if text.isprintable():
        return text
    return "".join(mark if mark.isprintable() else repr(mark)[1:-1] for mark in text)
