"""What a formula learns from the data, kept so that new rows are treated like the old."""

import contextlib
import functools
import itertools
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from statreg.errors import DataError
from statreg.formula.values import Factor, dictionary_order
from statreg.numerics.arrays import Array, quantiles

# Begins the owner's name for a fact about the rows that remain once the incomplete are dropped.
ROWS_USED = "\0"


@dataclass
class Memory:
    """Facts by the expression that needed them and their name. Each is computed once."""

    facts: dict[tuple[str, str], Any] = field(default_factory=dict)

    def recall[T](
        self, key: tuple[str, str], compute: Callable[[], T], merge: Callable[[T, T], T] | None
    ) -> T:
        """The fact, computed from the rows at hand if it is new.

        `merge` pools its values on two parts of the data; it is None where nothing can.
        """
        if key not in self.facts:
            self.facts[key] = compute()
        fact: T = self.facts[key]
        return fact

    def copy(self) -> Memory:
        return Memory(dict(self.facts))


def _least_of_each(left: Array, right: Array) -> Array:
    return np.asarray(np.fmin(left, right))


def _merge_levels(text: bool, left: tuple[str, ...], right: tuple[str, ...]) -> tuple[str, ...]:
    """Pool the levels seen in two parts of the data, in the order that both parts follow."""
    if left == right:
        return left
    pooled = list(dict.fromkeys(left + right))
    keys: list[Callable[[str], Any]] = (
        [dictionary_order] if text else [float, dictionary_order, str]
    )
    for key in keys:
        with contextlib.suppress(ValueError):
            if all(list(part) == sorted(part, key=key) for part in (left, right)):
                return tuple(sorted(pooled, key=key))
    return tuple(pooled)


@dataclass(frozen=True, slots=True)
class Learner:
    """The summaries that one call in a formula may take of its columns. NaN is passed over."""

    memory: Memory
    owner: str

    def fact[T](self, name: str, compute: Callable[[], T], merge: Callable[[T, T], T] | None) -> T:
        return self.memory.recall((self.owner, name), compute, merge)

    def total(self, name: str, x: Array) -> tuple[float, int]:
        """The sum and the number of values."""
        found = self.fact(name, lambda: np.array([np.nansum(x), np.sum(x == x)]), operator.add)
        if not found[1]:
            raise DataError("every value is missing")
        if np.isinf(found[0]) or np.isnan(found[0]):
            raise DataError("a value is infinite")
        return float(found[0]), int(found[1])

    def mean(self, name: str, x: Array) -> float:
        total, count = self.total(name, x)
        return total / count

    def variance(self, name: str, x: Array, about: float) -> float:
        total, count = self.total(name, (x - about) ** 2)
        return total / max(count - 1, 1)

    def range(self, name: str, x: Array) -> tuple[float, float]:
        def extremes() -> Array:
            return np.array([np.fmin.reduce(side, initial=np.nan) for side in (x, -x)])

        low, high = self.fact(name, extremes, _least_of_each)
        if not np.isfinite(low + high):
            raise DataError("every value is missing" if np.isnan(low) else "a value is infinite")
        return float(low), float(-high)

    def quantiles(self, name: str, x: Array, shares: list[float]) -> list[float]:
        def compute() -> list[float]:
            present = x[x == x]
            if not len(present):
                raise DataError("there are no values to take quantiles of")
            return quantiles(present, shares)

        return self.fact(name, compute, None) if shares else []

    def levels(self, name: str, factor: Factor) -> tuple[Factor, int]:
        """The factor over its learnt levels followed by any new ones; how many were learnt."""
        ordered, text = self.fact(name + " kind", lambda: (factor.ordered, factor.text), max)
        known = self.fact(name, lambda: factor.levels, functools.partial(_merge_levels, text))
        if known != factor.levels:
            factor = factor.recoded(tuple(dict.fromkeys(known + factor.used_levels())))
        return Factor(factor.codes, factor.levels, ordered, text, factor.contrast), len(known)

    def used_levels(self, factor: Factor, keep_unused: bool = False) -> tuple[Factor, int]:
        """As `levels`, but of those that had a row in fitting."""
        factor, learnt = self.levels("levels", factor)
        seen = self.fact("used", lambda: (factor.counts()[:learnt] > 0) | keep_unused, operator.or_)
        known = tuple(itertools.compress(factor.levels, seen.tolist()))
        if len(known) < len(factor.levels):
            factor = factor.recoded(tuple(dict.fromkeys(known + factor.used_levels())))
        return factor, len(known)
