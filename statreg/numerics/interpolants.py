"""Adaptive interpolation of local fits, to a small fraction of their standard errors.

Both interpolants give NaN where they cannot be trusted, and the caller then fits directly.
"""

import heapq
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from statreg.numerics.arrays import Array, invert_triangle, scattered
from statreg.numerics.local_fit import MEAN, VARIANCE
from statreg.numerics.monomials import monomials, powers_up_to

Fitter = Callable[[Array], Array]

# In standard errors: the largest miss of a panel's parabola, before it is halved once more; and
# the root mean square miss of a patch.
_PANEL_TOLERANCE = 0.04
_PATCH_TOLERANCE = 0.04
_VARIANCE_TOLERANCE = 0.01
_PATCH_DEGREE = {2: 8, 3: 7, 4: 5}
_TRUSTED_LEVERAGE = 4.0
_SLAB = 4096


class Panels(NamedTuple):
    """Parabolas between `edges`; `coefficients` is indexed by power, quantity and panel."""

    edges: Array
    coefficients: Array

    def at(self, targets: Array) -> Array:
        x = targets[0]
        panel = self.edges[1:-1].searchsorted(x, "right")
        found = self._horner(self.coefficients.take(panel, axis=2), x - self.edges[panel])
        found[:, (x < self.edges[0]) | (x > self.edges[-1])] = np.nan
        return found

    def along(self, x: Array) -> Array:
        """The same at sorted values between the outer edges, without a search for each."""
        bounds = x.searchsorted(self.edges)
        bounds[-1] = len(x)
        counts = bounds[1:] - bounds[:-1]
        offset = x - self.edges[:-1].repeat(counts)
        found = np.empty((self.coefficients.shape[1], len(x)))
        for quantity, row in enumerate(found):
            row[:] = self._horner(self.coefficients[:, quantity].repeat(counts, axis=1), offset)
        return found

    @staticmethod
    def _horner(coefficients: Array, offset: Array) -> Array:
        found: Array = coefficients[2]
        for power in (1, 0):
            found *= offset
            found += coefficients[power]
        return found


def fit_panels(fitter: Fitter, x: Array, edges: Array, sigma: float) -> Panels:
    """Divide the panels until a parabola predicts the fits at the quarter points of each."""
    lows, highs = edges[:-1], edges[1:]
    starts, parabolas = [], []
    for rounds_left in range(7, -1, -1):
        widths = highs - lows
        nodes = lows + widths * np.array([[0.0], [0.25], [0.5], [0.75], [1.0]])
        nodes[4] = highs
        distinct, places = np.unique(nodes.ravel(), return_inverse=True)
        values = fitter(distinct[None])[:, places].reshape(4, 5, -1)
        miss = np.abs(np.array([[3, -8, 6, 0, -1], [-1, 0, 6, -8, 3]]) @ values).max(axis=1) / 8
        allowed = _VARIANCE_TOLERANCE * values.min(axis=1)
        allowed[MEAN] = _PANEL_TOLERANCE * sigma * np.sqrt(values[VARIANCE].min(axis=0))
        failed = ~(miss <= allowed).all(axis=0)
        # A panel with few rows, or with no room to divide, is left to direct fits.
        crowded = x.searchsorted(highs) - x.searchsorted(lows, "right") > 12
        roomy = (nodes[1:] > nodes[:-1]).all(axis=0)
        again = failed & crowded & roomy & (rounds_left > 0)
        values[:, :, failed] = np.nan
        first, middle, last = (values[:, part : part + 3 : 2][..., ~again] for part in range(3))
        half = widths[~again] / 2
        shape = [first, (4 * middle - 3 * first - last) / half]
        parabolas.append(np.array([*shape, 2 * (first - 2 * middle + last) / half**2]))
        starts.append(nodes[:3:2, ~again])
        if not again.any():
            break
        lows, highs = nodes[:4, again].ravel(), nodes[1:, again].ravel()
    lows = np.concatenate(starts, axis=1).ravel()
    order = lows.argsort(kind="stable")
    coefficients = np.concatenate(parabolas, axis=3).reshape(3, 4, -1)[..., order]
    return Panels(np.append(lows[order], edges[-1]), coefficients)


class Patch(NamedTuple):
    """A polynomial for the mean and for the logarithms of the other quantities.

    `root` gives a point's leverage among the vertices, which is high where they say little.
    """

    centre: Array
    axes: Array
    root: Array
    coefficients: Array

    def terms(self, targets: Array) -> Array:
        return monomials(self.axes @ (targets - self.centre), _PATCH_DEGREE[len(targets)])

    def at(self, targets: Array) -> Array:
        found = np.empty((4, targets.shape[1]))
        for start in range(0, targets.shape[1], _SLAB):
            whitened = self.root @ self.terms(targets[:, start : start + _SLAB])
            trusted = np.einsum("kn,kn->n", whitened, whitened) <= _TRUSTED_LEVERAGE
            found[:, start : start + _SLAB] = np.where(
                trusted, self.coefficients @ whitened, np.nan
            )
        np.exp(found[1:], out=found[1:])
        return found


class Split(NamedTuple):
    """A cut, with the places in `Patches.nodes` of the two sides."""

    axis: int
    value: float
    below: int
    above: int


class Patches(NamedTuple):
    """A tree of cuts, with a patch or nothing at each leaf. `error` is that of the worst patch."""

    nodes: list[Split | Patch | None]
    error: float

    def at(self, targets: Array) -> Array:
        found = np.full((4, targets.shape[1]), np.nan)
        waiting = [(0, np.arange(targets.shape[1]))]
        while waiting:
            place, chosen = waiting.pop()
            node = self.nodes[place]
            if isinstance(node, Split) and len(chosen):
                low = targets[node.axis, chosen] <= node.value
                waiting += [(node.below, chosen[low]), (node.above, chosen[~low])]
            elif isinstance(node, Patch):
                found[:, chosen] = node.at(targets[:, chosen])
        return found


def cut(x: Array) -> tuple[int, float]:
    """The coordinate along which distinct points vary most, and a value that parts them."""
    low, high = x.min(axis=1), x.max(axis=1)
    axis = int(((high - low) * x.std(axis=1)).argmax())
    return axis, float(np.clip(x[axis].mean(), low[axis], np.nextafter(high[axis], -np.inf)))


def _leverage_root(terms: Array) -> Array:
    """The matrix that whitens these columns, with a ridge for the terms they cannot tell apart."""
    stacked = np.concatenate((terms.T, 1e-7 * np.eye(len(terms))))
    return invert_triangle(np.triu(lapack.dgeqrf(stacked)[0][: len(terms)])).T


def _lay_patch(x: Array, known: Array) -> tuple[Patch, Array]:
    """Coordinates for a cell, and vertices among its points that leave none of high leverage."""
    centre = x.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(np.cov(x))
    axes = axes.T / (2 * np.sqrt(np.maximum(variances, 1e-12 * variances[-1])))[:, None]
    patch = Patch(centre, axes, np.empty(0), np.empty(0))
    size = len(powers_up_to(len(x), _PATCH_DEGREE[len(x)]))
    outermost = np.argsort(-((axes @ (x - centre)) ** 2).sum(axis=0))[: 20 * size]
    pool = np.union1d(outermost, scattered(x.shape[1], 20 * size))
    terms, chosen = patch.terms(x[:, pool]), np.union1d(known, scattered(x.shape[1], size // 2))
    for _ in range(3):
        whitened = _leverage_root(patch.terms(x[:, chosen])) @ terms
        leverage = np.einsum("kn,kn->n", whitened, whitened)
        high = np.flatnonzero(leverage > _TRUSTED_LEVERAGE / 2)
        if not len(high):
            break
        high = high[np.argsort(-leverage[high])]
        high = np.union1d(high[: 2 * size], high[scattered(len(high), 2 * size)])
        factor, pivots = lapack.dgeqp3(whitened[:, high])[:2]
        useful = np.count_nonzero(np.abs(factor.diagonal()) > 1)
        chosen = np.union1d(chosen, pool[high[pivots[:useful] - 1]])
    spare = np.setdiff1d(scattered(x.shape[1], 3 * size), chosen)
    chosen = np.union1d(chosen, spare[scattered(len(spare), max(size + 30 - len(chosen), 1))])
    return patch._replace(root=_leverage_root(patch.terms(x[:, chosen]))), chosen


def fit_patches(
    fitter: Fitter, x: Array, sigma: float, ample: float, most: float
) -> tuple[Patches, Array]:
    """Cut up the distinct points `x`, worst cell first, until a polynomial fits each.

    After `ample` direct fits the tolerance is eased, and after `most` the cutting stops. Also
    returns the direct fits that were made, with NaN for the other points.
    """
    size = len(powers_up_to(len(x), _PATCH_DEGREE[len(x)]))
    values = np.full((4, x.shape[1]), np.nan)
    nodes: list[Split | Patch | None] = []
    waiting: list[tuple[float, int, Array, Array]] = []

    def add_cell(members: Array) -> int:
        """Add a leaf, and return the number of direct fits that it costs."""
        known = ~np.isnan(values[MEAN, members])
        if len(members) <= 3 * size:
            nodes.append(None)
            return len(members) - int(known.sum())
        patch, chosen = _lay_patch(x.take(members, axis=1), np.flatnonzero(known))
        vertices, fresh = members[chosen], members[chosen[~known[chosen]]]
        values[:, fresh] = fitter(x[:, fresh])
        wanted = np.vstack([values[MEAN, vertices], np.log(values[1:, vertices])])
        whitened = patch.root @ patch.terms(x[:, vertices])
        coefficients = wanted @ whitened.T
        misses = wanted - coefficients @ whitened
        misses[MEAN] /= sigma * np.sqrt(values[VARIANCE, vertices])
        errors = np.sqrt((misses**2).sum(axis=1) / (len(vertices) - (whitened**2).sum()))
        errors[np.isnan(errors)] = np.inf
        heapq.heappush(waiting, (-errors.max(), len(nodes), members, errors))
        nodes.append(patch._replace(coefficients=coefficients))
        return len(fresh)

    spent, worst = add_cell(np.arange(x.shape[1])), 0.0
    while waiting:
        _, place, members, errors = heapq.heappop(waiting)
        easing = 1 if spent < ample else 2
        if errors[1:].max() <= _VARIANCE_TOLERANCE * easing**2 and (
            errors[MEAN] <= _PATCH_TOLERANCE * easing or (spent > most and errors[MEAN] < np.inf)
        ):
            worst = max(worst, float(errors[MEAN]))
            continue
        axis, value = cut(x.take(members, axis=1))
        low = x[axis, members] <= value
        nodes[place] = Split(axis, value, len(nodes), len(nodes) + 1)
        spent += add_cell(members[low]) + add_cell(members[~low])
    return Patches(nodes, worst), values
