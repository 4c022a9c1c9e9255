"""A local regression surface: direct on small data, condensed and interpolated on large."""

import math
from dataclasses import dataclass, replace

import numpy as np

from statreg.numerics.arrays import Array, scattered
from statreg.numerics.condense import (
    Points,
    condense_cells,
    condense_line,
    pool_ties,
    run_lengths,
    run_starts,
)
from statreg.numerics.interpolants import Panels, Patches, cut, fit_panels, fit_patches
from statreg.numerics.local_fit import MEAN, VARIANCE, local_fits, pieces
from statreg.numerics.neighbours import line_radii, space_radii

# By the number of predictors: the most distinct points that are all fitted directly, and the
# number of cells into which a neighbourhood is condensed beyond that.
_DIRECT_POINTS = {1: 1000, 2: 3000, 3: 3000, 4: 3000}
_CELLS = {1: 64, 2: 400, 3: 1000, 4: 2000}
_DIRECT_NEIGHBOURS = 200
_SMALLEST_CELL = {2: 12, 3: 24, 4: 40}
_FINENESS = (0.7, 1, 1.6, 2.5, 4, 6, 10, 16)
_NODE_TOLERANCE = 0.12  # In standard errors.
_PILOTS = 48
# Limits on the work, at a span of 1 and a million rows, that only three or four predictors reach.
_MOST_NODES, _MOST_VERTICES = 150_000, 15_000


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
    for chosen, near, values, _ in pieces(rows, rows.x, surface.radii(rows.x), surface.degree):
        matrix[np.ix_(chosen, near)] += values * rows.mass[near]
    return matrix


def fit_surface(rows: Points, span: float, degree: int) -> tuple[Surface, Array]:
    """The surface, and its values at the rows. With one predictor they must be sorted."""
    few_neighbours = neighbour_count(span, len(rows.y)) <= _DIRECT_NEIGHBOURS
    surface = Surface(rows.x, span, degree, rows)
    if len(rows.x) == 1:
        points = pool_ties(rows)
        surface = surface if points is rows else replace(surface, points=points)
        if len(points.y) > _DIRECT_POINTS[1] and not few_neighbours:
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
    if distinct.shape[1] <= _DIRECT_POINTS[len(rows.x)] or few_neighbours:
        return surface, surface.direct(distinct)[:, places]
    surface, found = _fit_space(surface, rows)
    return surface, found[:, places]


def _rough_sigma(some: Points, fitted: Array, points: Points) -> float:
    """A residual standard error from a few rows, which sets the scale of the tolerances."""
    sizes = np.abs(some.y - fitted) * np.sqrt(some.mass)
    rounding = 1e-9 * np.abs(points.y).max() * math.sqrt(some.mass.mean())
    return float(max(1.25 * sizes.mean(), rounding, 1e-300))


def _line_cells(surface: Surface, parts: int) -> Array:
    """Starts of runs of points: a neighbourhood holds `parts` of them, and none is wide."""
    x, n = surface.points.x[0], surface.x.shape[1]
    step = max(neighbour_count(surface.span, n) // parts, 1)
    starts = np.unique(x.searchsorted(surface.x[0, ::step]))
    while True:
        ends = np.append(starts[1:], len(x)) - 1
        widths, middles = x[ends] - x[starts], (x[ends] + x[starts]) / 2
        wide = (widths * parts > 4 * surface.radii(middles[None])) & (ends - starts > 1)
        if not wide.any():
            return starts
        cuts = x.searchsorted(x[starts[wide]] + widths[wide] * np.array([[0.25], [0.5], [0.75]]))
        starts = np.union1d(starts, np.clip(cuts, starts[wide] + 1, ends[wide]))


def _fit_line(surface: Surface, rows: Points) -> tuple[Surface, Array]:
    x, starts = surface.points.x[0], _line_cells(surface, _CELLS[1])
    surface = replace(surface, points=condense_line(surface.points, starts))
    edges = np.append(x[starts[:-1:2]], x[-1])
    some = rows.take(scattered(len(rows.y), _PILOTS))
    sigma = _rough_sigma(some, surface.direct(some.x)[MEAN], surface.points)
    panels = fit_panels(surface.direct, x, edges, sigma)
    surface = replace(surface, interpolant=panels)
    return surface, surface.completed(panels.along(rows.x[0]), rows.x)


def _condensed_space(surface: Surface, fineness: float) -> Points:
    """The points, with each cell that is crowded and small beside its neighbourhood condensed."""
    points, span = surface.points, min(surface.span, 1.0)
    least = _SMALLEST_CELL[len(points.x)]
    most = max(len(points.y) * span / (_CELLS[len(points.x)] * fineness**2), 2 * least)
    rough = replace(surface, x=surface.x[:, scattered(surface.x.shape[1], int(200 / span))])
    waiting, cells, loose = [np.arange(len(points.y))], [], [np.arange(0)]
    while waiting:
        members = waiting.pop()
        if len(members) < least:
            loose.append(members)
            continue
        x = points.x.take(members, axis=1)
        if len(members) <= 2 * most and (
            6 * fineness * np.ptp(x, axis=1).max() < rough.radii(x[:, :1])[0]
        ):
            cells.append(members)
            continue
        axis, value = cut(x)
        low = x[axis] <= value
        waiting += [members[low], members[~low]]
    parts, step = [points.take(np.concatenate(loose))], max(int(20_000 / most), 1)
    for start in range(0, len(cells), step):
        some = cells[start : start + step]
        starts = np.cumsum([0, *map(len, some[:-1])])
        parts.append(condense_cells(points.take(np.concatenate(some)), starts))
    return Points(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))


def _checked_nodes(surface: Surface, rows: Points) -> tuple[Points, float, float]:
    """Nodes that give the same fits as the rows at some pilots; their error; and a rough sigma."""
    x, limit = surface.points.x, _MOST_NODES / min(surface.span, 1.0)
    some = rows.take(scattered(len(rows.y), _PILOTS))
    outwards = np.einsum("dn,dn->n", x, x).argsort()[::-1]
    outer = outwards[np.geomspace(1, len(outwards) / 4, _PILOTS // 3).astype(int) - 1]
    pilots = np.hstack([some.x, x[:, outer]])
    radii = surface.radii(pilots)
    exact = local_fits(surface.points, pilots, radii, surface.degree)
    sigma = _rough_sigma(some, exact[MEAN, :_PILOTS], surface.points)
    best, error = surface.points, 0.0
    for fineness in _FINENESS:
        nodes = _condensed_space(surface, fineness)
        if len(nodes.y) > (0.6 * x.shape[1] if best is surface.points else limit):
            break
        misses = local_fits(nodes, pilots, radii, surface.degree)[MEAN] - exact[MEAN]
        misses /= sigma * np.sqrt(exact[VARIANCE])
        best, error = nodes, math.sqrt(np.mean(misses**2))
        if np.abs(misses).max() <= _NODE_TOLERANCE:
            return best, error, sigma
        if len(nodes.y) > 0.4 * x.shape[1]:
            break
    # None was close enough, so use the rows unless they are far too many.
    if x.shape[1] > 2 * limit and error <= 2 * _NODE_TOLERANCE:
        return best, error, sigma
    return surface.points, 0.0, sigma


def _fit_space(surface: Surface, rows: Points) -> tuple[Surface, Array]:
    """The interpolated surface, and its values at the surface's distinct points."""
    x, span = surface.points.x, min(surface.span, 1.0)
    nodes, error, sigma = _checked_nodes(surface, rows)
    surface = replace(surface, points=nodes)
    most = _MOST_VERTICES * max(1e6 / x.shape[1], 1.0) ** 0.75
    patches, known = fit_patches(surface.direct, x, sigma, 2000 * len(x) / span, most / span)
    patches = patches._replace(error=math.hypot(patches.error, error))
    surface, found = replace(surface, interpolant=patches), patches.at(x)
    return surface, surface.completed(np.where(np.isnan(found), known, found), x)
