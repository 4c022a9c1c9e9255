"""The two forms of a class's score: linear in its coefficients, or with a rank-one square.

Coefficients have a row for each class but the reference, and apply to orthonormal columns.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statreg.frame.rows import Block
from statreg.models.multinom.basis import Whitening
from statreg.models.multinom.columns import Columns
from statreg.numerics.arrays import Array
from statreg.numerics.least_squares import Solution

_RUN = 256  # Columns of a large root that are converted at a time.


class Tangent(NamedTuple):
    """A block's scores (classes by rows) and their derivatives in each class's coefficients.

    `slopes` is coefficients by rows, with a leading axis only if the classes differ. The second
    derivatives, in the last coefficients, are twice `signs` times the products of `bent`.
    """

    scores: Array
    slopes: Array
    bent: Array | None = None
    signs: Array | None = None


class Reading(NamedTuple):
    """Coefficients as reported and a root of their covariance, both by class."""

    names: tuple[str, ...]
    values: Array
    root: Array


@dataclass(frozen=True, eq=False)
class LinearScores:
    """Each score is a linear combination of the columns."""

    columns: Columns
    basis: Solution
    whiten: Whitening | None = None

    @property
    def width(self) -> int:
        return self.basis.rank

    def scores(self, block: Block, coef: Array) -> Array:
        return self.columns.matrix(block).times(self.working(coef.T)).T

    def working(self, by_coefficient: Array) -> Array:
        """From rows for the orthonormal columns to rows for the columns themselves."""
        if self.whiten is None:
            return np.asarray(self.basis.root.dot(by_coefficient))
        return self.whiten.times(by_coefficient)

    def tangent(self, block: Block, coef: Array) -> Tangent:
        z = self.columns.matrix(block).times(self.basis.root).T
        return Tangent(coef @ z, z)

    def roots(self, root: Array) -> list[Array]:
        """Roots in the columns themselves, whose products with a block `moves` needs."""
        return [self.working(own) for own in root]

    def moves(self, block: Block, coef: Array, products: Array) -> Array:
        """How each score moves with each of the estimate's independent errors, by row."""
        return products

    def read(self, coef: Array, root: Array, original: bool) -> Reading:
        names, convert = self.columns.reporting(original)
        reported = np.empty((len(coef), len(names), root.shape[2]))
        for own, into in zip(root, reported, strict=True):
            for start in range(0, own.shape[1], _RUN):
                into[:, start : start + _RUN] = convert(self.working(own[:, start : start + _RUN]))
        return Reading(names, convert(self.working(coef.T)).T, reported)

    def reported_slopes(self, block: Block, values: Array) -> Array:
        """As `Tangent.slopes`, but in the reported coefficients, whose `values` are by class."""
        return self.columns.as_written(block)


@dataclass(frozen=True, eq=False)
class RankOneScores:
    """Anderson's form: a linear combination, plus or minus the square of another.

    `whitening` takes the linear columns to centred, orthonormal combinations of the curved ones.
    """

    columns: Columns
    basis: Solution
    whitening: Array
    signs: Array

    @property
    def width(self) -> int:
        return self.basis.rank + len(self.whitening.T)

    def scores(self, block: Block, coef: Array) -> Array:
        return self.tangent(block, coef).scores

    def tangent(self, block: Block, coef: Array) -> Tangent:
        x, rank = self.columns.matrix(block), self.basis.rank
        z, bent = x.times(self.basis.root).T, x.times(self.whitening).T
        index = coef[:, rank:] @ bent
        signed = self.signs[:, None] * index
        slopes = np.empty((len(coef), self.width, block.n))
        slopes[:, :rank] = z
        np.multiply(2 * signed[:, None], bent, out=slopes[:, rank:])
        return Tangent(coef[:, :rank] @ z + signed * index, slopes, bent, self.signs)

    def roots(self, root: Array) -> list[Array]:
        rank = self.basis.rank
        return [*(self.basis.root @ root[:, :rank]), *(self.whitening @ root[:, rank:])]

    def moves(self, block: Block, coef: Array, products: Array) -> Array:
        index = self.columns.matrix(block).times(self.whitening @ coef[:, self.basis.rank :].T).T
        linear, bent = np.split(products, 2)
        return np.asarray(linear + 2 * self.signs[:, None, None] * index[:, None] * bent)

    def read(self, coef: Array, root: Array, original: bool) -> Reading:
        variables = self.columns.variables(original)
        rank, width = self.basis.rank, len(variables.names)
        linear, bent = variables.map @ self.basis.root, variables.map @ self.whitening
        curved = list(variables.curved)
        values = np.empty((len(coef), width + len(curved)))
        jacobians = np.zeros((*values.shape, self.width))
        jacobians[:, :width, :rank] = linear
        for own, sign, value, jacobian in zip(coef, self.signs, values, jacobians, strict=True):
            # (d0 + d'x)^2 = (d'x)^2 + d0 (d0 + 2 d'x), of which the last part is linear.
            d = bent @ own[rank:]
            doubled = np.append(1.0, np.full(width - 1, 2.0))
            value[:width] = linear @ own[:rank] + sign * d[0] * doubled * d
            jacobian[:width, rank:] = sign * doubled[:, None] * (np.outer(d, bent[0]) + d[0] * bent)
            value[width:], jacobian[width:, rank:] = d[curved], bent[curved]
        names = (*variables.names, *(f"d[{variables.names[one]}]" for one in curved))
        return Reading(names, values, jacobians @ root)

    def reported_slopes(self, block: Block, values: Array) -> Array:
        linear = self.columns.as_written(block)
        curved = linear[list(self.columns.curved)]
        pulls = 2 * self.signs[:, None] * (values[:, len(linear) :] @ curved)
        return np.array([np.vstack([linear, pull * curved]) for pull in pulls])


Scores = LinearScores | RankOneScores
