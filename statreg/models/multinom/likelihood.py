"""The multinomial logit's likelihood, and Newton's method on it."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack

from statreg.errors import FitError
from statreg.frame.rows import Block, Rows
from statreg.models.multinom.scores import LinearScores, Scores
from statreg.numerics.arrays import Array
from statreg.numerics.descent import Descent, Local, descend
from statreg.numerics.triangle import add_each


def with_reference(scores: Array, reference: int) -> Array:
    """From a row for each class but the reference, a row for each class."""
    every = np.zeros((len(scores) + 1, scores.shape[1]))
    every[:reference], every[reference + 1 :] = scores[:reference], scores[reference:]
    return every


def probabilities(scores: Array, reference: int) -> tuple[Array, Array]:
    """Every class's probability, and its logarithm."""
    logs = with_reference(scores, reference)
    logs -= np.maximum.reduce(logs)
    shares = np.exp(logs)
    total = np.add.reduce(shares)
    shares /= total
    logs -= np.log(total)
    return shares, logs


def class_targets(count: int, delta: float = 1.0) -> Array:
    """What a row of each class (a column) counts for in every class."""
    targets = np.full((count, count), (1 - delta) / (count - 1))
    targets.flat[:: count + 1] = delta
    return targets


@dataclass(frozen=True, eq=False)
class Logit:
    """The deviance as a function of the coefficients of `form`, class by class.

    `targets` are indicators under maximum likelihood, and a little of every class in the hidden
    logistic model. `unit` is the least weight of a row.
    """

    form: Scores
    targets: Array
    reference: int
    unit: float

    @functools.cached_property
    def others(self) -> Any:
        """What indexes the classes but the reference."""
        places = np.arange(len(self.targets))
        return places[places != self.reference] if self.reference else slice(1, None)

    @property
    def size(self) -> int:
        return self.form.width * (len(self.targets) - 1)

    def errors(self, block: Block, scores: Array) -> tuple[float, Array, Array]:
        """The deviance, then the weighted residuals and the probabilities of the other classes."""
        shares, logs = probabilities(scores, self.reference)
        targets, shares = self.targets.take(block.y, axis=1), shares[self.others]
        errors = targets[self.others] - shares
        if block.weights is not None:
            targets *= block.weights
            errors *= block.weights
        return -2 * float(np.vdot(targets, logs)), errors, shares

    def local(self, rows: Rows, point: Array, held: Array | None = None) -> Local | None:
        """The objective near a point. With an information matrix `held`, far cheaper."""
        width, size = self.form.width, self.size
        coef = point.reshape(-1, width)

        def sums(block: Block) -> tuple[Any, ...]:
            scores, z, bent, signs = self.form.tangent(block, coef)
            deviance, errors, shares = self.errors(block, scores)
            score = z @ errors[:, :, None]
            if held is not None:
                return deviance, score
            if block.weights is not None:
                z = z * np.sqrt(block.weights)
            spread = shares[:, None] * z
            flat = spread.reshape(size, block.n)
            outer = flat @ flat.T
            # Taking these blocks as a difference would drown them where a probability is near 1.
            spread *= 1 - shares[:, None]
            own = (spread @ z.swapaxes(-1, -2)).reshape(-1, width, width)
            if bent is not None and signs is not None:
                pulls = (2 * signs[:, None] * errors)[:, None] * bent
                own[:, -len(bent) :, -len(bent) :] -= pulls @ bent.T
            return deviance, score, outer, own

        deviance, score, *second = rows.reduce(sums, add_each)
        if held is not None:
            return Local.from_information(deviance, score.ravel(), held)
        information = -second[0]
        for start, own in zip(range(0, size, width), second[1], strict=True):
            information[start : start + width, start : start + width] = own
        if not isinstance(self.form, LinearScores):
            information = _made_positive(information)
        return Local.from_information(deviance, score.ravel(), information)

    def descend(
        self,
        rows: Rows,
        start: Array,
        iterations: int,
        tolerance: float = 1e-10,
        held: Array | None = None,
    ) -> Descent:
        run = descend(
            lambda point: self.local(rows, point, held),
            start,
            tolerance=tolerance,
            floor=self.unit,
            most_iterations=iterations,
        )
        if run is None:
            raise FitError("The likelihood overflows. Rescale the weights or the predictors.")
        return run

    def start(self, rows: Rows) -> Array:
        """Zero or, for large data, a point near the estimate from a sample's curvature."""
        zero, count = np.zeros(self.size), max(4000, 100 * self.size)
        if rows.n <= 5 * count:
            return zero
        sample = rows.sample(count)
        rough = self.descend(sample, zero, 12, 1e-3)
        share = sample.n / rows.n
        # A sample can be separated although the whole is not; its estimate is then no guide.
        if not rough.converged or np.linalg.eigvalsh(rough.local.state)[0] < 1e-4 * share:
            return zero
        return self.descend(rows, rough.point, 3, 1e-3, rough.local.state / share).point


def _made_positive(information: Array) -> Array:
    """Away from a maximum the curvature can have either sign; its size still scales a step."""
    if not np.isfinite(information).all() or not lapack.dpotrf(information)[1]:
        return information
    values, vectors = np.linalg.eigh(information)
    return np.asarray((vectors * np.abs(values)) @ vectors.T)
