"""Symbolic derivatives of expressions in primitive calls."""

import functools
from collections.abc import Callable, Container

from statreg.formula.elementwise import ELEMENTWISE
from statreg.formula.parser import parse
from statreg.formula.shorthand import primitive
from statreg.formula.tree import Call, Literal, Name, Node, fold, is_call

ZERO, ONE = Literal(0.0), Literal(1.0)


def _number(node: Node) -> float | None:
    return node.value if isinstance(node, Literal) and isinstance(node.value, float) else None


def is_zero(node: Node) -> bool:
    return _number(node) == 0


def build(function: str, *args: Node) -> Node:
    """A call, tidied: constants are folded, zeros and ones vanish, and signs move outward."""
    numbers = [_number(arg) for arg in args]
    if function in ("+", "-", "*") and None not in numbers:
        return Literal(float(ELEMENTWISE[function, len(args)].function(*numbers)))
    if function == "-" and len(args) == 1 and _negated(args[0]):
        return args[0].args[0]
    if function == "ifelse" and numbers[1:] == [0, 0]:
        return ZERO
    if function == "ifelse" and numbers[0] is not None:
        return args[1 if numbers[0] else 2]
    if len(args) != 2:
        return Call(function, *args)
    left, right = args
    match function, *numbers:
        case ("*" | "/", 0, _) | ("*", _, 0):
            return ZERO
        case ("+" | "-", _, 0) | ("*" | "/" | "^", _, 1):
            return left
        case ("+", 0, _) | ("*", 1, _):
            return right
        case ("-", 0, _) | ("*", -1, _):
            return build("-", right)
        case ("*" | "/", _, -1):
            return build("-", left)
        case ("^", _, 0):
            return ONE
    if function in ("+", "-") and _negated(right):
        return Call("-" if function == "+" else "+", left, right.args[0])
    if function in ("*", "/") and _negated(left):
        return build("-", build(function, left.args[0], right))
    if function in ("*", "/") and _negated(right):
        return build("-", build(function, left, right.args[0]))
    if function == "*" and is_call(left, "/") and _number(left.args[0]) == 1:
        return Call("/", right, left.args[1])
    if function == "*" and is_call(right, "/") and _number(right.args[0]) == 1:
        return Call("/", left, right.args[1])
    return Call(function, left, right)


def tidied(root: Node, replace: Callable[[Node], Node | None], arithmetic: bool = True) -> Node:
    """The expression rebuilt and tidied, with each node that `replace` answers for replaced.

    Without `arithmetic` only the signs are tidied, and every number stays.
    """

    def rebuild(node: Node, args: list[Node]) -> Node:
        replacement = replace(node)
        if replacement is not None or not isinstance(node, Call):
            return replacement or node
        if arithmetic and not any(node.keywords):
            return build(node.function, *args)
        return _signs_outward(node.with_args(args))

    return fold(root, rebuild)


def _signs_outward(node: Call) -> Node:
    """The call with a double negative cancelled, and `a + -b` written `a - b`."""
    last = node.args[-1] if node.args else node
    if _negated(node) and _negated(last):
        return last.args[0]
    if len(node.args) == 2 and is_call(node, "*", "/") and _negated(node.args[0]):
        return Call("-", Call(node.function, node.args[0].args[0], last))
    if len(node.args) == 2 and is_call(node, "+", "-") and _negated(last):
        return Call("-" if node.function == "+" else "+", node.args[0], last.args[0])
    return node


def polished(root: Node) -> Node:
    """A derivative as one would write it: u/v/v, which is safer to compute, becomes u/v^2."""

    def rewrite(node: Node, args: list[Node]) -> Node:
        if is_call(node, "/") and is_call(args[0], "/") and args[0].args[1] == args[1]:
            return Call("/", args[0].args[0], Call("^", args[1], Literal(2.0)))
        return node.with_args(args) if isinstance(node, Call) else node

    return fold(root, rewrite)


def _negated(node: Node) -> bool:
    return is_call(node, "-") and len(node.args) == 1


@functools.cache
def _rule(text: str) -> Node:
    return primitive(parse(text))


def partial_name(function: str, place: int) -> str:
    """The name of the numerical derivative of a user's function in one argument."""
    return f"{function}'{place + 1}"


def _partial(node: Call, place: int) -> Node:
    entry = ELEMENTWISE.get((node.function, len(node.args)))
    if entry is None:
        return Call(partial_name(node.function, place), *node.args, keywords=node.keywords)
    arguments = dict(zip("uvw", node.args, strict=False))

    def fill(part: Node, args: list[Node]) -> Node:
        if isinstance(part, Call):
            return build(part.function, *args)
        return arguments[part.name] if isinstance(part, Name) else part

    return fold(_rule(entry.partials[place]), fill)


def gradient(root: Node, names: Container[str]) -> dict[str, Node]:
    """The derivatives that are not zero, by name. Comparisons count as piecewise constant."""

    def chain(node: Node, inner: list[dict[str, Node]]) -> dict[str, Node]:
        if not isinstance(node, Call):
            return {node.name: ONE} if isinstance(node, Name) and node.name in names else {}
        found: dict[str, Node] = {}
        if node.function == "ifelse":  # A product would let the branch not taken leak a NaN.
            for name in inner[1] | inner[2]:
                branches = (slopes.get(name, ZERO) for slopes in inner[1:])
                found[name] = build("ifelse", node.args[0], *branches)
        else:
            for place, slopes in enumerate(inner):
                partial = _partial(node, place) if slopes else ZERO
                for name, slope in slopes.items():
                    found[name] = build("+", found.get(name, ZERO), build("*", partial, slope))
        return {name: slope for name, slope in found.items() if not is_zero(slope)}

    return fold(root, chain)


def derivative(root: Node, name: str) -> Node:
    return gradient(root, [name]).get(name, ZERO)
