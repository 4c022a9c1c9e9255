"""Profile limits of many groups, each found on the group's own rows.

The other groups matter only through the parameters that all share. Near values of those at which
they have been refitted, they can be taken at their tangent plane; a limit that lies farther from
any such anchor than the planes have proved good for is given an anchor of its own.
"""

import functools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from statreg.frame.codes import members_by_code
from statreg.frame.curve import Curve
from statreg.frame.rows import Rows
from statreg.inference.profile import Profile
from statreg.models.nls.breaks.cell import Cells
from statreg.models.nls.breaks.settle import nearby, onward
from statreg.models.nls.profiles import Hold, Limits
from statreg.models.nls.solver import Problem, Run
from statreg.numerics.arrays import Array, covariance_root, norms
from statreg.numerics.distributions import critical_value
from statreg.numerics.stacks import coefficients, eliminate, squares_of, stack_by_code, variance_of

_TOLERANCE = 1e-6  # In the square of the profile t statistic.
_PROOF = 8  # Anchors after which the planes' errors are taken as known.
_MOST_ANCHORS = 12  # For one limit.


class _Anchor(NamedTuple):
    """A fit with the shared parameters held, and each group's cross-products in those."""

    run: Run
    shared: Array
    stack: Array
    total: Array
    own: Array  # The rows of the groups' own parameters, as they were eliminated.


class Groups:
    """`errors` gathers those of the planes, for each unit of squared distance."""

    def __init__(self, whole: Profile, level: float, errors: list[float]) -> None:
        hold = whole.hold
        assert isinstance(hold, Hold)
        self.whole, self.hold, self.level, self.errors = whole, hold, level, errors
        self.curve = curve = hold.problem.curve
        grouped = [name in curve.levels for name in curve.function.parameters]
        self.own, self.shared = np.flatnonzero(grouped), np.flatnonzero(np.logical_not(grouped))
        self.frame = frame = hold.problem.rows.in_memory()
        columns = np.array(curve.places(frame.block()))
        self.codes = np.unique(columns[self.own[0]], return_inverse=True)[1]
        self.members = members_by_code(self.codes)
        self.places = columns[:, [members[0] for members in self.members]]
        self.common = self.places[self.shared, 0]
        self.bounds = hold.problem.extended_limits()
        self.leaps = bool(set(hold.facets.movers) & set(self.own.tolist()))
        self.pooled = Curve(curve.function.pooled, {})
        self.anchors = [self._anchor(hold.best)]
        self.points = self.anchors[0].shared[None]
        self.metric = self.anchors[0].total[:-1, :-1] / whole.dispersion
        self.parts: dict[tuple[int, int], Limits] = {}

    def _anchor(self, run: Run) -> _Anchor:
        block, function = self.frame.block(), self.curve.function
        mean, jacobian = self.curve.value_and_scattered(run.coef, block)
        moving = np.append(run.local.lengths() > 0, np.zeros(len(self.curve.fixed or ()), bool))
        slopes = jacobian.values
        slopes[self.own] *= moving[self.places[self.own]][:, self.codes]
        roots = 1.0 if block.weights is None else np.sqrt(block.weights)
        columns = np.vstack([slopes[self.own], slopes[self.shared], block.y - mean]) * roots
        stack = stack_by_code(list(columns), self.codes, len(self.members))
        eliminate(stack, range(len(self.own)), squares_of(stack))
        own = stack[: len(self.own)]
        stack = stack[len(self.own) :, len(self.own) :].copy()
        lower = np.tril_indices(len(function.parameters) - len(self.own) + 1, -1)
        stack[lower] = stack[lower[::-1]]
        return _Anchor(run, run.coef[self.common], stack, stack.sum(axis=-1), own)

    def _nearest(self, shared: Array) -> tuple[int, float]:
        """The nearest anchor, and the square of its distance in standard errors."""
        apart = self.points - shared
        squares = ((apart @ self.metric) * apart).sum(axis=1)
        return int(squares.argmin()), float(squares.min())

    def _anchor_at(self, shared: Array) -> bool:
        """Refit every group at these shared values. False if that cannot be done."""
        (nearest, distance), problem = self._nearest(shared), self.hold.problem
        near = self.anchors[nearest]
        start = near.run.coef.copy()
        start[self.common] = shared
        held = problem.holding(self.common, start)
        if self.curve.function.has_breaks:
            run = nearby(cells := Cells(held, self.hold.facets), start)
            run = run and onward(cells, run)
        else:
            run = held.polish(start, 60, warm=False)
        if run is None:
            return False
        self.anchors.append(self._anchor(run))
        self.points = np.vstack([self.points, shared])
        change = np.append(near.shared - shared, 1.0)
        error = abs(self.anchors[-1].total[-1, -1] - change @ near.total @ change)
        self.errors.append(error / self.whole.dispersion / distance)
        return True

    def estimated_limits(self, side: int, rise: float) -> Array:
        """By own parameter and group, `side` times the limits that the tangent plane gives.

        A shared kink is tried at several places in its cell. A second layer allows for the error.
        """
        whole, first, count = self.whole, self.anchors[0], len(self.own)
        changes = np.zeros((len(self.shared), 5))
        for at in np.flatnonzero(np.isin(self.shared, self.hold.facets.movers)):
            ends = np.nan_to_num(
                self.bounds[self.common[at]] - first.shared[at], posinf=0, neginf=0
            )
            changes[at, 1:] = np.linspace(ends[0], ends[1], 4)
        variances = np.array([variance_of(first.own, at) for at in range(count)])
        coef, found, moved = self.curve.extended(whole.coef)[self.places[self.own]], [], []
        for change in changes.T:
            point = np.append(-change, 1.0)
            room = whole.minimum + rise - point @ first.total @ point
            stack = np.zeros((count + 1, count + 1, len(self.members)))
            stack[:-1, :-1], stack[:-1, -1] = first.own[:, :count], point @ first.own[:, count:]
            moved.append(coefficients(stack))
            found.append(side * (coef + moved[-1]) + np.sqrt(room * variances))
        # The plane's errors change across a cell by about the same share as the coefficients do.
        most, widths = np.fmax.reduce(found), np.sqrt(rise * variances)
        shares = np.fmax.reduce(np.ptp(moved, axis=0) / np.maximum(np.abs(coef), widths))
        return np.array([most, most + 2 * shares * widths])

    def limit(self, group: int, parameter: int, side: int) -> float:
        root, place = self.whole.root, self.places[parameter, group]
        heading = root[self.common] @ root[place] / (norms(root[place], axis=0) or 1.0)
        cutoff = float(critical_value(self.level, self.whole.df))
        nearest = self._nearest(self.anchors[0].shared + side * cutoff * heading)[0]
        for _ in range(_MOST_ANCHORS):
            used = nearest
            limit, coef = self._part(group, used).find(parameter, side)
            nearest, distance = self._nearest(coef[self.shared])
            error = 2 * max(self.errors[-5 * _PROOF :]) if len(self.errors) >= _PROOF else 1.0
            # Where breaks change cells, the errors do not fall with the square of the distance.
            if error * distance > _TOLERANCE and distance > 1e-4 * self.leaps:
                nearest = len(self.anchors) - 1 if self._anchor_at(coef[self.shared]) else used
            apart = self.points[used] - coef[self.shared]
            if nearest == used or error * (apart @ self.metric @ apart) <= _TOLERANCE:
                break
        return limit

    def _part(self, group: int, anchor: int) -> Limits:
        """One group's profile, with the others at their tangent plane about an anchor."""
        if (group, anchor) not in self.parts:
            self.parts = {key: one for key, one in self.parts.items() if key[0] == group}
            rows = self.frame.take(self.members[group])
            self.parts[group, anchor] = self._limits(group, rows, self.anchors[anchor])
        return self.parts[group, anchor]

    def _limits(self, group: int, rows: Rows, anchor: _Anchor) -> Limits:
        whole, best, places = self.whole, self.hold.best, self.places[:, group]
        coef = self.curve.extended(whole.coef)[places]
        estimated = places < len(whole.coef)
        root = whole.root[places * estimated] * estimated[:, None]
        bounds = self.bounds[places]
        problem = Problem(self.pooled, rows, bounds, ordered=True)
        others = anchor.total - anchor.stack[:, :, group]
        if len(self.shared):
            plane, origin = np.zeros((len(others), len(coef) + 1)), np.zeros(len(coef))
            plane[:, [*self.shared, -1]] = covariance_root(others).T
            origin[self.shared] = anchor.shared
            problem.others = functools.partial(_moved, plane, origin)
        local = problem.local(coef)
        assert local is not None
        loose, vague = (
            tuple(np.flatnonzero(estimated & np.isin(places, some)).tolist()) if some else ()
            for some in (best.loose, best.vague)
        )
        run = best._replace(coef=coef, local=local, loose=loose, vague=vague)
        part = replace(whole, hold=Hold(problem, run), coef=coef, root=root, bounds=bounds)
        minimum = whole.minimum if len(self.shared) else local.value
        return Limits(replace(part, minimum=minimum), self.level, self.leaps)


def _moved(plane: Array, origin: Array, coef: Array) -> Array:
    return np.column_stack([plane[:, :-1], plane[:, -1] - plane[:, :-1] @ (coef - origin)])
