"""Lines through the parameters that move breaks, chosen so that they cross every cell.

A cell of two parameters has a side that lies on some row's facet. So a line just beside each such
facet, and along it, crosses them all. With three the same is done within each facet in turn.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from statreg.formula.facets import Facet, rate_along
from statreg.models.nls.breaks.layout import Layout, by_place
from statreg.numerics.arrays import EPSILON, Array, norms, scattered

_MOST_PAIRS = 21
_GRADIENT_ROWS = 2000


class Lines(NamedTuple):
    """Points and directions, both as shifts: by parameter, line and group."""

    shift: Array
    direction: Array


class Axes(NamedTuple):
    """`basis` has rows of changes in the parameters, each of which moves one nearest facet alone.

    There are fewer than there are movers if some changes take no row across any facet. Thus in
    pmin(a + b*x, c) the gaps can grow in proportion; `reversal` then turns every one about.
    """

    basis: Array
    reversal: Array | None = None


class Crossings(NamedTuple):
    """Where along each line each row meets each of `facets`, and the rounding error in that."""

    facets: list[Facet]
    knots: Array
    blur: Array


def crossings(layout: Layout, lines: Lines) -> Crossings:
    """The axes of the knots are the facet, the line, the group and the row."""
    arguments, direction = layout.shifted(lines.shift), by_place(lines.direction)
    shape = lines.shift.shape[1], layout.count, layout.depth
    met, knots, blur = [], [], np.zeros((*shape[:2], 1))
    few = [one[..., scattered(layout.depth, 16)] if _by_row(one) else one for one in arguments]
    for facet in layout.facets.all:
        roots = layout.facets.knots(facet, arguments, direction) if _moves(facet, lines) else []
        for found in (one for one in roots if np.isfinite(one).any()):
            met.append(facet)
            knots.append(np.broadcast_to(found, shape))
            gap, slopes = layout.facets.tangent(facet, few)
            size = np.abs(gap) + sum(np.abs(slope * few[at]) for at, slope in slopes.items())
            rate = np.abs(rate_along(slopes, direction)) + 0 * size
            error = np.nansum(size, -1, keepdims=True) / np.nansum(rate, -1, keepdims=True)
            blur = np.fmax(blur, np.where(np.isfinite(error), 64 * EPSILON * error, 0.0))
    blur = blur.max(axis=1, keepdims=True) if layout.tied else blur
    return Crossings(met, np.array(knots).reshape(-1, *shape), blur)


def _by_row(values: Array) -> bool:
    return np.ndim(values) > 0 and values.shape[-1] > 1


def _moves(facet: Facet, lines: Lines) -> bool:
    return bool(lines.direction[list(facet.slopes)].any())


def in_turn(layout: Layout, values: Array) -> Array:
    """Values by facet, line, group and row, with one last axis for all that a line passes."""
    values = np.moveaxis(values, 0, -2)
    return values.reshape(len(values), layout.width, -1)


def reach(layout: Layout, lines: Lines) -> tuple[Array, Array]:
    """The least and the greatest multiple of the direction that the bounds allow."""
    shift, direction = (one[layout.movers, :, : layout.width] for one in lines)
    low, high = (one[layout.movers, None, : layout.width] for one in (layout.low, layout.high))
    ends = np.sort([(low - shift) / direction, (high - shift) / direction], axis=0)
    parked = np.where((low <= shift) & (shift <= high), np.inf, -np.inf)
    first, last = np.where(direction == 0, [-parked, parked], ends)
    first, last = first.max(axis=0)[..., None], last.min(axis=0)[..., None]
    for spacing in layout.facets.spacings if layout.problem.ordered else ():
        sign = np.sign(layout.facets.tangent(spacing, layout.arguments)[0])
        gap, slopes = layout.facets.tangent(spacing, layout.shifted(lines.shift))
        gap, rate = sign * gap, sign * rate_along(slopes, by_place(lines.direction))
        stop = np.where(rate == 0, np.where(gap < 0, -np.inf, np.inf), -gap / rate)
        stops = np.where(rate > 0, stop, -np.inf), np.where(rate > 0, np.inf, stop)
        shape = 1, len(first), layout.count, layout.depth
        since, until = (in_turn(layout, np.broadcast_to(one, shape)[..., :1]) for one in stops)
        first = np.maximum(first, since.max(axis=-1, keepdims=True))
        last = np.minimum(last, until.min(axis=-1, keepdims=True))
    return first, last


def directions(layout: Layout) -> Axes:
    movers = layout.movers
    if set(movers) <= set(layout.facets.thresholds):
        return Axes(np.eye(len(layout.theta))[movers])
    parts = []
    for facet in layout.facets.all:
        gap, slopes = layout.facets.tangent(facet, layout.arguments)
        columns = np.broadcast_arrays(*(slopes.get(at, 0.0) for at in movers), gap, layout.panel.y)
        part = np.reshape(columns[:-1], (len(movers) + 1, -1)).T
        part = part[np.argsort(np.abs(part[:, -1]))]
        parts.append(
            part[np.union1d(scattered(len(part), _GRADIENT_ROWS), range(min(len(part), 20)))]
        )
    both = np.vstack(parts)
    both = both[np.isfinite(both).all(axis=1) & both[:, :-1].any(axis=1)]
    scale = norms(both, axis=0) + 1e-300
    both = both / scale
    rows = both[:, :-1] / norms(both[:, :-1], axis=1)[:, None]
    distances = both[:, -1] / norms(both[:, :-1], axis=1)
    order = np.argsort(np.abs(distances))
    rows, distances = rows[order], distances[order]
    chosen, left = [], rows.copy()
    while (sizes := norms(left, axis=1)).max(initial=0) > 1e-9:
        chosen.append(int(np.argmax(sizes > 1e-3 * sizes.max())))
        axis = left[chosen[-1]] / sizes[chosen[-1]]
        left -= np.outer(left @ axis, axis)
    found = np.zeros((len(chosen), len(layout.theta)))
    if chosen:
        dual = np.linalg.pinv(rows[chosen]).T
        dual *= np.abs(dual) > 1e-10 * np.abs(dual).max(axis=1, keepdims=True)
        found[:, movers] = dual / scale[:-1]
    if len(chosen) < 2 or np.linalg.matrix_rank(both, 1e-10) > len(chosen):
        return Axes(found)
    return Axes(found[:-1], -2 * scale[-1] * distances[chosen] @ found)


def as_shift(layout: Layout, direction: Array) -> Array:
    """A direction for every group, without the coefficients that are held."""
    return np.asarray((direction[:, None] * (layout.low < layout.high))[:, None, : layout.width])


def through_estimate(layout: Layout, basis: Array) -> Iterator[Lines]:
    """Lines that move one facet, or one parameter."""
    plain = np.eye(len(layout.theta))[layout.movers]
    alone = [one != 0 for one in basis if np.count_nonzero(one) == 1]
    for one in [*basis, *(axis for axis in plain if not any(axis @ known for known in alone))]:
        direction = as_shift(layout, one)
        yield Lines(0 * direction, direction)
        if layout.tied and (balanced := _balanced(layout, direction)) is not None:
            yield Lines(0 * balanced, balanced)


def _balanced(layout: Layout, direction: Array) -> Array | None:
    """In k + d[g], the change in k that moves only the break of a group whose d is fixed."""
    for facet in layout.facets.all:
        own = [place for place in facet.slopes if place in layout.private]
        if own and direction[list(facet.slopes)].any():
            slopes = layout.facets.tangent(facet, layout.arguments)[1]
            change = -rate_along(slopes, by_place(direction)) / slopes[own[0]]
            change = np.broadcast_to(change, (1, layout.count, layout.depth))[0, :, 0]
            balanced = np.repeat(direction, layout.count, axis=2)
            balanced[own[0], 0] = np.nan_to_num(change) * (layout.low < layout.high)[own[0]]
            return balanced
    return None


def covering(layout: Layout, known: Axes, cells: float, twice: bool = False) -> Iterator[Lines]:
    """Lines through about so many cells: all that there are, or a spread and the nearest.

    Beyond three directions, they move two at a time. If `twice` they pass both sides of a facet.
    """
    axes = [as_shift(layout, one) for one in known.basis]
    if known.reversal is not None:
        yield Lines(as_shift(layout, known.reversal), axes[0])
    affordable, sets = cells / (layout.count * layout.depth), list(itertools.combinations(axes, 2))
    if len(axes) == 3:
        lines, whole = _beside(layout, 0 * axes[0], axes, affordable, twice)
        yield lines
        sets = [] if whole else sets
    sets = [sets[place] for place in scattered(len(sets), _MOST_PAIRS)]
    for pair in sets:
        lines, whole = _beside(layout, 0 * axes[0], list(pair), affordable / len(sets), twice)
        yield lines
        yield from () if whole else _close_together(layout, *pair, affordable / len(sets))


def _close_together(layout: Layout, first: Array, second: Array, most: float) -> Iterator[Lines]:
    """Two parallel facets moved as one, at many spacings, lest a spread miss a narrow window."""
    for spacing in layout.facets.spacings:
        gap, slopes = layout.facets.tangent(spacing, layout.arguments)
        one, other = (rate_along(slopes, by_place(axis)) for axis in (first, second))
        gap, one, other = (
            np.broadcast_to(part, (1, layout.count, layout.depth))[:, : layout.width, 0]
            for part in (gap, one, other)
        )
        if one.all() and other.all():
            knots = in_turn(layout, crossings(layout, Lines(0 * first, first)).knots)
            span = np.fmax.reduce(np.where(np.isfinite(knots), knots, np.nan), -1) - knots.min(-1)
            shares = np.geomspace(2 / knots.shape[-1], 0.5, int(np.clip(most, 6, 24)))[:, None]
            along = np.nan_to_num(span * shares * np.sign(gap * one)) - gap / one
            together = first - second * one / other
            yield Lines(first * along, np.repeat(together, len(shares), axis=1))


def _beside(
    layout: Layout, shift: Array, axes: list[Array], most: float, twice: bool
) -> tuple[Lines, bool]:
    """Step along the first axis to just past each facet, and turn the other axes to run along it.

    The flag says that no facet had to be left out.
    """
    first, *others = axes
    met = crossings(layout, Lines(shift, first))
    if not others or not met.facets:
        return Lines(shift, others[0] if others else first), True
    knots = in_turn(layout, met.knots)
    order = np.argsort(knots, axis=-1)
    knots = np.take_along_axis(knots, order, -1)
    low, high = reach(layout, Lines(shift, first))
    before = np.diff(knots, prepend=-np.inf)
    distinct = np.isfinite(knots) & (before > met.blur)
    each = max(math.ceil((most / shift.shape[1] / (1 + twice)) ** (1 / len(others))), 4)
    counts = distinct.sum(axis=-1, keepdims=True)
    ranks = np.minimum(np.arange(min(counts.max(), each)), np.maximum(counts - 1, 0))
    if counts.max() > each:
        middle = (distinct & (knots < 0)).sum(axis=-1, keepdims=True)
        near = np.clip(middle - each // 6, 0, np.maximum(counts - each // 3, 0))
        share = (np.arange(each - each // 3) + 0.5) / (each - each // 3)
        thinned = np.concatenate([near + np.arange(each // 3), (counts * share).astype(int)], -1)
        ranks = np.where(counts > each, thinned, ranks)
    places = np.take_along_axis(np.argsort(~distinct, axis=-1, kind="stable"), ranks, -1)
    least = np.where(distinct, before, np.inf).min(axis=-1, keepdims=True)
    least = np.where(np.isfinite(least), least, 1e7 * met.blur)
    margin = np.minimum(np.maximum(1e-4 ** (3 - len(others)) * least, 4 * met.blur), least / 2)
    at = np.take_along_axis(knots, places, -1)
    below = at - margin if twice else np.fmax(at[..., :1] - margin, low)
    steps = np.concatenate(
        [at + margin, below, *[np.where(np.isfinite(high), high, 0)] * twice], -1
    )
    places = np.concatenate(
        [places, places[..., : below.shape[-1]], *[places[..., -1:]] * twice], -1
    )
    rows = np.take_along_axis(order, places, -1)
    arguments = layout.shifted(shift)
    slopes = [layout.facets.tangent(facet, arguments)[1] for facet in met.facets]

    def rates(axis: Array) -> Array:
        found = [
            np.broadcast_to(rate_along(one, by_place(axis)), met.knots.shape[1:]) for one in slopes
        ]
        return np.take_along_axis(in_turn(layout, np.array(found)), rows, -1)

    def flat(values: Array) -> Array:
        return values.swapaxes(-1, -2).reshape(len(values), -1, layout.width)

    turned, across = [], rates(first)
    for axis in others:
        change = first[..., None] * np.nan_to_num(rates(axis) / across, posinf=0, neginf=0)
        new = axis[..., None] - change
        turned.append(flat(new * (np.abs(new) > 1e-10 * np.abs(change))))
    shift = flat(shift[..., None] + first[..., None] * np.where(np.isfinite(steps), steps, 0.0))
    whole = bool(counts.max() <= each)
    if len(turned) == 1:
        return Lines(shift, turned[0]), whole
    lines, also = _beside(layout, shift, turned, most, twice)
    return lines, whole and also
