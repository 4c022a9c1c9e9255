"""How a factor's levels become columns."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
lazy from formulaic.transforms.contrasts import HelmertContrasts, PolyContrasts, SumContrasts

from statreg.errors import FormulaError, shown, suggestion
from statreg.formula.values import has_labels, label, reorders_count
from statreg.numerics.arrays import Array

KINDS = ("treatment", "sum", "helmert", "poly", "SAS")


@dataclass(frozen=True)
class Contrast:
    """A named contrast, perhaps with a base level or its number; or the user's own matrix."""

    kind: str
    base: str | float | None = None
    rows: tuple[tuple[float, ...], ...] = ()
    suffixes: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()
    numbered: bool = False  # As R names the columns when it is told only how many levels there are.
    counted: bool = False  # Its rows came under 0, 1, 2, ..., which may have been meant as levels.
    most: int | None = None


@dataclass(frozen=True, eq=False)
class Coding:
    """A column for each suffix: the indicator of a level in `kept`, or a column of `matrix`."""

    suffixes: tuple[str, ...]
    kept: Array | None = None
    matrix: Array | None = None

    def columns(self, codes: Array) -> Array:
        """The columns, as the rows of an array."""
        if self.kept is not None:
            indicators: Array = self.kept[:, None] == codes
            return indicators
        assert self.matrix is not None
        return self.matrix.T.take(codes, axis=1)


def read_contrast(given: Any, base: Any = None) -> Contrast:
    """A contrast from its name, with or without "contr.", or from a matrix with a row per level."""
    if isinstance(given, Contrast):
        return given if base is None else Contrast(given.kind, base)
    if isinstance(given, str):
        kind = {one.lower(): one for one in KINDS}.get(given.removeprefix("contr.").lower())
        names = [f"contr.{one}" for one in KINDS]
        if kind is None:
            raise FormulaError(
                f"There is no contrast {given!r}.{suggestion(given, names)} "
                f"The contrasts are {', '.join(names)}."
            )
        if base is not None and kind != "treatment":
            raise FormulaError("Only contr.treatment has a base level.")
        return Contrast(kind, base)
    try:
        table = pd.DataFrame(given).astype(float)
    except TypeError, ValueError:
        table = pd.DataFrame()
    if table.empty or not np.isfinite(table.to_numpy()).all():
        raise FormulaError("A contrast is a name such as 'contr.sum', or a matrix of numbers.")
    named = has_labels(table.columns)
    return Contrast(
        "matrix",
        rows=tuple(map(tuple, table.to_numpy().tolist())),
        suffixes=tuple(map(str, table.columns if named else range(1, table.shape[1] + 1))),
        levels=tuple(map(label, table.index)) if has_labels(table.index) else (),
        counted=isinstance(given, pd.DataFrame | pd.Series) and not has_labels(table.index),
    )


def dummies(levels: tuple[str, ...]) -> Coding:
    """An indicator for every level."""
    return Coding(levels, np.arange(len(levels)))


@functools.lru_cache(maxsize=64)
def coding(name: str, levels: tuple[str, ...], contrast: Contrast) -> Coding:
    """The columns that set the levels of the factor `name` against each other."""
    if contrast.most is not None:
        whole, first = coding(name, levels, replace(contrast, most=None)), slice(contrast.most)
        if whole.matrix is not None:
            return Coding(whole.suffixes[first], matrix=whole.matrix[:, first])
        return Coding(whole.suffixes[first], np.asarray(whole.kept)[first])
    numbers = tuple(str(place + 1) for place in range(len(levels)))
    if contrast.kind == "matrix":
        if contrast.counted and reorders_count(levels):
            raise FormulaError(
                f"The contrasts of {name} have the index 0, 1, ..., which could be positions or "
                f"its levels {shown(levels)}. Name the index for levels, or pass .to_numpy()."
            )
        rows = dict(zip(contrast.levels or levels, contrast.rows, strict=False))
        if len(contrast.rows) != len(levels) or set(rows) != set(levels):
            raise FormulaError(f"The contrasts of {name} need a row for each of {shown(levels)}.")
        return Coding(contrast.suffixes, matrix=np.array([rows[level] for level in levels]))
    if contrast.kind in ("treatment", "SAS"):
        names = numbers if isinstance(contrast.base, float) else levels
        suffixes = numbers if contrast.numbered else levels
        default = levels[-1 if contrast.kind == "SAS" else 0]
        base = default if contrast.base is None else label(contrast.base)
        if base not in names:
            raise FormulaError(f"The base {base!r} is not among {name}'s levels {shown(levels)}.")
        kept = np.delete(np.arange(len(levels)), names.index(base))
        return Coding(tuple(suffixes[place] for place in kept.tolist()), kept)
    if contrast.kind == "poly" and len(levels) > 95:
        raise FormulaError(
            f"{name} has too many ordered levels for polynomial contrasts. "
            f"Write C({name}, contr.treatment)."
        )
    # Imported here, since most models use treatment contrasts alone and formulaic loads slowly.
    makers = {"sum": SumContrasts, "helmert": HelmertContrasts, "poly": PolyContrasts}
    table = makers[contrast.kind]().get_coding_matrix(list(levels))
    suffixes = tuple(table.columns) if contrast.kind == "poly" else numbers[:-1]
    return Coding(suffixes, matrix=np.asarray(table, dtype=float))
