"""The verbs that follow from coefficients and their covariance."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from statreg.errors import StatregError, check_choice, public
from statreg.fit.base import Fit
from statreg.fit.options import chosen_places
from statreg.fit.sections import aliasing_notes, interval_headings
from statreg.frame.labels import headings
from statreg.inference.estimates import Estimates
from statreg.numerics.arrays import Array
from statreg.report.document import Column, Line, Section, Table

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

    def intervals(
        self, level: float, method: str | None, vcov: Any, places: Sequence[int] | None = None
    ) -> Array:
        """The limits for `confint`. A model that profiles may leave all but `places` NaN."""
        check_choice("method", method, (None, "wald"))
        return self.estimates_under(vcov).intervals(level)

    @public
    def confint(
        self, level: float = 0.95, *, method: str | None = None, vcov: Any = None, parm: Any = None
    ) -> pd.DataFrame:
        """Confidence intervals for the coefficients, or for those that `parm` names."""
        names = self.estimates.names
        places = chosen_places(names, parm)
        return interval_frame(self.intervals(level, method, vcov, places), names, level, places)

    @public
    def tidy(self, *, conf_level: float | None = None, vcov: Any = None) -> pd.DataFrame:
        """A row for each coefficient, with `conf_low` and `conf_high` if a level is given."""
        estimates = self.estimates_under(vcov)
        limits = None if conf_level is None else self.intervals(conf_level, None, vcov)
        return tidy_frame(self.coefficient_keys(), estimates, limits)

    def brief(self) -> Sequence[Section]:
        estimates = self.estimates
        return [Table("Coefficients", estimates.names, [Column("Estimate", estimates.values)])]

    def aliasing_notes(self) -> list[Line]:
        return aliasing_notes(self.estimates)


def tidy_frame(
    keys: Mapping[str, Sequence[Any]], estimates: Estimates, limits: Array | None
) -> pd.DataFrame:
    """A row for each coefficient: its `keys`, estimate and test, then any `limits`."""
    statistics, p_values = estimates.tests()
    columns: dict[str, Any] = {key: list(one) for key, one in keys.items()}
    columns |= {"estimate": estimates.values, "std_error": estimates.std_errors}
    columns |= {"df": estimates.df_of()} if np.ndim(estimates.df_of()) else {}
    columns |= {"statistic": statistics, "p_value": p_values}
    if limits is not None:
        columns["conf_low"], columns["conf_high"] = limits.T
    return pd.DataFrame(columns)


def interval_frame(
    limits: Array, names: Sequence[str], level: float, places: list[int]
) -> pd.DataFrame:
    """The result of `confint`."""
    return pd.DataFrame(limits[places], [names[at] for at in places], interval_headings(level))
