"""The cubic smoothing spline: its knots for a given penalty, and the choice of the penalty.

A smoothing spline averages over a bandwidth of (penalty / density of weight)^(1/4). Knots far
closer together than that change nothing but the rounding error, which they ruin. So the data are
measured along a `ruler` on which a bandwidth is penalty^(1/4) long everywhere, and knots are kept
at even steps on it. The number of bandwidths in the whole range is the fit's `detail`.
"""

import math
from collections.abc import Callable

import numpy as np

from statreg.errors import FitError
from statreg.numerics.arrays import Array
from statreg.numerics.condense import Points, condense_line, pool_ties
from statreg.numerics.spline_basis import Basis, Spline

# Knots to a bandwidth: enough for a fit, enough to compare fits, and the most before rounding.
_FINE, _COARSE, _CROWDED = 32, 3, 400
_LEAST_CELLS, _CELLS_PER_BANDWIDTH = 4096, 8
_STRAIGHT = 0.02  # The detail at which the fit is a line, to about 1e-9.
_GRID_STEP = 0.5
_DETAIL_PER_DF = math.sqrt(8)
_BRACKET = np.linspace(-1, 1, 7)
_FINE_BRACKET = np.linspace(-1, 1, 601)
_TO_FINE_BRACKET = np.vander(_FINE_BRACKET, 7) @ np.linalg.inv(np.vander(_BRACKET))

Score = Callable[[Basis, Array], Array]


def _ruler(points: Points) -> Array:
    x, mass = points.x[0], points.mass
    gaps = x[1:] - x[:-1]
    # Tight clusters act across the gaps between them, so the mean density is a floor.
    lengths = np.maximum(mass[1:], mass[:-1])
    lengths /= gaps
    np.maximum(lengths, mass.sum() / (x[-1] - x[0]), out=lengths)
    np.sqrt(np.sqrt(lengths, out=lengths), out=lengths)
    lengths *= gaps
    ruler = np.zeros(len(x))
    lengths.cumsum(out=ruler[1:])
    return ruler


def _thinned(ruler: Array, step: float) -> Array:
    """The first place in each step of the ruler, both ends, and both sides of each long gap."""
    kept = np.empty(len(ruler), dtype=bool)
    marks = np.floor(ruler / step)
    passed = marks[1:] - marks[:-1]
    kept[1:] = passed
    kept[:-1] |= passed > 1
    kept[0] = kept[-1] = True
    return kept.nonzero()[0]


class SplineProblem:
    """Sorted rows, with the nodes and the basis that were last used on them."""

    def __init__(self, rows: Points) -> None:
        self.rows = rows
        self.points = self.nodes = pool_ties(rows)
        self.ruler = self.node_ruler = _ruler(self.points)
        self.length = float(self.ruler[-1])
        self.cells = 0.0
        self.within = 0.0
        self.basis: Basis | None = None
        self.resolution = self.crowding = 0.0

    def penalties(self, details: Array) -> Array:
        return (self.length / details) ** 4

    def detail_of(self, penalty: float) -> float:
        return max(self.length / penalty**0.25, _STRAIGHT) if penalty else math.inf

    def _condense(self, detail: float) -> None:
        if self.cells >= _CELLS_PER_BANDWIDTH * detail:
            return
        self.cells = max(_LEAST_CELLS, 2 * _CELLS_PER_BANDWIDTH * detail)
        self.basis = None
        if 4 * self.cells > len(self.ruler):
            self.cells, self.nodes, self.node_ruler = math.inf, self.points, self.ruler
        else:
            starts = self.ruler.searchsorted(np.arange(0, self.length, self.length / self.cells))
            starts = np.union1d(starts, [1, len(self.ruler) - 1])
            self.nodes = pool_ties(condense_line(self.points, starts))
            self.node_ruler = np.interp(self.nodes.x[0], self.points.x[0], self.ruler)
        self.within = math.nan if self.nodes is not self.rows else 0.0

    def basis_for(self, least: float, most: float, per_bandwidth: float) -> Basis:
        """A basis that suits every detail from `least` to `most`."""
        self._condense(most)
        wanted = per_bandwidth * most
        if self.basis is None or self.resolution < wanted or self.crowding > _CROWDED * least:
            if wanted < 1e15:
                places = _thinned(self.node_ruler, self.length / wanted)
            else:
                places = np.arange(len(self.node_ruler))
            self.basis = Basis(self.nodes, places)
            self.resolution = math.inf if len(places) == len(self.node_ruler) else wanted
            marks = self.node_ruler[places]
            narrowest = (marks[3:] - marks[:-3]).min(initial=self.length)
            self.crowding = max(len(places), self.length / max(narrowest, 1e-300))
        return self.basis

    def fit(self, detail: float) -> Spline:
        basis = self.basis_for(detail, detail, _FINE)
        return basis.spline(basis.solve(self.penalties(np.array([detail]))))

    def detail_for_df(self, df: float) -> float:
        """The detail at which the smoother matrix has the trace `df`."""
        most = len(self.ruler)
        if df >= most or df <= 2 + 1e-8:
            return math.inf if df >= most else _STRAIGHT

        def odds(edf: float) -> float:
            return math.log(max(edf - 2, 1e-12) / max(most - edf, 1e-12))

        # These odds are nearly linear in the log of the detail, which suits the secant method.
        low, high = math.log(_STRAIGHT), math.inf
        guess, slope, last = math.log(_DETAIL_PER_DF * (df - 1)), 1.5, None
        for _ in range(100):
            detail = math.exp(guess)
            basis = self.basis_for(detail, detail, _FINE * (2 if self.basis is None else 1))
            edf = float(basis.edf(basis.solve(self.penalties(np.array([detail]))))[0])
            if abs(edf - df) <= 1e-9 * df or high - low < 1e-9:
                return detail
            miss = odds(edf) - odds(df)
            low, high = (low, guess) if miss > 0 else (guess, high)
            if last is not None:
                slope = max((miss - last[1]) / (guess - last[0]), 1e-3)
            last, guess = (guess, miss), guess - max(min(miss / slope, 3.0), -3.0)
            if not low < guess < high:
                guess = (low + high) / 2 if high < math.inf else low + 1
        raise FitError(f"No penalty gives df={df:g}: some values of x are too close to tell apart.")

    def gcv(self, basis: Basis, penalties: Array) -> Array:
        """Generalised cross-validation: n RSS / (n - edf)^2."""
        rows, solutions = self.rows, basis.solve(penalties)
        if math.isnan(self.within):
            # What the nodes hide is the same for every fit: measure it about one of them.
            if self.nodes is self.points:
                hidden, shown = rows.y - np.interp(rows.x[0], self.nodes.x[0], self.nodes.y), 0.0
            else:
                hidden = rows.y - basis.spline(solutions, -1).along(rows.x[0], False)[0]
                shown = basis.rss(solutions)[-1]
            self.within = max(float((hidden * rows.mass) @ hidden - shown), 0.0)
        left = len(rows.y) - basis.edf(solutions)
        scores = len(rows.y) * (basis.rss(solutions) + self.within) / (left * left)
        return np.where(left > 1e-4, scores, np.inf)

    def cv(self, basis: Basis, penalties: Array) -> Array:
        """The mean of the squared leave-one-out residuals."""
        rows, solutions = self.rows, basis.solve(penalties)
        scores = np.empty(len(penalties))
        for which in range(len(penalties)):
            mean, variance = basis.spline(solutions, which).along(rows.x[0])
            left = 1 - variance * rows.mass
            errors = (rows.y - mean) / left
            scores[which] = (errors * rows.mass) @ errors if left.min() > 1e-9 else np.inf
        return scores / len(rows.y)

    def _leaves_signal(self, score: float) -> bool:
        """Whether a score is clearly above the noise that shows between neighbouring rows."""
        y, mass = self.rows.y[: len(self.rows.y) // 2 * 2], self.rows.mass
        steps, first, second = y[1::2] - y[::2], mass[: len(y) : 2], mass[1::2]
        noise = float((steps * first * second / (first + second)) @ steps) / len(steps)
        return score > noise * (1 + 4 / math.sqrt(len(steps)))

    def best_detail(self, score: Score) -> float:
        """The detail with the least score, scanning from a straight line towards interpolation.

        Near interpolation the scores rest on a few close pairs and often dip by chance. So past
        about half as many degrees of freedom as rows, the scan goes on only while they fall.
        """
        half = math.log(_DETAIL_PER_DF * min(len(self.rows.y) / 2, 2 * len(self.ruler)))
        small = len(self.ruler) <= _CROWDED
        logs, scores = np.empty(0), np.empty(0)
        while True:
            start = len(logs) * _GRID_STEP
            count = int((half - start) / _GRID_STEP) + 1
            count = max(count if small else min(count, 6), 1 if len(logs) else 3)
            fresh = start + _GRID_STEP * np.arange(count)
            details = np.exp(fresh)
            basis = self.basis_for(details[0], details[-1], _FINE / 4 if small else _COARSE)
            logs = np.concatenate((logs, fresh))
            scores = np.concatenate((scores, score(basis, self.penalties(details))))
            best = int(scores.argmin())
            if best == len(logs) - 1:
                if logs[-1] > half and not scores[-1] < scores[-2] * (1 - 1e-6):
                    return float(details[-1])
            elif logs[-1] + _GRID_STEP > half or (
                len(logs) >= 12 and best < len(logs) - 3 and not self._leaves_signal(scores[best])
            ):
                break
        details = np.exp(logs[best] + _GRID_STEP * _BRACKET)
        if small and best and np.isfinite(scores[best + 1]):
            near = np.empty(len(details))
            near[::3], between = scores[best - 1 : best + 2], [1, 2, 4, 5]
            basis = self.basis_for(details[0], details[-1], _FINE / 4)
            near[between] = score(basis, self.penalties(details[between]))
        else:
            near = score(self.basis_for(details[0], details[-1], _FINE), self.penalties(details))
        if best == 0 and near.argmin() == 0:
            return _STRAIGHT
        if not 0 < near.min() <= near.max() < math.inf:
            return float(details[near.argmin()])
        return math.exp(logs[best] + _GRID_STEP * _least_place(np.log(near)))


def _least_place(values: Array) -> float:
    """Where the polynomial through values on the bracket is least."""
    curve = _TO_FINE_BRACKET @ values
    place = min(max(int(curve.argmin()), 1), len(curve) - 2)
    before, here, after = curve[place - 1 : place + 2].tolist()
    bend = before - 2 * here + after
    shift = max(min((before - after) / (2 * bend), 1.0), -1.0) if bend > 0 else 0.0
    return float(_FINE_BRACKET[place] + shift * (_FINE_BRACKET[1] - _FINE_BRACKET[0]))
