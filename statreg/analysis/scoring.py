"""How each kind of model predicts held-out rows, and what its errors cost."""

import abc
from typing import Any

import numpy as np
from scipy import special

from statreg.analysis.classifier import Classifier, check_threshold, choose
from statreg.analysis.confusion import ConfusionMatrix, tally
from statreg.analysis.traits import classifies, family_name
from statreg.errors import StatregError
from statreg.fit.capability import not_applicable
from statreg.fit.regression import Regression
from statreg.fit.wald import Wald
from statreg.frame.rows import Block, Frame
from statreg.numerics.arrays import Array


class Scorer(abc.ABC):
    """Gives each held-out row `width` numbers, of which the first are its predictions, `names`."""

    names: list[str]
    width: int
    weights: Array
    reads_response = True
    strata: Array | None = None

    @abc.abstractmethod
    def held_out(self, trained: Any, block: Block) -> Array:
        """A fold's results for rows that it has not seen; NaN where it has none."""

    @abc.abstractmethod
    def losses(self, results: Array) -> dict[str, Array]:
        """Each row's loss by every measure, the chief one first."""

    def derived(self, measures: dict[str, float], results: Array, known: Array) -> dict[str, float]:
        """Further measures, from the mean losses."""
        return {}

    def confusion(self, results: Array, known: Array) -> ConfusionMatrix | None:
        return None


class NumberScorer(Scorer):
    """A row's results are its prediction, its response and, for a glm, its deviance."""

    def __init__(self, fit: Regression, frame: Frame) -> None:
        weights = fit.observed(frame.block())[1]
        self.weights = np.ones(frame.n) if weights is None else weights
        self.has_deviance = family_name(fit) != "gaussian"
        self.names, self.width = ["predicted"], 2 + self.has_deviance

    def held_out(self, trained: Any, block: Block) -> Array:
        observed, weights = trained.observed(block)
        columns = [_mean(trained, block), observed]
        if self.has_deviance:
            squares = trained.residual(block, "deviance") ** 2
            columns.append(squares if weights is None else squares / weights)
        return np.column_stack(columns)

    def losses(self, results: Array) -> dict[str, Array]:
        errors = results[:, 1] - results[:, 0]
        first = {"deviance": results[:, 2]} if self.has_deviance else {}
        return first | {"mse": errors**2, "mae": np.abs(errors)}

    def derived(self, measures: dict[str, float], results: Array, known: Array) -> dict[str, float]:
        observed, weights = results[known, 1], self.weights[known]
        spread = np.average(
            (observed - np.average(observed, weights=weights)) ** 2, weights=weights
        )
        return {"rmse": measures["mse"] ** 0.5, "r_squared": float(1 - measures["mse"] / spread)}


class QuantileScorer(Scorer):
    """A row's results are its predicted quantiles, then its response."""

    def __init__(self, fit: Any, frame: Frame) -> None:
        self.taus = np.array(fit.taus)
        self.weights = np.ones(frame.n) if frame.weights is None else frame.weights
        self.names = ["predicted"] if isinstance(fit, Regression) else fit.labels
        self.width = len(self.taus) + 1

    def held_out(self, trained: Any, block: Block) -> Array:
        each = [trained] if isinstance(trained, Regression) else map(trained.at, trained.taus)
        return np.column_stack([*(_mean(one, block) for one in each), block.y])

    def losses(self, results: Array) -> dict[str, Array]:
        errors = results[:, -1:] - results[:, :-1]
        checks, below = errors * (self.taus - (errors < 0)), 1.0 * (errors < 0)
        found = {"check_loss": checks.mean(axis=1)}
        if len(self.taus) == 1:
            return found | {"share_below": below[:, 0]}
        for name, columns in (("check_loss", checks), ("share_below", below)):
            found |= {f"{name} {tau}": one for tau, one in zip(self.taus, columns.T, strict=True)}
        return found


class ClassScorer(Scorer):
    """A row's results are its probabilities. A class that a fold never saw has none: an error."""

    reads_response = False

    def __init__(self, fit: Classifier, frame: Frame, threshold: float | None) -> None:
        self.names, self.threshold = list(fit.class_names), threshold
        check_threshold(threshold, fit.class_names)
        self.counts = frame.collect(lambda block: fit.class_counts(block).T)
        self.width, self.weights = len(self.names), self.counts.sum(axis=1)
        self.strata = self.counts.argmax(axis=1)

    def held_out(self, trained: Any, block: Block) -> Array:
        own, shares = trained.class_probabilities(block).T, np.zeros((block.n, self.width))
        shares[:, [self.names.index(name) for name in trained.class_names]] = own
        return shares

    def losses(self, results: Array) -> dict[str, Array]:
        seen = self.counts / np.where(self.weights > 0, self.weights, 1)[:, None]
        right = seen[np.arange(len(seen)), choose(results.T, self.threshold)]
        brier = (results * (results - 2 * seen)).sum(axis=1) + 1
        return {
            "error_rate": 1 - right,
            "log_loss": -special.xlogy(seen, results).sum(axis=1),
            "brier": brier / 2 if self.width == 2 else brier,
        }

    def derived(self, measures: dict[str, float], results: Array, known: Array) -> dict[str, float]:
        return {"accuracy": 1 - measures["error_rate"]}

    def confusion(self, results: Array, known: Array) -> ConfusionMatrix:
        chosen = choose(results[known].T, self.threshold)
        tallies = tally(self.counts[known].T, chosen)
        lost = int(np.sum(~known))
        return ConfusionMatrix(tuple(self.names), tallies, False, lost, self.threshold)


def _mean(trained: Regression, block: Block) -> Array:
    """A smoother extrapolates, so that every row counts. An aliased coefficient cannot."""
    mean = trained.mean(block)
    return trained.where_predictable(block, mean) if isinstance(trained, Wald) else mean


def scorer_of(fit: Any, frame: Frame, threshold: float | None) -> Scorer:
    if classifies(fit):
        return ClassScorer(fit, frame, threshold)
    if threshold is not None:
        raise StatregError("threshold= is for a model of two classes.")
    if hasattr(fit, "taus"):
        return QuantileScorer(fit, frame)
    if not isinstance(fit, Regression):
        raise not_applicable("cross_validate", fit, "It needs a response to predict.")
    return NumberScorer(fit, frame)
