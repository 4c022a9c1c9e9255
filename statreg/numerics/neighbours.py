"""Distances, and the radius that holds a given number of points."""

import itertools
import math

import numpy as np

from statreg.numerics.arrays import Array, scattered

_IN_CACHE = 100_000
_BATCH = 32
_RUN = 16384
_BRACKETED = 50_000
# Lifted coordinates give a squared distance to 12 digits, if the target's own square is at most
# this many times as large.
LIFT_LIMIT = 1e3


def distances(targets: Array, x: Array) -> Array:
    """From each target, by row, to each point."""
    found: Array = np.abs(x[0] - targets[0, :, None])
    if len(x) == 1:
        return found
    found *= found
    for row, own in zip(x[1:], targets[1:], strict=True):
        away = row - own[:, None]
        found += np.square(away, out=away)
    return np.sqrt(found, out=found)


def lifted(x: Array) -> Array:
    """Points in coordinates such that `lifted_targets(t) @ lifted(x)` holds squared distances."""
    found = np.empty((len(x) + 2, x.shape[1]))
    found[:-2], found[-1] = x, 1.0
    np.einsum("dn,dn->n", x, x, out=found[-2])
    return found


def lifted_targets(targets: Array) -> Array:
    """The other factor, with a row for each target."""
    found = lifted(targets)
    found[:-2] *= -2
    found[-1], found[-2] = found[-2], 1.0
    return found.T


def cut(x: Array) -> tuple[int, float]:
    """The coordinate along which distinct points vary most, and a value that parts them."""
    low, high = x.min(axis=1), x.max(axis=1)
    axis = int(((high - low) * x.std(axis=1)).argmax())
    return axis, float(np.clip(x[axis].mean(), low[axis], np.nextafter(high[axis], -np.inf)))


def halves(x: Array) -> tuple[Array, Array]:
    """The places of the points on each side of the median of their widest coordinate."""
    order = x[np.ptp(x, axis=1).argmax()].argsort()
    return order[: len(order) // 2], order[len(order) // 2 :]


def ball(targets: Array) -> tuple[Array, Array]:
    """The middle of some targets, and how far each is from it."""
    centre = targets.mean(axis=1, keepdims=True)
    return centre, distances(centre, targets)[0]


def line_radii(x: Array, count: int, targets: Array) -> Array:
    """The distance from each target to the `count`-th nearest of the sorted values `x`."""
    last = len(x) - count
    if last > max(50_000, 64 * len(targets)):  # Bisect, rather than add up every window's ends.
        first = np.zeros(len(targets), dtype=np.intp)
        for step in 2 ** np.arange(last.bit_length())[::-1]:
            trial = np.minimum(first + step, last)
            first = np.where(x[trial - 1] + x[trial - 1 + count] < 2 * targets, trial, first)
    else:
        first = (x[:last] + x[count:]).searchsorted(2 * targets)
    found: Array = np.maximum(targets - x[first], x[first + (count - 1)] - targets)
    return found


def _selected(left: Array, right: Array, count: int) -> Array:
    """The `count`-th least in each row of a matrix product."""
    found, step = np.empty(len(left)), max(_IN_CACHE // right.shape[1], 1)
    for start in range(0, len(left), step):
        rows = left[start : start + step] @ right
        rows.partition(count - 1, axis=1)
        found[start : start + step] = rows[:, count - 1]
    return found


def _sift(left: Array, right: Array, shells: bool) -> tuple[Array, Array]:
    """Count the negatives in each row of a matrix product, in single precision.

    With `shells`, also give the flat places of the values from 0 to 1.
    """
    left, total = left.astype(np.float32), right.shape[1]
    counts, found = [0] * len(left), [np.arange(0)]
    for start, first in itertools.product(range(0, total, _RUN), range(0, len(left), 8)):
        rows = left[first : first + 8] @ right[:, start : start + _RUN]
        below = rows < 0
        for place, row in enumerate(below, first):
            counts[place] += int(np.count_nonzero(row))
        if shells:
            below ^= rows <= 1
            owners, places = np.divmod(below.ravel().nonzero()[0], rows.shape[1])
            found.append((owners + first) * total + (places + start))
    return np.array(counts), np.sort(np.concatenate(found))


def _bracketed(left: Array, right: Array, count: int) -> Array:
    """The same for many points, of which only those in a thin shell are ranked.

    A sample gives a guess, a count of the points within it a better one, and the shell lies
    around that. Where it misses, all the points are ranked.
    """
    total, coarse = right.shape[1], right.astype(np.float32)
    sample = coarse.take(scattered(total, int(total ** (2 / 3))), axis=1)
    middle = sample.shape[1] * count // total
    margin = int(4 * math.sqrt(middle * (1 - count / total))) + 4
    if not margin <= middle < sample.shape[1] - margin:
        return _selected(left, right, count)
    found = np.full(len(left), np.nan)
    for first in range(0, len(left), 64):
        some = left[first : first + 64]
        ordered = np.sort(some.astype(np.float32) @ sample, axis=1)
        low, guess, high = ordered[:, [middle - margin, middle, middle + margin]].T.astype(float)
        per_point = (high - low) * sample.shape[1] / (2 * margin * total)
        rounding = 1e-5 * (np.abs(guess) + some[:, -1]) + 1e-30
        shifted = some.copy()
        shifted[:, -1] -= guess
        short = count - _sift(shifted, coarse, False)[0]
        width = (0.5 * np.abs(short) + 7 * np.sqrt(np.abs(short)) + 20) * per_point + 4 * rounding
        inner = guess + short * per_point - width / 2
        # A heap of ties would fill the shell, which is then put where it holds nothing.
        heaped = ordered[:, middle + np.array([-2, 0])] == ordered[:, middle + np.array([0, 2])]
        inner = np.where(heaped.any(axis=1), -2 * width, inner)
        shifted[:, -1] = some[:, -1] - inner
        inside, places = _sift(shifted / width[:, None], coarse, True)
        shells = np.split(places, places.searchsorted(np.arange(1, len(some)) * total))
        for row, (shell, rank) in enumerate(zip(shells, count - 1 - inside, strict=True)):
            if 0 <= rank < len(shell):
                square = np.partition(some[row] @ right.take(shell - row * total, axis=1), rank)[
                    rank
                ]
                if rounding[row] < square - inner[row] < width[row] - rounding[row]:
                    found[first + row] = square
    missed = np.isnan(found)
    found[missed] = _selected(left[missed], right, count)
    return found


def _ranked(x: Array, count: int, targets: Array) -> Array:
    centre, offsets = ball(targets)
    select = _selected if x.shape[1] < _BRACKETED else _bracketed
    squares = select(lifted_targets(targets - centre), lifted(x - centre), count)
    found = np.sqrt(np.abs(squares))
    blurred = np.flatnonzero(squares * LIFT_LIMIT < offsets**2)
    if len(blurred):
        for half in filter(len, halves(targets[:, blurred])):
            found[blurred[half]] = space_radii(x, count, targets[:, blurred[half]])
    return found


def space_radii(x: Array, count: int, targets: Array) -> Array:
    """The distance from each target to its `count`-th nearest point."""
    total = targets.shape[1]
    if total < _BATCH or total * x.shape[1] <= 4 * _IN_CACHE:
        return _ranked(x, count, targets)
    # No radius differs from the centre's by more than the distance between the two.
    centre, offsets = ball(targets)
    away = distances(centre, x)[0]
    radius, slack = np.partition(away, count - 1)[count - 1], 2.000001 * offsets.max()
    inside = away < radius * (1 - 1e-12) - slack
    unsure = ~inside & (away <= radius * (1 + 1e-12) + slack)
    share = np.count_nonzero(unsure) / len(away)
    if share < 0.7:
        x, count = x.compress(unsure, axis=1), count - int(np.count_nonzero(inside))
    # Where a neighbourhood holds most of the points, few are ruled out until the groups are tight.
    if total < (4 if 5 * count < x.shape[1] or share < 0.7 else 32) * _BATCH:
        return _ranked(x, count, targets)
    found = np.empty(total)
    for half in halves(targets):
        found[half] = space_radii(x, count, targets[:, half])
    return found


def neighbour_count(span: float, n: int) -> int:
    """The rows in each neighbourhood. The allowance keeps 0.29 * 100 from rounding down."""
    return min(n, math.floor(n * min(span, 1.0) + 1e-5))


def span_radii(x: Array, span: float, targets: Array) -> Array:
    """The radii of the neighbourhoods of a span. With one predictor `x` must be sorted."""
    count = neighbour_count(span, x.shape[1])
    found = line_radii(x[0], count, targets[0]) if len(x) == 1 else space_radii(x, count, targets)
    # A neighbourhood made of ties has no width: its fit is their mean.
    return np.maximum(found * math.sqrt(max(span, 1.0)), 1e-60)
