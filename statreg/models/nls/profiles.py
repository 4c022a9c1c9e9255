"""The profile-t statistic of a curve's coefficients."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from statreg.formula.program import Program
from statreg.frame.codes import members_by_code
from statreg.frame.curve import Curve
from statreg.frame.rows import Block, Rows
from statreg.inference.profile import Profile
from statreg.models.nls.breaks import settle
from statreg.models.nls.solver import Problem, Run, factorise, is_wide
from statreg.models.nls.swarm import anatomy_on
from statreg.numerics.arrays import Array, covariance_root, norms

_MANY = 50  # With so many groups, one of them barely moves a parameter that they share.


@dataclass(frozen=True, eq=False)
class _Hold:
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

    def __call__(self, place: int, start: Array) -> tuple[float, Array] | None:
        limits = self.problem.limits(len(start))
        limits[place] = start[place]
        held = self.problem.varied(bounds=limits)
        if held.curve.function.has_breaks:
            run = settle(held, start)
        else:
            run = held.polish(start, 60, warm=False)
        if run is None or not np.array_equal(self._sides(run.coef), self._own_sides):
            return None
        if held.variance is None:
            return run.value, run.coef
        # The ratio of sums of squares that would lower the likelihood as much.
        return math.exp(min((run.value - self.best.value) / held.rows.n, 600)), run.coef


def profile_of(problem: Problem, run: Run, root: Array, dispersion: float, df: int) -> Profile:
    least = run.value
    if problem.variance is not None:
        least, dispersion = 1.0, 1 / df
    elif least <= 1e-26 * problem.squares[0] and df:
        dispersion = 0.0
    bounds = None if problem.bounds is None else problem.limits(len(run.coef))
    return Profile(_Hold(problem, run), run.coef, root, least, dispersion, df, bounds, curved=True)


def profile_intervals(whole: Profile, count: int, level: float) -> Array:
    """The limits of the first `count` coefficients. Many groups are profiled one at a time."""
    hold = whole.hold
    assert isinstance(hold, _Hold)
    curve, limits = hold.problem.curve, np.full((count, 2), np.nan)
    shared = [place for place, size in enumerate(curve.sizes) if size == 1]
    groups = set(curve.function.groups.values())
    apart = is_wide(curve) and len(groups) == 1 and not curve.fixed and not hold.best.loose
    rest = list(range(count))
    if apart and hold.problem.variance is None and (not shared or max(curve.sizes) >= _MANY):
        frame, own = hold.problem.rows.in_memory(), np.flatnonzero(np.array(curve.sizes) > 1)
        columns = np.array([np.broadcast_to(one, frame.n) for one in curve.columns(frame.block())])
        codes = columns[own[0]] - columns[own[0]].min()
        for members in members_by_code(codes):
            places = columns[:, members[0]]
            part = _of_group(whole, hold, frame.take(members), places, shared)
            limits[places[own]] = part.intervals(level, own.tolist())[own]
        rest = columns[shared, 0].tolist()
    limits[rest] = whole.intervals(level, rest)[rest]
    return limits


def _of_group(whole: Profile, hold: _Hold, rows: Rows, places: Array, shared: list[int]) -> Profile:
    """One group's profile. The others enter by their tangent plane in the `shared` parameters."""
    curve = Curve(hold.problem.curve.function.pooled, {})
    coef, root = whole.coef[places], whole.root[places]
    bounds = None if whole.bounds is None else whole.bounds[places]
    problem = Problem(curve, rows, bounds)
    if shared and whole.dispersion > 0:
        r = factorise(rows, functools.partial(problem.piece, coef), False)[0].r
        own = (r.T @ r)[shared]
        sizes = norms(root, axis=1)
        scaled = root / sizes[:, None]
        total = whole.dispersion * np.linalg.inv(scaled @ scaled.T) / np.outer(sizes, sizes)
        rest = covariance_root(total[np.ix_(shared, shared)] - own[:, shared]).T
        plane = np.zeros((len(shared), len(coef) + 1))
        plane[:, shared], plane[:, -1] = rest, np.linalg.lstsq(rest.T, -own[:, -1], rcond=0)[0]
        problem.others = functools.partial(_moved, plane, coef)
    local = problem.local(coef)
    assert local is not None
    return replace(
        whole,
        hold=_Hold(problem, hold.best._replace(coef=coef)),
        coef=coef,
        root=root,
        minimum=local.value,
        bounds=bounds,
    )


def _moved(plane: Array, origin: Array, coef: Array) -> Array:
    return np.column_stack([plane[:, :-1], plane[:, -1] - plane[:, :-1] @ (coef - origin)])
