"""Each term's part of a linear predictor."""

import numpy as np

from statreg.frame.rows import Rows
from statreg.numerics.arrays import Array


def term_shares(rows: Rows, coef: Array) -> Array:
    """What takes the model matrix to a column for each term; with an intercept, of mean zero.

    `coef` are in the design's working coordinates.
    """
    design = rows.design
    shares = np.zeros((len(design.names), len(design.columns)))
    for share, columns in zip(shares.T, design.columns, strict=True):
        share[columns] = coef[columns]
    if design.terms.intercept:
        sums = rows.reduce(lambda block: block.matrix().transposed_times(np.ones(block.n)))
        shares[0] = -sums @ shares / rows.n
    return shares
