"""Sandwich covariances, which hold when the variance is not as modelled or rows are clustered."""

import numpy as np

from statreg.errors import DataError, StatregError
from statreg.frame.rows import Block, Rows
from statreg.inference.influence import Deletion, Linearisation
from statreg.numerics.arrays import Array, covariance_root

KINDS = ("HC0", "HC1", "HC2", "HC3")


def sandwich_root(model: Linearisation, rows: Rows, kind: str, clusters: Array | None) -> Array:
    """The root of the covariance. `clusters` has a code from 0 for each row."""
    if clusters is not None and kind not in ("HC0", "HC1"):
        raise StatregError("With cluster= the type is 'HC0' or 'HC1'.")

    def scores(block: Block) -> Array:
        measures = Deletion(model, block)
        jacobian, weights, push, _ = measures.tangent
        if kind in ("HC2", "HC3"):
            if np.isnan(measures.slack).any():
                raise DataError(
                    f"Row {block.row_name(int(measures.hat.argmax()))} has leverage 1, for which "
                    f"{kind} is undefined. Use 'HC1'."
                )
            push = push / (measures.slack if kind == "HC3" else np.sqrt(measures.slack))
        whitened: Array = jacobian.times(model.root)
        whitened *= (push if weights is None else push * np.sqrt(weights))[:, None]
        return whitened

    def squares(block: Block) -> Array:
        each = scores(block)
        return each.T @ each

    if clusters is None:
        meat = rows.reduce(squares) * (rows.n / model.df_residual if kind == "HC1" else 1)
    else:
        each = rows.in_memory().collect(scores)
        sums = np.array([np.bincount(clusters, column) for column in each.T])
        count = sums.shape[1]
        if count < 2:
            raise DataError("cluster= needs at least two clusters.")
        correction = (rows.n - 1) / model.df_residual if kind == "HC1" else 1
        meat = sums @ sums.T * (correction * count / (count - 1))
    root: Array = model.reported_root @ covariance_root(meat)
    return root
