"""From a specification and rows to the optimum: the mean first, then any second parameter."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from statreg.errors import DataError, FitError, listing
from statreg.families.base import Family, SpreadFamily
from statreg.families.counts import Bernoulli, Binomial, NegativeBinomial
from statreg.families.links import Link
from statreg.families.proportions import Proportion
from statreg.families.tweedie import Tweedie
from statreg.frame.curve import Curve
from statreg.frame.design import Design
from statreg.frame.rows import Rows
from statreg.models.glm.curves import fit_curve
from statreg.models.glm.divergence import find_escape
from statreg.models.glm.firth import firth
from statreg.models.glm.newton import at_rest, first_step, minimise, near_edge, settle
from statreg.models.glm.predictor import Coordinates
from statreg.models.glm.problem import Batch, Problem, Spread
from statreg.models.glm.response import survey
from statreg.models.glm.rivals import best_of_rivals
from statreg.models.glm.tweedie import best_power
from statreg.numerics.arrays import Array, norms
from statreg.numerics.curvature import inverse_of, local_of, newton_step
from statreg.numerics.descent import Descent
from statreg.numerics.least_squares import Solution, solve
from statreg.numerics.triangle import Piece, triangle

# Rousseeuw and Christmann's chance that a class is misrecorded.
HIDDEN_DELTA = 0.01


class Specification(NamedTuple):
    """A glm apart from its rows. If `free`, the family's second parameter is to be estimated."""

    family: Family
    link: Link
    response: str
    method: str = "ml"
    free: bool = False
    spread: Design | None = None
    curve: Curve | None = None
    start: Array | None = None

    @property
    def joint(self) -> bool:
        """Whether the spread is fitted along with the mean."""
        return self.free and isinstance(self.family, SpreadFamily)


@dataclass(eq=False)
class Optimum:
    """The estimate, as a point of `problem`.

    `root` times its transpose is the inverse of the expected information. `whole` has the design's
    aliasing on all rows. `edge` names rows whose mean is at an end of its range.
    """

    problem: Problem
    point: Array
    root: Array
    value: float
    pearson: float
    iterations: int
    whole: Solution | None
    edge: list[str]
    spread: Solution | None = None
    theta_error: float = math.nan


def estimate(model: Specification, rows: Rows) -> Optimum:
    """Fit the model, or raise an error that says why it has no estimate."""
    summed = survey(rows, model.family, model.response)
    single = summed.binary and type(model.family) is Binomial and model.method != "hidden"
    problem = Problem(
        rows, Bernoulli() if single else model.family, model.link, summed, model.curve
    )
    if model.method == "hidden":
        share = min(max(summed.centre, HIDDEN_DELTA), 1 - HIDDEN_DELTA)
        problem.pull = 1 / (1 + HIDDEN_DELTA), share * HIDDEN_DELTA / (1 + HIDDEN_DELTA)
    found = _from_sample(model, problem)
    if found is not None:
        problem, run = found
        whole = problem.mean.solution if isinstance(problem.mean, Coordinates) else None
    else:
        problem, run, whole = _fit_mean(model, problem)
    spread = None
    if model.joint:
        problem, run, spread = _fit_spread(model, problem, run)
    elif model.free and isinstance(model.family, Tweedie):
        problem, run = best_power(problem, run.point)
    if model.method != "firth":
        run = best_of_rivals(problem, run)
    return _conclude(model, problem, run, whole, spread)


def _sample_size(problem: Problem) -> int:
    """A level has only its own rows to go by, so it needs more of them than a column does."""
    design = problem.rows.design
    levels = max(len(design.names) - design.stored_width, 0)
    return max(min(problem.n // 25, 200_000), 4000, 40 * design.stored_width + 200 * levels)


def _from_sample(model: Specification, problem: Problem) -> tuple[Problem, Descent] | None:
    """On large data, start where a sample ends.

    If the sample has full rank and a finite estimate, so has the whole. Where a spread is still
    to be fitted, the sample's mean is start enough.
    """
    count = _sample_size(problem)
    if problem.n < 4 * count or model.curve is not None or model.method == "firth":
        return None
    few = first_step(problem.changed(rows=problem.rows.sample(count)))
    assert isinstance(few.mean, Coordinates)
    if few.mean.solution.null_space.shape[1] or not few.representable:
        return None
    rough = minimise(few, few.mean.start, most=10, tolerance=1e-7)
    if rough is None or not at_rest(few, rough):
        return None
    problem = few.changed(rows=problem.rows, size=few.size * problem.n / few.n)
    if model.joint and not (problem.bounded or model.family.discrete):
        return problem, rough
    # The sample's information serves for the first step, which is then half the work.
    step = newton_step(rough.local.r, problem.slope(rough.point)[1]) * (few.n / problem.n)
    moved = rough.local.r @ step
    likely = 5 * len(step) * max(rough.local.value / few.n, problem.family.dispersion or 0.0)
    run = settle(problem, rough.point + step if moved @ moved < likely else rough.point, most=15)
    return (problem, run) if run is not None and run.converged else None


def _fit_mean(model: Specification, problem: Problem) -> tuple[Problem, Descent, Solution | None]:
    if model.start is not None:
        return *fit_curve(problem, model.start), None
    problem = first_step(problem)
    assert isinstance(problem.mean, Coordinates)
    whole, point, spent = problem.mean.solution, problem.mean.start, 0
    if not problem.representable:
        raise DataError(
            f"{model.response} is too large or too small for the {model.family.name} family's "
            "arithmetic. Change its units."
        )
    if model.method == "firth" and whole.rank:
        run = firth(problem, point)
        if run is None or not run.converged:
            raise FitError(
                f"Firth's estimates of {listing(problem.rows.design.names)} did not converge."
            )
        return problem, run, whole
    # If the link reaches every response, only an escape can keep the maximum from existing.
    (low, high), means = model.family.support, model.link.means
    reaches = model.family.closed and means[0] <= low and high <= means[1]
    for most in (30, 300):
        run = settle(problem, point, most=most)
        if run is None:
            raise FitError(
                f"Under the {model.link.name} link no coefficients give every row a mean that "
                f"suits the {model.family.name} family. Add an intercept, or use another link."
            )
        point, spent = run.point, spent + run.iterations
        if isinstance(model.family, Proportion):  # This is only a start for its own likelihood.
            return problem, run, whole
        rested = at_rest(problem, run)
        # A long run may have ended only because its information became too small to see.
        doubtful = problem.pull is None and not (rested and spent <= 12)
        escape = find_escape(problem, point) if doubtful else None
        if escape is not None:
            limit = first_step(problem.changed(mean=None, escape=escape))
            assert isinstance(limit.mean, Coordinates)
            rest = settle(limit, limit.mean.start)
            if rest is not None and (at_rest(limit, rest) or near_edge(limit, rest)):
                return limit, rest._replace(iterations=spent + rest.iterations), whole
        elif rested or (run.converged and (reaches or near_edge(problem, run))):
            return problem, run._replace(iterations=spent), whole
    # Newton's long steps can land on a plateau that the cautious ones of scoring avoid.
    again = minimise(problem, problem.mean.start, most=500, newton=False)
    if again is not None and at_rest(problem, again):
        return problem, again, whole
    raise _no_convergence(model, problem, run)


def _no_convergence(model: Specification, problem: Problem, run: Descent | None) -> FitError:
    names = problem.rows.design.names if model.curve is None else model.curve.names
    if isinstance(problem.mean, Coordinates) and run is not None:
        step = problem.mean.working(problem.split(run.local.step)[0])
        moves = np.nan_to_num(np.abs(step) / norms(problem.mean.solution.root, axis=1))
        names = tuple(names[at] for at in np.flatnonzero(moves >= 0.01 * moves.max(initial=0)))
    return FitError(
        f"The estimates of {listing(names)} did not converge: the likelihood may keep rising as "
        f"they grow. Check that the {model.link.name} link can reach the means of {model.response}."
    )


def _fit_spread(
    model: Specification, problem: Problem, run: Descent
) -> tuple[Problem, Descent, Solution | None]:
    """Newton's method on the mean and the log spread together, from a guess by moments."""
    family, design = model.family, model.spread
    assert isinstance(family, SpreadFamily)

    def moments(batch: Batch) -> Array:
        mu = model.link.inverse(problem.predictors(run.point, batch)[0])
        weights = np.ones(len(mu)) if batch.weights is None else batch.weights
        top, bottom = family.spread_moments(batch.y, mu)
        below = bottom if family.precision_weights else weights * bottom
        return np.array([np.sum(weights * top), np.sum(below * np.ones(len(mu)))])

    top, bottom = problem.reduce(moments)
    if family.discrete and not bottom > 1e-3 * math.sqrt(top):
        return problem, run, None  # No more spread than Poisson counts have: theta is infinite.
    guess = math.log(top / bottom) if top > 0 and bottom > 0 else math.inf
    exact = run.local.value <= 1e-24 * problem.size or not math.isfinite(guess)
    spread, start, solution = Spread(None, np.ones((1, 1))), np.array([guess]), None
    if design is not None and not exact:
        factor = triangle(problem.rows, lambda block: Piece(block.matrix(design), guess))
        solution = solve(factor, design.centre)
        spread, start = Spread(design, solution.root), solution.effects
    joint = problem.changed(spread=spread)
    start = np.concatenate([run.point, start])
    if not exact and design is None and problem.n >= 4 * _sample_size(problem):
        few = joint.changed(rows=problem.rows.sample(_sample_size(problem)))
        rough = minimise(few, start, most=10, tolerance=1e-7)
        start = rough.point if rough is not None and at_rest(few, rough) else start
    found = None if exact else settle(joint, start)
    if found is None or not (found.converged and _spread_at_rest(joint, found)):
        raise FitError(
            f"The {family.spread_name} did not converge. The mean may fit some rows exactly, "
            "which leaves them no spread to estimate: use fewer terms"
            + (f", or the {family.link} link." if problem.bounded else ".")
        )
    if not (family.discrete or at_rest(joint, found) or near_edge(joint, found)):
        raise _no_convergence(model, joint, found)
    return joint, found._replace(iterations=run.iterations + found.iterations), solution


def _spread_at_rest(problem: Problem, run: Descent) -> bool:
    settled = np.abs(problem.split(run.local.step)[1]).max() < 1e-2
    return bool(settled or near_edge(problem, run))


def _conclude(
    model: Specification, problem: Problem, run: Descent, whole: Solution | None, spread: Any
) -> Optimum:
    """Take the deviance and the expected information at the estimate itself."""
    point, local, theta_error, edge = run.point, run.local, math.nan, near_edge(problem, run)
    if isinstance(problem.family, NegativeBinomial) and problem.spread is not None:
        point, theta = point[:-1], float(np.exp(point[-1]))
        theta_error = float(theta / np.sqrt(local.state.information.diagonal()[-1]))
        problem = problem.changed(family=NegativeBinomial(theta), spread=None)
    sums, value, r = local.state, local.value - local.decrement, local.r
    # Under a canonical link the last step was taken with all that is needed.
    if edge or not (problem.canonical and problem.family.dispersion and model.method == "ml"):
        sums = (problem.changed(pull=None) if problem.pull else problem).sums(point, False)
        value = sums.value
        final = local_of(*sums[:3]) if len(point) else local
        if final is None:
            raise _no_convergence(model, problem, None)
        r = final.r
    problem.held = None
    value = value if problem.spread is not None else max(value, 0.0)
    root = inverse_of(r)
    return Optimum(
        problem, point, root, value, sums.pearson, run.iterations, whole, edge,
        spread, theta_error,
    )  # fmt: skip
