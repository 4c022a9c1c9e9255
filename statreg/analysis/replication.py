"""Computing a statistic again on resampled data."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statreg.analysis.hypotheses import constants_of
from statreg.analysis.traits import classifies
from statreg.errors import DataError, StatregError, held_warnings, listing
from statreg.fit.base import Fit
from statreg.fit.capability import not_applicable
from statreg.fit.least_squares import LeastSquares
from statreg.fit.wald import Wald
from statreg.formula.values import Factor
from statreg.frame.codes import pattern_codes
from statreg.frame.columns import by_row, sort_key
from statreg.frame.design import Variable
from statreg.frame.rows import Frame
from statreg.inference.expressions import Expression, read_expressions
from statreg.inference.influence import Deletion
from statreg.inference.resampling import draw_counts
from statreg.numerics.arrays import Array

UNDETERMINED = "A value was undefined or infinite, as when a level is absent or classes separate."
_WIDEST_BATCHED = 80
_MOST_INFLATION = 1e3


class Statistic:
    """What is recorded of each replicate: the coefficients, expressions in them, or a function."""

    def __init__(self, fit: Fit, given: Any) -> None:
        self.function: Callable[[Any], Any] | None = given if callable(given) else None
        self.expressions: dict[str, Expression] = {}
        if self.function is not None:
            found = _labelled(self.function(fit))
            self.names, self.observed = tuple(map(str, found.index)), found.to_numpy()
            return
        if not isinstance(fit, Wald):
            raise not_applicable(
                "bootstrap",
                fit,
                "It has no coefficients, unless you pass a function as statistic=.",
            )
        self.names = fit.estimates.names
        self.aliased = np.isnan(fit.estimates.values)
        if given is not None:
            self.expressions = read_expressions(given, self.names, constants_of(fit))
            self.names = tuple(self.expressions)
        self.observed = self.of_coefficients(fit.estimates.values)

    def of_coefficients(self, coefficients: Array) -> Array:
        if not self.expressions:
            return coefficients
        return np.array([one(coefficients) for one in self.expressions.values()]).T

    def of_fit(self, fit: Any) -> Array:
        if self.function is not None:
            found = _labelled(self.function(fit))
            if tuple(map(str, found.index)) != self.names:
                raise DataError("The statistic's labels changed.")
            return found.to_numpy()
        # The estimates of an rq fit bring its standard errors, which cost more than the fit.
        values = np.array(fit.coef(), dtype=float) if fit.kind == "rq" else fit.estimates.values
        if values.size != len(self.aliased):
            raise DataError("The resample has other coefficients.")
        values = values.ravel(order="F")
        lost = np.isnan(values) & ~self.aliased
        if lost.any() and fit.estimates.null_space is not None:
            # The columns that a newly aliased one depends on have absorbed its effect.
            relations = fit.estimates.null_space[:, fit.estimates.null_space[lost].any(axis=0)]
            values = np.where(relations.any(axis=1), np.nan, values)
        return self.of_coefficients(values)


def _labelled(result: Any) -> "pd.Series[float]":
    if isinstance(result, pd.DataFrame):
        names = [f"{row}:{column}" for row in result.index for column in result.columns]
        result = pd.Series(result.to_numpy().ravel(), names)
    try:
        if not isinstance(result, pd.Series | Mapping):
            values = np.ravel(result)
            result = pd.Series(values, [f"t{place + 1}" for place in range(len(values))])
        found: pd.Series[float] = pd.Series(result).astype(float)
    except (TypeError, ValueError):
        found = pd.Series(np.empty(0))
    if found.empty:
        raise StatregError("statistic= must return a number, an array, a Series or a dict of them.")
    return found


@dataclass(frozen=True, eq=False)
class Units:
    """What is drawn: rows, whole clusters, or the individuals that frequency weights count.

    `codes` gives each row's cluster. `nested` are the groupings whose levels are drawn with it.
    """

    count: int
    name: str = "rows"
    codes: Array | None = None
    frequencies: Array | None = None
    nested: tuple[Variable, ...] = ()

    def draw(self, random: np.random.Generator, resamples: int) -> Array:
        if self.frequencies is None:
            return draw_counts(random, resamples, self.count)
        total = self.frequencies.sum()
        return random.multinomial(int(total), self.frequencies / total, resamples)

    def rows(self, frame: Frame, counts: Array) -> Frame:
        """The rows of one resample."""
        if self.frequencies is not None:
            places = np.flatnonzero(counts)
            return replace(frame.take(places), weights=counts[places].astype(float))
        repeats = (counts if self.codes is None else counts[self.codes]).astype(np.intp)
        places = np.repeat(np.arange(frame.n), repeats)
        drawn = frame.take(places)
        if self.nested:
            # A group that is drawn twice is two groups, each with an effect of its own.
            copy = np.arange(len(places)) - np.repeat(np.cumsum(repeats) - repeats, repeats)
            for variable in self.nested:
                codes = pattern_codes([drawn.values[variable].codes, copy], len(places))
                drawn.values[variable] = Factor(codes, tuple(map(str, range(codes.max() + 1))))
        return drawn


def counts_individuals(fit: Fit, frame: Frame) -> bool:
    """Whether the rows are cells of a table: each is of one class, and its weight is a count."""
    if not classifies(fit) or frame.weights is None or (frame.weights % 1).any():
        return False
    y = frame.block().y
    return bool(y.ndim == 1 and not (y % 1).any() and frame.weights.max() > 1)


def units_of(fit: Fit, frame: Frame, cluster: Any) -> Units:
    """The units that are independent under the model, or the user's clusters."""
    groupings = {
        variable: value
        for variable, value in frame.values.items()
        if variable.role == "group" and fit.request.terms.random
    }
    if cluster is not None:
        key = sort_key(by_row("cluster", cluster, fit.request, frame))
        name = f"clusters of {cluster}" if isinstance(cluster, str) else "clusters"
    elif groupings:
        outermost = min(groupings, key=lambda variable: len(groupings[variable].levels))
        key, name = groupings[outermost].codes, f"groups of {outermost.text}"
    elif counts_individuals(fit, frame):
        return Units(frame.n, "individuals", frequencies=frame.weights)
    else:
        return Units(frame.n)
    codes = pattern_codes([key], frame.n)
    if not codes.any():
        raise DataError("cluster= needs at least two clusters.")
    crossed = [
        variable.text
        for variable, factor in groupings.items()
        if pattern_codes([factor.codes, codes], frame.n).max() >= len(factor.used_levels())
    ]
    if crossed:
        raise DataError(
            f"bootstrap() resamples whole {name}, but the random effects of {listing(crossed)} "
            "cross them, so they are not independent. Use confint()."
        )
    return Units(int(codes.max()) + 1, name, codes, None, tuple(groupings))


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

    def _refitted(self, frames: Iterable[Frame]) -> Array:
        found = []
        for frame in frames:
            try:
                with held_warnings() as held:
                    found.append(self.statistic.of_fit(self.fit.refit(frame)))
                if (np.isfinite(found[-1]) == np.isfinite(self.statistic.observed)).all():
                    self.cautions += held[:1]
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
        return self._refitted(replace(frame, y=means + spreads * errors) for errors in draws)
