"""Expressions in a fit's coefficients, which may be written under their printed names."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from statreg.errors import FormulaError, StatregError, listing, suggestion
from statreg.formula.derivatives import derivative
from statreg.formula.evaluate import CONSTANTS
from statreg.formula.parser import parse
from statreg.formula.program import Program
from statreg.formula.shorthand import own_functions, primitive
from statreg.formula.tree import (
    BACKTICKED,
    Literal,
    Node,
    backticked,
    is_call,
    names_in,
    substitute,
    walk,
)
from statreg.frame.design import INTERCEPT
from statreg.numerics.arrays import Array

_NUMBER_BEFORE_NAME = re.compile(r"((?<![\w.])[\d.]+(?:[eE][-+]?\d+)?)\s+(?=`)")


def _squeezed(text: str) -> str:
    return "".join(text.split())


def with_backticks(text: str, names: Sequence[str]) -> str:
    """The text with each coefficient's name in backticks, so that `factor(cyl)6` is one name.

    The longest name wins, and spaces around its punctuation do not matter.
    """
    meanings = {"Intercept": INTERCEPT} if INTERCEPT in names else {}
    meanings |= {name: name for name in names}
    flat = _squeezed(text)
    present = sorted((one for one in meanings if _squeezed(one) in flat), key=len, reverse=True)
    loosely = {_squeezed(one): meanings[one] for one in present}
    patterns = [r"\s*".join(map(re.escape, re.findall(r"[\w.]+|\S", one))) for one in present]
    pattern = "|".join([*(rf"(?<![\w.]){one}(?![\w.(])" for one in patterns), BACKTICKED])

    def quoted(match: re.Match[str]) -> str:
        name = meanings.get(match.group(), loosely.get(_squeezed(match.group())))
        return match.group() if name is None else backticked(name)

    return _NUMBER_BEFORE_NAME.sub(r"\1*", re.sub(pattern, quoted, text))


def split_outside(text: str, marks: str) -> list[str]:
    """Split at the marks that are in neither brackets nor backticks."""
    pieces, depth = [""], 0
    for token in re.findall(rf"{BACKTICKED}|==|.", text, re.DOTALL):
        depth += (token in "([") - (token in ")]")
        if depth == 0 and token[0] in marks:
            pieces.append("")
        else:
            pieces[-1] += token
    return pieces


class Expression:
    """A function of the coefficients. `places` are those of the coefficients that it reads."""

    def __init__(self, node: Node, names: Sequence[str], env: Mapping[str, Any]) -> None:
        place_of = {name: place for place, name in enumerate(names)}
        constants: dict[str, Node] = {}
        for name in names_in(node):
            if name not in place_of:
                value = env.get(name, CONSTANTS.get(name))
                if not isinstance(value, int | float | np.number):
                    raise FormulaError(
                        f"The fit has no coefficient {name!r}.{suggestion(name, names)} "
                        f"Its coefficients are: {listing(names, 12)}."
                    )
                constants[name] = Literal(float(value))
        node = primitive(substitute(node, constants), own_functions(env))
        used = names_in(node)
        if not used:
            raise FormulaError(f"{node.text:.100} holds none of the fit's coefficients.")
        slopes = [derivative(node, name) for name in used]
        self.places = [place_of[name] for name in used]
        self.is_linear = not any(map(names_in, slopes)) and not any(
            names_in(part) for part in walk(node) if not is_call(part, *"+-*/^") and part.args
        )
        self._program = Program([node, *slopes], used, {f: env[f] for f in own_functions(env)})

    @staticmethod
    def read(text: str, names: Sequence[str], env: Mapping[str, Any]) -> Expression:
        try:
            node = parse(with_backticks(text, names))
        except FormulaError as error:
            raise FormulaError(f"{error}\nThe coefficients are: {listing(names, 12)}.") from None
        return Expression(node, names, env)

    def __call__(self, coefficients: Array) -> Any:
        """The value at a vector of coefficients, or at each row of a matrix of them."""
        return self._program(list(coefficients.T[self.places]))[0]

    def gradient(self, coefficients: Array) -> Array:
        found = np.zeros(len(coefficients))
        found[self.places] = self._program(list(coefficients[self.places]))[1:]
        return found


def read_expressions(
    given: Any, names: Sequence[str], env: Mapping[str, Any]
) -> dict[str, Expression]:
    """One expression, a list of them, or a dict of them by label."""
    texts = [given] if isinstance(given, str) else given
    if isinstance(texts, list | tuple):
        texts = {str(text): text for text in texts}
    if not (texts and isinstance(texts, Mapping)) or {type(one) for one in texts.values()} != {str}:
        raise StatregError(
            "Give an expression in the coefficients, such as 'a/b', or a list or dict of them."
        )
    return {label: Expression.read(text, names, env) for label, text in texts.items()}
