"""The verbs on terms against actual refits, and what they do with rows, scopes and bad input."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from support import REFERENCE, close, exact_least_squares

import statreg as sr
from statreg.frame.rows import Frame

D = pd.read_csv(REFERENCE / "unbalanced.csv")
AIR, CARS, IRIS = (sr.dataset(name) for name in ("airquality", "cars", "iris"))


def terms_of(fit):
    return {frozenset(label.split(":")) for label in fit.request.terms.labels}


def refitting_search(start, upper, data, suffix):
    """The search in both directions, by a fit of every formula that it meets."""

    def aic(terms):
        labels = [":".join(sorted(term)) for term in terms]
        return sr.lm(f"y ~ {' + '.join(['1', *labels])}{suffix}", data).aic()

    terms = list(start)
    while True:
        absent = [term for term in upper if term not in terms]
        options = [
            [t for t in terms if t != one] for one in terms if not any(one < t for t in terms)
        ]
        options += [[*terms, one] for one in absent if not any(t < one for t in absent)]
        best = min(options, key=aic)
        if aic(best) > aic(terms) - 1e-7:
            return aic(terms)
        terms = best


@pytest.mark.parametrize("suffix", ["", " - 1"])
@pytest.mark.parametrize("seed", range(8))
def test_step_scores_each_formula_as_a_fit_of_it_would(seed, suffix):
    random = np.random.default_rng(seed)
    pool = [frozenset(one) for size in (1, 2) for one in itertools.combinations("abcxz", size)]
    upper = [pool[place] for place in sorted(random.choice(len(pool), 7, replace=False))]
    start = [upper[place] for place in sorted(random.choice(7, 3, replace=False))]
    labels = [[":".join(sorted(term)) for term in terms] for terms in (start, upper)]
    found = sr.lm(f"y ~ {' + '.join(labels[0])}{suffix}", D).step(labels[1], trace=False)
    close(found.aic(), refitting_search(start, upper, D, suffix))
    close(found.steps["Resid. Dev"].iloc[-1], found.deviance())


@pytest.mark.parametrize("seed", range(8))
def test_dropping_a_term_of_a_sparse_design_equals_deleting_its_columns(seed):
    data = D.sample(30, random_state=seed)
    fit = sr.lm("y ~ a * b + a:c + h + g + year + I(year + 1000 * x) + x", data)
    table, x = fit.drop1("~ ."), fit.model_matrix().to_numpy()
    x = x / np.maximum(np.linalg.norm(x, axis=0), 1)
    for label, columns in zip(fit.request.terms.labels, fit.rows.design.columns, strict=True):
        rest = np.delete(x, columns, axis=1)
        coef, _, rank, _ = np.linalg.lstsq(rest, data.y, rcond=1e-11)
        assert table.Df[label] == 30 - fit.df_residual() - rank
        assert table.RSS[label] == pytest.approx(((data.y - rest @ coef) ** 2).sum(), abs=1e-7)


def test_sums_of_squares_keep_their_digits_far_from_zero():
    data = D.assign(time=1.7e9 + 60 * D.x, y=D.y + 1e6)
    x = np.column_stack([np.ones(len(data)), data.time, data.z])
    whole, without = (exact_least_squares(one, data.y)[1] for one in (x, x[:, [0, 2]]))
    close(sr.lm("y ~ time + z", data).drop1()["Sum of Sq"]["time"], without - whole, 1e-7)


def test_a_linear_fit_is_searched_without_its_rows(monkeypatch):
    fit = sr.lm("y ~ (a + c + x + z)^2", D)
    passes, reduce = [], Frame.reduce
    monkeypatch.setattr(Frame, "reduce", lambda *args: passes.append(1) or reduce(*args))
    fit.anova(), fit.anova(type=2), fit.drop1()
    assert not passes
    assert len(fit.step(trace=False).steps) > 3
    assert len(passes) == 1  # The fit that is returned.


@pytest.mark.parametrize("contrasts", ["contr.sum", "contr.helmert", "contr.SAS"])
@pytest.mark.parametrize("model", [sr.lm, sr.rq])
def test_type_3_does_not_depend_on_the_contrasts(model, contrasts):
    plain, recoded = (model("y ~ a * c * x", D, contrasts=one) for one in (None, contrasts))
    close(recoded.anova(type=3), plain.anova(type=3), 1e-6)


@pytest.mark.parametrize("type", [1, 2, 3])
def test_wald_tests_of_a_linear_fit_are_its_f_tests(type):
    fit = sr.lm("y ~ a * b + year * c", D.query("a != 'a3' or b != 'b4'"), weights="w")
    squares, wald = fit.anova(type=type)[:-1], fit.anova(type=type, test="Wald")
    close(wald[["Df", "F value"]], squares[["Df", "F value"]], 1e-7)
    assert "a:b" in fit.anova(type=type).notes[0]


def test_step_keeps_the_rows_when_a_variable_with_gaps_leaves():
    data = D.assign(noise=D.year.where(D.index % 7 > 0))
    fit = sr.lm("y ~ x * c + noise", data, subset="z > 0.1")
    found = fit.step(criterion="bic", trace=False)
    assert "noise" not in found.formula
    assert found.fitted().index.equals(fit.fitted().index)
    assert sr.anova(found, fit)["Df"].iloc[1] > 0
    assert found.predict(D[["x", "c"]]).notna().all()
    masked = sr.lm("y ~ x * c + noise", data, subset=(D.z > 0.1).to_numpy())
    close(masked.step(criterion="bic", trace=False).coef(), found.coef())


def test_step_keeps_the_rows_where_a_transform_was_undefined():
    with pytest.warns(sr.StatregWarning, match="undefined"):
        fit = sr.lm("y ~ x * c + sqrt(year - 1993)", D, weights="w - 1")
    found = fit.step(criterion="bic", trace=False)
    assert "year" not in found.formula
    assert found.nobs() == fit.nobs()


@pytest.mark.parametrize("model", [sr.lm, sr.rq])
def test_candidates_with_gaps_narrow_the_rows_for_every_model(model):
    whole = model("Ozone ~ Wind", AIR.dropna())
    with pytest.warns(sr.StatregWarning, match="5 of the fit's 116 rows lack a value of Solar.R"):
        table = model("Ozone ~ Wind", AIR).add1("~ . + Solar.R + Temp")
    close(table, whole.add1("~ . + Solar.R + Temp"))
    with pytest.warns(sr.StatregWarning, match="other 111"):
        found = model("Ozone ~ Wind", AIR).step("~ . + Solar.R + Temp", trace=False)
    close(found.coef(), whole.step("~ . + Solar.R + Temp", trace=False).coef())


def test_forward_selection_among_more_candidates_than_rows():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(25, 60))).add_prefix("x")
    names = list(data)
    data["y"] = 3 * data.x7 + random.normal(size=25) / 10
    found = sr.lm("y ~ 1", data).step(names, direction="forward", trace=False)
    assert found.steps.index[1] == "+ x7"
    assert found.df_residual() > 0


def test_step_finds_the_smallest_exact_model():
    fit = sr.lm("y ~ x + z + year + a", D.assign(y=2 * D.x - D.z))
    assert fit.step(trace=False).formula == "y ~ x + z"
    assert "exact" in fit.anova().notes[0]


def test_step_prints_each_choice_and_leaves_its_argument_alone(capsys):
    fit = sr.lm("mpg ~ wt + qsec + carb", sr.dataset("mtcars"))
    found = fit.step()
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("Start: AIC = ")
    assert lines[3].startswith("- carb")
    assert "mpg ~ wt + qsec" in lines
    assert list(pickle.loads(pickle.dumps(found)).steps.index) == ["<start>", "- carb"]
    assert len(found.step(trace=False).steps) == 1
    assert len(found.steps) == 2
    assert not hasattr(fit, "steps")


def test_a_quadratic_term_leaves_with_its_square_and_products():
    fit = sr.multinom("class ~ x + z + a", D, quadratic=True)
    smaller = sr.multinom("class ~ z + I(z^2) + a", D)
    expected = [6, smaller.deviance() - fit.deviance()]
    close(fit.drop1().loc["x", ["Df", "LRT"]], expected, 1e-7)
    close(sr.anova(smaller, fit).loc[2, ["Df", "LR stat."]], expected, 1e-7)


def test_components_found_anew_have_an_aic_but_no_test():
    fit = sr.multinom("class ~ x + z + year + a", D, components=2)
    table = fit.drop1()
    close(table.AIC["year"], fit.update(". ~ . - year").aic())
    assert list(table.dropna().index) == ["a"]
    assert "not nested" in table.notes[0]
    assert np.isnan(fit.anova(type=2)["Pr(>Chisq)"]["x"])
    found = fit.step(trace=False)
    assert found.steps.AIC.is_monotonic_decreasing
    close(found.steps.AIC.iloc[-1], found.aic())
    assert sr.anova(fit.update(components=1), fit)["Pr(Chi)"].iloc[1] > 0


@pytest.mark.parametrize(
    ("response", "options"),
    [("p", {"family": "beta"}), ("p", {"family": "simplex"}), ("y", {"dispersion": "~ year"})],
)
def test_models_with_a_spread_are_tested_by_likelihood(response, options):
    fit = sr.glm(f"{response} ~ a + x + w", D, **options)
    smaller = fit.update(". ~ . - a")
    ratio = 2 * (fit.loglik() - smaller.loglik())
    close(fit.drop1().loc["a", ["Df", "AIC", "LRT"]], [2, smaller.aic(), ratio], 1e-7)
    close(fit.anova(type=2)["LR Chisq"]["a"], ratio, 1e-7)
    close(sr.anova(fit, smaller).loc[1, ["Chisq", "Df"]], [ratio, 2], 1e-7)


@pytest.mark.parametrize(
    "fit",
    [
        lambda: sr.glm("t ~ x * c + year + g", D, family="gamma", link="log"),
        lambda: sr.glm("I(t * (k > 0)) ~ x + year", D, family="tweedie"),
        lambda: sr.lmer("y ~ x * c + year + (1 | g)", D),
        lambda: sr.rq("y ~ x * c + year", D),
    ],
)
def test_step_follows_the_criterion_of_whole_fits(fit):
    start = fit()
    found = start.step("~ . + z", criterion="bic", trace=False)
    assert len(found.steps) > 1
    close(found.steps.BIC.iloc[[0, -1]], sr.compare(start, found).bic, 1e-7)
    assert found.request.options == start.request.options


def test_a_model_with_no_columns_starts_the_sequence():
    classes = sr.multinom("class ~ 0 + a", D)
    close(classes.anova()["LR Chisq"], 2 * len(D) * np.log(3) - classes.deviance())
    table = sr.glm("t ~ 0 + a + x", D, family="gamma").anova()  # 1/0 is no mean.
    assert list(table.F.dropna().index) == ["x"]


@pytest.mark.parametrize(
    ("small", "large", "why"),
    [
        (lambda: sr.lmer("y ~ x + (1 | g)", D), lambda: sr.lm("y ~ x + a + b", D), "random term"),
        (
            lambda: sr.lmer("y ~ x + (1 | b)", D),
            lambda: sr.lmer("y ~ x + z + (1 | g)", D),
            r"\(1 \| b\)",
        ),
        (
            lambda: sr.glm("k ~ x", D, family="negative_binomial"),
            lambda: sr.glm("k ~ x * c + z", D, family="poisson"),
            "theta",
        ),
        (
            lambda: sr.glm("y ~ x", D, dispersion="~ z"),
            lambda: sr.glm("y ~ x * c + z", D),
            "dispersion model",
        ),
        (
            lambda: sr.nls("dist ~ nl(a*speed)", CARS),
            lambda: sr.nls("dist ~ nl(a + b/speed)", CARS),
            "fits worse",
        ),
    ],
)
def test_a_larger_model_of_another_shape_gets_no_test(small, large, why):
    with pytest.warns(sr.StatregWarning, match=why):
        assert sr.anova(small(), large()).iloc[:, -1].isna().all()


def test_poisson_is_nested_in_the_negative_binomial():
    poisson, wider = (sr.glm("k ~ x", D, family=one) for one in ("poisson", "negative_binomial"))
    ratio = 2 * (wider.loglik() - poisson.loglik())
    close(sr.anova(poisson, wider).loc[2, ["Chisq", "Df"]], [ratio, 1])


def test_compare_sets_probabilities_only_against_probabilities():
    counts = [sr.glm("k ~ x", D, family=one) for one in ("poisson", "negative_binomial")]
    quasi = sr.glm("k ~ x", D, family="quasipoisson")
    with pytest.warns(sr.StatregWarning, match="probabilities; densities.*model 3"):
        table = sr.compare(*counts, sr.lm("k ~ x", D), quasi)
    close(table.aic, [*(fit.aic() for fit in counts), np.nan, np.nan])
    assert table.press.isna().all()
    both = sr.compare(sr.glm("c ~ x", D, family="binomial"), sr.multinom("c ~ x", D))
    close(both.weight, [0.5, 0.5], 1e-7)
    close(both.r_squared[2], 1 - both.loglik[2] / sr.multinom("c ~ 1", D).loglik(), 1e-7)


def test_compare_measures_mixed_models_by_maximum_likelihood():
    mixed = sr.lmer("y ~ x + (1 | g)", D)
    table = sr.compare(mixed, sr.lm("y ~ x", D))
    close(table.aic[1], mixed.update(reml=False).aic(), 1e-7)
    assert "REML" in table.notes[0]
    shares = mixed.update(reml=False).glance()[["marginal_r_squared", "conditional_r_squared"]]
    close(table.loc[1, ["r_squared", "conditional_r_squared"]], shares, 1e-6)


def test_compare_prints_no_column_that_is_all_blank():
    table = sr.compare(sr.rq("y ~ x", D), sr.rq("y ~ x + z", D))
    assert table.press.isna().all()
    for text in (table.to_text(), table.to_html(), table.to_markdown(), table.to_latex()):
        assert "aic" in text and "press" not in text and "squared" not in text


@pytest.mark.parametrize(("model", "other"), [(sr.lm, "offset(z)"), (sr.lmer, "(1 | g)")])
def test_a_scope_crosses_only_the_ordinary_terms(model, other):
    fit = model(f"y ~ x + c + a + {other}", D)
    pd.testing.assert_frame_equal(fit.add1("~ .^2"), fit.add1(["x:c", "x:a", "c:a"]))
    chosen = fit.step("~ .^2", trace=False)
    close(chosen.loglik(), fit.step("~ (x + c + a)^2", trace=False).loglik())
    assert other in chosen.formula


def test_tests_of_a_hidden_model_say_what_they_are():
    assert "hidden" in sr.multinom("Species ~ .", IRIS).drop1().notes[0]


@pytest.mark.parametrize(
    ("small", "large", "why"),
    [
        ("y ~ x", "y ~ z + a", "reproduce x"),
        ("y ~ x + offset(z)", "y ~ x + a", "its offset"),
        ("y ~ ns(x, 3)", "y ~ ns(x, 4)", "reproduce ns"),
    ],
)
def test_fits_that_are_not_nested_get_no_test(small, large, why):
    with pytest.warns(sr.StatregWarning, match=why):
        table = sr.anova(sr.lm(small, D), sr.lm(large, D))
    assert table[["F", "Pr(>F)"]].isna().all(axis=None)
    assert table.RSS.notna().all()


@pytest.mark.parametrize("verb", [sr.anova, sr.compare])
class TestSameData:
    def test_missing_values_are_named_with_a_cure_that_works(self, verb):
        small, large = sr.lm("Ozone ~ Wind", AIR), sr.lm("Ozone ~ Wind + Solar.R", AIR)
        with pytest.raises(sr.DataError, match="116 rows.*111.*row 5, 10, 95.*!is.na.Solar.R"):
            verb(small, large)
        assert len(verb(small.update(subset="!is.na(Solar.R)"), large)) == 2

    def test_equal_counts_and_responses_do_not_make_rows_the_same(self, verb):
        data = D.assign(y=D.y.mask(D.index < 2, 1), x=D.x.drop(0), z=D.z.drop(1))
        with pytest.raises(sr.DataError, match="Only model 1 has row 1. Only model 2 has row 0"):
            verb(sr.lm("y ~ x", data), sr.lm("y ~ z", data))

    def test_another_response(self, verb):
        with pytest.raises(sr.DataError, match=r"has dist and model 2 has log\(dist\)"):
            verb(sr.lm("dist ~ 1", CARS), sr.lm("log(dist) ~ speed", CARS))
        with pytest.raises(sr.DataError, match="other values.*row 0"):
            verb(sr.lm("dist ~ 1", CARS), sr.lm("dist ~ speed", CARS.assign(dist=CARS.dist + 1)))

    def test_order_labels_and_spelling_do_not_matter(self, verb):
        small, large = sr.lm("y ~ x", D), sr.lm("y ~ x + z", D)
        for data in (D.sample(frac=1, random_state=1), D.set_axis(D.index + 500)):
            close(verb(small, sr.lm("I(y) ~ x + z", data)), verb(small, large))


def test_compare_sets_kinds_of_model_side_by_side():
    fits = {
        "line": sr.lm("dist ~ speed", CARS),
        "curve": sr.nls("dist ~ nl(a*speed^b)", CARS),
        "loess": sr.loess("dist ~ speed", CARS),
        "spline": sr.smooth_spline("dist ~ speed", CARS, df=4),
    }
    table = sr.compare(fits, coefficients=True)
    for name, fit in fits.items():
        close(table.loc[name, "r_squared":"press"], fit.glance()[table.columns[1:-1]])
    close(table["df"], [3, 3, fits["loess"].glance()["edf"] + 1, 5], 1e-6)
    odds = np.exp(-table.aic / 2)
    close(table.weight, odds / odds.sum())
    close(table.coefficients["curve"], [np.nan, np.nan, *fits["curve"].coef()])
    close(table.std_errors["line"][:2], fits["line"].tidy().std_error)
    assert "(Intercept)" in table.to_latex()


def test_compare_blanks_likelihoods_of_another_kind():
    fits = [sr.lm("y ~ x", D), sr.lm("y ~ x + z", D), sr.rq("y ~ x", D)]
    with pytest.warns(sr.StatregWarning, match="different kinds.*model 3"):
        table = sr.compare(fits)
    assert table.loc[3, ["loglik", "aic", "bic", "weight"]].isna().all()
    close(table.weight[:2], sr.compare(fits[:2]).weight)
    with pytest.warns(sr.StatregWarning, match="tau = 0.5.*tau = 0.9"):
        assert sr.compare(fits[2], fits[2].update(tau=0.9)).aic.isna().all()


def test_weights_are_part_of_the_data_except_in_a_normal_model():
    plain, weighted = sr.lm("y ~ x", D), sr.lm("y ~ x + z", D, weights="w")
    close(sr.compare(plain, weighted).aic, [plain.aic(), weighted.aic()])
    with pytest.raises(sr.DataError, match="same weights"):
        sr.anova(plain, weighted)
    with pytest.raises(sr.DataError, match="same weights"):
        sr.compare(sr.multinom("class ~ x", D), sr.multinom("class ~ x", D, weights="w"))


def test_a_table_is_a_frame_that_prints_as_a_report():
    data = D.rename(columns={"x": "<b>x_1"})
    table = pickle.loads(pickle.dumps(sr.lm("y ~ `<b>x_1` * c", data).anova()))
    lines = repr(table).splitlines()
    assert lines[:2] == ["Analysis of Variance Table", "Response: y"]
    assert lines[-2].split()[0] == "Residuals"
    assert len(lines[-2].split()) == 4
    assert lines[-1].startswith("Signif. codes")
    assert "<b>x" not in table._repr_html_() + table.to_html() + table.to_markdown()
    assert r"x\_1" in table.to_latex()
    assert type(table[["Df"]]) is type(table.round(2)) is pd.DataFrame
    assert 'class="dataframe' in table.to_html(index=False)
    table["share"] = table["Sum Sq"] / table["Sum Sq"].sum()
    assert "share" in str(table)


def test_models_without_terms():
    fit = sr.lm("y ~ 1", D)
    for type in (1, 2, 3):
        assert list(fit.anova(type=type).index) == ["Residuals"]
    assert sr.lm("y ~ x + z", D[:3]).drop1().AIC["<none>"] == -np.inf
    assert "<none>" in str(fit.drop1())
    close(sr.lm("y ~ 0 + x", D).drop1().RSS["x"], D.y @ D.y)
    assert sr.lm("y ~ year", D).step(criterion=50, trace=False).formula == "y ~ 1"


def test_partitioned_data_give_the_same_tables():
    dd = pytest.importorskip("dask.dataframe")
    data = D.assign(z=D.z.where(D.index % 9 > 0))
    results = []
    for source in (data, dd.from_pandas(data, npartitions=3)):
        fit = sr.lm("y ~ a * c + x + year", source)
        with pytest.warns(sr.StatregWarning, match="rows lack a value"):
            found = fit.step("~ . + z + c:x", trace=False)
        results.append([fit.anova(type=3), sr.anova(fit.update(". ~ x"), fit), found.coef()])
    for held, partitioned in zip(*results, strict=True):
        close(partitioned, held)


LINE = sr.lm("y ~ x + a", D)
CURVE = sr.nls("dist ~ nl(a*speed^b)", CARS)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sr.anova(D.assign(kind="rq")), "takes a fitted model"),
        (lambda: sr.anova(LINE, 2), "type=2"),
        (lambda: sr.anova(LINE, typ=2), "Did you mean 'type'"),
        (lambda: LINE.anova(type=4), "type= must be one of"),
        (lambda: LINE.anova(test="Cp"), "test= must be one of"),
        (lambda: LINE.anova(LINE, type=2), "terms of one fit"),
        (lambda: LINE.anova(vcov="HC3", test="Chisq"), "Wald"),
        (lambda: sr.lm("y ~ a:x + a:b", D).anova(type=3), "changes with its contrasts"),
        (lambda: CURVE.anova(), r"anova\(simpler, fit\)"),
        (lambda: CURVE.step(), "has no terms"),
        (lambda: sr.pca("~ x + z", D).drop1(), "does not apply"),
        (lambda: sr.loess("y ~ x", D).anova(), r"compare\(\)"),
        (lambda: sr.anova(LINE, sr.rq("y ~ x", D)), r"compare\(\)"),
        (lambda: sr.anova(sr.rq("y ~ z", D), sr.rq("y ~ x + a", D)), "lacks z"),
        (lambda: sr.multinom("class ~ x", D).anova(test="F"), "estimated dispersion"),
        (lambda: LINE.drop1("~ xx"), "Did you mean 'x'"),
        (lambda: LINE.add1(), "terms that the model lacks"),
        (lambda: LINE.add1("~ . + yaer"), "Did you mean 'year'"),
        (lambda: LINE.add1("~ . + (1 | g)"), "ordinary terms"),
        (lambda: LINE.add1(3), "scope= is a formula"),
        (lambda: LINE.step({"lowr": "~ x"}), "Did you mean 'lower'"),
        (lambda: LINE.step({"lower": "~ z"}), "lower scope has the term z"),
        (lambda: LINE.step(direction="forward"), "no terms to add"),
        (lambda: sr.lm("y ~ 1", D).step("~ ."), "no terms to add"),
        (lambda: LINE.step(criterion="AICc"), "Did you mean 'aic'"),
        (lambda: LINE.step(criterion=-1), "0 or more"),
        (lambda: sr.lm("y ~ x + z", D[:3]).step(), "fits exactly"),
        (lambda: sr.glm("k ~ x", D, family="quasipoisson").step(), "no likelihood"),
        (lambda: sr.glm("k ~ x", D, family="poisson").drop1(test="F"), "quasi family"),
        (lambda: sr.anova(sr.lm("t ~ 1", D), sr.glm("t ~ x", D, family="gamma")), "compare"),
        (lambda: sr.lmer("y ~ x + (1 | g)", D).drop1(criterion="bic"), "no criterion"),
        (lambda: sr.compare(), "needs fits"),
        (lambda: sr.compare(LINE, LINE, names=["a"]), "each of the 2"),
        (lambda: sr.compare(LINE, "y ~ x"), "takes a fitted model"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(sr.StatregError, match=message):
        call()
