"""A data frame of tests or measures that shows itself as a report."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from statreg.report.document import Column, Line, Section, Style, Table, Text
from statreg.report.numbers import LEGEND
from statreg.report.report import Report

_STYLES: dict[str, Style] = {
    **dict.fromkeys(("Df", "Res.Df", "Resid. Df", "Resid. df", "Resid Df"), "count"),
    **dict.fromkeys(("NumDF", "DenDF", "npar", "df"), "count"),
    **dict.fromkeys(("F", "F value", "LRT", "LR Chisq", "LR stat.", "Chisq"), "statistic"),
    **dict.fromkeys(("AIC", "BIC", "logLik", "deviance", "loglik", "aic", "bic"), "measure"),
    **dict.fromkeys(("r_squared", "adj_r_squared", "weight"), "share"),
    "conditional_r_squared": "share",
    **dict.fromkeys(("scaled dev.", "Rao", "Rao score", "scaled Rao sc."), "statistic"),
    "delta_aic": "statistic",
}


def columns_section(
    labels: Sequence[Any], columns: Mapping[Any, Any], title: str = "", legend: bool = True
) -> Table:
    """Columns under R's headings, as R prints them: blanks for NaN, and stars after p-values."""
    shown = [_column(str(name), np.asarray(values)) for name, values in columns.items()]
    stars = bool(shown) and shown[-1].style == "p" and bool((shown[-1].values < 0.1).any())
    return Table(title, [str(one) for one in labels], shown, stars, [LEGEND] * (stars & legend), "")


def _column(name: str, values: Any) -> Column:
    if values.dtype.kind not in "iuf":
        return Column(name, values, "text")
    style: Style = "p" if name.startswith("Pr(") else _STYLES.get(name, "spread")
    return Column(name, values, style)


class TermTable(pd.DataFrame):
    """A data frame with a heading and notes. Whatever is derived from it is a plain frame.

    `to_text`, `to_markdown`, `to_html` and `to_latex` give the report; with any argument, the
    last three are pandas' own.
    """

    _metadata: ClassVar[list[str]] = ["title", "heading", "notes"]
    title: str = ""
    heading: Sequence[Line] = ()
    notes: Sequence[Line] = ()

    @classmethod
    def of(
        cls,
        title: str,
        heading: Sequence[Line],
        labels: Sequence[Any],
        columns: Mapping[str, Any],
        notes: Sequence[Line] = (),
    ) -> Self:
        table = cls(dict(columns), index=list(labels))
        table.title, table.heading, table.notes = title, tuple(heading), tuple(notes)
        return table

    def sections(self) -> list[Section]:
        columns = {name: column.to_numpy() for name, column in self.items()}
        return [Text("", self.heading), columns_section(self.index.tolist(), columns)]

    def _report(self) -> Report:
        notes = [Text("Notes", self.notes, bullets=True)] if self.notes else []
        return Report(self.title, [*self.sections(), *notes], {})

    def _render(self, method: str, /, *args: Any, **options: Any) -> Any:
        source = pd.DataFrame(self) if args or options else self._report()
        return getattr(source, method)(*args, **options)

    to_markdown = functools.partialmethod(_render, "to_markdown")
    to_html = functools.partialmethod(_render, "to_html")
    to_latex = functools.partialmethod(_render, "to_latex")

    def to_text(self) -> str:
        """Plain text, within 80 columns."""
        return self._report().to_text()

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self._report().to_html()
