"""Structured and borrowed curvature, against dense algebra and fits made from scratch."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import statreg as sr
from statreg.analysis.submodels import Submodels
from statreg.analysis.warm_submodels import WarmSubmodels
from statreg.numerics.arrow import Arrow
from statreg.numerics.curvature import exceeds, inverse_of, local_of


def arrow_and_dense(size, others):
    random, levels = np.random.default_rng(size), 7
    places = random.permutation(levels * size + others)
    coded, rest = places[others:].reshape(levels, size), np.sort(places[:others])
    rows = np.zeros((levels, 9, len(places)))
    for own, where in zip(rows, coded, strict=True):
        own[:, [*where, *rest]] = random.normal(size=(9, size + others))
    dense = np.einsum("gri,grj->ij", rows, rows)
    blocks, border = dense[coded[..., None], coded[:, None]], dense[coded[..., None], rest]
    return Arrow(coded, rest, blocks, border, dense[np.ix_(rest, rest)]), dense


@pytest.mark.parametrize(("size", "others"), [(1, 0), (1, 3), (3, 4)])
def test_an_arrow_acts_as_its_dense_matrix(size, others):
    arrow, dense = arrow_and_dense(size, others)
    score, identity = np.arange(len(dense)) - 2.0, np.eye(len(dense))
    local, least = local_of(0.0, score, arrow), np.linalg.eigvalsh(dense)[0]
    root = inverse_of(local.r)
    assert_allclose(arrow @ identity, dense)
    assert_allclose(local.step, np.linalg.solve(dense, score))
    assert_allclose(local.effects @ local.r, score, atol=1e-12)
    assert_allclose(local.r @ root, identity, atol=1e-12)
    assert_allclose(root @ root.T, np.linalg.inv(dense), atol=1e-12)
    assert_allclose(2 * np.log(local.r.diagonal()).sum(), np.linalg.slogdet(dense)[1])
    assert exceeds(arrow, 0.999 * least) and not exceeds(arrow, 1.001 * least)
    kept = np.setdiff1d(np.arange(len(dense)), [*arrow.coded[2], *arrow.others[:1]])
    assert_allclose(arrow.keeping(kept) @ np.eye(len(kept)), dense[np.ix_(kept, kept)])


def simulated(rows, count, levels):
    random = np.random.default_rng(rows)
    x, codes = random.normal(size=(rows, count)), np.arange(rows) % levels
    eta = x @ random.normal(size=count) / count**0.5 + 0.3 * random.normal(size=levels)[codes]
    mean = special.expit(eta)
    data = pd.DataFrame(x + 30 * (np.arange(count) == 1)).add_prefix("x")
    terms = " + ".join(["g", *data.columns])
    return terms, data.assign(
        g=pd.Categorical(codes),
        binomial=random.binomial(1, mean),
        poisson=random.poisson(np.exp(1 + eta / 2)),
        negative_binomial=random.poisson(random.gamma(3, np.exp(eta / 2))),
        gamma=random.gamma(3, np.exp(eta)),
        beta=random.beta(30 * mean, 30 * (1 - mean)),
        multinom=pd.Categorical(np.digitize(eta + random.logistic(size=rows), [-0.7, 0.7])),
    )


def fitted(kind, terms, data):
    if kind == "multinom":
        return sr.multinom(f"{kind} ~ {terms}", data)
    return sr.glm(f"{kind} ~ {terms}", data, family=kind, link="log" if kind == "gamma" else None)


SHAPES = [(700, 26, 3), (6000, 2, 110)]
KINDS = ["binomial", "poisson", "negative_binomial", "gamma", "beta", "multinom"]


@pytest.mark.parametrize("kind", KINDS)
def test_many_levels_give_what_their_columns_written_out_do(kind):
    terms, data = simulated(*SHAPES[1])
    dummies = pd.get_dummies(data.g, dtype=float).iloc[:, 1:].add_prefix("d")
    coded = fitted(kind, terms, data)
    plain = fitted(kind, " + ".join([*dummies, "x0", "x1"]), data.join(dummies))
    assert_allclose(coded.coef(), plain.coef(), rtol=1e-7, atol=1e-9)
    assert_allclose(coded.vcov(), plain.vcov(), rtol=1e-6, atol=1e-10)
    if kind != "multinom":
        assert_allclose(coded.hatvalues(), plain.hatvalues(), rtol=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("afresh", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_a_submodel_reached_from_its_neighbour_is_the_one_refitted(kind, afresh, shape):
    fit = fitted(kind, *simulated(*shape))
    warm, cold = (models(fit, fit.rows, None, afresh) for models in (WarmSubmodels, Submodels))
    every = warm.everything
    for places in (every[1:], every[:-1], every[:-2], every[:1], ()):
        assert_allclose(warm.measure(places)[:4], cold.measure(places)[:4], rtol=1e-11)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", ["binomial", "poisson", "gamma"])
def test_holding_a_wide_fits_coefficient_at_a_limit_costs_the_critical_deviance(kind, shape):
    terms, data = simulated(*shape)
    fit = fitted(kind, terms, data)
    limits = fit.confint()
    for name, fewer in (("x1", terms.replace(" + x1", "", 1)), ("(Intercept)", None)):
        for limit in limits.loc[name]:
            if fewer:
                held = fitted(kind, f"{fewer} + offset(o)", data.assign(o=limit * data.x1))
            else:
                x = fit.model_matrix().iloc[:, 1:].set_axis(range(len(limits) - 1), axis=1)
                x = x.add_prefix("c")
                formula = " + ".join(["0", *x, "offset(o)"])
                held = fitted(kind, formula, x.join(data[kind]).assign(o=limit))
            rise = (held.deviance() - fit.deviance()) / fit.dispersion
            assert_allclose(rise, stats.chi2.ppf(0.95, 1), rtol=1e-6)


CAUCHIT = {
    "y": [0.2964, 0.4989, 0.2628, 0.3528, 0.9208, 0.9976, 0.9906, 1 - 1e-9, 1 - 1e-9, 0.3829],
    "x": [0.4276, 0.133, 1.161, 1.029, 0.7076, 1.471, 0.777, 3.065, 2.955, 0.7469],
    "z": [0.9513, 0.2944, 0.06128, 0.1844, 0.392, 0.00661, 0.1151, 0.05586, 0.3249, 0.8331],
    "g": list("abcbacaaab"),
}  # fmt: skip


def test_a_small_cauchit_fit_reaches_the_highest_of_its_maxima():
    data = pd.DataFrame(CAUCHIT)
    fit = sr.glm("y ~ x + z + g", data, family="beta", link="cauchit")
    x = fit.model_matrix().to_numpy()

    def loss(point):
        mean, precision = stats.cauchy.cdf(x @ point[:-1]), np.exp(point[-1])
        a, b = mean * precision, (1 - mean) * precision
        logs = (a - 1) * np.log(data.y.to_numpy()) + (b - 1) * np.log1p(-data.y.to_numpy())
        return np.sum(special.betaln(a, b) - logs)

    starts = np.random.default_rng(0).normal(size=(12, 6)) * [3, 3, 3, 3, 3, 0.5] + 3 * np.eye(6)[5]
    with np.errstate(all="ignore"):
        peaks = [-optimize.minimize(loss, start).fun for start in starts]
    assert_allclose(fit.loglik(), np.nanmax(peaks), atol=1e-5)
