"""From whatever starts were given to an optimum that can be trusted, or to an error."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from statreg.errors import DataError
from statreg.frame.rows import Block
from statreg.models.nls import diagnose
from statreg.models.nls.breaks.settle import explore, settle
from statreg.models.nls.groups import descend_each
from statreg.models.nls.plane import tangent_plane, tangled
from statreg.models.nls.search import MANY, as_good, candidates, on_all_rows
from statreg.models.nls.solver import Problem, Run, is_regular, is_wide
from statreg.models.nls.variance import Variance
from statreg.numerics.arrays import Array
from statreg.numerics.least_squares import Solution

_LONG_WAY = 25  # Iterations after which a start counts as far off.


class Outcome(NamedTuple):
    """A run, with its tangent plane and the coefficients which that cannot tell apart."""

    run: Run
    plane: Solution
    tangled: list[int]
    has_pole: bool = False

    @property
    def sound(self) -> bool:
        return self.run.converged and not self.tangled


class Optimum(NamedTuple):
    """The fit and how it was reached.

    `origin` is "start", "search", or else why the start was abandoned: it "failed", or led to a
    "worse" optimum. `rivals` are other outcomes that fit about as well.
    """

    outcome: Outcome
    origin: str
    rivals: tuple[Outcome, ...] = ()
    variance: Variance | None = None


def _outcome(problem: Problem, start: Array, careful: bool = False) -> Outcome | None:
    run = settle(problem, start, careful)
    return None if run is None else _judged(problem, run)


def _explored(problem: Problem, outcome: Outcome, given: dict[str, float]) -> Outcome:
    """The best of all the cells of a curve with breaks, or this one if none is better."""
    run = explore(problem, outcome.run, given)
    return outcome if run is outcome.run else _judged(problem, run)


def _judged(problem: Problem, run: Run) -> Outcome:
    run = run if run.converged else problem.doubted(run)
    plane = tangent_plane(run.local.state, run.loose)
    if is_regular(run):
        return Outcome(run, plane, [])
    most = 1e8 if problem.curve.function.functions else 1e10  # Differences are less exact.
    return Outcome(run, plane, tangled(plane, most, run.loose))


def find_optimum(
    problem: Problem, start: Array, columns: Sequence[str], variance: Variance | None, again: bool
) -> Optimum:
    """`start` is NaN where none was given. If `again`, it is an estimate from similar rows."""
    curve, rows = problem.curve, problem.rows
    extra = 0 if variance is None else len(variance.names) + 1
    if rows.n < len(curve.names) + extra:
        more = f" and {extra} more for the variance" if extra else ""
        raise DataError(
            f"Too few rows: there are {rows.n}, for {len(curve.names)} parameters{more}."
        )
    found = _least_squares(problem, start, again)
    names = curve.names
    if variance is not None and not (found.outcome.tangled and found.outcome.run.converged):
        found = _with_variance(problem, found, variance)
        names = (*names, *variance.names, "log sigma")
    if not found.outcome.sound:
        run, _, places, _ = found.outcome
        raise diagnose.no_optimum(
            problem.varied(variance=found.variance), names, run, places, columns
        )
    return found


def _least_squares(problem: Problem, start: Array, again: bool) -> Optimum:
    curve, rows = problem.curve, problem.rows
    complete, direct = not math.isnan(start.sum()), None
    if complete:
        apart = is_wide(curve) and not again
        moved = descend_each(curve, rows, problem.limits(len(start)), start) if apart else start
        direct = _outcome(problem, moved)
        if direct is None and not again:
            raise diagnose.undefined_at(curve, rows, start, given=True)
        if direct is not None and direct.sound and (again or _was_near(problem, direct.run)):
            return Optimum(_explored(problem, direct, {}) if again else direct, "start")
    given = curve.typical(start)
    if given and not complete:
        diagnose.check_partial_start(curve, rows, start, given)
    outcomes = _searched(problem, given, trusted=not complete)
    if curve.levels and given and not complete and outcomes:
        mixed = _outcome(problem, np.where(np.isnan(start), outcomes[0].run.coef, start))
        outcomes = [*filter(None, [mixed]), *outcomes]
    origin = "search"
    if given and not complete and not (outcomes and _choose(problem, outcomes).sound):
        outcomes, origin = outcomes + _searched(problem, given, trusted=False), "failed"
    if not outcomes:
        if direct is None:
            raise diagnose.undefined_at(curve, rows, np.where(np.isnan(start), 1.0, start), False)
        return Optimum(direct, "start")
    if curve.function.has_breaks:
        least = min([*outcomes, *filter(None, [direct])], key=lambda one: one.run.value)
        outcomes = [_explored(problem, least, given), *outcomes]
    best = _choose(problem, outcomes)
    if direct is not None:
        if direct.sound and not (best.sound and _below(problem, best, direct)):
            best, origin = direct, "start"
        elif direct.sound:
            outcomes, origin = [*outcomes, direct], "worse"
        elif best.sound and not _below(problem, direct, best, _slack(problem, jointly=True)):
            origin = "failed"
        else:
            best = best if _below(problem, best, direct) else direct
    return Optimum(best, origin, _rivals(problem, best, outcomes))


def _was_near(problem: Problem, run: Run) -> bool:
    """Whether a start was good enough for its optimum to be taken as the one that was meant."""
    function = problem.curve.function
    if len(function.parameters) - len(function.linear) > MANY and not function.has_breaks:
        return True  # Random draws would not do better.
    return (
        not function.has_breaks
        and run.iterations <= _LONG_WAY
        and run.first <= 0.9 * problem.squares[1]
    )


def _slack(problem: Problem, jointly: bool = False) -> float:
    count = len(problem.curve.names)
    return as_good(problem.rows.n - count, count if jointly else 1)


def _below(problem: Problem, one: Outcome, other: Outcome, factor: float = 1 + 1e-7) -> bool:
    """Whether one sum of squares is less than another by a factor, and by more than rounding."""
    return one.run.value * factor + 1e-24 * problem.squares[0] < other.run.value


def _searched(problem: Problem, given: dict[str, float], trusted: bool) -> list[Outcome]:
    """The search's plausible candidates, each taken to its optimum on all the rows."""
    curve, rows = problem.curve, problem.rows
    found = candidates(curve, rows, given, problem.limits(len(curve.names)), trusted)
    outcomes: list[Outcome] = []
    for place, candidate in enumerate(found):
        settled = any(one.sound for one in outcomes)
        enough = 2 if rows.n > 20_000 or curve.levels else 5
        if outcomes and (not candidate.plausible or (settled and place >= enough)):
            break
        outcome = _outcome(problem, candidate.coef, careful=True)
        if outcome is not None:
            outcomes.append(outcome._replace(has_pole=candidate.has_pole))
    if outcomes and not (any(one.sound for one in outcomes) or curve.levels):
        start = on_all_rows(curve, rows, problem.limits(len(curve.names)), found[0].coef)
        outcomes += filter(None, [_outcome(problem, start, careful=True)])
    if found and not outcomes and not (trusted and given):
        raise diagnose.undefined_at(curve, rows, found[0].coef, given=False)
    return outcomes


def _choose(problem: Problem, outcomes: list[Outcome]) -> Outcome:
    """The least, unless it is no fit or has a pole, and one that is about as good is neither."""
    least = min(outcomes, key=lambda one: one.run.value)
    for poles in (False, True):
        fits = [one for one in outcomes if one.sound and one.has_pole == poles]
        best = min(fits, key=lambda one: one.run.value, default=None)
        if best and not _below(problem, least, best, _slack(problem, jointly=True)):
            return next(one for one in fits if not _below(problem, best, one, 1 + 1e-9))
    return least


def _rivals(problem: Problem, best: Outcome, outcomes: list[Outcome]) -> tuple[Outcome, ...]:
    """The best outcome that fits as well or better, yet lies beyond the standard errors."""
    if not best.sound:
        return ()
    variance = best.run.value / max(problem.rows.n - best.plane.rank, 1)
    for other in sorted(outcomes, key=lambda one: one.run.value):
        better = _below(problem, other, best)
        close = _below(problem, best, other) and not _below(problem, best, other, _slack(problem))
        shift = best.plane.r @ (other.run.coef - best.run.coef)[best.plane.kept]
        if (
            better or (close and other.sound and not other.has_pole)
        ) and shift @ shift > 4 * variance:
            return (other,)
    return ()


def _with_variance(problem: Problem, plain: Optimum, variance: Variance) -> Optimum:
    """Go on from least squares to the joint maximum of the likelihood."""
    curve, rows, run = problem.curve, problem.rows, plain.outcome.run
    if not run.value > 1e-24 * problem.squares[0]:
        raise DataError("The curve fits exactly, so there is no variance to model.")
    variance = variance.centred(curve, run.coef, rows)
    joint = problem.varied(variance=variance)
    rest = np.append(np.zeros(len(variance.names)), math.log(run.value / rows.n) / 2)
    found = [_outcome(joint, np.append(run.coef, rest), careful=True)]
    # Least squares heeds only the noisiest rows, so it may have led to the wrong curve.
    if found[0] is None or not found[0].sound or not plain.outcome.sound or plain.origin != "start":
        sample = rows.sample(4000)
        block: Block = sample.block()
        delta = rest[:-1] if found[0] is None else found[0].run.coef[len(run.coef) : -1]
        weights = variance.weights(delta, block.y, block)
        weights = np.clip(weights, *np.nanquantile(weights[np.isfinite(weights)], [0.05, 0.95]))
        limits = problem.limits(len(run.coef))
        for candidate in candidates(curve, replace(sample, weights=weights), {}, limits)[:1]:
            log_sigma = math.log(candidate.rss / min(sample.n, 4000) + 1e-300) / 2
            found.append(_outcome(joint, np.r_[candidate.coef, delta, log_sigma], careful=True))
    outcomes = list(filter(None, found))
    if not outcomes:
        raise diagnose.undefined_at(curve, rows, run.coef, given=False)
    best = min(outcomes, key=lambda one: (not one.sound, one.run.value - 1e-6 * (one is found[0])))
    explored = _explored(joint, best, {})
    return Optimum(explored if explored.sound else best, plain.origin, (), variance)
