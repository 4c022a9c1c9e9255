"""A mean function bound to rows: its values and Jacobian, block by block."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from statreg.formula.mean import MeanFunction
from statreg.formula.tree import Name, Node, names_in
from statreg.frame.design import Role, Variable
from statreg.frame.request import Request
from statreg.frame.rows import Block, Rows
from statreg.numerics.arrays import Array, all_finite
from statreg.numerics.matrix import Matrix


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
    """A mean function of a vector of coefficients: one for a parameter, or one for each group."""

    function: MeanFunction
    levels: dict[str, tuple[str, ...]]

    @staticmethod
    def on(function: MeanFunction, rows: Rows) -> "Curve":
        groups = function.groups.items()
        return Curve(function, {k: rows.levels(Variable(g.text, "group")) or () for k, g in groups})

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(
            f"{name}[{level}]" if name in self.levels else name
            for name in self.function.parameters
            for level in self.levels.get(name, ("",))
        )

    @functools.cached_property
    def sizes(self) -> list[int]:
        """The number of coefficients of each parameter."""
        return [len(self.levels.get(name, ("",))) for name in self.function.parameters]

    @functools.cached_property
    def _inputs(self) -> list[Variable]:
        branches = self.function.branch_inputs
        return [
            Variable(one, "branch" if one in branches else "input") for one in self.function.inputs
        ]

    def inputs(self, block: Block) -> list[Any]:
        return [block.value(variable) for variable in self._inputs]

    def columns(self, block: Block) -> list[Any]:
        """For each parameter, the place of the coefficient that each row uses."""
        groups, places, start = self.function.groups, [], 0
        for name, size in zip(self.function.parameters, self.sizes, strict=True):
            group = groups.get(name)
            places.append(
                start + (block.value(Variable(group.text, "group")).codes if group else 0)
            )
            start += size
        return places

    def arguments(self, coef: Array, block: Block) -> list[Any]:
        """What the function's programs take: the parameters, then the inputs."""
        parameters = [coef[place] for place in self.columns(block)] if self.levels else coef
        return [*parameters, *self.inputs(block)]

    def value(self, coef: Array, block: Block) -> Array:
        return np.full(block.n, self.function.value(self.arguments(coef, block))[0])

    def value_and_jacobian(self, coef: Array, block: Block) -> tuple[Array, Matrix]:
        arguments = self.arguments(coef, block)
        value, *slopes = self.function.value_and_gradient(arguments)
        if value.ndim == 0:
            value = np.full(block.n, value)
        buffer = np.empty((len(slopes) + 1, block.n))
        for place, slope in enumerate(slopes):
            buffer[place] = slope
        if not all_finite(buffer[:-1]):
            self._mend(buffer[:-1], arguments)
        if self.levels:
            by_parameter, buffer = buffer, np.zeros((len(coef) + 1, block.n))
            for place, slope in zip(self.columns(block), by_parameter, strict=False):
                buffer[place, np.arange(block.n)] = slope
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
