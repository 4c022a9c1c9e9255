"""A search for a higher maximum, where a small sample's likelihood may have several."""

import numpy as np

from statreg.models.glm.newton import at_rest, settle
from statreg.models.glm.predictor import Coordinates
from statreg.models.glm.problem import Problem
from statreg.numerics.curvature import factor_of, inverse_of
from statreg.numerics.descent import Descent

_MOST_NUMBERS = 20_000  # In the design. The likelihood of more rows is close to quadratic.
_NOTABLE = 0.2  # The logarithm of a ratio of observed to expected information.
_LEAP = 8  # Standard errors.


def best_of_rivals(problem: Problem, run: Descent) -> Descent:
    """Start again far along the three directions in which the curvature is least as expected."""
    point, best = run.point, run
    searchable = isinstance(problem.mean, Coordinates) and problem.escape is None
    if not (searchable and 0 < problem.n * len(point) <= _MOST_NUMBERS):
        return run
    if problem.concave_at(point):
        return run
    expected, observed = problem.sums(point, False), problem.sums(point, True).information
    r = factor_of(expected.information)
    if r is None or not np.isfinite(observed.sum()):
        return run
    root = inverse_of(r)
    ratios, directions = np.linalg.eigh(root.T @ (observed @ root))
    surprises = np.abs(np.log(np.maximum(ratios, 1e-9)))
    if not surprises.max() > _NOTABLE:
        return run
    dispersion = 1.0 if problem.spread else problem.family.dispersion
    dispersion = dispersion or expected.pearson / max(problem.n - len(point), 1)
    for direction in directions.T[np.argsort(-surprises)[:3]]:
        for leap in (-_LEAP, _LEAP):
            rival = settle(problem, point + root @ direction * leap * dispersion**0.5, most=60)
            higher = rival and rival.local.value < best.local.value - 1e-6 * dispersion
            if rival is not None and higher and at_rest(problem, rival):
                best = rival
    return best
