"""The submodels of a linear model, from the triangle of all its terms."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from statreg.analysis.submodels import Change, Measure, Places, Submodels, column_layout
from statreg.frame.rows import Rows
from statreg.numerics.arrays import Array, norms, upper_factor
from statreg.numerics.least_squares import Solution, solve


class LinearSubmodels(Submodels):
    """Submodels of a linear model, from the triangle of all the terms, without the rows."""

    def __init__(self, fit: Any, rows: Rows, own: Places | None, afresh: bool = False) -> None:
        whole = fit if rows.design is fit.rows.design else fit.refit(rows)
        self._triangle: Array = whole.triangle
        self._sizes = norms(self._triangle, axis=0)
        # Exact fits tie at this RSS, so that rounding does not choose among them.
        self._rounding = float(3e-14 * self._sizes[-1]) ** 2
        centre = 0.0 if rows.design.centre is None else rows.design.centre
        self._clearly_free = 1e-5 * (self._sizes[:-1] + np.abs(centre * self._triangle[0, 0]))
        self._left: tuple[Places | None, int, Array] = None, 0, self._triangle
        super().__init__(fit, rows, own)
        self._whole: Solution = whole.solution
        self._known[frozenset(self.everything)] = self.measure_of(whole)
        self._latest = self.everything, self._whole, column_layout(self.design, self.everything)[1]

    def measure_of(self, fit: Any) -> Measure:
        return self._measure(fit.solution.rank, fit.solution.rss)

    def _measure(self, rank: float, rss: float) -> Measure:
        n = self.rows.n
        variance = max(rss, self._rounding) / n if rank < n else 0.0
        return Measure(rank, rss, n * math.log(variance) if variance else -math.inf, rank)

    def _solved(self, places: Places) -> tuple[Solution, dict[int, slice]]:
        if self._latest[0] != places:
            columns, spans = column_layout(self.design, places)
            solution = self._whole
            if places != self.everything:
                solution = solve_columns(self._triangle, columns, self.design.centre)
            self._latest = places, solution, spans
        return self._latest[1:]

    def measure(self, places: Places) -> Measure:
        key = frozenset(places)
        if key not in self._known:
            solution = self._solved(places)[0]
            self._known[key] = self._measure(solution.rank, solution.rss)
        return self._known[key]

    def dropping(self, places: Places, place: int) -> Change:
        solution, spans = self._solved(places)
        directions = solution.root[spans[place]]
        if solution.null_space.size:
            sizes = self._sizes[self.design.columns[place]]
            directions = estimable_part(solution.null_space[spans[place]], sizes) @ directions
        df = len(directions)
        start, stop = spans[place].start, spans[place].stop
        if solution.null_space.size or df <= solution.rank - stop:
            shares = upper_factor(np.vstack([directions, solution.effects]).T)[:df, -1]
        else:  # The columns after a wide term are fewer, and it gains what they leave.
            later = np.column_stack([solution.r[start:, stop:], solution.effects[start:]])
            shares = upper_factor(later)[solution.rank - stop :, -1]
        gain = float(shares @ shares)
        return Change(df, gain, self._measure(solution.rank - df, solution.rss + gain))

    def adding(self, places: Places, place: int) -> Change:
        rank, left = self._left_by(places)
        columns = list(self.design.columns[place])
        r, df = upper_factor(left[:, [*columns, -1]]), len(columns)
        if len(r) > df and (np.abs(r.diagonal()[:df]) > self._clearly_free[columns]).all():
            shares = r[:df, -1]
            return Change(df, float(shares @ shares), self._measure(rank + df, r.item(-1) ** 2))
        solution, spans = self._solved((*places, place))  # This decides which are aliased.
        return self._entering(solution, [spans[place]])[0]

    def _left_by(self, places: Places) -> tuple[int, Array]:
        """A submodel's rank, and what it leaves of every column, which all candidates share."""
        if self._left[0] != places:
            kept = self._solved(places)[0].kept
            columns = np.array(column_layout(self.design, places)[0], dtype=np.intp)[kept]
            both = _refactored(self._triangle, [*columns, *range(self._triangle.shape[1])])
            self._left = places, len(kept), np.asfortranarray(both[len(kept) :, len(kept) :])
        return self._left[1:]

    def sequence(self) -> list[Change]:
        solution, spans = self._solved(self.everything)
        return self._entering(solution, spans.values())

    def _entering(self, solution: Solution, spans: Iterable[slice]) -> list[Change]:
        """What each span of columns adds to those before it."""
        ends = solution.kept.searchsorted([(span.start, span.stop) for span in spans]).tolist()
        squares = np.append(solution.effects**2, solution.rss)
        each, left = squares.tolist(), squares[::-1].cumsum()[::-1].tolist()
        return [
            Change(stop - start, sum(each[start:stop], 0.0), self._measure(stop, left[stop]))
            for start, stop in ends
        ]


def solve_columns(triangle: Array, columns: Sequence[int], centre: Array | None) -> Solution:
    """Least squares of a triangle's last column on some of the others."""
    shift = None if centre is None else centre[list(columns)]
    return solve(_refactored(triangle, [*columns, -1]), shift)


def _refactored(triangle: Array, columns: Sequence[int]) -> Array:
    """The triangle of some of a triangle's columns. Leading ones left in place need no work."""
    chosen = triangle.take(columns, axis=1)
    settled = next((at for at, column in enumerate(columns) if column != at), len(columns))
    rest = upper_factor(chosen[settled:, settled:])
    chosen[settled : settled + len(rest), settled:] = rest
    return chosen[: settled + len(rest)]


def estimable_part(null_space: Array, sizes: Array) -> Array:
    """Rows that span the estimable combinations of one term's coefficients.

    `null_space` holds that term's rows of the design's, and `sizes` its columns' lengths.
    """
    scale = np.where(sizes > 0, sizes, 1.0)
    relations = (null_space * scale[:, None])[:, null_space.any(axis=0)]
    if not relations.size:
        return np.eye(len(null_space))
    left, singular, _ = np.linalg.svd(relations / norms(relations, axis=0))
    found: Array = left[:, np.count_nonzero(singular > 1e-8) :].T * scale
    return found
