"""From a model's rows to the solver's well-scaled arrays, and from a vertex to coefficients."""

import functools
from typing import Any

import numpy as np

from statreg.errors import FormulaError, check_memory
from statreg.frame.rows import Frame, Rows
from statreg.numerics.arrays import Array, norms, upper_factor
from statreg.numerics.least_squares import Solution, solve
from statreg.numerics.matrix import compressed_rows
from statreg.numerics.quantile import CheckLoss, Vertex
from statreg.numerics.simplex import solve_rows
from statreg.numerics.triangle import Piece, Triangle, triangle

_MOST_DENSE = 200_000


def weighted_triangle(rows: Rows, weights: Array | None) -> Triangle:
    """The triangle of the design alone, under any weights."""
    return triangle(
        rows,
        lambda block: Piece(block.matrix(), 0.0, None if weights is None else weights[block.rows]),
        response=False,
    )


class Problem:
    """The arrays of a quantile regression. They are as large as the data."""

    def __init__(self, frame: Frame, columns: Solution) -> None:
        if not columns.rank:
            raise FormulaError("rq() needs at least an intercept.")
        check_memory(3 * frame.n * frame.design.dense_width, "The design of this rq() model")
        self.frame, self.columns = frame, columns
        y = frame.block().y_less_offset()
        # A response far from zero would spend the residuals' digits on its level.
        self.level = 0.0
        if frame.design.terms.intercept:
            self.level = np.partition(y, frame.n // 2).item(frame.n // 2)
        x = _balanced(frame, columns)
        oblique = functools.partial(_oblique, frame, columns, x)
        self.loss = CheckLoss(x, y - self.level, frame.weights, self.level, oblique)

    def coefficients(self, basis: Array) -> Array:
        """The plane through some rows, from the design's own numbers; zero where aliased."""
        frame, kept = self.frame, self.columns.kept
        rows = frame.design.fill(frame.values, basis, len(basis)).full()
        coef = np.zeros(rows.shape[1])
        coef[kept] = solve_rows(rows[:, kept], self.loss.y[basis])
        coef[0] += self.level
        return coef + 0.0

    def total_loss(self, tau: float, vertex: Vertex) -> float:
        """The weighted sum of the check function of the residuals."""
        losses, weights = self.loss.residuals(vertex), self.frame.weights
        for run, _ in self.loss.runs:
            losses[run] *= tau - (losses[run] < 0)
        return float(losses.sum() if weights is None else losses @ weights)


def _oblique(frame: Frame, columns: Solution, x: Any) -> Array:
    """A direction among the columns of `x` that no regular design is square to.

    It is a fixed mixture of the design's columns, made orthonormal from left to right, so neither
    the rows' order nor a predictor's unit or origin changes it.
    """
    weights = None if frame.weights is None else frame.weights / frame.weights.max()
    if weights is not None:
        columns = solve(weighted_triangle(frame, weights), frame.design.centre)
    shares = np.random.default_rng(0).uniform(1, 2, columns.rank)
    mixture = columns.root @ np.copysign(shares, columns.r.diagonal())
    heights = frame.collect(lambda block: block.matrix().times(mixture))
    return np.asarray((heights if weights is None else heights * weights) @ x)


def _balanced(frame: Frame, columns: Solution) -> Any:
    """Orthonormal columns with the design's span; beside a wide factor, sparse ones."""
    rows = frame.n
    if frame.design.indicators is None or rows * columns.rank <= _MOST_DENSE:
        return frame.collect(lambda block: block.matrix().times(columns.root))
    x = frame.block().matrix()
    assert x.indicators is not None
    # Each level has a column, the reference too in place of the intercept, and the other columns
    # keep only their variation within the levels.
    counts = x.by_code(None)
    shares = np.divide(1.0, counts, out=np.zeros(len(counts)), where=counts > 0)
    shares[-1] *= x.indicators.after_intercept
    sizes = norms(x.dense, axis=0)
    within = x.dense / np.where(sizes > 0, sizes, 1.0)
    for column in within.T:
        column -= (x.by_code(column) * shares).take(x.codes)
    _, singular, directions = np.linalg.svd(upper_factor(within), full_matrices=False)
    count = columns.rank - np.count_nonzero(shares)
    entries, places = np.empty((rows, count + 1)), np.empty((rows, count + 1), dtype=np.intp)
    entries[:, :-1] = within @ (directions[:count].T / singular[:count])
    places[:] = np.arange(count + 1)
    entries[:, -1] = np.sqrt(shares).take(x.codes)
    places[:, -1] = (count - 1 + np.cumsum(shares > 0)).take(x.codes)
    found = compressed_rows(entries.T, places.T, columns.rank)
    found.eliminate_zeros()
    return found
