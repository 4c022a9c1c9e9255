"""Evaluating a tree on columns. A formula can call only what the tables and `env` hold."""

import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from statreg.errors import DataError, FormulaError, StatregError, listing, suggestion
from statreg.formula import comparisons
from statreg.formula.contrasts import KINDS, read_contrast
from statreg.formula.elementwise import COMPARISONS, ELEMENTWISE
from statreg.formula.functions import FUNCTIONS, SUMMARIES
from statreg.formula.memory import Learner, Memory
from statreg.formula.shorthand import match_arguments, own_functions, primitive, shorthands
from statreg.formula.tree import Call, Literal, Name, Node, fold
from statreg.formula.values import (
    Basis,
    Factor,
    Labelled,
    Logical,
    Value,
    as_factor,
    as_numbers,
    is_column,
    missing,
    take,
)

CONSTANTS: dict[str, Value] = {
    **dict.fromkeys(["pi", "np.pi", "math.pi"], math.pi),
    **dict.fromkeys(["np.e", "math.e"], math.e),
    **dict.fromkeys(["Inf", "np.inf"], math.inf),
    **dict.fromkeys(["NA", "NaN", "np.nan"], math.nan),
    **dict.fromkeys(["NULL", "None"]),
    **{f"contr.{kind}": f"contr.{kind}" for kind in KINDS},
}
_MISPLACED = {
    "offset": "offset() is a term of its own, as in y ~ x + offset(log(n)).",
    "nl": "nl() must be the whole right side of the formula.",
    "[": "a[g] is a parameter per group, inside nl(). To choose rows use subset=.",
    "~": "A formula has only one '~', and an expression has none. The logical not is !.",
    "ln": "The natural logarithm is log().",
    "Q": "Put an unusual name in backticks, as in `my var`.",
    "s": "For a smooth term use ns(x, df=4), or fit loess() or smooth_spline().",
    **dict.fromkeys(
        ["rank", "cumsum", "diff", "lag", "seq_along", "ave"],
        "Its value for a row depends on the other rows, so compute it as a column of the data.",
    ),
    "||": "|| belongs in a random term such as (x || g); the logical or is |.",
}


class Columns(Protocol):
    """The data, as the evaluator sees them."""

    n: int
    names: tuple[str, ...]

    def __contains__(self, name: str) -> bool: ...
    def column(self, name: str) -> Value: ...
    def convert(self, values: Any, name: str) -> Value: ...


def _kind(value: Value) -> str:
    if isinstance(value, Factor):
        return "labels"
    if isinstance(value, Labelled):
        return value.kind
    return "logicals" if isinstance(value, Logical) else "numbers"


def _merge_kinds(left: str | None, right: str | None) -> str | None:
    """A part of the data in which a column is all missing may take it for numbers."""
    return right if left == "numbers" else left


@dataclass(slots=True)
class Scope:
    """Where names are looked up: the columns, then `env`, then the constants."""

    columns: Columns
    env: Mapping[str, Any]
    memory: Memory

    def evaluate(self, node: Node) -> Value:
        if isinstance(node, Name):
            return self._look_up(node.name)
        return fold(primitive(node, own_functions(self.env)), self._combine)

    def _combine(self, node: Node, args: list[Value]) -> Value:
        if isinstance(node, Name):
            return self._look_up(node.name)
        if isinstance(node, Literal):
            return node.value
        assert isinstance(node, Call)
        try:
            result = self._call(node, args)
            if is_column(result) and not any(map(is_column, args)):
                return constant(node.text, as_numbers(result))
            return result
        except StatregError as error:
            message = str(error)
            ending = "" if message.endswith((".", "?")) else "."
            raise type(error)(f"In {node.text:.200}: {message}{ending}") from error.__cause__
        except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
            raise FormulaError(f"{node.text:.200} cannot take these arguments.") from error

    def _look_up(self, name: str) -> Value:
        # A name keeps the meaning it had in fitting, whatever columns new data bring or lack.
        column = self.columns.column(name) if name in self.columns else None
        kind = None if column is None else _kind(column)
        learnt = self.memory.recall((name, "kind"), lambda: kind, _merge_kinds)
        if learnt is not None:
            if kind == learnt != "labels":
                return column
            if column is not None:
                return self._as_in_fitting(Learner(self.memory, name), column, learnt)
        elif name in self.env and not callable(self.env[name]):
            return constant(name, self.env[name])
        elif name in CONSTANTS:
            return CONSTANTS[name]
        elif name in ("T", "F"):
            return name == "T"
        names = self.columns.names
        hint = suggestion(name, names) or f" The columns are: {listing(names, 12)}."
        raise DataError(f"The data have no column {name!r}.{hint}")

    def _as_in_fitting(self, learn: Learner, column: Value, learnt: str) -> Value:
        kind = _kind(column)
        if kind != learnt:
            if learnt != "labels" and missing(column).all():
                column = np.full(self.columns.n, np.nan)
                return Logical(column) if learnt == "logicals" else column
            known = (
                self.memory.facts.get((learn.owner, "levels"), ()) if learnt == "labels" else None
            )
            if known is None or not set(as_factor(column).used_levels()) <= set(known):
                raise DataError(
                    f"The column {learn.owner!r} held {learnt} in fitting, but holds {kind} now."
                )
            column = as_factor(column)
        return learn.levels("levels", column)[0]

    def _call(self, node: Call, args: list[Value]) -> Value:
        function = node.function
        if callable(self.env.get(function)):
            return self._call_own(node, args)
        if (function, len(args)) in ELEMENTWISE and not any(node.keywords):
            return self._elementwise(node, args)
        if function in FUNCTIONS:
            unnamed, named = _bind(function, node.keywords, args)
            result = FUNCTIONS[function](Learner(self.memory, node.text), *unnamed, **named)
            return _named_columns(result, node) if function == "cbind" else result
        raise unknown_function(node, self.env)

    def _elementwise(self, node: Call, args: list[Value]) -> Value:
        if any(isinstance(arg, Factor | str) for arg in args):
            if node.function in COMPARISONS:
                return comparisons.compare_labels(
                    Learner(self.memory, node.text), node.function, *args
                )
            if node.function == "ifelse":
                return comparisons.choose_labels(*args)
        columns = [arg for arg in args if is_column(arg)]
        if columns and any(isinstance(arg, tuple) and len(arg) != 1 for arg in args):
            raise FormulaError("a column meets several constants; to test for them use %in%")
        entry = ELEMENTWISE[node.function, len(args)]
        result = entry.function(*(np.transpose(as_numbers(arg)) for arg in args))
        if not columns:
            return tuple(result.tolist()) if np.ndim(result) else float(result)
        if result.ndim == 2:
            return replace(next(arg for arg in args if isinstance(arg, Basis)), values=result.T)
        branches = node.function == "ifelse" and args[1:]
        chosen = branches and all(isinstance(arg, Logical | bool) for arg in branches)
        return Logical(result) if entry.logical or chosen else result

    def _call_own(self, node: Call, args: list[Value]) -> Value:
        """Call the user's function, and refuse it on new rows if it looks beyond each row."""

        def run(values: Sequence[Value]) -> Any:
            plain = map(_plain, values)
            return call_own(node.function, self.env[node.function], node.keywords, *plain)

        learn = Learner(self.memory, node.text)
        fitting = (node.text, "row by row") not in self.memory.facts
        result = run(args)
        if not any(map(is_column, args)):
            return constant(node.function, result)
        if np.ndim(result) == 0:
            return learn.fact("value", lambda: constant(node.function, result), None)

        def is_row_by_row() -> bool:
            half = slice(None, None, -2)
            try:
                part = np.asarray(run([take(arg, half) for arg in args]))
                whole = np.asarray(result)[half]
                if whole.dtype.kind != "f":
                    return np.array_equal(part.astype(str), whole.astype(str))
                return np.allclose(part, whole, rtol=1e-9, atol=0, equal_nan=True)
            except ValueError:
                return False

        if not learn.fact("row by row", is_row_by_row, min) and not fitting:
            raise FormulaError(
                "the function's value for a row depends on the other rows, so it cannot be "
                "applied to new data. Compute it as a column, or use scale(), mean() and the like"
            )
        return self.columns.convert(result, node.text)


def _named_columns(joined: Basis, node: Call) -> Basis:
    """cbind()'s columns under their own names, as in R, where that tells them apart."""
    pairs = zip(node.keywords, node.args, strict=True)
    names = tuple(key or (arg.name if isinstance(arg, Name) else "") for key, arg in pairs)
    return replace(joined, suffixes=names) if len(set(names)) == len(names) else joined


def call_own(name: str, function: Callable[..., Any], keywords: Sequence[str], *args: Any) -> Any:
    """Call a function from `env`."""
    pairs = list(zip(keywords, args, strict=True))
    try:
        return function(
            *(arg for key, arg in pairs if not key), **{key: arg for key, arg in pairs if key}
        )
    except Exception as error:
        raise FormulaError(f"The function {name}() raised {error!r}.") from error


def _plain(value: Value) -> Any:
    """A value as the user's function receives it: a copy, which it is free to change."""
    if isinstance(value, Factor):
        return np.array([*value.levels, None], dtype=object)[value.codes]
    return np.array(as_numbers(value)) if is_column(value) else value


def constant(name: str, given: Any) -> Value:
    """A Python object as a constant, or several."""
    if given is None or isinstance(given, str | bool):
        return given
    values = np.asarray(given)
    if values.ndim <= 1 and values.dtype.kind in "biuf":
        return tuple(values.astype(float).tolist()) if values.ndim else float(values)
    if values.ndim == 1 and all(isinstance(one, str) for one in values):
        return tuple(map(str, values))
    if values.ndim == 2:
        return read_contrast(given)
    raise FormulaError(f"{name!r} must be a number, text, a list of those, or a function.")


def unknown_function(node: Call, env: Mapping[str, Any]) -> FormulaError:
    """The error for a call that no table answers."""
    function = node.function
    if function in _MISPLACED:
        return FormulaError(_MISPLACED[function])
    counts = [count for name, count in ELEMENTWISE if name == function]
    if counts:
        return FormulaError(f"{function}() takes {counts[0]} unnamed argument(s).")
    known = [*(name for name, _ in ELEMENTWISE), *FUNCTIONS, *shorthands(), *env, "offset", "nl"]
    return FormulaError(
        f"There is no function {function!r}.{suggestion(function, known, 0.6)} "
        "Your own functions come through env={...}."
    )


@functools.cache
def _parameters(function: Callable[..., Value]) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())[1:]


def _bind(
    function: str, keywords: Sequence[str], args: Sequence[Value]
) -> tuple[list[Value], dict[str, Value]]:
    parameters = _parameters(FUNCTIONS[function])
    spelt = {
        one.name.rstrip("_").replace("_", ".").replace("boundary", "Boundary"): one
        for one in parameters
        if one.kind is not one.VAR_POSITIONAL
    }
    pairs = [
        ("" if function in ("c", "cbind") else keyword.replace("_", "."), arg)
        for keyword, arg in zip(keywords, args, strict=True)
        if not (keyword == "na.rm" and function in SUMMARIES)
    ]
    unnamed = []
    if len(spelt) < len(parameters):
        unnamed = [arg for keyword, arg in pairs if not keyword]
        pairs = [pair for pair in pairs if pair[0]]
    bound = match_arguments(function, list(spelt), [key for key, _ in pairs], [a for _, a in pairs])
    for name, parameter in spelt.items():
        if parameter.default is parameter.empty and name not in bound:
            raise FormulaError(f"the argument {name!r} is missing")
    return unnamed, {spelt[name].name: value for name, value in bound.items()}
