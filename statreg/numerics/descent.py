"""The descent loop of every iterative model: Newton steps, shortened or damped until they help."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from statreg.numerics.arrays import Array, invert_triangle, norms
from statreg.numerics.least_squares import solve
from statreg.numerics.triangle import Triangle


@dataclass(slots=True)
class Local:
    """An objective near a point: value - |effects|^2 + |r step - effects|^2.

    Objectives are on the scale of a deviance or sum of squares. `step` minimises the quadratic,
    and gains `decrement`. `state` is whatever the model wants back from its last evaluation.
    """

    value: float
    r: Array
    effects: Array
    step: Array
    decrement: float
    state: Any = None

    @staticmethod
    def from_triangle(value: float, factor: Triangle) -> Local | None:
        """From the triangle of [Jacobian, residual]; None where the objective is undefined."""
        r, inverse = factor.r, factor.inverse
        effects = r[: r.shape[1] - 1, -1]
        if inverse is not None:
            step, gained = inverse[:-1, :-1].dot(effects), effects
        elif np.isfinite(r).all():
            solution = solve(r)
            step, gained = solution.coef, solution.effects
        else:
            return None
        return Local(
            value, r[: len(effects), :-1], effects, step, float(gained.dot(gained)), factor
        )

    def share(self, direction: Array) -> float:
        """The multiple of a direction that minimises the quadratic along it."""
        moved = self.r.dot(direction)  # On a few numbers, dot is twice as quick as @.
        return float(moved.dot(self.effects) / moved.dot(moved))

    def lengths(self) -> Array:
        """The length of each column."""
        return norms(self.r, axis=0)

    def damped(self, scale: Array) -> Callable[[float], Array]:
        """The step as a function of the penalty on the squares of `scale` times it."""
        left, singular, right = np.linalg.svd(self.r / scale, full_matrices=False)
        projected = singular * (self.effects @ left)
        return lambda damping: (projected / (singular**2 + damping)) @ right / scale


Objective = Callable[[Array], Local | None]


class Steps(Protocol):
    """Proposes ever more cautious steps from a point, until the loop accepts one."""

    def __call__(self, point: Array, local: Local) -> Iterator[Array]: ...


def halving(point: Array, local: Local) -> Iterator[Array]:
    """A backtracking line search."""
    for halvings in range(40):
        yield local.step * 0.5**halvings


class Damping:
    """Levenberg-Marquardt steps, scaled by the largest length each column has had."""

    def __init__(self) -> None:
        self.damping = 0.0
        self.scale: Array | float = 0.0
        self.last: tuple[Array, Array] | None = None

    def __call__(self, point: Array, local: Local) -> Iterator[Array]:
        self.damping = self.damping / 10 if self.damping > 1e-12 else 0.0
        last, self.last = self.last, (point, local.step)
        if self.damping == 0:
            if last is not None and local.decrement < 0.1 * abs(local.value):
                # With residuals left, Gauss-Newton converges only linearly; a secant speeds it up.
                change = local.step - last[1]
                share = local.share(change)
                if abs(share) < 20:
                    yield local.step - share * (point - last[0] + change)
            yield local.step
            self.damping = 1e-4
        self.scale = np.maximum(self.scale, local.lengths())
        step = local.damped(np.where(self.scale > 0, self.scale, 1.0))
        while self.damping < 1e16:
            yield step(self.damping)
            self.damping *= 4


class Curving(Damping):
    """Damped steps, and true Newton steps once those have crept for `patience` iterations.

    Where residuals are large the local quadratic misjudges the curvature, which is then measured
    by differences of the gradient.
    """

    def __init__(self, objective: Objective, floor: float, patience: int) -> None:
        super().__init__()
        self.objective, self.floor, self.patience = objective, floor, patience

    def __call__(self, point: Array, local: Local) -> Iterator[Array]:
        self.patience -= 1
        if self.patience < 0 and local.decrement < 1e-3 * (abs(local.value) + self.floor):
            step = self._newton(point, local) if isinstance(local.r, np.ndarray) else None
            if step is not None:
                yield step
            self.patience = 8  # Reached only if the step was of no use.
        yield from super().__call__(point, local)

    def _newton(self, point: Array, local: Local) -> Array | None:
        moving = local.r.any(axis=0)
        if moving.sum() != len(local.r) or not local.r[:, moving].diagonal().all():
            return None
        # Along these axes the quadratic's own curvature is the identity.
        axes = np.zeros((len(point), len(local.r)))
        axes[moving] = invert_triangle(local.r[:, moving])
        size, changes = 1e-6 * (abs(local.value) + self.floor) ** 0.5, []
        for axis in axes.T:
            near = self.objective(point + size * axis)
            if near is None:
                return None
            changes.append(local.effects - near.effects @ near.r @ axes)
        curvature = np.array(changes) / size
        _, solved, failed = lapack.dposv((curvature + curvature.T) / 2, local.effects)
        return None if failed else axes @ solved


class Descent(NamedTuple):
    """Where the loop ended. `local` is from the last evaluation, a negligible step away."""

    point: Array
    local: Local
    iterations: int
    converged: bool


def descend(
    objective: Objective,
    start: Array,
    steps: Steps = halving,
    *,
    tolerance: float = 1e-10,
    floor: float = 0.0,
    rounding: float = 0.0,
    most_iterations: int = 100,
) -> Descent | None:
    """Minimise until the error left, relative to the residuals' length, is within `tolerance`.

    `floor` is added to the objective's value in that test, so that a perfect fit can pass it.
    `rounding` is the length of the rounding error in the residuals, which blurs their squares.
    The result is None if the objective is undefined at the start.
    """
    point, local = start, objective(start)
    if local is None:
        return None
    previous = 0.0
    for iteration in range(most_iterations):
        size, decrement = abs(local.value) + floor, local.decrement
        # The last step is taken on trust: it shrinks the error as much as the one before did.
        shrinkage = min(decrement / previous, 1.0) if previous else 1.0
        if decrement <= 1e-3 * tolerance * size and decrement * shrinkage <= tolerance**2 * size:
            return Descent(point + local.step, local, iteration + 1, True)
        # Rounding hides so small a gain in the value, but not in the gradient.
        blur = 1e-11 * size + rounding * size**0.5
        unresolved = decrement <= blur
        for tried, step in enumerate(steps(point, local)):
            trial = objective(point + step)
            if trial is not None and (
                trial.decrement < decrement and trial.value <= local.value + blur
                if unresolved
                else trial.value < local.value
            ):
                break
            if unresolved and tried >= 8:
                return Descent(point, local, iteration, True)
        else:
            return Descent(point, local, iteration, unresolved)
        point, local, previous = point + step, trial, decrement
    return Descent(point, local, most_iterations, False)
