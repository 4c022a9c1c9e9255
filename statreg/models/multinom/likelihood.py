"""The multinomial logit's likelihood, and Newton's method on it."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from statreg.errors import FitError
from statreg.frame.held import FOR_A_FIT, hold, reduce_held
from statreg.frame.rows import Block, Rows
from statreg.models.multinom.scores import LinearScores, Scores
from statreg.numerics.arrays import Array
from statreg.numerics.arrow import Arrow
from statreg.numerics.curvature import (
    Information,
    Slope,
    coast,
    exceeds,
    factor_of,
    local_of,
    newton_step,
    raised,
    stepper,
)
from statreg.numerics.descent import Descent, Local, Steps, descend, halving
from statreg.numerics.matrix import Matrix
from statreg.numerics.triangle import add_each

Ready = tuple[Block, Matrix]

_RUN = 2048
_DEAR = 2e6  # Products in the information, from which gradients alone are the quicker way.
_NEAR = 5e-11  # A start this close leaves Newton's method only its check to make.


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
            deviance, score, products = self._whitened_sums(rows, point, True)
            return local_of(deviance, score, self.tiled(list(map(self.form.whiten, products))))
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
        return local_of(deviance, score.ravel(), information)

    def slope_on(self, rows: Rows) -> Slope:
        """The deviance and the score alone, which cost far less. For linear scores."""
        # Filling many columns costs more than a gradient does, so more of them are kept.
        held = self.held(rows, FOR_A_FIT * (4 if self.form.width >= 100 else 1))
        return lambda point: self._whitened_sums(rows, point, False, held)[:2]

    def held(self, rows: Rows, most: int) -> list[Ready] | None:
        columns = self.form.columns
        width = columns.design.stored_width if columns.plain else len(columns.names)
        return hold(rows, self._ready, width, most)

    def _ready(self, block: Block) -> Ready:
        return block, self.form.columns.matrix(block)

    def _whitened_sums(
        self, rows: Rows, point: Array, curved: bool, held: list[Ready] | None = None
    ) -> tuple[float, Array, list[Information]]:
        """`design_sums`, with the point and the score on the orthonormal columns."""
        form = self.form
        assert isinstance(form, LinearScores)
        working = form.working(point.reshape(-1, form.width).T)
        deviance, score, products = self.design_sums(rows, working, curved, held)
        if form.whiten is None:
            return deviance, (score @ form.basis.root).ravel(), products
        return deviance, form.whiten.transposed_times(score.T).T.ravel(), products

    def design_sums(
        self, rows: Rows, working: Array, curved: bool, held: list[Ready] | None
    ) -> tuple[float, Array, list[Information]]:
        """The deviance, the score by class and, if `curved`, the information for `tiled`.

        They are on the design's own columns, which keep their sparsity.
        """
        pairs = self._pairs if curved else []

        def sums(ready: Ready) -> tuple[Any, ...]:
            block, x = ready
            deviance, errors, shares = self.errors(block, x.times(working).T)
            weighted = shares if block.weights is None or not pairs else shares * block.weights
            products = (
                x.cross_products(0.0, weighted[i] * (1 - shares[i] if i == j else shares[j]))
                for i, j in pairs
            )
            return deviance, np.array([x.transposed_times(one) for one in errors]), *products

        deviance, score, *products = reduce_held(rows, self._ready, held, sums, add_each)
        return deviance, score, list(map(Arrow.of, products))

    @property
    def _pairs(self) -> list[tuple[int, int]]:
        return list(itertools.combinations_with_replacement(range(len(self.targets) - 1), 2))

    def tiled(self, sizes: list[Any]) -> Information:
        """The information, from the size of its part for each pair of classes."""
        count = len(self.targets) - 1
        tiles: list[list[Any]] = [[None] * count for _ in range(count)]
        for (one, other), size in zip(self._pairs, sizes, strict=True):
            tiles[one][other] = tiles[other][one] = size if one == other else size * -1.0
        return Arrow.tiled(tiles) if isinstance(sizes[0], Arrow) else np.block(tiles)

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
        """Zero or, where curvature is dear, all but the estimate, reached on gradients alone."""
        count = max(3000, 40 * self.size)
        found = self._from_sample(rows, count) if rows.n > 5 * count else None
        found = self._from_zero(rows) if found is None else found
        return np.zeros(self.size) if found is None else found

    def _from_zero(self, rows: Rows) -> Array | None:
        """On orthonormal columns the curvature at zero is known without the rows."""
        if rows.n * self.size**2 < _DEAR:
            return None

        def solve(score: Array) -> Array:
            by_class = score.reshape(-1, self.form.width)
            return np.asarray(len(self.targets) * (by_class + by_class.sum(axis=0))).ravel()

        slope = self.slope_on(rows)
        run = coast(slope, np.zeros(self.size), solve, _NEAR, self.unit)
        return None if run is None else run.point

    def _from_sample(self, rows: Rows, count: int) -> Array | None:
        sample = rows.sample(count)
        rough = self.descend(sample, np.zeros(self.size), 12, 1e-2)
        # A sample can be separated although the whole is not; its estimate is then no guide.
        if not rough.converged or not exceeds(rough.local.state, 1e-4 * sample.n / rows.n):
            return None
        # One step on all the rows removes most of the sample's error. The curvature is then
        # taken on more of them, so that each further step gains over a digit.
        slope = self.slope_on(rows)
        value, score = slope(rough.point)
        point = rough.point + newton_step(rough.local.r, score * (sample.n / rows.n))
        sample = rows.sample(min(rows.n // 5, 12 * count))
        local = self.local(sample, point)
        if local is None:
            return None
        run = coast(slope, point, stepper(local.r, rows.n / sample.n), _NEAR, 0.0)
        return run.point if run is not None and run.local.value <= value else rough.point


class _Ridged:
    """Newton steps, with a ridge added to the information until they help.

    Where a probability is far below its target the curvature vanishes, and the plain step is huge
    in that one direction. Halving it would stall all the others, and `Damping` decomposes a dense
    factor, which thousands of levels rule out.
    """

    def __init__(self) -> None:
        self.ridge = 0.0

    def __call__(self, point: Array, local: Local) -> Iterator[Array]:
        self.ridge = self.ridge / 4 if self.ridge > 1e-7 else 0.0
        if not self.ridge:
            yield local.step
            yield local.step / 2
            self.ridge = 1e-5
        score = local.effects @ local.r
        while self.ridge < 1e8:
            if (r := factor_of(raised(local.state, self.ridge))) is not None:
                yield newton_step(r, score)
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
    if not np.isfinite(information).all() or factor_of(information) is not None:
        return information
    values, vectors = np.linalg.eigh(information)
    return np.asarray((vectors * np.abs(values)) @ vectors.T)
