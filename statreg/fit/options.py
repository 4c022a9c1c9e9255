"""Reading the options that several models and verbs share."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from statreg.errors import StatregError, check_choice, listing, suggestion
from statreg.formula.terms import Terms
from statreg.frame.layout import factor_text


def contrasts_among(contrasts: Any, terms: Terms) -> Any:
    """`contrasts=` without the factors that some terms lack."""
    if not isinstance(contrasts, Mapping):
        return contrasts
    known = [variable.text for variable in terms.variables]
    return {name: one for name, one in contrasts.items() if factor_text(name, known) in known}


def check_new_weights(new: Any, weights: Any) -> None:
    """Raise if there are weights for new rows, but no new rows."""
    if new is None and weights is not None:
        raise StatregError("weights= goes with new data; the fit's rows have their own.")


def wants_profile(method: str | None, vcov: Any, default: bool) -> bool:
    """Whether `confint` is to profile, for a model that can."""
    check_choice("method", method, (None, "profile", "wald"))
    if method == "profile" and vcov is not None:
        raise StatregError("vcov= gives Wald intervals, so it cannot go with method='profile'.")
    return method == "profile" or (default and method is None and vcov is None)


def range_ends(given: Any) -> tuple[float, float] | None:
    """A pair (lowest, highest), in which None is no end; None if it is no such pair."""
    ends = list(given) if isinstance(given, tuple | list | np.ndarray) else []
    if len(ends) != 2 or not all(isinstance(end, numbers.Real | None) for end in ends):
        return None
    low, high = ends
    return -math.inf if low is None else float(low), math.inf if high is None else float(high)


def chosen_places(names: Sequence[str], parm: Any) -> list[int]:
    """The parameters that `parm` asks for, by name or position from 0; all if it is None."""
    if parm is None:
        return list(range(len(names)))
    places = []
    for one in list(parm) if np.iterable(parm) and not isinstance(parm, str) else [parm]:
        counted = isinstance(one, numbers.Integral) and not isinstance(one, bool)
        if not (one in range(len(names)) if counted else isinstance(one, str) and one in names):
            raise StatregError(
                f"parm= takes names, or positions counted from 0, and {one!r:.60} is neither."
                f"{suggestion(one, names)} The names are: {listing(names, 12)}."
            )
        places.append(int(one) if counted else names.index(one))
    return places
