"""Plots of residuals and of influence."""

import functools
import itertools
from typing import Any

import numpy as np
from scipy import special

from statreg.errors import check_choice, check_share
from statreg.fit.influence import Influence
from statreg.frame.labels import in_pandas
from statreg.inference.influence import Deletion
from statreg.numerics.arrays import Array, scattered
from statreg.plots.canvas import BLUE, GREY, GUIDE, RED, Canvas, describe, name_rows, points, trend
from statreg.plots.choices import choose

_SIMULATIONS = 400
_MOST_SIMULATED_ROWS = 1000


class Residuals:
    """A fit's rows in memory, with the measures that the diagnostic panels draw."""

    def __init__(self, fit: Any) -> None:
        self.fit = fit
        self.frame = fit.rows.in_memory()
        self.name = self.frame.block().row_name
        self.is_glm = fit.kind == "glm"
        self.hat = self.distance = None
        if isinstance(fit, Influence):
            model = fit.linearisation

            def measures(block: Any) -> Array:
                row = Deletion(model, block)
                pearson = row.tangent.pearson
                return np.array([pearson, row.rstandard(), row.hat, row.cooks_distance()]).T

            self.raw, self.standard, self.hat, self.distance = self.frame.collect(measures).T
        else:
            kind = "response" if fit.kind == "rq" else "pearson"
            self.raw = self.frame.collect(lambda block: fit.residual(block, kind))
            self.standard = self.raw / (fit.sigma() if hasattr(fit, "sigma") else self.raw.std())

    @functools.cached_property
    def fitted(self) -> Array:
        mean: Array = self.frame.collect(self.fit.mean)
        return self.fit.link.link(mean) if self.is_glm else mean

    @property
    def fitted_name(self) -> str:
        return "Linear predictor" if self.is_glm else "Fitted values"

    def scatter(self, ax: Any, x: Array, y: Array, size: Array, labels: int) -> None:
        points(ax, x, y)
        trend(ax, x, y)
        name_rows(ax, x, y, size, self.name, labels)


def _against_fitted(rows: Residuals, ax: Any, labels: int) -> None:
    ax.axhline(0, **GUIDE)
    rows.scatter(ax, rows.fitted, rows.raw, np.abs(rows.raw), labels)
    scaled = rows.is_glm or (rows.frame.weighted and rows.fit.kind != "rq")
    name = "Pearson residuals" if scaled else "Residuals"
    describe(ax, "Residuals against fitted", rows.fitted_name, name)


def _scale_location(rows: Residuals, ax: Any, labels: int) -> None:
    sizes = np.sqrt(np.abs(rows.standard))
    rows.scatter(ax, rows.fitted, sizes, sizes, labels)
    ax.set_ylim(bottom=0)
    describe(ax, "Scale and location", rows.fitted_name, "√|Standardised residuals|")


def _leverage(rows: Residuals, ax: Any, labels: int) -> None:
    assert rows.hat is not None and rows.distance is not None
    ax.axhline(0, **GUIDE)
    points(ax, rows.hat, rows.standard)
    ax.set_xlim(0, min(ax.get_xlim()[1], 1))
    ax.set_ylim(ax.get_ylim())
    name_rows(ax, rows.hat, rows.standard, rows.distance, rows.name, labels)
    hats = np.linspace(0, ax.get_xlim()[1], 100)[1:]
    for distance, dashes in ((0.5, ":"), (1, "--")):
        limit = np.sqrt(distance * rows.fit.linearisation.rank * (1 - hats) / hats)
        if limit[-1] < np.abs(ax.get_ylim()).max():
            ax.plot(hats, limit, dashes, color=RED, linewidth=0.9, label=f"Cook's D = {distance}")
            ax.plot(hats, -limit, dashes, color=RED, linewidth=0.9)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize="x-small", frameon=False, loc="best" if len(rows.hat) < 999 else 4)
    describe(ax, "Residuals against leverage", "Leverage", "Standardised residuals")


def _normal_scores(rows: Residuals, ax: Any, labels: int, level: float = 0.95) -> None:
    values, name, projected = rows.standard, "Standardised residuals", rows.hat is not None
    if rows.is_glm and not rows.fit.family.name.startswith("quasi"):
        # Only these are normal when a discrete or skewed model is right.
        values = rows.frame.collect(lambda block: rows.fit.residual(block, "quantile"))
        name, projected = "Quantile residuals", False
    order = np.argsort(values)
    order = order[np.isfinite(values[order])]
    count, ordered = len(order), values[order]
    offset = 0.375 if count <= 10 else 0.5
    scores = special.ndtri((np.arange(1, count + 1) - offset) / (count + 1 - 2 * offset))
    tails = [(1 - level) / 2, (1 + level) / 2]
    if projected and 0 < count <= _MOST_SIMULATED_ROWS:
        ranks, limits = np.arange(count), np.quantile(_simulated(rows, order), tails, axis=1)
    else:  # The residuals are as good as independent, so the limits are known exactly.
        ranks = np.unique(np.searchsorted(scores, np.linspace(-6, 6, 300)).clip(0, count - 1))
        limits = special.ndtri(special.betaincinv(ranks + 1, count - ranks, np.c_[tails]))
    if count:
        ax.fill_between(scores[ranks], *limits, color=GREY, alpha=0.2, linewidth=0)
    ax.axline((0, 0), slope=1, **GUIDE)
    points(ax, scores, ordered)
    name_rows(ax, scores, ordered, np.abs(ordered), lambda at: rows.name(order[at]), labels)
    describe(ax, f"Normal Q–Q, with a {100 * level:g}% envelope", "Normal quantiles", name)


def _simulated(rows: Residuals, kept: Array) -> Array:
    """Sorted standardised residuals of normal responses under the fit's own design."""
    model = rows.fit.linearisation
    basis = model.orthonormal(model.tangent(rows.frame.block()))
    noise = np.random.default_rng(0).normal(size=(len(basis), _SIMULATIONS))
    noise -= basis @ (basis.T @ noise)
    noise /= np.sqrt((noise**2).sum(axis=0) / model.df_residual)
    assert rows.hat is not None
    return np.asarray(np.sort(noise[kept] / np.sqrt(1 - rows.hat[kept])[:, None], axis=0))


def _distances(rows: Residuals, ax: Any, labels: int) -> None:
    cooks(rows.fit, Canvas(ax), labels)


def diagnostics(fit: Any, canvas: Canvas, labels: int = 3, which: Any = None) -> None:
    rows = Residuals(fit)
    panels = {1: _against_fitted, 2: _normal_scores, 3: _scale_location}
    panels |= {} if rows.hat is None else {4: _distances, 5: _leverage}
    chosen = [one for one in panels if one != 4] if which is None else np.ravel(which).tolist()
    for one in chosen or [None]:
        check_choice("which", one, tuple(panels))
    for one, ax in zip(chosen, canvas.several(len(chosen)), strict=True):
        panels[one](rows, ax, labels)


def residuals(fit: Any, canvas: Canvas, labels: int = 3) -> None:
    _against_fitted(Residuals(fit), canvas.one(), labels)


def qq(fit: Any, canvas: Canvas, labels: int = 3, level: float = 0.95) -> None:
    check_share("level", level)
    _normal_scores(Residuals(fit), canvas.one(), labels, level)


def scale_location(fit: Any, canvas: Canvas, labels: int = 3) -> None:
    _scale_location(Residuals(fit), canvas.one(), labels)


def leverage(fit: Any, canvas: Canvas, labels: int = 3) -> None:
    _leverage(Residuals(fit), canvas.one(), labels)


def _by_row(ax: Any, results: Any, limit: float, labels: int, name: str) -> None:
    """A spike for each row; of many rows, the extremes of each run."""
    values = np.asarray(results, dtype=float)
    starts = scattered(len(values), 1000)
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    ax.vlines(starts, np.fmin(low, 0), np.fmax(high, 0), color=BLUE, linewidth=1)
    for side in (1, -1) if (low < 0).any() else (1,):
        ax.axhline(side * limit, **GUIDE)
    ax.margins(y=0.08)
    places = np.arange(len(values), dtype=float)
    name_rows(ax, places, values, np.abs(values), lambda at: str(results.index[at]), labels)
    describe(ax, "", "Position of the row", name)


def cooks(fit: Any, canvas: Canvas, labels: int = 3) -> None:
    distances = in_pandas(fit.cooks_distance())
    _by_row(canvas.one(), distances, 4 / fit.rows.n, labels, "Cook's distance")


def dffits(fit: Any, canvas: Canvas, labels: int = 3) -> None:
    limit = 2 * (fit.linearisation.rank / fit.rows.n) ** 0.5
    _by_row(canvas.one(), in_pandas(fit.dffits()), limit, labels, "DFFITS")


def dfbetas(fit: Any, canvas: Canvas, terms: Any = None, labels: int = 3) -> None:
    estimates = fit.estimates
    places = choose(terms, list(itertools.compress(estimates.names, np.isfinite(estimates.values))))
    panels, table = canvas.several(len(places)), in_pandas(fit.changes(True, places))
    for place, ax in enumerate(panels):
        _by_row(ax, table.iloc[:, place], 2 / fit.rows.n**0.5, labels, "DFBETAS")
        describe(ax, table.columns[place], "Position of the row", "DFBETAS")
