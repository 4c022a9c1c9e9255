"""Inverse prediction: the value of a predictor at which the mean reaches a given response."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from statreg.analysis.slices import Slice, slices
from statreg.errors import StatregError, check_choice, check_share, listing, public, warn
from statreg.frame.labels import unused_name
from statreg.frame.rows import Block
from statreg.numerics.arrays import Array
from statreg.numerics.brackets import narrow
from statreg.numerics.distributions import critical_value

_BATCH = 1000


@public
def inverse_predict(
    fit: Any,
    y: Any,
    *,
    interval: str = "confidence",
    level: float = 0.95,
    method: str = "inversion",
    x: str | None = None,
    at: Mapping[str, Any] | None = None,
    within: tuple[float | None, float | None] | None = None,
    weights: float = 1.0,
) -> pd.DataFrame:
    """The predictor's value at which the mean is `y`, as `y, estimate, std_error, lwr, upr`.

    `interval` is "confidence" if `y` is a level of the mean, as for an ED50, and "prediction" if
    it was observed, as in a calibration; `weights` is then its weight, such as the number of
    readings averaged. The limits are where the band meets `y`, unless `method="wald"`.
    With several predictors, `x` names the one to solve for and `at` gives the others.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> sr.inverse_predict(fit, 50, interval="prediction").round(2)
          y  estimate  std_error   lwr    upr
    0  50.0     17.19       3.95  9.13  25.41
    """
    curves = slices("inverse_predict", fit, x, at, within, interval == "prediction")
    check_choice("interval", interval, ("confidence", "prediction"))
    check_choice("method", method, ("inversion", "wald"))
    check_share("level", level)
    targets = np.atleast_1d(np.asarray(y))
    if targets.ndim != 1 or targets.dtype.kind not in "iuf" or not len(targets):
        raise StatregError(f"y must be a number or a list of numbers, not {y!r:.60}.")
    if not (isinstance(weights, int | float) and weights > 0):
        raise StatregError(f"weights= must be one positive number, not {weights!r:.60}.")
    if weights != 1 and interval != "prediction":
        raise StatregError("weights= matters only with interval='prediction'.")
    if interval == "prediction" and hasattr(fit, "link"):
        raise StatregError("A glm is inverted at a level of its mean: use interval='confidence'.")
    targets, parts = targets.astype(float), []
    for curve in curves:
        band = _Band(curve, level, 1 / weights if interval == "prediction" else 0.0)
        for first in range(0, len(targets), _BATCH):
            found = band.invert(targets[first : first + _BATCH], method)
            part = pd.DataFrame(found, columns=["y", "estimate", "std_error", "lwr", "upr"])
            for place, (name, value) in enumerate(curve.keys.items()):
                part.insert(place, unused_name(name, part), value)
            parts.append(part)
    table = pd.concat(parts, ignore_index=True)
    missed = table["y"][table["estimate"].isna()].dropna().unique()
    for name in ("estimate", "lwr", "upr"):
        table[name] = curves[0].axis.shown(table[name])
    if len(missed):
        warn(f"The curve never reaches {listing(f'{one:g}' for one in missed)}: the result is NaN.")
    return table


class _Band:
    """A curve and its band, on the scale of the link if there is one."""

    def __init__(self, curve: Slice, level: float, noise: float) -> None:
        self.curve, self.fit, self.level, self.noise = curve, curve.fit, level, noise

    def _of_block(self, block: Block) -> Array:
        fit = self.fit
        if hasattr(fit, "link"):
            centre, jacobian = fit.predictor_and_jacobian(block)
            variance, df = fit.working.variances(jacobian), fit.working.df
        else:
            centre, (variance, df) = fit.mean(block), fit.mean_variance(block)
        if self.noise:
            variance = variance + self.noise * fit.noise_variance(block)
        centre, error = fit.where_predictable(block, centre), np.sqrt(variance)
        return np.column_stack([centre, error, critical_value(self.level, df) * error])

    def __call__(self, x: Array) -> Array:
        """The centre, its standard error and the band's half-width, along the first axis."""
        return np.moveaxis(self.curve.apply(self._of_block, x, 3), -1, 0)

    @functools.cached_property
    def _along(self) -> tuple[Array, Array, Array, Array]:
        """The points of the curve's stretches, with a gap between two, and the band there."""
        x = np.concatenate([[np.nan], *(np.append(x, np.nan) for x, _ in self.curve.pieces)])
        seen = self.curve.seen
        x = x[~(np.abs(x - seen[0]) > 1e9 * np.ptp(seen))]
        centre, _, margin = self(x)
        beyond = np.maximum(np.maximum(seen[0] - x, x - seen[-1]), 0)
        return x, centre, margin, beyond

    def invert(self, y: Array, method: str) -> Array:
        """A row for each solution among the data, or else the nearest one beyond them."""
        targets = self.fit.link.link(y) if hasattr(self.fit, "link") else y
        x, centre, _, beyond = self._along
        sides = np.sign(centre - targets[:, None])
        touches = (sides[:, 1:-1] == 0) & (sides[:, :-2] != 0) & (sides[:, 2:] != 0)
        crosses = sides[:, 1:-1] * sides[:, 2:] < 0
        inward = np.where(touches, beyond[1:-1], np.minimum(beyond[1:-1], beyond[2:]))
        distance = np.where((touches | crosses) & np.isfinite(targets)[:, None], inward, np.inf)
        if np.isfinite(np.diff(self.curve.within)):
            distance[np.isfinite(distance)] = 0.0
        least = distance.min(axis=1, keepdims=True, initial=np.inf)
        which, cell = np.nonzero((distance == least) & np.isfinite(least))
        goal, side, exact = targets[which, None], sides[which, cell + 1, None], touches[which, cell]
        cell = cell + 1
        estimate = narrow(
            lambda points: np.sign(self(points)[0] - goal) == side, x[cell], x[cell + ~exact]
        )
        step = 1e-3 * np.fmin(x[cell + 1] - x[cell], x[cell] - x[cell - 1])
        centres, errors, margins = self(estimate[:, None] + step[:, None] * [-1, 0, 1])
        slope = np.abs(np.nanmean(np.diff(centres), axis=1) / step) if len(step) else step
        if method == "wald":
            limits = [estimate + way * margins[:, 1] / slope for way in (-1, 1)]
        else:
            limits = [self._limit(estimate, goal, way) for way in (-1, 1)]
        missed = np.setdiff1d(np.arange(len(y)), which)
        found = np.column_stack([y[which], estimate, errors[:, 1] / slope, *limits])
        # Where the curve leaps past a level, the band says nothing of where it does so.
        leaps = np.abs(centres[:, 2] - centres[:, 0]) < 10 * np.abs(centres[:, 1] - goal[:, 0])
        found[leaps & (np.abs(centres[:, 1] - goal[:, 0]) > 1e-9 * self.curve.scale), 2:] = np.nan
        empty = np.column_stack([y[missed], np.full((len(missed), 4), np.nan)])
        return np.vstack([found, empty])[np.argsort(np.append(which, missed), kind="stable")]

    def _limit(self, estimate: Array, goal: Array, way: int) -> Array:
        """Where the goal first leaves the band, or the end of the curve if it never does."""
        x, centre, margin, _ = (one[::way] for one in self._along)
        places = np.arange(len(x))
        passed = np.where(way * x <= way * estimate[:, None], places, 0).max(axis=1)
        out = (places > passed[:, None]) & ((np.abs(centre - goal) > margin) | np.isnan(x))
        first = out.argmax(axis=1)
        inside = np.where(first - 1 > passed, x[first - 1], estimate)
        open_ended = np.isnan(x[first])

        def covered(points: Array) -> Array:
            centre, _, margin = self(points)
            return np.asarray(np.abs(centre - goal) <= margin)

        limit = narrow(covered, inside, np.where(open_ended, inside, x[first]))
        seen, edge = self.curve.seen, self.curve.within[way > 0]
        at_zero, at_pole = self.curve.at_zero(limit), self.curve.at_poles(limit)
        ends = at_zero | at_pole.any(axis=1) | (np.abs(limit - seen.mean()) < np.ptp(seen))
        end = np.where(ends & (limit != edge), np.where(at_zero, 0.0, limit), way * np.inf)
        return np.where(np.isnan(margin).all(), np.nan, np.where(open_ended, end, limit))
