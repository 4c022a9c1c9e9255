"""What every fitted model has."""

import abc
import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from statreg.errors import StatregError, public, warn
from statreg.fit.options import check_new_weights, contrasts_among
from statreg.formula.terms import Terms, update_terms
from statreg.frame.design import Variable
from statreg.frame.recipe import Recipe
from statreg.frame.request import Request
from statreg.frame.rows import Block, Rows
from statreg.frame.screening import REASONS
from statreg.numerics.arrays import Array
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
    def formula_line(self) -> str:
        """The formula on one line, for a heading."""
        return " ".join(self.formula.split())

    @property
    def heading(self) -> str:
        return f"{self.title}: {self.formula_line}"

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

    def predictable(self, block: Block) -> Array | None:
        """Which new rows the fit can speak for; None if all. The others get NaN."""
        return None

    def unpredictable_reason(self) -> str:
        return "the aliased coefficients leave them undetermined"

    def rows_of(self, new: Any, weights: Any = None) -> Rows:
        """The rows to predict: those of `new`, or else the fit's own."""
        check_new_weights(new, weights)
        if new is None:
            return self.rows.with_weightless()
        rows = self.rows.read(new, weights=weights)

        def lost(block: Block) -> int:
            known = self.predictable(block)
            return 0 if known is None else block.n - int(known.sum())

        count = rows.reduce(lost)
        if count:
            warn(f"{count} prediction(s) are NaN: {self.unpredictable_reason()}.")
        return rows

    def where_predictable(self, block: Block, values: Array) -> Array:
        """Values whose last axis is the block's rows, with NaN where the fit cannot speak."""
        known = self.predictable(block)
        return values if known is None else np.where(known, values, np.nan)

    def reading_without(self, variables: Iterable[Variable]) -> Self:
        """This fit, for which new data need not have some variables that its mean does not use."""
        recipe, skipped = self.rows.reader, set(variables)
        if not (skipped and isinstance(recipe, Recipe)):
            return self
        kept = {key: node for key, node in recipe.variables.items() if key not in skipped}
        rows: Any = self.rows
        view = copy.copy(self)  # Keeps what is cached, as `replace` would not.
        view.__dict__["rows"] = replace(rows, reader=replace(recipe, variables=kept))
        return view

    def warn_of_unit_weights(self) -> None:
        warn("The fit is weighted, but the new rows are taken to have weight 1. Pass weights=.")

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
        if "contrasts" in options:
            options["contrasts"] = contrasts_among(options["contrasts"], terms)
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
