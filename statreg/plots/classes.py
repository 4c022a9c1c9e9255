"""Plots of a classifier: its confusion matrix, decision regions and ROC curves."""

from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap

from statreg.analysis.confusion import ConfusionMatrix
from statreg.analysis.roc import RocCurve
from statreg.errors import StatregError
from statreg.plots.canvas import (
    GUIDE,
    Canvas,
    colour,
    describe,
    legend,
    legend_place,
    named_ticks,
    plain,
    points,
)
from statreg.plots.choices import choose
from statreg.plots.grid import Predictors

_STEPS = 250


def confusion(fit: Any, canvas: Canvas, new: Any = None) -> None:
    _heat_map(fit if isinstance(fit, ConfusionMatrix) else fit.confusion_matrix(new), canvas.one())


def _heat_map(table: ConfusionMatrix, ax: Any) -> None:
    rates, count = table.rates.to_numpy(), len(table.classes)
    ax.imshow(rates, cmap="Blues", vmin=0, vmax=1)
    for (row, column), tally in np.ndenumerate(table.tallies if count <= 15 else np.empty((0, 0))):
        tint = "white" if rates[row, column] > 0.6 else "black"
        text = f"{tally:.0f}" if tally % 1 == 0 else f"{tally:.1f}"
        ax.text(column, row, text, ha="center", va="center", color=tint, fontsize="small")
    named_ticks(ax.xaxis, table.classes)
    named_ticks(ax.yaxis, table.classes)
    rate = "Apparent error rate" if table.apparent else "Error rate"
    describe(ax, f"{rate} {table.error_rate:.1%}", "Predicted", "Observed")


def roc(fit: Any, canvas: Canvas, new: Any = None) -> None:
    if isinstance(fit, RocCurve):
        curves = [fit]
    else:
        classes = fit.class_names if len(fit.class_names) > 2 else fit.class_names[1:]
        curves = [fit.roc(new, positive=one) for one in classes]
    ax = canvas.one()
    ax.plot([0, 1], [0, 1], **GUIDE)
    for place, curve in enumerate(curves):
        drawn = np.unique(np.linspace(0, len(curve.sensitivity) - 1, 4000).astype(int))
        name = plain(f"{curve.positive}: area {curve.auc:.3f}")
        x, y = 1 - curve.specificity[drawn], curve.sensitivity[drawn]
        ax.plot(x, y, color=colour(place), label=name)
    ax.set_aspect("equal")
    legend(ax, loc="lower right")
    describe(
        ax,
        "ROC, on the rows fitted" if curves[0].apparent else "ROC",
        "1 − specificity",
        "Sensitivity",
    )


def regions(fit: Any, canvas: Canvas, terms: Any = None, at: Any = None) -> None:
    grid = Predictors(fit, at)
    numeric = [column for column in grid.columns.values() if not column.levels]
    pair = [numeric[place] for place in choose(terms, [one.name for one in numeric])]
    if len(pair) < 2 or (terms is not None and len(pair) > 2):
        raise StatregError("Decision regions take two numeric predictors. Try kind='curve'.")
    across, up, ax = *pair[:2], canvas.one()
    spans = [one.span(_STEPS) for one in (across, up)]
    x, y = np.meshgrid(*(one.mean() + 1.08 * (one - one.mean()) for one in spans))
    # The margin may leave a transform's domain, where no class is predicted.
    shares = _probabilities(grid, {across: x.ravel(), up: y.ravel()})
    best = np.ma.masked_where(np.isnan(shares[0]), shares.argmax(axis=0)).reshape(x.shape)
    tints = ListedColormap([colour(place) for place in range(len(shares))])
    extent = (x.min(), x.max(), y.min(), y.max())
    ax.imshow(
        best, tints, vmin=-0.5, vmax=len(shares) - 0.5, alpha=0.18, origin="lower", extent=extent,
        aspect="auto", interpolation="nearest",
    )  # fmt: skip
    across.lay_along(ax.xaxis)
    up.lay_along(ax.yaxis)
    counts = grid.frame.collect(lambda block: fit.class_counts(block).T)
    for place, name in enumerate(fit.class_names):
        rows = counts[:, place] > 0
        points(ax, across.values[rows], up.values[rows], place, plain(name, 25))
    legend(ax, loc=legend_place(grid.frame.n))
    title = "; ".join(filter(None, ["Predicted class", grid.held(across, up)]))
    describe(ax, title, across.name, up.name)


def _probabilities(grid: Predictors, varied: Any) -> Any:
    if grid.fit.kind == "multinom":
        return grid.predict(varied, type="probs").to_numpy().T
    success = grid.predict(varied, type="response").to_numpy()
    return np.array([1 - success, success])


def probabilities(fit: Any, canvas: Canvas, x: str | None = None, at: Any = None) -> None:
    _probability_curves(Predictors(fit, at), canvas.one(), x)


def _probability_curves(grid: Predictors, ax: Any, x: str | None = None) -> None:
    across = grid.pick(x)
    places = across.span(_STEPS)
    for place, shares in enumerate(_probabilities(grid, {across: places})):
        name = plain(grid.fit.class_names[place], 25)
        ax.plot(places, shares, "o:" if across.levels else "-", color=colour(place), label=name)
    across.lay_along(ax.xaxis)
    ax.set_ylim(-0.02, 1.02)
    legend(ax)
    describe(ax, grid.held(across).capitalize(), across.name, "Probability")


def overview(fit: Any, canvas: Canvas) -> None:
    """The confusion matrix, beside the ROC curves."""
    if canvas.ax is not None:
        return confusion(fit, canvas)
    left, right = canvas.several(2, 3.8)
    confusion(fit, Canvas(left))
    roc(fit, Canvas(right))
