"""Estimated marginal means: the model's predictions, averaged over a grid of its predictors."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from statreg.analysis.hypotheses import estimates_for
from statreg.analysis.means_result import MarginalMeans
from statreg.analysis.reference_grid import ReferenceGrid
from statreg.analysis.scales import scale_of
from statreg.errors import (
    FormulaError,
    StatregError,
    check_choice,
    check_memory,
    check_share,
    listing,
    public,
)
from statreg.fit.capability import not_applicable
from statreg.fit.regression import Regression
from statreg.fit.sections import covariance_lines
from statreg.formula.parser import parse
from statreg.formula.tree import Literal, Name, Node, is_call, walk
from statreg.formula.values import label
from statreg.numerics.arrays import Array
from statreg.report.document import Line


@public
def emmeans(
    fit: Any,
    specs: Any = "~ 1",
    *,
    by: Any = None,
    at: Mapping[str, Any] | None = None,
    type: str = "link",
    weights: str = "equal",
    offset: float | None = None,
    level: float = 0.95,
    vcov: Any = None,
) -> MarginalMeans:
    """The mean at each level of some factors, as in "~ a * b | c", averaged over the others.

    Covariates stay at their means unless `at` gives values. `type="response"` undoes a link or a
    transformed response. The other factors' levels count equally, or with `weights` as
    "proportional" to their frequencies, or as the "cells" of the data. An offset stays at its
    mean, or at `offset`. The result has `table`, `pairs()`, `contrast()` and `letters()`.

    >>> fit = sr.lm("breaks ~ wool * tension", sr.dataset("warpbreaks"))
    >>> sr.emmeans(fit, "~ tension | wool").table.estimate.round(1).tolist()
    [44.6, 24.0, 24.6, 28.2, 28.8, 18.8]
    """
    estimates = estimates_for("emmeans", fit, vcov)
    classes = None if isinstance(fit, Regression) else getattr(fit, "class_names", None)
    if classes is None and not isinstance(fit, Regression):
        raise not_applicable("emmeans", fit, "Take one quantile at a time, with fit.at(tau).")
    check_choice("type", type, ("link", "response"))
    check_choice("weights", weights, ("equal", "proportional", "cells"))
    check_share("level", level)
    if not isinstance(at, Mapping | None):
        raise StatregError("at= is a dict of values by predictor, as in at={'x': [1, 2]}.")
    terms = fit.request.terms
    if offset is not None and not (isinstance(offset, numbers.Real) and terms.offsets):
        raise StatregError("offset= is a number, for a model that has an offset.")
    grid, response = ReferenceGrid(fit, at or {}), terms.response.text
    factors, groups = _read_specs(specs, by)
    own = {response, *grid.columns([terms.response])} if classes else set()
    factors, groups = (
        list(dict.fromkeys(response if one in own else grid.resolve(one) for one in names))
        for names in (factors, groups)
    )
    if set(factors) & set(groups):
        raise FormulaError(f"{listing(set(factors) & set(groups))} is on both sides of '|'.")
    groups = grid.with_parents(groups)
    factors = [name for name in grid.with_parents(factors) if name not in groups]
    if classes and response not in factors + groups:
        (groups if factors else factors).append(response)

    shown = [name for name in factors + groups if name in grid.axes]
    cells = grid.cells(shown)
    count = len(cells[shown[0]]) if shown else 1
    if not count:
        raise StatregError("No combination of the levels in at= exists, as they are nested.")
    chosen = {*shown, *map(grid.resolve, at or {})}
    if offset is None and terms.offsets and not chosen & set(grid.columns(terms.offsets)):
        offset = float(np.mean(grid.frame.offset))  # type: ignore[arg-type]
    if classes or terms.mean is not None:
        values, gradients = _curved_means(fit, grid, cells, count, weights, bool(classes))
    else:
        gradients, offsets = grid.linear(cells, count, weights)
        values = gradients @ estimates.coef + (offsets if offset is None else offset)
    labels = {name: grid.axes[name].labels for name in shown}
    if classes:
        cells = {name: np.tile(places, len(classes)) for name, places in cells.items()}
        cells[response] = np.repeat(np.arange(len(classes)), count)
        labels[response] = pd.Categorical(classes, classes)
    order = np.lexsort([np.arange(len(values)), *(cells[name] for name in factors + groups)])
    keys = {name: labels[name].take(cells[name][order]) for name in factors + groups}

    scale = None if classes else scale_of(fit)
    notes = _grid_notes(grid, shown, weights, offset)
    if classes:
        notes.append("The estimates are probabilities.")
    elif scale is not None and type == "response":
        compared = f"are {scale.ratio}" if scale.rate else "stay on that scale"
        notes.append(f"Back-transformed from the {scale.name} scale. Comparisons {compared}.")
    elif scale is not None:
        notes.append(f"On the {scale.name} scale; type='response' takes them back.")
    elif type == "response" and terms.response.args:
        notes.append(f"On the scale of {response}, which was not undone.")
    return MarginalMeans(
        response,
        tuple(factors),
        tuple(groups),
        pd.DataFrame(keys, index=range(len(order))),
        values[order],
        gradients[order],
        estimates,
        scale if type == "response" else None,
        level,
        (*notes, *covariance_lines(vcov)),
    )


def _read_specs(specs: Any, by: Any) -> tuple[list[str], list[str]]:
    """The names before and after "|"."""

    def names(given: Any) -> list[str]:
        listed = [given] if isinstance(given, str) else given
        if not (isinstance(listed, list | tuple) and all(isinstance(one, str) for one in listed)):
            raise StatregError("Name the factors in a formula such as '~ a | b', or in a list.")
        return list(listed)

    def factors_in(node: Node) -> list[str]:
        joins = ("+", "*", ":", "(")
        found = walk(node, lambda part: not is_call(part, *joins))
        return [
            part.name if isinstance(part, Name) else part.text
            for part in found
            if not (is_call(part, *joins) or part == Literal(1))
        ]

    groups = [] if by is None else names(by)
    if not (isinstance(specs, str) and set(specs) & set("~|*+:`")):
        return names(specs), groups
    tree = parse(specs)
    if is_call(tree, "~"):
        if len(tree.args) == 2:
            raise FormulaError(
                f"Write '~ {tree.args[1].text}', with no left side, then call .pairs() on it."
            )
        tree = tree.args[0]
    if is_call(tree, "|"):
        return factors_in(tree.args[0]), factors_in(tree.args[1]) + groups
    return factors_in(tree), groups


def _curved_means(
    fit: Any, grid: ReferenceGrid, cells: dict[str, Array], count: int, weights: str, classes: bool
) -> tuple[Array, Array]:
    """Means of a nonlinear function, which needs the whole grid, and their gradients."""
    piece = grid.average(grid.axes, cells, count, weights)
    average, width = piece[0], len(fit.estimates.names)
    depth = len(fit.class_names) if classes else 1
    check_memory(4 * average.weights.shape[1] * width * depth, "The reference grid")
    block = grid.read([piece]).block()
    if classes:
        values, gradients = fit.class_probabilities(block), fit.class_gradients(block)
    else:
        curve = fit.predictor_and_jacobian if hasattr(fit, "link") else fit.mean_and_jacobian
        mean, jacobian = curve(block)
        values, gradients = [mean], [jacobian.full()]
    return np.concatenate([*map(average, values)]), np.vstack([*map(average, gradients)])


def _grid_notes(
    grid: ReferenceGrid, shown: list[str], weights: str, offset: float | None
) -> list[Line]:
    terms = grid.request.terms
    read = grid.axes if offset is None else grid.columns(terms.variables)
    others = {name: grid.axes[name] for name in read if name not in shown}
    averaged = [name for name, axis in others.items() if len(axis) > 1]
    notes: list[Line] = []
    if averaged:
        how = "" if weights == "equal" else f", with {weights} weights"
        notes.append(f"Averaged over the levels of {listing(averaged, 12)}{how}.")
    held: list[Any] = []
    for name in [name for name in others if name not in averaged][:12]:
        value = others[name].labels[0]
        held += [", ", name, " = ", float(value) if isinstance(value, float) else label(value)]
    held += [] if offset is None else [", ", "offset = ", float(offset)]
    if held:
        notes.append(["Held at: ", *held[1:]])
    for term in terms.terms:
        names = grid.columns(term)
        hidden = [name for name in names if name in others]
        crossing = [name for name in hidden if not set(grid.parents.get(name, ())) & set(shown)]
        if len(term) > 1 and crossing and len(hidden) < len(names):
            inside = listing(name for name in names if name in shown)
            return [*notes, f"{inside} interacts with {listing(crossing)}, which these means hide."]
    return notes
