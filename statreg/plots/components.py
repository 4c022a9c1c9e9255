"""Plots of principal components."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from statreg.errors import StatregError
from statreg.plots.canvas import (
    BLUE,
    GREY,
    RED,
    Canvas,
    describe,
    legend,
    legend_place,
    name_rows,
    plain,
    points,
)
from statreg.plots.grid import Predictor
from statreg.plots.tags import tag

_MOST_COMPONENTS = 30
_MOST_ARROWS = 15


def components_of(fit: Any) -> Any:
    """The principal components of a fit, or None."""
    return fit if fit.kind == "pca" else getattr(fit, "pca", None)


def scree(fit: Any, canvas: Canvas) -> None:
    _scree(components_of(fit), canvas.one())


def _scree(pca: Any, ax: Any) -> None:
    shares = 100 * pca.explained.to_numpy()[:_MOST_COMPONENTS]
    places = np.arange(1, len(shares) + 1)
    colours = [BLUE if place <= len(pca.names) else GREY for place in places]
    ax.plot(places, shares.cumsum(), "o-", color=RED, markersize=4, label="Cumulative")
    ax.bar(places, shares, color=colours, alpha=0.8, label="Each")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_ylim(0, 103)
    legend(ax, loc="center right")
    describe(ax, "Scree plot", "Component", "Variance explained, %")


def biplot(
    fit: Any, canvas: Canvas, components: Any = (1, 2), by: str | None = None, labels: int = 3
) -> None:
    pca = components_of(fit)
    if np.shape(components) != (2,) or not set(components) <= set(range(1, len(pca.names) + 1)):
        raise StatregError(
            f"A biplot takes two of the {len(pca.names)} components kept, as (1, 2)."
        )
    _biplot(pca, canvas.one(5), [int(one) - 1 for one in components], by, labels)


def _biplot(pca: Any, ax: Any, pair: list[int], by: str | None, labels: int) -> None:
    frame = pca.rows.in_memory()
    x, y = frame.collect(lambda block: pca.project(block)[:, pair]).T
    if by is None:
        points(ax, x, y)
    elif by not in frame.table:
        raise StatregError(f"by= must be a column of the data, not {by!r}.")
    else:
        groups = Predictor(frame, by, True)
        if len(groups.levels) > 12:
            raise StatregError(f"by= takes at most 12 groups, and {by} has more.")
        for place, level in enumerate(groups.levels):
            rows = groups.values == place
            points(ax, x[rows], y[rows], place, plain(level, 25))
        legend(ax, by, loc=legend_place(frame.n))
    loadings = pca.loadings.iloc[:, pair]
    lengths = np.hypot(*loadings.to_numpy().T)
    scale = 0.85 * min(np.abs(x).max(), 2 * np.abs(y).max()) / lengths.max()
    longest = loadings.iloc[np.argsort(-lengths)[:_MOST_ARROWS]]
    tips = scale * longest.to_numpy()
    for name, tip in zip(longest.index, tips, strict=True):
        ax.annotate(
            "", tip, (0, 0), arrowprops={"arrowstyle": "->", "color": "#333333", "shrinkA": 0}
        )
        ax.plot([0, tip[0]], [0, tip[1]], linestyle="none")  # For the labels to keep off.
        tag(ax, plain(name, 25), tip, fontsize="small", fontweight="bold")
    ax.update_datalim(1.25 * tips)
    ax.autoscale_view()
    ax.set_aspect("equal", adjustable="datalim")
    name_rows(ax, x, y, x**2 + y**2, frame.block().row_name, labels)
    names = [f"{pca.names[one]} ({pca.explained.iloc[one]:.1%})" for one in pair]
    describe(ax, "Biplot", *names)


def overview(fit: Any, canvas: Canvas, by: str | None = None, labels: int = 0) -> None:
    if len(fit.names) < 2 or canvas.ax is not None:
        return scree(fit, canvas)
    left, right = canvas.several(2, 3.8)
    _scree(fit, left)
    _biplot(fit, right, [0, 1], by, labels)
