"""Optima of curves with kinks and jumps, where a plain descent stalls or stops short.

While a breakpoint stays between two neighbouring values of the data the problem is smooth. So it
is solved within one such gap at a time, and one pass over the rows scores all the gaps.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from statreg.formula.anatomy import Anatomy, Threshold
from statreg.formula.derivatives import is_zero
from statreg.formula.mean import STEPS
from statreg.formula.tree import is_call
from statreg.frame.curve import Curve
from statreg.frame.rows import Block
from statreg.models.nls.solver import Problem, Run, Tie, tangent_plane
from statreg.models.nls.swarm import anatomy_on
from statreg.models.nls.variance import larger
from statreg.numerics.arrays import EPSILON, Array
from statreg.numerics.triangle import add_each

_WINDOW = 1500  # Gaps scored on each side of a breakpoint in one pass.
_MOST_MOVES = 40
_LARGE = 20_000


def settle(problem: Problem, start: Array, careful: bool = False) -> Run | None:
    """The optimum that a start leads to, on any curve. None if the mean is undefined there."""
    if not problem.curve.function.has_breaks:
        return problem.polish(start, careful=careful)
    run = problem.polish(start, 15)
    if run is None:
        return None
    anatomy = anatomy_on(problem.curve, problem.rows.sample(2).block())
    found = _Breaks(problem, anatomy).settle(run)
    return found._replace(first=run.first, iterations=run.iterations + found.iterations)


class _Breaks:
    def __init__(self, problem: Problem, anatomy: Anatomy) -> None:
        self.problem, self.curve, self.anatomy = problem, problem.curve, anatomy
        self.owners = np.repeat(np.arange(len(self.curve.sizes)), self.curve.sizes)

    def settle(self, run: Run) -> Run:
        best = self._within(run.coef) or run
        for _ in range(_MOST_MOVES if self.anatomy.thresholds else 0):
            tried = (self._within(start) for start in self._moves(best))
            better = min(filter(None, tried), key=lambda one: one.value, default=best)
            if not better.value < best.value - 1e-12 * abs(best.value):
                break
            best = better
        return self._loosened(best)

    def _knots(self, threshold: Threshold, coef: Array, block: Block) -> Array:
        arguments = self.curve.arguments(coef[: len(self.owners)], block)
        return np.broadcast_to(self.curve.function.program(threshold.knots)(arguments)[0], block.n)

    def _gaps(self, coef: Array) -> Array:
        """For each breakpoint the data's values on either side of it; infinite for the others."""

        def of_block(block: Block) -> Array:
            extended = np.append(self.curve.extended(coef), coef[len(self.owners) :])
            ends = np.full((2, len(extended)), -np.inf)
            for threshold in self.anatomy.thresholds:
                knots = self._knots(threshold, coef, block)
                places = np.broadcast_to(self.curve.columns(block)[threshold.place], block.n)
                below = knots <= extended[places]
                np.fmax.at(ends[0], places[below], knots[below])
                np.fmax.at(ends[1], places[~below], -knots[~below])
            ends[:, len(self.owners) :] = -np.inf
            return ends[:, : len(coef)]

        return np.asarray(self.problem.rows.reduce(of_block, larger).T * [1, -1])

    def _box(self, gaps: Array) -> Array:
        """The bounds that keep each breakpoint strictly inside its gap."""
        width = np.diff(gaps)
        margins = 2 * EPSILON * (np.abs(gaps) + np.where(np.isfinite(width), width, 0)) + 1e-300
        margins = np.minimum(np.where(np.isfinite(gaps), margins, 0), width / 2)
        low, high = self.problem.limits(len(gaps)).T[:, :, None]
        return np.asarray(np.clip(gaps + margins * [1, -1], low, high))

    def _within(self, start: Array, box: Array | None = None) -> Run | None:
        """The optimum with every breakpoint kept to the gap that it starts in."""
        start = np.clip(start, *self.problem.limits(len(start)).T)
        box = self._box(self._gaps(start)) if box is None else box
        problem = self.problem.varied(bounds=box)
        run = problem.polish(start, 60, warm=False)
        if run is None:
            return None
        on_edge = (run.coef[:, None] == box) & (box != self.problem.limits(len(start)))
        run = run._replace(at_kink=bool(on_edge.any()))
        for _ in range(5):
            along = None if run.converged else self._along_kink(problem, run)
            if along is None:
                break
            onward = problem.polish(along.coef, 30, warm=False)
            gained = onward is not None and onward.value < along.value - 1e-8 * abs(along.value)
            run = onward if gained and onward is not None else along
        return run

    def _moves(self, run: Run) -> Iterator[Array]:
        """Starts in other gaps: next door, and wherever the scores promise a gain."""
        gaps = self._gaps(run.coef)
        box = self._box(gaps)
        outside = gaps + (gaps - box)
        pressed = (run.coef[:, None] == box) & np.isfinite(outside)
        if pressed.any():
            yield np.where(
                pressed[:, 0], outside[:, 0], np.where(pressed[:, 1], outside[:, 1], run.coef)
            )
        for threshold in self.anatomy.thresholds:
            places = np.flatnonzero(self.owners == threshold.place)
            for place in places[:12].tolist():
                if box[place, 0] < box[place, 1]:
                    if len(run.coef) <= 30:
                        yield from self._promising(threshold, place, run)
                    next_door = np.isfinite(outside[place]) & (self.problem.rows.n < _LARGE)
                    for edge in outside[place][next_door]:
                        yield np.where(np.arange(len(run.coef)) == place, edge, run.coef)

    def _promising(self, threshold: Threshold, place: int, run: Run) -> Iterator[Array]:
        """The best gaps by the tangent plane, whose sums change by a few rows from gap to gap."""
        coef, rows, width = run.coef, self.problem.rows, len(run.coef) + 1

        def own(block: Block) -> tuple[Array, Array]:
            mine = self.curve.columns(block)[threshold.place] == place
            return self._knots(threshold, coef, block), np.broadcast_to(mine, block.n)

        def nearest(*parts: Array) -> Array:
            values = np.unique(np.concatenate(parts))
            middle = int(np.searchsorted(values, coef[place]))
            return values[max(middle - _WINDOW, 0) : middle + _WINDOW]

        def knots_of(block: Block) -> Array:
            knots, mine = own(block)
            return nearest(knots[mine & np.isfinite(knots)])

        edges = rows.reduce(knots_of, nearest)
        if len(edges) < 2:
            return
        sides = [replace(self.curve, function=one) for one in (threshold.below, threshold.above)]

        def sums(block: Block) -> tuple[Array, ...]:
            knots, mine = own(block)
            bins = np.searchsorted(edges, knots)
            if not mine.all():  # Other groups' rows stay on the side that they are on.
                at = self.curve.extended(coef)[self.curve.columns(block)[threshold.place]]
                bins = np.where(mine, bins, np.where(knots <= at, 0, len(edges)))
            return tuple(self._binned(side, coef, block, bins, len(edges) + 1) for side in sides)

        below, above = rows.reduce(sums, add_each)
        grams = below.cumsum(axis=0)[:-2] + above[::-1].cumsum(axis=0)[::-1][1:-1]
        low, high = self.problem.limits(len(coef)).T
        valid = (
            np.isfinite(grams).all(axis=(1, 2))
            & (edges[1:] > low[place])
            & (edges[:-1] < high[place])
        )
        valid &= ~((edges[:-1] <= coef[place]) & (coef[place] < edges[1:]))
        grams, left, right = grams[valid], edges[:-1][valid], edges[1:][valid]
        sizes = np.sqrt(np.einsum("cii->ci", grams))[:, :-1] + 1e-100
        moving = (low < high) / sizes
        normal = grams[:, :-1, :-1] * moving[:, :, None] * moving[:, None, :]
        inverse = np.linalg.inv(normal + 1e-11 * np.eye(width - 1))
        gradient = grams[:, :-1, -1] * moving
        steps = np.einsum("cij,cj->ci", inverse, gradient)
        wanted = coef[place] + steps[:, place] / sizes[:, place]
        inside = np.clip(wanted, left + (right - left) / 1e3, right - (right - left) / 1e3)
        pull = (inside - wanted) * sizes[:, place] / inverse[:, place, place]
        scores = grams[:, -1, -1] - np.einsum("ci,ci->c", steps, gradient)
        scores += pull**2 * inverse[:, place, place]
        for best in np.argsort(scores)[: 3 if rows.n < _LARGE else 1]:
            start = coef + (steps[best] + pull[best] * inverse[best, place]) * moving[best]
            far = self.problem.variance is not None or not np.isfinite(start).all()
            yield np.where(np.arange(len(coef)) == place, inside[best], coef if far else start)

    def _binned(self, side: Curve, coef: Array, block: Block, bins: Array, count: int) -> Array:
        """The cross-products of the Jacobian and the residuals, for the rows in each bin."""
        x, y, weights, _ = replace(self.problem, curve=side).piece(coef, block)
        both = x.beside(y).T * (1.0 if weights is None else np.sqrt(weights))
        bins = np.resize(bins, both.shape[1])
        grams = np.empty((count, len(both), len(both)))
        for row, column in zip(*np.triu_indices(len(both)), strict=True):
            products = np.bincount(bins, both[row] * both[column], count)
            grams[:, row, column] = grams[:, column, row] = products
        return grams

    def _along_kink(self, problem: Problem, run: Run) -> Run | None:
        """Where a descent stalls on a kink that several parameters move, go on along it."""
        frame, count = problem.rows.in_memory(), len(self.owners)
        lengths, ties = run.local.lengths()[:count], []
        for gap in dict.fromkeys(self.anatomy.gaps.values()):
            inside = map(
                self.curve.function.parameters.index, self.curve.function.parameters_in(gap)
            )
            if set(inside) <= {one.place for one in self.anatomy.thresholds}:
                continue
            curve = replace(self.curve, function=self.curve.function.of(gap))
            sizes = np.abs(curve.value(run.coef[:count], frame.block()))
            order = np.argsort(sizes)[: count if self.curve.levels else 1]
            near = frame.take(order[sizes[order] <= 1e-4 * np.nanmedian(sizes)])
            if near.n:
                slopes = curve.value_and_jacobian(run.coef[:count], near.block())[1].dense
                reach = np.where(lengths > 0, np.abs(slopes) / lengths, 0).max(axis=1)
                ties.append((curve, near, np.where(reach > 0, reach, np.inf)))
        found: Any = run
        for stiffness in (1e2, 1e4, 1e6, 1e8) if ties else ():
            tied = tuple(
                Tie(curve, replace(near, weights=(stiffness / reach) ** 2).block())
                for curve, near, reach in ties
            )
            found = found and problem.varied(ties=tied).polish(found.coef, 20, warm=False)
        if not (ties and found and found.value <= run.value + 1e-8 * abs(run.value)):
            return None
        return Run(found.coef, found.local, run.iterations, found.converged, run.first, (), True)

    def _loosened(self, run: Run) -> Run:
        """Put each jump that the data leave free in the middle of its gap."""
        function = self.curve.function
        jumps = [function.parameters.index(name) for name in function.switches]
        places = np.flatnonzero(np.isin(self.owners, jumps))
        if not len(places):
            return run
        free = places[tangent_plane(run.local.state).null_space[places].any(axis=1)]
        gaps, coef, loose = self._gaps(run.coef), run.coef.copy(), []
        box, sharp = self._box(gaps), [one.place for one in self.anatomy.thresholds]
        for place in free.tolist():
            if self.owners[place] not in sharp:
                loose += [place] * self._steps_alone(coef, place, free)
            elif np.isfinite(gaps[place]).all() and self._jumps(coef, place, gaps, box):
                box[place] = coef[place] = box[place].mean()
                loose.append(place)
        centred = self._within(coef, box) if loose else None
        return run if centred is None else centred._replace(loose=tuple(loose), at_kink=False)

    def _steps_alone(self, coef: Array, place: int, free: Array) -> bool:
        """Whether a coefficient only moves steps among the rows, with no other free one in them."""
        function, block = self.curve.function, self.problem.rows.sample(_LARGE).block()
        name = function.parameters[self.owners[place]]
        others = {function.parameters[owner] for owner in self.owners[free]} - {name}
        holds = self.anatomy.holds
        steps = [
            node for node in self.anatomy.nodes if is_call(node, *STEPS) and name in holds[node]
        ]
        values = function.program(*steps)(self.curve.arguments(coef[: len(self.owners)], block))
        return (
            is_zero(function.derivatives[self.owners[place]])
            and not any(holds[node] & others for node in steps)
            and any(np.ptp(one) > 0 for one in values)
        )

    def _jumps(self, coef: Array, place: int, gaps: Array, box: Array) -> bool:
        """Whether the mean leaps as a breakpoint passes a row."""
        inner, outer = coef[: len(self.owners)].copy(), coef[: len(self.owners)].copy()
        inner[place], outer[place] = box[place, 0], 2 * gaps[place, 0] - box[place, 0]

        def leap(block: Block) -> float:
            return float(
                np.sum((self.curve.value(inner, block) - self.curve.value(outer, block)) ** 2)
            )

        return self.problem.rows.reduce(leap) > 1e-20 * self.problem.squares[0]
