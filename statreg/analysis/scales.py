"""The way back from a linear predictor to the response, through a link or a transformation."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from statreg.fit.base import Fit
from statreg.formula.derivatives import derivative
from statreg.formula.evaluate import Scope
from statreg.formula.memory import Memory
from statreg.formula.parser import parse
from statreg.formula.program import Program
from statreg.formula.shorthand import own_functions, primitive
from statreg.formula.tree import Call, Literal, Name, Node, is_call, substitute, walk
from statreg.formula.values import as_numbers, is_column
from statreg.frame.columns import columns_in
from statreg.numerics.arrays import Array

# For a function and the place of the response among its arguments, the inverse in u. The other
# argument is c. Limits beyond the function's range go to the edge of the response's.
_INVERSES = {
    ("log", 0): "exp(u)", ("log2", 0): "2^u", ("log10", 0): "10^u", ("log1p", 0): "expm1(u)",
    ("exp", 0): "log(pmax(u, 0))", ("sqrt", 0): "pmax(u, 0)^2", ("cbrt", 0): "u^3",
    ("qlogis", 0): "plogis(u)", ("qnorm", 0): "pnorm(u)", ("asinh", 0): "sinh(u)",
    ("atanh", 0): "tanh(u)", ("asin", 0): f"sin(pmin(u, {math.pi / 2}))",
    ("+", 0): "u - c", ("+", 1): "u - c", ("-", 0): "u + c", ("-", 1): "c - u",
    ("*", 0): "u/c", ("*", 1): "u/c", ("/", 0): "u*c", ("/", 1): "1/pmax(u/c, 0)",
    ("^", 0): "pmax(u, 0)^(1/c)",
}  # fmt: skip
_ARITHMETIC = ("+", "-", "*", "/")


@dataclass(frozen=True, eq=False)
class Scale:
    """A linear predictor's scale: a `link`, then a transformation of the response to `undo`.

    Where the way back is a multiple of exp(`rate` * eta), differences come back as ratios.
    """

    name: str
    link: Any = None
    undo: Program | None = None
    rate: float | None = None
    ratio: str = "ratios"

    def back(self, eta: Array) -> tuple[Array, Array]:
        """The values on the response's scale, and their slopes in eta."""
        value, slope = eta, np.ones_like(eta)
        if self.link is not None:
            value, slope = self.link.inverse(eta), self.link.slope(eta)
        if self.undo is not None:
            value, outer = self.undo([value])
            slope = slope * outer
        return value, slope

    def limits(self, eta: Array, limits: Array) -> Array:
        """Limits around eta, taken back. Under a power link they stop at zero, where it turns."""
        if hasattr(self.link, "power"):
            limits = np.where(limits * eta[:, None] < 0, 0.0 * eta[:, None], limits)
        return np.sort(self.back(limits)[0])


def scale_of(fit: Fit) -> Scale | None:
    """The scale of a fit's mean; None if it is the response's own, or has no known way back."""
    link = getattr(fit, "link", None)
    link = None if link is None or link.name == "identity" else link
    inverse, rate = _inverse_of_response(fit)
    undo = None if inverse is None else Program([inverse, derivative(inverse, "u")], ["u"])
    response = fit.request.terms.response
    assert response is not None
    if link is None:
        return None if undo is None else Scale(response.text, None, undo, rate)
    if undo is not None:
        return Scale(f"{link.name}({response.text})", link, undo)
    rate = 1.0 if link.name in ("log", "logit") else None
    return Scale(link.name, link, None, rate, "odds ratios" if link.name == "logit" else "ratios")


def _inverse_of_response(fit: Fit) -> tuple[Node | None, float | None]:
    """Peel functions off the response while each can be undone on the data; and the log's rate."""
    request, frame = fit.request, fit.rows.in_memory()
    assert request.terms.response is not None
    own = own_functions(request.env)
    node, scope = primitive(request.terms.response, own), Scope(frame.table, request.env, Memory())

    def values(part: Node) -> Any:
        found = scope.evaluate(part)
        return as_numbers(found)[frame.positions].squeeze() if is_column(found) else found

    inverse: Node = Name("u")
    logs, bends, rate = False, False, 1.0
    while isinstance(node, Call) and node.function not in own:
        peeled = _peel(node, values, functools.partial(columns_in, request=request))
        if peeled is None:
            break
        inner, step = peeled
        undone = Program([step], ["u"])([values(node)])[0]
        if not np.allclose(undone, values(inner), 1e-6, 1e-9 * np.abs(values(inner)).max()):
            break
        proportional = node.function == "*" or (node.function == "/" and inner is node.args[0])
        if node.function in ("log", "log2", "log10") and not bends:
            logs, rate = True, rate * math.log(float(Program([step], ["u"])([np.float64(1)])[0]))
        elif proportional and not logs:
            rate *= float(Program([step], ["u"])([np.float64(1)])[0])
        elif not proportional:
            logs = False
        bends |= not proportional
        inverse, node = substitute(step, {"u": inverse}), inner
    # A response that is only rescaled, as I(y/1000) is, stays in the units that were asked for.
    plain = all(is_call(part, *_ARITHMETIC) or not part.args for part in walk(inverse))
    if plain and not is_call(request.terms.response, "scale"):
        return None, None
    return inverse, rate if logs else None


def _peel(
    node: Call, values: Callable[[Node], Any], columns: Callable[[list[Node | None]], list[str]]
) -> tuple[Node, Node] | None:
    """The argument that holds the response, and the expression in u that recovers it."""
    places = [place for place, arg in enumerate(node.args) if columns([arg])]
    if len(places) != 1:
        return None
    inner = node.args[places[0]]
    if node.function == "scale":
        outer, raw = values(node), values(inner)
        slope = float(np.ptp(raw) / np.ptp(outer))
        shift = float(np.mean(raw - slope * outer))
        return inner, Call("+", Call("*", Name("u"), Literal(slope)), Literal(shift))
    if node.function == "-" and len(node.args) == 1:
        return inner, Call("-", Name("u"))
    if (node.function, places[0]) not in _INVERSES:
        return None
    others = {"c": Literal(float(values(node.args[1 - places[0]])))} if node.args[1:] else {}
    return inner, substitute(primitive(parse(_INVERSES[node.function, places[0]])), others)
