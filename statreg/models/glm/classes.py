"""A binomial glm as a classifier."""

import functools

import numpy as np

from statreg.analysis.classifier import Classifier, column_terms
from statreg.analysis.empty_cells import by_empty_cells
from statreg.analysis.overlap import Overlap, diagnose
from statreg.errors import StatregError
from statreg.frame.rows import Block
from statreg.models.glm.response import class_names, observed, takes_trials
from statreg.models.glm.surface import Surface
from statreg.numerics.arrays import Array


class Classes(Surface, Classifier):
    """The hooks of the verbs on classes, which the other families refuse."""

    @functools.cached_property
    def class_names(self) -> tuple[str, ...]:
        return class_names(self.request, self.rows)

    def class_counts(self, block: Block) -> Array:
        y, weights = observed(block)
        if not self.family.admits(y).all():
            row = block.row_name(int(self.family.admits(y).argmin()))
            raise StatregError(f"{self.model.response} is outside 0 to 1 in row {row}.")
        return np.asarray(np.array([1 - y, y]) * (1.0 if weights is None else weights))

    def class_probabilities(self, block: Block) -> Array:
        mu = self.band(block, None, 0.95, False)[:, 0]
        return np.array([1 - mu, mu])

    def check_classifies(self, verb: str) -> None:
        if not takes_trials(self.family):
            raise StatregError(
                f"{verb}() is for a binomial glm or multinom, not the {self.family.name} family. "
                "For this fit there are predict(), residuals() and confint()."
            )
        if verb == "odds_ratios" and (self.link.name != "logit" or self.model.curve is not None):
            raise StatregError(
                "Coefficients are log odds ratios only in a linear predictor under the logit "
                "link. For this fit use coef() and confint()."
            )
        if verb == "separation" and self.model.curve is not None:
            raise StatregError("separation() needs a linear predictor, not nl().")

    @functools.cached_property
    def overlap(self) -> Overlap:
        problem, whole = self.optimum.problem, self.optimum.whole
        if self.model.method == "ml" and problem.escape is None and not problem.bounded:
            return Overlap()
        if found := by_empty_cells(self.rows, self.class_counts, self.class_names):
            return found
        assert whole is not None
        frame, terms = self.rows.in_memory(), column_terms(self.rows.design)
        x = frame.collect(lambda block: block.matrix().full()[:, whole.kept])
        counts = frame.collect(lambda block: self.class_counts(block).T)
        return diagnose(x, counts, self.class_names, [terms[place] for place in whole.kept])
