"""lmer against lme4, lmerTest and emmeans, and against the textbook formulas on dense matrices."""

import functools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from support import REFERENCE, close, reference

import statreg as sr

CASES = [key for key in reference("lmer") if ";" in key]
SLOPES = "Reaction ~ Days + (Days | Subject)"
WIDE = "y ~ x + f * h + (x | a) + (1 | b)"


def data(name="design"):
    return pd.read_csv(REFERENCE / "lmer.csv") if name == "design" else sr.dataset(name)


@functools.cache
def fit_of(key):
    name, formula, options = key.split(";")
    return sr.lmer(formula, data(name), **json.loads(options))


def texts(column):
    return [None if pd.isna(one) else one for one in column]


@pytest.mark.parametrize("key", CASES)
def test_estimates_equal_lme4s(key):
    fit, r = fit_of(key), reference("lmer")[key]
    report, table = fit.summary(), fit.varcorr()
    assert list(sr.fixef(fit).index) == r["names"]
    expected = np.reshape(r["coefficients"], (-1, 5))
    for column, values in zip(report.coefficients.to_numpy().T, expected.T, strict=True):
        close(column, values, 1e-4)
    close(fit.vcov(), r["vcov"], 1e-4)
    assert [texts(table[name]) for name in ("grp", "var1", "var2")] == [
        r["grp"],
        r["var1"],
        r["var2"],
    ]
    close(table.vcov, r["components"], 1e-4)
    close(
        fit.glance()[["sigma", "loglik", "aic", "bic", "df_residual", "nobs"]], r["measures"], 1e-7
    )
    close(report.document()[1][1].columns[0].values, r["scaled"], 1e-5)
    assert sr.is_singular(fit) == r["singular"][0] == ("singular" in str(report))


@pytest.mark.parametrize("key", CASES)
def test_effects_and_predictions_equal_lme4s(key):
    fit, r, new = fit_of(key), reference("lmer")[key], data(key.split(";")[0])
    close(fit.fitted()[:6], r["fitted"], 1e-5)
    close(fit.predict(new.head(), re_form="~0"), r["population"], 1e-5)
    close(fit.predict(new.loc[fit.fitted().index]), fit.fitted())
    effects, factor, level = sr.ranef(fit), r["factors"][0], r["level"][0]
    assert list(effects) == r["factors"]
    own = effects.to_frame().query("grpvar == @factor and grp == @level", local_dict=locals())
    close(own.condval, r["condval"], 1e-4)
    close(own.condsd, r["condsd"], 1e-4)
    assert list(sr.coef(fit)[factor]) == r["coef_names"]
    close(sr.coef(fit)[factor].head(2), r["coef"], 1e-4)


@pytest.mark.parametrize("key", [key for key in CASES if reference("lmer")[key]["anova"]])
@pytest.mark.parametrize(("kind", "name"), [(3, "anova"), (1, "anova1"), (2, "anova2")])
def test_anova_equals_lmertests(key, kind, name):
    table = fit_of(key).anova(type=kind)
    close(table[["NumDF", "DenDF", "F value"]], reference("lmer")[key][name], 2e-4)


@pytest.mark.parametrize("key", [key for key in CASES if reference("lmer")[key]["profile"][0]])
def test_profile_intervals_equal_lme4s(key):
    # lme4 reads its limits off a spline through the profile, which is good to about four digits.
    close(fit_of(key).confint(0.9, method="profile"), reference("lmer")[key]["profile"], 3e-4)


@pytest.mark.parametrize("place", range(4))
def test_variance_limits_are_where_the_restricted_likelihood_has_fallen_enough(place):
    from scipy.optimize import minimize

    sleep = sr.dataset("sleepstudy")
    table = sr.lmer("Reaction ~ Days + (Days | Subject)", sleep).varcorr(conf_level=0.95)
    y, x = sleep.Reaction.to_numpy().reshape(18, 10), np.vander(np.arange(10), 2, increasing=True)
    best = table.sdcor.to_numpy()

    def criterion(level, slope, correlation, sigma):
        between = np.array([[1, correlation], [correlation, 1]]) * np.outer(*[[level, slope]] * 2)
        precision = np.linalg.inv(x @ between @ x.T + sigma**2 * np.eye(10))
        information = x.T @ precision @ x
        left = y - x @ np.linalg.solve(information, x.T @ precision @ y.mean(axis=0))
        logs = np.linalg.slogdet(information)[1] - 18 * np.linalg.slogdet(precision)[1]
        return logs + np.vdot(left @ precision, left)

    for limit in table.iloc[place, -2:]:
        held = minimize(
            lambda rest, limit=limit: criterion(*np.insert(rest, place, limit)),
            np.delete(best, place),
            method="Nelder-Mead",
        )
        close(held.fun - criterion(*best), 3.841459, 1e-3)


def test_a_weighted_profile_equals_the_one_found_by_refitting():
    fit = sr.lmer("y ~ x + offset(z) + (1 | a)", data(), weights="w")
    close(fit.confint(method="profile").loc["x"], reference("lmer")["weighted profile"]["x"], 1e-6)


@pytest.mark.parametrize("key", [key for key in reference("lmer") if key.startswith("ranova")])
def test_ranova_equals_lmertests(key):
    table = sr.ranova(sr.lmer(key.removeprefix("ranova"), data().dropna(), weights="w"))
    assert list(table.index) == reference("lmer")[key]["rows"]
    close(table, reference("lmer")[key]["table"], 1e-6)


def test_marginal_means_and_likelihood_ratio_equal_rs():
    fit, r = sr.lmer(WIDE, data()), reference("lmer")
    means = sr.emmeans(fit, "~ f | h")
    close(means.table[["estimate", "std_error", "df"]], r["means"]["table"], 1e-4)
    columns = ["estimate", "std_error", "df", "statistic", "p_value"]
    close(means.pairs()[columns], r["means"]["pairs"], 1e-4)
    table = sr.anova(sr.lmer("y ~ x + f + (1 | a) + (1 | b)", data()), fit)
    columns = ["npar", "AIC", "logLik", "Chisq", "Pr(>Chisq)"]
    close(table[columns], r["likelihood ratio"]["table"], 1e-6)


def test_a_new_group_is_an_error_unless_the_population_level_is_asked_for():
    fit, r = sr.lmer(WIDE, data()), reference("lmer")["new groups"]
    new = pd.DataFrame({"x": [1, 2, 3], "f": "f2", "h": "one"})
    groups = new.assign(a=["a", "new", "d"], b=["B", "C", "new"])
    with pytest.raises(sr.DataError, match="a has the level 'new'.*allow_new_levels"):
        fit.predict(groups)
    close(fit.predict(groups, allow_new_levels=True), r["all"], 1e-5)
    close(fit.predict(groups.head(2).drop(columns="a"), re_form="~(1|b)"), r["b"], 1e-5)
    unseen = fit.predict(new.assign(a="?", b="?"), allow_new_levels=True, interval="prediction")
    close(unseen, fit.predict(new, re_form="~0", interval="prediction"))
    assert fit.predict(new.assign(a=["a", None, "b"], b="B")).isna().tolist() == [0, 1, 0]
    with pytest.raises(sr.StatregError, match=r"\(1 \| c\), which is not among"):
        fit.predict(groups, re_form="~(1 | c)")


def test_re_form_names_a_term_in_any_order():
    rows = data().dropna()
    fit = sr.lmer("y ~ x + (1 | a/c) + (x + z | b)", rows)
    close(fit.predict(rows, re_form="~(1 | a:c) + (z + x | b) + (1 | a)"), fit.fitted())
    close(fit.predict(re_form="~(1 | a:c) + (1 | c:a)"), fit.predict(re_form="~(1 | c:a)"))


def test_new_rows_without_their_groups_are_told_the_way_out():
    with pytest.raises(sr.DataError, match="no column 'Subject'.*re_form='~0'"):
        sr.lmer(SLOPES, data("sleepstudy")).predict({"Days": [1]})


def test_a_new_combination_of_known_levels_is_a_new_group():
    rows = data().dropna().query("not (a == 'n' and c == 'p')")
    fit = sr.lmer("y ~ 1 + (1 | a/c)", rows)
    found = fit.predict({"a": ["n", "zz"], "c": ["p", "p"]}, allow_new_levels=True)
    close(found - fit.fixef().iloc[0], [fit.ranef()["a"].loc["n"].iloc[0], 0])


def test_seeded_unbalanced_designs_fit_at_least_as_well_as_in_lme4():
    for seed, rows in pd.read_csv(REFERENCE / "lmer_designs.csv").groupby("seed"):
        r = reference("lmer_designs")[str(seed)]
        fit = sr.lmer(r["formula"][0], rows, reml=r["reml"][0], weights="w")
        assert -1 < fit.deviance() - min(r["criteria"]) < 1e-7, seed


def test_a_larger_design_satisfies_the_textbook_formulas():
    """Enough levels that the factorisation is sparse, with a wide fixed factor and weights."""
    random, n = np.random.default_rng(3), 900
    a, b, f = (random.permutation(n) % count for count in (220, 60, 14))
    x, w = random.normal(size=n), random.uniform(0.5, 2, n)
    y = sum(random.normal(size=220)[one] for one in (a, b, a // 10)) + random.normal(size=n)
    y += random.normal(size=220)[a] * x + f / 3
    rows = pd.DataFrame({"y": y, "x": x, "a": a, "b": b, "c": a // 10, "f": f, "w": w})
    fit = sr.lmer("y ~ x + factor(f) + (x | a) + (1 | b) + (1 | c)", rows, weights="w")
    assert fit.solution.random.layout.pattern.rounds

    def loadings(a, b, x):
        own = np.eye(220)[a]
        return np.hstack([own, own * x[:, None], np.eye(60)[b], np.eye(22)[a // 10]])

    def dense(variances):
        first, slope, both, of_b, of_c, noise = variances
        g = np.diag(np.repeat([first, slope, of_b, of_c], [220, 220, 60, 22]))
        g[:220, 220:440] = g[220:440, :220] = both * np.eye(220)
        v = z @ g @ z.T + np.diag(noise / w)
        solved = np.linalg.solve(v, design)
        information = design.T @ solved
        beta = np.linalg.solve(information, solved.T @ y)
        residual = y - design @ beta
        logs = np.linalg.slogdet(v)[1] + np.linalg.slogdet(information)[1]
        return (
            logs + residual @ np.linalg.solve(v, residual) + (n - 15) * np.log(2 * np.pi),
            beta,
            g,
        )

    z, design, variances = (
        loadings(a, b, x),
        fit.model_matrix().to_numpy(),
        fit.varcorr().vcov.to_numpy(),
    )
    criterion, beta, g = dense(variances)
    close(fit.deviance(), criterion)
    close(fit.fixef(), beta)
    direction = 1e-4 * random.normal(size=6)
    assert min(dense(variances + side * direction)[0] for side in (-1, 1)) > criterion

    both = np.hstack([design, z])
    henderson = both.T * (w / variances[-1]) @ both
    henderson[15:, 15:] += np.linalg.inv(g)
    others = np.roll(b, 1)  # Pairs of levels that were never seen together.
    new = np.hstack([design, loadings(a, others, x)])
    found = fit.predict(rows.assign(b=others), se_fit=True)
    close(found.fit, new @ np.linalg.solve(henderson, both.T @ (w / variances[-1] * y)), 1e-8)
    close(found.se_fit**2, np.sum(new.T * np.linalg.solve(henderson, new.T), axis=0), 1e-8)
    conditional = np.linalg.inv(henderson[15:, 15:])
    close(fit.ranef().cond_var["a"][5], conditional[np.ix_([5, 225], [5, 225])], 1e-8)

    sources = np.array([np.var(design @ beta, ddof=1), np.trace(z @ g @ z.T) / n])
    total = sources.sum() + variances[-1] * np.mean(1 / w)
    close(fit.glance()[["marginal_r_squared", "conditional_r_squared"]], sources.cumsum() / total)
    close(sr.icc(fit), sources[1] / (total - sources[0]))


@pytest.mark.parametrize("spread", [0.8, 30, 1e4, 1e7, 1e10])
def test_a_balanced_design_gives_the_anova_estimates_at_any_variance_ratio(spread):
    random = np.random.default_rng(1)
    noise = random.normal(size=(12, 5))
    y = spread * random.normal(size=(12, 1)) + noise
    fit = sr.lmer("y ~ 1 + (1 | g)", {"y": y.ravel(), "g": np.arange(60) // 5})
    within, between = y.var(axis=1, ddof=1).mean(), y.mean(axis=1).var(ddof=1)
    found = [*fit.varcorr().vcov, *fit.tidy()[["std_error", "df"]].iloc[0]]
    np.testing.assert_allclose(
        found, [between - within / 5, within, (between / 12) ** 0.5, 11], 1e-4
    )


def test_a_variance_on_the_boundary_is_exactly_zero_and_has_an_interval():
    rows = {"g": np.arange(12) // 3, "x": [1, 2, 3] * 4}
    rows["y"] = [10.8, 12.4, 12.9, 11.3, 11.6, 13.2, 11.1, 12.2, 12.6, 10.7, 11.9, 13.5]
    fit, plain = sr.lmer("y ~ x + (1 | g)", rows), sr.lm("y ~ x", rows)
    table = fit.update(reml=False).varcorr(conf_level=0.95)
    assert fit.varcorr(conf_level=0.95).conf_low[0] == 0
    assert table.vcov[0] == table.conf_low[0] == 0 < table.conf_high[0]
    assert not fit.ranef()["g"].to_numpy().any()
    flat = {"g": np.arange(16) // 4, "x": [1, 2, 3, 4] * 4, "y": [1, 3, 2, 5] * 4}
    nothing = sr.lmer("y ~ x + (x | g)", flat)
    assert "singular" in repr(nothing) and np.isnan(nothing.varcorr().sdcor[2])
    close(fit.tidy().drop(columns=["term", "df"]), plain.tidy().drop(columns="term"))
    # At the upper limit the deviance, minimised over sigma on a grid, has risen by the cut-off.
    same, residual = np.equal.outer(rows["g"], rows["g"]), plain.residuals().to_numpy()
    v = table.conf_high[0] ** 2 * same + np.linspace(0.05, 0.2, 3000)[:, None, None] * np.eye(12)
    deviances = np.linalg.slogdet(2 * np.pi * v)[1] + np.linalg.inv(v) @ residual @ residual
    close(deviances.min() + 2 * plain.loglik(), 3.841459, 1e-5)


@pytest.mark.parametrize(("shift", "scale"), [(2000, 1), (1.7e9, 1), (0, 1e-9), (1e12, 1e6)])
def test_shifting_and_scaling_a_predictor_change_only_what_they_must(shift, scale):
    rows = data("sleepstudy")
    fit = sr.lmer(SLOPES, rows)
    moved = sr.lmer(
        SLOPES, rows.assign(Days=shift + scale * rows.Days, Reaction=rows.Reaction + 1e8)
    )
    close(moved.fitted() - 1e8, fit.fitted(), 1e-7)
    close(moved.varcorr().sdcor[1] * scale, fit.varcorr().sdcor[1], 1e-7)
    close(moved.tidy().iloc[1, 3:], fit.tidy().iloc[1, 3:], 1e-5)
    close(moved.deviance() - 2 * np.log(scale), fit.deviance())
    assert not moved.is_singular()


def test_aliased_columns_zero_weights_and_no_fixed_effects():
    rows = data("sleepstudy")
    fit = sr.lmer(SLOPES, rows[rows.Subject != "308"])
    other = sr.lmer(SLOPES + " + I(2 * Days)", rows, weights=1.0 * (rows.Subject != "308"))
    close(other.fixef(), [*fit.fixef(), np.nan], 1e-6)
    close(other.glance(), fit.glance(), 1e-6)
    close(
        other.confint(method="profile"),
        [*fit.confint(method="profile").to_numpy(), [np.nan] * 2],
        1e-4,
    )
    assert len(other.fitted()) == 180 and "Subject, 17" in str(other.summary())
    y = rows.Reaction.to_numpy().reshape(18, 10)
    within = y.var(axis=1, ddof=1).mean()
    bare = sr.lmer("Reaction ~ 0 + (1 | Subject)", rows)
    close(bare.varcorr().vcov, [np.mean(y.mean(axis=1) ** 2) - within / 10, within], 1e-6)
    assert "Fixed effects" not in str(bare.summary())


def test_a_fit_and_its_results_pickle():
    fit = sr.lmer(SLOPES, data("sleepstudy"))
    for result in (fit, fit.summary(), fit.ranef(), fit.coef()):
        assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_redundant_terms_of_one_factor_are_fitted_with_a_warning():
    with pytest.warns(sr.StatregWarning, match=r"\(1 \| a\), \(0 \+ f \| a\) cannot all be told"):
        fit = sr.lmer("y ~ f + (f || a)", data())
    close(fit.tidy().iloc[:, 1:], sr.lmer("y ~ f + (f | a)", data()).tidy().iloc[:, 1:], 1e-4)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + (1 | one)", "one has only one level"),
        ("y ~ x + (1 | row)", "row has one level per row"),
        ("y ~ x + (x + z | trio)", "random effects for 257 rows"),
        ("y ~ x", "needs a random term"),
        ("y ~ x + (1 | a + b)", "not a grouping factor"),
        ("y ~ x + (0 | a)", "no effect in it"),
        ("y ~ x + (1 | a) + 1 | b", "parentheses of its own"),
        ("y ~ x + (1 | aa)", "no column 'aa'"),
        ("y ~ x + (x + I(2 * x) | a)", r"I\(2 \* x\) is zero or a linear combination"),
        ("y ~ a + (1 | a)", "fixed or as random, not both"),
        ("y ~ a + (x | a)", "fixed or as random, not both"),
        ("y ~ x + (1 | a) + (1 | twin)", r"\(1 \| a\), \(1 \| twin\) cannot all be told apart"),
        ("level ~ x + (1 | a)", "residual variance is zero"),
        ("I(2 * x) ~ x + (1 | a)", "fit the response exactly"),
        ("one ~ x + (1 | a)", "fit the response exactly"),
        ("f ~ x + (1 | a)", "must be numeric"),
        ("y ~ x + (factor(row %% 40) | c)", "past the limit of 500"),
    ],
)
def test_bad_input_is_named(formula, message):
    rows = data().dropna().reset_index(drop=True)
    rows = rows.assign(one=1, row=rows.index, trio=rows.index // 3, twin=rows.a + "!")
    with pytest.raises(sr.StatregError, match=message):
        sr.lmer(formula, rows.assign(level=rows.a.map(ord) ** 0.5))


def test_the_verbs_say_what_they_are_for():
    with pytest.raises(sr.StatregError, match="for lmer fits"):
        sr.ranef(sr.lm("y ~ x", data()))
    with pytest.raises(sr.StatregError, match="Did you mean 'reml'"):
        sr.lmer(SLOPES, data("sleepstudy"), REML=False)


@pytest.mark.parametrize("type", [2, 3])
def test_a_balanced_nested_design_has_one_table(type):
    """lmerTest's types 2 and 3 test wool at the first tension only."""
    rows = data("warpbreaks").assign(loom=np.arange(54) % 9)
    fit = sr.lmer("breaks ~ wool/tension + (1 | loom)", rows)
    close(fit.anova(type=type), fit.anova(type=1), 1e-6)
