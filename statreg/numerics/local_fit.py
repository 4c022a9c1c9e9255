"""Weighted polynomial fits around target points, under tricube weights."""

from collections.abc import Iterator

import numpy as np

from statreg.numerics.arrays import Array, scattered
from statreg.numerics.condense import Points
from statreg.numerics.monomials import monomials, product_places
from statreg.numerics.neighbours import (
    LIFT_LIMIT,
    ball,
    distances,
    halves,
    lifted,
    lifted_targets,
)

# The rows of the result of `local_fits`. With l the weights that give the fit from the responses:
# the fit; l at the target over the weight there; the sum of l^2 over the weights; that of l^2.
MEAN, INFLUENCE, VARIANCE, SQUARES = range(4)
PILOTS = 48  # Rows enough for `rough_sigma`.

_IN_CACHE = 42_000
_SLAB = 2048
_LEAST_BATCH = 64
# By precision: cross-products are trusted while cancellation leaves this share of each pivot and
# of the result, and while the pivots are clear of underflow.
_SOUND: dict[type, tuple[float, float]] = {float: (1e-6, 0.0), np.float32: (1e-3, 1e-25)}
# The attempts at a fit, each made if the last was unsound: cross-products in single precision and
# in double, then with a better basis, then in smaller groups.
_SINGLE, _DOUBLE, _ORTHOGONAL, _DIVIDED = range(4)
_ALIASED = 1e-10
_RIM = 1 - 1e-11  # A point at the radius has no weight, however its distance was rounded.


def _tricube(cubes: Array, work: Array) -> Array:
    """The weights, in place of the cubes of distances over radii."""
    np.subtract(_RIM, cubes, out=work).clip(0.0, 1.0, out=work)
    np.multiply(work, work, out=cubes)
    cubes *= work
    return cubes


def _kernels(
    targets: Array, radii: Array, x: Array, kind: type = float
) -> Iterator[tuple[slice, Array]]:
    """The weights of runs of points, a column for each target. Each overwrites the last."""
    if len(x) == 1:
        left, right = np.array([1 / radii, targets[0] / -radii]), np.ones((2, x.shape[1]))
        right[0] = x[0]
    else:
        left, right = lifted_targets(targets).T / radii**2, lifted(x)
    left, right = left.astype(kind, copy=False), right.astype(kind, copy=False)
    step = max(8 * _IN_CACHE // left.itemsize // len(radii), 64)
    space: Array = np.empty((2, min(step, x.shape[1]), len(radii)), kind)
    for start in range(0, x.shape[1], step):
        some = slice(start, start + step)
        kernel, work = space[:, : x.shape[1] - start]
        np.abs(np.matmul(right[:, some].T, left, out=kernel), out=kernel)
        kernel *= np.square(kernel, out=work) if len(x) == 1 else np.sqrt(kernel, out=work)
        yield some, _tricube(kernel, work)


def _solve_each(gram: Array, right: Array, kind: type) -> tuple[Array, Array, Array]:
    """Solve systems stacked along the last axis.

    Also gives each solution's product with its right side, and which were well enough conditioned.
    """
    size, (share, least) = len(right), _SOUND[kind]
    both = np.concatenate((gram, right[:, None]), axis=1)
    for step in range(size):
        row = both[step, step + 1 :] / both[step, step]
        both[:, step + 1 :] -= both[:, step, None] * row
        both[step, step + 1 :] = row
    solved, pivots, floors = both[:, size], both.diagonal().T, share * gram.diagonal().T + least
    whole, parts = np.einsum("it,it->t", solved, right), np.einsum("it,it->t", solved**2, floors)
    return solved, whole, np.logical_and.reduce(pivots > floors) & (whole > parts)


def _orthonormalise(basis: Array) -> Array:
    """Gram-Schmidt on each stack of rows, in place; returns the matrices that do the same.

    A row that the earlier ones explain becomes zero, so a local fit drops its highest terms.
    """
    transform = np.tile(np.eye(basis.shape[1]), (len(basis), 1, 1))
    for term in range(basis.shape[1]):
        row, earlier = basis[:, term], basis[:, :term]
        before = np.einsum("tk,tk->t", row, row)
        for _ in range(2 if term else 0):
            overlap = (earlier @ row[..., None]).transpose(0, 2, 1)
            row -= (overlap @ earlier)[:, 0]
            transform[:, term] -= (overlap @ transform[:, :term])[:, 0]
        after = np.einsum("tk,tk->t", row, row)
        scale = np.where(after > _ALIASED**2 * before, after, np.inf)[:, None] ** -0.5
        row *= scale
        transform[:, term] *= scale
    return transform


def _alone(points: Points, targets: Array, radii: Array, degree: int, rows: Array | None) -> Array:
    """The fits from polynomials that are orthogonal about each target."""
    x, y, mass, weight = points
    away = distances(targets, x) / radii[:, None]
    kernel = _tricube(away * away * away, np.empty_like(away))
    empty = ~kernel.any(axis=1)
    kernel[empty] = away[empty] <= 1 + 1e-9
    roots = np.sqrt(kernel * mass)
    local = np.where(kernel > 0, (x[:, None] - targets[..., None]) / radii[:, None], 0.0)
    basis = (monomials(local, degree) * roots).transpose(1, 0, 2)
    own = _orthonormalise(basis)[..., 0]
    shares = (own[:, None] @ basis)[:, 0] * roots
    if rows is not None:
        rows[:] = shares
    squares = shares * shares / mass
    return np.array([shares @ y, (own * own).sum(axis=1), squares.sum(axis=1), squares @ weight])


def _together(
    points: Points, targets: Array, radii: Array, degree: int, attempt: int, rows: Array | None
) -> tuple[Array, Array]:
    """The fits, and which of them are sound.

    The targets share a basis, so that one matrix product gives all their cross-products. It is the
    monomials about their middle, or else polynomials orthogonal under their summed weights.
    """
    orthogonal, kind = attempt == _ORTHOGONAL, np.float32 if attempt == _SINGLE else float
    origin = middle = targets.sum(axis=1, keepdims=True) / len(radii)
    at, x, places = targets - middle, points.x - middle, product_places(len(targets), degree)
    if orthogonal:
        totals = np.concatenate([kernel.sum(axis=1) for _, kernel in _kernels(at, radii, x)])
        roots = np.sqrt(totals * points.mass)
        origin = points.x[:, roots.argmax(), None]
        basis = monomials(points.x - origin, degree)
        transform = _orthonormalise((basis * roots)[None])[0]
        transform = transform[transform.any(axis=1) | (np.arange(len(basis)) == 0)]
        own, basis = transform @ monomials(targets - origin, degree), transform @ basis
        first, second = np.triu_indices(len(own))
        places = np.empty((len(own), len(own)), dtype=np.intp)
        places[first, second] = places[second, first] = np.arange(len(first))
    else:
        own = monomials(at, degree)
    size, count = len(own), int(places[-1, -1]) + 1
    even = not np.count_nonzero(points.weight != points.weight[0])
    sums, squares = np.zeros((size + count, len(radii))), np.zeros((count * (2 - even), len(radii)))
    for start in range(0, x.shape[1], _SLAB):
        slab = slice(start, start + _SLAB)
        if orthogonal:
            terms = basis[:, slab]
            products = terms[first] * terms[second]
        else:
            products = monomials(x[:, slab], 2 * degree)
            terms = products[:size]
        factors = np.empty((size + len(squares), products.shape[1]), kind)
        np.multiply(terms, points.mass[slab] * points.y[slab], out=factors[:size])
        np.multiply(products, points.mass[slab], out=factors[size : len(sums)])
        if not even:
            np.multiply(factors[size : len(sums)], points.weight[slab], out=factors[len(sums) :])
        for some, kernel in _kernels(at, radii, x[:, slab], kind):
            sums += factors[: len(sums), some] @ kernel
            squares += factors[size:, some] @ np.square(kernel, out=kernel)
    found = np.empty((4, len(radii)))
    solved, found[INFLUENCE], sound = _solve_each(sums[size:][places], own, kind)
    sound &= np.einsum("dt,dt->t", at, at) <= LIFT_LIMIT * radii**2
    np.einsum("it,it->t", solved, sums[:size], out=found[MEAN])
    spreads = squares.reshape(2 - even, count, -1)[:, places]
    found[VARIANCE:] = np.einsum("qijt,ijt->qt", spreads, solved[:, None] * solved)
    if even:
        found[SQUARES] *= points.weight[0]
    if rows is not None:
        terms = basis if orthogonal else monomials(x, degree)
        for some, kernel in _kernels(at, radii, x):
            rows[:, some] = kernel.T * (solved.T @ (terms[:, some] * points.mass[some]))
    return found, sound


def _within_reach(x: Array, near: Array, targets: Array, radii: Array) -> Array:
    """Those of the points `near` that may have weight at some target, by a bound on them all."""
    if len(x) == 1:
        reach = radii * (1 + 1e-9)
        low = x[0].searchsorted((targets[0] - reach).min(), "left")
        return np.arange(low, x[0].searchsorted((targets[0] + reach).max(), "right"))
    centre, offsets = ball(targets)
    away = distances(centre, x if len(near) == x.shape[1] else x.take(near, axis=1))[0]
    return near.compress(away <= (offsets + radii).max() * (1 + 1e-9))


def _mostly_outside(x: Array, near: Array, target: Array, radius: float) -> bool:
    return bool(np.mean(distances(target, x[:, near[scattered(len(near), 64)]]) < radius) < 0.4)


def _in_some_ball(x: Array, near: Array, targets: Array, radii: Array) -> Array:
    """Those that do have weight. Testing a pair is far cheaper than weighting it."""
    centre, offsets = ball(targets)
    left, right = lifted_targets(targets - centre), lifted(x.take(near, axis=1) - centre)
    left[:, -1] -= radii**2 + 1e-8 * (radii + offsets) ** 2
    step = max(2 * _IN_CACHE // len(left), 256)
    starts = range(0, len(near), step)
    gaps = [(left @ right[:, start : start + step]).min(axis=0) for start in starts]
    return near.compress(np.concatenate(gaps) <= 0)


def local_fits(
    points: Points,
    targets: Array,
    radii: Array,
    degree: int,
    matrix: Array | None = None,
    single: bool = False,
) -> Array:
    """The rows MEAN, INFLUENCE, VARIANCE and SQUARES, with a column for each target.

    With one predictor the points must be sorted. A `matrix` of zeros is filled with the smoother
    matrix. `single` allows errors of a few millionths of the response, for twice the speed.
    Neighbouring targets are fitted together, and those for which that fails, at last alone.
    """
    found = np.empty((4, len(radii)))
    waiting = [(np.arange(len(radii)), np.arange(len(points.y)), _SINGLE if single else _DOUBLE)]
    while waiting:
        chosen, near, attempt = waiting.pop()
        at, reach = targets.take(chosen, axis=1), radii[chosen]
        if attempt > _DOUBLE or len(chosen) * len(near) > 4 * _IN_CACHE:
            within = _within_reach(points.x, near, at, reach)
            near = within if len(within) else near
        size = len(chosen) * len(near)
        alone = attempt > _DOUBLE and (len(chosen) < 4 or size < _IN_CACHE // 6)
        large = size > 4 * _IN_CACHE
        # Where most points have no weight, small groups rule out more of them.
        narrow = large and len(at) > 1 and _mostly_outside(points.x, near, at[:, :1], reach[0])
        crowd = large and len(chosen) > _LEAST_BATCH * (2 if narrow else len(at))
        if not alone and (attempt == _DIVIDED or crowd):
            waiting += [(chosen[half], near, min(attempt, _ORTHOGONAL)) for half in halves(at)]
            continue
        if narrow:
            within = _in_some_ball(points.x, near, at, reach)
            near = within if len(within) else near
        some = points if len(near) == len(points.y) else points.take(near)
        rows = None if matrix is None else np.empty((len(chosen), len(near)))
        if alone:
            found[:, chosen] = _alone(some, at, reach, degree, rows)
        else:
            found[:, chosen], sound = _together(some, at, reach, degree, attempt, rows)
            if np.count_nonzero(sound) < len(sound):
                waiting.append((chosen[~sound], near, attempt + 1))
        if matrix is not None:
            matrix[chosen] = 0.0
            matrix[np.ix_(chosen, near)] = rows
    return found


def rough_sigma(some: Points, fits: Array) -> float:
    """A residual standard error from a few rows, which sets the scale of the tolerances.

    Their fits are the first of the `fits`. It errs on the low side, but stays clear of rounding.
    """
    sizes = np.abs(some.y - fits[MEAN, : len(some.y)]) + 1e-9 * np.abs(fits[MEAN]).max()
    return max(float(1.1 * sizes @ np.sqrt(some.mass)) / len(sizes), 1e-100)
