"""Weighted polynomial fits around target points, under tricube weights."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from statreg.numerics.arrays import Array
from statreg.numerics.condense import Points
from statreg.numerics.monomials import monomials, product_places
from statreg.numerics.neighbours import ball, distances, halves

# The rows of the result of `local_fits`. With l the weights that give the fit from the responses:
# the fit; l at the target over the weight there; the sum of l^2 over the weights; that of l^2.
MEAN, INFLUENCE, VARIANCE, SQUARES = range(4)

_IN_CACHE = 48_000
_LEAST_BATCH = 64
# Cross-products are trusted while cancellation leaves this share of each pivot and of the result.
_SOUND = 1e-6
_ALIASED = 1e-10
_PEAK = 2.0  # Of the tricube weights as they are computed; it cancels from the fits.


class Piece(NamedTuple):
    """A block of the smoother matrix, before its columns are multiplied by the points' masses."""

    targets: Array
    points: Array
    values: Array
    influence: Array | float


def _tricube(targets: Array, radii: Array, x: Array) -> Array:
    scaled = distances(targets, x)
    scaled *= (1 / radii)[:, None]
    weights = scaled * scaled
    weights *= scaled
    np.subtract(1.0, weights, out=scaled)
    np.abs(scaled, out=weights)  # Adding this clips at zero, and is quicker than a maximum.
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
    solved, diagonal = both[:, size], gram.diagonal().T
    parts, whole = (solved * solved * diagonal).sum(axis=0), (solved * right).sum(axis=0)
    return solved, (pivots > _SOUND * diagonal).all(axis=0) & (whole > _SOUND * parts)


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


def _alone(x: Array, mass: Array, targets: Array, radii: Array, degree: int) -> tuple[Array, Array]:
    """Smoother rows and influences, from polynomials orthogonal about each target."""
    kernel = _tricube(targets, radii, x)
    kernel[kernel < 1e-36] = 0.0  # On the rim, but for rounding.
    empty = ~kernel.any(axis=1)
    kernel[empty] = distances(targets[:, empty], x) <= radii[empty, None] * (1 + 1e-9)
    roots = np.sqrt(kernel * mass)
    local = np.where(kernel > 0, (x[:, None] - targets[..., None]) / radii[:, None], 0.0)
    basis = (monomials(local, degree) * roots).transpose(1, 0, 2)
    own = _orthonormalise(basis)[..., 0]
    return (own[:, None] @ basis)[:, 0] * roots / mass, _PEAK * (own * own).sum(axis=1)


def _together(
    x: Array, mass: Array, targets: Array, radii: Array, degree: int, orthogonal: bool
) -> tuple[list[tuple[slice, Array]], Array, Array]:
    """Smoother rows in slabs, influences, and which targets they are sound for.

    The targets share a basis, so that one matrix product gives all their cross-products. It is the
    monomials about their middle, or else polynomials `orthogonal` under their summed weights.
    """
    places = product_places(len(x), degree)
    step = max(_IN_CACHE // len(radii), 256)
    slabs = [slice(start, start + step) for start in range(0, len(mass), step)]
    kernels = [_tricube(targets, radii, x[:, some]) for some in slabs]
    terms, gram = [], np.zeros(())
    if not orthogonal:
        origin = targets.sum(axis=1, keepdims=True) / len(radii)
        own = monomials(targets - origin, degree)
    else:
        roots = np.sqrt(np.concatenate([kernel.sum(axis=0) for kernel in kernels]) * mass)
        origin = x[:, roots.argmax(), None]
        basis = monomials(x - origin, degree)
        transform = _orthonormalise((basis * roots)[None])[0]
        transform = transform[transform.any(axis=1) | (np.arange(len(basis)) == 0)]
        own = transform @ monomials(targets - origin, degree)
        terms = [transform @ basis[:, some] for some in slabs]
        first, second = np.triu_indices(len(own))
        places = np.empty((len(own), len(own)), dtype=np.intp)
        places[first, second] = places[second, first] = np.arange(len(first))
    for place, (some, kernel) in enumerate(zip(slabs, kernels, strict=True)):
        if orthogonal:
            products = terms[place][first] * terms[place][second]
        else:
            products = monomials(x[:, some] - origin, 2 * degree)
            terms.append(products[: len(own)].copy())
        products *= mass[some]
        gram = gram + products @ kernel.T
    solved, sound = _solve_each(gram[places], own)
    if not sound.all():
        solved[:, ~sound] = 0.0
    for kernel, basis in zip(kernels, terms, strict=True):
        kernel *= solved.T @ basis
    return list(zip(slabs, kernels, strict=True)), _PEAK * (solved * own).sum(axis=0), sound


def _within_reach(x: Array, near: Array, targets: Array, radii: Array) -> Array:
    """Those of the points `near` that may have weight at some target."""
    if len(x) == 1:
        reach = radii * (1 + 1e-9)
        low = x[0].searchsorted((targets[0] - reach).min(), "left")
        return np.arange(low, x[0].searchsorted((targets[0] + reach).max(), "right"))
    centre, offsets = ball(targets)
    found: Array = near[distances(centre, x[:, near])[0] <= (offsets + radii).max() * (1 + 1e-9)]
    return found


def pieces(points: Points, targets: Array, radii: Array, degree: int) -> Iterator[Piece]:
    """The smoother matrix, in blocks. With one predictor the points must be sorted.

    Neighbouring targets are fitted together. Those for which that is ill conditioned try again
    with a better basis and in smaller groups, and at last alone.
    """
    waiting = [(np.arange(len(radii)), np.arange(len(points.y)), 0)]
    while waiting:
        chosen, near, failures = waiting.pop()
        at, reach = targets.take(chosen, axis=1), radii[chosen]
        if failures or len(chosen) * len(near) > _IN_CACHE:
            within = _within_reach(points.x, near, at, reach)
            near = within if len(within) else near
        size = len(chosen) * len(near)
        alone = failures > 0 and (len(chosen) < 4 or size < _IN_CACHE // 8)
        batch = _LEAST_BATCH * len(at) if len(near) < 200_000 else _LEAST_BATCH
        if not alone and (failures > 1 or (size > _IN_CACHE and len(chosen) > batch)):
            waiting += [(chosen[half], near, min(failures, 1)) for half in halves(at)]
            continue
        x, mass = points.x.take(near, axis=1), points.mass[near]
        if alone:
            yield Piece(chosen, near, *_alone(x, mass, at, reach, degree))
            continue
        slabs, influence, sound = _together(x, mass, at, reach, degree, failures > 0)
        if not sound.all():
            waiting.append((chosen[~sound], near, failures + 1))
        for some, values in slabs:
            yield Piece(chosen, near[some], values, 0.0 if some.start else influence)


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
