"""Multinomial logistic regression against R, and the models of the quadratic logistic paper."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from support import close, reference

import statreg as sr

IRIS = sr.dataset("iris")
OILS = sr.dataset("oils").query("`class` not in ('olive', 'soybean')")
BIRTHS = sr.dataset("birthwt").assign(
    y=lambda d: d.race, a=lambda d: d.age / 10, w=lambda d: d.lwt / 100,
    g=lambda d: pd.Categorical(d.ui),
)  # fmt: skip
VARIANTS = [
    {},
    {"quadratic": True},
    {"quadratic": "rank1"},
    {"components": 2},
    {"components": 2, "quadratic": True},
    {"components": 2, "quadratic": "rank1"},
]


def agrees_with(fit, key):
    expected = reference("multinom")[key]
    close(fit.coef(), expected["coef"], 1e-4)
    close(fit.tidy().std_error, expected["se"], 1e-4)
    close(fit.objective, expected["objective"])
    close(fit.fitted().head(6)[[fit.reference, *fit.coef().index]], expected["probs"], 1e-5)


def test_against_r():
    expected = reference("core")["multinom"]
    fit = sr.multinom("race ~ age + smoke + I(lwt/100)", sr.dataset("birthwt"), weights="ftv + 1")
    assert fit.method == "ml"
    close(fit.coef(), expected["coef"], 1e-5)
    close(fit.tidy().std_error, expected["se"], 1e-5)
    close([fit.loglik(), fit.aic(), fit.bic()], expected["measures"])
    close(fit.predict(type="probs").head(6), expected["probs"], 1e-5)


def test_a_chosen_reference_and_the_measures_of_fit():
    fit = sr.multinom("y ~ a + w + g", BIRTHS, reference=3)
    agrees_with(fit, "reference")
    assert list(fit.coef().index) == ["1", "2"]
    close(fit.fitted(), fit.update(reference=None).fitted())
    expected = reference("multinom")["measures"]
    names = ["mcfadden_r_squared", "statistic", "aic", "bic", "df_residual"]
    close(fit.glance()[names], expected["values"])
    close(np.log(sr.odds_ratios(fit)[["lwr", "upr"]]), np.log(expected["odds"]), 1e-4)


def test_the_hidden_model_at_another_delta():
    fit = sr.multinom("Species ~ Sepal.Width + Petal.Width", IRIS, method="hidden", delta=0.95)
    agrees_with(fit, "hidden")
    close(fit.loglik(), np.log(fit.fitted().to_numpy()[range(150), IRIS.Species.cat.codes]).sum())
    assert "delta = 0.95, as method='hidden' asks" in str(fit.summary())


def test_quadratic_leaves_out_the_squares_of_dummies_and_keeps_factors_linear():
    fit = sr.multinom("y ~ a + w + smoke + g", BIRTHS, quadratic=True)
    assert list(fit.coef())[4:] == ["g1", "I(a^2)", "I(w^2)", "a:w", "a:smoke", "w:smoke"]
    agrees_with(fit, "quadratic")
    assert list(sr.multinom("y ~ w*a", BIRTHS, quadratic=True).coef()).count("w:a") == 1


def test_components_beside_a_factor_and_on_the_original_variables():
    fit = sr.multinom("y ~ a + w + ftv + g", BIRTHS, components=2)
    agrees_with(fit, "components")
    expected, found = reference("multinom")["original"], fit.original_coefficients()
    close(found.estimate, expected["coef"], 1e-5)
    close(found.std_error, expected["se"], 1e-4)
    close(fit.pca.scores, sr.pca("~ a + w + ftv", BIRTHS, components=2).scores)


@pytest.mark.parametrize("quadratic", [True, "rank1"])
def test_all_the_components_give_back_the_model_on_the_variables(quadratic):
    direct = sr.multinom("y ~ a + g + w + bwt", BIRTHS, quadratic=quadratic)
    found = direct.update(components=3).original_coefficients()
    assert found.term.tolist() == direct.tidy().term.tolist()
    np.testing.assert_allclose(found.estimate, direct.tidy().estimate, rtol=1e-6)
    np.testing.assert_allclose(found.std_error, direct.tidy().std_error, rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "parameters", "right", "objective", "for_oils"),
    [
        ({}, 10, [50, 48, 49], -24.648215, 32),
        ({"components": 0.95}, 6, [50, 43, 45], -38.060115, 20),
        ({"quadratic": True}, 30, [50, 49, 49], -14.923339, 144),
        ({"components": 0.95, "quadratic": True}, 12, [50, 44, 45], -32.158330, 60),
    ],
)
def test_the_papers_models(options, parameters, right, objective, for_oils):
    fit = sr.multinom("Species ~ .", IRIS, **options)
    assert (fit.method, fit.coef().size) == ("hidden", parameters)
    assert fit.confusion_matrix().tallies.diagonal().tolist() == right
    assert fit.objective == pytest.approx(objective, abs=1e-6)
    oils = sr.multinom("class ~ .", OILS, **options)
    assert (oils.glance().parameters, oils.confusion_matrix().accuracy) == (for_oils, 1)


def test_the_papers_hidden_row_needs_a_larger_delta():
    fit = sr.multinom("Species ~ .", IRIS, delta=0.999)
    assert fit.confusion_matrix().tallies.diagonal().tolist() == [50, 49, 49]


@pytest.mark.parametrize(
    ("key", "formula", "data", "options"),
    [
        ("iris", "Species ~ .", IRIS, {"reference": "virginica"}),
        ("birthwt", "y ~ age + lwt + ftv + smoke + g", BIRTHS, {"reference": 3}),
        ("oils", "class ~ .", OILS, {"reference": "sunflower", "components": 4}),
    ],
)
def test_rank_one_against_another_optimiser(key, formula, data, options):
    expected = reference("multinom")[f"rank1 {key}"]
    linear, fit, full = (
        sr.multinom(formula, data, quadratic=one, **options) for one in (False, "rank1", True)
    )
    close(fit.objective, expected["objective"], 1e-8)
    assert fit.signs.tolist() == expected["signs"]
    close(fit.fitted().head(6), expected["probs"], 1e-4)
    assert linear.objective < fit.objective < full.objective


def test_rank_one_reports_the_coefficients_of_its_formula_with_their_observed_information():
    fit = sr.multinom("y ~ a + w + smoke", BIRTHS, quadratic="rank1")
    assert list(fit.coef()) == ["(Intercept)", "a", "w", "smoke", "d[a]", "d[w]"]
    x = fit.model_matrix().to_numpy()

    def loglik(flat):
        coef = flat.reshape(2, 6)
        scores = x @ coef[:, :4].T + fit.signs.to_numpy() * (x[:, 1:3] @ coef[:, 4:].T) ** 2
        scores = np.column_stack([np.zeros(189), scores])
        return (scores[range(189), BIRTHS.y - 1] - np.log(np.exp(scores).sum(axis=1))).sum()

    at, steps = fit.coef().to_numpy().ravel(), 1e-4 * np.eye(12)
    close(loglik(at), fit.loglik())
    curvature = [
        [loglik(at + a + b) - loglik(at + a - b) - loglik(at - a + b) + loglik(at - a - b)
         for a in steps]
        for b in steps
    ]  # fmt: skip
    close(np.linalg.inv(fit.vcov()), -np.array(curvature) / 4e-8, 1e-4)


def test_rank_one_in_one_variable_is_the_full_quadratic_however_many_the_classes():
    random = np.random.default_rng(1)
    y = np.arange(400) % 8
    data = {"y": y, "x": y / 4 + random.normal(size=400) * (1 + y % 3 / 2)}
    full, fit = (sr.multinom("y ~ x", data, quadratic=one, reference=1) for one in (True, "rank1"))
    close(fit.objective, full.objective)
    close(fit.signs * fit.coef()["d[x]"] ** 2, full.coef()["I(x^2)"], 1e-6)


def test_a_ring_separates_only_the_quadratic_models():
    x, z = np.random.default_rng(2).normal(size=(2, 80))
    data = {"x": x, "z": z, "y": np.abs(x) > 0.7}
    fits = [sr.multinom("y ~ x + z", data, quadratic=one) for one in (False, "rank1", True)]
    assert [fit.method for fit in fits] == ["ml", "hidden", "hidden"]


@pytest.mark.parametrize("options", VARIANTS)
def test_calendar_years_fit_as_centred_ones(options):
    near = sr.multinom("y ~ age + w + bwt + g", BIRTHS, **options)
    far = near.update(data=BIRTHS.assign(age=BIRTHS.age + 2e6, w=BIRTHS.w + 2000))
    close(far.fitted(), near.fitted(), 1e-7)
    same = 4 if options.get("quadratic") else 1
    close(far.coef().iloc[:, same:], near.coef().iloc[:, same:], 1e-6)
    close(near.predict(BIRTHS.head(3), type="probs"), near.fitted().head(3))
    close(pickle.loads(pickle.dumps(near)).fitted(), near.fitted())


@pytest.mark.parametrize("options", VARIANTS)
def test_weights_are_repeated_rows(options):
    counts = np.arange(189) % 3
    weighted = sr.multinom("y ~ a + w + ftv", BIRTHS, weights=counts, **options)
    repeated = sr.multinom("y ~ a + w + ftv", BIRTHS.iloc[np.repeat(range(189), counts)], **options)
    close(weighted.coef(), repeated.coef(), 1e-7)
    close(weighted.vcov(), repeated.vcov(), 1e-7)
    close([weighted.bic(), weighted.nobs()], [repeated.bic(), 189])


def test_intervals_for_probabilities():
    expected = reference("multinom")["probabilities"]
    fit = sr.multinom("y ~ a + w + g", BIRTHS, reference=2)
    new = {"a": [2, 2, np.nan], "w": [1.5] * 3, "g": [0, 1, 1]}
    found = fit.predict(new, interval="confidence", level=0.9, se_fit=True)
    assert found.iloc[2].isna().all()
    shares, errors = np.array(expected["fit"]), np.array(expected["se"])
    close(found["fit"][:2], shares, 1e-5)
    close(found["se_fit"][:2], errors, 1e-5)
    upper = np.log(shares / (1 - shares)) + 1.6448536269514722 * errors / shares / (1 - shares)
    close(found["upr"][:2], 1 / (1 + np.exp(-upper)), 1e-5)


@pytest.mark.parametrize("options", VARIANTS)
def test_gradients_in_the_reported_coefficients_give_the_same_standard_errors(options):
    fit = sr.multinom("y ~ I(a + 9) + w + ftv + g", BIRTHS, reference=2, **options)
    errors = np.linalg.norm(fit.class_gradients(fit.rows.block()) @ fit.estimates.root, axis=2)
    close(errors.T, fit.predict(se_fit=True)["se_fit"], 1e-7)


def test_large_data_solve_the_score_equations_with_the_right_covariance():
    random = np.random.default_rng(3)
    x = np.column_stack([np.ones(30_000), random.normal(size=(30_000, 2))])
    y = (x @ random.normal(size=(3, 3)) + random.gumbel(size=(30_000, 3))).argmax(axis=1)
    fit = sr.multinom("y ~ a + b", {"y": y, "a": x[:, 1], "b": x[:, 2]})
    assert np.abs(x.T @ fit.residuals().to_numpy()).max() < 1e-7
    p = fit.fitted().to_numpy()[:, 1:]
    spread = p[:, :, None] * (np.eye(2) - p[:, None])
    close(np.linalg.inv(fit.vcov()), np.einsum("nkl,ni,nj->kilj", spread, x, x))


@pytest.mark.parametrize("far", [1e3, 1e8, 1e13])
def test_a_far_row_on_its_own_side_changes_nothing(far):
    plain = sr.multinom("low ~ lwt", BIRTHS)
    fit = plain.update(data={"low": [*BIRTHS.low, 0], "lwt": [*BIRTHS.lwt, 100 * far]})
    close(fit.tidy()[["estimate", "std_error"]], plain.tidy()[["estimate", "std_error"]], 1e-7)


def test_separation_turns_to_the_hidden_model_and_says_why():
    report = " ".join(str(sr.estimate("Species ~ .", IRIS).summary()).split())
    assert "quasi-completely separated (setosa from versicolor, setosa from virginica)" in report
    assert "delta = 0.99" in report
    assert "Apparent error rate" in report
    with pytest.raises(sr.FitError, match="separated.*method='hidden'"):
        sr.multinom("Species ~ .", IRIS, method="ml")


def test_a_boolean_response_is_the_log_odds_of_true():
    fit = sr.estimate("b ~ 1", {"b": [True, True, True, False]})
    close(fit.coef(), [math.log(3)])


@pytest.mark.parametrize(
    "values",
    [
        [True, False],
        [10, 2],
        [0.5, 1 / 3],
        ["b", "a"],
        pd.array([7, 3], dtype="Int64"),
        pd.Categorical([3, 1], [5, 3, 1], ordered=True),
        pd.to_datetime(["2020-01-01", "2021-06-01"]),
    ],
)
@pytest.mark.parametrize("response", ["y", "factor(y)"])
def test_predicted_classes_compare_equal_to_the_users_column(values, response):
    data = pd.DataFrame({"y": pd.Series(values).repeat(4).array, "x": [0, 1, 2, 5, 4, 7, 8, 9]})
    right = sr.multinom(f"{response} ~ x", data).predict(data) == data.y
    assert right.tolist() == [True] * 3 + [False] * 2 + [True] * 3


@pytest.mark.parametrize("quadratic", [False, True, "rank1"])
def test_aliased_columns(quadratic):
    data = BIRTHS.assign(total=BIRTHS.a + BIRTHS.w + 50, flat=0.1)
    fit = sr.multinom("y ~ a + w + total + flat", data, quadratic=quadratic)
    plain = fit.update("y ~ a + w")
    assert fit.coef()[["total", "flat"]].isna().all(axis=None)
    close(fit.coef().dropna(axis=1), plain.coef(), 1e-7)
    close(fit.predict(data, type="probs"), plain.fitted(), 1e-7)
    assert "total is not estimated" in str(fit.summary())
    new = data.head(3).assign(flat=[0.1, 5, 0.1])
    with pytest.warns(sr.StatregWarning, match="1 prediction.*aliased"):
        assert fit.predict(new).isna().tolist() == [False, True, False]
    assert fit.confusion_matrix(new).incomplete == 1


def test_a_class_of_one_row_and_more_parameters_than_rows():
    inside = sr.multinom("y ~ x", {"y": list("aabacbbab"), "x": range(9)})
    assert inside.method == "ml"
    assert sr.multinom("y ~ x", {"y": list("aababbabc"), "x": range(9)}).method == "hidden"
    wide = sr.multinom("cyl ~ .", sr.dataset("mtcars").head(7), quadratic=True)
    assert wide.separation().kind == "complete"
    close(wide.fitted().max(axis=1), [0.99] * 7)


def test_summary_takes_a_covariance():
    fit = sr.multinom("y ~ a", BIRTHS)
    report = sr.summary(fit, vcov=4 * fit.vcov())
    close(report.coefficients["Std. Error"], 2 * fit.tidy().std_error)
    assert "from vcov=" in str(report)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("bwt ~ a", {}, r"continuous.*factor\(bwt\)"),
        ("a ~ w", {}, "continuous"),
        ("w ~ a", {"subset": list(range(6))}, "continuous"),
        ("factor(bwt) ~ a", {}, "single row"),
        ("y ~ a", {"subset": "y == 1"}, "only the class '1'"),
        ("y ~ a", {"reference": 4}, "one of the classes"),
        ("y ~ a", {"delta": 0.3}, "between 1/3 and 1"),
        ("y ~ a", {"quadratic": "rank2"}, "rank1"),
        ("y ~ a + w", {"components": 3}, "from 1 to 2"),
        ("y ~ a + I(2*a)", {"components": 2}, "only 1 direction"),
        ("y ~ a + I(0*a)", {"components": 1}, "does not vary"),
        ("y ~ g", {"quadratic": True}, "needs a numeric predictor"),
        ("y ~ 0 + a", {"quadratic": True}, "need an intercept"),
        ("y ~ I(a * 1e200)", {"quadratic": True}, "overflow"),
        ("y ~ a + offset(w)", {}, "no offset"),
    ],
)
def test_errors_name_the_cause(formula, options, message):
    with pytest.raises(sr.StatregError, match=message):
        sr.multinom(formula, BIRTHS, **options)


def test_dropping_a_term_drops_its_square_and_products():
    table = sr.multinom("y ~ a + w + smoke + g", BIRTHS, quadratic=True).drop1()
    assert table["Df"].tolist()[1:] == [8, 8, 6, 2]
    close(table["LRT"][1:], reference("multinom")["quadratic terms"]["lrt"], 1e-6)


def test_a_variable_inside_the_components_has_an_aic_but_no_test():
    fit = sr.multinom("y ~ a + w + ftv + g", BIRTHS, components=2)
    table = fit.drop1()
    assert table["Pr(>Chi)"].notna().tolist() == [False] * 4 + [True]
    close(table["AIC"][1:], [fit.update(f". ~ . - {term}").aic() for term in table.index[1:]])


def test_step_may_leave_fewer_variables_than_components():
    fit = sr.multinom("y ~ ptl + ftv + factor(smoke)", BIRTHS, components=2, quadratic=True)
    close(
        fit.step(criterion="bic", trace=False).coef(),
        sr.multinom("y ~ factor(smoke)", BIRTHS).coef(),
    )
    assert list(fit.update("y ~ ftv").coef()) == ["(Intercept)", "PC1", "I(PC1^2)"]


def test_cross_validation_learns_the_components_from_the_other_rows():
    data = IRIS.iloc[::5]
    fit = sr.multinom("Species ~ .", data, components=1, quadratic=True)
    expected = sum(
        fit.update(data=data.drop(row)).confusion_matrix(data.loc[[row]]).tallies
        for row in data.index
    )
    close(fit.cross_validate(folds=30).confusion.counts, expected)


def test_a_rank_one_refit_keeps_the_signs_and_the_sense_of_its_directions():
    fit = sr.multinom("Species ~ .", IRIS, quadratic="rank1", reference="virginica")
    again = fit.refit(fit.rows.take(np.arange(150)[::-1]))
    close(again.coef(), fit.coef(), 1e-7)


def test_a_class_of_zero_weight_is_no_class():
    fit = sr.multinom("y ~ a", BIRTHS, weights="y != 2")
    assert (fit.method, fit.classes) == ("ml", ("1", "3"))
    close(fit.coef(), sr.glm("y == 3 ~ a", BIRTHS, family="binomial", subset="y != 2").coef(), 1e-7)
    assert "26 dropped of zero weight" in str(fit.summary())


def test_the_model_matrix_is_what_the_coefficients_multiply():
    for options in ({"quadratic": True}, {"quadratic": True, "components": 2}):
        fit = sr.multinom("y ~ I(a + 9) + w + ftv + g", BIRTHS, **options)
        close(fit.model_matrix() @ fit.coef().T, fit.predict(type="link"))
