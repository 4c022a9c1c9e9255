"""The verbs that follow from coefficients and their covariance."""

import abc
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from statreg.errors import StatregError, check_choice, listing, public
from statreg.fit.base import Fit
from statreg.frame.table import headings
from statreg.inference.estimates import Estimates
from statreg.numerics.arrays import Array
from statreg.report.document import Column, Line, Section, Table
from statreg.report.numbers import LEGEND

# squares: F on sums of squares. deviance: chi-squared on the deviance. scaled deviance: F on the
# deviance over `dispersion`. likelihood: chi-squared on log-likelihoods. wald: on `estimates`.
TermTest = Literal["squares", "deviance", "scaled deviance", "likelihood", "wald"]


class Wald(Fit):
    """A fit with `estimates`."""

    @property
    @abc.abstractmethod
    def estimates(self) -> Estimates:
        """The coefficients as reported."""

    @property
    def term_test(self) -> TermTest:
        """How this model's terms, and models nested in it, are tested."""
        return "wald"

    def robust_estimates(self, kind: str | None, cluster: Any) -> Estimates:
        raise StatregError(
            f"Robust covariances are for lm, glm and nls fits, not {self.kind}. Use bootstrap()."
        )

    def estimates_under(self, vcov: Any) -> Estimates:
        """The estimates under `vcov=`: None, a robust type such as "HC3", or a matrix."""
        if vcov is None:
            return self.estimates
        if isinstance(vcov, str):
            return self.robust_estimates(vcov, None)
        return self.estimates.with_covariance(vcov)

    def coefficient_keys(self) -> dict[str, Sequence[Any]]:
        """The columns that identify a coefficient in `tidy`."""
        return {"term": self.estimates.names}

    @public
    def coef(self) -> Any:
        """The coefficients; NaN where aliased."""
        return pd.Series(self.estimates.values, headings(self.estimates.names), copy=True)

    @public
    def vcov(self, type: str | None = None, cluster: Any = None) -> pd.DataFrame:
        """The coefficients' covariance: the model's, or a sandwich of type "HC0" to "HC3"."""
        plain = type is None and cluster is None
        estimates = self.estimates if plain else self.robust_estimates(type, cluster)
        names = list(estimates.names)
        return pd.DataFrame(estimates.covariance, names, names)

    def intervals(self, level: float, method: str | None, vcov: Any) -> Array:
        """The limits for `confint`. A model that can profile overrides this."""
        check_choice("method", method, (None, "wald"))
        return self.estimates_under(vcov).intervals(level)

    @public
    def confint(
        self, level: float = 0.95, *, method: str | None = None, vcov: Any = None
    ) -> pd.DataFrame:
        """Confidence intervals for the coefficients."""
        limits = self.intervals(level, method, vcov)
        return pd.DataFrame(limits, list(self.estimates.names), interval_headings(level))

    @public
    def tidy(self, *, conf_level: float | None = None, vcov: Any = None) -> pd.DataFrame:
        """A row for each coefficient, with `conf_low` and `conf_high` if a level is given."""
        estimates = self.estimates_under(vcov)
        statistics, p_values = estimates.tests()
        columns: dict[str, Any] = {key: list(one) for key, one in self.coefficient_keys().items()}
        columns |= {"estimate": estimates.values, "std_error": estimates.std_errors}
        columns |= {"df": estimates.df_of()} if np.ndim(estimates.df_of()) else {}
        columns |= {"statistic": statistics, "p_value": p_values}
        if conf_level is not None:
            columns["conf_low"], columns["conf_high"] = self.intervals(conf_level, None, vcov).T
        return pd.DataFrame(columns)

    def brief(self) -> Sequence[Section]:
        estimates = self.estimates
        return [Table("Coefficients", estimates.names, [Column("Estimate", estimates.values)])]

    def aliasing_notes(self) -> list[Line]:
        return aliasing_notes(self.estimates)


def aliasing_notes(estimates: Estimates) -> list[Line]:
    """Which coefficients could not be estimated, and why."""
    if estimates.aliased is None or estimates.null_space is None:
        return []
    places = estimates.aliased.nonzero()[0].tolist()
    notes: list[Line] = []
    for place, relation in zip(places[:3], estimates.null_space.T, strict=False):
        involved = [estimates.names[one] for one in relation.nonzero()[0] if one != place]
        why = f"a linear combination of {listing(involved)}" if involved else "always zero"
        notes.append(f"{estimates.names[place]} is not estimated: its column is {why}.")
    if len(places) > 3:
        rest = listing(estimates.names[place] for place in places[3:])
        notes.append(f"Also aliased, and not estimated: {rest}.")
    return notes


def interval_headings(level: float) -> list[str]:
    return [f"{100 * tail:.6g} %" for tail in ((1 - level) / 2, (1 + level) / 2)]


def coefficient_table(
    estimates: Estimates,
    title: str = "Coefficients",
    part: slice = slice(None),
    labels: Sequence[str] | None = None,
    legend: bool = True,
) -> Table:
    """R's table of estimates, standard errors and starred tests, for all or `part` of them."""
    values, errors = estimates.values[part].tolist(), estimates.std_errors[part].tolist()
    statistics, p_values = estimates.tests()
    df = estimates.df_of()
    letter = "z" if estimates.df == np.inf else "t"
    columns = [
        Column("Estimate", values, beside=errors),
        Column("Std. Error", errors, beside=values),
        *([Column("df", df[part], "count")] if isinstance(df, np.ndarray) else []),
        Column(f"{letter} value", statistics[part], "statistic"),
        Column(f"Pr(>|{letter}|)", p_values[part], "p"),
    ]
    return Table(title, labels or estimates.names[part], columns, True, [LEGEND] * legend)


def table_frame(table: Table) -> pd.DataFrame:
    """A report's table as a frame of numbers."""
    columns = {column.name: column.values for column in table.columns}
    return pd.DataFrame(columns, index=list(table.labels) or None)
