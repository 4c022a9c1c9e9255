"""Plots of an estimate for each group: random effects and marginal means."""

from typing import Any

import numpy as np
import pandas as pd

from statreg.analysis.means_result import MarginalMeans
from statreg.errors import StatregError, check_share
from statreg.numerics.arrays import scattered
from statreg.numerics.distributions import critical_value
from statreg.plots import diagnostics
from statreg.plots.canvas import (
    BLUE,
    GUIDE,
    MARKERS,
    Canvas,
    colour,
    describe,
    legend,
    named_ticks,
    plain,
)
from statreg.plots.choices import choose

_MOST_NAMED = 40
_MOST_DRAWN = 1000
_MOST_LETTERED = 100


def _effects(fit: Any) -> list[tuple[str, Any, Any]]:
    """Each grouping factor's name, and one of its effects with the conditional deviations."""
    effects = fit.ranef()
    return [
        (group, table.iloc[:, place], effects.cond_sd[group].iloc[:, place])
        for group, table in effects.items()
        for place in range(table.shape[1])
    ]


def _caterpillar(ax: Any, group: str, effect: Any, spread: Any, level: float) -> None:
    order = np.argsort(effect.to_numpy())
    ranks = np.unique([*scattered(len(order), _MOST_DRAWN), 0, len(order) - 1])
    values, named = effect.to_numpy()[order[ranks]], len(order) <= _MOST_NAMED
    margins = critical_value(level, np.inf) * spread.to_numpy()[order[ranks]]
    ax.axvline(0, **GUIDE)
    ax.hlines(
        ranks,
        values - margins,
        values + margins,
        color=BLUE,
        alpha=0.6,
        linewidth=1 if named else 0.3,
    )
    ax.plot(values, ranks, "o", color=BLUE, markersize=4 if named else 1)
    if named:
        named_ticks(ax.yaxis, list(effect.index[order]))
        ax.tick_params(axis="y", labelsize="x-small")
    describe(
        ax,
        f"Random effects, with {100 * level:g}% limits",
        effect.name,
        group if named else f"{group}, by rank",
    )


def caterpillar(fit: Any, canvas: Canvas, terms: Any = None, level: float = 0.95) -> None:
    check_share("level", level)
    effects = _effects(fit)
    groups = list(dict.fromkeys(group for group, _, _ in effects))
    chosen = [groups[place] for place in choose(terms, groups)]
    effects = [effect for effect in effects if effect[0] in chosen]
    for effect, ax in zip(effects, canvas.several(len(effects), 4), strict=True):
        _caterpillar(ax, *effect, level)


def mixed_overview(fit: Any, canvas: Canvas) -> None:
    """The residuals, then the first random effects."""
    effects = _effects(fit)[:4]
    first, second, *rest = canvas.several(2 + len(effects))
    diagnostics.residuals(fit, Canvas(first))
    diagnostics.qq(fit, Canvas(second))
    for effect, ax in zip(effects, rest, strict=True):
        _caterpillar(ax, *effect, 0.95)


def means(fit: Any, canvas: Canvas, specs: str | None = None, alpha: float = 0.05) -> None:
    if isinstance(fit, MarginalMeans) == (specs is not None):
        raise StatregError("Plot the result of emmeans(), or a fit with specs='~ a | b'.")
    result = fit if specs is None else fit.emmeans(specs)
    table, ax = result.table, canvas.one()
    compared = bool(result.factors) and len(table[list(result.factors)].drop_duplicates()) > 1
    crowded = len(table) > _MOST_LETTERED
    check_share("alpha", alpha)
    lettered = compared and not crowded
    table = result.letters(alpha).sort_index() if lettered else table.assign(letters="")

    def joined(columns: Any) -> list[str]:
        return [", ".join(map(str, row)) for row in table[list(columns)].to_numpy().tolist()]

    cells, groups = joined(result.factors), joined(result.by)
    (columns, names), (owners, sets) = pd.Index(cells).factorize(), pd.Index(groups).factorize()
    for place, group in enumerate(sets):
        rows = table[owners == place]
        x = columns[owners == place] + 0.6 * ((place + 0.5) / len(sets) - 0.5)
        thin: dict[str, Any] = {"linewidth": 0.3, "alpha": 0.5} if crowded else {}
        ax.vlines(x, rows["lwr"], rows["upr"], color=colour(place), **thin)
        ax.plot(
            x,
            rows["estimate"],
            MARKERS[place % len(MARKERS)],
            color=colour(place),
            markersize=2 if crowded else None,
            label=plain(group, 25) or None,
        )
        for at, top, letters in zip(x, rows["upr"], rows["letters"], strict=True):
            if lettered and np.isfinite(top):
                ax.annotate(
                    plain(letters),
                    (at, top),
                    (0, 3),
                    textcoords="offset points",
                    ha="center",
                    color=colour(place),
                )
    named_ticks(ax.xaxis, list(names), _MOST_NAMED if len(names) <= _MOST_NAMED else 20)
    ax.set_xlim(-0.6, len(names) - 0.4)
    ax.margins(y=0.1)
    legend(ax, ", ".join(result.by))
    title = f"Marginal means with {100 * result.level:g}% limits"
    if compared and crowded:
        title += ". Too many to letter here; see letters()"
    elif compared:
        title += ". Those that share no letter differ"
        title += f", within each {', '.join(result.by)}" * bool(result.by)
    describe(ax, title, ", ".join(result.factors), _scale_name(result))


def _scale_name(result: MarginalMeans) -> str:
    if result.scale is None or result.scale.undo is None:
        return f"Marginal mean of {result.response}"
    return f"Mean of {result.response}, transformed back"
