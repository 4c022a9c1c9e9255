"""Marginal means against emmeans, and their comparisons and letters."""

import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import REFERENCE, close, reference

import statreg as sr
from statreg.analysis.mean_contrasts import named_contrasts
from statreg.inference.letters import compact_letters
from statreg.numerics.studentized_range import tukey_critical, tukey_p

R = reference("means")
NUMBERS = ["estimate", "std_error", "df", "lwr", "upr"]
TOLERANCES = {"lm": 1e-9, "glm": 1e-7, "lmer": 1e-5, "multinom": 1e-5}


def data_of(name):
    return pd.read_csv(REFERENCE / "plots.csv") if name == "plots" else sr.dataset(name)


def agree(table, expected, tolerance, columns=NUMBERS):
    """R's file has null for an infinite df, and for what is not estimable."""
    expected = pd.DataFrame(np.array(expected, dtype=float).reshape(-1, 5), columns=NUMBERS)
    for name in columns:
        close(
            table[name].replace(np.inf, np.nan), expected[name].replace(np.inf, np.nan), tolerance
        )


@pytest.mark.parametrize("key", [key for key in R if ";" in key])
def test_means_and_pairs_match_emmeans(key):
    model, name, formula, options, specs, keywords = key.split(";")
    fit = getattr(sr, model)(formula, data_of(name), **json.loads(options))
    means = sr.emmeans(fit, specs, **json.loads(keywords))
    agree(means.table, R[key]["table"], TOLERANCES[model])
    pairs = means.pairs()
    agree(pairs, R[key]["pairs"], TOLERANCES[model], NUMBERS[:3])
    agree(pairs, R[key]["pairs"], 1e-4, NUMBERS[3:])  # R's qtukey promises four digits.
    np.testing.assert_allclose(pairs.p_value, np.array(R[key]["p"], float), rtol=1e-4, atol=1e-7)
    assert pairs.contrast.tolist() == R[key]["labels"]
    assert "Marginal means" in repr(pickle.loads(pickle.dumps(means)))


@pytest.mark.parametrize("adjust", ["bonferroni", "holm", "sidak", "scheffe", "fdr", "none"])
def test_adjustments(adjust):
    pairs = sr.lm("Days ~ Age + Sex", data_of("quine")).emmeans("Age").pairs(adjust, reverse=True)
    agree(pairs, R[adjust]["pairs"], 1e-9)
    close(pairs.p_value, R[adjust]["p"])


def test_the_verbs_of_a_fit_take_means():
    fit = sr.lm("Days ~ Age + Sex", data_of("quine"))
    means = fit.emmeans("Age")
    assert sr.confint(means, 0.8).equals(sr.tidy(fit.emmeans("Age", level=0.8)))
    assert "Averaged over the levels of Sex" in repr(sr.summary(means))


def test_own_contrasts():
    means = sr.lm("Days ~ Age + Sex", data_of("quine")).emmeans("Age")
    found = means.contrast({"trend": [-3, -1, 1, 3], "ends": [0.5, -0.5, -0.5, 0.5]}, "holm")
    agree(found, R["contrast"]["pairs"], 1e-9)
    close(found.p_value, R["contrast"]["p"])


def test_means_of_curves():
    fit = sr.nls("rate ~ nl(a[state]*conc/(v + conc))", data_of("puromycin"))
    means, columns = fit.emmeans("state", at={"conc": 0.2}), ["estimate", "std_error"]
    close(means.table[columns], R["nls"]["each"], 1e-6)
    close(means.pairs()[columns], R["nls"]["difference"], 1e-6)
    close(fit.emmeans(at={"conc": 0.2}).table[columns], R["nls"]["average"], 1e-6)


def test_quantile_means_are_predictions():
    fit = sr.rq("y ~ dose + x", data_of("plots"), tau=0.6)
    table = fit.emmeans("dose", at={"x": 3}).table
    band = fit.predict({"dose": ["hi", "lo", "mid"], "x": [3] * 3}, interval="confidence")
    close(table[["estimate", "lwr", "upr"]], band)


@pytest.mark.parametrize(
    ("response", "back"),
    [
        ("log(y + 1)", np.expm1),
        ("1/y", lambda u: 1 / u),
        ("2*sqrt(y)", lambda u: (u / 2) ** 2),
        ("I(y^-0.5)", lambda u: u**-2),
        ("log(y, 3)", lambda u: 3**u),
        ("log(y/exposure)", np.exp),
        ("qlogis(y/100)", lambda u: 100 / (1 + np.exp(-u))),
        ("asin(sqrt(y/100))", lambda u: 100 * np.sin(u) ** 2),
        ("scale(y)", lambda u: data_of("plots").y.mean() + data_of("plots").y.std() * u),
    ],
)
def test_any_invertible_response_is_taken_back(response, back):
    fit = sr.lm(f"{response} ~ dose + x", data_of("plots"))
    link, found = fit.emmeans("dose").table, fit.emmeans("dose", type="response")
    close(found.table.estimate, back(link.estimate))
    close(found.table[["lwr", "upr"]], np.sort(back(link[["lwr", "upr"]].to_numpy())))
    slopes = (back(link.estimate + 1e-6) - back(link.estimate - 1e-6)) / 2e-6
    close(found.table.std_error, link.std_error * abs(slopes), 1e-6)
    first, (hi, lo, _) = found.pairs().iloc[0], found.table.estimate
    if response in ("log(y, 3)", "log(y/exposure)"):
        assert (first.contrast, first.estimate) == ("hi / lo", pytest.approx(hi / lo))
    else:
        assert first.estimate == pytest.approx(link.estimate[0] - link.estimate[1])


def test_an_offset_follows_its_column_when_that_is_given():
    fit = sr.glm("count ~ dose + offset(log(exposure))", data_of("plots"), family="poisson")
    table = fit.emmeans("dose", at={"exposure": 10}, type="response").table
    close(table.estimate, fit.predict(table.assign(exposure=10), type="response"))


def test_a_limit_past_the_pole_of_a_link_is_infinite():
    data = {"g": list("aabb"), "y": [1, 9, 2, 30]}
    table = sr.glm("y ~ g", data, family="gamma").emmeans("g", type="response").table
    close(table.estimate, [5, 16], 1e-7)
    assert (table.lwr > 0).all() and (table.upr == np.inf).all()


def test_forty_factors_need_no_grid():
    random = np.random.default_rng(0)
    data = pd.DataFrame({f"f{i}": random.choice(list("abc"), 400) for i in range(40)})
    fit = sr.lm("y ~ .", data.assign(y=random.normal(size=400)))
    coef = fit.coef().to_numpy()
    close(fit.emmeans("f0").table.estimate, coef[0] + coef[3:].sum() / 3 + np.r_[0, coef[1:3]])


def test_dates_booleans_cuts_and_awkward_names():
    data = data_of("plots").rename(columns={"dose": "the dose", "site": "df"})
    data["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(60) % 7, "D")
    data["flag"] = data.dummy == 1
    fit = sr.lm("y ~ `the dose` + df + day + flag + cut(x, c(0, 3, 6, 9))", data)
    table = fit.emmeans("~ `the dose` * df * flag * x").table
    assert table.x.unique().tolist() == ["(0,3]", "(3,6]", "(6,9]"]
    new = table.drop(columns="df").rename(columns={".df": "df"})
    new = new.assign(day=data.day.mean(), x=2 + 3 * table.x.cat.codes)
    close(table.estimate, fit.predict(new))
    week = fit.emmeans("day", at={"day": ["2024-01-01", "2024-01-08"]}).pairs()
    close(week.estimate, -7 * fit.coef()["day"])


def test_a_difference_can_be_estimable_where_the_means_are_not():
    data = data_of("quine")  # No slow learner is in F3.
    fit = sr.lm("Days ~ Age * Lrn + Sex", data)
    means = fit.emmeans("Sex")
    assert means.table.estimate.isna().all() and "not estimable" in repr(means)
    close(means.pairs().estimate, -fit.coef()["SexM"])
    assert fit.emmeans("Age").letters().letters.iloc[-1] == ""


def test_letters_are_shared_exactly_by_means_that_do_not_differ():
    means = sr.lm("log(y) ~ plot + dose", data_of("plots")).emmeans("plot")
    table = means.letters(0.1, descending=True)
    assert table.estimate.is_monotonic_decreasing and table.letters.iloc[0] == "a"
    letters = table.set_index("plot").letters
    for contrast, p_value in means.pairs()[["contrast", "p_value"]].to_numpy():
        one, other = (set(letters[name]) for name in contrast.split(" - "))
        assert bool(one & other) == (p_value >= 0.1)
    random = np.random.default_rng(1)
    for _ in range(200):
        alike = np.triu(random.random((8, 8)) < random.random(), 1)
        found = compact_letters(alike | alike.T)
        assert all(found)
        for i, j in itertools.combinations(range(8), 2):
            assert bool(set(found[i]) & set(found[j])) == alike[i, j]


@pytest.mark.parametrize(("count", "df"), [(3, 1), (4, 2.5), (10, 20), (300, 7), (50, np.inf)])
def test_studentized_range_matches_adaptive_quadrature(count, df):
    statistics = np.array([0.7, 2.5, 4.5])
    expected = stats.studentized_range.sf(statistics * 2**0.5, count, df)
    np.testing.assert_allclose(tukey_p(statistics, count, df), expected, atol=1e-10)
    close(tukey_p(tukey_critical(0.99, count, df), count, df), 0.01)


def test_the_far_tail_meets_bonferronis_bound():
    close(tukey_p(25, 6, 1e5), 15 * 2 * stats.t.sf(25, 1e5))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.emmeans("~ tenson"), "Did you mean 'tension'"),
        (lambda m: m.emmeans("pairwise ~ tension"), r"\.pairs\(\)"),
        (lambda m: m.emmeans("~ wool | wool"), "both sides"),
        (lambda m: m.emmeans("wool", at={"tension": "X"}), "the levels 'L', 'M', 'H'"),
        (lambda m: m.emmeans("wool", offset=0), "has an offset"),
        (lambda m: m.update(subset=np.arange(0, 54, 9)).emmeans("wool").letters(), "mislead"),
        (lambda m: m.emmeans(3), "Name the factors"),
        (lambda m: m.emmeans().pairs(), "only one mean"),
        (lambda m: m.emmeans("wool").pairs("tukye"), "Did you mean 'tukey'"),
        (lambda m: m.emmeans("wool").contrast({"a": [1, 2, 3]}), "2 numbers"),
        (lambda m: sr.emmeans(sr.pca("~ .", data_of("trees")), "Girth"), "does not apply"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(sr.StatregError, match=message):
        call(sr.lm("breaks ~ wool * tension", data_of("warpbreaks")))


@pytest.mark.parametrize("formula", ["y ~ h/g + a/b", "y ~ h/g/c + a", "y ~ h + g + a*b"])
@pytest.mark.parametrize("factor", ["h", "a"])
def test_cell_weights_give_the_observed_means_of_nested_factors(formula, factor):
    """Residuals sum to zero within each level. R's emmeans fails where two nestings cross."""
    rows = pd.read_csv(REFERENCE / "unbalanced.csv")
    means = sr.lm(formula, rows).emmeans(factor, weights="cells")
    close(means.table.estimate, rows.groupby(factor).y.mean())


@pytest.mark.parametrize("family", ["trt.vs.ctrl", "eff", "poly"])
def test_named_contrasts_match_emmeans(family):
    plain = sr.lm("mpg ~ factor(carb) + am", sr.dataset("mtcars")).emmeans("carb")
    counts = sr.glm("breaks ~ wool * tension", sr.dataset("warpbreaks"), family="poisson")
    ratios = counts.emmeans("~ tension | wool", type="response")
    for name, means in (("carb", plain), ("tension", ratios)):
        found, expected = means.contrast(family), R[f"{family} {name}"]
        agree(found, expected["pairs"], 1e-7, NUMBERS[:3])
        agree(found, expected["pairs"], 1e-4, NUMBERS[3:])
        np.testing.assert_allclose(found.p_value, expected["p"], rtol=1e-4, atol=1e-7)
        assert found.contrast.tolist() == expected["labels"]


def test_the_control_and_the_trends_weights():
    means = sr.lm("mpg ~ factor(carb) + am", sr.dataset("mtcars")).emmeans("carb")
    found = means.contrast("trt.vs.ctrl", ref="carb3", level=0.9)
    close(found[["lwr", "upr"]], R["ref"]["limits"], 1e-7)
    close(named_contrasts("poly", "abcdefghi", None, "")[1], R["polynomials"]["nine"])
    for options, message in [
        ({"weights": "trt.vs.ctrl", "ref": 3}, "'carb3'"),
        ({"weights": "poly", "ref": "carb3"}, "names the control"),
        ({"weights": "eff", "adjust": "dunnettx"}, "adjust="),
        ({"weights": "dunnett"}, "trt.vs.ctrl"),
    ]:
        with pytest.raises(sr.StatregError, match=message):
            means.contrast(**options)


def test_weights_under_a_count_are_not_guessed_at():
    data = pd.DataFrame({"y": [1.0, 2, 7, 3, 4, 9], "k": pd.Categorical([0, 1, 2] * 2, [2, 0, 1])})
    means, weights = sr.lm("y ~ k", data).emmeans("k"), pd.Series([-1, 1, 0])
    with pytest.raises(sr.StatregError, match="positions or the means"):
        means.contrast({"a": weights})
    close(means.contrast({"a": weights.rename_axis("k")}).estimate, 1)
    close(means.contrast({"a": weights.tolist()}).estimate, -6)
    means = sr.lm("y ~ b", data.assign(b=data.y > 5)).emmeans("b")
    close(means.contrast({"a": pd.Series({True: 1, False: -1})}).estimate, 5.5)


def test_weights_by_level_are_matched_to_the_means():
    fit = sr.lm("mpg ~ factor(cyl) + factor(am)", sr.dataset("mtcars"))
    means, effect = fit.emmeans("cyl"), fit.coef()["factor(cyl)8"]
    spellings = [{8: 1, 4: -1}, {"cyl8": 1, "cyl4": -1}, pd.Series({8: 1, 6: 0, 4: -1})]
    for weights in [*spellings, pd.Series([-1, 0, 1])]:
        close(means.contrast({"a": weights}).estimate, effect)
    close(fit.emmeans("~ cyl * am").contrast({"a": {(8, 1): 1, (4, 1): -1}}).estimate, effect)
    for wrong in ({5: 1}, {4: 1, "cyl4": 1}, "101", {4: "x"}):
        with pytest.raises(sr.StatregError, match=r"contrast\(\)"):
            means.contrast({"a": wrong})
