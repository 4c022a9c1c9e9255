"""A local regression surface: direct on small data, condensed and interpolated on large."""

import math
from dataclasses import dataclass, replace

import numpy as np

from statreg.numerics.arrays import Array, scattered
from statreg.numerics.condense import (
    Points,
    condense_cell,
    condense_line,
    node_count,
    pool_ties,
    run_lengths,
    run_starts,
)
from statreg.numerics.local_fit import MEAN, VARIANCE, local_fits, rough_sigma
from statreg.numerics.neighbours import cut, line_radii, space_radii
from statreg.numerics.panels import Panels, fit_panels
from statreg.numerics.patches import Patches, fit_patches

# For one predictor and for several: every point is fitted directly up to this many distinct
# points, or this many rows in a neighbourhood.
_DIRECT_POINTS = 1000, 3000
_DIRECT_NEIGHBOURS = 200, 2000
_LINE_CELLS = 64  # In a neighbourhood.
# By the number of predictors: the degree up to which nodes keep the moments of their cell, and the
# first guess of how coarse a cell may be.
_MOMENTS = {2: 6, 3: 5, 4: 4}
_COARSENESS = {2: 7e-4, 3: 5e-4, 4: 4e-4}
_NODE_TOLERANCE = {2: 0.03, 3: 0.04, 4: 0.05}  # In standard errors, as a root mean square.
_PILOTS = 48


def neighbour_count(span: float, n: int) -> int:
    """The rows in each neighbourhood. The allowance keeps 0.29 * 100 from rounding down."""
    return min(n, math.floor(n * min(span, 1.0) + 1e-5))


def distinct_points(x: Array) -> tuple[Array, Array | slice]:
    """The distinct columns of `x`, and the place among them of each column."""
    first = np.sort(x[0])
    if (first[1:] != first[:-1]).all():
        return x, slice(None)
    order = np.lexsort(x[::-1])
    x = x[:, order]
    fresh = np.concatenate(([True], (x[:, 1:] != x[:, :-1]).any(axis=0)))
    places = np.empty(len(order), dtype=np.intp)
    places[order] = fresh.cumsum() - 1
    return x[:, fresh], places


@dataclass(frozen=True, eq=False)
class Surface:
    """Neighbourhoods are counted among the rows `x`, and the fits in them use `points`."""

    x: Array
    span: float
    degree: int
    points: Points
    interpolant: Panels | Patches | None = None

    def radii(self, targets: Array) -> Array:
        count = neighbour_count(self.span, self.x.shape[1])
        if len(targets) == 1:
            found = line_radii(self.x[0], count, targets[0])
        else:
            found = space_radii(self.x, count, targets)
        # A neighbourhood made of ties has no width: its fit is their mean.
        return np.maximum(found * math.sqrt(max(self.span, 1.0)), 1e-60)

    def direct(self, targets: Array) -> Array:
        """The rows of `local_fits`, without interpolation."""
        if not targets.shape[1]:
            return np.empty((4, 0))
        return local_fits(self.points, targets, self.radii(targets), self.degree)

    def at(self, targets: Array) -> Array:
        """The rows of `local_fits` at any targets."""
        if self.interpolant is None:
            return self.completed(np.full((4, targets.shape[1]), np.nan), targets)
        return self.completed(self.interpolant.at(targets), targets)

    def completed(self, found: Array, targets: Array) -> Array:
        """Fill in the columns that are NaN by direct fits."""
        left = np.isnan(found[MEAN]).nonzero()[0]
        if len(left):
            distinct, places = distinct_points(targets[:, left])
            found[:, left] = self.direct(distinct)[:, places]
        return found


def smoother_matrix(surface: Surface, rows: Points) -> Array:
    """The matrix that takes the responses to the fitted values. Only for small data."""
    matrix = np.zeros((len(rows.y), len(rows.y)))
    local_fits(rows, rows.x, surface.radii(rows.x), surface.degree, matrix)
    return matrix


def fit_surface(rows: Points, span: float, degree: int) -> tuple[Surface, Array]:
    """The surface, and its values at the rows. With one predictor they must be sorted."""
    several = len(rows.x) > 1
    crowded = neighbour_count(span, len(rows.y)) > _DIRECT_NEIGHBOURS[several]
    surface = Surface(rows.x, span, degree, rows)
    if not several:
        points = pool_ties(rows)
        surface = surface if points is rows else replace(surface, points=points)
        if crowded and len(points.y) > _DIRECT_POINTS[several]:
            return _fit_line(surface, rows)
        found = surface.direct(points.x)
        if points is not rows:
            found = found.repeat(run_lengths(run_starts(rows.x[0]), len(rows.y)), axis=1)
        return surface, found
    distinct, places = distinct_points(rows.x)
    if not isinstance(places, slice):
        mass = np.bincount(places, rows.mass)
        y, weight = (np.bincount(places, rows.mass * one) / mass for one in (rows.y, rows.weight))
        surface = replace(surface, points=Points(distinct, y, mass, weight))
    if crowded and distinct.shape[1] > _DIRECT_POINTS[several]:
        surface, found = _fit_space(surface, rows)
        return surface, found[:, places]
    return surface, surface.direct(distinct)[:, places]


def _line_cells(surface: Surface, parts: int) -> Array:
    """Starts of runs of points: a neighbourhood holds `parts` of them, and none is wide."""
    x, n = surface.points.x[0], surface.x.shape[1]
    step = max(neighbour_count(surface.span, n) // parts, 1)
    starts: Array = x.searchsorted(surface.x[0, ::step])
    starts = starts[run_starts(starts)]
    while True:
        ends = np.append(starts[1:], len(x)) - 1
        widths, middles = x[ends] - x[starts], (x[ends] + x[starts]) / 2
        wide = (widths * parts > 4 * surface.radii(middles[None])) & (ends - starts > 1)
        if not wide.any():
            return starts
        cuts = x.searchsorted(x[starts[wide]] + widths[wide] * np.array([[0.25], [0.5], [0.75]]))
        starts = np.union1d(starts, np.clip(cuts, starts[wide] + 1, ends[wide]))


def _fit_line(surface: Surface, rows: Points) -> tuple[Surface, Array]:
    x, starts = surface.points.x[0], _line_cells(surface, _LINE_CELLS)
    surface = replace(surface, points=condense_line(surface.points, starts))
    edges = np.append(x[starts[:-1:2]], x[-1])
    panels = fit_panels(surface.direct, x, edges, rows.take(scattered(len(rows.y), _PILOTS)))
    surface = replace(surface, interpolant=panels)
    return surface, surface.completed(panels.along(rows.x[0]), rows.x)


def _condensed_space(surface: Surface, coarseness: float) -> Points:
    """The points, with each cell that is crowded and small beside its neighbourhood condensed."""
    points, (width, n) = surface.points, surface.x.shape
    degree, fewest = _MOMENTS[width], 1.3 * node_count(width, _MOMENTS[width])
    rough = replace(surface, x=surface.x[:, scattered(n, int(100 / min(surface.span, 1.0)))])
    allowed = coarseness * math.sqrt(neighbour_count(surface.span, n)) * points.mass.sum() / n
    waiting, parts = [np.arange(len(points.y))], []
    while waiting:
        members = waiting.pop()
        if len(members) < fewest:
            parts.append(points.take(members))
            continue
        some = members[scattered(len(members), 256)]
        x = points.x.take(some, axis=1)
        if len(members) < 20_000:
            size = math.sqrt(x.var(axis=1).sum()) / rough.radii(x[:, :1])[0]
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


def _checked_nodes(surface: Surface, rows: Points) -> tuple[Points, float]:
    """Nodes that give the same fits as the rows at some pilots, or else the rows; and a sigma."""
    x, third = surface.points.x, _PILOTS // 3
    some = _telling_rows(rows, 2 * third)
    sample = x[:, scattered(x.shape[1], 4000)]
    outwards = np.einsum("dn,dn->n", sample, sample).argsort()[::-1]
    outer = sample[:, outwards[np.geomspace(1, len(outwards) / 4, third).astype(int) - 1]]
    pilots = np.hstack([some.x, outer])
    radii = surface.radii(pilots)
    exact = local_fits(surface.points, pilots, radii, surface.degree)
    sigma = rough_sigma(some, exact)
    coarseness = _COARSENESS[len(x)]
    while x.shape[1] > 20_000:
        nodes = _condensed_space(surface, coarseness)
        if len(nodes.y) > 0.7 * x.shape[1]:
            break
        found = local_fits(nodes, pilots, radii, surface.degree)
        misses = (found[MEAN] - exact[MEAN]) / (sigma * np.sqrt(exact[VARIANCE]))
        spreads = 10 * (found[1:] / exact[1:] - 1)
        error = math.sqrt(max(np.mean(misses**2), np.mean(spreads**2))) / _NODE_TOLERANCE[len(x)]
        if error <= 1:
            return nodes, sigma
        if not error < math.inf or len(nodes.y) > 0.5 * x.shape[1]:
            break
        coarseness /= 1.5 * error
    return surface.points, sigma


def _fit_space(surface: Surface, rows: Points) -> tuple[Surface, Array]:
    """The interpolated surface, and its values at the distinct points.

    Nodes are trusted only at those. Elsewhere, as between clusters, a direct fit uses the rows.
    """
    x = surface.points.x
    nodes, sigma = _checked_nodes(surface, rows)

    count = neighbour_count(surface.span, len(rows.y))
    single = bool(sigma**2 / count > 4e-8 * np.mean(rows.mass * rows.y**2))

    def fitter(targets: Array) -> tuple[Array, Array]:
        radii = surface.radii(targets)
        return local_fits(nodes, targets, radii, surface.degree, single=single), radii

    patches, found = fit_patches(fitter, x, sigma, count, len(rows.y))
    return replace(surface, interpolant=patches), found
