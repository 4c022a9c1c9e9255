"""What a bootstrap records of each replicate."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from statreg.analysis.hypotheses import constants_of
from statreg.errors import DataError, StatregError
from statreg.fit.base import Fit
from statreg.fit.capability import not_applicable
from statreg.fit.wald import Wald
from statreg.inference.expressions import Expression, read_expressions
from statreg.numerics.arrays import Array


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
    except TypeError, ValueError:
        found = pd.Series(np.empty(0))
    if found.empty:
        raise StatregError("statistic= must return a number, an array, a Series or a dict of them.")
    return found
