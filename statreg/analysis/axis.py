"""A predictor along which a curve is followed: numbers, or dates or durations counted in days."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import StatregError
from statreg.fit.options import range_ends
from statreg.formula.values import Labelled, Value, days
from statreg.frame.table import Table

_MOST_DAYS = 2.9e6  # About the year 9900. Anything farther is as good as no end.
_MOST_FINE_DAYS = 1e5


@dataclass(frozen=True, eq=False)
class Axis:
    """`kind` is "numbers", "dates" or "durations". Dates may be in a time `zone`."""

    name: str
    kind: str = "numbers"
    zone: Any = None

    @staticmethod
    def of(name: str, column: Value) -> Axis:
        if isinstance(column, Labelled):
            return Axis(name, column.kind, getattr(column.original, "tz", None))
        return Axis(name)

    def table(self, data: pd.DataFrame) -> Table:
        """Data that hold positions on this axis as numbers."""
        return _Positions(data, self)

    def shown(self, positions: Any, rounded: bool = True) -> Any:
        """Positions as the column had them. A date or duration with no end is NaT.

        They are `rounded` for a reader, or else kept to the nanosecond where that is in range.
        """
        if self.kind == "numbers":
            return positions
        positions = np.asarray(positions, dtype=float)
        positions = np.where(np.abs(positions) < _MOST_DAYS, positions, np.nan)
        fine = not (rounded or (np.abs(positions) > _MOST_FINE_DAYS).any())
        unit, per_day = ("ns", 86_400e9) if fine else ("us", 86_400e6)
        spans = np.round(positions * per_day).astype(f"timedelta64[{unit}]")
        if self.kind == "durations":
            return spans
        moments = pd.DatetimeIndex(np.datetime64("1970-01-01") + spans)
        moments = moments.round("ms") if rounded else moments
        return moments if self.zone is None else moments.tz_localize("UTC").tz_convert(self.zone)

    def limits(self, within: Any) -> tuple[float, float]:
        """The positions that `within=` gives."""
        given = within
        if self.kind != "numbers" and isinstance(within, tuple | list):
            given = [None if end is None else self._position(end) for end in within]
        ends = range_ends(given)
        if ends and ends[0] < ends[1]:
            return ends
        raise StatregError(
            f"within= is (lowest, highest), as {self.kind} or None for no end, not {within!r:.60}."
        )

    def _position(self, given: Any) -> float:
        try:
            if isinstance(given, int | float):
                return np.nan
            if self.kind == "durations":
                return float(pd.Timedelta(given) / pd.Timedelta(days=1))
            moment = pd.Timestamp(given)
            moment = moment if moment.tz is not None else moment.tz_localize(self.zone)
            return float(days(np.asarray(moment.to_datetime64())))
        except TypeError, ValueError:
            return np.nan


class _Positions(Table):
    """Numbers reach farther and finer than dates can, yet must compare with text as dates do."""

    def __init__(self, frame: pd.DataFrame, axis: Axis) -> None:
        super().__init__(frame)
        self.axis = axis

    def column(self, name: str) -> Value:
        values = super().column(name)
        if name != self.axis.name or self.axis.kind == "numbers":
            return values
        assert isinstance(values, np.ndarray)
        return Labelled(values, pd.Index(self.axis.shown(values)), self.axis.kind)
