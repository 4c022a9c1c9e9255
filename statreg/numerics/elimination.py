"""Factorising I + B for a sparse semidefinite B, and the entries of the inverse on its pattern.

The identity is never added to B's stored entries, so what I - (I + B)^-1 holds for an unknown
keeps its relative accuracy however small that unknown's row of B is.
"""

import functools
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack
lazy from scipy.sparse import csr_array

from statreg.numerics.arrays import Array
from statreg.numerics.sparsity import Batch, Pattern


def _product(left: Array, right: Array) -> Array:
    """By scipy's BLAS: numpy has its own, whose threads would spin while LAPACK's have work."""
    if not (left.size and right.size):
        return np.zeros((len(left), right.shape[1]))
    return np.asarray(blas.dgemm(1.0, right.T, left.T).T)


class Elimination:
    """L D L' of I + B. It takes over `entries`, which hold B in the pattern's layout.

    `log_determinant` is NaN if rounding made the matrix indefinite. `inflation` is the most that a
    pivot shrank by, and so the factor by which rounding errors have grown.
    """

    def __init__(self, pattern: Pattern, entries: Array) -> None:
        self.pattern = pattern
        self.excess, links, self.core = pattern.split(entries)
        self.multipliers = np.empty_like(links)
        diagonal = np.concatenate([self.excess, self.core.diagonal()])
        self.steps: list[Any] = []
        for turn in pattern.rounds:
            pivots = 1 + self.excess[turn.pivots]
            values = links[turn.links]
            ratios = self.multipliers[turn.links] = values / pivots[turn.owner]
            np.subtract.at(self.excess, turn.outer_rows, (values * ratios)[turn.outer])
            np.subtract.at(links, turn.target, ratios[turn.first] * values[turn.second])
            values /= np.sqrt(pivots)[turn.owner]
            shape = len(pivots), len(turn.touched)
            self.steps.append(csr_array((ratios, *turn.compressed), shape=shape))
        for batch in pattern.batches:
            values = links[batch.links]
            if batch.spread is None:
                products = values[:, :, None] * values[:, None, :]
                np.subtract.at(self.core.ravel(), self._pairs(batch).ravel(), products.ravel())
            else:
                dense = self._spread(batch, values)
                self.core -= _product(dense.T, dense)
        pivots = 1 + self.excess
        if pattern.core:
            shifted = self.core.copy()
            shifted.ravel()[:: pattern.core + 1] += 1
            self.root, failed = lapack.dpotrf(shifted.T, lower=True, overwrite_a=True)
            pivots = np.concatenate(
                [pivots, [np.nan] * pattern.core if failed else self.root.diagonal() ** 2]
            )
        self.log_determinant = float(np.log(pivots).sum())
        self.inflation = float((diagonal / pivots).max())

    def _pairs(self, batch: Batch) -> Array:
        starts: Array = batch.columns * self.pattern.core
        return starts[:, :, None] + batch.columns[:, None]

    def _spread(self, batch: Batch, values: Array) -> Array:
        dense = np.zeros((batch.height, self.pattern.core))
        dense.ravel()[batch.spread] = values
        return dense

    def _core_solve(self, right: Array) -> Array:
        return np.asarray(lapack.dpotrs(self.root, right, lower=True)[0]) if len(right) else right

    def _carried(self, right: Array) -> Array:
        """What forward substitution adds to right-hand sides that are in elimination order."""
        added = np.zeros_like(right)
        for turn, step in zip(self.pattern.rounds, self.steps, strict=True):
            added[turn.touched] -= step.T @ (right[turn.pivots] + added[turn.pivots])
        return added

    def _back(self, found: Array, whole: Array | None = None) -> Array:
        """Finish a solve. Given `whole`, `found` and the result are that less the solution."""
        pattern, outside = self.pattern, self.pattern.outside
        found[:outside] /= 1 + self.excess[:, None]
        found[outside:] = self._core_solve(found[outside:])
        for turn, step in zip(pattern.rounds[::-1], self.steps[::-1], strict=True):
            later = found.take(turn.touched, axis=0)
            found[turn.pivots] -= step @ (later if whole is None else later - whole[turn.touched])
        return np.asarray(found.take(pattern.rank, axis=0))

    def solve(self, right: Array) -> Array:
        """The inverse times a matrix."""
        right = right.take(self.pattern.order, axis=0)
        return self._back(right + self._carried(right))

    def complement(self, right: Array) -> Array:
        """I less the inverse, times a matrix."""
        outside = self.pattern.outside
        right = right.take(self.pattern.order, axis=0)
        found = -self._carried(right)
        found[:outside] += self.excess[:, None] * right[:outside]
        found[outside:] += _product(self.core, right[outside:])
        return self._back(found, right)

    @functools.cached_property
    def selected(self) -> tuple[Array, Array]:
        """The inverse's entries in the pattern's layout, and 1 less its diagonal by unknown."""
        pattern = self.pattern
        entries, complement = pattern.zeros(), np.empty(pattern.size)
        diagonal, links, core = pattern.split(entries)
        if pattern.core:
            half = lapack.dpotri(self.root, lower=True)[0]
            np.add(half, half.T, out=core)
            core.ravel()[:: pattern.core + 1] = own = half.diagonal()
            small = np.einsum("ij,ij->i", core, self.core)
            complement[pattern.outside :] = np.where(own < 0.99, 1 - own, small)
        for batch in pattern.batches:
            ratios = self.multipliers[batch.links]
            if batch.spread is None:
                reached = np.einsum("nij,nj->ni", core.take(self._pairs(batch)), ratios)
            else:
                reached = _product(self._spread(batch, ratios), core).take(batch.spread)
            links[batch.links] = -reached
        for turn in reversed(pattern.rounds):
            ratios, own, between = (
                self.multipliers[turn.links],
                links[turn.links],
                links[turn.target],
            )
            own[turn.outer] -= diagonal[turn.outer_rows] * ratios[turn.outer]
            np.subtract.at(own, turn.first, between * ratios[turn.second])
            np.subtract.at(own, turn.second, between * ratios[turn.first])
            excess = self.excess[turn.pivots]
            passed_on = np.bincount(turn.owner, own * ratios, len(excess))
            diagonal[turn.pivots] = 1 / (1 + excess) - passed_on
            complement[turn.pivots] = excess / (1 + excess) + passed_on
        return entries, complement[pattern.rank]

    def inverse_at(self, rows: Array, columns: Array) -> Array:
        """Any entries of the inverse. Those off the pattern cost a solve for each column."""
        rows, columns = np.broadcast_arrays(rows, columns)
        places = self.pattern.places(rows, columns)
        found: Array = self.selected[0][places]
        absent = places < 0
        if absent.any():
            rows, columns = sorted(
                (rows[absent], columns[absent]), key=lambda i: -len(np.unique(i))
            )
            wanted, which = np.unique(columns, return_inverse=True)
            solved, step = np.empty(len(rows)), 2_000_000 // self.pattern.size + 1
            for start in range(0, len(wanted), step):
                some = wanted[start : start + step]
                units = np.zeros((self.pattern.size, len(some)))
                units[some, np.arange(len(some))] = 1
                mine = (which >= start) & (which < start + step)
                solved[mine] = self.solve(units)[rows[mine], which[mine] - start]
            found[absent] = solved
        return found
