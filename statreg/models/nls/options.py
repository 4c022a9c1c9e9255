"""Reading `start`, `bounds` and `fixed`, which name parameters or single groups' coefficients."""

import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statreg.errors import StatregError, listing, suggestion
from statreg.fit.options import range_ends
from statreg.formula.tree import Node, names_in
from statreg.formula.values import label
from statreg.frame.curve import Curve
from statreg.models.nls.variance import Variance
from statreg.numerics.arrays import Array


class Setup(NamedTuple):
    """The model that the options ask for. `fixed` and `units` are by name."""

    curve: Curve
    bounds: Array | None
    variance: Variance | None
    fixed: dict[str, float]
    units: dict[str, str]


def by_name(option: str, given: Any) -> dict[str, Any]:
    if given is None or type(given) is dict:
        return given or {}
    if not isinstance(given, Mapping | pd.Series):
        raise StatregError(
            f"{option}= is a dict by parameter, such as {{'a': ...}}, not {given!r:.60}."
        )
    return dict(given.items())  # type: ignore[arg-type]


def number(option: str, name: str, value: Any) -> float:
    if not isinstance(value, (float, int, numbers.Real)) or not math.isfinite(value):
        raise StatregError(f"{option}= needs a finite number for {name}, not {value!r:.60}.")
    return float(value)


def unknown_name(option: str, name: Any, curve: Curve, held: Any, columns: Any) -> StatregError:
    known = dict.fromkeys([*curve.function.parameters, *curve.names])
    if name in held:
        return StatregError(f"{name} is held by fixed=, so it cannot be in {option}= as well.")
    why = " It is a column of the data; give the parameter another name." if name in columns else ""
    return StatregError(
        f"{option}= names {name!r}, which is not among the parameters "
        f"{listing(curve.function.parameters)}.{why or suggestion(name, known)}"
    )


def by_coefficient(
    option: str, given: dict[str, Any], curve: Curve, held: Any = (), columns: Any = ()
) -> dict[str, Any]:
    """The values by coefficient. A parameter by group takes one, a dict by level, or a list."""
    found: dict[str, Any] = {}
    known = frozenset(curve.names)
    if not curve.levels and given.keys() <= known:
        return given
    for name, value in sorted(given.items(), key=lambda pair: pair[0] not in curve.levels):
        if name in curve.levels:
            names = curve.names_of(name)
            if isinstance(value, Mapping | pd.Series):
                named = {f"{name}[{label(level)}]": one for level, one in value.items()}
                found |= by_coefficient(option, named, curve, held)
            elif option == "bounds" or np.ndim(value) == 0:
                found |= {one: value for one in names if one in known}
            elif len(value) == len(names):
                found |= {one: each for one, each in zip(names, value, strict=True) if one in known}
            else:
                raise StatregError(
                    f"{option}= has {len(value)} values for {name}, which has {len(names)} groups."
                )
        elif name in known:
            found[name] = value
        else:
            raise unknown_name(option, name, curve, held, columns)
    return found


def still_in_use(given: Any, coefficients: Iterable[str], mean: Node) -> dict[str, Any] | None:
    """An option by name, less what it says of old `coefficients` that a new mean lacks."""
    if given is None:
        return None
    gone = {name.partition("[")[0] for name in coefficients} - set(names_in(mean))
    return {
        name: value
        for name, value in given.items()
        if name.partition("[")[0] not in gone
        if "[" not in name or f"{name.partition('[')[0]}[" in mean.text
    }


def start_vector(values: dict[str, Any], curve: Curve, bounds: Array | None) -> Array:
    """NaN where no value was given."""
    start = np.array(
        [number("start", name, values[name]) if name in values else np.nan for name in curve.names]
    )
    for place in (
        () if bounds is None else np.flatnonzero((start < bounds[:, 0]) | (start > bounds[:, 1]))
    ):
        raise StatregError(f"The start of {curve.names[place]} lies outside its bounds.")
    return start


def bounds_matrix(values: dict[str, Any], curve: Curve) -> Array:
    """A row (lowest, highest) for each coefficient."""
    return np.array([_pair(name, values.get(name, (None, None))) for name in curve.names])


def _pair(name: str, value: Any) -> tuple[float, float]:
    ends = range_ends(value)
    if ends is None:
        raise StatregError(
            f"bounds= needs (lowest, highest) for {name}, with None for no end, not {value!r:.60}."
        )
    low, high = ends
    if not low < high:
        hint = " To hold it at one value, use fixed=." if low == high else ""
        raise StatregError(f"The lower bound of {name} must be below the upper.{hint}")
    return ends
