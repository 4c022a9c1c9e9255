"""Wide terms stay unexpanded, and give what plain algebra on the expanded matrix gives."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse

import statreg as sr
from statreg.numerics import arrays
from statreg.numerics.arrays import norms
from statreg.numerics.bordered import Bordered


def panel(n=6000, firms=150, years=25):
    random = np.random.default_rng(2)
    g, h = random.integers(firms, size=n), random.integers(years, size=n)
    x, z = random.normal(size=(2, n))
    signal = x / 2 + np.sin(g) / 2 + np.cos(h) / 2
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "far": 2000 + z,
            "size": np.sqrt(g),
            "g": pd.Categorical(g),
            "h": pd.Categorical(h),
            "k": pd.Categorical(random.integers(3, size=n)),
            "w": random.uniform(0.5, 2, n),
            "y": signal + random.normal(size=n),
            "count": random.poisson(np.exp(1 + signal)),
        }
    )


FORMULAS = [
    "g",
    "0 + g + x",
    "x + g + far",
    "x + h + g + z",
    "g + h * x",
    "h * far",
    "0 + h:x + h:z",
    "h * k + x:h:k + g",
    "C(h, base = 3) * scale(x) + g",
    "x + far + I(far^2) + g",
]


@pytest.mark.parametrize("terms", FORMULAS)
@pytest.mark.parametrize("weights", [None, "w"])
def test_least_squares_equals_a_dense_qr(terms, weights):
    data = panel()
    fit = sr.lm(f"y ~ {terms}", data, weights=weights)
    roots = np.sqrt(data.w.to_numpy()) if weights else np.ones(len(data))
    x = sr.model_matrix(f"~ {terms}", data).to_numpy() * roots[:, None]
    q, r = np.linalg.qr(x)
    inverse, effects = np.linalg.inv(r), q.T @ (data.y * roots)
    residuals = data.y * roots - q @ effects
    errors = np.linalg.norm(inverse, axis=1) * fit.sigma()
    tolerance = 1e-6 if "far^2" in terms else 1e-9  # The dense QR's own accuracy.
    assert_allclose(fit.deviance(), residuals @ residuals, rtol=tolerance)
    assert_allclose((fit.coef() - inverse @ effects) / errors, 0, atol=tolerance)
    assert_allclose(fit.tidy().std_error, errors, rtol=tolerance)
    assert_allclose(fit.hatvalues(), (q * q).sum(axis=1), rtol=tolerance)


@pytest.mark.parametrize("terms", ["x + h + g + z", "h * x + g"])
def test_sandwiches_equal_their_definitions(terms):
    data = panel()
    fit = sr.lm(f"y ~ {terms}", data)
    x = sr.model_matrix(f"~ {terms}", data).to_numpy()
    pulls = np.linalg.pinv(x).T
    scores = pulls * fit.residuals().to_numpy()[:, None]
    inflated = scores / (1 - (pulls * x).sum(axis=1, keepdims=True))
    assert_allclose(fit.vcov("HC3"), inflated.T @ inflated, atol=1e-12)
    for cluster in ("g", "count"):
        sums = pd.DataFrame(scores).groupby(data[cluster], observed=True).sum().to_numpy()
        expected = sums.T @ sums * len(sums) / (len(sums) - 1)
        assert_allclose(fit.vcov("HC0", cluster=cluster), expected, atol=1e-12)


@pytest.mark.parametrize("response", ["y", "count"])
@pytest.mark.parametrize(("n", "tau"), [(900, 0.5), (900, 0.2), (3000, 0.5)])
def test_a_wide_quantile_fit_reaches_the_linear_programmes_minimum(response, n, tau):
    data = panel(n, 110, 5)
    x = sparse.csr_array(sr.model_matrix("~ x + g + h", data).to_numpy())
    dual = optimize.linprog(
        -data[response], A_eq=x.T, b_eq=np.zeros(x.shape[1]), bounds=(tau - 1, tau)
    )
    fit = sr.rq(f"{response} ~ x + g + h", data, tau=tau)
    assert fit.deviance() == pytest.approx(-dual.fun, rel=1e-10)


def test_an_interaction_has_its_columns_in_order():
    data = panel()
    x = sr.model_matrix("~ h * k * x", data)
    assert_allclose(x["h7:k2:x"], (data.h == 7) * (data.k == 2) * data.x)
    assert_allclose(x["h24:k1"], 1.0 * (data.h == 24) * (data.k == 1))
    assert_allclose(x["h1:x"], (data.h == 1) * data.x)


def test_a_column_constant_within_levels_is_aliased():
    data = panel()
    fit = sr.lm("y ~ x + g + size + h", data)
    assert fit.coef().index[fit.coef().isna()].tolist() == ["size"]
    assert_allclose(fit.predict(data), sr.lm("y ~ x + g + h", data).fitted(), atol=1e-10)
    with pytest.warns(sr.StatregWarning):
        assert fit.predict(data.assign(size=-1.0)).isna().all()


@pytest.mark.parametrize("terms", ["x + g * h", "0 + x + h:k + h", "x + g + size + h * z + far"])
def test_redundant_wide_columns_are_skipped_from_the_left(terms):
    data = panel(firms=14, years=36)
    data = data[(data.g.cat.codes + data.h.cat.codes) % 7 + (data.k == 0) * 1 > 0]
    data = data[(data.g.cat.codes * 3 + data.h.cat.codes) % 11 > 0]
    data = data[(data.h != 5) | (data.k == 1)]
    fit = sr.lm(f"y ~ {terms}", data, weights="w")
    roots = np.sqrt(data.w.to_numpy())
    x = sr.model_matrix(f"~ {terms}", data).to_numpy() * roots[:, None]
    basis, kept = np.zeros(x.shape, order="F"), np.zeros(x.shape[1], dtype=bool)
    for place, column in enumerate(x.T):
        earlier, left = basis[:, :place], column
        for _ in range(2):
            left = left - earlier @ (left @ earlier)
        kept[place] = np.linalg.norm(left) > 1e-9 * np.linalg.norm(column)
        basis[:, place] = left / np.linalg.norm(left) if kept[place] else 0
    assert not kept.all()
    assert fit.coef().notna().tolist() == kept.tolist()
    assert_allclose(fit.coef()[kept], np.linalg.pinv(x[:, kept]) @ (data.y * roots), atol=1e-9)
    assert_allclose(fit.hatvalues(), (basis**2).sum(axis=1), rtol=1e-9)
    assert fit.predict(data).notna().all()


def test_a_nearly_redundant_wide_column_is_kept():
    data = panel(years=40).assign(near=lambda d: d.x + 1e-7 * d.z)
    fit = sr.lm("y ~ x + near + g + h", data)
    slope = sr.lm("y ~ x + z + g + h", data).coef()["z"]
    assert fit.coef()["near"] == pytest.approx(1e7 * slope, rel=1e-6)


def test_refinement_beside_a_wide_factor_reaches_the_exact_slope():
    data = panel(600, 20).assign(y=lambda d: 1e6 * d.g.cat.codes + 1e-3 * d.y)
    top = bottom = Fraction()
    for _, rows in data.groupby("g", observed=True):
        x, y = list(map(Fraction, rows.x)), list(map(Fraction, rows.y))
        mean = sum(x) / len(x)
        top += sum((a - mean) * b for a, b in zip(x, y, strict=True))
        bottom += sum((a - mean) ** 2 for a in x)
    assert sr.lm("y ~ x + g", data).coef()["x"] == pytest.approx(float(top / bottom), rel=1e-11)


def test_a_glm_solves_its_equations():
    data, terms = panel(12_000, 450), "x + h + g + z"
    fit = sr.glm(f"count ~ {terms}", data, family="poisson")
    x = sr.model_matrix(f"~ {terms}", data).to_numpy()
    mean = np.exp(x @ fit.coef().to_numpy())
    assert_allclose((data["count"] - mean) @ x, 0, atol=1e-7)
    # The information is that of the last iterate, a step before the estimate.
    assert_allclose(fit.vcov(), np.linalg.inv((x.T * mean) @ x), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("terms", ["x + g + far", "g + h * x", "0 + g + x", "g + size + x"])
def test_a_multinomial_model_solves_its_equations(terms):
    data = panel(firms=40)
    fit = sr.multinom(f"k ~ {terms}", data, weights="w")
    kept = fit.coef().notna().all().to_numpy()
    x = sr.model_matrix(f"~ {terms}", data).to_numpy()[:, kept]
    odds = np.exp(x @ fit.coef().to_numpy()[:, kept].T)
    p, w = (odds / (1 + odds.sum(axis=1, keepdims=True))).T, data.w.to_numpy()
    seen = data.k.to_numpy() == np.array([[1], [2]])
    assert_allclose((w * (seen - p)) @ x / np.abs(x).sum(axis=0), 0, atol=1e-9)
    blocks = [[(x.T * (w * p[i] * ((i == j) - p[j]))) @ x for j in (0, 1)] for i in (0, 1)]
    errors = np.sqrt(np.linalg.inv(np.block(blocks)).diagonal())
    assert_allclose(fit.tidy().std_error.dropna(), errors, rtol=1e-6)


def test_a_second_factor_is_not_expanded():
    data = panel(20_000, 200, 190)
    tracemalloc.start()
    sr.lm("y ~ x + g + h", data).summary()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 16_384 * 190 / 2


@pytest.mark.parametrize(("start", "after"), [(0, 1), (1, 0), (3, 4), (70, 2)])
def test_a_bordered_factor_and_its_inverse(start, after):
    random, count, width = np.random.default_rng(1), 430, start + after
    sizes, border = random.uniform(1, 3, count), random.normal(size=(count, width))
    within = random.normal(size=(width + 5, width))
    dense, diagonal = np.vstack([border, within]), np.eye(count + width + 5, count) * sizes
    rows = np.hstack([dense[:, :start], diagonal, dense[:, start:]])
    expected = np.linalg.cholesky(rows.T @ rows).T
    factor = Bordered(start, sizes, border, within)
    assert_allclose(factor.r, expected, atol=1e-11)
    assert_allclose(factor.inverse(), np.linalg.inv(expected), atol=1e-10)


def test_influence_is_flagged_when_some_coefficients_are_infinite():
    with pytest.warns(sr.StatregWarning):
        fit = sr.glm("am ~ hp + factor(gear)", sr.dataset("mtcars"), family="binomial")
    table = fit.influence_measures()
    assert table.columns[:-5].tolist() == ["dfb_hp"]
    assert table.influential[table.dfb_hp.abs() > 1].all()
    assert table.influential[table.hat > 3 * 2 / 32].all()


def test_long_norms_neither_overflow_nor_underflow():
    sizes = np.array([0, 1e-300, 1e-160, 1, 1e160, 1e300])
    with np.errstate(all="ignore"):
        assert_allclose(norms(np.ones((400, 1)) * sizes, axis=0), 20 * sizes, rtol=1e-13)


@pytest.mark.parametrize("size", [63, 64, 301])
def test_triangles_of_any_size_are_factored_and_inverted(size):
    x = np.random.default_rng(size).normal(size=(2 * size, size))
    gram = x.T @ x
    r = arrays.upper_cholesky(gram)
    inverse = arrays.invert_triangle(r)
    assert not np.tril(r, -1).any() and not np.tril(inverse, -1).any()
    assert np.abs(r.T @ r - gram).max() < 1e-11
    assert np.abs(inverse @ r - np.eye(size)).max() < 1e-13
    assert np.abs(np.abs(arrays.upper_factor(x)) - np.abs(r)).max() < 1e-11
    assert arrays.upper_cholesky(gram - np.eye(size) * gram[0, 0]) is None


@pytest.mark.parametrize("terms", ["x + g + z", "g + x + k", "x + k + g", "g + h + x:k"])
def test_single_terms_beside_a_wide_factor_equal_refits(terms):
    data = panel(1500, 60, 12)

    def rss(formula):
        x = sr.model_matrix(formula, data).to_numpy()
        return np.sum((data.y - x @ np.linalg.lstsq(x, data.y, rcond=None)[0]) ** 2)

    fit = sr.lm(f"y ~ {terms}", data)
    for table, sign in ((fit.drop1(), "-"), (fit.add1("~ . + w + h + k"), "+")):
        labels = table.index[1:]
        assert_allclose(table.RSS[labels], [rss(f"~ {terms} {sign} {one}") for one in labels])


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(("shared", "grouped"), [(45, "a[k]"), (3, "a[g] + c[h]*z"), (45, "a[g]")])
def test_shared_parameters_beside_those_by_group_equal_a_dense_qr(shared, grouped, weights):
    data = panel(1500, 60, 12)
    waves = {f"v{at}": np.sin((at + 1) * np.arange(len(data))) for at in range(shared)}
    data = data.assign(**waves)
    mean = " + ".join([grouped, *(f"b{name}*{name}" for name in waves)])
    fit = sr.nls(f"y ~ nl({mean})", data, weights=weights)
    columns = [pd.get_dummies(data[grouped[2]]), data[list(waves)]]
    if "c[h]" in grouped:
        columns.insert(1, pd.get_dummies(data.h).mul(data.z, axis=0))
    roots = np.sqrt(data.w.to_numpy()) if weights else np.ones(len(data))
    q, r = np.linalg.qr(np.hstack(columns).astype(float) * roots[:, None])
    pull = np.linalg.solve(r, q.T)
    coef, hat = pull @ (data.y * roots), (q * q).sum(axis=1)
    residuals = data.y.to_numpy() * roots - q @ r @ coef
    assert_allclose(fit.coef(), coef, atol=1e-10)
    assert_allclose(fit.hatvalues(), hat, atol=1e-11)
    assert_allclose(fit.dfbeta(), (pull * residuals / (1 - hat)).T, atol=1e-10)
