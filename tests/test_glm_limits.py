"""glm where estimates diverge or lie on a boundary, on awkward data, and on bad input."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from support import close

import statreg as sr

RISE = stats.chi2.ppf(0.95, 1)
SEPARATED = {"x": np.arange(1.0, 9), "y": [0, 0, 0, 0, 1, 1, 1, 1]}
CELLS = pd.DataFrame({"g": list("aaabbbccc"), "y": [1, 2, 6, 0, 0, 0, 4, 0, 19]})


def warned(match, *args, **options):
    with pytest.warns(sr.StatregWarning, match=match):
        return sr.glm(*args, **options)


def simulated(family, n, seed=0):
    random = np.random.default_rng(seed)
    x, g = random.normal(size=n), random.integers(0, 3, n)
    mu = np.exp(0.4 * x + 0.3 * g)
    share = mu / (1 + mu)
    y = {
        "binomial": lambda: random.binomial(1, share),
        "poisson": lambda: random.poisson(mu),
        "negative_binomial": lambda: random.poisson(random.gamma(2, mu / 2)),
        "gamma": lambda: random.gamma(8, mu / 8),
        "tweedie": lambda: random.gamma(random.poisson(2 * mu**0.5), mu**0.5 / 2),
        "beta": lambda: random.beta(9 * share, 9 * (1 - share)),
    }[family]()
    options = {"family": family, "link": "log" if family == "gamma" else None}
    return pd.DataFrame({"x": x, "g": pd.Categorical(g), "y": y}), options


FAMILIES = ["binomial", "poisson", "negative_binomial", "gamma", "tweedie", "beta"]


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
def test_complete_separation(link):
    fit = warned("are completely separated", "y ~ x", SEPARATED, family="binomial", link=link)
    assert fit.coef().tolist() == [-np.inf, np.inf]
    assert fit.tidy()[["std_error", "p_value"]].isna().all(axis=None)
    assert fit.fitted().tolist() == SEPARATED["y"]
    assert fit.predict({"x": [-5, 20]}, type="response").tolist() == [0, 1]
    assert (fit.deviance(), fit.aic(), fit.separation().kind) == (0, 4, "complete")
    assert "method='firth'" in fit.summary().to_text()


def test_the_finite_end_of_a_diverging_coefficients_interval():
    low, high = warned("separated", "y ~ x", SEPARATED, family="binomial").confint().loc["x"]
    held = sr.glm(f"y ~ offset({low!r} * x)", SEPARATED, family="binomial")
    close([held.deviance(), high], [RISE, np.inf], 1e-5)
    iris = sr.dataset("iris")
    either = warned("separated", "I(Species == 'setosa') ~ .", iris, family="binomial")
    assert either.confint().loc["Sepal.Width"].tolist() == [-np.inf, np.inf]


@pytest.mark.parametrize("shift", [0, 1e9])
def test_quasi_separation_leaves_the_other_rows_their_fit(shift):
    cars = sr.dataset("mtcars").assign(power=lambda d: d.hp + shift)
    fit = warned("quasi-completely", "am ~ power + factor(gear)", cars, family="binomial")
    rest = sr.glm("am ~ power", cars[cars.gear == 4], family="binomial")
    assert fit.diverging == ("(Intercept)", "factor(gear)4", "factor(gear)5")
    assert fit.coef().iloc[[0, 2, 3]].tolist() == [-np.inf, np.inf, np.inf]
    close(fit.tidy().iloc[1, 1:], rest.tidy().iloc[1, 1:], 1e-6)
    close(fit.confint().iloc[1], rest.confint().iloc[1], 1e-5)
    close(fit.fitted()[cars.gear == 4], rest.fitted(), 1e-7)
    assert fit.df_residual() == 28


@pytest.mark.parametrize("family", ["poisson", "quasipoisson", "negative_binomial", "tweedie"])
def test_a_cell_of_zeros_diverges(family):
    fit = warned("only zeros", "y ~ g + I(g == 'c')", CELLS, family=family)
    close(fit.coef(), [np.log(3), -np.inf, np.log(23 / 9), np.nan], 1e-7)
    assert fit.fitted()[3:6].tolist() == [0, 0, 0]
    assert "is not estimated: its column is a linear combination of gc" in str(fit.summary())


def test_one_separated_row_among_many_is_found():
    data, options = simulated("binomial", 30_000)
    data["rare"] = data.index == data.y.idxmax()
    fit = warned("rareTRUE", "y ~ x + rare", data, **options)
    close(fit.coef(), [*sr.glm("y ~ x", data[~data.rare], **options).coef(), np.inf])


def test_extreme_but_finite_probabilities_are_not_separation():
    data = {"x": [-4000, -2, -1, 0, 1, 2, 4000], "y": [0, 0, 1, 0, 1, 1, 1]}
    for link in ("logit", "probit", "cloglog"):
        fit = sr.glm("y ~ x", data, family="binomial", link=link)
        close(fit.coef(), fit.update(subset="abs(x) < 9").coef(), 1e-8)


def test_firth_intervals_profile_the_penalised_likelihood():
    x, y = np.column_stack([np.ones(8), SEPARATED["x"]]), np.array(SEPARATED["y"])

    def objective(a, b):
        eta = x @ [a, b]
        weights = special.expit(eta) * special.expit(-eta)
        return (
            2 * np.logaddexp(0, eta * (1 - 2 * y)).sum() - np.linalg.slogdet(x.T * weights @ x)[1]
        )

    fit = sr.glm("y ~ x", SEPARATED, family="binomial", method="firth")
    for b in fit.confint().loc["x"]:
        least = optimize.minimize_scalar(objective, (-5 * b, -4 * b), args=(b,)).fun
        close(least - objective(*fit.coef()), RISE, 1e-5)


def test_an_optimum_on_the_edge_of_the_link():
    fit = warned("on the boundary", "y ~ g", CELLS, family="poisson", link="identity")
    close(fit.coef(), [3, -3, 23 / 3 - 3], 1e-7)
    assert fit.tidy().std_error.isna().all()
    close(fit.drop1().LRT.iloc[1], fit.null_deviance - fit.deviance())
    data = {"x": [0, 1, 2, 3, 4, 5], "y": [0, 1, 0, 1, 1, 1]}
    risk = warned("row 5", "y ~ x", data, family="binomial", link="log")
    best = optimize.minimize_scalar(
        lambda b: -stats.bernoulli(np.exp(b * (np.arange(6) - 5))).logpmf(data["y"]).sum(),
        bounds=(0.01, 2), options={"xatol": 1e-9},
    )  # fmt: skip
    close(risk.coef(), [-5 * best.x, best.x], 1e-6)


def test_a_curve_may_touch_an_end_of_the_range():
    data = pd.DataFrame({"dose": [0, 1, 2, 4, 8, 1e9], "dead": [0, 2, 6, 11, 18, 20]})
    options = {"family": "binomial"}
    linear = sr.glm("cbind(dead, 20 - dead) ~ log(dose)", data[1:], **options)
    curve = sr.glm("cbind(dead, 20 - dead) ~ nl(1/(1 + exp(-a - b*log(dose))))", data, **options)
    close(curve.coef(), linear.coef(), 1e-7)
    close(curve.vcov(), linear.vcov(), 1e-6)
    close(curve.confint(), linear.confint(), 1e-5)
    counts = sr.glm("dead ~ nl(a*dose)", data[:5], family="poisson")
    close(counts.tidy().iloc[0, 1:3], [37 / 15, 37**0.5 / 15], 1e-7)
    close(counts.hatvalues(), data.dose[:5] / 15, 1e-7)


def test_boundary_values_of_theta_and_the_power_are_reported():
    data = {"x": np.arange(8), "y": [3, 4, 4, 5, 4, 6, 5, 6]}
    fit, poisson = (sr.glm("y ~ x", data, family=one) for one in ("negative_binomial", "poisson"))
    assert fit.theta == np.inf and "Theta is infinite" in str(fit)
    close([*fit.coef(), fit.aic()], [*poisson.coef(), poisson.aic() + 2])
    counts = sr.glm("y ~ x + g", simulated("poisson", 200)[0], family="tweedie")
    assert counts.power == 1.01 and "boundary" in str(counts.summary())
    skewed = {"y": np.exp(stats.norm.ppf(np.linspace(0.01, 0.99, 60)))}
    assert sr.glm("y ~ 1", skewed, family="tweedie").power == 1.99


def test_overdispersion_is_noted_only_where_it_is_plain():
    quine = sr.glm("Days ~ Eth", sr.dataset("quine"), family="poisson")
    assert "overdispersed" in str(quine.summary())
    data, options = simulated("poisson", 300)
    assert "overdispersed" not in str(sr.glm("y ~ x + g", data, **options).summary())
    tallied = data.groupby(["g", "y"], observed=True).size().reset_index(name="n")
    assert "overdispersed" not in str(sr.glm("y ~ g", tallied, weights="n", **options).summary())


@pytest.mark.parametrize("family", FAMILIES)
def test_units_and_origins_change_only_what_they_must(family):
    data, options = simulated(family, 120)
    data["t"] = np.round(data.x * 8)
    plain = sr.glm("y ~ t + I(t^2) + I(t^3)", data, **options)
    for moved in (data.t + 2000, data.t * 1e-40):
        fit = plain.update(data=data.assign(t=moved))
        close(fit.fitted(), plain.fitted(), 1e-6)
        close(fit.tidy().statistic.iloc[-1], plain.tidy().statistic.iloc[-1], 1e-6)
    far = sr.glm("y ~ I(t + 1.7e12)", data, **options)
    close(far.confint().iloc[1], plain.update(". ~ t").confint().iloc[1], 1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_many_rows_agree_with_weighted_few(family):
    data, options = simulated(family, 100)
    options |= {"power": 1.5} if family == "tweedie" else {}
    copies = 150 + 50 * (data.index % 3)
    weighted = sr.glm("y ~ x + g", data, weights=copies, **options)
    repeated = sr.glm("y ~ x + g", data.loc[data.index.repeat(copies)], **options)
    close([*repeated.coef(), repeated.deviance()], [*weighted.coef(), weighted.deviance()], 1e-8)
    close(repeated.vcov() / repeated.dispersion, weighted.vcov() / weighted.dispersion, 1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_quantile_residuals_are_normal_under_the_model(family):
    data, options = simulated(family, 1500)
    fit = sr.glm("y ~ x + g", data, **options)
    residuals = fit.residuals("quantile")
    assert stats.kstest(residuals, "norm").pvalue > 0.01
    assert residuals.equals(fit.residuals("quantile", seed=0))
    assert residuals.equals(fit.residuals("quantile", seed=1)) == (family in ("gamma", "beta"))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_dask_frame_gives_the_same_fit(family):
    dask = pytest.importorskip("dask.dataframe")
    data, options = simulated(family, 150)
    options |= {"tweedie": {"power": 1.5}, "beta": {"dispersion": "~ x"}}.get(family, {})
    whole = sr.glm("y ~ x + g", data, **options)
    parts = sr.glm("y ~ x + g", dask.from_pandas(data, npartitions=2), **options)
    close(parts.glance(), whole.glance(), 1e-8)
    close(parts.vcov(), whole.vcov(), 1e-8)
    close(parts.predict(type="response").compute(), whole.fitted())


def test_the_forms_of_a_binomial_response_agree():
    data = sr.dataset("birthwt").assign(
        label=lambda d: d.low.map({0: "heavy", 1: "Light"}), flag=lambda d: d.low == 1
    )
    plain = sr.glm("low ~ lwt", data, family="binomial")
    for response, event in [
        ("label", "Light, not heavy"),
        ("flag", "TRUE, not FALSE"),
        ("cbind(low, 1 - low)", ""),
    ]:
        fit = plain.update(f"{response} ~ .")
        close([*fit.coef(), fit.aic()], [*plain.coef(), plain.aic()])
        assert event in str(fit.summary())
    close(plain.odds_ratios().iloc[:, 1:], np.exp(plain.confint()))
    assert plain.confusion_matrix().counts.to_numpy().sum() == 189


def test_a_row_with_no_trials_is_no_observation():
    data = sr.dataset("menarche")
    empty = data.copy()
    empty.loc[5, ["Menarche", "Total"]] = 0
    fit = sr.glm("cbind(Menarche, Total - Menarche) ~ Age", empty, family="binomial")
    close(fit.glance(), fit.update(data=data.drop(5)).glance())


def test_bands_are_formed_on_the_scale_of_the_link():
    fit = sr.glm("mpg ~ wt", sr.dataset("mtcars"), family="gamma")
    new = {"wt": [3, np.nan, -0.45]}
    linked = fit.predict(new, interval="confidence", se_fit=True)
    close(linked.upr, linked.fit + stats.t.ppf(0.975, 30) * linked.se_fit)
    band = fit.predict(new, type="response", interval="confidence")
    close(band.lwr, 1 / linked.upr)
    close(band.upr, [1 / linked.lwr[0], np.nan, np.inf])
    normal, linear = fit.update(family="gaussian"), sr.lm("mpg ~ wt", sr.dataset("mtcars"))
    close(normal.predict(new, interval="prediction"), linear.predict(new, interval="prediction"))


def test_a_summary_under_a_stated_dispersion():
    fit = sr.glm("Days ~ Eth", sr.dataset("quine"), family="poisson")
    report, errors = fit.summary(dispersion=9), 3 * fit.tidy().std_error.to_numpy()
    close(report.coefficients["Std. Error"], errors)
    close(report.coefficients["Pr(>|z|)"], 2 * stats.norm.sf(np.abs(fit.coef()) / errors))
    assert report.aic == fit.aic()


def test_the_offset_keyword_is_a_term():
    fit = sr.glm("carb ~ wt", sr.dataset("mtcars"), family="poisson", offset="log(cyl)")
    close(np.diff(fit.predict({"wt": [3, 3], "cyl": [4, 8]})), np.log(2))


def test_a_users_family_and_link():
    class Counts(sr.Family):
        name, link, support, closed, dispersion = "counts", "log", (0, np.inf), True, 1.0

        def variance(self, mu):
            return mu

        def deviance(self, y, mu):
            return 2 * special.kl_div(y, mu)

        def log_density(self, y, mu, dispersion):
            return stats.poisson.logpmf(y, mu)

    class Root(sr.Link):
        name, means = "root", (0, np.inf)
        link, inverse = staticmethod(np.sqrt), staticmethod(np.square)

        def slope(self, eta):
            return 2 * eta

    known = sr.glm("Days ~ Eth + Age", sr.dataset("quine"), family="poisson", link="sqrt")
    own = known.update(family=Counts(), link=Root())
    close(own.glance(), known.glance())
    close(own.confint(), known.confint(), 1e-6)
    assert warned("zeros", "y ~ g", CELLS, family=Counts()).coef()["gb"] == -np.inf


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("I(carb - 2) ~ wt", {"family": "poisson"}, r"rows Datsun 710 \(-1\).*'gaussian'"),
        ("I(carb/8) ~ wt", {"family": "beta"}, r"row Maserati Bora \(1\).*'quasibinomial'"),
        ("I(mpg * am) ~ wt", {"family": "gamma"}, "greater than 0.*'tweedie'"),
        ("carb ~ wt", {"family": "binomial"}, r"between 0 and 1.*cbind\(carb"),
        ("cbind(carb, 4 - carb) ~ wt", {"family": "binomial"}, "negative count in rows Ferrari"),
        ("cbind(am, vs, am) ~ wt", {"family": "binomial"}, "two columns"),
        ("cbind(am, vs) ~ wt", {"family": "poisson"}, "family='binomial'"),
        ("factor(cyl) ~ wt", {"family": "binomial"}, "3 classes.*multinom"),
        ("mpg ~ wt", {"family": "Gamma"}, "Did you mean 'gamma'"),
        ("mpg ~ wt", {"family": sr.Family}, "not a class"),
        ("mpg ~ wt", {"link": "logti"}, "Did you mean 'logit'"),
        ("mpg ~ wt", {"power": 1.5}, "goes with family='tweedie'"),
        ("mpg ~ wt", {"family": "tweedie", "power": 0.5}, "at least 1"),
        ("mpg ~ wt", {"family": "gamma", "dispersion": "~ wt"}, "is for family='beta'"),
        ("mpg ~ wt", {"dispersion": "mpg ~ wt"}, "no left side"),
        ("mpg ~ wt", {"dispersion": "~ wtt"}, "Did you mean 'wt'"),
        ("mpg ~ factor(carb)", {"dispersion": "~ factor(carb)"}, "no spread to estimate"),
        ("mpg ~ wt", {"method": "firth"}, "is for family='binomial' or 'poisson'"),
        ("am ~ wt", {"family": "binomial", "link": "log", "method": "firth"}, "needs a link"),
        ("mpg ~ wt", {"start": {"a": 1}}, "parameters of nl"),
        ("mpg ~ wt", {"offset": np.ones(32)}, "is an expression"),
        ("mpg ~ nl(a*b*wt)", {"family": "gamma"}, "cannot tell the effects of a, b"),
        ("I(wt > 3) ~ nl(a + b*wt)", {"family": "binomial", "link": "logit"}, "no finite estimate"),
        ("I(wt > 3) ~ nl(1/(1 + exp((m - wt)/s)))", {"family": "binomial"}, "no finite estimate"),
        ("mpg ~ 0 + I(wt - 3)", {"family": "gamma", "link": "identity"}, "no coefficients give"),
        ("I(mpg - 20) ~ factor(am)", {"link": "log"}, "did not converge"),
        ("mpg ~ wt + (1 | cyl)", {}, "lmer"),
    ],
)
def test_bad_input(formula, options, message):
    with pytest.raises(sr.StatregError, match=message):
        sr.glm(formula, sr.dataset("mtcars"), **options)


def test_what_a_fit_lacks_is_explained():
    cars = sr.dataset("mtcars")
    quasi = sr.glm("carb ~ wt", cars, family="quasipoisson")
    assert np.isnan(quasi.glance().aic) and "AIC" not in str(quasi.summary())
    for call, message in [
        (quasi.aic, "only a mean and a variance"),
        (lambda: quasi.residuals("quantile"), "no distribution"),
        (lambda: quasi.predict(type="response", interval="prediction"), "gaussian family alone"),
        (quasi.confusion_matrix, "for a binomial glm"),
    ]:
        with pytest.raises(sr.StatregError, match=message):
            call()
    warned("not a whole number", "mpg ~ wt", cars, family="poisson")
    warned("whole numbers of successes", "carb/8 ~ wt", cars, family="binomial")


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
@pytest.mark.parametrize("y", [[0, 0, 351, 0, 11, 0], [755, 0, 28, 117, 329, 0], [0] * 6])
def test_a_perfect_fit_on_the_edge_of_the_link(family, y):
    data = {"x": [0.59, -0.8, -0.2, 0.18, 0.37, -0.42], "g": list("abcabc"), "y": y}
    fit = warned("on the boundary", "y ~ x * g", data, family=family, link="identity")
    assert np.abs(fit.fitted() - y).max() < 1e-6


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_response_whose_squares_cannot_be_held_is_refused(unit):
    with pytest.raises(sr.DataError, match="Change its units"):
        sr.glm("y ~ x", {"x": [1, 2, 3, 4], "y": np.array([1, 3, 2, 5]) * unit})


@pytest.mark.filterwarnings("error")
def test_the_null_deviance_under_an_offset_raises_no_warning():
    y, exposure = np.array([2, 3, 7, 9]), np.array([1, 2, 2, 3])
    data = {"x": [1, 2, 3, 4], "y": y, "t": exposure}
    fit = sr.glm("y ~ x + offset(log(t))", data, family="poisson")
    close(fit.null_deviance, 2 * y @ np.log(y / (exposure * y.sum() / exposure.sum())))
