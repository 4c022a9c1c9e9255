"""The result of `nls`."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from statreg.errors import check_share, public
from statreg.fit.least_squares import LeastSquares
from statreg.fit.likelihood import Maximum, log_sum, normal_loglik
from statreg.fit.options import wants_profile
from statreg.fit.profiled import Profiled
from statreg.fit.sections import notes_section
from statreg.fit.wald import TermTest
from statreg.formula.terms import Terms
from statreg.frame.curve import Curve, curve_variables
from statreg.frame.design import Variable
from statreg.frame.request import Request
from statreg.frame.rows import Block, Rows
from statreg.inference.estimates import Estimates
from statreg.inference.influence import Linearisation, Tangent
from statreg.inference.profile import Profile, Trace
from statreg.models.base import Model
from statreg.models.nls.display import Derivatives, Equation, TypesetReport
from statreg.models.nls.intervals import profile_intervals
from statreg.models.nls.notes import cautions, option_sections
from statreg.models.nls.optimum import Optimum, find_optimum
from statreg.models.nls.options import Setup, still_in_use
from statreg.models.nls.plane import tangent_plane
from statreg.models.nls.profiles import profile_of
from statreg.models.nls.solver import (
    Problem,
    factorise,
    is_wide,
    mean_and_jacobian,
    weighted_squares,
)
from statreg.numerics.arrays import Array, norms
from statreg.numerics.least_squares import Solution
from statreg.numerics.matrix import Matrix, RowNorms
from statreg.numerics.scattered import ScatteredNorms
from statreg.numerics.triangle import Piece
from statreg.report.document import Line, Section
from statreg.report.report import Report


def fit_curve(
    request: Request, rows: Rows, setup: Setup, start: Array, again: bool
) -> NonlinearFit:
    curve, count = setup.curve, len(start)
    problem = Problem(curve, rows, setup.bounds)
    optimum = find_optimum(problem, start, request.table.names, setup.variance, again)
    run, plane, _, _ = optimum.outcome
    if (variance := optimum.variance) is not None:
        delta = run.coef[count:-1]
        # Sigma is the standard deviation where g = 1, unless that is absurdly far from the data.
        if abs(delta[0] * variance.centre) < 100:
            variance = replace(variance, centre=0.0)
        setup = setup._replace(variance=variance)

        def piece(block: Block) -> Piece:
            mean, jacobian = mean_and_jacobian(curve, run.coef[:count], block)
            return Piece(jacobian, block.y - mean, variance.weights(delta, mean, block))

        plane = tangent_plane(factorise(rows, piece, is_wide(curve))[0], run.loose)
    # At a bound or a kink the tangent plane promises a gain that cannot be had.
    rss = plane.rss
    if setup.bounds is not None or run.at_kink or variance is not None:
        rss += float(plane.effects @ plane.effects)
    kept, root = plane.kept, plane.root
    if run.loose:  # A jump's place has no derivative, but costs a degree of freedom.
        kept, root = np.arange(count), np.pad(root, ((0, 0), (0, count - root.shape[1])))
    null_space = plane.null_space[:, :0]
    solution = Solution(run.coef[:count], root, plane.r, plane.effects, rss, kept, null_space)
    return NonlinearFit(request, rows, solution, setup, optimum, problem.squares)


class _WideLinearisation(Linearisation):
    @functools.cached_property
    def row_norms(self) -> RowNorms:
        return ScatteredNorms(self.root)


@dataclass(frozen=True, eq=False, repr=False)
class NonlinearFit(LeastSquares, Profiled, Model):
    """The result of `nls`. Its `solution` is that of the tangent plane at the estimate."""

    title = "Nonlinear least squares"

    solution: Solution
    setup: Setup
    optimum: Optimum
    squares: tuple[float, float]

    def refit(self, rows: Rows) -> Self:
        fit = fit_curve(self.request, rows, self.setup, self.solution.coef, again=True)
        return fit  # type: ignore[return-value]

    @property
    def curve(self) -> Curve:
        return self.setup.curve

    @property
    def names(self) -> tuple[str, ...]:
        return self.curve.names

    @property
    def iterations(self) -> int:
        return self.optimum.outcome.run.iterations

    @property
    def fixed(self) -> dict[str, float]:
        """The values held by `fixed=`."""
        return dict(self.setup.fixed)

    @property
    def units(self) -> dict[str, str]:
        """Each parameter's unit, if `units=` was given; "1" for a pure number."""
        return dict(self.setup.units)

    @property
    def term_test(self) -> TermTest:
        return "squares" if self.setup.variance is None else "likelihood"

    def inherited_options(self, terms: Terms) -> dict[str, Any]:
        options = super().inherited_options(terms)
        if terms.mean is not None and terms.mean != self.request.terms.mean:
            old = [*self.names, *self.setup.fixed]
            for option in ("start", "bounds", "fixed", "units"):
                options[option] = still_in_use(options[option], old, terms.mean)
        return options

    def mean(self, block: Block) -> Array:
        return self.curve.value(self.solution.coef, block)

    def mean_and_jacobian(self, block: Block) -> tuple[Array, Matrix]:
        return mean_and_jacobian(self.curve, self.solution.coef, block)

    @property
    def _delta(self) -> Array:
        return self.optimum.outcome.run.coef[len(self.names) : -1]

    def _weights(self, block: Block, mean: Array | None = None) -> Array | None:
        """The rows' precisions: their own weights, and those of the variance model."""
        if self.setup.variance is None:
            return block.weights
        mean = self.mean(block) if mean is None else mean
        return self.setup.variance.weights(self._delta, mean, block)

    def tangent(self, block: Block) -> Tangent:
        if self.setup.variance is None:
            return super().tangent(block)
        mean, jacobian = self.mean_and_jacobian(block)
        weights = self.setup.variance.weights(self._delta, mean, block)
        residuals = (block.y - mean) * np.sqrt(weights)
        return Tangent(jacobian, weights, residuals, residuals)

    def residual(self, block: Block, kind: str) -> Array:
        found = super().residual(block, kind)
        return found / self._factor(block) if kind in ("pearson", "deviance") else found

    def _factor(self, block: Block) -> Any:
        """Each row's g: its standard deviation at unit weight, over sigma."""
        variance = self.setup.variance
        return (
            np.exp(variance.log_factor(self._delta, self.mean(block), block)) if variance else 1.0
        )

    def noise_variance(self, block: Block) -> Any:
        return self.dispersion * self._factor(block) ** 2

    @public
    def predict(
        self,
        new: Any = None,
        *,
        interval: str | None = None,
        level: float = 0.95,
        se_fit: bool = False,
        weights: Any = None,
    ) -> Any:
        """A prediction for each row of `new`, with bands from the tangent plane.

        What only `variance=` reads is needed only for a prediction interval.
        """
        fit, variance = self, self.setup.variance
        if variance and interval != "prediction":
            own = set(variance.variables) - set(curve_variables(self.curve.function, self.request))
            fit = self.reading_without(Variable(node.text, role) for node, role in own)
        return LeastSquares.predict(
            fit, new, interval=interval, level=level, se_fit=se_fit, weights=weights
        )

    @functools.cached_property
    def _joint_root(self) -> Array:
        """With a variance model, the root of the covariance of everything that was estimated."""
        return self.optimum.outcome.plane.root * math.sqrt(self.rows.n / self.df_residual())

    @functools.cached_property
    def working(self) -> Estimates:
        if self.setup.variance is None:
            return super().working
        root = self._joint_root[: len(self.names)]
        return Estimates(self.names, self.solution.coef, root, self.df_residual())

    @functools.cached_property
    def estimates(self) -> Estimates:
        run = self.optimum.outcome.run
        if not run.loose:
            return self.working
        root = self.working.root.copy()
        root[[at for at in (*run.loose, *run.vague) if at < len(root)]] = np.nan
        return replace(self.working, root=root)

    @property
    def linearisation(self) -> Linearisation:
        plain = super().linearisation
        if not is_wide(self.curve):
            return plain
        return _WideLinearisation(*(getattr(plain, field.name) for field in fields(plain)))

    @functools.cached_property
    def _band_norms(self) -> RowNorms:
        return ScatteredNorms(self.working.root)

    def mean_variance(self, block: Block) -> tuple[Array, Any]:
        return self._band_norms(self.mean_and_jacobian(block)[1]), self.working.df

    @functools.cached_property
    def likelihood(self) -> Maximum:
        if self.setup.variance is None:
            return super().likelihood
        logs = self.rows.reduce(lambda block: log_sum(self.tangent(block).weights))
        value = normal_loglik(self.solution.rss, self.rows.n, logs)
        return Maximum(value, len(self.optimum.outcome.run.coef))

    @functools.cached_property
    def _total(self) -> float:
        def sums(block: Block) -> Array:
            if (weights := self._weights(block)) is None:
                return np.array([block.n, block.y.sum()])
            return np.array([weights.sum(), weights @ block.y])

        weight, total = self.rows.reduce(sums)
        return self.rows.reduce(
            lambda block: weighted_squares(block.y - total / weight, self._weights(block))
        )

    def total_squares(self) -> tuple[float, int]:
        size, total = self.squares
        # Summed about zero, as it was for the solver, it can have lost too many digits.
        known = self.setup.variance is None and total > 1e-3 * size
        return total if known else self._total, self.rows.n - 1

    @functools.cached_property
    def profiler(self) -> Profile:
        run, variance = self.optimum.outcome.run, self.optimum.variance
        problem = Problem(self.curve, self.rows, self.setup.bounds, variance)
        root = self.working.root if variance is None else self._joint_root
        return profile_of(problem, run, root, self.dispersion, self.df_residual())

    def intervals(
        self, level: float, method: str | None, vcov: Any, places: Sequence[int] | None = None
    ) -> Array:
        if not wants_profile(method, vcov, default=True):
            return self.estimates_under(vcov).intervals(level)
        check_share("level", level)
        wanted = range(len(self.names)) if places is None else places
        return profile_intervals(self.profiler, wanted, level)[: len(self.names)]

    def profile_trace(self, name: str, level: float = 0.99) -> Trace:
        values, tau, coef = self.profiler.trace(self.names.index(name), level)
        return Trace(values, tau, coef[:, : len(self.names)])

    @public
    def derivatives(self) -> Derivatives:
        """The symbolic partial derivatives, and the parameters in which the mean is linear.

        >>> fit = sr.nls("rate ~ nl(a*conc/(v + conc))", sr.dataset("puromycin"))
        >>> fit.derivatives().table
                         derivative  linear
        a           conc/(v + conc)    True
        v  -(a * conc/(v + conc)^2)   False
        """
        return Derivatives(self.curve.function)

    @public
    def equation(self) -> Equation:
        """The mean with the estimates in place. A notebook typesets it.

        >>> sr.nls("rate ~ nl(a*conc/(v + conc))", sr.dataset("puromycin")).equation()
        rate = 190.8 * conc/(0.06039 + conc)
        """
        return Equation(self.request, self.setup, self.solution.coef)

    def _repr_html_(self) -> str:
        return self.to_html() + self.equation().to_html()

    @property
    def variance_parameters(self) -> pd.DataFrame:
        """The `estimate` and `std_error` of delta, or of each group's sd over the first's."""
        variance = self.setup.variance
        if variance is None:
            return pd.DataFrame({"estimate": [], "std_error": []})
        delta, errors = self._delta, norms(self._joint_root[len(self.names) : -1], axis=1)
        if variance.kind != "by":
            return pd.DataFrame({"estimate": delta, "std_error": errors}, ["delta"])
        ratios = np.exp(np.append(0.0, delta))
        errors = ratios * np.append(np.nan, errors)
        return pd.DataFrame({"estimate": ratios, "std_error": errors}, list(variance.levels))

    def closing_lines(self, figures: dict[str, Any], estimates: Estimates) -> list[Line]:
        found = "" if self.optimum.origin == "start" else ", from starting values found by search"
        steps = " iteration" if self.iterations == 1 else " iterations"
        return [
            ("Residual degrees of freedom: ", figures["df_residual"]),
            ("Converged in ", self.iterations, steps + found + "."),
        ]

    def _sections(self) -> list[Section]:
        return option_sections(self.setup, lambda: self.variance_parameters)

    def notes(self, figures: dict[str, Any]) -> Sequence[Line]:
        return [*cautions(self.setup, self.optimum), *super().notes(figures)]

    def brief(self) -> Sequence[Section]:
        return [
            *super().brief(),
            *self._sections(),
            *notes_section(cautions(self.setup, self.optimum)),
        ]

    @public
    def summary(self, *, vcov: Any = None) -> Report:
        """The full report. `vcov` is a robust type such as "HC3", or a covariance matrix."""
        title = None if self.setup.variance is None else "Weighted residuals"
        report = super().summary(vcov=vcov)
        equation = Equation(self.request, self.setup, self.solution.coef)
        return TypesetReport(report, self._sections(), equation, title)
