"""The verbs that follow from a maximised likelihood."""

import abc
import math
from typing import NamedTuple

import numpy as np

from statreg.errors import public
from statreg.fit.base import Fit
from statreg.numerics.arrays import Array


class Maximum(NamedTuple):
    """A log-likelihood, and the number of parameters spent on it, sigma included."""

    value: float
    parameters: float


class Likelihood(Fit):
    """A fit with a `likelihood`."""

    @property
    @abc.abstractmethod
    def likelihood(self) -> Maximum: ...

    @public
    def loglik(self) -> float:
        """The log-likelihood at the estimate."""
        return self.likelihood.value

    @public
    def aic(self) -> float:
        """Akaike's criterion. Sigma counts as a parameter."""
        return self.likelihood_figures()["aic"]

    @public
    def bic(self) -> float:
        """Schwarz's Bayesian criterion."""
        return self.likelihood_figures()["bic"]

    def likelihood_figures(self) -> dict[str, float]:
        value, parameters = self.likelihood
        bic = math.log(self.nobs()) * parameters - 2 * value
        return {"loglik": value, "aic": 2 * parameters - 2 * value, "bic": bic}


def log_sum(weights: Array | None) -> float:
    """The sum of the weights' logarithms, which is 0 if there are none."""
    return 0.0 if weights is None else float(np.log(weights).sum())


def normal_loglik(rss: float, n: int, log_weights: float = 0.0) -> float:
    """The normal log-likelihood at sigma^2 = RSS/n, given the sum of the weights' logarithms."""
    if rss == 0:
        return math.inf
    return (log_weights - n * (math.log(2 * math.pi * rss / n) + 1)) / 2
