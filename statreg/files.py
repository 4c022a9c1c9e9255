"""Reading a user's file."""

import os

import pandas as pd

from statreg.errors import DataError, public

__all__ = ["read_table"]


@public
def read_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a CSV file."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            return pd.read_csv(file)
    except (OSError, ValueError) as error:
        raise DataError(f"{os.fspath(path)} cannot be read: {error}") from error
