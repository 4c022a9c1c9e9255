"""Starts in other cells that promise a better fit: shortlisted by sweeps, and then tried."""

import itertools
from collections.abc import Iterator

import numpy as np

from statreg.models.nls.breaks.combine import GAIN, combinations, totals_of
from statreg.models.nls.breaks.layout import Layout
from statreg.models.nls.breaks.lines import covering, directions, through_estimate
from statreg.models.nls.breaks.sweep import Segments, sweep
from statreg.models.nls.groups import widest_bounds
from statreg.models.nls.swarm import Swarm
from statreg.numerics.arrays import Array
from statreg.numerics.stacks import coefficients, solved, squares_of, stack_of

MOST_CELLS = 1.2e6
# Candidates times rows: those that are scored, and those that are improved.
_SCORED, _IMPROVED = 4e5, 6e4
# Between two rows a kink has at most one optimum, but it may be downhill from only one end.
_ENDS = {"early": 0.05, "late": 0.95}


def moves(layout: Layout, effort: float) -> Iterator[Array]:
    """A few starts, best first.

    `effort` is the share of the budgets to spend. With none, one break is moved at a time.
    """
    thorough = effort > 0
    rows, exact = layout.count * layout.depth, layout.linear and not layout.bending
    axes = directions(layout)
    lines = list(through_estimate(layout, axes.basis))
    count = 1
    if thorough:
        lines += covering(layout, axes, effort * MOST_CELLS / (4 if layout.bending else 1))
        if layout.width > 1 and layout.shared:
            count = int(5 * _SCORED / rows)
        elif not exact or np.isfinite(layout.bounds_of(layout.columns)).any():
            count = int(_SCORED / rows) if layout.linear else min(int(_IMPROVED / rows), 100)
    segments = itertools.chain.from_iterable(sweep(layout, one) for one in lines)
    shifts = _shortlist(layout, segments, max(int(effort * count), 1), spread=count > 1)
    if thorough and axes.reversal is not None and not layout.tied:
        shifts = np.concatenate([shifts, _on_nearest_rows(layout, shifts)], axis=1)
    if thorough and layout.complete and not layout.crossed:
        shifts = _improved(layout, shifts, effort)
    batch = max(2**16 // rows, 1)
    parts = (shifts[:, at : at + batch] for at in range(0, shifts.shape[1], batch))
    stack = np.concatenate([layout.reduced(part) for part in parts], axis=2)
    stack[:, :, ~np.isfinite(stack).all(axis=(0, 1))] = np.inf
    choices = combinations(layout, stack)
    values = totals_of(layout, stack, choices)
    here = totals_of(layout, stack, np.zeros((1, layout.count), dtype=int))[0]
    # A point that was not taken all the way to its cell's optimum may yet win.
    limit = here * (1 + 2 / rows if thorough and not exact else 1 - GAIN)
    taken = [here] if limit > here else []
    for place in np.argsort(values)[:200]:
        if values[place] < limit and not np.isclose(values[place], taken, 1e-9, 0).any():
            taken.append(values[place])
            yield layout.coefficients(shifts[:, choices[place], np.arange(layout.count)])
        if len(taken) > (3 if thorough else 0):
            return


def _shortlist(layout: Layout, found: Iterator[Segments], count: int, spread: bool) -> Array:
    """No shift at all, followed by those to each group's best cells by several measures."""
    lists: dict[str, list[tuple[Array, Array]]] = {}
    for number, segments in enumerate(found):
        keys = {"on line": (segments.on_line, count)}
        if layout.bending:
            keys = {"on line": (segments.on_line, count // 2)}
            keys |= dict.fromkeys(_ENDS if count > 1 else (), (segments.relaxed, count // 2))
        if layout.bending or not layout.linear:
            keys["stepped"] = segments.relaxed, min(count // 4, 24)
        if spread:
            steps = np.arange(segments.real.size).reshape(segments.real.shape) + number / 7
            keys["spread"] = np.where(segments.real, steps * 0.618034 % 1, np.inf), count // 3
        for kind, (scores, most) in keys.items():
            scores = scores.swapaxes(0, 1).reshape(layout.width, -1)
            places = _least(scores, max(most, 1))
            scores = np.take_along_axis(scores, places, 1)
            line, place = np.divmod(places, segments.real.shape[-1])
            shift = _shifts(layout, segments, line, place, kind)
            kept = [*lists.get(kind, []), (scores, np.where(np.isfinite(scores), shift, 0.0))]
            scores, shift = (np.concatenate(one, axis=-1) for one in zip(*kept, strict=True))
            places = _least(scores, max(most, 1))
            lists[kind] = [
                (np.take_along_axis(scores, places, 1), np.take_along_axis(shift, places[None], 2))
            ]
    parts = [np.zeros((*layout.theta.shape, 1))]
    for ((scores, shift),) in lists.values():
        parts.append(shift[:, :, np.isfinite(scores).any(axis=0)])
    shifts = np.nan_to_num(np.concatenate(parts, axis=-1).swapaxes(1, 2), posinf=0, neginf=0)
    return np.asarray(np.clip(shifts, layout.low[:, None], layout.high[:, None]))


def _least(scores: Array, count: int) -> Array:
    """The places of each row's least few, in order."""
    if count == 1:
        return np.asarray(scores.argmin(axis=1)[:, None])
    places = np.argpartition(scores, min(count, scores.shape[1] - 1), axis=1)[:, :count]
    return np.take_along_axis(places, np.argsort(np.take_along_axis(scores, places, 1)), 1)


def _shifts(layout: Layout, segments: Segments, line: Array, place: Array, kind: str) -> Array:
    """By parameter, group and choice: a point of a segment, or where its tangent plane leads."""
    group, every = np.arange(layout.width)[:, None], np.arange(layout.count)[:, None]
    shift, direction = (
        np.broadcast_to(one, (*one.shape[:2], layout.count))[:, line, every]
        for one in segments.lines
    )
    along = segments.best[line, group, place]
    if kind in _ENDS:
        low, high = segments.low[line, group, place], segments.high[line, group, place]
        along = np.where(np.isfinite(high - low), low + _ENDS[kind] * (high - low), along)
    if kind == "stepped":
        steps = list(coefficients(segments.stack[:, :, line, group, place]))
        for column in [] if layout.tied else layout.own:
            shift[column.parameter] += steps.pop(0)
        if layout.bending:
            along, *steps = steps[len(layout.shared) :]
            for column, step in zip(layout.bending, steps, strict=False):
                shift[column.parameter] += step
    return np.asarray(shift + along * direction)


def _on_nearest_rows(layout: Layout, shifts: Array) -> Array:
    """Each candidate's best neighbour with a kink on the row that it is nearest to.

    In pmin(a + b*x, c) all the parameters move the kink, so no line finds that point.
    """
    arguments, shape = layout.shifted(shifts), (shifts.shape[1], layout.count, layout.depth)
    columns = [*layout.own, *layout.bending]
    basis = layout.basis(layout.facets.function.value_and_gradient(arguments))
    basis = [*basis[: len(layout.own)], *basis[len(layout.own) + len(layout.shared) :]]
    stack = stack_of([np.broadcast_to(one, shape) for one in basis])
    ties = []
    for facet in layout.facets.all:
        gap, slopes = layout.facets.tangent(facet, arguments)
        parts = [*(slopes.get(one.parameter, 0.0) for one in columns), -gap]
        ties.append([np.broadcast_to(one, shape) for one in parts])
    rows = np.concatenate(ties, axis=-1)
    tie = np.take_along_axis(rows, np.abs(rows[-1:]).argmin(axis=-1, keepdims=True), -1)[..., 0]
    sizes = np.sqrt(squares_of(stack)[:-1])
    tie *= 1e4 / np.where(sizes > 0, np.abs(tie[:-1]) / sizes, 0.0).max(axis=0)
    steps = np.nan_to_num(coefficients(solved(stack + tie[:, None] * tie)), posinf=0, neginf=0)
    found = shifts.copy()
    found[[one.parameter for one in columns]] += steps
    return np.asarray(np.clip(found, layout.low[:, None], layout.high[:, None]))


def swarm_on(layout: Layout, steps: bool = False) -> Swarm:
    """For each group's own parameters; for those that only move jumps if `steps`."""
    problem, free = layout.problem, (layout.low < layout.high).all(axis=1)
    own = [at for at in layout.private if free[at] and (steps or at not in layout.facets.steps)]
    bounds = widest_bounds(problem.curve, problem.limits(len(layout.coef)))
    return Swarm(layout.panel, bounds, set(range(len(bounds))) - set(own))


def _improved(layout: Layout, shifts: Array, effort: float) -> Array:
    """With each group's linear parameters solved for, and a descent from its best candidates."""
    swarm, (width, count, groups) = swarm_on(layout), shifts.shape
    theta, cells = (
        (layout.theta[:, None] + shifts).reshape(width, -1),
        np.tile(range(groups), count),
    )
    found, rss = swarm.score(theta, cells)
    theta = np.where(np.isfinite(rss), found, theta)
    most = int(effort * _IMPROVED / (groups * layout.depth)) if swarm.nonlinear else 0
    stages = [(min(most, 600), 3), (min(most, 32), 12)] if layout.linear else [(count, 15)]
    for some, iterations in stages if most and count > 1 else ():
        sums = rss.reshape(count, groups)
        sums = np.broadcast_to(sums.sum(axis=1, keepdims=True), sums.shape) if layout.tied else sums
        order = 1 + np.argsort(sums[1:], axis=0)
        ranked = np.take_along_axis(sums, order, 0)
        # Breaks that have changed places give the same sum, and one descent will do for them.
        repeated = np.diff(ranked, axis=0, prepend=-np.inf) < 1e-6 * ranked
        order = np.take_along_axis(order, np.argsort(repeated, axis=0, kind="stable")[:some], 0)
        places = (order * groups + np.arange(groups)).ravel()
        found, rss[places] = swarm.descend(theta[:, places], cells[places], iterations)
        theta[:, places] = np.where(np.isfinite(rss[places]), found, theta[:, places])
    shifts = theta.reshape(shifts.shape) - layout.theta[:, None]
    shifts[:, 0] = 0.0
    return np.asarray(np.clip(shifts, layout.low[:, None], layout.high[:, None]))
