"""How predicted classes compare with the observed ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statreg.numerics.arrays import Array
from statreg.report.document import Column, Figure, Line, Section, Table
from statreg.report.report import Reported


@dataclass(frozen=True, eq=False, repr=False)
class ConfusionMatrix(Reported):
    """Counts of observed classes (rows) against predicted ones (columns).

    It is `apparent` if the rows are those fitted. `incomplete` rows could not be scored.

    >>> table = sr.multinom("Species ~ .", sr.dataset("iris")).confusion_matrix()
    >>> table.sensitivity.tolist(), round(table.kappa, 2)
    ([1.0, 0.96, 0.98], 0.97)
    """

    classes: tuple[Any, ...]
    tallies: Array
    apparent: bool
    incomplete: int = 0
    threshold: float | None = None

    def _labelled(self, cells: Array) -> pd.DataFrame:
        observed = pd.Index(self.classes, name="observed")
        return pd.DataFrame(cells, observed, observed.rename("predicted"))

    @property
    def counts(self) -> pd.DataFrame:
        """The number of rows, or their total weight, in each cell."""
        return self._labelled(self.tallies.astype(float if (self.tallies % 1).any() else int))

    @property
    def rates(self) -> pd.DataFrame:
        """The counts as shares of their rows."""
        return self._labelled(_share(self.tallies, self.tallies.sum(axis=1, keepdims=True)))

    @property
    def accuracy(self) -> float:
        """The share classified rightly."""
        return float(self.tallies.trace() / self.tallies.sum())

    @property
    def error_rate(self) -> float:
        """The share classified wrongly."""
        return float((self.tallies.sum() - self.tallies.trace()) / self.tallies.sum())

    @property
    def kappa(self) -> float:
        """Cohen's kappa: the share of the errors expected by chance that are avoided."""
        shares = self.tallies / self.tallies.sum()
        return float(1 - _share(self.error_rate, 1 - shares.sum(axis=0) @ shares.sum(axis=1)))

    @property
    def by_class(self) -> pd.DataFrame:
        """Each class against all the others. A share of no rows is NaN."""
        right, total = self.tallies.diagonal(), self.tallies.sum()
        observed, predicted = self.tallies.sum(axis=1), self.tallies.sum(axis=0)
        measures = {
            "sensitivity": _share(right, observed),
            "specificity": 1 - _share(predicted - right, total - observed),
            "precision": _share(right, predicted),
            "f1": _share(2 * right, observed + predicted),
            "prevalence": observed / total,
        }
        return pd.DataFrame(measures, pd.Index(self.classes, name="class"))

    @property
    def sensitivity(self) -> "pd.Series[float]":
        """The share of each class that is predicted to be in it."""
        return self.by_class["sensitivity"]

    @property
    def specificity(self) -> "pd.Series[float]":
        """The share of the rows outside each class that are predicted to be outside it."""
        return self.by_class["specificity"]

    @property
    def precision(self) -> "pd.Series[float]":
        """The share of the predictions of each class that are right."""
        return self.by_class["precision"]

    def section(self) -> Table:
        names = [str(one) for one in self.classes]
        columns = [
            Column(name, one, "count") for name, one in zip(names, self.tallies.T, strict=True)
        ]
        rate = "Apparent error rate (on the rows fitted): " if self.apparent else "Error rate: "
        footer: list[Line] = [(rate, Figure(self.error_rate, "share"))]
        if self.threshold is not None:
            footer.append((f"{names[1]} is predicted above a probability of ", self.threshold))
        footer += incomplete_lines(self.incomplete)
        return Table(
            "Confusion matrix (rows observed, columns predicted)", names, columns, footer=footer
        )

    def document(self) -> tuple[str, Sequence[Section]]:
        names = [str(one) for one in self.classes]
        rates = [Column(str(name), one.to_numpy(), "share") for name, one in self.rates.items()]
        measures = [
            Column(str(name).title(), one.to_numpy(), "share")
            for name, one in self.by_class.items()
        ]
        overall = (
            "Accuracy: ", Figure(self.accuracy, "share"), ", kappa: ", Figure(self.kappa, "share"),
        )  # fmt: skip
        return "", [
            self.section(),
            Table("Row rates", names, rates),
            Table("By class", names, measures, footer=[overall]),
        ]


def _share(part: Any, whole: Any) -> Any:
    return part / np.where(whole > 0, whole, np.nan)


def incomplete_lines(count: int) -> list[Line]:
    """The report's line on new rows that were left out."""
    return [("Left out: ", count, " row(s) with no prediction or no class")] if count else []


def tally(counts: Array, predicted: Array) -> Array:
    """Observed against predicted classes, from a row of counts for each class."""
    return np.array([np.bincount(predicted, one, len(counts)) for one in counts])
