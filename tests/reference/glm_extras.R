# Bias reduction, Tweedie, simplex, modelled variances and curves, and what other packages do with a glm.
source("record.R"); library(brglm2)
tight <- glm.control(epsilon = 1e-15, maxit = 500)

# The maximum of a log-likelihood, by quasi-Newton steps and then Newton's on central differences.
maximise <- function(start, f) {
  p <- optim(start, f, method = "BFGS", control = list(fnscale = -1, reltol = 1e-15, maxit = 5000, parscale = abs(start)))$par
  for (i in 1:5) {
    h <- 1e-5 * abs(p)
    gradient <- function(q) sapply(seq_along(q), function(j) { e <- h * (seq_along(q) == j); (f(q + e) - f(q - e)) / (2 * h[j]) })
    p <- p - solve(optimHess(p, f, gradient, control = list(ndeps = 10 * h)), gradient(p))
  }
  list(par = p, value = f(p))
}

reduced <- function(name, formula, family, link) {
  m <- glm(as.formula(formula), get(family)(link), dataset(name), method = "brglmFit", type = "AS_mean", epsilon = 1e-11, maxit = 5000, slowit = 0.2)
  stopifnot(m$converged)
  record(paste("firth", name, formula, family, link, sep = ";"), coef = coef(m), vcov = vcov(m), figures = c(deviance(m), AIC(m)))
}
for (link in c("logit", "probit", "cloglog", "cauchit")) reduced("birthwt", "low ~ lwt + factor(race) + ht", "binomial", link)
reduced("mtcars", "am ~ wt + factor(gear)", "binomial", "logit")
reduced("iris", "I(Petal.Length < 2) ~ Petal.Width + Sepal.Width", "binomial", "logit")
reduced("menarche", "cbind(Menarche, Total - Menarche) ~ Age", "binomial", "probit")
reduced("birthwt", "ptl ~ smoke + factor(ftv)", "poisson", "log")

d <- dataset("mtcars"); share <- mean(d$am)
d$y <- ifelse(d$am == 1, 1 + share * 0.01, share * 0.01) / 1.01
m <- glm(y ~ wt + factor(gear), quasibinomial, d, control = tight)
record("hidden", coef = coef(m), vcov = summary(m)$cov.unscaled, loglik = sum(dbinom(d$am, 1, fitted(m), log = TRUE)))

d <- dataset("quine"); x <- model.matrix(~ Eth + Age, d)
m <- glm(Days ~ Eth + Age, statmod::tweedie(1.4, 0), d, control = tight)
best <- optimize(function(phi) sum(mgcv::ldTweedie(d$Days, fitted(m), p = 1.4, phi = phi)[, 1]), c(1, 20), maximum = TRUE, tol = 1e-10)
free <- maximise(c(1.5, 4, coef(m)), function(p) if (p[1] <= 1.01 || p[1] >= 1.99 || p[2] <= 0) -1e10 else
  sum(mgcv::ldTweedie(d$Days, c(exp(x %*% p[-(1:2)])), p = p[1], phi = p[2])[, 1]))
record("tweedie", coef = coef(m), vcov = vcov(m), figures = c(deviance(m), best$objective), free = c(free$par[-2], free$value))
grid <- expand.grid(y = c(0, 0.01, 1, 30, 2000), power = c(1.01, 1.3, 1.8, 1.99), phi = c(0.02, 1, 15))
record("tweedie density", grid = grid, log = mapply(function(y, p, phi) mgcv::ldTweedie(y, y + 0.5, p = p, phi = phi)[1], grid$y, grid$power, grid$phi))

d <- dataset("savings"); y <- d$sr / 100
found <- maximise(c(-1.3, -0.03, 1, -0.05), function(p)
  sum(VGAM::dsimplex(y, plogis(p[1] + p[2] * d$pop15), exp((p[3] + p[4] * d$ddpi) / 2), log = TRUE)))
record("simplex", coef = found$par, loglik = found$value)

d <- dataset("cars")
m <- nlme::gls(dist ~ speed, d, weights = nlme::varExp(form = ~ speed), method = "ML", control = list(tolerance = 1e-12, msTol = 1e-12))
record("variance", coef = coef(m), spread = 2 * c(log(m$sigma), coef(m$modelStruct$varStruct)), figures = c(logLik(m), AIC(m)), vcov = vcov(m) * 48 / 50)

d <- dataset("puromycin")
m <- glm(rate ~ I(1/conc), Gamma, d, control = tight); b <- coef(m)
jacobian <- rbind(c(-1 / b[1]^2, 0), c(-b[2] / b[1]^2, 1 / b[1]))
record("curve", coef = c(1 / b[1], b[2] / b[1]), vcov = jacobian %*% vcov(m) %*% t(jacobian), deviance = deviance(m))

d <- dataset("warpbreaks")
m <- glm(breaks ~ wool * tension, poisson, d, control = tight)
means <- emmeans::emmeans(m, ~ tension | wool, type = "response")
record("downstream", means = summary(means)[c("rate", "SE", "asymp.LCL", "asymp.UCL")], pairs = summary(pairs(means))$p.value,
  type2 = car::Anova(m)$"LR Chisq", HC0 = sandwich::vcovHC(m, "HC0"), HC3 = sandwich::vcovHC(m, "HC3"),
  quasi = drop1(update(m, . ~ wool + tension, family = quasipoisson), test = "F")$"F value")
m <- glm(dist ~ speed, Gamma, dataset("cars"), control = tight)
record("gamma sandwich", HC0 = sandwich::vcovHC(m, "HC0"))
save_as("glm_extras")
