"""Turning a table into a model's rows: evaluation, missing values, levels and checks."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from statreg.errors import DataError, FormulaError, listing, shown, suggestion, warn
from statreg.formula.evaluate import Scope
from statreg.formula.memory import ROWS_USED, Learner, Memory
from statreg.formula.parser import parse
from statreg.formula.shorthand import own_functions, primitive
from statreg.formula.terms import Terms
from statreg.formula.tree import Name, Node, names_in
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
    take,
)
from statreg.frame.design import Design, Role, Variable
from statreg.frame.layout import lay_out
from statreg.frame.partitioned import PartitionedRows, learn_partitions
from statreg.frame.request import Request, expression_for
from statreg.frame.rows import Frame, Rows
from statreg.frame.screening import REASONS, check_size, checked_weights, chosen_rows, complete_rows
from statreg.frame.table import PartitionedTable, Table, as_table
from statreg.numerics.arrays import Array, scattered

WEIGHTS = Variable("weights=", "number")
_ONLY_CHECKED = ("present", "column")
_SEVERAL_RESPONSES = " Fit each response alone, or use glm() for cbind(successes, failures)."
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
    rows = recipe.rows(request.table, True, True, options.get("weights"), options.get("subset"))
    if rows.n == 0:
        reasons = [
            f"{count} {why}" for count, why in zip(rows.dropped, REASONS, strict=True) if count
        ]
        table = request.table.preview()
        names = recipe.columns(table, True, True)
        empty = [name for name in names if missing(table.column(name)).all()]
        raise DataError(
            f"No rows are left to fit ({', '.join(reasons) or 'the data are empty'})."
            + (f" Every value of {listing(empty)} is missing." if empty and reasons else "")
        )
    if response == "number" and terms.response:
        check_size(terms.response.text, rows.y if isinstance(rows, Frame) else rows.y_sizes)
    return rows.with_design(design_of(terms, rows, options.get("contrasts"), centred))


def design_of(terms: Terms, rows: Rows, contrasts: Any = None, centred: bool = True) -> Design:
    """The design of terms whose variables the rows hold."""
    frame = rows if isinstance(rows, Frame) else rows.sample(256)
    design = lay_out(terms, frame.values, contrasts)
    if not (centred and terms.intercept and terms.terms):
        return design
    probe = scattered(frame.n, 256) if frame.n > 1000 else slice(None)
    count = frame.n if isinstance(probe, slice) else len(probe)
    return design.centred_on(design.fill(frame.values, probe, count))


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
        if isinstance(weights, str):
            weights = expression_for(weights, table)
        elif weights is not None:
            weights = table.aligned(
                np.full(table.n, weights) if np.isscalar(weights) else weights, "weights"
            )
        rows = replace(self, memory=self.memory.copy()).rows(table, False, response, weights)
        return replace(rows, padded=True)

    def _nodes(self, fitting: bool, response: bool, weights: Any) -> dict[Variable, Node]:
        nodes = dict(self.variables)
        if response and self.response and self.terms.response:
            nodes = {self.response: self.terms.response} | nodes
        if fitting:
            nodes |= {Variable(node.text, "present"): node for node in self.terms.removed}
        if isinstance(weights, str):
            nodes[WEIGHTS] = parse(weights)
        return nodes

    def columns(
        self, table: Table, fitting: bool, response: bool, weights: Any = None, subset: Any = None
    ) -> list[str]:
        """The table's columns that `build` would read."""
        nodes = [*self._nodes(fitting, response, weights).values()]
        nodes += [parse(subset)] if isinstance(subset, str) else []
        own = own_functions(self.env)
        names = dict.fromkeys(name for node in nodes for name in names_in(primitive(node, own)))
        for name in names:
            if name not in table:  # Raises for a misspelt one, with all the columns to suggest.
                Scope(table, self.env, self.memory.copy()).evaluate(Name(name))
        return [name for name in names if name in table]

    def rows(
        self, table: Table, fitting: bool, response: bool, weights: Any = None, subset: Any = None
    ) -> Frame | PartitionedRows:
        """The rows of a table, in memory or in partitions as the table is."""
        rows: Frame | PartitionedRows
        if isinstance(table, PartitionedTable):
            options = (fitting, response, weights, subset)
            build = functools.partial(self._build_with, options)
            rows = learn_partitions(table, self.columns(table, *options), build, self.memory)
        else:
            rows = self.build(table, fitting, response, weights, subset)
        for text, count, first in rows.undefined:
            warn(
                f"{text} is undefined in {count} row(s), the first being row {first}. "
                "They are treated as missing."
            )
        return rows

    def _build_with(self, options: tuple[Any, ...], memory: Memory, table: Table) -> Frame:
        return replace(self, memory=memory).build(table, *options)

    def build(
        self, table: Table, fitting: bool, response: bool, weights: Any = None, subset: Any = None
    ) -> Frame:
        """Evaluate on every row, as R does, and only then drop rows and unused levels."""
        scope = Scope(table, self.env, self.memory)
        nodes = self._nodes(fitting, response, weights)
        values = {
            variable: self._in_role(variable, scope.evaluate(node), fitting)
            for variable, node in nodes.items()
        }
        if weights is not None and not isinstance(weights, str):
            values[WEIGHTS] = self._in_role(WEIGHTS, table.convert(weights, "weights"), fitting)

        chosen, unknown = chosen_rows(subset, scope)
        kept, dropped, undefined = complete_rows(table, nodes, values, chosen)
        if unknown:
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
            undefined=undefined,
        )
        return frame if frame.weights is None else checked_weights(frame, frame.weights, fitting)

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
            hint = _SEVERAL_RESPONSES if variable == self.response else ""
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
        learn = Learner(self.memory, f"{ROWS_USED}{variable.role} {variable.text}")
        logical = variable.role == "term" and factor.levels == ("FALSE", "TRUE")
        factor, learnt = learn.used_levels(factor, keep_unused=logical)
        if len(factor.levels) == learnt:
            return factor
        levels, new = factor.levels[:learnt], factor.levels[learnt:]
        raise DataError(
            f"{variable.text} has the level {shown(new)}, which was not seen in fitting."
            f"{suggestion(new[0], levels, 0.7)} Its levels are {shown(levels)}."
        )


def _response_array(value: Value) -> Array:
    array: Array = value.codes if isinstance(value, Factor) else as_numbers(value)
    return array
