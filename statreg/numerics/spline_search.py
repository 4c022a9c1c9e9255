"""The cubic smoothing spline: its knots for a given penalty, and the choice of the penalty.

A smoothing spline averages over a bandwidth of (penalty / density of weight)^(1/4). Knots far
closer together than that change nothing but the rounding error, which they ruin. So the data are
measured along a `ruler` on which a bandwidth is penalty^(1/4) long everywhere, and knots are kept
at even steps on it. The number of bandwidths in the whole range is the fit's `detail`.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from statreg.errors import FitError
from statreg.numerics.arrays import FULL_LEVERAGE, Array
from statreg.numerics.condense import Points, condense_line, pool_ties, run_lengths, run_starts
from statreg.numerics.spline_basis import Basis, Solutions, Spline, Straight

# Knots to a bandwidth: enough for a fit, enough to compare fits, and the most before rounding.
_FINE, _COARSE, _CROWDED = 32, 3, 400
_LEAST_CELLS, _CELLS_PER_BANDWIDTH = 4096, 8
_STRAIGHT = 0.02  # The detail at which the fit is a line, to about 1e-9.
_FINEST = 1e15
_TIED = 1e-7  # In interquartile ranges: values this close share a knot.
_GRID_STEP, _BATCH, _DEFERRED = 0.5, 6, 4
_DETAIL_PER_DF = math.sqrt(8)
_WIDTH, _MOST_BRACKETS = 0.12, 10
_BIAS_POWER = 4.5
_BRACKET = (-1.0, -0.5, 0.0, 0.5, 1.0)
_TRUSTED = 0.87  # The share of a bracket in which its quartic's slope is as good as at its points.


class Scores(NamedTuple):
    """For each penalty: the score, the degrees of freedom and the residual sum of squares."""

    values: list[float]
    edf: list[float]
    rss: list[float]


Score = Callable[[Basis, list[float]], Scores]


def _ruler(points: Points, gaps: Array) -> Array:
    x, mass = points.x[0], points.mass
    # Tight clusters act across the gaps between them, so the mean density is a floor.
    lengths = np.maximum(mass[1:], mass[:-1])
    lengths /= gaps
    np.maximum(lengths, np.add.reduce(mass) / (x[-1] - x[0]), out=lengths)
    np.sqrt(np.sqrt(lengths, out=lengths), out=lengths)
    lengths *= gaps
    ruler = np.zeros(len(x))
    np.add.accumulate(lengths, out=ruler[1:])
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
        x = self.points.x[0]
        gaps = x[1:] - x[:-1]
        self.ruler = self.node_ruler = _ruler(self.points, gaps)
        self.length = self.ruler.item(-1)
        self.tie = _TIED * (x.item(-1 - len(x) // 4) - x.item(len(x) // 4))
        self.most_df = len(x if gaps[gaps.argmin()] > 2 * self.tie else self._apart(x))
        self.rounding = max(1e-28 * float(rows.mass[0]), 1e-300)  # Scores below this are all alike.
        self.cells = 0.0
        self.within = 0.0
        self.basis: Basis | None = None
        self.resolution = self.crowding = 0.0

    def _apart(self, x: Array) -> Array:
        """The places of values that count as distinct. The shift keeps round ones off the cuts."""
        return run_starts(np.floor((x - self.points.x[0, len(self.ruler) // 2]) / self.tie + 0.382))

    def penalties(self, details: list[float]) -> list[float]:
        return [(self.length / detail) ** 4 for detail in details]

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

    def basis_for(self, least: float, most: float, per_bandwidth: float, spare: int = 1) -> Basis:
        """A basis that suits every detail from `least` to `most`.

        A new one has `spare` times the knots needed, so that it may serve the next step too.
        """
        self._condense(most)
        wanted = per_bandwidth * most
        crowded = self.crowding > _CROWDED * least * min(least, 1.0)
        if self.basis is None or self.resolution < wanted or crowded:
            wanted *= spare
            if wanted < _FINEST:
                places = _thinned(self.node_ruler, self.length / wanted)
            else:
                places = np.arange(len(self.node_ruler))
            self.resolution = math.inf if len(places) == len(self.node_ruler) else wanted
            if self.most_df < len(self.ruler):
                places = places[self._apart(self.nodes.x[0, places])]
            self.basis = Basis(self.nodes, places)
            marks = self.node_ruler[places]
            spans = marks[3:] - marks[:-3]
            narrowest = spans.item(spans.argmin()) if len(spans) else self.length
            self.crowding = max(len(places), self.length / max(narrowest, 1e-300))
        return self.basis

    def fit(self, detail: float, line: Straight) -> tuple[Spline, Array, Array]:
        """The curve with `line` added to it, and each row's residual and leverage."""
        basis = self.basis_for(detail, detail, _FINE)
        solutions = basis.solve(self.penalties([detail]))
        return basis.spline(solutions, 0, line), *self._at_rows(basis, solutions, 0)

    def _at_rows(self, basis: Basis, solutions: Solutions, which: int) -> tuple[Array, Array]:
        """Each row's residual and leverage. Polynomials repay their making if pieces hold many."""
        rows = self.rows
        if self.nodes is self.points and len(self.ruler) < 2 * basis.size:
            mean = basis.fitted(solutions.coefficients[which])
            variance = basis.variances(solutions.inverse[which])
            if self.points is not rows:
                mean, variance = mean.repeat(self.ties), variance.repeat(self.ties)
        else:
            mean, variance = basis.spline(solutions, which).along(rows.x[0])
        return np.subtract(rows.y, mean, mean), np.multiply(variance, rows.mass, variance)

    @functools.cached_property
    def ties(self) -> Array:
        """The number of rows at each point."""
        return run_lengths(run_starts(self.rows.x[0]), len(self.rows.y))

    def detail_for_df(self, df: float) -> float:
        """The detail at which the smoother matrix has the trace `df`."""
        most = self.most_df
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
            edf = float(basis.edf(basis.solve(self.penalties([detail])))[0])
            if abs(edf - df) <= (1e-9 if high - low > 1e-9 else 1e-4) * df:
                return detail
            miss = odds(edf) - odds(df)
            low, high = (low, guess) if miss > 0 else (guess, high)
            if last is not None:
                slope = max((miss - last[1]) / (guess - last[0] or 1.0), 1e-3)
            last, guess = (guess, miss), guess - max(min(miss / slope, 3.0), -3.0)
            if not low < guess < high:
                guess = (low + high) / 2 if high < math.inf else low + 1
        raise FitError(f"No penalty gives df={df:g}: some values of x are too close to tell apart.")

    def gcv(self, basis: Basis, penalties: list[float]) -> Scores:
        """Generalised cross-validation: n RSS / (n - edf)^2."""
        rows, solutions = self.rows, basis.solve(penalties)
        if math.isnan(self.within):
            # What the nodes hide is the same for every fit: measure it about one of them.
            if self.nodes is self.points:
                hidden, shown = rows.y - self.points.y.repeat(self.ties), 0.0
            else:
                hidden = rows.y - basis.spline(solutions, -1).along(rows.x[0], False)[0]
                shown = basis.rss(solutions)[-1]
            self.within = max(float((hidden * rows.mass) @ hidden - shown), 0.0)
        n, found = len(rows.y), Scores([], basis.edf(solutions).tolist(), [])
        for squares, edf in zip(basis.rss(solutions).tolist(), found.edf, strict=True):
            found.rss.append(rss := squares + self.within)
            left = n - edf
            found.values.append(max(n * rss / left**2, self.rounding) if left > 1e-4 else math.inf)
        return found

    def cv(self, basis: Basis, penalties: list[float]) -> Scores:
        """The mean of the squared leave-one-out residuals."""
        rows, solutions = self.rows, basis.solve(penalties)
        found = Scores([], basis.edf(solutions).tolist(), [])
        for which in range(len(penalties)):
            errors, leverage = self._at_rows(basis, solutions, which)
            sound = leverage.max() < FULL_LEVERAGE
            found.rss.append(float((errors * rows.mass) @ errors))
            errors /= 1 - leverage
            press = float((errors * rows.mass) @ errors) if sound else math.inf
            found.values.append(max(press / len(rows.y), self.rounding))
        return found

    def _leaves_signal(self, score: float) -> bool:
        """Whether a score is clearly above the noise that shows between neighbouring rows."""
        y, mass = self.rows.y[: len(self.rows.y) // 2 * 2], self.rows.mass
        steps, first, second = y[1::2] - y[::2], mass[: len(y) : 2], mass[1::2]
        noise = float((steps * first * second / (first + second)) @ steps) / len(steps)
        return score > max(noise * (1 + 4 / math.sqrt(len(steps))), self.rounding)

    def _batch(
        self, score: Score, basis: Basis, details: list[float], deferred: int
    ) -> tuple[list[float], float]:
        """The scores, and the last fit's degrees of freedom.

        No score is below the mean squared residual, which only grows as the curve straightens.
        So the first few are infinite, unsolved, if the one after them shows that they cannot win.
        """
        penalties = self.penalties(details)
        scores, edf, rss = score(basis, penalties[deferred:])
        if deferred and rss[0] <= min(scores) * len(self.rows.y):
            return score(basis, penalties[:deferred]).values + scores, edf[-1]
        return [math.inf] * deferred + scores, edf[-1]

    def _scan(self, score: Score) -> tuple[int, list[float]]:
        """Scores on a grid, from a straight line towards interpolation, and the best one's place.

        Near interpolation the scores rest on a few close pairs and often dip by chance. So past
        about a third as many degrees of freedom as rows, the scan goes on only while they fall.
        """
        enough = min(len(self.rows.y) / 3, 0.9 * self.most_df)
        small = len(self.ruler) <= _CROWDED
        scores: list[float] = []
        edf = 1 / _DETAIL_PER_DF
        while True:
            count = int(math.log(max(enough / edf, 1)) / _GRID_STEP) + 1
            count = count if small and not len(scores) else min(count, _BATCH)
            details = [math.exp(_GRID_STEP * (len(scores) + step + 1)) for step in range(count)]
            least, most = details[0], details[-1]
            basis = self.basis_for(least, most, _FINE / 4 if small else _COARSE)
            deferred = _DEFERRED if count > 2 * _DEFERRED else 0
            fresh, edf = self._batch(score, basis, details, deferred)
            scores += fresh
            best = scores.index(min(scores))
            behind = len(scores) - 1 - best
            if edf >= 0.75 * enough and (behind or not scores[-1] < scores[-2] * (1 - 1e-6)):
                return best, scores
            if len(scores) >= 2 * _BATCH and behind > 2 and not self._leaves_signal(scores[best]):
                return best, scores
            if most > _FINEST:
                return best, scores

    def best_detail(self, score: Score) -> float:
        """The detail with the least score: from the scan, by brackets that move and narrow."""
        best, scores = self._scan(score)
        if best == len(scores) - 1:
            return math.exp(_GRID_STEP * (best + 1))
        middle, width = (_first_guess(scores, best), _WIDTH) if best else (0.0, 2 * _GRID_STEP)
        known: dict[float, float] = {}  # Log scores by step, kept while the bracket only slides.
        for attempt in range(_MOST_BRACKETS):
            details = {step: math.exp(middle + width * step) for step in _BRACKET}
            last, basis = self.basis, self.basis_for(details[-1], details[1], _FINE / 2, spare=2)
            known = known if basis is last else {}
            fresh = [step for step in _BRACKET if step not in known]
            found = score(basis, self.penalties([details[step] for step in fresh])).values
            known.update(zip(fresh, map(math.log, found), strict=True))
            logs = [known[step] for step in _BRACKET]
            place = logs.index(min(logs))
            if best == attempt == 0 and logs[0] <= logs[place] + 1e-7:
                return _STRAIGHT
            shift = _quartic_least(logs, place)
            if width > _WIDTH:
                middle, width, known = middle + width * shift, _WIDTH, {}
            elif abs(shift) < _TRUSTED and _suit_quartic(logs, place, 0.25):
                return math.exp(middle + width * shift)
            elif 0 < place < 4:
                middle, width, known = middle + width * _BRACKET[place], 0.4 * width, {}
            else:
                middle += width * _BRACKET[place]
                known = {step - _BRACKET[place]: log for step, log in known.items()}
        return math.exp(middle)


def _first_guess(scores: list[float], best: int) -> float:
    """The log of the detail with the least score, from those on the grid around the best."""
    first = max(min(best - 2, len(scores) - 5), 0)
    while first < min(best - 1, len(scores) - 5) and scores[first] == math.inf:
        first += 1
    logs = list(map(math.log, scores[first : first + 5]))
    if len(logs) == 5 and _suit_quartic(logs, best - first, 3.0):
        return _GRID_STEP * (first + 3 + 2 * _quartic_least(logs, best - first))
    return _GRID_STEP * (best + 1) + _likely_shift(scores[best - 1 : best + 2])


def _likely_shift(scores: list[float]) -> float:
    """From the best of three scores on the grid to the least, where the scores fall steeply.

    Variance rises in step with the detail, and squared bias falls as a high power of it.
    """
    before, here, after = scores
    rise, fall = math.exp(_GRID_STEP), math.exp(-_BIAS_POWER * _GRID_STEP)
    left, right = before - here, after - here
    bias, variance = (
        left * (rise - 1) - right * (1 / rise - 1),
        left * (1 - fall) + right * (1 / fall - 1),
    )
    if not 0 < variance < math.inf:
        return 0.0
    return math.log(_BIAS_POWER * bias / variance) / (_BIAS_POWER + 1)


def _suit_quartic(values: list[float], place: int, share: float) -> bool:
    """Whether five values' fourth difference is within a share of their second, near `place`."""
    inner = min(max(place, 1), 3)
    bend = values[inner - 1] - 2 * values[inner] + values[inner + 1]
    fourth = values[0] + values[4] - 4 * (values[1] + values[3]) + 6 * values[2]
    return abs(fourth) <= share * bend < math.inf


def _quartic_least(values: list[float], place: int) -> float:
    """Where, from -1 to 1, the quartic through five values is least, next to the one at `place`."""
    if not sum(values) < math.inf:
        return _BRACKET[place]
    a, b, c, d, e = values
    a, b, d, e = a - c, b - c, d - c, e - c
    third, fourth = (e - a) / 2 - (d - b), a + e - 4 * (b + d)
    first, second = (d - b) / 2 - third / 6, b + d - fourth / 12
    # Newton's method on the slope, in steps between the values, bisecting where it strays.
    at, low, high = place - 2.0, max(place - 3.0, -2.0), min(place - 1.0, 2.0)
    for _ in range(20):
        slope = first + at * (second + at * (third / 2 + at * fourth / 6))
        bend = second + at * (third + at * fourth / 2)
        low, high = (low, at) if slope > 0 else (at, high)
        last, at = at, at - slope / bend if bend > 0 else math.inf
        if not low <= at <= high:
            at = (low + high) / 2
        if abs(at - last) < 1e-3:
            break
    return at / 2
