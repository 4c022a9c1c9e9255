"""A fitted glm, row by row: predictors, means, bands and residuals."""

import abc
import functools
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from statreg.errors import StatregError, check_choice, check_count, public
from statreg.families.base import Family, SpreadFamily
from statreg.families.continuous import Gaussian
from statreg.families.links import Link
from statreg.fit.regression import Regression, band_headings, band_results
from statreg.frame.design import Variable
from statreg.frame.rows import Block, Rows
from statreg.inference.estimates import Estimates, bounds
from statreg.models.glm.estimate import Optimum, Specification
from statreg.models.glm.response import observed, takes_trials, trials_of
from statreg.numerics.arrays import Array
from statreg.numerics.matrix import Matrix

_RESIDUALS = ("deviance", "pearson", "working", "response", "quantile")


class Surface(Regression):
    """The verbs of a glm that give a number for each row."""

    model: Specification
    optimum: Optimum

    @property
    @abc.abstractmethod
    def working(self) -> Estimates:
        """The mean's estimates, in the design's working coordinates."""

    @property
    @abc.abstractmethod
    def working_spread(self) -> Estimates | None:
        """The same for the log spread, where that was fitted along with the mean."""

    @property
    @abc.abstractmethod
    def dispersion(self) -> float: ...

    @property
    @abc.abstractmethod
    def density_dispersion(self) -> float:
        """The dispersion of the fitted distribution."""

    @property
    def family(self) -> Family:
        """The family, with its theta or power as estimated."""
        return self.optimum.problem.family

    @property
    def link(self) -> Link:
        return self.model.link

    def observed(self, block: Block) -> tuple[Array, Array | None]:
        return observed(block)

    def predictor_and_jacobian(self, block: Block) -> tuple[Array, Matrix]:
        """The predictor, which is infinite in the rows that diverging coefficients decide."""
        if self.model.curve is not None:
            return self.model.curve.value_and_jacobian(self.working.coef, block)
        x, escape = block.matrix(), self.optimum.problem.escape
        eta = x.times(self.working.coef)
        if block.offset is not None:
            eta += block.offset
        if escape is not None:
            sides = escape.sides(x)
            eta = np.where(sides == 0, eta, sides * np.inf)
        return eta, x

    def predictor(self, block: Block) -> Array:
        """Each row's fitted value on the scale of the link."""
        return self.predictor_and_jacobian(block)[0]

    def mean(self, block: Block) -> Array:
        return np.asarray(self.link.inverse(self.predictor(block)))

    def _predictor_and_error(self, block: Block) -> tuple[Array, Array]:
        eta, x = self.predictor_and_jacobian(block)
        return eta, np.where(np.isinf(eta), np.nan, np.sqrt(self.working.variances(x)))

    def mean_variance(self, block: Block) -> tuple[Array, Any]:
        eta, error = self._predictor_and_error(block)
        return (error * self.link.slope(eta)) ** 2, self.working.df

    def spread(self, block: Block) -> Any:
        """Each row's precision, sigma^2 or variance at unit weight; else the dispersion."""
        estimates = self.working_spread
        if estimates is None:
            return self.dispersion
        if self.model.spread is None:
            return np.exp(estimates.coef[0])
        return np.exp(block.matrix(self.model.spread).times(estimates.coef))

    def response_variance(self, block: Block, mu: Array) -> Any:
        """The variance of each row's response at unit weight."""
        if isinstance(self.family, SpreadFamily):
            return self.family.response_variance(mu, self.spread(block))
        return self.family.variance(mu) * self.dispersion

    def noise_variance(self, block: Block) -> Any:
        if not isinstance(self.family, Gaussian):
            raise StatregError(
                f"A glm has prediction intervals for the gaussian family alone, not the "
                f"{self.family.name}. Use interval='confidence'."
            )
        return self.spread(block)

    def predictable(self, block: Block) -> Array | None:
        whole, escape = self.optimum.whole, self.optimum.problem.escape
        if self.working.null_space is None or whole is None:
            return None
        x = block.matrix()
        known = self.working.estimable(x)
        if escape is not None:
            spanned = replace(self.working, null_space=whole.null_space).estimable(x)
            known |= spanned & (escape.sides(x) != 0)
        return known

    def band(
        self, block: Block, interval: str | None, level: float, se_fit: bool, linked: bool = False
    ) -> Array:
        """A band formed on the scale of the link, and left there if `linked`."""
        if interval == "prediction" or not (interval or se_fit or linked):
            return super().band(block, interval, level, se_fit)
        if interval or se_fit:
            eta, error = self._predictor_and_error(block)
        else:
            eta = error = self.predictor(block)
        columns = [eta if linked else self.link.inverse(eta)]
        if interval:
            limits = bounds(eta, error, self.working.df, level).T
            if not linked:
                low, high = self.optimum.problem.edges
                inside = (low <= eta) & (eta <= high)
                limits = np.where(inside, np.clip(limits, low, high), limits)
                limits = np.sort(self.link.inverse(limits), axis=0)
                # A link with a pole inside the interval leaves the far side open.
                split = (columns[0] < limits[0]) | (columns[0] > limits[1])
                ends = np.full(block.n, np.inf)
                whole = np.where(columns[0] > limits[1], [limits[1], ends], [-ends, limits[0]])
                limits = np.where(split, whole, limits)
            columns += list(limits)
        if se_fit:
            columns.append(error if linked else error * np.abs(self.link.slope(eta)))
        return self.where_predictable(block, np.array(columns)).T

    @functools.cached_property
    def _mean_only(self) -> Surface:
        """This fit, reading from new data only what the mean needs."""
        spread = () if self.model.spread is None else self.model.spread.terms.variables
        unused = set(spread) - set(self.request.terms.variables)
        return self.reading_without(Variable(node.text, "term") for node in unused)

    @public
    def predict(
        self,
        new: Any = None,
        *,
        type: str = "link",
        interval: str | None = None,
        level: float = 0.95,
        se_fit: bool = False,
        weights: Any = None,
    ) -> Any:
        """A prediction for each row of `new`, in order; NaN where an input is missing.

        `type` is "link", "response", "variance" (of a response of unit weight) or "dispersion".
        `interval="confidence"` gives `fit, lwr, upr`, formed on the scale of the link.
        """
        check_choice("type", type, ("link", "response", "variance", "dispersion"))
        names = band_headings(interval, level, se_fit)
        if type in ("variance", "dispersion"):
            if len(names) > 1 or weights is not None:
                raise StatregError(f"type={type!r} has no interval, standard error or weights.")
            return self.rows_of(new).per_row(functools.partial(self._second_moment, type), type)
        if interval == "prediction" and type == "link" and self.link.name != "identity":
            raise StatregError("A prediction interval needs type='response'.")
        if interval == "prediction" or weights is not None:
            return super().predict(
                new, interval=interval, level=level, se_fit=se_fit, weights=weights
            )
        rows: Rows = self._mean_only.rows_of(new)
        band = functools.partial(
            self.band, interval=interval, level=level, se_fit=se_fit, linked=type == "link"
        )
        return band_results(rows, band, names)

    def _second_moment(self, kind: str, block: Block) -> Array:
        if kind == "dispersion":
            return np.full(block.n, self.spread(block))
        mu = self.band(block, None, 0.95, False)[:, 0]
        return np.asarray(self.response_variance(block, mu) + 0 * mu)

    def residual(self, block: Block, kind: str, seed: int = 0) -> Array:
        check_choice("type", kind, _RESIDUALS)
        (y, weights), eta = observed(block), self.predictor(block)
        mu, family = self.link.inverse(eta), self.family
        if kind == "quantile":
            return self._quantile_residual(block, y, mu, seed)
        if kind == "response":
            return np.asarray(y - mu)
        reached = self.link.within_reach(eta)
        if kind == "working":
            return np.asarray(np.where(np.isinf(eta), np.nan, (y - mu) / self.link.slope(reached)))
        if self.working_spread is None:
            _, variance, deviance = family.moments(self.link, y, reached)
        else:
            assert isinstance(family, SpreadFamily)
            variance = self.response_variance(block, mu)
            deviance = family.scaled_deviance(y, mu, self.spread(block))
        squares = (y - mu) ** 2 / variance if kind == "pearson" else np.abs(deviance)
        if weights is not None:
            squares = np.where(weights > 0, squares * weights, 0.0)
        return np.asarray(np.where(y == mu, 0.0, np.copysign(np.sqrt(squares), y - mu)))

    def _quantile_residual(self, block: Block, y: Array, mu: Array, seed: int) -> Array:
        """The normal quantile of where the response lies in its fitted distribution."""
        family = self.family
        spread = self.density_dispersion if self.working_spread is None else self.spread(block)
        if takes_trials(family):
            trials = trials_of(block, self.optimum.problem.survey.binary)[0]
            y, spread = np.rint(y * trials), 1 / np.asarray(trials)
        elif block.weights is not None and getattr(family, "precision_weights", True):
            spread = spread / block.weights
        tails = family.tails(y, mu, spread)
        if tails is None:
            raise StatregError(
                f"The {family.name} family gives no distribution here, so there are no quantile "
                "residuals. Use type='deviance'."
            )
        below, above = tails
        if family.discrete or family.closed:
            lowest, before = y == family.support[0], tails
            if family.discrete:
                before = family.tails(y - 1 + lowest, mu, spread) or tails
            # A stream of its own, lest the responses were simulated from the same seed.
            stream = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(1996,)))
            share = np.random.Generator(stream.advance(block.rows.start)).random(block.n)
            below = share * below + (1 - share) * np.where(lowest, 0.0, before[0])
            above = share * above + (1 - share) * np.where(lowest, 1.0, before[1])
        return np.asarray(np.where(below < above, special.ndtri(below), -special.ndtri(above)))

    @public
    def residuals(self, type: str = "deviance", *, seed: int = 0) -> "pd.Series[float]":
        """Residuals of `type` "deviance", "pearson", "working", "response" or "quantile".

        Quantile residuals are normal if the model is right. For counts they are random, by `seed`.
        """
        check_choice("type", type, _RESIDUALS)
        check_count("seed", seed, 0)
        found: pd.Series[float] = self.rows.with_weightless().per_row(
            lambda block: self.residual(block, type, seed), "residuals"
        )
        return found
