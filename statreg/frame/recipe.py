"""Turning a table into a model's rows: evaluation, missing values, levels and checks."""

import functools
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from statreg.errors import DataError, FormulaError, listing, suggestion, warn
from statreg.formula.evaluate import Scope
from statreg.formula.memory import Learner, Memory
from statreg.formula.parser import parse
from statreg.formula.terms import Terms
from statreg.formula.tree import Node, names_in
from statreg.formula.values import (
    Basis,
    Factor,
    Labelled,
    Logical,
    Value,
    as_factor,
    as_numbers,
    is_column,
    missing,
    numbers_as_text,
    shown,
    take,
)
from statreg.frame.design import Design, Role, Variable
from statreg.frame.request import Request
from statreg.frame.rows import Dropped, Frame, Rows, design_of
from statreg.frame.table import Table, as_table
from statreg.numerics.arrays import Array, all_finite

WEIGHTS = Variable("weights=", "number")
_ONLY_CHECKED = ("present", "column")
_NO_DESIGN = Design(Terms(None, (), False), ())


def model_rows(
    request: Request,
    response: Literal["number", "group", "response"] | None = "number",
    extra: Iterable[tuple[Node, Role]] = (),
    centred: bool = True,
) -> Rows:
    """The rows for a model. `extra` are the variables it needs beyond the terms'.

    With `response` None a formula's response, if it has one, only decides which rows are complete.
    """
    terms = request.terms
    if response is not None and terms.response is None:
        raise FormulaError(f"{request.model.__name__}() needs a response on the left of '~'.")
    wanted: list[tuple[Node, Role]] = [(node, "term") for node in terms.variables]
    wanted += [*((node, "number") for node in terms.offsets), *extra]
    recipe = Recipe(
        {Variable(node.text, role): node for node, role in wanted},
        terms,
        None if terms.response is None else Variable(terms.response.text, response or "present"),
        request.env,
        Memory(),
    )
    options = request.options
    frame = recipe.build(request.table, True, True, options.get("weights"), options.get("subset"))
    if frame.n == 0:
        reasons = [
            f"{count} {why.replace('_', ' ')}"
            for why, count in frame.dropped._asdict().items()
            if count
        ]
        empty = [name for name, column in recipe.columns(request.table) if missing(column).all()]
        raise DataError(
            f"No rows are left to fit ({', '.join(reasons) or 'the data are empty'})."
            + (f" Every value of {listing(empty)} is missing." if empty and reasons else "")
        )
    return frame.with_design(design_of(terms, frame, options.get("contrasts"), centred))


@dataclass(frozen=True, eq=False)
class Recipe:
    """The variables of a model and what they learnt in fitting."""

    variables: dict[Variable, Node]
    terms: Terms
    response: Variable | None
    env: Mapping[str, Any]
    memory: Memory

    def __call__(self, data: Any, response: bool, weights: Any) -> Rows:
        """Read new data."""
        table = as_table(data)
        if weights is not None and not isinstance(weights, str):
            weights = table.aligned(
                np.full(table.n, weights) if np.isscalar(weights) else weights, "weights"
            )
        frame = replace(self, memory=self.memory.copy()).build(table, False, response, weights)
        return replace(frame, padded=True)

    def columns(self, table: Table) -> list[tuple[str, Value]]:
        """The table's columns that the model reads."""
        nodes = [*filter(None, [self.terms.response]), *self.variables.values()]
        names = dict.fromkeys(name for node in nodes for name in names_in(node))
        return [(name, table.column(name)) for name in names if name in table]

    def build(
        self, table: Table, fitting: bool, response: bool, weights: Any = None, subset: Any = None
    ) -> Frame:
        """Evaluate on every row, as R does, and only then drop rows and unused levels."""
        scope = Scope(table, self.env, self.memory)
        nodes = dict(self.variables)
        if response and self.response and self.terms.response:
            nodes = {self.response: self.terms.response} | nodes
        if fitting:
            nodes |= {Variable(node.text, "present"): node for node in self.terms.removed}
        if isinstance(weights, str):
            nodes[WEIGHTS] = parse(weights)
        values = {
            variable: self._in_role(variable, scope.evaluate(node), fitting)
            for variable, node in nodes.items()
        }
        if weights is not None and not isinstance(weights, str):
            values[WEIGHTS] = self._in_role(WEIGHTS, table.convert(weights, "weights"), fitting)

        chosen, unknown = _chosen_rows(subset, scope)
        kept, dropped = _complete_rows(table, nodes, values, chosen)
        dropped = dropped._replace(
            missing=dropped.missing + unknown, outside_subset=dropped.outside_subset - unknown
        )
        for variable, value in values.items():
            if variable.role not in _ONLY_CHECKED:
                value = value if kept is None else take(value, kept)
                is_factor = isinstance(value, Factor)
                values[variable] = self._in_levels(variable, value) if is_factor else value
        y = None
        if response and self.response and self.response.role != "present":
            y = _response_array(values[self.response])
        offsets = [values[Variable(node.text, "number")] for node in self.terms.offsets]
        frame = Frame(
            table.n if kept is None else len(kept),
            table,
            kept,
            {key: value for key, value in values.items() if key.role not in _ONLY_CHECKED},
            y,
            values.get(WEIGHTS),
            functools.reduce(np.add, offsets) if offsets else None,
            _NO_DESIGN,
            self,
            dropped,
        )
        return frame if frame.weights is None else _checked_weights(frame, frame.weights, fitting)

    def _in_role(self, variable: Variable, value: Value, fitting: bool) -> Value:
        text, role = variable
        if isinstance(value, np.ndarray) and role != "group":
            return value
        if not is_column(value):
            if role in ("input", "branch") and isinstance(value, float | bool):
                return np.float64(value)
            raise FormulaError(
                f"{text} is a constant, but the model needs a value for each row there. "
                "A variable belongs in the data."
            )
        if role in _ONLY_CHECKED:
            return value
        if isinstance(value, Basis) and len(value.suffixes) == 1 and role != "term":
            value = value.values[:, 0]
        if isinstance(value, Basis) and role not in ("term", "response"):
            hint = " For cbind(successes, failures) use glm()." if variable == self.response else ""
            raise FormulaError(f"{text} has several columns where one is needed.{hint}")
        if role == "group" or (isinstance(value, Logical) and role == "term"):
            return as_factor(value)
        if isinstance(value, Logical | Labelled):
            return value.values
        if isinstance(value, Factor):
            problem = numbers_as_text(value) if fitting or role != "term" else None
            if problem:
                raise DataError(f"{text} cannot be used as it is: {problem}.")
            if role not in ("term", "response"):
                hint = " For classes use multinom()." if variable == self.response else ""
                raise DataError(
                    f"{text} must be numeric, but holds the labels {shown(value.levels)}.{hint}"
                )
        return value

    def _in_levels(self, variable: Variable, factor: Factor) -> Factor:
        """The factor over the levels that occur in fitting. A logical term always has both."""
        learn = Learner(self.memory, f"{variable.role} {variable.text}")
        logical = variable.role == "term" and factor.levels == ("FALSE", "TRUE")
        factor, learnt = learn.levels("levels", factor)
        seen = learn.fact("used", lambda: (factor.counts()[:learnt] > 0) | logical, operator.or_)
        levels = [level for level, one in zip(factor.levels, seen.tolist(), strict=False) if one]
        if len(levels) == len(factor.levels):
            return factor
        known = set(levels)
        new = [level for level in factor.used_levels() if level not in known]
        if new:
            raise DataError(
                f"{variable.text} has the level {shown(new)}, which was not seen in fitting."
                f"{suggestion(new[0], levels, 0.7)} Its levels are {shown(levels)}."
            )
        return factor.recoded(levels)


def _response_array(value: Value) -> Array:
    array: Array = value.codes if isinstance(value, Factor) else as_numbers(value)
    return array


def _chosen_rows(subset: Any, scope: Scope) -> tuple[Array | None, int]:
    """The positions in the subset, and the number of rows for which it is missing."""
    if subset is None or isinstance(subset, np.ndarray):
        return subset, 0
    if isinstance(subset, str):
        test = scope.evaluate(parse(subset))
    else:
        test = scope.columns.convert(subset, "subset")
    if not isinstance(test, Logical):
        raise DataError("subset= must be true or false for each row, as in subset='x > 0'.")
    return np.flatnonzero(test.values == 1), int(np.isnan(test.values).sum())


def _complete_rows(
    table: Table,
    nodes: Mapping[Variable, Node],
    values: Mapping[Variable, Value],
    chosen: Array | None,
) -> tuple[Array | None, Dropped]:
    """The chosen rows that have every variable; None if that is the whole table."""
    irregular = {
        variable: value
        for variable, value in values.items()
        if variable.role != "branch" and is_column(value)
        if (
            value.codes.min(initial=0) < 0
            if isinstance(value, Factor)
            else not all_finite(as_numbers(value))
        )
    }
    outside = 0 if chosen is None else table.n - np.count_nonzero(np.bincount(chosen))
    if not irregular:
        return chosen, Dropped(outside_subset=int(outside))
    positions = np.arange(table.n) if chosen is None else chosen
    absent = np.zeros(len(positions), dtype=bool)
    made: dict[Variable, Array] = {}
    for variable, value in irregular.items():
        gaps = missing(value)[positions]
        inherited = gaps
        if variable in nodes and nodes[variable].args:
            sources = [table.column(name) for name in names_in(nodes[variable]) if name in table]
            inherited = gaps & np.any([missing(one)[positions] for one in sources], axis=0)
            made[variable] = gaps & ~inherited
        absent |= inherited
    lost = absent.copy()
    for variable, gaps in made.items():
        rows = positions[gaps & ~absent]
        if len(rows):
            warn(
                f"{nodes[variable].text} is undefined in {len(rows)} row(s), the first being row "
                f"{table.row_name(rows[0])}. They are treated as missing."
            )
        lost |= gaps
    kept = positions[~lost]
    for variable, value in irregular.items():
        if variable.role in ("term", "number", "column", "response") and not isinstance(
            value, Factor
        ):
            infinite = np.isinf(as_numbers(value)[kept]).nonzero()[0]
            if len(infinite):
                raise DataError(
                    f"{variable.text} is infinite in row {table.row_name(kept[infinite.min()])}. "
                    "Correct the value, or leave the row out with subset=."
                )
    return kept, Dropped(int(absent.sum()), int(lost.sum() - absent.sum()), int(outside))


def _checked_weights(frame: Frame, weights: Array, fitting: bool) -> Frame:
    least = weights.min(initial=np.inf)
    if least < 0:
        place = int(np.argmax(weights < 0))
        raise DataError(
            f"Weights cannot be negative, but row {frame.block().row_name(place)} has "
            f"{weights[place]:g}."
        )
    if least > 0 or not fitting:
        return frame
    used = frame.take(np.flatnonzero(weights))
    return replace(used, dropped=frame.dropped._replace(weightless=frame.n - used.n), whole=frame)
