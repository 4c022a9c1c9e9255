"""A fitted multinomial model: its estimates, its likelihood and its report."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from statreg.analysis.overlap import Overlap
from statreg.errors import StatregError, public
from statreg.fit.likelihood import Likelihood, Maximum
from statreg.fit.sections import (
    coefficient_table,
    coefficient_tables,
    covariance_lines,
    measures_section,
    notes_section,
    statistic_line,
    table_frame,
)
from statreg.fit.wald import TermTest, tidy_frame
from statreg.formula.terms import Terms
from statreg.frame.request import Request
from statreg.frame.rows import Block, Rows
from statreg.inference.estimates import Estimates, estimates_of
from statreg.models.base import Model
from statreg.models.multinom.columns import Columns, lay_out_columns, numeric_columns
from statreg.models.multinom.estimation import Problem
from statreg.models.multinom.likelihood import probabilities
from statreg.models.multinom.prediction import Predictions
from statreg.models.multinom.rank_one import Guide
from statreg.models.multinom.scores import RankOneScores
from statreg.models.pca import PcaFit
from statreg.numerics.arrays import Array
from statreg.numerics.curvature import Expansion
from statreg.numerics.distributions import chi_squared_p
from statreg.report.document import Column, Figure, Line, Section, Table
from statreg.report.report import Report

_SHOWN = ("deviance", "loglik", "aic", "bic")


@dataclass(frozen=True, eq=False, repr=False)
class MultinomialFit(Predictions, Likelihood, Model):
    """The result of `multinom`."""

    title = "Multinomial logistic model"

    @classmethod
    def of(
        cls,
        request: Request,
        rows: Rows,
        classes: tuple[str, ...],
        reference: int,
        columns: Columns,
        method: str,
        guide: Guide | None = None,
    ) -> Self:
        rank_one = request.options["quadratic"] == "rank1" and bool(columns.curved)
        if request.options["quadratic"] == "rank1" and not rank_one:
            columns = columns.linear
        problem = Problem(rows, classes, reference, columns, rank_one)
        estimate = problem.solve(method, float(request.options["delta"]), guide)
        return cls(request, rows, problem, estimate)

    def refit(self, rows: Rows) -> Self:
        """A hidden model stays one. Under the same design, so do the components and the signs."""
        (form, coef), columns, guide = self.estimate[:2], self.problem.columns, None
        if rows.design is not self.rows.design:
            columns = lay_out_columns(self.request, rows)
        elif isinstance(form, RankOneScores):
            guide = Guide(form.signs, form.whitening @ coef[:, form.basis.rank :].T)
        method = "hidden" if self.method == "hidden" else self.request.options["method"]
        reference = self.problem.reference
        return self.of(self.request, rows, self.classes, reference, columns, method, guide)

    def expansion(self, afresh: bool) -> Expansion | None:
        return self.problem.expansion(
            self.estimate,
            lambda value: replace(self, estimate=self.estimate._replace(objective=-value / 2)),
        )

    def inherited_options(self, terms: Terms) -> dict[str, Any]:
        """Fewer terms may leave nothing to square, or fewer variables than there are components."""
        options, design = super().inherited_options(terms), self.rows.design
        wanted = {frozenset(term) for term in terms.terms}
        kept = [place for place, term in enumerate(design.terms.terms) if frozenset(term) in wanted]
        if wanted and len(kept) == len(wanted):
            components = options["components"]
            count = len(numeric_columns(design.keeping(kept), alone=components is None))
            if not count:
                return options | {"components": None, "quadratic": False}
            if components is not None and components > count:
                options["components"] = count
        return options

    def nests(self, other: MultinomialFit) -> bool:
        """Whether a fit of fewer terms is a special case of this one, as a test between them needs.

        It is not if the components were found anew from other variables.
        """
        own, theirs = self.pca, other.pca
        if own is None or theirs is None or len(own.names) == len(own.means):
            return True
        return set(own.rows.design.names) == set(theirs.rows.design.names)

    @property
    def method(self) -> str:
        """The method used: "ml" or "hidden"."""
        return self.estimate.method

    @property
    def delta(self) -> float | None:
        """What the class seen counts for in a hidden model; None under maximum likelihood."""
        return float(self.request.options["delta"]) if self.method == "hidden" else None

    @property
    def objective(self) -> float:
        """What was maximised: the log-likelihood of the hidden indicators, or else `loglik`."""
        return self.estimate.objective

    @property
    def pca(self) -> PcaFit | None:
        """The principal components of a component model."""
        return self.problem.columns.pca

    @property
    def signs(self) -> "pd.Series[int] | None":
        """The sign of each class's square in a rank-one model."""
        form = self.estimate.form
        if not isinstance(form, RankOneScores):
            return None
        return pd.Series(form.signs.astype(int), list(self.others), name="sign")

    @functools.cached_property
    def overlap(self) -> Overlap:
        return self.estimate.overlap or self.problem.overlap()

    def check_classifies(self, verb: str) -> None:
        if verb == "odds_ratios" and self.problem.rank_one:
            raise StatregError(
                "The coefficients of a rank-one model are not log odds ratios. Compare the rows "
                "of predict(new, type='link')."
            )

    def _read(self, original: bool) -> tuple[tuple[str, ...], Estimates]:
        """The names of one class's coefficients, and the estimates of all."""
        form, coef, root = self.estimate[:3]
        columns, count = form.columns, len(coef)
        names, values, root = form.read(coef, root, original)
        aliased = null_space = None
        if form.basis.rank < len(columns.names):
            lost = set(columns.names) - {columns.names[place] for place in form.basis.kept}
            aliased = np.tile([name in lost for name in names], count)
        if aliased is not None and not original:
            working = estimates_of(form.basis, columns.names, 1.0, math.inf)
            relations = working.mapped(columns.reporting(False)[1]).null_space
            assert relations is not None
            padded = np.pad(relations, ((0, len(names) - len(relations)), (0, 0)))
            null_space = np.kron(np.eye(count), padded)
        return names, Estimates(
            tuple(f"{one}:{name}" for one in self.others for name in names),
            values.ravel(),
            root.reshape(values.size, -1),
            math.inf,
            aliased,
            null_space,
        )

    @functools.cached_property
    def _reported(self) -> tuple[tuple[str, ...], Estimates]:
        return self._read(False)

    @property
    def estimates(self) -> Estimates:
        return self._reported[1]

    def class_gradients(self, block: Block) -> Array:
        """The derivatives of the probabilities in `estimates`: classes by rows by coefficients."""
        shares, count = self.class_probabilities(block), len(self.classes)
        slopes = self.estimate.form.reported_slopes(
            block, self.estimates.coef.reshape(count - 1, -1)
        )
        by_score = shares[:, None] * (np.eye(count)[:, :, None] - shares)
        by_score = np.delete(by_score, self.problem.reference, axis=1)
        by_row = np.moveaxis(slopes, -1, 0).reshape(block.n, -1, slopes.shape[-2])
        found = np.multiply(by_score.swapaxes(1, 2)[..., None], by_row, order="C")
        return np.asarray(found).reshape(count, block.n, -1)

    @property
    def term_test(self) -> TermTest:
        return "likelihood"

    def coefficient_keys(self, names: Sequence[str] = ()) -> dict[str, Sequence[Any]]:
        names = list(names or self._reported[0])
        others = self.others
        return {"class": [one for one in others for _ in names], "term": names * len(others)}

    @public
    def coef(self) -> pd.DataFrame:
        """A row of coefficients for each class but the reference."""
        names, estimates = self._reported
        values = estimates.values.reshape(-1, len(names))
        return pd.DataFrame(values, list(self.others), list(names), copy=True)

    @public
    def original_coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """A component model's coefficients on the variables that the components are made of.

        The frame is as from `tidy`, with limits at `level`. The loadings count as known.

        >>> fit = sr.multinom("Species ~ .", sr.dataset("iris"), components=2)
        >>> fit.original_coefficients().term.tolist()[:3]
        ['(Intercept)', 'Sepal.Length', 'Sepal.Width']
        """
        names, estimates = self._read(self.pca is not None)
        return tidy_frame(self.coefficient_keys(names), estimates, estimates.intervals(level))

    @functools.cached_property
    def _totals(self) -> Array:
        """The weight of each class."""
        count = len(self.classes)
        return self.rows.reduce(lambda block: np.bincount(block.y, block.weights, count))

    @functools.cached_property
    def likelihood(self) -> Maximum:
        def seen(block: Block) -> float:
            logs = probabilities(self.scores(block), self.problem.reference)[1]
            return float(np.vdot(logs, self.class_counts(block)))

        value = self.objective if self.method == "ml" else self.rows.reduce(seen)
        return Maximum(value, self.estimate.coef.size)

    @public
    def nobs(self) -> Any:
        """The number of observations: the sum of the weights, if there are any."""
        return float(self._totals.sum()) if self.rows.weighted else self.rows.n

    @public
    def deviance(self) -> float:
        """Minus twice the log-likelihood."""
        return -2 * self.likelihood.value

    @public
    def df_residual(self) -> int:
        """One for each row and each class but the reference, less the parameters."""
        return self.rows.n * len(self.others) - self.estimate.coef.size

    def figures(self) -> dict[str, Any]:
        totals, intercept = self._totals[self._totals > 0], self.rows.design.terms.intercept
        shares = totals / totals.sum() if intercept else np.full(len(totals), 1 / len(self.classes))
        null, deviance = -2 * float(totals @ np.log(shares)), self.deviance()
        df = self.estimate.coef.size - intercept * len(self.others)
        statistic = null - deviance if df else math.nan
        return {
            "mcfadden_r_squared": 1 - deviance / null if null else math.nan,
            "statistic": statistic,
            "p_value": float(chi_squared_p(statistic, df)),
            "df": df,
            **self.likelihood_figures(),
            "deviance": deviance,
            "null_deviance": null,
            "df_residual": self.df_residual(),
            "parameters": self.estimate.coef.size,
            "nobs": self.nobs(),
            **({"delta": self.delta, "objective": self.objective} if self.delta else {}),
        }

    def _model_lines(self) -> list[Line]:
        lines: list[Line] = []
        if self.pca is not None:
            kept = self.pca.figures()
            lines.append(
                ("Principal components: ", kept["components"], " of ", len(self.pca.means),
                 ", whose share of the variance is ", Figure(kept["explained"], "share"))
            )  # fmt: skip
        if isinstance(self.estimate.form, RankOneScores):
            signs = zip(self.others, self.estimate.form.signs, strict=True)
            listed = ", ".join(f"{one} {'+' if sign > 0 else '-'}" for one, sign in signs)
            lines.append(f"Rank-one quadratic, in which (d'x)^2 has the signs: {listed}")
        return lines

    def _method_notes(self) -> list[Line]:
        if self.method == "ml":
            return []
        model = f"the hidden logistic model, with delta = {self.delta}"
        overlap = self.estimate.overlap
        if overlap is None:
            return [f"This is {model}, as method='hidden' asks."]
        return [" ".join([overlap.description(), *overlap.notes]), f"So this is {model}."]

    def brief(self) -> Sequence[Section]:
        names, estimates = self._reported
        by_class = zip(self.others, estimates.values.reshape(-1, len(names)), strict=True)
        columns = [Column(name, row) for name, row in by_class]
        table = Table(f"Coefficients, against {self.reference}", names, columns)
        return [table, *notes_section(self._model_lines() + self._method_notes())]

    @public
    def summary(self, *, vcov: Any = None) -> Report:
        """The full report. `vcov` is a covariance matrix to use instead of the model's."""
        names, estimates, figures = self._reported[0], self.estimates_under(vcov), self.figures()
        titles = [f"Coefficients, {one} against {self.reference}" for one in self.others]
        tables = coefficient_tables(estimates, titles, names)
        closing: list[Line] = [("McFadden's R-squared: ", figures["mcfadden_r_squared"])]
        if figures["df"]:
            test = figures["statistic"], figures["df"], None, figures["p_value"]
            closing.append(statistic_line("Likelihood-ratio test: ", *test))
        notes = self._method_notes()
        if notes:
            notes.append("Its tests are approximate. The log-likelihood is of the classes seen.")
        confusion = self.confusion_matrix()
        sections: list[Section] = [
            self.rows_section(*self._model_lines(), *covariance_lines(vcov)),
            *tables,
            measures_section(figures, _SHOWN, closing),
            confusion.section(),
            *notes_section(notes + self.aliasing_notes()),
        ]
        extras = {"confusion": confusion, "method": self.method}
        whole = functools.partial(_coefficient_frame, estimates)
        return Report(self.heading, sections, figures | extras, {"coefficients": whole})


def _coefficient_frame(estimates: Estimates) -> pd.DataFrame:
    return table_frame(coefficient_table(estimates))
