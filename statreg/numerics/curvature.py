"""Newton's step from an information matrix, plain or an arrow, be it fresh or found elsewhere."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from statreg.numerics.arrays import Array, invert_triangle, solve_upper, upper_cholesky
from statreg.numerics.arrow import Arrow, ArrowFactor
from statreg.numerics.descent import Descent, Local, descend

Information = Array | Arrow
Factor = Array | ArrowFactor

# A deviance at a point, and the gradient of the log-likelihood.
Slope = Callable[[Array], tuple[float, Array]]

# With fewer coefficients than this, fresh curvature costs less than the steps that it saves.
LEAST_COASTING = 24
_MOST_GRADIENTS = 30


class Expansion(NamedTuple):
    """A fit at its maximum, with a coefficient for each of the design's columns in each `copy`.

    Coefficients after those belong to every submodel. `valued` gives the fit as if its objective
    had another value; `floor` is as for `descend`.
    """

    point: Array
    information: Information
    slope: Slope
    floor: float
    valued: Callable[[float], Any]
    copies: int = 1


class _TooSlowError(Exception):
    """Leaves the descent loop, whose own limit counts neither failed steps nor their cost."""


def factor_of(information: Information) -> Factor | None:
    """R, whose R'R is the information; None if that is not positive definite."""
    if isinstance(information, Arrow):
        return information.factor()
    return upper_cholesky(information) if len(information) else information


def raised(information: Information, extra: Any) -> Information:
    """With a number, or one for each row, added to the diagonal."""
    if isinstance(information, Arrow):
        return information.raised(np.full(len(information), extra))
    more = np.array(information)
    more.flat[:: len(more) + 1] += extra
    return more


def keeping(information: Information, places: Array) -> Information:
    """Some rows and their columns, in rising order."""
    if isinstance(information, Arrow):
        return information.keeping(places)
    return information.take(places, axis=0).take(places, axis=1)


def extended(information: Information, across: Array, last: Array) -> Information:
    """With the further rows [across, last], and their columns."""
    if isinstance(information, Arrow):
        return information.extended(across, last)
    return np.vstack([np.hstack([information, across.T]), np.hstack([across, last])])


def exceeds(information: Information, least: float) -> bool:
    """Whether every eigenvalue is above `least`, which a factorisation shows most cheaply."""
    finite = math.isfinite(least + information.sum())
    return finite and factor_of(raised(information, -least)) is not None


def inverse_of(r: Factor) -> Array:
    """The inverse of R, which is a root of the covariance."""
    return r.inverse() if isinstance(r, ArrowFactor) else invert_triangle(r)


def _solved(r: Factor, right: Array, transposed: bool = False) -> Array:
    if isinstance(r, ArrowFactor):
        return r.solve(right, transposed)
    return solve_upper(r, right, transposed)


def newton_step(r: Factor, score: Array) -> Array:
    return _solved(r, _solved(r, score, True))


def local_of(value: float, score: Array, information: Information, r: Any = None) -> Local | None:
    """From a deviance, and the log-likelihood's gradient and negative Hessian, perhaps factored.

    An information that is not positive gets as small a ridge as makes it so.
    """
    if not math.isfinite(value + information.sum()):
        return None
    r, ridge = factor_of(information) if r is None else r, 1e-14
    while r is None:
        sizes = np.abs(information.diagonal())
        sizes = np.where(sizes > 0, sizes, max(sizes.max(), 1e-280))
        r, ridge = factor_of(raised(information, ridge * sizes)), ridge * 100
        if ridge == math.inf:
            return None
    effects = _solved(r, score, True)
    return Local(value, r, effects, _solved(r, effects), float(effects.dot(effects)), information)


def coast(
    slope: Slope, start: Array, solve: Callable[[Array], Array], tolerance: float, floor: float
) -> Descent | None:
    """Descend on gradients alone, or give None if that is slow.

    `solve` gives the step for a score under a curvature found nearby, and so decides which
    directions may move. The gradients seen on the way correct that curvature (BFGS).
    """
    seen: list[tuple[Array, Array]] = []
    pairs: list[tuple[Array, Array, float]] = []

    def objective(point: Array) -> Local | None:
        if len(seen) >= _MOST_GRADIENTS:
            raise _TooSlowError
        value, score = slope(point)
        if not math.isfinite(value + score.sum()):
            return None
        if seen:
            moved, fall = point - seen[-1][0], seen[-1][1] - score
            if (bend := float(moved.dot(fall))) > 0:
                pairs.append((moved, fall, bend))
        seen.append((point, score))
        left, shares = score, []
        for moved, fall, bend in reversed(pairs):
            shares.append(moved.dot(left) / bend)
            left = left - shares[-1] * fall
        step = solve(left)
        for (moved, fall, bend), share in zip(pairs, reversed(shares), strict=True):
            step = step + (share - fall.dot(step) / bend) * moved
        return Local(value, score[:0], score, step, abs(float(score.dot(step))))

    try:
        run = descend(objective, start, tolerance=tolerance, floor=floor)
    except _TooSlowError:
        return None
    if run is None or not run.converged:
        return None
    run.local.value -= run.local.decrement  # What the last step, taken on trust, gains.
    return run


def stepper(r: Factor, scale: float = 1.0) -> Callable[[Array], Array]:
    """`solve` for `coast`, where the information is `scale` times R'R."""
    return lambda score: newton_step(r, score / scale)
