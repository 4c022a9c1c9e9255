"""Families for counts and for successes out of trials."""

import math
from typing import Any

import numpy as np
from scipy import special

from statreg.families.base import Family, Joint, SpreadFamily, divergence
from statreg.families.links import Link
from statreg.numerics.arrays import Array
from statreg.numerics.stirling import LOG_TWO_PI, by_count, stirling

_ABOVE_MINUS_ONE = -1 + 2.0**-53


def poisson_peak(counts: Array) -> Array:
    """The Poisson log-probability of each count when that is the mean."""

    def peak(y: Array) -> Array:
        large = -(LOG_TWO_PI + np.log(y) + 1 / (6 * y)) / 2
        small = special.xlogy(y, y) - y - special.gammaln(y + 1)
        return np.asarray(np.where(y < 2000, small, large))

    return by_count(peak, counts)


class QuasiBinomial(Family):
    name, link, support, closed = "quasibinomial", "logit", (0.0, 1.0), True
    canonical: str | None = "logit"

    def variance(self, mu: Any) -> Any:
        return mu * (1 - mu)

    def variance_slope(self, mu: Array) -> Any:
        return 1 - 2 * mu

    def deviance(self, y: Array, mu: Any) -> Array:
        return _binomial_deviance(y, mu, 1 - mu)

    def moments(self, link: Link, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        mu, rest = link.shares(eta)
        return mu, mu * rest, _binomial_deviance(y, mu, rest)

    def start(self, y: Array, weights: Any, centre: float) -> Any:
        trials = np.minimum(weights, 50.0)  # Large weights may be frequencies, not trials.
        return (trials * y + 0.5) / (trials + 1)


def _binomial_deviance(y: Array, mu: Any, rest: Any) -> Array:
    half = divergence(y, mu)
    half += divergence(1.0 - y, rest)
    return np.asarray(half + half)


class Binomial(QuasiBinomial):
    """The response is a proportion, and its weight the number of trials."""

    name, dispersion, discrete = "binomial", 1.0, True

    def saturated(self, y: Array, weights: Any, dispersion: float) -> Array:
        trials = np.full(len(y), weights)
        found = poisson_peak(trials * y) + poisson_peak(trials * (1 - y)) - poisson_peak(trials)
        return np.asarray(found)

    def tails(self, y: Array, mu: Array, dispersion: Any) -> tuple[Array, Array]:
        """`y` counts successes here, and the dispersion is one over the trials."""
        failures = np.rint(1 / dispersion) - y
        above = np.where(failures > 0, special.betainc(y + 1, failures, mu), 0.0)
        return np.where(failures > 0, special.betainc(failures, y + 1, 1 - mu), 1.0), above


class Bernoulli(Binomial):
    """Single trials, whose deviance is that of the one outcome seen."""

    def moments(self, link: Link, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        mu, rest = link.shares(eta)
        seen = y * mu
        seen += (1.0 - y) * rest
        return mu, mu * rest, np.log(seen) * -2.0


class QuasiPoisson(Family):
    name, link, support, closed = "quasipoisson", "log", (0.0, math.inf), True
    canonical: str | None = "log"

    def variance(self, mu: Any) -> Any:
        return mu

    def variance_slope(self, mu: Array) -> Any:
        return 1.0

    def deviance(self, y: Array, mu: Any) -> Array:
        half = divergence(y, mu)
        return np.asarray(half + half)

    def start(self, y: Array, weights: Any, centre: float) -> Any:
        return y + min(centre, 1.0) / 2


class Poisson(QuasiPoisson):
    name, dispersion, discrete = "poisson", 1.0, True

    def saturated(self, y: Array, weights: Any, dispersion: float) -> Array:
        return np.asarray(weights * poisson_peak(y))

    def tails(self, y: Array, mu: Array, dispersion: Any) -> tuple[Array, Array]:
        return special.gammaincc(y + 1, mu), special.gammainc(y + 1, mu)


class NegativeBinomial(Poisson, SpreadFamily):
    """Counts of variance mu + mu^2/theta. An infinite theta gives the Poisson distribution."""

    name, spread_name = "negative_binomial", "theta"

    def __init__(self, theta: float = math.inf) -> None:
        self.theta = theta
        self.canonical = "log" if math.isinf(theta) else None

    def variance(self, mu: Any) -> Any:
        return mu + mu * mu / self.theta

    def variance_slope(self, mu: Array) -> Any:
        return 1 + 2 * mu / self.theta

    def deviance(self, y: Array, mu: Any) -> Array:
        if math.isinf(self.theta):
            return super().deviance(y, mu)
        return 2 * _half_deviance(y, mu, self.theta)

    def saturated(self, y: Array, weights: Any, dispersion: float) -> Array:
        if math.isinf(self.theta):
            return super().saturated(y, weights, dispersion)
        return np.asarray(weights * _peak(y, self.theta)[0])

    def tails(self, y: Array, mu: Array, dispersion: Any) -> tuple[Array, Array]:
        if math.isinf(self.theta):
            return super().tails(y, mu, dispersion)
        theta, total = self.theta, mu + self.theta
        below = special.betainc(theta, y + 1, theta / total)
        return below, special.betainc(y + 1, theta, mu / total)

    def joint(self, y: Array, mu: Array, log_spread: Any, observed: bool) -> Joint:
        theta = np.exp(log_spread)
        peak, first, second = _peak(y, theta)
        total = mu + theta
        gap = (y - mu) / total
        loglik, mean_score = peak - _half_deviance(y, mu, theta), theta * gap / mu
        score = theta * (first + _log_ratio(y, mu, theta) - gap)
        expected = theta / (mu * total)
        if not observed:
            return Joint(loglik, mean_score, score, expected, 0.0, score * score)
        information = expected + mean_score * (1 / mu + 1 / total)
        own = -theta * theta * (second + gap * gap / (y + theta)) - score
        return Joint(loglik, mean_score, score, information, -theta * gap / total, own)

    def spread_moments(self, y: Array, mu: Array) -> tuple[Any, Any]:
        return mu * mu, (y - mu) ** 2 - y


def _half_deviance(y: Array, mu: Any, theta: float) -> Array:
    own = np.log1p(np.maximum(theta * (y - mu) / (mu * (y + theta)), _ABOVE_MINUS_ONE))
    return np.asarray(y * own - theta * _log_ratio(y, mu, theta))


def _log_ratio(y: Array, mu: Any, theta: float) -> Any:
    """log((y + theta)/(mu + theta)), accurate for the smallest theta and the largest."""
    gap = y - mu
    return np.copysign(np.log1p(np.abs(gap) / (np.minimum(y, mu) + theta)), gap)


def _peak(counts: Array, theta: float) -> Array:
    """The log-probability of each count when that is the mean, and two derivatives in theta."""

    def peak(y: Array) -> Array:
        total = y + theta
        found = stirling(total) - stirling(theta)
        found[0] += poisson_peak(y) - np.log1p(y / theta) / 2
        found[1] += y / (2 * theta * total)
        found[2] -= y * (total + theta) / (2 * (theta * total) ** 2)
        return np.asarray(found)

    return by_count(peak, counts)
