"""Expressions compiled to a flat list of numpy calls, with common parts computed once."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from statreg.errors import FormulaError
from statreg.formula.elementwise import ELEMENTWISE
from statreg.formula.evaluate import call_own, unknown_function
from statreg.formula.functions import FUNCTIONS
from statreg.formula.tree import Call, Literal, Name, Node, fold


def fold_each[T](roots: Sequence[Node], combine: Callable[[Node, list[T]], T]) -> list[T]:
    """`fold` for several trees, in which a part that they share is visited once."""
    whole = Call("", *roots)

    def step(node: Node, args: list[Any]) -> Any:
        return args if node is whole else combine(node, args)

    return list(fold(whole, step))


class Program:
    """Computes `outputs` from the values of `inputs`, scalars or arrays that broadcast."""

    def __init__(
        self, outputs: Sequence[Node], inputs: Sequence[str], env: Mapping[str, Any] | None = None
    ) -> None:
        self._arguments = (tuple(outputs), tuple(inputs), dict(env or {}))
        self._slots: list[Any] = [None] * len(inputs)
        calls: list[tuple[Callable[..., Any], int, list[int]]] = []
        places: dict[Any, int] = {name: place for place, name in enumerate(inputs)}

        def assign(node: Node, args: list[int]) -> int:
            if isinstance(node, Name):
                return places[node.name]
            key = (node.function, node.keywords, *args) if isinstance(node, Call) else (node.text,)
            if key not in places:
                places[key] = len(self._slots)
                self._slots.append(_literal(node))
                if isinstance(node, Call):
                    calls.append((_function(node, env or {}), places[key], args))
            return places[key]

        self._outputs = fold_each(outputs, assign)
        # Each temporary is dropped at its last use, so that the next one reuses warm memory.
        last_use = {arg: target for _, target, args in calls for arg in args}
        self._calls = [
            (
                call,
                target,
                args,
                [a for a in args if last_use[a] == target and a not in self._outputs],
            )
            for call, target, args in calls
        ]

    def __call__(self, values: Sequence[Any]) -> list[Any]:
        slots = self._slots.copy()
        slots[: len(values)] = values
        for call, target, args, spent in self._calls:
            if len(args) == 2:
                slots[target] = call(slots[args[0]], slots[args[1]])
            else:
                slots[target] = call(*[slots[arg] for arg in args])
            for arg in spent:
                slots[arg] = None
        return [slots[output] for output in self._outputs]

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, self._arguments


def _literal(node: Node) -> Any:
    if isinstance(node, Literal) and isinstance(node.value, str):
        raise FormulaError(f"The text {node.text} cannot be part of arithmetic.")
    return np.float64(node.value) if isinstance(node, Literal) else None


def _function(node: Call, env: Mapping[str, Any]) -> Callable[..., Any]:
    name, *partials = node.function.split("'")
    if callable(env.get(name)):
        function: Callable[..., Any] = functools.partial(_call_own, name, env[name], node.keywords)
        for place in partials:
            function = functools.partial(_difference, function, int(place) - 1)
        return function
    if (name, len(node.args)) in ELEMENTWISE and not any(node.keywords):
        return ELEMENTWISE[name, len(node.args)].function
    if name in FUNCTIONS:
        hint = f" Row by row it is p{name}()." if name in ("min", "max") else ""
        raise FormulaError(f"{name}() cannot take a parameter, as in {node.text:.100}.{hint}")
    raise unknown_function(node, env)


def _call_own(*args: Any) -> Any:
    return np.asarray(call_own(*args), dtype=float)


def _difference(function: Callable[..., Any], place: int, *args: Any) -> Any:
    """A five-point derivative, for a function whose form is unknown."""
    step = 1e-4 * np.where(args[place] == 0, 1e-2, np.abs(args[place]))

    def at(multiple: int) -> Any:
        return function(*args[:place], args[place] + multiple * step, *args[place + 1 :])

    return (8 * (at(1) - at(-1)) - (at(2) - at(-2))) / (12 * step)
