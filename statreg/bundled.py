"""The bundled teaching data."""

import functools
from pathlib import Path
from typing import Any
lazy import tomllib

import pandas as pd

from statreg.errors import StatregError, listing, public, suggestion

__all__ = ["dataset", "datasets"]

# A wheel carries the data inside the package; a checkout keeps them beside it.
_PACKAGE = Path(__file__).parent
_FOLDER = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent / "data"


@functools.cache
def _catalogue() -> dict[str, Any]:
    return tomllib.loads((_FOLDER / "datasets.toml").read_text(encoding="utf-8"))


@public
def dataset(name: str) -> pd.DataFrame:
    """A bundled data set, with its factor levels and row labels.

    >>> sr.dataset("mtcars").index[0]
    'Mazda RX4'
    """
    entry = _catalogue().get(str(name).lower())
    if entry is None:
        raise StatregError(
            f"There is no data set {name!r}.{suggestion(name, _catalogue())} "
            f"There are: {listing(_catalogue(), 50)}."
        )
    factors = entry.get("factors", {})
    data = pd.read_csv(
        _FOLDER / f"{name.lower()}.csv",
        index_col=entry.get("labels"),
        dtype=dict.fromkeys(factors, str),
    )
    for column, levels in factors.items():
        data[column] = pd.Categorical(data[column], levels, column in entry.get("ordered", ()))
    return data


@public
def datasets() -> pd.DataFrame:
    """The bundled data sets, with what each holds and where it comes from.

    >>> sr.datasets().loc["cars", "title"]
    'Speed and stopping distance of 50 cars in the 1920s'
    """
    return pd.DataFrame.from_dict(_catalogue(), orient="index")[["title", "source"]].sort_index()
