"""The result of `glm`: its likelihood, deviances and linearisation."""

import functools
import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from statreg.errors import FitError, StatregError, check_choice, public
from statreg.families.counts import Bernoulli, NegativeBinomial
from statreg.families.tweedie import Tweedie
from statreg.fit.influence import Influence
from statreg.fit.likelihood import Likelihood, Maximum
from statreg.fit.regression import explained_figures
from statreg.fit.sections import aliasing_notes
from statreg.fit.wald import TermTest
from statreg.formula.terms import Terms
from statreg.frame.design import INTERCEPT
from statreg.frame.rows import Block, Rows
from statreg.inference import robust
from statreg.inference.estimates import Estimates, estimates_of
from statreg.inference.influence import Linearisation, Tangent
from statreg.models.base import Model
from statreg.models.glm import report
from statreg.models.glm.classes import Classes
from statreg.models.glm.coefficients import Coefficients
from statreg.models.glm.estimate import Optimum, Specification, estimate
from statreg.models.glm.predictor import Coordinates
from statreg.models.glm.problem import Batch
from statreg.models.glm.response import observed, takes_trials, trials_of
from statreg.models.glm.tweedie import best_dispersion
from statreg.models.nls.options import still_in_use
from statreg.numerics.arrays import Array
from statreg.numerics.curvature import Expansion
from statreg.numerics.distributions import chi_squared_p, f_p
from statreg.numerics.matrix import Matrix
from statreg.report.document import Line, Section
from statreg.report.report import Report


@dataclass(frozen=True, eq=False, repr=False)
class GeneralisedFit(Coefficients, Influence, Classes, Likelihood, Model):
    """The result of `glm`."""

    title = "Generalised linear model"

    model: Specification
    optimum: Optimum
    stated_dispersion: float | None = None

    def refit(self, rows: Rows) -> Self:
        return self._fitted(self.model, rows)

    def refit_nested(self, rows: Rows) -> Self:
        """A refit under this fit's theta or power, without which deviances are not comparable."""
        if self.optimum.problem.spread is not None:
            return self.refit(rows)
        return self._fitted(self._held_model, rows)

    def expansion(self, afresh: bool) -> Expansion | None:
        """None unless every submodel is this problem with some coefficients held at zero."""
        optimum, mean = self.optimum, self.optimum.problem.mean
        problem = optimum.problem
        plain = isinstance(mean, Coordinates) and not (mean.skips or mean.orthonormal)
        if not (plain and self.model.method == "ml" and problem.escape is None):
            return None
        if afresh and self.model.free and problem.spread is None:
            return None
        problem, least = problem.for_refits(), 0.0 if problem.spread is None else -math.inf
        if not problem.coasts_from(optimum.point):
            return None
        return Expansion(
            optimum.point,
            problem.sums(optimum.point, False).information,
            problem.slope,
            problem.floor,
            lambda value: replace(self, optimum=replace(optimum, value=max(value, least))),
        )

    @property
    def _held_model(self) -> Specification:
        return (
            self.model._replace(family=self.family, free=False) if self.model.free else self.model
        )

    def _fitted(self, model: Specification, rows: Rows) -> Self:
        if model.curve is not None:
            model = model._replace(start=self.working.coef)
        with np.errstate(all="ignore"):
            return type(self)(self.request, rows, model, estimate(model, rows))

    def inherited_options(self, terms: Terms) -> dict[str, Any]:
        options = super().inherited_options(terms)
        options["start"] = terms.mean and still_in_use(options["start"], self.names, terms.mean)
        return options

    @property
    def term_test(self) -> TermTest:
        if self.model.method != "ml":
            return "wald"  # Penalised estimates do not minimise the deviance.
        if self.optimum.problem.spread is not None:
            return "likelihood"
        return "scaled deviance" if self.scaled else "deviance"

    @property
    def theta(self) -> float | None:
        """The negative binomial's theta, estimated or given."""
        return self.family.theta if isinstance(self.family, NegativeBinomial) else None

    @property
    def power(self) -> float | None:
        """The Tweedie power, estimated or given."""
        return self.family.power if isinstance(self.family, Tweedie) else None

    @public
    def nobs(self) -> int:
        """The number of observations used. A row with no trials is none."""
        return self.optimum.problem.survey.observations

    @public
    def deviance(self) -> float:
        """The deviance; or minus twice the log-likelihood, where the spread is modelled."""
        return self.optimum.value

    @public
    def df_residual(self) -> int:
        """The observations less the coefficients estimated."""
        return self.residual_df

    @public
    def sigma(self) -> float:
        """The root of the dispersion."""
        if self.optimum.problem.spread is not None:
            raise StatregError(
                "This fit models its spread, so it has no sigma. Use predict(type='dispersion')."
            )
        return math.sqrt(self.dispersion)

    @functools.cached_property
    def _density(self) -> tuple[float, float | None]:
        """The dispersion of the fitted distribution, and the log-likelihood if there is one."""
        family, deviance, summed = self.family, self.optimum.value, self.optimum.problem.survey
        if self.optimum.problem.spread is not None:
            return math.nan, -deviance / 2
        if isinstance(family, Tweedie) and family.compound:
            return best_dispersion(self.rows, family, deviance)
        dispersion = family.likelihood_dispersion(deviance, summed.observations, summed.weight)
        if family.discrete and summed.binary:
            return dispersion, 0.0 - deviance / 2

        def saturated(block: Block) -> Array:
            weights, cases = 1.0 if block.weights is None else block.weights, 1.0
            if takes_trials(family):
                weights, cases = trials_of(block, summed.binary)
            found = family.saturated(observed(block)[0], weights, dispersion or 1.0)
            return np.array([0.0, 1.0] if found is None else [np.sum(found * cases), 0.0])

        with np.errstate(all="ignore"):
            peak, absent = self.rows.reduce(saturated)
        value = float(peak) - deviance / (2 * dispersion) if dispersion else math.inf
        return self.dispersion, None if absent else value

    @property
    def density_dispersion(self) -> float:
        return self._density[0]

    @property
    def has_likelihood(self) -> bool:
        return self._density[1] is not None

    @property
    def likelihood(self) -> Maximum:
        value, options = self._density[1], self.request.options
        if value is None:
            raise StatregError(report.why_no_likelihood(self.family))
        estimated = (self.theta is not None and options["theta"] is None) or (
            self.power is not None and options["power"] is None
        )
        return Maximum(value, self.nobs() - self.residual_df + self._own_dispersion + estimated)

    @functools.cached_property
    @public
    def null_deviance(self) -> float:
        """The deviance with the intercept and the offset alone; for `nl()`, of a constant."""
        problem, terms = self.optimum.problem, self.rows.design.terms
        constant = terms.intercept or self.model.curve is not None
        if terms.offsets and constant:
            model = self._held_model._replace(method="ml")
            try:
                return estimate(model, self.rows.with_design(self.rows.design.keeping([]))).value
            except FitError:
                return math.nan
        centre = problem.survey.centre
        if constant and centre in self.family.support:
            return 0.0
        if constant and isinstance(self.family, Bernoulli):
            return (
                -2
                * problem.survey.weight
                * (centre * math.log(centre) + (1 - centre) * math.log1p(-centre))
            )

        def deviance(block: Block) -> float:
            y, weights = observed(block)
            eta = np.zeros(1) if block.offset is None else block.offset
            each = self.family.deviance(y, centre if constant else self.link.inverse(eta))
            return float(each.sum() if weights is None else each @ weights)

        return self.rows.reduce(deviance)

    def _pseudo_r_squared(self) -> float:
        """The squared correlation of the predictor with the linked response."""
        middle = self.optimum.problem.resting

        def sums(block: Block) -> Array:
            both = np.array([np.ones(block.n), self.predictor(block), self.link.link(block.y)])
            both[1:] -= middle
            return np.asarray((both if block.weights is None else both * block.weights) @ both.T)

        products = self.rows.reduce(sums)
        (own, shared), (_, other) = (
            products[1:, 1:] - np.outer(products[0, 1:], products[0, 1:]) / products[0, 0]
        )
        return float(shared**2 / (own * other)) if own > 1e-12 * other else 0.0

    def figures(self) -> dict[str, Any]:
        found: dict[str, Any] = dict.fromkeys(("loglik", "aic", "bic"), math.nan)
        found |= self.likelihood_figures() if self.has_likelihood else {}
        deviance, df = self.optimum.value, self.residual_df
        found |= {
            "press": self.digest.press,
            "deviance": deviance,
            "df_residual": df,
            "nobs": self.nobs(),
        }
        if self.working_spread is not None:
            if self.working_spread.names == (INTERCEPT,):
                found["dispersion"] = math.exp(self.working_spread.coef[0])
            return {"r_squared": self._pseudo_r_squared()} | found
        null = self.null_deviance
        null_df = self.nobs() - (self.rows.design.terms.intercept or self.model.curve is not None)
        left = deviance / null if null > 1e-24 * self.optimum.problem.size else math.nan
        tested, statistic, p_value = null_df - df, math.nan, math.nan
        if tested > 0 and self.model.curve is None and self.model.method == "ml":
            statistic = float(max(null - deviance, 0.0) / np.float64(self.dispersion))
            statistic /= tested if self.scaled else 1
            p_value = (
                f_p(statistic, tested, df) if self.scaled else chi_squared_p(statistic, tested)
            )
        found = {
            **explained_figures(left, null_df, df),
            "sigma": math.sqrt(self.dispersion),
            "statistic": statistic, "p_value": float(p_value), "df": tested,
            **found,
            "null_deviance": null, "df_null": null_df, "dispersion": self.dispersion,
        }  # fmt: skip
        if self.theta is not None:
            found |= {"theta": self.theta, "theta_std_error": self.optimum.theta_error}
        return found if self.power is None else found | {"power": self.power}

    def _joint_terms(self, block: Block, eta: Array) -> tuple[Array, Array, Array]:
        """Each row's score and expected information for the predictor, and score for the spread."""
        batch, slope = Batch(block, block.y, block.weights, None, None, None), self.link.slope(eta)
        log_spread = np.log(self.spread(block))
        rows = self.optimum.problem.joint(batch, self.link.inverse(eta), log_spread, False)
        return rows.mean_score * slope, rows.mean_information * slope * slope, rows.spread_score

    def tangent(self, block: Block) -> Tangent:
        (y, weights), (eta, x) = observed(block), self.predictor_and_jacobian(block)
        if self.working_spread is not None:
            score, information, _ = self._joint_terms(block, eta)
            pearson = score / np.sqrt(information) * self._direction
            return Tangent(x, information, pearson, self.residual(block, "deviance"))
        problem = self.optimum.problem
        if problem.escape is not None or block.y.ndim == 2:
            weights = np.isfinite(eta) * (1.0 if weights is None else weights)
            eta = np.where(weights > 0, eta, problem.resting)
        if self.model.curve is not None:
            eta = problem.off_edges(eta, y)
        deviance, score, information = self.family.derivatives(self.link, y, eta, False)
        pearson = score / np.sqrt(information + 1e-300)
        if self._direction < 0:
            pearson = -pearson
        residuals = np.copysign(np.sqrt(np.abs(deviance)), pearson)
        if weights is None:
            return Tangent(x, information, pearson, residuals)
        roots = np.sqrt(weights)
        return Tangent(x, information * weights, pearson * roots, residuals * roots)

    @functools.cached_property
    def _direction(self) -> float:
        """-1 if the mean falls as the predictor rises."""
        if self.optimum.problem.canonical:
            return 1.0
        return math.copysign(1.0, self.link.slope(np.array([self.optimum.problem.resting]))[0])

    @functools.cached_property
    def linearisation(self) -> Linearisation:
        optimum, deviance = self.optimum, self.optimum.value
        # The root is triangular, so its leading block is that for the mean at a known spread.
        width = len(optimum.problem.split(optimum.point)[0])
        root = self.in_design(optimum.root[:, :width])
        if self.working_spread is not None:
            deviance = float(self.nobs() - self.rank)
        return Linearisation(
            self.tangent, root, self.reported(root) * self._direction, self.dispersion, deviance,
            self.nobs() - self.rank, not self.scaled, self._direction,
        )  # fmt: skip

    def robust_estimates(self, kind: str | None, cluster: Any) -> Estimates:
        if self.optimum.edge:
            raise StatregError(report.edge_note(self))
        if not len(self.optimum.point):
            return self.estimates
        if self.working_spread is None or kind in ("HC2", "HC3"):
            if self.working_spread is not None and self.family.name == "beta":
                raise StatregError("For the beta family the type is 'HC0' or 'HC1'.")
            return super().robust_estimates(kind, cluster)
        check_choice("type", kind, (None, *robust.KINDS))
        design = self.model.spread

        def scores(block: Block) -> Tangent:
            eta, x = self.predictor_and_jacobian(block)
            own, _, other = self._joint_terms(block, eta)
            z = np.ones((block.n, 1)) if design is None else block.matrix(design).full()
            both = np.hstack([x.full() * own[:, None], z * other[:, None]])
            return Tangent(Matrix.of(both), None, np.ones(block.n), np.ones(block.n))

        root = np.vstack([self.working.root, self.working_spread.root])
        model = Linearisation(scores, root, self.estimates.root, 1.0, 1.0, self.residual_df)
        clusters = None if cluster is None else self._cluster_codes(cluster)
        return replace(
            self.estimates, root=robust.sandwich_root(model, self.rows, kind or "HC0", clusters)
        )

    def aliasing_notes(self) -> list[Line]:
        whole = self.optimum.whole
        if whole is None or not whole.null_space.shape[1]:
            return []
        return aliasing_notes(estimates_of(whole, self.names, 1.0, 1.0).mapped(self.reported))

    def row_results(self) -> dict[str, Any]:
        return super().row_results() | self.influence_results()

    def brief(self) -> Sequence[Section]:
        return report.brief(self, super().brief())

    @public
    def summary(self, *, vcov: Any = None, dispersion: float | None = None) -> Report:
        """The full report. `vcov` is a robust type such as "HC0", or a covariance matrix.

        A `dispersion` is taken as known in the tests, in place of the fit's own.
        """
        if dispersion is None:
            return report.summary(self, vcov)
        if not isinstance(dispersion, numbers.Real) or not 0 < dispersion < math.inf:
            raise StatregError(f"dispersion= must be a positive number, not {dispersion!r:.60}.")
        if vcov is not None or self.working_spread is not None:
            raise StatregError(
                "dispersion= goes with neither vcov= nor a fit that models its spread."
            )
        return report.summary(replace(self, stated_dispersion=float(dispersion)), None)
