"""The fit of one quantile."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import StatregError, public
from statreg.fit.likelihood import Likelihood, Maximum
from statreg.fit.regression import Regression
from statreg.fit.sections import (
    coefficient_table,
    measures_section,
    notes_section,
    residual_section,
    table_frame,
)
from statreg.frame.labels import headings
from statreg.frame.rows import Block
from statreg.inference.estimates import Estimates
from statreg.models.rq.base import Quantiles
from statreg.numerics.arrays import Array
from statreg.numerics.matrix import RowNorms
from statreg.report.document import Column, Section, Table
from statreg.report.report import Report


@dataclass(frozen=True, eq=False, repr=False)
class QuantileFit(Quantiles, Regression, Likelihood):
    """The result of `rq` for one tau."""

    @property
    def tau(self) -> float:
        """The quantile fitted."""
        return self.planes[0].tau

    @property
    def heading(self) -> str:
        return f"{self.title}, tau = {self.tau}: {self.formula_line}"

    @property
    def estimates(self) -> Estimates:
        return self.each_estimates[0]

    @property
    def likelihood(self) -> Maximum:
        return self.maximum(self.planes[0])

    def mean(self, block: Block) -> Array:
        found = block.matrix().times(self.planes[0].coef)
        return found if block.offset is None else found + block.offset

    @functools.cached_property
    def _variances(self) -> RowNorms:
        return RowNorms(self.reviews[0].spread.root)

    def mean_variance(self, block: Block) -> tuple[Array, Any]:
        x, blind = block.matrix(), self.reviews[0].spread.blind
        variances = self._variances(x)
        if blind.size:
            variances = np.where(x.clear_of(blind), variances, np.nan)
        return variances, self.df_residual()

    def noise_variance(self, block: Block) -> Any:
        raise StatregError(
            "An rq fit has no prediction interval: fit its limits, as with tau=[0.025, 0.975]. "
            "For a band around this quantile, use interval='confidence'."
        )

    def residual(self, block: Block, kind: str) -> Array:
        if kind != "response":
            raise StatregError(f"An rq fit has only 'response' residuals, not {kind!r:.60}.")
        return super().residual(block, kind)

    @public
    def coef(self) -> "pd.Series[float]":
        """The coefficients; NaN where aliased."""
        return pd.Series(self.coefficient_values()[:, 0], headings(self.rows.design.names))

    @public
    def deviance(self) -> float:
        """The check loss that the fit minimises."""
        return self.planes[0].loss

    @public
    def predict(
        self,
        new: Any = None,
        *,
        interval: str | None = None,
        level: float = 0.95,
        se_fit: bool = False,
        weights: Any = None,
        se: str | None = None,
    ) -> Any:
        """The quantile for each row of `new`; with `interval="confidence"`, `fit, lwr, upr`."""
        fit = self.checked(se) if interval == "confidence" or se_fit else self.under(se)
        return Regression.predict(
            fit, new, interval=interval, level=level, se_fit=se_fit, weights=weights
        )

    def figures(self) -> dict[str, Any]:
        return {
            "tau": self.tau,
            **self.likelihood_figures(),
            "deviance": self.planes[0].loss,
            "df_residual": self.df_residual(),
            "nobs": self.rows.n,
        }

    def brief(self) -> Sequence[Section]:
        column = Column("Estimate", self.coefficient_values()[:, 0])
        return [Table("Coefficients", self.rows.design.names, [column])]

    def report(self, vcov: Any) -> Report:
        table, figures = coefficient_table(self.estimates_under(vcov)), self.figures()
        measures = measures_section(
            figures | {"Check loss": figures["deviance"]},
            ("Check loss", "loglik", "aic", "bic"),
            [("Residual degrees of freedom: ", figures["df_residual"])],
        )
        sections: list[Section] = [
            self.rows_section(self.method_line(vcov)),
            residual_section(self.reviews[0].residuals),
            table,
            measures,
            *notes_section(self.aliasing_notes() + self.solution_notes()),
        ]
        figures["unique"] = self.reviews[0].unique
        tables = {"coefficients": functools.partial(table_frame, table)}
        return Report(self.heading, sections, figures, tables)
