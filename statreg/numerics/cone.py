"""Minimising a mixed model's criterion over covariance matrices, the singular ones included.

The parameters are the entries of G itself, not of a factor of it, so a variance at zero has a true
gradient and traps nothing. Newton's step is bent by the boundary that it heads for: a variance that
should vanish does so at a quadratic rate, and is then held at exactly zero.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from statreg.numerics.arrays import Array
from statreg.numerics.mixed import Point, Problem

_TOLERANCE = 1e-10
_NEGLIGIBLE = 1e-7  # A variance, as a share of its axis's reach.
_MOST_ITERATIONS = 200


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


def minimise(problem: Problem, rows: int) -> Search:
    """The best of the minima found, starting where each term has the residuals' variance."""
    layout = problem.layout
    return descend(_grown(problem.at(np.eye(layout.width), rows / layout.levels)))


def _grown(point: Point) -> Point:
    """Scale G by what the effects show over what it predicts, while it is far too small.

    Newton's method would only double it at each step.
    """
    layout = point.problem.layout
    for _ in range(30):
        if math.isnan(point.value):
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


def descend(point: Point) -> Search:
    """The local minimum below a point."""
    if math.isnan(point.value):
        return Search(point, 0, False)
    layout = point.problem.layout
    count = len(layout.rows)
    trail: list[tuple[Array, Array]] = []
    exact = False
    for iteration in range(1, _MOST_ITERATIONS + 1):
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
        if decrement < _TOLERANCE + blur * point.noise:
            last = chart.after(step)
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
        point, exact = trial, exact or iteration >= 12 + count
    return Search(point, _MOST_ITERATIONS, False)
