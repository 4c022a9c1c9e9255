"""The linear model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from statreg.analysis.term_parts import term_shares
from statreg.errors import StatregError, check_choice, public
from statreg.fit.least_squares import LeastSquares
from statreg.fit.sections import statistic_line
from statreg.frame.recipe import model_rows
from statreg.frame.request import open_request, with_offset
from statreg.frame.rows import Block, Rows
from statreg.inference.estimates import Estimates
from statreg.models.base import Model, check_plain
from statreg.numerics.arrays import Array
from statreg.numerics.distributions import f_p
from statreg.numerics.least_squares import Solution, refine, solve
from statreg.numerics.matrix import Matrix
from statreg.numerics.triangle import Piece, triangle
from statreg.report.document import Line


@public
def lm(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    offset: str | None = None,
    contrasts: Any = None,
    env: Mapping[str, Any] | None = None,
) -> LinearFit:
    """Fit a linear model by least squares.

    `weights` are precisions: a row's variance is sigma^2 over its weight. They and `subset` are
    arrays or expressions. `contrasts` is a name such as "contr.sum", or a dict by factor of
    names or matrices. `env` holds your own constants and functions. `offset="z"` adds
    `offset(z)` to the formula.

    >>> sr.lm("dist ~ speed", sr.dataset("cars")).coef().round(3).to_dict()
    {'(Intercept)': -17.579, 'speed': 3.932}
    """
    if offset is not None:
        formula = with_offset(formula, offset)
    request = open_request(
        lm, formula, data, weights=weights, subset=subset, contrasts=contrasts, env=env
    )
    check_plain(request)
    rows = model_rows(request)
    return LinearFit(request, rows, *least_squares(rows))


def _piece(block: Block) -> Piece:
    return Piece(block.matrix(), block.y_less_offset(), block.weights)


def least_squares(rows: Rows) -> tuple[Solution, Array]:
    """The solution for the rows' design, and the triangle of [X y] with every column in it."""
    factor = triangle(rows, _piece)
    solution = solve(factor, rows.design.centre)
    return solution if factor.well_conditioned else refine(rows, _piece, solution), factor.r


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit(LeastSquares, Model):
    """The result of `lm`."""

    title = "Linear model"

    solution: Solution
    triangle: Array

    def refit(self, rows: Rows) -> Self:
        return type(self)(self.request, rows, *least_squares(rows))

    @property
    def names(self) -> tuple[str, ...]:
        return self.rows.design.names

    def reported(self, by_coefficient: Array) -> Array:
        return self.rows.design.uncentre(by_coefficient)

    def mean_and_jacobian(self, block: Block) -> tuple[Array, Matrix]:
        x = block.matrix()
        mean = x.times(self.solution.coef)
        return mean if block.offset is None else mean + block.offset, x

    def mean(self, block: Block) -> Array:
        return self.mean_and_jacobian(block)[0]

    def predictable(self, block: Block) -> Array | None:
        return self.working.estimable_rows(block)

    def _by_term(self, rows: Rows, with_residuals: bool) -> Any:
        """Each term's part of the fitted value; with an intercept, centred on the fit's rows."""
        shares = term_shares(self.rows, self.solution.coef)

        def parts(block: Block) -> Array:
            found = self.where_predictable(block, block.matrix().times(shares).T).T
            return found + self.residual(block, "response")[:, None] if with_residuals else found

        return rows.per_row(parts, self.rows.design.terms.labels)

    @public
    def predict(
        self,
        new: Any = None,
        *,
        type: str = "response",
        interval: str | None = None,
        level: float = 0.95,
        se_fit: bool = False,
        weights: Any = None,
    ) -> Any:
        """As for any regression; `type="terms"` gives each term's centred part instead."""
        check_choice("type", type, ("response", "terms"))
        if type == "response":
            return super().predict(
                new, interval=interval, level=level, se_fit=se_fit, weights=weights
            )
        if interval or se_fit or weights is not None:
            raise StatregError("type='terms' has no intervals. See plot(kind='effects').")
        return self._by_term(self.rows_of(new), with_residuals=False)

    @public
    def residuals(self, type: str = "response") -> Any:
        """As for any regression; "partial" ones have a column for each term, added to them."""
        if type == "partial":
            return self._by_term(self.rows.with_weightless(), with_residuals=True)
        return super().residuals(type)

    def _explained(self) -> tuple[float, int]:
        effects = self.solution.effects[int(self.rows.design.terms.intercept) :]
        return float(effects @ effects), len(effects)

    def total_squares(self) -> tuple[float, int]:
        total = self._explained()[0] + self.solution.rss
        # A constant response leaves only rounding, of which R-squared would be a random share.
        flat = total <= 1e-28 * float(self.solution.effects @ self.solution.effects)
        return 0.0 if flat else total, self.rows.n - self.rows.design.terms.intercept

    def test_figures(self) -> dict[str, Any]:
        explained, df = self._explained()
        statistic = math.nan
        if df and self.total_squares()[0]:
            statistic = explained / df / self.dispersion if self.dispersion else math.inf
        return {
            "statistic": statistic,
            "p_value": float(f_p(statistic, df, self.working.df)),
            "df": df,
        }

    def closing_lines(self, figures: dict[str, Any], estimates: Estimates) -> list[Line]:
        first = int(self.rows.design.terms.intercept)
        statistic, df, p_value = figures["statistic"], figures["df"], figures["p_value"]
        if df and estimates is not self.estimates:
            slopes = np.eye(len(self.names))[self.solution.kept[first:]]
            statistic, df, _, p_value = estimates.wald(slopes)
            figures.update(statistic=statistic, df=df, p_value=p_value)
        if not df:
            return [("Residual degrees of freedom: ", figures["df_residual"])]
        lines = [statistic_line("F-statistic: ", statistic, df, figures["df_residual"], p_value)]
        if not first:
            lines.append("With no intercept, R-squared and F compare the model with zero.")
        return lines
