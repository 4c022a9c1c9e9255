"""Plots of bootstrap replicates and of cross-validation."""

from typing import Any

import numpy as np

from statreg.plots import classes
from statreg.plots.canvas import BLUE, GUIDE, RED, Canvas, describe
from statreg.plots.choices import choose


def replicates(
    result: Any, canvas: Canvas, terms: Any = None, level: float = 0.95, method: str = "percentile"
) -> None:
    table, limits = result.replicates, result.confint(level, method=method).to_numpy()
    places = choose(terms, list(table.columns))
    for place, ax in zip(places, canvas.several(len(places)), strict=True):
        values = table.iloc[:, place].to_numpy()
        ax.hist(values[np.isfinite(values)], 40, color=BLUE, alpha=0.6)
        ax.axvline(result.estimate.iloc[place], color=RED)
        for limit in limits[place]:
            ax.axvline(limit, **GUIDE | {"zorder": 2})
        describe(
            ax,
            f"Estimate and {100 * level:g}% {method} interval",
            table.columns[place],
            "Replicates",
        )


def folds(result: Any, canvas: Canvas) -> None:
    if result.confusion is not None:
        return classes.confusion(result.confusion, canvas)
    ax, name = canvas.one(), next(one for one in result.measures.index if one in result.by_fold)
    losses = result.by_fold[name].to_numpy()
    ax.plot(
        np.arange(1, len(losses) + 1),
        losses,
        "o",
        color=BLUE,
        markersize=5 if len(losses) < 100 else 2,
    )
    ax.axhline(result.measures[name], **GUIDE)
    ax.set_ylim(bottom=0)
    describe(ax, "Out-of-sample error by fold, and overall", "Fold", name)
