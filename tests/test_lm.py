"""Linear models against R and against exact arithmetic."""

import json

import numpy as np
import pandas as pd
import pytest
from support import close, exact_least_squares, reference

import statreg as sr

CORE = reference("core")
MEASURES = "r_squared adj_r_squared sigma statistic loglik aic bic press deviance df_residual nobs"
ROW_VERBS = (
    "fitted residuals hatvalues rstandard rstudent cooks_distance dffits covratio dfbeta dfbetas"
)


@pytest.mark.parametrize("blocks", ["one", "many"])
@pytest.mark.parametrize("key", [key for key in CORE if key.startswith("lm;")])
def test_against_r(key, blocks, monkeypatch):
    if blocks == "many":
        monkeypatch.setattr("statreg.frame.rows.BLOCK_ROWS", (7, 7))
    _, name, formula, options = key.split(";")
    data, expected = sr.dataset(name), CORE[key]
    fit = sr.lm(formula, data, **json.loads(options))
    assert list(sr.coef(fit).index) == expected["names"]
    close(sr.coef(fit), expected["coef"])
    close(sr.vcov(fit), expected["vcov"])
    close(sr.confint(fit, 0.9), expected["confint"])
    close(np.log(sr.tidy(fit).p_value.dropna()), np.log(expected["p"]))
    np.testing.assert_allclose(sr.glance(fit)[MEASURES.split()], expected["glance"], rtol=1e-9)
    close(fit.digest.residuals, expected["quartiles"])
    new = data.loc[sr.fitted(fit).index[:5]]
    close(sr.predict(fit, new, interval="confidence"), expected["confidence"])
    close(sr.predict(fit, interval="prediction").head(12), expected["prediction"])
    close(sr.predict(fit, new, type="terms"), expected["terms"], 1e-8)
    close(sr.residuals(fit, type="partial").head(12), expected["partial"], 1e-8)
    for verb in ROW_VERBS.split():
        close(getattr(sr, verb)(fit).head(12), expected[verb], 1e-8)
    assert sr.influence_measures(fit).influential.tolist() == expected["influential"]


def test_sandwiches():
    fit = sr.lm("mpg ~ wt + hp", sr.dataset("mtcars"), weights="qsec")
    for kind in ("HC0", "HC1", "HC2", "HC3"):
        close(sr.vcov(fit, kind), CORE["sandwich"][kind])
    clustered = sr.vcov(fit, cluster="carb")
    close(clustered, CORE["sandwich"]["cluster"])
    close(sr.summary(fit, vcov=clustered).coefficients["Std. Error"], np.diag(clustered) ** 0.5)


def test_splines_extrapolate_as_in_r():
    fit = sr.lm("accel ~ bs(times, 6) + ns(log(times), 2)", sr.dataset("mcycle"))
    close(fit.predict({"times": [1, 30, 60]}), CORE["beyond the range"]["fit"], 1e-8)


@pytest.mark.parametrize(
    ("x", "degree", "noise"),
    [
        (1.7e9 + 10 * np.arange(12.0), 1, 1),
        (2011 + np.arange(12.0), 3, 1),
        (2000 + np.arange(25.0), 4, 1),
        (np.arange(21.0), 5, 1e7),
        (np.linspace(-8.8, -3.1, 80), 10, 1e-3),
        (1e-120 * np.arange(9.0), 2, 1),
        (1e120 * np.arange(9.0), 2, 1),
    ],
)
def test_badly_scaled_is_not_collinear(x, degree, noise):
    y = np.cos(np.linspace(0, 3, len(x))) + noise * np.random.default_rng(1).normal(size=len(x))
    fit = sr.lm(f"y ~ poly(x, {degree}, raw=TRUE)", {"x": x, "y": y})
    coef, rss = exact_least_squares(fit.model_matrix(), y)
    np.testing.assert_allclose(fit.coef(), coef, rtol=1e-10)
    assert fit.deviance() == pytest.approx(rss, rel=1e-10)
    assert fit.hatvalues().sum() == pytest.approx(degree + 1, rel=1e-6)


@pytest.mark.parametrize("rows", [20, 50_000])
@pytest.mark.parametrize(
    "column", ["x/3 + w/7", "1e9 + x/3", "0.1 + 0*x", "0*x", "(x + 1e6) - 1e6 - w"]
)
def test_the_later_of_collinear_columns_is_aliased(column, rows):
    data = pd.DataFrame(np.random.default_rng(2).normal(size=(rows, 4)), columns=list("xwvy"))
    data["x"] = np.round(data.x * 1024) / 1024
    fit = sr.lm(f"y ~ x + w + I({column}) + v", data)
    assert fit.coef().isna().tolist() == [False, False, False, True, False]
    close(fit.coef().dropna(), sr.lm("y ~ x + w + v", data).coef())
    assert "is not estimated" in fit.summary().to_text()


def test_a_prediction_that_aliasing_leaves_open_is_nan():
    data = sr.dataset("warpbreaks").query("not (wool == 'B' and tension == 'H')")
    with pytest.warns(sr.StatregWarning, match="undetermined"):
        found = sr.lm("breaks ~ wool * tension", data).predict(
            {"wool": ["B", "B"], "tension": ["M", "H"]}
        )
    close(found, [data.query("wool == 'B' and tension == 'M'").breaks.mean(), np.nan])


def test_more_columns_than_rows():
    data = sr.dataset("mtcars").head(4)
    fit = sr.lm("mpg ~ .", data)
    assert fit.coef().notna().sum() == 4
    close(fit.fitted(), data.mpg)
    assert "nothing can be tested" in str(fit.summary())


def test_zero_weight_is_no_observation():
    cars = sr.dataset("cars")
    weights = np.arange(50) % 3
    fit, without = (
        sr.lm("dist ~ speed", cars, weights=weights, subset=s) for s in (None, weights > 0)
    )
    close(fit.glance(), without.glance())
    close(fit.augment(), without.augment())
    assert fit.nobs() == len(fit.hatvalues()) == 33
    close(fit.fitted(), without.predict(cars))


def test_leverage_one_gives_nan():
    fit = sr.lm("y ~ x + g", {"x": [1, 2, 3, 4, 5], "g": list("aaaab"), "y": [1, 3, 2, 5, 9.5]})
    assert fit.hatvalues()[4] == 1
    assert fit.influence_measures().iloc[4, :-2].isna().all()
    assert fit.rstandard().isna().tolist() == [False] * 4 + [True]
    assert "leverage 1" in str(fit.summary())


def test_a_model_with_no_terms():
    cars = sr.dataset("cars")
    close(sr.summary(sr.lm("dist ~ 1", cars)).sigma, cars.dist.std())
    close(sr.summary(sr.lm("dist ~ 0", cars)).deviance, cars.dist @ cars.dist)


def test_a_constant_response_has_no_r_squared():
    assert np.isnan(sr.summary(sr.lm("I(0*dist + 0.3) ~ speed", sr.dataset("cars"))).r_squared)


@pytest.mark.parametrize("rows", [20_000, 100_001, 100_002])
@pytest.mark.parametrize("digits", [0, 9])
def test_the_quartiles_of_many_residuals(rows, digits):
    y = np.random.default_rng(rows).normal(size=rows).round(digits)
    fit = sr.lm("y ~ 0", {"y": y})
    fit.summary()
    close(fit.digest.residuals, np.quantile(y, [0, 0.25, 0.5, 0.75, 1]), 1e-14)
