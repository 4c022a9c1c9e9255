"""Inverse prediction and a curve's features, against R and closed forms."""

import numpy as np
import pandas as pd
import pytest
from support import close, reference

import statreg as sr

ENZYME = sr.nls("rate ~ nl(a*conc/(v + conc))", sr.dataset("puromycin"))


@pytest.mark.parametrize("interval", ["confidence", "prediction"])
def test_calibration(interval):
    found = sr.lm("dist ~ speed", sr.dataset("cars")).inverse_predict(50, interval=interval)
    close(found[["estimate", "lwr", "upr"]], reference("nls")[f"calibration {interval}"]["limits"])


def test_effective_doses():
    formula = "cbind(Menarche, Total - Menarche) ~ Age"
    fit = sr.glm(formula, sr.dataset("menarche"), family="binomial")
    found = sr.inverse_predict(fit, [0.5, 0.9], method="wald")
    close(found.estimate, reference("nls")["dose"]["estimate"])
    close(found.std_error, reference("nls")["dose"]["se"], 1e-6)
    close(found.upr - found.estimate, 1.959963984540054 * found.std_error)


def test_inverting_a_curve():
    with pytest.warns(sr.StatregWarning, match="never reaches 300"):
        found = ENZYME.inverse_predict([100, 185, 300, np.nan])
    close(found.loc[0, ["estimate", "std_error"]], reference("nls")["inverse"]["row"], 1e-6)
    band = ENZYME.predict({"conc": found.loc[0, ["lwr", "upr"]].tolist()}, interval="confidence")
    close([band.upr[0], band.lwr[1]], [100, 100])
    assert found.upr[1] == np.inf and found.estimate[2:].isna().all()


def test_several_solutions_predictors_and_groups():
    cars = sr.dataset("mtcars")
    fit = sr.lm("mpg ~ hp + I(hp^2)", cars)
    roots = np.sort(np.roots((fit.coef().to_numpy() - [14, 0, 0])[::-1]))
    close(fit.inverse_predict(14).estimate, roots)
    close(fit.inverse_predict(14, within=(250, None)).estimate, roots[1])
    fit = sr.lm("mpg ~ log(hp) + wt + factor(am)", cars)
    with pytest.raises(sr.StatregError, match="hp, wt.*at="):
        fit.inverse_predict(20)
    found = fit.inverse_predict(20, at={"wt": 3})
    close(fit.predict({"hp": found.estimate, "wt": 3, "am": found.am}), [20, 20])


X = np.linspace(0.5, 10, 40)
NOISE = np.random.default_rng(0).normal(0, 0.03, 40)


@pytest.mark.parametrize(
    ("mean", "y", "shape", "points"),
    [
        ("a*x/(v + x)", 5 * X / (2 + X), ("increasing", "concave"),
         [("vertical asymptote", "-v", None), ("origin", None, "0*a"), ("zero", "0*a", None),
          ("half response", "v", "a/2"), ("asymptote", None, "a")]),
        ("a*(1 - exp(-k*(x - c)))", 5 - 5 * np.exp(0.2 - 0.4 * X), ("increasing", "concave"),
         [("origin", None, "a*(1 - exp(k*c))"), ("zero", "c", None),
          ("half response", "c + log(2)/k", "a/2"), ("asymptote", None, "a")]),
        ("a*exp(-b*exp(-k*x))", 5 * np.exp(-6 * np.exp(-0.7 * X)), ("increasing", "mixed"),
         [("asymptote", None, "0*a"), ("origin", None, "a*exp(-b)"),
          ("inflection", "log(b)/k", "a*exp(-1)"), ("half response", "log(b/log(2))/k", "a/2"),
          ("asymptote", None, "a")]),
        ("a*x*exp(-k*x)", 3 * X * np.exp(-0.5 * X), ("not monotone", "mixed"),
         [("origin", None, "0*a"), ("zero", "0*a", None), ("maximum", "1/k", "a/k*exp(-1)"),
          ("inflection", "2/k", "2*a/k*exp(-2)"), ("asymptote", None, "0*a")]),
        ("c + a*exp(-k*x)", 1 + 4 * np.exp(-0.5 * X), ("decreasing", "convex"),
         [("origin", None, "c + a"), ("half response", "log(2)/k", "c + a/2"),
          ("asymptote", None, "c")]),
        ("a - b*abs(x - k)", 4 - np.abs(X - 5.1), ("not monotone", "concave"),
         [("origin", None, "a - b*k"), ("zero", "k - a/b", None), ("maximum", "k", None),
          ("zero", "k + a/b", None)]),
    ],
)  # fmt: skip
@pytest.mark.parametrize("scale", [1, 1e-5])
def test_features_against_closed_forms(mean, y, shape, points, scale):
    fit = sr.nls(f"y ~ nl({mean})", {"x": X * scale, "y": (y + NOISE) / scale})
    found = fit.curve_features()
    assert (found.trend, found.curvature) == shape
    assert list(found.table.index) == [name for name, _, _ in points]
    for (_, *formulas), (_, row) in zip(points, found.table.iterrows(), strict=True):
        for axis, formula in zip("xy", formulas, strict=True):
            if formula:
                exact = fit.delta_method(formula).iloc[0]
                close(row[axis], exact.estimate, 1e-6)
                close(row[f"{axis}_se"], exact.std_error, 1e-4)


def test_features_by_group_and_through_a_transform():
    fit = sr.nls("rate ~ nl(logistic(log(conc), a[state], m, s))", sr.dataset("puromycin"))
    table = fit.curve_features().table
    close(table.loc["half response"].x, np.exp([fit.coef()["m"]] * 2), 1e-6)
    close(table.loc["asymptote"].y, fit.coef()[:2], 1e-6)
    assert list(table.loc["asymptote"].state) == ["treated", "untreated"]


def test_other_models_are_told_what_applies():
    fit = sr.multinom("Species ~ Sepal.Width", sr.dataset("iris"))
    for verb, args in ((sr.curve_features, ()), (sr.inverse_predict, (1,))):
        with pytest.raises(sr.StatregError, match="lm, glm and nls"):
            verb(fit, *args)


@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
def test_dates_as_the_axis(zone):
    first, t = pd.Timestamp("2024-01-01", tz=zone), np.arange(0.0, 80)
    y = 50 / (1 + np.exp((40 - t) / 6)) + np.cos(t)
    data = pd.DataFrame({"t": t, "day": first + pd.to_timedelta(t, "D"), "y": y})
    dated, plain = (sr.nls(f"y ~ nl(logistic({x}, a, m, s))", data) for x in ("day", "t"))

    def since(dates):
        return (dates - first) / pd.Timedelta(days=1)

    found, expected = dated.inverse_predict([10, 25]), plain.inverse_predict([10, 25])
    for name in ("estimate", "lwr", "upr"):
        close(since(found[name]), expected[name], 1e-7)
    close(found.std_error, expected.std_error, 1e-5)
    features = dated.curve_features()
    assert list(features.table.index).count("asymptote") == 2 and "2024-02-" in str(features)
    close(since(features.table.x["half response"]), plain.coef()["m"], 1e-6)
    inside = dated.curve_features(within=("2024-01-20", "2024-03-01"))
    assert inside.shape["from"][0] == pd.Timestamp("2024-01-20", tz=zone)
    with pytest.raises(sr.StatregError, match="as dates"):
        dated.inverse_predict(10, within=(0, "soon"))


def test_durations_and_dates_that_are_compared_with_text():
    t = np.arange(20.0)
    data = pd.DataFrame({"span": pd.to_timedelta(t, "h"), "y": 2 * t + 100 * (t > 9.5)})
    data["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(t, "D")
    found = sr.lm("y ~ day + I(day > '2024-01-10')", data).inverse_predict(131).estimate[0]
    assert found == pd.Timestamp("2024-01-16 12:00")
    assert sr.lm("y ~ span", data[:9]).inverse_predict(7).estimate[0] == pd.Timedelta("3.5h")


def test_a_jump_is_no_turning_point_and_gives_no_interval():
    x = np.arange(30.0)
    y = 0.1 * x - 2 + 4 * (x > 11) + 0.01 * np.cos(x)
    fit = sr.nls("y ~ nl(a + b*x + c*(x > k))", {"x": x, "y": y})
    table = fit.curve_features().table
    assert list(table.index) == ["origin", "jump"]
    close(table.loc["jump", ["x", "y"]], [11.5, fit.predict({"x": [11.500001]})[0]], 1e-6)
    found = fit.inverse_predict([1, 4])
    close(found.estimate, [11.5, 20], 1e-3)
    assert found.lwr.isna().tolist() == [True, False]
