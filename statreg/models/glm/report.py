"""What a glm says about itself."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from statreg.errors import listing
from statreg.families.base import Family
from statreg.fit.sections import (
    aliasing_notes,
    coefficient_table,
    covariance_lines,
    exact_fit_notes,
    measures_section,
    notes_section,
    residual_section,
    statistic_line,
    table_frame,
)
from statreg.models.glm.estimate import HIDDEN_DELTA
from statreg.models.glm.response import takes_trials
from statreg.models.glm.tweedie import POWERS
from statreg.numerics.distributions import chi_squared_p
from statreg.report.document import Column, Line, Section, Table, Text
from statreg.report.report import Report
lazy from statreg.models.glm.fit import GeneralisedFit

_METHODS = {
    "firth": "Method: Firth's bias reduction",
    "hidden": f"Method: the hidden logistic model, with delta = {HIDDEN_DELTA}",
}


def summary(fit: GeneralisedFit, vcov: Any) -> Report:
    figures, spread = fit.figures(), fit.spread_estimates
    table = coefficient_table(fit.estimates_under(vcov), legend=spread is None)
    tables = {"coefficients": functools.partial(table_frame, table)}
    sections: list[Section] = [
        fit.rows_section(*_model_lines(fit), *covariance_lines(vcov)),
        residual_section(fit.digest.residuals, "Deviance residuals"),
        table,
    ]
    shown = ["deviance"] * (spread is None) + ["loglik", "aic", "bic"] * fit.has_likelihood
    if spread is not None:
        second = coefficient_table(
            spread, _spread_title(fit) + " (model-based)" * (vcov is not None)
        )
        tables["dispersion_coefficients"] = functools.partial(table_frame, second)
        sections.append(second)
    sections.append(measures_section(figures, shown, _closing_lines(fit, figures)))
    notes = _cautions(fit) + fit.aliasing_notes() + _overdispersion(fit)
    if spread is not None:
        notes += aliasing_notes(spread)
    if fit.residual_df <= 0:
        notes.append("There are as many coefficients as observations: the model is saturated.")
    else:
        exact = exact_fit_notes(fit.residual_df, fit.optimum.value, fit.optimum.problem.size)
        notes += exact if fit.scaled and exact else fit.influence_notes()
    return Report(fit.heading, [*sections, *notes_section(notes)], figures, tables)


def brief(fit: GeneralisedFit, coefficients: Sequence[Section]) -> list[Section]:
    sections: list[Section] = [Text("", _model_lines(fit)), *coefficients]
    spread = fit.spread_estimates
    if spread is not None:
        sections.append(
            Table(_spread_title(fit), spread.names, [Column("Estimate", spread.values)])
        )
    return [*sections, *notes_section(_cautions(fit))]


def _spread_title(fit: GeneralisedFit) -> str:
    return f"Dispersion coefficients, for log {getattr(fit.family, 'spread_name', '')}"


def _model_lines(fit: GeneralisedFit) -> list[Line]:
    family: list[Any] = [f"Family: {fit.family.name}, with the {fit.link.name} link"]
    for name, value in (("theta", fit.theta), ("power", fit.power)):
        if value is not None:
            family += [f" and {name} ", value, " (estimated)" * (fit.request.options[name] is None)]
    lines: list[Line] = [family]
    if takes_trials(fit.family) and fit.optimum.problem.survey.binary:
        failure, success = fit.class_names
        if success != "success" or failure != "failure":
            lines.append(f"Event: {fit.model.response} is {success}, not {failure}")
    return lines + ([_METHODS[fit.model.method]] if fit.model.method in _METHODS else [])


def _closing_lines(fit: GeneralisedFit, figures: dict[str, Any]) -> list[Line]:
    lines: list[Line] = []
    if fit.spread_estimates is not None:
        if "dispersion" in figures:
            lines.append(
                (f"Estimated {getattr(fit.family, 'spread_name', '')}: ", figures["dispersion"])
            )
        lines.append(("Pseudo R-squared: ", figures["r_squared"]))
    else:
        lines.append(
            (
                "Null deviance: ",
                figures["null_deviance"],
                " on ",
                figures["df_null"],
                " degrees of freedom",
            )
        )
        origin = ", from the Pearson residuals" if fit.scaled else ", fixed by the family"
        origin = origin if fit.stated_dispersion is None else ", as given"
        lines.append(("Dispersion: ", fit.dispersion, origin))
    lines.insert(0, ("Residual degrees of freedom: ", figures["df_residual"]))
    if not math.isnan(figures.get("theta_std_error", math.nan)):
        lines.append(("Standard error of theta: ", figures["theta_std_error"]))
    if not math.isnan(figures.get("p_value", math.nan)):
        test = "F-statistic: " if fit.scaled else "Likelihood ratio: "
        second = figures["df_residual"] if fit.scaled else None
        lines.append(
            statistic_line(test, figures["statistic"], figures["df"], second, figures["p_value"])
        )
    return lines


def _cautions(fit: GeneralisedFit) -> list[Line]:
    """Estimates at infinity or on a boundary, which even a bare fit mentions."""
    notes: list[Line] = [divergence_note(fit)] if fit.diverging else []
    notes += [edge_note(fit)] if fit.optimum.edge else []
    if fit.model.free and fit.theta == math.inf:
        notes.append(
            "Theta is infinite, a boundary solution: the counts vary no more than Poisson counts "
            "do, and this is the Poisson fit."
        )
    if fit.model.free and fit.power in POWERS:
        nearer = "quasipoisson" if fit.power == POWERS[0] else "gamma"
        notes.append(
            f"The power is on the boundary of its range, {POWERS[0]} to {POWERS[1]}, where the "
            f"likelihood is still rising. Consider family={nearer!r}."
        )
    return notes


def divergence_note(fit: GeneralisedFit) -> str:
    cause, cure = (
        "Some rows hold only zeros, which the terms set apart",
        "Merge or drop those cells.",
    )
    if takes_trials(fit.family):
        complete = not len(fit.optimum.point) and not fit.optimum.value
        cause = f"The classes are {'' if complete else 'quasi-'}completely separated"
        cure = "Use fewer terms."
    if fit.optimum.problem.survey.centre in fit.family.support:
        cause = f"{fit.model.response} has the same outcome in every row"
    if fit.family.name in ("binomial", "poisson") and not fit.optimum.problem.bounded:
        cure = "For finite ones use method='firth'" + (
            " or 'hidden'." if takes_trials(fit.family) else "."
        )
    return (
        f"{cause}, so there is no finite estimate, and no Wald test, of {listing(fit.diverging)}. "
        f"Likelihood-ratio tests and profile intervals still hold. {cure}"
    )


def edge_note(fit: GeneralisedFit) -> str:
    return (
        f"The maximum is on the boundary: under the {fit.link.name} link the mean reaches an end "
        f"of its range in row {listing(fit.optimum.edge[:3])}. There are no standard errors or "
        f"Wald tests there. Use confint() and drop1(), or another link."
    )


def _overdispersion(fit: GeneralisedFit) -> list[Line]:
    name, summed, pearson = fit.family.name, fit.optimum.problem.survey, fit.optimum.pearson
    df: float = fit.residual_df
    if name not in ("binomial", "poisson") or summed.binary or df <= 0 or fit.stated_dispersion:
        return []
    if name == "poisson" and summed.whole:
        df = max(df, summed.weight - fit.rank)  # The weights of counts are frequencies.
    if not (pearson > 1.5 * df and chi_squared_p(pearson, df) < 0.001):
        return []
    cure = "'quasipoisson' or 'negative_binomial'" if name == "poisson" else "'quasibinomial'"
    return [
        ("The data are overdispersed: Pearson's statistic is ", pearson / df, " times its degrees "
         f"of freedom, so the standard errors are too small. Consider family={cure}.")
    ]  # fmt: skip


def why_no_likelihood(family: Family) -> str:
    if family.name == "tweedie":
        reason = "The tweedie likelihood is computed only for powers strictly between 1 and 2"
    else:
        reason = f"The {family.name} family states only a mean and a variance, not a distribution"
    return (
        f"{reason}, so this fit has no likelihood, AIC or BIC. Compare such fits with the F tests "
        "of anova() or drop1()."
    )
