"""How far a jump can be moved while the sum of squares stays under a ceiling."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from statreg.models.nls.breaks.cell import Cells
from statreg.models.nls.breaks.layout import Layout, layouts
from statreg.models.nls.breaks.lines import covering, directions, through_estimate
from statreg.models.nls.breaks.moves import MOST_CELLS
from statreg.models.nls.breaks.settle import onward
from statreg.models.nls.breaks.sweep import sweep
from statreg.models.nls.solver import Run
from statreg.numerics.arrays import Array, scattered
from statreg.numerics.stacks import solved

_TRIES = 6
_MOST_ROUNDS = 30


class _Low(NamedTuple):
    """Segments that fit well: the shifts to their `ends` and middles, and the groups they move.

    `rooms` are their shares of the way down from the ceiling to the least.
    """

    layout: Layout
    ends: Array
    groups: Array
    rooms: Array


def _without_mirrors(cells: Cells, best: Run) -> Cells:
    """A parameter whose sign makes no difference, as w in x^2 < w^2, keeps the sign that it has."""
    problem, facets = cells.problem, cells.facets
    limits = problem.limits(len(best.coef))
    for owner in facets.movers if facets.curved else ():
        places = np.flatnonzero(cells.owners == owner)
        image = best.coef.copy()
        image[places] *= -1
        local = problem.varied(bounds=None).local(image)
        if local is not None and abs(local.value - best.value) <= 1e-9 * abs(best.value):
            halves = np.where(best.coef[places, None] > 0, [0, np.inf], [-np.inf, 0])
            limits[places] = np.clip(limits[places], *halves.T[:, :, None])
    return Cells(problem.varied(bounds=limits), facets)


class Extent:
    """The cells in which the objective is at most `ceiling`. They need not lie together."""

    def __init__(self, cells: Cells, best: Run, ceiling: float) -> None:
        self.cells, self.best, self.ceiling = _without_mirrors(cells, best), best, ceiling
        self._first = self._survey(best, True)

    def _survey(self, run: Run, everywhere: bool) -> list[_Low]:
        """Where a sweep only estimates the fit, it keeps segments somewhat above the ceiling."""
        problem, found = self.cells.problem, []
        for layout in layouts(problem, self.cells.facets, run.coef):
            axes = directions(layout)
            lines = list(through_estimate(layout, axes.basis))
            lines += covering(layout, axes, MOST_CELLS / 2, twice=True) if everywhere else []
            here, height = solved(layout.here.sum(axis=-1))[-1, -1], self.ceiling - self.best.value
            # A deviance changes by about n times the relative change in the weighted squares.
            scale = 1.0 if problem.variance is None else problem.rows.n / here
            exact = layout.linear and problem.variance is None and not layout.facets.bends
            slack = 0.0 if exact and (layout.width == 1 or not layout.shared) else 0.5
            parts = []
            for segments in itertools.chain.from_iterable(sweep(layout, one) for one in lines):
                room = (self.ceiling - run.value - scale * (segments.relaxed - here)) / height
                line, group, place = low = np.nonzero(room >= -slack)
                shift, direction = (
                    one[:, line, group] for one in np.broadcast_arrays(*segments.lines)
                )
                along = np.array([segments.low[low], segments.best[low], segments.high[low]])
                change = np.where(direction[:, None] == 0, 0.0, direction[:, None] * along)
                parts.append((shift[:, None] + change, group, room[line, group, place]))
            if parts:
                ends, groups, rooms = (np.concatenate(one, -1) for one in zip(*parts, strict=True))
                found.append(_Low(layout, ends, groups, rooms))
        return found

    def limit(self, place: int, side: int) -> tuple[float, Array]:
        """The farthest value of a coefficient on one side, and a fit in the cell that has it."""
        run, reached, survey = self.best, float(self.best.coef[place]), self._first
        for _ in range(_MOST_ROUNDS):
            beyond = self._beyond(survey, place, side, reached)
            tried = ((end, self._under_ceiling(start, place)) for end, start in beyond)
            reached, found = next((pair for pair in tried if pair[1]), (reached, None))
            if found is None:
                break
            stayed = len(self.cells.facets.movers) == 1 and found.value == run.value
            run = found
            if stayed or np.isinf(reached):
                break
            survey = self._survey(run, False)
        return reached, run.coef

    def _beyond(
        self, survey: list[_Low], place: int, side: int, reached: float
    ) -> Iterator[tuple[float, Array]]:
        """Ends of segments past what has been reached, farthest first, each with a start."""
        parameter = self.cells.owners[place]
        margin = 1e-9 * abs(reached - self.best.coef[place]) + 1e-14 * abs(reached)
        for layout, ends, groups, rooms in (
            one for one in survey if parameter in one.layout.movers
        ):
            values = side * (layout.theta[parameter, groups] + ends[parameter])
            far, values = values.argmax(axis=0), values.max(axis=0)
            past = (values - side * reached > margin) & (layout.places[parameter, groups] == place)
            for some in (past & (rooms < 0), past & (rooms >= 0)):
                order = np.flatnonzero(some)[np.argsort(-values[some])]
                for one in dict.fromkeys([*order[:_TRIES], *order[scattered(len(order), _TRIES)]]):
                    middle, end = ends[:, 1, one], ends[:, far[one], one]
                    point = middle + 0.99 * (end - middle) if np.isfinite(end).all() else middle
                    moving = layout.tied | (np.arange(layout.count) == groups[one])
                    yield side * float(values[one]), layout.coefficients(np.outer(point, moving))

    def _under_ceiling(self, start: Array, place: int) -> Run | None:
        held = Cells(self.cells.problem.holding(place, start), self.cells.facets)
        run = held.within(start)
        if run and run.value > self.ceiling:
            run = onward(held, run)
        return run if run and run.value <= self.ceiling else None
