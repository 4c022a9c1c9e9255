"""The smoothing spline against R, scipy, and its equations in 80 digits."""

import json
import pickle

import numpy as np
import pytest
from smoothers_support import awkward_x, frame_of, spline_fitted
from support import close, reference

import statreg as sr

CASES = [key for key in reference("smoothers") if key.startswith("smooth_spline")]
CARS = sr.dataset("cars")


@pytest.mark.parametrize("key", CASES)
def test_agrees_with_r_to_its_own_accuracy(key):
    _, name, formula, options = key.split(";")
    expected = reference("smoothers")[key]
    fit = sr.smooth_spline(formula, sr.dataset(name), **json.loads(options))
    new = {fit.predictors[0]: expected["new"]}
    close([fit.edf, fit.glance().gcv], [*expected["edf"], *expected["score"]], 3e-4)
    close(fit.lam, expected["lam"], 2e-3)
    for found, name in (
        (fit.fitted()[:40], "fitted"),
        (fit.predict(new), "predicted"),
        (fit.predict(new, deriv=1), "slope"),
    ):
        assert np.abs(found - expected[name]).max() < 3e-4 * np.abs(expected[name]).max()


@pytest.mark.parametrize("kind", ["normal", "skewed", "clustered", "nearly tied", "outlier"])
@pytest.mark.parametrize(
    ("n", "options"), [(150, {}), (150, {"df": 2.01}), (150, {"df": 30}), (2000, {"df": 8})]
)
def test_thinned_knots_change_nothing(kind, n, options):
    data, weights = frame_of(awkward_x(kind, n)), np.random.default_rng(3).lognormal(0, 1, n)
    fit = sr.smooth_spline("y ~ x0", data, weights=weights, **options)
    misses = fit.fitted() - spline_fitted(data.x0, data.y, weights, fit.lam)
    assert (misses.abs() < 1e-4 * fit.predict(se_fit=True).se_fit).all()
    close(fit.edf, options.get("df", fit.hatvalues().sum()), 1e-6)


@pytest.mark.parametrize("kind", ["normal", "skewed"])
def test_condensed_rows_change_nothing(kind):
    data = frame_of(awkward_x(kind, 20_000))
    fit = sr.smooth_spline("y ~ x0", data)
    misses = fit.fitted() - spline_fitted(data.x0, data.y, np.ones(len(data)), fit.lam)
    assert (misses.abs() < 1e-3 * fit.predict(se_fit=True).se_fit).all()
    assert all(fit.glance().gcv < fit.update(lam=fit.lam * by).glance().gcv for by in (0.95, 1.05))


def test_derivatives_agree_with_scipy_and_the_ends_are_straight():
    from scipy.interpolate import make_smoothing_spline

    x, weights = np.linspace(0, 5, 30) ** 1.3, np.linspace(1, 4, 30)
    data = frame_of(x[None])
    fit = sr.smooth_spline("y ~ x0", data, lam=0.2, weights=weights)
    curve, grid = make_smoothing_spline(x, data.y, weights, 0.2), np.linspace(0, x[-1], 41)
    for order in range(3):
        close(fit.predict({"x0": grid}, deriv=order), curve(grid, order), 1e-8)
    ends, steps = x[[0, -1]], np.array([-3, 10])
    close(fit.predict({"x0": ends + steps}), curve(ends) + steps * curve(ends, 1))
    assert fit.predict({"x0": ends + steps}, deriv=2).tolist() == [0, 0]


def test_leverages_and_press_equal_actual_deletion():
    weights = 1 / CARS.speed
    fit = sr.smooth_spline("dist ~ speed", CARS, lam=3, weights=weights)
    hat = [spline_fitted(CARS.speed * 1.0, unit, weights, 3) @ unit for unit in np.eye(50)]
    close(fit.hatvalues(), hat)
    close(fit.predict(se_fit=True).se_fit, fit.sigma() * np.sqrt(hat / weights))
    close(fit.sigma() ** 2, weights @ fit.residuals() ** 2 / (50 - sum(hat)))
    left_out = [
        fit.update(subset=np.arange(50) != row).predict(CARS[row : row + 1]).item()
        for row in range(50)
    ]
    close(fit.press(), weights @ (CARS.dist - left_out) ** 2)


def test_two_degrees_of_freedom_are_the_linear_model():
    line, new = sr.lm("dist ~ speed", CARS), {"speed": [-5, 4, 12.5, 40]}
    for fit in (
        sr.smooth_spline("dist ~ speed", CARS, df=2),
        sr.smooth_spline("dist ~ speed", CARS, lam=1e300),
    ):
        shared = fit.glance().index.intersection(line.glance().index)
        close(fit.glance()[shared], line.glance()[shared], 1e-6)
        for interval in ("confidence", "prediction"):
            close(fit.predict(new, interval=interval), line.predict(new, interval=interval), 1e-5)
        slope = fit.predict(new, deriv=1, interval="confidence")
        close(slope[["lwr", "upr"]], np.tile(line.confint().loc["speed"], 4), 1e-5)


def test_no_penalty_interpolates():
    data = frame_of(awkward_x("skewed", 40))
    for options in ({"lam": 0}, {"df": 40}):
        fit = sr.smooth_spline("y ~ x0", data, **options)
        close(fit.fitted(), data.y)
        assert np.isnan([fit.sigma(), fit.press()]).all()
        assert "passes through every point" in str(fit.summary())
    means = CARS.groupby("speed").dist.transform("mean")
    close(sr.smooth_spline("dist ~ speed", CARS, lam=0).fitted(), means)


@pytest.mark.parametrize(("criterion", "figure"), [("gcv", "gcv"), ("cv", "press")])
@pytest.mark.parametrize(("kind", "n"), [("normal", 80), ("half zero", 300), ("skewed", 1500)])
def test_the_chosen_penalty_has_the_least_score(criterion, figure, kind, n):
    fit = sr.smooth_spline("y ~ x0", frame_of(awkward_x(kind, n)), criterion=criterion)
    for by in (1e-4, 1e-2, 0.98, 1.02, 1e2, 1e4):
        assert not fit.update(lam=fit.lam * by).glance()[figure] < fit.glance()[figure]


def test_the_search_is_not_stopped_by_a_plateau():
    fit = sr.smooth_spline("y ~ x0", frame_of(awkward_x("outlier", 300)))
    assert fit.sigma() < 0.35
    x = np.random.default_rng(1).uniform(0, 2000, 30_000)
    assert sr.smooth_spline("y ~ x0", frame_of(x[None])).sigma() < 0.31


@pytest.mark.parametrize("slope", [0, 2])
def test_an_exact_line_stays_one(slope):
    x = awkward_x("normal", 100)[0]
    fit = sr.smooth_spline("y ~ x", {"x": x, "y": 5 + slope * x})
    close(fit.edf, 2, 1e-6)
    close(fit.predict({"x": [10]}), [5 + 10 * slope])


def test_origin_and_units_change_only_the_penalty():
    fit = sr.smooth_spline("dist ~ speed", CARS)
    moved = sr.smooth_spline("dist * 1e50 ~ I(1000 * speed + 1.7e12)", CARS)
    close(moved.fitted() / 1e50, fit.fitted(), 1e-6)
    close(moved.lam, fit.lam * 1e9, 1e-5)
    close(pickle.loads(pickle.dumps(moved)).predict(CARS), moved.fitted())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("mpg ~ cyl", {}, "four distinct values of cyl, but there are 3"),
        ("mpg ~ wt + hp", {}, "takes one predictor.*loess"),
        ("mpg ~ carb", {"df": 7}, "more than the 6 distinct values of carb"),
        ("mpg ~ wt", {"df": 1.5}, "from 2"),
        ("mpg ~ wt", {"lam": -1}, "zero or more"),
        ("mpg ~ wt", {"lam": 1, "df": 3}, "not both"),
        ("mpg ~ wt", {"df": 3, "criterion": "cv"}, "cannot go with"),
        ("mpg ~ wt", {"criterion": "aic"}, "must be one of"),
        ("mpg ~ wt + (1 | cyl)", {}, "lmer"),
    ],
)
def test_bad_input_is_named(formula, options, message):
    with pytest.raises(sr.StatregError, match=message):
        sr.smooth_spline(formula, sr.dataset("mtcars"), **options)


def test_a_derivative_has_no_prediction_interval():
    fit = sr.smooth_spline("dist ~ speed", CARS)
    with pytest.raises(sr.StatregError, match="never observed"):
        fit.predict(deriv=1, interval="prediction")
    with pytest.raises(sr.StatregError, match="deriv= must be one of"):
        fit.predict(deriv=3)


@pytest.mark.parametrize("bend", [0, 0.1, 0.3, 1, 3])
@pytest.mark.parametrize(("criterion", "figure"), [("gcv", "gcv"), ("cv", "press")])
def test_nearly_straight_fits_are_passed_over_only_if_they_cannot_win(bend, criterion, figure):
    x = np.linspace(-1, 1, 150)
    data = {"x": x, "y": bend * np.sin(4 * x) + np.random.default_rng(5).normal(0, 0.4, 150)}
    least = sr.smooth_spline("y ~ x", data, criterion=criterion).glance()[figure]
    for lam in np.geomspace(1e-4, 1e3, 15):
        assert least <= sr.smooth_spline("y ~ x", data, lam=lam).glance()[figure] * (1 + 1e-7)


@pytest.mark.parametrize(("kind", "n"), [("normal", 90), ("half zero", 300), ("skewed", 20_000)])
def test_the_summary_and_the_curve_agree_at_the_rows(kind, n):
    data, weights = frame_of(awkward_x(kind, n)), np.random.default_rng(3).lognormal(0, 1, n)
    fit = sr.smooth_spline("y ~ x0", data, weights=weights)
    curve = fit.predict(data, se_fit=True)
    close(fit.hatvalues(), weights * (curve.se_fit / fit.sigma()) ** 2)
    close(fit.deviance(), weights @ (data.y - curve.fit) ** 2)


@pytest.mark.parametrize("seed", range(12))
def test_the_penalty_is_where_a_dense_smoother_matrix_puts_it(seed):
    from scipy.optimize import minimize_scalar

    random = np.random.default_rng(seed)
    x, n = np.linspace(0, 10, 80), 80
    signal = [np.sin(x), 0.04 * x**2, np.sin(x / 2) + 0.6 * np.sin(4 * x)][seed % 3]
    y, step = signal + random.normal(0, 0.3, n), x[1]
    differences = np.diff(np.eye(n), 2, axis=0) / step
    overlaps = step * (4 * np.eye(n - 2) + np.eye(n - 2, k=1) + np.eye(n - 2, k=-1)) / 6
    sizes, vectors = np.linalg.eigh(differences.T @ np.linalg.solve(overlaps, differences))
    sizes, parts = sizes[2:], (y @ vectors)[2:]

    def gcv(log_lam):
        lost = 1 - 1 / (1 + np.exp(log_lam) * sizes)
        return np.sum((lost * parts) ** 2) / lost.sum() ** 2

    start = min(np.arange(-8, 10, 0.1), key=gcv)
    best = minimize_scalar(gcv, bracket=(start - 0.1, start, start + 0.1)).x
    assert abs(np.log(sr.smooth_spline("y ~ x", {"x": x, "y": y}).lam) - best) < 1e-3


@pytest.mark.parametrize("seed", [107, 131, 141, 185])
def test_leave_one_out_chooses_a_fit_whose_press_exists(seed):
    random = np.random.default_rng(seed)
    x = random.standard_cauchy(int(random.integers(8, 40))) ** 3
    data = {"x": x, "y": np.sin(x) + random.normal(0, 0.05, len(x))}
    line = sr.lm("y ~ x", data)
    assert sr.smooth_spline("y ~ x", data, criterion="cv").press() <= line.press() * (1 + 1e-4)
