"""Stepwise selection by an information criterion."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from statreg.analysis.single_terms import change_table, read_criterion
from statreg.analysis.submodels import Change, Measure, Places
from statreg.analysis.term_scope import TermScope, fit_on_same_rows, places_in, scope_terms, toggled
from statreg.analysis.term_table import TermTable, columns_section
from statreg.analysis.term_tests import after_blank, check_terms
from statreg.errors import FitError, StatregError, check_choice, suggestion
from statreg.formula.terms import Term
from statreg.report import text
from statreg.report.document import Text
from statreg.report.numbers import sentence

# A step must gain more than rounding could, or the search might cycle.
_LEAST_GAIN = 1e-7


def select(fit: Any, scope: Any, direction: str | None, criterion: Any, trace: Any) -> Any:
    """The fit at the end of the search, with the path to it as `steps`."""
    check_terms("step", fit)
    check_choice("direction", direction, (None, "both", "backward", "forward"))
    check_choice("trace", trace, (True, False))
    read_criterion(fit, criterion)
    direction = direction or ("backward" if scope is None else "both")
    lower, upper = _limits(fit, scope)
    places_in(fit.request.terms, lower, "The lower scope")
    afresh = fit.term_test != "likelihood"
    search = TermScope(fit, () if direction == "backward" else upper, afresh)
    only_adds = direction == "forward" or (direction == "both" and not search.start)
    if only_adds and not search.addable(search.start):
        raise StatregError(
            "step() has no terms to add. Start from a small model and name the candidates, as in "
            "scope='~ x + z', or give the largest fit as scope=. There, '.' is the model itself."
        )
    held = places_in(search.terms, lower, "The lower scope")
    name, penalty = read_criterion(search.fit, criterion)

    places, current = search.start, search.measure(search.start)
    _check_start(search, current, name)
    labels, path = ["<start>"], [current]
    while True:
        options = [] if direction == "forward" else search.droppable(places)
        options = [place for place in options if place not in held]
        options += [] if direction == "backward" else search.addable(places)
        changes = {place: search.change(places, place) for place in options}
        changes = {
            place: change
            for place, change in changes.items()
            if place in places or (change[:2] != (0, 0) and _leaves_residuals(search, change.model))
        }
        if trace:
            print(_trace(search, places, current, changes, (name, penalty), len(path) == 1))
        chosen = _best(changes, current, penalty)
        if chosen is None:
            break
        labels.append(_label(search, places, chosen))
        places, current = toggled(places, chosen), changes[chosen].model
        path.append(current)

    if len(path) == 1:
        found = copy.copy(search.fit)
    else:
        found = fit_on_same_rows(search.fit, search.formula(places))
    found.__dict__["steps"] = _path_table(search, found, labels, path, (name, penalty))
    return found


def _limits(fit: Any, scope: Any) -> tuple[Sequence[Term], Sequence[Term]]:
    """The terms that must stay, and those that may enter."""
    if not isinstance(scope, Mapping):
        scope = {"upper": scope}
    for key in scope:
        if key not in ("lower", "upper"):
            raise StatregError(
                f"scope= has the keys 'lower' and 'upper', not {key!r}."
                + suggestion(key, ("lower", "upper"))
            )
    lower, upper = (scope.get(key) for key in ("lower", "upper"))
    return (
        () if lower is None else scope_terms(fit, lower),
        () if upper is None else scope_terms(fit, upper),
    )


def _leaves_residuals(search: TermScope, model: Measure) -> bool:
    """Whether a dispersion can still be estimated. If not, the criterion is minus infinity."""
    return search.fit.term_test in ("deviance", "likelihood") or model.rank < search.rows.n


def _check_start(search: TermScope, start: Measure, name: str) -> None:
    if math.isnan(start.misfit):
        raise StatregError(
            f"This {search.fit.kind} fit has no likelihood, and so no {name} for step() to lower. "
            "Test its terms with drop1()."
        )
    if start.misfit == -math.inf or not _leaves_residuals(search, start):
        raise FitError(
            f"The model fits exactly, so its {name} is minus infinity and step() cannot improve "
            "it. Start from a smaller model, with this one as scope=."
        )


def _best(changes: Mapping[int, Change], current: Measure, penalty: float) -> int | None:
    """The term to add or drop. One that the others make redundant leaves first, as in R."""
    redundant = [place for place, change in changes.items() if change[:2] == (0, 0)]
    if redundant:
        return redundant[-1]
    best, least = None, current.criterion(penalty)
    for place, change in changes.items():
        value = change.model.criterion(penalty)
        if value < least - _LEAST_GAIN:
            best, least = place, value
    return best


def _label(search: TermScope, places: Places, place: int) -> str:
    return f"{'-' if place in places else '+'} {search.terms.labels[place]}"


def _trace(
    search: TermScope,
    places: Places,
    current: Measure,
    changes: Mapping[int, Change],
    criterion: tuple[str, float],
    first: bool,
) -> str:
    """One step's choices, best first."""
    name, penalty = criterion
    columns = change_table(search.fit, current, list(changes.values()))
    models = (current, *(change.model for change in changes.values()))
    columns[name] = np.array([model.criterion(penalty) for model in models])
    order = np.argsort(columns[name], kind="stable")
    labels = ["<none>", *(_label(search, places, place) for place in changes)]
    table = columns_section(
        [labels[place] for place in order], {key: one[order] for key, one in columns.items()}
    )
    title = sentence([f"{'Start' if first else 'Step'}: {name} = ", current.criterion(penalty)])
    return text.render(title, [Text("", [search.formula(places).text]), table]) + "\n"


def _path_table(
    search: TermScope,
    found: Any,
    labels: list[str],
    path: list[Measure],
    criterion: tuple[str, float],
) -> Any:
    ranks, deviances = np.array([model[:2] for model in path], dtype=float).T
    columns = {"Df": after_blank(abs(np.diff(ranks)))}
    columns["Deviance"] = after_blank(abs(np.diff(deviances)))
    if search.fit.term_test not in ("likelihood", "wald"):
        columns["Resid. Df"] = search.rows.n - ranks
    columns["Resid. Dev"] = deviances
    columns[criterion[0]] = np.array([model.criterion(criterion[1]) for model in path])
    heading = [f"Start: {search.fit.formula_line}", f"End: {found.formula_line}"]
    return TermTable.of("Stepwise selection", heading, labels, columns)
