"""The distances between all pairs of many long rows."""

import numpy as np

from statreg.numerics.arrays import Array, norms

# Products lose two digits of a squared distance that is this share of the squared lengths.
_CLOSE = 1e-2
_RUN_NUMBERS = 100_000


def pair_distances(points: Array, first: Array, second: Array) -> Array:
    """The distance from each `first` row to its `second`; NaN where either has a NaN.

    One matrix product gives them, but for pairs so close that it would lose their digits.
    """
    usable = points[np.isfinite(points).all(axis=1)]
    # A median, unlike a mean, stays among the points when one is far from the rest.
    centred = (
        points - np.median(usable[:: len(usable) // 16 + 1], axis=0) if len(usable) else points
    )
    unit = np.fmax.reduce(np.abs(centred), axis=None, initial=0) or 1.0
    centred = centred / unit
    products = centred @ centred.T
    sums = products.diagonal()[first] + products.diagonal()[second]
    squares = sums - 2 * products[first, second]
    close = np.flatnonzero(squares < _CLOSE * sums + 1e-280)
    distances: Array = np.sqrt(np.abs(squares)) * unit
    size = _RUN_NUMBERS // max(points.shape[1], 1) + 1
    for start in range(0, len(close), size):
        some = close[start : start + size]
        distances[some] = norms(points[first[some]] - points[second[some]], axis=1)
    return distances
