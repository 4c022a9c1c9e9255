"""The verbs of a model for a numeric response: fitted values, residuals, predictions and bands."""

import abc
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import StatregError, check_choice, check_share, public, warn
from statreg.fit.base import Fit
from statreg.frame.rows import Block, Rows
from statreg.inference.estimates import bounds
from statreg.numerics.arrays import Array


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

    def predictable(self, block: Block) -> Array | None:
        """Which new rows the fit can speak for; None if all. The others get NaN."""
        return None

    def unpredictable_reason(self) -> str:
        return "the aliased coefficients leave them undetermined"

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

    def rows_of(self, new: Any, weights: Any = None) -> Rows:
        """The rows to predict: those of `new`, or else the fit's own."""
        if new is None:
            if weights is not None:
                raise StatregError("weights= goes with new data; the fit's rows have their own.")
            return self.rows.with_weightless()
        rows = self.rows.read(new, weights=weights)

        def lost(block: Block) -> int:
            known = self.predictable(block)
            return 0 if known is None else block.n - int(known.sum())

        count = rows.reduce(lost)
        if count:
            warn(f"{count} prediction(s) are NaN: {self.unpredictable_reason()}.")
        return rows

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
        found, known = np.array(columns), self.predictable(block)
        return (found if known is None else np.where(known, found, np.nan)).T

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
            warn("The fit is weighted, but the new rows are taken to have weight 1. Pass weights=.")
        rows = self.rows_of(new, weights)
        if len(names) == 1:
            return rows.per_row(lambda block: self.band(block, None, level, False)[:, 0], "fit")
        return rows.per_row(lambda block: self.band(block, interval, level, se_fit), names)

    def row_results(self) -> dict[str, Any]:
        return {"fitted": self.fitted(), "resid": self.residuals()}


def band_headings(interval: str | None, level: float, se_fit: bool) -> list[str]:
    """Check a prediction's options, and name its columns."""
    check_choice("interval", interval, (None, "confidence", "prediction"))
    check_share("level", level)
    return ["fit", *(["lwr", "upr"] if interval else []), *(["se_fit"] if se_fit else [])]
