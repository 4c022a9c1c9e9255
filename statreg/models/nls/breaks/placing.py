"""The place that is reported for a break which the data leave free to move."""

import numpy as np

from statreg.formula.mean import STEPS
from statreg.formula.tree import is_call
from statreg.frame.rows import Block
from statreg.models.nls.breaks.cell import Cells
from statreg.models.nls.breaks.layout import Layout, layouts
from statreg.models.nls.breaks.lines import Lines, as_shift, crossings, directions, in_turn, reach
from statreg.models.nls.plane import tangent_plane
from statreg.models.nls.search import identifiable
from statreg.models.nls.solver import Run, is_regular
from statreg.numerics.arrays import Array

_SAMPLE = 20_000


class Placing(Cells):
    """A jump is free within its cell. So is a kink with too few rows on one side of it."""

    def placed(self, run: Run) -> Run:
        """The same fit, with each free break marked as loose and put in the middle of its room."""
        if is_regular(run):
            return run
        function, facets = self.curve.function, self.facets
        plane = tangent_plane(run.local.state)
        free = np.flatnonzero(plane.null_space[: len(self.owners)].any(axis=1))
        gaps, jumps = self.gaps(run.coef), []
        for place, owner in zip(free.tolist(), self.owners[free].tolist(), strict=True):
            if owner not in facets.movers:
                jumps += [place] * self._steps_alone(run.coef, place, free)
            elif function.parameters[owner] in function.switches:
                jumps += [place] * self._jumps(run.coef, place, gaps)
        if jumps and self._divides(run.coef, gaps):
            run = self._with_jumps(run, jumps, gaps)
        kinks = [at for at in free.tolist() if self.owners[at] in facets.movers and at not in jumps]
        if kinks and identifiable(self.curve, self.problem.rows, function.switches):
            run = self._with_kinks(run, kinks)
        return run

    def _held(self, run: Run, coef: Array, loose: list[int]) -> Run | None:
        """The fit with the `loose` coefficients held at new values, if that is as good."""
        box = self.box_of(self.gaps(coef))
        box[loose] = coef[loose, None]
        found = self.within(coef, box)
        return found._replace(loose=tuple(loose)) if found and self.as_good(found, run) else None

    def _with_jumps(self, run: Run, jumps: list[int], gaps: Array) -> Run:
        coef = run.coef.copy()
        coef[jumps] = self._middles(coef, gaps)[jumps]
        if not set(self.owners[jumps]) <= set(self.facets.thresholds):
            coef, jumps = self._centred(coef, jumps)
        return self._held(run, coef, jumps) or run._replace(loose=tuple(jumps))

    def _with_kinks(self, run: Run, kinks: list[int]) -> Run:
        """Hold as few kinks as will determine the rest; what moves with them is `vague`."""
        null_space = tangent_plane(run.local.state, run.loose).null_space.copy()
        null_space[list(run.loose)] = 0.0
        vague, held = np.flatnonzero(null_space.any(axis=1)).tolist(), []
        for place in kinks[::-1]:
            if (row := null_space[place].copy()).any():
                pivot = int(np.abs(row).argmax())
                change = np.outer(null_space[:, pivot], row / row[pivot])
                null_space = (null_space - change) * (
                    np.abs(null_space - change) > 1e-7 * np.abs(change)
                )
                held.append(place)
        gaps, loose = self.gaps(run.coef), [*run.loose, *held]
        choices = np.column_stack([self._middles(run.coef, gaps), self.box_of(gaps)])
        coef = run.coef.copy()
        coef[held] = choices[held, 0]
        found = self._held(run, coef, loose)
        for place in [] if found else held:
            for value in filter(np.isfinite, choices[place]):
                coef = np.where(np.arange(len(coef)) == place, value, (found or run).coef)
                if other := self._held(run, coef, loose):
                    found = other
                    break
        return (found or run)._replace(loose=tuple(loose), vague=tuple(vague))

    def _middles(self, coef: Array, gaps: Array) -> Array:
        """The middle of each threshold's gap; or its end, if it has only one."""
        box = self.box_of(gaps)
        ends = np.where(np.isfinite(gaps[:, 0]), box[:, 0], box[:, 1])
        middles = np.where(np.isfinite(gaps).all(axis=1), box.mean(axis=1), ends)
        return np.where(np.isfinite(gaps).any(axis=1), middles, coef)

    def _divides(self, coef: Array, gaps: Array) -> bool:
        """Whether any break lies among the rows."""
        function, block = self.curve.function, self.problem.rows.sample(_SAMPLE).block()
        program = function.program(*(facet.gap for facet in self.facets.all))
        found = program(self.curve.arguments(coef[: len(self.owners)], block))
        inside = np.isfinite(gaps).all(axis=1).any()
        return bool(inside or not found or any(np.ptp(np.sign(one)) > 0 for one in found))

    def _centred(self, coef: Array, loose: list[int]) -> tuple[Array, list[int]]:
        """Centre the jumps that several parameters move, and drop those not to be told apart."""
        others = np.setdiff1d(np.arange(len(coef)), loose)
        for layout in layouts(self.problem.holding(others, coef), self.facets, coef):
            basis = directions(layout).basis
            if len(basis) < len(layout.movers):
                loose = [place for place in loose if self.owners[place] not in layout.movers]
            else:
                coef = coef + (layout.coefficients(_middle(layout, basis)) - layout.coef)
        return coef, loose

    def _steps_alone(self, coef: Array, place: int, free: Array) -> bool:
        """Whether a coefficient only moves steps among the rows, with no other free one in them."""
        function, block = self.curve.function, self.problem.rows.sample(_SAMPLE).block()
        name = function.parameters[self.owners[place]]
        others = {function.parameters[owner] for owner in self.owners[free]} - {name}
        holds = self.facets.anatomy.holds
        steps = [
            node
            for node in self.facets.anatomy.nodes
            if is_call(node, *STEPS) and name in holds[node]
        ]
        values = function.program(*steps)(self.curve.arguments(coef[: len(self.owners)], block))
        return (
            self.owners[place] in self.facets.steps
            and not any(holds[node] & others for node in steps)
            and any(np.ptp(one) > 0 for one in values)
        )

    def _jumps(self, coef: Array, place: int, gaps: Array) -> bool:
        """Whether the mean leaps as a coefficient takes a row across, unless that is not known."""
        owner, side = self.owners[place], int(np.isfinite(gaps[place, 1]))
        if owner in self.facets.steps or owner not in self.facets.thresholds:
            return True
        inner, outer = coef[: len(self.owners)].copy(), coef[: len(self.owners)].copy()
        inner[place] = self.box_of(gaps)[place, side]
        outer[place] = 2 * gaps[place, side] - inner[place]

        def leap(block: Block) -> float:
            change = self.curve.value(inner, block) - self.curve.value(outer, block)
            return float(change @ change)

        return self.problem.rows.reduce(leap) > 1e-20 * self.problem.squares[0]


def _middle(layout: Layout, basis: Array) -> Array:
    """A shift to the middle of the cell, by halving its chords in turn."""
    shift = np.zeros((len(layout.theta), 1, layout.width))
    for one in [*basis] * 4:
        lines = Lines(shift, as_shift(layout, one))
        knots, (first, last) = in_turn(layout, crossings(layout, lines).knots), reach(layout, lines)
        low = np.where(knots <= 0, knots, -np.inf).max(axis=-1, initial=-np.inf)
        high = np.where(knots > 0, knots, np.inf).min(axis=-1, initial=np.inf)
        # Where no row lies beyond, the cell is taken to be as wide as the rows are apart.
        finite = np.where(np.isfinite(knots), knots, np.nan)
        apart = (
            np.fmax.reduce(finite, -1, initial=0) - np.fmin.reduce(finite, -1, initial=0)
        ) / layout.depth
        low, high = (
            np.where(np.isinf(low), high - apart, low),
            np.where(np.isinf(high), low + apart, high),
        )
        middle = (np.maximum(low, first[..., 0]) + np.minimum(high, last[..., 0])) / 2
        shift = shift + np.where(np.isfinite(middle), middle, 0.0) * lines.direction
    return np.asarray(shift[:, 0])
