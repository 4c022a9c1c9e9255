"""What Stirling's formula leaves of log-gamma, so that likelihoods cancel on paper, not in sums."""

from collections.abc import Callable
from typing import Any

import numpy as np

from statreg.numerics.arrays import Array

LOG_TWO_PI = float(np.log(2 * np.pi))

_SHIFT = 8
# Bernoulli numbers B(2k) over 2k(2k - 1), highest first, and the same for two derivatives.
_SERIES = np.array([1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12])
_POWERS = np.arange(13, 0, -2)
_COEFFICIENTS = np.array([_SERIES, -_POWERS * _SERIES, _POWERS * (_POWERS + 1) * _SERIES])


def stirling(x: Any) -> Array:
    """S(x) = lgamma(x) - (x - 1/2) log x + x - log(2 pi)/2 and two derivatives, as three rows."""
    x = np.atleast_1d(x)
    small = (x < _SHIFT).nonzero()[0]
    far = x + 0.0
    far[small] += _SHIFT
    inverse = 1 / far
    square = inverse * inverse
    powers = np.empty((len(_POWERS), len(x)))
    powers[-1] = inverse
    for place in range(len(_POWERS) - 1, 0, -1):
        np.multiply(powers[place], square, out=powers[place - 1])
    found: Array = _COEFFICIENTS @ powers
    found[1] *= inverse
    found[2] *= square
    if len(small):
        for row, change in zip(found, _shifted_back(x.take(small)), strict=True):
            row[small] += change
    return found


def _shifted_back(x: Array) -> tuple[Array, Array, Array]:
    """What S and its derivatives at x exceed those at x + _SHIFT by."""
    far = x + _SHIFT
    own, inverse = 1 / x, 1 / far
    product, first, second = far * own, own.copy(), own * own
    for step in range(1, _SHIFT):
        term = 1 / (x + step)
        first += term
        product *= far * term
        second += term * term
    growth = np.log1p(_SHIFT * own)
    return (
        (x - 0.5) * growth - _SHIFT + np.log(product),
        growth + (own - inverse) / 2 - first,
        inverse - own + (inverse * inverse - own * own) / 2 + second,
    )


def by_count(function: Callable[[Array], Array], counts: Array) -> Array:
    """A costly function of counts, along its last axis, worked out once for each small count."""
    top = counts.max(initial=0)
    if 2 * top < counts.size:
        places = counts.astype(np.intp, copy=False)
        if (places == counts).all():
            return function(np.arange(top + 1.0)).take(places, axis=-1)
    return function(counts)
