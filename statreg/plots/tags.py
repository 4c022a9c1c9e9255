"""Labels beside points, which keep clear of one another.

Where a label fits depends on the figure's size and limits, so it is decided at each drawing.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.text import Text

from statreg.numerics.arrays import Array

_SIDES = np.array([(1, 0), (1, -1), (1, 1), (-1, 0), (-1, -1), (-1, 1), (0, -1), (0, 1)])
_GAPS = np.array([5, 14, 26, 40, 58, 80])  # In points. Beyond the first a line leads to the label.
_STEPS = (_GAPS[:, None, None] * _SIDES / np.hypot(*_SIDES.T)[:, None]).reshape(-1, 2)
_MOST_MARKS = 2000


def tag(ax: Any, text: str, spot: Any, system: Any = "data", **style: Any) -> None:
    """Label a point. Earlier labels have the first choice of places."""
    tags = next((one for one in ax.artists if isinstance(one, _Tags)), None)
    tags = tags or ax.add_artist(_Tags())
    leader = {"arrowstyle": "-", "color": "#888888", "linewidth": 0.5, "shrinkA": 0, "shrinkB": 3}
    label = ax.annotate(
        text, spot, (0, 0), system, "offset points", leader, ha="center", va="center",
        in_layout=False, **style,
    )  # fmt: skip
    label.set_bbox({"pad": 0, "facecolor": "none", "edgecolor": "none"})  # The line ends at it.
    tags.labels.append(label)


def tag_each(ax: Any, points: Sequence[tuple[str, Any, Any, str]]) -> None:
    """Label points, each a text, a spot, its coordinate system and a colour.

    Those that cannot be told apart share one label.
    """
    reach = 2e-3 * np.abs(np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1))
    heaps: list[list[Any]] = []
    for point in points:
        _, spot, system, _ = point
        near = (h for h in heaps if h[0][2] == system and all(abs(h[0][1] - np.r_[spot]) <= reach))
        if (heap := next(near, None)) is None:
            heaps.append([point])
        else:
            heap.append(point)
    for heap in heaps:
        texts, spots, systems, tints = zip(*heap, strict=True)
        tint = tints[0] if len(set(tints)) == 1 else "black"
        tag(ax, ", ".join(dict.fromkeys(texts)), spots[0], systems[0], color=tint, fontsize="small")


class _Tags(Artist):
    """Draws nothing, but is drawn first, and then moves each label to its best place."""

    zorder = -100

    def __init__(self) -> None:
        super().__init__()
        self.labels: list[Any] = []
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        ax: Any = self.axes
        point = renderer.points_to_pixels(1.0)
        labels = [label for label in self.labels if label.axes is ax and label.get_visible()]
        spots, halves = np.empty((2, len(labels), 2))
        for place, label in enumerate(labels):
            label.xyann = (0, 0)
            label.update_positions(renderer)
            box = Text.get_window_extent(label, renderer)
            spots[place], halves[place] = box.get_points().mean(axis=0), np.divide(box.size, 2)
        taken = [np.hstack([spots - 2 * point, spots + 2 * point])]
        if (legend := ax.get_legend()) is not None:
            taken.append(legend.get_window_extent(renderer).extents[None])
        boxes, marks = np.vstack(taken), _marks(ax)
        for label, spot, half in zip(labels, spots, halves, strict=True):
            offsets = _STEPS * point + np.sign(_STEPS) * half
            tried = np.hstack([spot + offsets - half, spot + offsets + half])
            outside = (tried[:, :2] < ax.bbox.min) | (tried[:, 2:] > ax.bbox.max)
            costs = 1e4 * outside.any(axis=1) + 1e3 * _meetings(tried, boxes)
            costs += 12 * np.minimum(_meetings(tried, marks), 2) + np.arange(len(tried))
            best = int(costs.argmin())
            label.xyann = offsets[best] / point
            label.arrow_patch.set_visible(best >= len(_SIDES))
            boxes = np.vstack([boxes, tried[best] + point * np.array([-2, -0.5, 2, 0.5])])


def _meetings(boxes: Array, others: Array) -> Array:
    """How many of the others each box meets. A box is its left, bottom, right and top."""
    meets = (boxes[:, None, :2] < others[:, 2:]) & (boxes[:, None, 2:] > others[:, :2])
    return np.asarray(meets.all(axis=2).sum(axis=1))


def _marks(ax: Any) -> Array:
    """Points along the panel's lines and of its scatters, as boxes of no size."""
    found = [np.empty((0, 2))]
    for line in ax.lines:
        path = line.get_transform().transform_path(line.get_path())
        found.append(path.interpolated(max(200 // max(len(path), 1), 1)).vertices)
    found += [one.get_offset_transform().transform(one.get_offsets()) for one in ax.collections]
    marks = np.vstack(found)
    return np.tile(marks[:: len(marks) // _MOST_MARKS + 1], 2)
