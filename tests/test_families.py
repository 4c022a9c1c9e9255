"""Links and distributions, against differences, integrals and other libraries."""

import numpy as np
import pytest
from scipy import integrate, special, stats
from support import close, reference

import statreg as sr
from statreg.families.catalogue import FAMILIES
from statreg.families.counts import NegativeBinomial
from statreg.families.links import LINKS
from statreg.families.tweedie import Tweedie
from statreg.numerics.stirling import stirling

MEANS = np.array([0.03, 0.4, 0.85])


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


def slope(function, at, step=1e-6):
    return (function(at + step) - function(at - step)) / (2 * step)


def test_stirling_remainder():
    x = np.array([1e-9, 0.3, 1.0, 7.9, 8.0, 25.0])
    value = special.gammaln(x) - (x - 0.5) * np.log(x) + x - np.log(2 * np.pi) / 2
    first = special.digamma(x) - np.log(x) + 0.5 / x
    second = special.polygamma(1, x) - 1 / x - 0.5 / x**2
    np.testing.assert_allclose(stirling(x), [value, first, second], rtol=1e-10)
    np.testing.assert_allclose(stirling(x[4:]), np.array([value, first, second])[:, 4:], rtol=1e-10)


@pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)
def test_links(link):
    eta = link.link(MEANS)
    close(link.inverse(eta), MEANS, 1e-13)
    close(link.shares(eta), [MEANS, 1 - MEANS], 1e-13)
    close(link.slope(eta), slope(link.inverse, eta), 1e-6)
    close(link.bend(eta) + 0 * eta, sr.Link.bend(link, eta), 1e-6)


@pytest.mark.parametrize(
    "family",
    [*FAMILIES.values(), NegativeBinomial(2.5), Tweedie(1), Tweedie(2), Tweedie(3.5)],
    ids=repr,
)
@pytest.mark.parametrize("name", ["logit", "log", "cauchit", "inverse"])
def test_scores_and_information_are_the_derivatives_of_the_deviance(family, name):
    link, y = LINKS[name], np.array([0.2, 0.1, 0.7])
    eta = link.link(MEANS)
    _, score, information = family.derivatives(link, y, eta, True)
    close(score, slope(lambda at: family.derivatives(link, y, at, True)[0], eta) / -2, 1e-6)
    close(information, -slope(lambda at: family.derivatives(link, y, at, True)[1], eta), 1e-6)


@pytest.mark.parametrize("name", ["gaussian", "beta", "simplex", "negative_binomial"])
def test_joint_derivatives(name):
    y = np.array([0.0, 3, 40] if name == "negative_binomial" else [0.2, 0.1, 0.7])

    def rows(mu=MEANS, spread=1.2):
        return np.array(np.broadcast_arrays(*FAMILIES[name].joint(y, mu, spread, True)))

    by_mean, by_spread = slope(rows, MEANS, 1e-7), slope(lambda at: rows(spread=at), 1.2)
    expected = [by_mean[0], by_spread[0], -by_mean[1], -by_mean[2], -by_spread[2]]
    np.testing.assert_allclose(rows()[1:], expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["beta", "simplex"])
@pytest.mark.parametrize(("mu", "spread"), [(0.3, 6.0), (0.8, 20.0)])
def test_proportions_by_integration(name, mu, spread):
    family = FAMILIES[name]

    def mean_of(function, end=1.0):
        def weighted(y):
            rows = family.joint(np.array([y]), np.array([mu]), np.log(spread), False)
            return (np.exp(rows.loglik) * function(y, rows)).item()

        return integrate.quad(weighted, 0, end)[0]

    close(mean_of(lambda y, _: y), mu, 1e-7)
    close(mean_of(lambda y, _: (y - mu) ** 2), family.response_variance(mu, spread), 1e-7)
    below = mean_of(lambda y, _: 1.0, 0.6)
    close(family.tails(0.6, mu, spread), [below, 1 - below], 1e-7)
    rows = family.joint(np.array([0.5]), np.array([mu]), np.log(spread), False)
    close(mean_of(lambda _, one: one.mean_score**2), rows.mean_information, 1e-6)
    close(mean_of(lambda _, one: one.spread_score**2), rows.spread_information, 1e-6)


def test_tweedie_density_against_mgcv():
    expected = reference("glm_extras")["tweedie density"]
    for (y, power, phi), log in zip(
        np.reshape(expected["grid"], (-1, 3)), expected["log"], strict=True
    ):
        family, y = Tweedie(power), np.array([y])
        found = family.saturated(y, 1.0, phi) - family.deviance(y, y + 0.5) / (2 * phi)
        assert found.item() == pytest.approx(log, rel=1e-8, abs=1e-6)


@pytest.mark.parametrize(("power", "phi"), [(1.2, 2.0), (1.5, 0.003), (1.9, 0.2)])
def test_tweedie_tails_against_the_whole_sum(power, phi):
    y, mu = np.array([0, 2.5, 3.1, 4.0]), np.full(4, 3.0)
    counts, shape = np.arange(1, 4000)[:, None], (2 - power) / (power - 1)
    amounts = stats.gamma(counts * shape, scale=phi * (power - 1) * 3 ** (power - 1))
    chances = stats.poisson(3 ** (2 - power) / (phi * (2 - power))).pmf(counts)
    above = (chances * amounts.sf(y)).sum(axis=0)
    np.testing.assert_allclose(Tweedie(power).tails(y, mu, phi)[1], above, rtol=1e-8)
    close(Tweedie(power).tails(y, mu, phi)[0], 1 - above, 1e-8)


def test_other_tails_against_scipy():
    y, mu = np.array([1.0, 4, 9]), np.array([2.0, 3, 1])
    cases = [
        (FAMILIES["gaussian"], mu, 0.25, stats.norm(mu, 0.5)),
        (FAMILIES["gamma"], mu, 0.25, stats.gamma(4, scale=mu / 4)),
        (FAMILIES["inverse_gaussian"], mu, 0.25, stats.invgauss(mu / 4, scale=4)),
        (FAMILIES["poisson"], mu, 1, stats.poisson(mu)),
        (FAMILIES["binomial"], MEANS, 1 / 9, stats.binom(9, MEANS)),
        (NegativeBinomial(2.5), mu, 1, stats.nbinom(2.5, 2.5 / (2.5 + mu))),
    ]
    for family, means, dispersion, peer in cases:
        np.testing.assert_allclose(
            family.tails(y, means, dispersion), [peer.cdf(y), peer.sf(y)], rtol=1e-9
        )
