# lm, nls, multinom and prcomp on the bundled data.
source("record.R"); library(splines)
linear <- function(name, formula, options = "{}", ...) {
  d <- dataset(name)
  m <- eval(substitute(lm(as.formula(formula), d, ...)))
  s <- summary(m); new <- d[rownames(model.frame(m))[1:5], ]
  top <- function(x) head(x, 12)
  record(paste("lm", name, formula, options, sep = ";"),
    names = names(coef(m)), coef = coef(m), vcov = vcov(m), confint = confint(m, level = 0.9), p = coef(s)[, 4],
    glance = c(s$r.squared, s$adj.r.squared, s$sigma, s$fstatistic[1], logLik(m), AIC(m), BIC(m),
               sum(rstandard(m, type = "predictive")^2), deviance(m), df.residual(m), nobs(m)),
    quartiles = quantile(s$residuals), fitted = top(fitted(m)), residuals = top(residuals(m)),
    confidence = suppressWarnings(predict(m, new, interval = "confidence")),
    prediction = top(suppressWarnings(predict(m, interval = "prediction"))),
    hatvalues = top(hatvalues(m)), rstandard = top(rstandard(m)), rstudent = top(rstudent(m)),
    cooks_distance = top(cooks.distance(m)), dffits = top(dffits(m)), covratio = top(covratio(m)),
    terms = suppressWarnings(predict(m, new, type = "terms")), partial = top(residuals(m, "partial")),
    dfbeta = top(dfbeta(m)), dfbetas = top(dfbetas(m)), influential = apply(influence.measures(m)$is.inf, 1, any))
}
linear("savings", "sr ~ .")
linear("mtcars", "log(mpg) ~ wt * factor(am) + I(hp^2)")
linear("mtcars", "mpg ~ wt + I(2 * wt) + qsec")
linear("cars", "dist ~ 0 + speed + I(speed^2)")
linear("cars", "dist ~ speed", '{"weights": "1/speed"}', weights = 1/speed)
linear("airquality", "Ozone ~ Solar.R + poly(Temp, 2) + ns(Wind, 3)")
linear("iris", "Petal.Width ~ scale(Petal.Length) + Species", '{"subset": "Sepal.Length > 5.9"}', subset = Sepal.Length > 5.9)
linear("warpbreaks", "breaks ~ wool * tension", '{"contrasts": {"tension": "contr.sum"}}', contrasts = list(tension = "contr.sum"))
linear("sleepstudy", "Reaction ~ Days + Subject + I(Days^2)", '{"weights": "Days + 1"}', weights = Days + 1)
linear("sleepstudy", "Reaction ~ 0 + Subject + Days")
linear("sleepstudy", "Reaction ~ as.numeric(Subject) + Subject + Days")
linear("trees", "log(Volume) ~ log(Height) + offset(2 * log(Girth))")

m <- lm(mpg ~ wt + hp, dataset("mtcars"), weights = qsec)
x <- model.matrix(m) * sqrt(weights(m)); e <- weighted.residuals(m); h <- hatvalues(m); bread <- solve(crossprod(x))
around <- function(scores) bread %*% crossprod(scores) %*% bread
record("sandwich", HC0 = around(x * e), HC1 = around(x * e) * 32 / 29, HC2 = around(x * e / sqrt(1 - h)),
       HC3 = around(x * e / (1 - h)), cluster = around(rowsum(x * e, mtcars$carb)) * 31 / 29 * 6 / 5)

m <- lm(accel ~ bs(times, 6) + ns(log(times), 2), dataset("mcycle"))
record("beyond the range", fit = suppressWarnings(predict(m, data.frame(times = c(1, 30, 60)))))

for (weighted in c(FALSE, TRUE)) {
  d <- dataset("puromycin"); d$w <- if (weighted) 1 / d$conc else 1
  m <- nls(rate ~ a[state] * conc / (v + conc), d, list(a = c(200, 160), v = 0.05), weights = w,
           control = list(tol = 1e-7, nDcentral = TRUE))
  record(paste("nls", weighted), coef = coef(m), vcov = vcov(m), measures = c(sigma(m), logLik(m), AIC(m), BIC(m)))
}

d <- dataset("birthwt")
m <- nnet::multinom(factor(race) ~ age + smoke + I(lwt / 100), d, weights = ftv + 1, trace = FALSE, reltol = 1e-15, maxit = 1000)
record("multinom", coef = coef(m), se = summary(m)$standard.errors, measures = c(logLik(m), AIC(m), BIC(m)), probs = head(fitted(m)))

for (scale in c(TRUE, FALSE)) {
  m <- prcomp(dataset("savings"), scale. = scale)
  record(paste("pca", scale), eigenvalues = m$sdev^2, loadings = abs(m$rotation), scores = abs(head(m$x)))
}
m <- prcomp(head(dataset("mtcars"), 6), scale. = TRUE)
record("pca wide", eigenvalues = m$sdev^2, scores = abs(m$x[, 1:5]))
save_as("core")
