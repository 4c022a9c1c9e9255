"""What every fitted model has."""

import abc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import pandas as pd

from statreg.errors import StatregError, public, warn
from statreg.formula.terms import Terms, update_terms
from statreg.frame.design import factor_text
from statreg.frame.request import Request
from statreg.frame.rows import Rows
from statreg.frame.screening import REASONS
from statreg.report.document import Line, Section, Text
from statreg.report.report import Report, Reported


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Reported):
    """A fitted model: what was asked for, the rows it used, and its results."""

    title: ClassVar[str]

    request: Request
    rows: Rows

    @abc.abstractmethod
    def refit(self, rows: Rows) -> Self:
        """The same kind of model on other rows, or under another design, without the formula."""

    @abc.abstractmethod
    def figures(self) -> dict[str, Any]:
        """The fit's measures, as `glance` names them."""

    @abc.abstractmethod
    def summary(self) -> Report:
        """The full report."""

    @abc.abstractmethod
    def brief(self) -> Sequence[Section]:
        """What a bare fit shows."""

    @abc.abstractmethod
    def row_results(self) -> dict[str, Any]:
        """The Series that `augment` adds to the data."""

    def refit_nested(self, rows: Rows) -> Self:
        """A refit under another design for a table of terms, holding what such a table holds."""
        return self.refit(rows)

    def comparable(self) -> Self:
        """The fit whose likelihood may be set against those of fits with other terms."""
        return self

    @property
    def kind(self) -> str:
        """The name of the function that fits this model."""
        return self.request.model.__name__

    @property
    def formula(self) -> str:
        """The formula as it was given."""
        return self.request.formula

    @property
    def heading(self) -> str:
        return f"{self.title}: {' '.join(self.formula.split())}"

    def document(self) -> tuple[str, Sequence[Section]]:
        return self.heading, self.brief()

    def rows_section(self, *more: Line) -> Text:
        """The rows used and dropped, the weights and the subset, then any `more` lines."""
        used: list[Any] = ["Rows: ", self.rows.n, " used"]
        for count, reason in zip(self.rows.dropped, REASONS, strict=True):
            if count:
                used += ["; ", count, " dropped ", reason]
        lines: list[Line] = [used]
        for name in ("weights", "subset"):
            given = self.request.options.get(name)
            if given is not None:
                lines.append(f"{name.title()}: {given if isinstance(given, str) else 'as given'}")
        return Text("", [*lines, *more])

    @public
    def nobs(self) -> int:
        """The number of observations used."""
        return self.rows.n

    @public
    def glance(self) -> "pd.Series[float]":
        """The measures of fit, in one Series."""
        return pd.Series(self.figures(), dtype=float)

    @public
    def augment(self) -> pd.DataFrame:
        """The rows used, with the results for each. A name already taken gains a leading dot."""
        data: pd.DataFrame = self.rows.beside(self.row_results())
        return data

    @public
    def model_matrix(self) -> pd.DataFrame:
        """The design, as a frame."""
        if self.request.terms.mean is not None:
            raise StatregError("A fit of nl() has no model matrix. See coef() and predict().")
        return design_frame(self.rows.with_weightless())

    def inherited_options(self, terms: Terms) -> dict[str, Any]:
        """The options that carry over to a fit of other terms."""
        options = dict(self.request.options)
        if isinstance(options.get("contrasts"), Mapping):
            known = [variable.text for variable in terms.variables]
            chosen = options["contrasts"].items()
            options["contrasts"] = {k: v for k, v in chosen if factor_text(k, known) in known}
        return options

    @public
    def update(self, formula: str | None = None, data: Any = None, **options: Any) -> Self:
        """Fit again with another formula, where "." is the old side, or other data or options."""
        terms = self.request.terms
        if formula is not None:
            terms = update_terms(terms, formula)
            for caution in terms.cautions:
                warn(caution)
        if "offset" in options and terms.offsets:
            raise StatregError(
                "The formula has an offset already. Change it there, as in "
                f"'. ~ . - offset({terms.offsets[0].text}) + offset(...)'."
            )
        options = self.inherited_options(terms) | options
        for name in ("weights", "subset") if data is not None else ():
            old = self.request.options.get(name)
            if not isinstance(old, str | None) and options[name] is old:
                raise StatregError(f"The old {name} belong to the old data: pass {name}= too.")
        text = self.formula if formula is None else terms.text
        fit: Self = self.request.model(
            text, self.request.table if data is None else data, **options
        )
        return fit


def design_frame(rows: Rows) -> pd.DataFrame:
    """The model matrix of some rows, with its columns as the formula has them."""
    design = replace(rows.design, centre=None)
    matrix: pd.DataFrame = rows.per_row(lambda block: block.matrix(design).full(), design.names)
    return matrix
