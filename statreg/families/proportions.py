"""Families for a continuous response strictly between 0 and 1."""

from typing import Any

import numpy as np
from scipy import special

from statreg.families.base import Joint, SpreadFamily
from statreg.families.continuous import normal_like, passage_tails
from statreg.families.counts import QuasiBinomial
from statreg.numerics.arrays import Array
from statreg.numerics.stirling import LOG_TWO_PI, stirling


class Proportion(QuasiBinomial, SpreadFamily):
    """Its `variance` and `deviance` are the binomial's, which serve only to find a start."""

    closed = False

    def start(self, y: Array, weights: Any, centre: float) -> Any:
        return 0.9 * y + 0.1 * centre


class Beta(Proportion):
    """The spread is a precision, phi: the variance is mu (1 - mu)/(1 + phi)."""

    name, spread_name = "beta", "precision"

    def joint(self, y: Array, mu: Array, log_spread: Any, observed: bool) -> Joint:
        phi, rest, gap = np.exp(log_spread), 1 - mu, mu - y
        a, b = mu * phi, rest * phi
        of_a, of_b, of_phi = stirling(a), stirling(b), stirling(phi)
        first, second = np.log1p(gap / y), np.log1p(gap / (y - 1))
        distance = a * first + b * second
        loglik = np.log(np.sqrt(a * rest) / (y * (1 - y))) - distance - of_a[0] - of_b[0]
        loglik += of_phi[0] - LOG_TWO_PI / 2
        tilt = 0.5 / a - 0.5 / b
        mean_score = phi * (second - first + tilt - of_a[1] + of_b[1])
        score = (0.5 + phi * of_phi[1]) - distance - a * of_a[1] - b * of_b[1]
        curve_a, curve_b = a * of_a[2], b * of_b[2]
        information = phi * ((1 + 0.5 / a + curve_a) / mu + (1 + 0.5 / b + curve_b) / rest)
        cross = phi * (tilt + curve_a - curve_b)
        own = (0.5 - phi * phi * of_phi[2]) + a * curve_a + b * curve_b
        if observed:
            cross, own = cross - mean_score, own - score
        return Joint(loglik, mean_score, score, information, cross, own)

    def spread_moments(self, y: Array, mu: Array) -> tuple[Any, Any]:
        return y * (1 - y), (y - mu) ** 2

    def scaled_deviance(self, y: Array, mu: Array, spread: Any) -> Any:
        # The density at y peaks near mu = y but not at it, so this can be slightly negative.
        best, found = (self.joint(y, one, np.log(spread), False).loglik for one in (y, mu))
        return 2 * np.abs(best - found)

    def response_variance(self, mu: Array, spread: Any) -> Any:
        return mu * (1 - mu) / (1 + spread)

    def tails(self, y: Array, mu: Array, dispersion: Any) -> tuple[Array, Array]:
        a, b = mu * dispersion, (1 - mu) * dispersion
        return special.betainc(a, b, y), special.betainc(b, a, 1 - y)


class Simplex(Proportion):
    """The distribution of Barndorff-Nielsen and Jørgensen. The spread is its sigma^2."""

    name, spread_name = "simplex", "sigma^2"

    def joint(self, y: Array, mu: Array, log_spread: Any, observed: bool) -> Joint:
        gap, own, width = y - mu, y * (1 - y), mu * (1 - mu)
        # The deviance is scaled^2/own, and `fall` is minus the derivative of `scaled`.
        scaled, tilt = gap / width, 1 - 2 * mu
        fall = (1 + scaled * tilt) / width
        if observed:
            information = (fall * fall + 2 * scaled * (fall * tilt + scaled) / width) / own
        else:
            information = 3 * np.exp(log_spread) / width + width**-3.0
        deviance, score = scaled * scaled / own, scaled * fall / own
        return normal_like(-1.5 * np.log(own), deviance, score, information, log_spread, observed)

    def spread_moments(self, y: Array, mu: Array) -> tuple[Any, Any]:
        return self.scaled_deviance(y, mu, 1.0), 1.0

    def scaled_deviance(self, y: Array, mu: Array, spread: Any) -> Any:
        return ((y - mu) / (mu * (1 - mu))) ** 2 / (y * (1 - y) * spread)

    def response_variance(self, mu: Array, spread: Any) -> Any:
        width = mu * (1 - mu)
        small = spread * width * width
        root = np.sqrt(0.5 / small)
        exact = 1 - np.sqrt(np.pi) * root * special.erfcx(root)
        return width * np.where(small < 1e-5, small * (1 - 3 * small), exact)

    def tails(self, y: Array, mu: Array, dispersion: Any) -> tuple[Array, Array]:
        # The odds are a mixture of an inverse Gaussian and its length-biased form.
        return passage_tails(y / (1 - y), mu / (1 - mu), dispersion * (1 - mu) ** 2, 1 - 2 * mu)
