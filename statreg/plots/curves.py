"""The data with what the model predicts: curves, bands, effects and quantile fans."""

from typing import Any

import numpy as np
from matplotlib.patheffects import withStroke

from statreg.errors import StatregError, check_choice
from statreg.formula.tree import is_call
from statreg.formula.values import label
from statreg.numerics.arrays import Array
from statreg.plots.canvas import (
    BLUE,
    GUIDE,
    RED,
    Canvas,
    colour,
    describe,
    legend,
    legend_place,
    plain,
    points,
)
from statreg.plots.choices import choose
from statreg.plots.grid import Predictor, Predictors
from statreg.plots.tags import tag_each

_STEPS = 200
_MOST_DEFAULT_GROUPS = 8
_MOST_GROUPS = 40


def _response_options(fit: Any) -> dict[str, Any]:
    return {"glm": {"type": "response"}, "lmer": {"re_form": "~0"}}.get(fit.kind, {})


def _response_name(fit: Any) -> str:
    response = fit.request.terms.response
    return f"Share of {response.args[0].text}" if is_call(response, "cbind") else str(response.text)


def _observed(grid: Predictors) -> Array:
    observed = getattr(grid.fit, "observed", lambda block: (block.y,))
    return np.asarray(grid.frame.collect(lambda block: observed(block)[0]))


def _band(ax: Any, x: Predictor, at: Array, found: Array, tint: str, outer: bool) -> None:
    """A band, and unless it is the `outer` one, the line within it."""
    if x.levels:
        if found.shape[1] > 1:
            ax.vlines(at, *found[:, 1:].T, color=tint, linewidth=0.8 if outer else 2.5)
        ax.plot(at, found[:, 0], "D", color=tint, markeredgecolor="white", zorder=3)
        return
    if found.shape[1] > 1:
        ax.fill_between(at, *found[:, 1:].T, color=tint, alpha=0.08 if outer else 0.22, linewidth=0)
    if not outer:
        ax.plot(at, found[:, 0], color=tint, path_effects=[withStroke(linewidth=3, foreground="w")])


def _groups(grid: Predictors, x: Predictor, by: str | None) -> Predictor | None:
    if by is not None:
        groups = grid.pick(by, discrete=True)
        if len(groups.levels) > _MOST_GROUPS:
            raise StatregError(f"by= takes at most {_MOST_GROUPS} groups, and {by} has more.")
        return groups
    others = (one for one in grid.columns.values() if one is not x and one.name not in grid.at)
    return next((one for one in others if 1 < len(one.levels) <= _MOST_DEFAULT_GROUPS), None)


def _draw_curve(
    grid: Predictors,
    ax: Any,
    x: Predictor,
    by: Predictor | None,
    intervals: list[str | None],
    level: float,
    data: bool = True,
    log_x: bool = False,
    places: Array | None = None,
) -> None:
    x.lay_along(ax.xaxis, log_x)
    y, count = _observed(grid) if data else None, len(by.levels) if by else 1
    for place in range(count):
        rows = by.values == place if by else slice(None)
        at = x.span(_STEPS, log_x, rows) if places is None else places
        shift = 0.7 * ((place + 0.5) / count - 0.5) if x.levels else 0.0
        name = plain(by.levels[place], 25) if by else None
        if y is not None:
            jitter = (
                np.random.default_rng(0).uniform(-0.2, 0.2, len(y[rows])) / count if x.levels else 0
            )
            points(ax, x.values[rows] + shift + jitter, y[rows], place, name)
        else:
            ax.plot([], [], color=colour(place), label=name)
        varied = {x: at} | ({by: np.full(len(at), place)} if by else {})
        for interval in intervals:
            found = grid.predict(
                varied, interval=interval, level=level, **_response_options(grid.fit)
            )
            outer = interval == "prediction" and len(intervals) > 1
            _band(ax, x, at + shift, np.asarray(found).reshape(len(at), -1), colour(place), outer)
    legend(ax, by.name if by else "", loc=legend_place(grid.frame.n))


def curve(
    fit: Any,
    canvas: Canvas,
    x: str | None = None,
    by: str | None = None,
    at: Any = None,
    interval: str | None = "auto",
    level: float = 0.95,
    log_x: bool = False,
) -> None:
    check_choice("interval", interval, ("auto", "both", "confidence", "prediction", None))
    grid = Predictors(fit, at)
    across = grid.pick(x)
    groups = _groups(grid, across, by)
    if interval == "auto":
        noisy = fit.kind in ("lm", "nls", "loess", "smooth_spline") and not fit.rows.weighted
        interval = "both" if noisy and groups is None else "confidence"
    intervals: list[str | None] = ["prediction", "confidence"] if interval == "both" else [interval]
    ax = canvas.one()
    _draw_curve(grid, ax, across, groups, intervals, level, log_x=log_x)
    bands = f"{100 * level:g}% {' and '.join(map(str, intervals[::-1]))} limits" if interval else ""
    title = "; ".join(filter(None, [bands, grid.held(across, groups)]))
    describe(ax, title, across.name, _response_name(fit))


def effects(
    fit: Any,
    canvas: Canvas,
    terms: Any = None,
    by: str | None = None,
    at: Any = None,
    level: float = 0.95,
) -> None:
    grid = Predictors(fit, at)
    groups = None if by is None else _groups(grid, grid.pick(None), by)
    columns = [one for one in grid.columns.values() if one.name != by]
    columns = [columns[place] for place in choose(terms, [one.name for one in columns])]
    panels = canvas.several(len(columns))
    for column, ax in zip(columns, panels, strict=True):
        _draw_curve(grid, ax, column, groups, ["confidence"], level, data=False)
        if not column.levels:
            rug = np.unique(
                np.nanquantile(column.values[:20_000], np.linspace(0, 1, 100), method="nearest")
            )
            ax.plot(rug, 0 * rug, "|", color=GUIDE["color"], transform=ax.get_xaxis_transform())
        describe(ax, "", column.name, _response_name(fit))
    ends = [end for ax in panels for end in ax.get_ylim()]
    for ax in panels:
        ax.set_ylim(min(ends), max(ends))


def fan(fit: Any, canvas: Canvas, x: str | None = None, at: Any = None) -> None:
    grid = Predictors(fit, at)
    across, ax = grid.pick(x), canvas.one()
    places = across.span(_STEPS)
    lines = np.asarray(grid.predict({across: places})).reshape(len(places), -1).T
    across.lay_along(ax.xaxis)
    points(ax, across.values, _observed(grid), -1)
    for depth in range(len(lines) // 2):
        ax.fill_between(
            places, lines[depth], lines[-1 - depth], color=BLUE, alpha=0.12, linewidth=0
        )
    ends = []
    for tau, line in zip(fit.taus, lines, strict=True):
        tint = RED if tau == 0.5 else BLUE
        ax.plot(places, line, color=tint, linewidth=1.2)
        ends.append((f"{tau:g}", (places[-1], line[-1]), "data", tint))
    ax.margins(x=0.11)
    tag_each(ax, ends)
    title = "; ".join(filter(None, ["Fitted quantiles", grid.held(across)]))
    describe(ax, title, across.name, _response_name(fit))


def features(fit: Any, canvas: Canvas, x: str | None = None, at: Any = None) -> None:
    grid, ax = Predictors(fit, at), canvas.one()
    across = grid.pick(x)
    others = (one for one in grid.columns.values() if one is not across and not one.levels)
    held = {one.name: one.as_data(np.array([one.typical()]))[0] for one in others} | grid.at
    found = fit.curve_features(x=across.name, at=held)
    table = found.table.assign(x=found.positions)
    groups = _groups(
        grid, across, next((name for name in table.columns[:-4] if name in grid.columns), None)
    )
    low, high = across.span(2)
    near = table["x"].between(low - (high - low) / 2, high + (high - low) / 2)
    marked = table["x"][near & np.isfinite(table["y"])]
    places = np.linspace(np.min([low, *marked]), np.max([high, *marked]), _STEPS)
    _draw_curve(grid, ax, across, groups, [None], 0.95, places=places)
    named = []
    for (name, row), inside in zip(table.iterrows(), near, strict=True):
        level = groups.levels.index(label(row[groups.name])) if groups else 0
        spot = (row["x"], row["y"])
        system: Any = "data"
        if np.isinf(row["x"]) and np.isfinite(row["y"]):
            ax.axhline(row["y"], **GUIDE | {"color": colour(level)})
            spot, system = (0.2, row["y"]), ("axes fraction", "data")
        elif not inside:
            continue
        elif np.isfinite(row["y"]):
            ax.plot(*spot, "D", color="black", markerfacecolor="white", zorder=4)
        elif places[0] <= row["x"] <= places[-1]:
            ax.axvline(row["x"], **GUIDE)
        if np.isfinite(spot).all():
            named.append((name, spot, system, colour(level) if groups else "black"))
    ax.margins(y=0.08)
    tag_each(ax, named)
    describe(ax, "The curve's characteristic points", across.name, _response_name(fit))
