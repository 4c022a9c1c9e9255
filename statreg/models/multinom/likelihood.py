"""The multinomial logit's likelihood, and Newton's method on it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from statreg.frame.rows import Block, Rows
from statreg.numerics.arrays import Array
from statreg.numerics.descent import Descent, Local, descend
from statreg.numerics.triangle import add_each


def log_probabilities(scores: Array) -> Array:
    """From the scores of all classes but the first, a row for each class."""
    shifted = np.zeros((len(scores) + 1, scores.shape[1]))
    shifted[1:] = scores
    shifted -= shifted.max(axis=0)
    shifted -= np.log(np.exp(shifted).sum(axis=0))
    return shifted


@dataclass(frozen=True)
class Logit:
    """The deviance as a function of coefficients on orthonormal columns, class by class.

    `targets[:, k]` is what a row of class k counts for in each class: an indicator under maximum
    likelihood, and a little of every class in the hidden logistic model.
    """

    columns: Callable[[Block], Array]
    width: int
    targets: Array

    def local(self, rows: Rows, point: Array) -> Local | None:
        coef = point.reshape(-1, self.width)
        size = len(point)

        def sums(block: Block) -> tuple[float, Array, Array, Array]:
            z = self.columns(block).T
            logs = log_probabilities(coef @ z)
            targets, shares = self.targets.take(block.y, axis=1), np.exp(logs[1:])
            errors = targets[1:] - shares
            if block.weights is not None:
                roots = np.sqrt(block.weights)
                targets, errors, z = targets * block.weights, errors * roots, z * roots
            spread = (shares[:, None] * z).reshape(size, block.n)
            return -2 * float(np.vdot(targets, logs)), errors @ z.T, spread @ spread.T, spread @ z.T

        deviance, score, outer, own = rows.reduce(sums, add_each)
        information = -outer
        for start in range(0, size, self.width):
            span = slice(start, start + self.width)
            information[span, span] += own[span]
        return Local.from_information(deviance, score.ravel(), information)

    def maximise(self, rows: Rows, unit: float, tolerance: float = 1e-9) -> Descent:
        """Newton's method, started on a sample if the data are large. `unit` is a row's weight."""
        size = self.width * (len(self.targets) - 1)
        start, sample = np.zeros(size), max(4000, 100 * size)
        if rows.n > 5 * sample:
            rough = self.maximise(rows.sample(sample), unit, 1e-3)
            # A sample can be separated although the whole is not; its estimate is then no guide.
            start = rough.point if rough.converged and rough.iterations <= 8 else start
        run = descend(
            lambda point: self.local(rows, point),
            start,
            tolerance=tolerance,
            floor=unit,
            most_iterations=60,
        )
        assert run is not None
        return run
