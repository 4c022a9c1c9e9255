"""What a family of distributions must offer, and what follows from that."""

import abc
import math
from typing import Any, NamedTuple

import numpy as np

from statreg.families.links import Link
from statreg.numerics.arrays import Array


class Family(abc.ABC):
    """A distribution for the response. To write one, give `name`, `variance` and `deviance`.

    `link` names the default link. `support` is the range of the response, which may equal its
    ends if `closed`. `dispersion` is None where it is estimated. With `log_density` the fit has
    a likelihood, and with `tails` quantile residuals.

    >>> class Wedderburn(sr.Family):
    ...     name, link, support = "Wedderburn", "logit", (0, 1)
    ...     def variance(self, mu): return (mu * (1 - mu)) ** 2
    ...     def deviance(self, y, mu):
    ...         odds = np.log(y * (1 - mu) / (mu * (1 - y)))
    ...         return 2 * ((2 * y - 1) * odds + (y - mu) * (1 - 2 * mu) / (mu * (1 - mu)))
    >>> fit = sr.glm("I(sr/100) ~ pop15", sr.dataset("savings"), family=Wedderburn())
    >>> fit.coef().round(3).tolist()
    [-1.36, -0.026]
    """

    name: str = "custom"
    link: str = "identity"
    support: tuple[float, float] = (-math.inf, math.inf)
    closed: bool = False
    dispersion: float | None = None
    # The link, if any, under which the slope of the mean equals the variance.
    canonical: str | None = None
    # Whether the response counts events, so that the value below y is y - 1.
    discrete: bool = False

    @abc.abstractmethod
    def variance(self, mu: Any) -> Any:
        """The variance at unit weight and dispersion."""

    @abc.abstractmethod
    def deviance(self, y: Array, mu: Any) -> Array:
        """Each row's deviance at unit weight."""

    def log_density(self, y: Array, mu: Array, dispersion: float) -> Array | None:
        """The logarithm of the density; None if the family has no likelihood."""
        return None

    def tails(self, y: Array, mu: Array, dispersion: Any) -> tuple[Array, Array] | None:
        """The probabilities of at most y and of more; None if the family does not say."""
        return None

    def start(self, y: Array, weights: Any, centre: float) -> Any:
        """Means to start from, near the responses but off the ends of the support."""
        return (y + centre) / 2 if self.closed else y

    def admits(self, y: Any) -> Any:
        low, high = self.support
        return (y >= low) & (y <= high) if self.closed else (y > low) & (y < high)

    def variance_slope(self, mu: Array) -> Any:
        step = 1e-6 * np.minimum(np.abs(mu) + 1e-100, self.support[1] - mu)
        return (self.variance(mu + step) - self.variance(mu - step)) / (2 * step)

    def saturated(self, y: Array, weights: Any, dispersion: float) -> Array | None:
        """Each row's log-likelihood if its mean were its response."""
        density = self.log_density(y, y, dispersion)
        return None if density is None else density * weights

    def likelihood_dispersion(self, deviance: float, rows: int, weight: float) -> float:
        """The dispersion at which the likelihood is taken, as R takes it."""
        return self.dispersion or deviance / weight

    def moments(self, link: Link, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        """The mean, the variance and the deviance."""
        mu = link.inverse(eta)
        return mu, self.variance(mu), self.deviance(y, mu)

    def derivatives(
        self, link: Link, y: Array, eta: Array, observed: bool
    ) -> tuple[Array, Array, Array]:
        """The deviance, and the score and the observed or expected information about `eta`."""
        eta = link.within_reach(eta)
        mu, variance, deviance = self.moments(link, y, eta)
        if link.name == self.canonical:
            return deviance, y - mu, variance
        slope = link.slope(eta)
        ratio = slope / np.maximum(variance, 1e-300)
        score, information = (y - mu) * ratio, slope * ratio
        if observed:
            information -= score * (link.bend(eta) - ratio * self.variance_slope(mu))
        return deviance, score, information

    def __repr__(self) -> str:
        return f"<{self.name} family>"


class Joint(NamedTuple):
    """Rows' log-likelihoods, with the scores and information of the mean and the log spread."""

    loglik: Array
    mean_score: Array
    spread_score: Array
    mean_information: Array
    cross_information: Any
    spread_information: Any


class SpreadFamily(Family):
    """A family with a second parameter, its spread, that can be fitted along with the mean."""

    spread_name: str
    # Whether a weight divides the variance. If not, it counts the row that many times.
    precision_weights = False

    @abc.abstractmethod
    def joint(self, y: Array, mu: Array, log_spread: Any, observed: bool) -> Joint: ...

    @abc.abstractmethod
    def spread_moments(self, y: Array, mu: Array) -> tuple[Any, Any]:
        """Two terms whose sums have a first guess at the spread as their ratio."""

    def scaled_deviance(self, y: Array, mu: Array, spread: Any) -> Any:
        """Twice what each row's log-likelihood falls short of that at mu = y."""
        return self.deviance(y, mu) / spread

    def response_variance(self, mu: Array, spread: Any) -> Any:
        return self.variance(mu) * spread


def divergence(y: Any, mu: Any) -> Array:
    """y log(y/mu) - (y - mu), with an error that shrinks with y - mu, and 0 log 0 = 0."""
    ratio = y / mu
    found: Array = np.log(ratio + 1e-300)
    found *= ratio
    ratio -= 1.0
    found -= ratio
    found *= mu
    return found
