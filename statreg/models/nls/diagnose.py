"""Errors that say why there is no fit, and what to do."""

from collections.abc import Collection, Sequence

import numpy as np

from statreg.errors import FitError, listing, suggestion
from statreg.formula.tree import Node, is_call, walk
from statreg.frame.curve import Curve
from statreg.frame.rows import Block, Rows
from statreg.models.nls.search import identifiable
from statreg.models.nls.solver import Problem, Run
from statreg.numerics.arrays import Array


def _values(names: Sequence[str], coef: Array, places: Sequence[int]) -> str:
    return listing(f"{names[place]} = {coef[place]:.4g}" for place in places)


def _typos(curve: Curve, columns: Sequence[str]) -> str:
    """A sentence on the first parameter that looks like a misspelt column."""
    for name in curve.function.parameters:
        if hint := suggestion(name, columns, 0.7):
            return f" {name!r} is not a column, so it was taken for a parameter.{hint}"
    return ""


def _culprit(curve: Curve, coef: Array, block: Block, root: Node) -> tuple[Node, int, float] | None:
    """The innermost part to blame for the first row in which `root` is not finite."""
    function, arguments = curve.function, curve.arguments(coef, block)
    broken = ~np.isfinite(np.broadcast_to(function.compile(root)(arguments)[0], block.n))
    if not broken.any():
        return None
    row, nodes = int(broken.argmax()), list(walk(root))
    at_row = [one[row] if np.ndim(one) else one for one in arguments]
    value = dict(zip(nodes, map(float, function.compile(*nodes)(at_row)), strict=True))
    node = root
    while True:
        args = node.args
        if is_call(node, "ifelse") and np.isfinite(value[args[0]]):
            args = (args[1] if value[args[0]] else args[2],)
        worse = [arg for arg in args if not np.isfinite(value[arg])]
        if not worse:
            return node, row, value[node]
        node = max(worse, key=lambda arg: bool(np.isnan(value[arg])))


def _undefined(curve: Curve, rows: Rows, coef: Array, roots: Sequence[Node], nan_only: bool) -> str:
    def of_block(block: Block) -> str:
        for root in roots:
            if (found := _culprit(curve, coef, block, root)) is None:
                continue
            node, row, value = found
            if np.isnan(value) or not nan_only:
                state = "undefined" if np.isnan(value) else "infinite"
                text = curve.function.readable(node).text
                return f"{text:.200} is {state} in row {block.row_name(row)}"
        return ""

    return rows.reduce(of_block, lambda first, second: first or second)


def undefined_at(curve: Curve, rows: Rows, coef: Array, given: bool) -> FitError:
    """The error for coefficients at which the mean or its slope cannot be computed."""
    function = curve.function
    fault = _undefined(curve, rows, coef, [function.expression], False)
    if not fault and (fault := _undefined(curve, rows, coef, function.derivatives, False)):
        fault += ", in a derivative"
    fault = fault or "the sum of squares overflows"
    values = _values(curve.names, coef, range(len(curve.names)))
    if given:
        return FitError(
            f"At the start ({values}), {fault}. Give other values, or leave start= out."
        )
    return FitError(
        f"No values were found at which the mean is defined in every row: at {values}, {fault}. "
        "Check the expression and the data, or pass start=."
    )


def check_partial_start(curve: Curve, rows: Rows, coef: Array, given: Collection[str]) -> None:
    """Raise if the values given leave the mean undefined, whatever the others are."""
    function = curve.function

    def settled(node: Node) -> bool:
        return set(function.parameters_in(node)) <= set(given)

    parts = walk(function.expression, lambda node: is_call(node, "ifelse") or settled(node))
    roots = [node for node in parts if node.args and settled(node)]
    if fault := _undefined(curve, rows, coef, roots, True):
        raise FitError(f"At the start, {fault}. Give other values, or leave start= out.")


def _far_origin(curve: Curve, block: Block, coef: Array) -> str:
    """A sentence on a predictor, such as a date, that drives an estimate out of a float's range."""
    extreme = (np.abs(np.log10(np.abs(coef[coef != 0]))) > 100).any()
    for name, values in zip(curve.function.inputs, curve.inputs(block), strict=True):
        if extreme and np.ndim(values) and np.ptp(values) < 0.1 * np.abs(values).min():
            return f" Since {name} is far from zero, try {name} - {values.min():.6g} in its place."
    return ""


def no_optimum(
    problem: Problem, names: Sequence[str], run: Run, tangled: list[int], columns: Sequence[str]
) -> FitError:
    """The error for a best run that is no fit."""
    curve, rows = problem.curve, problem.rows
    block = rows.sample(10_000).block()
    hint = _typos(curve, columns) or _far_origin(curve, block, run.coef)
    # Effects also merge as estimates run off together, though elsewhere they can be told apart.
    stuck = run.converged and (len(tangled) == 1 or curve.levels or curve.function.has_breaks)
    if tangled and (stuck or not identifiable(curve, rows)):
        shown = listing(names[place] for place in tangled)
        varying = [one for one in curve.inputs(block) if np.ndim(one)]
        distinct = np.unique(varying, axis=1).shape[1] if varying else 1
        if not hint and distinct < len(curve.function.parameters):
            hint = f" The predictors take only {distinct} distinct value(s)."
        fault = (
            f"The data cannot tell the effects of {shown} apart"
            if len(tangled) > 1
            else f"The data say nothing about {shown}"
        )
        return FitError(
            f"{fault} (the search ended at {_values(names, run.coef, tangled)})."
            + (hint or " Remove a parameter, or hold one with fixed=.")
        )
    if not tangled and run.iterations < 200 and problem.variance is None:
        function, onward = curve.function, run.coef + 1e-3 * run.local.step
        if fault := _undefined(curve, rows, onward, [function.expression], True):
            return FitError(
                f"The estimates did not converge: at {_values(names, run.coef, range(len(names)))} "
                f"they reach the edge of the curve's domain, beyond which {fault}. "
                "Keep them inside it with bounds=."
            )
    moving = np.abs(run.local.step) / np.abs(run.coef)
    moving = np.where(np.isnan(moving), 0, np.minimum(moving, 1))
    places = sorted({*tangled, *np.flatnonzero(moving >= 0.1 * moving.max()).tolist()})
    return FitError(
        f"The estimates of {listing(names[place] for place in places)} did not converge: the fit "
        f"still improves as they run off (they had reached {_values(names, run.coef, places)}). "
        "The best curve is probably a limit of this one, in which the data cannot tell them apart."
        + (hint or " Use a simpler curve, or hold a parameter with fixed= or bounds=.")
    )
