"""A snapshot of the user's data, which hands out columns as the formula language's values."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import DataError, check_memory
from statreg.formula.values import (
    Basis,
    Factor,
    Labelled,
    Logical,
    Value,
    days,
    dictionary_order,
    labelled_factor,
)
from statreg.numerics.arrays import Array

_NUMERIC = ("floating", "integer", "mixed-integer-float", "decimal", "empty")


class Table:
    """The data as they were when the model was asked for."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.n = len(frame.index)
        self._name_columns(columns := frame.columns)
        if isinstance(columns.dtype, pd.StringDtype):
            frame.columns = _object_index(self.names).view()  # Arrow's are slow to look up.

    def _name_columns(self, columns: Any) -> None:
        labels = np.asarray(columns, dtype=object).tolist()
        self.names = tuple(map(str, labels))
        self._labels = dict(zip(self.names, labels, strict=True))
        self._columns: dict[str, Value] = {}

    def preview(self) -> Table:
        """Enough rows, in memory, to show what the columns hold."""
        return self

    def __contains__(self, name: object) -> bool:
        return name in self._labels

    def column(self, name: str) -> Value:
        if name not in self._columns:
            self._columns[name] = _convert(self.series(name), name)
        return self._columns[name]

    def series(self, name: str) -> Any:
        """A column as the user gave it."""
        if len(self._labels) < len(self.names) and self.names.count(name) > 1:
            raise DataError(f"The data have more than one column called {name!r}.")
        return self.frame[self._labels[name]]

    def convert(self, values: Any, name: str) -> Value:
        """Values from outside the table, one for each row, as a column."""
        if np.ndim(values) == 2 and len(values) == self.n:
            matrix = np.array(values, dtype=float, order="F")
            return Basis(matrix, tuple(str(place + 1) for place in range(matrix.shape[1])))
        return _convert(pd.Series(self.aligned(values, name)), name)

    def aligned(self, values: Any, name: str) -> Any:
        """A copy of one value per row. A Series is matched to the rows by its labels."""
        if isinstance(values, pd.Series) and not values.index.equals(self.frame.index):
            if not values.index.is_unique or not self.frame.index.isin(values.index).all():
                raise DataError(
                    f"The index of {name} does not match the data's. "
                    "To match rows by position, pass .to_numpy()."
                )
            values = values.reindex(self.frame.index)
        if np.ndim(values) != 1 or len(values) != self.n:
            size = len(values) if np.ndim(values) == 1 else f"the shape {np.shape(values)}"
            raise DataError(f"{name} needs a value for each of the {self.n} rows, but has {size}.")
        return pd.Series(values, copy=True).array

    def row_name(self, position: int) -> str:
        """How a message names a row."""
        name = self.frame.index[position]
        return f"({', '.join(map(str, name))})" if isinstance(name, tuple) else str(name)

    def take(self, positions: Array) -> Table:
        return Table(self.frame.take(positions))

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.frame,)


class PartitionedTable(Table):
    """A Dask frame. Work that needs all its rows at once gathers them, if memory allows."""

    def __init__(self, source: Any, empty: pd.DataFrame) -> None:
        self.source = source
        self.empty = empty
        self._name_columns(empty.columns)

    def select(self, names: Iterable[str]) -> Any:
        """Some columns, so that the others are never read."""
        return self.source[[self._labels[name] for name in names] or list(self.source.columns[:1])]

    @functools.cached_property
    def n(self) -> int:  # type: ignore[override]
        return len(self.source)

    @functools.cached_property
    def frame(self) -> pd.DataFrame:  # type: ignore[override]
        check_memory(3 * self.n * len(self.names), "Gathering the Dask frame, as this step must,")
        gathered: pd.DataFrame = self.source.compute()
        return gathered

    def preview(self) -> Table:
        parts = (part.compute() for part in self.source.partitions)
        return Table(next((part.copy(deep=False) for part in parts if len(part)), self.empty))

    def __reduce__(self) -> tuple[Any, ...]:
        return PartitionedTable, (self.source, self.empty)


def as_table(data: Any) -> Table:
    """Take a snapshot of a pandas, polars or Arrow table, or of a dict of columns."""
    if isinstance(data, Table):
        return data
    if isinstance(data, pd.DataFrame):
        return Table(data.copy(deep=False))  # Copy-on-write keeps later edits out of it.
    if hasattr(data, "map_partitions") and hasattr(data, "columns"):
        # Assigning a column changes a Dask frame in place, but not a copy of it.
        return PartitionedTable(data.copy(), data._meta.copy())
    if isinstance(data, Mapping):
        scalars = all(np.isscalar(column) for column in data.values())
        try:
            return Table(pd.DataFrame([data] if scalars else dict(data), copy=True))
        except (TypeError, ValueError) as error:
            raise DataError(f"The dict's columns do not make a table: {error}.") from error
    if hasattr(data, "to_pandas") and hasattr(data, "schema"):
        try:
            return Table(_with_polars_levels(data.to_pandas(), data.schema))
        except ImportError as error:
            raise DataError("Reading a polars table needs pyarrow: install it.") from error
    hint = " To read a file, use sr.read_table(path)." if isinstance(data, str) else ""
    hint += " For one row, pass data.iloc[[i]]." * isinstance(data, pd.Series)
    hint += " Call its collect() first." * hasattr(data, "collect_schema")
    raise DataError(
        "The data must be a pandas or Dask frame, a dict of columns, or a polars or Arrow table, "
        f"not a {type(data).__name__}.{hint}"
    )


def _with_polars_levels(frame: pd.DataFrame, schema: Any) -> pd.DataFrame:
    """An Enum lists levels without ranking them; a Categorical's come in an accidental order."""
    for name, kind in schema.items() if isinstance(schema, Mapping) else ():
        if type(kind).__name__ in ("Enum", "Categorical"):
            levels = list(frame[name].cat.categories)
            if type(kind).__name__ == "Categorical":
                levels.sort(key=dictionary_order)
            frame[name] = frame[name].cat.set_categories(levels, ordered=False)
    return frame


@functools.lru_cache(maxsize=64)
def _object_index(names: tuple[str, ...]) -> Any:
    return pd.Index(names, dtype=object)


def _convert(series: Any, name: str) -> Value:
    dtype = series.dtype
    if dtype.kind == "f" and isinstance(dtype, np.dtype):
        values = series.values  # Those that came over a network may be unaligned.
        return values.astype(float, copy=not values.flags.aligned)
    if isinstance(dtype, pd.CategoricalDtype):
        made = labelled_factor(series.array.codes, np.asarray(dtype.categories, dtype=object))
        return Factor(made.codes, made.levels, bool(dtype.ordered))
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type"):
        return _convert(series.array.__arrow_array__().to_pandas(), name)  # Arrow's categorical.
    kind = dtype.kind
    if kind == "O" and not isinstance(dtype, pd.StringDtype):
        series = _from_objects(series)
        kind = series.dtype.kind
    if kind in "biuf":
        plain = isinstance(series.dtype, np.dtype)
        numbers = series.values.astype(float) if plain else series.to_numpy(float, na_value=np.nan)
        if kind in "iu" and np.fmax.reduce(np.abs(numbers), initial=0) >= 2**53:
            return Labelled(numbers, pd.Index(series), "numbers")
        return Logical(numbers) if kind == "b" else numbers
    if kind == "M":
        moments = pd.DatetimeIndex(series)
        utc = moments if moments.tz is None else moments.tz_convert(None)
        return Labelled(days(utc.to_numpy()), moments, "dates")
    if kind == "m":
        spans = pd.TimedeltaIndex(series)
        return Labelled(spans.to_numpy() / np.timedelta64(1, "D"), spans, "durations")
    if kind == "c":
        raise DataError(f"The column {name!r} holds complex numbers.")
    try:
        codes, found = series.array.factorize()
    except (TypeError, NotImplementedError) as error:
        raise DataError(f"The column {name!r} holds lists or other containers.") from error
    return labelled_factor(codes, np.asarray(found, dtype=object), text=True)


def _from_objects(series: Any) -> Any:
    """Give a column of Python objects the dtype that its values have."""
    if isinstance(series.dtype, pd.PeriodDtype):
        return series.dt.start_time
    objects = series.astype(object)
    held = pd.api.types.infer_dtype(objects.dropna())
    if held in _NUMERIC:
        return pd.to_numeric(objects.where(objects.notna(), np.nan))
    if held == "boolean":
        return objects.astype("boolean")
    if held in ("date", "datetime", "datetime64"):
        return pd.to_datetime(objects, utc=True).dt.tz_convert(None)
    return pd.to_timedelta(objects) if held == "timedelta" else objects
