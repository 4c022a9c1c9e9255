# Multinomial models by nnet, and Anderson's rank-one model by optim from many starts.
source("record.R"); library(nnet)
fit <- function(...) multinom(..., trace = FALSE, reltol = 1e-16, maxit = 20000, Hess = TRUE, model = TRUE)
hide <- function(y, delta = 0.99) { k <- nlevels(y); class.ind(y) * (delta - (1 - delta) / (k - 1)) + (1 - delta) / (k - 1) }
keep <- function(key, m) record(key, coef = coef(m), se = summary(m)$standard.errors, objective = -m$value, probs = head(fitted(m)))

d <- dataset("birthwt"); d$y <- factor(d$race); d$a <- d$age / 10; d$w <- d$lwt / 100; d$g <- factor(d$ui)
m <- fit(relevel(y, "3") ~ a + w + g, d); keep("reference", m)
null <- fit(y ~ 1, d)
record("measures", values = c(1 - m$deviance / null$deviance, null$deviance - m$deviance, AIC(m), BIC(m), anova(null, m)[2, 2]),
       odds = exp(apply(confint(m), 2, c)))
m <- multinom(y ~ a + w + g, d, trace = FALSE, reltol = 1e-16, maxit = 20000)
means <- as.data.frame(emmeans::emmeans(m, ~ y | g, at = list(a = 2, w = 1.5), data = d))
record("probabilities", fit = means$prob, se = means$SE)

full <- fit(y ~ a + w + smoke + g + I(a^2) + I(w^2) + a:w + a:smoke + w:smoke, d); keep("quadratic", full)
record("quadratic terms", lrt = c(
  fit(y ~ w + smoke + g + I(w^2) + w:smoke, d)$deviance, fit(y ~ a + smoke + g + I(a^2) + a:smoke, d)$deviance,
  fit(y ~ a + w + g + I(a^2) + I(w^2) + a:w, d)$deviance, 
  fit(y ~ a + w + smoke + I(a^2) + I(w^2) + a:w + a:smoke + w:smoke, d)$deviance) - full$deviance)

p <- prcomp(d[c("a", "w", "ftv")], scale. = TRUE)
turn <- apply(p$rotation, 2, function(v) v * sign(v[which.max(abs(v))]))[, 1:2]
d[c("PC1", "PC2")] <- scale(d[c("a", "w", "ftv")]) %*% turn
m <- fit(y ~ PC1 + PC2 + g, d); keep("components", m)
back <- kronecker(diag(2), rbind(c(1, -colSums(turn * p$center / p$scale), 0), cbind(0, turn / p$scale, 0), c(0, 0, 0, 1)))
record("original", coef = c(back %*% c(t(coef(m)))), se = sqrt(diag(back %*% vcov(m) %*% t(back))))

flowers <- dataset("iris"); Y <- hide(flowers$Species, 0.95)
keep("hidden", fit(Y ~ Sepal.Width + Petal.Width, flowers))

# Against the last class. `u` enters linearly and squared, `linear` only linearly.
rank_one <- function(key, Y, u, linear = NULL, starts = 30) {
  set.seed(1); u <- scale(u); X <- cbind(1, u, linear); k <- ncol(Y) - 1; first <- seq_len(ncol(X) * k)
  at <- function(theta, signs) {
    index <- u %*% matrix(theta[-first], ncol = k); signed <- sweep(index, 2, signs, "*")
    eta <- cbind(X %*% matrix(theta[first], ncol = k) + signed * index, 0)
    eta <- eta - eta[cbind(seq_len(nrow(eta)), max.col(eta, "first"))]
    logs <- eta - log(rowSums(exp(eta))); e <- (Y - exp(logs))[, 1:k, drop = FALSE]
    list(value = -sum(Y * logs), gradient = -c(crossprod(X, e), crossprod(u, 2 * e * signed)), probs = exp(logs))
  }
  best <- list(value = Inf)
  for (signs in asplit(as.matrix(expand.grid(rep(list(c(1, -1)), k))), 1)) for (i in seq_len(starts)) {
    o <- optim(c(numeric(length(first)), rnorm(ncol(u) * k, sd = 0.5)), function(t) at(t, signs)$value,
               function(t) at(t, signs)$gradient, method = "BFGS", control = list(reltol = 1e-15, maxit = 5000))
    if (o$value < best$value) best <- c(o, list(signs = c(signs)))
  }
  record(key, objective = -best$value, signs = best$signs, probs = head(at(best$par, best$signs)$probs))
}
rank_one("rank1 iris", hide(flowers$Species), flowers[1:4])
rank_one("rank1 birthwt", class.ind(d$y), d[c("age", "lwt", "ftv")], cbind(d$smoke, d$ui))
oils <- droplevels(subset(dataset("oils"), !class %in% c("olive", "soybean")))
rank_one("rank1 oils", hide(oils$class), prcomp(oils[1:7], scale. = TRUE)$x[, 1:4], starts = 12)
save_as("multinom")
