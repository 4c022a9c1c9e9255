# Model matrices of written and random formulas, and their rows for new data. Needs R 4.3 or later.
source("record.R"); library(splines); set.seed(1)
n <- 90
d <- data.frame(y = runif(n, 1, 5), x = runif(n, 1, 5), z = runif(n, 1, 5), k = sample(c(4, 6, 8, 10), n, TRUE),
                tied = pmax(round(rnorm(n), 1), 0), a = sample(c("a1", "a2", "a3"), n, TRUE),
                b = sample(c("b1", "b2"), n, TRUE), o = sample(c("lo", "mid", "hi"), n, TRUE),
                t = runif(n) > 0.5, gap = replace(runif(n, 1, 5), c(3, 17), NA))
write.csv(d, "mixed.csv", row.names = FALSE, quote = FALSE)
d <- read.csv("mixed.csv"); d$o <- ordered(d$o, c("lo", "mid", "hi"))
written <- paste("y ~", c(
  "x * a - 1", "a/b + x %in% a", "(a + b + x)^2", ". - gap - o", "0 + a:b", "x:z + x:a", "x - 0", "o * t",
  "I(x^2) + I(-x^2/z) + I(k %% 4) + I(k %/% 4)", "I(x * 1e-5) + I(1e5 * z) + I(123456 * k)", "log(x, 2) + log(z, base = 10)",
  "I(x > 2 & !t | z <= 3)", "(x > 3)", "I(a %in% c('a1', 'a3'))", "I(o > 'lo')", "I(a == 'a2') : x",
  "ifelse(x > 3, 'high', 'low')", "ifelse(gap > 3, x, 0)", "pmin(x, z, 3) + pmax(x - 2, 0)", "is.na(gap)",
  "factor(k) + as.factor(t)", "ordered(k)", "factor(k, levels = c(10, 4, 6, 8), labels = c('w', 'x', 'y', 'z'))",
  "relevel(factor(a), 'a3')", "relevel(factor(k), ref = 2)", "interaction(a, b)", "as.numeric(o)",
  "C(o, sum)", "C(factor(k), contr.helmert)", "C(factor(a), contr.SAS)", "C(factor(a), contr.treatment(3, base = 2))",
  "C(factor(a), base = 3)", "cut(x, 4)", "cut(x, c(0, 2.5, 3, Inf))", "cut(x, c(-Inf, 2, Inf))", "cut(k, c(4, 6, 10), include.lowest = TRUE)",
  "cut(x, seq(1, 5, by = 1), right = FALSE)", "cut(x, quantile(x, 0:4/4), include.lowest = TRUE)", "cut(1000 * x, 3)",
  "scale(x) + scale(z, scale = FALSE) + scale(k, center = FALSE)", "I((x - mean(x))/sd(x)) + I(z - median(z)) + I(k/max(k))",
  "poly(x, 5)", "poly(x, z, degree = 3)", "poly(x, z, degree = 2, raw = TRUE)", "poly(log(x), 2):a",
  "bs(x)", "bs(x, df = 7)", "bs(x, degree = 1, knots = c(2, 4))", "bs(x, df = 5, intercept = TRUE) - 1", "bs(gap, df = 4)",
  "bs(x, knots = 3, Boundary.knots = c(0, 6))", "bs(tied, df = 7)", "ns(x, 4)", "ns(x, knots = c(2, 3))", "ns(x, df = 1)",
  "ns(tied, df = 5)", "ns(x, df = 4, intercept = TRUE)", "round(x, 1) + floor(z) + plogis(x, 3) + pnorm(z, 3, 2)",
  "lgamma(x) + choose(k, 2) + atan2(x, z)", "x + offset(log(z))",
  "C(o, poly, 1)", "C(factor(k), contr.treatment, 2) * x", "C(factor(a), treatment, base = 2)", "C(o, how.many = 1)",
  "cbind(x, z)", "cbind(x, log(z))", "cbind(u = x^2, v = z)", "splines::ns(x, 3)",
  "factor(k, labels = 'L')", "addNA(factor(gap > 3))", "as.double(t)", "z + 1/x", "z + 1 * x",
  "I(k == '4') + I(t == 'TRUE')", "I(t %in% 1)"))
grow <- function(depth) {
  if (depth == 0) return(sample(c("x", "z", "a", "b", "o", "t", "poly(k, 2)"), 1))
  operator <- sample(c("+", "+", "*", ":", "/", "%in%", "-", "^"), 1)
  if (operator == "^") return(sprintf("(%s + %s)^2", grow(depth - 1), grow(depth - 1)))
  if (operator == "-") return(sprintf("(%s + x + a - %s)", grow(depth - 1), sample(c("x:a", "b", "z", "t"), 1)))
  sprintf(sample(c("(%s %s %s)", "%s %s %s"), 1), grow(depth - 1), operator, grow(depth - 1))
}
random <- replicate(120, paste("y ~", grow(sample(2:3, 1)), sample(c("", "", "- 1"), 1)))
fingerprint <- function(x) c((2 + sin(seq_len(nrow(x)))) %*% asinh(x))
for (text in unique(c(written, random))) suppressWarnings({
  frame <- model.frame(as.formula(text), d, drop.unused.levels = TRUE)
  x <- model.matrix(attr(frame, "terms"), frame)
  if (ncol(x) <= 60) record(trimws(text), names = colnames(x), sums = fingerprint(x))
})
save_as("formulas")
