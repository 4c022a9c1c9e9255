"""Numbers as text, so that they line up and keep their significant digits at any scale."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from statreg.report.document import Figure, Line, Style, Table

LEGEND = "Signif. codes: 0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
_WIDEST_FIXED = 11
_FIXED = [f"{{:z.{decimals}f}}".format for decimals in range(_WIDEST_FIXED)]
_SCIENTIFIC = "{:z.4e}".format


def _special(value: float, missing: str) -> str:
    return missing if value != value else "Inf" if value > 0 else "-Inf"


def _common_format(values: Sequence[float], style: Style) -> Callable[[float], str]:
    """One format for a whole column, so that the decimal points line up."""
    sizes = list(map(abs, values))
    if not (sum(sizes) < math.inf and all(sizes)):
        sizes = [size for size in sizes if 0 < size < math.inf]
    if not sizes:
        return _FIXED[0]
    top = math.floor(math.log10(max(sizes)))
    decimals = 4 - top if style == "spread" else 3 - math.floor(math.log10(min(sizes)))
    decimals = max(decimals, 0)
    return _FIXED[decimals] if decimals + max(top, 0) + 2 <= _WIDEST_FIXED else _SCIENTIFIC


def _p_values(values: Sequence[float]) -> Callable[[float], str]:
    """Three significant digits in the smallest p-value that needs no exponent."""
    least = min([value for value in values if value >= 1e-4] or [1])
    fixed = _FIXED[2 - math.floor(math.log10(least))]
    return lambda p: "<2e-16" if p < 2e-16 else f"{p:.2e}" if p < 1e-4 else fixed(p)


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


def _plain(values: Any) -> Sequence[Any]:
    listed: Sequence[Any] = values.tolist() if hasattr(values, "tolist") else values
    return listed


def cells(
    values: Sequence[Any], style: Style, beside: Sequence[float] = (), missing: str = "NA"
) -> list[str]:
    if style == "text":
        return list(map(str, values))
    write = _EACH.get(style) or (
        _p_values(values) if style == "p" else _common_format([*values, *beside], style)
    )
    if math.isfinite(sum(values)):
        return list(map(write, values))
    return [write(one) if -math.inf < one < math.inf else _special(one, missing) for one in values]


def _stars(p: float) -> str:
    return "***" if p < 0.001 else "**" if p < 0.01 else "*" if p < 0.05 else "." if p < 0.1 else ""


def grid(table: Table) -> list[tuple[list[str], bool]]:
    """A table's columns of text, each with its heading first, and whether it aligns left."""
    if table.across:
        _, values, style, beside = table.columns[0]
        texts = cells(values, style, beside, table.missing)
        return [([label, text], False) for label, text in zip(table.labels, texts, strict=True)]
    columns = [(["", *map(str, table.labels)], True)] if len(table.labels) else []
    for name, values, style, beside in table.columns:
        values = _plain(values)
        columns.append(([name, *cells(values, style, beside, table.missing)], style == "text"))
    if table.stars:
        columns.append((["", *map(_stars, values)], True))
    return columns


def sentence(line: Line) -> str:
    """A line as plain text."""
    if isinstance(line, str):
        return line
    text = ""
    for piece in line:
        if isinstance(piece, str):
            text += piece
        elif isinstance(piece, int):
            text += f"{piece:,}"
        elif isinstance(piece, Figure):
            text += cells([piece.value], piece.style)[0]
        else:
            text += _measure(piece) if math.isfinite(piece) else _special(piece, "NA")
    return text


def printable(text: str) -> str:
    """Text with control characters, such as line breaks and terminal escapes, spelt out."""
    if text.isprintable():
        return text
    return "".join(mark if mark.isprintable() else repr(mark)[1:-1] for mark in text)
