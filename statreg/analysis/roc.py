"""The receiver operating characteristic of one class against the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from statreg.analysis.confusion import incomplete_lines
from statreg.errors import DataError
from statreg.inference.estimates import bounds
from statreg.numerics.arrays import EPSILON, Array
from statreg.report.document import Figure, Line, Section, Text
from statreg.report.report import Reported


@dataclass(frozen=True, eq=False, repr=False)
class RocCurve(Reported):
    """Sensitivity and specificity when `positive` is predicted above each threshold.

    The thresholds fall from infinity, and lie midway between the probabilities that occur.

    >>> found = sr.multinom("am ~ wt", sr.dataset("mtcars")).roc()
    >>> round(found.auc, 3), list(found.curve)
    (0.933, ['threshold', 'sensitivity', 'specificity'])
    """

    positive: str
    thresholds: Array
    sensitivity: Array
    specificity: Array
    auc: float
    std_error: float
    apparent: bool
    incomplete: int = 0

    @property
    def curve(self) -> pd.DataFrame:
        """A row for each threshold."""
        columns = {"sensitivity": self.sensitivity, "specificity": self.specificity}
        return pd.DataFrame({"threshold": self.thresholds, **columns})

    @property
    def best(self) -> "pd.Series[float]":
        """The row of `curve` with the largest sum of sensitivity and specificity (Youden's)."""
        return self.curve.iloc[int(np.argmax(self.sensitivity + self.specificity))]

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """DeLong's confidence interval for the area."""
        low, high = bounds(self.auc, self.std_error, math.inf, level).clip(0, 1).tolist()
        return low, high

    def document(self) -> tuple[str, Sequence[Section]]:
        area, low, high = (Figure(one, "share") for one in (self.auc, *self.interval()))
        threshold, sensitivity, specificity = (Figure(one, "share") for one in self.best)
        name = "Apparent area (on the rows fitted): " if self.apparent else "Area: "
        lines: list[Line] = [
            (name, area, ", 95% interval ", low, " to ", high),
            ("Youden's threshold: ", threshold, ", with sensitivity ", sensitivity,
             " and specificity ", specificity),
            *incomplete_lines(self.incomplete),
        ]  # fmt: skip
        return f"ROC curve for the class {self.positive}", [Text("", lines)]


def trace_roc(
    positive: str, shares: Array, inside: Array, outside: Array, apparent: bool, incomplete: int = 0
) -> RocCurve:
    """The curve from each row's probability, and its frequencies inside and outside the class."""
    cases, controls = float(inside.sum()), float(outside.sum())
    if not (cases and controls):
        raise DataError(f"A ROC curve needs rows both inside and outside the class {positive!r}.")
    order = np.argsort(-shares)
    shares = shares[order]
    # Equal rows can differ in the last bits of their probabilities, and must still tie.
    rounding = 1e-12 * shares * (1 - shares) + 2 * EPSILON * shares
    starts = np.flatnonzero(np.append(True, shares[:-1] - shares[1:] > rounding[:-1]))
    hits = np.add.reduceat(inside[order], starts) / cases
    alarms = np.add.reduceat(outside[order], starts) / controls
    sensitivity, fallout = (np.append(0.0, one.cumsum()) for one in (hits, alarms))
    sensitivity, specificity = sensitivity / sensitivity[-1], 1 - fallout / fallout[-1]
    above, below = sensitivity[1:] - hits / 2, specificity[1:] + alarms / 2
    area = min(float(alarms @ above), 1.0)
    variance = math.nan
    if min(cases, controls) > 1:
        variance = hits @ (below - area) ** 2 / (cases - 1)
        variance += alarms @ (above - area) ** 2 / (controls - 1)
    middles = (shares[starts[1:] - 1] + shares[starts[1:]]) / 2
    thresholds = np.concatenate([[np.inf], middles, [-np.inf]])
    return RocCurve(
        positive, thresholds, sensitivity, specificity, area, variance**0.5, apparent, incomplete
    )
