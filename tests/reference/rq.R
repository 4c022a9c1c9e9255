# Quantile regression by quantreg, on the bundled data.
source("record.R"); suppressMessages(library(quantreg))
quantile_fit <- function(name, formula, tau, options = "{}", ...) {
  d <- dataset(name)
  m <- eval(substitute(rq(as.formula(formula), tau, d, ...)))
  new <- d[rownames(model.frame(m))[1:5], ]
  nid <- suppressWarnings(summary(m, se = "nid", covariance = TRUE))
  w <- if (is.null(m$weights)) 1 else m$weights
  loss <- sum(w * resid(m) * (tau - (resid(m) < 0))); n <- length(resid(m))
  # quantreg's likelihood leaves the weights out. With them, it is the sum of the rows' densities.
  likelihood <- if (is.null(m$weights)) c(logLik(m), AIC(m), AIC(m, k = -1)) else {
    scale <- loss / n / w
    value <- sum(log(tau * (1 - tau) / scale) - resid(m) * (tau - (resid(m) < 0)) / scale)
    c(value, c(2, log(n)) * length(coef(m)) - 2 * value)
  }
  record(paste(name, formula, tau, options, sep = ";"),
    names = names(coef(m)), coef = coef(m), vcov = nid$cov, p = coef(nid)[, 4],
    iid = suppressWarnings(coef(summary(m, se = "iid"))[, 2]),
    loss = loss, likelihood = likelihood,
    residuals = head(resid(m), 12),
    band = suppressWarnings(predict(m, new, interval = "confidence", level = 0.9, se = "nid")))
}
quantile_fit("engel", "foodexp ~ income", 0.5)
quantile_fit("engel", "log(foodexp) ~ log(income)", 0.05)
quantile_fit("engel", "foodexp ~ income", 0.75, '{"weights": "1/income"}', weights = 1/income)
quantile_fit("engel", "foodexp ~ 0 + income + I(income^2)", 0.99)
quantile_fit("savings", "sr ~ pop15 + pop75 + dpi + ddpi", 0.4)
quantile_fit("airquality", "Ozone ~ Solar.R + Wind + Temp", 0.7)
quantile_fit("mtcars", "mpg ~ wt * factor(am)", 0.45)
quantile_fit("trees", "log(Volume) ~ log(Girth) + log(Height)", 0.6, '{"subset": "Girth > 9"}', subset = Girth > 9)
quantile_fit("sleepstudy", "Reaction ~ Days + Subject", 0.43)

d <- dataset("engel"); taus <- c(0.1, 0.25, 0.5, 0.9)
m <- rq(foodexp ~ income, taus, d)
record("several", labels = colnames(coef(m)), coef = coef(m), aic = c(AIC(m)), predict = predict(m, head(d)),
  std_error = c(sapply(summary(m, se = "nid"), function(s) coef(s)[, 2])),
  equal_slopes = unlist(anova(m)$table))
# Whole numbers, where the answer is the same in any order of the rows.
tied <- dataset("cars")
errors <- function(d) suppressWarnings(coef(summary(rq(dist ~ speed, 0.7, d), se = "iid"))[, 2])
stopifnot(replicate(20, all.equal(errors(tied[sample(50), ]), errors(tied))))
record("lightly tied", iid = errors(tied))
set.seed(1)
record("boot", std_error = coef(summary(rq(foodexp ~ income, 0.5, d), se = "boot", R = 20000))[, 2])
save_as("rq")
