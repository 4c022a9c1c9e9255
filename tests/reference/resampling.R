# Intervals from boot, and cross-validation by plain loops.
source("record.R"); suppressMessages({library(boot); library(splines)})
cars <- dataset("cars"); slope <- function(d, i) coef(lm(dist ~ speed, d[i, ]))[2]
set.seed(1); b <- boot(cars, slope, 250); b$t <- round(b$t, 5)
left_out <- sapply(1:50, function(i) slope(cars, -i))
ci <- boot.ci(b, 0.9, c("norm", "basic", "perc", "bca"), L = mean(left_out) - left_out)
record("intervals", replicates = b$t, normal = ci$normal[2:3], basic = ci$basic[4:5], percentile = ci$percent[4:5], bca = ci$bca[4:5])

held_out <- function(d, predicted, fold = seq_len(nrow(d)) %% 5) {
  parts <- lapply(split(seq_len(nrow(d)), fold), function(i) cbind(i, predicted(d[-i, ], d[i, ])))
  all <- do.call(rbind, parts); all[order(all[, 1]), -1]
}
keep <- function(key, p, ...) record(key, first = head(p, 8), ...)
squares <- function(key, d, y, predicted, w = rep(1, nrow(d))) {
  p <- suppressWarnings(held_out(d, predicted)); keep(key, p, mse = weighted.mean((y - p)^2, w), mae = weighted.mean(abs(y - p), w))
}
mcycle <- dataset("mcycle"); puromycin <- dataset("puromycin"); sleepstudy <- dataset("sleepstudy")
squares("lm", mcycle, mcycle$accel, function(a, b) predict(lm(accel ~ ns(times, 6), a, weights = 1 / times), b), 1 / mcycle$times)
squares("nls", puromycin, puromycin$rate, function(a, b)
  predict(nls(rate ~ a * conc / (v + conc), a, list(a = 200, v = 0.05), control = list(tol = 1e-7, nDcentral = TRUE)), b))
squares("loess", mcycle, mcycle$accel, function(a, b) predict(loess(accel ~ times, a, span = 0.4, surface = "direct"), b))
mixed <- function(a, b) predict(lme4::lmer(Reaction ~ Days + (1 | Subject), a), b, allow.new.levels = TRUE)
squares("lmer", sleepstudy, sleepstudy$Reaction, mixed)
record("lmer by subject", mse = mean((sleepstudy$Reaction - held_out(sleepstudy, mixed, sleepstudy$Subject))^2))

engel <- dataset("engel")
p <- held_out(engel, function(a, b) predict(quantreg::rq(foodexp ~ income, 0.83, a), b)); e <- engel$foodexp - p
keep("rq", p, check_loss = mean(e * (0.83 - (e < 0))))

quine <- dataset("quine")
p <- held_out(quine, function(a, b) predict(glm(Days ~ Eth + Age, poisson, a), b, type = "response"))
keep("poisson", p, deviance = mean(poisson()$dev.resids(quine$Days, p, 1)), mse = mean((quine$Days - p)^2))

birthwt <- dataset("birthwt")
p <- held_out(birthwt, function(a, b) predict(glm(low ~ lwt + smoke + ht, binomial, a), b, type = "response"))
keep("binomial", cbind(1 - p, p), brier = mean((birthwt$low - p)^2), log_loss = -mean(dbinom(birthwt$low, 1, p, log = TRUE)), counts = table(birthwt$low, p > 0.4))

flowers <- dataset("iris")
p <- held_out(flowers, function(a, b) {
  pc <- prcomp(a[1:4], scale. = TRUE); first <- function(d) data.frame(z = predict(pc, d)[, 1] * sign(pc$rotation[1, 1]), Species = d$Species)
  hidden <- 0.005 + 0.985 * nnet::class.ind(a$Species)
  predict(nnet::multinom(hidden ~ z, first(a), trace = FALSE, reltol = 1e-15, maxit = 1000), first(b), "probs")
})
keep("multinom", p, counts = table(flowers$Species, max.col(p)))
save_as("resampling")
