"""What a least-squares solution tells of its design's columns."""

import numpy as np

from statreg.numerics.arrays import Array, norms
from statreg.numerics.least_squares import Solution

# Cross-products of columns with this much variance inflation still give ten digits.
_MOST_INFLATION = 1e6


def suits_cross_products(solution: Solution) -> bool:
    """Whether the kept columns' cross-products, under moderate weights, are accurate enough."""
    lengths = norms(solution.r, axis=0)
    if not 1e-100 < lengths.min(initial=1) <= lengths.max(initial=1) < 1e100:
        return False
    inflation = (norms(solution.root, axis=1)[solution.kept] * lengths).max(initial=0) ** 2
    return bool(inflation < _MOST_INFLATION)


def free_directions(narrow: Solution, whole: Solution) -> Array:
    """The directions that some of the rows leave free, beyond those that all the rows do."""
    aliased = np.setdiff1d(np.arange(len(whole.coef)), narrow.kept)
    return narrow.null_space[:, np.isin(aliased, whole.kept)]
