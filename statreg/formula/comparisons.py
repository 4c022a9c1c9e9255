"""Tests and choices in which a side is a factor or text."""

import contextlib
import functools
import operator
import re
from typing import Any

import numpy as np

from statreg.errors import DataError, FormulaError, suggestion, warn
from statreg.formula.bases import numeric_column
from statreg.formula.elementwise import ELEMENTWISE
from statreg.formula.factors import as_date, constant_labels
from statreg.formula.memory import Learner
from statreg.formula.values import (
    Factor,
    Labelled,
    Logical,
    Value,
    as_factor,
    as_numbers,
    dictionary_order,
    is_column,
)


def is_in(learn: Learner, x: Value, table: Value) -> Logical:
    """Whether each value is among some constants. A missing value is not, as in R."""
    made = as_factor(x)
    wanted = {_as_level(one, made) for one in constant_labels(table)}
    return Logical(np.nan_to_num(made.by_level(level in wanted for level in made.levels)))


_SAME_TRUTH = {"TRUE": "1", "FALSE": "0", "1": "TRUE", "0": "FALSE"}


def _as_level(constant: str, factor: Factor) -> str:
    """A constant as the factor spells it. One that is nearly a level is likely to be a slip."""
    if constant in factor.levels:
        return constant
    if _SAME_TRUTH.get(constant) in factor.levels:
        return _SAME_TRUTH[constant]
    # Labels with digits, such as plot11 and plot12, are near each other by design.
    hint = suggestion(constant, factor.levels[:1000], 1.0 if re.search(r"\d", constant) else 0.85)
    if hint:
        warn(f"No row has the label {constant!r}.{hint}")
    return constant


def _as_number(learn: Learner, text: str, other: Value) -> Value:
    """Text that is compared with numbers, truth values or dates."""
    if isinstance(other, Logical) and text in ("TRUE", "FALSE"):
        return text == "TRUE"
    if not isinstance(other, Labelled) or other.kind != "dates":
        with contextlib.suppress(ValueError):
            return float(text)
        if not text[:1].isdigit():
            raise DataError(f"the label {text!r} is compared with numbers")
    return as_date(learn, text)


def compare_labels(learn: Learner, test: str, left: Value, right: Value) -> Logical:
    """A comparison in which at least one side is a factor or a string."""
    sides = (left, right)
    factors = [side for side in sides if isinstance(side, Factor)]
    compare = ELEMENTWISE[test, 2].function
    if not factors:
        numbers = [
            _as_number(learn, one, other) if isinstance(one, str) else one
            for one, other in (sides, sides[::-1])
        ]
        return Logical(compare(*map(as_numbers, numbers)))
    columns = [as_factor(side) if is_column(side) else constant_labels(side) for side in sides]
    if any(isinstance(one, tuple) and len(one) != 1 for one in columns):
        raise FormulaError("to compare with several values use %in%")
    columns = [
        one if isinstance(one, Factor) else (_as_level(one[0], factors[0]),) for one in columns
    ]
    found = [one.levels if isinstance(one, Factor) else one for one in columns]
    levels: Any = list(dict.fromkeys(functools.reduce(operator.add, found)))
    if test not in ("==", "!="):
        if factors[0].ordered and set(levels) == set(factors[0].levels):
            levels = factors[0].levels
        elif factors[0].text and not any(isinstance(side, float | np.ndarray) for side in sides):
            levels.sort(key=dictionary_order)
        else:
            raise DataError(f"{test} needs numbers, or an ordered factor and one of its levels")
    ranks = [
        one.recoded(levels).by_level(range(len(levels)))
        if isinstance(one, Factor)
        else float(levels.index(one[0]))
        for one in columns
    ]
    return Logical(compare(*ranks))


def choose_labels(test: Value, yes: Value, no: Value) -> Factor:
    """ifelse() where a branch is text."""
    condition = numeric_column(test)
    branches = [
        as_factor(side)
        if is_column(side)
        else Factor(np.zeros(1, dtype=np.intp), constant_labels(side))
        for side in (yes, no)
    ]
    levels = sorted({level for one in branches for level in one.levels}, key=dictionary_order)
    codes = np.where(condition != 0, *(one.recoded(levels).codes for one in branches))
    return Factor(np.where(np.isnan(condition), -1, codes), tuple(levels))
