"""Choosing the cells that are condensed, so that local fits cannot tell the nodes from the rows."""

import math

import numpy as np

from statreg.numerics.arrays import Array, scattered
from statreg.numerics.condense import Points, condense_cell, node_count, run_starts
from statreg.numerics.local_fit import MEAN, PILOTS, VARIANCE, local_fits, rough_sigma
from statreg.numerics.neighbours import cut, neighbour_count, span_radii

_LINE_CELLS = 64  # In a neighbourhood.
# By the number of predictors: the degree up to which nodes keep the moments of their cell, and the
# first guess of how coarse a cell may be.
_MOMENTS = {2: 6, 3: 5, 4: 4}
_COARSENESS = {2: 7e-4, 3: 5e-4, 4: 4e-4}
_NODE_TOLERANCE = {2: 0.03, 3: 0.04, 4: 0.05}  # In standard errors, as a root mean square.


def line_cells(rows: Array, x: Array, span: float) -> Array:
    """Starts of runs of the rows' distinct values `x`: many to a neighbourhood, and none wide."""
    step = max(neighbour_count(span, rows.shape[1]) // _LINE_CELLS, 1)
    starts: Array = x.searchsorted(rows[0, ::step])
    starts = starts[run_starts(starts)]
    while True:
        ends = np.append(starts[1:], len(x)) - 1
        widths, middles = x[ends] - x[starts], (x[ends] + x[starts]) / 2
        wide = (widths * _LINE_CELLS > 4 * span_radii(rows, span, middles[None])) & (
            ends - starts > 1
        )
        if not wide.any():
            return starts
        cuts = x.searchsorted(x[starts[wide]] + widths[wide] * np.array([[0.25], [0.5], [0.75]]))
        starts = np.union1d(starts, np.clip(cuts, starts[wide] + 1, ends[wide]))


def _condensed(rows: Array, points: Points, span: float, coarseness: float) -> Points:
    """The points, with each cell that is crowded and small beside its neighbourhood condensed."""
    width, n = rows.shape
    degree, fewest = _MOMENTS[width], 1.3 * node_count(width, _MOMENTS[width])
    rough = rows[:, scattered(n, int(100 / min(span, 1.0)))]
    allowed = coarseness * math.sqrt(neighbour_count(span, n)) * points.mass.sum() / n
    waiting, parts = [np.arange(len(points.y))], []
    while waiting:
        members = waiting.pop()
        if len(members) < fewest:
            parts.append(points.take(members))
            continue
        some = members[scattered(len(members), 256)]
        x = points.x.take(some, axis=1)
        if len(members) < 20_000:
            size = math.sqrt(x.var(axis=1).sum()) / span_radii(rough, span, x[:, :1])[0]
            if points.mass[members].sum() * min(size, 1.0) ** 4 < allowed and size < 0.25:
                nodes = condense_cell(points.take(members), degree)
                if nodes is not None:
                    parts.append(nodes)
                    continue
        axis, value = cut(x)
        low = points.x[axis].take(members) <= value
        waiting += [members.compress(low), members.compress(~low)]
    return Points(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))


def _telling_rows(rows: Points, count: int) -> Points:
    """A sample that favours large responses, with masses that make up for it.

    Rare events can hold most of the variance, and would be missing from an even sample.
    """
    odds = rows.mass * rows.y**2
    odds = 0.5 + odds / (2 * odds.mean() + 1e-300)
    totals = odds.cumsum()
    chosen = totals.searchsorted((np.arange(count) + 0.5) * (totals[-1] / count))
    some = rows.take(chosen)
    return some._replace(mass=some.mass / odds[chosen])


def checked_nodes(rows: Points, points: Points, span: float, degree: int) -> tuple[Points, float]:
    """Nodes that fit some pilots as the rows' distinct points do, or else those; and a sigma."""
    x, third = points.x, PILOTS // 3
    some = _telling_rows(rows, 2 * third)
    sample = x[:, scattered(x.shape[1], 4000)]
    outwards = np.einsum("dn,dn->n", sample, sample).argsort()[::-1]
    outer = sample[:, outwards[np.geomspace(1, len(outwards) / 4, third).astype(int) - 1]]
    pilots = np.hstack([some.x, outer])
    radii = span_radii(rows.x, span, pilots)
    exact = local_fits(points, pilots, radii, degree)
    sigma = rough_sigma(some, exact)
    coarseness = _COARSENESS[len(x)]
    while x.shape[1] > 20_000:
        nodes = _condensed(rows.x, points, span, coarseness)
        if len(nodes.y) > 0.7 * x.shape[1]:
            break
        found = local_fits(nodes, pilots, radii, degree)
        misses = (found[MEAN] - exact[MEAN]) / (sigma * np.sqrt(exact[VARIANCE]))
        spreads = 10 * (found[1:] / exact[1:] - 1)
        error = math.sqrt(max(np.mean(misses**2), np.mean(spreads**2))) / _NODE_TOLERANCE[len(x)]
        if error <= 1:
            return nodes, sigma
        if not error < math.inf or len(nodes.y) > 0.5 * x.shape[1]:
            break
        coarseness /= 1.5 * error
    return points, sigma
