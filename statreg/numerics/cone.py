"""Minimising a mixed model's criterion over covariance matrices, the singular ones included.

The parameters are the entries of G itself, not of a factor of it, so a variance at zero has a true
gradient and traps nothing. Newton's step is bent by the boundary that it heads for: a variance that
should vanish does so at a quadratic rate, and is then held at exactly zero.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from statreg.numerics.arrays import Array
from statreg.numerics.mixed import Point

_TOLERANCE = 1e-10
_NEGLIGIBLE = 1e-7  # A variance, as a share of its axis's reach.
_MOST_ITERATIONS = 200
_MOST_LOSS = 1e-6
_FAR_ABOVE = 15.0
_FEW_GROUPS = 10.0
_RESTART_WORK = 2_000_000  # Stored entries times parameters, over all further starts.


class Search(NamedTuple):
    """Where a search ended."""

    point: Point
    iterations: int
    converged: bool


class Chart:
    """Coordinates about a point, in which the boundary is a set of variances held at zero.

    `units` are the parameters' changes of G, in the point's basis. `bending` is the curvature that
    the boundary adds to each, and is infinite for those that cannot move.
    """

    def __init__(self, point: Point) -> None:
        layout = point.problem.layout
        self.point = point
        self.turn = turn = np.eye(layout.width)
        null = point.sizes < _NEGLIGIBLE * point.reach
        for span in layout.spans if null.sum() > 1 else ():
            # Among axes of no variance, take those along which the criterion falls most and least.
            own = span.columns.start + np.flatnonzero(null[span.columns])
            turn[np.ix_(own, own)] = np.linalg.eigh(point.slope[np.ix_(own, own)])[1]
        self.units = turn @ layout.units @ turn.T
        self.gradient = point.along(self.units, point.slope)
        rows, columns = layout.rows, layout.columns
        rising = np.maximum(self.gradient[rows == columns], 0)
        self.held = null & (rising > 0)
        sizes = point.sizes @ turn**2
        self.shift = -(turn * (sizes * self.held)) @ turn.T
        sizes[self.held] = 0
        pressure = rising[rows] * (1 + (rows != columns))
        self.bending = np.where(pressure > 0, pressure / sizes[columns], 0)
        reach = 1 / ((1 / point.reach) @ turn**2)
        self.scale = np.sqrt(reach[rows] * reach[columns] / layout.levels[rows])

    def inverse_root(self, curvature: Array, least: float, drop: bool = False) -> Array:
        """A root of the bent curvature's inverse. Flat directions are stiffened, or dropped."""
        free = np.flatnonzero(self.bending < np.inf)
        bent = curvature[free[:, None], free] + np.diag(self.bending[free])
        scale = 1 / np.sqrt(np.maximum(bent.diagonal(), self.scale[free] ** -2))
        root = np.zeros((len(curvature), len(free)))
        if len(free):
            values, vectors, _ = lapack.dsyev(bent * scale * scale[:, None])
            if drop:
                values[~(values > least)] = np.inf
            root[free] = scale[:, None] * vectors / np.sqrt(np.maximum(np.abs(values), least))
        return root

    def exact_curvature(self) -> Array:
        layout = self.point.problem.layout
        mapping = self.units[:, layout.rows, layout.columns]
        return np.asarray(mapping @ self.point.curvature @ mapping.T)

    def learnt_curvature(self, trail: list[tuple[Array, Array]]) -> Array:
        """The average information, corrected by how the slope changed between recent points."""
        layout, curvature = self.point.problem.layout, self.point.information(self.units)
        if len(trail) > 1:
            axes = self.point.axes @ self.turn
            changes = axes.T @ np.diff(np.array(trail), axis=0) @ axes
            steps = changes[:, 0, layout.rows, layout.columns]
            for step, rise in zip(steps, Point.along(layout.units, changes[:, 1]), strict=True):
                foreseen = curvature @ step
                seen, modelled = rise @ step, foreseen @ step
                if 0 < 0.02 * modelled < seen:
                    curvature += rise[:, None] * (rise / seen)
                    curvature -= foreseen[:, None] * (foreseen / modelled)
        return curvature

    def after(self, step: Array) -> Point:
        change = (step @ self.units.reshape(len(step), -1)).reshape(self.shift.shape)
        return self.point.moved(self.shift + change, self.held)


def minimise(start: Point) -> Search:
    """The best of the minima found. The search stops early if its sums have lost too many digits.

    Where few groups bear on a variance there can be several minima, so other starts follow.
    """
    problem, layout = start.problem, start.problem.layout
    best = descend(_grown(start))
    if _is_lost(best.point):
        return best
    if best.converged and _evidence(best.point) > _FEW_GROUPS:
        return best
    work = (layout.pattern.core_start + layout.pattern.core**2) * len(layout.rows)
    for root in itertools.islice(_other_starts(start, best.point), _RESTART_WORK // work):
        other = descend(problem.from_root(root), best.point if best.converged else None)
        if other.converged and (other.point.value < best.point.value - 1e-7 or not best.converged):
            best = other
    return best


def _evidence(point: Point) -> float:
    """The fewest groups that bear on an axis, each counted by how well its effect is determined.

    Near a variance of zero none is determined at all, so half their effective number counts too.
    """
    shares = [span.of(point.factor.selected[1]) for span in point.problem.layout.spans]
    squares = np.concatenate([np.einsum("ij,ij->i", one, one) for one in shares])
    total = point.determined.diagonal()
    return float(np.maximum(total, total**2 / squares / 2).min())


def _other_starts(start: Point, found: Point) -> Iterator[Array]:
    """Roots of G: zero, a large one, each term switched off or on, and some tilted ones."""
    layout = start.problem.layout
    yield 0 * start.root
    yield 5 * start.root
    ample = found.axes * np.sqrt(found.sizes + start.sizes)
    for term in range(len(layout.spans)) if len(layout.spans) > 1 else ():
        own = layout.term_of == term
        yield found.root * ~own if found.sizes[own].any() else ample * np.where(own, 2, 0.1)
    random = np.random.default_rng(0)
    inside = layout.units.any(axis=0)
    for _ in range(2 * (len(layout.rows) - layout.width)):
        tilt = random.normal(size=inside.shape) * inside
        yield ample @ tilt * np.exp(random.normal(size=layout.width))


def _grown(point: Point) -> Point:
    """Scale G by what the effects show over what it predicts, while it is far too small.

    Newton's method would only double it at each step.
    """
    layout = point.problem.layout
    for _ in range(30):
        if _is_lost(point):
            break
        axes, expected = layout.decompose(point.expected)
        whitening = axes / np.sqrt(np.maximum(expected, 1e-8)) @ axes.T
        axes, ratios = layout.decompose(whitening @ point.observed @ whitening)
        if not ratios.max() > 2:
            break
        root = point.scales[:, None] * axes * np.sqrt(np.maximum(ratios, 0.1))
        trial = point.moved(root @ root.T - np.diag(point.sizes))
        if not trial.value < point.value:
            break
        point = trial
    return point


def _is_lost(point: Point) -> bool:
    return math.isnan(point.value) or point.loss > _MOST_LOSS


def _is_vanishing(point: Point, before: Point) -> bool:
    """Whether a variance is on its way to zero, and not yet there."""
    return bool(((point.sizes > 0) & (point.sizes < before.sizes / 2)).any())


def _is_futile(point: Point, known: Point, steps: int) -> bool:
    """Whether a search is closing in on a known minimum, or has stayed far above it."""
    if point.value < known.value:
        return False
    # Matrices can take many steps to turn towards a better minimum; plain variances do not.
    layout = known.problem.layout
    if len(layout.rows) == layout.width and steps >= 2 and point.value > known.value + _FAR_ABOVE:
        return True
    spread = known.axes * np.sqrt(layout.levels**0.5 / known.reach)
    return bool(np.abs(spread.T @ (point.covariance - known.covariance) @ spread).max() < 0.4)


def descend(point: Point, known: Point | None = None) -> Search:
    """The local minimum below a point. It gives up if it will not better one already `known`."""
    layout = point.problem.layout
    count = len(layout.rows)
    trail: list[tuple[Array, Array]] = []
    exact, previous = False, 0.0
    for iteration in range(1, _MOST_ITERATIONS + 1):
        if _is_lost(point) or (known and _is_futile(point, known, iteration - 1)):
            return Search(point, iteration, False)
        chart = Chart(point)
        trail = [
            *trail[-min(count, 10) :],
            (point.covariance, point.axes @ point.slope @ point.axes.T),
        ]
        curvature = chart.exact_curvature() if exact else chart.learnt_curvature(trail)
        if not math.isfinite(curvature.sum()):
            return Search(point, iteration, False)
        root = chart.inverse_root(curvature, 1e-12)
        effects = chart.gradient @ root
        step, decrement = -root @ effects, float(effects @ effects)
        blur = 10 * point.noise * point.problem.df
        # The last step is taken on trust: it shrinks the error as much as the one before did.
        quick = decrement < 1e-6 and decrement**2 < 0.01 * _TOLERANCE * previous
        if quick or decrement < _TOLERANCE + blur * point.noise:
            last = chart.after(step)
            if decrement > 1e-15 and _is_vanishing(last, point):
                point, previous = last, 0.0
                continue
            return Search(
                last if last.value <= point.value + blur + 1e-9 else point, iteration, True
            )
        length = float(np.abs(step / chart.scale / np.sqrt(layout.levels[layout.rows])).max())
        share = min(1.0, 10 / length)
        for _ in range(30):
            trial = chart.after(share * step)
            if trial.value < point.value - 1e-4 * share * decrement + blur:
                break
            share /= 3
        else:
            if exact:
                return Search(point, iteration, decrement < 1e-6 + blur)
            exact = True
            continue
        if share * length > 0.3:
            trail = []  # Slopes so far apart say little about the curvature here.
        point, previous, exact = trial, decrement, exact or iteration >= 12 + count
    return Search(point, _MOST_ITERATIONS, False)
