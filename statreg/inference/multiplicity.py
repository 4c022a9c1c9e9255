"""P-values and intervals that hold for a family of comparisons, and letters that summarise them."""

import string
from typing import Any

import numpy as np
from scipy import special

from statreg.numerics.arrays import Array
from statreg.numerics.distributions import chi_squared_p, critical_value, f_p, two_sided_p
from statreg.numerics.studentized_range import tukey_critical, tukey_p

ADJUSTMENTS = ("tukey", "bonferroni", "holm", "sidak", "scheffe", "fdr", "none")


def adjusted_p(adjust: str, statistics: Array, df: Any, rank: int) -> Array:
    """Two-sided p-values for a family that spans `rank` dimensions. A NaN counts in its size."""
    if adjust == "tukey":
        return tukey_p(statistics, rank + 1, df)
    if adjust == "scheffe":
        squares = statistics**2
        limit = chi_squared_p(squares, rank)
        return np.asarray(np.where(np.isinf(df), limit, f_p(squares / rank, rank, df)))
    p_values: Array = two_sided_p(statistics, df)
    count = len(p_values)
    order = np.argsort(p_values)[: np.sum(p_values == p_values)]
    ranks = np.arange(len(order))
    if adjust == "bonferroni":
        p_values *= count
    elif adjust == "sidak":
        p_values = -np.expm1(count * np.log1p(-p_values))
    elif adjust == "holm":
        p_values[order] = np.maximum.accumulate(p_values[order] * (count - ranks))
    elif adjust == "fdr":
        scaled = p_values[order] * count / (ranks + 1)
        p_values[order[::-1]] = np.minimum.accumulate(scaled[::-1])
    return np.asarray(np.minimum(p_values, 1))


def adjusted_critical(adjust: str, level: float, df: Any, rank: int, count: int) -> Any:
    """The family's multiple of a standard error; Bonferroni's where the tests are stepwise."""
    if adjust == "none" or count < 2:
        return critical_value(level, df)
    if adjust == "tukey":
        return tukey_critical(level, rank + 1, df)
    if adjust == "scheffe":
        squares = rank * special.fdtri(rank, df, level)
        return np.sqrt(np.where(np.isinf(df), special.chdtri(rank, 1 - level), squares))
    each = level ** (1 / count) if adjust == "sidak" else 1 - (1 - level) / count
    return critical_value(each, df)


def compact_letters(alike: Array) -> list[str]:
    """Letters such that two items share one exactly when the symmetric matrix says they are alike.

    Each letter marks a largest set of mutually alike items, and none is redundant.
    """
    alike = alike | np.eye(len(alike), dtype=bool)
    cover, groups = np.zeros(alike.shape, dtype=np.intp), []
    for item in range(len(alike)):
        while (open_pairs := alike[item] & (cover[item] == 0)).any():
            members, candidates = [item], alike[item].copy()
            candidates[item] = False
            while candidates.any():
                wanted = candidates & open_pairs
                member = int(np.flatnonzero(wanted if wanted.any() else candidates)[-1])
                members.append(member)
                candidates &= alike[member]
                candidates[member] = False
            groups.append(sorted(members))
            cover[np.ix_(members, members)] += 1
    needed = []
    for members in reversed(groups):
        if cover[np.ix_(members, members)].min() > 1:
            cover[np.ix_(members, members)] -= 1
        else:
            needed.append(members)
    found = [""] * len(alike)
    for place, members in enumerate(sorted(needed)):
        lap, letter = divmod(place, len(string.ascii_letters))
        for member in members:
            found[member] += string.ascii_letters[letter] + (str(lap) if lap else "")
    return found
