"""Inference on functions of the coefficients: linear hypotheses and the delta method."""

import itertools
import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statreg.analysis.verdict import Verdict
from statreg.errors import StatregError, check_choice, listing, public, warn
from statreg.fit.capability import not_applicable
from statreg.fit.sections import covariance_lines
from statreg.fit.wald import Wald
from statreg.formula.values import has_labels
from statreg.inference.estimates import Estimates, bounds
from statreg.inference.expressions import (
    Expression,
    read_expressions,
    split_outside,
    with_backticks,
)
from statreg.numerics.arrays import Array, norms
from statreg.numerics.distributions import chi_squared_p
from statreg.report.document import Column, Table


def estimates_for(verb: str, fit: Any, vcov: Any) -> Estimates:
    """The estimates that a verb rests on, or the error for a fit that has none."""
    if not isinstance(fit, Wald):
        raise not_applicable(verb, fit, "It needs coefficients with standard errors.")
    return fit.estimates_under(vcov)


def constants_of(fit: Any) -> Mapping[str, Any]:
    """What an expression may name besides the coefficients: `env`, and parameters held fixed."""
    return {**fit.request.env, **getattr(fit, "fixed", {})}


def _without_blanks(estimates: Estimates, combinations: Array) -> tuple[Estimates, Array]:
    """Estimates in which a missing standard error does not spread, and the rows that need one."""
    blank = np.isnan(estimates.root).any(axis=1)
    if blank.any():
        estimates = replace(estimates, root=np.nan_to_num(estimates.root))
    return estimates, np.asarray(combinations[:, blank].any(axis=1))


@public
def delta_method(
    fit: Any, expression: Any, level: float = 0.95, *, vcov: Any = None, df: float | None = None
) -> pd.DataFrame:
    """A function of the coefficients, with `estimate, std_error, lwr, upr`.

    `expression` uses the coefficients' printed names; a list or a dict of them gives a row each.
    The interval uses the fit's degrees of freedom, or `df` (`np.inf` for the normal one).

    >>> fit = sr.nls("rate ~ nl(a*conc/(v + conc))", sr.dataset("puromycin"))
    >>> sr.delta_method(fit, "a/v").round()
         estimate  std_error     lwr     upr
    a/v    3160.0      460.0  2203.0  4116.0
    """
    estimates = estimates_for("delta_method", fit, vcov)
    if df is not None and not (isinstance(df, numbers.Real) and df > 0):
        raise StatregError(f"df= must be a positive number, not {df!r:.60}.")
    expressions = read_expressions(expression, estimates.names, constants_of(fit))
    values = np.array([one(estimates.coef) for one in expressions.values()], dtype=float)
    gradients = np.array([one.gradient(estimates.coef) for one in expressions.values()])
    estimates, blank = _without_blanks(estimates, gradients)
    errors = np.where(blank, np.nan, estimates.combine(gradients)[1])
    for place, (label, one) in enumerate(expressions.items()):
        unknown = not (np.isfinite(estimates.values[one.places]).all() or one.is_linear)
        if unknown or not estimates.estimable(gradients[[place]])[0]:
            values[place] = errors[place] = np.nan
            warn(f"{label} is NaN: it depends on coefficients that the data do not determine.")
        elif not np.isfinite(values[place] + gradients[place].sum()):
            errors[place] = np.nan
            warn(f"{label} or its derivative is undefined at the estimates.")
    df = estimates.df_of(np.nan_to_num(gradients, posinf=0, neginf=0)) if df is None else df
    table = np.column_stack([values, errors, bounds(values, errors, df, level)])
    return pd.DataFrame(table, list(expressions), ["estimate", "std_error", "lwr", "upr"])


@public
def linear_hypothesis(
    fit: Any, hypothesis: Any, rhs: Any = None, *, vcov: Any = None, test: str | None = None
) -> Verdict:
    """The Wald test that some linear equations in the coefficients hold together.

    `hypothesis` is an equation in their printed names, a list of equations, or a matrix with a
    column for each coefficient and the right sides in `rhs`. The test is F where the summary
    shows t, and otherwise, or with `test="chisq"`, chi-squared.

    >>> fit = sr.lm("sr ~ .", sr.dataset("savings"))
    >>> result = sr.linear_hypothesis(fit, ["pop15 = pop75", "dpi = 0"])
    >>> round(result.statistic, 3), result.df, round(result.p_value, 3)
    (1.3, 2, 0.283)
    """
    estimates = estimates_for("linear_hypothesis", fit, vcov)
    check_choice("test", test, (None, "F", "chisq"))
    texts = [hypothesis] if isinstance(hypothesis, str) else hypothesis
    if isinstance(texts, list | tuple | pd.Index) and all(isinstance(one, str) for one in texts):
        if rhs is not None:
            raise StatregError("rhs= goes with a matrix. Write the equations as 'a - b = 1'.")
        labels, matrix, null = _equations(list(texts), estimates.names, constants_of(fit))
    else:
        labels, matrix, null = _given_matrix(hypothesis, rhs, estimates.names)
    _check_testable(estimates, labels, matrix, null)
    estimates, blank = _without_blanks(estimates, matrix)
    if blank.any():
        raise StatregError(
            f"The hypothesis ({labels[blank.argmax()]}) cannot be tested: a coefficient in it has "
            "no standard error. The summary says why."
        )
    statistic, df, df_residual, p_value = estimates.wald(matrix, null)
    if test == "F" and np.isinf(df_residual):
        raise StatregError("This fit's tests have no residual degrees of freedom, so no F test.")
    if test == "chisq" and np.isfinite(df_residual):
        statistic, df_residual = statistic * df, np.inf
        p_value = float(chi_squared_p(statistic, df))
    values, errors = estimates.combine(matrix)
    columns = [Column("Left - right", values - null), Column("Std. Error", errors)]
    symbol, denominator = ("Chi-squared", None) if np.isinf(df_residual) else ("F", df_residual)
    details = [Table("Hypothesis", labels, columns)]
    title, lines = "Linear hypothesis test", covariance_lines(vcov)
    return Verdict(title, symbol, statistic, df, p_value, denominator, lines, details)


def _equations(
    texts: list[str], names: tuple[str, ...], env: Mapping[str, Any]
) -> tuple[list[str], Array, Array]:
    """Read equations such as "a = b = 0, c = 2*d". One without "=" is set to zero."""
    labels, rows, null, origin = [], [], [], np.zeros(len(names))
    for text in texts:
        for equation in filter(str.strip, split_outside(with_backticks(text, names), ",;")):
            sides = [side.strip() for side in split_outside(equation, "=")]
            if any(side.endswith(("<", ">", "!")) for side in sides) or not all(sides):
                raise StatregError(f"{text!r:.100} is not an equation such as 'a = b'.")
            for left, right in itertools.pairwise(sides if len(sides) > 1 else [*sides, "0"]):
                difference = Expression.read(f"({left}) - ({right})", names, env)
                labels.append(f"{left} = {right}".replace("\\`", "").replace("`", ""))
                if not difference.is_linear:
                    raise StatregError(
                        f"{labels[-1]} is not a linear equation in the coefficients. For a "
                        "nonlinear function of them use delta_method()."
                    )
                rows.append(difference.gradient(origin))
                null.append(-float(difference(origin)))
    if not rows:
        raise StatregError("The hypothesis is empty. Give an equation such as 'a = b'.")
    return labels, np.array(rows), np.array(null)


def _given_matrix(given: Any, rhs: Any, names: tuple[str, ...]) -> tuple[list[str], Array, Array]:
    if isinstance(given, Mapping | pd.Series):
        given = pd.DataFrame([dict(given)])
    if isinstance(given, pd.DataFrame) and isinstance(rhs, pd.Series):
        if rhs.index.is_unique and set(rhs.index) == set(given.index):
            rhs = rhs[given.index]
        elif (
            has_labels(rhs.index) and has_labels(given.index) and not rhs.index.equals(given.index)
        ):
            raise StatregError(
                "The index of rhs= does not match the rows of the hypothesis. "
                "To match them by position, pass .to_numpy()."
            )
    if isinstance(given, pd.DataFrame) and given.columns.dtype.kind in "iu":
        if not (np.diff(given.columns.to_numpy()) == 1).all():
            raise StatregError(
                "The columns of the hypothesis are numbered, but not in sequence. Name them as "
                "the coefficients, or to match them by position, pass .to_numpy()."
            )
    elif isinstance(given, pd.DataFrame):
        unknown = [name for name in given.columns if name not in names]
        if unknown:
            raise StatregError(f"The fit has no coefficient {listing(unknown)}.")
        given = given.reindex(columns=list(names), fill_value=0)
    try:
        matrix = np.array(given, dtype=float, ndmin=2)
        null = np.broadcast_to(np.array(0 if rhs is None else rhs, dtype=float), len(matrix))
    except TypeError, ValueError:
        matrix = null = np.empty(0)
    if matrix.shape[1:] != (len(names),) or not len(matrix):
        raise StatregError(
            f"The hypothesis is an equation such as 'a = b', or a matrix with a column for each "
            f"of the {len(names)} coefficients and a value in rhs= for each row."
        )
    return [f"row {place + 1}" for place in range(len(matrix))], matrix, null


def _check_testable(estimates: Estimates, labels: list[str], matrix: Array, null: Array) -> None:
    for label, row, value, known in zip(
        labels, matrix, null, estimates.estimable(matrix), strict=True
    ):
        if not (np.isfinite(row.sum() + value) and row.any()):
            raise StatregError(f"The hypothesis ({label}) is undefined or holds no coefficient.")
        if not known:
            raise StatregError(
                f"The hypothesis ({label}) cannot be tested: it depends on coefficients that the "
                "data do not determine. The summary names them."
            )
    lengths = norms(matrix, axis=1)
    unit, sides = matrix / lengths[:, None], null / lengths
    if np.linalg.matrix_rank(unit) < len(unit):
        gaps = unit @ np.linalg.lstsq(unit, sides, rcond=None)[0] - sides
        if np.abs(gaps).max() > 1e-9 * np.abs(sides).max():
            raise StatregError(f"The equations contradict one another: {listing(labels)}.")
