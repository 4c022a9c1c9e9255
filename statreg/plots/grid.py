"""The data columns behind a fit, and made-up rows along which to draw its predictions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates

from statreg.analysis.axis import Axis
from statreg.analysis.traits import predictor_columns
from statreg.errors import StatregError, held_warnings
from statreg.formula.tree import Name, is_call, names_in, walk
from statreg.formula.values import Factor, Logical, as_factor, as_numbers, take
from statreg.frame.design import Variable
from statreg.frame.rows import Frame
from statreg.numerics.arrays import Array
from statreg.plots.canvas import named_ticks
from statreg.plots.choices import choose


class Predictor:
    """One column of the data, on the fit's rows: numbers, or codes into `levels`."""

    def __init__(self, frame: Frame, name: str, discrete: bool) -> None:
        self.name = name
        value = frame.table.column(name)
        value = value if frame.kept is None else take(value, frame.kept)
        self._axis = Axis.of(name, value)
        self.levels: tuple[str, ...] = ()
        if discrete:
            factor = as_factor(value)
            factor = factor.recoded(factor.used_levels())
            self.levels, self.values = factor.levels, factor.codes
            examples = np.zeros(len(self.levels) + 1, dtype=np.intp)
            examples[factor.codes] = frame.positions
            self._examples = frame.table.series(name).iloc[examples[:-1]].array
        else:
            self.values = as_numbers(value)

    def typical(self) -> float:
        """The mean, or the code of the commonest level."""
        if self.levels:
            return float(np.bincount(self.values + 1)[1:].argmax())
        return float(np.nanmean(self.values))

    def span(self, count: int, logarithmic: bool = False, rows: Any = slice(None)) -> Array:
        """Positions across the column's range in some rows."""
        if self.levels:
            return np.arange(len(self.levels))
        ends = np.nanmin(self.values[rows]), np.nanmax(self.values[rows])
        return np.geomspace(*ends, count) if logarithmic else np.linspace(*ends, count)

    def lay_along(self, axis: Any, logarithmic: bool = False) -> None:
        """Mark an axis with the levels' names, with dates, or on a logarithmic scale."""
        name = axis.axis_name
        if self.levels:
            named_ticks(axis, self.levels)
            axis.axes.set(**{f"{name}lim": (-0.6, len(self.levels) - 0.4)})
        elif self._axis.kind == "dates":
            axis.axis_date()
            axis.set_major_formatter(dates.ConciseDateFormatter(axis.get_major_locator()))
        elif logarithmic:
            if np.nanmin(self.values) <= 0:
                raise StatregError(f"log_x= needs {self.name} to be positive.")
            axis.axes.set(**{f"{name}scale": "log"})

    def as_data(self, positions: Array) -> Any:
        """What the column would hold at these positions."""
        if self.levels:
            return self._examples.take(positions.astype(np.intp))
        return self._axis.shown(positions, rounded=False)


class Predictors:
    """The columns that a fit's mean reads."""

    def __init__(self, fit: Any, at: Mapping[str, Any] | None = None) -> None:
        self.fit, self.frame = fit, fit.rows.in_memory()
        names = predictor_columns(fit)
        self.columns = {
            name: Predictor(self.frame, name, self._is_discrete(name)) for name in names
        }
        if not self.columns:
            raise StatregError("The model has no predictor to draw against.")
        at = {} if at is None else at
        if not isinstance(at, Mapping) or any(map(np.ndim, at.values())):
            raise StatregError("at= is a dict with one value for each predictor to hold.")
        self.at = {names[choose(given, names)[0]]: value for given, value in at.items()}

    def _is_discrete(self, name: str) -> bool:
        """Labels, an indicator, or a number that the formula turns into a factor's levels."""
        column = self.frame.table.column(name)
        if isinstance(column, Factor | Logical):
            return True
        terms = self.fit.request.terms
        for node in [*terms.variables, Name(name)] if terms.mean else terms.variables:
            made = self.frame.values.get(Variable(node.text, "group" if terms.mean else "term"))
            by_value = getattr(made, "levels", ())[:1] != ("FALSE",)
            if isinstance(made, Factor) and by_value and name in names_in(node):
                return not any(is_call(part, "cut", "ifelse") for part in walk(node))
        numbers = as_numbers(column)
        return bool(((numbers == 0) | (numbers == 1) | np.isnan(numbers)).all())

    def pick(self, name: str | None, discrete: bool | None = None) -> Predictor:
        """The column of this name; by default the first numeric one, or else the first."""
        names = list(self.columns)
        if discrete and name is not None and name in self.frame.table:
            return Predictor(self.frame, name, True)
        if name is not None:
            return self.columns[names[choose(name, names)[0]]]
        return min(self.columns.values(), key=lambda column: bool(column.levels))

    def rows(self, varied: Mapping[Predictor, Array]) -> pd.DataFrame:
        """Rows in which some columns vary, and the others are typical or as `at` has them."""
        count = len(next(iter(varied.values())))
        data = {
            name: [self.at[name]] * count
            if name in self.at
            else column.as_data(np.full(count, column.typical()))
            for name, column in self.columns.items()
        }
        return pd.DataFrame(data | {one.name: one.as_data(at) for one, at in varied.items()})

    def predict(self, varied: Mapping[Predictor, Array], **options: Any) -> Any:
        """The fit's predictions there. Where it has none, the gap in the line says enough."""
        with held_warnings():
            return self.fit.predict(self.rows(varied), **options)

    def held(self, *varied: Predictor | None) -> str:
        """A title's words on the columns that do not vary."""
        names = set(self.columns) - {column.name for column in varied if column}
        fixed = [f"{name} = {value}" for name, value in self.at.items()]
        return ", ".join(fixed + ["other predictors at typical values"] * bool(names - {*self.at}))
