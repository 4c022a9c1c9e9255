"""glm against R: every family and link, and every verb."""

import json
import pickle

import numpy as np
import pytest
from support import close, reference

import statreg as sr

MAIN, EXTRAS = reference("glm"), reference("glm_extras")


def keys(recorded, kind):
    return [key for key in recorded if key.startswith(kind + ";")]


def fitted_for(key):
    _, name, formula, options = key.split(";")
    return sr.glm(formula, sr.dataset(name), **json.loads(options)), sr.dataset(name), MAIN[key]


@pytest.mark.parametrize("key", keys(MAIN, "glm"))
def test_estimates_and_measures(key):
    fit, data, expected = fitted_for(key)
    assert [name.replace(" ", "") for name in fit.coef().index] == expected["names"]
    close(fit.coef(), expected["coef"], 1e-7)
    close(fit.vcov(), expected["vcov"], 1e-6)
    close(np.log(fit.tidy().p_value + 1e-250), np.log(np.add(expected["p"], 1e-250)), 1e-6)
    names = ["deviance", "null_deviance", "df_residual", "df_null", "dispersion", "sigma", "nobs"]
    close(fit.glance()[names], expected["figures"], 1e-7)
    close(fit.glance()[["loglik", "aic", "bic"]], expected["likelihood"])
    for kind in ("link", "response"):
        close(fit.predict(data.head(8), type=kind, se_fit=True), expected[kind], 1e-6)
    kinds = ("deviance", "pearson", "working", "response")
    close(np.transpose([fit.residuals(kind)[:8] for kind in kinds]), expected["residuals"], 1e-6)
    assert pickle.loads(pickle.dumps(fit)).summary().to_text() == fit.summary().to_text()


@pytest.mark.parametrize("key", keys(MAIN, "glm"))
def test_influence(key):
    fit, _, expected = fitted_for(key)
    for verb in ("hatvalues", "rstandard", "rstudent", "cooks_distance", "dffits", "covratio"):
        close(getattr(fit, verb)()[:8], expected[verb], 1e-6)
    # Where the mean falls as the predictor rises R has the sign wrong, as deletion shows below.
    sign = -1 if fit.link.name in ("inverse", "1/mu^2") else 1
    close(sign * fit.dfbeta()[:8], expected["dfbeta"], 1e-6)
    close(sign * fit.dfbetas()[:8], expected["dfbetas"], 1e-6)


def test_dfbeta_has_the_sign_of_actual_deletion_under_the_inverse_link():
    data = sr.dataset("trees")
    fit = sr.glm("Volume ~ log(Girth)", data, family="gamma")
    actual = [(fit.coef() - fit.update(data=data.drop(row)).coef()).iloc[1] for row in data.index]
    assert np.corrcoef(actual, fit.dfbeta().iloc[:, 1])[0, 1] > 0.99


@pytest.mark.parametrize("key", keys(MAIN, "glm"))
def test_profile_intervals_and_tables_of_terms(key):
    fit, _, expected = fitted_for(key)
    close(fit.confint(), expected["confint"], 2e-6)
    close(fit.anova()["Deviance"], expected["anova"], 1e-7)
    close(fit.drop1()["Deviance"], expected["drop1"], 1e-7)


def test_negative_binomial():
    data, expected = sr.dataset("quine"), MAIN["negative binomial"]
    fit = sr.glm(
        "Days ~ Eth + Age + Lrn", data, family="negative_binomial", weights="1 + (Sex == 'M')"
    )
    close(fit.coef(), expected["coef"], 1e-7)
    close(fit.vcov(), expected["vcov"], 1e-6)
    close(fit.glance()[["theta", "theta_std_error"]], expected["theta"], 1e-5)
    close(fit.glance()[["deviance", "null_deviance", "loglik", "aic"]], expected["figures"], 1e-7)
    close(fit.confint(), expected["confint"], 2e-6)
    close(fit.rstandard()[:8], expected["rstandard"], 1e-6)
    close(fit.anova()["Deviance"], expected["anova"], 1e-6)
    close(fit.drop1()["LRT"], expected["drop1"], 1e-6)
    close(sr.anova(fit.update(". ~ . - Age"), fit)["Chisq"].iloc[1], expected["nested"], 1e-7)
    wide = sr.glm("Days ~ Eth * Sex + Age + Lrn", data, family="negative_binomial")
    assert list(wide.step(trace=False).coef().index) == expected["step"]
    held = fit.update(theta=fit.theta)
    close([*held.coef(), held.aic() + 2], [*expected["coef"], expected["figures"][3]], 1e-7)


def test_log_binomial_needs_no_start():
    fit = sr.glm("low ~ lwt + smoke + age", sr.dataset("birthwt"), family="binomial", link="log")
    close(fit.coef(), MAIN["log-binomial"]["coef"], 1e-5)
    close(fit.vcov(), MAIN["log-binomial"]["vcov"], 1e-5)


@pytest.mark.parametrize("key", keys(MAIN, "beta"))
def test_beta(key):
    (_, spread, link), expected = key.split(";"), MAIN[key]
    data = sr.dataset("savings")
    fit = sr.glm(
        "I(sr/100) ~ pop15 + ddpi", data, family="beta", link=link, weights="1 + (pop15 > 35)",
        dispersion=None if spread == "1" else f"~ {spread}",
    )  # fmt: skip
    report = fit.summary()
    both = np.vstack([report.coefficients, report.dispersion_coefficients])
    close(both[:, 0], expected["coef"], 1e-8)
    close(both[:, 1], expected["se"], 1e-8)
    close([fit.loglik(), fit.aic(), fit.df_residual()], expected["figures"])
    close(fit.predict(data[:8], type="variance"), expected["variance"], 1e-8)
    close(fit.predict(data[:8], type="dispersion"), expected["precision"], 1e-8)
    close(fit.vcov("HC0"), expected["robust"], 1e-7)
    found = np.transpose([fit.residuals(kind)[:8] for kind in ("deviance", "pearson", "quantile")])
    found[:, 2] *= np.sqrt(1 + (data.pop15[:8] > 35))  # betareg weights even these.
    close(found, expected["residuals"], 1e-7)


def test_beta_leverage_and_likelihood_ratio():
    fit = sr.glm("I(sr/100) ~ pop15 + ddpi", sr.dataset("savings"), family="beta")
    close(fit.glance().r_squared, MAIN["beta plain"]["r_squared"], 1e-7)
    close(fit.hatvalues(), MAIN["beta plain"]["hat"], 1e-7)
    close(fit.drop1().loc["ddpi", "LRT"], MAIN["beta plain"]["ratio"], 1e-7)
    for limit in fit.confint().loc["ddpi"]:
        held = fit.update(f". ~ pop15 + offset({limit!r} * ddpi)")
        close(2 * (fit.loglik() - held.loglik()), 1.959963984540054**2, 1e-6)


def test_simplex():
    fit = sr.glm("I(sr/100) ~ pop15", sr.dataset("savings"), family="simplex", dispersion="~ ddpi")
    close([*fit.coef(), *fit.spread_estimates.values], EXTRAS["simplex"]["coef"], 1e-6)
    close(fit.loglik(), EXTRAS["simplex"]["loglik"])
    close(fit.predict({"pop15": [30]}), fit.coef() @ [1, 30])


def test_a_modelled_variance():
    fit, expected = (
        sr.glm("dist ~ speed", sr.dataset("cars"), dispersion="~ speed"),
        EXTRAS["variance"],
    )
    close(fit.coef(), expected["coef"], 1e-5)
    close(fit.spread_estimates.values, expected["spread"], 1e-5)
    close(fit.vcov(), expected["vcov"], 1e-5)
    close([fit.loglik(), fit.aic()], expected["figures"])
    plain = sr.lm("dist ~ speed", sr.dataset("cars"), weights="speed")
    constant = fit.update(dispersion="~ 1", weights="speed")
    close([*constant.coef(), constant.aic()], [*plain.coef(), plain.aic()])


@pytest.mark.parametrize("key", keys(EXTRAS, "firth"))
def test_firth_against_brglm2(key):
    _, name, formula, family, link = key.split(";")
    fit = sr.glm(formula, sr.dataset(name), family=family, link=link, method="firth")
    close(fit.coef(), EXTRAS[key]["coef"], 1e-7)
    close(fit.vcov(), EXTRAS[key]["vcov"], 1e-6)
    close([fit.deviance(), fit.aic()], EXTRAS[key]["figures"], 1e-7)


def test_the_hidden_logistic_model():
    fit = sr.glm("am ~ wt + factor(gear)", sr.dataset("mtcars"), family="binomial", method="hidden")
    close(fit.coef(), EXTRAS["hidden"]["coef"], 1e-7)
    close(fit.vcov(), EXTRAS["hidden"]["vcov"], 1e-6)
    close(fit.loglik(), EXTRAS["hidden"]["loglik"], 1e-7)
    assert np.isfinite(fit.confint()).all(axis=None)


def test_tweedie():
    expected = EXTRAS["tweedie"]
    fit = sr.glm("Days ~ Eth + Age", sr.dataset("quine"), family="tweedie", power=1.4)
    close(fit.coef(), expected["coef"], 1e-7)
    close(fit.vcov(), expected["vcov"], 1e-6)
    close([fit.deviance(), fit.loglik()], expected["figures"])
    free = fit.update(power=None)
    close([free.power, *free.coef(), free.loglik()], expected["free"], 1e-5)
    assert free.aic() == pytest.approx(2 * 7 - 2 * free.loglik())


@pytest.mark.parametrize("start", [None, {"v": 1}, {"a": 100, "v": 1}])
def test_a_curve_equals_its_linear_form(start):
    fit = sr.glm(
        "rate ~ nl(a*conc/(v + conc))", sr.dataset("puromycin"), family="gamma", start=start
    )
    close(fit.coef(), EXTRAS["curve"]["coef"], 1e-7)
    close(fit.vcov(), EXTRAS["curve"]["vcov"], 1e-6)
    close(fit.deviance(), EXTRAS["curve"]["deviance"])


@pytest.mark.parametrize(
    ("family", "response", "inverse"),
    [
        ("binomial", "I(sr > 10)", "1/(1 + exp(-({})))"),
        ("beta", "I(sr/100)", "1/(1 + exp(-({})))"),
        ("simplex", "I(sr/100)", "1/(1 + exp(-({})))"),
        ("poisson", "round(sr)", "exp({})"),
        ("negative_binomial", "round(sr)", "exp({})"),
        ("tweedie", "sr", "exp({})"),
    ],
)
def test_a_link_written_inside_nl_changes_nothing(family, response, inverse):
    data = sr.dataset("savings")
    plain = sr.glm(f"{response} ~ pop15", data, family=family)
    inside = plain.update(f". ~ nl({inverse.format('a + b*pop15')})")
    outside = plain.update(". ~ nl(a + b*pop15)", link=plain.link.name)
    for fit in (inside, outside):
        close(fit.coef(), plain.coef(), 1e-5)
        close(fit.vcov(), plain.vcov(), 1e-5)
        close(fit.confint(), plain.confint(), 1e-5)
        close([fit.aic(), *fit.hatvalues()], [plain.aic(), *plain.hatvalues()], 1e-5)


def test_means_type_two_tests_and_sandwiches():
    expected = EXTRAS["downstream"]
    fit = sr.glm("breaks ~ wool * tension", sr.dataset("warpbreaks"), family="poisson")
    means = fit.emmeans("~ tension | wool", type="response")
    close(means.table[["estimate", "std_error", "lwr", "upr"]], expected["means"], 1e-6)
    close(means.pairs().p_value, expected["pairs"], 1e-5)
    close(fit.anova(type=2)["LR Chisq"], expected["type2"], 1e-7)
    close(fit.vcov("HC0"), expected["HC0"], 1e-6)
    close(fit.vcov("HC3"), expected["HC3"], 1e-6)
    quasi = fit.update(". ~ wool + tension", family="quasipoisson")
    close(quasi.drop1(test="F")["F value"], expected["quasi"], 1e-7)
    gamma = sr.glm("dist ~ speed", sr.dataset("cars"), family="gamma")
    close(gamma.vcov("HC0"), EXTRAS["gamma sandwich"]["HC0"], 1e-6)
