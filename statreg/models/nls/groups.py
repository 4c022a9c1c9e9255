"""Starting values for parameters by group: every group is searched at once."""

import numpy as np
import pandas as pd

from statreg.frame.codes import pattern_codes
from statreg.frame.curve import Curve
from statreg.frame.rows import Rows
from statreg.models.nls.proposals import Proposal
from statreg.models.nls.swarm import Panel, Swarm, side_by_side
from statreg.numerics.arrays import Array

_ROWS_EACH = 120
_KEPT = 3
_PROBED = 40


class _Cells:
    """The rows split into cells, within each of which every parameter has one value."""

    def __init__(self, curve: Curve, rows: Rows, bounds: Array, turns: float) -> None:
        block = rows.sample(max(_ROWS_EACH * max(curve.sizes), 20_000)).block()
        columns = np.array(curve.places(block))
        cell = pattern_codes(columns, block.n)
        places, used = side_by_side(cell, _ROWS_EACH)
        self.panel, self.columns = Panel.of(curve, block, places, used), columns[:, places[:, 0]]
        self.curve, self.bounds, self.count = curve, bounds, len(places)
        self.turns = min(turns, max(float(np.bincount(cell).max()) / 2, 1))
        self.random = np.random.default_rng(0)
        parameters = curve.function.parameters
        self.shared = [place for place, name in enumerate(parameters) if name not in curve.levels]

    def improve(self, theta: Array, held: list[int], draws: int) -> tuple[Array, Array]:
        """Each cell's best parameters, from `theta` or else from clearly better fresh draws."""
        swarm, each = Swarm(self.panel, self.bounds, held), np.arange(self.count)
        theta, rss = swarm.descend(theta, each, 30)
        if not (draws and swarm.nonlinear):
            return theta, rss
        # Unless the first cells gain from a search, only those that fit badly are given one.
        left = rss / (self.panel.roots > 0).sum(axis=1)
        typical = np.quantile(np.where(np.isfinite(left), left, 1e300), 0.25)
        doubtful = each[~(left < 4 * typical) & (each >= _PROBED)]
        if self._redraw(swarm, theta, rss, held, each[:_PROBED], draws):
            doubtful = each[_PROBED:]
        for first in range(0, len(doubtful), _PROBED):
            self._redraw(swarm, theta, rss, held, doubtful[first : first + _PROBED], draws)
        return theta, rss

    def _redraw(
        self, swarm: Swarm, theta: Array, rss: Array, held: list[int], some: Array, draws: int
    ) -> bool:
        """Search some cells afresh, and put what is better in place. True if anything was."""
        cells, names = np.repeat(some, draws), self.curve.function.parameters
        anchors = np.linspace(0, self.panel.y.shape[1] - 1, 24).astype(int)
        inputs, y, _ = self.panel.at(cells, np.unique(anchors))
        known = {names[place]: theta[place, cells] for place in held}
        drawn = Proposal(
            self.panel.anatomy, inputs, y, self.bounds, self.turns, self.random, len(cells), known
        ).draw()
        drawn, scores = swarm.score(drawn, cells)
        ranks = np.argsort(scores.reshape(-1, draws), axis=1)[:, :_KEPT]
        best = (ranks + draws * np.arange(len(some))[:, None]).ravel()
        found, scores = swarm.descend(drawn[:, best], cells[best], 30)
        # Mirror images and poles are no gain: all the groups should be read in the same way.
        flipped = (np.sign(found) != np.sign(theta[:, cells[best]]))[swarm.nonlinear].any(axis=0)
        odd = 1 + 0.01 * flipped + self.panel.has_pole(found, cells[best])
        merit = (scores * odd).reshape(-1, _KEPT)
        winner = merit.argmin(axis=1) + _KEPT * np.arange(len(some))
        before = rss[some] * (1 + self.panel.has_pole(theta[:, some], some))
        gain = merit.min(axis=1) < before * (1 - 1e-4)
        theta[:, some[gain]], rss[some[gain]] = found[:, winner[gain]], scores[winner[gain]]
        return bool(gain.any())

    def coefficients(self, theta: Array) -> Array:
        """Each coefficient's median over the cells that use it."""
        medians = pd.Series(theta.ravel()).groupby(self.columns.ravel()).median()
        coef = np.array(medians.reindex(range(len(self.curve.names))), dtype=float)
        typical = np.repeat(np.nan_to_num(np.median(theta, axis=1), nan=1.0), self.curve.sizes)
        return np.where(np.isnan(coef), typical, coef)

    def spread(self, coef: Array) -> Array:
        return np.asarray(self.curve.extended(coef)[self.columns])


def widest_bounds(curve: Curve, bounds: Array) -> Array:
    """For each parameter, bounds that take in those of all its groups."""
    parts = np.split(bounds, np.cumsum(curve.sizes))[:-1]
    return np.array([[one[:, 0].min(), one[:, 1].max()] for one in parts])


def descend_each(curve: Curve, rows: Rows, bounds: Array, start: Array) -> Array:
    """Let each group go its own way from a start, since no one damping suits hundreds at once."""
    cells = _Cells(curve, rows, widest_bounds(curve, bounds), 1.0)
    theta, rss = cells.improve(cells.spread(start), cells.shared, 0)
    return np.clip(cells.coefficients(theta), *bounds.T) if np.isfinite(rss).all() else start


def group_starts(
    curve: Curve, rows: Rows, bounds: Array, pooled: Array, turns: float
) -> list[tuple[Array, float]]:
    """Coefficients and their sums of squares, best first, from optima of the pooled data."""
    cells = _Cells(curve, rows, bounds, turns)
    function, found = curve.function, []
    draws = 100 * min(len(function.parameters) - len(function.linear), 4)
    if cells.panel.anatomy.angles:
        draws = max(draws, int(8 * cells.turns))
    common = np.repeat(pooled[:, 0] if pooled.size else np.ones(len(bounds)), curve.sizes)
    origins = [common]
    if cells.shared and cells.panel.y.shape[1] > len(bounds):
        # Pooling unlike groups distorts the shared parameters; separate fits do not.
        origins.append(cells.coefficients(cells.improve(cells.spread(common), [], draws)[0]))
    for origin in origins:
        found.append(
            cells.coefficients(cells.improve(cells.spread(origin), cells.shared, draws)[0])
        )
    still = Swarm(cells.panel, bounds, range(len(bounds)))
    scored = [
        (coef, float(still.score(cells.spread(coef), np.arange(cells.count))[1].sum()))
        for coef in [*found, common]
    ]
    return sorted(scored, key=lambda pair: pair[1])
