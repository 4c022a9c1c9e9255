"""Leverage and every leave-one-out measure, in closed form from one linearisation."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from statreg.frame.rows import Block, Rows
from statreg.numerics.arrays import Array, norms
from statreg.numerics.matrix import Matrix, RowNorms
from statreg.numerics.triangle import add_each

# A row is worth a note when its Cook's distance passes this, and 4/n.
_NOTABLE_DISTANCE = 0.2


class Tangent(NamedTuple):
    """A block of the weighted least-squares problem that stands in for the model at its fit.

    Both kinds of residual carry the root of the weights. They differ only in a glm.
    """

    jacobian: Matrix
    weights: Array | None
    pearson: Array
    deviance: Array


class Digest(NamedTuple):
    """What a report says about the rows, gathered in one pass."""

    press: float
    residuals: list[float]
    notable: list[tuple[float, str]]
    saturated: list[str]


@dataclass(frozen=True, eq=False)
class Linearisation:
    """A model near its fit.

    `root` times its transpose is the inverse of J'WJ, in the Jacobian's working coordinates;
    `reported_root` is the same for the coefficients as reported. With `known_dispersion`, as in
    a Poisson model, studentised residuals are not rescaled. `direction` is -1 under a falling link,
    whose residuals have the sign of the response's and not the predictor's; `reported_root` is
    then negated too.
    """

    tangent: Callable[[Block], Tangent]
    root: Array
    reported_root: Array
    dispersion: float
    deviance: float
    df_residual: float
    known_dispersion: bool = False
    direction: float = 1.0

    @property
    def rank(self) -> int:
        return int(self.root.shape[1])

    @functools.cached_property
    def row_norms(self) -> RowNorms:
        return RowNorms(self.root)

    def orthonormal(self, tangent: Tangent) -> Array:
        """A block of the weighted Jacobian, in columns that are orthonormal over all the rows."""
        columns = tangent.jacobian.times(self.root)
        return columns if tangent.weights is None else columns * np.sqrt(tangent.weights)[:, None]

    def working_residuals(self, tangent: Tangent) -> Array:
        """The residuals on the scale of the Jacobian's columns; NaN in a row with no weight."""
        weights = 1.0 if tangent.weights is None else tangent.weights
        return np.where(weights > 0, self.direction * tangent.pearson / np.sqrt(weights), np.nan)

    def digest(self, rows: Rows) -> Digest:
        least = max(_NOTABLE_DISTANCE, 4 / rows.n)

        def of_block(block: Block) -> tuple[tuple[Any, ...], Array]:
            measures = Deletion(self, block)
            distances, left_out = measures.cooks_distance(), measures.left_out
            unusual = (~(distances <= least)).nonzero()[0].tolist()
            notable = sorted((at for at in unusual if distances[at] > least), key=distances.item)
            sums = (
                float(left_out @ left_out),
                [(distances.item(place), block.row_name(place)) for place in notable[-3:]],
                [block.row_name(place) for place in unusual if measures.hat[place] == 1],
            )
            return sums, measures.tangent.deviance

        (press, notable, saturated), residuals = rows.reduce_and_rank(of_block, add_each)
        return Digest(press, residuals, notable, saturated)


class Deletion:
    """What deleting each row of a block would do. A row of leverage 1 gives NaN, not noise."""

    def __init__(self, model: Linearisation, block: Block) -> None:
        self.model = model
        self.tangent = tangent = model.tangent(block)
        self.hat = model.row_norms(tangent.jacobian)
        if tangent.weights is not None:
            self.hat *= tangent.weights
        self.slack = 1 - self.hat
        if self.slack.min(initial=1) < 1e-12:
            alone = self.slack < 1e-12
            self.hat[alone], self.slack[alone] = 1.0, np.nan
        self.left_out: Array = tangent.pearson / self.slack

    @functools.cached_property
    def sigma(self) -> Array:
        """The residual standard deviation without the row."""
        rest = np.maximum(self.model.deviance - self.tangent.deviance**2 / self.slack, 0)
        df = self.model.df_residual - 1
        sigma: Array = np.sqrt(rest / (df if df > 0 else np.nan))
        return sigma

    def hatvalues(self) -> Array:
        return self.hat

    def rstandard(self) -> Array:
        scaled: Array = self.tangent.deviance / np.sqrt(self.model.dispersion * self.slack)
        return scaled

    def rstudent(self) -> Array:
        _, _, pearson, deviance = self.tangent
        drop = np.copysign(np.sqrt(deviance**2 + self.hat * pearson * self.left_out), deviance)
        scaled: Array = drop if self.model.known_dispersion else drop / self.sigma
        return scaled

    def cooks_distance(self) -> Array:
        distances: Array = self.left_out * self.left_out
        distances *= self.hat
        distances /= self.model.dispersion * self.model.rank
        return distances

    def dffits(self) -> Array:
        shifts: Array = self.tangent.deviance * np.sqrt(self.hat) / (self.sigma * self.slack)
        return shifts

    def covratio(self) -> Array:
        shrinkage = self.sigma**2 * (self.model.df_residual / np.float64(self.model.deviance))
        ratios: Array = shrinkage**self.model.rank / self.slack
        return ratios

    def changes(self, pull: Array, scaled: bool) -> Array:
        """DFBETA or DFBETAS, given `coefficient_pull`."""
        push = self.tangent.deviance / (self.slack * self.sigma if scaled else self.slack)
        if self.tangent.weights is not None:
            push *= np.sqrt(self.tangent.weights)
        changes = self.tangent.jacobian.times(pull)
        changes *= push[:, None]
        return changes


def coefficient_pull(model: Linearisation, kept: Array, scaled: bool) -> Array:
    """The matrix that takes a row of the Jacobian to its pull on each kept coefficient."""
    reported = model.reported_root[kept]
    pull: Array = (
        model.root @ (reported / norms(reported, axis=1)[:, None] if scaled else reported).T
    )
    return pull


@functools.lru_cache(maxsize=32)
def _median_f(rank: int, df_residual: float) -> float:
    return float(special.fdtri(rank, df_residual, 0.5))


def is_influential(measures: Array, rank: int, df_residual: float) -> Array:
    """R's cut-offs, on the columns DFBETAS..., DFFITS, COVRATIO, Cook's distance, leverage."""
    share = rank / df_residual if df_residual else math.inf
    median = _median_f(rank, df_residual)
    limits = [1.0] * (measures.shape[1] - 4)  # A coefficient may be infinite, and have no column.
    limits += [3 * share**0.5, 1 + 3 * share, median, 3 * rank / (rank + df_residual)]
    return np.asarray((np.abs(measures) > limits).any(axis=1) | (measures[:, -3] < 1 - 3 * share))
