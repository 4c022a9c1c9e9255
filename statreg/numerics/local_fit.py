"""Weighted polynomial fits around target points, under tricube weights."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from statreg.numerics.arrays import Array
from statreg.numerics.condense import Points
from statreg.numerics.monomials import monomials, product_places

# The rows of the result of `local_fits`. With l the weights that give the fit from the responses:
# the fit; l at the target over the weight there; the sum of l^2 over the weights; that of l^2.
MEAN, INFLUENCE, VARIANCE, SQUARES = range(4)

_IN_CACHE = 48_000
_LEAST_BATCH = 64
# Cross-products are trusted while each pivot keeps this share of its diagonal entry.
_SOUND_PIVOT = 1e-6
_ALIASED = 1e-10


class Piece(NamedTuple):
    """A block of the smoother matrix, before its columns are multiplied by the points' masses."""

    targets: Array
    points: Array
    values: Array
    influence: Array | float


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


def _ball(targets: Array) -> tuple[Array, Array]:
    """The middle of some targets, and how far each is from it."""
    centre = targets.mean(axis=1, keepdims=True)
    return centre, distances(centre, targets)[0]


def line_radii(x: Array, count: int, targets: Array) -> Array:
    """The distance from each target to the `count`-th nearest of the sorted values `x`."""
    if len(targets) * 64 < len(x) - count > 50_000:
        first = np.zeros(len(targets), dtype=np.intp)
        for step in 2 ** np.arange((len(x) - count).bit_length())[::-1]:
            trial = np.minimum(first + step, len(x) - count)
            first = np.where(x[trial - 1] + x[trial - 1 + count] < 2 * targets, trial, first)
    else:
        first = (x[: len(x) - count] + x[count:]).searchsorted(2 * targets)
    found: Array = np.maximum(targets - x[first], x[first + (count - 1)] - targets)
    return found


def space_radii(x: Array, count: int, targets: Array) -> Array:
    """The distance from each target to its `count`-th nearest point."""
    total = targets.shape[1]
    if total > 8:
        # No radius differs from the centre's by more than the distance between the two.
        centre, offsets = _ball(targets)
        away = distances(centre, x)[0]
        radius, slack = np.partition(away, count - 1)[count - 1], 2.000001 * offsets.max()
        inside = away < radius * (1 - 1e-12) - slack
        unsure = ~inside & (away <= radius * (1 + 1e-12) + slack)
        if np.count_nonzero(unsure) < 0.8 * len(away):
            x, count = x[:, unsure], count - int(np.count_nonzero(inside))
    found = np.empty(total)
    if total > 32 and total * x.shape[1] > 4 * _IN_CACHE:
        for half in halves(targets):
            found[half] = space_radii(x, count, targets[:, half])
        return found
    x, step = np.asfortranarray(x), max(4 * _IN_CACHE // x.shape[1], 1)
    for start in range(0, total, step):
        away = distances(targets[:, start : start + step], x)
        away.partition(count - 1, axis=1)
        found[start : start + step] = away[:, count - 1]
    return found


def _tricube(targets: Array, radii: Array, x: Array) -> Array:
    scaled = distances(targets, x)
    scaled *= (1 / radii)[:, None]
    weights = scaled * scaled
    weights *= scaled
    np.subtract(1.0, weights, out=scaled)
    np.abs(scaled, out=weights)  # Adding this clips at zero, at twice the scale, which cancels.
    weights += scaled
    weights *= scaled
    weights *= scaled
    return weights


def _solve_each(gram: Array, right: Array) -> tuple[Array, Array]:
    """Solve systems stacked along the last axis, and say which were well enough conditioned."""
    size = len(right)
    both = np.concatenate((gram, right[:, None]), axis=1)
    pivots = np.empty_like(right)
    for step in range(size):
        pivots[step] = both[step, step]
        row = both[step, step + 1 :] / pivots[step]
        both[:, step + 1 :] -= both[:, step, None] * row
        both[step, step + 1 :] = row
    sound: Array = pivots > _SOUND_PIVOT * gram.diagonal().T
    return both[:, size], np.logical_and.reduce(sound)


def _orthogonalised(
    x: Array, mass: Array, targets: Array, radii: Array, degree: int
) -> tuple[Array, Array]:
    """Smoother rows by Gram-Schmidt about each target. A term that adds nothing is left out."""
    kernel = _tricube(targets, radii, x) / 2
    kernel[kernel < 1e-36] = 0.0  # On the rim, but for rounding.
    empty = ~kernel.any(axis=1)
    kernel[empty] = distances(targets[:, empty], x) <= radii[empty, None] * (1 + 1e-9)
    roots = np.sqrt(kernel * mass)
    local = np.where(kernel > 0, (x[:, None] - targets[..., None]) / radii[:, None], 0.0)
    basis = (monomials(local, degree) * roots).transpose(1, 0, 2)
    at_target = np.zeros(basis.shape[:2])
    at_target[:, 0] = 1.0
    for term in range(basis.shape[1]):
        column, earlier = basis[:, term], basis[:, :term]
        before = np.einsum("tk,tk->t", column, column)
        for _ in range(2 if term else 0):
            overlap = (earlier @ column[..., None])[..., 0]
            column -= (overlap[:, None] @ earlier)[:, 0]
            at_target[:, term] -= (overlap * at_target[:, :term]).sum(axis=1)
        after = np.einsum("tk,tk->t", column, column)
        scale = np.where(after > _ALIASED**2 * before, after, np.inf) ** -0.5
        column *= scale[:, None]
        at_target[:, term] *= scale
    return (at_target[:, None] @ basis)[:, 0] * roots / mass, (at_target**2).sum(axis=1)


def _within_reach(x: Array, near: Array, targets: Array, radii: Array) -> Array:
    """Those of the points `near` that may have weight at some target."""
    if len(x) == 1:
        reach = radii * (1 + 1e-9)
        low = x[0].searchsorted((targets[0] - reach).min(), "left")
        return np.arange(low, x[0].searchsorted((targets[0] + reach).max(), "right"))
    centre, offsets = _ball(targets)
    found: Array = near[distances(centre, x[:, near])[0] <= (offsets + radii).max() * (1 + 1e-9)]
    return found


def pieces(points: Points, targets: Array, radii: Array, degree: int) -> Iterator[Piece]:
    """The smoother matrix, in blocks. With one predictor the points must be sorted.

    Neighbouring targets share an origin, so that one product gives all their cross-products.
    Those for which it is too far away try again in smaller groups, and at last on their own.
    """
    places = product_places(len(targets), degree)
    waiting = [(np.arange(len(radii)), np.arange(len(points.y)), False)]
    while waiting:
        chosen, near, failed = waiting.pop()
        at, reach = targets.take(chosen, axis=1), radii[chosen]
        if failed or len(chosen) * len(near) > _IN_CACHE:
            near = _within_reach(points.x, near, at, reach)
        size = len(chosen) * len(near)
        batch = _LEAST_BATCH * len(at) if len(near) < 200_000 else _LEAST_BATCH
        if (failed and len(chosen) > 16) or (size > _IN_CACHE and len(chosen) > batch):
            waiting += [(chosen[half], near, False) for half in halves(at)]
            continue
        x, mass = points.x.take(near, axis=1), points.mass[near]
        if failed:
            step = max(_IN_CACHE // len(near), 1)
            for start in range(0, len(chosen), step):
                some = slice(start, start + step)
                found = _orthogonalised(x, mass, at[:, some], reach[some], degree)
                yield Piece(chosen[some], near, *found)
            continue
        origin = at.sum(axis=1, keepdims=True) / len(chosen)
        step = max(_IN_CACHE // len(chosen), 256)
        slabs, moments = [], np.zeros(())
        for start in range(0, len(near), step):
            some = slice(start, start + step)
            kernel = _tricube(at, reach, x[:, some])
            terms = monomials(x[:, some] - origin, 2 * degree)
            moments = moments + (terms * mass[some]) @ kernel.T
            slabs.append((near[some], kernel, terms[: len(places)].copy()))
        if not slabs:
            waiting.append((chosen, np.arange(len(points.y)), True))
            continue
        own = monomials(at - origin, degree)
        solved, sound = _solve_each(moments[places], own)
        if not sound.all():
            solved[:, ~sound] = 0.0
            waiting.append((chosen[~sound], near, True))
        influence: Array | float = 2 * (solved * own).sum(axis=0)
        for columns, kernel, terms in slabs:
            kernel *= solved.T @ terms
            yield Piece(chosen, columns, kernel, influence)
            influence = 0.0


def local_fits(points: Points, targets: Array, radii: Array, degree: int) -> Array:
    """The rows MEAN, INFLUENCE, VARIANCE and SQUARES, with a column for each target."""
    found = np.zeros((len(radii), 4))
    response, masses = points.mass * points.y, np.array([points.mass, points.mass * points.weight])
    for chosen, near, values, influence in pieces(points, targets, radii, degree):
        part = np.empty((4, len(chosen)))
        part[MEAN], part[INFLUENCE] = values @ response[near], influence
        values *= values
        part[VARIANCE:] = masses.take(near, axis=1) @ values.T
        found[chosen] += part.T
    return found.T
