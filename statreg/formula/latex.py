"""An expression as LaTeX mathematics. Names are data: nothing in one becomes a command."""

import re

from statreg.formula.tree import BINARY, UNARY, Call, Name, Node, fold
from statreg.report.markup import GREEK

_ATOM = 99
_SIGNS = {
    "*": r"\,", "<=": r"\le", ">=": r"\ge", "==": "=", "!=": r"\ne", "&": r"\wedge", "|": r"\vee",
    "%%": r"\bmod", "!": r"\neg ", "%in%": r"\in", "%/%": r"\div",
}  # fmt: skip


def _word(text: str) -> str:
    safe = re.sub(r"[^\w.]", " ", text).replace("_", r"\_").replace(" ", r"\ ")
    if text in GREEK:
        return rf"{{\{text}}}"
    return safe if len(text) == 1 and text.isalpha() else rf"\mathrm{{{safe}}}"


def _leaf(node: Node) -> tuple[str, int]:
    if isinstance(node, Name):
        parts = re.fullmatch(r"([A-Za-z]+)(\d+)", node.name)
        return (f"{_word(parts[1])}_{{{parts[2]}}}" if parts else _word(node.name)), _ATOM
    number = re.fullmatch(r"(-?[\d.]+)(?:e([-+]\d+))?", node.text)
    if number is None:
        return _word(node.text.strip('"')), _ATOM
    power = UNARY["-"] if node.text.startswith("-") else _ATOM
    if number[2] is None:
        return node.text, power
    return rf"{number[1]} \times 10^{{{int(number[2])}}}", min(power, BINARY["*"])


def _write(node: Node, args: list[tuple[str, int]]) -> tuple[str, int]:
    """A node's LaTeX and how tightly it binds."""
    if not isinstance(node, Call):
        return _leaf(node)

    def operand(place: int, least: int) -> str:
        text, power = args[place]
        return text if power >= least else rf"\left({text}\right)"

    texts, sign = [text for text, _ in args], _SIGNS.get(node.function, node.function)
    match node.function, len(args):
        case "/", 2:
            return rf"\frac{{{texts[0]}}}{{{texts[1]}}}", BINARY["^"]
        case "^", 2:
            return f"{{{operand(0, _ATOM)}}}^{{{texts[1]}}}", BINARY["^"]
        case "[", 2:
            return f"{{{texts[0]}}}_{{{texts[1]}}}", _ATOM
        case "sqrt", 1:
            return rf"\sqrt{{{texts[0]}}}", _ATOM
        case "abs", 1:
            return rf"\left|{texts[0]}\right|", _ATOM
        case function, 1 if function in UNARY:
            return sign + operand(0, BINARY["*"]), BINARY["+"]
        case function, 2 if function in BINARY:
            power = BINARY[function]
            right = operand(1, power + (function != "*"))
            sign = r"\cdot" if function == "*" and right.lstrip("{")[0].isdigit() else sign
            return f"{operand(0, power)} {sign} {right}", power
    name = _word({"pmin": "min", "pmax": "max"}.get(node.function, node.function))
    return rf"{name}\left({', '.join(texts)}\right)", _ATOM


def latex(root: Node) -> str:
    return fold(root, _write)[0]
