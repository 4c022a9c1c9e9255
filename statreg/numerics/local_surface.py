"""A local regression surface: direct on small data, condensed and interpolated on large."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from statreg.numerics.arrays import Array, scattered
from statreg.numerics.condense import (
    Points,
    condense_line,
    pool_ties,
    pooled,
    run_lengths,
    run_starts,
)
from statreg.numerics.local_fit import MEAN, PILOTS, local_fits
from statreg.numerics.local_nodes import checked_nodes, line_cells
from statreg.numerics.neighbours import neighbour_count, span_radii
from statreg.numerics.panels import Panels, fit_panels
from statreg.numerics.patches import Patches, fit_patches

# For one predictor and for several: every point is fitted directly up to this many distinct
# points, or this many rows in a neighbourhood.
_DIRECT_POINTS = 1000, 3000
_DIRECT_NEIGHBOURS = 200, 2000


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
        return span_radii(self.x, self.span, targets)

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
            surface, found = _fit_line(surface, rows)
        else:
            found = surface.direct(points.x)
        if points is not rows:
            found = found.repeat(run_lengths(run_starts(rows.x[0]), len(rows.y)), axis=1)
        return surface, found
    distinct, places = distinct_points(rows.x)
    if not isinstance(places, slice):
        points = pooled(rows, distinct, functools.partial(np.bincount, places))
        surface = replace(surface, points=points)
    if crowded and distinct.shape[1] > _DIRECT_POINTS[several]:
        surface, found = _fit_space(surface, rows)
        return surface, found[:, places]
    return surface, surface.direct(distinct)[:, places]


def _fit_line(surface: Surface, rows: Points) -> tuple[Surface, Array]:
    """The interpolated curve, and its values at the distinct points."""
    x, n = surface.points.x[0], len(rows.y)
    starts = line_cells(rows.x, x, surface.span)
    surface = replace(surface, points=condense_line(surface.points, starts))
    if len(x) < 30 * math.sqrt(n) and 2 * len(x) < n:
        # Heavy ties make the radius a zigzag that parabolas miss, and leave few points to fit.
        panels = Panels(x[[0, -1]], np.full((3, 4, 1), np.nan))
    else:
        edges = np.append(x[starts[:-1:2]], x[-1])
        panels = fit_panels(surface.direct, x, edges, rows.take(scattered(n, PILOTS)))
    surface = replace(surface, interpolant=panels)
    return surface, surface.completed(panels.along(x), x[None])


def _fit_space(surface: Surface, rows: Points) -> tuple[Surface, Array]:
    """The interpolated surface, and its values at the distinct points.

    Nodes are trusted only at those. Elsewhere, as between clusters, a direct fit uses the rows.
    """
    x = surface.points.x
    nodes, sigma = checked_nodes(rows, surface.points, surface.span, surface.degree)
    count = neighbour_count(surface.span, len(rows.y))
    single = bool(sigma**2 / count > 4e-8 * np.mean(rows.mass * rows.y**2))

    def fitter(targets: Array) -> tuple[Array, Array]:
        radii = surface.radii(targets)
        return local_fits(nodes, targets, radii, surface.degree, single=single), radii

    patches, found = fit_patches(fitter, x, sigma, count, len(rows.y))
    return replace(surface, interpolant=patches), found
