"""The search for starting values: draw many candidates, improve the best, and vary the winners."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from statreg.frame.curve import Curve
from statreg.frame.rows import Rows
from statreg.models.nls.groups import group_starts, widest_bounds
from statreg.models.nls.natural import most_natural
from statreg.models.nls.proposals import Proposal
from statreg.models.nls.swarm import Panel, Swarm
from statreg.numerics.arrays import Array, scattered

_ROWS, _MORE_ROWS, _FINAL_ROWS = 200, 500, 4000
_MOST_NUMBERS = 2 * 10**7
_MOST_TURNS = 2000
_MOST_ROUNDS = 16
MANY = 30  # With more parameters than this, fewer candidates are tried.


class Candidate(NamedTuple):
    """Coefficients near an optimum. `rss` is on a sample, and only ranks the candidates."""

    coef: Array
    rss: float
    has_pole: bool = False
    plausible: bool = True


def starts(curve: Curve, rows: Rows, given: Mapping[str, float], count: int = 8) -> list[Array]:
    """The most promising coefficients, best first. `given` are starts for some parameters."""
    return [one.coef for one in candidates(curve, rows, given)[:count]]


def as_good(df: float, parameters: int = 1) -> float:
    """The factor by which a sum of squares may exceed the least, and not be rejected at 5%."""
    return 1 + parameters * float(special.fdtri(parameters, df, 0.95)) / df if df > 0 else 1.0


def candidates(
    curve: Curve,
    rows: Rows,
    given: Mapping[str, float],
    bounds: Array | None = None,
    trusted: bool = True,
) -> list[Candidate]:
    """Distinct optima, best first. `bounds` has a row for each coefficient.

    The `given` values are where the search begins if `trusted`; else they only break ties.
    """
    parameters = curve.function.parameters
    if bounds is None:
        bounds = np.tile([-np.inf, np.inf], (len(curve.names), 1))
    widest = widest_bounds(curve, bounds)
    near = np.array([given.get(name, np.nan) for name in parameters])
    search = _Search(curve, rows, widest, dict(given) if trusted else {})
    found = _with_faster_waves(search).finalists(near) if search.run() else []
    if not curve.levels:
        return found
    pooled = np.array([one.coef for one in found]).reshape(-1, len(parameters)).T
    by_group = group_starts(curve, rows, widest, pooled, search.turns)
    return [Candidate(np.clip(coef, *bounds.T), rss) for coef, rss in by_group]


def on_all_rows(curve: Curve, rows: Rows, bounds: Array, start: Array) -> Array:
    """Where a descent leads if the linear parameters are solved for at each step.

    It can pass a point at which they are infinite, as a + b*exp(k*x) is where k changes sign.
    A `start` at that very point has only rounding to go by, so a fresh draw descends beside it.
    """
    theta = np.hstack([start[:, None], _Search(curve, rows, bounds, {}).best_draw()])
    swarm = Swarm(Panel.of(curve, rows.sample(_MOST_NUMBERS // len(start)).block()), bounds)
    theta, rss = swarm.descend(theta, _pooled(theta), 40, factors=False)
    return theta[:, int(rss.argmin())]


def identifiable(curve: Curve, rows: Rows, ignored: Collection[str] = ()) -> bool:
    """Whether at any values the data tell all but the `ignored` parameters apart."""
    parameters = curve.function.parameters
    search = _Search(curve, rows, np.tile([-np.inf, np.inf], (len(parameters), 1)), {})
    theta = search.draw({}, 200, slice(None))
    pairs = zip(parameters, curve.function.derivatives, strict=True)
    wanted = [slope for name, slope in pairs if name not in ignored]
    if not wanted:
        return True
    slopes = search.panel.evaluate(wanted, theta, _pooled(theta))
    jacobians = np.nan_to_num(np.stack(slopes, axis=2), posinf=0, neginf=0)
    jacobians = np.nan_to_num(jacobians / np.abs(jacobians).max(axis=1, keepdims=True))
    singular = np.linalg.svd(jacobians, compute_uv=False)
    return singular.shape[1] == len(wanted) and bool((singular[:, -1] > 1e-7).any())


class _Search:
    """The optima found so far on a sample of the rows, with all groups pooled."""

    def __init__(
        self, curve: Curve, rows: Rows, bounds: Array, given: dict[str, float], speed: int = 1
    ) -> None:
        self.curve, self.rows, self.bounds, self.given = curve, rows, bounds, given
        function = curve.function
        self.width = len(function.parameters) - len(function.linear)
        wanted = _ROWS if self.width < 3 and rows.n > _MORE_ROWS else _MORE_ROWS
        sample = rows.sample(max(wanted, 3 * len(bounds)))
        # The share of the usual work that can be afforded.
        self.effort = min(1, MANY / len(bounds), (MANY / max(self.width, 1)) ** 2)
        self.panel = Panel.of(curve, sample.block())
        self.anatomy = self.panel.anatomy
        self.swarm = Swarm(self.panel, bounds)
        self.random = np.random.default_rng(0)
        self.theta, self.rss = np.empty((len(bounds), 0)), np.empty(0)
        distinct = max((len(np.unique(one)) for one in self.panel.inputs), default=1)
        visible = rows.n if distinct > 0.8 * sample.n else distinct
        self.turns = min(max(speed * visible / 2, 1), _MOST_TURNS)
        self.count = max(int(self.effort * min(300 + 300 * self.width, 2000)), 40)
        if self.anatomy.angles:
            self.count = max(self.count, int(8 * self.turns))

    @property
    def blur(self) -> float:
        """A sum of squares that is only rounding."""
        return 1e-22 * float(np.sum((self.panel.y * self.panel.roots) ** 2))

    def run(self) -> bool:
        """Search until some rounds in a row bring nothing. False if nothing was ever defined."""
        rugged = bool(self.anatomy.angles or self.anatomy.gaps or self.curve.function.switches)
        patience = (self.width > 1) + (self.width > 3) + (self.width > 5) + rugged
        quiet = 0
        for _ in range(_MOST_ROUNDS if 0 < self.width <= MANY else 1):
            before = self.rss.min(initial=np.inf)
            self._round()
            if self.given and not len(self.rss):
                self.given = {}
            least = self.rss.min(initial=np.inf)
            quiet = 0 if least < before * (1 - 1e-4) else quiet + 1
            if least <= self.blur or quiet >= (patience if len(self.rss) else 4):
                break
        return bool(len(self.rss))

    def _round(self) -> None:
        names = self.curve.function.parameters
        anchors, variations = self._anchors(), self._variations()
        kept_at_first = max(int(self.effort * (24 if variations else 40)), 3)
        chosen = [self._screen(self.given, self.count, kept_at_first, anchors)]
        for part in variations:
            count = max(self.count // len(variations), 200) if self.width > 2 else 100
            if any(names[at] in self.anatomy.holds[a] for at in part for a in self.anatomy.angles):
                count = self.count
            parents = self.theta[
                :, np.minimum(self.random.geometric(0.7, count), len(self.rss)) - 1
            ]
            kept = (place for place in self.swarm.nonlinear if place not in part)
            known = {names[place]: parents[place] for place in kept}
            chosen.append(self._screen(known, count, max(32 // len(variations), 4), anchors))
        theta = np.hstack(chosen)
        if not theta.size:
            return
        self._keep(*self.swarm.descend(theta, _pooled(theta), 20))
        leaders = self._leaders(max(int(6 * self.effort), 1))
        self._keep(*self.swarm.descend(leaders, _pooled(leaders), 100), replacing=leaders)

    def _variations(self) -> list[tuple[int, ...]]:
        """The sets of parameters to draw afresh, while the others stay at a good optimum."""
        if not len(self.rss):
            return []
        singles = ((place,) for place in self.swarm.nonlinear)
        parts = dict.fromkeys([*self.anatomy.components, *singles])
        names = self.curve.function.parameters
        free = [
            part
            for part in parts
            if len(part) < self.width and not any(names[place] in self.given for place in part)
        ]
        return [free[at] for at in self.random.permutation(len(free))[:12]]

    def _anchors(self) -> Array:
        """A few rows to take scales from: a spread, the extremes, and those fitted worst."""
        panel = self.panel
        misfit = panel.y - np.median(panel.y)
        if len(self.rss):
            misfit = self.swarm.project(self.theta[:, :1], np.zeros(1, dtype=int)).residuals
        ends = [end(one) for one in panel.inputs for end in (np.argmin, np.argmax) if np.ndim(one)]
        count = panel.y.shape[1]
        worst = np.argsort(-np.abs(misfit[0]))[: min(count // 8, 12)]
        return np.concatenate([scattered(count, 24), worst, np.array(ends, dtype=int)])

    def draw(self, known: Mapping[str, Array | float], count: int, anchors: Array | slice) -> Array:
        inputs, y, _ = self.panel.at(np.zeros(1, dtype=int), anchors)
        return Proposal(
            self.anatomy, inputs, y, self.bounds, self.turns, self.random, count, known
        ).draw()

    def best_draw(self) -> Array:
        """A column for the best of one round's candidates, before any descent."""
        return self._screen({}, self.count, 1, self._anchors())[:, :1]

    def _screen(
        self, known: Mapping[str, Array | float], count: int, keep: int, anchors: Array
    ) -> Array:
        """Draw candidates. Keep the best, and a spread of the rest in case those are all alike."""
        theta, rss = self.swarm.score(self.draw(known, count, anchors), np.zeros(count, dtype=int))
        order = np.argsort(rss)[: np.isfinite(rss).sum()]
        if len(order) <= keep:
            return theta[:, order]
        ranks = np.arange(keep) + (np.linspace(0, 1, keep) ** 4 * 0.4 * (len(order) - keep))
        chosen = order[ranks.astype(int)]
        if self.anatomy.denominators:
            better = order[: count // 4]
            smooth = better[~self.panel.has_pole(theta[:, better], _pooled(theta[:, better]))]
            chosen = np.union1d(chosen, smooth[: keep // 4])
        return theta[:, chosen]

    def _keep(self, theta: Array, rss: Array, replacing: Array | None = None) -> None:
        """Add optima to those known, in order of merit."""
        old = np.ones(len(self.rss), dtype=bool)
        if replacing is not None:
            old = ~(self.theta[:, :, None] == replacing[:, None]).all(axis=0).any(axis=1)
        theta, rss = np.hstack([self.theta[:, old], theta]), np.append(self.rss[old], rss)
        order = np.argsort(rss, kind="stable")[: min(np.isfinite(rss).sum(), 300)]
        theta, rss = theta[:, order], rss[order]
        # Equal sums are mostly one optimum, but may be its mirror images: those are kept apart.
        fresh = np.diff(rss, prepend=-np.inf) > 1e-6 * rss + self.blur
        self.twins = theta[:, rss <= rss[:1] * (1 + 1e-7) + self.blur]
        self.theta, self.rss = theta[:, fresh], rss[fresh]

    def _leaders(self, count: int) -> Array:
        """The best few, and the best that have no pole."""
        smooth = np.flatnonzero(~self.panel.has_pole(self.theta, _pooled(self.theta)))
        places = np.union1d(np.arange(len(self.rss))[:count], smooth[: count // 2])
        return self.theta[:, places]

    def finalists(self, near: Array) -> list[Candidate]:
        """The leaders, improved on more rows if there are any, each in its natural form."""
        twins, leaders, swarm = self.twins, self._leaders(max(int(8 * self.effort), 1)), self.swarm
        leaders[:, 0] = most_natural(swarm, twins, near, self.blur)
        if self.rows.n > self.panel.y.shape[1]:
            self.panel = Panel.of(self.curve, self.rows.sample(_FINAL_ROWS).block())
            self.swarm = Swarm(self.panel, self.bounds)
            self.theta, self.rss = leaders[:, :0], np.empty(0)
            self._keep(*self.swarm.descend(leaders, _pooled(leaders), 30))
            # If no leader is defined on every row, the caller can say where one is not.
            leaders = self.theta if len(self.rss) else leaders
        theta, rss = self.swarm.score(leaders, _pooled(leaders))
        theta = np.where(np.isfinite(rss), theta, leaders)
        poles = self.panel.has_pole(theta, _pooled(theta))
        limit = rss[0] * as_good(self.panel.y.shape[1] - len(theta), len(theta)) + self.blur
        found = []
        for column, one, pole in zip(theta.T, rss.tolist(), poles.tolist(), strict=True):
            if one <= limit:
                column = most_natural(swarm, column[:, None], near, self.blur)
                if np.isfinite(one) and swarm is not self.swarm:
                    column = self.swarm.score(column[:, None], np.zeros(1, dtype=int))[0][:, 0]
            found.append(Candidate(column, one, pole, one <= limit))
        return sorted(found, key=lambda one: (not one.plausible, one.has_pole))


def _with_faster_waves(search: _Search) -> _Search:
    """Unevenly spaced rows can show more cycles than half their number, given clear evidence."""
    panel, df = search.panel, search.panel.y.shape[1] - len(search.bounds)
    if not search.anatomy.angles or search.turns >= _MOST_TURNS:
        return search
    gaps = (np.diff(np.unique(one)) for one in panel.inputs)
    uneven = any(len(one) > 2 and np.quantile(one, 0.25) < 0.6 * one.mean() for one in gaps)
    total = np.sum(((panel.y - panel.y.mean()) * panel.roots) ** 2)
    if not uneven or search.rss[0] < 0.05 * total:
        return search
    faster = _Search(search.curve, search.rows, search.bounds, search.given, speed=8)
    clear = as_good(df, len(search.bounds)) ** 2
    return faster if faster.run() and faster.rss[0] * clear < search.rss[0] else search


def _pooled(theta: Array) -> Array:
    """The cell of each candidate, when there is only one."""
    return np.zeros(theta.shape[1], dtype=int)
