"""Tests of what least squares assumes of its errors."""

import math
import numbers
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from statreg.analysis.traits import family_name
from statreg.analysis.verdict import Verdict
from statreg.errors import DataError, FormulaError, StatregError, check_choice, public
from statreg.fit.base import Fit
from statreg.fit.capability import not_applicable
from statreg.fit.influence import Influence
from statreg.fit.least_squares import LeastSquares
from statreg.fit.regression import Regression
from statreg.formula.terms import read_terms
from statreg.formula.tree import names_in
from statreg.frame.codes import pattern_codes
from statreg.frame.columns import columns_in, sort_key
from statreg.frame.labels import headings, in_pandas
from statreg.frame.recipe import design_of, model_rows
from statreg.frame.rows import Block, Rows
from statreg.frame.table import Table as DataTable
from statreg.numerics.arrays import Array
from statreg.numerics.distributions import chi_squared_p, f_p, two_sided_p
from statreg.numerics.least_squares import solve
from statreg.numerics.normality import shapiro_wilk
from statreg.numerics.triangle import Piece, triangle
from statreg.report.document import Column, Figure, Table

_MOST_SHAPIRO = 5000


def least_squares_fit(verb: str, fit: Any) -> LeastSquares:
    if not isinstance(fit, LeastSquares):
        raise not_applicable(verb, fit, "It is for lm and nls fits.")
    return fit


def testable_residuals(verb: str, fit: Regression) -> Array:
    """Residuals that the model expects to share one variance, unless they are only rounding."""
    frame = fit.rows.in_memory()
    residuals = frame.collect(lambda block: fit.residual(block, "pearson"))
    raw = frame.collect(lambda block: fit.residual(block, "response"))
    if not np.abs(raw).max() > 1e-14 * np.abs(frame.block().y).max():
        raise DataError(f"The fit is exact, so {verb}() has no residuals to test.")
    scaled: Array = residuals / np.abs(residuals).max()
    return scaled


@public
def breusch_pagan(fit: Any, formula: str | None = None, *, studentize: bool = True) -> Verdict:
    """Test whether the errors' variance changes with the predictors.

    `formula`, such as "~ x + z", names other terms for the variance, and may use `fitted`. For an
    `nls` fit the default is "~ fitted". `studentize=False` gives the test that assumes normality.

    >>> result = sr.breusch_pagan(sr.lm("dist ~ speed", sr.dataset("cars")))
    >>> round(result.statistic, 3), result.df, round(result.p_value, 4)
    (3.215, 1, 0.073)
    """
    model = least_squares_fit("breusch_pagan", fit)
    check_choice("studentize", studentize, (True, False))
    squares = testable_residuals("breusch_pagan", model) ** 2
    excess = squares / squares.mean() - 1
    rows = _variance_rows(model, formula)
    factor = triangle(rows, lambda block: Piece(block.matrix(), excess[block.rows]))
    solution = solve(factor, rows.design.centre)
    explained, df = float(solution.effects[1:] @ solution.effects[1:]), solution.rank - 1
    if not df:
        raise FormulaError("The variance has no term to depend on. Give one as formula='~ x'.")
    if studentize and np.abs(excess).max() < 1e-10:
        raise DataError("The residuals are all of one size, so the test is undefined.")
    statistic = explained / (float(np.mean(excess**2)) if studentize else 2)
    title = "Studentized " * studentize + "Breusch-Pagan test of constant variance"
    lines = [f"Variance terms: {rows.design.terms.right_side}"]
    return Verdict(title, "BP", statistic, df, float(chi_squared_p(statistic, df)), None, lines)


def _variance_rows(fit: LeastSquares, formula: str | None) -> Rows:
    """The fit's rows under the design for their variance, which always has an intercept."""
    frame, request = fit.rows.in_memory(), fit.request
    if formula is None and request.terms.mean is None:
        terms = replace(frame.design.terms, offsets=(), intercept=True)
        return frame.with_design(design_of(terms, frame))
    formula = formula or "~ fitted"
    table = frame.table.take(frame.positions)
    response = columns_in([request.terms.response], request)
    terms = read_terms(formula, [name for name in table.names if name not in response])
    if terms.response is not None or terms.mean is not None or terms.random or terms.offsets:
        raise FormulaError("The variance's formula has only plain terms, as in '~ x + z'.")
    if "fitted" not in table and any("fitted" in names_in(one) for one in terms.variables):
        table = DataTable(table.frame.assign(fitted=frame.collect(fit.mean)))
    terms, options = replace(terms, intercept=True), {"env": request.env}
    rows = model_rows(replace(request, terms=terms, table=table, options=options), response=None)
    if rows.n < frame.n:
        raise DataError(
            f"{formula} is missing in {frame.n - rows.n} of the fit's rows. Refit without them."
        )
    return rows


@public
def shapiro(fit: Any) -> Verdict:
    """The Shapiro-Wilk test of normality, of a fit's Pearson residuals or of any numbers.

    >>> result = sr.shapiro(sr.lm("dist ~ speed", sr.dataset("cars")))
    >>> round(result.statistic, 4), round(result.p_value, 5)
    (0.9451, 0.02152)
    """
    if isinstance(fit, Fit):
        if not isinstance(fit, Regression) or family_name(fit) != "gaussian":
            quantile = " Try shapiro(fit.residuals(type='quantile'))." * hasattr(fit, "family")
            raise not_applicable("shapiro", fit, "The model has no normal errors." + quantile)
        values, what = testable_residuals("shapiro", fit), "residuals"
    else:
        try:
            values, what = pd.Series(fit).dropna().to_numpy(dtype=float), "values"
        except TypeError, ValueError:
            raise DataError("shapiro() takes a fit, or one column of numbers.") from None
    if not 3 <= len(values) <= _MOST_SHAPIRO:
        raise DataError(
            f"shapiro() takes from 3 to {_MOST_SHAPIRO:,} {what}, not {len(values):,}. "
            "With more, judge normality from a Q-Q plot."
        )
    if not 0 < np.ptp(values) < np.inf:
        raise DataError(f"shapiro() needs {what} that are finite and not all equal.")
    statistic, p_value = shapiro_wilk(values)
    title = f"Shapiro-Wilk test of normality of the {what}"
    return Verdict(title, "W", statistic, math.nan, p_value)


@public
def lack_of_fit(fit: Any) -> Verdict:
    """The F test of the model against a free mean for each set of rows with equal predictors.

    >>> result = sr.lack_of_fit(sr.lm("dist ~ speed", sr.dataset("cars")))
    >>> round(result.statistic, 3), result.df, result.df_residual
    (1.237, 17, 31)
    """
    model = least_squares_fit("lack_of_fit", fit)
    frame, terms = model.rows.in_memory(), model.request.terms
    testable_residuals("lack_of_fit", model)
    names = columns_in([*terms.variables, terms.mean], model.request)
    keys = (sort_key(frame.table.column(name))[frame.positions] for name in names)
    codes = pattern_codes(keys, frame.n)
    count = int(codes.max()) + 1
    df, pure_df = count - model.linearisation.rank, frame.n - count
    if not pure_df:
        raise DataError("lack_of_fit() needs replicates: no two rows have the same predictors.")
    if df < 1:
        raise DataError(
            f"The model already has a coefficient for each of the {count} distinct settings of "
            "its predictors, so it cannot lack fit."
        )

    def both(block: Block) -> Array:
        weights = model.tangent(block).weights
        unit = np.ones(block.n)
        return np.column_stack([block.y - model.mean(block), unit if weights is None else weights])

    residuals, weights = frame.collect(both).T
    means = (np.bincount(codes, weights * residuals) / np.bincount(codes, weights))[codes]
    squares = np.array([weights @ means**2, weights @ (residuals - means) ** 2])
    if squares[1] <= 1e-26 * squares[0]:
        raise DataError("The replicates are identical, so there is no pure error to test against.")
    statistic = float(squares[0] / df / (squares[1] / pure_df))
    columns = [
        Column("Df", [df, pure_df], "count"),
        Column("Sum Sq", squares),
        Column("Mean Sq", squares / [df, pure_df]),
    ]
    details = [Table("Residual sum of squares", ["Lack of fit", "Pure error"], columns)]
    lines = [("Distinct settings of the predictors: ", Figure(count, "count"))]
    p_value = float(f_p(statistic, df, pure_df))
    return Verdict("Lack-of-fit test", "F", statistic, df, p_value, pure_df, lines, details)


@public
def outlier_test(fit: Any, cutoff: float = 0.05) -> pd.DataFrame:
    """The rows whose studentised residual is extreme even after Bonferroni's correction.

    Gives every row with `bonferroni_p` at most `cutoff`, worst first, and always the worst row.

    >>> sr.outlier_test(sr.lm("sr ~ .", sr.dataset("savings"))).round(3).to_dict("index")
    {'Zambia': {'rstudent': 2.854, 'p_value': 0.007, 'bonferroni_p': 0.328}}
    """
    if not isinstance(fit, Influence):
        raise not_applicable("outlier_test", fit, "It is for lm, glm and nls fits.")
    if not (isinstance(cutoff, numbers.Real) and 0 < float(cutoff) <= 1):
        raise StatregError(f"cutoff= must lie above 0 and at most at 1, not {cutoff!r:.60}.")
    if isinstance(fit, LeastSquares):
        testable_residuals("outlier_test", fit)
    residuals = in_pandas(fit.rstudent())
    values = residuals.to_numpy()
    sizes = np.abs(values)
    count = np.count_nonzero(sizes == sizes)
    if not count:
        raise DataError("outlier_test() needs at least two residual degrees of freedom.")
    # A row that the normal distribution would not flag needs no p-value from t.
    least = 0.0 if cutoff == 1 else -0.999 * special.ndtri(cutoff / count / 2)
    rows = np.flatnonzero(sizes >= min(least, np.nanmax(sizes)))
    rows = rows[np.argsort(-sizes[rows], kind="stable")]
    p_values = two_sided_p(values[rows], fit.estimates.df - 1)
    table = np.column_stack([values[rows], p_values, np.minimum(p_values * count, 1)])
    kept = slice(max(int(np.count_nonzero(table[:, 2] <= cutoff)), 1))
    names = headings(("rstudent", "p_value", "bonferroni_p"))
    return pd.DataFrame(table[kept], residuals.index[rows[kept]], names)
