"""A multinomial model's results by row: classes, probabilities, intervals and residuals."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from statreg.analysis.classifier import Classifier, check_threshold, choose
from statreg.errors import StatregError, check_choice, public
from statreg.fit.regression import band_headings
from statreg.frame.rows import Block, Rows
from statreg.inference.estimates import Estimates, bounds, estimates_of
from statreg.models.multinom.estimation import Estimate, Problem
from statreg.models.multinom.likelihood import probabilities, with_reference
from statreg.models.multinom.response import class_values
from statreg.numerics.arrays import Array
from statreg.numerics.joint_roots import JointRoots


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(Classifier):
    """A solved multinomial `problem`."""

    problem: Problem
    estimate: Estimate

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes, in the order of the response's levels."""
        return self.problem.classes

    @property
    def reference(self) -> str:
        """The class that the others are set against."""
        return self.classes[self.problem.reference]

    @functools.cached_property
    def others(self) -> tuple[str, ...]:
        return tuple(one for one in self.classes if one != self.reference)

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.classes

    def class_counts(self, block: Block) -> Array:
        seen: Array = np.eye(len(self.classes)).take(block.y, axis=1)
        return seen if block.weights is None else seen * block.weights

    def class_probabilities(self, block: Block) -> Array:
        return probabilities(self.scores(block), self.problem.reference)[0]

    @functools.cached_property
    def _aliasing(self) -> Estimates | None:
        form = self.estimate.form
        if form.basis.rank == len(form.columns.names):
            return None
        return estimates_of(form.basis, form.columns.names, 1.0, math.inf)

    def scores(self, block: Block) -> Array:
        """The log odds against the reference; NaN in new rows that aliasing leaves open."""
        return self.where_predictable(block, self.estimate.form.scores(block, self.estimate.coef))

    def predictable(self, block: Block) -> Array | None:
        if self._aliasing is None or not block.frame.padded:
            return None
        return self._aliasing.estimable(self.estimate.form.columns.matrix(block))

    @functools.cached_property
    def _roots(self) -> JointRoots:
        form = self.estimate.form
        return JointRoots(form.roots(self.estimate.root), form.columns.indicators)

    def _band(self, block: Block, link: bool, level: float) -> dict[str, Array]:
        """Each class's log odds or probability, with limits from the normal law of the log odds."""
        form, coef = self.estimate[:2]
        scores = self.scores(block)
        moves = form.moves(block, coef, self._roots(form.columns.matrix(block)))
        if not link:
            every = with_reference(scores, self.problem.reference)
            moves = np.insert(moves, self.problem.reference, 0.0, axis=0)
            scores, against_rest = np.empty_like(every), np.empty_like(moves)
            for place in range(len(every)):
                rest = every.copy()
                rest[place] = -np.inf
                total = special.logsumexp(rest, axis=0)
                scores[place] = every[place] - total
                against_rest[place] = moves[place]
                against_rest[place] -= np.einsum("kn,kmn->mn", np.exp(rest - total), moves)
            moves = against_rest
        errors = np.sqrt(np.einsum("kmn,kmn->kn", moves, moves)) + 0 * scores
        lower, upper = bounds(scores, errors, math.inf, level).T
        band = {"fit": scores, "lwr": lower, "upr": upper}
        if link:
            return band | {"se_fit": errors}
        band = {name: special.expit(one) for name, one in band.items()}
        return band | {"se_fit": errors * band["fit"] * special.expit(-scores)}

    @functools.cached_property
    def _values(self) -> tuple[list[Any], Any]:
        return class_values(self.request, self.classes)

    def _predicted_classes(self, rows: Rows, threshold: float | None) -> Any:
        def codes(block: Block) -> Array:
            shares = self.class_probabilities(block)
            return np.where(np.isnan(shares[0]), -1, choose(shares, threshold))

        values, dtype = self._values
        found = rows.per_row(codes, "class", values)
        return (
            found
            if dtype is None
            else found.cat.set_categories(dtype.categories, ordered=dtype.ordered)
        )

    @public
    def predict(
        self,
        new: Any = None,
        *,
        type: str | None = None,
        interval: str | None = None,
        level: float = 0.95,
        se_fit: bool = False,
        threshold: float | None = None,
    ) -> Any:
        """Each row's "class", the "probs" of all classes, or as "link" the log odds of each.

        With `interval="confidence"` or `se_fit`, the type is by default "probs", and the columns
        have two levels: `fit`, `lwr`, `upr` or `se_fit`, then the class. Of two classes, the second
        is predicted where its probability exceeds `threshold`.
        """
        check_choice("type", type, (None, "class", "probs", "link"))
        check_choice("interval", interval, (None, "confidence"))
        parts = band_headings(interval, level, se_fit)
        kind = type or ("class" if len(parts) == 1 else "probs")
        check_threshold(threshold, self.classes)
        if kind == "class" and len(parts) > 1:
            raise StatregError("A class has no interval or standard error. Use type='probs'.")
        if kind != "class" and threshold is not None:
            raise StatregError("threshold= matters only with type='class'.")
        rows, link = self.rows_of(new), kind == "link"
        if kind == "class":
            return self._predicted_classes(rows, threshold)
        names = self.others if link else self.classes
        if len(parts) == 1:
            values = self.scores if link else self.class_probabilities
            return rows.per_row(lambda block: values(block).T, names)

        def columns(block: Block) -> Array:
            band = self._band(block, link, level)
            return np.vstack([band[part] for part in parts]).T

        headings: list[Any] = [(part, name) for part in parts for name in names]
        return rows.per_row(columns, headings)

    @public
    def fitted(self) -> Any:
        """Each row's probability of each class."""
        return self.predict(type="probs")

    @public
    def residuals(self) -> Any:
        """The class indicators less the probabilities."""
        seen = np.eye(len(self.classes))
        return self.rows.with_weightless().per_row(
            lambda block: seen[block.y] - self.class_probabilities(block).T, self.classes
        )

    @public
    def model_matrix(self) -> Any:
        """The columns that the coefficients multiply, components and products included."""
        columns = self.estimate.form.columns
        rows = self.rows.with_weightless()
        return rows.per_row(lambda block: columns.as_written(block).T, columns.names)

    def row_results(self) -> dict[str, Any]:
        shares = {f"prob_{name}": column for name, column in self.fitted().items()}
        return {"predicted": self.predict(), **shares}
