"""The `nls` function."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from statreg.errors import FormulaError, StatregError, public, warn
from statreg.formula.mean import read_mean
from statreg.formula.terms import sides
from statreg.formula.tree import Literal, Node, is_call, substitute, walk
from statreg.formula.units import parameter_units
from statreg.frame.curve import Curve, curve_variables
from statreg.frame.recipe import model_rows
from statreg.frame.request import Request, open_request
from statreg.models.nls.fit import NonlinearFit, fit_curve
from statreg.models.nls.notes import ORIGINS
from statreg.models.nls.options import (
    Setup,
    bounds_matrix,
    by_coefficient,
    by_name,
    number,
    start_vector,
)
from statreg.models.nls.variance import Variance


@public
def nls(
    formula: str,
    data: Any,
    *,
    start: Mapping[str, Any] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    fixed: Mapping[str, Any] | None = None,
    variance: str | None = None,
    units: Mapping[str, str] | None = None,
    weights: Any = None,
    subset: Any = None,
    env: Mapping[str, Any] | None = None,
) -> NonlinearFit:
    """Fit `y ~ nl(expression)` by least squares, with starting values for all, some or none.

    Here `nl()` may be left out, as in R.
    `bounds` maps a parameter to (lowest, highest), and `fixed` to a value that is not estimated.
    `variance` is "power(v)" or "exp(v)", where v is a column or `fitted`, or "by(g)". `units`
    maps columns to units such as "mg/L", from which those of the parameters follow.

    >>> fit = sr.nls("rate ~ nl(a*conc/(v + conc))", sr.dataset("puromycin"))
    >>> fit.coef().round(3).to_dict()
    {'a': 190.806, 'v': 0.06}
    """
    response, right = sides(formula)
    if not is_call(right, "nl") and not any(is_call(node, "nl") for node in walk(right)):
        formula = f"{response.text if response else ''} ~ nl({right.text})"
    request = open_request(
        nls, formula, data, start=start, bounds=bounds, fixed=fixed, variance=variance,
        units=units, weights=weights, subset=subset, env=env,
    )  # fmt: skip
    written, table = request.terms.mean, request.table
    if written is None:
        raise FormulaError("nl() must be the whole right side, as in 'y ~ nl(a*x/(v + x))'.")
    whole = function = read_mean(written, table, request.env)
    held = by_name("fixed", fixed)
    constants = {
        name: number("fixed", name, held[name])
        for name in held
        if name in whole.parameters and name not in whole.groups
    }
    if constants:
        if len(constants) == len(whole.parameters):
            raise StatregError("fixed= holds every parameter, so there is nothing to estimate.")
        values = {name: Literal(value) for name, value in constants.items()}
        function = read_mean(substitute(written, values), table, request.env)
    spread = None if variance is None else Variance.read(variance)
    extra = curve_variables(function, request) + (spread.variables if spread else [])
    derived = {} if units is None else _units(request, written, whole.parameters, units)
    rows = model_rows(request, extra=extra)
    curve = Curve.on(function, rows)
    if len(held) > len(constants):
        curve = _with_fixed_groups(
            curve, {k: v for k, v in held.items() if k not in constants}, request
        )
    held = constants | (curve.fixed or {})
    limits = None
    if bounds is not None:
        given = by_coefficient("bounds", by_name("bounds", bounds), curve, held, table)
        limits = bounds_matrix(given, curve)
    # A start for a fixed parameter does no harm: one dict of starts may serve several fits.
    given = {name: one for name, one in by_name("start", start).items() if name not in held}
    first = start_vector(by_coefficient("start", given, curve, held, table), curve, limits)
    setup = Setup(curve, limits, spread and spread.on(rows), held, derived)
    fit = fit_curve(request, rows, setup, first, again=False)
    if fit.optimum.origin in ORIGINS:
        warn(ORIGINS[fit.optimum.origin])
    return fit


def _with_fixed_groups(curve: Curve, held: dict[str, Any], request: Request) -> Curve:
    values = by_coefficient("fixed", held, curve, (), request.table)
    curve = replace(curve, fixed={name: number("fixed", name, one) for name, one in values.items()})
    if not np.all(curve.sizes):
        name = curve.function.parameters[curve.sizes.index(0)]
        raise StatregError(f"fixed= holds {name} in every group. Put its values in a column.")
    return curve


def _units(
    request: Request, written: Node, parameters: tuple[str, ...], units: Any
) -> dict[str, str]:
    response = request.terms.response
    if response is None:
        return {}
    known = [*request.table.names, *request.env, *parameters]
    return parameter_units(
        response, written, parameters, by_name("units", units), known, request.env
    )
