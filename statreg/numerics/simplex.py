"""The simplex method for a weighted sum of absolute residuals plus a linear term.

A vertex is a plane through as many rows, its basis, as there are columns. Each pivot frees one of
them and follows that edge to its lowest point, past any number of other vertices.
"""

import contextlib
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack
lazy from scipy.sparse.linalg import splu

from statreg.numerics.arrays import Array

# A place in the basis that no row has yet taken: its coefficient is held where it started.
VACANT = -1
_ZERO = np.zeros(())  # numpy compares with this in half the time that it takes over a number.
# On more numbers than this, scipy's BLAS would start threads that slow numpy's.
_UNTHREADED = 8000


def dense(x: Any) -> Array:
    """A dense or sparse array as a dense one."""
    found: Array = x if isinstance(x, np.ndarray) else x.toarray()
    return found


def solve_rows(rows: Any, right: Array) -> Array:
    """Solve with a square array, dense or sparse. The callers' own checks find a singular one."""
    with contextlib.suppress(RuntimeError, np.linalg.LinAlgError):
        if not isinstance(rows, np.ndarray):
            return np.asarray(splu(rows.tocsc()).solve(right))
        if rows.size > _UNTHREADED:
            return np.linalg.solve(rows, right)
    solution: Array = lapack.dgesv(dense(rows), right)[2]
    return solution


def basis_inverse(x: Any, basis: Array) -> Array:
    """The inverse of the basis rows. Column j is the edge that frees the j-th of them."""
    rows = x[basis]
    if VACANT in basis.tolist():
        rows, places = dense(rows), (basis == VACANT).nonzero()[0]
        rows[places] = 0.0
        rows[places, places] = 1.0
    if not isinstance(rows, np.ndarray) or rows.size > _UNTHREADED:
        return np.asfortranarray(solve_rows(rows, np.eye(len(basis), order="F")))
    inverse: Array = lapack.dgetri(*lapack.dgetrf(rows)[:2])[0]
    return inverse


class Simplex:
    """Minimises `halves @ |residuals| - pull @ coefficients` over changes of the coefficients.

    `sides` is each row's half-weight, signed as its residual and zero in the basis. It is kept
    apart from the residuals so that rounding cannot move a row across the plane. A slope, per unit
    length of an edge, within `flat` of zero counts as level. After `run`, `level` says whether an
    edge is about level, so that the minimum may not be unique.
    """

    def __init__(
        self, x: Any, residuals: Array, halves: Array, pull: Array, basis: Array, flat: float
    ) -> None:
        self.x, self.halves, self.pull = x, halves, pull
        self.residuals = np.array(residuals, dtype=float)  # BLAS updates it in place.
        self.basis, self.flat, self.level = basis, flat, False
        self.shift = np.zeros(len(basis))
        self.sides = np.copysign(halves, residuals)
        self.sides[basis[basis != VACANT]] = 0.0

    def run(self) -> bool:
        """Pivot to the minimum. False if the rows leave it unbounded, or rounding hides it."""
        most = max(50, len(self.basis))
        for _ in range(200):
            # Starting afresh sheds the rounding that many updates of the inverse gather.
            pivots = self._pivots(most)
            if pivots is None or pivots < 12:
                return pivots is not None
        return False

    def _pivots(self, most: int) -> int | None:
        x, residuals, sides, basis = self.x, self.residuals, self.sides, self.basis
        vacant = (basis == VACANT).nonzero()[0].tolist()
        width = len(basis)
        inverse = np.eye(width, order="F") if len(vacant) == width else basis_inverse(x, basis)
        bounds = self.halves[basis]
        if vacant:
            bounds[vacant] = 0.0
        # On few rows the time goes to the calls themselves, of which these are the cheapest.
        columns, shift, size = x.T, self.shift, max(_UNTHREADED // width, 1)
        panels = [(at, inverse[:, at : at + size]) for at in range(0, width, size)]
        for count in range(most):
            duals = (self.pull + columns.dot(sides)).dot(inverse)
            if vacant:
                slopes = duals.tolist()
                place = max(vacant, key=lambda one: abs(slopes[one]))
                vacant.remove(place)
                length = blas.dnrm2(inverse[:, place])
            else:
                lengths = np.sqrt(np.einsum("ij,ij->j", inverse, inverse))
                descents = (abs(duals) - bounds) / lengths
                place = int(descents.argmax())
                if not descents.item(place) > self.flat:
                    self.level = descents.item(place) > -10 * self.flat
                    return count
                length = lengths.item(place)
            dual, bound = duals.item(place), bounds.item(place)
            edge = inverse[:, place] if dual > 0 else -inverse[:, place]
            moves = x.dot(edge)

            # Each row that the plane passes adds twice its share to the slope.
            shares = sides * moves
            ahead = (shares > _ZERO).nonzero()[0]
            ahead = ahead[(residuals[ahead] / moves[ahead]).argsort()]
            needed = (abs(dual) - bound - self.flat * length) / 2
            passed = int(np.add.accumulate(shares[ahead]).searchsorted(needed))
            if passed == len(ahead):
                return None
            entering = ahead.item(passed)
            row = x[entering] if isinstance(x, np.ndarray) else x[[entering]].toarray()[0]
            if abs(moves.item(entering)) < 1e-11 * length * blas.dnrm2(row):
                return None
            step = residuals.item(entering) / moves.item(entering)
            for at in range(0, len(moves), _UNTHREADED):
                blas.daxpy(moves, residuals, min(len(moves) - at, _UNTHREADED), -step, at, 1, at)
            blas.daxpy(edge, shift, len(edge), step)
            if passed:
                crossed = ahead[:passed]
                sides[crossed] = -sides[crossed]
            if basis.item(place) != VACANT:
                sides[basis.item(place)] = -bound if dual > 0 else bound
            sides[entering], basis[place] = 0.0, entering
            bounds[place] = self.halves.item(entering)

            row = row.dot(inverse)
            column = inverse[:, place] / row.item(place)
            for at, panel in panels:
                blas.dger(-1.0, column, row[at : at + size], 1, 1, panel, 1, 1, 1)  # In place.
            inverse[:, place] = column
        return most
