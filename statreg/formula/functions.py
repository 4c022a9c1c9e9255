"""The table of functions that are more than row-by-row arithmetic, and the simpler ones among them.

Each takes a Learner, then its arguments. Python's `dig_lab` is the formula's `dig.lab`.
"""

import functools
from collections.abc import Callable

import numpy as np

from statreg.errors import DataError, FormulaError
from statreg.formula import bases, comparisons, factors
from statreg.formula.bases import numeric_column, whole_number
from statreg.formula.contrasts import KINDS
from statreg.formula.memory import Learner
from statreg.formula.values import Basis, Logical, Value, as_numbers, is_column, label, missing

_MOST_CONSTANTS = 100_000


def _combine(learn: Learner, *items: Value) -> tuple[Value, ...]:
    if any(is_column(item) for item in items):
        raise FormulaError("c() takes constants; columns are joined by cbind()")
    joined = tuple(one for item in items for one in (item if isinstance(item, tuple) else (item,)))
    whole_number("the number of constants", len(joined), 0, _MOST_CONSTANTS)
    return tuple(map(label, joined)) if any(isinstance(one, str) for one in joined) else joined


def _cbind(learn: Learner, *columns: Value) -> Basis:
    values = np.array([numeric_column(column) for column in columns or [None]]).T
    return Basis(values, tuple(str(place + 1) for place in range(len(columns))))


def _sequence(
    learn: Learner, from_: Value, to: Value, by: Value = None, length_out: Value = None
) -> tuple[float, ...]:
    if not all(isinstance(one, float) for one in (from_, to, 1.0 if by is None else by)):
        raise FormulaError("a sequence runs between two numbers")
    if length_out is not None:
        count = whole_number("length.out", length_out, 1, _MOST_CONSTANTS)
        return tuple(np.linspace(from_, to, count).tolist())
    by = (1.0 if to >= from_ else -1.0) if by is None else by
    steps = float(np.floor(np.divide(to - from_, by) + 1e-10))
    count = whole_number("the length of the sequence", steps + 1, 1, _MOST_CONSTANTS)
    return tuple((from_ + by * np.arange(count)).tolist())


def _colon(learn: Learner, left: Value, right: Value) -> Value:
    if is_column(left) and is_column(right):
        return factors.cross(learn, [left, right], ":", first_fastest=False)
    return _sequence(learn, left, right)


def _scale(learn: Learner, x: Value, center: Value = True, scale: Value = True) -> Value:
    x = numeric_column(x)
    shift = learn.mean("mean", x) if center is True else as_numbers(center)
    spread = learn.variance("variance", x, shift) ** 0.5 if scale is True else as_numbers(scale)
    if scale is not False and not np.all(spread > 1e-14 * np.abs(shift) * (scale is True)):
        raise DataError("it cannot be scaled, because it does not vary")
    return (x - shift) / (1.0 if scale is False else spread)


def _quantile(learn: Learner, x: Value, probs: Value = (0, 0.25, 0.5, 0.75, 1)) -> Value:
    shares = np.atleast_1d(as_numbers(probs)).tolist()
    if not all(0 <= share <= 1 for share in shares):
        raise FormulaError("probs must lie between 0 and 1")
    found = learn.quantiles("quantiles", _pooled(x), shares)
    return found[0] if len(found) == 1 else tuple(found)


def _pooled(x: Value) -> Value:
    return np.atleast_1d(as_numbers(x))


def _variance(learn: Learner, x: Value) -> float:
    return learn.variance("variance", _pooled(x), learn.mean("mean", _pooled(x)))


def _extreme(side: int, learn: Learner, *values: Value) -> float:
    if len(values) != 1 and any(is_column(value) for value in values):
        name = ("min", "max")[side]
        raise FormulaError(f"{name}() gives one number for a column; row by row it is p{name}()")
    return learn.range("range", np.concatenate([_pooled(one) for one in values or [()]]))[side]


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "c": _combine,
    "cbind": _cbind,
    "seq": _sequence,
    ":": _colon,
    "%in%": comparisons.is_in,
    "is.na": lambda learn, x: Logical(missing(x).astype(float)),
    "as.numeric": factors.as_numeric,
    "as.double": factors.as_numeric,
    "as.integer": lambda learn, x: np.trunc(factors.as_numeric(learn, x)),
    "as.logical": lambda learn, x: Logical(np.abs(np.sign(numeric_column(x)))),
    "as.character": factors.as_character,
    "as.Date": factors.as_date,
    "factor": factors.factor,
    "as.factor": lambda learn, x: factors.factor(learn, x),
    "droplevels": lambda learn, x: factors.factor(learn, x),
    "ordered": factors.ordered,
    "as.ordered": lambda learn, x: factors.ordered(learn, x),
    "addNA": factors.add_missing,
    "relevel": factors.relevel,
    "interaction": factors.interaction,
    "cut": factors.cut,
    "C": factors.with_contrast,
    "Treatment": factors.treatment,
    **{f"contr.{kind}": functools.partial(factors.named_contrast, kind) for kind in KINDS},
    "scale": _scale,
    "poly": bases.poly,
    "polym": bases.poly,
    "bs": bases.bs,
    "ns": bases.ns,
    "splines::bs": bases.bs,
    "splines::ns": bases.ns,
    "tp": bases.tp,
    "mean": lambda learn, x: learn.mean("mean", _pooled(x)),
    "sum": lambda learn, x: learn.total("sum", _pooled(x))[0],
    "length": lambda learn, x: float(learn.total("count", 1.0 * missing(x))[1]),
    "var": _variance,
    "sd": lambda learn, x: _variance(learn, x) ** 0.5,
    "min": functools.partial(_extreme, 0),
    "max": functools.partial(_extreme, 1),
    "range": lambda learn, x: learn.range("range", _pooled(x)),
    "median": lambda learn, x: _quantile(learn, x, 0.5),
    "quantile": _quantile,
}

# These always pass over missing values, so R's na.rm= is accepted and has nothing to change.
SUMMARIES = frozenset(["mean", "sum", "var", "sd", "min", "max", "range", "median", "quantile"])
