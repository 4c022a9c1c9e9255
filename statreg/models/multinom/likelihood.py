"""The multinomial logit's likelihood, and Newton's method on it."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack

from statreg.errors import FitError
from statreg.frame.rows import Block, Rows
from statreg.models.multinom.basis import Whitening
from statreg.models.multinom.scores import LinearScores, Scores
from statreg.numerics.arrays import Array
from statreg.numerics.descent import Descent, Local, Steps, descend, halving
from statreg.numerics.matrix import CrossProducts
from statreg.numerics.separation import exceeds
from statreg.numerics.triangle import add_each

_RUN = 2048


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

    def local(self, rows: Rows, point: Array) -> Local | None:
        """The objective near a point."""
        if isinstance(self.form, LinearScores) and self.form.whiten is not None:
            return self._in_design(rows, point, self.form.whiten)
        coef = point.reshape(-1, self.form.width)

        def sums(block: Block) -> tuple[Any, ...]:
            scores, z, bent, signs = self.form.tangent(block, coef)
            deviance, errors, shares = self.errors(block, scores)
            score = z @ errors[:, :, None]
            blocks = _information(z if block.weights is None else z * block.weights**0.5, shares)
            if bent is not None and signs is not None:
                for place, pull in enumerate(2 * signs[:, None] * errors):
                    blocks[place, place, -len(bent) :, -len(bent) :] -= (pull * bent) @ bent.T
            return deviance, score, blocks

        deviance, score, blocks = rows.reduce(sums, add_each)
        information = blocks.swapaxes(1, 2).reshape(self.size, self.size)
        if not isinstance(self.form, LinearScores):
            information = _made_positive(information)
        return Local.from_information(deviance, score.ravel(), information)

    def borrowing(self, rows: Rows, point: Array, information: Array) -> Local | None:
        """As `local`, but far cheaper: the curvature is one found elsewhere. For linear scores."""
        deviance, score, _ = self._design_sums(rows, point, ())
        return Local.from_information(deviance, score, information)

    def _in_design(self, rows: Rows, point: Array, whiten: Whitening) -> Local | None:
        """`local` from the products of the design's own columns, which keep their sparsity."""
        count, width = len(self.targets) - 1, self.form.width
        pairs = list(itertools.combinations_with_replacement(range(count), 2))
        deviance, score, products = self._design_sums(rows, point, pairs)
        blocks = np.empty((count, width, count, width))
        for (one, other), product in zip(pairs, products, strict=True):
            block = whiten(product.square())
            blocks[one, :, other] = blocks[other, :, one] = block if one == other else -block
        return Local.from_information(deviance, score, blocks.reshape(self.size, self.size))

    def _design_sums(
        self, rows: Rows, point: Array, pairs: Sequence[tuple[int, int]]
    ) -> tuple[float, Array, list[CrossProducts]]:
        """The deviance, the score, and the size of the information for some pairs of classes."""
        root = self.form.basis.root
        working = root @ point.reshape(-1, self.form.width).T

        def sums(block: Block) -> tuple[Any, ...]:
            x = self.form.columns.matrix(block)
            deviance, errors, shares = self.errors(block, x.times(working).T)
            weighted = shares if block.weights is None or not pairs else shares * block.weights
            products = (
                x.cross_products(0.0, weighted[i] * (1 - shares[i] if i == j else shares[j]))
                for i, j in pairs
            )
            return deviance, np.array([x.transposed_times(one) for one in errors]), *products

        deviance, score, *products = rows.reduce(sums, add_each)
        return deviance, (score @ root).ravel(), products

    def descend(
        self, rows: Rows, start: Array, iterations: int, tolerance: float = 1e-9
    ) -> Descent:
        """Newton's method."""
        objective = functools.partial(self.local, rows)
        plain = self.targets[0, 0] == 1 and isinstance(self.form, LinearScores)
        steps: Steps = halving if plain else _Ridged()
        run = descend(
            objective,
            start,
            steps,
            tolerance=tolerance,
            floor=self.unit,
            most_iterations=iterations,
        )
        if run is None:
            raise FitError("The likelihood overflows. Rescale the weights or the predictors.")
        return run

    def start(self, rows: Rows) -> Array:
        """Zero or, for large data, all but the estimate, reached with a sample's curvature."""
        zero, count = np.zeros(self.size), max(3000, 40 * self.size)
        if rows.n <= 5 * count:
            return zero
        sample = rows.sample(count)
        rough = self.descend(sample, zero, 12, 1e-2)
        # A sample can be separated although the whole is not; its estimate is then no guide.
        if not rough.converged or not exceeds(rough.local.state, 1e-4 * sample.n / rows.n):
            return zero
        # One step on all the rows removes most of the sample's error. The curvature is then
        # taken on more of them, so that each further step gains over a digit.
        near = self.borrowing(rows, rough.point, rough.local.state * (rows.n / sample.n))
        if near is None:
            return zero
        point, sample = rough.point + near.step, rows.sample(min(rows.n // 5, 12 * count))
        local = self.local(sample, point)
        if local is None:
            return zero
        information = local.state * (rows.n / sample.n)
        objective = functools.partial(self.borrowing, rows, information=information)
        run = descend(objective, point, tolerance=5e-11, most_iterations=12)
        return run.point if run is not None and run.local.value <= near.value else rough.point


class _Ridged:
    """Newton steps, with a ridge added to the information until they help.

    Where a probability is far below its target the curvature vanishes, and the plain step is huge
    in that one direction. Halving it would stall all the others.
    """

    def __init__(self) -> None:
        self.ridge = 0.0

    def __call__(self, point: Array, local: Local) -> Iterator[Array]:
        self.ridge = self.ridge / 4 if self.ridge > 1e-7 else 0.0
        if not self.ridge:
            yield local.step
            yield local.step / 2
            self.ridge = 1e-5
        score, identity = local.effects @ local.r, np.eye(len(point))
        while self.ridge < 1e8:
            yield lapack.dposv(local.state + self.ridge * identity, score)[1]
            self.ridge *= 8


def _information(z: Array, shares: Array) -> Array:
    """A block for each pair of classes. Rows go in runs short enough to stay in cache."""
    count, width = len(shares), z.shape[-2]
    blocks = np.zeros((count, count, width, width))
    for start in range(0, z.shape[-1], _RUN):
        some, share = z[..., start : start + _RUN], shares[:, None, start : start + _RUN]
        spread = share * some
        for place in range(1, count):
            blocks[place, :place] -= spread[place] @ spread[:place].swapaxes(1, 2)
        # Taking these blocks as a difference would drown them where a probability is near 1.
        spread *= 1 - share
        blocks.reshape(-1, width, width)[:: count + 1] += spread @ some.swapaxes(-1, -2)
    for place in range(1, count):
        blocks[:place, place] = blocks[place, :place].swapaxes(1, 2)
    return blocks


def _made_positive(information: Array) -> Array:
    """Away from a maximum the curvature can have either sign; its size still scales a step."""
    if not np.isfinite(information).all() or not lapack.dpotrf(information)[1]:
        return information
    values, vectors = np.linalg.eigh(information)
    return np.asarray((vectors * np.abs(values)) @ vectors.T)
