"""From text to a tree, under R's precedences."""

import functools
import re
from typing import NamedTuple, NoReturn

from statreg.errors import FormulaError
from statreg.formula.tree import (
    BACKTICKED,
    BINARY,
    LOGICALS,
    NAME,
    UNARY,
    Call,
    Literal,
    Name,
    Node,
)

MOST_NESTING = 100
MOST_CHARACTERS = 500_000

_TOKEN = re.compile(
    rf"""(?P<space>\s+|\#[^\n]*)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?)
    |(?P<name>(?:[a-zA-Z]+::)?{NAME})
    |(?P<backticked>{BACKTICKED})
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>\*\*|[<>=!]=|\|\||&&|%in%|%/%|%%|[-+*/^:~|&!<>=(),\[\]])""",
    re.VERBOSE | re.DOTALL,
)
_HINTS = {
    "$": "Name the column alone, and pass its data frame as the data.",
    "%": "The operators with % are %%, %/% and %in%.",
    "=": "A formula uses ~ between its sides, and == to compare.",
    "\u2212": "Type a plain minus sign.",
    "\u2013": "Type a plain minus sign.",
    **dict.fromkeys("\"'`", "This quote is never closed."),
    **dict.fromkeys("\u201c\u201d\u2018\u2019", "Type plain quotes."),
}


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


def parse(text: str) -> Node:
    """The tree of a formula or an expression."""
    if not isinstance(text, str):
        raise FormulaError(
            f"A formula is text such as 'y ~ x', not a {type(text).__name__}. "
            "It comes first, and the data second."
        )
    if len(text) > MOST_CHARACTERS:
        raise FormulaError(f"The formula is longer than {MOST_CHARACTERS:,} characters.")
    return _parse(text)


@functools.lru_cache(maxsize=512)
def _parse(text: str) -> Node:
    parser = _Parser(text)
    tree = parser.expression(0)
    if parser.token.kind != "end":
        parser.unexpected()
    return tree


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = self._split()
        self.place = 0
        self.depth = 0

    def _split(self) -> list[_Token]:
        tokens, start = [], 0
        while start < len(self.text):
            match = _TOKEN.match(self.text, start)
            if match is None:
                found = self.text[start]
                self.fail(f"Unexpected {found!r}. {_HINTS.get(found, '')}".strip(), start)
            if match.lastgroup != "space":
                spelt = "^" if match.group() == "**" else match.group()
                tokens.append(_Token(str(match.lastgroup), spelt, start))
            start = match.end()
        return [*tokens, _Token("end", "", start)]

    @property
    def token(self) -> _Token:
        return self.tokens[self.place]

    def fail(self, problem: str, start: int) -> NoReturn:
        first = max(start - 50, 0)
        shown = re.sub(r"\s", " ", self.text[first : start + 25])
        raise FormulaError(
            f"The formula cannot be read at character {start + 1}. {problem}\n"
            f"  {shown}\n  {' ' * (start - first)}^"
        )

    def unexpected(self, wanted: str = "") -> NoReturn:
        kind, text, start = self.token
        if kind == "end":
            self.fail(f"It ends where {wanted or 'more'} should follow.", start)
        hint = _HINTS.get(text, f"Expected {wanted}." if wanted else "")
        if kind in ("name", "number") and self.tokens[self.place - 1].kind in ("name", "number"):
            hint = "An operator is missing, or a name needs backticks, as in `my var`."
        if text in ("and", "or") or self.tokens[self.place - 1].text == "not":
            hint = "Write & for and, | for or, and ! for not."
        self.fail(f"Unexpected {text[:30]!r}. {hint}".strip(), start)

    def accept(self, symbol: str) -> bool:
        found = self.token.kind == "symbol" and self.token.text == symbol
        self.place += found
        return found

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            self.unexpected(repr(symbol))

    def nested(self, least: int = 0) -> Node:
        self.depth += 1
        if self.depth > MOST_NESTING:
            self.fail(f"It is nested more than {MOST_NESTING} deep.", self.token.start)
        node = self.expression(least)
        self.depth -= 1
        return node

    def expression(self, least: int) -> Node:
        left, compared = self.operand(), False
        while self.token.kind == "symbol" and BINARY.get(self.token.text, -1) >= least:
            operator, power = self.token.text, BINARY[self.token.text]
            if compared and power == BINARY["<"]:
                self.fail("Comparisons do not chain: write a < x & x < b.", self.token.start)
            compared = power == BINARY["<"]
            self.place += 1
            right = self.nested(power) if operator == "^" else self.expression(power + 1)
            left = Call(operator, left, right)
        return left

    def operand(self) -> Node:
        kind, text, _ = self.token
        if kind == "end" or (kind == "symbol" and text not in UNARY and text not in "(["):
            self.unexpected("a term")
        self.place += 1
        if kind == "number":
            return Literal(float(text.rstrip("L")))
        if kind == "string":
            return Literal(_unquote(text))
        if kind == "symbol":
            if text in UNARY:
                return Call(text, self.nested(UNARY[text] + 1))
            if text == "[":
                return self.call("c", "]")
            inner = self.nested()
            self.expect(")")
            return Call("(", inner)
        if kind == "name" and text in LOGICALS:
            return Literal(LOGICALS[text])
        if kind == "name" and self.accept("("):
            return self.call(text, ")")
        name = Name(text if kind == "name" else _unquote(text))
        if not self.accept("["):
            return name
        index = self.nested()
        self.expect("]")
        return Call("[", name, index)

    def call(self, function: str, closer: str) -> Node:
        args: list[Node] = []
        keywords: list[str] = []
        while not self.accept(closer):
            if args and not self.accept(","):
                self.unexpected(f"',' or {closer!r}")
            named = self.token.kind == "name" and self.tokens[self.place + 1].text == "="
            if named and self.token.text in keywords:
                self.fail(f"{self.token.text}= is given twice.", self.token.start)
            keywords.append(self.token.text if named else "")
            self.place += 2 * named
            args.append(self.nested())
        return Call(function, *args, keywords=keywords)


def _unquote(text: str) -> str:
    return re.sub(r"\\([\\`'\"])", r"\1", text[1:-1])
