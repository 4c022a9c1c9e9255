"""Profile-likelihood and profile-t intervals and traces, for any model that can hold a value."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statreg.errors import FitError, check_share
from statreg.numerics.arrays import Array, norms
from statreg.numerics.distributions import critical_value

# hold(place, start) minimises the objective with start[place] held, from the rest of `start`.
# It gives the minimum and the whole vector there, or None where the model is undefined.
Hold = Callable[[int, Array], tuple[float, Array] | None]

_MOST_POINTS = 120
_FARTHEST = 1e9  # In standard errors. A profile that is still low there is open-ended.


class Trace(NamedTuple):
    """One coefficient's profile, in increasing order of its `values`.

    `tau` is the signed root of the rise in the objective; `coef` has a row for each point.
    """

    values: Array
    tau: Array
    coef: Array


class _Point(NamedTuple):
    distance: float
    height: float
    coef: Array


@dataclass(frozen=True, eq=False)
class Profile:
    """An objective on the scale of a deviance or sum of squares, and its `minimum` at `coef`.

    `root` times its transpose is roughly the covariance; it only guides the first step, and a
    diagonal of typical sizes will do. A rise in the objective is divided by `dispersion` and
    referred to t on `df`. `bounds` has a row (lowest, highest) for each coefficient. If `curved`, a
    walk does not leap over zero, where a curve often fits worst, to a mirror image that fits well.
    """

    hold: Hold
    coef: Array
    root: Array
    minimum: float
    dispersion: float = 1.0
    df: float = math.inf
    bounds: Array | None = None
    curved: bool = False

    def intervals(self, level: float, places: Iterable[int] | None = None) -> Array:
        """A row of limits for each coefficient; NaN for those not among `places`.

        Where the profile never rises enough, the limit is infinite, or the edge of the model.
        """
        limits = np.full((len(self.coef), 2), np.nan)
        for place in range(len(self.coef)) if places is None else places:
            limits[place] = [self.limit(place, side, level) for side in (-1, 1)]
        return limits

    def limit(self, place: int, side: int, level: float) -> float:
        """The lower (`side` -1) or upper (+1) limit for one coefficient."""
        check_share("level", level)
        if not self.dispersion > 0:
            return float(self.coef[place]) if self.dispersion == 0 else math.nan
        distance = _Walk(self, place, side).reach(float(critical_value(level, self.df)))
        value = float(self.coef[place] + side * distance)
        return value if self.bounds is None else float(np.clip(value, *self.bounds[place]))

    def trace(self, place: int, level: float = 0.99, points: int = 10) -> Trace:
        """About `points` points on each side of the estimate, out to the limits at `level`."""
        found = [(0.0, self.coef)]
        for side in (-1, 1):
            walk = _Walk(self, place, side)
            span = abs(self.limit(place, side, level) - self.coef[place])
            span = min(10 * walk.unit, walk.room) if math.isinf(span) else span
            for distance in np.linspace(0, span, points + 1)[1:] if span > 0 else ():
                point = walk.visit(float(distance))
                if point is None:
                    break
                walk.inner.append(point)
                found.append((side * point.height, point.coef))
        found.sort(key=lambda pair: pair[1][place])
        coef = np.array([one for _, one in found])
        return Trace(coef[:, place], np.array([tau for tau, _ in found]), coef)


class _Walk:
    """Moves one coefficient away from its estimate, each fit starting from those before."""

    def __init__(self, profile: Profile, place: int, side: int) -> None:
        self.profile, self.place, self.side = profile, place, side
        self.origin = float(profile.coef[place])
        self.unit = float(norms(profile.root[place], axis=0))
        if 0 < self.unit < math.inf:
            self.heading = profile.root @ (profile.root[place] / self.unit) * (side / self.unit)
        else:
            self.unit, self.heading = abs(self.origin) / 10 or 1.0, np.zeros(len(profile.coef))
        edge = side * math.inf if profile.bounds is None else profile.bounds[place][int(side > 0)]
        self.room = float(side * (edge - self.origin))
        self.inner = [_Point(0.0, 0.0, profile.coef)]

    def visit(self, distance: float) -> _Point | None:
        profile, last, heading = self.profile, self.inner[-1], self.heading
        if len(self.inner) > 1 and last.distance > self.inner[-2].distance:
            heading = (last.coef - self.inner[-2].coef) / (last.distance - self.inner[-2].distance)
        for start in (last.coef + heading * (distance - last.distance), last.coef.copy()):
            start[self.place] = self.origin + self.side * distance
            if profile.bounds is not None:
                start = np.clip(start, *profile.bounds.T)
            found = profile.hold(self.place, start)
            if found is not None and math.isfinite(found[0]):
                break
        else:
            return None
        rise = (found[0] - profile.minimum) / profile.dispersion
        if rise < -1e-3 - 1e-9 * abs(profile.minimum) / profile.dispersion:
            raise FitError(
                "Profiling found a better fit than the estimate, which is therefore only a local "
                f"optimum. Fit again from near {np.array2string(found[1], precision=6)}."
            )
        return _Point(distance, math.sqrt(max(rise, 0.0)), found[1])

    def reach(self, cutoff: float) -> float:
        """The distance at which the height is `cutoff`: secants, kept inside a bracket."""
        previous, outer, stalled = self.inner[0], math.inf, 0
        distance = min(cutoff * self.unit, self.room)
        to_zero = -self.side * self.origin * (1 - 1e-6)
        pause = to_zero if self.profile.curved and to_zero < 20 * self.unit else 0.0
        for _ in range(_MOST_POINTS if self.room > 0 else 0):
            distance = pause if self.inner[-1].distance < pause < distance else distance
            point, guess = self.visit(distance), math.nan
            if point is not None and point.height - cutoff != previous.height - cutoff:
                miss, before = point.height - cutoff, previous.height - cutoff
                guess = distance - miss * (distance - previous.distance) / (miss - before)
                if abs(miss) < 1e-3 and abs(miss * before) < 1e-7 * cutoff and guess > 0:
                    return min(guess, self.room)
            if point is not None and point.height < cutoff:
                self.inner.append(point)
                # A fit from afar can fail or stick where one from nearby does not.
                outer = math.inf if distance >= outer else outer
            elif distance >= outer:
                break
            else:
                outer = distance
            previous, low = point or previous, self.inner[-1].distance
            if math.isinf(outer):
                if low >= self.room or low > _FARTHEST * self.unit:
                    return self.room
                growth = 3 if low < 100 * self.unit else 30
                distance = min(guess if low < guess < growth * low else growth * low, self.room)
            elif outer - low <= 1e-9 * max(outer, self.unit):
                distance = outer
            else:
                stalled += 1
                trusted = low < guess < outer and (stalled < 8 or stalled % 2)
                distance = guess if trusted else (low + outer) / 2
        return self.inner[-1].distance
