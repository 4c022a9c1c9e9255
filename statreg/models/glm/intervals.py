"""Profile likelihoods of a glm's coefficients."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from statreg.frame.design import Design
from statreg.inference.profile import Profile, Trace
from statreg.models.glm.firth import firth
from statreg.models.glm.newton import first_step, settle
from statreg.models.glm.predictor import Coordinates
from statreg.models.glm.problem import Problem
from statreg.numerics.arrays import Array, norms
from statreg.numerics.curvature import Factor, coast, newton_step


@dataclass(frozen=True, eq=False)
class Slice:
    """A problem in coordinates whose first is one coefficient as reported, whatever the centring.

    `row` is how that coefficient, now at `value`, changes along each column of `root`. With
    `factor`, whose inverse `root` is, the refits need only gradients.
    """

    problem: Problem
    origin: Array
    root: Array
    value: float
    row: Array
    penalised: bool = False
    factor: Factor | None = None

    @functools.cached_property
    def unit(self) -> float:
        return float(norms(self.row, axis=0))

    @functools.cached_property
    def along(self) -> Array:
        """The way to raise the coefficient by one that costs least."""
        return np.asarray(self.root @ (self.row / self.unit) / self.unit)

    @functools.cached_property
    def across(self) -> Array:
        """The directions that leave the coefficient alone, each about one standard error long."""
        mirror = self.row / self.unit
        mirror[0] += math.copysign(1.0, mirror[0])
        reflected: Array = self.root - np.outer(self.root @ mirror, mirror / abs(mirror[0]))
        return reflected[:, 1:]

    def point(self, coef: Array) -> Array:
        return np.asarray(self.origin + self.along * (coef[0] - self.value) + coef[1:])

    @functools.cached_property
    def _normal(self) -> Array:
        """How the coefficient changes with each entry of a point."""
        assert self.factor is not None
        return np.asarray(self.row @ self.factor)

    def _step_across(self, score: Array) -> Array:
        """Projected twice, since the score is mostly along the normal, and would leak through."""
        assert self.factor is not None
        step = newton_step(self.factor, score - self._normal * self.along.dot(score))
        return np.asarray(step - self.along * self._normal.dot(step))

    def hold(self, place: int, start: Array) -> tuple[float, Array] | None:
        """The vectors hold the coefficient, then the point's displacement `across`."""
        problem, point, run = self.problem, self.point(start), None
        if self.factor is not None:
            run = coast(problem.slope, point, self._step_across, 1e-8, problem.floor)
        run = run or (firth if self.penalised else settle)(problem, point, self.across)
        if run is None or not (run.converged or run.local.decrement < 1e-7 * (1 + run.local.value)):
            return None
        return run.local.value, np.append(start[0], start[1:] + run.point - point)

    def profile(self, minimum: float, dispersion: float) -> Profile:
        coef = np.append(self.value, np.zeros(len(self.origin)))
        root = np.eye(len(coef), 1) * self.unit * math.sqrt(dispersion)
        curved = not isinstance(self.problem.mean, Coordinates)
        return Profile(self.hold, coef, root, minimum, dispersion, curved=curved)

    def trace(self, profile: Profile, reported: Callable[[Array], Array], level: float) -> Trace:
        found = profile.trace(0, level)
        return found._replace(coef=np.array([reported(self.point(one)) for one in found.coef]))


def finite_end(
    problem: Problem,
    design: Design,
    place: int,
    sign: float,
    minimum: float,
    dispersion: float,
    level: float,
) -> float:
    """The one finite limit, if there is one, of a coefficient that diverges towards `sign`."""
    whole = first_step(problem.changed(mean=None, escape=None))
    assert isinstance(whole.mean, Coordinates)
    solution, root = whole.mean.solution, whole.mean.root
    value, row = (design.uncentre(one)[place] for one in (solution.coef, solution.root))
    cut = Slice(whole, whole.mean.start, root, float(value), row)

    def hold(_: int, start: Array) -> tuple[float, Array] | None:
        # The other coefficients diverge too, so their last values are no place to start from.
        run = settle(whole, cut.point(np.append(start, np.zeros(len(root)))), cut.across, 60)
        return None if run is None else (max(run.local.value, minimum), start)

    def rise(at: float) -> float:
        found = hold(0, np.array([at]))
        return math.inf if found is None else (found[0] - minimum) / dispersion

    if rise(0.0) < 1e-6:
        return -sign * math.inf  # The rows are decided without it, so it may have either sign.
    far = sign * cut.unit
    for _ in range(60):
        if rise(far) < 1e-2:
            walk = Profile(hold, np.array([far]), np.array([[abs(far) / 8]]), minimum, dispersion)
            return walk.limit(0, -int(sign), level)
        far *= 1.6
    return math.nan
