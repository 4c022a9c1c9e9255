# anova, drop1, add1 and step. Each key is the call that must give the same table in statreg.
source("record.R")
suppressMessages({ library(car); library(nnet); library(MASS); library(quantreg); library(lmerTest) })

# Unbalanced factors with a covariate, groups, and responses of several kinds.
set.seed(11); n <- 150
d <- data.frame(a = sample(paste0("a", 1:3), n, TRUE, c(5, 3, 2)), b = sample(paste0("b", 1:4), n, TRUE, 4:1 + 1),
                c = sample(c("no", "yes"), n, TRUE), g = sample(sprintf("g%02d", 1:14), n, TRUE),
                x = round(rnorm(n, 3), 3), z = round(runif(n), 3), year = sample(1990:2020, n, TRUE), w = sample(1:4, n, TRUE))
d$h <- c("p", "q", "r")[as.integer(factor(d$g)) %% 3 + 1]
eta <- with(d, 0.5 * (a == "a2") + 0.4 * x * (c == "yes") - 0.6 * (b == "b3") + z - 1)
d$y <- round(eta + rnorm(14)[factor(d$g)] + rnorm(n), 3)
d$k <- rnbinom(n, mu = exp(eta), size = 3); d$s <- rbinom(n, d$w, plogis(eta)); d$t <- round(rgamma(n, 4, 4 / exp(eta)), 4)
d$class <- c("lo", "mid", "top")[findInterval(eta + rlogis(n), c(-0.3, 1.2)) + 1]
d$p <- round(rbeta(n, 8 * plogis(eta), 8 * plogis(-eta)) * 0.998 + 0.001, 4)
write.csv(d, "unbalanced.csv", row.names = FALSE, quote = FALSE)
d <- read.csv("unbalanced.csv", stringsAsFactors = TRUE)
holed <- subset(d, !(a == "a3" & b == "b4") & !(a == "a1" & b == "b2"))
air <- dataset("airquality"); puromycin <- dataset("puromycin"); cars <- dataset("cars"); mtcars <- dataset("mtcars")

# `named` is FALSE where R labels the rows by the names of its variables.
same <- function(key, table, named = TRUE) {
  table <- as.data.frame(table); table <- table[vapply(table, is.numeric, NA)]
  table <- table[rownames(table) != "(Intercept)", , drop = FALSE]
  record(key, columns = trimws(names(table)), rows = if (named) rownames(table) else character(), values = t(table))
}
chosen <- function(key, m) record(key, terms = attr(terms(m), "term.labels"), path = m$anova$AIC, loglik = c(logLik(m)))
summed <- function(expression) { old <- options(contrasts = c("contr.sum", "contr.poly")); on.exit(options(old)); expression }
py <- sprintf

for (f in c("y ~ a * b + x", "y ~ x * a * c + z", "y ~ year * c + poly(x, 2) + g", "y ~ a / b + offset(z)", "y ~ 0 + a + b + x", "y ~ x + a:x + b:x")) {
  m <- lm(as.formula(f), d, weights = w); fit <- py("lm('%s', d, weights='w')", f)
  same(py("%s.anova()", fit), anova(m))
  same(py("%s.anova(type=2)", fit), Anova(m))
  same(py("%s.anova(type=3)", fit), summed(Anova(update(m), type = 3)))
  same(py("%s.drop1()", fit), drop1(m, test = "F"))
  same(py("%s.drop1('~ .', test='Chisq')", fit), drop1(m, ~ ., test = "Chisq"))
  chosen(py("%s.step(trace=False)", fit), step(m, trace = 0))
}
for (f in c("y ~ a * b + x", "y ~ x + z + I(x + z) + a", "y ~ h + g + x")) {
  m <- lm(as.formula(f), holed); fit <- py("lm('%s', holed)", f)
  same(py("%s.anova()", fit), anova(m))
  same(py("%s.anova(type=2)", fit), suppressMessages(Anova(m)))
  same(py("%s.drop1()", fit), drop1(m, test = "F"))
  same(py("%s.anova(type=3)[['Df', 'F value']][:-1]", fit), summed(drop1(update(m), ~ ., test = "F"))[-1, c("Df", "F value")])
  chosen(py("%s.step(trace=False)", fit), step(m, trace = 0))
}
# car loses a hypothesis's rank beside calendar years. Type 2 does not depend on their origin.
same("lm('y ~ year * c * z', d).anova(type=2)", Anova(lm(y ~ year * c * z, transform(d, year = year - 2005))))
m <- lm(y ~ a + x, d); fit <- "lm('y ~ a + x', d)"
same(py("%s.add1('~ (. + b + c)^2 + year')", fit), add1(m, ~ (. + b + c)^2 + year, test = "F"))
same(py("%s.add1(['z', 'g', 'I(2 * x)'], criterion='bic')", fit),
     setNames(add1(m, ~ . + z + g + I(2 * x), test = "F", k = log(n)), c("Df", "Sum of Sq", "RSS", "BIC", "F value", "Pr(>F)")))
chosen(py("%s.step('~ (a + b + c + x + z)^2', trace=False)", fit), step(m, ~ (a + b + c + x + z)^2, trace = 0))
chosen(py("%s.step({'lower': '~ a', 'upper': '~ . + x * c + g'}, criterion='bic', trace=False)", fit),
       step(m, list(lower = ~ a, upper = ~ . + x * c + g), k = log(n), trace = 0))
chosen("lm('mpg ~ 1', mtcars).step(lm('mpg ~ .', mtcars), direction='forward', trace=False)",
       step(lm(mpg ~ 1, mtcars), formula(terms(mpg ~ ., data = mtcars)), direction = "forward", trace = 0))
chosen("lm('Ozone ~ .', air).step(criterion=8, trace=False)", step(lm(Ozone ~ ., na.omit(air)), k = 8, trace = 0))
big <- lm(y ~ a * x + b, d)
same(py("anova(lm('y ~ 1', d), %s, lm('y ~ a * x + b', d))", fit), anova(lm(y ~ 1, d), m, big))
same(py("anova(lm('y ~ a * x + b', d), %s, test='Chisq')", fit), anova(big, m, test = "Chisq"))
same("anova(lm('y ~ x', d), lm('y ~ ns(x, 4)', d))", anova(lm(y ~ x, d), lm(y ~ splines::ns(x, 4), d)))
same("anova(lm('y ~ offset(z)', d), lm('y ~ z', d))", anova(lm(y ~ offset(z), d), lm(y ~ z, d)))
for (type in 2:3) {
  robust <- summed(Anova(update(big), type = type, white.adjust = "hc3")); names(robust)[2] <- "F value"
  same(py("lm('y ~ a * x + b', d).anova(type=%d, vcov='HC3').drop(columns='Resid Df')", type), head(robust, -1))
}

fine <- nls.control(tol = 1e-7)
curves <- list(nls(rate ~ a * conc / (v + conc), puromycin, list(a = 200, v = 0.1), fine),
               nls(rate ~ a[state] * conc / (v + conc), puromycin, list(a = c(200, 160), v = 0.05), fine),
               nls(rate ~ a[state] * conc / (v[state] + conc), puromycin, list(a = c(200, 160), v = c(0.06, 0.05)), fine))
fits <- py("nls('rate ~ nl(%s*conc/(%s + conc))', puromycin)", c("a", "a[state]", "a[state]"), c("v", "v", "v[state]"))
same(py("anova(%s)", toString(fits)), do.call(anova, curves))
same(py("anova(%s)", toString(rev(fits))), do.call(anova, rev(curves)))
same("anova(lm('dist ~ 0 + speed', cars), nls('dist ~ nl(a*speed^b)', cars))",
     anova(nls(dist ~ a * speed, cars, list(a = 3)), nls(dist ~ a * speed^b, cars, list(a = 0.6, b = 1.5), fine)))
even <- nlme::gnls(dist ~ a * speed^b, cars, start = list(a = 0.6, b = 1.5))
minus <- function(p) -sum(dnorm(cars$dist, p[1] * cars$speed^p[2], exp(p[3]) * cars$speed^p[4], log = TRUE))
ratio <- 2 * (-nlminb(c(0.6, 1.5, 1, 0.5), minus, control = list(rel.tol = 1e-14))$objective - c(logLik(even)))
same("anova(nls('dist ~ nl(a*speed^b)', cars), nls('dist ~ nl(a*speed^b)', cars, variance='power(speed)'))[['Chisq', 'Df']]",
     data.frame(Chisq = c(NA, ratio), Df = c(NA, 1)))

tight <- glm.control(epsilon = 1e-12, maxit = 200)
families <- list(list("cbind(s, w - s)", "'binomial'", binomial()), list("k", "'poisson'", poisson()),
                 list("k", "'quasipoisson'", quasipoisson()), list("t", "'gamma', link='log'", Gamma("log")), list("y", "'gaussian'", gaussian()))
for (one in families) {
  f <- paste(one[[1]], "~ a + x * c + offset(z)"); fit <- py("glm('%s', d, family=%s)", f, one[[2]])
  m <- glm(as.formula(f), one[[3]], d, control = tight); free <- !one[[3]]$family %in% c("binomial", "poisson")
  test <- if (free) "F" else "Chisq"
  same(py("%s.anova()", fit), anova(m, test = test))
  same(py("%s.anova(type=2)", fit), Anova(m, test.statistic = if (free) "F" else "LR"))
  same(py("%s.anova(type=3, test='Chisq')", fit), summed(Anova(update(m), type = 3)))
  same(py("%s.drop1()", fit), drop1(m, test = test))
  if (free) same(py("%s.drop1(test='Chisq')", fit), drop1(m, test = "Chisq"))
  same(py("%s.add1('~ . + b + a:c')", fit), add1(m, ~ . + b + a:c, test = test))
  same(py("anova(%s.update('. ~ . - a - x:c'), %s)", fit, fit), anova(update(m, . ~ . - a - x:c), m, test = test))
  if (!is.na(AIC(m))) chosen(py("%s.step('~ . + b + year + a:x', trace=False)", fit), step(m, ~ . + b + year + a:x, trace = 0))
}
m <- glm(k ~ a * b, poisson, holed, control = tight)
same("glm('k ~ a * b', holed, family='poisson').anova()", anova(m, test = "Chisq"))
m <- glm(k ~ 0 + x + a, poisson, d, control = tight)
same("glm('k ~ 0 + x + a', d, family='poisson').anova()", anova(m, test = "Chisq"))
same("glm('k ~ a * x', d, family='poisson').anova(type=2, test='Wald')", Anova(update(m, k ~ a * x), test.statistic = "Wald"))
m <- glm.nb(k ~ a + x * c + year, d, control = glm.control(1e-11, 200)); fit <- "glm('k ~ a + x * c + year', d, family='negative_binomial')"
same(py("%s.anova()", fit), suppressWarnings(anova(m)))
same(py("%s.drop1().drop(columns='AIC')", fit), drop1(m, test = "Chisq")[-3])
same(py("anova(%s.update('. ~ a'), %s)[['Chisq']]", fit, fit), data.frame(Chisq = anova(update(m, . ~ a), m)[["LR stat."]]))
m <- step(m, trace = 0); m$anova <- NULL; chosen(py("%s.step(trace=False)", fit), m)

# car's tables stop short of the optimum, so these come from whole refits.
classes <- function(f) multinom(f, d, weights = w, trace = FALSE, reltol = 1e-15, maxit = 2000)
ratios <- function(labels, smaller, larger) {
  gap <- function(what) mapply(function(s, l) classes(s)[[what]] - classes(l)[[what]], smaller, larger)
  data.frame(`LR Chisq` = gap("deviance"), Df = -gap("edf"), `Pr(>Chisq)` = pchisq(gap("deviance"), -gap("edf"), lower.tail = FALSE),
             row.names = labels, check.names = FALSE)
}
fit <- "multinom('class ~ a + x * c', d, weights='w')"; labels <- c("a", "x", "c", "x:c")
ladder <- c(class ~ 1, class ~ a, class ~ a + x, class ~ a + x + c, class ~ a + x * c)
same(py("%s.anova()", fit), ratios(labels, ladder[-5], ladder[-1]))
same(py("%s.anova(type=2)", fit), ratios(labels, c(class ~ x * c, class ~ a + c, class ~ a + x, class ~ a + x + c), ladder[c(5, 4, 4, 5)]))
m <- multinom(class ~ a + x * c, d, weights = w, trace = FALSE, reltol = 1e-15, maxit = 2000)
same(py("%s.drop1()", fit), dropterm(m, test = "Chisq") |> setNames(c("Df", "AIC", "LRT", "Pr(>Chi)")))
same(py("%s.add1('~ . + b + z')", fit), addterm(m, ~ . + b + z, test = "Chisq") |> setNames(c("Df", "AIC", "LRT", "Pr(>Chi)")))
same(py("anova(%s.update('. ~ . - x:c'), %s)", fit, fit), anova(update(m, . ~ . - x:c), m))
chosen(py("%s.step('~ . + b + z + year', trace=False)", fit), stepAIC(m, ~ . + b + z + year, trace = 0))

exact <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10))
for (f in c("y ~ a * h + x + (1 | g)", "y ~ x * a + b + (1 | g)", "y ~ h + (1 | g)", "y ~ b * poly(x, 2) + (1 | g)")) {
  m <- lmer(as.formula(f), d, control = exact); fit <- py("lmer('%s', d)", f)
  same(py("%s.anova()", fit), anova(m))
  for (type in 1:2) same(py("%s.anova(type=%d)", fit, type), anova(m, type = type))
  same(py("%s.drop1()", fit), drop1(m))
}
for (f in c("y ~ a * b + (1 | g)", "y ~ a * b * c + year + (1 | g)", "y ~ a * b + x * a + (1 | g)")) {
  m <- lmer(as.formula(f), holed, control = exact)
  for (type in 1:3) same(py("lmer('%s', holed).anova(type=%d)", f, type), anova(m, type = type))
}
same(py("lmer('%s', holed, contrasts='contr.helmert').anova()", f), anova(m))
m <- lme4::lmer(y ~ a + x * c + (1 | g), d, control = exact); fit <- "lmer('y ~ a + x * c + (1 | g)', d)"; ml <- update(m, REML = FALSE)
same(py("%s.drop1(test='Chisq')", fit), drop1(ml, test = "Chisq"))
same(py("anova(%s, %s.update('. ~ . - a'), lm('y ~ x', d))", fit, fit), anova(ml, update(ml, . ~ . - a), lm(y ~ x, d)), FALSE)
same(py("%s.add1('b', test='Chisq')", fit), setNames(anova(ml, update(ml, . ~ . + b))[c(7, 2, 6, 8)], c("npar", "AIC", "LRT", "Pr(Chi)")), FALSE)
same(py("anova(%s, lmer('y ~ a + x * c + (1 | g) + (1 | b)', d))", fit), anova(ml, update(ml, . ~ . + (1 | b))), FALSE)

m <- rq(y ~ a + x + z, 0.4, d); table <- function(small) setNames(anova(m, small)$table, c("Df", "Resid Df", "F value", "Pr(>F)"))
fit <- "rq('y ~ a + x + z', d, tau=0.4)"
same(py("anova(%s.update('. ~ x'), %s)[1:]", fit, fit), table(update(m, . ~ x)), FALSE)
dropped <- do.call(rbind, lapply(c(a = . ~ . - a, x = . ~ . - x, z = . ~ . - z), function(f) table(update(m, f))))
same(py("%s.drop1()", fit), dropped); same(py("%s.anova()", fit), dropped)
slopes <- setNames(anova(rq(y ~ x + z, c(0.25, 0.75), d))$table, names(dropped))
same("rq('y ~ x + z', d, tau=[0.25, 0.75]).anova()", slopes)
same("anova(rq('y ~ x + z', d, tau=0.25), rq('y ~ x + z', d, tau=0.75))", slopes)

save_as("terms")
