"""The verbs of a model for classes: confusion matrix, ROC curve, odds ratios and separation."""

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from statreg.analysis.confusion import ConfusionMatrix, tally
from statreg.analysis.overlap import Overlap
from statreg.analysis.roc import RocCurve, trace_roc
from statreg.errors import DataError, StatregError, check_share, public, shown, suggestion
from statreg.fit.options import check_new_weights
from statreg.fit.wald import Wald
from statreg.formula.parser import parse
from statreg.formula.tree import names_in
from statreg.formula.values import label
from statreg.frame.design import INTERCEPT, Design
from statreg.frame.rows import Block, Rows
from statreg.frame.table import as_table
from statreg.numerics.arrays import Array
from statreg.numerics.triangle import add_each


class Classifier(Wald):
    """A fit that gives each row a probability for each class."""

    @property
    @abc.abstractmethod
    def class_names(self) -> tuple[str, ...]:
        """The classes. Of two, the second is the positive one."""

    @abc.abstractmethod
    def class_counts(self, block: Block) -> Array:
        """How often each class (a row) was seen in each of the block's rows, weights included."""

    @abc.abstractmethod
    def class_probabilities(self, block: Block) -> Array:
        """A row for each class; NaN for the block's rows that the fit cannot speak for."""

    def check_classifies(self, verb: str) -> None:
        """Raise if the verb does not suit this fit, as none suits a Poisson model."""

    @property
    @abc.abstractmethod
    def overlap(self) -> Overlap:
        """Whether the classes overlap in the columns that were fitted."""

    def _rows_to_score(self, new: Any, weights: Any) -> Rows:
        check_new_weights(new, weights)
        if new is None:
            return self.rows
        own = self.request.options.get("weights")
        if weights is None and isinstance(own, str):
            new = as_table(new)
            for name in names_in(parse(own)):
                if name in self.request.table and name not in new:
                    raise DataError(
                        f"The fit is weighted by {own}, but the new data have no column {name!r}. "
                        "Add it, or pass weights=1 to count each row once."
                    )
            weights = own
        elif weights is None and own is not None:
            self.warn_of_unit_weights()
        return self.rows.read(new, response=True, weights=weights)

    def _scored(self, block: Block) -> tuple[Array, Array]:
        """The counts and the probabilities of the rows that have a prediction."""
        counts, shares = self.class_counts(block), self.class_probabilities(block)
        known = ~np.isnan(shares[0])
        return (counts, shares) if known.all() else (counts[:, known], shares[:, known])

    @public
    def confusion_matrix(
        self, new: Any = None, *, threshold: float | None = None, weights: Any = None
    ) -> ConfusionMatrix:
        """Observed against predicted classes, on the training rows or on `new` ones.

        Of two classes, the second is predicted where its probability exceeds `threshold`.
        `weights` are the new rows' frequencies; by default, the fit's expression for its own.
        """
        self.check_classifies("confusion_matrix")
        classes = self.class_names
        check_threshold(threshold, classes)
        rows = self._rows_to_score(new, weights)

        def sums(block: Block) -> tuple[Any, ...]:
            counts, shares = self._scored(block)
            chosen = choose(shares, threshold)
            return tally(counts, chosen), len(chosen)

        tallies, scored = rows.reduce(sums, add_each)
        if not tallies.any():
            raise DataError("No row of the new data has a class, a weight and every predictor.")
        lost = 0 if new is None else sum(rows.dropped) + rows.n - scored
        return ConfusionMatrix(classes, tallies, new is None, lost, threshold)

    @public
    def roc(self, new: Any = None, *, positive: Any = None, weights: Any = None) -> RocCurve:
        """The ROC curve of the class `positive` against the rest; of two, by default the second."""
        self.check_classifies("roc")
        classes = self.class_names
        if positive is None and len(classes) > 2:
            raise StatregError(
                f"There are {len(classes)} classes: name one to set against the rest, "
                f"as in positive={classes[-1]!r}."
            )
        place = 1 if positive is None else class_place("positive", positive, classes)
        rows = self._rows_to_score(new, weights)

        def columns(block: Block) -> list[Array]:
            counts, shares = self._scored(block)
            outside = np.delete(counts, place, axis=0).sum(axis=0)
            return [np.array([shares[place], counts[place], outside])]

        shares, inside, outside = np.hstack(rows.reduce(columns))
        lost = 0 if new is None else sum(rows.dropped) + rows.n - len(shares)
        return trace_roc(classes[place], shares, inside, outside, new is None, lost)

    @public
    def odds_ratios(
        self, level: float = 0.95, *, method: str | None = None, vcov: Any = None
    ) -> pd.DataFrame:
        """The exponentials of the coefficients and of `confint`'s limits."""
        self.check_classifies("odds_ratios")
        estimates = self.estimates
        logs = np.column_stack([estimates.values, self.intervals(level, method, vcov)])
        return pd.DataFrame(np.exp(logs), list(estimates.names), ["odds_ratio", "lwr", "upr"])

    @public
    def separation(self) -> Overlap:
        """Whether the classes overlap or are separated, and which classes and terms do it."""
        self.check_classifies("separation")
        return self.overlap


def column_terms(design: Design) -> list[str]:
    """The term that each column belongs to."""
    spans = zip(design.terms.labels, design.columns, strict=True)
    return [INTERCEPT] * design.terms.intercept + [term for term, span in spans for _ in span]


def terms_of(design: Design, names: Sequence[str]) -> list[str]:
    """The term of each name. One that is not the design's, such as a component, is its own."""
    known = dict(zip(design.names, column_terms(design), strict=True))
    return [known.get(name, name) for name in names]


def class_place(keyword: str, given: Any, classes: Sequence[str]) -> int:
    """Where a class stands, given its name or its value in the data."""
    name = label(given)
    if name not in classes:
        raise StatregError(
            f"{keyword}= must be one of the classes {shown(classes)}, not {given!r:.60}."
            + suggestion(name, classes)
        )
    return classes.index(name)


def check_threshold(threshold: float | None, classes: Sequence[str]) -> None:
    """Raise unless the threshold is absent, or a probability that divides two classes."""
    if threshold is not None:
        check_share("threshold", threshold)
        if len(classes) != 2:
            raise StatregError(f"threshold= is for two classes, and there are {len(classes)}.")


def choose(shares: Array, threshold: float | None) -> Array:
    """The code of each row's predicted class. In a tie, up to rounding, the first."""
    if threshold is not None:
        return np.asarray(shares[1] > threshold * (1 + 1e-12), dtype=np.intp)
    return np.asarray((shares >= shares.max(axis=0) * (1 - 2e-12)).argmax(axis=0))
