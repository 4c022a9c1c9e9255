"""Local polynomial regression."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from statreg.errors import FitError, StatregError, check_choice, public
from statreg.formula.values import Labelled, label
from statreg.frame.request import Request, open_request
from statreg.frame.rows import Block, Rows
from statreg.models.smoothers.base import Smooth, Smoother, deleted_residuals, is_number
from statreg.models.smoothers.sample import Sample, predictors, sample_of, smoother_rows
from statreg.numerics.arrays import Array
from statreg.numerics.condense import Points
from statreg.numerics.local_fit import INFLUENCE, MEAN, SQUARES, VARIANCE
from statreg.numerics.local_surface import Surface, fit_surface, smoother_matrix
from statreg.numerics.neighbours import neighbour_count
from statreg.report.document import Line

_REWEIGHTINGS = 3
_EVERY_SPAN_ROWS = 250
_MATRIX_ROWS = 2000
# A rejected row keeps this much weight, so that a neighbourhood of outliers still has a fit.
_REJECTED = 1e-30


@public
def loess(
    formula: str,
    data: Any,
    *,
    span: float | str = 0.75,
    degree: int = 2,
    robust: bool = False,
    weights: Any = None,
    subset: Any = None,
    env: Mapping[str, Any] | None = None,
) -> LoessFit:
    """Fit a polynomial around each point, under tricube weights, in one to four predictors.

    `span` is the share of the rows in each neighbourhood, or "cv" to choose it by leave-one-out
    cross-validation. `degree` is 0, 1 or 2. With `robust`, outliers are weighted down.

    >>> fit = sr.loess("dist ~ speed", sr.dataset("cars"))
    >>> round(fit.sigma(), 2), fit.predict({"speed": [10, 20]}).round(1).tolist()
    (15.3, [21.9, 56.4])
    """
    if not (span == "cv" if isinstance(span, str) else is_number(span) and span > 0):
        raise StatregError(f"span= must be a positive number or 'cv', not {span!r:.60}.")
    check_choice("degree", degree, (0, 1, 2))
    check_choice("robust", robust, (True, False))
    options = {"span": span, "degree": int(degree), "robust": bool(robust)}
    request = open_request(loess, formula, data, weights=weights, subset=subset, env=env, **options)
    rows = smoother_rows(request).in_memory()
    return LoessFit(request, rows, *_solve(request, rows))


class Metric(NamedTuple):
    """The centre and the unit of each predictor, on the sample's scale."""

    centres: Array
    units: Array

    def of(self, x: Array) -> Array:
        return x if len(x) == 1 else (x - self.centres) / self.units


def _metric(x: Array) -> Metric:
    """Several predictors are measured in their 10% trimmed standard deviations."""
    if len(x) == 1:
        return Metric(np.zeros(1), np.ones(1))
    trim = math.ceil(0.1 * x.shape[1])
    inner = np.sort(x, axis=1)[:, trim:-trim]
    units = np.where(inner[:, 0] < inner[:, -1], inner.std(axis=1, ddof=1), x.std(axis=1, ddof=1))
    return Metric(inner[:, inner.shape[1] // 2, None].copy(), units[:, None])


def _outlier_limit(sizes: Array) -> float:
    # If most rows are fitted exactly, rounding must not decide which of them are outliers.
    return max(6 * float(np.median(sizes)), 1e-12)


def _robustness(residuals: Array) -> Array:
    """Bisquare weights, which reach zero at six times the median absolute residual."""
    sizes = np.abs(residuals)
    scaled = sizes / _outlier_limit(sizes)
    return np.asarray(
        np.where(scaled > 0.999, _REJECTED, np.where(scaled > 0.001, (1 - scaled**2) ** 2, 1.0))
    )


def _pseudo_residuals(residuals: Array, weights: Array, robustness: Array) -> Array:
    """Residuals that give a plain fit the variance of the robust one (Cleveland and Grosse)."""
    sizes = np.abs(residuals) * np.sqrt(weights)
    slopes = (1 - 5 * (sizes / _outlier_limit(sizes)) ** 2) * np.sqrt(robustness)
    found: Array = robustness * residuals / slopes.mean()
    return found


def _smooth(
    rows: Points, span: float, degree: int, robust: bool, sigma: bool = True
) -> tuple[Smooth, Surface, Array | None]:
    surface, values = fit_surface(rows, span, degree)
    leverage = own_share = values[INFLUENCE] * rows.mass
    edf = float(leverage.sum())
    left = len(rows.y) - 2 * edf + float(values[SQUARES].sum())
    residuals = noise = rows.y - values[MEAN]
    robustness = None
    for _ in range(_REWEIGHTINGS if robust else 0):
        robustness = _robustness(residuals)
        mass = rows.mass * robustness
        # With this `weight`, SQUARES is the variance under the prior weights alone.
        surface, values = fit_surface(rows._replace(mass=mass, weight=robustness), span, degree)
        residuals, own_share = rows.y - values[MEAN], values[INFLUENCE] * mass
    if robustness is not None and sigma:
        pseudo = values[MEAN] + _pseudo_residuals(residuals, rows.mass, robustness)
        noise = pseudo - fit_surface(rows._replace(y=pseudo), span, degree)[1][MEAN]
    squares = float((noise * rows.mass) @ noise)
    smooth = Smooth(residuals, leverage, own_share, edf, left, squares)
    return smooth, surface, robustness


def _best_span(rows: Points, least: int, degree: int, robust: bool) -> float:
    """The span with the least leave-one-out error: squared, or absolute for a robust fit."""
    n = len(rows.y)
    scores: dict[int, float] = {}

    def best_of(counts: Any) -> int:
        for count in set(counts) - set(scores):
            smooth = _smooth(rows, count / n, degree, robust, sigma=False)[0]
            errors = deleted_residuals(smooth.residuals, smooth.own_share) * np.sqrt(rows.mass)
            score = float(np.abs(errors).sum() if robust else errors @ errors)
            scores[count] = max(score, 1e-22 * rows.mass.sum()) if score < math.inf else math.inf
        return min(scores, key=lambda count: (scores[count], -count))

    if n <= _EVERY_SPAN_ROWS:
        return best_of(range(least, n + 1)) / n
    count, ratio = n, 1.25 if n <= _MATRIX_ROWS else 1.6
    while count >= least:
        best = best_of([count])
        # Small spans are dear on large data, so stop once the error has long been rising.
        if n > _MATRIX_ROWS and best > 8 * count:
            break
        count = int(count / ratio)
    for _ in range(5 if n <= _MATRIX_ROWS else 2):
        ratio = math.sqrt(ratio)
        best = best_of([max(round(best / ratio), least), min(round(best * ratio), n)])
    return best / n


def _solve(request: Request, rows: Rows) -> tuple[Sample, Smooth, Surface, Array | None, Metric]:
    sample = sample_of(rows.in_memory(), "loess", 4)
    span, degree, robust = (request.options[name] for name in ("span", "degree", "robust"))
    metric = _metric(sample.rows.x)
    points = sample.rows._replace(x=metric.of(sample.rows.x))
    # The farthest neighbour has no weight, and one more is needed to leave a residual.
    terms = math.comb(len(points.x) + degree, degree)
    least = terms + 2
    cure = "Raise the span" + (" or lower the degree." if degree else ".")
    count = rows.n if span == "cv" else neighbour_count(span, rows.n)
    if count + (span != "cv" and span > 1) < least:
        if rows.n < least:
            raise FitError(
                f"{rows.n} rows are too few for degree {degree}, whose local fits have {terms} "
                f"coefficients and need {least} rows. Lower the degree."
            )
        raise FitError(
            f"span={span:g} is too small for degree {degree}: a neighbourhood holds {count} of the "
            f"{rows.n} rows, and needs {least}. {cure} The least span is "
            f"{min(least / rows.n * 1.005, 1):.3g}."
        )
    if span == "cv":
        span = _best_span(points, least, degree, robust)
    smooth, surface, robustness = _smooth(points, float(span), degree, robust)
    if not smooth.df_residual > 1e-6:
        raise FitError(
            f"span={span:g} is too small for degree {degree}: the fit passes through every point. "
            + cure
        )
    return sample, smooth, surface, robustness, metric


@dataclass(frozen=True, eq=False, repr=False)
class LoessFit(Smoother):
    """The result of `loess`."""

    title = "Local regression"

    surface: Surface
    robustness: Array | None
    metric: Metric

    def refit(self, rows: Rows) -> Self:
        return type(self)(self.request, rows, *_solve(self.request, rows))

    @property
    def span(self) -> float:
        """The span, as given or as chosen."""
        return self.surface.span

    @property
    def degree(self) -> int:
        """The degree of the local polynomials."""
        return self.surface.degree

    def _targets(self, block: Block) -> Array:
        scales = np.array(self.sample.x_scales)[:, None]
        # Powers of an absurd value would overflow, and spoil the rows that are fitted beside it.
        return np.clip(self.metric.of(np.array(predictors(block)) / scales), -1e30, 1e30)

    @functools.cached_property
    def _own_means(self) -> Array:
        return self.sample.unsorted(self.sample.rows.y - self.smooth.residuals)

    def mean(self, block: Block) -> Array:
        if block.frame is self.rows:
            return self.on_response_scale(self._own_means[block.rows], block)
        return self.on_response_scale(self.surface.at(self._targets(block))[MEAN], block)

    @functools.cached_property
    def band_df(self) -> float:
        """The degrees of freedom of the bands: tr(A)^2 / tr(A^2), where A = (I - S)(I - S)'."""
        if self.rows.n > _MATRIX_ROWS:
            return self.smooth.df_residual  # With so many, t quantiles cannot tell them apart.
        rows = self.sample.rows._replace(x=self.surface.x)
        left = np.eye(self.rows.n) - smoother_matrix(self.surface, rows)
        product = left @ left.T
        return float(product.trace() ** 2 / np.vdot(product, product))

    def mean_variance(self, block: Block) -> tuple[Array, Any]:
        values = self.surface.at(self._targets(block))
        variance = values[VARIANCE if self.robustness is None else SQUARES]
        return self.sample_dispersion * variance, self.band_df

    @functools.cached_property
    def _limits(self) -> Array:
        return self.ranges

    def predictable(self, block: Block) -> Array | None:
        if block.frame is self.rows:
            return None
        x = np.array(predictors(block))
        # An end that was computed afresh, as by a transform or a grid, may be off by rounding.
        low, high = self._limits.T[..., None]
        slack = 1e-12 * (high - low)
        inside: Array = ((x >= low - slack) & (x <= high + slack)).all(axis=0)
        return inside

    def unpredictable_reason(self) -> str:
        ranges = zip(self.predictors, self._limits.tolist(), strict=True)
        return "they lie outside the range of the data, " + ", ".join(
            f"{name} from {self._shown(name, low)} to {self._shown(name, high)}"
            for name, (low, high) in ranges
        )

    def _shown(self, name: str, value: float) -> str:
        """A value of a predictor as the data hold it: dates and durations are fitted as days."""
        frame = self.rows.in_memory()
        column = frame.table.column(name) if name in frame.table.names else None
        if not isinstance(column, Labelled):
            return f"{value:.12g}"
        place = int(np.nanargmin(np.abs(column.values - value)))
        return label(column.original[place])

    def settings(self) -> dict[str, float]:
        return {"span": self.span, "degree": self.degree}

    def setting_lines(self) -> list[Line]:
        chosen = ", by cross-validation" if self.request.options["span"] == "cv" else ""
        count = neighbour_count(self.span, self.rows.n)
        lines: list[Line] = [
            (f"Span: {self.span:.4g} (", count, f" rows){chosen}; degree: {self.degree}")
        ]
        if self.robustness is not None:
            rejected = int(np.count_nonzero(self.robustness <= _REJECTED))
            lines.append(("Robust: bisquare weights; ", rejected, " row(s) rejected as outliers"))
        return lines

    def notes(self) -> list[Line]:
        notes = super().notes()
        if self.surface.interpolant is not None:
            notes.append("Interpolated between local fits, to a small part of a standard error.")
        return notes

    def row_results(self) -> dict[str, Any]:
        results, robustness = super().row_results(), self.robustness
        if robustness is not None:
            weights = self.sample.unsorted(np.where(robustness > _REJECTED, robustness, 0.0))
            results["robust_weight"] = self.rows.per_row(lambda block: weights[block.rows])
        return results
