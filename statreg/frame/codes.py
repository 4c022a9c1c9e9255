"""Rows that belong together, as codes counted from 0."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from statreg.formula.values import FEW_VALUES
from statreg.numerics.arrays import Array


def pattern_codes(keys: Iterable[Array], n: int) -> Array:
    """A code from 0 for each row, shared by the rows that agree in every key."""
    codes = np.zeros(n, dtype=np.int64)
    for key in keys:
        own, values = pd.factorize(key, use_na_sentinel=False, size_hint=FEW_VALUES)
        codes = pd.factorize(codes * len(values) + own, size_hint=FEW_VALUES)[0]
    return codes


def members_by_code(codes: Array) -> list[Array]:
    """For each code, the places of its rows, in order."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
