"""Links: how a mean relates to its linear predictor."""

import abc
import math
from typing import Any

import numpy as np
from scipy import special

from statreg.numerics.arrays import Array


class Link(abc.ABC):
    """A monotone function of the mean. To write one, give `name`, `link`, `inverse` and `slope`.

    `means` is the open interval of the means that it can give.

    >>> class LogLog(sr.Link):
    ...     name, means = "loglog", (0, 1)
    ...     def link(self, mu): return -np.log(-np.log(mu))
    ...     def inverse(self, eta): return np.exp(-np.exp(-eta))
    ...     def slope(self, eta): return np.exp(-eta - np.exp(-eta))
    >>> fit = sr.glm("am ~ wt", sr.dataset("mtcars"), family="binomial", link=LogLog())
    >>> fit.coef().round(2).tolist()
    [8.22, -2.56]
    """

    name: str = "custom"
    means: tuple[float, float] = (-math.inf, math.inf)
    # Beyond these predictors the mean or its slope underflows, and nothing more changes.
    reach: tuple[float, float] | None = None

    @abc.abstractmethod
    def link(self, mu: Any) -> Any:
        """The predictor for a mean."""

    @abc.abstractmethod
    def inverse(self, eta: Any) -> Any:
        """The mean for a predictor."""

    @abc.abstractmethod
    def slope(self, eta: Any) -> Any:
        """The derivative of the mean."""

    def bend(self, eta: Array) -> Any:
        """The derivative of the logarithm of the slope."""
        step = 1e-5 * np.maximum(np.abs(eta), 1e-3)
        change = np.log(self.slope(eta + step) / self.slope(eta - step)) / (2 * step)
        return np.where(np.isfinite(change), change, 0.0)

    def shares(self, eta: Array) -> tuple[Array, Array]:
        """A probability and its complement, neither of them rounded to zero."""
        mu = self.inverse(eta)
        return np.maximum(mu, 1e-300), np.maximum(1 - mu, 1e-16)

    def within_reach(self, eta: Array) -> Array:
        if self.reach is None:
            return eta
        held: Array = np.minimum(np.maximum(eta, self.reach[0]), self.reach[1])
        return held

    def __repr__(self) -> str:
        return f"<{self.name} link>"


class Identity(Link):
    name = "identity"

    def link(self, mu: Any) -> Any:
        return mu

    def inverse(self, eta: Any) -> Any:
        return eta

    def slope(self, eta: Any) -> Any:
        return np.ones(np.shape(eta))

    def bend(self, eta: Array) -> Any:
        return 0.0


class Log(Link):
    name, means, reach = "log", (0.0, math.inf), (-230.0, math.inf)

    def link(self, mu: Any) -> Any:
        return np.log(mu)

    def inverse(self, eta: Any) -> Any:
        return np.exp(eta)

    def slope(self, eta: Any) -> Any:
        return np.exp(eta)

    def bend(self, eta: Array) -> Any:
        return 1.0

    def shares(self, eta: Array) -> tuple[Array, Array]:
        return np.exp(eta), -np.expm1(eta)


class Power(Link):
    """The mean to a power other than 0 and 1."""

    def __init__(self, name: str, power: float) -> None:
        self.name, self.power = name, power
        self.means = Link.means if power == -1 else (0.0, math.inf)

    def link(self, mu: Any) -> Any:
        return np.power(mu, self.power)

    def inverse(self, eta: Any) -> Any:
        return np.power(eta, 1 / self.power)

    def slope(self, eta: Any) -> Any:
        return np.power(eta, 1 / self.power - 1) / self.power

    def bend(self, eta: Array) -> Any:
        return (1 / self.power - 1) / eta


class Logit(Link):
    name, means, reach = "logit", (0.0, 1.0), (-600.0, 600.0)

    def link(self, mu: Any) -> Any:
        return special.logit(mu)

    def inverse(self, eta: Any) -> Any:
        return special.expit(eta)

    def slope(self, eta: Any) -> Any:
        odds = np.exp(-np.abs(eta))
        return odds / (1 + odds) ** 2

    def bend(self, eta: Array) -> Any:
        return -np.tanh(eta / 2)

    def shares(self, eta: Array) -> tuple[Array, Array]:
        odds = np.exp(eta)
        rest = np.reciprocal(odds + 1.0)
        return odds * rest, rest


class Probit(Link):
    name, means, reach = "probit", (0.0, 1.0), (-35.0, 35.0)

    def link(self, mu: Any) -> Any:
        return special.ndtri(mu)

    def inverse(self, eta: Any) -> Any:
        return special.ndtr(eta)

    def slope(self, eta: Any) -> Any:
        return np.exp(-0.5 * eta * eta) / math.sqrt(2 * math.pi)

    def bend(self, eta: Array) -> Any:
        return -eta

    def shares(self, eta: Array) -> tuple[Array, Array]:
        return special.ndtr(eta), special.ndtr(-eta)


class Cloglog(Link):
    name, means, reach = "cloglog", (0.0, 1.0), (-600.0, 6.4)

    def link(self, mu: Any) -> Any:
        return np.log(-np.log1p(-mu))

    def inverse(self, eta: Any) -> Any:
        return -np.expm1(-np.exp(eta))

    def slope(self, eta: Any) -> Any:
        eta = np.minimum(eta, 700.0)
        return np.exp(eta - np.exp(eta))

    def bend(self, eta: Array) -> Any:
        return -np.expm1(eta)

    def shares(self, eta: Array) -> tuple[Array, Array]:
        hazard = -np.exp(eta)
        return -np.expm1(hazard), np.exp(hazard)


class Cauchit(Link):
    name, means, reach = "cauchit", (0.0, 1.0), (-1e100, 1e100)

    def link(self, mu: Any) -> Any:
        return np.divide(np.sin(np.pi * (mu - 0.5)), np.sin(np.pi * np.minimum(mu, 1 - mu)))

    def inverse(self, eta: Any) -> Any:
        return np.arctan2(1.0, -eta) / np.pi

    def slope(self, eta: Any) -> Any:
        return 1 / (np.pi * (1 + eta * eta))

    def bend(self, eta: Array) -> Any:
        return -2 * eta / (1 + eta * eta)

    def shares(self, eta: Array) -> tuple[Array, Array]:
        return self.inverse(eta), self.inverse(-eta)


LINKS = {
    link.name: link
    for link in (
        Identity(), Log(), Logit(), Probit(), Cloglog(), Cauchit(),
        Power("inverse", -1.0), Power("sqrt", 0.5), Power("1/mu^2", -2.0),
    )
}  # fmt: skip
