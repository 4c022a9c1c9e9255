"""The result of a test of one hypothesis."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from statreg.errors import public
from statreg.fit.sections import statistic_line
from statreg.report.document import Line, Section, Table, Text
from statreg.report.report import Reported


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Reported):
    """A test's `statistic`, `df` and `p_value`.

    `df_residual` is the denominator's for an F test, and otherwise None. `df` is NaN for a
    statistic that has none.
    """

    title: str
    symbol: str
    statistic: float
    df: float
    p_value: float
    df_residual: float | None = None
    lines: Sequence[Line] = ()
    details: Sequence[Table] = ()

    def document(self) -> tuple[str, Sequence[Section]]:
        result = statistic_line(
            f"{self.symbol} = ", self.statistic, self.df, self.df_residual, self.p_value
        )
        return self.title, [Text("", [*self.lines, result]), *self.details]

    @public
    def tidy(self) -> pd.DataFrame:
        """The test as a frame of one row."""
        names = ("statistic", "df", "df_residual", "p_value")
        found = {name: getattr(self, name) for name in names}
        return pd.DataFrame([{name: one for name, one in found.items() if one is not None}])
