"""A mean function bound to rows: its values and Jacobian, block by block."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statreg.formula.mean import MeanFunction
from statreg.formula.tree import Name, Node, names_in
from statreg.frame.design import Role, Variable
from statreg.frame.request import Request
from statreg.frame.rows import Block, Rows
from statreg.numerics.arrays import Array, all_finite
from statreg.numerics.matrix import Matrix
from statreg.numerics.scattered import Scattered


def curve_variables(mean: MeanFunction, request: Request) -> list[tuple[Node, Role]]:
    """What `model_rows` must evaluate for a mean function."""
    wanted: list[tuple[Node, Role]] = [(group, "group") for group in mean.groups.values()]
    for text, node in mean.inputs.items():
        wanted.append((node, "branch" if text in mean.branch_inputs else "input"))
        # A column must be finite, though a function of it, such as log(dose), need not be.
        wanted += [(Name(name), "column") for name in names_in(node) if name in request.table]
    return wanted


@dataclass(frozen=True, eq=False)
class Curve:
    """A mean function of a vector of coefficients: one for a parameter, or one for each group.

    `fixed` holds single groups' values, by a name such as "a[control]". They are no coefficients.
    """

    function: MeanFunction
    levels: dict[str, tuple[str, ...]]
    fixed: dict[str, float] | None = None

    @staticmethod
    def on(function: MeanFunction, rows: Rows) -> Curve:
        groups = function.groups.items()
        return Curve(function, {k: rows.levels(Variable(g.text, "group")) or () for k, g in groups})

    def names_of(self, parameter: str) -> list[str]:
        """A parameter's name for each of its groups."""
        levels = self.levels.get(parameter)
        return [parameter] if levels is None else [f"{parameter}[{level}]" for level in levels]

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        if not self.levels:
            return self.function.parameters
        every = (name for one in self.function.parameters for name in self.names_of(one))
        return tuple(name for name in every if name not in (self.fixed or ()))

    @functools.cached_property
    def _places(self) -> list[Array]:
        """By parameter and group, a place among the coefficients followed by the fixed values."""
        place = {name: at for at, name in enumerate([*self.names, *(self.fixed or ())])}
        return [
            np.array([place[name] for name in self.names_of(one)])
            for one in self.function.parameters
        ]

    @functools.cached_property
    def sizes(self) -> list[int]:
        """The number of coefficients of each parameter."""
        return [int((places < len(self.names)).sum()) for places in self._places]

    @functools.cached_property
    def owners(self) -> Array:
        """For each coefficient, the place of its parameter."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def typical(self, coef: Array) -> dict[str, float]:
        """Each parameter's median over its groups, for those that are not NaN throughout."""
        parts = zip(self.function.parameters, np.split(coef, np.cumsum(self.sizes)), strict=False)
        return {name: float(np.nanmedian(one)) for name, one in parts if not np.isnan(one).all()}

    def extended(self, coef: Array) -> Array:
        """The coefficients followed by the fixed values."""
        return np.append(coef[: len(self.names)], [*self.fixed.values()]) if self.fixed else coef

    @functools.cached_property
    def _inputs(self) -> list[Variable]:
        branches = self.function.branch_inputs
        return [
            Variable(one, "branch" if one in branches else "input") for one in self.function.inputs
        ]

    def inputs(self, block: Block) -> list[Any]:
        return list(map(block.value, self._inputs))

    def columns(self, block: Block) -> list[Any]:
        """For each parameter, the place in `extended` of the value that each row uses."""
        groups = map(self.function.groups.get, self.function.parameters)
        return [
            places[block.value(Variable(group.text, "group")).codes if group else 0]
            for places, group in zip(self._places, groups, strict=True)
        ]

    def places(self, block: Block) -> list[Array]:
        """As `columns`, with a place for each row even where all the rows share it."""
        return [np.broadcast_to(one, block.n) for one in self.columns(block)]

    def of(self, expression: Node) -> Curve:
        """Another expression in the same coefficients."""
        return replace(self, function=self.function.of(expression))

    def arguments(self, coef: Array, block: Block) -> list[Any]:
        """What the function's programs take: the parameters, then the inputs."""
        if not self.levels:
            return [*coef, *self.inputs(block)]
        extended = self.extended(coef)
        return [*(extended[place] for place in self.columns(block)), *self.inputs(block)]

    def value(self, coef: Array, block: Block) -> Array:
        return np.full(block.n, self.function.value(self.arguments(coef, block))[0])

    def _value_and_slopes(self, coef: Array, block: Block) -> tuple[Array, Array]:
        """The mean, and a row of derivatives for each parameter followed by a spare row."""
        arguments = self.arguments(coef, block)
        value, *slopes = self.function.value_and_gradient(arguments)
        if value.ndim == 0:
            value = np.full(block.n, value)
        buffer = np.empty((len(slopes) + 1, block.n))
        for place, slope in enumerate(slopes):
            buffer[place] = slope
        if not all_finite(buffer[:-1]):
            self._mend(buffer[:-1], arguments)
        return value, buffer

    def value_and_scattered(self, coef: Array, block: Block) -> tuple[Array, Scattered]:
        """The mean and its Jacobian, at a cost that does not grow with the number of groups."""
        value, buffer = self._value_and_slopes(coef, block)
        slopes, columns = buffer[:-1], self.columns(block)
        for at, places in enumerate(columns if self.fixed else ()):
            slopes[at] *= places < len(self.names)
            columns[at] = places * (places < len(self.names))
        return value, Scattered(slopes, columns, len(self.names))

    def value_and_jacobian(self, coef: Array, block: Block) -> tuple[Array, Matrix]:
        if self.levels:
            value, scattered = self.value_and_scattered(coef, block)
            return value, Matrix(scattered.buffer)
        value, buffer = self._value_and_slopes(coef, block)
        return value, Matrix(buffer.T)

    def _mend(self, slopes: Array, arguments: list[Any]) -> None:
        """Take differences where the symbolic form meets 0*Inf, as x^b does at x = 0."""
        for place, slope in enumerate(slopes):
            broken = np.flatnonzero(~np.isfinite(slope))
            if len(broken):
                some = [one[broken] if np.ndim(one) else one for one in arguments]
                step = 1e-6 * np.where(some[place] == 0, 1.0, np.abs(some[place]))
                up, down = (
                    self.function.value([*some[:place], moved, *some[place + 1 :]])[0]
                    for moved in (some[place] + step, some[place] - step)
                )
                slope[broken] = (up - down) / (2 * step)
