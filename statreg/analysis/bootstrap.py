"""The bootstrap, and what its replicates say."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statreg.analysis.replication import UNDETERMINED, Replicator
from statreg.analysis.sampling_units import Units, units_of
from statreg.analysis.statistic import Statistic
from statreg.errors import (
    FitError,
    StatregError,
    check_choice,
    check_count,
    check_memory,
    check_share,
    listing,
    public,
    warn,
)
from statreg.fit.base import Fit
from statreg.fit.capability import not_applicable
from statreg.fit.least_squares import LeastSquares
from statreg.fit.options import chosen_places
from statreg.fit.sections import interval_headings
from statreg.fit.wald import interval_frame
from statreg.inference.estimates import bounds
from statreg.inference.resampling import (
    acceleration_of,
    bca_shares,
    order_quantiles,
    seed_of,
)
from statreg.numerics.arrays import Array, norms
from statreg.report.document import Column, Line, Section, Table, Text
from statreg.report.progress import Progress
from statreg.report.report import Reported

_METHODS = ("percentile", "bca", "basic", "normal")
_FEWEST_JACKKNIFE_GROUPS = 200


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Reported):
    """The `replicates` of some statistics beside their `estimate`, for `confint`, `tidy`, `vcov`.

    `failures` counts the replicates that lack a value, by cause; `seed` repeats the draws.
    """

    fit: Fit
    resampled: str
    seed: int
    failures: dict[str, int]
    _statistic: Statistic
    _units: Units
    _values: Array
    _progress: bool | None

    @property
    def n(self) -> int:
        """The number of replicates, failed ones included."""
        return len(self._values)

    @property
    def failed(self) -> int:
        """The number of replicates in which some statistic has no value."""
        return sum(self.failures.values())

    @property
    def estimate(self) -> "pd.Series[float]":
        """The statistics on the data themselves."""
        return pd.Series(self._statistic.observed, list(self._statistic.names), copy=True)

    @property
    def replicates(self) -> pd.DataFrame:
        """A row for each replicate; NaN where it failed."""
        return pd.DataFrame(self._values, columns=list(self._statistic.names), copy=True)

    @functools.cached_property
    def _columns(self) -> list[Array]:
        return [column[np.isfinite(column)] for column in self._values.T]

    @functools.cached_property
    def _moments(self) -> tuple[Array, Array]:
        """The bias and the standard error."""
        found = np.full((len(self._columns), 2), np.nan)
        for place, values in enumerate(self._columns):
            if len(values) > 1:
                spread = norms(values - values.mean(), axis=0) / np.sqrt(len(values) - 1)
                found[place] = values.mean(), spread
        return found[:, 0] - self._statistic.observed, found[:, 1]

    @functools.cached_property
    def _acceleration(self) -> Array:
        """By the jackknife. It leaves out random groups where units outnumber the replicates."""
        units, replicator = self._units, Replicator(self.fit, self._statistic, self._units)
        groups, whole = min(units.count, max(self.n, _FEWEST_JACKKNIFE_GROUPS)), np.uint8(1)
        frequencies = np.ones(groups)
        if units.frequencies is not None:
            groups, whole, frequencies = units.count, units.frequencies, units.frequencies  # type: ignore[assignment]
        member = np.random.default_rng(self.seed).permutation(units.count) % groups
        member = np.arange(groups) if groups == units.count else member
        found = []
        with Progress("Jackknife", groups, self._progress) as progress:
            for start in range(0, groups, replicator.batch):
                left_out = np.arange(start, min(start + replicator.batch, groups))
                found.append(replicator.on_counts(whole - (member == left_out[:, None])))
                progress.advance(len(left_out))
        return acceleration_of(np.vstack(found), frequencies)

    def _limits(self, level: float, method: str) -> tuple[Array, list[str]]:
        """The limits, and the statistics for which one is merely an extreme replicate."""
        check_share("level", level)
        check_choice("method", method, _METHODS)
        observed, (bias, errors) = self._statistic.observed, self._moments
        if method == "normal":
            return bounds(observed - bias, errors, np.inf, level), []
        limits, rough = np.full((len(observed), 2), np.nan), []
        for place in np.flatnonzero(~np.isnan(errors)).tolist():
            values, shares = self._columns[place], np.array([1 - level, 1 + level]) / 2
            if method == "bca":
                shares = bca_shares(values, observed.item(place), self._acceleration[place], shares)
            limits[place], beyond = order_quantiles(values, shares)
            if beyond or np.isnan(shares).any():
                rough.append(self._statistic.names[place])
        return 2 * observed[:, None] - limits[:, ::-1] if method == "basic" else limits, rough

    @public
    def confint(
        self, level: float = 0.95, *, method: str = "percentile", parm: Any = None
    ) -> pd.DataFrame:
        """Intervals by `method`: "percentile", "bca", "basic" or "normal"."""
        limits, rough = self._limits(level, method)
        if rough:
            warn(f"The replicates are too few for these limits of {listing(rough)}. Raise n=.")
        names = self._statistic.names
        return interval_frame(limits, names, level, chosen_places(names, parm))

    @public
    def tidy(self, *, conf_level: float | None = None, method: str = "percentile") -> pd.DataFrame:
        """`term, estimate, bias, std_error, failed`; `conf_level` adds limits by `method`."""
        check_choice("method", method, _METHODS)
        bias, errors = self._moments
        table = pd.DataFrame({"term": self._statistic.names, "estimate": self._statistic.observed})
        lost = [self.n - len(values) for values in self._columns]
        table = table.assign(bias=bias, std_error=errors, failed=lost)
        if conf_level is not None:
            table[["conf_low", "conf_high"]] = self.confint(conf_level, method=method).to_numpy()
        return table

    @public
    def vcov(self, type: None = None, cluster: None = None) -> pd.DataFrame:
        """The covariance of the replicates that did not fail, which any `vcov=` accepts."""
        if type is not None or cluster is not None:
            raise StatregError("Replicates have one covariance. Pass cluster= to bootstrap().")
        complete = np.isfinite(self._values[:, np.isfinite(self._statistic.observed)]).all(axis=1)
        if complete.sum() < 2:
            raise FitError("Fewer than two replicates have every value, so there is no covariance.")
        names = list(self._statistic.names)
        return pd.DataFrame(np.atleast_2d(np.cov(self._values[complete].T)), names, names)

    @public
    def summary(self) -> Bootstrap:
        """The replicates are their own report."""
        return self

    def document(self) -> tuple[str, Sequence[Section]]:
        with np.errstate(all="ignore"):
            (bias, errors), (limits, rough) = self._moments, self._limits(0.95, "percentile")
        named = {"Estimate": self._statistic.observed, "Bias": bias, "Std. Error": errors}
        named |= dict(zip(interval_headings(0.95), limits.T, strict=True))
        columns = [Column(name, one, "measure") for name, one in named.items()]
        lines: list[Line] = [
            (
                self.n,
                f" resamples of the {self.resampled}, seed {self.seed}; ",
                self.failed,
                " failed",
            )
        ]
        notes: list[Line] = [(count, " failed: ", why) for why, count in self.failures.items()]
        notes += ["The replicates are too few for the limits shown."] * bool(rough)
        table = Table("Percentile intervals", self._statistic.names, columns, footer=notes[:6])
        return f"Bootstrap of {self.fit.kind}: {self.fit.formula_line}", [Text("", lines), table]


@public
def bootstrap(
    fit: Any,
    n: int = 2000,
    seed: int | None = None,
    *,
    method: str = "cases",
    statistic: Any = None,
    cluster: Any = None,
    progress: bool | None = None,
) -> Bootstrap:
    """Refit on `n` resamples of the "cases" or, for `lm` and `nls`, of the "residuals".

    `statistic` is what to record instead of the coefficients: expressions in them, or a function
    of a fit. `cluster` draws whole groups of rows, as is always done for `lmer`. The result takes
    `confint` (percentile or BCa), `tidy` and `vcov`, and counts the replicates that failed.

    >>> found = sr.bootstrap(sr.lm("dist ~ speed", sr.dataset("cars")), 2000, seed=1)
    >>> found.tidy().std_error.round(1).tolist()[1], found.failed
    (0.4, 0)
    """
    if not isinstance(fit, Fit):
        raise not_applicable("bootstrap", fit)
    check_count("n", n, 2)
    check_choice("method", method, ("cases", "residuals"))
    if method == "residuals" and not (isinstance(fit, LeastSquares) and cluster is None):
        raise StatregError(
            "method='residuals' is for lm and nls fits, without cluster=. Use method='cases'."
        )
    seed, recorded = seed_of(seed), Statistic(fit, statistic)
    expected = np.isfinite(recorded.observed)
    if np.isinf(recorded.observed).any() or not expected.any():
        lost = [name for name, known in zip(recorded.names, expected, strict=True) if not known]
        raise FitError(f"There is no finite estimate to bootstrap: {listing(lost) or 'no terms'}.")
    check_memory(4 * n * len(recorded.names), f"Keeping {n:,} replicates")
    units = units_of(fit, fit.rows.in_memory(), cluster)
    replicator, random = Replicator(fit, recorded, units), np.random.default_rng(seed)
    values = np.empty((n, len(recorded.names)))
    with Progress("Bootstrap", n, progress) as bar:
        for start in range(0, n, replicator.batch):
            some = values[start : start + replicator.batch]
            if method == "cases":
                some[:] = replicator.on_counts(units.draw(random, len(some)))
            else:
                some[:] = replicator.on_residuals(random, len(some))
            bar.advance(len(some))
    values[~np.isfinite(values) | ~expected] = np.nan
    failures, failed = replicator.failures, int(np.isnan(values[:, expected]).any(axis=1).sum())
    failures[UNDETERMINED] = failed - failures.total()
    causes = {why: count for why, count in failures.most_common() if count}
    if np.isnan(values).all():
        raise FitError(f"Every replicate failed. {next(iter(causes))}")
    if failed:
        warn(
            f"{failed:,} of {n:,} replicates failed, and the results rest on the others. "
            + next(iter(causes))
        )
    if replicator.cautions:
        warn(f"{len(replicator.cautions):,} of {n:,} replicates warned: {replicator.cautions[0]}")
    resampled = units.name if method == "cases" else method
    return Bootstrap(fit, resampled, seed, causes, recorded, units, values, progress)
