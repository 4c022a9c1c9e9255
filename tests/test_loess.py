"""loess against R, and against its definition where R is slow or wrong."""

import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from smoothers_support import awkward_x, frame_of, loess_rows
from support import close, reference

import statreg as sr
from statreg.numerics.condense import Points, condense_cell
from statreg.numerics.neighbours import line_radii, space_radii

CASES = [key for key in reference("smoothers") if key.startswith("loess")]
CONNECTED = ("normal", "correlated", "discrete")
CARS = sr.dataset("cars")


@pytest.mark.parametrize("key", CASES)
def test_agrees_with_r(key):
    _, name, formula, options = key.split(";")
    data, expected = sr.dataset(name), reference("smoothers")[key]
    fit = sr.loess(formula, data, **json.loads(options))
    close(fit.fitted()[:40], expected["fitted"])
    for figure in ("sigma", "edf", "df_residual"):
        close(fit.glance()[figure], expected[figure])
    used = data.loc[fit.fitted().index]
    new = (used[:6].reset_index(drop=True) + used[::-1][:6].reset_index(drop=True)) / 2
    found = fit.predict(new, se_fit=True)
    close(found.fit, expected["predicted"])
    close(found.se_fit, expected["se_fit"])
    close(fit.band_df, expected["band_df"])
    close(fit.predict(used), fit.fitted())
    if "robust" in options:
        close(fit.augment().robust_weight[:40], expected["robust_weight"], 1e-7)


def test_measures_follow_from_the_smoother_matrix():
    from scipy.special import stdtrit

    x, weights = awkward_x("normal", 60, 2), np.linspace(0.5, 3, 60)
    data, matrix = frame_of(x), loess_rows(x, x, 0.6, 1, weights)
    fit = sr.loess("y ~ .", data, span=0.6, degree=1, weights=weights)
    residuals, hat = data.y - matrix @ data.y, matrix.diagonal()
    rss = weights @ residuals**2
    variances = rss / 60 / weights
    loglik = -(np.log(2 * np.pi * variances) + residuals**2 / variances).sum() / 2
    close(sr.hatvalues(fit), hat)
    close(sr.press(fit), weights @ (residuals / (1 - hat)) ** 2)
    close([sr.deviance(fit), sr.loglik(fit)], [rss, loglik])
    close([sr.aic(fit), sr.bic(fit)], np.array([2, np.log(60)]) * (hat.sum() + 1) - 2 * loglik)
    spread = fit.sigma() * np.sqrt(matrix**2 @ (1 / weights) + 1 / weights)
    band = fit.predict(interval="prediction", level=0.9)
    close(band.upr - band.fit, stdtrit(fit.band_df, 0.95) * spread)
    assert list(fit.augment()) == ["x0", "x1", "y", "fitted", "resid", "hat"]


@pytest.mark.parametrize("kind", ["skewed", "clustered", "half zero", "outlier"])
@pytest.mark.parametrize(("predictors", "span"), [(1, 0.75), (1, 0.06), (2, 0.2)])
def test_small_data_are_exact_however_they_lie(kind, predictors, span):
    x = awkward_x(kind, 300, predictors)
    data = frame_of(x)
    fit = sr.loess("y ~ .", data, span=span)
    close(fit.fitted()[:80], loess_rows(x, x[:, :80], span, 2) @ data.y, 1e-6)


@pytest.mark.parametrize(
    ("kind", "n", "predictors", "span", "degree", "noise"),
    [
        ("normal", 20_000, 1, 0.75, 2, 0.5),
        ("normal", 20_000, 1, 0.3, 0, 0.01),
        ("normal", 20_000, 1, 0.005, 1, 0.1),
        ("skewed", 20_000, 1, 0.1, 2, 0.001),
        ("clustered", 20_000, 1, 0.75, 2, 0.1),
        ("tied", 20_000, 1, 0.5, 1, 0.1),
        ("tied", 300_000, 1, 0.5, 1, 0.3),
        ("half zero", 20_000, 1, 0.3, 2, 0.1),
        ("outlier", 20_000, 1, 0.75, 2, 0.1),
        ("normal", 15_000, 2, 0.75, 2, 0.5),
        ("skewed", 10_000, 2, 0.3, 1, 0.3),
        ("clustered", 8000, 3, 0.75, 2, 0.3),
        ("normal", 4000, 4, 0.9, 1, 1.0),
        ("normal", 30_000, 2, 0.75, 0, 0.0),
        ("correlated", 8000, 2, 0.5, 1, 0.3),
        ("discrete", 25_000, 3, 0.75, 1, 0.1),
        ("outlier", 6000, 3, 0.5, 0, 0.3),
        ("normal", 5000, 4, 0.75, 2, 0.0),
    ],
)
def test_large_data_are_within_a_small_part_of_a_standard_error(
    kind, n, predictors, span, degree, noise
):
    x, weights = awkward_x(kind, n, predictors), np.random.default_rng(3).uniform(0.2, 2, n)
    data = frame_of(x, noise)
    fit = sr.loess("y ~ .", data, span=span, degree=degree, weights=weights)
    some = np.r_[:30, x[0].argsort()[[0, 7, -40, -2]]]
    between = (x[:, 40:50] + x[:, 50:60]) / 2 if kind in CONNECTED else x[:, 40:50]
    targets = np.hstack([x[:, some], between])
    rows = loess_rows(x, targets, span, degree, weights)
    found = fit.predict(frame_of(targets), se_fit=True)
    errors = fit.sigma() * np.sqrt(rows**2 @ (1 / weights))
    misses = (found.fit - rows @ data.y) / errors
    assert np.sqrt((misses**2).mean()) < (0.03 if predictors == 1 else 0.08)
    assert misses.abs().max() < (0.15 if predictors == 1 else 0.3)
    np.testing.assert_allclose(found.se_fit, errors, rtol=0.03)
    np.testing.assert_allclose(fit.hatvalues()[some], rows[range(len(some)), some], rtol=0.03)
    close(found.fit[: len(some)], fit.fitted()[some], 1e-7)


def test_a_narrow_peak_on_a_grid_is_not_missed():
    x = np.indices((90, 90)).reshape(2, -1) + [[0.0], [0.5]]
    data = frame_of(x).assign(y=np.exp(-((x - 31) ** 2).sum(axis=0) / 4))
    fit, some = sr.loess("y ~ .", data, span=0.3), np.arange(5, 8100, 179)
    rows = loess_rows(x, x[:, some], 0.3, 2)
    errors = fit.sigma() * np.linalg.norm(rows, axis=1)
    assert np.abs((fit.fitted()[some] - rows @ data.y) / errors).max() < 0.3


def test_a_large_robust_surface_is_the_fit_under_its_last_weights():
    x = awkward_x("normal", 3500, 2)
    data = frame_of(x, 0.1)
    data.loc[::25, "y"] += 30
    fit = sr.loess("y ~ .", data, robust=True)
    rows = loess_rows(x, x[:, :40], 0.75, 2, fit.augment().robust_weight.to_numpy())
    found = fit.predict(data[:40], se_fit=True)
    np.testing.assert_allclose(found.se_fit, fit.sigma() * np.linalg.norm(rows, axis=1), rtol=0.03)
    assert np.abs((found.fit - rows @ data.y) / found.se_fit).max() < 0.3


def test_points_off_a_discrete_predictor_are_fitted_directly():
    x = awkward_x("discrete", 25_000, 3)
    data, targets = frame_of(x), x[:, :12] * [[1], [0.98], [0.7]] - [[0], [0.01], [0.1]]
    found = sr.loess("y ~ .", data, degree=1).predict(frame_of(targets))
    close(found, loess_rows(x, targets, 0.75, 1) @ data.y)


def test_a_large_surface_pickles_and_shrugs_off_absurd_new_values():
    data = frame_of(awkward_x("skewed", 60_000, 2))
    fit = pickle.loads(pickle.dumps(sr.loess("y ~ .", data)))
    outer = data.nlargest(20, "x0")
    new = pd.concat([outer, pd.DataFrame({"x0": [1e300, np.nan, 1], "x1": [1, 1, -1e20]})])
    with pytest.warns(sr.StatregWarning, match="outside the range"):
        close(fit.predict(new), [*fit.fitted()[outer.index], *[np.nan] * 3], 1e-7)


def test_a_quadratic_surface_is_reproduced_on_large_data():
    data = frame_of(awkward_x("normal", 30_000, 2))
    data["y"] = 3 + data.x0 * data.x1 - data.x1**2
    close(sr.loess("y ~ .", data).fitted(), data.y, 1e-7)


@pytest.mark.parametrize("kind", ["normal", "clustered", "tied", "half zero", "outlier"])
@pytest.mark.parametrize("share", [0.001, 0.1, 0.75, 1])
def test_radii_are_exact(kind, share):
    x, count = awkward_x(kind, 60_000, 2), int(60_000 * share)
    for found, points in (
        (space_radii(x, count, x[:, :20]), x),
        (line_radii(np.sort(x[0]), count, x[0, :20]), x[:1]),
    ):
        away = np.linalg.norm(points[:, None] - points[:, :20, None], axis=0)
        np.testing.assert_allclose(found, np.partition(away, count - 1)[:, count - 1], rtol=1e-10)


def test_a_million_rows_need_a_few_columns_of_memory():
    data = frame_of(awkward_x("skewed", 10**6))
    data["y"] = 3 + data.x0 - 0.01 * data.x0**2
    tracemalloc.start()
    fit = sr.loess("y ~ x0", data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25 * 8 * len(data)
    close(fit.fitted(), data.y, 1e-7)
    assert "Interpolated" in str(fit.summary())


@pytest.mark.parametrize("n", [100, 5000])
def test_origin_and_units_do_not_matter(n):
    data = frame_of(awkward_x("normal", n)).mul(2**12).round() / 2**12
    fitted = sr.loess("y ~ x0", data).fitted()
    close(sr.loess("y + 1e9 ~ I(x0 + 1.7e9)", data).fitted() - 1e9, fitted, 1e-4)
    close(sr.loess("y * 2^400 ~ I(x0 / 2^600)", data).fitted() / 2.0**400, fitted)
    close(sr.loess("y + x0^3 ~ x0 + offset(x0^3)", data).fitted() - data.x0**3, fitted)


def test_cross_validation_picks_the_span_of_least_press():
    x = awkward_x("normal", 40)
    data, scores = frame_of(x), {}
    for count in range(6, 41):
        matrix = loess_rows(x, x, count / 40, 2)
        scores[count / 40] = (((data.y - matrix @ data.y) / (1 - matrix.diagonal())) ** 2).sum()
    fit = sr.loess("y ~ x0", data, span="cv")
    assert fit.span == min(scores, key=scores.get)
    data = frame_of(awkward_x("normal", 4000))
    others = [sr.loess("y ~ x0", data, span=span).press() for span in (0.03, 0.1, 0.3, 1)]
    assert sr.loess("y ~ x0", data, span="cv").press() < min(others) * 1.0005


@pytest.mark.parametrize("n", [200, 5000])
def test_a_robust_fit_ignores_outliers(n):
    x = np.linspace(0, 3, n)
    y = np.sin(x) + np.random.default_rng(1).normal(0, 0.05, n) + 30 * (np.arange(n) % 20 == 7)
    fit = sr.loess("y ~ x", {"x": x, "y": y}, robust=True, span=0.4)
    assert np.abs(fit.fitted() - np.sin(x)).max() < 0.06
    assert 0.04 < fit.sigma() < 0.07
    assert (fit.augment().robust_weight[7::20] == 0).all()


def test_neighbourhoods_of_ties_give_means_and_lines():
    data = pd.DataFrame({"x": np.repeat([1.0, 2, 3, 4], 10), "y": 100 + np.arange(40.0) ** 2})
    fit, means = sr.loess("y ~ x", data, span=0.2), data.groupby("x").y.mean().to_numpy()
    close(fit.fitted(), means.repeat(10))
    close(fit.predict({"x": [1.2, 1.5]}), [means[0], means[:2].mean()])
    close(fit.update(span=0.6).predict({"x": [1.25]}), [0.75 * means[0] + 0.25 * means[1]])


def test_outside_the_range_is_nan_but_the_mean_extrapolates():
    fit = sr.loess("dist ~ speed", CARS)
    with pytest.warns(sr.StatregWarning, match="2 prediction.*speed from 4 to 25"):
        found = fit.predict({"speed": [3, 4, np.nan, 25, 26]}, interval="confidence")
    assert found.isna().all(axis=1).tolist() == [True, False, True, False, True]
    expected = loess_rows(CARS.speed.to_numpy(float)[None], np.array([[30.0]]), 0.75, 2) @ CARS.dist
    close(fit.rows.read({"speed": [30]}).per_row(fit.mean), expected)


def test_rows_of_zero_weight_are_no_observations():
    weights = np.arange(50) % 5 != 2
    fit, without = (
        sr.loess("dist ~ speed", CARS, weights=1.0 * weights),
        sr.loess("dist ~ speed", CARS[weights]),
    )
    close(fit.fitted(), without.predict(CARS))
    close(fit.glance(), without.glance())
    close(pickle.loads(pickle.dumps(fit)).augment().hat, without.hatvalues())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("mpg ~ wt", {"span": 0.1}, "too small for degree 2.*least span is 0.157"),
        ("mpg ~ wt + hp", {"span": 0.2}, "holds 6 of the 32 rows, and needs 8"),
        ("mpg ~ wt + hp + qsec", {"subset": "hp > 200"}, "7 rows are too few"),
        ("mpg ~ wt", {"span": 0}, "positive number or 'cv'"),
        ("mpg ~ wt", {"span": "gcv"}, "positive number or 'cv'"),
        ("mpg ~ wt", {"degree": 3}, "degree= must be one of"),
        ("mpg ~ wt", {"robust": "yes"}, "True, False"),
        ("mpg ~ cyl", {}, "four distinct values of cyl, but there are 3"),
        ("mpg ~ wt + am", {"subset": "am == 1"}, "am is 1 in every row"),
        ("mpg ~ .", {}, "one to 4 predictors"),
        ("mpg ~ 1", {}, "has none"),
        ("mpg ~ wt - 1", {}, "always fits a level"),
        ("mpg ~ factor(carb)", {}, "is a factor"),
        ("mpg ~ poly(wt, 2)", {}, "several columns"),
    ],
)
def test_bad_input_is_named(formula, options, message):
    with pytest.raises(sr.StatregError, match=message):
        sr.loess(formula, sr.dataset("mtcars"), **options)


def test_an_absurd_new_value_does_not_spoil_the_others():
    fit = sr.loess("dist ~ speed", CARS)
    with pytest.warns(sr.StatregWarning, match="outside the range"):
        found = fit.predict({"speed": [1e300, -1e308, 10, 1e9]})
    close(found[2], fit.fitted()[CARS.speed == 10].iloc[0])


@pytest.mark.parametrize("predictors", [2, 3, 4])
def test_nodes_keep_the_moments_of_their_cells(predictors):
    x, weights = np.tanh(awkward_x("normal", 2000, predictors)), np.linspace(1, 2, 2000)
    nodes = condense_cell(Points(x, 1 + x[0] * x[-1], weights, weights), 4)
    assert len(nodes.y) < 220
    assert nodes.mass.min() > 0
    close((nodes.x**2 * nodes.mass) @ nodes.x.T**2, (x**2 * weights) @ x.T**2, 1e-6)
    close(nodes.x @ (nodes.mass * nodes.weight), x @ weights**2, 1e-5)
    close(nodes.y, 1 + nodes.x[0] * nodes.x[-1], 1e-5)


@pytest.mark.parametrize("model", [sr.loess, sr.smooth_spline])
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_of_the_weights_changes_only_sigma(model, unit):
    cars = sr.dataset("cars")
    plain, scaled = (model("dist ~ speed", cars, weights=cars.speed * by) for by in (1, unit))
    close(scaled.sigma() / unit**0.5, plain.sigma(), 1e-6)
    close([scaled.aic(), scaled.press() / unit], [plain.aic(), plain.press()], 1e-6)
    options = {"new": {"speed": [9, 21]}, "interval": "prediction", "se_fit": True}
    close(
        scaled.predict(weights=[unit, unit], **options),
        plain.predict(weights=[1, 1], **options),
        1e-6,
    )
    with pytest.raises(sr.DataError, match="Change its units"):
        model("dist ~ speed", cars.assign(dist=cars.dist * unit))


def test_a_range_of_dates_is_named_in_dates():
    data = {"day": pd.date_range("2024-03-01", periods=30), "y": np.sin(np.arange(30))}
    fit = sr.loess("y ~ day", data, subset=np.arange(30) > 0)
    with pytest.warns(sr.StatregWarning, match="day from 2024-03-02 to 2024-03-30"):
        assert fit.predict({"day": pd.to_datetime(["2025-01-01"])}).isna().all()
