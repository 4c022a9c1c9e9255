"""Replacing the rows in a small cell by a few nodes that a smooth weight cannot tell from them."""

from typing import NamedTuple

import numpy as np

from statreg.numerics.arrays import Array
from statreg.numerics.monomials import monomials, product_places


class Points(NamedTuple):
    """Rows, or nodes that stand for rows. `x` has a row for each predictor.

    `mass` is the total weight at a point, and `weight` that of a typical row there.
    """

    x: Array
    y: Array
    mass: Array
    weight: Array

    def take(self, places: Array | slice) -> "Points":
        return Points(self.x[:, places], self.y[places], self.mass[places], self.weight[places])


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
    mass = np.add.reduceat(rows.mass, starts)
    y = np.add.reduceat(rows.mass * rows.y, starts) / mass
    weight = np.add.reduceat(rows.mass * rows.weight, starts) / mass
    return Points(rows.x[:, starts], y, mass, weight)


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


def condense_cells(rows: Points, starts: Array) -> Points:
    """The product of those rules on each run's principal axes, with its quadratic as response."""
    counts, width = run_lengths(starts, len(rows.y)), len(rows.x)
    mass = np.add.reduceat(rows.mass, starts)

    def mean(values: Array) -> Array:
        found: Array = np.add.reduceat(values * rows.mass, starts, axis=-1) / mass
        return found

    offset = rows.x - rows.x[:, starts].repeat(counts, axis=1)
    shift = mean(offset)
    offset -= shift.repeat(counts, axis=1)
    variances, axes = np.linalg.eigh(mean(offset[:, None] * offset).T)
    spread = variances > 1e-12 * variances[:, -1:]
    deviations = np.sqrt(np.where(spread, variances, np.inf))
    standard = np.einsum("nij,in->jn", (axes / deviations[:, None]).repeat(counts, axis=0), offset)
    terms, places = monomials(standard, 4), product_places(width, 2)
    gram = mean(terms).T[:, places] + np.diag(np.arange(len(places)) > 0) * 1e-9
    level = mean(rows.y)
    cross = mean(terms[: len(places)] * (rows.y - level.repeat(counts)))
    quadratic = np.linalg.solve(gram, cross.T[..., None])[..., 0]
    nodes, shares = _two_points(1.0, mean(standard**2 * standard))
    corners = np.indices((2,) * width).reshape(width, -1), np.arange(width)[:, None]
    nodes = (nodes * spread.T)[corners]
    y = level + np.einsum("cp,pkc->kc", quadratic, monomials(nodes, 2))
    reach = axes * np.where(spread, deviations, 0.0)[:, None]
    x = (rows.x[:, starts] + shift)[:, None] + np.einsum("cij,jkc->ikc", reach, nodes)
    masses = shares[corners].prod(axis=0) * mass
    weight = np.broadcast_to(mean(rows.weight), y.shape)
    return Points(x.reshape(width, -1), y.ravel(), masses.ravel(), weight.ravel())
