"""Distances, and the radius that holds a given number of points."""

import math

import numpy as np

from statreg.numerics.arrays import Array, scattered

_IN_CACHE = 100_000
_BATCH = 32
_BRACKETED = 8000


def distances(targets: Array, x: Array) -> Array:
    """From each target, by row, to each point."""
    if len(x) == 1:
        found: Array = x[0] - targets[0][:, None]
        return np.abs(found, out=found)
    from scipy.spatial.distance import cdist

    found = cdist(targets.T, x.T)
    return found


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


def _ranked(x: Array, count: int, targets: Array) -> Array:
    found = np.empty(targets.shape[1])
    step = max(_IN_CACHE // x.shape[1], 1)
    for start in range(0, len(found), step):
        away = distances(targets[:, start : start + step], x)
        away.partition(count - 1, axis=1)
        found[start : start + step] = away[:, count - 1]
    return found


def _bracketed(x: Array, count: int, targets: Array) -> Array:
    """The same for many points, of which only those in a shell around each target are ranked.

    A sample gives the shells, and one matrix product then sorts the points into inside, outside
    and within. The result is NaN where a shell misses, or is too thin for that product's rounding.
    """
    total = x.shape[1]
    sample = np.sort(distances(targets, x[:, scattered(total, int(total ** (2 / 3)))]), axis=1)
    size, share = sample.shape[1], count / total
    margin = 4 * math.sqrt(size * share * (1 - share)) + 2
    low, high = int(size * share - margin), int(size * share + margin)
    inner = sample[:, low] ** 2 * (1 - 1e-9) if low >= 0 else np.full(len(sample), -1.0)
    outer = sample[:, high] ** 2 * (1 + 1e-9) if high < size else np.full(len(sample), np.inf)
    centre, offsets = ball(targets)
    left = np.column_stack([-2 * (targets - centre).T, np.ones(len(inner)), offsets**2 - inner])
    shells: list[list[Array]] = [[] for _ in inner]
    ranks = np.full(len(inner), count - 1)
    for start in range(0, total, 16384):
        some = x[:, start : start + 16384]
        right = np.ones((len(x) + 2, some.shape[1]))
        np.subtract(some, centre, out=right[:-2])
        np.einsum("dn,dn->n", right[:-2], right[:-2], out=right[-2])
        for first in range(0, len(left), 4):
            for place, beyond in enumerate(left[first : first + 4] @ right, first):
                inside = beyond < 0
                ranks[place] -= np.count_nonzero(inside)
                inside ^= beyond <= outer[place] - inner[place]
                shells[place].append(beyond.compress(inside))
    squares = np.full(len(inner), np.nan)
    for place, (parts, rank) in enumerate(zip(shells, ranks.tolist(), strict=True)):
        shell = np.concatenate(parts)
        if 0 <= rank < len(shell):
            squares[place] = np.partition(shell, rank)[rank] + inner[place]
    return np.sqrt(np.where(squares > 1e-4 * (offsets**2 + np.abs(inner)), squares, np.nan))


def space_radii(x: Array, count: int, targets: Array) -> Array:
    """The distance from each target to its `count`-th nearest point."""
    total = targets.shape[1]
    if total > _BATCH // 2 and total * x.shape[1] > _IN_CACHE:
        # No radius differs from the centre's by more than the distance between the two.
        centre, offsets = ball(targets)
        away = distances(centre, x)[0]
        radius, slack = np.partition(away, count - 1)[count - 1], 2.000001 * offsets.max()
        inside = away < radius * (1 - 1e-12) - slack
        unsure = ~inside & (away <= radius * (1 + 1e-12) + slack)
        if np.count_nonzero(unsure) < 0.7 * len(away):
            x, count = x.compress(unsure, axis=1), count - int(np.count_nonzero(inside))
    if x.shape[1] < _BRACKETED and total * x.shape[1] <= 4 * _IN_CACHE:
        return _ranked(x, count, targets)
    if total > 4 * _BATCH or (total > _BATCH and x.shape[1] < _BRACKETED):
        found = np.empty(total)
        for half in halves(targets):
            found[half] = space_radii(x, count, targets[:, half])
        return found
    found = _bracketed(x, count, targets)
    missed = np.isnan(found)
    found[missed] = _ranked(x, count, targets[:, missed])
    return found
