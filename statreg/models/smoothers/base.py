"""The verbs that follow from a smoother matrix."""

import abc
import functools
import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statreg.errors import public
from statreg.fit.likelihood import Likelihood, Maximum, log_sum, normal_loglik
from statreg.fit.regression import SHOWN_FIGURES, Regression, explained_figures
from statreg.fit.sections import measures_section, notes_section, residual_section
from statreg.frame.rows import Block
from statreg.models.base import Model
from statreg.models.smoothers.sample import Sample, predictor_names
from statreg.numerics.arrays import FULL_LEVERAGE, Array, five_numbers, greatest
from statreg.report.document import Line, Section
from statreg.report.report import Report


def is_number(value: object) -> bool:
    """Whether an option is a finite real number."""
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


class Smooth(NamedTuple):
    """A smoother's results on its sample, in the sample's order and on its scale.

    `own_share` is the weight of each response in its own fitted value: the leverage, except in a
    robust fit. `squares` over `df_residual` estimates sigma^2.
    """

    residuals: Array
    leverage: Array
    own_share: Array
    edf: float
    df_residual: float
    squares: float


def deleted_residuals(residuals: Array, own_share: Array) -> Array:
    """What each residual would be without its row; NaN for a row that is fitted by itself."""
    left: Array = 1 - own_share
    if greatest(own_share) > FULL_LEVERAGE:
        left[own_share > FULL_LEVERAGE] = np.nan
    return np.divide(residuals, left, out=left)


@dataclass(frozen=True, eq=False, repr=False)
class Smoother(Regression, Likelihood, Model):
    """A fit whose values are weighted means of the responses."""

    sample: Sample
    smooth: Smooth

    @abc.abstractmethod
    def setting_lines(self) -> list[Line]:
        """How much was smoothed, and how that was chosen."""

    @abc.abstractmethod
    def settings(self) -> dict[str, float]:
        """The same for `glance`."""

    def notes(self) -> list[Line]:
        if not self.smooth.df_residual:
            return ["The curve passes through every point, so sigma cannot be estimated."]
        if greatest(self.smooth.own_share) <= FULL_LEVERAGE:
            return []
        block = self.rows.in_memory().block()
        alone = np.sort(self.sample.order[self.smooth.own_share > FULL_LEVERAGE])
        return [
            f"Fitted exactly whatever the response (leverage 1): {len(alone)} row(s), the first "
            f"being row {block.row_name(int(alone[0]))}. PRESS is therefore undefined."
        ]

    @property
    def predictors(self) -> list[str]:
        """The predictors, as the formula writes them."""
        return predictor_names(self.rows)

    @property
    def ranges(self) -> Array:
        """The least and the greatest value of each predictor, a row for each."""
        x = self.sample.rows.x
        ends: Array = np.array([x.min(axis=1), x.max(axis=1)]) * self.sample.x_scales
        return ends.T

    @property
    def edf(self) -> float:
        """The equivalent degrees of freedom: the trace of the smoother matrix."""
        return self.smooth.edf

    def on_response_scale(self, values: Array, block: Block) -> Array:
        mean = values * self.sample.y_scale + self.sample.level
        return np.asarray(mean if block.offset is None else mean + block.offset)

    def _squares(self, values: Array) -> float:
        weighted = values * self.sample.rows.mass if self.rows.weighted else values
        return float(weighted.dot(values)) * self.sample.squares_scale

    @functools.cached_property
    def _rss(self) -> float:
        return self._squares(self.smooth.residuals)

    @property
    def dispersion(self) -> float:
        squares, df = self.smooth.squares, self.smooth.df_residual
        return squares * self.sample.squares_scale / df if df else math.nan

    @property
    def sample_dispersion(self) -> float:
        """The variance of a response whose mass in the sample is 1."""
        return self.dispersion / self.sample.weight_scale

    def noise_variance(self, block: Block) -> Any:
        return self.dispersion

    @functools.cached_property
    def likelihood(self) -> Maximum:
        logs = log_sum(self.sample.rows.mass if self.rows.weighted else None)
        logs += self.rows.n * math.log(self.sample.weight_scale)
        rss = self._rss if self.smooth.df_residual else 0.0
        return Maximum(normal_loglik(rss, self.rows.n, logs), self.edf + 1)

    @public
    def sigma(self) -> float:
        """The residual standard error."""
        return math.sqrt(self.dispersion)

    @public
    def deviance(self) -> float:
        """The weighted residual sum of squares."""
        return self._rss

    @public
    def df_residual(self) -> float:
        """The divisor of the residual sum of squares in sigma^2."""
        return self.smooth.df_residual

    @public
    def hatvalues(self) -> "pd.Series[float]":
        """Each row's leverage: the diagonal of the smoother matrix."""
        leverage = self.sample.unsorted(self.smooth.leverage)
        found: pd.Series[float] = self.rows.per_row(lambda block: leverage[block.rows], "hatvalues")
        return found

    @public
    def press(self) -> float:
        """The sum of squared leave-one-out residuals. NaN if a row has leverage 1."""
        return self._press

    @functools.cached_property
    def _press(self) -> float:
        return self._squares(deleted_residuals(self.smooth.residuals, self.smooth.own_share))

    def figures(self) -> dict[str, Any]:
        _, y, weights, _ = self.sample.rows
        total = self._squares(y - y.dot(weights) / self.sample.total)
        left, df = self._rss / total if total else math.nan, self.smooth.df_residual
        return {
            **explained_figures(left, len(y) - 1, df),
            "sigma": math.sqrt(self.dispersion),
            "edf": self.edf,
            **self.settings(),
            **self.likelihood_figures(),
            "press": self._press,
            "deviance": self._rss,
            "df_residual": df,
            "nobs": self.rows.n,
        }

    def row_results(self) -> dict[str, Any]:
        return super().row_results() | {"hat": self.hatvalues()}

    def _freedom_line(self) -> Line:
        return (
            "Equivalent degrees of freedom: ",
            self.edf,
            "; residual: ",
            self.smooth.df_residual,
        )

    def brief(self) -> Sequence[Section]:
        sigma = ("Residual standard error: ", math.sqrt(self.dispersion))
        return [self.rows_section(*self.setting_lines(), self._freedom_line(), sigma)]

    @public
    def summary(self) -> Report:
        """The full report."""
        figures, residuals = self.figures(), self.smooth.residuals
        if self.rows.weighted:
            residuals = residuals * np.sqrt(self.sample.rows.mass * self.sample.weight_scale)
        sections: list[Section] = [
            self.rows_section(*self.setting_lines()),
            residual_section(
                [one * self.sample.y_scale for one in five_numbers(residuals)],
                "Weighted residuals" if self.rows.weighted else "Residuals",
            ),
            measures_section(figures, SHOWN_FIGURES, [self._freedom_line()]),
            *notes_section(self.notes()),
        ]
        return Report(self.heading, sections, figures)
