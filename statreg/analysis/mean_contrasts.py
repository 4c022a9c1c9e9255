"""The weights of contrasts among means: the user's own, or a family under emmeans' name."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import StatregError, listing, suggestion
from statreg.formula.values import has_labels, label, reorders_count
from statreg.numerics.arrays import Array

# Each family, and how its p-values are adjusted by default.
FAMILIES = {"trt.vs.ctrl": "dunnettx", "eff": "fdr", "poly": "none"}
_DEGREES = ("linear", "quadratic", "cubic", "quartic", "degree 5", "degree 6")


def given_contrasts(
    given: Any, names: Sequence[str], cells: Sequence[tuple[Any, ...]]
) -> tuple[list[Any], Array]:
    """The labels and a row of weights for each contrast, from lists or from dicts by mean."""
    rows = (
        [_in_order(one, names, cells) for one in given.values()]
        if isinstance(given, Mapping)
        else []
    )
    try:
        matrix = np.array(rows, dtype=float)
    except TypeError, ValueError:
        matrix = np.empty(0)
    if matrix.shape[1:] != (len(names),) or not np.isfinite(matrix).all():
        raise StatregError(
            f"contrast() takes a dict of lists, each with {len(names)} numbers: one for each mean "
            "of a group, in the table's order. A dict of weights by level serves as a list."
        )
    return list(given), matrix


def _in_order(weights: Any, names: Sequence[str], cells: Sequence[tuple[Any, ...]]) -> Any:
    """Weights by a mean's name or levels as a list, with zero for the means left out."""
    if isinstance(weights, pd.Series) and not has_labels(weights.index):
        if reorders_count([" ".join(map(label, cell)) for cell in cells]):
            raise StatregError(
                "contrast() has weights under the index 0, 1, ..., which could be positions or the "
                f"means {listing(names, 12)}. Pass .to_dict() for levels, or .tolist()."
            )
        return weights
    if not isinstance(weights, Mapping | pd.Series):
        return weights
    places: dict[tuple[str, ...], int] = {(name,): place for place, name in enumerate(names)}
    places |= {tuple(map(label, cell)): place for place, cell in enumerate(cells)}
    found: dict[int, Any] = {}
    for key, weight in weights.items():
        place = places.get(tuple(map(label, key if isinstance(key, tuple) else (key,))))
        if place is None or place in found:
            raise StatregError(
                f"contrast() has a weight for {key!r:.60}, which is not a mean or is named twice."
                f"{suggestion(key, names)} The means are: {listing(names, 12)}."
            )
        found[place] = weight
    return [found.get(place, 0) for place in range(len(names))]


def named_contrasts(
    family: str, names: Sequence[str], ref: Any, sign: str
) -> tuple[list[str], Array]:
    """The labels and a row of weights for each contrast. `sign` stands between two means' names."""
    count = len(names)
    if family == "eff":
        return [f"{name} effect" for name in names], np.eye(count) - 1 / count
    if family == "poly":
        weights = _whole_polynomials(count, min(count - 1, len(_DEGREES)))
        return list(_DEGREES[: len(weights)]), weights
    control = _control(names, ref)
    others = [place for place in range(count) if place != control]
    labels = [names[place] + sign + names[control] for place in others]
    return labels, np.eye(count)[others] - (np.arange(count) == control)


def _control(names: Sequence[str], ref: Any) -> int:
    if ref is None:
        return 0
    for spelling in (label(ref), f"({label(ref)})"):
        if spelling in names:
            return list(names).index(spelling)
    raise StatregError(
        f"ref= must name one of the means {listing(map(repr, names), 12)}, not {ref!r:.60}."
        + suggestion(ref, names)
    )


def _whole_polynomials(count: int, degree: int) -> Array:
    """Orthogonal polynomials on even steps, as the smallest whole numbers, which tables give."""
    x = np.array([Fraction(2 * place - count + 1) for place in range(count)])
    rows = [x * 0, x * 0 + 1]
    for order in range(degree):
        fall = Fraction(order**2 * (count**2 - order**2), 4 * order**2 - 1)
        rows.append(x * rows[-1] - fall * rows[-2])
    whole = (row * math.lcm(*(one.denominator for one in row)) for row in rows[2:])
    return np.array([row / math.gcd(*map(int, row)) for row in whole], dtype=float)
