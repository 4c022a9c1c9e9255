"""What an expression evaluates to, and the conversions between those kinds.

Besides the classes here, a value is a float array (a numeric column), a float, a string or a
bool (a constant), or a tuple of constants, as `c()` makes.
"""

import datetime
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import DataError, shown
from statreg.formula.misread import advice_on
from statreg.formula.tree import number_text
from statreg.numerics.arrays import Array

Value = Any

_PUNCTUATION = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"
_COLLATION = {ord(mark): place for place, mark in enumerate(_PUNCTUATION)}
FEW_VALUES = 1024  # Unless told so, pandas sizes a hash table for as many values as rows.


@dataclass(frozen=True, slots=True)
class Logical:
    """A column of 0, 1 and NaN: a number in arithmetic, a factor as a term."""

    values: Array


@dataclass(frozen=True, slots=True)
class Labelled:
    """Numbers that read otherwise as levels: dates, and integers too long for a float."""

    values: Array
    original: Any
    kind: str


@dataclass(frozen=True, slots=True)
class Basis:
    """Several numeric columns that make one variable."""

    values: Array
    suffixes: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Factor:
    """Codes into `levels`, -1 where missing. `text` marks strings never declared a factor."""

    codes: Array
    levels: tuple[str, ...]
    ordered: bool = False
    text: bool = False
    contrast: Any = None

    def recoded(self, levels: Sequence[str]) -> Factor:
        """The same values over other levels; those not among them become missing."""
        if tuple(levels) == self.levels:
            return self
        codes = _recode(self.codes, self.levels, levels)
        return replace(self, codes=codes, levels=tuple(levels))

    def counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def used_levels(self) -> tuple[str, ...]:
        pairs = zip(self.levels, self.counts().tolist(), strict=True)
        return tuple(level for level, count in pairs if count)

    def by_level(self, values: Iterable[float]) -> Array:
        """Spread one number per level over the rows."""
        return np.asarray(np.array([*values, np.nan], dtype=float)[self.codes])


def _recode(codes: Array, labels: Sequence[str], levels: Sequence[str]) -> Array:
    place = {level: index for index, level in enumerate(levels)}
    return np.array([*(place.get(one, -1) for one in labels), -1], dtype=np.intp)[codes]


def dictionary_order(text: str) -> tuple[str, str, str]:
    """A sort key: letters first, then accents, then lower case before upper."""
    folded = bare = text.casefold()
    if not text.isascii():
        folded = unicodedata.normalize("NFD", folded)
        bare = "".join(mark for mark in folded if not unicodedata.combining(mark))
    return bare.translate(_COLLATION), folded, text.swapcase()


def label(value: object) -> str:
    """A value as the name of a level."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if isinstance(value, float | np.floating):
        whole = float(value).is_integer() and abs(float(value)) <= 2**53
        return str(int(value)) if whole else number_text(float(value))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def labelled_factor(codes: Array, values: Iterable[object], text: bool = False) -> Factor:
    """A factor from codes into `values`. Text is sorted; values that read alike are one level."""
    labels = [label(value) for value in values]
    levels = list(dict.fromkeys(labels))
    if text:
        levels.sort(key=dictionary_order)
    if levels != labels:
        codes = _recode(codes, labels, levels)
    return Factor(codes.astype(np.intp, copy=False), tuple(levels), text=text)


def as_factor(value: Value) -> Factor:
    """Any column as a factor."""
    if isinstance(value, Factor):
        return value
    if isinstance(value, Logical):
        return Factor(np.nan_to_num(value.values, nan=-1).astype(np.intp), ("FALSE", "TRUE"))
    if not isinstance(value, Labelled | np.ndarray):
        raise DataError("a factor is made from a single column")
    held = value.original if isinstance(value, Labelled) else value
    codes, found = pd.factorize(held, sort=True, size_hint=FEW_VALUES)
    return labelled_factor(codes, found.tolist())


def as_numbers(value: Value) -> Any:
    """A value as a float or an array of floats."""
    if isinstance(value, np.ndarray | float):
        return value
    if isinstance(value, Logical | Labelled | Basis):
        return value.values
    if isinstance(value, bool):
        return float(value)
    if isinstance(value, tuple) and not any(isinstance(one, str) for one in value):
        return np.array(value, dtype=float)
    if isinstance(value, Factor):
        raise DataError(
            numbers_as_text(value) or f"it needs numbers, but got the labels {shown(value.levels)}"
        )
    raise DataError(f"it needs numbers, but got {value!r:.60}")


def is_column(value: Value) -> bool:
    return isinstance(value, np.ndarray | Factor | Logical | Labelled | Basis)


def missing(value: Value) -> Array:
    """Which rows of a column are missing."""
    if isinstance(value, Factor):
        return value.codes < 0
    gaps: Array = np.isnan(as_numbers(value))
    return gaps if gaps.ndim == 1 else np.asarray(gaps.any(axis=1))


def take(value: Value, rows: Array | slice) -> Value:
    """Some rows of a column."""
    if isinstance(value, np.ndarray):
        return value[rows]
    if isinstance(value, Factor):
        return Factor(value.codes[rows], value.levels, value.ordered, value.text, value.contrast)
    if isinstance(value, Labelled):
        return Labelled(value.values[rows], value.original[rows], value.kind)
    return replace(value, values=value.values[rows]) if is_column(value) else value


def days(moments: Any) -> Any:
    """Dates as days since 1970, as R counts them."""
    return (moments - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")


def numbers_as_text(factor: Factor) -> str | None:
    """If undeclared text looks like a numeric column that was read badly, what to tell the user."""
    return advice_on(factor.levels) if factor.text else None


def has_labels(index: "pd.Index[Any]") -> bool:
    """Whether an index says more than the unnamed 0, 1, 2, ... that pandas supplies.

    Its class is no guide: which whole numbers are stored as a range varies with pandas' version.
    """
    counts = index.dtype.kind in "iu" and index.equals(pd.RangeIndex(len(index)))
    return index.name is not None or not counts


def reorders_count(levels: Sequence[str]) -> bool:
    """Whether levels are 0, 1, 2, ... in another order, so that a plain index has two readings."""
    count = list(map(str, range(len(levels))))
    return set(levels) == set(count) and list(levels) != count
