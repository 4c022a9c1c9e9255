"""Blocks that are made ready once, for a model that passes over its rows many times."""

import functools
import operator
from collections.abc import Callable
from typing import Any

from statreg.frame.rows import Block, Frame, Rows

# The numbers that may be kept: while one model is fitted, and while hundreds are on the same rows.
FOR_A_FIT = 1_500_000
FOR_REFITS = 25_000_000

Prepare = Callable[[Block], Any]


def hold(rows: Rows, prepare: Prepare, width: int, most: int) -> list[Any] | None:
    """What `prepare` makes of each block, unless at `width` numbers a row that passes `most`."""
    if isinstance(rows, Frame) and rows.n * (width + 2) <= most:
        return list(map(prepare, rows.blocks()))
    return None


def reduce_held[T](
    rows: Rows,
    prepare: Prepare,
    held: list[Any] | None,
    function: Callable[[Any], T],
    merge: Callable[[T, T], T] = operator.add,
) -> T:
    """`Rows.reduce` over prepared blocks, which are made afresh if none are held."""
    if held is None:
        return rows.reduce(lambda block: function(prepare(block)), merge)
    return functools.reduce(merge, map(function, held))
