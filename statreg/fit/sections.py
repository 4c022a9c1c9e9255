"""Sections that several models' reports share."""

from collections.abc import Mapping, Sequence

from statreg.report.document import Column, Line, Table, Text

_HEADINGS = {
    "r_squared": "R-squared", "adj_r_squared": "Adj. R-sq", "sigma": "Sigma",
    "deviance": "Deviance", "loglik": "Log-lik", "aic": "AIC", "bic": "BIC", "press": "PRESS",
}  # fmt: skip


def residual_section(five_numbers: Sequence[float], title: str = "Residuals") -> Table:
    named = zip(("Min", "1Q", "Median", "3Q", "Max"), five_numbers, strict=True)
    ends = five_numbers[::4]
    return Table(title, (), [Column(name, [value], "spread", ends) for name, value in named])


def measures_section(
    figures: Mapping[str, float], shown: Sequence[str], footer: Sequence[Line] = ()
) -> Table:
    """Those of the `shown` figures that the model has."""
    columns = [
        Column(_HEADINGS.get(name, name), [figures[name]], "measure")
        for name in shown
        if name in figures
    ]
    return Table("Fit", (), columns, footer=footer)


def notes_section(notes: Sequence[Line]) -> list[Text]:
    """The notes, if there are any."""
    return [Text("Notes", notes, bullets=True)] if notes else []
