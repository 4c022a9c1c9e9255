"""Learning a formula's facts from data that come in partitions.

Each partition runs the formula as if it were all the data, and notes what it learnt. A fact is
settled once all the facts it rests on were right in every partition; the rest wait for a new pass.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from statreg.errors import DataError
from statreg.formula.memory import ROWS_USED, Memory
from statreg.formula.tree import quote_name

Key = tuple[str, str]
Guesses = dict[Key, tuple[Any, Callable[[Any, Any], Any]]]


@dataclass
class GuessingMemory(Memory):
    """A memory that notes each fact it had to take from one partition alone."""

    guesses: Guesses = field(default_factory=dict)

    def recall[T](self, key: Key, compute: Callable[[], T], merge: Callable[[T, T], T] | None) -> T:
        if key in self.facts:
            return super().recall(key, compute, merge)
        if merge is None:
            raise DataError(
                f"its {key[1]} cannot be learnt partition by partition from a Dask frame. "
                "Give the numbers yourself, as in knots=c(...)"
            )
        fact = super().recall(key, compute, merge)
        self.guesses[key] = fact, merge
        return fact


def settle(memory: Memory, partitions: Sequence[Guesses]) -> bool:
    """Keep the pooled facts that rest on no wrong guess. True if no guess was wrong."""
    doubtful: list[str] = []
    for key in dict.fromkeys(key for guesses in partitions for key in guesses):
        owner = key[0]
        found = [guesses[key] for guesses in partitions if key in guesses]
        if len(found) < len(partitions) or any(_rests_on(owner, other) for other in doubtful):
            doubtful.append(owner)
            continue
        pooled = memory.facts[key] = functools.reduce(found[0][1], (fact for fact, _ in found))
        if not all(np.array_equal(fact, pooled) for fact, _ in found):
            doubtful.append(owner)
    return not doubtful


def _rests_on(owner: str, other: str) -> bool:
    """An expression rests on its own parts; the rows used rest on every expression."""
    if owner.startswith(ROWS_USED) and not other.startswith(ROWS_USED):
        return True
    return other in owner or quote_name(other) in owner
