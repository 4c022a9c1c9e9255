"""Computing a statistic again on resampled data."""

import functools
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from statreg.analysis.sampling_units import Units
from statreg.analysis.statistic import Statistic
from statreg.errors import DataError, StatregError, held_warnings
from statreg.fit.base import Fit
from statreg.fit.least_squares import LeastSquares
from statreg.frame.request import Request
from statreg.frame.rows import Frame
from statreg.frame.table import Table
from statreg.inference.influence import Deletion
from statreg.numerics.arrays import Array

UNDETERMINED = "A value was undefined or infinite, as when a level is absent or classes separate."
_WIDEST_BATCHED = 80
_MOST_INFLATION = 1e3


class _Repeated(Exception):
    """Not a StatregError, which would pass for the failure of one replicate or one fold."""


class _Unrepeatable:
    """Stands for the model function where a replicate has values that the data do not hold."""

    def __init__(self, kind: str) -> None:
        self.__name__ = kind

    def __call__(self, *args: Any, **options: Any) -> NoReturn:
        raise _Repeated


class Replicator:
    """Refits a model on resamples. A failed replicate is NaN, and `failures` counts the causes."""

    def __init__(self, fit: Fit, statistic: Statistic, units: Units) -> None:
        self.fit, self.statistic, self.units = fit, statistic, units
        self.frame = fit.rows.in_memory()
        self.failures: Counter[str] = Counter()
        self.cautions: list[str] = []  # A warning for each replicate that gave one yet succeeded.
        if fit.request.options.get("method") == "auto":  # Every replicate is of one estimator.
            options = fit.request.options | {"method": fit.method}  # type: ignore[attr-defined]
            self.fit = replace(fit, request=replace(fit.request, options=options))
        self.batched = (
            fit.kind == "lm"
            and statistic.function is None
            and 0 < len(self.frame.design.names) <= _WIDEST_BATCHED
        )

    @property
    def batch(self) -> int:
        """How many replicates to take at a time."""
        return min(max(32_000_000 // self.frame.n, 1), 1000) if self.batched else 1

    @functools.cached_property
    def _table(self) -> Table:
        return Table(self.frame.table.frame.copy(deep=False))  # In memory, even if it was Dask's.

    def _request_for(self, resample: Frame, copies_rows: bool) -> Request:
        """The call that stands for a replicate, so that `update` or `step` on it sees its rows."""
        request = self.fit.request
        if not copies_rows:
            return replace(request, model=_Unrepeatable(self.fit.kind))
        options = request.options | {"subset": resample.positions}
        if self.units.frequencies is not None:
            options["weights"] = np.bincount(resample.positions, resample.weights, self._table.n)
        return replace(request, table=self._table, options=options)

    def _refitted(self, frames: Iterable[Frame], copies_rows: bool = True) -> Array:
        found = []
        for frame in frames:
            fit = self.fit
            if self.statistic.function is not None:
                request = self._request_for(frame, copies_rows and not self.units.nested)
                fit = replace(fit, request=request)
            try:
                with held_warnings() as held:
                    found.append(self.statistic.of_fit(fit.refit(frame)))
                if (np.isfinite(found[-1]) == np.isfinite(self.statistic.observed)).all():
                    self.cautions += held[:1]
            except _Repeated:
                raise StatregError(
                    "statistic= fits the formula again, as update() and step() do, which is "
                    "possible only with method='cases' and no random terms."
                ) from None
            except StatregError as error:
                self.failures[str(error).partition(". ")[0].removesuffix(".") + "."] += 1
                found.append(np.full(len(self.statistic.names), np.nan))
        return np.reshape(found, (-1, len(self.statistic.names)))

    @functools.cached_property
    def _least_squares(self) -> LeastSquares:
        assert isinstance(self.fit, LeastSquares)
        return self.fit

    @functools.cached_property
    def _orthonormal(self) -> Array:
        """A row for each orthonormal direction of the weighted design, then the residuals."""
        fit = self._least_squares

        def columns(block: Any) -> Array:
            tangent = fit.tangent(block)
            return np.column_stack([fit.linearisation.orthonormal(tangent), tangent.pearson])

        return np.ascontiguousarray(self.frame.collect(columns).T)

    def _moved(self, effects: Array) -> Array:
        """The statistic after moves of the coefficients, in the orthonormal directions."""
        fit = self._least_squares
        moves = effects @ fit.linearisation.reported_root.T
        return self.statistic.of_coefficients(fit.estimates.values + moves)

    def on_counts(self, counts: Array) -> Array:
        """The statistic on resamples, each a row of how often every unit was drawn."""
        if not self.batched:
            return self._refitted(self.units.rows(self.frame, one) for one in counts)
        # On orthonormal columns a resample's normal equations are near the identity, so they lose
        # nothing. One that is not, because it lacks a level or a far point, gets a real refit.
        both, codes = self._orthonormal, self.units.codes
        rank = len(both) - 1
        left, right = np.triu_indices(rank, m=rank + 1)
        sums, step = np.zeros((len(counts), len(left))), 256
        for some in (slice(start, start + step) for start in range(0, self.frame.n, step)):
            drawn = counts[:, some if codes is None else codes[some]].astype(float)
            sums += drawn @ (both[left, some] * both[right, some]).T
        gram = np.empty((len(counts), rank + 1, rank + 1))
        gram[:, left, right] = gram[:, right, left] = sums
        inverse = np.linalg.inv(gram[:, :-1, :-1] + 1e-14 * np.eye(rank))
        found = self._moved(np.einsum("bij,bj->bi", inverse, gram[:, :-1, -1]))
        inflation = np.abs(np.einsum("bii->bi", inverse)).max(axis=1, initial=0)
        doubtful = ~(inflation < _MOST_INFLATION)
        found[doubtful] = self._refitted(self.units.rows(self.frame, c) for c in counts[doubtful])
        return found

    @functools.cached_property
    def _errors(self) -> tuple[Array, Array, Array]:
        """The residuals corrected for leverage and centred; each row's mean and its spread."""
        fit = self._least_squares

        def columns(block: Any) -> Array:
            row = Deletion(fit.linearisation, block)
            weights = row.tangent.weights
            spread = np.ones(block.n) if weights is None else weights**-0.5
            corrected = row.tangent.pearson / np.sqrt(row.slack)
            return np.column_stack([corrected, fit.mean(block), spread])

        corrected, means, spreads = self.frame.collect(columns).T
        pool = corrected[~np.isnan(corrected)]
        if len(pool) < 2:
            raise DataError("The fit has no residuals to resample.")
        return pool - pool.mean(), means, spreads

    def on_residuals(self, random: np.random.Generator, resamples: int) -> Array:
        """The statistic with the predictors held and the errors drawn from the residuals."""
        pool, means, spreads = self._errors
        draws = (pool.take(random.integers(len(pool), size=len(means))) for _ in range(resamples))
        if self.batched:
            return self._moved(np.array([self._orthonormal[:-1] @ errors for errors in draws]))
        frame = replace(self.frame, whole=None)
        resampled = (replace(frame, y=means + spreads * errors) for errors in draws)
        return self._refitted(resampled, copies_rows=False)
