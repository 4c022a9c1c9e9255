# Seeded unbalanced designs, and the best criterion that two of lme4's optimisers reach on each.
# For a wider sweep, run a copy elsewhere with the number of designs as its argument.
source("record.R"); suppressMessages(library(lme4))
count <- as.integer(c(commandArgs(TRUE), 48)[1])
randoms <- c("(1 | a)", "(x | a)", "(x || a)", "(1 | a/b)", "(1 | a) + (1 | b)", "(x + z | a)",
             "(x | a) + (z | b)", "(1 | a) + (1 | b) + (1 | c)", "(x | a) + (1 | a:b)",
             "(0 + x | a) + (1 | b)", "(1 | a) + (1 | b) + (1 | a:b)", "(x * z | a)")
frames <- list()
for (seed in seq_len(count)) {
  set.seed(seed)
  levels <- sample(3:10, 3, TRUE); n <- 4 * levels[1] + sample(8:60, 1)
  draw <- function(k) sample(c(1:k, sample(k, n - k, TRUE, rexp(k))))
  d <- data.frame(seed, a = draw(levels[1]), b = draw(levels[2]), c = draw(levels[3]),
                  x = round(rnorm(n, sample(c(0, 2), 1)), 1), z = round(rnorm(n), 1),
                  w = if (seed %% 5 == 0) sample(5, n, TRUE) else 1)
  effect <- function(g) rnorm(max(g), sd = sample(c(0, 0.3, 1, 5), 1))[g]
  d$y <- round(with(d, 1 + x + effect(a) + effect(b) + effect(c) / 3 + effect(a) * x +
                       effect(b) * z / 3 + effect(a * 10 + b) / 2 + rnorm(n) / sqrt(w)), 2)
  formula <- paste("y ~ x + z +", randoms[seed %% 12 + 1]); reml <- (seed %/% 12) %% 2 == 0
  factors <- transform(d, a = factor(a), b = factor(b), c = factor(c))
  criteria <- sapply(c("nloptwrap", "bobyqa"), function(optimiser) tryCatch(
    -2 * c(logLik(suppressMessages(suppressWarnings(lmer(as.formula(formula), factors, REML = reml,
      weights = w, control = lmerControl(optimiser, calc.derivs = FALSE)))))), error = function(e) NA))
  if (anyNA(criteria)) next
  record(as.character(seed), formula = formula, reml = reml, criteria = criteria)
  frames[[length(frames) + 1]] <- d
}
write.csv(do.call(rbind, frames), "lmer_designs.csv", row.names = FALSE, quote = FALSE)
save_as("lmer_designs")
