"""Whether classes overlap, so that a logistic likelihood has a finite maximum."""

from typing import NamedTuple

import numpy as np

from statreg.errors import FitError
from statreg.numerics.arrays import Array

_TOLERANCE = 1e-8


class Separation(NamedTuple):
    """A direction (columns by classes, the first class zero) that never hurts the likelihood.

    `strict[i, k]` says that it drives the probability of class k to zero in row i. No direction
    does so for more pairs.
    """

    direction: Array
    strict: Array

    @property
    def complete(self) -> bool:
        return bool((self.strict.sum(axis=1) == self.strict.shape[1] - 1).all())


def proves_overlap(information: Array, decrement: float, least_weight: float = 1.0) -> bool:
    """Whether a nearly converged logit fit shows that the classes overlap.

    The information is on columns made orthonormal under the weights. If the Newton step moves
    no linear predictor by as much as 1/2, the linearised probabilities stay positive and solve
    the score equations exactly, which rules out any separating direction (Stiemke's lemma).
    """
    weakest = float(np.linalg.eigvalsh(information)[0])
    return weakest > 1e-10 and decrement < 1e-3 * weakest * least_weight


def find_separation(x: Array, classes: Array, count: int) -> Separation | None:
    """Decide by linear programming; None if the classes overlap. `x` is well conditioned.

    Constraints enter only when violated, so the programme stays small however many rows there are.
    """
    from scipy.optimize import linprog

    rows, width = x.shape
    lengths = np.sqrt(np.einsum("ij,ij->i", x, x))
    x = x / np.where(lengths > 0, lengths, 1.0)[:, None]
    seen = np.eye(count)[classes]
    pending = seen == 0
    total = np.zeros((width, count))
    constraints = np.empty((0, width * (count - 1)))
    while pending.any():
        gain = (x.T @ (seen * pending.sum(axis=1, keepdims=True) - pending))[:, 1:].ravel()
        while True:
            result = linprog(
                -gain / max(np.abs(gain).max(), 1.0),
                A_ub=-constraints,
                b_ub=np.zeros(len(constraints)),
                bounds=(-1, 1),
                options={"primal_feasibility_tolerance": 1e-10, "presolve": False},
            )
            if result.x is None:
                raise FitError(f"The test for separated classes failed: {result.message}")
            direction = np.column_stack([np.zeros(width), result.x.reshape(width, count - 1)])
            scores = x @ direction
            margins = scores[np.arange(rows), classes][:, None] - scores
            violated = np.flatnonzero(margins < -_TOLERANCE / 10)
            if not len(violated):
                break
            worst = violated[np.argsort(margins.ravel()[violated])[: 100 + 5 * len(gain)]]
            row, rival = np.divmod(worst, count)
            signs = (seen[row] - np.eye(count)[rival])[:, 1:]
            added = (x[row][:, :, None] * signs[:, None, :]).reshape(len(row), -1)
            constraints = np.vstack([constraints, added])
        gained = pending & (margins > _TOLERANCE)
        if not gained.any():
            break
        pending &= ~gained
        total += direction
    strict = (seen == 0) & ~pending
    return Separation(total, strict) if strict.any() else None
