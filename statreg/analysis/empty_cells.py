"""Separation that is due only to levels of a wide factor in which some class never occurs.

The linear programme would take the cube of the levels to find it.
"""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from statreg.analysis.classifier import column_terms
from statreg.analysis.overlap import Overlap
from statreg.frame.rows import Block, Rows
from statreg.numerics.arrays import Array, upper_factor
from statreg.numerics.least_squares import solve
from statreg.numerics.separation import find_separation

_MOST_LEVELS = 100


def by_empty_cells(
    rows: Rows, counts: Callable[[Block], Array], classes: Sequence[str]
) -> Overlap | None:
    """The diagnosis, if there are such levels and nothing else separates; else None.

    `counts` has a row for each class. If the classes overlap in some of the levels that have them
    all, and those determine the other coefficients, then only the levels' own can diverge.
    """
    indicators = rows.design.indicators
    if indicators is None:
        return None

    def tally(block: Block) -> Array:
        x = block.matrix()
        return np.array([x.by_code(one > 0) for one in counts(block)])

    tallies = rows.reduce(tally)
    present, sizes = tallies > 0, tallies.sum(axis=0)
    full: Array = present.min(axis=0)
    # Without an intercept, the rows that have no indicator have no coefficient of their own.
    if full[sizes > 0].all() or not full.any() or (sizes[-1] and not indicators.after_intercept):
        return None
    chosen = np.argsort(-sizes * full, kind="stable")[: min(full.sum(), _MOST_LEVELS)]
    frame = rows.in_memory()
    codes = frame.collect(lambda block: block.matrix().codes)
    some = frame.take(np.flatnonzero(np.isin(codes, chosen))).block()
    x, (seen, row) = some.matrix(), counts(some).nonzero()
    columns = np.hstack([x.codes[:, None] == chosen, x.dense[:, indicators.after_intercept :]])[row]
    if solve(upper_factor(np.pad(columns, ((0, 0), (0, 1))))).rank < columns.shape[1]:
        return None
    if find_separation(columns, seen, len(classes), directed=False) is not None:
        return None
    pairs = itertools.combinations(range(len(classes)), 2)
    return Overlap(
        "quasi-complete",
        (),
        tuple((classes[i], classes[j]) for i, j in pairs if (present[i] != present[j]).any()),
        (column_terms(rows.design)[indicators.start],),
        int(sizes[present.sum(axis=0) == 1].sum()),
    )
