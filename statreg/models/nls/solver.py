"""Levenberg-Marquardt on a curve's symbolic Jacobian, within bounds."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from statreg.frame.curve import Curve
from statreg.frame.rows import Block, Rows
from statreg.models.nls.variance import Variance
from statreg.numerics.arrays import Array, upper_factor
from statreg.numerics.descent import Curving, Local, descend
from statreg.numerics.matrix import Matrix
from statreg.numerics.scattered import Scattered
from statreg.numerics.sparse_squares import SparseLocal
from statreg.numerics.triangle import Piece, Triangle, add_each, triangle

MOST_ROWS = 2**17  # Of more rows than this, only those nearest to the breaks can change sides.
_WARM_START_ROWS = 16_000
_WIDE = 40  # From this many coefficients, those by group are worth keeping sparse.
_SLOW = 10  # After so many iterations the last step cannot be taken on trust.


def weighted_squares(values: Array, weights: Array | None) -> float:
    return float(values.dot(values if weights is None else values * weights))


def is_wide(curve: Curve) -> bool:
    return bool(curve.levels) and len(curve.names) > _WIDE


def mean_and_jacobian(curve: Curve, coef: Array, block: Block) -> tuple[Array, Matrix]:
    return (curve.value_and_scattered if is_wide(curve) else curve.value_and_jacobian)(coef, block)


class Run(NamedTuple):
    """Where a descent ended. `first` is the objective at its start.

    `loose` coefficients place a break that can move without changing the fit, and those that are
    `vague` must move with one. `at_kink` says that the optimum is where the mean has no derivative.
    """

    coef: Array
    local: Local
    iterations: int
    converged: bool
    first: float
    loose: tuple[int, ...] = ()
    at_kink: bool = False
    vague: tuple[int, ...] = ()

    @property
    def value(self) -> float:
        return self.local.value


def is_regular(run: Run) -> bool:
    """Whether a run is known to have ended on an optimum with a well-conditioned Jacobian."""
    state = run.local.state
    return run.converged and isinstance(state, Triangle) and state.inverse is not None


class Tie(NamedTuple):
    """Weighted rows at which some expression is to be driven to the value of their response."""

    curve: Curve
    block: Block


@dataclass(eq=False)
class Problem:
    """A sum of squares; with a `variance`, a deviance in the coefficients, deltas and log sigma.

    `bounds` has a row (lowest, highest) for each of those. `others` gives more rows of [Jacobian,
    residual], which stand for data that are not among `rows`. If `ordered`, breaks may not change
    places.
    """

    curve: Curve
    rows: Rows
    bounds: Array | None = None
    variance: Variance | None = None
    ties: tuple[Tie, ...] = ()
    others: Callable[[Array], Array] | None = None
    ordered: bool = False

    def __post_init__(self) -> None:
        # Breaks take hundreds of passes, which partitions would make slow.
        if self.curve.function.has_breaks and self.rows.n <= MOST_ROWS:
            self.rows = self.rows.in_memory()

    def limits(self, count: int) -> Array:
        """A copy of the bounds, for `count` coefficients."""
        limits = np.tile([-np.inf, np.inf], (count, 1))
        if self.bounds is not None:
            limits[: len(self.bounds)] = self.bounds
        return limits

    def extended_limits(self) -> Array:
        """The bounds of the curve's coefficients, followed by those of its fixed values."""
        count = len(self.curve.names)
        fixed = np.repeat(self.curve.extended(np.zeros(count))[count:, None], 2, axis=1)
        return np.vstack(
            [self.limits(count if self.bounds is None else len(self.bounds))[:count], fixed]
        )

    def holding(self, places: Any, coef: Array) -> Problem:
        """The problem with some coefficients held at the values that they have."""
        limits = self.limits(len(coef))
        limits[places] = coef[places, None]
        return self.varied(bounds=limits)

    def varied(self, **changes: Any) -> Problem:
        """The problem on the same rows with something changed."""
        changed = replace(self, **changes)
        changed.__dict__["squares"] = self.squares
        return changed

    @functools.cached_property
    def squares(self) -> tuple[float, float]:
        """The response's sum of squares about zero, and roughly about its mean."""

        def sums(block: Block) -> tuple[float, ...]:
            y, weights = block.y, block.weights
            if weights is None:
                return block.n, float(y.sum()), float(y @ y)
            return float(weights.sum()), float(weights @ y), weighted_squares(y, weights)

        weight, total, size = self.rows.reduce(sums, add_each)
        return size, size - total * total / weight

    def rounding(self, coef: Array) -> float:
        """The length of the rounding error in the residuals."""

        def squares(block: Block) -> float:
            error = self.curve.function.rounding(self.curve.arguments(coef, block))[0]
            return weighted_squares(np.nan_to_num(np.full(block.n, error)), block.weights)

        return math.sqrt(self.rows.reduce(squares))

    def doubted(self, run: Run) -> Run:
        """The run, with its value raised by as much as it may owe to rounding."""
        if self.variance is not None:
            return run
        value = (math.sqrt(run.value) + 3 * self.rounding(run.coef)) ** 2
        return run._replace(local=replace(run.local, value=value))

    def piece(self, coef: Array, block: Block) -> Piece:
        if self.variance is not None:
            return self.variance.piece(self.curve, coef, block)
        return _residual_piece(self.curve, coef, block)

    def local(self, coef: Array) -> Local | None:
        """The objective's quadratic, less any coefficient that is pressed against a bound."""
        wide = len(coef) > _WIDE and (self.variance is not None or is_wide(self.curve))
        state, value = factorise(self.rows, functools.partial(self.piece, coef), wide)
        if self.others is not None:
            more = self.others(coef)
            value += float(more[:, -1] @ more[:, -1])
            state = Triangle(upper_factor(np.vstack([state.r, more])), None, value, False)
        tied = state
        for tie in self.ties:
            mean, slopes = tie.curve.value_and_scattered(coef[: len(tie.curve.names)], tie.block)
            slopes.width, weights = len(coef), tie.block.weights
            assert weights is not None
            misses = tie.block.y - mean
            value += weighted_squares(misses, weights)
            if wide:
                tied = tied + slopes.gram(misses, weights)
            else:
                stacked = np.vstack([slopes.beside(misses) * np.sqrt(weights)[:, None], tied.r])
                tied = Triangle(upper_factor(stacked), None, value, False)
        if self.bounds is None and not wide and not self.ties:
            return Local.from_triangle(value, state)
        low, high = self.limits(len(coef)).T
        free = low < high
        local = _restricted(value, tied, free)
        if local is not None and ((coef <= low) | (coef >= high))[free].any():
            downhill = local.effects if wide else local.effects @ local.r
            for _ in coef:
                out = free & (
                    ((coef <= low) & (downhill <= 0)) | ((coef >= high) & (downhill >= 0))
                )
                free = free & ~out
                local = _restricted(value, tied, free) if out.any() else local
                if local is None or (downhill is local.step):
                    break
                downhill = local.step
        if local is not None:
            local.state = state
        return local

    def polish(
        self, start: Array, most_iterations: int = 200, warm: bool = True, careful: bool = False
    ) -> Run | None:
        """Descend from a start; on large data, first on a sample. None if undefined there."""
        first = None
        if warm and self.rows.n > 4 * _WARM_START_ROWS and not is_wide(self.curve):
            sample = self.rows.sample(_WARM_START_ROWS)
            rough = replace(self, rows=sample).polish(start, most_iterations)
            if rough is None:
                return None
            first = rough.first * self.rows.n / sample.n
            start = rough.coef if rough.converged else start
            most_iterations, careful = min(most_iterations, 60 if rough.converged else 25), False
        run = self._descend(start, most_iterations, 1e-12 if careful else 1e-10)
        if run is not None and (run.iterations > _SLOW if run.converged else self._nearly(run)):
            # Terms that cancel can make the rounding far larger than the response suggests.
            rounding = (
                0.0
                if run.converged
                else min(10 * self.rounding(run.coef), 1e-8 * abs(run.value) ** 0.5)
            )
            last = self._descend(run.coef, 30, 1e-12, rounding) or run
            if last.converged:
                run = run._replace(coef=last.coef, local=last.local, converged=True)
        return run if run is None or first is None else run._replace(first=first)

    def _nearly(self, run: Run) -> bool:
        size = abs(run.value) if self.variance is None else self.rows.n
        return run.local.decrement < 1e-6 * size

    def _descend(
        self, start: Array, most_iterations: int, tolerance: float, rounding: float = 0.0
    ) -> Run | None:
        values: list[float] = []
        limits = None if self.bounds is None else self.limits(len(start)).T

        def objective(coef: Array) -> Local | None:
            local = self.local(coef if limits is None else _snapped(coef, *limits))
            if local is not None and not values:
                values.append(local.value)
            return local

        floor = 1e-17 * self.squares[0] if self.variance is None else self.rows.n
        damping = Curving(objective, floor, patience=0 if rounding else _SLOW)

        def bounded(point: Array, local: Local) -> Iterator[Array]:
            assert limits is not None
            return (np.clip(point + step, *limits) - point for step in damping(point, local))

        rounding = max(rounding, 2e-15 * math.sqrt(self.squares[0]))
        found = descend(
            objective,
            start if limits is None else np.clip(start, *limits),
            damping if limits is None else bounded,
            tolerance=tolerance,
            floor=floor,
            rounding=rounding if self.variance is None else 0.0,
            most_iterations=most_iterations,
        )
        if found is None:
            return None
        coef = found.point if limits is None else _snapped(found.point, *limits)
        return Run(coef, found.local, found.iterations, found.converged, values[0])


def _snapped(coef: Array, low: Array, high: Array) -> Array:
    """Within the bounds, and on one if only the rounding of a step kept it off."""
    margin = np.minimum(1e-14 * np.abs(coef), (high - low) / 4)
    return np.where(coef - margin <= low, low, np.where(coef + margin >= high, high, coef))


def _residual_piece(curve: Curve, coef: Array, block: Block) -> Piece:
    mean, jacobian = mean_and_jacobian(curve, coef, block)
    residuals = block.y - mean
    return Piece(jacobian, residuals, block.weights, weighted_squares(residuals, block.weights))


def _restricted(value: float, state: Any, free: Array) -> Local | None:
    """The quadratic in which only the `free` coefficients move."""
    if not isinstance(state, Triangle):
        return SparseLocal.from_gram(value, state, free)
    if not np.isfinite(value + state.r.sum()):
        return None
    if free.all():
        return Local.from_triangle(value, state)
    kept = upper_factor(state.r[:, np.append(free, True)])
    r, step = np.zeros((min(len(kept), free.sum()), len(free))), np.zeros(len(free))
    part = Local.from_triangle(value, Triangle(kept, None, value, False)) if free.any() else None
    if part is None:
        return Local(value, np.zeros((1, len(free))), np.zeros(1), step, 0.0)
    r[:, free], step[free] = part.r, part.step
    return Local(value, r, part.effects, step, part.decrement)


def factorise(rows: Rows, piece: Callable[[Block], Piece], wide: bool) -> tuple[Any, float]:
    """The triangle of the pieces, or if `wide` their sparse cross-products; and their total."""
    if not wide:
        factor = triangle(rows, piece)
        return factor, factor.totals

    def products(block: Block) -> tuple[Any, ...]:
        x, y, weights, total = piece(block)
        assert isinstance(x, Scattered) and isinstance(y, np.ndarray)
        return x.gram(y, weights), total

    gram, total = rows.reduce(products, add_each)
    return gram, total
