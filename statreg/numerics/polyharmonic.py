"""A polyharmonic spline through local fits in several predictors, which knows its own error.

Its power function says how far a point is from being determined by the vertices, and leaving out
each vertex gives the error that goes with that power. A point's doubt is its expected squared
error, in units of the tolerances.
"""

from typing import NamedTuple

import numpy as np

from statreg.numerics.arrays import Array, invert_triangle, upper_cholesky
from statreg.numerics.local_fit import MEAN, VARIANCE
from statreg.numerics.monomials import monomials, standard_axes
from statreg.numerics.neighbours import lifted, lifted_targets

_WIDEST_GAP = 0.5  # In radii: no detail of the surface can hide in a smaller one.
# The vertices around each one that judge its roughness, and their weights by nearness.
_NEAR = 24
_NEAR_SHARES = 1 / np.arange(3, _NEAR + 3)
_NEAR_SHARES /= _NEAR_SHARES.sum()
_THINNEST = 0.35  # A cloud of vertices is stretched to this share of its length.
_IN_CACHE = 40_000
_STRIP = 96
_FLAT = 1e-7


def _kernel(squares: Array) -> Array:
    """The seventh powers of distances, in place of their squares."""
    roots = np.sqrt(np.abs(squares, out=squares))
    roots *= squares
    roots *= squares
    squares *= roots
    return squares


class Patch(NamedTuple):
    """A spline for the mean and for the logarithms of the other quantities.

    The first few vertices are anchors, as many as determine a cubic. `lagrange` takes a point's
    cubic terms to its weights on the anchors, and `stray` to the cubics that vanish at every
    vertex. `reduction` takes the anchors' part out of the other vertices' kernels, and `root`
    whitens what is left. `limits` holds the squared power at which the doubt near a vertex is 1.
    """

    centre: Array
    axes: Array
    stretches: Array
    vertices: Array
    lagrange: Array
    stray: Array
    anchor_kernel: Array
    reduction: Array
    root: Array
    coefficients: Array
    limits: Array

    def _measure(self, targets: Array) -> tuple[Array, ...]:
        """For each target, by row: its weights and kernels on the anchors, its whitened kernels on
        the rest, its squared power, and the limit of that."""
        standard, anchors = self.axes @ (targets - self.centre), len(self.anchor_kernel)
        squares = lifted_targets(self.stretches * standard) @ self.vertices
        limits = self.limits[squares.argmin(axis=1)]
        kernel, terms = _kernel(squares), monomials(standard, 3).T
        shares = terms @ self.lagrange
        pulls = kernel[:, :anchors] - shares @ (self.anchor_kernel / 2)
        known = np.concatenate((shares, pulls), axis=1) @ self.reduction
        known += kernel[:, anchors:]
        for end in range(len(self.root), 0, -_STRIP):  # By strips, since the root is triangular.
            strip = slice(max(end - _STRIP, 0), end)
            known[:, strip] = known[:, :end] @ self.root[:end, strip]
        power = np.abs(2 * _row_products(shares, pulls) + _row_products(known, known))
        if self.stray.size:
            power[np.abs(terms @ self.stray).max(axis=1) > 100 * _FLAT] += 1.0
        return shares, pulls, known, power, limits

    def at(self, targets: Array) -> tuple[Array, Array]:
        """The values, and the ratio of each one's squared power to its limit."""
        found, doubt = np.empty((4, targets.shape[1])), np.empty(targets.shape[1])
        step, anchors = max(_IN_CACHE // len(self.limits), 200), len(self.anchor_kernel)
        for start in range(0, len(doubt), step):
            some = slice(start, start + step)
            shares, _, known, power, limits = self._measure(targets[:, some])
            values = shares @ self.coefficients[:anchors] + known @ self.coefficients[anchors:]
            found[:, some], doubt[some] = values.T, power / limits
        return found, doubt

    def most_telling(self, targets: Array, most: int, enough: float) -> list[int]:
        """The targets to make vertices of: each is the most doubtful, given those before it."""
        shares, pulls, known, power, limits = self._measure(targets)
        local, mixed = self.stretches * self.axes @ (targets - self.centre), shares @ pulls.T
        covariance = _kernel(lifted_targets(local) @ lifted(local)) - mixed - mixed.T
        covariance -= known @ known.T
        np.fill_diagonal(covariance, power)
        scales = limits**-0.5
        return _pivots(covariance * scales * scales[:, None], most, enough)


def _pivots(covariance: Array, most: int, enough: float) -> list[int]:
    """Variables in turn of greatest variance given those before, until that is small `enough`."""
    left, rows = covariance.diagonal().copy(), np.empty((most, len(covariance)))
    chosen: list[int] = []
    for step in range(most):
        place = int(left.argmax())
        if chosen and not left[place] > enough:
            break
        chosen.append(place)
        rows[step] = (covariance[place] - rows[:step, place] @ rows[:step]) / left[place] ** 0.5
        left -= rows[step] ** 2
        left[place] = 0.0
    return chosen


def _row_products(left: Array, right: Array) -> Array:
    found: Array = np.einsum("nk,nk->n", left, right)
    return found


def fit_patch(x: Array, fits: Array, radii: Array, tolerances: Array) -> Patch | None:
    """The spline through the local fits at the vertices `x`; None if they cannot bear one.

    The mean's tolerance is for a fit of variance 1, and the other `tolerances` are relative.
    """
    centre = x.mean(axis=1, keepdims=True)
    axes = standard_axes((x - centre) @ (x - centre).T / len(radii))
    # Distances are the fits' own, except that a thin cloud is stretched across.
    lengths = np.linalg.norm(axes, axis=1)
    scale = 1 / lengths.min()
    stretches = np.maximum(1 / scale / lengths, _THINNEST)
    local = stretches[:, None] * axes @ (x - centre)
    terms = monomials(local / stretches[:, None], 3)
    cubics, sizes, whitened = np.linalg.svd(terms, full_matrices=False)
    anchors = int(np.count_nonzero(sizes > _FLAT * sizes[0]))
    if len(radii) < anchors + _NEAR:
        return None
    cubics, stray = cubics[:, :anchors], cubics[:, anchors:] / sizes[0]
    first = _pivots(whitened[:anchors].T @ whitened[:anchors], anchors, 0.0)
    order = np.concatenate((first, np.delete(np.arange(len(radii)), first)))
    local, terms, fits, radii = local[:, order], terms[:, order], fits[:, order], radii[order]
    lagrange = cubics @ np.linalg.inv(terms[:, :anchors].T @ cubics)
    shares, vertices = terms[:, anchors:].T @ lagrange, lifted(local)
    squares = lifted_targets(local) @ vertices
    near = squares.argsort(axis=1)[:, :_NEAR]
    kernel = _kernel(squares)
    kernel.flat[:: len(kernel) + 1] += 1e-12 * kernel.max()  # Or close vertices magnify rounding.
    anchor_kernel = kernel[:anchors, :anchors].copy()
    pulls = kernel[anchors:, :anchors] - shares @ (anchor_kernel / 2)
    reduction = -np.concatenate((pulls, shares), axis=1).T
    reduced = kernel[anchors:, anchors:] + np.concatenate((shares, pulls), axis=1) @ reduction
    upper = upper_cholesky(reduced)
    if upper is None:
        return None
    root, values = invert_triangle(upper), np.vstack([fits[:1], np.log(fits[1:])]).T
    contrasts = np.concatenate((-shares.T @ root, root))
    surprises = contrasts.T @ values
    # Left out, a vertex has the squared power 1 / precision, and is missed by miss / precision.
    precision, misses = _row_products(contrasts, contrasts) + 1e-100, contrasts @ surprises
    misses[:, MEAN] /= np.sqrt(fits[VARIANCE])
    roughness = ((misses / tolerances) ** 2).max(axis=1) / precision
    limits = 1 / (roughness[near] @ _NEAR_SHARES + 1e-100)
    # The error follows the power only near the gaps that were tried: a smooth surface's grows
    # faster beyond them, and a rough one's falls more slowly within.
    ratios = limits * np.sort(precision[near])[:, _NEAR // 2]
    limits *= np.minimum(ratios**-0.5, np.minimum(3 * ratios, 1.0) ** 2)
    limits = np.minimum(limits, np.clip(_WIDEST_GAP * radii / scale, 1e-10, 1.0) ** 7)
    coefficients = np.concatenate((values[:anchors], surprises))
    return Patch(
        centre, axes, stretches[:, None], vertices, lagrange, stray, anchor_kernel, reduction, root,
        coefficients, limits,
    )  # fmt: skip
