"""The simplex method on many rows, of which only those near the plane need take part.

A far row keeps its side, so it adds only a linear term. Newton's method on a smoothed loss shows
which rows are near; on very many rows it first does so roughly, on a sample. Either guess is
checked on every row.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from statreg.numerics.arrays import Array, scattered, upper_cholesky
from statreg.numerics.curvature import newton_step
from statreg.numerics.simplex import VACANT, Simplex, dense

_RUN_NUMBERS = 200_000
_SHORTEST_RUN = 8000


def nearest_count(width: int) -> int:
    """The number of rows that a plane from the smoothed loss usually leaves in doubt."""
    return 400 + 20 * width


def runs(x: Any) -> list[tuple[slice, Any]]:
    """The rows of an array, in runs whose intermediate results stay in cache."""
    if x.shape[0] <= _SHORTEST_RUN or not isinstance(x, np.ndarray):
        return [(slice(None), x)]
    size = max(_RUN_NUMBERS // (x.shape[1] + 4), _SHORTEST_RUN)
    return [(slice(at, at + size), x[at : at + size]) for at in range(0, len(x), size)]


class Tilted(NamedTuple):
    """`halves @ |residuals - x shift| - pull @ shift`. `lengths` are those of the rows of `x`."""

    x: Any
    residuals: Array
    halves: Array
    lengths: Array
    pull: Array
    flat: float

    def part(self, rows: Array, x: Any, shift: Array, pull: Array) -> Tilted:
        """The loss of some rows, whose part of `x` is given, from the plane at `shift`."""
        residuals = self.residuals[rows] - x @ shift
        return Tilted(x, residuals, self.halves[rows], self.lengths[rows], pull, self.flat)


class Lowest(NamedTuple):
    """A minimum: the rows on it, the shift to it, the rows above it, and if an edge is level."""

    basis: Array
    shift: Array
    above: Array
    level: bool


def from_near(loss: Tilted, basis: Array) -> Lowest | None:
    """The minimum, from a plane that is close to it. None if there is none."""
    count = nearest_count(len(basis))
    if len(loss.residuals) <= 3 * count:
        return _pivoted(loss, basis)
    return _narrowed(loss, basis, np.zeros(len(basis)), count, _pivoted) or _pivoted(loss, basis)


def from_afar(loss: Tilted, tau: float) -> Lowest | None:
    """The minimum, from any plane, of a loss whose pull is that of the quantile `tau`."""
    n, width = loss.x.shape
    size = int(max(1.5 * n ** (2 / 3) * width**0.5, 30 * width / min(tau, 1 - tau)))
    # The sample's plane is off by about this share of the rows, four standard errors each way.
    count = int(8 * n * math.sqrt(tau * (1 - tau) * width / size)) + 3 * nearest_count(width)
    vacant, found = np.full(width, VACANT), None
    if 2 * (size + count) < n:
        rows = scattered(n, size)
        x = _taken(loss.x, rows)
        sample = loss.part(rows, x, np.zeros(width), (2 * tau - 1) * (loss.halves[rows] @ x))
        shift = _smoothed(sample, count // 2 * size // n)
        found = _narrowed(loss, vacant, shift, count, _approached)
    return found or _approached(loss, vacant)


def _pivoted(loss: Tilted, basis: Array) -> Lowest | None:
    simplex = Simplex(loss.x, loss.residuals, loss.halves, loss.pull, basis.copy(), loss.flat)
    if not simplex.run():
        return None
    return Lowest(simplex.basis, simplex.shift, simplex.sides > 0, simplex.level)


def _approached(loss: Tilted, basis: Array) -> Lowest | None:
    if basis[0] != VACANT:
        return from_near(loss, basis)
    shift = _smoothed(loss, 0)
    found = from_near(loss._replace(residuals=loss.residuals - loss.x @ shift), basis)
    return found and found._replace(shift=shift + found.shift)


def _narrowed(
    loss: Tilted,
    basis: Array,
    shift: Array,
    count: int,
    solve: Callable[[Tilted, Array], Lowest | None],
) -> Lowest | None:
    """Solve on about `count` rows near the plane at `shift`, and on more until no other crosses."""
    x, n = loss.x, len(loss.residuals)
    chosen, above = np.zeros(n, dtype=bool), np.empty(n, dtype=bool)
    chosen[basis[basis != VACANT]] = True
    while 2 * count < n:
        probe = slice(None, None, count // 100 | 1)
        distances = abs(loss.residuals[probe] - x[probe] @ shift)
        distances /= np.maximum(loss.lengths[probe], 1e-300)
        rank = count * len(distances) // n
        reach, pull, pieces = np.partition(distances, rank)[rank], loss.pull.copy(), []
        for run, some in runs(x):
            residuals = loss.residuals[run] - some @ shift
            np.greater(residuals, 0, out=above[run])
            chosen[run] |= abs(residuals) <= reach * loss.lengths[run]
            sides, near = signed(loss.halves[run], above[run]), chosen[run].nonzero()[0]
            sides[near] = 0.0
            pull += sides @ some
            pieces.append(_taken(some, near))
        rows = chosen.nonzero()[0]
        part = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        places = np.where(basis == VACANT, VACANT, rows.searchsorted(basis))
        found = solve(loss.part(rows, part, shift, pull), places)
        count *= 3
        if found is None:
            continue
        moved, crossed = shift + found.shift, np.empty(n, dtype=bool)
        for run, some in runs(x):
            np.not_equal(loss.residuals[run] > some @ moved, above[run], out=crossed[run])
        crossed[rows] = False
        strays = np.count_nonzero(crossed)
        if not strays:
            above[rows] = found.above
            return Lowest(rows[found.basis], moved, above, found.level)
        if strays <= len(rows):  # Otherwise the plane went astray, and the start was better.
            basis, shift, count = rows[found.basis], moved, count // 2
            chosen |= crossed
    return None


def _taken(x: Any, rows: Array) -> Any:
    if not isinstance(x, np.ndarray):
        return x[rows]
    return np.array([column.take(rows) for column in x.T]).T


def signed(halves: Array, above: Array) -> Array:
    """The half-weights, negative for the rows that are not above the plane."""
    sides: Array = above - 0.5
    return np.copysign(halves, sides, out=sides)


def _smoothed(loss: Tilted, enough: int) -> Array:
    """A shift that comes near the minimum.

    Newton's method rounds off the loss's corner over a shrinking number of rows, down to `enough`.
    """
    x, residuals, halves, _, pull, _ = loss
    n, width = x.shape
    nearest, shift = nearest_count(width), np.zeros(width)
    share, least = 0.25, min(max(enough, nearest) / n, 0.25)
    stride = max(n // nearest // 64, 1) | 1
    for _ in range(60):
        sizes = abs(residuals)
        probe = sizes[::stride]
        rank = int(max(share, least) * len(probe))
        band = np.partition(probe, rank)[rank]
        if not band > 0:
            break
        inside = (sizes <= band).nonzero()[0]
        part = x[inside] * np.sqrt(halves[inside])[:, None]
        curvature = dense(part.T @ part)
        curvature += np.eye(width) * (0.003 * curvature.trace() / width)
        gradient = band * pull + _scores(residuals, band, halves) @ x
        r = upper_cholesky(curvature)
        if r is None:
            break
        step = newton_step(r, gradient)
        # Slopes along the step are per band, so that no product squares the response's unit.
        moves, fall, length = x @ (step / band), gradient @ (step / band), 1.0
        for _ in range(20):
            trial = residuals - (length * band) * moves
            slope = pull @ step + _scores(trial, band, halves) @ moves
            if slope > -0.5 * fall:
                break
            length *= max(fall / (fall - slope), 0.1)
        residuals, shift = trial, shift + length * step
        if abs(moves[inside]).mean() < 0.25 and slope < 0.5 * fall:
            if share <= least:
                break
            share /= 5
    return shift


def _scores(residuals: Array, band: float, halves: Array) -> Array:
    scores: Array = residuals.clip(-band, band)
    scores *= halves
    return scores
