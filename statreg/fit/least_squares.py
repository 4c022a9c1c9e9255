"""What linear and nonlinear least squares share: normal errors around a fitted mean."""

import abc
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from statreg.errors import public
from statreg.fit.influence import Influence
from statreg.fit.likelihood import Likelihood, Maximum, log_sum, normal_loglik
from statreg.fit.regression import SHOWN_FIGURES, Regression, explained_figures
from statreg.fit.sections import (
    coefficient_table,
    covariance_lines,
    exact_fit_notes,
    measures_section,
    notes_section,
    residual_section,
    table_frame,
)
from statreg.fit.wald import TermTest
from statreg.frame.rows import Block
from statreg.inference.estimates import Estimates, estimates_of
from statreg.inference.influence import Linearisation, Tangent
from statreg.numerics.arrays import Array
from statreg.numerics.least_squares import Solution
from statreg.numerics.matrix import Matrix
from statreg.report.document import Line, Section
from statreg.report.report import Report


class LeastSquares(Regression, Influence, Likelihood):
    """A fit with a least-squares `solution`, in the working coordinates of its Jacobian."""

    solution: Solution

    @property
    @abc.abstractmethod
    def names(self) -> tuple[str, ...]: ...

    @abc.abstractmethod
    def mean_and_jacobian(self, block: Block) -> tuple[Array, Matrix]: ...

    @abc.abstractmethod
    def total_squares(self) -> tuple[float, int]:
        """The sum of squares that R-squared is a share of, and its degrees of freedom."""

    @abc.abstractmethod
    def closing_lines(self, figures: dict[str, Any], estimates: Estimates) -> list[Line]:
        """What the report says under the measures of fit."""

    @property
    def term_test(self) -> TermTest:
        return "squares"

    def reported(self, by_coefficient: Array) -> Array:
        """From working coordinates to the coefficients as reported."""
        return by_coefficient

    @functools.cached_property
    def dispersion(self) -> float:
        df = self.rows.n - self.solution.rank
        return self.solution.rss / df if df else math.nan

    @functools.cached_property
    def working(self) -> Estimates:
        """The estimates in working coordinates."""
        df = self.rows.n - self.solution.rank
        return estimates_of(self.solution, self.names, self.dispersion, df)

    @functools.cached_property
    def estimates(self) -> Estimates:
        return self.working.mapped(self.reported)

    @property
    def linearisation(self) -> Linearisation:
        root, rss = self.solution.root, self.solution.rss
        return Linearisation(
            self.tangent, root, self.reported(root), self.dispersion, rss, self.working.df
        )

    @functools.cached_property
    def likelihood(self) -> Maximum:
        logs = self.rows.reduce(_log_weights) if self.rows.weighted else 0.0
        # With a coefficient for each row, whatever is left is rounding.
        rss = self.solution.rss if self.rows.n > self.solution.rank else 0.0
        return Maximum(normal_loglik(rss, self.rows.n, logs), self.solution.rank + 1)

    def tangent(self, block: Block) -> Tangent:
        mean, jacobian = self.mean_and_jacobian(block)
        residuals = block.y - mean
        if block.weights is not None:
            residuals *= np.sqrt(block.weights)
        return Tangent(jacobian, block.weights, residuals, residuals)

    def mean_variance(self, block: Block) -> tuple[Array, Any]:
        return self.working.variances(self.mean_and_jacobian(block)[1]), self.working.df

    def noise_variance(self, block: Block) -> Any:
        return self.dispersion

    @public
    def sigma(self) -> float:
        """The residual standard error."""
        return math.sqrt(self.dispersion)

    @public
    def deviance(self) -> float:
        """The weighted residual sum of squares."""
        return self.solution.rss

    @public
    def df_residual(self) -> int:
        """The rows less the coefficients estimated."""
        return self.rows.n - self.solution.rank

    def test_figures(self) -> dict[str, Any]:
        """The overall test, where the model has one."""
        return {}

    def figures(self) -> dict[str, Any]:
        total, total_df = self.total_squares()
        left = self.solution.rss / total if total else math.nan
        df = self.rows.n - self.solution.rank
        return {
            **explained_figures(left, total_df, df),
            "sigma": math.sqrt(self.dispersion),
            **self.test_figures(),
            **self.likelihood_figures(),
            "press": self.digest.press,
            "deviance": self.solution.rss,
            "df_residual": df,
            "nobs": self.rows.n,
        }

    def row_results(self) -> dict[str, Any]:
        return super().row_results() | self.influence_results()

    def notes(self, figures: dict[str, Any]) -> Sequence[Line]:
        exact = exact_fit_notes(figures["df_residual"], self.solution.rss, self.total_squares()[0])
        return [*self.aliasing_notes(), *(exact or self.influence_notes())]

    @public
    def summary(self, *, vcov: Any = None) -> Report:
        """The full report. `vcov` is a robust type such as "HC3", or a covariance matrix."""
        estimates, figures = self.estimates_under(vcov), self.figures()
        table = coefficient_table(estimates)
        title = "Weighted residuals" if self.rows.weighted else "Residuals"
        sections: list[Section] = [
            self.rows_section(*covariance_lines(vcov)),
            residual_section(self.digest.residuals, title),
            table,
            measures_section(figures, SHOWN_FIGURES, self.closing_lines(figures, estimates)),
            *notes_section(self.notes(figures)),
        ]
        tables = {"coefficients": functools.partial(table_frame, table)}
        return Report(self.heading, sections, figures, tables)


def _log_weights(block: Block) -> float:
    return log_sum(block.weights)
