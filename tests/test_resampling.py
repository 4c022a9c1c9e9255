"""The bootstrap against brute force and R's boot, and cross-validation against loops in R."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from support import REFERENCE, close, reference

import statreg as sr
from statreg.inference.resampling import draw_counts
from statreg.report import progress

R = reference("resampling")
MODELS = {
    "lm": ("mcycle", "accel ~ ns(times, 6)", {"weights": "1/times"}),
    "nls": ("puromycin", "rate ~ nl(a*conc/(v + conc))", {}),
    "loess": ("mcycle", "accel ~ times", {"span": 0.4}),
    "lmer": ("sleepstudy", "Reaction ~ Days + (1 | Subject)", {}),
    "rq": ("engel", "foodexp ~ income", {"tau": 0.83}),
    "poisson": ("quine", "Days ~ Eth + Age", {"family": "poisson"}),
    "binomial": ("birthwt", "low ~ lwt + smoke + ht", {"family": "binomial"}),
    "multinom": ("iris", "Species ~ .", {"components": 1, "method": "hidden"}),
}


def fit_of(key):
    name, formula, options = MODELS[key]
    return getattr(sr, "glm" if "family" in options else key)(formula, sr.dataset(name), **options)


def resamples(data, count, seed):
    """The rows that `bootstrap` draws with this seed."""
    counts = draw_counts(np.random.default_rng(seed), count, len(data))
    return [data.iloc[np.repeat(np.arange(len(data)), one)] for one in counts]


def test_draws_are_uniform_and_of_the_right_size():
    counts = draw_counts(np.random.default_rng(0), 20_000, 7)
    assert (counts.sum(axis=1) == 7).all()
    np.testing.assert_allclose(np.cov(counts.T), np.eye(7) - 1 / 7, atol=0.03)


@pytest.mark.parametrize(
    ("model", "name", "formula", "options"),
    [
        ("lm", "mtcars", "mpg ~ wt + I(2*wt) + I(qsec + 1e6) + offset(am)", {"weights": "hp"}),
        ("lm", "sleepstudy", "Reaction ~ Days + Subject", {}),
        ("nls", "puromycin", "rate ~ nl(a*conc/(v + conc))", {}),
        ("glm", "quine", "Days ~ Eth + Age", {"family": "negative_binomial"}),
        ("glm", "menarche", "cbind(Menarche, Total - Menarche) ~ Age", {"family": "binomial"}),
        ("multinom", "quine", "Age ~ Sex + Days", {}),
        ("rq", "engel", "foodexp ~ income", {"tau": [0.31, 0.83]}),
    ],
)
def test_replicates_are_fits_to_the_resampled_rows(model, name, formula, options):
    data = sr.dataset(name)
    fit = getattr(sr, model)(formula, data, **options)
    found = sr.bootstrap(fit, 5, seed=3)
    for replicate, rows in zip(found.replicates.to_numpy(), resamples(data, 5, 3), strict=True):
        close(replicate, fit.update(data=rows).estimates.values, 1e-6)
    assert found.failed == 0
    close(sr.tidy(found).std_error, found.replicates.std())
    assert "5 resamples of the rows, seed 3; 0 failed" in repr(pickle.loads(pickle.dumps(found)))


@pytest.mark.parametrize("method", ["percentile", "basic", "normal", "bca"])
def test_intervals_match_boot(method):
    found = sr.lm("dist ~ speed", sr.dataset("cars")).bootstrap(250, 1, statistic="speed")
    found = dataclasses.replace(found, _values=np.c_[R["intervals"]["replicates"]])
    close(sr.confint(found, 0.9, method=method), R["intervals"][method])


@pytest.mark.parametrize("options", [{}, {"method": "residuals"}, {"cluster": "carb"}])
def test_a_function_of_the_fit_sees_the_same_resamples(options):
    fit = sr.lm("mpg ~ wt + hp", sr.dataset("mtcars"), weights="qsec")
    ratio = fit.bootstrap(30, 7, statistic="wt/hp", **options)
    own = fit.bootstrap(30, 7, statistic=lambda m: m.coef().wt / m.coef().hp, **options)
    close(ratio.replicates, own.replicates, 1e-8)
    close(ratio.confint(0.5, method="bca"), own.confint(0.5, method="bca"), 1e-8)


def test_standard_errors_approach_those_of_theory():
    fit = sr.lm("dist ~ speed", sr.dataset("cars"), weights="1/speed")
    close(fit.bootstrap(20_000, 1, method="residuals").vcov(), fit.vcov(), 0.05)
    fit = sr.lm("child ~ parent", sr.dataset("galton"))
    found = fit.bootstrap(20_000, 1)
    close(sr.vcov(found), fit.vcov("HC0"), 0.05)
    close(fit.tidy(vcov=found.vcov()).std_error, found.tidy().std_error)
    curve = fit_of("nls")
    close(
        curve.bootstrap(300, 1, method="residuals").tidy().std_error, curve.tidy().std_error, 0.15
    )


def test_a_lost_level_fails_only_the_coefficients_that_need_it():
    data = sr.dataset("cars").assign(g=["a", *["b", "c"] * 24, "b"])
    with pytest.warns(sr.StatregWarning, match="of 50 replicates failed"):
        found = sr.lm("dist ~ speed + g", data).bootstrap(50, 2)
    lost = sum("a" not in set(rows.g) for rows in resamples(data, 50, 2))
    assert found.tidy().failed.tolist() == [lost, 0, lost, lost]
    assert found.failed == lost > 0 and f"{lost} failed" in repr(found)


def test_separated_resamples_are_failures_not_another_estimator():
    data = pd.DataFrame({"x": range(12), "y": list("aaaaababbbbb")})
    lost = sum(not {5, 6} <= set(rows.x) for rows in resamples(data, 20, 5))
    for fit in (sr.multinom("y ~ x", data), sr.glm("y ~ x", data, family="binomial")):
        with pytest.warns(sr.StatregWarning, match=f"{lost} of 20 replicates failed") as given:
            assert fit.bootstrap(20, 5).replicates.isna().any(axis=1).sum() == lost
        assert len(given) == 1
    with pytest.warns(sr.StatregWarning, match="fits gave 2 warning.*separated"):
        fit.cross_validate("loo")


def test_frequency_weights_are_resampled_as_individuals():
    table = sr.dataset("quine").groupby(["Age", "Eth"], observed=True).size().reset_index(name="n")
    fit = sr.multinom("Age ~ Eth", table, weights="n")
    found = fit.bootstrap(200, 1)
    close(found.tidy().std_error, fit.tidy().std_error, 0.25)
    assert np.isfinite(found.confint(0.8, method="bca")).all(axis=None)


def test_a_table_is_cross_validated_as_its_individuals():
    table = sr.dataset("quine").groupby(["Lrn", "Eth"], observed=True).size().reset_index(name="n")
    rows = table.loc[table.index.repeat(table.n)]
    for model, options in ((sr.multinom, {}), (sr.glm, {"family": "binomial"})):
        counted = model("Lrn ~ Eth", table, weights="n", **options).cross_validate(4, 1)
        close(counted.measures, model("Lrn ~ Eth", rows, **options).cross_validate(4, 1).measures)


def test_a_mixed_model_is_resampled_by_whole_groups():
    data, fit = sr.dataset("sleepstudy"), fit_of("lmer")
    groups = [rows for _, rows in data.groupby("Subject", sort=False, observed=True)]
    found = fit.bootstrap(3, 1, statistic=lambda m: [*m.fixef(), *m.varcorr().sdcor])
    counts = draw_counts(np.random.default_rng(1), 3, 18)
    for replicate, drawn in zip(found.replicates.to_numpy(), counts, strict=True):
        chosen = np.repeat(np.arange(18), drawn)
        again = fit.update(
            data=pd.concat(groups[g].assign(Subject=i) for i, g in enumerate(chosen))
        )
        close(replicate, [*again.fixef(), *again.varcorr().sdcor], 1e-5)
    plots = pd.read_csv(REFERENCE / "plots.csv")
    nested = sr.lmer("y ~ x + (1 | site/plot)", plots)
    sizes = nested.bootstrap(6, 1, statistic=lambda m: [m.nobs(), len(m.ranef()["plot:site"])])
    assert sizes.replicates.t1.nunique() > 1
    close(sizes.replicates.t1, 4 * sizes.replicates.t2)
    crossed = sr.lmer("diameter ~ (1 | plate) + (1 | sample)", sr.dataset("penicillin"))
    with pytest.raises(sr.StatregError, match="plate cross them"):
        crossed.bootstrap()


def test_a_seed_repeats_the_draws_and_is_reported():
    fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    found, folds = fit.bootstrap(20), fit.cross_validate(5)
    assert fit.bootstrap(20, found.seed).replicates.equals(found.replicates)
    assert not fit.bootstrap(20, found.seed + 1).replicates.equals(found.replicates)
    assert fit.cross_validate(5, folds.seed).predictions.equals(folds.predictions)
    with pytest.warns(sr.StatregWarning, match="too few"):
        found.confint(0.99)


def test_the_bar_appears_only_once_the_work_is_long(capsys, monkeypatch):
    fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    fit.cross_validate(3)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "QUIET_SECONDS", -1)
    fit.bootstrap(10, progress=False)
    assert capsys.readouterr().err == ""
    fit.bootstrap(10)
    assert "Bootstrap" in capsys.readouterr().err


@pytest.mark.parametrize("key", MODELS)
def test_cross_validation_matches_loops_in_r(key):
    fit, expected = fit_of(key), dict(R[key])
    options = {"threshold": 0.4} if key == "binomial" else {}
    found = sr.cross_validate(fit, np.arange(1, fit.nobs() + 1) % 5, **options)
    predicted = found.predictions.drop(columns=["fold", "observed"], errors="ignore")
    close(predicted.head(8), expected.pop("first"), 1e-5)
    if "counts" in expected:
        close(sr.confusion_matrix(found).counts, expected.pop("counts"))
        assert not found.confusion.apparent
        assert found.error_rate == pytest.approx(found.confusion.error_rate)
    for name, value in expected.items():
        close(getattr(found, name), value, 1e-5)
    assert found.unscored == 0 and "5 folds" in repr(pickle.loads(pickle.dumps(found)))


def test_a_held_out_group_is_predicted_at_the_population_level():
    close(fit_of("lmer").cross_validate("Subject").mse, R["lmer by subject"]["mse"], 1e-6)


def test_leave_one_out_equals_deleting_each_row():
    data = sr.dataset("airquality").head(40)
    weights = np.arange(40.0)
    for formula in ("Ozone ~ Wind + offset(Temp)", "Ozone ~ ns(Wind, 2)"):
        fit = sr.lm(formula, data, weights=weights, subset="Temp > 57")
        found = fit.cross_validate("loo").predictions
        used = data.assign(w=weights).loc[found.index]
        refits = {row: sr.lm(formula, used.drop(row), weights="w") for row in used.index}
        close(found.predicted, [one.predict(used.loc[[row]]).item() for row, one in refits.items()])


def test_a_smoothing_spline_chooses_its_smoothness_in_each_fold():
    data, folds = sr.dataset("mcycle"), np.arange(133) % 3
    found = sr.smooth_spline("accel ~ times", data).cross_validate(folds).predictions
    alone = sr.smooth_spline("accel ~ times", data[folds != 0])
    close(found.predicted[folds == 0], alone.predict(data[folds == 0]))


def test_folds_are_stratified_and_a_lone_class_is_an_error():
    data = sr.dataset("iris").head(101)
    found = sr.multinom("Species ~ Sepal.Width", data).cross_validate(10, 1)
    table = pd.crosstab(found.predictions.fold, data.Species)
    assert (table[["setosa", "versicolor"]] == 5).all(axis=None)
    assert found.confusion.counts.loc["virginica"].sum() == 1
    assert found.confusion.sensitivity["virginica"] == 0


def test_several_quantiles_are_scored_each():
    fit = sr.rq("foodexp ~ income", sr.dataset("engel"), tau=[0.31, 0.83])
    found = fit.cross_validate(np.arange(1, 236) % 5)
    close(found.measures["check_loss 0.83"], R["rq"]["check_loss"])


def test_the_standard_error_is_that_of_the_folds_mean():
    found = sr.lm("dist ~ speed", sr.dataset("cars")).cross_validate(10, 1)
    close(found.std_errors["mse"], found.by_fold.mse.sem())


@pytest.mark.parametrize("folds", [5, "loo"])
def test_a_row_with_a_level_of_its_own_is_counted_as_unscored(folds):
    data = sr.dataset("cars").assign(g=["a", *["b", "c"] * 24, "b"])
    with pytest.warns(sr.StatregWarning, match="1 row"):
        found = sr.lm("dist ~ speed + g", data).cross_validate(folds, 1)
    assert found.predictions.predicted.isna().tolist() == [True] + [False] * 49
    assert found.unscored == 1 and np.isfinite(found.rmse)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.bootstrap(1), "from 2 up"),
        (lambda m: m.bootstrap(seed=-1), "seed="),
        (lambda m: m.bootstrap(method="residual"), "Did you mean 'residuals'"),
        (lambda m: m.bootstrap(statistic=lambda fit: "text"), "must return a number"),
        (lambda m: m.bootstrap(cluster="speed > 0"), "two clusters"),
        (lambda m: fit_of("rq").bootstrap(method="residuals"), "lm and nls"),
        (lambda m: fit_of("loess").bootstrap(), "statistic="),
        (lambda m: m.cross_validate(51), "from 2 to the 50 rows"),
        (lambda m: m.cross_validate([1, 2]), "each of the 50 rows"),
        (lambda m: m.cross_validate(threshold=0.5), "two classes"),
        (lambda m: m.update(". ~ factor(speed)").cross_validate("speed"), "No row could"),
        (lambda m: sr.pca("~ .", sr.dataset("cars")).cross_validate(), "does not apply"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(sr.StatregError, match=message):
        call(sr.lm("dist ~ speed", sr.dataset("cars")))


@pytest.mark.parametrize("case", ["rows", "weights", "clusters", "individuals"])
def test_a_statistic_that_refits_sees_the_replicate(case):
    cars = sr.dataset("mtcars")
    model, response, options = sr.lm, "mpg", {"subset": "hp > 60"}
    options |= {"weights": cars.qsec.to_numpy()} if case == "weights" else {}
    if case == "individuals":
        model, response, options = sr.multinom, "am", {"weights": "10 * carb"}
    cluster = "carb" if case == "clusters" else None
    small, large = (model(f"{response} ~ {one}", cars, **options) for one in ("wt", "wt + disp"))
    nested = large.bootstrap(20, 1, statistic=lambda m: m.update(". ~ wt").coef(), cluster=cluster)
    close(nested.replicates, small.bootstrap(20, 1, cluster=cluster).replicates, 1e-7)


def test_a_statistic_cannot_refit_values_that_the_data_lack():
    plain = sr.lm("dist ~ speed", sr.dataset("cars"))
    mixed = sr.lmer("Reaction ~ Days + (1 | Subject)", sr.dataset("sleepstudy"))
    for fit, method in ((plain, "residuals"), (mixed, "cases")):
        with pytest.raises(sr.StatregError, match="fits the formula again"):
            fit.bootstrap(5, 1, method=method, statistic=lambda m: m.update(". ~ . - 1").sigma())
