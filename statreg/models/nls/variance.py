"""Errors whose standard deviation is sigma times g, with g fitted by maximum likelihood."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statreg.errors import DataError, FormulaError, suggestion
from statreg.formula.parser import parse
from statreg.formula.tree import Call, Name, Node, names_in
from statreg.frame.curve import Curve
from statreg.frame.design import Role, Variable
from statreg.frame.rows import Block, Rows
from statreg.numerics.arrays import Array
from statreg.numerics.scattered import Scattered
from statreg.numerics.triangle import Piece

_KINDS = ("power", "exp", "by")
_ROOT_TWO = math.sqrt(2)


@dataclass(frozen=True, eq=False)
class Variance:
    """log g = delta*(z - centre), where z is log|v| or v; or log g is one delta for each group.

    `node` is v or the groups, and None for the fitted mean. The first group has g = 1.
    """

    kind: str
    node: Node | None
    levels: tuple[str, ...] = ()
    centre: float = 0.0

    @staticmethod
    def read(text: Any) -> Variance:
        node = parse(text) if isinstance(text, str) and text.strip() else None
        if not (isinstance(node, Call) and node.function in _KINDS and node.keywords == ("",)):
            hint = suggestion(node.function, _KINDS) if isinstance(node, Call) else ""
            raise FormulaError(
                'variance= is "power(v)" or "exp(v)", where v is a column or fitted, or "by(g)", '
                f"not {text!r:.60}.{hint}"
            )
        if node.args[0] == Name("fitted") and node.function != "by":
            return Variance(node.function, None)
        if "fitted" in names_in(node):
            raise FormulaError('In variance=, fitted stands alone: "power(fitted)", "exp(fitted)".')
        return Variance(node.function, node.args[0])

    @property
    def subject(self) -> str:
        return "fitted" if self.node is None else self.node.text

    @property
    def _role(self) -> Role:
        return "group" if self.kind == "by" else "number"

    @property
    def variables(self) -> list[tuple[Node, Role]]:
        return [] if self.node is None else [(self.node, self._role)]

    @property
    def names(self) -> tuple[str, ...]:
        if self.kind != "by":
            return ("delta",)
        return tuple(f"log ratio[{level}]" for level in self.levels[1:])

    def on(self, rows: Rows) -> Variance:
        """With the groups that the rows have."""
        if self.kind != "by":
            return self
        levels = rows.levels(Variable(self.subject, "group")) or ()
        if len(levels) < 2:
            raise DataError(f"variance= needs two or more groups, but {self.subject} has one.")
        return replace(self, levels=levels)

    def centred(self, curve: Curve, coef: Array, rows: Rows) -> Variance:
        """With z centred, so that sigma and delta are estimated apart."""
        if self.kind == "by":
            return self
        plain = replace(self, centre=0.0)

        def summary(block: Block) -> Array:
            z = plain._covariate(curve.value(coef, block), block)[0]
            if not np.isfinite(z).all():
                raise DataError(
                    f"{self.subject} is 0 in row {block.row_name(int(np.isfinite(z).argmin()))}, "
                    f"where power({self.subject}) allows no error at all. "
                    f"Use exp({self.subject}), or leave such rows out with subset=."
                )
            return np.array([z.max(initial=-np.inf), -z.min(initial=np.inf)])

        larger: Any = np.maximum
        high, low = rows.reduce(summary, larger) * [1, -1]
        if not high > low:
            raise DataError(f"variance= needs {self.subject} to vary, but it is constant.")
        return replace(self, centre=float(high + low) / 2)

    def _covariate(self, mean: Array, block: Block) -> tuple[Array, Any]:
        """What delta multiplies, and which delta each row has."""
        v: Any = mean if self.node is None else block.value(Variable(self.subject, self._role))
        if self.kind == "by":
            return 1.0 * (v.codes > 0), np.maximum(v.codes - 1, 0)
        return (np.log(np.abs(v)) if self.kind == "power" else v) - self.centre, 0

    def log_factor(self, delta: Array, mean: Array, block: Block) -> Array:
        z, place = self._covariate(mean, block)
        return np.asarray(delta[place] * z)

    def weights(self, delta: Array, mean: Array, block: Block) -> Array:
        """The rows' own weights, over g squared."""
        weights: Array = np.exp(-2 * self.log_factor(delta, mean, block))
        return weights if block.weights is None else weights * block.weights

    def piece(self, curve: Curve, coef: Array, block: Block) -> Piece:
        """Fisher scoring as least squares: a row for each residual, and one for its square.

        `coef` holds the curve's coefficients, the deltas and log sigma. The total is -2 log L,
        less a constant.
        """
        count, n = len(curve.names), block.n
        mean, slopes = curve.value_and_scattered(coef[:count], block)
        z, place = self._covariate(mean, block)
        log_sd = coef[count + place] * z + coef[-1]
        roots = np.exp(-log_sd) * (1.0 if block.weights is None else np.sqrt(block.weights))
        scaled = (block.y - mean) * roots
        values = np.zeros((len(slopes.values) + 2, 2 * n))
        values[:-2, :n] = slopes.values * roots
        if self.node is None:
            through_mean = coef[count] / mean if self.kind == "power" else coef[count]
            values[:-2, n:] = slopes.values * (_ROOT_TWO * through_mean)
        values[-2, n:], values[-1, n:] = _ROOT_TWO * z, _ROOT_TWO
        columns = [*slopes.columns, count + place, len(coef) - 1]
        columns = [np.tile(one, 2) if np.ndim(one) else one for one in columns]
        residuals = np.append(scaled, (scaled * scaled - 1) / _ROOT_TWO)
        total = float(scaled @ scaled + 2 * log_sd.sum())
        return Piece(Scattered(values, columns, len(coef)), residuals, None, total)
