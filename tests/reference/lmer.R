# lmer against lme4, lmerTest and emmeans, on bundled data and on one unbalanced design.
source("record.R"); suppressMessages({library(lmerTest); library(emmeans)})
set.seed(11); n <- 260
d <- data.frame(a = sample(letters[1:14], n, TRUE, 4:17), b = sample(LETTERS[1:9], n, TRUE),
                c = sample(c("p", "q", "r"), n, TRUE), f = sample(c("f1", "f2", "f3"), n, TRUE, 2:4),
                x = round(rnorm(n, 1), 2), z = round(runif(n), 2), w = sample(4, n, TRUE))
effect <- function(...) { g <- interaction(..., drop = TRUE); rnorm(nlevels(g))[g] }
d$h <- ifelse(d$a %in% letters[c(1, 4, 6, 9, 12, 13)], "one", "two")
d$y <- round(with(d, x + z + (f == "f2") + 1.5 * effect(a) + effect(a) * x / 2 + effect(b) + effect(a, c) +
                     effect(a, f) / 2 + 0.7 * effect(a, c, f) + rnorm(n) / sqrt(w)), 2)
d$x[c(7, 90)] <- NA; d$a[33] <- NA
write.csv(d, "lmer.csv", row.names = FALSE, quote = FALSE, na = "")
design <- read.csv("lmer.csv", stringsAsFactors = TRUE, na.strings = "")
tight <- lmerControl("bobyqa", optCtrl = list(rhoend = 1e-11))
fit <- function(formula, d, ...) suppressMessages(eval(substitute(lmer(formula, d, control = tight, ...))))

mixed <- function(name, formula, options = "{}", ..., profile = FALSE) {
  d <- if (name == "design") design else dataset(name)
  m <- eval(substitute(fit(as.formula(formula), d, ...)))
  s <- coef(summary(m)); v <- as.data.frame(VarCorr(m)); new <- d[1:5, ]
  r <- as.data.frame(ranef(m, condVar = TRUE)); first <- r[r$grp == r$grp[1] & r$grpvar == r$grpvar[1], ]
  record(paste(name, formula, options, sep = ";"),
    names = rownames(s), coefficients = s, vcov = as.matrix(vcov(m)), singular = isSingular(m),
    grp = v$grp, var1 = v$var1, var2 = v$var2, components = v$vcov,
    measures = c(sigma(m), logLik(m), AIC(m), BIC(m), df.residual(m), nobs(m)),
    scaled = quantile(residuals(m, "pearson", scaled = TRUE)), fitted = head(fitted(m)),
    population = predict(m, new, re.form = NA), factors = names(ranef(m)),
    level = as.character(first$grp[1]), condval = first$condval, condsd = first$condsd,
    coef_names = names(coef(m)[[1]]), coef = head(coef(m)[[1]], 2),
    anova = as.matrix(anova(m))[, 3:5], anova1 = as.matrix(anova(m, type = 1))[, 3:5],
    anova2 = as.matrix(anova(m, type = 2))[, 3:5],
    profile = if (profile) suppressMessages(suppressWarnings(confint(m, level = 0.9, oldNames = FALSE))) else NA)
}
mixed("sleepstudy", "Reaction ~ Days + (Days | Subject)", profile = TRUE)
mixed("sleepstudy", "Reaction ~ Days + (Days || Subject)", '{"reml": false}', REML = FALSE, profile = TRUE)
mixed("penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)", profile = TRUE)
mixed("design", "y ~ x + f * h + (x | a) + (1 | b)")
mixed("design", "y ~ x * f + offset(z) + (1 | a/c)", '{"weights": "w"}', weights = w)
mixed("design", "y ~ x + (1 | a/c)", profile = TRUE)
mixed("design", "y ~ f + z + (1 | a/c/f)", '{"reml": false}', REML = FALSE)
mixed("design", "y ~ f + (1 | a/c/f)", '{"reml": false}', REML = FALSE)
mixed("design", "y ~ poly(z, 2) + h + (f | a) + (1 | b) + (1 | a:c)")
mixed("design", "y ~ f + (0 + x | a) + (1 | b)", '{"subset": "z > 0.2"}', subset = z > 0.2)
mixed("design", "y ~ x + f + (z | b)")
mixed("design", "y ~ x + (1 | a) + (1 | h)")

m <- fit(y ~ x + f * h + (x | a) + (1 | b), design)
means <- emmeans(m, ~ f | h, lmer.df = "satterthwaite")
record("means", table = as.data.frame(means)[, 3:5], pairs = as.data.frame(pairs(means))[, 3:7])
new <- data.frame(x = c(1, 2, 3), f = "f2", h = "one", a = c("a", "new", "d"), b = c("B", "C", "new"))
record("new groups", all = predict(m, new, allow.new.levels = TRUE), b = predict(m, new[1:2, ], re.form = ~ (1 | b)))
small <- fit(y ~ x + f + (1 | a) + (1 | b), design)
record("likelihood ratio", table = as.matrix(suppressMessages(anova(small, m)))[, c("npar", "AIC", "logLik", "Chisq", "Pr(>Chisq)")])

# With weights, lme4's profiles of the fixed effects are far too narrow, so this one is found directly.
held <- function(slope) deviance(lmer(y - z - slope * x ~ 1 + (1 | a), design, weights = w, REML = FALSE, control = tight))
m <- fit(y ~ x + offset(z) + (1 | a), design, weights = w, REML = FALSE)
limit <- function(side) uniroot(function(b) held(b) - deviance(m) - qchisq(0.95, 1), fixef(m)[["x"]] + c(0, side), tol = 1e-9)$root
record("weighted profile", x = c(limit(-1), limit(1)))
for (formula in c("y ~ x + (1 | a)", "y ~ x + (x + z + x:z | a) + (1 | b)", "y ~ x + (x || a)")) {
  table <- suppressMessages(ranova(eval(bquote(lmer(.(as.formula(formula)), na.omit(design), weights = w, control = tight)))))
  record(paste("ranova", formula), rows = rownames(table), table = as.matrix(table))
}
save_as("lmer")
