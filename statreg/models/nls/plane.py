"""The tangent plane at an estimate, and the coefficients that it cannot tell apart."""

from typing import Any

import numpy as np

from statreg.numerics.arrays import norms
from statreg.numerics.least_squares import Solution, solve
from statreg.numerics.sparse_squares import solve_gram
from statreg.numerics.triangle import Triangle


def tangent_plane(state: Any, loose: tuple[int, ...] = ()) -> Solution:
    """Least squares on the Jacobian that `solver.factorise` summed up, less `loose` columns."""
    if not isinstance(state, Triangle):
        return solve_gram(state, loose)
    if not loose:
        return solve(state)
    r = state.r.copy()
    r[:, list(loose)] = 0.0
    return solve(r)


def tangled(solution: Solution, most: float, loose: tuple[int, ...] = ()) -> list[int]:
    """The coefficients that are aliased, or whose standard errors are inflated `most` times."""
    if solution.rank < len(solution.coef):
        involved = np.flatnonzero(solution.null_space.any(axis=1)).tolist()
        return [place for place in involved if place not in loose]
    inflation = norms(solution.root, axis=1) * norms(solution.r, axis=0)
    found: list[int] = (inflation > most).nonzero()[0].tolist()
    return found
