"""Fits of any kind side by side."""

import collections
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from statreg.analysis.same_data import common_frames, observed, same_weights
from statreg.analysis.term_table import TermTable, columns_section
from statreg.analysis.traits import (
    family_name,
    has_several_taus,
    is_mixed,
    is_penalised,
    likelihood_of,
    model_lines,
    shape_of,
)
from statreg.errors import DataError, StatregError, listing, warn
from statreg.fit.base import Fit
from statreg.fit.capability import not_applicable
from statreg.fit.wald import Wald
from statreg.frame.rows import Frame
from statreg.report.document import Column, Section, Table, Text

_FIGURES = ("r_squared", "adj_r_squared", "loglik", "aic", "bic", "press")
_SHOWN_AS = {"marginal_r_squared": "r_squared", "mcfadden_r_squared": "r_squared"}
_DISCRETE = ("binomial", "poisson", "negative_binomial")
_CONTINUOUS = ("gaussian", "gamma", "inverse_gaussian", "beta", "simplex")


class Comparison(TermTable):
    """A row of measures for each fit. `coefficients` and `std_errors` have a column for each."""

    _metadata: ClassVar[list[str]] = [*TermTable._metadata, "coefficients", "std_errors"]
    coefficients: pd.DataFrame | None = None
    std_errors: pd.DataFrame | None = None

    def sections(self) -> list[Section]:
        known = {name: one.to_numpy() for name, one in self.items() if one.notna().any()}
        sections: list[Section] = [
            Text("", self.heading),
            columns_section(self.index.tolist(), known),
        ]
        if self.coefficients is None or self.std_errors is None:
            return sections
        columns = []
        for label in self.coefficients:
            values, errors = self.coefficients[label].tolist(), self.std_errors[label].tolist()
            name = f"Model {label}" if isinstance(label, int) else str(label)
            columns += [Column(name, values, beside=errors), Column("SE", errors, beside=values)]
        table = Table("Coefficients", self.coefficients.index.tolist(), columns, missing="")
        return [*sections, table]


def comparison(fits: Sequence[Any], names: Sequence[str] | None, coefficients: bool) -> Comparison:
    """The table of `compare`."""
    for fit in fits:
        if not isinstance(fit, Fit) or fit.kind == "pca":
            raise not_applicable("compare", fit)
        if has_several_taus(fit):
            raise StatregError("compare() takes one quantile of each fit, as fit.at(tau) gives.")
    labels = _labels(len(fits), names)
    frames = common_frames("compare", fits)
    heading, notes = model_lines(fits, labels), []
    keys = list(_FIGURES)
    if any(is_mixed(fit) for fit in fits):
        keys.insert(keys.index("loglik"), "conditional_r_squared")
        notes.append(
            "Mixed models are measured by maximum likelihood, not REML. Their R-squared is the "
            "marginal one, of the fixed effects; the conditional one adds the random effects."
        )
    measured = [fit.comparable() for fit in fits]
    figures = [fit.figures() for fit in measured]
    figures = [{_SHOWN_AS.get(key, key): value for key, value in one.items()} for one in figures]
    columns = {"df": np.array([_size(*pair) for pair in zip(measured, figures, strict=True)])}
    columns |= {key: np.array([one.get(key, np.nan) for one in figures], float) for key in keys}

    def blank(keys: Sequence[str], places: Sequence[int], why: str) -> str:
        for key in keys:
            columns[key][list(places)] = np.nan
        names = listing(labels[place] for place in places)
        return f"{why} left blank for model{'s' * (len(places) > 1)} {names}."

    scales = [_likelihood_scale(*pair) for pair in zip(fits, frames, strict=True)]
    if not same_weights(fits, frames):
        if any(family_name(fit) != "gaussian" for fit in fits):
            raise DataError(
                "compare() needs the same weights, or numbers of trials, in every fit: they are "
                "part of the data, except in a normal model. Refit with the same weights=."
            )
        notes.append("The weights differ, so R-squared and PRESS are on different scales.")
    present = {
        place: one for place, one in enumerate(scales) if not np.isnan(columns["aic"][place])
    }
    odd = _odd_ones(present)
    if odd:
        kinds = "; ".join(dict.fromkeys(present.values()))
        why = f"Likelihoods of different kinds ({kinds}) cannot be compared, so they are"
        notes.append(blank(("loglik", "aic", "bic"), odd, why))
        warn(notes[-1])
    absent = [labels[place] for place in range(len(fits)) if place not in present]
    if absent:
        notes.append(f"There is no likelihood for model {listing(absent)}.")
    residuals = {
        place: (family_name(fit), shape_of(fit))
        for place, fit in enumerate(fits)
        if not np.isnan(columns["press"][place])
    }
    if odd := _odd_ones(residuals):
        notes.append(blank(["press"], odd, "PRESS is on another scale in each family, so it is"))
    notes += _cautions(fits, labels)

    least = np.nanmin(columns["aic"], initial=np.inf)
    excess = np.where(columns["aic"] == least, 0.0, columns["aic"] - least)
    columns["weight"] = np.exp(-excess / 2) / np.nansum(np.exp(-excess / 2))
    table = Comparison.of("Comparison of models", heading, labels, columns, notes)
    if coefficients:
        table.coefficients, table.std_errors = _side_by_side(fits, labels)
    return table


def _labels(count: int, names: Any) -> list[Any]:
    if not count:
        raise StatregError("compare() needs fits, as in compare(first, second).")
    if names is None:
        return list(range(1, count + 1))
    labels = [str(name) for name in names] if np.iterable(names) else []
    if isinstance(names, str) or not len(labels) == len(set(labels)) == count:
        raise StatregError(f"names= needs a different name for each of the {count} fits.")
    return labels


def _size(fit: Any, figures: dict[str, Any]) -> float:
    """The parameters that AIC charges for, or failing that the degrees of freedom used."""
    parameters = likelihood_of(fit)[1]
    used = figures.get("edf", fit.rows.n - figures.get("df_residual", np.nan))
    return float(used if np.isnan(parameters) else parameters)


def _likelihood_scale(fit: Any, frame: Frame) -> str:
    """What a fit's likelihood is of. Only those of the same thing can be compared."""
    family = family_name(fit)
    if fit.kind == "multinom" or family in _DISCRETE:
        return "probabilities"
    if fit.kind == "rq":
        return f"the check loss at tau = {fit.tau}"
    if family == "tweedie":
        has_zeros = (observed(fit, frame)[0] == 0).any()
        return "densities with a mass at zero" if has_zeros else "densities"
    return "densities" if family in _CONTINUOUS else f"the family {family}"


def _odd_ones(scales: dict[int, Any]) -> list[int]:
    """The fits outside the largest group that share a scale; all of them, if none is largest."""
    counts = collections.Counter(scales.values()).most_common(2)
    if len(counts) < 2:
        return []
    (commonest, most), (_, runner_up) = counts
    return [place for place, one in scales.items() if one != commonest or most == runner_up]


def _cautions(fits: Sequence[Any], labels: Sequence[Any]) -> list[str]:
    pairs = list(zip(labels, fits, strict=True))
    origin = [one for one, fit in pairs if fit.kind == "lm" and not fit.request.terms.intercept]
    penalised = [one for one, fit in pairs if is_penalised(fit)]
    pseudo = [
        one for one, fit in pairs if hasattr(fit, "family") and family_name(fit) != "gaussian"
    ]
    notes = []
    if pseudo:
        notes.append(f"The R-squared of model {listing(pseudo)} is an analogue for its family.")
    if classes := [one for one, fit in pairs if fit.kind == "multinom"]:
        notes.append(f"The R-squared of model {listing(classes)} is McFadden's.")
    if origin:
        notes.append(f"With no intercept, R-squared compares model {listing(origin)} with zero.")
    if penalised:
        notes.append(
            f"The estimates of model {listing(penalised)} do not maximise the likelihood shown."
        )
    return notes


def _side_by_side(fits: Sequence[Any], labels: Sequence[Any]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The coefficients and their standard errors, with names in order of first appearance."""
    found = {
        label: fit.estimates
        for label, fit in zip(labels, fits, strict=True)
        if isinstance(fit, Wald)
    }
    names = list(dict.fromkeys(name for one in found.values() for name in one.names))

    def gathered(attribute: str) -> pd.DataFrame:
        columns = {
            label: dict(zip(one.names, getattr(one, attribute), strict=True))
            for label, one in found.items()
        }
        return pd.DataFrame(columns, index=names, columns=list(labels), dtype=float)

    return gathered("values"), gathered("std_errors")
