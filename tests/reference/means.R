# Marginal means from emmeans. A key is: model;data;formula;its options;the specs;emmeans' options.
source("record.R"); suppressMessages({library(emmeans); library(splines); library(lmerTest)})
emm_options(msg.interaction = FALSE, msg.nesting = FALSE, lmer.df = "satterthwaite")
set.seed(4)
plots <- data.frame(site = rep(c("n", "s", "w"), c(24, 16, 20)), x = round(runif(60, 1, 9), 2), dummy = rbinom(60, 1, 0.3),
                    dose = sample(c("hi", "lo", "mid"), 60, TRUE), exposure = sample(5:40, 60, TRUE))
plots$plot <- paste0("p", rep(1:15, each = 4)); plots$bed <- paste0("b", c(rep(1:3, 8), rep(1:2, 8), rep(1:4, 5)))
plots$y <- round(exp(1 + 0.1 * plots$x + 0.4 * (plots$dose == "hi") + rep(rnorm(15, 0, 0.3), each = 4) + rnorm(60, 0, 0.2)), 3)
plots$count <- rpois(60, plots$exposure * plots$y / 30)
write.csv(plots, "plots.csv", row.names = FALSE)
data_of <- function(name) if (name == "plots") read.csv("plots.csv", stringsAsFactors = TRUE) else dataset(name)
json <- function(x) if (length(x)) jsonlite::toJSON(x, auto_unbox = TRUE) else "{}"
numbers <- function(s) as.data.frame(s)[which(names(s) == "SE") + -1:3]
tight <- list(epsilon = 1e-14, maxit = 100)

means <- function(name, formula, specs, ..., model = "lm", options = list(), robust = NULL) {
  f <- as.formula(formula); d <- na.omit(data_of(name)[c(all.vars(f), options$weights)])
  if (!is.null(options$subset)) d <- droplevels(d[eval(str2lang(options$subset), d), ])
  family <- if (model == "glm") do.call(sub("gamma", "Gamma", options$family), as.list(options$link))
  m <- do.call(switch(model, multinom = nnet::multinom, get(model)), c(list(f, data = d), switch(model,
    lm = list(contrasts = options$contrasts, weights = if (length(options$weights)) as.name(options$weights)), glm = list(family = family, control = tight),
    lmer = list(control = lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-12))),
    multinom = list(trace = FALSE, reltol = 1e-15, maxit = 1000))))
  e <- do.call(emmeans, c(list(m, as.formula(specs), ...), if (length(robust)) list(vcov. = sandwich::vcovHC(m, robust))))
  # emmeans gives a multinomial fit as many df as it has coefficients, and a gamma glm infinitely many.
  if (model == "multinom") e <- update(e, df = Inf)
  if (model == "glm" && !options$family %in% c("poisson", "binomial")) e <- update(e, df = df.residual(m))
  p <- summary(pairs(e), infer = TRUE)
  record(paste(model, name, formula, json(options), specs, json(c(list(...), vcov = robust)), sep = ";"),
         table = numbers(summary(e)), pairs = numbers(p), p = p$p.value, labels = as.character(p$contrast))
}
means("warpbreaks", "breaks ~ wool * tension", "~ tension | wool")
means("warpbreaks", "breaks ~ wool * tension", "~ wool * tension", level = 0.9, options = list(contrasts = list(tension = "contr.sum")))
means("warpbreaks", "breaks ~ wool * tension", "~ tension", robust = "HC3")
means("warpbreaks", "breaks ~ wool * tension", "~ tension", at = list(tension = c("H", "L"), wool = "B"))
for (y in c("log(breaks)", "log10(breaks)", "sqrt(breaks)"))
  means("warpbreaks", paste(y, "~ wool + tension"), "~ tension", type = "response")
means("warpbreaks", "log(breaks) ~ 0 + wool + tension", "~ tension")
gap <- list(subset = "!(wool == 'B' & tension == 'M')")
means("warpbreaks", "breaks ~ wool * tension", "~ tension", options = gap)
means("warpbreaks", "breaks ~ wool * tension", "~ tension | wool", options = gap)
means("mtcars", "mpg ~ factor(cyl) * am + poly(wt, 2) + log(hp)", "~ cyl")
means("mtcars", "mpg ~ factor(cyl) * wt + I(hp > 120)", "~ cyl | wt", at = list(wt = c(2.5, 3.5)))
means("mtcars", "mpg ~ ns(wt, 2) * qsec + factor(gear)", "~ wt", at = list(wt = c(2, 3, 4), qsec = c(16, 19)))
means("airquality", "Ozone ~ factor(Month) + scale(Temp) + Wind", "~ Month")
for (w in c("equal", "proportional", "cells")) means("quine", "Days ~ Age * Sex + Eth * Lrn", "~ Age", weights = w)
means("quine", "Days ~ Age * Lrn + Sex", "~ Age")
means("plots", "y ~ site/plot + x", "~ site")
means("plots", "y ~ site + plot + dose", "~ dose")
means("plots", "y ~ site/bed + dummy", "~ site")
means("plots", "y ~ site/bed + dummy", "~ bed | site")
means("plots", "y ~ site/bed + dummy", "~ site", weights = "proportional")
means("plots", "y ~ site + dose + log(x)", "~ dose", weights = "proportional", options = list(weights = "exposure"))
means("plots", "y ~ dose + offset(x/2)", "~ dose")
poisson_log <- list(family = "poisson")
means("plots", "count ~ dose + x + offset(log(exposure))", "~ dose", model = "glm", options = poisson_log)
means("plots", "count ~ dose + x + offset(log(exposure))", "~ dose", type = "response", offset = 0, model = "glm", options = poisson_log)
means("plots", "count ~ dose * site", "~ dose | site", type = "response", model = "glm", options = list(family = "quasipoisson"))
means("plots", "y ~ dose + site", "~ dose", type = "response", model = "glm", options = list(family = "gamma", link = "inverse"))
for (link in c("logit", "probit"))
  means("birthwt", "low ~ factor(race) + smoke + lwt", "~ race", type = "response", model = "glm", options = list(family = "binomial", link = link))
means("plots", "y ~ dose + site + x + (1 | plot)", "~ dose", model = "lmer")
means("plots", "log(y) ~ dose * site + (1 | plot)", "~ site | dose", type = "response", model = "lmer")
means("sleepstudy", "Reaction ~ Days + (Days | Subject)", "~ Days", at = list(Days = c(0, 4, 9)), model = "lmer")
means("quine", "Age ~ Sex + Eth + log(Days + 1)", "~ Age | Sex", model = "multinom")
means("quine", "Age ~ Sex + Eth + log(Days + 1)", "~ Eth | Age", model = "multinom")

e <- emmeans(lm(Days ~ Age + Sex, dataset("quine")), ~ Age)
for (adjust in c("bonferroni", "holm", "sidak", "scheffe", "fdr", "none")) {
  p <- summary(pairs(e, adjust = adjust, reverse = TRUE), infer = TRUE)
  record(adjust, pairs = numbers(p), p = p$p.value)
}
p <- summary(contrast(e, list(trend = c(-3, -1, 1, 3), ends = c(1, -1, -1, 1) / 2), adjust = "holm"), infer = TRUE)
record("contrast", pairs = numbers(p), p = p$p.value)

e <- emmeans(lm(mpg ~ factor(carb) + am, dataset("mtcars")), ~ carb)
counts <- emmeans(glm(breaks ~ wool * tension, poisson, dataset("warpbreaks"), control = tight), ~ tension | wool, type = "response")
for (family in c("trt.vs.ctrl", "eff", "poly")) for (means in list(e, counts)) {
  p <- summary(contrast(means, family), infer = TRUE)
  record(paste(family, names(means@levels)[1]), pairs = numbers(p), p = p$p.value, labels = as.character(p$contrast))
}
p <- summary(contrast(e, "trt.vs.ctrl", ref = 3), infer = TRUE, level = 0.9)
# emmeans finds the critical value to four digits only.
critical <- uniroot(function(x) emmeans:::.pdunnx(x, 5, p$df[1]) - 0.9, c(1, 4), tol = 1e-12)$root
record("ref", limits = p$estimate + outer(p$SE, c(-critical, critical)))
record("polynomials", nine = t(emmeans:::poly.emmc(1:9)))

# emmeans does not take nls fits, so the mean of two curves comes from the delta method.
m <- nls(rate ~ a[state] * conc / (v + conc), dataset("puromycin"), list(a = c(200, 160), v = 0.05), control = list(tol = 1e-7, nDcentral = TRUE))
at <- function(text) unlist(car::deltaMethod(coef(m), text, vcov(m))[1:2])
record("nls", each = c(at("a1 * 0.2 / (v + 0.2)"), at("a2 * 0.2 / (v + 0.2)")), difference = at("(a1 - a2) * 0.2 / (v + 0.2)"),
       average = at("(a1 + a2) / 2 * 0.2 / (v + 0.2)"))
save_as("means")
