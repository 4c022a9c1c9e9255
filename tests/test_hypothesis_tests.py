"""Hypotheses, the delta method and tests of the assumptions, against car, lmtest and sandwich."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, special
from support import REFERENCE, close, reference

import statreg as sr
from statreg.frame import rows
from statreg.inference.profile import Profile
from statreg.numerics.quadratic_forms import chance_negative

R = reference("tests")
SIDES = ("greater", "less", "two.sided")


def agrees(test, expected, tolerance=1e-9):
    np.testing.assert_allclose([test.statistic, test.p_value], expected, rtol=tolerance)


def f_test(test):
    return [test.statistic, test.df, test.df_residual, test.p_value]


@pytest.mark.parametrize("key", [key for key in R if ";" in key])
def test_linear_models(key):
    name, formula = key.split(";")
    fit, r = sr.lm(formula, sr.dataset(name)), R[key]
    close(sr.vif(fit).GVIF, r["vif"])
    agrees(sr.breusch_pagan(fit), r["breusch_pagan"])
    agrees(fit.breusch_pagan(studentize=False), r["plain"])
    agrees(fit.breusch_pagan("~ fitted", studentize=False), r["fitted"])
    close(sr.durbin_watson(fit).statistic, r["durbin_watson"])
    close([fit.durbin_watson(side).p_value for side in SIDES], r["tails"], 1e-7)
    close([fit.durbin_watson(side, exact=False).p_value for side in SIDES], r["normal_tails"])
    agrees(sr.shapiro(fit), r["shapiro"])
    found = sr.boxcox(fit)
    assert found.power == pytest.approx(r["power"][0], abs=1e-5)
    close(found.tests.statistic[["log", "none"]], r["power_tests"], 1e-6)
    close(sr.outlier_test(fit), r["outliers"])


def test_options():
    fit = sr.lm("mpg ~ wt + hp", sr.dataset("mtcars"))
    agrees(fit.breusch_pagan("~ qsec + factor(am)"), R["options"]["terms"])
    agrees(fit.durbin_watson(order_by="qsec"), R["options"]["ordered"], 1e-7)


def test_durbin_watson_does_not_depend_on_the_blocks(monkeypatch):
    monkeypatch.setattr(rows, "BLOCK_ROWS", (7, 7))
    found = sr.lm("foodexp ~ income", sr.dataset("engel")).durbin_watson()
    close(found.p_value, R["engel;foodexp ~ income"]["tails"][0])


@pytest.mark.parametrize(
    ("df", "other", "ratio"), [(1, 1, 1e-8), (3, 40, 0.01), (50, 50, 0.05), (500, 1, 0.5)]
)
def test_quadratic_forms_give_the_f_distribution(df, other, ratio):
    weights = np.r_[np.ones(df) / df, -np.ones(other) * ratio / other]
    close(chance_negative(weights), special.fdtr(df, other, ratio), 1e-11)


@pytest.mark.parametrize("n", [3, 4, 5, 6, 11, 12, 50, 5000])
def test_shapiro_of_numbers(n):
    steps = np.arange(1, n + 1)
    values = np.tan(0.3 * np.sin(steps)) + np.cos(steps**2)
    agrees(sr.shapiro([*values, np.nan]), R[f"shapiro {n}"]["test"], 1e-8)


def test_boxcox_interval_units_and_profile():
    cars = sr.dataset("cars")
    fit = sr.lm("dist ~ speed", cars)
    found = pickle.loads(pickle.dumps(fit.boxcox(0.9)))
    assert found.interval == pytest.approx(R["boxcox"]["interval"], abs=2e-5)
    assert found.loglik - found.tests.statistic["none"] / 2 == pytest.approx(fit.loglik())
    assert found.profile.loglik.max() == pytest.approx(found.loglik, abs=0.01)
    for response, factor in [("I(dist*1e140)", 1), ("I(dist^0.01)", 100), ("1/dist", -1)]:
        close(sr.lm(f"{response} ~ speed", cars).boxcox().power, found.power * factor, 1e-6)
    close(sr.lm("dist ~ 0 + speed", cars).boxcox().power, R["boxcox"]["origin"], 1e-6)


def test_weights_are_precisions():
    fit, r = sr.lm("dist ~ speed", sr.dataset("cars"), weights="1/speed"), R["weighted"]
    agrees(fit.breusch_pagan(), r["breusch_pagan"])
    agrees(fit.durbin_watson(), r["durbin_watson"], 1e-7)
    agrees(fit.shapiro(), r["shapiro"])
    close(f_test(sr.lack_of_fit(fit)), r["lack_of_fit"])


def test_curves():
    fit, r = sr.nls("rate ~ nl(a*conc/(v + conc))", sr.dataset("puromycin")), R["nls"]
    for name in ("breusch_pagan", "durbin_watson", "shapiro"):
        agrees(getattr(fit, name)(), r[name], 1e-6)
    close(f_test(fit.lack_of_fit()), r["lack_of_fit"], 1e-6)
    close(fit.outlier_test()[["rstudent", "p_value"]], r["outlier"], 1e-6)
    agrees(fit.linear_hypothesis("a = 200, v = 0.05", test="chisq"), r["hypothesis"], 1e-6)
    close(fit.delta_method("log(a)/sqrt(v)", df=np.inf), r["delta"], 1e-6)
    close(fit.delta_method(["a", "v"], 0.9)[["lwr", "upr"]], fit.confint(0.9, method="wald"))
    close(fit.vcov("HC0"), r["sandwich"], 1e-6)


def test_hypotheses_in_every_spelling():
    fit = sr.lm("mpg ~ wt * factor(cyl) + I(hp^2)", sr.dataset("mtcars"))
    equations = ["factor(cyl)6 = factor(cyl)8", "2 wt + wt:factor(cyl)6 = -8"]
    r, matrix = R["hypothesis"], [[0, 0, 1, -1, 0, 0, 0], [0, 2, 0, 0, 0, 1, 0]]
    agrees(sr.linear_hypothesis(fit, equations), r["plain"])
    agrees(fit.linear_hypothesis(matrix, [0, -8]), r["plain"])
    spelt = "`factor(cyl)6` - factor( cyl )8; wt == -4 - wt : factor(cyl)6/2"
    agrees(fit.linear_hypothesis(spelt), r["plain"])
    agrees(fit.linear_hypothesis([*equations, "factor(cyl)8 = factor(cyl)6"]), r["plain"])
    agrees(fit.linear_hypothesis(equations, vcov="HC3"), r["robust"])
    agrees(fit.linear_hypothesis(equations, vcov=fit.vcov(cluster="carb")), r["clustered"])
    assert fit.linear_hypothesis("wt = I(hp^2) = 0").df == 2
    found = fit.delta_method({"one": "exp(Intercept)", "two": "exp((Intercept))"})
    close(found.estimate, [np.exp(fit.coef().iloc[0])] * 2)
    assert "factor(cyl)6 = factor(cyl)8" in repr(fit.linear_hypothesis(equations))


@pytest.mark.parametrize("name", ["lm", "binomial", "quasipoisson"])
def test_sandwiches(name):
    data, right = sr.dataset("birthwt"), " ~ lwt + factor(race)"
    if name == "lm":
        fit = sr.lm("bwt" + right, data, weights="age")
    elif name == "binomial":
        fit = sr.glm("low" + right, data, family=name, link="probit")
    else:
        fit = sr.glm("ftv" + right, data, family=name)
    r = R[f"sandwich {name}"]
    for kind in ("HC0", "HC1", "HC2", "HC3"):
        close(fit.vcov(kind), r[kind], 1e-6)
    close(fit.vcov(cluster="age"), r["cluster"], 1e-6)
    close(fit.vif().GVIF, r["vif"], 1e-6)


def test_poisson():
    fit, r = sr.glm("Days ~ Eth + Age", sr.dataset("quine"), family="poisson"), R["poisson"]
    agrees(fit.linear_hypothesis(["AgeF1 = AgeF2", "AgeF3"]), r["hypothesis"], 1e-6)
    close(fit.delta_method("exp(AgeF1 - AgeF2)"), r["delta"], 1e-7)
    close(fit.outlier_test()[["rstudent", "bonferroni_p"]], r["outliers"], 1e-6)


def test_multinom():
    fit, r = sr.multinom("Age ~ Sex + Eth + log(Days + 1)", sr.dataset("quine")), R["multinom"]
    close(fit.linear_hypothesis("F1:SexM = F2:SexM, F3:EthN").statistic, r["hypothesis"], 1e-5)
    close(fit.delta_method("exp(F1:SexM - F2:SexM)"), r["delta"], 1e-5)
    close(fit.vif().GVIF, r["vif"], 1e-5)


def test_lmer_uses_satterthwaites_df():
    fit, r = sr.lmer("y ~ dose + x + (1 | plot)", pd.read_csv(REFERENCE / "plots.csv")), R["lmer"]
    test = fit.linear_hypothesis("doselo = dosemid = 0")
    np.testing.assert_allclose(
        [test.statistic, test.df_residual, test.p_value], r["hypothesis"], 1e-4
    )
    close(fit.delta_method("doselo - dosemid"), r["delta"], 1e-5)
    close(fit.vif().GVIF, r["vif"], 1e-5)


def test_components_are_terms_of_their_own():
    fit = sr.multinom("Species ~ .", sr.dataset("iris"), components=2, quadratic=True)
    assert fit.vif().Df.to_dict() == dict.fromkeys(fit.coef().columns[1:], 2)


def test_a_fixed_parameter_is_a_constant():
    data, formula = sr.dataset("puromycin"), "rate ~ nl(a*conc/(v + conc))"
    held = sr.nls(formula, data, fixed={"v": 0.1})
    close(held.delta_method("a/v"), 10 * held.delta_method("a"))


def test_the_place_of_a_jump_has_no_standard_error_to_spread():
    x = np.arange(20.0)
    data = {"x": x, "y": 5 * (x > 8) + np.sin(x * x) / 2}
    fit = sr.nls("y ~ nl(a + b*(x > k))", data)
    found = fit.delta_method(["2*b", "k + 1"])
    close(found.std_error, [2 * fit.tidy().std_error[1], np.nan])
    assert fit.linear_hypothesis("b = 0").p_value == pytest.approx(fit.tidy().p_value[1])
    with pytest.raises(sr.StatregError, match="no standard error"):
        fit.linear_hypothesis("k = 1")


def test_aliased_coefficients():
    cars = sr.dataset("cars").assign(twice=lambda d: 2 * d.speed)
    fit, plain = sr.lm("dist ~ speed + twice", cars), sr.lm("dist ~ speed", cars)
    close(fit.linear_hypothesis("speed + 2*twice").statistic, plain.glance().statistic)
    with pytest.raises(sr.StatregError, match="cannot be tested"):
        fit.linear_hypothesis("twice = 0")
    with pytest.warns(sr.StatregWarning, match="do not determine"):
        assert fit.delta_method(["twice^2", "speed"]).isna().all(axis=None)
    with pytest.raises(sr.StatregError, match="twice is aliased"):
        fit.vif()
    assert fit.breusch_pagan().df == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.linear_hypothesis("sped = 1"), "Did you mean 'speed'"),
        (lambda m: m.linear_hypothesis("speed^2 = 1"), "delta_method"),
        (lambda m: m.linear_hypothesis("speed >= 1"), "not an equation"),
        (lambda m: m.linear_hypothesis("speed = 1, speed = 2"), "contradict"),
        (lambda m: m.linear_hypothesis("speed = speed"), "holds no coefficient"),
        (lambda m: m.linear_hypothesis([1, 2, 3]), "each of the 2"),
        (lambda m: m.delta_method("1 + 2"), "none of the fit's"),
        (lambda m: m.delta_method(None), "Give an expression"),
        (lambda m: m.update("I(dist - 2) ~ .").boxcox(), "is 0 in row 0"),
        (lambda m: m.update(". ~ factor(speed)").lack_of_fit(), "cannot lack fit"),
        (lambda m: sr.lm("sr ~ .", sr.dataset("savings")).lack_of_fit(), "needs replicates"),
        (lambda m: m.update(". ~ 1").breusch_pagan(), "no term"),
        (lambda m: m.update("I(2*speed) ~ speed").shapiro(), "exact"),
        (lambda m: sr.shapiro(np.arange(5001)), "5,000"),
        (lambda m: sr.shapiro(["a", "b", "c"]), "column of numbers"),
        (lambda m: sr.rq("dist ~ speed", sr.dataset("cars")).durbin_watson(), "lm and nls"),
        (lambda m: sr.vif("y ~ x"), "takes a fitted model"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(sr.StatregError, match=message):
        call(sr.lm("dist ~ speed", sr.dataset("cars")))


def test_smoothers_are_tested_as_r_tests_loess():
    cars, cycle, motors = map(sr.dataset, ("cars", "mcycle", "mtcars"))
    cases = {
        "cars": [sr.loess("dist ~ speed", cars, **one) for one in ({"degree": 1}, {"span": 0.5})],
        "rough_first": [sr.loess("accel ~ times", cycle, span=span) for span in (0.2, 0.3)],
        "predictors": [sr.loess(one, motors) for one in ("mpg ~ wt", "mpg ~ wt + hp")],
    }
    for name, fits in cases.items():
        close(sr.anova(*fits)[["F", "Pr(>F)"]][1:], R["smoothers"][name], 1e-7)
    third = sr.loess("accel ~ times", cycle, span=0.5)
    close(sr.anova(*cases["rough_first"], third).iloc[1, -2:], R["smoothers"]["rough_first"], 1e-7)


def test_a_spline_against_a_line_uses_the_trace_of_its_residual_form():
    cars = sr.dataset("cars")
    line, spline = sr.lm("dist ~ speed", cars), sr.smooth_spline("dist ~ speed", cars, df=5)
    fixed = spline.update(lam=spline.lam)
    rest = np.array([fixed.update(data=cars.assign(dist=one)).residuals() for one in np.eye(50)])
    df = (rest**2).sum()
    f = (line.deviance() - spline.deviance()) / (48 - df) / (spline.deviance() / df)
    close(sr.anova(line, spline)[["F", "Pr(>F)"]][1:], [f, special.fdtrc(48 - df, df, f)], 1e-4)
    assert sr.anova(spline, spline)["F"].isna().all()
    other = sr.lm("dist ~ z", cars.assign(z=np.arange(50) % 7))
    with pytest.warns(sr.StatregWarning, match="not nested in model 2 .which lacks z"):
        assert sr.anova(other, spline)["F"].isna().all()
    with pytest.raises(sr.StatregError, match="smoothers and lm fits"):
        sr.anova(spline, sr.rq("dist ~ speed", cars))
    with pytest.raises(sr.DataError, match="same rows"):
        sr.anova(line, spline.update(subset="speed > 4"))


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x * g + h", "y ~ nl(a[g] * exp(b * x))"])
def test_durbin_watson_with_many_levels_has_the_moments_of_the_dense_form(formula, monkeypatch):
    monkeypatch.setattr(rows, "BLOCK_ROWS", (170, 170))
    random, n = np.random.default_rng(3), 600
    data = {name: random.uniform(1, 2, n) for name in "xyw"}
    data |= {"g": [f"g{one // 5}" for one in range(n)], "h": [f"h{one % 23}" for one in range(n)]}
    fit = sr.estimate(formula, data, weights="w")
    if fit.kind == "nls":
        slopes = np.eye(120).repeat(5, axis=0) * np.exp(fit.coef()["b"] * data["x"])[:, None]
        x = np.column_stack([slopes, fit.fitted() * data["x"]])
    else:
        x = fit.model_matrix().to_numpy()
    steps = np.diff(linalg.null_space(x.T * np.sqrt(data["w"])), axis=0)
    values, found = np.linalg.eigvalsh(steps.T @ steps), fit.durbin_watson()
    spread = np.sqrt(2 * values.var() / (len(values) + 2))
    close(found.p_value, special.ndtr((found.statistic - values.mean()) / spread), 1e-7)


def test_a_matrix_that_is_no_covariance_is_refused():
    fit = sr.lm("mpg ~ wt + hp", sr.dataset("mtcars"))
    robust = fit.vcov("HC3")
    for wrong in (np.triu(robust), [[1, 5, 0], [5, 1, 0], [0, 0, 1]]):
        with pytest.raises(sr.StatregError, match="no covariance matrix"):
            fit.confint(vcov=wrong)
    copied = robust.map(lambda one: float(f"{one:.4g}"))
    close(fit.confint(vcov=copied), fit.confint(vcov="HC3"), 1e-3)


def test_right_sides_are_matched_to_equations_by_label():
    fit = sr.lm("mpg ~ wt + hp", sr.dataset("mtcars"))
    matrix = pd.DataFrame([[0, 1, 0], [0, 0, 1]], ["a", "b"])
    found = fit.linear_hypothesis(matrix, pd.Series({"b": 0, "a": -3}))
    close(found.statistic, fit.linear_hypothesis("wt = -3, hp = 0").statistic)


def test_parm_picks_intervals_by_name_or_position():
    fit = sr.lm("mpg ~ wt + hp", sr.dataset("mtcars"))
    for one in (fit, fit.bootstrap(200, seed=1), sr.glm(fit.formula, sr.dataset("mtcars"))):
        whole = one.confint()
        assert sr.confint(one, parm="wt").equals(whole.loc[["wt"]])
        assert one.confint(parm=["hp", 0]).equals(whole.iloc[[2, 0]])
    for wrong in ("w", 3, -1, True, 1.5):
        with pytest.raises(sr.StatregError, match="parm= takes names"):
            fit.confint(parm=wrong)


def test_parm_profiles_only_what_it_names(monkeypatch):
    random, g = np.random.default_rng(4), np.arange(450) % 45
    x = random.uniform(0, 10, len(g))
    data = pd.DataFrame(
        {"x": x, "g": g, "y": (5 + g % 7) * np.minimum(x, 6) + random.normal(size=450)}
    )
    data["event"] = (g == 0) | (random.uniform(size=450) < x / 12)
    with pytest.warns(sr.StatregWarning):
        separated = sr.glm("event ~ x + I(g == 0)", data, family="binomial")
    fits = [sr.nls(f"y ~ nl(a[g]*{mean})", data) for mean in ("x/(k + x)", "pmin(x, k)")]
    for fit in (separated, *fits):
        whole = fit.confint()
        for parm in ([1], [len(whole) - 1, 0]):
            close(fit.confint(parm=parm), whole.iloc[parm], 1e-5)
    found, limit = [], Profile.limit
    monkeypatch.setattr(Profile, "limit", lambda *args: found.append(args) or limit(*args))
    for fit in (separated, fits[0]):
        fit.confint(parm="x" if fit is separated else "k")
    assert len(found) == 4


def test_parm_serves_the_models_with_a_confint_of_their_own():
    mixed = sr.lmer("Reaction ~ Days + (1 | Subject)", sr.dataset("sleepstudy"))
    for fit in (mixed, sr.rq("Reaction ~ Days", sr.dataset("sleepstudy"))):
        assert fit.confint(parm="Days").equals(fit.confint().iloc[[1]])
    assert mixed.confint(method="profile", parm="sigma").index.tolist() == ["sigma"]
