"""The fit of several quantiles."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import StatregError, listing, public, warn
from statreg.fit.regression import band_headings
from statreg.fit.sections import (
    coefficient_table,
    coefficient_tables,
    notes_section,
    statistic_line,
    table_frame,
)
from statreg.fit.wald import TermTest
from statreg.frame.rows import Block, Rows
from statreg.inference.estimates import Estimates
from statreg.models.rq.base import Quantiles
from statreg.models.rq.single import QuantileFit
from statreg.numerics.arrays import Array
from statreg.numerics.distributions import f_p
from statreg.report.document import Column, Line, Section, Table
from statreg.report.report import Report

_MEASURES = {"deviance": "Check loss", "loglik": "Log-lik", "aic": "AIC", "bic": "BIC"}


@dataclass(frozen=True, eq=False, repr=False)
class QuantileFits(Quantiles):
    """The result of `rq` for several tau. Results have a column, or a row, for each."""

    @functools.cached_property
    def labels(self) -> list[str]:
        """The quantiles as R heads them, with as many decimals as the longest needs."""
        for digits in (3, 6, 15):
            texts = [np.format_float_positional(tau, digits, trim="-") for tau in self.taus]
            if len({"0", "1", *texts}) == len(texts) + 2:
                break
        return ["tau= " + text.ljust(max(map(len, texts)), "0") for text in texts]

    def _single(self, place: int, reviewed: bool = False) -> QuantileFit:
        plane = self.planes[place]
        request = replace(self.request, options=self.request.options | {"tau": plane.tau})
        fit = QuantileFit(request, self.rows, self.columns, (plane,))
        if reviewed or "reviews" in self.__dict__:
            fit.__dict__["reviews"] = [self.reviews[place]]
        return fit

    def _singles(self, reviewed: bool = False) -> list[QuantileFit]:
        return [self._single(place, reviewed) for place in range(len(self.planes))]

    @public
    def at(self, tau: float) -> QuantileFit:
        """The fit of one of the quantiles.

        >>> fits = sr.rq("foodexp ~ income", sr.dataset("engel"), tau=[0.1, 0.9])
        >>> fits.at(0.9).coef().round(3).tolist()
        [67.351, 0.686]
        """
        for place, one in enumerate(self.taus):
            if isinstance(tau, float | np.floating) and abs(tau - one) < 1e-12:
                return self._single(place)
        raise StatregError(f"The fit has tau = {listing(self.taus, 20)}, not {tau!r:.60}.")

    @functools.cached_property
    def estimates(self) -> Estimates:
        each, count = self.each_estimates, len(self.planes)
        first = each[0]
        return Estimates(
            tuple(f"{label}:{name}" for label in self.labels for name in first.names),
            np.concatenate([one.coef for one in each]),
            np.vstack([one.root for one in each]),
            first.df,
            None if first.aliased is None else np.tile(first.aliased, count),
            None if first.null_space is None else np.kron(np.eye(count), first.null_space),
        )

    @property
    def term_test(self) -> TermTest:
        raise self._one_at_a_time()

    def comparable(self) -> QuantileFits:
        raise self._one_at_a_time()

    def _one_at_a_time(self) -> StatregError:
        return StatregError(
            f"This takes one quantile at a time, such as fit.at({self.taus[0]}). "
            "anova(fit) tests whether the slopes are the same at every tau."
        )

    @public
    def coef(self) -> pd.DataFrame:
        """A column of coefficients for each tau; NaN where aliased."""
        return pd.DataFrame(self.coefficient_values(), list(self.rows.design.names), self.labels)

    def quantiles(self, block: Block) -> Array:
        """The fitted value of each row, in a column for each tau."""
        found = block.matrix().times(np.array([plane.coef for plane in self.planes]).T)
        return found if block.offset is None else found + block.offset[:, None]

    def _crossings(self, rows: Rows) -> int:
        """The number of rows at which a quantile lies above a later one."""
        sizes = np.abs([plane.coef for plane in self.planes]).max(axis=0)

        def count(block: Block) -> int:
            x = block.matrix().absolute()
            falls = np.diff(self.quantiles(block), axis=1).min(axis=1) < -1e-12 * x.times(sizes)
            known = self.predictable(block)
            return int(np.count_nonzero(falls if known is None else falls & known))

        return rows.reduce(count)

    @public
    def fitted(self) -> Any:
        """The fitted quantiles, under the data's labels."""
        return self.rows.with_weightless().per_row(self.quantiles, self.labels)

    @public
    def residuals(self, type: str = "response") -> Any:
        """The response less each fitted quantile."""
        singles = self._singles()
        return self.rows.with_weightless().per_row(
            lambda block: np.array([one.residual(block, type) for one in singles]).T, self.labels
        )

    @public
    def predict(
        self,
        new: Any = None,
        *,
        interval: str | None = None,
        level: float = 0.95,
        se_fit: bool = False,
        se: str | None = None,
    ) -> Any:
        """A column for each tau; with `interval="confidence"`, `fit, lwr, upr` under each."""
        names = band_headings(interval, level, se_fit)
        banded = interval == "confidence" or se_fit
        singles = (self.checked(se) if banded else self.under(se))._singles(banded)
        rows = singles[0].rows_of(new)
        found = rows.per_row(
            lambda block: np.hstack([one.band(block, interval, level, se_fit) for one in singles]),
            [label for label in self.labels for _ in names],
        )
        if len(names) > 1:
            found.columns = pd.MultiIndex.from_product([self.labels, names])
        if new is not None and (count := self._crossings(rows)):
            warn(f"The predicted quantiles cross at {count:,} of the new rows.")
        return found

    def row_results(self) -> dict[str, Any]:
        tables = {"fitted": self.fitted(), "resid": self.residuals()}
        return {
            f"{name}_{label.removeprefix('tau= ')}": table[label]
            for name, table in tables.items()
            for label in self.labels
        }

    def figures(self) -> dict[str, Any]:
        return {"df_residual": self.df_residual(), "nobs": self.rows.n}

    @public
    def glance(self) -> Any:
        """The measures of fit, in a row for each tau."""
        return pd.DataFrame([one.figures() for one in self._singles()], self.labels, dtype=float)

    @public
    def deviance(self) -> Any:
        """The check loss of each quantile."""
        return self.glance()["deviance"]

    @public
    def loglik(self) -> Any:
        """The log-likelihood of each quantile."""
        return self.glance()["loglik"]

    @public
    def aic(self) -> Any:
        """Akaike's criterion for each quantile."""
        return self.glance()["aic"]

    @public
    def bic(self) -> Any:
        """Schwarz's criterion for each quantile."""
        return self.glance()["bic"]

    def brief(self) -> Sequence[Section]:
        columns = list(map(Column, self.labels, self.coefficient_values().T, strict=True))
        return [Table("Coefficients", self.rows.design.names, columns)]

    def _equal_slopes(self, estimates: Estimates) -> tuple[dict[str, Any], list[Line]]:
        """The Wald test that the quantiles differ only in their intercepts."""
        count, width = len(self.planes), len(self.rows.design.names)
        slopes = np.eye(width)[self.columns.kept[1:]]
        if not self.rows.design.terms.intercept or not len(slopes):
            return {}, []
        statistic, df, _, _ = estimates.wald(np.kron(np.diff(np.eye(count), axis=0), slopes))
        if np.isnan(statistic) or df < (count - 1) * len(slopes):
            return {}, []
        df_residual = count * self.rows.n - df
        p_value = float(f_p(statistic, df, df_residual))
        line = statistic_line(
            "Equal slopes at every tau: F = ", statistic, df, df_residual, p_value
        )
        return {"statistic": statistic, "df": df, "p_value": p_value}, [line]

    def report(self, vcov: Any) -> Report:
        estimates, names = self.estimates_under(vcov), self.rows.design.names
        singles = self._singles(reviewed=True)
        titles = [f"Coefficients, tau = {tau}" for tau in self.taus]
        tables = coefficient_tables(estimates, titles, names)
        each = [one.figures() for one in singles]
        by_tau = {name: [one[name] for one in each] for name in ("tau", *_MEASURES)}
        columns = [Column(title, by_tau[name], "measure") for name, title in _MEASURES.items()]
        test, lines = self._equal_slopes(estimates)
        notes, crossings = (
            singles[0].aliasing_notes() + self.solution_notes(),
            self._crossings(self.rows),
        )
        if crossings:
            notes.append(("The fitted quantiles cross at ", crossings, " of the rows."))
        sections: list[Section] = [
            self.rows_section(self.method_line(vcov)),
            *tables,
            Table("Fit", self.labels, columns, footer=lines),
            *notes_section(notes),
        ]
        by_tau["unique"] = [review.unique for review in self.reviews]
        frames = {
            name: functools.partial(pd.Series, one, self.labels) for name, one in by_tau.items()
        }
        whole = functools.partial(table_frame, coefficient_table(estimates))
        figures = self.figures() | test | {"crossings": crossings}
        return Report(self.heading, sections, figures, {**frames, "coefficients": whole})
