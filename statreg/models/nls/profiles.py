"""The profile-t statistic of a curve's coefficients."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from statreg.formula.facets import Facets
from statreg.formula.program import Program
from statreg.frame.rows import Block
from statreg.inference.profile import Profile
from statreg.models.nls.breaks.cell import Cells
from statreg.models.nls.breaks.extent import Extent
from statreg.models.nls.breaks.layout import facets_on
from statreg.models.nls.breaks.settle import nearby, onward
from statreg.models.nls.solver import Problem, Run
from statreg.models.nls.swarm import anatomy_on
from statreg.numerics.arrays import Array, norms
from statreg.numerics.distributions import critical_value

_EFFORT = 0.1  # Of the search among the cells, at each limit.
_MOST_LEAPS = 8


@dataclass(frozen=True, eq=False)
class Hold:
    """The least sum of squares with one coefficient held."""

    problem: Problem
    best: Run

    @functools.cached_property
    def _poles(self) -> tuple[Program, Block]:
        curve, block = self.problem.curve, self.problem.rows.sample(500).block()
        return curve.function.program(*anatomy_on(curve, block).denominators), block

    def _sides(self, coef: Array) -> Array:
        """The sign of each denominator in some rows. Beyond a pole lies another branch of fits."""
        denominators, block = self._poles
        return np.array(denominators(self.problem.curve.arguments(coef, block))) < 0

    @functools.cached_property
    def _own_sides(self) -> Array:
        return self._sides(self.best.coef)

    @functools.cached_property
    def facets(self) -> Facets:
        return facets_on(self.problem)

    def run(self, place: int, start: Array, effort: float | None) -> Run | None:
        """The fit from a start. With any `effort`, even 0, breaks may leap to other cells."""
        held = self.problem.holding(place, start)
        if held.curve.function.has_breaks:
            cells = Cells(held, self.facets)
            run = nearby(cells, cells.in_order(start, self.best.coef))
            run = run if run is None or effort is None else onward(cells, run, effort)
        else:
            run = held.polish(start, 60, warm=False)
        return run if run and np.array_equal(self._sides(run.coef), self._own_sides) else None

    def scaled(self, run: Run | None) -> tuple[float, Array] | None:
        """A fit as a profile takes it."""
        if run is None or self.problem.variance is None:
            return run and (run.value, run.coef)
        # The ratio of sums of squares that would lower the likelihood as much.
        return math.exp(min((run.value - self.best.value) / self.problem.rows.n, 600)), run.coef

    def __call__(self, place: int, start: Array) -> tuple[float, Array] | None:
        return self.scaled(self.run(place, start, 0.0))


@dataclass(eq=False)
class _Nearby:
    """A hold that follows one branch of fits, and remembers the last of them."""

    hold: Hold
    last: Array

    def __call__(self, place: int, start: Array) -> tuple[float, Array] | None:
        run = self.hold.run(place, start, None)
        self.last = run.coef if run else self.last
        return self.hold.scaled(run)


def profile_of(problem: Problem, run: Run, root: Array, dispersion: float, df: int) -> Profile:
    least = run.value
    if problem.variance is not None:
        least, dispersion = 1.0, 1 / df
    elif least <= 1e-26 * problem.squares[0] and df:
        dispersion = 0.0
    bounds = None if problem.bounds is None else problem.limits(len(run.coef))
    hold = Hold(problem.varied(ordered=True), run)
    return Profile(hold, run.coef, root, least, dispersion, df, bounds, curved=True)


class Limits:
    """The confidence limits of one profile. Without `leaps`, no break has another cell to go to."""

    def __init__(self, profile: Profile, level: float, leaps: bool = True) -> None:
        assert isinstance(profile.hold, Hold)
        self.profile, self.hold, self.level = profile, profile.hold, level
        self.leaps = leaps and self.hold.problem.curve.function.has_breaks

    @property
    def rise(self) -> float:
        """How far the profile is above its minimum at a limit."""
        return float(critical_value(self.level, self.profile.df)) ** 2 * self.profile.dispersion

    @functools.cached_property
    def _extent(self) -> Extent:
        profile, (problem, best) = self.profile, (self.hold.problem, self.hold.best)
        if problem.variance is None:
            ceiling = profile.minimum + self.rise
        else:
            ceiling = best.value + problem.rows.n * math.log1p(self.rise)
        ceiling = max(ceiling, best.value + 1e-13 * abs(problem.squares[1]))
        return Extent(Cells(problem, self.hold.facets), best, ceiling)

    def find(self, place: int, side: int) -> tuple[float, Array]:
        """The lower (`side` -1) or upper (+1) limit of a coefficient, and the fit there."""
        hold, profile = self.hold, self.profile
        curve, best = hold.problem.curve, hold.best
        jump = place in best.loose and place not in best.vague
        if jump and curve.owners[place] in hold.facets.movers and profile.dispersion >= 0:
            return self._extent.limit(place, side)
        if not self.leaps:
            return self._walk(profile, place, side)
        # Far from its rows a break does nothing more, and there is only rounding to follow.
        size = max(float(norms(profile.root[place], axis=0)), abs(profile.coef[place]) / 10)
        bounds, far = hold.problem.limits(len(best.coef)), profile.coef[place] + side * 2e3 * size
        if size > 0 and side * far < side * bounds[place, int(side > 0)]:
            bounds[place, int(side > 0)] = far
        effort = _EFFORT if hold.problem.rows.n < 20_000 else 0.0
        for _ in range(_MOST_LEAPS):
            limit, coef = self._walk(replace(profile, bounds=bounds), place, side)
            if size > 0 and abs(limit - far) < 1e-6 * size:
                return float(hold.problem.limits(len(coef))[place, int(side > 0)]), coef
            # In another cell the fit may still be good enough, and the walk goes on from there.
            start = np.where(np.arange(len(coef)) == place, limit, coef)
            other = hold.scaled(hold.run(place, start, effort)) if math.isfinite(limit) else None
            if other is None or not other[0] < profile.minimum + self.rise * (1 - 1e-5):
                break
            if (
                not other[0]
                < (hold.scaled(hold.run(place, start, None)) or other)[0] - 1e-5 * self.rise
            ):
                break
            profile = replace(profile, coef=other[1])
        return limit, coef

    def _walk(self, profile: Profile, place: int, side: int) -> tuple[float, Array]:
        follow = _Nearby(self.hold, profile.coef)
        return replace(profile, hold=follow).limit(place, side, self.level), follow.last

    def interval(self, place: int) -> list[float]:
        return [self.find(place, side)[0] for side in (-1, 1)]
