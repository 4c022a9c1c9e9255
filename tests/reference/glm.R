# glm, glm.nb and betareg on the bundled data. Needs R 4.5 with betareg.
source("record.R"); library(MASS); library(betareg)
tight <- glm.control(epsilon = 1e-15, maxit = 500)
top <- function(x) head(x, 8)

# R's confint interpolates a coarse profile, so each limit is solved for by refitting instead.
limits <- function(m) {
  x <- model.matrix(m); s <- summary(m); offset <- if (is.null(m$offset)) 0 else m$offset
  rough <- suppressMessages(confint(m))
  t(sapply(seq_len(ncol(x)), function(j) sapply(1:2, function(side) {
    rise <- function(b) (glm.fit(x[, -j, drop = FALSE], m$y, m$prior.weights, etastart = m$linear.predictors,
      offset = offset + b * x[, j], family = m$family, control = tight)$deviance - deviance(m)) / s$dispersion - qchisq(0.95, 1)
    uniroot(rise, rough[j, side] + c(-0.1, 0.1) * coef(s)[j, 2], tol = 1e-13)$root
  })))
}

results <- function(key, m, d) {
  s <- summary(m); link <- predict(m, top(d), se.fit = TRUE); mean <- predict(m, top(d), "response", se.fit = TRUE)
  record(key, names = names(coef(m)), coef = coef(m), vcov = vcov(m), p = coef(s)[, 4],
    figures = c(deviance(m), m$null.deviance, df.residual(m), m$df.null, s$dispersion, sigma(m), nobs(m)),
    likelihood = c(logLik(m), AIC(m), BIC(m)), link = cbind(link$fit, link$se.fit), response = cbind(mean$fit, mean$se.fit),
    residuals = sapply(c("deviance", "pearson", "working", "response"), function(type) top(residuals(m, type))),
    hatvalues = top(hatvalues(m)), rstandard = top(rstandard(m)), rstudent = top(rstudent(m)),
    cooks_distance = top(cooks.distance(m)), dffits = top(dffits(m)), covratio = top(covratio(m)),
    dfbeta = top(dfbeta(m)), dfbetas = top(dfbetas(m)), confint = limits(m),
    anova = anova(m)$Deviance, drop1 = drop1(m)$Deviance)
}

ordinary <- function(name, formula, family, options, ...) {
  d <- dataset(name)
  m <- eval(substitute(glm(as.formula(formula), family, d, control = tight, ...)))
  # Scoring stops on the deviance, with weights from the step before. More steps settle both.
  for (i in 1:30) m <- eval(substitute(glm(as.formula(formula), family, d, control = tight, start = coef(m), ...)))
  results(paste("glm", name, formula, options, sep = ";"), m, d)
}
for (link in c("logit", "probit", "cloglog", "cauchit"))
  ordinary("birthwt", "low ~ lwt + factor(race) + smoke", binomial(link), sprintf('{"family": "binomial", "link": "%s"}', link))
ordinary("birthwt", "low ~ lwt + smoke", binomial(), '{"family": "binomial", "weights": "ftv + 1"}', weights = ftv + 1)
ordinary("quine", "Lrn ~ Days + Sex", binomial(), '{"family": "binomial"}')
ordinary("menarche", "cbind(Menarche, Total - Menarche) ~ Age", binomial("probit"), '{"family": "binomial", "link": "probit"}')
ordinary("menarche", "cbind(Menarche, Total - Menarche) ~ Age", binomial(), '{"family": "binomial", "weights": "1 + (Age > 13)"}', weights = 1 + (Age > 13))
ordinary("menarche", "Menarche/Total ~ Age", binomial(), '{"family": "binomial", "weights": "Total"}', weights = Total)
ordinary("menarche", "cbind(Menarche, Total - Menarche) ~ Age", quasibinomial(), '{"family": "quasibinomial"}')
for (link in c("log", "sqrt", "identity"))
  ordinary("warpbreaks", "breaks ~ wool + tension", poisson(link), sprintf('{"family": "poisson", "link": "%s"}', link))
ordinary("mtcars", "carb ~ wt + am + offset(log(cyl))", poisson(), '{"family": "poisson", "weights": "gear"}', weights = gear)
ordinary("mtcars", "carb ~ 0 + wt + am", poisson(), '{"family": "poisson"}')
ordinary("quine", "Days ~ Eth + Age", quasipoisson(), '{"family": "quasipoisson"}')
for (link in c("inverse", "log", "identity"))
  ordinary("mtcars", "mpg ~ wt + qsec", Gamma(link), sprintf('{"family": "gamma", "link": "%s", "weights": "gear"}', link), weights = gear)
ordinary("mtcars", "mpg ~ wt + qsec", inverse.gaussian(), '{"family": "inverse_gaussian"}')
ordinary("cars", "dist ~ log(speed)", inverse.gaussian("log"), '{"family": "inverse_gaussian", "link": "log", "weights": "speed"}', weights = speed)
ordinary("cars", "dist ~ speed", gaussian(), '{"weights": "1/speed"}', weights = 1/speed)
ordinary("trees", "Volume ~ log(Girth) + Height", gaussian("log"), '{"link": "log"}')
ordinary("sleepstudy", "Reaction ~ Days + Subject", Gamma("identity"), '{"family": "gamma", "link": "identity"}')

d <- dataset("quine"); d$w <- 1 + (d$Sex == "M")
m <- glm.nb(Days ~ Eth + Age + Lrn, d, weights = w, control = glm.control(epsilon = 1e-13, maxit = 200))
small <- update(m, . ~ . - Age)
record("negative binomial", coef = coef(m), vcov = vcov(m), theta = c(m$theta, m$SE.theta),
  figures = c(deviance(m), m$null.deviance, logLik(m), AIC(m)), confint = limits(m), anova = anova(m)$Deviance,
  drop1 = drop1(m, test = "LRT")$LRT, nested = anova(small, m)$"LR stat."[2], rstandard = top(rstandard(m)),
  step = names(coef(step(glm.nb(Days ~ Eth * Sex + Age + Lrn, d), trace = 0))))

d <- dataset("birthwt")
m <- glm(low ~ lwt + smoke + age, binomial("log"), d, start = c(-1, 0, 0, 0), control = tight)
record("log-binomial", coef = coef(m), vcov = vcov(m))

d <- dataset("savings"); d$y <- d$sr / 100; d$w <- 1 + (d$pop15 > 35)
for (spread in c("1", "ddpi")) for (link in c("logit", "cloglog")) {
  m <- betareg(as.formula(paste("y ~ pop15 + ddpi |", spread)), d, weights = w, link = link, link.phi = "log", fstol = 1e-12)
  bread <- vcov(m); scores <- betareg:::estfun.betareg(m)
  record(paste("beta", spread, link, sep = ";"), coef = coef(m), se = sqrt(diag(bread)),
    figures = c(logLik(m), AIC(m), df.residual(m)), variance = top(predict(m, type = "variance")),
    precision = top(predict(m, type = "precision")), robust = (bread %*% crossprod(scores) %*% bread)[1:3, 1:3],
    residuals = sapply(c("deviance", "pearson", "quantile"), function(type) top(residuals(m, type))))
}
m <- betareg(y ~ pop15 + ddpi, d)
record("beta plain", r_squared = m$pseudo.r.squared, hat = hatvalues(m),
       ratio = 2 * (logLik(m) - logLik(betareg(y ~ pop15, d)))[1])
save_as("glm")
