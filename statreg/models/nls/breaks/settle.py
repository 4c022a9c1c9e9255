"""From cell to cell, for as long as the fit improves."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from statreg.models.nls.breaks.cell import Cells
from statreg.models.nls.breaks.combine import GAIN
from statreg.models.nls.breaks.layout import facets_on, layouts
from statreg.models.nls.breaks.moves import moves, swarm_on
from statreg.models.nls.breaks.placing import Placing
from statreg.models.nls.natural import most_natural
from statreg.models.nls.solver import MOST_ROWS, Problem, Run
from statreg.models.nls.swarm import Swarm
from statreg.numerics.arrays import Array

_MOST_MOVES = 40
_SAMPLE = 1000


def settle(problem: Problem, start: Array, careful: bool = False) -> Run | None:
    """The optimum that a start leads to, on any curve. None if the mean is undefined there."""
    if not problem.curve.function.has_breaks:
        return problem.polish(start, careful=careful)
    run = problem.polish(start, 15)
    if run is None:
        return None
    cells = Placing(problem, facets_on(problem))
    found = cells.placed(onward(cells, cells.within(run.coef) or run))
    return found._replace(first=run.first, iterations=run.iterations + found.iterations)


def nearby(cells: Cells, start: Array) -> Run | None:
    """The optimum in a start's cell, or in the cells beyond if a kink presses on towards them."""
    free = None
    if cells.facets.bends and cells.problem.rows.n > _SAMPLE and not cells.curve.levels:
        free = cells.problem.polish(start, 6, warm=False)
        start = start if free is None else free.coef
    run = cells.within(start)
    # Where the rows are many, a kink that has stopped on one has next to nothing left to gain.
    stopped = run and run.at_kink and not (free and cells.problem.rows.n > 20 * _SAMPLE)
    return onward(cells, run) if run and stopped else run


def onward(cells: Cells, run: Run, effort: float = 0.0) -> Run:
    """The run itself, or a better one in another cell. `effort` is that of `moves`."""
    problem = cells.problem
    # Among very many rows each move is short and slow; `explore` goes the long way on a sample.
    for _ in range(_MOST_MOVES if problem.rows.n <= MOST_ROWS else 6):
        laid = list(layouts(problem, cells.facets, run.coef))
        tried = (cells.within(start) for layout in laid for start in moves(layout, effort))
        allowed = [one for one in tried if one]
        if problem.ordered:
            allowed = [one for one in allowed if cells.in_order(one.coef, run.coef) is one.coef]
        better = min(allowed, key=lambda one: one.value, default=run)
        if not _gains(better, run):
            break
        run = onward(cells, better) if effort else better
    return run


def _gains(one: Run, other: Run) -> bool:
    return one.value < other.value - GAIN * abs(other.value)


def explore(problem: Problem, run: Run, given: Mapping[str, float]) -> Run:
    """The best of all the cells, or of as many as can be afforded; the run itself if it is that.

    Of cells that give the same curve, the one nearest to the `given` values is taken.
    """
    if not problem.curve.function.has_breaks:
        return run
    cells, best, n = Placing(problem, facets_on(problem)), run, problem.rows.n
    if n > (MOST_ROWS if problem.curve.levels else 2 * _SAMPLE):
        # On fewer rows, more of the cells can be tried.
        part = replace(problem, rows=problem.rows.sample(MOST_ROWS if n > MOST_ROWS else _SAMPLE))
        rough = Cells(part, cells.facets).within(run.coef)
        found = rough and explore(part, rough, given)
        # A gain that is well within the noise is only the sample's own.
        gained = rough and found and rough.value - found.value > abs(rough.value) / part.rows.n / 2
        found = settle(problem, found.coef) if found and gained else None
        best = found if found and _gains(found, run) else run
    best = (
        onward(cells, best, 1.0) if n <= MOST_ROWS or max(problem.curve.sizes) > _SAMPLE else best
    )
    if len(cells.facets.movers) > 1 and (best is not run or problem.curve.levels):
        best = _in_order(cells, best, given)
    if best is run:
        return run
    return cells.placed(best)._replace(first=run.first, iterations=run.iterations)


def _in_order(cells: Cells, run: Run, given: Mapping[str, float]) -> Run:
    """The natural one among the ways in which breaks can change places, as in each group."""
    near = np.array([given.get(name, np.nan) for name in cells.curve.function.parameters])
    blur = 1e-22 * cells.problem.squares[0]
    for layout in layouts(cells.problem, cells.facets, run.coef):
        if len(layout.movers) > 1 and not layout.tied and not layout.crossed:
            swarm, shift = swarm_on(layout, steps=True), np.zeros(layout.theta.shape)
            for group, theta in enumerate(layout.theta.T):
                alone = Swarm(swarm.panel.only(group), swarm.bounds, swarm.held)
                shift[:, group] = most_natural(alone, theta[:, None], near, blur) - theta
            shift[list(swarm.held)] = 0.0
            other = cells.within(layout.coefficients(shift)) if shift[layout.movers].any() else None
            run = other if other and cells.as_good(other, run) else run
    return run
