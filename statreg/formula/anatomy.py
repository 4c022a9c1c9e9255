"""The parts of a mean function that a search must know: its terms, poles, waves and breaks."""

import functools

from statreg.formula.derivatives import build, derivative
from statreg.formula.mean import MeanFunction
from statreg.formula.operands import factors, summands
from statreg.formula.tree import Name, Node, is_call, names_in, walk

WAVES = ("sin", "cos", "tan")
MEETINGS = ("<", ">", "<=", ">=", "pmin", "pmax")


class Anatomy:
    """What can be read off a mean function without data. `varying` inputs are not constants."""

    def __init__(self, function: MeanFunction, varying: frozenset[str]) -> None:
        self.function = function
        self.nodes = list(dict.fromkeys(walk(function.expression)))
        self.holds: dict[Node, frozenset[str]] = {}
        self.varies: dict[Node, bool] = {}
        for node in walk(function.expression):
            name = node.name if isinstance(node, Name) else None
            own = frozenset([name] if name and name in function.parameters else [])
            self.holds[node] = own.union(*(self.holds[arg] for arg in node.args))
            self.varies[node] = name in varying or any(self.varies[arg] for arg in node.args)

    def is_live(self, node: Node) -> bool:
        """Whether a part changes both with the parameters and from row to row."""
        return bool(self.holds[node]) and self.varies[node]

    @functools.cached_property
    def denominators(self) -> tuple[Node, ...]:
        """What must keep one sign over the data if the curve is to have no pole there."""
        found = [node.args[1] for node in self.nodes if is_call(node, "/")]
        powers = (node.args for node in self.nodes if is_call(node, "^"))
        found += [base for base, power in powers if power.text.startswith("-")]
        parts = (part for node in found for part, _ in factors(node) if part in self.holds)
        bases = (part.args[0] if is_call(part, "^") else part for part in parts)
        return tuple(dict.fromkeys(part for part in bases if self.is_live(part)))

    @functools.cached_property
    def angles(self) -> tuple[Node, ...]:
        """The arguments of the waves."""
        waves = (node.args[0] for node in self.nodes if is_call(node, *WAVES))
        return tuple(dict.fromkeys(angle for angle in waves if self.is_live(angle)))

    @functools.cached_property
    def phases(self) -> dict[str, Node]:
        """The parameters that only shift a wave, each with the angle's derivative in it."""
        found = {}
        for angle in self.angles:
            for name in sorted(self.holds[angle]):
                slope = derivative(angle, name)
                inside = [Name(one) for one in names_in(slope)]
                if Name(name) not in inside and not any(self.varies[one] for one in inside):
                    found[name] = slope
        return found

    @functools.cached_property
    def locations(self) -> frozenset[str]:
        """The parameters that are subtracted from data or compared with them."""
        pairs = (node.args for node in self.nodes if is_call(node, "-", *MEETINGS))
        return frozenset(
            one.text
            for args in pairs
            for one, other in zip(args, args[::-1], strict=True)
            if isinstance(one, Name) and self.varies[other] and not self.holds[other]
        )

    @functools.cached_property
    def differences(self) -> tuple[Node, ...]:
        """Differences of parameters, which the formula's author probably expects to be positive."""
        pairs = (node for node in self.nodes if is_call(node, "-") and len(node.args) == 2)
        return tuple(
            node for node in pairs if not self.varies[node] and all(map(self.holds.get, node.args))
        )

    @functools.cached_property
    def components(self) -> list[tuple[int, ...]]:
        """For each term of each sum, the places of its nonlinear parameters."""
        function = self.function
        terms = [function.expression, *(node for node in self.nodes if is_call(node, "+", "-"))]
        found = (
            tuple(
                function.parameters.index(name)
                for name in function.parameters_in(term)
                if name not in function.linear
            )
            for term in dict.fromkeys(term for node in terms for term, _ in summands(node))
        )
        return [one for one in dict.fromkeys(found) if one]

    @functools.cached_property
    def gaps(self) -> dict[Node, Node]:
        """Each call with a kink or a jump, and what changes sign there."""
        found: dict[Node, Node] = {}
        for node in filter(self.is_live, self.nodes):
            if is_call(node, *MEETINGS):
                found[node] = build("-", *node.args)
            elif is_call(node, "abs", "sign"):
                found[node] = node.args[0]
        return found


@functools.lru_cache(maxsize=64)
def anatomy_of(function: MeanFunction, varying: frozenset[str]) -> Anatomy:
    return Anatomy(function, varying)
