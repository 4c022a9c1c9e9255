"""A smoother's rows: checked, sorted and put on unit scales."""

import math
from typing import NamedTuple

import numpy as np

from statreg.errors import DataError, FormulaError, listing
from statreg.formula.values import Basis, Factor
from statreg.frame.design import Variable
from statreg.frame.recipe import model_rows
from statreg.frame.request import Request
from statreg.frame.rows import Block, Frame, Rows
from statreg.models.base import check_plain
from statreg.numerics.arrays import Array, greatest
from statreg.numerics.condense import Points

_LARGEST_SQUARE = 1e290


def smoother_rows(request: Request) -> Rows:
    """The rows for a smoother, which has a level of its own and no use for a design."""
    check_plain(request)
    if not request.terms.intercept:
        raise FormulaError(
            f"{request.model.__name__}() always fits a level. Remove the '0' or '- 1'."
        )
    return model_rows(request, centred=False)


def predictor_names(rows: Rows) -> list[str]:
    return [node.text for node in rows.design.terms.variables]


def predictors(block: Block) -> list[Array]:
    """A block's values of each predictor."""
    columns = []
    for name in predictor_names(block.frame):
        value = block.frame.values[Variable(name, "term")]
        if isinstance(value, Factor):
            raise DataError(
                f"A smoother's predictors must be numeric, but {name} is a factor. For a curve in "
                "each group use subset=, or lm() with a term such as g * ns(x, 4)."
            )
        if isinstance(value, Basis):
            if len(value.suffixes) > 1:
                raise FormulaError(
                    f"{name} has several columns. Give a smoother the variable itself, or use "
                    "this term in lm()."
                )
            value = value.values[:, 0]
        columns.append(value[block.rows])
    return columns


class Sample(NamedTuple):
    """The rows as the solvers want them: sorted by the first predictor, and on unit scales.

    The scales are powers of two, so nothing is rounded. `order` gives each one's place in the fit's
    rows, and a response is `level + y_scale * y` beyond any offset. A weight is
    `weight_scale` times the point's mass, and `total` is the sum of the masses.
    """

    rows: Points
    order: Array
    x_scales: list[float]
    level: float
    y_scale: float
    weight_scale: float
    total: float

    @property
    def squares_scale(self) -> float:
        """The unit of a weighted sum of squares."""
        return self.y_scale * self.y_scale * self.weight_scale

    def unsorted(self, values: Array) -> Array:
        found = np.empty(len(values))
        found[self.order] = values
        return found


def _power_of_two(size: float) -> float:
    return math.ldexp(0.5, math.frexp(size)[1])


def sample_of(frame: Frame, kind: str, most: int) -> Sample:
    """Check the predictors, and sort and scale the rows."""
    names, block = predictor_names(frame), frame.block()
    if not 1 <= len(names) <= most:
        allowed = "one predictor" if most == 1 else f"one to {most} predictors"
        other = "For up to four use loess(); for more, " if most == 1 else "For more, use "
        raise FormulaError(
            f"{kind}() takes {allowed}, but the formula has "
            + (
                f"{len(names)}: {listing(names)}. {other}lm() with ns() terms."
                if names
                else "none."
            )
        )
    columns = predictors(block)
    order = columns[0].argsort()
    x = np.empty((len(names), frame.n))
    scales: list[float] = []
    for name, column, row in zip(names, columns, x, strict=True):
        column.take(order, out=row, mode="clip")
        low, high = (row.item(0), row.item(-1)) if not scales else (row.min(), row.max())
        if low == high and len(names) > 1:
            raise DataError(f"{name} is {low:g} in every row used. Remove it from the formula.")
        scales.append(_power_of_two(high / 2 - low / 2))
        row /= scales[-1]
    if _fewer_than_four(x):
        raise DataError(
            f"{kind}() needs at least four distinct values of {listing(names)}, but there are "
            f"{np.unique(x, axis=1).shape[1]}. For so few, use lm()."
        )
    y = block.y_less_offset().take(order)
    level = sorted(y[:: len(y) // 16 + 1].tolist())[min(len(y), 16) // 4]
    y -= level
    y_scale = _power_of_two(max(greatest(y), -y.item(y.argmin())))
    y /= y_scale
    if block.weights is None:
        weights, weight_scale, total = np.ones(frame.n), 1.0, float(frame.n)
    else:
        weights = block.weights.take(order)
        weight_scale = _power_of_two(weights.max())
        weights /= weight_scale
        total = float(weights.sum())
    points = Points(x, y, weights, weights)
    sample = Sample(points, order, scales, level, y_scale, weight_scale, total)
    for square in (y_scale * y_scale, sample.squares_scale):
        if not 1 / _LARGEST_SQUARE < square < _LARGEST_SQUARE:
            raise DataError(
                f"The response varies by about {y_scale:.0e}"
                + (f" under weights near {weight_scale:.0e}" if frame.weighted else "")
                + ", so its sums of squares are beyond the range of floating point. Change its "
                "units."
            )
    return sample


def _fewer_than_four(x: Array) -> bool:
    quarters = x[0, :: max(x.shape[1] // 4, 1)].tolist()
    if len(set(quarters)) >= 4:
        return False
    for _ in range(3):
        x = x[:, (x != x[:, :1]).any(axis=0)]
    return not x.size
