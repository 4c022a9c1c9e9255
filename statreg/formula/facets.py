"""The breaks of a mean function: where each row changes sides, and the mean on given sides."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from statreg.formula.anatomy import Anatomy
from statreg.formula.derivatives import ONE, ZERO, build, derivative, is_zero
from statreg.formula.elementwise import COMPARISONS
from statreg.formula.mean import MeanFunction
from statreg.formula.tree import Call, Name, Node, fold, is_call, walk
from statreg.numerics.arrays import Array

_MOST_BRANCHES = 8


class Facet(NamedTuple):
    """A smooth expression at whose zero a row can change sides, and its derivatives by place."""

    gap: Node
    slopes: dict[int, Node]


class Facets:
    """The facets cut the space of the parameters into cells, in each of which the mean is smooth.

    `movers` are the places of the parameters that they hold. `arguments` are always those of the
    function's programs, and a `direction` gives each moving parameter's change by its place.
    """

    def __init__(self, anatomy: Anatomy) -> None:
        self.anatomy, self.function = anatomy, anatomy.function
        found: dict[Node, Facet] = {}
        # A kink inside a comparison, as in abs(x - c) < w, only bends that comparison's facets.
        outer = set(walk(self.function.expression, lambda node: is_call(node, *COMPARISONS)))
        for node, whole in anatomy.gaps.items():
            for gap in fold(whole, _branches) if node in outer or _is_step(node) else ():
                leaves = [part for part in walk(gap) if isinstance(part, Name)]
                mirrored = is_call(gap, "-") and Call("-", *gap.args[::-1]) in found
                facet = self._facet(gap)
                if facet.slopes and not mirrored and any(map(anatomy.varies.get, leaves)):
                    found[gap] = facet
        self.all = list(found.values())
        self.movers = sorted({place for facet in self.all for place in facet.slopes})

    def _facet(self, gap: Node) -> Facet:
        names = self.function.parameters_in(gap)
        slopes = {self.function.parameters.index(name): derivative(gap, name) for name in names}
        return Facet(gap, {place: one for place, one in slopes.items() if not is_zero(one)})

    @functools.cached_property
    def spacings(self) -> list[Facet]:
        """The distances between parallel facets, which change sign as two breaks change places."""
        data = [name for name in self.function.inputs if self.anatomy.varies.get(Name(name))]
        pairs = itertools.product(itertools.combinations(self.all, 2), "+-")
        found = (self._facet(Call(way, one.gap, other.gap)) for (one, other), way in pairs)
        return [
            one
            for one in found
            if one.slopes and all(is_zero(derivative(one.gap, name)) for name in data)
        ]

    @functools.cached_property
    def thresholds(self) -> list[int]:
        """The movers that share no facet, so that a cell is an interval for each of them."""
        joint = {place for one in self.all if len(one.slopes) > 1 for place in one.slopes}
        return [place for place in self.movers if place not in joint]

    @functools.cached_property
    def steps(self) -> list[int]:
        """The parameters that change the mean by jumps alone."""
        return [place for place, one in enumerate(self.function.derivatives) if is_zero(one)]

    @functools.cached_property
    def bends(self) -> bool:
        """Whether some mover changes the mean within a cell, as a kink's does."""
        return not set(self.movers) <= set(self.steps)

    @functools.cached_property
    def _tests(self) -> dict[Node, Node]:
        return {
            node: node if is_call(node, *COMPARISONS) else Call(">", gap, ZERO)
            for node, gap in self.anatomy.gaps.items()
        }

    @functools.cached_property
    def _sided(self) -> MeanFunction:
        """The mean, with the outcome of each test as one more input."""

        def decide(node: Node, args: list[Node]) -> Node:
            if not isinstance(node, Call):
                return node
            if node not in self._tests:
                return node.with_args(args)
            side = Name(self._tests[node].text)
            if is_call(node, *COMPARISONS):
                return side
            above, below = _alternatives(node.function, args)
            return Call("ifelse", side, above, below)

        inputs = self.function.inputs | {test.text: test for test in self._tests.values()}
        return replace(
            self.function, expression=fold(self.function.expression, decide), inputs=inputs
        )

    def on_sides(self, arguments: Sequence[Any], deciding: Sequence[Any]) -> list[Any]:
        """The mean and its derivatives, with the rows on the sides that `deciding` puts them."""
        sides = self.function.program(*dict.fromkeys(self._tests.values()))(deciding)
        return self._sided.value_and_gradient([*arguments, *sides])

    def tangent(self, facet: Facet, arguments: Sequence[Any]) -> tuple[Array, dict[int, Array]]:
        """A facet's gap, and its derivatives by place."""
        gap, *slopes = self.function.program(facet.gap, *facet.slopes.values())(arguments)
        return gap, dict(zip(facet.slopes, slopes, strict=True))

    def knots(
        self, facet: Facet, arguments: Sequence[Any], direction: Mapping[int, Any]
    ) -> list[Array]:
        """The multiples of a direction at which each row meets a facet; infinite if never.

        A curved facet is looked for twice, which finds both sides of a circle.
        """
        gap, slopes = self.tangent(facet, arguments)
        rate = rate_along(slopes, direction)
        found = [-gap / rate]
        if facet.gap in self.curved:
            first = self._root(facet, arguments, direction, found[0])
            # The other root of the parabola through what is known, if the gap is like one.
            guess = -gap * first / (gap + rate * first)
            guess = np.where(np.abs(gap + rate * first) > 1e-9 * np.abs(gap), guess, np.nan)
            there = self.tangent(facet, moved(arguments, direction, guess))[0]
            guess = np.where(np.abs(there) < np.abs(gap) / 2, guess, np.nan)
            second = self._root(facet, arguments, direction, guess)
            found = [first, np.where(np.abs(second - first) > 1e-6 * np.abs(first), second, np.nan)]
        return [np.where(np.isfinite(one), one, np.inf) for one in found]

    def _root(
        self, facet: Facet, arguments: Sequence[Any], direction: Mapping[int, Any], guess: Array
    ) -> Array:
        """Newton's method from a guess, with steps that shrink until they help. NaN if it fails."""
        root, gap = np.zeros(guess.shape), self.tangent(facet, arguments)[0]
        step, size = np.where(np.isfinite(guess), guess, np.nan), np.abs(guess)
        for _ in range(40):
            trial, slopes = self.tangent(facet, moved(arguments, direction, root + step))
            nearer = np.abs(trial) < np.abs(gap)
            root, gap = np.where(nearer, root + step, root), np.where(nearer, trial, gap)
            newton = np.where(nearer, -trial / rate_along(slopes, direction), np.nan)
            size = np.where(nearer, np.abs(newton), size)
            step = np.where(nearer, newton, step / 4)
            if not (np.abs(step) > 1e-11 * np.abs(root)).any():
                break
        return np.asarray(np.where(size <= 1e-7 * np.abs(root), root + step, np.nan))

    @functools.cached_property
    def curved(self) -> set[Node]:
        """The gaps that are not linear in the parameters."""
        held = self.function.parameters_in
        return {one.gap for one in self.all if any(map(held, one.slopes.values()))}


def rate_along(slopes: Mapping[int, Array], direction: Mapping[int, Any]) -> Any:
    """A derivative in a direction. It is exactly 0 where its terms cancel."""
    terms = [slope * direction[place] for place, slope in slopes.items() if place in direction]
    if len(terms) < 2:
        return terms[0] if terms else np.float64(0)
    total = sum(terms)
    return np.where(np.abs(total) > 1e-10 * sum(map(np.abs, terms)), total, 0.0)


def moved(arguments: Sequence[Any], direction: Mapping[int, Any], by: Any = 1.0) -> list[Any]:
    """The arguments with a multiple of a direction added."""
    return [
        one + by * direction[at] if at in direction else one for at, one in enumerate(arguments)
    ]


def _is_step(node: Node) -> bool:
    return is_call(node, "sign", *COMPARISONS)


def _alternatives(function: str, args: Sequence[Node]) -> Sequence[Node]:
    """What a call with a break comes to where its gap is positive, and where it is negative."""
    if function in ("pmin", "pmax"):
        return args if function == "pmax" else args[::-1]
    size = args[0] if function == "abs" else ONE
    return size, build("-", size)


def _branches(node: Node, args: list[list[Node]]) -> list[Node]:
    """The smooth expressions that a node can come to."""
    if not isinstance(node, Call):
        return [node]
    if is_call(node, *COMPARISONS, "&", "|", "!"):
        return [ZERO, ONE]
    found: list[Node] = []
    for chosen in itertools.islice(itertools.product(*args), 4 * _MOST_BRANCHES):
        if is_call(node, "pmin", "pmax", "abs", "sign"):
            found += _alternatives(node.function, chosen)
        else:
            found += chosen[1:] if is_call(node, "ifelse") else [node.with_args(chosen)]
    return list(dict.fromkeys(found))[:_MOST_BRANCHES]


@functools.lru_cache(maxsize=64)
def facets_of(anatomy: Anatomy) -> Facets:
    return Facets(anatomy)
