"""Quantile regression, against quantreg, enumeration and a general linear-programming solver."""

import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from support import close, reference

import statreg as sr

R = reference("rq")
ENGEL = sr.dataset("engel")
TAUS = [0.1, 0.25, 0.5, 0.9]


def check_loss(residuals, tau, weights=1.0):
    return np.sum(weights * residuals * (tau - (residuals < 0)), axis=-1)


@pytest.mark.parametrize("case", [key for key in R if ";" in key])
def test_agrees_with_quantreg(case):
    name, formula, tau, options = case.split(";")
    data, expected = sr.dataset(name), R[case]
    fit = sr.rq(formula, data, tau=float(tau), **json.loads(options))
    assert list(fit.coef().index) == expected["names"]
    close(fit.coef(), expected["coef"])
    close(fit.deviance(), expected["loss"])
    close([fit.loglik(), fit.aic(), fit.bic()], expected["likelihood"])
    close(fit.residuals()[:12], expected["residuals"])
    close(fit.tidy(se="iid").std_error, expected["iid"])
    # quantreg takes 1.5e-8 off each gap between quantiles, whatever the units.
    close(fit.vcov(), expected["vcov"], 1e-4)
    close(fit.tidy().p_value, expected["p"], 1e-3)
    new = data.loc[fit.fitted().index[:5]]
    close(fit.predict(new, interval="confidence", level=0.9), expected["band"], 1e-5)


def test_several_quantiles():
    fit, expected = sr.rq("foodexp ~ income", ENGEL, tau=[0.9, 0.1, 0.5, 0.25, 0.5]), R["several"]
    assert list(fit.coef()) == expected["labels"]
    close(fit.coef(), expected["coef"])
    close(sr.aic(fit), expected["aic"])
    close(fit.predict(ENGEL.head(6)), expected["predict"])
    close(fit.tidy().std_error, expected["std_error"], 1e-7)
    assert fit.tidy().tau.tolist() == np.repeat(TAUS, 2).tolist()
    report = fit.summary()
    close([report.df, 937, report.statistic, report.p_value], expected["equal_slopes"], 1e-5)
    close(fit.fitted() + fit.residuals(), np.repeat(ENGEL.foodexp, 4))
    close(fit.augment()["resid_0.25"], fit.at(0.25).residuals())
    alone = sr.rq("foodexp ~ income", ENGEL, tau=0.9)
    close(fit.at(0.9).vcov(), alone.vcov())
    close(fit.predict(interval="confidence")["tau= 0.90"], alone.predict(interval="confidence"))
    assert str(pickle.loads(pickle.dumps(fit)).summary()) == str(report)
    assert str(pickle.loads(pickle.dumps(report))) == str(report)


def test_bootstrap_errors():
    fit = sr.rq("foodexp ~ income", ENGEL, se="boot", resamples=1500)
    close(fit.tidy().std_error, R["boot"]["std_error"], 0.06)
    first, again, other = (fit.summary(resamples=20, seed=seed).coefficients for seed in (3, 3, 4))
    assert first.equals(again)
    assert not first.equals(other)


def test_bootstrap_keeps_a_rare_level():
    data = ENGEL.assign(g=["rare"] * 2 + ["usual"] * 233)
    errors = sr.rq("foodexp ~ income + g", data, se="boot", resamples=40).tidy().std_error
    assert (errors > 0).all()


@pytest.mark.parametrize("seed", range(60))
def test_tied_data_against_every_vertex(seed):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.integers(0, 4, (12, 4)), columns=["y", "a", "b", "w"])
    tau, weights = random.choice([0.25, 0.5, 0.6]), data.w.to_numpy() % 2 + 1.0
    fit = sr.rq("y ~ a + b", data, tau=tau, weights=weights)
    x, y = fit.model_matrix().to_numpy(), data.y.to_numpy()
    bases = np.array(list(itertools.combinations(range(12), 3)))
    bases = bases[np.abs(np.linalg.det(x[bases])) > 0.5]
    planes = np.linalg.solve(x[bases], y[bases][..., None])[..., 0]
    losses = check_loss(y - planes @ x.T, tau, weights)
    best = planes[losses < losses.min() + 1e-9]
    assert np.abs(best - fit.coef().to_numpy()).max(axis=1).min() < 1e-12
    assert weights @ fit.fitted() < (best @ x.T @ weights).min() + 1e-9
    unique = np.ptp(best, axis=0).max() < 1e-9
    assert fit.summary().unique == unique
    assert ("not unique" in str(fit.summary())) != unique


@pytest.mark.parametrize(
    ("formula", "tau"),
    [
        ("smooth ~ a + b", 0.3),
        ("smooth ~ a * rare", 0.995),
        ("counts ~ round(a) + rare", 0.5),
        ("zeros ~ a + b", 0.6),
        ("smooth ~ a + many + I(2 * a)", 0.8),
        ("smooth ~ I(many == 3) + a + many", 0.5),
        ("smooth ~ 0 + rare + many + a", 0.4),
        ("smooth ~ 0 + many + a", 0.4),
    ],
)
def test_many_rows_against_a_general_solver(formula, tau):
    random, n = np.random.default_rng(2), 5000
    data = pd.DataFrame({"a": random.normal(size=n), "b": random.exponential(size=n)}).assign(
        rare=random.choice(["p", "q", "r"], n, p=[0.7, 0.298, 0.002]),
        many=pd.Categorical(random.integers(45, size=n)),
        smooth=lambda d: d.a + d.b * random.standard_t(2, n),
        counts=random.poisson(2, n),
        zeros=random.exponential(size=n) * (random.random(n) < 0.3),
    )
    fit = sr.rq(formula, data, tau=tau)
    x, y = fit.model_matrix().to_numpy(), data[formula.split()[0]].to_numpy()
    dual = linprog(-y, A_eq=x.T, b_eq=np.zeros(x.shape[1]), bounds=(tau - 1, tau))
    close([check_loss(fit.residuals().to_numpy(), tau), fit.deviance()], [-dual.fun] * 2, 1e-11)


@pytest.mark.parametrize("se", ["nid", "iid", "boot"])
@pytest.mark.parametrize(("y_unit", "x_unit"), [(1e-12, 1), (1e12, 1e-9), (1e-100, 1e100)])
def test_units_do_not_matter(y_unit, x_unit, se):
    plain, scaled = (
        sr.rq("foodexp ~ income", data, tau=0.3, se=se, resamples=10).tidy()
        for data in (ENGEL, ENGEL * pd.Series({"foodexp": y_unit, "income": x_unit}))
    )
    close(scaled.estimate / [y_unit, y_unit / x_unit], plain.estimate)
    close(scaled.statistic, plain.statistic)


def test_far_from_zero():
    data = ENGEL.round(0) + pd.Series({"foodexp": 0.0, "income": 0.5})
    plain = sr.rq("foodexp ~ income + I(income^2)", data, tau=0.3)
    far = sr.rq(
        "foodexp ~ income + I(income^2)",
        data + pd.Series({"foodexp": 1e12, "income": 1e6}),
        tau=0.3,
    )
    close(far.tidy().iloc[2, 1:4], plain.tidy().iloc[2, 1:4], 1e-7)
    close(far.deviance(), plain.deviance(), 1e-9)


@pytest.mark.parametrize("copies", [1, 20])
def test_the_size_of_an_outlier_does_not_matter(copies):
    data = pd.concat([ENGEL] * copies, ignore_index=True)
    mild, wild = (
        sr.rq("foodexp ~ income", data.assign(foodexp=[size, *data.foodexp[1:]])).tidy()
        for size in (1e4, 1e18)
    )
    close(wild[["estimate", "std_error"]], mild[["estimate", "std_error"]])


@pytest.mark.parametrize("tau", [0.02, 0.5])
def test_very_many_rows_meet_the_condition_for_a_minimum(tau):
    random, n = np.random.default_rng(3), 80_000
    data = pd.DataFrame({"a": random.normal(size=n), "w": random.exponential(size=n)})
    data["y"] = np.exp(data.a) * random.standard_cauchy(n)
    fit = sr.rq("y ~ a", data, tau=tau, weights="w")
    x, residuals = (
        fit.model_matrix().to_numpy() * data[["w"]].to_numpy(),
        fit.residuals().to_numpy(),
    )
    on = np.abs(residuals) < 1e-11
    duals = np.linalg.solve(x[on].T, -(tau - (residuals[~on] < 0)) @ x[~on])
    assert ((tau - 1 <= duals) & (duals <= tau)).all()


def test_a_sample_quantile_is_the_inverse_of_the_distribution_function():
    y, taus = np.random.default_rng(0).permutation(20) ** 2, np.arange(1, 10) / 10
    close(sr.rq("y ~ 1", {"y": y}, tau=taus).coef(), np.sort(y)[1:18:2])


def test_whole_weights_repeat_rows():
    times = np.arange(235) % 4
    weighted = sr.rq("foodexp ~ income", ENGEL, tau=0.6, weights=times)
    close(
        weighted.coef(),
        sr.rq("foodexp ~ income", ENGEL.loc[ENGEL.index.repeat(times)], tau=0.6).coef(),
    )
    assert (weighted.nobs(), len(weighted.fitted())) == (176, 235)


def test_offset_and_aliased_column():
    fit = sr.rq("foodexp ~ income + twice + offset(income)", ENGEL.assign(twice=2 * ENGEL.income))
    plain = sr.rq("foodexp ~ income", ENGEL)
    close(fit.coef(), [*(plain.coef() - [0, 1]), np.nan])
    for se in ("nid", "iid", "boot"):
        close(fit.tidy(se=se).std_error, [*plain.tidy(se=se).std_error, np.nan])
    assert "twice is not estimated" in str(fit.summary())
    with pytest.warns(sr.StatregWarning, match="aliased"):
        found = fit.predict({"income": [500, 500], "twice": [1000, 1]})
    close(found, [*plain.predict({"income": [500]}), np.nan])


def test_a_group_without_spread_loses_only_its_own_error():
    y = ENGEL.foodexp.to_numpy()
    fit = sr.rq("y ~ g", {"y": [*y, *[7.0] * 30], "g": ["a"] * 235 + ["b"] * 30})
    assert "Standard errors are missing" in str(fit.summary())
    with pytest.warns(sr.StatregWarning, match="ties"):
        errors, band = fit.tidy().std_error, fit.predict({"g": ["a", "b"]}, se_fit=True)
    assert errors.isna().tolist() == [False, True]
    close(band.se_fit, errors)


@pytest.mark.parametrize("se", ["nid", "iid", "boot"])
def test_an_exact_fit_claims_no_precision(se):
    x = np.arange(20) / 10
    report = sr.rq("y ~ x", {"x": x, "y": 0.3 + 0.7 * x}, se=se).summary()
    close(report.coefficients["Estimate"], [0.3, 0.7])
    assert report.coefficients["Std. Error"].isna().all()
    assert report.unique


def test_crossing_is_noted():
    fit = sr.rq("mpg ~ wt + hp + qsec", sr.dataset("mtcars"), tau=[0.4, 0.5, 0.6])
    count = (fit.fitted().diff(axis=1) < -1e-9).any(axis=1).sum()
    assert count
    assert f"cross at {count} of the rows" in str(fit.summary())
    apart = sr.rq("foodexp ~ income", ENGEL, tau=[0.1, 0.9])
    assert "fitted quantiles cross" not in str(apart.summary())
    with pytest.warns(sr.StatregWarning, match="cross at 1 of the new rows"):
        apart.predict({"income": [0, 1000]})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tau": 0}, "between 0 and 1"),
        ({"tau": [0.5, 90]}, "90"),
        ({"tau": "0.5"}, "number"),
        ({"tau": []}, "at least one"),
        ({"tau": 1e-30}, "from 0 and 1"),
        ({"se": "rank"}, "'nid', 'iid', 'boot'"),
        ({"resamples": 1}, "resamples="),
        ({"seed": -1}, "seed="),
        ({"weights": "-income"}, "negative"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(sr.StatregError, match=cause):
        sr.rq("foodexp ~ income", ENGEL, **options)


def test_verbs_that_do_not_apply():
    fit = sr.rq("foodexp ~ income", ENGEL)
    for call, cause in [
        (lambda: fit.predict(interval="prediction"), "tau="),
        (lambda: sr.vcov(fit, type="HC3"), "nid"),
        (lambda: sr.hatvalues(fit), "does not apply"),
        (lambda: fit.update(tau=TAUS).at(0.3), "0.25"),
        (lambda: fit.update(". ~ 0"), "intercept"),
    ]:
        with pytest.raises(sr.StatregError, match=cause):
            call()


def test_a_rare_reference_level_among_many_rows_gets_its_lowest_quantile():
    random, n = np.random.default_rng(4), 120_000
    codes = np.append(np.zeros(40, dtype=int), random.integers(1, 30, n - 40))
    data = pd.DataFrame({"g": pd.Categorical(codes), "y": random.standard_cauchy(n) + codes})
    fits = sr.rq("y ~ g", data, tau=[0.25, 0.9])
    for tau in fits.taus:
        own = data.groupby(codes).y.transform(np.quantile, tau, method="inverted_cdf")
        close(fits.at(tau).fitted(), own, 1e-11)


@pytest.mark.parametrize("tied", [False, True])
def test_the_order_of_very_many_rows_does_not_matter(tied):
    random, n = np.random.default_rng(5), 150_000
    a = np.sort(random.normal(size=n))
    y = random.poisson(1, n) if tied else a + random.normal(size=n)
    data = pd.DataFrame({"a": a, "b": np.arange(n) % 2, "y": y})
    shuffled = data.sample(frac=1, random_state=0)
    one, other = (sr.rq("y ~ a + b", rows, tau=[0.3, 0.9]) for rows in (data, shuffled))
    np.testing.assert_allclose(one.coef(), other.coef(), rtol=1e-10, atol=1e-12)
    np.testing.assert_allclose(one.estimates.std_errors, other.estimates.std_errors, rtol=1e-8)


def crossed_layout(seed):
    """A balanced design, in which planes with the same loss often have the same mean too."""
    random = np.random.default_rng(seed)
    cells = np.arange(12 * random.integers(1, 6))
    data = pd.DataFrame({"g": pd.Categorical(cells % 4), "t": cells // 4 % 3 + 0.0})
    y = data.t + random.normal(size=len(data))
    return data.assign(h=pd.Categorical(data.t), y=y if seed % 3 == 0 else (3 * y).round())


@pytest.mark.filterwarnings("ignore:Standard errors are missing")
@pytest.mark.parametrize("formula", ["y ~ g + h", "y ~ g + t", "y ~ t"])
def test_ties_are_settled_whatever_the_order_and_the_units(formula):
    for seed in range(40):
        data = crossed_layout(seed)
        other = data.sample(frac=1, random_state=seed).assign(y=lambda d: 1000 + d.y / 10)
        one, two = sr.rq(formula, data), sr.rq(formula, other)
        np.testing.assert_allclose(10 * (two.fitted().sort_index() - 1000), one.fitted(), atol=1e-9)
        assert one.summary().unique == two.summary().unique
        for se in ("nid", "iid"):
            close(10 * two.tidy(se=se).std_error, one.tidy(se=se).std_error, 1e-8)


def test_a_settled_tie_is_the_lowest_minimum_and_that_of_repeated_rows():
    for seed in range(25):
        data = crossed_layout(seed).assign(w=lambda d: 1.0 + (d.t == 1))
        fit = sr.rq("y ~ g + t", data, weights="w")
        x, w, n = fit.model_matrix().to_numpy(), data.w.to_numpy(), len(data)
        rows = {"A_eq": np.hstack([x, np.eye(n), -np.eye(n)]), "b_eq": data.y}
        rows["bounds"] = [(None, None)] * 5 + [(0, None)] * (2 * n)
        losses, heights = np.r_[np.zeros(5), w / 2, w / 2], np.r_[w @ x, np.zeros(2 * n)]
        least = linprog(losses, **rows).fun
        close(fit.deviance(), least)
        assert w @ fit.fitted() < linprog(heights, [losses], [least + 1e-10], **rows).fun + 1e-6
        repeated = sr.rq("y ~ g + t", data.loc[data.index.repeat(w.astype(int))])
        np.testing.assert_allclose(fit.coef(), repeated.coef(), atol=1e-12)


def test_iid_errors_of_a_lightly_tied_response_are_quantregs():
    fit = sr.rq("dist ~ speed", sr.dataset("cars"), tau=0.7, se="iid")
    close(fit.tidy().std_error, R["lightly tied"]["iid"])


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ({1: 70, 2: 60, 3: 70}, "60 of the 200 rows are tied on the fit"),
        ({-9: 95, 0: 10, 1: 95}, "residuals nearest zero are tied"),
        ({1: 1, 2: 1}, "too few rows"),
    ],
)
def test_iid_errors_that_do_not_exist_name_the_cause(counts, cause):
    y = np.random.default_rng(0).permutation(np.repeat(list(counts), list(counts.values())))
    fit = sr.rq("y ~ 1", {"y": y / 10}, se="iid")
    with pytest.warns(sr.StatregWarning, match=cause):
        assert fit.tidy().std_error.isna().all()
    assert cause in " ".join(str(fit.summary()).split())


@pytest.mark.filterwarnings("ignore:Standard errors are missing")
def test_narrow_gaps_count_beside_a_wide_factor_and_a_far_predictor():
    random, n = np.random.default_rng(6), 2400
    data = pd.DataFrame(random.normal(size=(n, 30))).add_prefix("x")
    data = data.assign(g=pd.Categorical(np.arange(n) % 300), y=random.standard_t(3, n))
    near, far = (sr.rq("y ~ 0 + .", data.assign(x0=data.x0 + at), tau=0.31) for at in (0, 1e5))
    close(far.tidy().std_error[:30], near.tidy().std_error[:30], 1e-5)
