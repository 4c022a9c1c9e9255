"""Sections and lines that several reports share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import listing
from statreg.inference.estimates import Estimates
from statreg.report.document import Column, Figure, Line, Table, Text
from statreg.report.numbers import LEGEND

_HEADINGS = {
    "r_squared": "R-squared", "adj_r_squared": "Adj. R-sq", "sigma": "Sigma",
    "deviance": "Deviance", "loglik": "Log-lik", "aic": "AIC", "bic": "BIC", "press": "PRESS",
}  # fmt: skip


def residual_section(five_numbers: Sequence[float], title: str = "Residuals") -> Table:
    headings = ("Min", "1Q", "Median", "3Q", "Max")
    return Table(title, headings, [Column("", five_numbers, "spread")], across=True)


def measures_section(
    figures: Mapping[str, float], shown: Sequence[str], footer: Sequence[Line] = ()
) -> Table:
    """Those of the `shown` figures that the model has."""
    names = [name for name in shown if name in figures]
    values = Column("", [figures[name] for name in names], "measure")
    return Table(
        "Fit",
        [_HEADINGS.get(name, name) for name in names],
        [values],
        False,
        footer,
        across=True,
    )


def notes_section(notes: Sequence[Line]) -> list[Text]:
    """The notes, if there are any."""
    return [Text("Notes", notes, bullets=True)] if notes else []


def aliasing_notes(estimates: Estimates) -> list[Line]:
    """Which coefficients could not be estimated, and why."""
    if estimates.aliased is None or estimates.null_space is None:
        return []
    places = estimates.aliased.nonzero()[0].tolist()
    notes: list[Line] = []
    for place, relation in zip(places[:3], estimates.null_space.T, strict=False):
        involved = [estimates.names[one] for one in relation.nonzero()[0] if one != place]
        why = f"a linear combination of {listing(involved)}" if involved else "always zero"
        notes.append(f"{estimates.names[place]} is not estimated: its column is {why}.")
    if len(places) > 3:
        rest = listing(estimates.names[place] for place in places[3:])
        notes.append(f"Also aliased, and not estimated: {rest}.")
    return notes


def interval_headings(level: float) -> list[str]:
    return [f"{100 * tail:.6g} %" for tail in ((1 - level) / 2, (1 + level) / 2)]


def coefficient_table(
    estimates: Estimates,
    title: str = "Coefficients",
    part: slice = slice(None),
    labels: Sequence[str] | None = None,
    legend: bool = True,
) -> Table:
    """R's table of estimates, standard errors and starred tests, for all or `part` of them."""
    values, errors = estimates.values[part].tolist(), estimates.std_errors[part].tolist()
    statistics, p_values = estimates.tests()
    df = estimates.df_of()
    letter = "z" if estimates.df == np.inf else "t"
    columns = [
        Column("Estimate", values, beside=errors),
        Column("Std. Error", errors, beside=values),
        *([Column("df", df[part], "count")] if isinstance(df, np.ndarray) else []),
        Column(f"{letter} value", statistics[part], "statistic"),
        Column(f"Pr(>|{letter}|)", p_values[part], "p"),
    ]
    return Table(title, labels or estimates.names[part], columns, True, [LEGEND] * legend)


def table_frame(table: Table) -> pd.DataFrame:
    """A report's table as a frame of numbers."""
    columns = {column.name: column.values for column in table.columns}
    return pd.DataFrame(columns, index=list(table.labels) or None)


def covariance_lines(vcov: Any) -> list[Line]:
    """The report's line on where its standard errors come from, if not from the model."""
    if vcov is None:
        return []
    return [f"Standard errors: {f'robust, {vcov}' if isinstance(vcov, str) else 'from vcov='}"]


def coefficient_tables(
    estimates: Estimates, titles: Sequence[str], names: Sequence[str]
) -> list[Table]:
    """A table under each title, for estimates that repeat the same `names` once for each."""
    parts = [slice(at * len(names), (at + 1) * len(names)) for at in range(len(titles))]
    return [
        coefficient_table(estimates, title, part, names, legend=part is parts[-1])
        for title, part in zip(titles, parts, strict=True)
    ]


def statistic_line(
    name: str, statistic: float, df: float, df_residual: float | None, p_value: float
) -> Line:
    """A test's result after its `name`. `df` is NaN, or `df_residual` None, where there is none."""
    line: list[Any] = [name, statistic]
    if df == df:
        line += [" on ", _degrees(df)]
        line += [] if df_residual is None else [" and ", _degrees(df_residual)]
        line += [" degrees of freedom"]
    return [*line, ", p-value: ", Figure(p_value, "p")]


def _degrees(df: float) -> int | Figure:
    return df if isinstance(df, int) else Figure(df, "count")


def exact_fit_notes(df_residual: float, deviance: float, total: float) -> list[str]:
    """Why nothing can be tested, if so. `total` is the size that rounding is relative to."""
    if df_residual <= 0:
        return ["There are as many coefficients as rows, so nothing can be tested."]
    if not deviance > 1e-26 * total > 0:
        return ["The fit is exact up to rounding, so its tests mean nothing."]
    return []
