"""Dealing rows into folds."""

import numbers
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import DataError, StatregError
from statreg.frame.columns import by_row, sort_key
from statreg.frame.request import Request
from statreg.frame.rows import Frame
from statreg.inference.resampling import seed_of
from statreg.numerics.arrays import Array


def names_folds(folds: Any) -> bool:
    """Whether the user gives each row's fold, rather than their number."""
    return folds != "loo" if isinstance(folds, str) else bool(np.ndim(folds))


def deal(
    folds: Any, seed: Any, strata: Array | None, request: Request, frame: Frame
) -> tuple[Array, int | None]:
    """Each row's fold, from 0, and the seed if chance had a part.

    Folds differ in size by at most one row, and so do their shares of each stratum.
    """
    seed = seed_of(seed)
    if names_folds(folds):
        codes = pd.factorize(sort_key(by_row("folds", folds, request, frame)), sort=True)[0]
        if not codes.any():
            raise DataError("folds= puts every row in the same fold, which leaves none to fit.")
        return codes, None
    folds = frame.n if folds == "loo" else folds
    if not isinstance(folds, numbers.Integral) or not 2 <= int(folds) <= frame.n:
        raise StatregError(
            f"folds= is a whole number from 2 to the {frame.n:,} rows, 'loo', or a column or array "
            f"with each row's fold, not {folds!r:.60}."
        )
    if folds == frame.n:
        return np.arange(frame.n), None
    order = np.random.default_rng(seed).permutation(frame.n)
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    codes = np.empty(frame.n, dtype=np.intp)
    codes[order] = np.arange(frame.n) % int(folds)
    return codes, seed
