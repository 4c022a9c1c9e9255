"""Sums and products, taken apart."""

from collections.abc import Iterator

from statreg.formula.tree import Literal, Node, is_call


def summands(root: Node) -> Iterator[tuple[Node, int]]:
    """The terms of a sum, each with its sign."""
    stack = [(root, 1)]
    while stack:
        node, sign = stack.pop()
        if is_call(node, "+", "-"):
            stack.append((node.args[-1], -sign if is_call(node, "-") else sign))
            stack += [(arg, sign) for arg in node.args[:-1]]
        else:
            yield node, sign


def factors(root: Node) -> Iterator[tuple[Node, int]]:
    """The factors of a product, each with its power: 1, or -1 in a denominator."""
    stack = [(root, 1)]
    while stack:
        node, power = stack.pop()
        if is_call(node, "*", "/"):
            stack += [(node.args[1], -power if is_call(node, "/") else power)]
            stack += [(node.args[0], power)]
        elif is_call(node, "-") and len(node.args) == 1:
            stack += [(node.args[0], power), (Literal(-1.0), 1)]
        else:
            yield node, power
