"""How R does what each verb does, to its fit `m` of the frame `d`.

Where R has no function, this is what people write instead. A model that is not listed has no peer.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

Numbers = Callable[[Any], Any]


class Counterpart(NamedTuple):
    """`answer` and `numbers` take R's result and ours to what is compared.

    In `job`, SLOPE is the coefficient of x0 and PREDICTED the predictions for `new`. `absorbed`
    says that it also suits a fit by fixest.
    """

    models: str
    job: str
    answer: str = "unlist(result)"
    numbers: Numbers = np.asarray
    tolerance: float = 0.0  # If it must be wider than the model's.
    absorbed: bool = False


def column(models: str, job: str, ours: str, theirs: str = "", **more: Any) -> Counterpart:
    answer = f'na.omit(result[["{theirs or ours}"]])'
    return Counterpart(models, job, answer, lambda table: table[ours].dropna(), **more)


def matrix(models: str, job: str, **more: Any) -> Counterpart:
    return Counterpart(models, job, "t(result)", **more)


def test(models: str, job: str, answer: str = "result$statistic", **more: Any) -> Counterpart:
    return Counterpart(models, job, answer, lambda verdict: verdict.statistic, **more)


def shown(models: str, job: str) -> Counterpart:
    """A result that is looked at, and has no numbers to compare."""
    return Counterpart(models, job, "NULL", lambda _: [])


def for_model(model: str, counterparts: list[Counterpart]) -> Counterpart | None:
    return next((one for one in counterparts if model in one.models.split()), None)


def with_tangent(counterpart: Counterpart) -> list[Counterpart]:
    """A diagnostic of linear models, and the same for a curve."""
    return [counterpart, counterpart._replace(models="nls", job=_TANGENT + counterpart.job)]


def predicted_in_r(model: str) -> str:
    """The predictions for the frame `new`."""
    return {
        "logistic": 'predict(m, new, type = "response")',
        "multinom": 'predict(m, new, type = "probs")',
        "smooth_spline": "predict(m, new[[deparse(m$call$x[[3]])]])$y",
    }.get(model, "predict(m, new)")


_KEPT = "d[d$fold != new$fold[1], ]"
_NID = 'summary(m, se = "nid", covariance = TRUE)'
_RQ_WALD = f"coef. = coef(m), vcov. = {_NID}$cov"
_BY = 'if ("g" %in% labels(terms(m))) ~ g else ~ 1'
_MEANS_OPTIONS = {
    "lm logistic": "",
    "beta": ', mode = "link"',
    "rq": ', se = "nid"',
    "lmer": ', lmer.df = "satterthwaite", lmerTest.limit = 1e6',
}
_EACH_TERM = "sapply(labels(terms(m)), function(term) {})"
_BETA_DROPPED = _EACH_TERM.format("lmtest::lrtest(m, term)$Chisq[2]")
_RQ_DROPPED = _EACH_TERM.format('anova(m, update(m, paste(". ~ . -", term)))$table$Tn')
_NESTED = (
    'lapply(Reduce(function(...) paste(..., sep = "+"), labels(terms(m)), "y ~ 1", '
    "accumulate = TRUE), function(text) update(m, as.formula(text)))"
)
# R has no diagnostics for a curve, so people fit its tangent plane.
_TANGENT = "m <- lm(residuals(m) ~ 0 + m$m$gradient()); "
_TIES = "m$w[findInterval(m$data$x + m$tol, m$x)]"  # R sums the leverages of tied rows.
_LIKELIHOOD = "nls beta multinom rq lmer"


def _field(name: str) -> Numbers:
    return lambda table: table[name]


def _held_out(
    models: str,
    measure: str,
    loss: str = "(new$y - PREDICTED)^2",
    refit: str = f"update(m, data = {_KEPT})",
) -> Counterpart:
    job = f"lapply(split(d, d$fold), function(new) {{ m <- {refit}; {loss} }})"
    return Counterpart(models, job, "mean(unlist(result), na.rm = TRUE)", _field(measure))


def _first(table: pd.DataFrame) -> Any:
    return table.iloc[:, 0]


def _slope(fit: Any) -> Any:
    table = fit.tidy()
    return table.estimate[table.term.isin(["x0", "bx0"])].iloc[0]


C = Counterpart
COUNTERPARTS: dict[str, list[Counterpart]] = {
    "add1": [
        column("lm", 'add1(m, ~ . + z, test = "F")', "RSS"),
        column("logistic", 'add1(m, ~ . + z, test = "LRT")', "Deviance"),
        column("multinom", "anova(m, update(m, . ~ . + z))", "LRT", "LR stat."),
        column("beta", "lmtest::lrtest(m, update(m, . ~ . + z))", "LRT", "Chisq"),
        column("rq", "anova(m, update(m, . ~ . + z))$table", "F value", "Tn"),
        column("lmer", 'drop1(update(m, . ~ . + z), "z")', "F value"),
    ],
    "aic": [C(f"lm logistic {_LIKELIHOOD}", "AIC(m)")],
    "anova": [
        column("lm lmer", "anova(m)", "Sum Sq"),
        column("logistic", "anova(m)", "Deviance"),
        C("beta multinom", f"2 * diff(sapply({_NESTED}, logLik))", numbers=_first),
        C("rq", _RQ_DROPPED, numbers=_field("F value")),
    ],
    "anova, type II": [
        column("lm", "car::Anova(m)", "Sum Sq"),
        column("logistic", "car::Anova(m)", "LR Chisq"),
        column("multinom", "car::Anova(m)", "LR Chisq"),
        column("lmer", "anova(m, type = 2)", "Sum Sq"),
        C("beta", _BETA_DROPPED, numbers=_first),
        C("rq", _RQ_DROPPED, numbers=_field("F value")),
    ],
    "augment": [
        column("lm logistic", "broom::augment(m)", "hat", ".hat"),
        column("nls beta rq loess", "broom::augment(m, d)", "fitted", ".fitted"),
        column("lmer", "broom.mixed::augment(m)", "fitted", ".fitted"),
        C("smooth_spline", "broom::augment(m)", "result$.fitted", lambda table: table.fitted),
        C("pca", "broom::augment(m, d)", "abs(result$.fittedPC1)", lambda table: table.PC1.abs()),
        C("multinom", "cbind(d, predict(m), fitted(m))", "result$c", lambda table: table.prob_c),
    ],
    "bic": [
        C("lm logistic nls beta multinom lmer", "BIC(m)"), C("rq", "AIC(m, k = -1)"),
    ],
    # Two standard errors from 50 resamples each differ by 14% of either, typically.
    "bootstrap": [
        C("lm nls logistic beta multinom rq",
          "boot::boot(d, function(all, i) { m <- update(m, data = all[i, ]); SLOPE }, 50)",
          "sd(result$t)", lambda found: found.tidy().std_error, 0.5),
        C("lmer", "lme4::bootMer(m, function(m) SLOPE, 50)",
          "sd(result$t)", lambda found: found.tidy().std_error, 0.5),
    ],
    "boxcox": [C("lm", "car::powerTransform(m)", "result$lambda", lambda one: one.power, 1e-3)],
    "breusch_pagan": [test("lm", "lmtest::bptest(m)")],
    "coef": [
        C("lm nls logistic rq", "coef(m)"), C("beta", 'coef(m, "mean")'),
        matrix("multinom", "coef(m)"),
        C("lmer", "coef(m)", "t(result[[1]])", lambda groups: next(iter(groups.values()))),
    ],
    "compare": [
        column("lm logistic nls beta multinom", "other <- m; cbind(AIC(m, other), BIC(m, other))",
               "aic", "AIC"),
        column("lmer", "other <- m; anova(m, other)", "aic", "AIC"),
    ],
    "confint": [
        matrix("lm", "confint(m)"), matrix("logistic nls", "confint(m)", tolerance=1e-3),
        C("multinom", "confint(m)", "aperm(result, c(2, 1, 3))"),
        C("rq", f"{_NID}$coefficients %*% "
          "rbind(1, qt(c(0.025, 0.975), nrow(d) - length(coef(m))), 0, 0)", "t(result)"),
        C("lmer", "lmerTest::contest(m, diag(length(lme4::fixef(m))), joint = FALSE)",
          "t(result[c('lower', 'upper')])"),
    ],
    "confint, one": [
        C("lm logistic", 'confint(m, "x0")'), C("nls", 'confint(m, "bx0")'),
    ],
    "confint, Wald": [
        matrix("logistic", "confint.default(m)"),
        C("beta", "confint.default(m)", "t(head(result, -1))"),
    ],
    "confusion_matrix": [
        C("logistic", "caret::confusionMatrix(factor(1 * (fitted(m) > 0.5)), factor(d$y))",
          "result$overall[1]", lambda found: found.accuracy),
        C("multinom", "caret::confusionMatrix(predict(m), d$y)", "result$overall[1]",
          lambda found: found.accuracy),
    ],
    "cooks_distance": [
        *with_tangent(C("lm logistic", "cooks.distance(m)")),
        C("beta", "cooks.distance(m)",
          'result * (residuals(m, "sweighted") / residuals(m, "pearson"))^2'),
    ],
    "covratio": with_tangent(C("lm logistic", "covratio(m)")),
    "cross_validate": [
        _held_out("lm nls beta lmer loess", "mse"),
        _held_out("smooth_spline", "mse", refit=f"with(list(d = {_KEPT}), eval(m$call))"),
        _held_out("logistic", "brier"),
        _held_out("multinom", "accuracy", "predict(m, new) == new$y"),
        _held_out("rq", "check_loss", "e <- new$y - PREDICTED; e * (m$tau - (e < 0))"),
    ],
    "delta_method": [
        column("lm logistic lmer", 'car::deltaMethod(m, "x0/x1")', "std_error", "SE"),
        column("nls", 'car::deltaMethod(m, "bx0/bx1")', "std_error", "SE"),
        column("beta", 'car::deltaMethod(coef(m), "x0/x1", vcov(m))', "std_error", "SE"),
        column("multinom", 'car::deltaMethod(setNames(coef(m)[1, 2:3], c("p", "q")), "p/q", '
               "vcov(m)[2:3, 2:3])", "std_error", "SE"),
        column("rq", f'car::deltaMethod(coef(m), "x0/x1", {_NID}$cov)', "std_error", "SE"),
    ],
    "deviance": [
        C("lm logistic", "deviance(m)", absorbed=True), C("nls multinom", "deviance(m)"),
        C("beta", "-2 * logLik(m)"), C("rq", "m$rho"), C("lmer", "lme4::REMLcrit(m)"),
        C("loess smooth_spline", "sum(residuals(m)^2)"),
    ],
    "df_residual": [C("lm nls logistic beta lmer", "df.residual(m)")],
    "dfbeta": with_tangent(matrix("lm logistic", "dfbeta(m)")),
    "dfbetas": with_tangent(matrix("lm logistic", "dfbetas(m)")),
    "dffits": with_tangent(C("lm logistic", "dffits(m)")),
    "drop1": [
        column("lm", 'drop1(m, test = "F")', "RSS"),
        column("logistic", 'drop1(m, test = "LRT")', "Deviance"),
        column("multinom", "car::Anova(m)", "LRT", "LR Chisq"),
        C("beta", _BETA_DROPPED, numbers=lambda table: table.LRT.dropna()),
        column("lmer", "drop1(m)", "F value"),
        C("rq", _RQ_DROPPED, numbers=_field("F value")),
    ],
    "durbin_watson": with_tangent(test("lm", "lmtest::dwtest(m)")),
    "emmeans": [
        *(
            column(models, f"summary(emmeans::emmeans(m, {_BY}{more}))", "std_error", "SE")
            for models, more in _MEANS_OPTIONS.items()
        ),
        column("multinom", "summary(emmeans::emmeans(m, ~ g | y))", "std_error", "SE"),
    ],
    "emmeans, pairs": [
        C(models, f"summary(pairs(emmeans::emmeans(m, ~ g{more})))", "c(result$p.value, 1)",
          lambda table: np.append(table.p_value, 1), 1e-4)
        for models, more in _MEANS_OPTIONS.items()
    ],
    "fitted": [
        C("lm logistic", "fitted(m)", absorbed=True),
        C("nls beta rq lmer loess smooth_spline", "fitted(m)"), matrix("multinom", "fitted(m)"),
    ],
    "fixef": [C("lmer", "lme4::fixef(m)")],
    "glance": [
        C("lm nls logistic beta multinom rq", "broom::glance(m)", "result$AIC", _field("aic")),
        C("lmer", "broom.mixed::glance(m)", "result$AIC", _field("aic")),
        C("smooth_spline", "broom::glance(m)", "result$df", _field("edf")),
    ],
    "hatvalues": [
        *with_tangent(C("lm logistic beta", "hatvalues(m)")),
        C("smooth_spline", "hatvalues(m)", f"result / {_TIES}"),
    ],
    "icc": [C("lmer", "performance::icc(m)", "result$ICC_adjusted")],
    "influence_measures": with_tangent(
        C("lm logistic", "influence.measures(m)", "t(result$infmat)", lambda t: t.iloc[:, :-1])
    ),
    "is_singular": [C("lmer", "lme4::isSingular(m)")],
    "lack_of_fit": [
        test("lm nls", "cell <- do.call(paste, d[intersect(all.vars(formula(m))[-1], names(d))]); "
             "pure <- sum((d$y - ave(d$y, cell))^2); df <- sum(duplicated(cell)); "
             "(deviance(m) - pure) / (df.residual(m) - df) / (pure / df)", "result"),
    ],
    "linear_hypothesis": [
        test("lm", 'car::linearHypothesis(m, "x0 = x1")', "result$F[2]"),
        test("logistic beta", 'car::linearHypothesis(m, "x0 = x1")', "result$Chisq[2]"),
        test("nls", 'car::linearHypothesis(m, "bx0 = bx1")', "result$Chisq[2]"),
        test("multinom", 'car::linearHypothesis(m, replace(0 * c(coef(m)), 2:3, c(1, -1)), '
             "coef. = c(t(coef(m))), vcov. = vcov(m))", "result$Chisq[2]"),
        test("rq", f'car::linearHypothesis(m, "x0 = x1", {_RQ_WALD})', "result$Chisq[2]"),
        test("lmer", "lmerTest::contest(m, replace(0 * lme4::fixef(m), 2:3, c(1, -1)))",
             'result[["F value"]]'),
    ],
    "loglik": [C("lm logistic", "logLik(m)", absorbed=True), C(_LIKELIHOOD, "logLik(m)")],
    "model_matrix": [
        matrix("lm logistic beta multinom lmer", "model.matrix(m)"),
        matrix("rq loess", "model.matrix(m$terms, d)"),
    ],
    "nobs": [
        C("lm nls logistic beta lmer", "nobs(m)"),
        C("multinom rq loess", "NROW(m$residuals)"),
    ],
    "odds_ratios": [
        matrix("logistic", "exp(cbind(coef(m), confint(m)))", tolerance=1e-2),
        C("multinom", "exp(confint(m))", "aperm(result, c(2, 1, 3))", lambda t: t.iloc[:, 1:]),
    ],
    "outlier_test": with_tangent(
        C("lm logistic", "car::outlierTest(m)", "result$rstudent[1]", lambda t: t.iloc[0, 0])
    ),
    "predict": [
        C("lm logistic", "new <- d; PREDICTED", absorbed=True),
        C("nls beta rq lmer loess smooth_spline", "new <- d; PREDICTED"),
        matrix("multinom", "new <- d; PREDICTED"),
        C("pca", "predict(m, d)", "abs(result[, 1])", lambda scores: scores.PC1.abs()),
    ],
    "predict, band": [
        matrix("lm", 'predict(m, d, interval = "confidence")'),
        C("logistic", "predict(m, d, se.fit = TRUE)", "result$fit + qnorm(0.975) * result$se.fit",
          lambda band: band.upr),
        matrix("rq", 'predict(m, d, interval = "confidence", se = "nid")'),
        C("loess", "predict(m, d, se = TRUE)",
          "result$fit + qt(0.975, result$df) * result$se.fit", lambda band: band.upr),
    ],
    "press": [
        *with_tangent(C("lm", "sum((residuals(m) / (1 - hatvalues(m)))^2)")),
        C("logistic", 'sum((residuals(m, "pearson") / (1 - hatvalues(m)))^2)'),
        C("smooth_spline", f"sum((residuals(m) / (1 - hatvalues(m) / {_TIES}))^2)"),
    ],
    "profile": [
        C("logistic", 'profile(m, "x0")',
          "with(result$x0, spline(z, par.vals[, 'x0'], xout = 2)$y)",
          lambda trace: np.interp(2, trace.tau, trace.value), 1e-2),
        C("nls", 'profile(m, which(names(coef(m)) == "bx0"))',
          "with(result$bx0, spline(tau, par.vals[, 'bx0'], xout = 2)$y)",
          lambda trace: np.interp(2, trace.tau, trace.value), 1e-2),
    ],
    "ranef": [C("lmer", "lme4::ranef(m)", numbers=lambda groups: next(iter(groups.values())))],
    "ranova": [column("lmer", "lmerTest::ranova(m)", "logLik")],
    "residuals": [
        C("lm logistic", 'residuals(m, "deviance")', absorbed=True),
        C("beta", 'residuals(m, "deviance")'),
        C("nls rq lmer smooth_spline", "residuals(m)"), matrix("multinom", "residuals(m)"),
        # R's interpolation moves single residuals by a twentieth of the largest.
        C("loess", "residuals(m)", "sum(result^2)", lambda errors: errors @ errors),
    ],
    "roc": [
        C("logistic", 'pROC::ci.auc(pROC::roc(d$y, fitted(m), direction = "<"))', "result[2]",
          lambda curve: curve.auc),
        C("multinom", 'pROC::ci.auc(pROC::roc(d$y == "c", fitted(m)[, "c"], direction = "<"))',
          "result[2]", lambda curve: curve.auc),
    ],
    "rstandard": with_tangent(C("lm logistic", "rstandard(m)")),
    "rstudent": with_tangent(C("lm logistic", "rstudent(m)")),
    "shapiro": [test("lm nls lmer loess smooth_spline", "shapiro.test(residuals(m))")],
    "sigma": [
        C("lm", "sigma(m)", absorbed=True), C("nls logistic lmer", "sigma(m)"), C("loess", "m$s"),
    ],
    "step": [C("lm logistic multinom rq", "step(m, trace = 0)", "AIC(result)", lambda f: f.aic())],
    "summary": [
        shown("lm nls logistic beta multinom pca loess", "print(summary(m))"),
        shown("rq", 'print(summary(m, se = "nid"))'), shown("smooth_spline", "print(m)"),
        shown("lmer", "print(summary(m), correlation = FALSE)"),
    ],
    "tidy": [
        column("lm nls logistic multinom", "broom::tidy(m)", "std_error", "std.error"),
        C("beta", "broom::tidy(m)", "head(result$std.error, -1)", _field("std_error")),
        column("rq", 'broom::tidy(m, se.type = "nid")', "std_error", "std.error"),
        column("lmer", 'broom.mixed::tidy(m, "fixed")', "df"),
        column("pca", 'broom::tidy(m, "eigenvalues")', "std_dev", "std.dev"),
    ],
    "update": [
        C("lm logistic", "update(m, data = head(d, -1))", "{ m <- result; SLOPE }", _slope,
          absorbed=True),
        C("nls beta multinom rq lmer", "update(m, data = head(d, -1))", "{ m <- result; SLOPE }",
          _slope),
        C("pca", "update(m, data = head(d, -1))", "result$sdev", lambda fit: fit.tidy().std_dev),
        C("loess", "update(m, data = head(d, -1))", "result$s", lambda fit: fit.sigma()),
        C("smooth_spline", "with(list(d = head(d, -1)), eval(m$call))", "fitted(result)",
          lambda fit: fit.fitted()),
    ],
    "varcorr": [column("lmer", "as.data.frame(lme4::VarCorr(m))", "sdcor")],
    "vcov": [
        C("lm nls logistic multinom", "vcov(m)"), C("lmer", "as.matrix(vcov(m))"),
        C("beta", 'vcov(m, "mean")'),
        C("rq", f"{_NID}$cov"),
    ],
    "vcov, HC3": [C("lm logistic", "sandwich::vcovHC(m)")],
    "vcov, clustered": [
        C("lm nls logistic", 'sandwich::vcovCL(m, d$h, "HC0")'),
        C("beta", 'sandwich::vcovCL(m, d$h, "HC0")', "result[-nrow(result), -nrow(result)]"),
    ],
    "vif": [
        C("lm logistic lmer", "car::vif(m)", "as.matrix(result)[, 1]", _first),
        # car counts the precision among the predictors.
        C("beta", "car::vif(m)", "result[, 1]", _first, 0.02),
    ],
}  # fmt: skip
