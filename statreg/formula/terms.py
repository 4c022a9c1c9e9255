"""R's algebra of terms: what + - * : / ^ %in% . 0 and 1 mean on the right of a formula."""

import functools
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from statreg.errors import FormulaError, suggestion
from statreg.formula.parser import parse
from statreg.formula.tree import BINARY, Call, Literal, Name, Node, is_call, names_in, substitute

MOST_COLUMNS = 20_000
_MOST_PRODUCTS = 3_000_000
_OPERATORS = ("+", "-", "*", ":", "/", "^", "%in%")

Term = tuple[Node, ...]


def term_label(term: Term) -> str:
    return ":".join(variable.text for variable in term)


@dataclass(frozen=True, eq=False)
class Terms:
    """A formula, expanded. Each term is a product of variables, in R's order.

    `mean` is the expression inside `nl()`; `random` holds the `x | g` nodes; `removed` holds
    variables that are named but in no term, whose missing values drop rows all the same, as in R.
    """

    response: Node | None
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[Node, ...] = ()
    random: tuple[Call, ...] = ()
    mean: Node | None = None
    removed: tuple[Node, ...] = ()
    cautions: tuple[str, ...] = ()

    @functools.cached_property
    def variables(self) -> tuple[Node, ...]:
        return tuple(dict.fromkeys(variable for term in self.terms for variable in term))

    @functools.cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(term_label(term) for term in self.terms)

    @functools.cached_property
    def right_side(self) -> str:
        if self.mean is not None:
            return f"nl({self.mean.text})"
        parts = [":".join(map(_operand_text, term)) for term in self.terms]
        parts += [f"({bar.text})" for bar in self.random]
        parts += [f"offset({offset.text})" for offset in self.offsets]
        if not parts:
            return "1" if self.intercept else "0"
        return " + ".join(parts) + ("" if self.intercept else " - 1")

    @property
    def text(self) -> str:
        """The formula with its terms written out."""
        return f"{self.response.text if self.response else ''} ~ {self.right_side}".strip()

    def with_terms(self, terms: Iterable[Term]) -> Terms:
        """The same formula with other terms, sorted by degree."""
        return replace(self, terms=tuple(sorted(terms, key=len)), removed=(), cautions=())


def _operand_text(variable: Node) -> str:
    return f"({variable.text})" if is_call(variable, *BINARY, "!") else variable.text


def sides(formula: str) -> tuple[Node | None, Node]:
    """The response, if there is one, and the right side."""
    tree = parse(formula)
    if not is_call(tree, "~"):
        raise FormulaError(f"The formula {formula!r:.80} has no '~'. Write it as 'y ~ x'.")
    if is_call(tree.args[0], "~"):
        raise FormulaError("A formula has only one '~'.")
    return (tree.args[0] if len(tree.args) == 2 else None), tree.args[-1]


def read_terms(formula: str, columns: Sequence[str] = ()) -> Terms:
    """Expand a formula. `columns` are what "." stands for."""
    sides(formula)
    return _read_terms(formula, tuple(columns) if "." in formula else ())


@functools.lru_cache(maxsize=256)
def _read_terms(formula: str, columns: tuple[str, ...]) -> Terms:
    return _expand(*sides(formula), columns)


def update_terms(old: Terms, formula: str) -> Terms:
    """Apply a formula in which "." stands for the same side of `old`."""
    response, right = sides(formula)
    if response is None:
        response = old.response
    elif old.response is not None:
        response = substitute(response, {".": old.response})
    elif response == Name("."):
        response = None
    inside_nl = old.mean is not None and is_call(right, "nl")
    previous = old.mean if inside_nl and old.mean is not None else parse(old.right_side)
    new = _expand(response, substitute(right, {".": previous}), (), updating=True)
    labels = [variable.text for variable in old.variables]
    idle = [
        f"{one.text} is not in the model, so it cannot be removed."
        + suggestion(one.text, labels, 0.3)
        for one in new.removed
        if one not in old.variables and one in _subtracted(right)
    ]
    return replace(new, cautions=(*new.cautions, *idle))


def _subtracted(right: Node) -> list[Node]:
    """What a sum takes away."""
    found: list[Node] = []
    while is_call(right, "+", "-") and len(right.args) == 2:
        found += right.args[1:] if is_call(right, "-") else []
        right = right.args[0]
    return found


def _expand(
    response: Node | None, right: Node, columns: tuple[str, ...], updating: bool = False
) -> Terms:
    if is_call(right, "nl"):
        if len(right.args) != 1:
            raise FormulaError("nl() takes one expression, as in y ~ nl(a*x/(v + x)).")
        return Terms(response, (), False, mean=right.args[0])
    taken = set(names_in(response)) if response else set()
    algebra = _Algebra([Name(column) for column in columns if column not in taken])
    masks = sorted(algebra.expand(right), key=int.bit_count)
    variables = list(algebra.bits)
    terms, offsets, random = [], [], []
    for mask in masks:
        term = tuple(variables[place] for place in _places(mask))
        special = next((one for one in term if is_call(one, "offset", "|", "||")), None)
        if isinstance(special, Call):
            if len(term) > 1:
                if updating and algebra.bits[special] in masks:
                    continue  # .^2 crosses the ordinary terms, and keeps the others as they are.
                raise FormulaError(f"{special.text} cannot be part of an interaction.")
            if special.function != "offset":
                random.append(special)
            elif len(special.args) == 1:
                offsets.append(special.args[0])
            else:
                raise FormulaError(f"offset() takes one argument, unlike {special.text}.")
        elif term == (response,):
            algebra.cautions.append(f"The response {term[0].text} was dropped from the right side.")
        else:
            terms.append(term)
    used = functools.reduce(operator.or_, masks, 0)
    removed = tuple(
        variable
        for variable, bit in algebra.bits.items()
        if not used & bit and not is_call(variable, "offset", "|", "||")
    )
    return Terms(
        response, tuple(terms), algebra.intercept, tuple(offsets), tuple(random),
        removed=removed, cautions=tuple(algebra.cautions),
    )  # fmt: skip


def _places(mask: int) -> Iterable[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


class _Algebra:
    """Terms as bit masks over the variables, in dictionaries that serve as ordered sets."""

    def __init__(self, dot: list[Name]) -> None:
        self.dot = dot
        self.bits: dict[Node, int] = {}
        self.intercept = True
        self.cautions: list[str] = []
        self.products = 0

    def expand(self, node: Node, adding: bool = True) -> dict[int, None]:
        chain = []  # A long sum leans left, too deep to recurse on.
        while isinstance(node, Call) and node.function in _OPERATORS and len(node.args) == 2:
            chain.append(node)
            node = node.args[0]
        terms = self._operand(node, adding)
        for link in reversed(chain):
            terms = self._combine(link, terms, adding)
            self._check_size(len(terms), link)
        return terms

    def _operand(self, node: Node, adding: bool) -> dict[int, None]:
        if is_call(node, "(", "+"):
            return self.expand(node.args[0], adding)
        if is_call(node, "-"):
            self.expand(node.args[0], not adding)
            return {}
        if is_call(node, "nl"):
            raise FormulaError("nl() must be the whole right side: put the other terms inside it.")
        if is_call(node, "Error"):
            raise FormulaError("For Error(block/plot) use lmer() with the term (1 | block/plot).")
        if isinstance(node, Literal):
            if isinstance(node.value, str) or node.value not in (0, 1):
                raise FormulaError(
                    f"{node.text} is not a term. Arithmetic goes inside I(), as in I(2*x), "
                    "and an unusual column name in backticks, as in `my var`."
                )
            self.intercept = adding == (node.value == 1)
            return {}
        variables = self.dot if node == Name(".") else [node]
        self._check_size(len(variables), node)
        return {self.bits.setdefault(one, 1 << len(self.bits)): None for one in variables}

    def _combine(self, link: Call, left: dict[int, None], adding: bool) -> dict[int, None]:
        if link.function == "^":
            return self._power(link, left)
        right = self.expand(link.args[1], adding != (link.function == "-"))
        if link.function not in "+-":
            self._check_arithmetic(link, left, right)
        match link.function:
            case "+":
                left.update(right)
            case "-":
                for term in right:
                    left.pop(term, None)
            case ":":
                return self._cross(left, right, link)
            case "*" | "/" if not left:
                pass
            case "*":
                return left | right | self._cross(left, right, link)
            case "%in%":
                return self._cross(left, [functools.reduce(operator.or_, right, 0)], link)
            case _:
                return left | self._cross([functools.reduce(operator.or_, left, 0)], right, link)
        return left

    def _check_arithmetic(self, link: Call, left: dict[int, None], right: dict[int, None]) -> None:
        """Warn of 1/x and x*x, which mean something in a formula, but seldom what was meant."""
        if isinstance(link.args[0], Literal):
            meaning = "adds no term"
        elif len(left) == 1 and left == right:
            meaning = f"is just {link.args[0].text}"
        else:
            return
        arithmetic = Call(link.function if link.function == "/" else "*", *link.args)
        self.cautions.append(
            f"{link.text} {meaning} in a formula, where {link.function} crosses terms. "
            f"For arithmetic write I({arithmetic.text})."
        )

    def _power(self, link: Call, base: dict[int, None]) -> dict[int, None]:
        power = link.args[1].value if isinstance(link.args[1], Literal) else None
        if not isinstance(power, float) or power < 1 or not power.is_integer():
            raise FormulaError(
                f"In a formula ^ crosses terms, and takes a whole number. For the arithmetic "
                f"power write I({link.text})."
            )
        if len(base) == 1 and power > 1:
            self.cautions.append(
                f"{link.text} is just {link.args[0].text} in a formula, where ^ crosses terms. "
                f"For the arithmetic power write I({link.text})."
            )
        terms = base
        for _ in range(min(int(power) - 1, len(base))):
            terms = self._cross(base, terms, link)
        return terms

    def _cross(self, left: Iterable[int], right: Iterable[int], link: Call) -> dict[int, None]:
        crossed: dict[int, None] = {}
        others = list(right)
        for term in left:
            crossed.update((term | other, None) for other in others)
            self.products += len(others)
            self._check_size(len(crossed), link)
        return crossed

    def _check_size(self, count: int, node: Node) -> None:
        if count > MOST_COLUMNS or self.products > _MOST_PRODUCTS:
            raise FormulaError(
                f"{node.text:.200} expands to too many terms: a model has at most "
                f"{MOST_COLUMNS:,} columns."
            )
