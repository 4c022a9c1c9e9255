"""Dimensional analysis: the units of a mean's parameters, from those of the data.

A unit is a product of powers, so each rule (terms of a sum agree, `exp` takes a pure number) is a
linear equation in the powers. The equations are solved as they are met, by elimination.
"""

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from statreg.errors import FormulaError, StatregError, suggestion
from statreg.formula.anatomy import MEETINGS
from statreg.formula.derivatives import tidied
from statreg.formula.mean import CONSTANT_NAMES
from statreg.formula.shorthand import own_functions, primitive
from statreg.formula.tree import Call, Literal, Name, Node, fold, is_call


class _Symbol(NamedTuple):
    """A base unit or, if `unknown`, some name's unit; raised to the expression `power`, if any."""

    name: str
    unknown: bool = False
    power: str = ""


Unit = dict[_Symbol, Fraction]

_TOKEN = re.compile(
    r"\s*(?:(?:\^|\*\*)\s*(?:(?P<power>[-+]?\d+(?:\.\d+)?)|\(\s*(?P<ratio>[-+]?\d+(?:/[1-9]\d*)?)\s*\))"
    r"|(?P<mark>[*/()·])|(?P<base>[^\s*/()^·]+))"
)
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_AGREEING = ("+", "-", "==", "!=", "%%", "atan2", *MEETINGS)
_KEEPING = ("+", "-", "%%", "pmin", "pmax", "abs", "floor", "ceiling", "round", "trunc", "[")
_SUMMARIES = ("mean", "median", "min", "max", "sd", "sum", "quantile", "as.numeric")
_LOGARITHMS = ("log", "log2", "log10")


def _times(left: Unit, right: Unit, power: Fraction | int = 1) -> Unit:
    powers = {one: left.get(one, 0) + power * right.get(one, 0) for one in [*left, *right]}
    return {one: Fraction(value) for one, value in powers.items() if value}


def _raised(unit: Unit, power: str) -> Unit:
    def joined(one: _Symbol) -> str:
        return "*".join(sorted(filter(None, [one.power, power])))

    return {one._replace(power=joined(one)): value for one, value in unit.items()}


def read_unit(text: Any) -> Unit:
    """A unit such as "mg/L", "m s^-2", "mol/(L*min)" or "1"."""
    problem = StatregError(f"units= cannot read {text!r:.60}. Write a unit such as 'mg/(L*h^2)'.")
    if not isinstance(text, str):
        raise problem
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda run: "^" + run[0].translate(_RAISED), text.strip())
    text = re.sub(r"(?<=[^\W\d])(-\d+)\b", r"^\1", text)
    # Each level of parentheses is a list of factors, with the sign that the next one will take.
    levels: list[list[Unit]] = [[]]
    signs, place = [1], 0
    while place < len(text):
        token = _TOKEN.match(text, place)
        if token is None or (token.lastgroup in ("power", "ratio") and not levels[-1]):
            raise problem
        place, word = token.end(), token[token.lastgroup or 0]
        if token.lastgroup in ("power", "ratio"):
            levels[-1][-1] = _times({}, levels[-1][-1], Fraction(word))
        elif word == "(":
            levels, signs = [*levels, []], [*signs, 1]
        elif word in "*·/":
            signs[-1] = -1 if word == "/" else 1
        elif word == ")" and len(levels) == 1:
            raise problem
        else:
            factor: Unit = {} if word in (")", "1") else {_Symbol(word): Fraction(1)}
            if word == ")":
                factor, signs = _product(levels.pop()), signs[:-1]
            levels[-1].append(_times({}, factor, signs[-1]))
            signs[-1] = 1
    if len(levels) > 1 or signs[-1] < 0:
        raise problem
    return _product(levels[0])


def _product(factors: Sequence[Unit]) -> Unit:
    found: Unit = {}
    for factor in factors:
        found = _times(found, factor)
    return found


def write_unit(unit: Unit) -> str:
    def factor(one: _Symbol, size: Fraction) -> str:
        power = "*".join(filter(None, [str(size) * (size != 1), one.power]))
        name = f"[{one.name}]" if one.unknown else one.name
        return name + ("" if not power else f"^{power}" if power.isalnum() else f"^({power})")

    above = [factor(one, size) for one, size in unit.items() if size > 0]
    below = [factor(one, -size) for one, size in unit.items() if size < 0]
    under = f"({'*'.join(below)})" if len(below) > 1 else "".join(below)
    return ("*".join(above) or "1") + (f"/{under}" if below else "")


class _Analysis:
    def __init__(
        self, parameters: Sequence[str], given: dict[str, Unit], own: frozenset[str]
    ) -> None:
        self.parameters, self.given, self.own = parameters, given, own
        self.solved: dict[str, Unit] = {}
        self.waiting: list[tuple[Unit, Unit, str]] = []
        self.wishes: list[tuple[Unit, Unit]] = []

    def named(self, name: str) -> Unit:
        pure = name in CONSTANT_NAMES
        return self.given.get(name, {} if pure else {_Symbol(name, True): Fraction(1)})

    def resolved(self, unit: Unit) -> Unit:
        while known := [one for one in unit if one.unknown and one.name in self.solved]:
            one = known[0]
            rest = {other: size for other, size in unit.items() if other != one}
            unit = _times(rest, _raised(self.solved[one.name], one.power), unit[one])
        return unit

    def equate(self, left: Unit, right: Unit, complaint: str = "") -> None:
        """Make two units equal. Without a `complaint` it is only a wish, dropped if it fails."""
        left, right = self.resolved(left), self.resolved(right)
        ratio = _times(left, right, -1)
        if len({one.power for one in ratio}) == 1:
            ratio = _raised({one._replace(power=""): size for one, size in ratio.items()}, "")
        unknown = [one for one in ratio if one.unknown]
        names = [one.name for one in unknown]
        free = [one for one in unknown if not one.power and names.count(one.name) == 1]
        free = [one for one in free if complaint or one.name in self.parameters]
        if free:
            one = max(free, key=lambda one: one.name in self.parameters)
            size = ratio.pop(one)
            self.solved[one.name] = _times({}, ratio, -1 / size)
        elif complaint and unknown:
            self.waiting.append((left, right, complaint))
        elif complaint and ratio:
            sides = [write_unit(one) if one else "no unit" for one in (left, right)]
            raise FormulaError(
                "The units do not agree: "
                + complaint.replace("\0", sides[0], 1).replace("\0", sides[1], 1)
            )

    def _pure(self, node: Call, arg: Node, unit: Unit) -> None:
        self.equate(
            unit,
            {},
            f"in {node.text:.200}, {arg.text:.200} must be a pure number, but has \0. "
            "If a number there carries a unit, name it in env= and in units=.",
        )

    def _agree(self, node: Call, args: Sequence[Node], units: Sequence[Unit]) -> Unit:
        """A bare number takes the unit of what it meets, except for the 1 in a sum like 1 + x."""
        for place, arg in enumerate(args):
            if isinstance(arg, Literal) and not (arg.value == 1 and is_call(node, "+", "-")):
                self.wishes += [(units[1 - place], {})] * (arg.value != 0)
                return units[1 - place]
        complaint = (
            f"in {node.text:.200}, {args[0].text:.200} has \0 but {args[1].text:.200} has \0."
        )
        self.equate(units[0], units[1], complaint)
        return units[0]

    def unit_of(self, node: Node, units: list[Unit]) -> Unit:
        if not isinstance(node, Call):
            return self.named(node.name) if isinstance(node, Name) else {}
        function, args = node.function, node.args
        if function in self.own:
            return self.named(node.text)
        if function in ("*", "/", "%/%"):
            return _times(units[0], units[1], 1 if function == "*" else -1)
        if function in ("sqrt", "cbrt"):
            return _times({}, units[0], Fraction(1, 2 if function == "sqrt" else 3))
        if function == "^":
            return self._power(node, *units)
        if function == "ifelse":
            return self._agree(node, args[1:], units[1:])
        if function in _AGREEING and len(args) == 2:
            if function == "-" and all(is_call(arg, *_LOGARITHMS) for arg in args):
                inner = [
                    self.named(one.name)
                    for arg in args
                    for one in arg.args
                    if isinstance(one, Name)
                ]
                self.wishes[:0] = [(inner[0], inner[1])] if len(inner) == 2 else []
            shared = self._agree(node, args, units)
            return shared if function in _KEEPING else {}
        if function in _KEEPING + _SUMMARIES:
            return units[0]
        if function in _LOGARITHMS:  # By custom, the logarithm of a quantity is that of its value.
            self.wishes.append((units[0], {}))
        elif function not in ("sign", "scale", "%in%", "c", "is.na", "&", "|", "!"):
            for arg, unit in zip(args, units, strict=True):
                self._pure(node, arg, unit)
        return {}

    def _power(self, node: Call, base: Unit, unit: Unit) -> Unit:
        self._pure(node, node.args[1], unit)
        power, size = tidied(node.args[1], lambda _: None), Fraction(1)
        if is_call(power, "-") and len(power.args) == 1:
            power, size = power.args[0], -size
        if is_call(power, "/") and all(isinstance(arg, Literal) for arg in power.args):
            top, bottom = (float(arg.text) for arg in power.args)
            power = Literal(top / bottom) if bottom else power
        if isinstance(power, Literal) and abs(float(power.value)) < 1e6:
            return _times({}, base, size * Fraction(float(power.value)).limit_denominator(1000))
        self.wishes.append((base, {}))
        return _times({}, _raised(base, power.text.replace(" ", "")), size)


def parameter_units(
    response: Node,
    mean: Node,
    parameters: Sequence[str],
    units: Mapping[str, Any],
    known: Sequence[str],
    env: Mapping[str, Any],
) -> dict[str, str]:
    """Each parameter's unit. "[x]" stands for that of a column x whose unit was not given."""
    for name in units:
        if name not in known:
            raise StatregError(
                f"units= names {name!r}, which is not a column.{suggestion(name, known)}"
            )
    own = own_functions(env)
    analysis = _Analysis(parameters, {name: read_unit(text) for name, text in units.items()}, own)
    sides = [fold(primitive(side, own), analysis.unit_of) for side in (response, mean)]
    analysis.equate(sides[0], sides[1], f"{response.text} has \0 but the mean has \0.")
    for wish in [None, *analysis.wishes]:
        if wish is not None:
            analysis.equate(*wish)
        waiting, analysis.waiting = analysis.waiting, []
        for equation in waiting:
            analysis.equate(*equation)
    found = {name: analysis.resolved(analysis.named(name)) for name in parameters}
    return {
        name: "undetermined"
        if any(one.unknown and one.name not in set(known) - set(parameters) for one in unit)
        else write_unit(unit)
        for name, unit in found.items()
    }
