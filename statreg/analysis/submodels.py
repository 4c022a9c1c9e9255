"""The models made of some of a design's terms, all on the same rows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from statreg.analysis.traits import likelihood_of
from statreg.errors import FitError, StatregError
from statreg.frame.design import Design
from statreg.frame.rows import Rows
from statreg.numerics.arrays import Array

# A submodel: the places of its terms in the design.
Places = tuple[int, ...]


class Measure(NamedTuple):
    """How well a model fits. Its AIC is `misfit` plus twice its `parameters`.

    `fit` is kept only for a model that has a say in what is nested in it.
    """

    rank: float
    deviance: float
    misfit: float
    parameters: float
    fit: Any = None

    def criterion(self, penalty: float) -> float:
        return self.misfit + penalty * self.parameters


class Change(NamedTuple):
    """What a term is worth, and the model that adding or dropping it gives.

    `gain` is NaN if the smaller model is not nested in the larger.
    """

    df: float
    gain: float
    model: Measure


def without(places: Places, place: int) -> Places:
    return tuple(one for one in places if one != place)


def change_columns(changes: Sequence[Change]) -> tuple[Array, Array]:
    """The degrees of freedom and the gains."""
    df, gain = np.array([change[:2] for change in changes], dtype=float).reshape(-1, 2).T
    return df, gain


class Submodels:
    """Submodels by refitting. `rows` hold the design of every term; `own` are the fit's terms.

    With `afresh`, what a table of terms would hold fixed, such as a negative binomial's theta, is
    estimated again.
    """

    def __init__(self, fit: Any, rows: Rows, own: Places | None, afresh: bool = False) -> None:
        self.fit, self.rows, self.design = fit, rows, rows.design
        self.everything = tuple(range(len(self.design.parts)))
        self._refit = fit.refit if afresh else fit.refit_nested
        self._known: dict[frozenset[int], Measure] = {}
        if own is not None:
            self._known[frozenset(own)] = self.measure_of(fit)

    def measure_of(self, fit: Any) -> Measure:
        value, parameters = likelihood_of(fit)
        if self.fit.term_test in ("likelihood", "wald"):
            kept = fit if hasattr(fit, "nests") else None
            return Measure(parameters, -2 * value, -2 * value, parameters, kept)
        return Measure(fit.rows.n - fit.df_residual(), fit.deviance(), -2 * value, parameters)

    def under(self, design: Design) -> Measure:
        """The model of any design of the same variables."""
        if not design.names and self.fit.kind == "multinom":  # Every class is equally likely.
            deviance = 2 * self.fit.nobs() * math.log(len(self.fit.classes))
            return Measure(0, deviance, deviance, 0)
        try:
            return self.measure_of(self._refit(self.rows.with_design(design)))
        except StatregError as error:
            if not design.names:  # A predictor of zero may be no valid mean.
                return Measure(0, math.nan, math.nan, 0)
            raise FitError(f"The submodel {design.terms.text} has no fit. {error}") from error

    def measure(self, places: Places) -> Measure:
        key = frozenset(places)
        if key not in self._known:
            self._known[key] = self.under(self.design.keeping(sorted(places)))
        return self._known[key]

    def dropping(self, places: Places, place: int) -> Change:
        smaller = self.measure(without(places, place))
        return Change(*difference(smaller, self.measure(places)), smaller)

    def adding(self, places: Places, place: int) -> Change:
        larger = self.measure((*places, place))
        return Change(*difference(self.measure(places), larger), larger)

    def sequence(self) -> list[Change]:
        """Each term, added to those before it."""
        return [self.adding(self.everything[:place], place) for place in self.everything]


def difference(smaller: Measure, larger: Measure) -> tuple[float, float]:
    """The degrees of freedom between two nested models, and the deviance that they buy."""
    df, gain = larger.rank - smaller.rank, smaller.deviance - larger.deviance
    if df == 0 and abs(gain) <= 1e-8 * abs(larger.deviance) + 1e-20:
        return 0, 0.0
    # R's coding rules can give a formula with fewer terms columns that the larger one lacks.
    if df <= 0 or (smaller.fit is not None and not larger.fit.nests(smaller.fit)):
        return df, math.nan
    return df, max(gain, 0.0)


def column_layout(design: Design, places: Places) -> tuple[list[int], dict[int, slice]]:
    """A submodel's columns in the design, and where each term falls among them."""
    columns, spans = [0] * design.terms.intercept, {}
    for place in places:
        start = len(columns)
        columns += design.columns[place]
        spans[place] = slice(start, len(columns))
    return columns, spans
