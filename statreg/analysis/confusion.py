"""How predicted classes compare with the observed ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statreg.numerics.arrays import Array
from statreg.report.document import Column, Figure, Section, Table
from statreg.report.report import Reported


@dataclass(frozen=True, eq=False, repr=False)
class ConfusionMatrix(Reported):
    """Counts of observed classes (rows) against predicted ones (columns)."""

    classes: tuple[Any, ...]
    tallies: Array
    apparent: bool

    @property
    def counts(self) -> pd.DataFrame:
        whole = bool((self.tallies % 1 == 0).all())
        return pd.DataFrame(
            self.tallies.astype(int if whole else float),
            pd.Index(self.classes, name="observed"),
            pd.Index(self.classes, name="predicted"),
        )

    @property
    def rates(self) -> pd.DataFrame:
        """The counts as shares of their rows."""
        return self.counts.div(self.tallies.sum(axis=1), axis=0)

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.tallies) / self.tallies.sum())

    @property
    def error_rate(self) -> float:
        return 1 - self.accuracy

    def section(self) -> Table:
        names = [str(one) for one in self.classes]
        columns = [
            Column(name, one, "count") for name, one in zip(names, self.tallies.T, strict=True)
        ]
        rate = "Apparent error rate (on the rows fitted): " if self.apparent else "Error rate: "
        footer = [(rate, Figure(self.error_rate, "share"))]
        return Table(
            "Confusion matrix (rows observed, columns predicted)", names, columns, footer=footer
        )

    def document(self) -> tuple[str, Sequence[Section]]:
        return "", [self.section()]


def tally(observed: Array, predicted: Array, weights: Array | None, count: int) -> Array:
    """The table of two arrays of class codes."""
    cells = np.bincount(observed * count + predicted, weights, count * count)
    return cells.reshape(count, count)
