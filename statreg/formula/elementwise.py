"""The functions that act row by row on numbers, each with its derivatives."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special


class Elementwise(NamedTuple):
    """A function, and its derivative in each argument as a formula in u, v and w."""

    function: Callable[..., Any]
    partials: tuple[str, ...]
    logical: bool = False


def _compare(test: np.ufunc, left: Any, right: Any) -> Any:
    return np.where(np.isnan(left) | np.isnan(right), np.nan, test(left, right))


def _and(left: Any, right: Any) -> Any:
    return np.where((left == 0) | (right == 0), 0.0, np.abs(np.sign(left) * np.sign(right)))


def _not(value: Any) -> Any:
    return 1 - np.abs(np.sign(value))


def _or(left: Any, right: Any) -> Any:
    return _not(_and(_not(left), _not(right)))


def _ifelse(test: Any, yes: Any, no: Any) -> Any:
    return np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))


def _normal_density(value: Any) -> Any:
    return np.exp(-0.5 * value * value) / np.sqrt(2 * np.pi)


def _choose(n: Any, k: Any) -> Any:
    """As in R, k is rounded and n may be any number. scipy has no value at a negative whole n."""
    k = np.rint(k)
    found = np.where(n < 0, (-1.0) ** k * special.binom(k - n - 1, k), special.binom(n, k))
    return np.where(k < 0, 0 * n, np.where(n == np.rint(n), np.rint(found), found))


def _polygamma(value: Any, order: Any) -> Any:
    return special.polygamma(np.asarray(order).astype(int), value)


_COMPARISONS: dict[str, np.ufunc] = {
    "==": np.equal, "!=": np.not_equal, "<": np.less,
    ">": np.greater, "<=": np.less_equal, ">=": np.greater_equal,
}  # fmt: skip
_OF_ONE: dict[str, tuple[Callable[..., Any], str]] = {
    "exp": (np.exp, "exp(u)"),
    "expm1": (np.expm1, "exp(u)"),
    "log": (np.log, "1/u"),
    "log2": (np.log2, "1/(u*log(2))"),
    "log10": (np.log10, "1/(u*log(10))"),
    "log1p": (np.log1p, "1/(1 + u)"),
    "sqrt": (np.sqrt, "0.5/sqrt(u)"),
    "cbrt": (np.cbrt, "1/(3*cbrt(u)^2)"),
    "abs": (np.abs, "sign(u)"),
    "sign": (np.sign, "0"),
    "floor": (np.floor, "0"),
    "ceiling": (np.ceil, "0"),
    "trunc": (np.trunc, "0"),
    "round": (np.rint, "0"),
    "sin": (np.sin, "cos(u)"),
    "cos": (np.cos, "-sin(u)"),
    "tan": (np.tan, "1/cos(u)^2"),
    "asin": (np.arcsin, "1/sqrt(1 - u^2)"),
    "acos": (np.arccos, "-1/sqrt(1 - u^2)"),
    "atan": (np.arctan, "1/(1 + u^2)"),
    "sinh": (np.sinh, "cosh(u)"),
    "cosh": (np.cosh, "sinh(u)"),
    "tanh": (np.tanh, "1/cosh(u)^2"),
    "asinh": (np.arcsinh, "1/sqrt(u^2 + 1)"),
    "acosh": (np.arccosh, "1/sqrt(u^2 - 1)"),
    "atanh": (np.arctanh, "1/(1 - u^2)"),
    "gamma": (special.gamma, "gamma(u)*digamma(u)"),
    "lgamma": (special.gammaln, "digamma(u)"),
    "digamma": (special.digamma, "psigamma(u, 1)"),
    "erf": (special.erf, "2*sqrt(2)*dnorm(sqrt(2)*u)"),
    "erfc": (special.erfc, "-2*sqrt(2)*dnorm(sqrt(2)*u)"),
    "plogis": (special.expit, "plogis(u)*plogis(-u)"),
    "qlogis": (special.logit, "1/(u*(1 - u))"),
    "dnorm": (_normal_density, "-u*dnorm(u)"),
    "pnorm": (special.ndtr, "dnorm(u)"),
    "qnorm": (special.ndtri, "1/dnorm(qnorm(u))"),
}
_OF_TWO: dict[str, tuple[Callable[..., Any], str, str]] = {
    "+": (np.add, "1", "1"),
    "-": (np.subtract, "1", "-1"),
    "*": (np.multiply, "v", "u"),
    "/": (np.divide, "1/v", "-(u/v/v)"),
    "^": (np.power, "v*u^(v - 1)", "u^v*log(u)"),
    "%%": (np.mod, "1", "-(u%/%v)"),
    "%/%": (np.floor_divide, "0", "0"),
    "pmin": (np.minimum, "u <= v", "u > v"),
    "pmax": (np.maximum, "u >= v", "u < v"),
    "atan2": (np.arctan2, "v/(u^2 + v^2)", "-u/(u^2 + v^2)"),
    "choose": (_choose, "choose(u, v)*(digamma(u + 1) - digamma(u - round(v) + 1))", "0"),
    "psigamma": (_polygamma, "psigamma(u, v + 1)", "0"),
}

# Keyed by name and number of arguments, since "-" has two meanings.
ELEMENTWISE: dict[tuple[str, int], Elementwise] = {
    **{(name, 1): Elementwise(row[0], row[1:]) for name, row in _OF_ONE.items()},
    **{(name, 2): Elementwise(row[0], row[1:]) for name, row in _OF_TWO.items()},
    **{
        (name, 2): Elementwise(functools.partial(_compare, test), ("0", "0"), True)
        for name, test in _COMPARISONS.items()
    },
    ("-", 1): Elementwise(np.negative, ("-1",)),
    ("+", 1): Elementwise(np.positive, ("1",)),
    ("!", 1): Elementwise(_not, ("0",), True),
    ("&", 2): Elementwise(_and, ("0", "0"), True),
    ("|", 2): Elementwise(_or, ("0", "0"), True),
    ("ifelse", 3): Elementwise(_ifelse, ("0", "u != 0", "u == 0")),
}
COMPARISONS = frozenset(_COMPARISONS)
