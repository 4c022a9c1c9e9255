"""The `multinom` function and its fit."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from statreg.analysis.classifier import Classifier
from statreg.analysis.confusion import tally
from statreg.errors import (
    DataError,
    FitError,
    FormulaError,
    StatregError,
    check_choice,
    check_memory,
    public,
)
from statreg.fit.least_squares import estimates_of
from statreg.fit.likelihood import Likelihood, Maximum
from statreg.fit.sections import measures_section, notes_section
from statreg.fit.wald import TermTest, coefficient_table, table_frame
from statreg.formula.values import shown
from statreg.frame.design import Variable
from statreg.frame.recipe import model_rows
from statreg.frame.request import Request, open_request
from statreg.frame.rows import Block, Rows
from statreg.inference.estimates import Estimates
from statreg.models.base import Model, check_plain
from statreg.models.multinom.likelihood import Logit, log_probabilities
from statreg.numerics.arrays import Array, invert_triangle
from statreg.numerics.least_squares import Solution, solve
from statreg.numerics.separation import find_separation, proves_overlap
from statreg.numerics.triangle import Piece, triangle
from statreg.report.document import Column, Line, Section, Table
from statreg.report.report import Report


@public
def multinom(
    formula: str,
    data: Any,
    *,
    method: str = "auto",
    delta: float = 0.99,
    weights: Any = None,
    subset: Any = None,
    contrasts: Any = None,
    env: Mapping[str, Any] | None = None,
) -> "MultinomialFit":
    """Fit a multinomial logit, against the first class. `weights` are frequencies.

    When the classes are separated the maximum-likelihood estimate does not exist: "ml" then
    raises, and "auto" fits the "hidden" logistic model, in which the class seen counts `delta`.

    >>> sr.multinom("Species ~ .", sr.dataset("iris")).method
    'hidden'
    """
    request = open_request(
        multinom, formula, data, method=method, delta=delta, weights=weights, subset=subset,
        contrasts=contrasts, env=env,
    )  # fmt: skip
    check_plain(request)
    check_choice("method", method, ("auto", "ml", "hidden"))
    if request.terms.offsets:
        raise FormulaError("multinom() takes no offset. For two classes use glm().")
    return _fit(request, model_rows(request, response="group"))


def _fit(request: Request, rows: Rows) -> "MultinomialFit":
    assert request.terms.response is not None
    response = request.terms.response.text
    classes = rows.levels(Variable(response, "group")) or ()
    count, method, delta = len(classes), request.options["method"], request.options["delta"]
    if count < 2:
        raise DataError(f"{response} has only the class {shown(classes)}; two are needed.")
    if count > max(rows.n / 2, 10):
        raise DataError(
            f"{response} has {count} classes in {rows.n} rows. If it is a number, use lm()."
        )
    if not isinstance(delta, float) or not 1 / count < delta < 1:
        raise StatregError(f"delta= must lie between 1/{count} and 1, not {delta!r}.")
    factor = triangle(rows, lambda block: Piece(block.matrix(), 0.0, block.weights), response=False)
    basis = solve(factor, rows.design.centre)
    if not basis.rank:
        raise FormulaError("multinom() needs at least an intercept.")
    size = basis.rank * (count - 1)
    check_memory(size * (8 * size + min(rows.n, 16384)), f"{response}, with {count} classes,")
    unit = rows.reduce(lambda block: 1.0 if block.weights is None else block.weights.min(), min)

    def columns(block: Block) -> Array:
        return block.matrix().times(basis.root)

    separated = False
    if method != "hidden":
        run = Logit(columns, basis.rank, np.eye(count)).maximise(rows, unit)
        if not proves_overlap(run.local.state, run.local.decrement, unit):
            frame = rows.in_memory()
            separated = find_separation(frame.collect(columns), frame.block().y, count) is not None
    if separated and method == "ml":
        raise FitError(
            "The classes are separated, so the maximum-likelihood estimate does not exist. "
            "Use method='hidden', or fewer terms."
        )
    if separated or method == "hidden":
        targets = np.where(np.eye(count) == 1, delta, (1 - delta) / (count - 1))
        run = Logit(columns, basis.rank, targets).maximise(rows, unit)
    if not run.converged:
        raise FitError(f"The coefficients for {response} did not converge.")
    coef = run.point.reshape(count - 1, -1) @ basis.root.T
    root = basis.root @ invert_triangle(run.local.r).reshape(count - 1, basis.rank, size)
    used = "hidden" if separated or method == "hidden" else "ml"
    return MultinomialFit(request, rows, classes, coef, root, basis, used, separated)


@dataclass(frozen=True, eq=False, repr=False)
class MultinomialFit(Classifier, Likelihood, Model):
    """The result of `multinom`. `slopes` and `root` are by class, in working coordinates."""

    title = "Multinomial logistic model"

    classes: tuple[str, ...]
    slopes: Array
    root: Array
    basis: Solution
    method: str
    separated: bool

    def refit(self, rows: Rows) -> Self:
        return _fit(self.request, rows)  # type: ignore[return-value]

    @functools.cached_property
    def estimates(self) -> Estimates:
        design, others = self.rows.design, self.classes[1:]
        columns = estimates_of(self.basis, design.names, 1.0, np.inf).mapped(design.uncentre)
        return Estimates(
            tuple(f"{one}:{name}" for one in others for name in design.names),
            design.uncentre(self.slopes.T).T.ravel(),
            np.vstack([design.uncentre(part) for part in self.root]),
            np.inf,
            None if columns.aliased is None else np.tile(columns.aliased, len(others)),
            None
            if columns.null_space is None
            else np.kron(np.eye(len(others)), columns.null_space),
        )

    @property
    def term_test(self) -> TermTest:
        return "likelihood"

    def coefficient_keys(self) -> dict[str, Sequence[Any]]:
        names, others = self.rows.design.names, self.classes[1:]
        return {"class": [one for one in others for _ in names], "term": names * len(others)}

    def _logs(self, block: Block) -> Array:
        return log_probabilities(block.matrix().times(self.slopes.T).T)

    def _score(self, rows: Rows) -> tuple[float, Array]:
        """The log-likelihood of the observed classes, and their table against the predicted."""

        def sums(block: Block) -> Array:
            logs = self._logs(block)
            seen = logs[block.y, np.arange(block.n)]
            table = tally(block.y, logs.argmax(axis=0), block.weights, len(logs))
            return np.append(table, seen.sum() if block.weights is None else seen @ block.weights)

        found = rows.reduce(sums)
        return float(found[-1]), found[:-1].reshape(len(self.classes), -1)

    @functools.cached_property
    def _training(self) -> tuple[float, Array]:
        return self._score(self.rows)

    @property
    def likelihood(self) -> Maximum:
        return Maximum(self._training[0], self.root.shape[2])

    @public
    def nobs(self) -> Any:
        """The number of observations: the sum of the weights, if there are any."""
        return float(self._training[1].sum()) if self.rows.weighted else self.rows.n

    @public
    def deviance(self) -> float:
        """Minus twice the log-likelihood."""
        return -2 * self.likelihood.value

    @public
    def coef(self) -> pd.DataFrame:
        """A row of coefficients for each class but the reference."""
        values = self.estimates.values.reshape(self.slopes.shape)
        return pd.DataFrame(values, list(self.classes[1:]), list(self.rows.design.names), copy=True)

    @public
    def predict(self, new: Any = None, *, type: str = "class") -> Any:
        """The most probable class of each row, or with `type="probs"` a column for each class."""
        check_choice("type", type, ("class", "probs"))
        rows = self.rows.with_weightless() if new is None else self.rows.read(new)
        if type == "probs":
            return rows.per_row(lambda block: np.exp(self._logs(block)).T, self.classes)
        return rows.per_row(lambda block: self._logs(block).argmax(axis=0), "class", self.classes)

    @public
    def fitted(self) -> Any:
        """Each row's probability of each class."""
        return self.predict(type="probs")

    @public
    def residuals(self) -> Any:
        """The class indicators less the probabilities."""
        seen = np.eye(len(self.classes))
        return self.rows.with_weightless().per_row(
            lambda block: seen[block.y] - np.exp(self._logs(block)).T, self.classes
        )

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.classes

    def class_counts(self, block: Block) -> Array:
        seen: Array = np.eye(len(self.classes)).take(block.y, axis=1)
        return seen if block.weights is None else seen * block.weights

    def class_probabilities(self, block: Block) -> Array:
        return np.asarray(np.exp(self._logs(block)))

    @property
    def overlap_proven(self) -> bool:
        return self.method == "ml"

    def separable_columns(self) -> tuple[Array, Sequence[str]]:
        x = self.rows.in_memory().collect(lambda block: block.matrix().full())
        return x, self.rows.design.names

    def figures(self) -> dict[str, Any]:
        return {**self.likelihood_figures(), "deviance": self.deviance(), "nobs": self.nobs()}

    def row_results(self) -> dict[str, Any]:
        probabilities = {f"prob_{name}": column for name, column in self.fitted().items()}
        return {"predicted": self.predict(), **probabilities}

    def brief(self) -> Sequence[Section]:
        values = self.estimates.values.reshape(self.slopes.shape)
        columns = [Column(name, row) for name, row in zip(self.classes[1:], values, strict=True)]
        title = f"Coefficients, against {self.classes[0]}"
        return [Table(title, self.rows.design.names, columns), *notes_section(self._method_notes())]

    def _method_notes(self) -> list[Line]:
        if self.method == "ml":
            return []
        why = "The classes are separated, so maximum likelihood has no estimate. " * self.separated
        return [
            (
                why,
                "This is the hidden logistic model, with delta = ",
                f"{self.request.options['delta']}.",
            )
        ]

    @public
    def summary(self) -> Report:
        """The full report."""
        names, figures = self.rows.design.names, self.figures()
        tables = [
            coefficient_table(
                self.estimates,
                f"Coefficients, {one} against {self.classes[0]}",
                slice(place * len(names), (place + 1) * len(names)),
                names,
                legend=one == self.classes[-1],
            )
            for place, one in enumerate(self.classes[1:])
        ]
        confusion = self.confusion_matrix()
        sections: list[Section] = [
            self.rows_section(),
            *tables,
            measures_section(figures, ("deviance", "loglik", "aic", "bic")),
            confusion.section(),
            *notes_section(self._method_notes() + self.aliasing_notes()),
        ]
        whole = functools.partial(table_frame, coefficient_table(self.estimates))
        return Report(
            self.heading, sections, figures | {"confusion": confusion}, {"coefficients": whole}
        )
