"""The cubic smoothing spline."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from statreg.errors import StatregError, check_choice, public
from statreg.frame.request import Request, open_request
from statreg.frame.rows import Block, Rows
from statreg.models.smoothers.base import Smooth, Smoother, is_number
from statreg.models.smoothers.sample import (
    Sample,
    predictor_names,
    predictors,
    sample_of,
    smoother_rows,
)
from statreg.numerics.arrays import Array
from statreg.numerics.condense import Points
from statreg.numerics.spline_basis import Spline, Straight
from statreg.numerics.spline_search import SplineProblem
from statreg.report.document import Line

_CRITERIA = {"gcv": "generalised cross-validation", "cv": "leave-one-out cross-validation"}


@public
def smooth_spline(
    formula: str,
    data: Any,
    *,
    df: float | None = None,
    lam: float | None = None,
    criterion: str = "gcv",
    weights: Any = None,
    subset: Any = None,
    env: Mapping[str, Any] | None = None,
) -> SplineFit:
    """Fit the curve f that minimises sum(w * (y - f(x))^2) + lam * integral(f''(x)^2).

    Give `lam`, on x in its own units, or the equivalent degrees of freedom `df`. With neither,
    `criterion` chooses: "gcv", or "cv" for leave-one-out. The curve is straight beyond the data.

    >>> fit = sr.smooth_spline("accel ~ times", sr.dataset("mcycle"))
    >>> round(fit.edf, 1), fit.predict({"times": [20]}).round(1).tolist()
    (12.3, [-110.7])
    """
    check_choice("criterion", criterion, tuple(_CRITERIA))
    if df is not None and lam is not None:
        raise StatregError("Give df= or lam=, not both: each sets the amount of smoothing.")
    if criterion != "gcv" and (df is not None or lam is not None):
        raise StatregError("criterion= chooses the smoothing, so it cannot go with df= or lam=.")
    if df is not None and not (is_number(df) and df >= 2):
        raise StatregError(f"df= must be a number from 2, a straight line, up; not {df!r:.60}.")
    if lam is not None and not (is_number(lam) and lam >= 0):
        raise StatregError(f"lam= must be a finite number, zero or more; not {lam!r:.60}.")
    options = {"df": df, "lam": lam, "criterion": criterion}
    request = open_request(
        smooth_spline, formula, data, weights=weights, subset=subset, env=env, **options
    )
    rows = smoother_rows(request).in_memory()
    return SplineFit(request, rows, *_solve(request, rows))


def _solve(request: Request, rows: Rows) -> tuple[Sample, Smooth, Spline, float]:
    sample = sample_of(rows.in_memory(), "smooth_spline", 1)
    points, options = sample.rows, request.options
    # The line has no penalty. Without it, rounding scales with the bends alone.
    x, y, mass = points.x[0], points.y, points.mass
    centre, middle = float(x.dot(mass)) / sample.total, float(y.dot(mass)) / sample.total
    offset, bends = x - centre, y - middle
    weighted = offset * mass
    slope = float(weighted.dot(bends) / weighted.dot(offset))
    offset *= slope
    bends -= offset
    del offset, weighted
    problem = SplineProblem(Points(points.x, bends, mass, points.weight))
    units = np.float64(sample.x_scales[0]) ** 3 * sample.weight_scale
    if options["lam"] is not None:
        detail = problem.detail_of(float(options["lam"] / units))
    elif options["df"] is not None:
        if options["df"] > problem.most_df:
            raise StatregError(
                f"df={options['df']:g} is more than the {problem.most_df} distinct values of "
                f"{predictor_names(rows)[0]}, which is the most that a spline can use."
            )
        detail = problem.detail_for_df(options["df"])
    else:
        detail = problem.best_detail(problem.gcv if options["criterion"] == "gcv" else problem.cv)
    spline, residuals, leverage = problem.fit(detail, Straight(centre, middle, slope))
    edf = float(leverage.sum())
    left = rows.n - edf if rows.n - edf > 1e-6 else 0.0
    squares = float((residuals * mass).dot(residuals))
    lam = problem.penalties([detail])[0] * units if options["lam"] is None else options["lam"]
    return sample, Smooth(residuals, leverage, leverage, edf, left, squares), spline, float(lam)


@dataclass(frozen=True, eq=False, repr=False)
class SplineFit(Smoother):
    """The result of `smooth_spline`. `lam` is the penalty, as given or as chosen."""

    title = "Smoothing spline"

    spline: Spline
    lam: float
    derivative: int = 0

    def refit(self, rows: Rows) -> Self:
        return type(self)(self.request, rows, *_solve(self.request, rows))

    def _curve(self, block: Block, variance: bool) -> Array:
        scale = np.float64(self.sample.x_scales[0])
        found = self.spline.at(predictors(block)[0] / scale, self.derivative, variance)
        return found / scale ** (self.derivative * (1 + variance)) if self.derivative else found

    def mean(self, block: Block) -> Array:
        if self.derivative:
            return self._curve(block, False) * self.sample.y_scale
        return self.on_response_scale(self._curve(block, False), block)

    def mean_variance(self, block: Block) -> tuple[Array, Any]:
        variance = np.maximum(self._curve(block, True), 0.0)
        return self.sample_dispersion * variance, self.smooth.df_residual

    @public
    def predict(
        self,
        new: Any = None,
        *,
        interval: str | None = None,
        level: float = 0.95,
        se_fit: bool = False,
        weights: Any = None,
        deriv: int = 0,
    ) -> Any:
        """The curve at each row of `new`, or with `deriv` 1 or 2 its derivative in the predictor.

        With `interval` "confidence" or "prediction", a frame of `fit, lwr, upr`.
        """
        check_choice("deriv", deriv, (0, 1, 2))
        if deriv and interval == "prediction":
            raise StatregError("A derivative is never observed. Use interval='confidence'.")
        fit = replace(self, derivative=int(deriv)) if deriv else self
        return Smoother.predict(
            fit, new, interval=interval, level=level, se_fit=se_fit, weights=weights
        )

    def settings(self) -> dict[str, float]:
        left = self.smooth.df_residual
        return {"lam": self.lam, "gcv": self.rows.n * self.dispersion / left if left else math.nan}

    def setting_lines(self) -> list[Line]:
        options = self.request.options
        if options["df"] is not None:
            return [("Penalty: lam = ", self.lam, f", for df = {options['df']:g}")]
        chosen = f", by {_CRITERIA[options['criterion']]}" if options["lam"] is None else ""
        return [("Penalty: lam = ", self.lam, chosen)]

    @public
    def update(self, formula: str | None = None, data: Any = None, **options: Any) -> Self:
        """Fit again with changes. A new `df`, `lam` or `criterion` replaces the old choice."""
        defaults = {"df": None, "lam": None, "criterion": "gcv"}
        if any(options.get(name) is not None for name in defaults):
            options = defaults | options
        return super().update(formula, data, **options)
