"""Every cell along some lines, scored by its tangent plane.

From one cell to the next a single row changes sides, so the cross-products are running sums.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from statreg.formula.facets import moved
from statreg.models.nls.breaks.layout import Layout, by_place
from statreg.models.nls.breaks.lines import Crossings, Lines, crossings, reach
from statreg.numerics.arrays import Array, all_finite
from statreg.numerics.stacks import cost_of_bounds, eliminate, squares_of, stack_of

_BATCH = 2**14


class Segments(NamedTuple):
    """The stretches between the knots, by line, group and place along the line.

    Each runs from `low` to `high` times the direction, and is best at `best`. The sum of squares
    `on_line` is for that point. That which is `relaxed` lets the kinks go where they will, so where
    the pieces are linear no point of the cell is better. `stack` is the solved problem for it.
    """

    lines: Lines
    real: Array
    low: Array
    high: Array
    best: Array
    on_line: Array
    relaxed: Array
    stack: Array


def sweep(layout: Layout, lines: Lines) -> Iterator[Segments]:
    """The segments of the lines, a few lines at a time."""
    batch = max(_BATCH // (layout.count * layout.depth), 1)
    for first in range(0, lines.shift.shape[1], batch):
        some = Lines(*(one[:, first : first + batch] for one in lines))
        met = crossings(layout, some)
        if met.facets:
            yield _scored(layout, some, met)


def _columns(layout: Layout, lines: Lines, basis: list[Array]) -> list[Array]:
    """The still columns, the line's own if it has one, the kinks' if several, and the residuals."""
    still = len(layout.own) + len(layout.shared)
    if not layout.bending:
        return basis
    pairs = zip(layout.bending, basis[still:-1], strict=True)
    along = sum(column * lines.direction[one.parameter, :, :, None] for one, column in pairs)
    return [*basis[:still], along, *basis[-1 if len(layout.bending) == 1 else still :]]  # type: ignore[list-item]


def _running(layout: Layout, lines: Lines, met: Crossings) -> tuple[Array, Array, Array]:
    """Each group's knots in order, and the cross-products between them with their sizes."""
    knots = np.sort(met.knots, axis=0) if len(met.knots) > 1 else met.knots
    arguments, direction = layout.shifted(lines.shift), by_place(lines.direction)
    margins = 2 * met.blur + 1e-12 * np.abs(knots)
    probe, states = np.zeros(knots.shape[1:]), []
    for place in range(len(knots) + 1):
        wanted = knots[place - 1] + margins[place - 1] if place else knots[0] - margins[0]
        if 0 < place < len(knots):
            wanted = np.minimum(wanted, (knots[place - 1] + knots[place]) / 2)
        probe = np.where(np.isfinite(wanted), wanted, probe)
        tangent = layout.facets.on_sides(arguments, moved(arguments, direction, probe))
        columns = _columns(layout, lines, layout.basis(tangent))
        state = np.empty((len(columns), *probe.shape))
        for row, column in enumerate(columns):
            state[row] = column
        if not all_finite(state):  # A side on which a row is undefined is one to avoid.
            undefined = ~np.isfinite(state).all(axis=0)
            state[:, undefined] = 0.0
            state[-1, undefined] = np.sqrt(layout.here[-1, -1].sum())
        states.append(state)
    knots = np.concatenate(knots, axis=-1)
    order = np.argsort(knots, axis=-1)
    order += np.arange(0, order.size, order.shape[-1]).reshape(*order.shape[:2], 1)
    width = len(states[0])
    before, after = (
        np.concatenate(some, axis=-1).reshape(width, -1).take(order, axis=1)
        for some in (states[:-1], states[1:])
    )
    stack = np.zeros((width, width, *order.shape[:2], order.shape[2] + 1))
    for row in range(width):
        # Summed from both ends, no row is added only to be taken away again.
        np.cumsum(after[row] * after[row:], axis=-1, out=stack[row, row:, ..., 1:])
        stack[row, row:, ..., -2::-1] += np.cumsum((before[row] * before[row:])[..., ::-1], axis=-1)
    if (rest := layout.rest(lines.shift)) is not None:
        stack += stack_of(_columns(layout, lines, rest)).reshape(*stack.shape[:4], 1)
    squares = squares_of(stack)
    for state in states[1:-1]:
        stack -= stack_of(list(state))[..., None]
    return knots.take(order), stack, squares


def _scored(layout: Layout, lines: Lines, met: Crossings) -> Segments:
    knots, stack, squares = _running(layout, lines, met)
    own, still = len(layout.own), len(layout.own) + len(layout.shared)
    columns = [*layout.own, *layout.shared]
    eliminate(stack, range(own), squares)
    if layout.tied:
        knots, stack = _pooled(knots, stack[own:, own:])
        squares = squares[own:].max(axis=-1, keepdims=True).sum(axis=-2, keepdims=True)
        own, still, columns = 0, still - own, layout.shared
    elif layout.count > 1:  # The other groups stay in their cells.
        places = [*range(own, still), -1]
        others = layout.here.sum(axis=-1, keepdims=True) - layout.here
        stack[np.ix_(places, places)] += others[:, :, None, :, None]
    first, last = reach(layout, lines)
    ends = np.full((*knots.shape[:2], 1), np.inf)
    low = np.maximum(np.concatenate([-ends, knots], axis=-1), first)
    high = np.minimum(np.concatenate([knots, ends], axis=-1), last)
    real = high - low > met.blur
    # Beyond the last knot, a point lies about as far from it as the knots do from each other.
    span = np.where(np.isfinite(knots), knots, -np.inf).max(axis=-1, keepdims=True) - knots[..., :1]
    room = np.where(np.isfinite(high - low), high - low, span / knots.shape[-1] + 1e3 * met.blur)
    best = np.where(np.isfinite(low), low + room / 2, high - room / 2)
    eliminate(stack, range(own, still + bool(layout.bending)), squares)
    on_line = stack[-1, -1].copy()
    if layout.bending:
        wanted, inverse = stack[still, -1], stack[still, still]
        margin = np.maximum(1e-9 * room, met.blur / 3)
        best = np.where(inverse > 0, np.clip(wanted, low + margin, high - margin), best)
        on_line += np.where(inverse > 0, (best - wanted) ** 2 / inverse, 0.0)
        eliminate(stack, range(still + 1, len(stack) - 1), squares)
    cost = cost_of_bounds(stack, *layout.bounds_of(columns)[:, :, : layout.width, None])
    on_line, relaxed = (
        np.where(real & np.isfinite(one), one + cost, np.inf) for one in (on_line, stack[-1, -1])
    )
    return Segments(lines, real & np.isfinite(best), low, high, best, on_line, relaxed, stack)


def _pooled(knots: Array, stack: Array) -> tuple[Array, Array]:
    """The knots of all the groups in order, and the totals between them."""
    knots = knots.reshape(len(knots), 1, -1)
    order = np.argsort(knots, axis=-1, kind="stable")
    changes = np.diff(stack, axis=-1).reshape(*stack.shape[:2], *knots.shape)
    changes = np.take_along_axis(changes, order[None, None], -1)
    totals = np.concatenate([stack[..., :1].sum(axis=-2, keepdims=True), changes], axis=-1)
    return np.take_along_axis(knots, order, -1), totals.cumsum(axis=-1)
