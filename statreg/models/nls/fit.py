"""The `nls` function and its fit."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from statreg.errors import (
    DataError,
    FitError,
    FormulaError,
    StatregError,
    listing,
    public,
    suggestion,
)
from statreg.fit.least_squares import LeastSquares
from statreg.formula.mean import read_mean
from statreg.formula.terms import Terms
from statreg.formula.tree import names_in
from statreg.frame.curve import Curve, curve_variables
from statreg.frame.recipe import model_rows
from statreg.frame.request import Request, open_request
from statreg.frame.rows import Block, Rows
from statreg.inference.estimates import Estimates
from statreg.models.base import Model
from statreg.models.nls.search import starts
from statreg.models.nls.solver import polish, weighted_squares
from statreg.numerics.arrays import Array
from statreg.numerics.least_squares import Solution, solve
from statreg.numerics.matrix import Matrix
from statreg.report.document import Line


@public
def nls(
    formula: str,
    data: Any,
    *,
    start: Mapping[str, float] | None = None,
    weights: Any = None,
    subset: Any = None,
    env: Mapping[str, Any] | None = None,
) -> "NonlinearFit":
    """Fit `y ~ nl(expression)` by least squares, with starting values for all, some or none.

    >>> fit = sr.nls("rate ~ nl(a*conc/(v + conc))", sr.dataset("puromycin"))
    >>> fit.coef().round(3).to_dict()
    {'a': 190.806, 'v': 0.06}
    """
    request = open_request(nls, formula, data, start=start, weights=weights, subset=subset, env=env)
    if request.terms.mean is None:
        raise FormulaError("nls() needs its mean inside nl(), as in 'y ~ nl(a*x/(v + x))'.")
    function = read_mean(request.terms.mean, request.table, request.env)
    rows = model_rows(request, extra=curve_variables(function, request))
    curve = Curve.on(function, rows)
    given = dict(start if start is not None else {})
    for name in given:
        if name not in function.parameters:
            raise StatregError(
                f"start= names {name!r}, which is not among the parameters "
                f"{listing(function.parameters)}.{suggestion(name, function.parameters)}"
            )
    if len(given) < len(function.parameters):
        return _fit(request, rows, curve, starts(curve, rows, given))
    return _fit(
        request, rows, curve, [np.repeat([given[one] for one in function.parameters], curve.sizes)]
    )


def _fit(request: Request, rows: Rows, curve: Curve, candidates: list[Array]) -> "NonlinearFit":
    if rows.n < len(curve.names):
        raise DataError(f"{rows.n} rows are too few for {len(curve.names)} parameters.")
    runs = [run for run in (polish(curve, rows, one) for one in candidates) if run is not None]
    if not runs:
        raise FitError("The mean is undefined at the starting values. Pass others as start=.")
    best = min(runs, key=lambda run: (not run.converged, run.local.value))
    solution = solve(best.local.state)
    if solution.rank < len(curve.names):
        tangled = [curve.names[place] for place in np.flatnonzero(solution.null_space.any(axis=1))]
        raise FitError(f"The data cannot tell the effects of {listing(tangled)} apart.")
    if not best.converged:
        raise FitError(f"The estimates of {listing(curve.names)} did not converge. Try start=.")
    return NonlinearFit(request, rows, replace(solution, coef=best.point), curve, best.iterations)


@dataclass(frozen=True, eq=False, repr=False)
class NonlinearFit(LeastSquares, Model):
    """The result of `nls`. Its `solution` is that of the tangent plane at the estimate."""

    title = "Nonlinear least squares"

    solution: Solution
    curve: Curve
    iterations: int

    def refit(self, rows: Rows) -> Self:
        return _fit(self.request, rows, self.curve, [self.solution.coef])  # type: ignore[return-value]

    @property
    def names(self) -> tuple[str, ...]:
        return self.curve.names

    def inherited_options(self, terms: Terms) -> dict[str, Any]:
        options = super().inherited_options(terms)
        if options["start"] is not None and terms.mean is not None:
            kept = names_in(terms.mean)
            options["start"] = {k: v for k, v in dict(options["start"]).items() if k in kept}
        return options

    def mean(self, block: Block) -> Array:
        return self.curve.value(self.solution.coef, block)

    def mean_and_jacobian(self, block: Block) -> tuple[Array, Matrix]:
        return self.curve.value_and_jacobian(self.solution.coef, block)

    @functools.cached_property
    def _total(self) -> float:
        def sums(block: Block) -> Array:
            if block.weights is None:
                return np.array([block.n, block.y.sum()])
            return np.array([block.weights.sum(), block.weights @ block.y])

        weight, total = self.rows.reduce(sums)
        return self.rows.reduce(
            lambda block: weighted_squares(block.y - total / weight, block.weights)
        )

    def total_squares(self) -> tuple[float, int]:
        return self._total, self.rows.n - 1

    def closing_lines(self, figures: dict[str, Any], estimates: Estimates) -> list[Line]:
        return [
            ("Residual degrees of freedom: ", figures["df_residual"]),
            ("Converged in ", self.iterations, " iterations."),
        ]
