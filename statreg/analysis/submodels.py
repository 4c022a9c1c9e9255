"""The models made of some of a design's terms, all on the same rows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from statreg.analysis.traits import likelihood_of
from statreg.errors import FitError, StatregError
from statreg.formula.contrasts import Coding
from statreg.frame.design import Design, Part, Variable
from statreg.frame.rows import Rows
from statreg.numerics.arrays import Array, norms
from statreg.numerics.least_squares import Solution, solve
from statreg.numerics.triangle import upper_factor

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


class LinearSubmodels(Submodels):
    """Submodels of a linear model, from the triangle of all the terms, without the rows."""

    def __init__(self, fit: Any, rows: Rows, own: Places | None, afresh: bool = False) -> None:
        whole = fit if rows.design is fit.rows.design else fit.refit(rows)
        self._triangle: Array = whole.triangle
        self._sizes = norms(self._triangle, axis=0)
        # Exact fits tie at this RSS, so that rounding does not choose among them.
        self._rounding = float(3e-14 * self._sizes[-1]) ** 2
        centre = 0.0 if rows.design.centre is None else rows.design.centre
        self._clearly_free = 1e-5 * (self._sizes[:-1] + np.abs(centre * self._triangle[0, 0]))
        self._left: tuple[Places | None, int, Array] = None, 0, self._triangle
        super().__init__(fit, rows, own)
        self._whole: Solution = whole.solution
        self._known[frozenset(self.everything)] = self.measure_of(whole)
        self._latest = self.everything, self._whole, column_layout(self.design, self.everything)[1]

    def measure_of(self, fit: Any) -> Measure:
        return self._measure(fit.solution.rank, fit.solution.rss)

    def _measure(self, rank: float, rss: float) -> Measure:
        n = self.rows.n
        variance = max(rss, self._rounding) / n if rank < n else 0.0
        return Measure(rank, rss, n * math.log(variance) if variance else -math.inf, rank)

    def _solved(self, places: Places) -> tuple[Solution, dict[int, slice]]:
        if self._latest[0] != places:
            columns, spans = column_layout(self.design, places)
            solution = self._whole
            if places != self.everything:
                solution = solve_columns(self._triangle, columns, self.design.centre)
            self._latest = places, solution, spans
        return self._latest[1:]

    def measure(self, places: Places) -> Measure:
        key = frozenset(places)
        if key not in self._known:
            solution = self._solved(places)[0]
            self._known[key] = self._measure(solution.rank, solution.rss)
        return self._known[key]

    def dropping(self, places: Places, place: int) -> Change:
        solution, spans = self._solved(places)
        directions = solution.root[spans[place]]
        if solution.null_space.size:
            sizes = self._sizes[self.design.columns[place]]
            directions = estimable_part(solution.null_space[spans[place]], sizes) @ directions
        df = len(directions)
        shares = upper_factor(np.vstack([directions, solution.effects]).T)[:df, -1]
        gain = float(shares @ shares)
        return Change(df, gain, self._measure(solution.rank - df, solution.rss + gain))

    def adding(self, places: Places, place: int) -> Change:
        rank, left = self._left_by(places)
        columns = list(self.design.columns[place])
        r, df = upper_factor(left[:, [*columns, -1]]), len(columns)
        if len(r) > df and (np.abs(r.diagonal()[:df]) > self._clearly_free[columns]).all():
            shares = r[:df, -1]
            return Change(df, float(shares @ shares), self._measure(rank + df, r.item(-1) ** 2))
        solution, spans = self._solved((*places, place))  # This decides which are aliased.
        return self._entering(solution, spans[place])

    def _left_by(self, places: Places) -> tuple[int, Array]:
        """A submodel's rank, and what it leaves of every column, which all candidates share."""
        if self._left[0] != places:
            kept = self._solved(places)[0].kept
            columns = np.array(column_layout(self.design, places)[0], dtype=np.intp)[kept]
            both = upper_factor(np.hstack([self._triangle[:, columns], self._triangle]))
            self._left = places, len(kept), np.asfortranarray(both[len(kept) :, len(kept) :])
        return self._left[1:]

    def sequence(self) -> list[Change]:
        solution, spans = self._solved(self.everything)
        return [self._entering(solution, span) for span in spans.values()]

    def _entering(self, solution: Solution, span: slice) -> Change:
        """What some columns add to those before them."""
        start, stop = solution.kept.searchsorted((span.start, span.stop)).tolist()
        own, later = solution.effects[start:stop], solution.effects[stop:]
        model = self._measure(stop, solution.rss + float(later @ later))
        return Change(stop - start, float(own @ own), model)


def submodels(fit: Any, rows: Rows, own: Places | None, afresh: bool = False) -> Submodels:
    return (LinearSubmodels if fit.kind == "lm" else Submodels)(fit, rows, own, afresh)


def column_layout(design: Design, places: Places) -> tuple[list[int], dict[int, slice]]:
    """A submodel's columns in the design, and where each term falls among them."""
    columns, spans = [0] * design.terms.intercept, {}
    for place in places:
        start = len(columns)
        columns += design.columns[place]
        spans[place] = slice(start, len(columns))
    return columns, spans


def solve_columns(triangle: Array, columns: Sequence[int], centre: Array | None) -> Solution:
    """Least squares of a triangle's last column on some of the others."""
    shift = None if centre is None else centre[list(columns)]
    return solve(upper_factor(triangle[:, [*columns, -1]]), shift)


def estimable_part(null_space: Array, sizes: Array) -> Array:
    """Rows that span the estimable combinations of one term's coefficients.

    `null_space` holds that term's rows of the design's, and `sizes` its columns' lengths.
    """
    scale = np.where(sizes > 0, sizes, 1.0)
    relations = (null_space * scale[:, None])[:, null_space.any(axis=0)]
    if not relations.size:
        return np.eye(len(null_space))
    left, singular, _ = np.linalg.svd(relations / norms(relations, axis=0))
    found: Array = left[:, np.count_nonzero(singular > 1e-8) :].T * scale
    return found


def averaged(rows: Rows) -> Design:
    """The same model with contrasts that sum to zero wherever that changes a term's meaning.

    A term's coefficients are then its effect averaged over the levels of the other factors.
    """

    def centred(variable: Variable, code: Coding | None) -> tuple[Variable, Coding | None]:
        count = len(rows.levels(variable) or ())
        if code is None or len(code.suffixes) >= count:
            return variable, code
        whole = len(code.suffixes) == count - 1
        matrix = np.eye(count)[:, 1:] if whole else code.columns(np.arange(count)).T
        return variable, Coding(code.suffixes, matrix=matrix - matrix.mean(axis=0))

    design = rows.design
    parts = tuple(
        Part(tuple(centred(*one) for one in part.variables), part.names)
        if len(part.variables) > 1 or not design.terms.intercept
        else part
        for part in design.parts
    )
    same = all(a.variables == b.variables for a, b in zip(parts, design.parts, strict=True))
    return design if same else replace(design, parts=parts)
