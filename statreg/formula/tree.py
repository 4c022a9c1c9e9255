"""The syntax tree, and how R writes it back as text."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

# R's binding powers. Any other %operator% binds as %in% does.
BINARY = {
    "~": 1, "|": 2, "||": 2, "&": 3, "&&": 3,
    "==": 5, "!=": 5, "<": 5, ">": 5, "<=": 5, ">=": 5,
    "+": 6, "-": 6, "*": 7, "/": 7, "%in%": 8, "%%": 8, "%/%": 8, ":": 9, "^": 11,
}  # fmt: skip
UNARY = {"~": 1, "!": 4, "+": 10, "-": 10}
LOGICALS = {"TRUE": True, "FALSE": False, "True": True, "False": False}
NAME = r"(?:[^\W\d]|\.(?!\d))[\w.\u0300-\u036f]*"
BACKTICKED = r"`(?:[^`\\]|\\.)+`"
_PLAIN_NAME = re.compile(NAME)
_UNSPACED = frozenset(["/", "^", ":", "%%", "%/%"])
_ATOM = 99


def number_text(value: float, exact: bool = False) -> str:
    """A number as R prints it: 15 digits, in whichever of fixed and scientific is shorter."""
    if not math.isfinite(value):
        return {"inf": "Inf", "-inf": "-Inf", "nan": "NaN"}[str(value)]
    places = 16 if exact and float(f"{value:.14e}") != value else 14
    mantissa, exponent = f"{value + 0.0:.{places}e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = max(len(mantissa.partition(".")[2]) - int(exponent), 0)
    return min(f"{value + 0.0:.{decimals}f}", f"{mantissa}e{exponent}", key=len)


def quote_name(name: str) -> str:
    """A column's name as a formula must spell it."""
    if _PLAIN_NAME.fullmatch(name) and name not in LOGICALS:
        return name
    return backticked(name)


def backticked(name: str) -> str:
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


class Node:
    """An immutable expression. Two nodes are equal when they read the same."""

    __slots__ = ("_text",)
    _text: str | None
    args: tuple[Node, ...] = ()

    @property
    def text(self) -> str:
        if self._text is None:
            self._text = fold(self, _write)[0]
        return self._text

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Node) and self.text == other.text)

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return self.text


class Name(Node):
    """A column, a parameter or a constant."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name
        self._text = quote_name(name)


class Literal(Node):
    """A number, a string or a logical."""

    __slots__ = ("value",)

    def __init__(self, value: float | str | bool) -> None:
        self.value = value
        if isinstance(value, bool):
            self._text = str(value).upper()
        elif isinstance(value, str):
            self._text = '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
        else:
            self.value = float(value)
            self._text = number_text(self.value, exact=True)


class Call(Node):
    """A function or an operator, among them "(" and "[". Unnamed arguments have the keyword ""."""

    __slots__ = ("args", "function", "keywords")

    def __init__(self, function: str, *args: Node, keywords: Sequence[str] = ()) -> None:
        self.function = function
        self.args = args
        self.keywords = tuple(keywords) or ("",) * len(args)
        self._text = None

    def with_args(self, args: Sequence[Node]) -> Call:
        return Call(self.function, *args, keywords=self.keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        # Flat, because a sum of a thousand terms is deeper than pickle can recurse.
        nodes = list(walk(self))
        place = {id(node): index for index, node in enumerate(nodes)}
        flat = [
            (node.function, [place[id(arg)] for arg in node.args], node.keywords)
            if isinstance(node, Call)
            else node
            for node in nodes
        ]
        return _unflatten, (flat,)


def _unflatten(flat: list[Any]) -> Node:
    nodes: list[Node] = []
    for item in flat:
        if not isinstance(item, Node):
            item = Call(item[0], *(nodes[index] for index in item[1]), keywords=item[2])
        nodes.append(item)
    return nodes[-1]


def is_call(node: Node | None, *functions: str) -> bool:
    return isinstance(node, Call) and node.function in functions


def walk(root: Node, leaf: Callable[[Node], bool] | None = None) -> Iterator[Node]:
    """Each node once, left to right, after its arguments; not below where `leaf` holds."""
    seen: set[int] = set()
    stack = [(root, False)]
    while stack:
        node, opened = stack.pop()
        if id(node) in seen:
            continue
        if opened or not node.args or (leaf is not None and leaf(node)):
            seen.add(id(node))
            yield node
        else:
            stack.append((node, True))
            stack.extend((arg, False) for arg in reversed(node.args))


def fold[T](root: Node, combine: Callable[[Node, list[T]], T]) -> T:
    """Combine a tree from the leaves up, without recursion, freeing each result once used."""
    nodes = list(walk(root))
    last_use = {id(arg): id(node) for node in nodes for arg in node.args}
    results: dict[int, T] = {}
    for node in nodes:
        results[id(node)] = combine(node, [results[id(arg)] for arg in node.args])
        for arg in node.args:
            if last_use[id(arg)] == id(node):
                results.pop(id(arg), None)
    return results[id(root)]


def names_in(root: Node) -> list[str]:
    """The names in an expression, in order of first appearance."""
    if isinstance(root, Name):
        return [root.name]
    return list(dict.fromkeys(node.name for node in walk(root) if isinstance(node, Name)))


def substitute(root: Node, values: Mapping[str, Node]) -> Node:
    """The expression with some of its names replaced."""

    def replace(node: Node, args: list[Node]) -> Node:
        if isinstance(node, Name):
            return values.get(node.name, node)
        return node.with_args(args) if isinstance(node, Call) else node

    return fold(root, replace)


def _write(node: Node, args: list[tuple[str, int]]) -> tuple[str, int]:
    """A node's text and how tightly it binds."""
    if not isinstance(node, Call):
        return node.text, UNARY["-"] if node.text.startswith("-") else _ATOM

    def operand(index: int, least: int) -> str:
        text, power = args[index]
        return text if power >= least else f"({text})"

    function = node.function
    if function == "(":
        return f"({args[0][0]})", _ATOM
    if function == "[":
        return f"{operand(0, _ATOM)}[{args[1][0]}]", _ATOM
    if len(args) == 1 and function in UNARY:
        return function + operand(0, UNARY[function]), UNARY[function]
    if len(args) == 2 and function in BINARY:
        power, gap = BINARY[function], "" if function in _UNSPACED else " "
        left, right = (power + 1, UNARY["-"]) if function == "^" else (power, power + 1)
        return f"{operand(0, left)}{gap}{function}{gap}{operand(1, right)}", power
    pairs = zip(node.keywords, args, strict=True)
    written = (f"{quote_name(key)} = {text}" if key else text for key, (text, _) in pairs)
    return f"{function}({', '.join(written)})", _ATOM
