"""The sections that a report is made of. They hold numbers and plain text, never markup."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

# number: four significant digits in the smallest. spread: five in the largest. measure: each value
# on its own. statistic: a t or F value. share: four decimals. p: a p-value.
Style = Literal["number", "spread", "measure", "statistic", "share", "p", "count", "text"]


class Figure(NamedTuple):
    """A number inside a sentence."""

    value: float
    style: Style = "measure"


# A sentence, in pieces. A bare int is a count, and a bare float a measure.
Line = Sequence[str | int | float | Figure]


class Column(NamedTuple):
    """A column of a table. It gets as many decimals as the values `beside` it also need."""

    name: str
    values: Any
    style: Style = "number"
    beside: Sequence[float] = ()


class Table(NamedTuple):
    """Columns, with row labels or none. With `stars`, the last column's p-values are starred.

    With `across`, its one column is shown as a row, under the labels.
    """

    title: str
    labels: Sequence[str]
    columns: Sequence[Column]
    stars: bool = False
    footer: Sequence[Line] = ()
    missing: str = "NA"
    across: bool = False


class Text(NamedTuple):
    """Lines, under a title if there is one, as a list if `bullets`."""

    title: str
    lines: Sequence[Line]
    bullets: bool = False


Section = Table | Text
