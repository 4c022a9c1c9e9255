"""A glm's objective and its derivatives, summed over blocks of rows."""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from statreg.families.base import Family, Joint, SpreadFamily
from statreg.families.links import Link
from statreg.frame.curve import Curve
from statreg.frame.design import Design
from statreg.frame.held import FOR_A_FIT, FOR_REFITS, hold, reduce_held
from statreg.frame.rows import Block, Rows
from statreg.models.glm.predictor import Coordinates, Escape, signed_products
from statreg.models.glm.response import Survey, observed
from statreg.numerics.arrays import Array
from statreg.numerics.arrow import Arrow
from statreg.numerics.curvature import LEAST_COASTING, Information, extended, keeping
from statreg.numerics.matrix import Matrix
from statreg.numerics.triangle import add_each


class Batch(NamedTuple):
    """A block, made ready. `idle` marks rows that take no part: their weight is zero."""

    block: Block
    y: Array
    weights: Array | None
    idle: Array | None
    x: Any
    z: Any


class Sums(NamedTuple):
    """A deviance, or minus twice a log-likelihood, and the log-likelihood's derivatives."""

    value: float
    score: Array
    information: Information
    pearson: float = math.nan


class Spread(NamedTuple):
    """The model of the log spread: a design made orthonormal by `root`, or else a constant."""

    design: Design | None
    root: Array


# For a batch, its predictors and their Jacobian: the value, and each row's score and information.
Kernel = Callable[[Batch, Array, Matrix], tuple[float, Array, Array]]


def edges_of(support: tuple[float, float], link: Link) -> tuple[float, float]:
    """The open interval of predictors that give a mean inside the support."""
    means = np.array([max(support[0], link.means[0]), min(support[1], link.means[1])], dtype=float)
    low, high = sorted(link.link(means).tolist())
    return (low, high) if low < high else (-math.inf, math.inf)


@dataclass(eq=False)
class Problem:
    """What is minimised. A point has the mean's coefficients, then those of any `spread`.

    With `pull` (a, b) the responses are a y + b. The rows that `escape` moves take no part.
    `size` is the sum of squares, on the scale of the deviance, that rounding is relative to.
    `barrier` is the strength of a penalty that keeps the predictors off their edges.
    """

    rows: Rows
    family: Family
    link: Link
    survey: Survey
    mean: Coordinates | Curve | None = None
    spread: Spread | None = None
    pull: tuple[float, float] | None = None
    escape: Escape | None = None
    size: float = 0.0
    barrier: float = 0.0
    held: list[Batch] | None = None
    edges: tuple[float, float] = (0.0, 0.0)
    n: int = field(init=False)

    def __post_init__(self) -> None:
        self.n = self.rows.n
        if self.edges[0] == self.edges[1]:  # Worked out once, and carried through changes.
            self.edges = edges_of(self.family.support, self.link)

    def changed(self, **changes: Any) -> Problem:
        return replace(self, held=None, **changes)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"held": None}

    @property
    def bounded(self) -> bool:
        return self.edges != (-math.inf, math.inf)

    @property
    def representable(self) -> bool:
        """Whether sums of squares neither overflow nor vanish, unless the responses do."""
        return math.isfinite(self.size) and (self.size > 1e-290 or not self.survey.centre)

    @property
    def floor(self) -> float:
        """What is added to the objective in a test of convergence, for a perfect fit to pass."""
        return 1e-10 * self.size if self.spread is None else self.survey.weight

    @property
    def canonical(self) -> bool:
        return self.link.name == self.family.canonical and self.spread is None

    @functools.cached_property
    def resting(self) -> float:
        """A predictor that is typical of the responses, and well inside the edges."""
        (low, high), centre = self.edges, self.survey.centre
        eta = float(self.link.link(np.float64(centre)))
        if low < eta < high:
            return eta
        return 0.5 if low < 0.5 < high else (low + 1 if math.isfinite(low) else high - 1)

    def batch(self, block: Block) -> Batch:
        y, weights = observed(block)
        idle = x = z = None
        if self.pull is not None:
            y = self.pull[0] * y + self.pull[1]
        if not isinstance(self.mean, Curve):
            x = block.matrix()
            if self.escape is not None:
                weights = (self.escape.sides(x) == 0) * (1.0 if weights is None else weights)
            x = x if self.mean is None else self.mean.columns(x)
        if weights is not block.weights and weights is not None and not weights.all():
            idle = weights == 0
        if self.spread is not None and self.spread.design is not None:
            z = block.matrix(self.spread.design).times(self.spread.root)
        return Batch(block, y, weights, idle, x, z)

    def reduce[T](
        self, function: Callable[[Batch], T], merge: Callable[[T, T], T] = operator.add
    ) -> T:
        if self.held is None:
            self.held = self._holding(FOR_A_FIT)
        return reduce_held(self.rows, self.batch, self.held, function, merge)

    def for_refits(self) -> Problem:
        """A copy that will be solved many times over, and so keeps a far larger model matrix."""
        return replace(self, held=self._holding(FOR_REFITS))

    def _holding(self, most: int) -> list[Batch] | None:
        design = self.rows.design
        filled = isinstance(self.mean, Coordinates) and self.mean.orthonormal
        width = len(design.names) if filled else design.stored_width
        return hold(self.rows, self.batch, width, most)

    def predictors(self, point: Array, batch: Batch) -> tuple[Array, Matrix]:
        """Each row's predictor, and the Jacobian, for the mean's part of a point."""
        if isinstance(self.mean, Curve):
            eta, x = self.mean.value_and_jacobian(point, batch.block)
            eta = self.off_edges(eta, batch.y)
        else:
            assert self.mean is not None
            eta, x = batch.x.times(self.mean.padded(point)), batch.x
            if batch.block.offset is not None:
                eta += batch.block.offset
        return eta if batch.idle is None else np.where(batch.idle, self.resting, eta), x

    def off_edges(self, eta: Array, y: Array) -> Array:
        """Move a hair inside the rows that a curve fits exactly at an edge, as at a dose of 0."""
        for edge in filter(math.isfinite, self.edges):
            exact = (eta == edge) & (y == self.link.inverse(np.float64(edge)))
            if exact.any():
                hair = np.nextafter(edge + 1e-15 * (self.resting - edge), self.resting)
                eta = np.where(exact, hair, eta)
        return eta

    def inside(self, point: Array) -> bool:
        """Whether every predictor is strictly between the edges."""
        own, (low, high) = self.split(point)[0], self.edges

        def within(batch: Batch) -> bool:
            eta = self.predictors(own, batch)[0]
            return bool(low < eta.min() and eta.max() < high)

        return self.reduce(within, min)

    def concave_at(self, point: Array) -> bool:
        """Whether no row's log-likelihood curves upwards, which could give it several maxima.

        For a proportion it is the binomial quasi-likelihood that is judged.
        """
        own = self.split(point)[0]

        def least(batch: Batch) -> float:
            eta = self.predictors(own, batch)[0]
            return float(self.family.derivatives(self.link, batch.y, eta, True)[2].min())

        return self.link.name == self.family.canonical or not self.reduce(least, min) < -1e-100

    def coasts_from(self, point: Array) -> bool:
        """Whether refits can go by the curvature at this maximum, and gain by it."""
        linear = isinstance(self.mean, Coordinates) and not self.bounded
        return linear and len(point) >= LEAST_COASTING and self.concave_at(point)

    def confined(
        self, eta: Array, value: float, score: Array, information: Array
    ) -> tuple[float, Array, Array]:
        """Add the barrier. The value is infinite if a predictor is beyond an edge."""
        for edge in filter(math.isfinite, self.edges):
            room = self.resting - edge
            share = (eta - edge) / room
            if not share.min() > 0:
                return math.inf, score, information
            if self.barrier:
                value += 2 * self.barrier * float(np.sum(share - 1 - np.log(share)))
                score = score + (1 / share - 1) * (self.barrier / room)
                information = information + self.barrier / (share * room) ** 2
        return value, score, information

    def deviance_kernel(
        self, exact: bool, batch: Batch, eta: Array, x: Matrix
    ) -> tuple[float, Array, Array]:
        deviance, score, information = self.family.derivatives(self.link, batch.y, eta, exact)
        weights = batch.weights
        if weights is None:
            value = deviance.sum()
        else:
            value, score, information = deviance @ weights, score * weights, information * weights
        return self.confined(eta, float(value), score, information)

    def sums(self, point: Array, exact: bool, kernel: Kernel | None = None) -> Sums:
        """The objective at a point, with the observed information if `exact`, else the expected."""
        if self.spread is not None and kernel is None:
            return self._joint_sums(point, exact)
        rowwise = kernel or functools.partial(self.deviance_kernel, exact)
        # Pearson's statistic gives a dispersion or shows overdispersion, but not for single trials.
        squares = not exact and not (self.survey.binary and self.family.discrete)

        def of_batch(batch: Batch) -> tuple[Any, ...]:
            eta, x = self.predictors(point, batch)
            value, score, information = rowwise(batch, eta, x)
            pearson = float(score @ (score / (information + 1e-300))) if squares else math.nan
            return value, x.transposed_times(score), signed_products(x, information, exact), pearson

        value, score, products, pearson = self.reduce(of_batch, add_each)
        return self._without_aliased(Sums(value, score, Arrow.of(products), pearson))

    def slope(self, point: Array) -> tuple[float, Array]:
        """The objective and the score alone, which on many columns cost far less than `sums`."""

        def of_batch(batch: Batch) -> tuple[Any, ...]:
            if self.spread is not None:
                return self._joint_terms(point, False, batch)[:2]
            eta, x = self.predictors(point, batch)
            value, score, _ = self.deviance_kernel(False, batch, eta, x)
            return value, x.transposed_times(score)

        value, score = self.reduce(of_batch, add_each)
        kept = self._kept(len(score))
        return value, score if kept is None else score[kept]

    def joint(self, batch: Batch, mu: Array, log_spread: Any, exact: bool) -> Joint:
        """The family's terms for each row, under the row's weight."""
        family, weights = self.family, batch.weights
        assert isinstance(family, SpreadFamily)
        if weights is None:
            return family.joint(batch.y, mu, log_spread, exact)
        if family.precision_weights:
            return family.joint(batch.y, mu, log_spread - np.log(weights), exact)
        return Joint(*(one * weights for one in family.joint(batch.y, mu, log_spread, exact)))

    def _joint_terms(self, point: Array, exact: bool, batch: Batch) -> tuple[Any, ...]:
        """The value and the score; the two designs; and each row's three kinds of information."""
        link, (own, other) = self.link, self.split(point)
        eta, x = self.predictors(own, batch)
        eta = link.within_reach(eta)
        z = np.ones((len(eta), 1)) if batch.z is None else batch.z
        log_spread = other[0] if batch.z is None else z @ other
        rows, slope = self.joint(batch, link.inverse(eta), log_spread, exact), link.slope(eta)
        score, information = rows.mean_score * slope, rows.mean_information * slope * slope
        if exact:
            information -= score * link.bend(eta)
        value = -2 * float(rows.loglik.sum())
        value, score, information = self.confined(eta, value, score, information)
        score = np.concatenate([x.transposed_times(score), rows.spread_score @ z])
        cross = rows.cross_information * slope
        return value, score, x, z, information, cross, rows.spread_information

    def _joint_sums(self, point: Array, exact: bool) -> Sums:
        def of_batch(batch: Batch) -> tuple[Any, ...]:
            value, score, x, z, own, cross, spread = self._joint_terms(point, exact, batch)
            across = np.array([x.transposed_times(cross * column) for column in z.T])
            return value, score, signed_products(x, own, exact), across, (z.T * spread) @ z

        value, score, products, across, spread = self.reduce(of_batch, add_each)
        information = extended(Arrow.of(products), across, spread)
        return self._without_aliased(Sums(value, score, information))

    def split(self, point: Array) -> tuple[Array, Array]:
        """The rows for the mean, and those for the spread."""
        end = len(point) - (0 if self.spread is None else self.spread.root.shape[1])
        return point[:end], point[end:]

    def _kept(self, count: int) -> Array | None:
        """Which of so many sums, by column and then for the spread, a point has; None if all."""
        if not (isinstance(self.mean, Coordinates) and self.mean.skips):
            return None
        solution = self.mean.solution
        return np.append(solution.kept, np.arange(len(solution.coef), count))

    def _without_aliased(self, sums: Sums) -> Sums:
        kept = self._kept(len(sums.score))
        if kept is None:
            return sums
        return sums._replace(score=sums.score[kept], information=keeping(sums.information, kept))
