"""The normal, gamma and inverse Gaussian families."""

import math
from typing import Any

import numpy as np
from scipy import special

from statreg.families.base import Family, Joint, SpreadFamily
from statreg.numerics.arrays import Array
from statreg.numerics.stirling import LOG_TWO_PI, stirling


class Gaussian(SpreadFamily):
    name, link, canonical = "gaussian", "identity", "identity"
    spread_name, precision_weights = "variance", True

    def variance(self, mu: Any) -> Any:
        return np.ones(np.shape(mu))

    def variance_slope(self, mu: Array) -> Any:
        return 0.0

    def deviance(self, y: Array, mu: Any) -> Array:
        return np.asarray((y - mu) ** 2)

    def saturated(self, y: Array, weights: Any, dispersion: float) -> Array:
        return np.full(len(y), -(LOG_TWO_PI + np.log(dispersion / weights)) / 2)

    def likelihood_dispersion(self, deviance: float, rows: int, weight: float) -> float:
        return deviance / rows

    def tails(self, y: Array, mu: Array, dispersion: Any) -> tuple[Array, Array]:
        scaled = (y - mu) / np.sqrt(dispersion)
        return special.ndtr(scaled), special.ndtr(-scaled)

    def joint(self, y: Array, mu: Array, log_spread: Any, observed: bool) -> Joint:
        gap = y - mu
        return normal_like(0.0, gap * gap, gap, np.ones(len(y)), log_spread, observed)

    def spread_moments(self, y: Array, mu: Array) -> tuple[Any, Any]:
        return self.deviance(y, mu), 1.0


def normal_like(
    constant: Any,
    deviance: Array,
    score: Array,
    information: Array,
    log_spread: Any,
    observed: bool,
) -> Joint:
    """For a log-density of constant - (log(2 pi s) + deviance/s)/2, given derivatives at s = 1."""
    precision = np.exp(-log_spread)
    half, score = deviance * (precision / 2), score * precision
    loglik = constant - (LOG_TWO_PI + log_spread) / 2 - half
    cross, own = (score, half) if observed else (0.0, 0.5)
    return Joint(loglik, score, half - 0.5, information * precision, cross, own)


class Gamma(Family):
    name, link, support = "gamma", "inverse", (0.0, math.inf)

    def variance(self, mu: Any) -> Any:
        return mu * mu

    def variance_slope(self, mu: Array) -> Any:
        return 2 * mu

    def deviance(self, y: Array, mu: Any) -> Array:
        ratio = y / mu
        return np.asarray(2 * (ratio - 1 - np.log(ratio)))

    def saturated(self, y: Array, weights: Any, dispersion: float) -> Array:
        peak = -(LOG_TWO_PI + np.log(dispersion)) / 2 - stirling(1 / dispersion)[0]
        return np.asarray(weights * (peak - np.log(y)))

    def tails(self, y: Array, mu: Array, dispersion: Any) -> tuple[Array, Array]:
        shape, scaled = 1 / dispersion, y / (mu * dispersion)
        return special.gammainc(shape, scaled), special.gammaincc(shape, scaled)


class InverseGaussian(Family):
    name, link, support = "inverse_gaussian", "1/mu^2", (0.0, math.inf)

    def variance(self, mu: Any) -> Any:
        return mu * mu * mu

    def variance_slope(self, mu: Array) -> Any:
        return 3 * mu * mu

    def deviance(self, y: Array, mu: Any) -> Array:
        return np.asarray((y / mu - 1) ** 2 / y)

    def saturated(self, y: Array, weights: Any, dispersion: float) -> Array:
        return np.asarray(weights * (LOG_TWO_PI + np.log(dispersion) + 3 * np.log(y)) / -2)

    def tails(self, y: Array, mu: Array, dispersion: Any) -> tuple[Array, Array]:
        return passage_tails(y, mu, dispersion, 1.0)


def passage_tails(y: Array, mu: Array, dispersion: Any, share: Any) -> tuple[Array, Array]:
    """The inverse Gaussian's tails if `share` is 1, and its length-biased form's if it is -1."""
    scale = 1 / np.sqrt(dispersion * y)
    near, far = scale * (y / mu - 1), scale * (y / mu + 1)
    reflected = share * np.exp(-near * near / 2) * special.erfcx(far / math.sqrt(2)) / 2
    return special.ndtr(near) + reflected, special.ndtr(-near) - reflected
