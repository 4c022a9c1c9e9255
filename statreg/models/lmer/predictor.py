"""Predictions from a mixed model under a choice of its random terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statreg.errors import DataError, StatregError, listing, shown, suggestion
from statreg.formula.evaluate import Scope
from statreg.formula.terms import read_terms
from statreg.formula.tree import is_call, names_in, walk
from statreg.formula.values import Factor, as_factor, take
from statreg.frame.design import Variable
from statreg.frame.recipe import Recipe
from statreg.frame.rows import Frame
from statreg.frame.table import as_table
from statreg.models.lmer.terms import Bar, RandomTerm, expand


def chosen_terms(re_form: Any, terms: Sequence[RandomTerm]) -> tuple[int, ...]:
    """The places of the terms that `re_form` names."""
    if re_form is None or re_form is True:
        return tuple(range(len(terms)))
    if re_form is False or (isinstance(re_form, float) and re_form != re_form):
        return ()
    if not isinstance(re_form, str) or "~" not in re_form:
        raise StatregError(
            "re_form= is None for all the random terms, '~0' for none, or a formula of some of "
            f"them such as '~{terms[0].bar.text}', not {re_form!r:.60}."
        )
    wanted, known = read_terms(re_form), [term.bar.text for term in terms]
    places = {_identity(term.bar): place for place, term in enumerate(terms)}
    bars = expand(wanted.random)
    if strays := [*wanted.labels, *(bar.text for bar in bars if _identity(bar) not in places)]:
        raise StatregError(
            f"re_form= has {strays[0]}, which is not among the random terms: {listing(known)}."
        )
    return tuple(dict.fromkeys(places[_identity(bar)] for bar in bars))


def _identity(bar: Bar) -> tuple[Any, ...]:
    """What makes two bars the same, in whatever order their effects and factors are written."""
    parts = walk(bar.group, lambda node: not is_call(node, ":"))
    factors = frozenset(node.text for node in parts if not is_call(node, ":"))
    return bar.effects.intercept, frozenset(map(frozenset, bar.effects.terms)), factors


@dataclass(frozen=True)
class GroupReader:
    """Reads new rows: the groups of the `used` terms, and the columns of those and of `spread`."""

    fitted: Frame
    used: Sequence[RandomTerm]
    spread: Sequence[RandomTerm]
    allow_new_levels: bool

    def __call__(self, new: Any, response: bool, weights: Any) -> Frame:
        recipe = self.fitted.reader
        assert isinstance(recipe, Recipe)
        new = as_table(new)
        for name in (name for term in self.used for name in names_in(term.bar.group)):
            if name in self.fitted.table and name not in new:
                raise DataError(
                    f"The new data have no column {name!r}, which groups the random effects. Add "
                    "it, or pass re_form='~0' to predict at the population level."
                )
        nodes = [*recipe.terms.variables]
        nodes += [node for one in (*self.used, *self.spread) for node in one.bar.effects.variables]
        variables = {Variable(node.text, "term"): node for node in nodes}
        variables |= {Variable(node.text, "number"): node for node in recipe.terms.offsets}
        variables |= {Variable(term.group.text, "present"): term.bar.group for term in self.used}
        rows = replace(recipe, variables=variables)(new, response, weights).in_memory()
        scope = Scope(rows.table, recipe.env, recipe.memory.copy())
        groups = {
            term.group: self._known(term, as_factor(scope.evaluate(term.bar.group)), rows)
            for term in self.used
        }
        return replace(rows, values=rows.values | groups, padded=True)

    def _known(self, term: RandomTerm, whole: Factor, rows: Frame) -> Factor:
        factor: Factor = take(whole, rows.positions)
        known = factor.recoded(term.levels)
        if not self.allow_new_levels and known.codes.min(initial=0) < 0:
            unseen = [factor.levels[code] for code in np.unique(factor.codes[known.codes < 0])]
            raise DataError(
                f"{term.group.text} has the level {shown(unseen)}, which was not seen in fitting."
                f"{suggestion(unseen[0], term.levels[:2000], 0.8)} To predict new groups at the "
                "population level pass allow_new_levels=True, or re_form='~0' for every row."
            )
        return known
