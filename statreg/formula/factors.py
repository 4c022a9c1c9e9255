"""Functions that make factors, and convert to and from them."""

import functools
import itertools
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import DataError, FormulaError, shown, suggestion
from statreg.formula.bases import numeric_column, whole_number
from statreg.formula.contrasts import Contrast, read_contrast
from statreg.formula.memory import Learner
from statreg.formula.values import (
    Factor,
    Value,
    as_factor,
    as_numbers,
    days,
    is_column,
    label,
    labelled_factor,
)


def constant_labels(value: Value) -> tuple[str, ...]:
    if is_column(value):
        raise FormulaError("levels and labels are constants, as in c('a', 'b')")
    return tuple(map(label, value if isinstance(value, tuple) else (value,)))


def _check_known(factor: Factor, learnt: int) -> None:
    if len(factor.levels) > learnt:
        raise DataError(f"the level {shown(factor.levels[learnt:])} was not seen in fitting")


def _relabelled(factor: Factor, labels: Value) -> Factor:
    names = constant_labels(labels)
    if len(names) == 1 < len(factor.levels):
        names = tuple(f"{names[0]}{place + 1}" for place in range(len(factor.levels)))
    if len(names) != len(factor.levels):
        raise FormulaError(f"it needs a label for each of the levels {shown(factor.levels)}")
    return labelled_factor(factor.codes, names)


def factor(
    learn: Learner, x: Value, levels: Value = None, labels: Value = None, ordered: Value = None
) -> Factor:
    """A factor, with its levels in a given order or under other names."""
    made = as_factor(x)
    is_ordered = made.ordered if ordered is None else bool(ordered)
    if levels is not None:
        if len(set(constant_labels(levels))) < len(constant_labels(levels)):
            raise FormulaError("a level is listed twice")
        made = made.recoded(constant_labels(levels))
    else:
        made, learnt = learn.used_levels(made)
        if labels is not None:
            _check_known(made, learnt)
    if labels is not None:
        made = _relabelled(made, labels)
    return Factor(made.codes, made.levels, is_ordered)


def ordered(learn: Learner, x: Value, levels: Value = None, labels: Value = None) -> Factor:
    return factor(learn, x, levels, labels, True)


def add_missing(learn: Learner, x: Value) -> Factor:
    """addNA(): a factor in which a missing value is a last level."""
    made = factor(learn, x)
    codes = np.where(made.codes < 0, len(made.levels), made.codes)
    return replace(labelled_factor(codes, (*made.levels, "NA")), ordered=made.ordered)


def relevel(learn: Learner, x: Value, ref: Value) -> Factor:
    """Move one level to the front. In a factor, a number is the level's place, as in R."""
    made = factor(learn, x, ordered=False)
    first = label(ref)
    if isinstance(ref, float) and isinstance(x, Factor):
        if ref > len(made.levels) and first in made.levels:
            raise FormulaError(
                f'a number is the level\'s place. For the level, write ref="{first}"'
            )
        first = made.levels[whole_number("ref, the level's place,", ref, 1, len(made.levels)) - 1]
    if first not in made.levels:
        raise DataError(
            f"{first!r} is not among the levels {shown(made.levels)}."
            + suggestion(first, made.levels)
        )
    return made.recoded((first, *(level for level in made.levels if level != first)))


def with_contrast(
    learn: Learner,
    x: Value,
    contr: Value = None,
    how_many: Value = None,
    base: Value = None,
    levels: Value = None,
) -> Factor:
    """C(): a factor with its own contrasts, or with the first few of them."""
    made = factor(learn, x, levels)
    if contr is None and base is None and how_many is None:
        return made
    usual = "poly" if made.ordered and base is None else "treatment"
    contrast = read_contrast(usual if contr is None else contr, base)
    if contr not in (None, "treatment") and isinstance(base, float):
        contrast = replace(contrast, numbered=True)
    if how_many is not None:
        contrast = replace(contrast, most=whole_number("how.many", how_many, 1))
    return replace(made, contrast=contrast)


def named_contrast(kind: str, learn: Learner, n: Value = None, base: Value = None) -> Contrast:
    """contr.sum(3) and the like. The number of levels is the factor's, whatever `n` says."""
    if isinstance(n, str) and base is None:
        base = n
    return replace(read_contrast(kind, base), numbered=isinstance(n, float))


def treatment(learn: Learner, reference: Value = None) -> Contrast:
    """Python's spelling, in which the reference is a level and never a place."""
    return Contrast("treatment", None if reference is None else label(reference))


def cross(learn: Learner, columns: list[Value], separator: str, first_fastest: bool) -> Factor:
    """The combinations of levels that occur."""
    factors = [learn.levels(f"levels {at}", as_factor(one))[0] for at, one in enumerate(columns)]
    if not factors:
        raise FormulaError("it needs columns")
    codes = np.column_stack([one.codes for one in factors])
    present = (codes >= 0).all(axis=1)
    cells = np.zeros(present.sum(), dtype=np.intp)
    for one in reversed(factors) if first_fastest else factors:
        cells = pd.factorize(cells * len(one.levels) + one.codes[present], sort=True)[0]
    examples = np.zeros((cells.max(initial=-1) + 1, len(factors)), dtype=np.intp)
    examples[cells] = codes[present]
    found = tuple(map(tuple, examples.tolist()))
    known = learn.fact("cells", lambda: found, functools.partial(_merge_cells, first_fastest))
    place = {cell: index for index, cell in enumerate(dict.fromkeys(known + found))}
    by_factor = zip(factors, zip(*place, strict=True), strict=False)
    labels = (map(one.levels.__getitem__, own) for one, own in by_factor)
    names = tuple(map(separator.join, zip(*labels, strict=True)))
    if len(set(names)) < len(names):
        raise DataError(f"two combinations of levels read the same when joined by {separator!r}")
    crossed = np.full(len(codes), -1)
    crossed[present] = np.array([place[cell] for cell in found], dtype=np.intp)[cells]
    return Factor(crossed, names)


def _merge_cells(first_fastest: bool, left: Any, right: Any) -> Any:
    return tuple(sorted({*left, *right}, key=lambda cell: cell[::-1] if first_fastest else cell))


def interaction(learn: Learner, *columns: Value, sep: Value = ".", drop: Value = True) -> Factor:
    return cross(learn, list(columns), label(sep), first_fastest=True)


def cut(
    learn: Learner,
    x: Value,
    breaks: Value,
    labels: Value = None,
    include_lowest: Value = False,
    right: Value = True,
    dig_lab: Value = 3,
    ordered_result: Value = False,
) -> Value:
    """Intervals, between given breaks or of equal width."""
    x = numeric_column(x)
    if isinstance(breaks, tuple):
        edges = np.sort(as_numbers(breaks))
    else:
        low, high = learn.range("range", x)
        edges = np.linspace(low, high, whole_number("breaks", breaks, 2) + 1)
        edges[[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
    if len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise DataError("it needs at least two breaks, all different")
    codes: Any = np.searchsorted(edges, x, side="left" if right else "right") - 1
    if include_lowest:
        codes[x == edges[0 if right else -1]] = 0 if right else len(edges) - 2
    codes[codes >= len(edges) - 1] = -1
    if labels is False:
        return np.where(codes < 0, np.nan, codes + 1.0)
    for digits in range(whole_number("dig.lab", dig_lab, 1, 17), 18):
        marks = [f"{edge + 0:.{digits}g}".replace("inf", "Inf") for edge in edges]
        if len(set(marks)) == len(marks):
            break
    if marks[0] == "-Inf" and marks[-1] == "Inf":
        marks[-1] = " Inf"  # R pads the two to one width.
    opening, closing = "(]" if right else "[)"
    names = [f"{opening}{a},{b}{closing}" for a, b in itertools.pairwise(marks)]
    if include_lowest:
        end = 0 if right else -1
        names[end] = f"[{names[end][1:-1]}]"
    made = Factor(codes, tuple(names))
    made = made if labels is None else _relabelled(made, labels)
    return replace(made, ordered=bool(ordered_result))


def as_numeric(learn: Learner, x: Value) -> Value:
    """Numbers from text; from a factor, the places of its levels, as in R."""
    if not isinstance(x, Factor):
        return as_numbers(x)
    if x.text:
        return x.by_level(pd.to_numeric(np.array(x.levels, dtype=object), errors="coerce"))
    made, learnt = learn.levels("levels", x)
    _check_known(made, learnt)
    return made.by_level(range(1, learnt + 1))


def as_character(learn: Learner, x: Value) -> Factor:
    made = as_factor(x)
    return labelled_factor(made.codes, made.levels, text=True)


def as_date(learn: Learner, x: Value) -> Value:
    """Days since 1970, from text such as "2024-03-01"."""
    if not isinstance(x, str | Factor):
        return np.floor(as_numbers(x))
    texts = [x] if isinstance(x, str) else list(x.levels)
    moments = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
    if moments.hasnans:
        raise DataError(f"{texts[moments.isna().argmax()]!r} is not a date written as 2024-03-01")
    counted = days(moments.tz_localize(None).to_numpy())
    return float(counted[0]) if isinstance(x, str) else x.by_level(counted)
