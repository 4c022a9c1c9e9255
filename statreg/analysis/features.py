"""A fitted curve's characteristic points, with standard errors by the delta method."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statreg.analysis.slices import Slice, slices
from statreg.errors import StatregError, public
from statreg.fit.capability import not_applicable
from statreg.frame.labels import unused_name
from statreg.frame.rows import Block
from statreg.numerics.arrays import Array, norms
from statreg.numerics.brackets import narrow, sign_changes
from statreg.report.document import Column, Section, Table
from statreg.report.report import Reported

# Differences on the points -2h ... 2h that are proportional to the first and second derivative.
_OFFSETS = np.arange(-2.0, 3.0)
_STENCILS = {1: np.array([1.0, -8, 0, 8, -1]), 2: np.array([-1.0, 16, -30, 16, -1])}
_COLUMNS = ["x", "x_se", "y", "y_se"]


@dataclass(frozen=True, eq=False, repr=False)
class CurveFeatures(Reported):
    """`table` has `x, x_se, y, y_se` for each feature; `shape` has a row for each curve.

    `positions` are the table's `x` as numbers, which for dates and durations are days.
    """

    heading: str
    table: pd.DataFrame
    shape: pd.DataFrame
    positions: Array

    def _only(self, column: str) -> str:
        if len(self.shape) > 1:
            raise StatregError("There is a curve for each group: see .shape.")
        return str(self.shape[column].iloc[0])

    @property
    def trend(self) -> str:
        """One of "increasing", "decreasing", "constant" and "not monotone"."""
        return self._only("trend")

    @property
    def curvature(self) -> str:
        """One of "concave", "convex", "straight" and "mixed"."""
        return self._only("curvature")

    def document(self) -> tuple[str, Sequence[Section]]:
        def column(name: str, values: "pd.Series[Any]") -> Column:
            if name not in (*_COLUMNS, "from", "to"):
                return Column(name, values.tolist(), "text")
            if values.dtype.kind in "mM":
                texts = values.dt.round("s").astype(str).where(values.notna(), "")
                return Column(name, texts.tolist(), "text")
            return Column(name, values.tolist(), "measure")

        def columns(frame: pd.DataFrame) -> list[Column]:
            return [column(str(name), frame[name]) for name in frame]

        return self.heading, [
            Table("Features", list(self.table.index), columns(self.table), missing=""),
            Table("Shape", (), columns(self.shape)),
        ]


@public
def curve_features(
    fit: Any,
    *,
    x: str | None = None,
    at: Mapping[str, Any] | None = None,
    within: tuple[float | None, float | None] | None = None,
) -> CurveFeatures:
    """The value at the origin, zeros, asymptotes, extrema, inflections, half-response and shape.

    The curve is followed beyond the data for as long as it is unbroken, or over `within`. With
    several predictors, `x` names the one to follow and `at` gives the others.

    >>> fit = sr.nls("rate ~ nl(a*conc/(v + conc))", sr.dataset("puromycin"))
    >>> found = sr.curve_features(fit)
    >>> found.table.loc["half response"].round(3).to_dict()
    {'x': 0.06, 'x_se': 0.011, 'y': 95.403, 'y_se': 4.382}
    >>> found.trend, found.curvature
    ('increasing', 'concave')
    """
    if not (hasattr(fit, "mean_and_jacobian") or hasattr(fit, "predictor_and_jacobian")):
        raise not_applicable("curve_features", fit, "It is for lm, glm and nls fits.")
    curves = slices("curve_features", fit, x, at, within)
    names, rows, shapes = [], [], []
    for curve in curves:
        reader = _Reader(curve)
        taken = [*_COLUMNS, "from", "to", "trend", "curvature"]
        keys = {unused_name(name, taken): one for name, one in curve.keys.items()}
        for name, x_at, dx, y_at, dy in sorted(reader.features(), key=lambda point: point.x):
            names.append(name)
            errors = [np.nan if one is None else float(norms(one, axis=0)) for one in (dx, dy)]
            rows.append(keys | dict(zip(_COLUMNS, [x_at, errors[0], y_at, errors[1]], strict=True)))
        shapes.append(keys | reader.shape())
    table = pd.DataFrame(rows, pd.Index(names, name="feature"), [*keys, *_COLUMNS])
    axis, shape, positions = curves[0].axis, pd.DataFrame(shapes), np.array(table["x"], float)
    for frame, name in ((table, "x"), (shape, "from"), (shape, "to")):
        frame[name] = axis.shown(frame[name])
    return CurveFeatures(f"Curve in {axis.name}: {fit.formula}", table, shape, positions)


class _Point(NamedTuple):
    """A feature. `dx` and `dy` are how it moves with independent errors of unit variance."""

    name: str
    x: float
    dx: Array | None
    y: float
    dy: Array | None


class _Reader:
    def __init__(self, curve: Slice) -> None:
        self.curve, self.fit, self.scale = curve, curve.fit, curve.scale
        self.span = float(np.ptp(curve.seen))
        if not curve.pieces:
            raise StatregError("The curve is undefined there. Check at= and within=.")
        # Far out, rounding can bend a curve that has levelled off.
        self.pieces = [
            (x[near], y[near])
            for x, y in curve.pieces
            if (near := np.abs(x - curve.seen[0]) < 1e3 * self.span + np.abs(curve.seen[0])).sum()
            > 2
        ] or curve.pieces

    def _pulls(self, x: Array) -> Array:
        """The mean, followed by how it moves with each independent error."""

        def of_block(block: Block) -> Array:
            if hasattr(self.fit, "link"):
                eta, jacobian = self.fit.predictor_and_jacobian(block)
                slope = np.broadcast_to(self.fit.link.slope(eta), block.n)[:, None]
            else:
                jacobian, slope = self.fit.mean_and_jacobian(block)[1], np.ones((1, 1))
            return np.column_stack([self.fit.mean(block), slope * jacobian.times(root)])

        root = self.fit.working.root
        return self.curve.apply(of_block, x, 1 + root.shape[1])

    def _step(self, x: float, share: float) -> float:
        """A small step at x: a share of the distance between the points of the grid there."""
        grid = self.curve.grid
        place = int(np.clip(np.searchsorted(grid, x), 4, len(grid) - 5))
        return share * max(
            float(grid[place + 4] - grid[place - 4]) / 8, 1e-4 * self.span * (x == 0)
        )

    def _located(self, name: str, x: float, order: int, step: float, level: Any = 0.0) -> _Point:
        """The point at which a derivative is zero, or the mean is at a `level` that moves too."""
        stencil = _STENCILS.get(order, 1.0 * (_OFFSETS == 0))
        shifts = np.array([-0.25, 0, 0.25]) * step
        values = self._pulls(x + shifts[:, None] + _OFFSETS * step)
        used = stencil != 0
        condition = np.einsum("k,skp->sp", stencil[used], values[:, used])
        # At the end of the curve's domain only one of the two differences exists.
        changes = np.diff([condition[:, 0], values[:, 2, 0]]) / (0.25 * step)
        rise, slope = np.nansum(changes, axis=1) / np.isfinite(changes).sum(axis=1)
        moved = level - condition[1, 1:]
        dx = moved / rise if moved.any() else moved
        dy = values[1, 2, 1:] + slope * dx
        # As at a logistic curve's inflection, whose height can be known exactly.
        exact = np.abs(dy).max() < 1e-5 * np.abs(slope * dx).max()
        return _Point(name, x, dx, values[1, 2, 0], dy * (not exact))

    def _roots(self, of: Callable[[Array], Array], low: Array, high: Array, sign: Array) -> Array:
        return narrow(lambda points: np.sign(of(points)) == sign[:, None], low, high)

    def _unbroken(self, low: Array, high: Array) -> Array:
        """Which stretches have no jump."""
        jumps = self.curve.jumps
        return np.asarray(~((low[:, None] < jumps[:, 1]) & (jumps[:, 0] < high[:, None])).any(1))

    def _slopes(self, x: Array, y: Array) -> tuple[Array, Array]:
        """The slope from each point to the next, and how much of it could be rounding."""
        sizes = np.maximum(np.abs(y[1:]), self.scale) + np.abs(y[:-1])
        return np.diff(y) / np.diff(x), 1e-12 * sizes / np.diff(x)

    def _bends(self, x: Array, y: Array) -> tuple[Array, Array]:
        slopes, noise = self._slopes(x, y)
        return np.diff(slopes), 10 * (noise[1:] + noise[:-1]) + 1e-9 * np.abs(slopes[1:])

    def features(self) -> Iterator[_Point]:
        low, high = self.curve.within
        has_origin = low <= 0 <= high and self.curve.axis.kind != "dates"
        origin = self._fixed("origin", 0.0, 0.0) if has_origin else None
        if origin is not None and np.isfinite(origin.y):
            yield origin
        turns = list(self._turns(1, self._slopes))
        yield from (*self._zeros(), *turns, *self._turns(2, self._bends), *self._poles())
        for _, after in self.curve.jumps.tolist():
            yield self._fixed("jump", after, after)
        left, right = self._asymptote(-1), self._asymptote(1)
        yield from filter(None, [left, right])
        if len(self.pieces) == 1:
            yield from self._half_response(origin, left, right, turns)

    def _fixed(self, name: str, x: float, shown: float) -> _Point:
        values = self._pulls(np.array([x]))[0]
        return _Point(name, shown, None, values[0], values[1:])

    def _zeros(self) -> Iterator[_Point]:
        for x, y in self.pieces:
            before, after = sign_changes(y, 1e-12 * self.scale)
            # A tail that has underflowed is zero all around the origin, and has no root there.
            at_origin = bool((y[x == 0] == 0).any() and y[np.abs(x) <= self.span / 100].any())
            apart = ~(at_origin & (x[before] <= 0) & (x[after] >= 0))
            apart &= self._unbroken(x[before], x[after])
            before, after = before[apart], after[apart]
            found = self._roots(self.curve.mean, x[before], x[after], np.sign(y[before]))
            for root in [*found.tolist(), *[0.0] * at_origin]:
                point = self._located(
                    "zero", root, 0, self._step(root, 0.01) if root else 1e-6 * self.span
                )
                yield point._replace(y=0.0, dy=None)

    def _turns(self, order: int, differences: Callable[[Array, Array], Any]) -> Iterator[_Point]:
        """Where the first or the second derivative changes sign."""
        for x, y in self.pieces:
            values, noise = differences(x, y)
            before, after = sign_changes(values, noise)
            smooth = self._unbroken(x[before], x[after + order])
            before, after = before[smooth], after[smooth]
            low, high, signs = x[before], x[after + order], np.sign(values[before])
            steps = np.minimum(high - low, 0.05 * self.span + np.abs(low - x[0]) * 1e-3) * (
                1e-3 if order == 1 else 0.05
            )

            def derivative(points: Array, steps: Array = steps) -> Array:
                around = points[:, :, None] + steps[:, None, None] * _OFFSETS
                return np.asarray(self.curve.mean(around) @ _STENCILS[order])

            roots = self._roots(derivative, low, high, signs)
            for root, step, sign in zip(roots.tolist(), steps.tolist(), signs, strict=True):
                name = "inflection" if order == 2 else "maximum" if sign > 0 else "minimum"
                yield self._located(name, root, order, step * (10 if order == 1 else 1))

    def _poles(self) -> Iterator[_Point]:
        ends = np.array([x[[0, -1]] for x, _ in self.curve.pieces]).ravel()
        for pole in self.curve.poles.tolist():
            offset = ends[np.abs(ends - pole).argmin()] - pole
            if abs(offset) < 1e-5 * self.span:
                # So close to a pole, a level of the curve moves as the pole does.
                offset = np.copysign(1e-6 * self.span, offset)
                point = self._located("vertical asymptote", pole + offset, 0, abs(offset) / 100)
                yield _Point(
                    point.name, pole, point.dx if pole else None, np.copysign(np.inf, point.y), None
                )

    def _asymptote(self, way: int) -> _Point | None:
        """The limit at one end, taken where the changes have shrunk as far as they will."""
        x = self.curve.pieces[-1 if way > 0 else 0][0][::way]
        if np.isfinite(self.curve.within[way > 0]):
            return None
        edge = self.curve.seen[-1 if way > 0 else 0]
        far = (
            edge + way * self.span * np.r_[2.0 ** np.arange(-1, 56), 10.0 ** np.arange(20, 100, 8)]
        )
        far = far[way * far <= way * x[-1]]
        changes = np.abs(np.diff(self.curve.mean(far)))
        small = np.flatnonzero((changes[1:] <= 1e-6 * self.scale) & (changes[1:] <= changes[:-1]))
        if not len(small):
            return None
        place = int(small[0]) + 1
        while place + 1 < len(changes) and changes[place + 1] < changes[place]:
            place += 1
        point = self._fixed("asymptote", far[place + 1], way * np.inf)
        assert point.dy is not None
        blur = max(10 * changes[place], 1e-14 * self.scale)
        y, dy = point.y * (abs(point.y) > blur), point.dy * (np.abs(point.dy) > 10 * blur)
        return point._replace(y=y + 0.0, dy=dy)

    def _half_response(
        self, origin: _Point | None, left: _Point | None, right: _Point | None, turns: list[_Point]
    ) -> Iterator[_Point]:
        """Half-way to the plateau: from the other plateau, or else from the origin or from zero."""
        (x, y), start = self.pieces[0], left
        if right is None:
            return
        if start is None or turns:
            start = origin
            if start is None or not np.isfinite(start.y) or x[0] > 1e-9 * self.span:
                start = _Point("", x[0], None, 0.0, None)
            elif start.y * right.y < 0:
                start = start._replace(y=0.0, dy=None)
            x, y = x[x >= start.x], y[x >= start.x]
        level = (start.y + right.y) / 2
        before, after = sign_changes(y - level, 1e-9 * self.scale)
        once = len(before) == 1 and self._unbroken(x[before], x[after])[0]
        if once and abs(start.y - right.y) > 1e-6 * self.scale:
            sign = np.sign(y[before] - level)
            root = self._roots(lambda at: self.curve.mean(at) - level, x[before], x[after], sign)[0]
            moves = sum(one.dy for one in (start, right) if one.dy is not None) / 2
            yield self._located("half response", float(root), 0, self._step(root, 0.01), moves)

    def shape(self) -> dict[str, Any]:
        def signs(differences: Callable[[Array, Array], Any]) -> int:
            pairs = [differences(*piece) for piece in self.pieces]
            up = any((values > noise).any() for values, noise in pairs)
            down = any((values < -noise).any() for values, noise in pairs)
            return 3 if len(pairs) > 1 else up + 2 * down

        def end(way: int) -> float:
            last = float(self.curve.pieces[-1 if way > 0 else 0][0][::way][-1])
            poles = self.curve.poles[self.curve.at_poles(last)]
            seen, limit = self.curve.seen, self.curve.within[way > 0]
            if self.curve.at_zero(last):
                return 0.0
            far = way * (last - seen[-1 if way > 0 else 0]) > 5 * self.span
            return float(poles[0]) if len(poles) else limit if far else last

        return {
            "from": end(-1),
            "to": end(1),
            "trend": ("constant", "increasing", "decreasing", "not monotone")[signs(self._slopes)],
            "curvature": ("straight", "convex", "concave", "mixed")[signs(self._bends)],
        }
