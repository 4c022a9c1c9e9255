"""The Durbin-Watson test."""

import math
from typing import Any

import numpy as np

from statreg.analysis.residual_tests import least_squares_fit, testable_residuals
from statreg.analysis.verdict import Verdict
from statreg.errors import DataError, check_choice, public
from statreg.frame.columns import by_row, sort_key
from statreg.frame.rows import Block, Frame
from statreg.inference.influence import Linearisation
from statreg.numerics.arrays import Array, norms
from statreg.numerics.quadratic_forms import chance_negative
from statreg.report.document import Line

_MOST_EXACT = 5000
_WIDE = 100
_MOST_INFLATION = 1e8
_ALTERNATIVES = {"greater": "positive", "less": "negative", "two.sided": "not zero"}


@public
def durbin_watson(
    fit: Any, alternative: str = "greater", *, order_by: Any = None, exact: bool | None = None
) -> Verdict:
    """Test for first-order autocorrelation of the errors, in the order of the rows or `order_by`.

    `alternative` is "greater" (positive autocorrelation), "less" or "two.sided". The p-value is
    `exact` below 100 rows, and otherwise normal with the exact mean and variance.

    >>> result = sr.durbin_watson(sr.lm("dist ~ speed", sr.dataset("cars")))
    >>> round(result.statistic, 4), round(result.p_value, 5)
    (1.6762, 0.09522)
    """
    model = least_squares_fit("durbin_watson", fit)
    check_choice("alternative", alternative, tuple(_ALTERNATIVES))
    check_choice("exact", exact, (None, True, False))
    frame, linear = model.rows.in_memory(), model.linearisation
    if exact and frame.n > _MOST_EXACT:
        raise DataError(f"exact=True takes at most {_MOST_EXACT:,} rows. Leave exact= out.")
    if linear.df_residual < 2:
        raise DataError("durbin_watson() needs at least two residual degrees of freedom.")
    residuals = testable_residuals("durbin_watson", model)
    if order_by is not None:
        key = sort_key(by_row("order_by", order_by, model.request, frame))
        order = np.argsort(key, kind="stable")
        frame, residuals = frame.take(order), residuals[order]
    total = float(residuals @ residuals)
    statistic = float(np.sum(np.diff(residuals) ** 2)) / total

    exact = frame.n < 100 if exact is None else exact
    below, above = (_exact_tails if exact else _normal_tails)(frame, linear, statistic)
    p_value = {"greater": below, "less": above}.get(alternative, min(2 * min(below, above), 1.0))
    lines: list[Line] = [
        f"Alternative: the autocorrelation is {_ALTERNATIVES[alternative]}",
        ("Autocorrelation of the residuals: ", float(residuals[1:] @ residuals[:-1]) / total),
    ]
    title = f"Durbin-Watson test ({'exact' if exact else 'normal approximation'})"
    return Verdict(title, "DW", statistic, math.nan, p_value, None, lines)


def _exact_tails(frame: Frame, model: Linearisation, at: float) -> tuple[float, float]:
    fitted = frame.collect(lambda block: model.orthonormal(model.tangent(block)))
    steps = np.diff(np.linalg.qr(fitted, mode="complete")[0][:, fitted.shape[1] :], axis=0)
    weights = np.linalg.eigvalsh(steps.T @ steps) - at
    return chance_negative(weights), chance_negative(-weights)


def _normal_tails(frame: Frame, model: Linearisation, at: float) -> tuple[float, float]:
    """The moments follow from traces of Q'AQ and Q'AAQ, where A sums squared differences.

    Q is the weighted Jacobian times `root`. A wide, sparse Jacobian is differenced before that
    product, if it is well conditioned, so that a row's cost does not grow with a factor's levels.
    """
    sparse = _suits_sparse_products(frame, model)
    products: Any = 0.0
    bends: Any = 0.0
    for block in frame.blocks():
        # A row's second difference reaches two rows back, and the ends count as repeated.
        first, stop = block.rows.start, block.rows.stop
        places = np.arange(first - 2, stop + (stop == frame.n)).clip(0, frame.n - 1)
        tangent = model.tangent(frame.take(places).block())
        q = tangent.jacobian.sparse(tangent.weights) if sparse else model.orthonormal(tangent)
        steps = q[1:] - q[:-1]
        turns = steps[1:] - steps[:-1]
        products, bends = products + steps[1:].T @ steps[1:], bends + turns.T @ turns
    if sparse:
        products = model.root.T @ (products @ model.root)
    bent = np.vdot(model.root, bends @ model.root) if sparse else np.trace(bends)
    df, trace = frame.n - len(products), 2 * (frame.n - 1) - np.trace(products)
    squares = 6 * frame.n - 8 - 2 * bent + np.sum(products**2)
    z = (at - trace / df) / math.sqrt(2 * (squares - trace**2 / df) / (df * (df + 2)))
    return math.erfc(-z / math.sqrt(2)) / 2, math.erfc(z / math.sqrt(2)) / 2


def _suits_sparse_products(frame: Frame, model: Linearisation) -> bool:
    width = len(model.root)
    if width < _WIDE or 10 * model.tangent(frame.sample(1).block()).jacobian.sparse().nnz > width:
        return False

    def squares(block: Block) -> Array:
        tangent = model.tangent(block)
        x = tangent.jacobian.sparse(tangent.weights)
        return np.bincount(x.indices, x.data**2, width)

    return bool((frame.reduce(squares) * norms(model.root, axis=1) ** 2).max() < _MOST_INFLATION)
