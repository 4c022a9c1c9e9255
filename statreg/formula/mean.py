"""The mean function inside `nl()`: its parameters, the data it reads and its derivatives."""

import functools
import itertools
import math
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from typing import Any

from statreg.errors import FormulaError
from statreg.formula.derivatives import ZERO, gradient
from statreg.formula.evaluate import CONSTANTS
from statreg.formula.operands import factors, summands
from statreg.formula.program import Program, fold_each
from statreg.formula.shorthand import own_functions, primitive
from statreg.formula.tree import (
    Call,
    Literal,
    Name,
    Node,
    fold,
    is_call,
    names_in,
    substitute,
    walk,
)

# R's other constants, such as T and NA, are free to be parameters.
CONSTANT_NAMES = frozenset(
    name for name, value in CONSTANTS.items() if isinstance(value, float) and value > 1
)
_LONG_SUM = 64
MOST_PARAMETERS = 1000
STEPS = ("<", ">", "<=", ">=", "==", "!=", "sign", "floor", "ceiling", "trunc", "round")


@dataclass(frozen=True, eq=False)
class MeanFunction:
    """An expression in parameters and inputs.

    An input is a largest part that holds no parameter, such as `log(x)`: it is evaluated once, and
    `expression` names it by its text. `branch_inputs` occur only in a branch of `ifelse`, so
    they may be undefined where it is not taken. `groups` gives g for each parameter written a[g].
    """

    expression: Node
    parameters: tuple[str, ...]
    inputs: dict[str, Node]
    branch_inputs: frozenset[str]
    groups: dict[str, Node]
    functions: dict[str, Any]

    @functools.cached_property
    def derivatives(self) -> tuple[Node, ...]:
        found = gradient(self.expression, set(self.parameters))
        return tuple(found.get(name, ZERO) for name in self.parameters)

    def compile(self, *outputs: Node) -> Program:
        """A program of the parameters followed by the inputs."""
        return Program(outputs, [*self.parameters, *self.inputs], self.functions)

    @functools.cached_property
    def value(self) -> Program:
        return self.compile(self.expression)

    @functools.cached_property
    def value_and_gradient(self) -> Program:
        return self.compile(self.expression, *self.derivatives)

    @functools.cached_property
    def rounding(self) -> Program:
        """About the rounding error of the mean: its change when each step is a last digit off."""
        counter = itertools.count()

        def shake(node: Node, args: list[Node]) -> Node:
            if not isinstance(node, Call):
                return node
            way = math.copysign(1, math.sin(next(counter) ** 2 + 1))
            return Call("*", node.with_args(args), Literal(1 + way * 2.0**-52))

        return self.compile(Call("-", fold(self.expression, shake), self.expression))

    def program(self, *outputs: Node) -> Program:
        """As `compile`, but kept for the next call."""
        if (found := self._programs.get(outputs)) is None:
            found = self._programs[outputs] = self.compile(*outputs)
        return found

    def slopes(self, places: tuple[int, ...], with_value: bool) -> Program:
        """A program for the derivatives in some parameters, perhaps after the value."""
        if (places, with_value) not in self._programs:
            outputs = [*[self.expression] * with_value, *(self.derivatives[at] for at in places)]
            self._programs[places, with_value] = self.compile(*outputs)
        return self._programs[places, with_value]

    @functools.cached_property
    def _programs(self) -> dict[tuple[Any, ...], Program]:
        return {}

    def parameters_in(self, node: Node) -> list[str]:
        return list(filter(frozenset(self.parameters).__contains__, names_in(node)))

    def of(self, expression: Node) -> MeanFunction:
        """Another expression in the same parameters and inputs."""
        return replace(self, expression=expression)

    @functools.cached_property
    def pooled(self) -> MeanFunction:
        """The same mean with one value of each parameter for all groups."""
        return replace(self, groups={})

    @functools.cached_property
    def entangled(self) -> dict[str, frozenset[str]]:
        """For each parameter, those on which its derivative depends."""
        every = frozenset(self.parameters)

        def held(node: Node, args: list[frozenset[str]]) -> frozenset[str]:
            return every & {node.name} if isinstance(node, Name) else frozenset().union(*args)

        return dict(zip(self.parameters, fold_each(self.derivatives, held), strict=True))

    def is_linear(self, name: str) -> bool:
        """Whether the mean is linear in a parameter while the others are held."""
        return name not in self.entangled[name] and name not in self.switches

    @functools.cached_property
    def linear(self) -> tuple[str, ...]:
        """A large set of parameters in which the mean is jointly linear."""
        each = [name for name in self.parameters if self.is_linear(name)]
        found: set[str] = set()
        for name in sorted(each, key=lambda name: len(self.entangled[name].intersection(each))):
            if not found & self.entangled[name]:
                found.add(name)
        return tuple(name for name in each if name in found)

    @functools.cached_property
    def switches(self) -> frozenset[str]:
        """Parameters that sit inside a comparison or a step, where derivatives do not see them."""
        steps = (node for node in walk(self.expression) if is_call(node, *STEPS))
        return frozenset(name for node in steps for name in self.parameters_in(node))

    @functools.cached_property
    def has_breaks(self) -> bool:
        """Whether a parameter moves a kink or a jump."""
        return any(is_call(node, *STEPS, "pmin", "pmax", "abs") for node in walk(self.expression))

    def readable(self, node: Node) -> Node:
        """A part of `expression`, or a derivative, with its inputs written out again."""
        return substitute(node, self.inputs)


def read_mean(written: Node, columns: Container[str], env: Mapping[str, Any]) -> MeanFunction:
    """Sort an expression's names into data and parameters."""
    parameters = tuple(
        name
        for name in _names(written)
        if not (
            name in columns or name in CONSTANT_NAMES or (name in env and not callable(env[name]))
        )
    )
    own = own_functions(env)
    if own:
        return _split.__wrapped__(written, parameters, tuple((name, env[name]) for name in own))
    return _split(written, parameters, ())


@functools.lru_cache(maxsize=256)
def _names(written: Node) -> list[str]:
    return names_in(written)


@functools.lru_cache(maxsize=256)
def _split(
    written: Node, parameters: tuple[str, ...], functions: tuple[tuple[str, Any], ...]
) -> MeanFunction:
    if not 0 < len(parameters) <= MOST_PARAMETERS:
        raise FormulaError(
            f"nl() needs from 1 to {MOST_PARAMETERS} parameters, but has {len(parameters)}. "
            "A name that is a column, or is in env, is not a parameter."
        )
    inputs: dict[str, Node] = {}
    groups: dict[str, Node] = {}

    def as_input(node: Node) -> Node:
        if isinstance(node, Literal):
            return node
        inputs[node.text] = node
        return Name(node.text)

    def cut(node: Node, args: list[Node | None]) -> Node | None:
        """The node with its inputs cut out; None if it holds no parameter."""
        if not isinstance(node, Call):
            return node if isinstance(node, Name) and node.name in parameters else None
        if node.function == "[":
            return _grouped(node, args, groups)
        if all(arg is None for arg in args):
            return None
        pairs = zip(args, node.args, strict=True)
        return node.with_args([as_input(old) if new is None else new for new, old in pairs])

    tree = fold(primitive(written, frozenset(name for name, _ in functions)), _gated)
    expression = fold(tree, cut)
    assert expression is not None
    expression = _balanced(expression) if len(parameters) > _LONG_SUM else expression
    bare = {node for node in walk(tree, lambda node: is_call(node, "[")) if isinstance(node, Name)}
    for name in groups:
        if Name(name) in bare:
            raise FormulaError(f"{name} is written both with and without [{groups[name].text}].")
    always = {node.name for node in walk(expression, _is_ifelse) if isinstance(node, Name)}
    return MeanFunction(
        expression, parameters, inputs, frozenset(inputs) - always, groups, dict(functions)
    )


def _balanced(root: Node) -> Node:
    """Long sums added in pairs, since work on a chain of terms grows with its square."""
    inner = {id(node.args[0]) for node in walk(root) if _is_sum(node)}

    def rebuild(node: Node, args: list[Node]) -> Node:
        whole = node.with_args(args) if isinstance(node, Call) else node
        if id(node) in inner or not _is_sum(node):
            return whole
        terms = [term if sign > 0 else Call("-", term) for term, sign in summands(whole)]
        if len(terms) <= _LONG_SUM:
            return whole
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            terms = [*(Call("+", *pair) for pair in pairs), *terms[len(terms) // 2 * 2 :]]
        return terms[0]

    return fold(root, rebuild)


def _is_sum(node: Node) -> bool:
    return is_call(node, "+", "-") and len(node.args) == 2


def _gated(node: Node, args: list[Node]) -> Node:
    """Write (x - k)^b*(x > k) with ifelse, so that it is 0, not NaN, where the test fails."""
    if not isinstance(node, Call):
        return node
    whole = node.with_args(args)
    pairs = list(factors(whole)) if node.function == "*" else []
    parts = [one if power > 0 else Call("/", Literal(1.0), one) for one, power in pairs]
    test = next((part for part in parts if is_call(part, "<", ">", "<=", ">=")), None)
    rest = [part for part in parts if part is not test]
    if test is None or not any(
        _has_a_domain(part) for one in rest for part in walk(one, _is_ifelse)
    ):
        return whole
    return Call("ifelse", test, functools.reduce(functools.partial(Call, "*"), rest), Literal(0.0))


def _has_a_domain(node: Node) -> bool:
    if is_call(node, "^"):
        power = node.args[1]
        return not (isinstance(power, Literal) and power.text.isdigit())
    return is_call(node, "sqrt", "log", "log2", "log10", "log1p")


def _is_ifelse(node: Node) -> bool:
    return is_call(node, "ifelse")


def _grouped(node: Call, args: list[Node | None], groups: dict[str, Node]) -> Node:
    name, group = node.args
    if not isinstance(args[0], Name):
        raise FormulaError(f"In {node.text}, {name.text} must be a parameter, not data.")
    if args[1] is not None or isinstance(group, Literal):
        raise FormulaError(f"In {node.text}, {group.text} must be a column of groups.")
    if groups.setdefault(args[0].name, group) != group:
        raise FormulaError(f"{name.text} is indexed by two different groups.")
    return args[0]
