# Tests after a fit, from car, lmtest, sandwich and stats.
source("record.R"); suppressMessages({library(car); library(lmtest); library(sandwich); library(splines)})
tight <- list(epsilon = 1e-14, maxit = 100)
result <- function(test) c(test$statistic, test$p.value)
tails <- function(m, ...) sapply(c("greater", "less", "two.sided"), function(side) dwtest(m, alternative = side, iterations = 200, ...)$p.value)

linear <- function(name, formula) {
  d <- dataset(name); m <- do.call(lm, list(as.formula(formula), d)); p <- powerTransform(m); worst <- outlierTest(m)
  record(paste(name, formula, sep = ";"),
    vif = if (length(labels(terms(m))) > 1) as.matrix(vif(m))[, 1] else 1,
    breusch_pagan = result(bptest(m)), plain = result(bptest(m, studentize = FALSE)), fitted = with(ncvTest(m), c(ChiSquare, p)),
    durbin_watson = dwtest(m)$statistic, tails = tails(m), normal_tails = tails(m, exact = FALSE),
    shapiro = result(shapiro.test(residuals(m))), power = p$lambda, power_tests = c(testTransform(p, 0)$LRT, testTransform(p, 1)$LRT),
    outliers = cbind(worst$rstudent, worst$p, pmin(worst$bonf.p, 1)))
}
linear("savings", "sr ~ .")
linear("mtcars", "mpg ~ wt * factor(cyl) + poly(hp, 2)")
linear("airquality", "Ozone ~ Solar.R + ns(Wind, 3) + Temp")
linear("trees", "Volume ~ log(Height) + log(Girth)")
linear("engel", "foodexp ~ income")

cars <- dataset("cars"); mtcars <- dataset("mtcars"); puromycin <- dataset("puromycin")
m <- lm(mpg ~ wt + hp, mtcars)
record("options", terms = result(bptest(m, ~ qsec + factor(am), data = mtcars)),
       ordered = result(dwtest(m, order.by = mtcars$qsec, iterations = 200)))
profile <- MASS::boxcox(lm(dist ~ speed, cars), lambda = seq(0, 1, 1e-5), plotit = FALSE)
record("boxcox", interval = range(profile$x[profile$y > max(profile$y) - qchisq(0.9, 1) / 2]),
       origin = optimize(function(l) deviance(lm(bcPower(dist, l, TRUE) ~ 0 + speed, cars)), 0:1, tol = 1e-9)$minimum)
for (n in c(3, 4, 5, 6, 11, 12, 50, 5000)) record(paste("shapiro", n), test = result(shapiro.test(tan(0.3 * sin(1:n)) + cos((1:n)^2))))

# Precision weights are tested as the unweighted model of the rescaled rows.
root <- 1 / sqrt(cars$speed); scaled <- lm(I(dist * root) ~ 0 + root + I(speed * root), cars)
against <- function(small, large) unlist(anova(small, large)[2, c("F", "Df", "Res.Df", "Pr(>F)")])
record("weighted", breusch_pagan = result(bptest(scaled, ~ speed, data = cars)), durbin_watson = result(dwtest(scaled, iterations = 200)),
       shapiro = result(shapiro.test(residuals(scaled))),
       lack_of_fit = against(lm(dist ~ speed, cars, weights = 1 / speed), lm(dist ~ factor(speed), cars, weights = 1 / speed)))

# A curve is tested on its tangent plane.
curve <- nls(rate ~ a * conc / (v + conc), puromycin, list(a = 200, v = 0.05), control = list(tol = 1e-8, nDcentral = TRUE))
e <- c(residuals(curve)); gradient <- curve$m$gradient(); plane <- lm(e ~ 0 + gradient); mu <- c(fitted(curve))
record("nls", breusch_pagan = result(bptest(plane, ~ mu)), durbin_watson = result(dwtest(plane, iterations = 200)),
       shapiro = result(shapiro.test(e)), outlier = with(outlierTest(plane), c(rstudent, p)),
       lack_of_fit = unlist(anova(curve, lm(rate ~ factor(conc), puromycin))[2, c("F value", "Df", "Res.Df", "Pr(>F)")]),
       hypothesis = unlist(linearHypothesis(curve, c("a = 200", "v = 0.05"), test = "Chisq")[2, c("Chisq", "Pr(>Chisq)")]),
       delta = deltaMethod(curve, "log(a)/sqrt(v)"), sandwich = sandwich(curve))

m <- lm(mpg ~ wt * factor(cyl) + I(hp^2), mtcars)
equations <- c("factor(cyl)6 = factor(cyl)8", "2 wt + wt:factor(cyl)6 = -8")
test <- function(...) unlist(linearHypothesis(...)[2, ])
record("hypothesis", plain = test(m, equations)[c("F", "Pr(>F)")], robust = test(m, equations, white.adjust = "hc3")[c("F", "Pr(>F)")],
       clustered = test(m, equations, vcov. = vcovCL(m, cluster = mtcars$carb))[c("F", "Pr(>F)")])

birthwt <- dataset("birthwt"); quine <- dataset("quine")
models <- list(lm = lm(bwt ~ lwt + factor(race), birthwt, weights = age),
               binomial = glm(low ~ lwt + factor(race), binomial("probit"), birthwt, control = tight),
               quasipoisson = glm(ftv ~ lwt + factor(race), quasipoisson, birthwt, control = tight))
for (name in names(models)) { m <- models[[name]]
  record(paste("sandwich", name), HC0 = vcovHC(m, "HC0"), HC1 = vcovHC(m, "HC1"), HC2 = vcovHC(m, "HC2"), HC3 = vcovHC(m, "HC3"),
         cluster = vcovCL(m, cluster = birthwt$age), vif = vif(m)[, 1])
}
m <- glm(Days ~ Eth + Age, poisson, quine, control = tight); worst <- outlierTest(m, n.max = Inf)
record("poisson", hypothesis = test(m, c("AgeF1 = AgeF2", "AgeF3 = 0"))[c("Chisq", "Pr(>Chisq)")], delta = deltaMethod(m, "exp(AgeF1 - AgeF2)"),
       outliers = cbind(worst$rstudent, worst$bonf.p))

m <- nnet::multinom(Age ~ Sex + Eth + log(Days + 1), quine, trace = FALSE, reltol = 1e-15, maxit = 1000, Hess = TRUE)
b <- setNames(c(t(coef(m))), paste0("b", 1:12)); v <- vcov(m); rows <- rbind(diag(12)[2, ] - diag(12)[6, ], diag(12)[11, ])
slopes <- cov2cor(v[-c(1, 5, 9), -c(1, 5, 9)])
record("multinom", hypothesis = t(rows %*% b) %*% solve(rows %*% v %*% t(rows), rows %*% b), delta = deltaMethod(b, "exp(b2 - b6)", unname(v)),
       vif = sapply(1:3, function(term) { own <- term + c(0, 3, 6); det(slopes[own, own]) * det(slopes[-own, -own]) / det(slopes) }))

m <- lmerTest::lmer(y ~ dose + x + (1 | plot), read.csv("plots.csv"), control = lme4::lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-12)))
record("lmer", hypothesis = lmerTest::contest(m, diag(4)[2:3, ])[c("F value", "DenDF", "Pr(>F)")], vif = vif(m)[, 1],
       delta = lmerTest::contest1D(m, c(0, 1, -1, 0), confint = TRUE)[c("Estimate", "Std. Error", "lower", "upper")])
exact <- function(f, d, ...) loess(f, d, surface = "direct", statistics = "exact", ...)
f_test <- function(...) do.call(cbind, unclass(anova(...)))[-1, 3:4]
record("smoothers",
       cars = f_test(exact(dist ~ speed, dataset("cars"), degree = 1), exact(dist ~ speed, dataset("cars"), span = 0.5)),
       rough_first = f_test(exact(accel ~ times, dataset("mcycle"), span = 0.2), exact(accel ~ times, dataset("mcycle"), span = 0.3)),
       predictors = f_test(exact(mpg ~ wt, dataset("mtcars")), exact(mpg ~ wt + hp, dataset("mtcars"))))
save_as("tests")
