"""The likelihood of a mixed model with one parameter held, for profile intervals."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import minimize

from statreg.frame.design import Design
from statreg.inference.estimates import Estimates
from statreg.inference.profile import Profile
from statreg.models.lmer.components import components_of
from statreg.models.lmer.products import generalised
from statreg.models.lmer.solution import MixedSolution
from statreg.numerics.arrays import Array, norms
from statreg.numerics.cone import descend
from statreg.numerics.mixed import Point


class _Visit(NamedTuple):
    """A held value's optimum: a root of G, and sigma relative to its estimate."""

    value: float
    root: Array
    sigma: float


class _Factor(NamedTuple):
    """A root of the effects' covariance, as `origin` plus a combination of `steps`.

    The steps' multiples start at `start`, and cannot be negative where `positive`.
    """

    origin: Array
    steps: Array
    start: Array
    positive: Array


def profile_of(solution: MixedSolution, estimates: Estimates, design: Design) -> Profile:
    """The profile of the variance components, sigma and the fixed effects, in that order.

    The restricted likelihood does not depend on the fixed effects, which only ML can profile.
    """
    holder = _Holder(solution, estimates, design)
    point, layout = solution.point, solution.random.layout
    values = holder.parameters(point, holder.sigma, estimates.coef)
    sizes: list[float] = []
    bounds: list[tuple[float, float]] = []
    for (term, first, second), value in zip(holder.components, values, strict=False):
        levels = layout.spans[term].levels
        if first == second:
            noise = holder.sigma * float(norms(solution.random.to_reported(term)[first], axis=0))
            sizes.append(math.hypot(value, noise) / math.sqrt(2 * levels))
        else:
            sizes.append((1 - value**2 if abs(value) < 1 - 1e-13 else 0.1) / math.sqrt(levels))
        bounds.append((0, math.inf) if first == second else (-1, 1))
    sizes += [holder.sigma / math.sqrt(2 * point.problem.df), *estimates.std_errors]
    bounds += [(0, math.inf), *[(-math.inf, math.inf)] * len(estimates.coef)]
    return Profile(
        holder, values, np.diag(np.nan_to_num(sizes)), point.value, bounds=np.array(bounds)
    )


class _Holder:
    """Minimises with one parameter held, starting from the nearest optimum found so far."""

    def __init__(self, solution: MixedSolution, estimates: Estimates, design: Design) -> None:
        self.solution, self.estimates, self.design = solution, estimates, design
        self.components = components_of(solution.random.terms)
        self.sigma = math.sqrt(solution.dispersion)
        self.estimate = self.parameters(solution.point, self.sigma, estimates.coef)
        self.visits: dict[int, list[_Visit]] = {}

    def parameters(self, point: Point, sigma: float, coef: Array) -> Array:
        random, root = self.solution.random, point.axes * np.sqrt(point.sizes) * sigma
        roots = [
            random.to_reported(place) @ root[span.columns, span.columns]
            for place, span in enumerate(random.layout.spans)
        ]
        # A correlation with something that does not vary can be anything, and so may as well be 0.
        return np.asarray(
            np.nan_to_num([*(one.value(roots) for one in self.components), sigma, *coef])
        )

    def __call__(self, place: int, start: Array) -> tuple[float, Array] | None:
        value, best = float(start[place]), self.solution.point
        visits = self.visits.setdefault(place, [_Visit(self.estimate[place], best.root, 1.0)])
        near = min(visits, key=lambda visit: abs(visit.value - value))
        if place > len(self.components):
            found = self._hold_coefficient(place - len(self.components) - 1, value, near)
        else:
            found = self._hold_variance(place, value, near)
        if found is None:
            return None
        minimum, point, sigma, coef = found
        visits.append(_Visit(value, point.root, sigma / self.sigma))
        parameters = self.parameters(point, sigma, coef)
        parameters[place] = value
        return minimum, parameters

    def _hold_coefficient(
        self, place: int, value: float, near: _Visit
    ) -> tuple[float, Point, float, Array] | None:
        """Move the coefficient's column into the response, and fit the rest."""
        ordinary, problem = self.solution.fixed.ordinary, self.solution.point.problem
        unit = math.sqrt(ordinary.rss)
        root, coef = self.design.uncentre(ordinary.root) * unit, self.design.uncentre(ordinary.coef)
        basis = np.linalg.qr(root[place, :, None], mode="complete")[0]
        shift = basis[:, 0] * (value - coef[place]) / (root[place] @ basis[:, 0])
        mapping = np.zeros((len(basis) + 1, len(basis)))
        mapping[:-1, :-1], mapping[:, -1] = basis[:, 1:], np.append(-shift, 1)
        held = replace(problem, border=problem.border.times(mapping))
        point, _, converged = descend(held.from_root(near.root))
        if not converged:
            return None
        residual = math.sqrt(point.rss)
        coef = coef + root @ (shift - basis[:, 1:] @ point.inverse[:-1, -1] * residual)
        return point.value, point, unit * residual / math.sqrt(problem.df), coef

    def _factor(self, place: int, value: float, near: _Visit) -> _Factor:
        """Cholesky factors, with the axes of the held term turned to put its columns first."""
        random, best = self.solution.random, self.solution.point
        layout = random.layout
        held = self.components[place] if place < len(self.components) else None
        turn = np.eye(layout.width)
        if held is not None:
            own = layout.spans[held.term].columns
            leading = random.to_reported(held.term)[sorted({held.first, held.second})] * self.sigma
            basis, upper = np.linalg.qr(leading.T, mode="complete")
            signs = np.where(upper.diagonal() < 0, -1.0, 1.0)
            basis[:, : len(signs)] *= signs
            turn[own, own], upper = basis, upper[: len(signs)] * signs[:, None]
        rows, columns = layout.rows, layout.columns
        sizes = np.sqrt(best.reach @ (best.axes.T @ turn) ** 2 / layout.levels)
        # A start on the boundary would be a stationary point, so it is moved a little inside.
        root = turn.T @ near.root * near.sigma
        covariance = root @ root.T
        lower = np.linalg.cholesky(
            covariance + np.diag(1e-9 * covariance.diagonal() + 0.01 * sizes**2)
        )
        steps, start = np.tril(layout.units), lower[rows, columns]
        origin, free = np.zeros_like(turn), np.ones(len(rows), dtype=bool)
        positive = ~free
        if held is not None:
            top = own.start
            first = int(np.flatnonzero(rows == top)[0])
            if held.first == held.second:
                origin[top, top], free[first] = value / upper[0, 0], False
            else:
                # The second column's own factor is a length along the direction of the correlation.
                second = first + own.stop - top
                lean = upper[0, 1] / upper[1, 1]
                steps[first, top + 1, top] = -lean
                steps[second, top + 1, top : top + 2] = value, math.sqrt(1 - value**2)
                start[second] = math.hypot(lean * start[first] + start[first + 1], start[second])
                free[first + 1], positive[[first, second]] = False, True
        scale = sizes[rows]
        steps = turn @ steps * scale[:, None, None]
        return _Factor(turn @ origin, steps[free], (start / scale)[free], positive[free])

    def _hold_variance(
        self, place: int, value: float, near: _Visit
    ) -> tuple[float, Point, float, Array] | None:
        best, factor = self.solution.point, self._factor(place, value, near)
        problem, df = best.problem, best.problem.df
        unit = 1 / math.sqrt(4 * df)
        bounds = [(0 if positive else None, None) for positive in factor.positive.tolist()]
        limits = (-20 / unit, 20 / unit)
        if place == len(self.components):
            if not value > 0:
                return None
            limits = (math.log(value / self.sigma) / unit,) * 2
        lowest: list[tuple[float, Point, float]] = []

        def objective(x: Array) -> tuple[float, Array]:
            sigma = math.exp(x[-1] * unit)
            root = (factor.origin + np.tensordot(x[:-1], factor.steps, 1)) / sigma
            point = problem.from_root(root)
            if math.isnan(point.value):
                return 1e30, np.zeros_like(x)
            ratio = point.rss / best.rss / sigma**2
            rise = point.value - best.value + df * (ratio - 1 - math.log(ratio))
            spherical = point.expected - ratio * point.observed
            slope = (
                2 * point.axes @ (spherical / point.scales / point.scales[:, None]) @ point.axes.T
            )
            by_root = slope @ root
            by_sigma = 2 * df * (1 - ratio) - np.vdot(by_root, root)
            if not lowest or rise < lowest[0][0]:
                lowest[:] = [(rise, point, sigma * self.sigma)]
            return rise, np.append(point.along(factor.steps, by_root) / sigma, by_sigma * unit)

        start = np.append(factor.start, np.clip(math.log(near.sigma) / unit, *limits))
        options = {"ftol": 1e-9 + best.noise * df, "maxiter": 500}
        minimize(
            objective, start, jac=True, method="SLSQP", bounds=[*bounds, limits], options=options
        )
        if not lowest:
            return None
        rise, point, sigma = lowest[0]
        coef = self.design.uncentre(generalised(self.solution.fixed, point).coef)
        return best.value + rise, point, sigma, coef
