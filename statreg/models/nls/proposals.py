"""Random candidates for the parameters, each on the scale of the data that it meets.

The expression is walked from the inside out. The argument of `exp` or `tanh` is made about 1, an
angle makes a plausible number of turns, the terms of a sum are made comparable or made to cancel at
some row, and the whole is made the size of the response. Each wish is passed down to a parameter
that is still free. Every choice is random, and is made for all the candidates at once.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import special

from statreg.formula.anatomy import MEETINGS, WAVES, Anatomy
from statreg.formula.elementwise import ELEMENTWISE
from statreg.formula.operands import factors, summands
from statreg.formula.tree import Call, Name, Node, is_call
from statreg.numerics.arrays import Array

_INVERSES: dict[str, Callable[[Array], Array]] = {
    "exp": lambda wish: np.log(np.abs(wish)),
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda wish: 10.0**wish,
    "log1p": np.expm1,
    "sqrt": np.square,
    "cbrt": lambda wish: wish**3,
    "abs": np.abs,
    "plogis": special.logit,
}
# Functions that look alike at every scale, and so say nothing of their argument's.
_SCALE_FREE = ("+", "-", "*", "/", "log", "log2", "log10", "sqrt", "cbrt", "abs", "sign", "ifelse")
_DEEPEST = 60
_LONG_SUM = 12


class Proposal:
    """One batch of candidates. Arrays have a row for each candidate, or one row for all.

    `inputs` and `y` have a column for each of a few rows of the data. `known` parameters are left
    as they are. `turns` is the most cycles that a wave can make over the data and still be seen.
    """

    def __init__(
        self,
        anatomy: Anatomy,
        inputs: Sequence[Any],
        y: Array,
        bounds: Array,
        turns: float,
        random: np.random.Generator,
        count: int,
        known: Mapping[str, Any],
    ) -> None:
        self.anatomy, self.function = anatomy, anatomy.function
        self.inputs, self.y, self.turns = inputs, y, turns
        self.bounds = dict(zip(self.function.parameters, bounds, strict=True))
        self.random, self.count = random, count
        self.data = dict(zip(self.function.inputs, inputs, strict=True))
        self.values = {name: np.broadcast_to(one, count) for name, one in known.items()}
        self.positive = self._chance(0.5)
        self.in_wave, self.depth = False, 0

    def draw(self) -> Array:
        """The candidates, with a row for each parameter."""
        for node in self.anatomy.nodes:
            if isinstance(node, Call) and self._open(node) and self.anatomy.varies[node]:
                self._calibrate(node)
        self._settle(self.function.expression, self._pick(self.y))
        for name in self.function.parameters:
            self._settle(Name(name), None)
        return np.array([self.values[name] for name in self.function.parameters])

    def _calibrate(self, node: Call) -> None:
        """Make the wishes that follow from a call, whatever surrounds it."""
        first, last = node.args[0], node.args[-1]
        if node.function == "^":
            if not self.anatomy.varies[last]:
                self._settle(last, self._sign(0.8) * self._spread(0.4, 0.8))
            elif not self.anatomy.varies[first] and self._open(first):
                self._settle(last, self._about_one())
                self._settle(first, np.exp(self._about_one() / self._size(self._value(last))))
            else:
                self._settle(last, self._about_one())
        elif node.function in WAVES:
            evenly = self.random.uniform(0, self.turns, self.count)
            cycles = np.where(self._chance(0.6), evenly, self._between(0.2, self.turns))
            self.in_wave = True
            self._settle(first, 2 * np.pi * cycles)
            self.in_wave = False
        elif node.function in MEETINGS:
            for known, other in ((first, last), (last, first)):
                if not self._open(known):
                    self._settle(other, self._inside(self._value(known)))
        elif (node.function, len(node.args)) not in ELEMENTWISE:
            for arg in node.args:
                self._settle(arg, self._blind())
        elif node.function not in _SCALE_FREE:
            for arg in node.args:
                self._settle(arg, self._about_one())

    def _settle(self, node: Node, wish: Array | None) -> None:
        """Choose a node's free parameters so that it is about `wish`, if there is one."""
        if not self._open(node):
            return
        self.depth += 1
        if isinstance(node, Name):
            self._assign(node.name, wish)
        elif self.depth > _DEEPEST:
            for name in self.function.parameters_in(node):
                self._settle(Name(name), None)
        elif is_call(node, "*", "/") or (is_call(node, "-") and len(node.args) == 1):
            self._product(list(factors(node)), wish)
        elif is_call(node, "+", "-"):
            self._sum(list(summands(node)), wish)
        elif is_call(node, "^"):
            self._power(node.args[0], node.args[1], wish)
        elif is_call(node, *MEETINGS):
            ordered = sorted(node.args, key=lambda arg: not self.anatomy.varies[arg])
            self._settle(ordered[0], wish)
            self._settle(ordered[1], self._inside(self._value(ordered[0])))
        elif is_call(node, "ifelse"):
            for arg in node.args[::-1]:
                self._settle(arg, wish)
        else:
            assert isinstance(node, Call)
            inverse = _INVERSES.get(node.function)
            for arg in node.args:
                self._settle(arg, None if inverse is None or wish is None else inverse(wish))
        self.depth -= 1

    def _assign(self, name: str, wish: Array | None) -> None:
        value = self._blind()
        if wish is not None:
            value = np.where(np.isfinite(wish) & (wish != 0), wish, value)
        low, high = self.bounds[name]
        inside = (low <= value) & (value <= high)
        if not inside.all():
            if np.isfinite(high - low):
                other = self.random.uniform(low, high, self.count)
            else:
                other = low + np.abs(value) if np.isfinite(low) else high - np.abs(value)
            other = np.where((low <= -value) & (-value <= high), -value, other)
            value = np.where(inside, value, other)
        self.values[name] = value

    def _power(self, base: Node, power: Node, wish: Array | None) -> None:
        if not self._open(base) and wish is not None:
            self._settle(power, np.log(np.abs(wish)) / np.log(self._pick(self._value(base))))
        self._settle(power, self._spread(0.4, 0.8))
        if wish is not None:
            wish = np.abs(wish) ** (1 / self._pick(self._value(power)))
        self._settle(base, wish)

    def _product(self, parts: list[tuple[Node, int]], wish: Array | None) -> None:
        """One factor carries the scale; the others look after themselves."""

        def fitness(part: tuple[Node, int]) -> tuple[bool, bool, bool]:
            node = part[0]
            return self._scalable(node), node.text in self.function.linear, isinstance(node, Name)

        while len(free := [part for part in parts if self._open(part[0])]) > 1:
            self._settle(min(free, key=fitness)[0], None)
        for carrier, power in free:
            if wish is not None:
                rest = np.ones((1, 1))
                for node, other in parts:
                    rest = rest if node is carrier else rest * self._value(node) ** other
                wish = (wish / self._size(rest)) ** power
                if isinstance(carrier, Name):
                    wish = np.where(self.positive, np.abs(wish), wish)
            self._settle(carrier, wish)

    def _sum(self, parts: list[tuple[Node, int]], wish: Array | None) -> None:
        """Each term is set against the sum of those before it."""
        varies, total = self.anatomy.varies, None
        if len(parts) > _LONG_SUM:  # Most terms of a long sum matter little, and start small.
            size = self._about_one() if wish is None else wish
            for node, _ in parts:
                self._settle(node, size * self._sign(0.5) / len(parts) if varies[node] else size)
            return
        for node, sign in sorted(parts, key=lambda p: (self._open(p[0]), not varies[p[0]])):
            if self._open(node):
                own = wish if total is None else self._beside(total, varies[node], wish)
                self._settle(node, None if own is None else sign * own)
            value = sign * self._value(node)
            total = value if total is None else total + value

    def _beside(self, total: Array, varies: bool, wish: Array | None) -> Array:
        """A value for a term that is added to `total`."""
        if self.in_wave and varies and wish is not None:
            return wish
        level = self._pick(total)
        comparable = self._sign(0.75) * level * self._spread(0, 1.5)
        choices = [comparable, comparable] if varies or total.shape[1] == 1 else []
        if not choices:
            low, high = self._ends(total)
            margin = (high - low) * self._between(0.003, 10)
            outside = np.where(self._chance(0.6), low - margin, high + margin)
            choices = [-self._inside(total), -self._inside(total), -outside, comparable, comparable]
        if wish is not None and not self.in_wave:
            choices.append(wish - level)
        chosen: Array = np.choose(self.random.integers(len(choices), size=self.count), choices)
        return chosen

    def _scalable(self, node: Node) -> bool:
        """Whether the free parameters can give a node any size."""
        if not self._open(node) or not self.anatomy.varies[node]:
            return self._open(node)
        if is_call(node, "+", "-"):
            return all(self._scalable(term) for term, _ in summands(node))
        if is_call(node, "*", "/"):
            return any(self._scalable(factor) for factor, _ in factors(node))
        return is_call(node, "^", "sqrt", "abs") and self._scalable(node.args[0])

    def _open(self, node: Node) -> bool:
        return not self.values.keys() >= self.anatomy.holds.get(node, frozenset())

    def _value(self, node: Node) -> Array:
        if isinstance(node, Name) and node.name in self.data:
            return np.asarray(np.atleast_2d(self.data[node.name]))
        known = (self.values.get(name) for name in self.function.parameters)
        parameters = [None if one is None else one[:, None] for one in known]
        return np.asarray(
            np.atleast_2d(self.function.program(node)([*parameters, *self.inputs])[0])
        )

    def _pick(self, values: Array) -> Array:
        """Each candidate's value at a random row."""
        rows = np.arange(self.count) if len(values) > 1 else 0
        return np.asarray(values[rows, self.random.integers(values.shape[1], size=self.count)])

    def _ends(self, values: Array) -> tuple[Array, Array]:
        finite = np.where(np.isfinite(values), values, np.nan)
        return np.fmin.reduce(finite, axis=1), np.fmax.reduce(finite, axis=1)

    def _inside(self, values: Array) -> Array:
        """A value among those of the rows: near one of them, or anywhere between two."""
        one, other = self._pick(values), self._pick(values)
        found: Array = one + (other - one) * self.random.random(self.count) ** 4
        return found

    def _size(self, values: Array) -> Array:
        """How large a factor is: at some row, near its smallest, or from one row to another."""
        if values.shape[1] == 1:
            return self._pick(values)
        low, high = self._ends(values)
        if self.in_wave:
            return np.asarray(high - low)
        picks = [self._pick(values) for _ in range(4)]
        least = np.copysign(np.abs(picks).min(axis=0), picks[0])
        choices = [picks[0], least, picks[0] - picks[1], high - low]
        size = np.choose(self.random.integers(4, size=self.count), choices)
        return np.where(np.isfinite(size) & (size != 0), size, np.maximum(high, -low))

    def _blind(self) -> Array:
        """A value about which nothing is known: near 1, or on the scale of some column."""
        columns = [self._pick(np.atleast_2d(one)) for one in [*self.inputs[:_LONG_SUM], self.y]]
        chosen = np.array(columns)[
            self.random.integers(len(columns), size=self.count), np.arange(self.count)
        ]
        size = np.where(np.isfinite(chosen) & (chosen != 0), np.abs(chosen), 1.0)
        powers = self.random.choice([-1.0, 0.0, 0.0, 1.0], self.count)
        return np.asarray(self._sign(0.8) * size**powers * self._spread(0, 1))

    def _about_one(self) -> Array:
        return self._sign(0.5) * self._spread(0.4, 1.2)

    def _chance(self, share: float) -> Array:
        return self.random.random(self.count) < share

    def _sign(self, share_positive: float) -> Array:
        return np.where(self._chance(share_positive), 1.0, -1.0)

    def _spread(self, centre: float, width: float) -> Array:
        return self.random.lognormal(centre, width, self.count)

    def _between(self, low: float, high: float) -> Array:
        return np.exp(self.random.uniform(np.log(low), np.log(high), self.count))
