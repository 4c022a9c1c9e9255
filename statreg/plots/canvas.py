"""Figures and the marks that all plots share. Nothing here changes matplotlib's settings."""

import io
import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
lazy from IPython.display import display
lazy from matplotlib import pyplot

from statreg.errors import StatregError, check_count
from statreg.numerics.arrays import Array, scattered
from statreg.numerics.condense import Points
from statreg.numerics.local_fit import MEAN
from statreg.numerics.local_surface import fit_surface
from statreg.plots.tags import tag
from statreg.report.numbers import printable

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#F0E442")
BLUE, RED, GREY = PALETTE[0], PALETTE[1], "#888888"
MARKERS = "os^Dv<>P"
GUIDE = {"color": GREY, "linewidth": 0.8, "linestyle": "--", "zorder": 0}
MOST_PANELS = 12
MOST_POINTS = 4000
_CELLS = (160, 120)


class ShownOnce(Figure):
    """A figure that a notebook shows once, although both pyplot and the cell's value offer it."""

    def _ipython_display_(self) -> None:
        if "inline" not in matplotlib.get_backend():
            print(repr(self))
            return
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        display({"image/png": picture.getvalue(), "text/plain": repr(self)}, raw=True)
        pyplot.close(self)


class Canvas:
    """Hands out the panels of one figure: the user's `ax`, or new ones."""

    def __init__(self, ax: Any = None) -> None:
        self.ax = ax
        self.figure: Any = None if ax is None else ax.figure.figure
        if type(self.figure) is Figure:  # The user's own is returned too. The class adds no state.
            self.figure.__class__ = ShownOnce

    def discard(self) -> None:
        """Close a figure of our own that was left half drawn."""
        if self.ax is None and self.figure is not None:
            pyplot.close(self.figure)

    def one(self, height: float = 4.2) -> Any:
        return self.several(1, height)[0]

    def several(self, count: int, height: float | None = None) -> list[Any]:
        if count > MOST_PANELS or (self.ax is not None and count > 1):
            most = "ax= takes one" if self.ax is not None else f"{MOST_PANELS} is the most"
            raise StatregError(
                f"This plot has {count} panels, and {most}. Choose by kind= or terms=."
            )
        if self.ax is not None:
            return [self.ax]
        across = 2 if count == 4 else min(count, 3)
        down = math.ceil(count / across)
        size = (6.2, height or 4.2) if count == 1 else (4 * across, (height or 3.2) * down)
        self.figure = pyplot.figure(figsize=size, layout="constrained", FigureClass=ShownOnce)
        panels = [self.figure.add_subplot(down, across, place + 1) for place in range(count)]
        for panel in panels:
            panel.spines[["top", "right"]].set_visible(False)
        return panels


def plain(text: object, width: int = 60) -> str:
    """Text that matplotlib shows as it is: not as mathematics, nor hidden for a leading "_"."""
    shown = "\n".join(textwrap.wrap(printable(str(text)), width, max_lines=3, placeholder="..."))
    return (" " if shown.startswith("_") else "") + shown.replace("$", r"\$")


def describe(ax: Any, title: object = "", x: object = "", y: object = "") -> None:
    ax.set_title(plain(title, 55), fontsize="medium")
    ax.set_xlabel(plain(x, 45))
    ax.set_ylabel(plain(y, 40))


def colour(place: int) -> str:
    """A group's colour; a neutral one for the place -1."""
    return PALETTE[place % len(PALETTE)] if place >= 0 else "#555555"


def legend(ax: Any, title: object = "", **options: Any) -> None:
    if 0 < len(ax.get_legend_handles_labels()[0]) <= 12:
        ax.legend(title=plain(title, 25) or None, fontsize="small", framealpha=0.7, **options)


def legend_place(rows: int) -> str:
    """matplotlib looks for the best place by testing every point, which is slow on many."""
    return "best" if rows < 2000 else "upper left"


def named_ticks(axis: Any, names: Sequence[object], most: int = 40) -> None:
    """Put names at 0, 1, 2, ...; of very many, only some."""
    places = range(0, len(names), math.ceil(len(names) / most) or 1)
    texts = [plain(names[place], 30) for place in places]
    slanted = axis.axis_name == "x" and len(texts) * max(map(len, texts)) > 36
    axis.set_ticks(places, texts, **({"rotation": 45, "ha": "right"} if slanted else {}))


def points(ax: Any, x: Array, y: Array, place: int = 0, label: str | None = None) -> None:
    """A scatter. Many rows are drawn as one per small cell, darker where there are more."""
    finite = np.isfinite(x) & np.isfinite(y)
    x, y = (x, y) if finite.all() else (x[finite], y[finite])
    colours: Any = [to_rgba(colour(place), 0.75 if len(x) < 300 else 0.4)]
    size = 18 if len(x) < 300 else 9
    dense = len(x) > MOST_POINTS
    if dense:
        across, up = (_cell(values, count) for values, count in zip((x, y), _CELLS, strict=True))
        cells = across * (_CELLS[1] + 1) + up
        counts = np.bincount(cells)
        example = np.zeros(len(counts), dtype=np.intp)
        example[cells] = np.arange(len(x))
        filled = counts.nonzero()[0]
        x, y, size = x[example[filled]], y[example[filled]], 5
        colours = np.tile(colours, (len(x), 1))
        colours[:, 3] = 0.25 + 0.6 * np.log(counts[filled]) / np.log(counts.max() + 1)
    marker = MARKERS[max(place, 0) % len(MARKERS)]
    ax.scatter(
        x,
        y,
        size,
        colours,
        marker=marker,
        linewidths=0,
        rasterized=dense,
        zorder=1 if dense else 2.5,
    )
    if label is not None:  # The points themselves may be too faint for a legend.
        ax.scatter([], [], 18, colour(place), marker=marker, linewidths=0, label=label)


def _cell(values: Array, count: int) -> Array:
    low, high = values.min(), values.max()
    return np.asarray((values - low) * (count / (high - low or 1.0))).astype(np.intp)


def trend(ax: Any, x: Array, y: Array) -> None:
    """A local linear smooth, if x has enough distinct values for one."""
    chosen = scattered(len(x), 20_000)
    x, y = x[chosen], y[chosen]
    order = np.argsort(x)
    order = order[np.isfinite(x[order] + y[order])]
    x, y = x[order], y[order]
    if len(x) < 10 or np.count_nonzero(np.diff(x) > 1e-9 * np.ptp(x)) < 7:
        return
    unit, ones = (x - x[0]) / np.ptp(x), np.ones(len(x))
    try:
        smooth = fit_surface(Points(unit[None], y, ones, ones), 0.75, 1)[1][MEAN]
    except StatregError:  # Most of x is one value: the points speak for themselves.
        return
    drawn = np.unique(np.searchsorted(unit, np.linspace(0, 1, 200)))
    ax.plot(x[drawn], smooth[drawn], color=RED, linewidth=1.2)


def name_rows(
    ax: Any, x: Array, y: Array, size: Array, name: Callable[[int], str], count: int
) -> None:
    """Write the labels of the `count` rows of largest `size` beside their points."""
    check_count("labels", count, 0)
    size = np.where(np.isfinite(x + y + size), size, -1.0)
    count = min(count, len(size))
    if count < 1:
        return
    for place in sorted(np.argpartition(-size, count - 1)[:count], key=lambda one: -size[one]):
        if size[place] >= 0:
            tag(ax, plain(name(int(place)), 25), (x[place], y[place]), fontsize="x-small")
