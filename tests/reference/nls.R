# Nonlinear least squares: named curves, bounds, profiles, variance models and inverse prediction.
source("record.R")
library(nlme)
tight <- nls.control(tol = 1e-8, maxiter = 500, warnOnly = TRUE)
p <- dataset("puromycin"); dn <- dataset("dnase"); cars <- dataset("cars")
keep <- function(key, m) record(key, coef = coef(m), se = sqrt(diag(vcov(m))), rss = deviance(m))

keep("SSlogis", nls(density ~ SSlogis(log(conc), A, m, s), dn))
keep("SSfpl", nls(density ~ SSfpl(log(conc), A, B, m, s), dn))
keep("SSgompertz", nls(density ~ SSgompertz(log(conc), A, b, r), dn))
keep("SSweibull", nls(density ~ SSweibull(conc, A, D, l, w), dn))
keep("SSasymp", nls(density ~ SSasymp(conc, A, R, l), dn))
keep("SSasympOff", nls(density ~ SSasympOff(conc, A, l, c), dn))
keep("SSasympOrig", nls(density ~ SSasympOrig(conc, A, l), dn))
keep("SSmicmen", nls(density ~ SSmicmen(conc, V, K), dn))

mm <- rate ~ a * conc / (v + conc)
m <- nls(mm, p, list(a = 200, v = 0.1), control = tight)
keep("bounded", nls(mm, p, list(a = 170, v = 0.1), algorithm = "port", upper = c(180, Inf)))
keep("fixed", nls(rate ~ 180 * conc / (v + conc), p, list(v = 0.1), control = tight))
p$u <- as.numeric(p$state == "untreated")
keep("difference", nls(rate ~ (a + d * u) * conc / (v + conc), p, list(a = 200, d = 0, v = 0.1), control = tight))

# Profile-t limits by root finding; confint() interpolates, and agrees to three digits.
tau <- function(rss) sqrt(rss - deviance(m)) / sigma(m) - qt(0.975, 21)
rss <- function(a, v) sum((p$rate - a * p$conc / (v + p$conc))^2)
at_a <- function(a) tau(optimize(function(v) rss(a, v), c(0, 1), tol = 1e-12)$objective)
at_v <- function(v) tau(optimize(function(a) rss(a, v), c(0, 500), tol = 1e-12)$objective)
root <- function(f, low, high) uniroot(f, c(low, high), tol = 1e-13)$root
record("profile", limits = c(root(at_a, 100, 189), root(at_a, 192, 300), root(at_v, 0.01, 0.058),
                             root(at_v, 0.062, 0.3)), r = suppressMessages(confint(m)))

forms <- list("power(conc)" = varPower(form = ~conc), "exp(conc)" = varExp(form = ~conc),
              "by(state)" = varIdent(form = ~1 | state))
for (name in names(forms)) {
  g <- gnls(mm, p, start = coef(m), weights = forms[[name]],
            control = gnlsControl(tolerance = 1e-10, nlsTol = 1e-3, msTol = 1e-12, minScale = 1e-12))
  record(name, coef = coef(g), se = sqrt(diag(vcov(g))), measures = c(logLik(g), AIC(g), g$sigma),
         delta = coef(g$modelStruct$varStruct, unconstrained = FALSE),
         pearson = c(resid(g, type = "pearson")) * g$sigma)
}
# gnls holds the fitted values while it estimates delta, so it is no joint maximum.
loglik <- function(t) {
  mu <- t[1] * cars$speed^t[2]; g <- mu^t[3]
  sum(dnorm(cars$dist, mu, g * sqrt(mean(((cars$dist - mu) / g)^2)), log = TRUE))
}
best <- list(par = c(0.6, 1.5, 0.5))
for (again in 1:5) best <- optim(best$par, loglik, control = list(fnscale = -1, reltol = 1e-15, maxit = 5000))
record("power(fitted)", coef = best$par, loglik = best$value)

line <- lm(dist ~ speed, cars)
band <- function(side, kind) function(x) predict(line, data.frame(speed = x), interval = kind)[, side] - 50
for (kind in c("confidence", "prediction"))
  record(paste("calibration", kind), limits = c(root(band("fit", kind), 0, 40),
         root(band("upr", kind), 0, 40), root(band("lwr", kind), 0, 40)))
men <- glm(cbind(Menarche, Total - Menarche) ~ Age, binomial, dataset("menarche"), epsilon = 1e-14)
dose <- MASS::dose.p(men, p = c(0.5, 0.9))
record("dose", estimate = c(dose), se = attr(dose, "SE"))
record("inverse", row = car::deltaMethod(m, "100*v/(a - 100)")[1:2])
save_as("nls")
