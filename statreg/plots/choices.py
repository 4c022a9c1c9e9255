"""Reading a plot's `terms=`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from statreg.errors import StatregError, listing, suggestion


def choose(given: Any, names: Sequence[str], default: Sequence[int] | None = None) -> list[int]:
    """The places of one name or several, whatever their spacing; without any, the `default`."""
    if given is None:
        places = list(range(len(names)) if default is None else default)
        if not places:
            raise StatregError("The model has no term that this plot can show.")
        return places
    known = [_bare(name) for name in names]
    wanted = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    for name in wanted or [""]:
        if _bare(name) not in known:
            raise StatregError(
                f"This plot cannot show {name!r}.{suggestion(name, names)} "
                f"It can show: {listing(names, 10)}."
            )
    return [known.index(_bare(name)) for name in wanted]


def _bare(name: object) -> str:
    return str(name).replace(" ", "").replace("**", "^").replace("`", "")
