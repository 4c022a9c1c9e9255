"""Functions that expand a column into several: polynomials and splines."""

from collections.abc import Iterator
from typing import Any

import numpy as np
lazy from scipy.interpolate import BSpline

from statreg.errors import DataError, FormulaError, check_memory
from statreg.formula.memory import Learner
from statreg.formula.terms import MOST_COLUMNS
from statreg.formula.values import Basis, Value, as_numbers, is_column
from statreg.numerics.arrays import Array

_MOST_DEGREE = 100


def numeric_column(value: Value) -> Array:
    """A value that must be one numeric column."""
    if not is_column(value) or as_numbers(value).ndim != 1:
        raise FormulaError("it needs a single numeric column")
    column: Array = as_numbers(value)
    return column


def whole_number(name: str, value: Value, least: int, most: int = MOST_COLUMNS) -> int:
    """An argument that must be a whole number in a range."""
    if not isinstance(value, float | int) or not least <= value <= most or value % 1:
        raise FormulaError(f"{name} must be a whole number from {least} to {most:,}")
    return int(value)


def _numbered(values: Array) -> Basis:
    return Basis(values, tuple(str(place + 1) for place in range(values.shape[1])))


def poly(learn: Learner, *columns: Value, degree: Value = None, raw: Value = False) -> Basis:
    """Orthogonal or raw polynomials in one or several columns."""
    if len(columns) > 1 and degree is None and not is_column(columns[-1]):
        degree, columns = columns[-1], columns[:-1]
    degree = whole_number("degree", 1 if degree is None else degree, 1, _MOST_DEGREE)
    if len(columns) == 1 and isinstance(columns[0], Basis):
        columns = tuple(columns[0].values.T)
    xs = [numeric_column(column) for column in columns or [None]]
    powers = []
    for exponents in _exponents(len(xs), degree):
        powers.append(exponents)
        if len(powers) > MOST_COLUMNS:
            raise FormulaError(f"it expands past {MOST_COLUMNS:,} columns")
    check_memory(2 * len(xs[0]) * len(powers), "it")
    singles = [
        [x**power for power in range(degree + 1)]
        if raw
        else _orthogonal(learn, str(place), x, degree)
        for place, x in enumerate(xs)
    ]
    values = np.ones((len(xs[0]), len(powers) - 1), order="F")
    for column, exponents in zip(values.T, powers[1:], strict=True):
        for single, power in zip(singles, exponents, strict=True):
            if power:
                column *= single[power]
    return Basis(values, tuple(".".join(map(str, exponents)) for exponents in powers[1:]))


def _exponents(count: int, degree: int) -> Iterator[tuple[int, ...]]:
    """Exponents that add up to at most `degree`, the first varying fastest."""
    exponents = [0] * count
    while True:
        yield tuple(exponents)
        for place in range(count):
            if sum(exponents) < degree:
                exponents[place] += 1
                break
            exponents[place] = 0
        else:
            return


def _orthogonal(learn: Learner, name: str, x: Array, degree: int) -> list[Array]:
    """Polynomials of unit length over the training rows, by the three-term recurrence."""
    total, count = learn.total(f"sum {name}", x)
    x = x - total / count
    columns, length = [0 * x, 0 * x + count**-0.5], 0.0
    for power in range(degree):
        grown = x * columns[-1]
        size = learn.total(f"size {name} {power}", grown**2)[0]
        shift = learn.total(f"shift {name} {power}", grown * columns[-1])[0]
        grown -= shift * columns[-1] + length * columns[-2]
        length = learn.total(f"length {name} {power}", grown**2)[0] ** 0.5
        if length <= 1e-9 * size**0.5 or power + 1 >= count:
            raise DataError("the degree must be less than the number of distinct values")
        columns.append(grown / length)
    return columns[1:]


def _knots(
    learn: Learner, x: Array, df: Value, knots: Value, ends: Value, spent: int
) -> tuple[Array, float, float]:
    """Inner knots and the two ends. Each degree of freedom beyond `spent` buys a knot."""
    if ends is not None and np.size(as_numbers(ends)) != 2:
        raise FormulaError("Boundary.knots must be two numbers")
    low, high = learn.range("ends", x) if ends is None else sorted(as_numbers(ends))
    if not -np.inf < low < high < np.inf:
        raise DataError("a spline needs at least two distinct values")
    if knots is not None:
        inner = np.sort(np.atleast_1d(as_numbers(knots)))
        if not ((low <= inner) & (inner <= high)).all():
            raise DataError(f"the knots must lie within the range {low:g} to {high:g}")
    else:
        count = 0 if df is None else whole_number("df", df, spent) - spent
        shares = [(place + 1) / (count + 1) for place in range(count)]
        inner = np.array(learn.quantiles("knots", x[(low <= x) & (x <= high)], shares))
        # Ties can put a quantile on an end, where it would add nothing: move it inside, as R does.
        free = inner[(low < inner) & (inner < high)]
        for end, nearest in ((low, free.min(initial=high)), (high, free.max(initial=low))):
            inner[inner == end] = end + (nearest - end) / 8
    check_memory(3 * (len(x) + len(inner)) * (len(inner) + spent), "it")
    return inner, low, high


def _b_splines(inner: Array, low: float, high: float, degree: int) -> Any:
    knots = np.concatenate([[low] * (degree + 1), inner, [high] * (degree + 1)])
    return BSpline(knots, np.eye(len(inner) + degree + 1), degree)


def bs(
    learn: Learner,
    x: Value,
    df: Value = None,
    knots: Value = None,
    degree: Value = 3,
    intercept: Value = False,
    boundary_knots: Value = None,
) -> Basis:
    """B-splines. Beyond the ends, the outer polynomial pieces continue."""
    x, degree = numeric_column(x), whole_number("degree", degree, 1, _MOST_DEGREE)
    places = _knots(learn, x, df, knots, boundary_knots, degree + bool(intercept))
    return _numbered(_b_splines(*places, degree)(x)[:, 0 if intercept else 1 :])


def ns(
    learn: Learner,
    x: Value,
    df: Value = None,
    knots: Value = None,
    intercept: Value = False,
    boundary_knots: Value = None,
) -> Basis:
    """Natural cubic splines, which are straight beyond the ends."""
    x, first = numeric_column(x), 0 if intercept else 1
    inner, low, high = _knots(learn, x, df, knots, boundary_knots, 2 - first)
    splines = _b_splines(inner, low, high, 3)
    inside = np.clip(x, low, high)
    values, beyond = splines(inside), x != inside
    values[beyond] += (x - inside)[beyond, None] * splines(inside[beyond], 1)
    straight = np.linalg.qr(splines([low, high], 2)[:, first:].T, mode="complete")[0][:, 2:]
    return _numbered(values[:, first:] @ straight)


def tp(learn: Learner, x: Value, df: Value = None, knots: Value = None, degree: Value = 3) -> Basis:
    """Truncated powers: x to x^degree, then (x - knot)^degree beyond each knot."""
    x, degree = numeric_column(x), whole_number("degree", degree, 1, _MOST_DEGREE)
    inner = _knots(learn, x, df, knots, None, degree)[0]
    columns = [x**power for power in range(1, degree + 1)]
    columns += [np.maximum(x - knot, 0) ** degree for knot in inner]
    return _numbered(np.array(columns).T)
