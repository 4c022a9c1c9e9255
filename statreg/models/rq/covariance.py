"""The joint covariance of the coefficients of one or several quantiles, in three ways."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from statreg.inference.resampling import draw_counts
from statreg.models.rq.problem import Problem, weighted_triangle
from statreg.numerics.arrays import Array, upper_factor
from statreg.numerics.least_squares import solve
from statreg.numerics.quantile import Vertex
from statreg.numerics.simplex import VACANT, Simplex
from statreg.numerics.solutions import free_directions

# A row that a resample leaves out keeps a trace of weight, so that a rare level stays estimable.
_ABSENT = 1e-7
_NORMAL_975 = float(special.ndtri(0.975))


class Spread(NamedTuple):
    """A root of one quantile's covariance, in working coordinates.

    The roots of several quantiles, stacked, are a root of their joint covariance. `blind` has a
    column for each direction in which the data show no variance, and `why` is the cause;
    `crossed` counts the rows at which the density came out negative.
    """

    root: Array
    blind: Array
    why: str
    crossed: int = 0


def bandwidth(tau: float, n: int) -> float:
    """Hall and Sheather's half-width, in tau, for a difference quotient of the quantiles."""
    square = float(special.ndtri(tau)) ** 2
    shape = 1.5 * math.exp(-square) / (2 * math.pi) / (2 * square + 1)
    return float((_NORMAL_975**2 * shape / n) ** (1 / 3))


def sandwiches(
    problem: Problem, taus: Sequence[float], vertices: Sequence[Vertex], se: str
) -> list[Spread]:
    """The "nid" or "iid" covariances, which across quantiles are those of a Brownian bridge."""
    frame, columns = problem.frame, problem.columns
    weights = None if frame.weights is None else frame.weights / frame.weights.max()
    # The root of X'W²X, with a column for each of the design's, which aliasing makes singular.
    if weights is None:
        meat = np.zeros((columns.rank, len(columns.root)))
        meat[:, columns.kept] = columns.r
    else:
        meat = weighted_triangle(frame, weights**2).r[:, :-1]
    each = _local_density if se == "nid" else _common_density
    spreads = [
        each(problem, tau, vertex, weights, meat)
        for tau, vertex in zip(taus, vertices, strict=True)
    ]
    size = max(spread.root.shape[1] for spread in spreads)
    # The bridge at tau is (1 - tau) times a Brownian motion at the odds of tau.
    odds = [0.0, *(tau / (1 - tau) for tau in taus)]
    for place, (tau, spread) in enumerate(zip(taus, spreads, strict=True)):
        root = np.zeros((len(spread.root), len(taus), size))
        for step in range(place + 1):
            factor = (1 - tau) * math.sqrt(odds[step + 1] - odds[step])
            root[:, step, : spread.root.shape[1]] = factor * spread.root
        spreads[place] = spread._replace(root=root.reshape(len(root), -1))
    return spreads


def _local_density(
    problem: Problem, tau: float, vertex: Vertex, weights: Array | None, meat: Array
) -> Spread:
    """Hendricks and Koenker's sandwich: each row's density is from the gap between two planes."""
    frame, loss, kept = problem.frame, problem.loss, problem.columns.kept
    half = bandwidth(tau, frame.n)
    while tau - half <= 0 or tau + half >= 1:
        half /= 2
    low, high = loss.minimise(tau - half, vertex), loss.minimise(tau + half, vertex)
    gaps = loss.x @ (high.coef - low.coef)
    least, most = float(gaps.min()), float(gaps.max())
    unit = max(most, -least)
    # Where the planes meet, the gap is rounding. Only a gap this small needs the closer look.
    if (least if least > 0 else abs(gaps).min()) <= 1e-7 * (unit + abs(loss.y[low.basis]).max()):
        gaps[abs(gaps) <= loss.tie_width(low) + loss.tie_width(high)] = 0.0
    crossed = int(np.count_nonzero(gaps < 0))
    if least <= 0 or not gaps.all():
        gaps[gaps <= 0] = np.inf
    density = np.divide(unit, gaps, out=gaps)
    bread = solve(
        weighted_triangle(frame, density if weights is None else density * weights),
        frame.design.centre,
    )
    blind = bread.null_space[:, :0]
    if bread.rank < len(kept):
        blind = free_directions(bread, problem.columns)
        # The rows that only those directions reach tell nothing about the other coefficients.
        seen = frame.collect(lambda block: block.matrix().clear_of(blind))
        meat = weighted_triangle(frame, seen * (1.0 if weights is None else weights**2)).r[:, :-1]
    root = bread.root @ (meat @ bread.root).T * (unit / (2 * half))
    why = "the response's density cannot be estimated there, because of ties or too few rows"
    return Spread(root, blind, why, crossed)


def _common_density(
    problem: Problem, tau: float, vertex: Vertex, weights: Array | None, meat: Array
) -> Spread:
    """Koenker and Bassett's: one density, from the slope of the sorted residuals nearest zero."""
    n, columns = problem.frame.n, problem.columns
    residuals, widths = problem.loss.residuals(vertex), problem.loss.tie_width(vertex)
    off = abs(residuals) > widths
    if weights is not None:
        residuals, widths = residuals * weights, widths * weights
    on = n - int(np.count_nonzero(off))
    count = max(columns.rank + 1, math.ceil(n * bandwidth(tau, n))) + 1
    root = np.zeros((len(columns.root), columns.rank))
    # A heap on the plane that fills the bandwidth is a step in the distribution, and the rows
    # beyond it say nothing of how the quantile varies.
    if on - columns.rank >= min(count, max(n - columns.rank - 1, 1)):
        why = f"{on:,} of the {n:,} rows are tied on the fit, so the response has no density there"
    elif n - on < 2:
        why = "there are too few rows to estimate the response's density"
    else:
        nearest = _nearest_zero(residuals[off], widths[off], count)
        ranks = on + 1 + np.arange(len(nearest))
        if sparsity := _median_slope(ranks / (n - columns.rank), nearest):
            root[columns.kept] = np.linalg.inv(upper_factor(meat[:, columns.kept]))
            return Spread(sparsity * root, root[:, :0], "")
        why = "most of the residuals nearest zero are tied, so they show no density"
    return Spread(root, np.eye(len(root))[:, columns.kept], why)


def _nearest_zero(residuals: Array, widths: Array, count: int) -> Array:
    """The `count` smallest residuals, sorted. Those tied for the last places share them by sign."""
    if count >= len(residuals):
        return np.sort(residuals)
    sizes = abs(residuals)
    last = sizes.argpartition(count - 1)[count - 1]
    beyond, margins = sizes - sizes[last], widths + widths[last]
    inner, tied = residuals[beyond < -margins], residuals[abs(beyond) <= margins]
    places = count - len(inner)
    below = (2 * places * np.count_nonzero(tied < 0) + len(tied)) // (2 * len(tied))
    ends = np.repeat([-sizes[last], sizes[last]], [below, places - below])
    return np.sort(np.concatenate([inner, ends]))


def _median_slope(x: Array, y: Array) -> float:
    """The slope of a median line through rising points; zero if it is within rounding of that.

    On evenly spaced points several lines often tie. Pivoting from the origin, on the columns as
    they are, ends at the one that quantreg takes. It sees nine digits, lest rounding steer it.
    """
    heights = np.round(y / abs(y).max() * 2.0**30)
    line = np.column_stack([np.ones(len(x)), x])
    simplex = Simplex(line, heights, np.full(len(y), 0.5), np.zeros(2), np.full(2, VACANT), 1e-11)
    if not simplex.run():
        return 0.0
    first, last = np.sort(simplex.basis)
    rising = heights[last] - heights[first] > 1
    return float((y[last] - y[first]) / (x[last] - x[first])) if rising else 0.0


def resampled(
    problem: Problem,
    taus: Sequence[float],
    vertices: Sequence[Vertex],
    count: int,
    seed: int | None,
) -> list[Spread]:
    """The covariance of the coefficients over resamples of the rows, shared by the quantiles."""
    frame, random = problem.frame, np.random.default_rng(seed)
    draws = np.empty((count, len(taus), len(problem.columns.root)))
    for draw in draws:
        times = draw_counts(random, 1, frame.n)[0].astype(float)
        weights = np.maximum(times, _ABSENT) * (1.0 if frame.weights is None else frame.weights)
        loss = problem.loss.weighted(weights)
        for place, (tau, vertex) in enumerate(zip(taus, vertices, strict=True)):
            draw[place] = problem.coefficients(loss.minimise(tau, vertex).basis)
    flat = draws.reshape(count, -1)
    deviations = flat - flat.mean(axis=0)
    still = abs(deviations).max(axis=0) <= 1e-13 * abs(flat).max(axis=0)
    root = upper_factor(np.where(still, 0.0, deviations)).T / math.sqrt(count - 1)
    # A coefficient that ties hold in place has no measurable error, which is not an error of zero.
    kept = np.isin(np.arange(draws.shape[2]), problem.columns.kept)
    parts = zip(np.split(root, len(taus)), np.split(still, len(taus)), strict=True)
    why = "those coefficients are the same in every resample, as with a heavily tied response"
    return [Spread(part, np.eye(len(part))[:, fixed & kept], why) for part, fixed in parts]
