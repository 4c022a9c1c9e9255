"""Replacing the rows in a small cell by a few nodes that a smooth weight cannot tell from them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from statreg.numerics.arrays import Array, invert_triangle
from statreg.numerics.monomials import monomials, powers_up_to, standard_axes

_NODES_PER_TERM = 3


class Points(NamedTuple):
    """Rows, or nodes that stand for rows. `x` has a row for each predictor.

    `mass` is the total weight at a point, and `weight` that of a typical row there.
    """

    x: Array
    y: Array
    mass: Array
    weight: Array

    def take(self, places: Array) -> Points:
        return Points(*(field.take(places, axis=-1) for field in self))


def run_starts(values: Array) -> Array:
    """Where each run of equal values begins."""
    fresh = np.empty(len(values), dtype=bool)
    fresh[:1] = True
    np.not_equal(values[1:], values[:-1], out=fresh[1:])
    return fresh.nonzero()[0]


def run_lengths(starts: Array, total: int) -> Array:
    """The lengths of the runs that begin at `starts`."""
    lengths: Array = np.concatenate((starts[1:], (total,))) - starts
    return lengths


def pool_ties(rows: Points) -> Points:
    """One point for each value of a sorted predictor."""
    starts = run_starts(rows.x[0])
    if len(starts) == len(rows.y):
        return rows
    return pooled(rows, rows.x[:, starts], lambda values: np.add.reduceat(values, starts))


def pooled(rows: Points, x: Array, sums: Callable[[Array], Array]) -> Points:
    """The rows merged into points at `x`, given the way to sum over each point's rows."""
    mass = sums(rows.mass)
    return Points(x, sums(rows.mass * rows.y) / mass, mass, sums(rows.mass * rows.weight) / mass)


def _two_points(variance: Array | float, lean: Array) -> tuple[Array, Array]:
    """Nodes and shares of mean zero with a variance, and a third moment `lean` times that."""
    far = lean / 2 + np.copysign(np.sqrt(lean * lean / 4 + variance), lean)
    near = -variance / far
    return np.array([near, far]), np.array([far, -near]) / (far - near)


def condense_line(rows: Points, starts: Array) -> Points:
    """The two-point Gauss rule of each run of sorted rows, with the run's line as the response.

    Sums of a cubic are kept exactly, and a response that is a quadratic stays one.
    """
    x, counts = rows.x[0], run_lengths(starts, len(rows.y))
    mass = np.add.reduceat(rows.mass, starts)

    def mean(weighted: Array) -> Array:
        found: Array = np.add.reduceat(weighted, starts) / mass
        return found

    offset = x - x[starts].repeat(counts)
    work = offset * rows.mass
    shift = mean(work)
    offset -= shift.repeat(counts)
    level = mean(np.multiply(rows.mass, rows.y, out=work))
    covariance = mean(np.multiply(work, offset, out=work))
    weight = mean(np.multiply(rows.mass, rows.weight, out=work))
    covariance -= level * mean(np.multiply(rows.mass, offset, out=work))
    variance = mean(np.multiply(work, offset, out=work))
    third = mean(np.multiply(work, offset, out=work))
    spread = variance > 0
    variance[~spread] = 1.0
    nodes, shares = _two_points(variance, third / variance)
    nodes *= spread
    shares[:, ~spread] = [[1.0], [0.0]]
    found = np.array(
        [
            np.clip(x[starts] + (shift + nodes), x[starts], x[starts + counts - 1]),
            level + covariance / variance * nodes,
            shares * mass,
            [weight, weight],
        ]
    ).reshape(4, -1)
    found = found[:, found[2] > 0]
    found = found[:, found[0].argsort()]
    return Points(found[:1], found[1], found[2], found[3])


def node_count(variables: int, degree: int) -> int:
    """About how many nodes `condense_cell` keeps."""
    return int(_NODES_PER_TERM * len(powers_up_to(variables, degree)))


def _solve_ridged(gram: Array, right: Array) -> Array:
    gram.flat[:: len(gram) + 1] += 1e-11
    found: Array = lapack.dposv(gram, right)[1]
    return found


def condense_cell(rows: Points, degree: int) -> Points | None:
    """Some of the rows, with masses and responses that keep every moment up to a degree.

    A response that is a quadratic stays one. None if the rows chosen cannot do it.
    """
    total = rows.mass.sum()
    shares = rows.mass / total
    offset = rows.x - (rows.x @ shares)[:, None]
    roots = np.sqrt(shares)
    basis = monomials(standard_axes((offset * shares) @ offset.T) @ offset, degree)
    basis *= roots
    gram = basis @ basis.T
    gram.flat[:: len(gram) + 1] += 1e-14 * gram.trace()
    basis = invert_triangle(np.linalg.cholesky(gram).T).T @ basis
    # Rows of high leverage are the likeliest to be kept, since no others can stand for them.
    chances = np.einsum("kn,kn->n", basis, basis) / len(basis) + shares
    chances = np.minimum(chances * (node_count(len(offset), degree) / 2), 1.0)
    kept = run_starts((chances.cumsum() + 0.5).astype(np.intp))
    terms, moments = basis[:, kept] / roots[kept], basis @ roots
    masses = shares[kept] / chances[kept]
    for _ in range(12):
        gram = (terms * masses) @ terms.T
        masses *= np.maximum(1 + _solve_ridged(gram, moments - terms @ masses) @ terms, 0.0)
        if np.abs(terms @ masses - moments).max() < 1e-7:
            break
    else:
        return None
    quadratic = len(powers_up_to(len(offset), 2))
    values = np.array([rows.y - rows.y[0], rows.weight - rows.weight[0]]) * roots
    trend = values @ basis[:quadratic].T
    rest = basis @ (values - trend @ basis[:quadratic]).T
    y, weight = (
        trend @ terms[:quadratic] + _solve_ridged((terms * masses) @ terms.T, rest).T @ terms
    )
    nodes = Points(rows.x[:, kept], y + rows.y[0], masses * total, weight + rows.weight[0])
    return nodes.take(masses.nonzero()[0])
