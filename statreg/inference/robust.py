"""Sandwich covariances, which hold when the variance is not as modelled or rows are clustered."""

import numpy as np

from statreg.errors import DataError, StatregError, check_memory
from statreg.frame.rows import Block, Rows
from statreg.inference.influence import Deletion, Linearisation
from statreg.numerics.arrays import Array, upper_factor
from statreg.numerics.matrix import Matrix
from statreg.numerics.triangle import Piece, triangle

KINDS = ("HC0", "HC1", "HC2", "HC3")


def sandwich_root(model: Linearisation, rows: Rows, kind: str, clusters: Array | None) -> Array:
    """The root of the covariance. `clusters` has a code from 0 for each row."""
    if clusters is not None and kind not in ("HC0", "HC1"):
        raise StatregError("With cluster= the type is 'HC0' or 'HC1'.")

    def pushes(block: Block) -> tuple[Matrix, Array]:
        """Each row's score is its row of the Jacobian times a number."""
        if kind in ("HC2", "HC3"):
            measures = Deletion(model, block)
            if np.isnan(measures.slack).any():
                raise DataError(
                    f"Row {block.row_name(int(measures.hat.argmax()))} has leverage 1, for which "
                    f"{kind} is undefined. Use 'HC1'."
                )
            jacobian, weights, push, _ = measures.tangent
            push = push / (measures.slack if kind == "HC3" else np.sqrt(measures.slack))
        else:
            jacobian, weights, push, _ = model.tangent(block)
        return jacobian, push if weights is None else push * np.sqrt(weights)

    def piece(block: Block) -> Piece:
        jacobian, push = pushes(block)
        return Piece(jacobian, 0.0, push * push)

    if clusters is None:
        scores = triangle(rows, piece, response=False).r[: len(model.root), :-1]
        correction = rows.n / model.df_residual if kind == "HC1" else 1
    else:
        count = int(clusters.max()) + 1
        if count < 2:
            raise DataError("cluster= needs at least two clusters.")
        check_memory(3 * count * len(model.root), "The scores of so many clusters")
        scores = np.zeros((count, len(model.root)))
        for block in rows.in_memory().blocks():
            jacobian, push = pushes(block)
            jacobian.add_by_group(scores, clusters[block.rows], push)
        correction = (rows.n - 1) / model.df_residual if kind == "HC1" else 1
        correction *= count / (count - 1)
    whitened = scores @ model.root
    if len(whitened) > model.rank:
        whitened = upper_factor(whitened)
    root = np.zeros_like(model.reported_root)
    root[:, : len(whitened)] = model.reported_root @ (whitened.T * np.sqrt(correction))
    return root
