"""The tests in a table of terms: which one suits a fit, its columns, and its caveats."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from statreg.analysis.score_tests import check_scored
from statreg.analysis.traits import is_mixed, is_penalised
from statreg.errors import StatregError, check_choice, listing
from statreg.fit.base import Fit
from statreg.fit.capability import not_applicable
from statreg.fit.sections import exact_fit_notes
from statreg.fit.wald import Wald
from statreg.numerics.arrays import Array
from statreg.numerics.distributions import chi_squared_p, f_p

_DEFAULTS = {
    "squares": "F", "scaled deviance": "F", "deviance": "Chisq", "likelihood": "Chisq",
    "wald": "Wald",
}  # fmt: skip


def check_terms(verb: str, fit: Any) -> None:
    """Raise unless the fit is linear in terms that can be tested one by one."""
    if not isinstance(fit, Fit) or fit.request.terms.response is None:
        raise not_applicable(verb, fit)
    if not isinstance(fit, Wald):
        raise not_applicable(verb, fit, "Set it against other fits with anova() or compare().")
    if fit.request.terms.mean is not None:
        raise not_applicable(
            verb,
            fit,
            "An nl() mean has no terms: fit a simpler curve, and use anova(simpler, fit).",
        )


def chosen_test(fit: Any, test: str | None, vcov: Any = None, kind: str | None = None) -> str:
    """The test that was asked for, with "LRT" as "Chisq", or else the one that suits the model."""
    check_choice("test", test, (None, "F", "Chisq", "LRT", "Wald", "Rao", "none"))
    kind = kind or fit.term_test
    if vcov is not None:
        if test not in (None, "Wald", "F"):
            raise StatregError(f"vcov= gives Wald tests, so it does not go with test={test!r}.")
        return "Wald"
    if test == "Rao":
        check_scored(fit, kind)
    if test is None or (test == "F" and kind == "wald"):
        return _DEFAULTS[kind]
    if test == "F" and _DEFAULTS[kind] != "F":
        raise StatregError(
            f"test='F' needs an estimated dispersion, which this {fit.kind} fit does not have. "
            "Use test='Chisq'" + (", or a quasi family." if kind == "deviance" else ".")
        )
    if test in ("Chisq", "LRT") and kind == "wald" and not is_mixed(fit):
        raise StatregError(f"This {fit.kind} fit has no likelihood-ratio test. Use test='Wald'.")
    return "Chisq" if test == "LRT" else test


def dispersion_of(fit: Any) -> float:
    """What a change in deviance is divided by to be chi-squared."""
    return float(fit.dispersion) if _DEFAULTS[fit.term_test] == "F" else 1.0


def _testable(df: Array, gain: Array) -> Array:
    """The gains of the larger models, which are negative only by rounding; NaN without a df."""
    return np.where(np.abs(df) > 0, np.maximum(gain * np.sign(df), 0.0), np.nan)


def f_columns(name: str, df: Array, gain: Array, scale: Any, df_residual: Any) -> dict[str, Array]:
    """F statistics under the heading `name`, and their p-values."""
    statistics = _testable(df, gain) / np.abs(df) / scale
    return {name: statistics, "Pr(>F)": f_p(statistics, np.abs(df), df_residual)}


def chi_squared_column(df: Array, statistics: Array) -> Array:
    """The p-values of changes in scaled deviance."""
    found: Array = chi_squared_p(_testable(df, statistics), np.abs(df))
    return found


def score_columns(
    name: str, df: Array, scores: Sequence[float], gain: Array, scale: float
) -> dict[str, Array]:
    """Score statistics and their p-values, after a blank row and only where a gain is testable."""
    statistics = np.where(np.isnan(_testable(df, gain)), np.nan, after_blank(scores))
    signed = statistics * np.sign(df)
    return {name: signed, "Pr(>Chi)": chi_squared_column(df, signed / scale)}


def after_blank(values: Sequence[float] | Array) -> Array:
    """A column whose first row is the model that the others are set against."""
    return np.append(np.nan, values)


def caveats(fit: Any, labels: Sequence[str] = (), gain: Any = ()) -> list[str]:
    """What a reader of tests of this fit's terms must know. `gain` is NaN where there is none."""
    notes = []
    apart = [label for label, one in zip(labels, gain, strict=True) if np.isnan(one)]
    if apart:
        notes.append(
            f"There is no test of {listing(apart)}: the model without is not nested in the model "
            "with, as when components are found anew, or has no fit. AIC can still choose."
        )
    if is_penalised(fit):
        notes.append(
            "The estimates of a hidden or Firth model do not maximise the likelihood, so "
            "likelihood-ratio tests are only a guide."
        )
    if fit.term_test == "squares":
        notes += exact_fit_notes(fit.df_residual(), fit.deviance(), fit.total_squares()[0])
    return notes
