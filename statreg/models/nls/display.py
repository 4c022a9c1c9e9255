"""A curve as mathematics: its fitted equation and its partial derivatives."""

import html
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from statreg.formula.derivatives import polished, tidied
from statreg.formula.latex import latex
from statreg.formula.mean import MeanFunction
from statreg.formula.shorthand import own_functions, primitive
from statreg.formula.tree import Call, Literal, Name, Node
from statreg.frame.request import Request
from statreg.models.nls.options import Setup
from statreg.numerics.arrays import Array
from statreg.report.document import Section, Table, Text
from statreg.report.report import Report, Reported


def _typeset(source: str) -> str:
    return f'<div class="statreg-equation">$${html.escape(source, quote=False)}$$</div>'


@dataclass(frozen=True, eq=False, repr=False)
class Equation:
    """The fitted mean, to four digits. Parameters by group keep their names."""

    request: Request
    setup: Setup
    coef: Array

    def _sides(self) -> tuple[Node, Node]:
        estimates = dict(zip(self.setup.curve.names, self.coef.tolist(), strict=True))
        values = self.setup.fixed | estimates

        def estimate(node: Node) -> Node | None:
            if not (isinstance(node, Name) and node.name in values):
                return None
            value = values[node.name]
            size = Literal(float(f"{abs(value):.4g}") if abs(value) < 1e3 else round(abs(value), 1))
            return Call("-", size) if value < 0 else size

        terms, own = self.request.terms, own_functions(self.request.env)
        assert terms.mean is not None and terms.response is not None
        return primitive(terms.response, own), tidied(primitive(terms.mean, own), estimate, False)

    def __repr__(self) -> str:
        return " = ".join(side.text for side in self._sides())

    def to_latex(self) -> str:
        """The equation, to go between dollar signs."""
        return " = ".join(map(latex, self._sides()))

    def to_html(self) -> str:
        return _typeset(self.to_latex())

    def _repr_latex_(self) -> str:
        return f"$${self.to_latex()}$$"


@dataclass(frozen=True, eq=False, repr=False)
class Derivatives(Reported):
    """A mean's partial derivatives. It is linear in a parameter that its derivative lacks."""

    function: MeanFunction

    @property
    def _nodes(self) -> dict[str, Node]:
        pairs = zip(self.function.parameters, self.function.derivatives, strict=True)
        return {name: polished(self.function.readable(slope)) for name, slope in pairs}

    @property
    def table(self) -> pd.DataFrame:
        """Each parameter's `derivative`, as a formula, and whether the mean is `linear` in it."""
        nodes = self._nodes
        texts = [node.text for node in nodes.values()]
        linear = [self.function.is_linear(name) for name in nodes]
        return pd.DataFrame({"derivative": texts, "linear": linear}, list(nodes))

    def document(self) -> tuple[str, Sequence[Section]]:
        function = self.function
        lines = [f"df/d{name} = {node.text}" for name, node in self._nodes.items()]
        return f"f = {function.readable(function.expression).text}", [
            Text("Partial derivatives", lines),
            Text("", [self._verdict()]),
        ]

    def _verdict(self) -> str:
        names = self.function.parameters
        linear = [name for name in names if self.function.is_linear(name)]
        others = [name for name in names if name not in linear]
        listed = [", ".join(some) or "none" for some in (linear, others)]
        return f"Linear in: {listed[0]}. Nonlinear in: {listed[1]}."

    def _repr_html_(self) -> str:
        mean = self.function.readable(self.function.expression)
        lines = [f"f = {latex(mean)}"] + [
            rf"\frac{{\partial f}}{{\partial {latex(Name(name))}}} = {latex(node)}"
            for name, node in self._nodes.items()
        ]
        verdict = Report("", [Text("", [self._verdict()])], {})
        return "".join(map(_typeset, lines)) + verdict.to_html()


class TypesetReport(Report):
    """A summary with more sections after its coefficients, and its equation in a notebook."""

    def __init__(
        self, report: Report, sections: Sequence[Section], equation: Equation, residuals: str | None
    ) -> None:
        self.__dict__.update(report.__dict__)
        self._equation = equation
        if sections:
            title, old = report.document()
            old = [
                one._replace(title=residuals) if residuals and one.title == "Residuals" else one
                for one in old
            ]
            at = next(at for at, one in enumerate(old) if isinstance(one, Table) and one.stars) + 1
            self._document = title, [*old[:at], *sections, *old[at:]]

    def _repr_html_(self) -> str:
        return self.to_html() + self._equation.to_html()
