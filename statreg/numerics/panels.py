"""Interpolation of local fits in one predictor, to a small fraction of their standard errors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from statreg.numerics.arrays import Array, horner
from statreg.numerics.condense import Points, run_starts
from statreg.numerics.local_fit import MEAN, VARIANCE, rough_sigma

Fitter = Callable[[Array], Array]

# The largest miss of a panel's parabola, before it is halved once more: in standard errors for
# the fit, and relative for the other quantities.
_PANEL_TOLERANCE = 0.04
_VARIANCE_TOLERANCE = 0.01
_FEW = 400  # Direct fits that cost about as much as one more round of division.
_QUARTERS = np.linspace(0, 1, 5)
_MISSES = np.array([[3, -8, 6, 0, -1], [-1, 0, 6, -8, 3]]) / 8


class Panels(NamedTuple):
    """Parabolas between `edges`; `coefficients` is indexed by power, quantity and panel."""

    edges: Array
    coefficients: Array

    def at(self, targets: Array) -> Array:
        x = targets[0]
        panel = self.edges[1:-1].searchsorted(x, "right")
        found = horner(self.coefficients.take(panel, axis=2), x - self.edges[panel])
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
            row[:] = horner(self.coefficients[:, quantity].repeat(counts, axis=1), offset)
        return found


def fit_panels(fitter: Fitter, x: Array, edges: Array, pilots: Points) -> Panels:
    """Divide the panels until a parabola predicts the fits at the quarter points of each.

    The residuals of the rows `pilots` set the scale of the standard errors.
    """
    lows, highs = edges[:-1], edges[1:]
    starts, parabolas, sigma = [], [], 0.0
    for rounds_left in range(7, -1, -1):
        widths = highs - lows
        nodes = lows[:, None] + widths[:, None] * _QUARTERS
        nodes[:, 4] = highs
        # The nodes rise, and neighbouring panels share an end.
        distinct = nodes.take(run_starts(nodes.ravel()))
        targets = distinct if sigma else np.concatenate((pilots.x[0], distinct))
        values, nodes = fitter(targets[None]), nodes.T
        sigma = sigma or rough_sigma(pilots, values)
        values = values.take(distinct.searchsorted(nodes) - len(distinct), axis=1)
        miss = np.abs(_MISSES @ values).max(axis=1)
        allowed = _VARIANCE_TOLERANCE * values.min(axis=1)
        allowed[MEAN] = _PANEL_TOLERANCE * sigma * np.sqrt(values[VARIANCE].min(axis=0))
        failed = ~(miss <= allowed).all(axis=0)
        # A panel with few rows, or with no room to divide, is left to direct fits.
        counts = x.searchsorted(highs) - x.searchsorted(lows, "right")
        crowded = (counts > 12) & (counts @ failed > _FEW)
        roomy = (nodes[1:] > nodes[:-1]).all(axis=0)
        again = failed & crowded & roomy & (rounds_left > 0)
        values[:, :, failed] = np.nan
        kept = values.compress(~again, axis=2)
        first, middle, last = kept[:, 0:3:2], kept[:, 1:4:2], kept[:, 2:5:2]
        half = widths[~again] / 2
        shape = [first, (4 * middle - 3 * first - last) / half]
        parabolas.append(np.array([*shape, 2 * (first - 2 * middle + last) / half**2]))
        starts.append(nodes[:3:2, ~again])
        if not again.any():
            break
        lows, highs = nodes[:4, again].T.ravel(), nodes[1:, again].T.ravel()
    lows = np.concatenate(starts, axis=1).ravel()
    order = lows.argsort(kind="stable")
    coefficients = np.concatenate(parabolas, axis=3).reshape(3, 4, -1)[..., order]
    return Panels(np.append(lows[order], edges[-1]), coefficients)
