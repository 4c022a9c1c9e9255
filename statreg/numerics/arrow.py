"""A symmetric matrix that is block-diagonal but for a border, as the information about levels is.

Storing it, factoring it and solving with it all cost in proportion to the number of levels.
"""

from dataclasses import dataclass, replace

import numpy as np

from statreg.numerics.arrays import Array, invert_triangle, upper_cholesky
from statreg.numerics.matrix import CrossProducts

LEAST_LEVELS = 100  # With fewer, a dense factor is as quick.


@dataclass(frozen=True, eq=False)
class Arrow:
    """`coded` has a row of places for each of the `blocks`; `others` are those of the `corner`.

    `border` is levels by a block's places by the others.
    """

    coded: Array
    others: Array
    blocks: Array
    border: Array
    corner: Array

    @staticmethod
    def of(products: CrossProducts) -> Arrow | Array:
        """X'WX, as a plain array unless X has many indicators."""
        indicators, sums, counts = products.indicators, products.sums, products.counts
        if indicators is None or sums is None or counts is None or indicators.width < LEAST_LEVELS:
            return products.square()
        others, coded = indicators.split(np.arange(len(products.gram) - 1 + indicators.width))
        return Arrow(
            coded[:-1, None].astype(np.intp),
            others,
            counts[:-1, None, None],
            sums[:-1, None, :-1],
            products.gram[:-1, :-1],
        )

    @staticmethod
    def tiled(tiles: list[list[Arrow]]) -> Arrow:
        """A square of arrows with the same places and blocks of one number."""
        starts, first = len(tiles[0][0]) * np.arange(len(tiles)), tiles[0][0]
        return Arrow(
            first.coded + starts,
            (first.others + starts[:, None]).ravel(),
            *(
                np.block([[getattr(one, part) for one in row] for row in tiles])
                for part in ("blocks", "border", "corner")
            ),
        )

    def __len__(self) -> int:
        return int(self.coded.size + self.others.size)

    def __mul__(self, factor: float) -> Arrow:
        parts = self.blocks * factor, self.border * factor, self.corner * factor
        return Arrow(self.coded, self.others, *parts)

    def __matmul__(self, right: Array) -> Array:
        coded, others = self.split(right)
        return self.join(
            self.blocks @ coded + _across(self.border, others),
            _gathered(self.border, coded) + self.corner @ others,
            right.shape,
        )

    def sum(self) -> float:
        return float(self.blocks.sum() + 2 * self.border.sum() + self.corner.sum())

    def diagonal(self) -> Array:
        return self.join(self.blocks.diagonal(0, 1, 2), self.corner.diagonal(), (len(self),))

    def split(self, by_place: Array) -> tuple[Array, Array]:
        """The rows of a vector or matrix for the blocks and for the corner, in columns."""
        columns = by_place.reshape(len(by_place), -1)
        return columns[self.coded], columns[self.others]

    def join(self, coded: Array, others: Array, shape: tuple[int, ...]) -> Array:
        """Undo `split`."""
        whole = np.empty((len(self), *others.shape[1:]))
        whole[self.coded], whole[self.others] = coded, others
        return whole.reshape(shape)

    def raised(self, extra: Array) -> Arrow:
        """With a vector added to the diagonal."""
        blocks = self.blocks + extra[self.coded][:, None] * np.eye(self.coded.shape[1])
        return replace(self, blocks=blocks, corner=self.corner + np.diag(extra[self.others]))

    def keeping(self, places: Array) -> Arrow:
        """Some rows and their columns, in rising order. A block stays or goes as a whole."""
        renumbered = np.full(len(self), -1)
        renumbered[places] = np.arange(len(places))
        coded, others = renumbered[self.coded], renumbered[self.others]
        levels, rest = coded[:, 0] >= 0, others >= 0
        border, corner = self.border[levels][:, :, rest], self.corner[rest][:, rest]
        return Arrow(coded[levels], others[rest], self.blocks[levels], border, corner)

    def extended(self, across: Array, last: Array) -> Arrow:
        """With the further rows [across, last], and their columns."""
        coded, others = self.split(across.T)
        places = np.append(self.others, len(self) + np.arange(len(last)))
        corner = np.block([[self.corner, others], [others.T, last]])
        return Arrow(self.coded, places, self.blocks, np.dstack([self.border, coded]), corner)

    def factor(self) -> ArrowFactor | None:
        """None if the matrix is not positive definite."""
        if self.coded.shape[1] == 1:  # LAPACK would take ten times as long.
            if not (self.blocks > 0).all():
                return None
            lower = np.sqrt(self.blocks)
            inverse = 1 / lower
        else:
            try:
                lower = np.linalg.cholesky(self.blocks)
                inverse = np.tril(np.linalg.inv(lower))
            except np.linalg.LinAlgError:
                return None
        border = inverse @ self.border
        rest = self.corner - _gathered(border, border)
        corner = upper_cholesky(rest) if len(rest) else rest
        if corner is None:
            return None
        parts = Arrow(self.coded, self.others, lower.swapaxes(1, 2), border, corner)
        return ArrowFactor(parts, inverse.swapaxes(1, 2), invert_triangle(corner))


@dataclass(frozen=True, eq=False)
class ArrowFactor:
    """R with R'R an arrow. It is upper triangular once the coded places are put first.

    `upper` holds its parts, and the other two are the inverses of its blocks and its corner.
    """

    upper: Arrow
    blocks_inverse: Array
    corner_inverse: Array

    def diagonal(self) -> Array:
        return self.upper.diagonal()

    def __matmul__(self, right: Array) -> Array:
        upper, (coded, others) = self.upper, self.upper.split(right)
        moved = upper.blocks @ coded + _across(upper.border, others)
        return upper.join(moved, upper.corner @ others, right.shape)

    __array_ufunc__ = None  # So that numpy leaves `vector @ factor` to the method below.

    def __rmatmul__(self, left: Array) -> Array:
        upper, (coded, others) = self.upper, self.upper.split(left)
        others = _gathered(upper.border, coded) + upper.corner.T @ others
        return upper.join(upper.blocks.swapaxes(1, 2) @ coded, others, left.shape)

    def solve(self, right: Array, transposed: bool = False) -> Array:
        """Solve with R, or with its transpose."""
        border, (coded, others) = self.upper.border, self.upper.split(right)
        if transposed:
            coded = self.blocks_inverse.swapaxes(1, 2) @ coded
            others = self.corner_inverse.T @ (others - _gathered(border, coded))
        else:
            others = self.corner_inverse @ others
            coded = self.blocks_inverse @ (coded - _across(border, others))
        return self.upper.join(coded, others, right.shape)

    def inverse(self) -> Array:
        """The inverse of R, as a plain array."""
        coded, others = self.upper.coded, self.upper.others
        inverse = np.zeros((len(self.upper),) * 2)
        inverse[coded[:, :, None], coded[:, None]] = self.blocks_inverse
        pulled = self.blocks_inverse @ _across(self.upper.border, self.corner_inverse)
        inverse[coded[:, :, None], others] = -pulled
        inverse[others[:, None], others] = self.corner_inverse
        return inverse


def _stacked(by_level: Array) -> Array:
    levels, size, columns = by_level.shape
    return by_level.reshape(levels * size, columns)


def _across(border: Array, right: Array) -> Array:
    product: Array = _stacked(border) @ right
    return product.reshape(*border.shape[:2], right.shape[1])


def _gathered(border: Array, coded: Array) -> Array:
    product: Array = _stacked(border).T @ _stacked(coded)
    return product
