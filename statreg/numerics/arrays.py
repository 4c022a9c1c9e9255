"""Array types, and small helpers that numpy lacks or is slow at."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

Array = NDArray[Any]
_FEW = 20_000  # Values that are as quickly sorted as selected from.
# numpy and scipy each bring a BLAS whose idle threads spin, so using both slows each of them. From
# this many columns scipy's may start its threads, and numpy's does the work instead.
_THREADED = 64
EPSILON = float(np.finfo(float).eps)
FULL_LEVERAGE = 1 - 1e-8  # Above it a smoother fits a row by itself, as far as rounding can tell.


def norms(matrix: Array, axis: int) -> Array:
    """Euclidean lengths along an axis, without overflow or underflow."""
    if matrix.size < 1000 or matrix.ndim != 2:
        return np.asarray(np.hypot.reduce(matrix, axis=axis, initial=0.0))
    rows = matrix if axis in (1, -1) else matrix.T
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    extreme = ~((lengths > 1e-140) & (lengths < 1e140))
    lengths[extreme] = np.hypot.reduce(rows[extreme], axis=1, initial=0.0)
    return np.asarray(lengths)


def all_finite(values: Array) -> bool:
    """Whether there is no NaN or infinity. One dot product settles the usual case."""
    flat = values.ravel(order="K")
    return bool(flat.dot(flat) < np.inf) or bool(np.isfinite(flat).all())


def greatest(values: Array) -> float:
    """The largest value, or NaN if there is one. On few values `max` takes thrice as long."""
    found: float = values.item(values.argmax())
    return found


def horner(coefficients: Array, u: Array) -> Array:
    """Polynomials of degree 1 or more, by rising power along the first axis, at `u`."""
    found: Array = coefficients[-1] * u
    for row in coefficients[-2:0:-1]:
        found += row
        found *= u
    found += coefficients[0]
    return found


def upper_cholesky(matrix: Array) -> Array | None:
    """The upper factor of a symmetric matrix, or None if it is not positive definite."""
    if len(matrix) < _THREADED:
        upper, failed = lapack.dpotrf(matrix)
        return None if failed else upper
    try:
        return np.linalg.cholesky(matrix.T).T
    except np.linalg.LinAlgError:
        return None


def invert_triangle(upper: Array) -> Array:
    """The inverse of a nonsingular upper triangular matrix."""
    if len(upper) < _THREADED:
        inverse: Array = lapack.dtrtri(upper)[0] if len(upper) else upper
        return inverse
    half, inverse = len(upper) // 2, np.zeros(upper.shape)
    inverse[:half, :half] = invert_triangle(upper[:half, :half])
    inverse[half:, half:] = last = invert_triangle(upper[half:, half:])
    np.matmul(-upper[:half, half:], last, out=inverse[:half, half:])
    _substitute(upper[:half, :half], inverse[:half, half:])
    return inverse


def _substitute(upper: Array, right: Array) -> None:
    """Back substitution in place, mostly by products."""
    if len(upper) > _THREADED // 4:
        half = len(upper) // 2
        _substitute(upper[half:, half:], right[half:])
        right[:half] -= upper[:half, half:] @ right[half:]
        _substitute(upper[:half, :half], right[:half])
    else:
        right[:] = invert_triangle(upper) @ right


def solve_upper(upper: Array, right: Array, transposed: bool = False) -> Array:
    """Solve with a nonsingular upper triangle, or with its transpose, without copying it."""
    if not len(upper):
        return right
    by_rows = upper.flags.c_contiguous
    found: Array = lapack.dtrtrs(
        upper.T if by_rows else upper, right, by_rows, transposed != by_rows
    )[0]
    return found


def upper_factor(matrix: Array) -> Array:
    """R of a matrix, by Householder reflections."""
    size = min(matrix.shape)
    if size == 0:
        return matrix[:0]
    if matrix.shape[1] >= _THREADED:
        return np.asarray(np.linalg.qr(matrix, "r"))
    packed: Array = lapack.dgeqrt(min(size, 8), matrix)[0]
    return np.triu(packed[:size])


def covariance_root(covariance: Array) -> Array:
    """A matrix L with L L' equal to a covariance, which may be singular or badly scaled."""
    scale = np.sqrt(np.diag(covariance))
    scale = np.where(scale > 0, scale, 1.0)
    values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    root: Array = scale[:, None] * vectors * np.sqrt(np.maximum(values, 0))
    return root


def _select(values: Array, places: list[int]) -> None:
    """Put in some places what sorting would, faster than numpy's own multiple selection."""
    if not places:
        return
    if len(values) < _FEW or len(places) > 16:
        return values.sort()
    middle = len(places) // 2
    place = places[middle]
    if place in (0, len(values) - 1):
        extreme = int(values.argmax() if place else values.argmin())
        values[[place, extreme]] = values[[extreme, place]]
    else:
        values.partition(place)
    _select(values[:place], places[:middle])
    _select(values[place + 1 :], [later - place - 1 for later in places[middle + 1 :]])


def quantiles(values: Array, shares: Sequence[float], overwrite: bool = False) -> list[float]:
    """R's default (type 7) quantiles."""
    ordered = values if overwrite else values.copy()
    if len(ordered) < _FEW:
        ordered.sort()
    else:
        spots = [(len(ordered) - 1) * share for share in shares]
        _select(ordered, sorted({*map(math.floor, spots), *map(math.ceil, spots)}))
    found, last = [], len(ordered) - 1
    for share in shares:
        whole = int(spot := last * share)
        low = float(ordered.item(whole))
        found.append(
            low + (spot - whole) * (ordered.item(whole + 1) - low) if spot > whole else low
        )
    return found


def five_numbers(values: Array, overwrite: bool = False) -> list[float]:
    """The extremes and the quartiles."""
    return quantiles(values, (0, 0.25, 0.5, 0.75, 1), overwrite)


def scattered(total: int, count: int) -> Array:
    """About `count` distinct, ordered positions below `total`, blind to periodic layouts."""
    if count >= total:
        return np.arange(total)
    steps = np.arange(count)
    jitter = (steps * 0.6180339887498949) % 1
    positions = ((steps + jitter) * (total / max(count, 1))).astype(np.intp)
    fresh = np.ones(count, dtype=bool)
    np.greater(positions[1:], positions[:-1], out=fresh[1:])
    distinct: Array = positions[fresh]
    return distinct
