"""Nonlinear least squares against R."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from support import close, reference

import statreg as sr

ENZYME = "rate ~ nl(a*conc/(v + conc))"
PUROMYCIN = sr.dataset("puromycin")


@pytest.mark.parametrize("start", [None, {"v": 1}, {"a": 200, "v": 0.1}])
@pytest.mark.parametrize("weights", [None, "1/conc"])
def test_against_r(start, weights):
    data, expected = (
        sr.dataset("puromycin"),
        reference("core")["nls TRUE" if weights else "nls FALSE"],
    )
    fit = sr.nls("rate ~ nl(a[state]*conc/(v + conc))", data, start=start, weights=weights)
    close(fit.coef(), expected["coef"], 1e-6)
    close(fit.vcov(), expected["vcov"], 1e-6)
    close([fit.sigma(), fit.loglik(), fit.aic(), fit.bic()], expected["measures"])


def test_noise_free_data_converge():
    x = np.array([1, 2, 3, 6, 8, 10.0])
    fit = sr.nls("y ~ nl(a*x/(v + x))", {"x": x, "y": 12 * x / (2 + x)}, start={"a": 10, "v": 1})
    close(fit.coef(), [12, 2], 1e-13)


def test_parameters_that_cannot_be_told_apart_are_named():
    with pytest.raises(sr.StatregError, match="size.*shift"):
        start = {"size": 5, "b": 0.1, "shift": 0.5}
        sr.nls("dist ~ nl(size*exp(b*speed + shift))", sr.dataset("cars"), start=start)


def test_no_name_is_reserved():
    data = sr.dataset("mtcars").rename(columns={"wt": "I", "hp": "S", "qsec": "N"})
    fit = sr.nls("mpg ~ nl(E + lambda*I + gamma*S + T*N)", data)
    assert list(fit.coef().index) == ["E", "lambda", "gamma", "T"]
    linear = sr.lm("mpg ~ I + S + N", data)
    close(fit.tidy().iloc[:, 1:], linear.tidy().iloc[:, 1:])
    close(fit.influence_measures(), linear.influence_measures(), 1e-8)


def test_zero_to_a_power_has_a_derivative():
    data = {"x": [0, 1, 2, 3, 4], "y": [0, 2.1, 3.2, 4.4, 5.2]}
    fit, without = (sr.nls("y ~ nl(a*x^b)", data, subset=subset) for subset in (None, "x > 0"))
    close(fit.coef(), without.coef())
    close(fit.vcov() * 3 / 2, without.vcov(), 1e-7)


def test_a_users_function_of_a_parameter():
    data, env = sr.dataset("puromycin"), {"rise": lambda x, v: x / (v + x)}
    own = sr.nls("rate ~ nl(a*rise(conc, v))", data, env=env)
    close(
        own.tidy().iloc[:, 1:],
        sr.nls("rate ~ nl(a*conc/(v + conc))", data).tidy().iloc[:, 1:],
        1e-7,
    )


def agrees(fit, key, tolerance):
    expected = reference("nls")[key]
    close(fit.coef(), expected["coef"], tolerance)
    close(fit.tidy().std_error, expected["se"], tolerance)
    assert fit.deviance() <= expected["rss"][0] * (1 + 1e-12)
    close(fit.deviance(), expected["rss"], 1e-8)


@pytest.mark.parametrize(
    "mean",
    [
        "SSlogis(log(conc), A, m, s)", "SSfpl(log(conc), A, B, m, s)", "SSmicmen(conc, V, K)",
        "SSgompertz(log(conc), A, b, r)", "SSweibull(conc, A, D, l, w)", "SSasymp(conc, A, R, l)",
        "SSasympOff(conc, A, l, c)", "SSasympOrig(conc, A, l)",
    ],
)  # fmt: skip
def test_rs_self_starting_models(mean):
    agrees(sr.nls(f"density ~ {mean}", sr.dataset("dnase")), mean.partition("(")[0], 2e-4)


def test_bounds_and_fixed_values():
    bounded = sr.nls(ENZYME, PUROMYCIN, bounds={"a": (None, 180)})
    agrees(bounded, "bounded", 1e-5)
    assert bounded.confint().loc["a"].iloc[1] == 180 and "At a bound: a" in str(bounded)
    agrees(sr.nls(ENZYME, PUROMYCIN, fixed={"a": 180}), "fixed", 1e-6)
    formula = "rate ~ nl((a + d[state])*conc/(v + conc))"
    agrees(sr.nls(formula, PUROMYCIN, fixed={"d[treated]": 0}), "difference", 1e-6)


def test_profile_intervals():
    fit, expected = sr.nls(ENZYME, PUROMYCIN), reference("nls")["profile"]
    close(fit.confint(), expected["limits"], 1e-7)
    close(fit.confint(), expected["r"], 1e-3)
    trace = fit.profile("v")
    held = sr.nls(ENZYME, PUROMYCIN, fixed={"v": trace.value[3]})
    close(trace.tau[3], -np.sqrt(held.deviance() - fit.deviance()) / fit.sigma(), 1e-8)


@pytest.mark.parametrize("mean", ["a*x/(v + x)", "a*(1 - exp(-x/v))"])
def test_an_interval_is_open_where_a_straight_line_fits_too(mean):
    data = {"x": [1, 2, 3, 4, 5, 6], "y": [1.3, 1.8, 3.4, 3.7, 5.1, 5.4]}
    fit = sr.nls(f"y ~ nl({mean})", data)
    line = sr.lm("y ~ 0 + x", data)
    assert (line.deviance() - fit.deviance()) / fit.sigma() ** 2 < 2.776**2
    limits = fit.confint()
    assert (limits.iloc[:, 1] == np.inf).all() and (limits.iloc[:, 0] > 0).all()
    for name, low in limits.iloc[:, 0].items():
        rise = fit.update(fixed={name: low}).deviance() - fit.deviance()
        close(np.sqrt(rise) / fit.sigma(), 2.776445105198, 1e-6)


@pytest.mark.parametrize("variance", ["power(conc)", "exp(conc)", "by(state)"])
def test_variance_models_against_gnls(variance):
    fit, expected = sr.nls(ENZYME, PUROMYCIN, variance=variance), reference("nls")[variance]
    close(fit.coef(), expected["coef"], 1e-4)
    close(fit.tidy().std_error, expected["se"], 1e-3)
    close([fit.loglik(), fit.aic()], expected["measures"][:2], 1e-8)
    close(fit.sigma(), expected["measures"][2], 1e-3)
    close(fit.variance_parameters.estimate.iloc[-1], expected["delta"], 1e-3)
    close(fit.residuals("pearson"), expected["pearson"], 1e-2)
    assert fit.term_test == "likelihood"


def test_a_variance_model_acts_as_its_weights_do():
    fit = sr.nls(ENZYME, PUROMYCIN, variance="power(conc)")
    weights = PUROMYCIN.conc ** (-2 * fit.variance_parameters.estimate["delta"])
    weighted = sr.nls(ENZYME, PUROMYCIN, weights=weights)
    close(fit.influence_measures(), weighted.influence_measures(), 1e-6)
    close(
        fit.predict(PUROMYCIN, interval="prediction"),
        weighted.predict(PUROMYCIN, interval="prediction", weights=weights),
        1e-7,
    )
    low = fit.confint().iloc[0, 0]
    held = sr.nls(ENZYME, PUROMYCIN, variance="power(conc)", fixed={"a": low})
    close(21 * np.expm1(2 * (fit.loglik() - held.loglik()) / 23), 2.079613844728**2, 1e-6)


def test_variance_that_follows_the_mean():
    fit = sr.nls("dist ~ nl(a*speed^b)", sr.dataset("cars"), variance="power(fitted)")
    expected = reference("nls")["power(fitted)"]
    close([*fit.coef(), *fit.variance_parameters.estimate], expected["coef"], 1e-5)
    close(fit.loglik(), expected["loglik"], 1e-11)


def test_groups_of_the_variance_are_needed_only_for_prediction_intervals():
    fit, new = sr.nls(ENZYME, PUROMYCIN, variance="by(state)"), {"conc": [1.0]}
    close(fit.predict(new), fit.coef()["a"] / (fit.coef()["v"] + 1))
    with pytest.raises(sr.StatregError, match="state"):
        fit.predict(new, interval="prediction")


def logistic_groups(count):
    random = np.random.default_rng(3)
    g, x = np.repeat(np.arange(count), 12), np.tile(np.linspace(0, 10, 12), count)
    top, middle = random.uniform(5, 50, count), random.uniform(3, 7, count)
    y = top[g] / (1 + np.exp(middle[g] - x)) + random.normal(0, 0.3, len(x))
    return pd.DataFrame({"g": g, "x": x, "y": y})


def test_many_groups_equal_separate_fits():
    data = logistic_groups(16)
    fit = sr.nls("y ~ nl(logistic(x, a[g], m[g], s[g]))", data)
    table = sr.fit_by("y ~ nl(logistic(x, a, m, s))", data, "g", keep_fits=True)
    close(fit.coef(), table[["a", "m", "s"]].T, 1e-7)
    errors = table[["se_a", "se_m", "se_s"]].T / table.sigma * fit.sigma()
    close(fit.tidy().std_error, errors, 1e-7)
    close(fit.hatvalues(), np.concatenate([one.hatvalues() for one in table.fit]), 1e-7)


@pytest.mark.parametrize("options", [{}, {"fixed": {"a[3]": 20}, "bounds": {"m": (3.5, None)}}])
def test_profiles_of_many_groups_with_a_shared_parameter(options):
    data = logistic_groups(50)
    # One group knows most about the shared parameter, and so drags the others far.
    data["w"] = np.where(data.g == 0, 1.0, 0.01)
    data["y"] += (data.g > 0) * np.random.default_rng(0).normal(0, 1, len(data))
    formula = "y ~ nl(logistic(x, a[g], m[g], s))"
    fit = sr.nls(formula, data, weights="w", **options)
    limits, cutoff = fit.confint(), stats.t.ppf(0.975, fit.df_residual())
    for name in ("a[0]", "m[0]", "a[7]"):
        for limit in limits.loc[name]:
            fixed = options.get("fixed", {}) | {name: limit}
            held = fit.update(fixed=fixed, start=fit.coef().drop(name))
            close(np.sqrt(held.deviance() - fit.deviance()) / fit.sigma(), cutoff, 2e-6)


def test_crossed_groups_equal_a_linear_model():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(900) % 60, "h": random.integers(70, size=900)})
    data["y"] = random.normal(size=900)
    fit = sr.nls("y ~ nl(a[g] + b[h])", data, fixed={"b[0]": 0})
    linear = sr.lm("y ~ 0 + factor(g) + factor(h)", data)
    close(fit.tidy().iloc[:, 1:], linear.tidy().iloc[:, 1:], 1e-7)
    close(fit.hatvalues(), linear.hatvalues(), 1e-8)


@pytest.mark.parametrize("shape", ["a*exp({})", "a*exp(k*x0) + {}"])
def test_a_wide_curve_needs_no_starts(shape):
    x = np.random.default_rng(0).normal(size=(71, 600))
    slopes, names = np.cos(np.arange(70)) / 20, [f"b{place}" for place in range(1, 71)]
    mean = shape.format(" + ".join(f"{name}*x{name[1:]}" for name in names))
    y = 3 * np.exp(0.5 * x[0]) + slopes @ x[1:] if "k" in shape else 3 * np.exp(slopes @ x[1:])
    fit = sr.nls(f"y ~ nl({mean})", {"y": y} | {f"x{at}": one for at, one in enumerate(x)})
    close(fit.coef()[["a", *names]], [3, *slopes], 1e-9)


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 10, 12, 17, 43])
def test_a_rate_so_small_that_a_sample_may_give_it_the_wrong_sign(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=30_000)
    y = 10 + x + random.normal(size=len(x))

    def rss(k):
        return np.linalg.lstsq(np.c_[1 + 0 * x, np.expm1(k * x) / k], y, rcond=None)[1][0]

    best = optimize.minimize_scalar(rss, bounds=(-0.2, 0.21), options={"xatol": 1e-9})
    close(sr.nls("y ~ nl(a + b*exp(k*x))", {"x": x, "y": y}).deviance(), best.fun, 1e-9)


def test_one_bad_group_does_not_lose_the_others():
    data = pd.concat([PUROMYCIN.astype({"state": str}), PUROMYCIN[:1].assign(state="lone")])
    with pytest.warns(sr.StatregWarning, match="1 of 3 groups"):
        table = sr.fit_by(ENZYME, data, "state", weights=1 / data.conc.to_numpy())
    assert table.status.to_dict() == {"lone": "failed", "treated": "ok", "untreated": "ok"}
    assert "Too few rows" in table.message["lone"]
    alone = sr.nls(ENZYME, PUROMYCIN, subset="state == 'treated'", weights="1/conc")
    close(table.loc["treated", ["a", "v"]], alone.coef())
    with pytest.raises(sr.StatregError, match="Did you mean 'weights'"):
        sr.fit_by(ENZYME, data, "state", wieghts="conc")


def test_fit_by_takes_any_model():
    cars = sr.dataset("mtcars")
    table = sr.fit_by("carb ~ wt", cars, ["am", "vs"], model=sr.glm, family="poisson")
    alone = sr.glm("carb ~ wt", cars, family="poisson", subset="am == 1 & vs == 0")
    close(table.loc[(1, 0), ["(Intercept)", "wt"]], alone.coef())


@pytest.mark.parametrize(
    ("mean", "options", "message"),
    [
        ("a*conc/(v + cnc)", {}, "v, cnc apart.*Did you mean 'conc'"),
        ("a*log(conc - v)", {"start": {"a": 1, "v": 0.1}}, r"log.conc - v. is undefined in row 0"),
        ("a*log(conc - v)", {"start": {"v": 0.1}}, r"log\(conc - v\) is undefined in row 0"),
        ("a*sqrt(-conc - v^2)", {}, "No values were found.*sqrt"),
        ("a*conc^b", {"subset": [0]}, "Too few rows: there are 1, for 2"),
        ("a*conc^b", {"subset": [0, 1]}, "only 1 distinct"),
        ("a*conc^b", {"start": {"B": 1}}, "Did you mean 'b'"),
        ("a*conc^b", {"start": {"conc": 1}}, "column of the data"),
        ("a*conc^b", {"start": {"b": "1"}}, "finite number for b"),
        ("a*conc^b", {"start": [1, 1]}, "dict by parameter"),
        ("a*conc^b", {"start": {"b": 2}, "bounds": {"b": (0, 1)}}, "outside its bounds"),
        ("a*conc^b", {"bounds": {"b": (1, 1)}}, "use fixed="),
        ("a*conc^b", {"bounds": {"b": 1}}, "lowest, highest"),
        ("a*conc^b", {"fixed": {"c": 1}}, "not among the parameters"),
        ("a*conc^b", {"fixed": {"a": 1, "b": 1}}, "nothing to estimate"),
        ("a[state]*conc^b", {"start": {"a": [1, 2, 3]}}, "3 values for a, which has 2 groups"),
        ("a*conc^b", {"variance": "powr(conc)"}, "Did you mean 'power'"),
        ("a*conc^b", {"variance": "power(conc - 0.02)"}, "is 0 in row 0"),
        ("logistic(conc, a, b)", {}, "needs more arguments"),
    ],
)  # fmt: skip
def test_bad_input(mean, options, message):
    with pytest.raises(sr.StatregError, match=message):
        sr.nls(f"rate ~ nl({mean})", PUROMYCIN, **options)


@pytest.mark.parametrize(
    ("mean", "expected"),
    [
        ("a*conc/(v + conc)", {"a": "counts/min", "v": "mg/L"}),
        ("a*(1 - exp(-k*(conc - c)))", {"a": "counts/min", "k": "L/mg", "c": "mg/L"}),
        ("a*conc^h/(k^h + conc^h)", {"a": "counts/min", "h": "1", "k": "mg/L"}),
        ("a*conc^b", {"a": "counts*L^b/(min*mg^b)", "b": "1"}),
        ("a + b*sqrt(conc)", {"a": "counts/min", "b": "counts*L^(1/2)/(min*mg^(1/2))"}),
        ("conc/(p + q*conc)", {"p": "mg*min/(L*counts)", "q": "min/counts"}),
        ("a/(1 + exp(b*(log(e) - log(conc))))", {"a": "counts/min", "b": "1", "e": "mg/L"}),
    ],
)
def test_units(mean, expected):
    units = {"conc": "mg L^-1", "rate": "counts/min"}
    assert sr.nls(f"rate ~ nl({mean})", PUROMYCIN, units=units).units == expected


@pytest.mark.parametrize("mean", ["a*conc/(1 + conc)", "a*exp(conc)", "a*conc/(a + conc)"])
def test_inconsistent_units_are_refused(mean):
    with pytest.raises(sr.FormulaError, match="units do not agree"):
        sr.nls(f"rate ~ nl({mean})", PUROMYCIN, units={"conc": "ppm", "rate": "counts/min"})


def test_derivatives_read_back_as_formulas():
    sympy = pytest.importorskip("sympy")
    mean = "a*(1 - exp(-k*(conc - c)))"
    table = sr.nls(f"rate ~ nl({mean})", PUROMYCIN).derivatives().table
    assert table.linear.to_dict() == {"a": True, "k": False, "c": False}
    for name, text in table.derivative.items():
        assert sympy.simplify(sympy.sympify(text) - sympy.diff(mean, name)) == 0


def test_a_notebook_typesets_the_equation_and_no_name_escapes():
    data = PUROMYCIN.rename(columns={"conc": "<b>$}"})
    fit = sr.nls("rate ~ nl(a*`<b>$}`/(v + `<b>$}`))", data)
    for shown in (fit, fit.summary(), fit.derivatives()):
        assert "\\frac" in shown._repr_html_() and "<b>$" not in shown._repr_html_()
    assert "$" not in fit.equation().to_latex() and "190.8" in fit.equation().to_latex()


def test_pickling_and_updating():
    fit = sr.nls(ENZYME, PUROMYCIN, variance="exp(conc)", bounds={"v": (0, 1)}, start={"v": 0.1})
    limits = fit.confint()
    copy, report = pickle.loads(pickle.dumps((fit, fit.summary())))
    close(copy.confint(), limits)
    assert str(report) == str(fit.summary())
    power = sr.nls("rate ~ nl(a*conc^b)", PUROMYCIN, variance="exp(conc)")
    close(fit.update(". ~ nl(a*conc^b)").coef(), power.coef(), 1e-7)


@pytest.mark.parametrize("mean", ["c + a*(x - k)^b*(x > k)", "c + (x >= k)*a*(x - k)^b"])
def test_a_test_guards_a_power_that_is_undefined_where_it_fails(mean):
    x = np.linspace(0, 10, 41)
    fit = sr.nls(f"y ~ nl({mean})", {"x": x, "y": 1 + 2 * np.maximum(x - 3.1, 0) ** 1.6})
    close(fit.coef()[["c", "a", "k", "b"]], [1, 2, 3.1, 1.6], 1e-7)
