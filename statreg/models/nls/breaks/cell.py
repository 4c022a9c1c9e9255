"""The optimum within one cell."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from statreg.formula.facets import Facets
from statreg.frame.codes import pattern_codes
from statreg.frame.rows import Block
from statreg.models.nls.solver import Problem, Run, Tie, is_regular
from statreg.numerics.arrays import EPSILON, Array


class Cells:
    """A problem with breaks, solved one cell at a time."""

    def __init__(self, problem: Problem, facets: Facets) -> None:
        self.problem, self.curve, self.facets = problem, problem.curve, facets
        self.owners = self.curve.owners
        joint = (one for one in facets.all if not one.slopes.keys() <= {*facets.thresholds})
        self._joint = [one for one in joint if not one.slopes.keys() <= {*facets.steps}]

    def gaps(self, coef: Array) -> Array:
        """For each threshold the knots on either side of it; infinite for other coefficients."""
        count, facets = len(self.owners), self.facets
        if not facets.thresholds:
            return np.tile([-np.inf, np.inf], (len(coef), 1))

        def of_block(block: Block) -> Array:
            ends = np.full((2, len(coef) + len(self.curve.fixed or ())), -np.inf)
            arguments, columns = (
                self.curve.arguments(coef[:count], block),
                self.curve.columns(block),
            )
            roots = (
                (columns[place], steps)
                for facet in facets.all
                for place in facet.slopes.keys() & facets.thresholds
                for steps in facets.knots(facet, arguments, {place: 1.0})
            )
            for places, steps in roots:
                sides = np.where(steps <= 0, steps, -np.inf), np.where(steps > 0, -steps, -np.inf)
                for end, side in zip(ends, sides, strict=True):
                    if np.ndim(places):
                        np.maximum.at(end, places, side)
                    else:
                        end[places] = side.max(initial=end[places])
            ends[:, count:] = -np.inf
            return ends[:, : len(coef)]

        larger: Any = np.maximum
        room: Array = self.problem.rows.reduce(of_block, larger).T * [1, -1]
        return room + coef[:, None]

    def box_of(self, gaps: Array) -> Array:
        """The bounds that keep each threshold strictly inside its gap."""
        width = np.diff(gaps)
        margins = 16 * EPSILON * (np.abs(gaps) + np.where(np.isfinite(width), width, 0)) + 1e-300
        margins = np.minimum(np.where(np.isfinite(gaps), margins, 0), width / 2)
        low, high = self.problem.limits(len(gaps)).T[:, :, None]
        return np.asarray(np.clip(gaps + margins * [1, -1], low, high))

    def within(self, start: Array, box: Array | None = None) -> Run | None:
        """The optimum with every threshold kept to the gap that it starts in."""
        start = np.clip(start, *self.problem.limits(len(start)).T)
        box = self.box_of(self.gaps(start)) if box is None else box
        problem = self.problem.varied(bounds=box)
        # So near to an edge, the step onto it would gain less than rounding can show.
        width = np.where(np.isfinite(np.diff(box)), np.diff(box), 0.0)
        for edge, near in zip(box.T, (np.abs(start[:, None] - box) < 1e-7 * width).T, strict=True):
            start = np.where(near, edge, start)
        most = 20 if problem.ordered else 60  # A profile starts near, and needs fewer digits.
        run = problem.polish(start, 5 if self._joint else most, warm=False)
        if run is None:
            return None
        for _ in range(most // 5 if self._joint else 0):
            if run.converged:
                break
            along = self._along_kink(problem, run)
            onward = problem.polish((along or run).coef, 2 if along else 6, warm=False) or run
            if onward.value < (along or run).value - 1e-8 * abs(run.value) or onward.converged:
                run = onward
            elif along:
                run = along
            else:
                break
        on_edge = (run.coef[:, None] == box) & (box != self.problem.limits(len(start)))
        on_edge[: len(self.owners)][np.isin(self.owners, self.facets.steps)] = False
        run = run._replace(at_kink=run.at_kink or bool(on_edge[box[:, 0] < box[:, 1]].any()))
        return run if is_regular(run) else self.problem.doubted(run)

    def in_order(self, coef: Array, like: Array) -> Array:
        """The vector itself; or a copy that puts back breaks which lie otherwise in `like`."""
        count, (low, high) = len(self.owners), self.problem.limits(len(coef)).T
        for spacing in self.facets.spacings * 2:
            curve = self.curve.of(spacing.gap)
            gaps, wanted = (curve.value(one[:count], self._sample) for one in (coef, like))
            if (crossed := gaps * wanted < 0).any():
                slopes = curve.value_and_scattered(coef[:count], self._sample)[1]
                pulls = slopes.values * (low < high)[slopes.places]
                steps = np.nan_to_num(pulls * (wanted / 50 - gaps) / (pulls**2).sum(axis=0))
                change, used = np.zeros(len(coef)), crossed & (pulls != 0)
                change[slopes.places[used]] = steps[used]
                coef = coef + change
        return coef

    @functools.cached_property
    def _sample(self) -> Block:
        return self.problem.rows.sample(100 * max(self.curve.sizes)).block()

    def as_good(self, one: Run, other: Run) -> bool:
        """Whether a run is an optimum, and but for rounding no worse than another."""
        slack = 1e-9 * abs(other.value) + 1e-24 * self.problem.squares[0]
        return one.converged and one.value <= other.value + slack

    def _along_kink(self, problem: Problem, run: Run) -> Run | None:
        """Where a descent stalls on a facet that several parameters move, go on along it."""
        frame, count = problem.rows.in_memory(), len(self.owners)
        lengths, ties = run.local.lengths()[:count], []
        for facet in self._joint:
            curve = self.curve.of(facet.gap)
            gaps = curve.value(run.coef[:count], frame.block())
            order, typical = np.argsort(np.abs(gaps)), np.nanmedian(np.abs(gaps))
            # In each group only the nearest row can be the one that stops the descent.
            columns = self.curve.places(frame.block())
            users = (columns[place][order] for place in facet.slopes)
            order = order[np.unique(pattern_codes(users, frame.n), return_index=True)[1]]
            order = order[np.abs(gaps[order]) <= 1e-2 * typical]
            # The row is kept on its own side, in case the curve jumps there.
            near = replace(frame.take(order), y=np.copysign(1e-11 * typical, gaps[order]))
            if near.n:
                slopes = curve.value_and_jacobian(run.coef[:count], near.block())[1].dense
                pull = np.where(lengths > 0, np.abs(slopes) / lengths, 0).max(axis=1)
                ties.append((curve, near, np.where(pull > 0, pull, np.inf)))
        found: Any = run
        for stiffness in (1e2, 1e5, 1e8) if ties else ():
            tied = tuple(
                Tie(curve, replace(near, weights=(stiffness / pull) ** 2).block())
                for curve, near, pull in ties
            )
            found = found and problem.varied(ties=tied).polish(found.coef, 20, warm=False)
        if not (ties and found and found.value <= run.value + 1e-8 * abs(run.value)):
            return None
        return Run(found.coef, found.local, run.iterations, found.converged, run.first, (), True)
