"""Interpolation of local fits in several predictors, by a tree of polyharmonic splines."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.spatial import KDTree

from statreg.numerics.arrays import Array, scattered
from statreg.numerics.local_fit import MEAN
from statreg.numerics.neighbours import cut
from statreg.numerics.polyharmonic import Patch, fit_patch

# The error that most points may expect: in standard errors for the fit, and relative for the
# other quantities. A few may expect up to twice as much; the rest are fitted directly.
_TOLERANCE, _RELATIVE_TOLERANCE = 0.08, 0.005
_DOUBTFUL_SHARE, _MOST_DOUBT = 0.2, 4.0
# The radius varies with the sampling noise of the rows, so the surface is slightly rough at every
# scale. Ever more vertices gain ever less, and the tolerance is eased, up to this factor.
_EASING = 2.0
_EASED = np.array([1, 1.5, 1.5, 1.5])  # The power of the factor, by quantity.
# By the number of predictors: the most vertices in a cell, and in its spline.
_OWN = {2: 50, 3: 90, 4: 150}
_SUPPORT = {2: 90, 3: 220, 4: 440}


class Split(NamedTuple):
    """A cut, with the place in `Patches.nodes` of its lower side. The upper side follows it."""

    axis: int
    value: float
    below: int


def _keys(x: Array) -> Array:
    """The bytes of each point, by which it can be looked up."""
    return np.ascontiguousarray(x.T).view(f"V{x.itemsize * len(x)}")[:, 0]


class Patches(NamedTuple):
    """A tree of cuts, with a patch or nothing at each leaf.

    The data's points at which no patch is trusted are kept, as sorted `keys`, with their `fits`.
    """

    nodes: list[Split | Patch | None]
    keys: Array
    fits: Array

    def at(self, targets: Array) -> Array:
        """The rows of `local_fits`; NaN where no patch can be trusted."""
        found = np.full((4, targets.shape[1]), np.nan)
        waiting = [(0, np.arange(targets.shape[1]))]
        while waiting:
            place, chosen = waiting.pop()
            node = self.nodes[place]
            if isinstance(node, Split) and len(chosen):
                low = targets[node.axis, chosen] <= node.value
                waiting += [(node.below, chosen[low]), (node.below + 1, chosen[~low])]
            elif isinstance(node, Patch):
                values, doubt = node.at(targets.take(chosen, axis=1))
                found[:, chosen] = np.where(doubt <= _MOST_DOUBT, values, np.nan)
        np.exp(found[1:], out=found[1:])
        if len(self.keys):
            left = np.isnan(found[MEAN]).nonzero()[0]
            keys = _keys(targets[:, left])
            places = self.keys[:-1].searchsorted(keys)
            kept = self.keys[places] == keys
            found[:, left[kept]] = self.fits[:, places[kept]]
        return found


def _wanted(patch: Patch | None, x: Array, members: Array, cheap: float, most: int) -> Array:
    """The members that should become vertices: none, if samples show that few are in doubt."""
    if patch is None:
        return members[scattered(len(members), most)]
    for size in (500, len(members) // 10):
        pool = members[scattered(len(members), size)]
        doubt = patch.at(x.take(pool, axis=1))[1]
        doubtful, untrusted = (np.mean(~(doubt <= top)) * len(members) for top in (1, _MOST_DOUBT))
        close = untrusted <= cheap and doubtful <= max(cheap, _DOUBTFUL_SHARE * len(members))
        if not close or len(members) < 8000:
            break
    if close:
        return pool[:0]
    order = np.argsort(-doubt)[: np.count_nonzero(~(doubt <= 1))]
    pool = pool[np.union1d(order[:most], order[scattered(len(order), 2 * most)])]
    found: Array = pool[patch.most_telling(x[:, pool], most, _MOST_DOUBT / 2)]
    return found


def _support(tree: Any, probes: Array, most: int) -> Array:
    """The places of the vertices in a k-d tree that rank nearest to any of the probes."""
    ranked = tree.query(probes.T, min(tree.n, most // 6 + 24))[1].T.ravel()
    found: Array = ranked[np.sort(np.unique(ranked, return_index=True)[1])[:most]]
    return found


def fit_patches(
    fitter: Callable[[Array], tuple[Array, Array]], x: Array, sigma: float, count: int, rows: int
) -> tuple[Patches, Array]:
    """Make vertices of the distinct points `x` until the splines can be trusted at most others.

    `fitter` gives the local fits and their radii, whose neighbourhoods hold `count` of the `rows`.
    Also returns the fits at all the points.
    """
    width, total = x.shape
    # The variances of small neighbourhoods are rough, as their radii are.
    relative = max(_RELATIVE_TOLERANCE, 0.5 / math.sqrt(count))
    tolerances = np.array([_TOLERANCE * sigma, relative, relative, relative])
    # The vertices from which the tolerance is eased; and the direct fits that a cell may leave,
    # which cost about as much as one more round.
    ample = max(200 * width * rows, 2e7) / count
    cheap = width * max(2e5 / min(2**width * count, rows), 4)
    fits, radii = np.empty((4, total)), np.zeros(total)
    nodes: list[Split | Patch | None] = [None]
    waiting, vertices = [(0, np.arange(total))], np.arange(0)
    fresh = [scattered(total, _OWN[width] - 2 * width), x.argmin(axis=1), x.argmax(axis=1)]
    while waiting:  # In rounds, since many fits at once are cheaper, and cells share vertices.
        new = np.unique(np.concatenate(fresh))
        fits[:, new], radii[new] = fitter(x[:, new])
        vertices = np.concatenate((vertices, new))
        tree, fresh, cells, waiting = KDTree(x[:, vertices].T), [], waiting, []
        easing = np.clip(math.sqrt(len(vertices) / ample), 1.0, _EASING)
        while cells:
            place, members = cells.pop()
            taken = radii.take(members) > 0
            own, others = members[taken], members[~taken]
            if len(others) <= max(len(own), cheap):
                nodes[place] = None
            elif len(own) > _OWN[width]:
                axis, value = cut(x[:, own])
                low = x[axis].take(members) <= value
                cells += [
                    (len(nodes), members.compress(low)),
                    (len(nodes) + 1, members.compress(~low)),
                ]
                nodes[place] = Split(axis, value, len(nodes))
                nodes += [None, None]
            else:
                probes = x[:, np.concatenate((own, others[scattered(len(others), 16)]))]
                near = vertices[_support(tree, probes, _SUPPORT[width])]
                patch = fit_patch(
                    x[:, near], fits[:, near], radii[near], tolerances * easing**_EASED
                )
                nodes[place] = patch
                fresh.append(_wanted(patch, x, others, cheap, max(len(own), _OWN[width] // 3)))
                if len(fresh[-1]):
                    waiting.append((place, members))
    found = Patches(nodes, np.empty(0), np.empty(0)).at(x)
    left = np.isnan(found[MEAN]).nonzero()[0]
    new = left[radii[left] == 0]
    if len(new):
        fits[:, new] = fitter(x[:, new])[0]
    left = left[_keys(x[:, left]).argsort()]
    found[:, left] = fits[:, left]
    return Patches(nodes, _keys(x[:, left]), fits[:, left]), found
