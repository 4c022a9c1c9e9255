"""The terms that may enter or leave a model, and the one set of rows on which they are tried."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from statreg.analysis.linear_submodels import LinearSubmodels
from statreg.analysis.submodels import Change, Measure, Places, Submodels, difference, without
from statreg.analysis.warm_submodels import WarmSubmodels
from statreg.errors import FormulaError, StatregError, listing, suggestion, warn
from statreg.fit.base import Fit
from statreg.formula.terms import Term, Terms, term_label, update_terms
from statreg.formula.tree import Node, quote_name
from statreg.formula.values import missing
from statreg.frame.columns import columns_in
from statreg.frame.design import Design, Variable
from statreg.frame.recipe import design_of, model_rows
from statreg.frame.rows import Frame, Rows


def submodels(fit: Any, rows: Rows, own: Places | None, afresh: bool = False) -> Submodels:
    """The submodels of the rows' design, in the quickest form that suits the model."""
    if fit.kind == "lm":
        return LinearSubmodels(fit, rows, own, afresh)
    return (WarmSubmodels if hasattr(fit, "expansion") else Submodels)(fit, rows, own, afresh)


def scope_terms(fit: Any, scope: Any) -> tuple[Term, ...]:
    """The terms of a formula in which "." is the fit's own, of a list of labels, or of a fit."""
    own: Terms = fit.request.terms
    if isinstance(scope, Fit):
        return scope.request.terms.terms
    if isinstance(scope, Iterable) and not isinstance(scope, str | Mapping):
        labels = list(scope)
        if all(isinstance(label, str) for label in labels):
            table = fit.request.table
            scope = " + ".join(quote_name(one) if one in table else one for one in labels) or "1"
    if not isinstance(scope, str):
        raise StatregError(
            f"scope= is a formula such as '~ . + x', a list of terms or a fit, not {scope!r:.60}."
        )
    ordinary = replace(own, offsets=(), random=())  # These stay, and .^2 does not cross them.
    found = update_terms(ordinary, scope if "~" in scope else f"~ {scope}")
    for caution in found.cautions:
        warn(caution)
    special = [*found.random, *found.offsets, *filter(None, [found.mean])]
    strange = [one.text for one in special if one not in (*own.random, *own.offsets)]
    if strange:
        raise FormulaError(
            f"scope= takes ordinary terms, which {strange[0]} is not. "
            "Fit the model with it, and use anova() on the two fits."
        )
    return found.terms


def places_in(terms: Terms, wanted: Iterable[Term], what: str) -> Places:
    """Where some terms are among a model's, in whatever order their variables are written."""
    known = {frozenset(term): place for place, term in enumerate(terms.terms)}
    for term in wanted:
        if frozenset(term) not in known:
            label = term_label(term)
            raise FormulaError(
                f"{what} has the term {label}, which the model lacks."
                f"{suggestion(label, terms.labels)} Its terms are: {listing(terms.labels, 12)}."
            )
    return tuple(known[frozenset(term)] for term in wanted)


def containing(terms: Sequence[Term]) -> list[set[int]]:
    """For each term, the places of the higher-order terms that contain it."""
    holders: dict[Any, set[int]] = {}
    for place, term in enumerate(terms):
        for variable in term:
            holders.setdefault(variable, set()).add(place)
    return [
        set.intersection(*(holders[variable] for variable in term)) - {place}
        for place, term in enumerate(terms)
    ]


def _gappy_columns(fit: Any, variables: Iterable[Node]) -> list[str]:
    """The columns behind some variables that have missing values, or may have, if partitioned."""
    table, held = fit.request.table, isinstance(fit.rows, Frame)
    names = columns_in(variables, fit.request)
    return [name for name in names if not held or missing(table.column(name)).any()]


def _update_on(fit: Any, formula: str | None, rows: Rows, absent: Iterable[Node]) -> Any:
    """A refit to just `rows`, which leave out where some variables `absent` from it are missing."""
    subset = fit.request.options.get("subset")
    if isinstance(subset, str | None):  # An expression reads better, and suits other data too.
        tests = [f"({subset})"] if subset else []
        tests += [f"!is.na({quote_name(name)})" for name in _gappy_columns(fit, absent)]
        found = fit.update(formula, subset=" & ".join(tests) or None)
        if found.rows.n == rows.n:
            return found
    return fit.update(formula, subset=rows.with_weightless().in_memory().positions)


def fit_on_same_rows(fit: Any, terms: Terms) -> Any:
    """A fit of other terms that leaves out the same rows, though it may not need to."""
    found, old = fit.update(terms.text), fit.request.terms
    if found.rows.n == fit.rows.n:
        return found
    gone = [one for one in (*old.variables, *old.removed) if one not in terms.variables]
    return _update_on(fit, terms.text, fit.rows, gone)


def _rows_with(fit: Any, new: Sequence[Node]) -> Rows:
    """Those of the fit's rows that have some `new` variables too, with their values."""
    own: Terms = fit.request.terms
    if not isinstance(fit.rows, Frame):  # Partitions are read anew on each pass, by a whole fit.
        wider = own.with_terms([*own.terms, *((one,) for one in new)])
        removed = "".join(f" - ({one.text})" for one in own.removed if one not in new)
        rows: Rows = fit.request.repeat(wider.text + removed).rows
        return rows
    # The model of every candidate is not fitted, for it may have no estimate.
    frame, only_new = fit.rows, Terms(None, tuple((one,) for one in new), True)
    options = {"env": fit.request.env, "subset": frame.positions}
    more = model_rows(replace(fit.request, terms=only_new, options=options), None).in_memory()
    if more.n < frame.n:
        return more
    return replace(frame, values=more.values | frame.values, whole=None)


def _widened(fit: Any, terms: Terms) -> tuple[Any, Rows]:
    """The fit and its rows under the design of more terms, less any rows that lack those."""
    own: Terms = fit.request.terms
    new = [one for one in terms.variables if one not in own.variables]
    rows = _rows_with(fit, new) if new else fit.rows
    if rows.n < fit.rows.n:
        warn(
            f"{fit.rows.n - rows.n} of the fit's {fit.rows.n} rows lack a value of "
            f"{listing(_gappy_columns(fit, new) or (one.text for one in new))}. Every model, the "
            f"first included, is fitted to the other {rows.n}."
        )
        fit = _update_on(fit, None, rows, new)
        rows = _rows_with(fit, new)
    return fit, rows.with_design(design_of(terms, rows, fit.request.options.get("contrasts")))


class TermScope:
    """The formulas between none of a fit's terms and all of them with some `more`.

    A formula is the places of its terms, in its own order. `start` is the fit's.
    """

    def __init__(self, fit: Any, more: Iterable[Term], afresh: bool = False) -> None:
        own: Terms = fit.request.terms
        pool = {frozenset(term): term for term in own.terms}
        for term in more:
            pool.setdefault(frozenset(term), term)
        self.terms, self.rows = own, fit.rows
        if len(pool) > len(own.terms):
            self.terms = own.with_terms(pool.values())
            fit, self.rows = _widened(fit, self.terms)
        self.fit, self._afresh = fit, afresh
        self.start = places_in(self.terms, own.terms, "The fit")
        self.above = containing(self.terms.terms)
        self._tangled = self._tangled_terms()
        self._as_in_whole: dict[Places, bool] = {(): True}
        self._recoded: dict[Places, Measure] = {}

    @functools.cached_property
    def models(self) -> Any:
        own = self.start if self._coded_alike(self.start) else None
        return submodels(self.fit.comparable(), self.rows, own, self._afresh)

    def _tangled_terms(self) -> set[int]:
        """The terms that can decide whether a factor gets contrasts or all its indicators."""
        terms = self.terms
        factors = {one for one in terms.variables if self.rows.levels(Variable(one.text, "term"))}
        open_terms = [
            term
            for term in terms.terms
            if factors.intersection(term) and (len(term) > 1 or not terms.intercept)
        ]
        involved = {one for term in open_terms for one in term}
        return {place for place, term in enumerate(terms.terms) if involved.intersection(term)}

    def formula(self, places: Places) -> Terms:
        return self.terms.with_terms(self.terms.terms[place] for place in places)

    def design(self, places: Places) -> Design:
        """A formula's own design."""
        terms = self.formula(places)
        return design_of(terms, self.rows, self.fit.inherited_options(terms).get("contrasts"))

    def _coded_alike(self, places: Places) -> bool:
        """Whether a formula's columns are among those of the whole scope, as they usually are."""
        tangled = tuple(one for one in places if one in self._tangled) if self._tangled else ()
        if tangled not in self._as_in_whole:
            terms = self.formula(tangled)
            contrasts = self.fit.inherited_options(terms).get("contrasts")
            parts = design_of(terms, self.rows, contrasts, centred=False).parts
            ordered = sorted(tangled, key=lambda place: len(self.terms.terms[place]))
            self._as_in_whole[tangled] = all(
                part.names == self.rows.design.parts[place].names
                for part, place in zip(parts, ordered, strict=True)
            )
        return self._as_in_whole[tangled]

    def measure(self, places: Places) -> Measure:
        if self._coded_alike(places):
            found: Measure = self.models.measure(places)
            return found
        if places not in self._recoded:
            self._recoded[places] = self.models.under(self.design(places))
        return self._recoded[places]

    def change(self, places: Places, place: int) -> Change:
        """Drop a term from a formula that has it, or add it to one that does not."""
        leaving = place in places
        other = toggled(places, place) if self._tangled else places  # Wide scopes ask often.
        if self._coded_alike(places) and self._coded_alike(other):
            found: Change = (self.models.dropping if leaving else self.models.adding)(places, place)
            return found
        old, new = self.measure(places), self.measure(other)
        return Change(*(difference(new, old) if leaving else difference(old, new)), new)

    def droppable(self, places: Places) -> list[int]:
        """The terms that no other in the formula contains."""
        present = set(places)
        return [place for place in places if present.isdisjoint(self.above[place])]

    def addable(self, places: Places) -> list[int]:
        """The absent terms that contain no other absent term."""
        present = set(places)
        absent = [place for place in range(len(self.above)) if place not in present]
        waiting = {higher for place in absent for higher in self.above[place]}
        return [place for place in absent if place not in waiting]


def toggled(places: Places, place: int) -> Places:
    return without(places, place) if place in places else (*places, place)
