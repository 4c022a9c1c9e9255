"""A fit's mean as a function of one predictor, with the others held."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statreg.analysis.axis import Axis
from statreg.analysis.traits import is_smoother, predictor_columns
from statreg.errors import StatregError, listing, suggestion
from statreg.fit.capability import not_applicable
from statreg.fit.regression import Regression
from statreg.formula.anatomy import WAVES
from statreg.formula.evaluate import Scope
from statreg.formula.tree import is_call, names_in, walk
from statreg.formula.values import Factor, Labelled, Logical, as_numbers, is_column
from statreg.frame.columns import columns_in
from statreg.frame.recipe import Recipe
from statreg.frame.rows import Block
from statreg.numerics.arrays import Array
from statreg.numerics.brackets import sign_changes

_SAMPLE = 100_000
_MOST_CURVES = 2000
_MOST_JUMPS = 100
# Distances beyond the data, in multiples of their range.
_BEYOND = 10.0 ** np.r_[np.arange(-2.5, 3, 0.1), 3:16, 16:100:8]


@dataclass(frozen=True, eq=False)
class Slice:
    """One curve. `held` is a row of the other columns, of which `keys` tell the curves apart.

    `seen` are the predictor's values in the data. It is followed no farther than `within`.
    """

    fit: Any
    axis: Axis
    held: pd.DataFrame
    keys: dict[str, Any]
    seen: Array
    within: tuple[float, float]

    def apply(self, function: Callable[[Block], Array], x: Array, width: int = 0) -> Array:
        """A result, or `width` of them, for each point; NaN where a term is undefined."""
        frame = self.fit.rows.sample(1)
        recipe: Recipe = frame.reader
        data = self.held.take(np.zeros(x.size, dtype=int)).reset_index(drop=True)
        data[self.axis.name] = x.ravel()
        # Reading such points would warn the user of rows that are not theirs.
        defined = np.isfinite(x.ravel())
        scope = Scope(self.axis.table(data), recipe.env, recipe.memory.copy())
        for (_, role), node in recipe.variables.items():
            if x.size and node.args and role != "branch" and self.axis.name in names_in(node):
                value = scope.evaluate(node)
                if is_column(value) and not isinstance(value, Factor):
                    values = as_numbers(value).reshape(x.size, -1)
                    defined &= (~np.isnan(values) if role == "input" else np.isfinite(values)).all(
                        1
                    )
        found = np.full((x.size, max(width, 1)), np.nan)
        if defined.any():
            rows = frame.read(self.axis.table(data if defined.all() else data[defined]))
            places = np.flatnonzero(defined)[rows.positions]
            found[places] = rows.collect(function).reshape(rows.n, max(width, 1))
        return found.reshape(*x.shape, width) if width else found.reshape(x.shape)

    def mean(self, x: Array) -> Array:
        return self.apply(self._mean, x)

    def _mean(self, block: Block) -> Array:
        return np.asarray(self.fit.where_predictable(block, self.fit.mean(block)))

    @functools.cached_property
    def grid(self) -> Array:
        """Points that are dense among the data and near zero, and thin out far away."""
        low, high = self.within
        first, last = float(self.seen[0]), float(self.seen[-1])
        if np.isfinite(high - low):
            first, last = low, high
        span, sizes = last - first, np.abs(self.seen[self.seen != 0])
        small = np.geomspace(sizes.min() / 1e3, sizes.max(), 120)
        small = np.append(small, small[0] * 10.0 ** -np.arange(1, 13))
        inner = [np.linspace(first, last, 801), np.quantile(self.seen, np.linspace(0, 1, 41))]
        outer = [first - span * _BEYOND, last + span * _BEYOND, small, -small, np.zeros(1)]
        points = np.unique(np.concatenate([*inner, *outer]))
        points = points[(low <= points) & (points <= high)]
        apart = np.diff(points, prepend=-np.inf) > 1e-4 * np.minimum(span, np.abs(points))
        return np.asarray(points[apart])

    @functools.cached_property
    def poles(self) -> Array:
        """Where the curve leaves for infinity: at turns that keep growing when looked into."""
        x, y = self.grid, self._values
        before, after = sign_changes(np.diff(y), 1e-6 * self.scale + 1e-6 * np.abs(y[1:]))
        near = (after - before < 3) & (np.abs(x[before] - self.seen[0]) < 1e4 * np.ptp(self.seen))
        low, high, each = x[before[near]], x[after[near] + 1], np.arange(near.sum())
        upward, heights = np.sign(np.diff(y)[before[near]])[:, None], []
        for _ in range(7 if len(each) else 0):
            points = np.linspace(low, high, 41).T
            values = np.nan_to_num(upward * self.mean(points), nan=-np.inf, posinf=np.inf)
            top = np.clip(values.argmax(axis=1), 1, 39)
            low, high = points[each, top - 1], points[each, top + 1]
            heights.append(np.abs(np.median(values, axis=1)))
        found = ((low + high) / 2)[heights[-1] > 30 * heights[-3]] if heights else low
        found = np.sort(np.append(found, x[(x == 0) & np.isinf(y)]))
        return np.asarray(found[np.diff(found, prepend=-np.inf) > 1e-7 * np.ptp(self.seen)])

    def at_poles(self, x: Any) -> Array:
        """Whether a point, or each of several, is as near to each pole as the curve is followed."""
        return np.asarray(np.abs(np.subtract.outer(x, self.poles)) < 1e-5 * np.ptp(self.seen))

    def at_zero(self, x: Any) -> Any:
        """Whether points are as near to zero as the `grid` comes."""
        return np.abs(x) < 1e-12 * np.abs(self.seen[self.seen != 0]).min()

    @functools.cached_property
    def jumps(self) -> Array:
        """Rows of two points, as close as can be, between which the curve leaps."""
        x, y = self.grid, self._values
        changes = np.abs(np.diff(y))
        slopes = changes / np.diff(x)
        bends = np.abs(np.diff(np.diff(y) / np.diff(x), prepend=np.nan, append=np.nan))
        abrupt = np.minimum(bends[1:], bends[:-1]) > 0.1 * slopes
        near = np.abs(x[1:] - self.seen[0]) < 10 * np.ptp(self.seen)
        places = np.flatnonzero(abrupt & near & (changes > 1e-6 * self.scale))
        places = places[np.argsort(-changes[places])[:_MOST_JUMPS]]
        low, high, each = x[places], x[places + 1], np.arange(len(places))
        for _ in range(8 if len(places) else 0):
            points = np.linspace(low, high, 33).T
            steps = np.diff(self.mean(points))
            steps = np.nan_to_num(np.abs(steps - np.median(steps, axis=1, keepdims=True)))
            top = steps.argmax(axis=1)
            low, high = points[each, top], points[each, top + 1]
        ends = np.column_stack([low, high])
        leaps = np.abs(np.diff(self.mean(ends)))[:, 0] / changes[places]
        at_pole = self.at_poles(low).any(axis=1)
        return np.asarray(ends[(leaps > 0.05) & (leaps < 1e3) & ~at_pole])

    @functools.cached_property
    def _values(self) -> Array:
        return self.mean(self.grid)

    @functools.cached_property
    def scale(self) -> float:
        """The size of the mean over the data."""
        among = (self.grid >= self.seen[0]) & (self.grid <= self.seen[-1])
        sizes = np.abs(self._values[among] if among.any() else self._values)
        return (
            float(np.quantile(sizes[np.isfinite(sizes)], 0.99)) if np.isfinite(sizes).any() else 0.0
        )

    @functools.cached_property
    def pieces(self) -> list[tuple[Array, Array]]:
        """Points and means along each unbroken stretch of the curve that has data on it."""
        x, y = self.grid, self._values
        if len(self.poles):
            steps = np.ptp(self.seen) * 10.0 ** -np.arange(0.05, 6, 0.25)
            more = (self.poles[:, None] + np.r_[steps, -steps]).ravel()
            more = more[(more >= self.within[0]) & (more <= self.within[1])]
            x = np.unique(np.r_[x, more])
            y = self.mean(x)
        stretch = np.cumsum(~np.isfinite(y)) + np.searchsorted(self.poles, x)
        chosen = np.isfinite(np.diff(self.within)) | ((x >= self.seen[0]) & (x <= self.seen[-1]))
        if not chosen.any():
            chosen = np.arange(len(x)) == (0 if x[0] > self.seen[-1] else len(x) - 1)
        parts = (
            (stretch == one) & np.isfinite(y) for one in np.unique(stretch[chosen & np.isfinite(y)])
        )
        return [(x[part], y[part]) for part in parts if part.sum() > 2]


def slices(
    verb: str, fit: Any, x: str | None, at: Any, within: Any, noise: bool = False
) -> list[Slice]:
    """A curve in `x` for each combination of groups that `at` does not settle.

    With `noise`, what a variance model reads counts as a predictor too.
    """
    if not isinstance(fit, Regression) or fit.request.terms.random:
        raise not_applicable(verb, fit, "It is for lm, glm and nls fits.")
    if not isinstance(at, Mapping | None):
        raise StatregError("at= is a dict with a value for each of the other predictors.")
    at, terms, frame = dict(at or {}), fit.request.terms, fit.rows.sample(_SAMPLE)
    nodes = [*terms.variables, *terms.offsets, *filter(None, [terms.mean])]
    used = predictor_columns(fit)
    recipe: Any = frame.reader
    read = columns_in(recipe.variables.values(), fit.request)
    used = read if noise else used
    grouping = {
        name
        for variable, node in recipe.variables.items()
        if isinstance(frame.values.get(variable), Factor)
        and not any(is_call(part, "<", ">", "<=", ">=") for part in walk(node))
        for name in names_in(node)
    } | {name for name in read if isinstance(frame.table.column(name), Factor | Logical)}
    for name in [*at, *filter(None, [x])]:
        if name not in read:
            raise StatregError(f"{name!r} is not a predictor in the model.{suggestion(name, used)}")
        if name in at and (name == x or np.ndim(at[name]) or pd.isna(at[name])):
            raise StatregError(
                f"at= takes one value for each predictor other than x: check {name}."
            )
    numeric = [name for name in used if name not in grouping and name not in at]
    if x is None and len(numeric) != 1:
        raise StatregError(
            f"{verb}() follows the mean along one numeric predictor, and this fit has "
            f"{listing(numeric) or 'none'}. Name it as x=, and give the others' values as at=."
        )
    x = x or numeric[0]
    column = frame.table.column(x)
    if x not in numeric or not isinstance(column, np.ndarray | Labelled):
        raise StatregError(
            f"{verb}() needs a predictor that is a number or a date, which {x} is not."
        )
    if len(numeric) > 1:
        raise StatregError(
            f"Give a value for {listing(one for one in numeric if one != x)} in at=."
        )
    axis, seen = Axis.of(x, column), np.unique(as_numbers(column)[frame.positions])
    if len(seen) < 2:
        raise StatregError(f"{x} has only one value in the data, so there is no curve along it.")
    groups = [name for name in used if name in grouping and name not in at]
    data = frame.table.frame.take(frame.positions).set_axis(frame.table.names, axis=1)[read]
    held = (data.drop_duplicates(groups).sort_values(groups) if groups else data[:1]).assign(**at)
    if len(held) > _MOST_CURVES:
        raise StatregError(f"There are {len(held):,} curves. Choose among them with at=.")
    # Waves go on for ever, and splines and smoothers mean nothing beyond the data.
    local = any(is_call(part, "bs", *WAVES) for node in nodes for part in walk(node))
    local = local or is_smoother(fit)
    limits = axis.limits(within) if within is not None else (seen[0], seen[-1]) if local else None
    return [
        Slice(
            fit,
            axis,
            row,
            {name: row[name].iloc[0] for name in groups},
            seen,
            limits or (-np.inf, np.inf),
        )
        for row in (held[place : place + 1] for place in range(len(held)))
    ]
