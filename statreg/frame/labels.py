"""Labelling results: their columns' names, and frames built without a copy."""

import functools
from collections.abc import Container, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from statreg.numerics.arrays import Array


def unused_name(name: str, taken: Container[Any]) -> str:
    """The name, after as many leading dots as keep it clear of those `taken`."""
    while name in taken:
        name = "." + name
    return name


def headings(names: Sequence[str]) -> "pd.Index[Any]":
    """Labels for a result. Making an index of strings costs more than a classroom fit does."""
    fresh: pd.Index[Any] = _headings(tuple(names)).view()
    return fresh


@functools.lru_cache(maxsize=64)
def _headings(names: tuple[str, ...]) -> Any:
    return pd.Index(names)


def flagged_frame(values: Array, index: Any, columns: Any) -> Any:
    """A frame of numbers whose last column is boolean, without a copy of the others."""
    last, flags = len(columns) - 1, values[:, -1] != 0
    blocks = [(values.T[:-1], np.arange(last)), (flags[None], np.array([last]))]
    return create_dataframe_from_blocks(blocks, index.view(), columns)


def in_pandas(results: Any) -> Any:
    """Results for each row, gathered if they are a lazy Dask collection."""
    return results if isinstance(results, pd.Series | pd.DataFrame) else results.compute()
