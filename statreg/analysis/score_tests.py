"""Rao's score tests, which judge a larger glm by its slope at the fit of a smaller one."""

from typing import Any

import numpy as np

from statreg.analysis.same_data import in_order_of
from statreg.errors import FitError, StatregError
from statreg.frame.design import Design
from statreg.frame.rows import Block, Rows
from statreg.numerics.least_squares import solve
from statreg.numerics.triangle import Piece, triangle


def check_scored(fit: Any, kind: str) -> None:
    """Raise unless the fit has a score test, in a table whose tests are of this `kind`."""
    if not {kind, fit.term_test} <= {"deviance", "scaled deviance"} or fit.request.terms.mean:
        raise StatregError(
            "test='Rao' is for glm fits that are compared by their deviance, and have no nl() "
            "term. Leave test= out for the test that suits this model."
        )


def score_statistic(smaller: Any, larger: Rows) -> float:
    """What the columns of `larger`, on the same rows, explain of a fit's working residuals."""

    def working(block: Block) -> Any:
        tangent = model.tangent(block)
        weights = np.ones(block.n) if tangent.weights is None else tangent.weights
        return np.column_stack([np.nan_to_num(model.working_residuals(tangent)), weights])

    own, model = smaller.rows.in_memory(), smaller.linearisation
    residuals, weights = own.collect(working).T

    def piece(block: Block) -> Piece:
        return Piece(block.matrix(), residuals[block.rows], weights[block.rows])

    rows: Rows = in_order_of(own, larger.in_memory())
    effects = solve(triangle(rows, piece), rows.design.centre).effects
    return float(effects @ effects)


def score_within(fit: Any, smaller: Design, larger: Design) -> float:
    """The statistic between two designs of a fit's variables."""
    try:
        found = fit.refit_nested(fit.rows.with_design(smaller))
    except StatregError as error:
        raise FitError(f"A score test needs a fit of {smaller.terms.text}. {error}") from error
    return score_statistic(found, fit.rows.with_design(larger))
