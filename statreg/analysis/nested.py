"""Tests between nested fits."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from statreg.analysis.nesting import not_nested, why_not_nested
from statreg.analysis.same_data import check_same_weights, common_frames, same_weights
from statreg.analysis.score_tests import check_scored, score_statistic
from statreg.analysis.smoother_tests import smoother_anova
from statreg.analysis.term_table import TermTable
from statreg.analysis.term_tests import (
    after_blank,
    caveats,
    chi_squared_column,
    chosen_test,
    dispersion_of,
    f_columns,
    score_columns,
)
from statreg.analysis.term_wald import design_estimates, wald_columns, wald_method, wald_test
from statreg.analysis.traits import (
    has_several_taus,
    is_mixed,
    is_smoother,
    model_lines,
    model_name,
    shape_of,
)
from statreg.errors import StatregError, listing
from statreg.fit.capability import not_applicable
from statreg.fit.wald import Wald
from statreg.frame.rows import Frame
from statreg.inference.estimates import WaldTest
from statreg.numerics.arrays import Array

_STATISTICS = ("F", "F value", "Chisq", "LR stat.", "Rao")
_TESTS = (*_STATISTICS, "Pr(>F)", "Pr(>Chi)", "Pr(>Chisq)", "Pr(Chi)")


def nested_anova(fits: Sequence[Any], test: str | None, vcov: Any) -> TermTable:
    """Each fit against the one before it."""
    if any(map(is_smoother, fits)):
        return smoother_anova(fits, test, vcov)
    for fit in fits:
        if not isinstance(fit, Wald):
            raise not_applicable("anova", fit, "Set it against other fits with compare().")
    frames = common_frames("anova", fits)
    if _differ_in_tau_alone(fits, frames) and test is None and vcov is None:
        return equal_slopes(fits[0].update(tau=[fit.tau for fit in fits]))
    kind = _common_test(fits)
    check_same_weights(fits, frames)
    test = chosen_test(fits[0], test, vcov, kind)
    for fit in fits if test == "Rao" else ():
        check_scored(fit, kind)
    labels = list(range(1, len(fits) + 1))
    heading, notes = model_lines(fits, labels), []
    if test == "Wald" or kind == "wald":
        title, columns, sizes = _wald(fits, vcov)
    elif kind == "likelihood":
        if any(is_mixed(fit) for fit in fits):
            notes.append("Mixed models are compared by maximum likelihood, not REML.")
        fits = [fit.comparable() for fit in fits]
        order = sorted(range(len(fits)), key=lambda place: fits[place].likelihood.parameters)
        fits, frames = [fits[place] for place in order], [frames[place] for place in order]
        labels = [place + 1 for place in order]
        title, columns, sizes = _likelihood_ratios(fits, test)
    else:
        title, columns, sizes = _deviances(fits, kind, test)
    if test not in ("Wald", "none"):
        notes += dict.fromkeys(note for fit in fits for note in caveats(fit))
    for place in range(1, len(fits)):
        small, large = sorted((place - 1, place), key=lambda one: sizes[one])
        problem = why_not_nested(fits[small], fits[large], frames[small], frames[large])
        if problem or sizes[small] == sizes[large]:
            for name in columns.keys() & _TESTS:
                columns[name][place] = np.nan
        if problem:
            notes.append(not_nested(labels[small], labels[large], problem))
    return TermTable.of(title, heading, labels, columns, notes)


def _differ_in_tau_alone(fits: Sequence[Any], frames: Sequence[Frame]) -> bool:
    if any(fit.kind != "rq" or has_several_taus(fit) for fit in fits):
        return False
    formulas = {fit.request.terms.text for fit in fits}
    distinct = len({fit.tau for fit in fits}) == len(fits)
    return distinct and len(formulas) == 1 and same_weights(fits, frames)


def _distribution(fit: Any, curves: bool) -> tuple[Any, ...]:
    """What two fits must share for one to be a special case of the other."""
    if hasattr(fit, "family"):
        name = fit.family.name
        return "poisson" if name == "negative_binomial" else name, "" if curves else fit.link.name
    if fit.kind in ("lm", "nls", "lmer"):
        return "gaussian", "" if curves else "identity"
    return fit.kind, np.ravel(fit.request.options.get("tau")).tolist()


def _common_test(fits: Sequence[Any]) -> str:
    curves = any(fit.request.terms.mean is not None for fit in fits)  # nl() can undo any link.
    for place, fit in enumerate(fits):
        if _distribution(fit, curves) != _distribution(fits[0], curves):
            raise StatregError(
                f"anova() tests nested fits, but model 1 is {model_name(fits[0])} and model "
                f"{place + 1} is {model_name(fit)}. Use compare()."
            )
    kinds = {"likelihood" if is_mixed(fit) else fit.term_test for fit in fits}
    if "wald" in kinds:
        return "wald"
    # A deviance is on another scale under each value of a shape parameter.
    shapes = {shape_of(fit) for fit in fits}
    if "likelihood" in kinds or len(shapes) > 1:
        return "likelihood"
    return "squares" if kinds == {"squares"} else next(iter(kinds - {"squares"}))


def _deviances(fits: Sequence[Any], kind: str, test: str) -> tuple[str, dict[str, Array], Array]:
    df_residual = np.array([fit.df_residual() for fit in fits], dtype=float)
    deviances = np.array([fit.deviance() for fit in fits])
    df, gain = after_blank(-np.diff(df_residual)) + 0.0, after_blank(-np.diff(deviances))
    scale, scale_df = dispersion_of(fits[int(df_residual.argmin())]), df_residual.min()
    title, names = "Variance", ("Res.Df", "RSS", "Df", "Sum of Sq", "F")
    if kind != "squares":
        title, names = "Deviance", ("Resid. Df", "Resid. Dev", "Df", "Deviance", "F")
    elif any(fit.request.terms.mean is not None for fit in fits):
        # R tests each pair of curves against the residuals of the larger of the two.
        names = ("Res.Df", "Res.Sum Sq", "Df", "Sum Sq", "F value")
        larger = np.arange(len(fits)) - (df < 0)
        scale, scale_df = (deviances / df_residual)[larger], df_residual[larger]
    columns = dict(zip(names, (df_residual, deviances, df, gain), strict=False))
    if test == "F":
        columns |= f_columns(names[-1], df, gain, scale, scale_df)
    elif test == "Chisq":
        columns["Pr(>Chi)"] = chi_squared_column(df, gain / scale)
    elif test == "Rao":
        pairs = (sorted(pair, key=lambda fit: -fit.df_residual()) for pair in pairwise(fits))
        scores = [score_statistic(smaller, larger.rows) for smaller, larger in pairs]
        columns |= score_columns("Rao", df, scores, gain, scale)
    return f"Analysis of {title} Table", columns, -df_residual


def _likelihood_ratios(fits: Sequence[Any], test: str) -> tuple[str, dict[str, Array], Array]:
    values, parameters = np.array([fit.likelihood for fit in fits], dtype=float).T
    df, ratios = after_blank(np.diff(parameters)), after_blank(np.maximum(2 * np.diff(values), 0))
    if fits[0].kind == "multinom":
        cells = fits[0].rows.n * (len(fits[0].classes) - 1)
        columns = {"Resid. df": cells - parameters, "Resid. Dev": -2 * values, "Df": df}
        columns["LR stat."], p_name = ratios, "Pr(Chi)"
    else:
        columns = {"npar": parameters}
        columns |= {
            name.upper(): np.array([getattr(fit, name)() for fit in fits])
            for name in ("aic", "bic")
        }
        columns |= {"logLik": values, "deviance": -2 * values, "Chisq": ratios, "Df": df}
        p_name = "Pr(>Chisq)"
    if test != "none":
        columns[p_name] = chi_squared_column(df, ratios)
    return "Likelihood ratio tests", columns, parameters


def _wald(fits: Sequence[Any], vcov: Any) -> tuple[str, dict[str, Array], Array]:
    """Each pair is tested within its larger fit, by the coefficients that the smaller lacks."""
    if len(fits) > 2 and not isinstance(vcov, str | None):
        raise StatregError("With more than two fits vcov= must be a type, such as 'HC3'.")
    if any(fit.request.terms.mean is not None for fit in fits):
        raise StatregError("Curves are not nested by names. Use linear_hypothesis() on the larger.")
    if len({fit.request.terms.random for fit in fits}) > 1:
        raise StatregError("Wald tests cannot compare random terms. Use the default test.")
    sizes = np.array([np.count_nonzero(~np.isnan(fit.estimates.values)) for fit in fits])
    tests = [WaldTest(np.nan, np.nan, np.nan, np.nan)]  # type: ignore[arg-type]
    for place in range(1, len(fits)):
        small, large = sorted((place - 1, place), key=lambda one: sizes[one])
        estimates, kept = design_estimates(fits[large], vcov), _estimated(fits[small])
        names = _estimated(fits[large])
        strays = [name for key, name in kept.items() if key not in names]
        if strays:
            raise StatregError(
                f"A Wald test needs the smaller model's coefficients among the larger's, but model "
                f"{large + 1} lacks {listing(strays)}. Use compare()."
            )
        extra = [estimates.names.index(name) for key, name in names.items() if key not in kept]
        tests.append(wald_test(estimates, np.eye(len(estimates.names))[extra]))
    title = f"Nested models, by {wald_method(fits[0], vcov)}"
    return title, wald_columns(fits[int(sizes.argmax())], tests), sizes


def _estimated(fit: Any) -> dict[frozenset[str], str]:
    """The estimated coefficients' names, under keys that equate a:b with b:a."""
    pairs = zip(fit.estimates.names, fit.estimates.values, strict=True)
    return {frozenset(name.split(":")): name for name, value in pairs if not np.isnan(value)}


def equal_slopes(fit: Any) -> TermTable:
    """quantreg's test that the slopes of a fit at several quantiles are the same at each."""
    report = fit.summary()
    if not hasattr(report, "statistic"):
        raise StatregError(
            "The test of equal slopes needs an intercept, a slope and their standard errors. "
            f"To test terms, take one quantile, such as fit.at({fit.taus[0]})."
        )
    df_residual = len(fit.taus) * fit.rows.n - report.df
    test = WaldTest(report.statistic, report.df, df_residual, report.p_value)
    heading = [f"Model: {fit.formula_line}", f"tau: {listing(fit.taus, 20)}"]
    title = "Joint Test of Equality of Slopes"
    return TermTable.of(title, heading, [1], wald_columns(fit, [test]))
