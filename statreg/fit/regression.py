"""The verbs of a model for a numeric response: fitted values, residuals, predictions and bands."""

import abc
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import StatregError, check_choice, check_share, public
from statreg.fit.base import Fit
from statreg.frame.rows import Block, Rows
from statreg.inference.estimates import bounds
from statreg.numerics.arrays import Array

SHOWN_FIGURES = ("r_squared", "adj_r_squared", "sigma", "loglik", "aic", "bic", "press")


class Regression(Fit):
    """A fit with a `mean` for any block of rows."""

    @abc.abstractmethod
    def mean(self, block: Block) -> Array:
        """The fitted value of each row."""

    @abc.abstractmethod
    def mean_variance(self, block: Block) -> tuple[Array, Any]:
        """The sampling variance of each fitted value, and the degrees of freedom for its band."""

    def observed(self, block: Block) -> tuple[Array, Array | None]:
        """The response on the scale of `mean`, and its weights."""
        return block.y, block.weights

    def noise_variance(self, block: Block) -> Any:
        """The variance of a new response about its mean, at unit weight."""
        raise StatregError(
            f"A {self.kind} fit has no prediction interval. Use interval='confidence'."
        )

    def residual(self, block: Block, kind: str) -> Array:
        """Residuals of a kind that `residuals` accepts."""
        check_choice("type", kind, ("response", "working", "pearson", "deviance"))
        raw: Array = block.y - self.mean(block)
        if kind in ("pearson", "deviance") and block.weights is not None:
            raw *= np.sqrt(block.weights)
        return raw

    @public
    def fitted(self) -> "pd.Series[float]":
        """The fitted values, under the data's labels."""
        found: pd.Series[float] = self.rows.with_weightless().per_row(self.mean, "fitted")
        return found

    @public
    def residuals(self, type: str = "response") -> "pd.Series[float]":
        """The response less the fitted value; "pearson" ones carry the root of the weight."""
        found: pd.Series[float] = self.rows.with_weightless().per_row(
            lambda block: self.residual(block, type), "residuals"
        )
        return found

    def band(self, block: Block, interval: str | None, level: float, se_fit: bool) -> Array:
        """Columns of the fitted value, then any limits, then any standard error."""
        mean = self.mean(block)
        columns = [mean]
        if interval or se_fit:
            variance, df = self.mean_variance(block)
            noise = self.noise_variance(block) if interval == "prediction" else 0.0
            if interval == "prediction" and block.weights is not None:
                noise = noise / block.weights
            columns += [*bounds(mean, np.sqrt(variance + noise), df, level).T] if interval else []
            columns += [np.sqrt(variance)] if se_fit else []
        return self.where_predictable(block, np.array(columns)).T

    @public
    def predict(
        self,
        new: Any = None,
        *,
        interval: str | None = None,
        level: float = 0.95,
        se_fit: bool = False,
        weights: Any = None,
    ) -> Any:
        """A prediction for each row of `new`, in order; NaN where an input is missing.

        With `interval` "confidence" or "prediction", a frame of `fit, lwr, upr`. `weights` are
        those of the new rows, for a prediction interval.
        """
        names = band_headings(interval, level, se_fit)
        if weights is not None and interval != "prediction":
            raise StatregError("weights= matters only with interval='prediction'.")
        if interval == "prediction" and self.rows.weighted and new is not None and weights is None:
            self.warn_of_unit_weights()
        band = functools.partial(self.band, interval=interval, level=level, se_fit=se_fit)
        return band_results(self.rows_of(new, weights), band, names)

    def row_results(self) -> dict[str, Any]:
        return {"fitted": self.fitted(), "resid": self.residuals()}


def band_headings(interval: str | None, level: float, se_fit: bool) -> list[str]:
    """Check a prediction's options, and name its columns."""
    check_choice("interval", interval, (None, "confidence", "prediction"))
    check_share("level", level)
    return ["fit", *(["lwr", "upr"] if interval else []), *(["se_fit"] if se_fit else [])]


def explained_figures(left: float, total_df: float, df: float) -> dict[str, float]:
    """R-squared and its adjusted form, from the share of a total that the fit leaves."""
    return {"r_squared": 1 - left, "adj_r_squared": 1 - left * total_df / df if df else math.nan}


def band_results(rows: Rows, band: Callable[[Block], Array], names: Sequence[str]) -> Any:
    """A band's columns under their `names`; a Series if there is only the fitted value."""
    if len(names) == 1:
        return rows.per_row(lambda block: band(block)[:, 0], names[0])
    return rows.per_row(band, names)
