"""What is done differently for many levels, against plain dense algebra and general solvers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.optimize import linprog

import statreg as sr
from statreg.inference.estimates import Estimates
from statreg.numerics.distances import pair_distances
from statreg.numerics.studentized_range import tukey_p


def layout(levels, each):
    random, rows = np.random.default_rng(levels), levels * each
    data = pd.DataFrame(random.normal(size=(rows, 2)), columns=["x", "z"])
    classes = random.integers(3, size=rows)
    classes[: 3 * levels] = np.arange(3).repeat(levels)
    return data.assign(
        g=pd.Categorical(np.arange(rows) % levels),
        y=random.poisson(np.exp(1 + data.x / 5)),
        kind=np.array(list("abc"))[classes],
    )


@pytest.mark.parametrize("tau", [0.5, 0.3713])
def test_tied_counts_reach_the_least_loss(tau):
    data = layout(200, 10)
    fit = sr.rq("y ~ x + z + g", data, tau=tau)
    x = sparse.csr_array(fit.model_matrix().to_numpy())
    dual = linprog(-data.y, A_eq=x.T, b_eq=np.zeros(x.shape[1]), bounds=(tau - 1, tau))
    assert_allclose(fit.deviance(), -dual.fun, rtol=1e-9)


@pytest.mark.parametrize("last", [2, 3])
def test_one_level_among_many_decides_whether_tied_medians_are_unique(last):
    y = np.tile([0, 1, 2, 2, 4, 5], (200, 1))
    y[77, 3] = last
    data = pd.DataFrame({"y": y.ravel(), "g": pd.Categorical(np.arange(200).repeat(6))})
    fit = sr.rq("y ~ g", data)
    assert_allclose(fit.fitted(), 2)
    assert fit.summary().unique == (last == 2)


@pytest.mark.parametrize("quadratic", [False, "rank1"])
def test_errors_of_probabilities_are_those_of_the_delta_method(quadratic):
    data = layout(40, 30)
    fit = sr.multinom("kind ~ x + g + z", data, quadratic=quadratic)
    x, coef = fit.model_matrix().to_numpy(), fit.coef().to_numpy()

    def shares(flat):
        own = flat.reshape(coef.shape)
        scores = x @ own[:, : x.shape[1]].T
        if quadratic:
            scores += fit.signs.to_numpy() * (data[["x", "z"]].to_numpy() @ own[:, -2:].T) ** 2
        odds = np.column_stack([np.ones(len(x)), np.exp(scores)])
        return odds / odds.sum(axis=1, keepdims=True)

    slopes = np.array(
        [shares(coef.ravel() + 1e-20j * one).imag * 1e20 for one in np.eye(coef.size)]
    )
    variances = np.sum(slopes * np.tensordot(fit.vcov().to_numpy(), slopes, 1), axis=0)
    assert_allclose(fit.predict(data, se_fit=True)["se_fit"], np.sqrt(variances), rtol=1e-8)


def test_distances_keep_their_digits_in_tight_clusters():
    random = np.random.default_rng(0)
    points = random.normal(size=(60, 9)) + 1e9 * random.normal(size=(3, 9)).repeat(20, axis=0)
    points[1], points[2, 4] = points[0], np.nan
    first, second = np.triu_indices(60, 1)
    expected = np.linalg.norm(points[first] - points[second], axis=1)
    for unit in (1.0, 2.0**-600, 2.0**600):
        assert_allclose(pair_distances(points * unit, first, second), expected * unit, rtol=1e-12)


@pytest.mark.parametrize(("count", "df"), [(3, 1), (150, 4), (150, 300), (2000, 1e4), (2000, 1e7)])
def test_many_tukey_p_values_are_those_of_a_few(count, df):
    statistics = np.append(np.linspace(0, 8, 20_000), np.geomspace(8, 1e4, 5000))
    found = tukey_p(statistics, count, df)
    assert_allclose(found[::37], tukey_p(statistics[::37], count, df), rtol=1e-9, atol=1e-300)
    if df < 1e4:
        expected = stats.studentized_range.sf(statistics[10_000] * np.sqrt(2), count, df)
        assert_allclose(found[10_000], expected, rtol=1e-7)


def test_sparse_combinations_of_many_coefficients():
    random, size = np.random.default_rng(0), 1010
    root, coef = random.normal(size=(size, 2 * size)), random.normal(size=size)
    estimates = Estimates(tuple(map(str, range(size))), coef, root, np.inf)
    steps = np.diff(np.eye(size), axis=0)
    spread, values = np.diff(root, axis=0), np.diff(coef)
    assert_allclose(estimates.combine(steps)[1], np.linalg.norm(spread, axis=1))
    expected = values @ np.linalg.solve(spread @ spread.T, values)
    assert_allclose(estimates.wald(steps).statistic, expected)


def test_a_plot_of_many_means_has_every_one_and_no_letters():
    pytest.importorskip("matplotlib")
    data = layout(120, 3)
    ax = sr.lm("x ~ g", data).plot("means", specs="~ g").figure.axes[0]
    assert_allclose(ax.lines[0].get_ydata(), data.groupby("g", observed=True).x.mean())
    assert not ax.texts and "letters()" in ax.get_title()


def test_numbered_columns_of_a_hypothesis_must_be_in_sequence():
    fit = sr.lm("y ~ x + z", layout(10, 5))
    matrix = pd.DataFrame([[0, 1, 0]])
    for given in (matrix, matrix.set_axis([1, 2, 3], axis=1)):
        assert_allclose(fit.linear_hypothesis(given).p_value, fit.tidy().p_value[1])
    with pytest.raises(sr.StatregError, match="not in sequence"):
        fit.linear_hypothesis(matrix[[1, 0, 2]])
