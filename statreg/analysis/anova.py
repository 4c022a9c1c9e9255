"""The analysis of variance or of deviance of one fit's terms."""

import itertools
from typing import Any

import numpy as np

from statreg.analysis.score_tests import score_within
from statreg.analysis.submodels import Change, Submodels, change_columns
from statreg.analysis.term_scope import containing, submodels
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
    averaged,
    design_estimates,
    has_empty_cells,
    hypotheses,
    wald_columns,
    wald_method,
    wald_test,
)
from statreg.analysis.traits import is_mixed
from statreg.errors import StatregError, check_choice, listing
from statreg.numerics.arrays import Array

_NUMERALS = ("I", "II", "III")


def term_anova(fit: Any, type: Any, test: str | None, vcov: Any) -> TermTable:
    """A test of each term: after the earlier ones (1), those without it (2), or all others (3)."""
    check_terms("anova", fit)
    type = _NUMERALS.index(type) + 1 if isinstance(type, str) and type in _NUMERALS else type
    check_choice("type", type, (None, 1, 2, 3))
    test = chosen_test(fit, test, vcov)
    by_wald = test == "Wald" or (test == "none" and fit.term_test == "wald")
    type = int(type or (3 if fit.term_test == "wald" else 1))
    if test == "Rao" and type > 1:
        raise StatregError("test='Rao' takes the terms in order. Use type=1, or drop1().")
    numeral, labels = _NUMERALS[type - 1], list(fit.rows.design.terms.labels)
    heading = [f"Response: {fit.request.terms.response.text}"]
    if hasattr(fit, "family"):
        heading.insert(0, f"Model: {fit.family.name}, link: {fit.link.name}")
    if by_wald:
        estimates = design_estimates(fit, vcov)
        tests = [wald_test(estimates, one) for one in hypotheses(fit, estimates, type)]
        title = f"Type {numeral} Analysis of Variance Table with {wald_method(fit, vcov)}"
        notes = _aliasing_notes(fit, np.array([one.df for one in tests]), type)
        columns = wald_columns(fit, tests)
        shown = list(columns.items())[: -2 if test == "none" else None]
        return TermTable.of(title, heading, labels, dict(shown), notes)

    fit = fit.comparable()
    models, changes = _changes(fit, type)
    df, gain = change_columns(changes)
    notes = _aliasing_notes(fit, np.where(np.isnan(gain), np.inf, df), type)
    notes += caveats(fit, labels, gain)
    if fit.term_test == "squares":
        labels, columns = _variance_table(fit, labels, df, gain, type, test)
        title = "Analysis of Variance Table" if type == 1 else "Anova Table"
    elif type == 1 and fit.term_test in ("deviance", "scaled deviance"):
        labels, columns = ["NULL", *labels], _deviance_columns(fit, models, changes, test)
        title = "Analysis of Deviance Table"
        heading.append("Terms added sequentially (first to last)")
    else:
        labels, columns = _ratio_table(fit, labels, df, gain, test)
        title = "Analysis of Deviance Table"
    if type > 1 or is_mixed(fit) or fit.term_test == "likelihood":
        title += f" (Type {numeral} tests)"
    return TermTable.of(title, heading, labels, columns, notes)


def _changes(fit: Any, type: int) -> tuple[Submodels, list[Change]]:
    rows = fit.rows
    everything = tuple(range(len(rows.design.parts)))
    models = submodels(fit, rows, everything)
    if type == 1:
        return models, models.sequence()
    if type == 2:
        above = containing(rows.design.terms.terms)
        return models, [
            models.dropping(tuple(one for one in everything if one not in above[place]), place)
            for place in everything
        ]
    design = averaged(rows)
    if design is not rows.design:
        before = models.measure(everything)
        models = submodels(fit, rows.with_design(design), None)
        after = models.measure(everything)
        slack = 1e-6 * (abs(before.deviance) + abs(models.measure(everything[:-1]).deviance))
        if after.rank != before.rank or abs(after.deviance - before.deviance) > slack + 1e-20:
            raise StatregError(
                "This model changes with its contrasts, as when an interaction lacks a lower-order "
                "term, so it has no tests of type 3. Add the term, or use type=2."
            )
    return models, [models.dropping(everything, place) for place in everything]


def _aliasing_notes(fit: Any, df: Array, type: int) -> list[str]:
    design = fit.rows.design
    per_column = len(fit.classes) - 1 if fit.kind == "multinom" else 1
    short = [
        label
        for label, columns, found in zip(design.terms.labels, design.columns, df, strict=True)
        if found < len(columns) * per_column
    ]
    if not short:
        return []
    cure = " Only the estimable part is tested; type=2 tests more." if type == 3 else ""
    if type == 3 and has_empty_cells(fit):
        cure = " What lower-order terms test depends on which cells are empty, so read with care."
    return [f"Empty cells or aliased columns take degrees of freedom from {listing(short)}.{cure}"]


def _variance_table(
    fit: Any, labels: list[str], df: Array, gain: Array, type: int, test: str
) -> tuple[list[str], dict[str, Array]]:
    if type == 1:  # As in R, a term that adds nothing has no row.
        labels = [label for label, one in zip(labels, df, strict=True) if one]
        df, gain = df[df > 0], gain[df > 0]
    all_df, squares = np.append(df, fit.df_residual()), np.append(gain, fit.deviance())
    if type == 1:
        means = np.append(gain / df, fit.dispersion)
        columns = {"Df": all_df, "Sum Sq": squares, "Mean Sq": means}
    else:
        columns = {"Sum Sq": squares, "Df": all_df}
    tested = _tests(fit, np.append(df, np.nan), squares, test, "F value")
    return [*labels, "Residuals"], columns | tested


def _tests(fit: Any, df: Array, gain: Array, test: str, name: str) -> dict[str, Array]:
    if test == "F":
        return f_columns(name, df, gain, dispersion_of(fit), fit.df_residual())
    return (
        {"Pr(>Chi)": chi_squared_column(df, gain / dispersion_of(fit))} if test == "Chisq" else {}
    )


def _deviance_columns(
    fit: Any, models: Submodels, changes: list[Change], test: str
) -> dict[str, Array]:
    df, gain = map(after_blank, change_columns(changes))
    nested = [models.measure(()), *(change.model for change in changes)]
    tested = _tests(fit, df, gain, test, "F")
    if test == "Rao":
        designs = [models.design.keeping(list(range(count))) for count in range(len(nested))]
        scores = [score_within(fit, *pair) for pair in itertools.pairwise(designs)]
        tested = score_columns("Rao", df, scores, gain, dispersion_of(fit))
    return {
        "Df": df,
        "Deviance": gain,
        "Resid. Df": np.array([fit.rows.n - model.rank for model in nested]),
        "Resid. Dev": np.array([model.deviance for model in nested]),
        **tested,
    }


def _ratio_table(
    fit: Any, labels: list[str], df: Array, gain: Array, test: str
) -> tuple[list[str], dict[str, Array]]:
    scale = dispersion_of(fit)
    if test == "F":
        squares = np.append(gain, scale * fit.df_residual())
        tested = _tests(fit, np.append(df, np.nan), squares, test, "F value")
        columns = {"Sum Sq": squares, "Df": np.append(df, fit.df_residual())}
        return [*labels, "Residuals"], columns | tested
    columns = {"LR Chisq": gain / scale, "Df": df}
    if test == "Chisq":
        columns["Pr(>Chisq)"] = chi_squared_column(df, gain / scale)
    return labels, columns
