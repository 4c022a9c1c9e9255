# loess by its definition (direct surface, exact statistics), and smooth.spline with every knot.
source("record.R")
local <- function(name, formula, options = "{}", ...) {
  d <- dataset(name)
  m <- eval(substitute(loess(as.formula(formula), d, surface = "direct", statistics = "exact", ...)))
  used <- d[rownames(m$x), ]
  new <- (used[1:6, ] + used[nrow(used) - 0:5, ]) / 2
  p <- predict(m, new, se = TRUE)
  record(paste("loess", name, formula, options, sep = ";"),
    fitted = head(fitted(m), 40), sigma = m$s, edf = m$trace.hat, df_residual = m$one.delta,
    predicted = predict(m, new), se_fit = p$se.fit, band_df = p$df, robust_weight = head(m$robust, 40))
}
local("cars", "dist ~ speed")
local("cars", "dist ~ speed", '{"span": 2.5}', span = 2.5)
local("cars", "dist ~ log(speed)", '{"span": 0.58, "degree": 1, "weights": "1/speed"}', span = 0.58, degree = 1, weights = 1/speed)
local("mcycle", "accel ~ times", '{"span": 0.12}', span = 0.12)
local("mcycle", "accel ~ times", '{"span": 0.3, "degree": 0}', span = 0.3, degree = 0)
local("mcycle", "accel ~ times", '{"span": 0.3, "robust": true}', span = 0.3, family = "symmetric")
local("cars", "dist ~ speed", '{"robust": true, "weights": "1/speed"}', family = "symmetric", weights = 1/speed)
local("engel", "foodexp ~ income", '{"span": 0.2}', span = 0.2)
local("airquality", "Ozone ~ Wind * Temp", '{"span": 1.5, "robust": true}', span = 1.5, family = "symmetric")
local("airquality", "Ozone ~ Wind + Temp + Solar.R", '{"degree": 1, "span": 0.4}', degree = 1, span = 0.4)
local("savings", "sr ~ pop15 + pop75 + dpi + ddpi")

spline <- function(name, x, y, options = "{}", ...) {
  d <- dataset(name)
  m <- smooth.spline(d[[x]], d[[y]], all.knots = TRUE, control.spar = list(tol = 1e-9, high = 2), ...)
  new <- min(d[[x]]) + diff(range(d[[x]])) * c(-0.2, 0.13, 0.5, 0.77, 1.1)
  record(paste("smooth_spline", name, paste(y, "~", x), options, sep = ";"),
    edf = m$df, lam = m$lambda * diff(range(d[[x]]))^3, fitted = head(fitted(m), 40), score = m$cv.crit,
    new = new, predicted = predict(m, new)$y, slope = predict(m, new, deriv = 1)$y)
}
spline("mcycle", "times", "accel")
spline("cars", "speed", "dist")
spline("mcycle", "times", "accel", '{"df": 20}', df = 20)
spline("cars", "speed", "dist", '{"lam": 9.261}', lambda = 0.001)
spline("trees", "Girth", "Volume", '{"df": 4.5}', df = 4.5)
save_as("smoothers")
