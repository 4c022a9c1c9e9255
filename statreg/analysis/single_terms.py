"""Dropping or adding one term at a time."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from statreg.analysis.score_tests import score_statistic, score_within
from statreg.analysis.submodels import Change, Measure, change_columns, without
from statreg.analysis.term_scope import TermScope, places_in, scope_terms, submodels
from statreg.analysis.term_table import TermTable
from statreg.analysis.term_tests import (
    after_blank,
    caveats,
    check_terms,
    chi_squared_column,
    chosen_test,
    dispersion_of,
    f_columns,
    score_columns,
)
from statreg.analysis.term_wald import (
    design_estimates,
    marginal_hypotheses,
    wald_columns,
    wald_method,
    wald_test,
)
from statreg.analysis.traits import is_mixed
from statreg.errors import StatregError, check_choice
from statreg.inference.estimates import WaldTest
from statreg.numerics.arrays import Array


def read_criterion(fit: Any, criterion: Any) -> tuple[str, float]:
    """A criterion's heading, and what it charges for each parameter."""
    if isinstance(criterion, numbers.Real) and not isinstance(criterion, bool):
        if not 0 <= float(criterion) < math.inf:
            raise StatregError(f"A penalty as criterion= must be 0 or more, not {criterion!r}.")
        return "AIC", float(criterion)
    check_choice("criterion", criterion, ("aic", "bic"))
    return criterion.upper(), 2.0 if criterion == "aic" else math.log(fit.nobs())


def _test(fit: Any, test: str | None, criterion: Any, vcov: Any) -> str:
    test = chosen_test(fit, test, vcov)
    if test == "Wald" and read_criterion(fit, criterion) != ("AIC", 2.0):
        raise StatregError("A table of Wald tests shows no criterion. For one, pass test='none'.")
    return test


def deletions(fit: Any, scope: Any, test: str | None, criterion: Any, vcov: Any) -> TermTable:
    """The table of `drop1`. As in R, the other terms keep the columns that they have."""
    check_terms("drop1", fit)
    test, penalty = _test(fit, test, criterion, vcov), read_criterion(fit, criterion)
    own = TermScope(fit, ())
    places: Sequence[int] = own.droppable(own.start)
    if scope is not None:
        places = places_in(own.terms, scope_terms(fit, scope), "scope=")
    if test == "Wald":
        tests = _wald_tests(fit, places, vcov)
        return _wald_table("deletions", own, places, tests, vcov)
    models = submodels(fit.comparable(), fit.rows, own.start)
    changes = [models.dropping(own.start, place) for place in places]
    return _table("deletions", own, places, models.measure(own.start), changes, test, penalty)


def additions(fit: Any, scope: Any, test: str | None, criterion: Any, vcov: Any) -> TermTable:
    """The table of `add1`."""
    check_terms("add1", fit)
    test = _test(fit, test, criterion, vcov)
    wider = TermScope(fit, () if scope is None else scope_terms(fit, scope))
    penalty, places = read_criterion(wider.fit, criterion), wider.addable(wider.start)
    if not places:
        raise StatregError(
            "add1() needs terms that the model lacks, as in scope='~ . + x' or scope='~ .^2'."
        )
    if test == "Wald":
        if not isinstance(vcov, str | None):
            raise StatregError("Each addition is another fit, so vcov= must be a type, as 'HC3'.")
        tests = []
        for place in places:
            design = wider.design((*wider.start, place))
            larger = wider.fit.refit(wider.rows.with_design(design))
            last = design.terms.terms.index(wider.terms.terms[place])
            tests += _wald_tests(larger, [last], vcov)
        return _wald_table("additions", wider, places, tests, vcov)
    changes = [wider.change(wider.start, place) for place in places]
    return _table("additions", wider, places, wider.measure(wider.start), changes, test, penalty)


def _wald_tests(fit: Any, places: Sequence[int], vcov: Any) -> list[WaldTest]:
    estimates = design_estimates(fit, vcov)
    found = marginal_hypotheses(fit.rows, fit.rows.design, places)
    return [wald_test(estimates, hypothesis) for hypothesis in found]


def _labelled(
    title: str, scope: TermScope, labels: list[str], columns: dict[str, Array], notes: list[str]
) -> TermTable:
    heading = [f"Model: {scope.fit.formula_line}"]
    return TermTable.of(f"Single term {title}", heading, labels, columns, notes)


def _wald_table(
    what: str, scope: TermScope, places: Sequence[int], tests: list[WaldTest], vcov: Any
) -> TermTable:
    title = f"{what} using {wald_method(scope.fit, vcov)}"
    labels = [scope.terms.labels[place] for place in places]
    return _labelled(title, scope, labels, wald_columns(scope.fit, tests), [])


def change_table(fit: Any, base: Measure, changes: Sequence[Change]) -> dict[str, Array]:
    """The columns that say what each change does, after a row for no change."""
    df, gain = map(after_blank, change_columns(changes))
    deviances = np.array([base.deviance, *(change.model.deviance for change in changes)])
    if fit.term_test == "squares":
        return {"Df": df, "Sum of Sq": gain, "RSS": deviances}
    if fit.term_test in ("deviance", "scaled deviance"):
        return {"Df": df, "Deviance": deviances}
    return {"npar" if is_mixed(fit) else "Df": df}


def _score(scope: TermScope, place: int) -> float:
    """Rao's statistic for dropping a term that the fit has, or adding one that it lacks."""
    fit, design = scope.fit, scope.rows.design
    if place in scope.start:
        return score_within(fit, design.keeping(list(without(scope.start, place))), design)
    return score_statistic(fit, scope.rows.with_design(scope.design((*scope.start, place))))


def _table(
    what: str,
    scope: TermScope,
    places: Sequence[int],
    base: Measure,
    changes: list[Change],
    test: str,
    criterion: tuple[str, float],
) -> TermTable:
    fit, n = scope.fit, scope.rows.n
    columns = change_table(fit, base, changes)
    df, gain = map(after_blank, change_columns(changes))
    ranks, deviances = np.array([one[:2] for one in (base, *(c.model for c in changes))]).T
    dropping = what == "deletions"
    larger_rank, larger_deviance = base[:2] if dropping else (ranks, deviances)

    normal = fit.term_test == "squares" or (
        fit.term_test == "scaled deviance" and fit.family.name == "gaussian"
    )
    ratios = n * np.log1p(gain / larger_deviance) if normal else gain / dispersion_of(fit)
    name, penalty = criterion
    criteria = np.array([one.criterion(penalty) for one in (base, *(c.model for c in changes))])
    if fit.term_test == "scaled deviance" and not normal:  # R holds the dispersion at its estimate.
        criteria[1:] = criteria[0] + (ratios - penalty * df)[1:] * (1 if dropping else -1)
    if not math.isnan(base.misfit):
        columns[name] = criteria
    if test == "F":
        df_residual = n - np.float64(larger_rank)
        columns |= f_columns("F value", df, gain, larger_deviance / df_residual, df_residual)
    elif test == "Chisq":
        if fit.term_test != "squares":
            columns["scaled dev." if fit.term_test == "scaled deviance" else "LRT"] = ratios
        columns["Pr(Chi)" if is_mixed(fit) else "Pr(>Chi)"] = chi_squared_column(df, ratios)
    elif test == "Rao":
        scores = [_score(scope, place) / dispersion_of(fit) for place in places]
        name = "scaled Rao sc." if fit.term_test == "scaled deviance" else "Rao score"
        columns |= score_columns(name, df, scores, gain, 1.0)
    labels = [scope.terms.labels[place] for place in places]
    notes = caveats(fit, labels, gain[1:]) if test != "none" else []
    return _labelled(what, scope, ["<none>", *labels], columns, notes)
