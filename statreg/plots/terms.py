"""What one term adds: added-variable and partial-residual plots."""

from typing import Any

import numpy as np

from statreg.analysis.term_parts import term_shares
from statreg.frame.columns import columns_in
from statreg.frame.design import INTERCEPT
from statreg.frame.rows import Block
from statreg.numerics.arrays import Array
from statreg.plots.canvas import GREY, RED, Canvas, describe, name_rows, points, trend
from statreg.plots.choices import choose
from statreg.plots.grid import Predictors


def _with_working_residuals(fit: Any, frame: Any, combinations: Array) -> tuple[Array, Array]:
    """Combinations of the Jacobian's columns, and the residuals on the same scale."""
    model = fit.linearisation

    def columns(block: Block) -> Array:
        tangent = model.tangent(block)
        moves = tangent.jacobian.times(combinations)
        return np.column_stack([moves, model.working_residuals(tangent)])

    found = frame.collect(columns)
    return found[:, :-1].T, found[:, -1]


def added_variable(fit: Any, canvas: Canvas, terms: Any = None, labels: int = 2) -> None:
    model, estimates, frame = fit.linearisation, fit.estimates, fit.rows.in_memory()
    usable = np.flatnonzero(np.isfinite(estimates.values))
    names = [estimates.names[place] for place in usable]
    slopes = [place for place, name in enumerate(names) if name != INTERCEPT]
    places = usable[choose(terms, names, slopes)]
    panels, own = canvas.several(len(places)), model.direction * model.reported_root[places]
    # A column's residual on the others is X times its row of the inverse, over the diagonal.
    columns, residuals = _with_working_residuals(
        fit, frame, model.root @ own.T / (own**2).sum(axis=1)
    )
    for place, x, ax in zip(places, columns, panels, strict=True):
        slope = estimates.coef[place]
        y, ends = residuals + slope * x, np.array([x.min(), x.max()])
        points(ax, x, y)
        ax.plot(ends, slope * ends, color=RED, linewidth=1.2)
        name_rows(ax, x, y, np.abs(x * residuals), frame.block().row_name, labels)
        response = fit.request.terms.response.text
        describe(ax, "", f"{estimates.names[place]} | others", f"{response} | others")


def partial_residual(fit: Any, canvas: Canvas, terms: Any = None) -> None:
    frame = fit.rows.in_memory()
    design = frame.design
    reads = [columns_in(term, fit.request) for term in design.terms.terms]
    # A column that shares a term with another has no effect of its own to draw.
    shared = {name for names in reads if len(names) > 1 for name in names}
    usable = [place for place, names in enumerate(reads) if names and not shared & set(names)]
    places = [usable[at] for at in choose(terms, [design.terms.labels[one] for one in usable])]
    # Terms in the same column, such as x and I(x^2), make one curve.
    places = list({reads[place][0]: place for place in places}.values())
    panels, shares = canvas.several(len(places)), term_shares(frame, fit.working.coef)
    twins = ([one for one in usable if reads[one] == reads[place]] for place in places)
    combinations = np.column_stack([shares[:, same].sum(axis=1) for same in twins])
    components, residuals = _with_working_residuals(fit, frame, combinations)
    grid = Predictors(fit)
    for place, component, ax in zip(places, components, panels, strict=True):
        x = grid.columns[reads[place][0]]
        x.lay_along(ax.xaxis)
        component = component - component.mean()
        points(ax, x.values, component + residuals)
        order = np.argsort(x.values)[np.linspace(0, frame.n - 1, 500).astype(int)]
        if x.levels:
            ax.plot(x.values[order], component[order], "_", color=RED, markersize=24)
        else:
            ax.plot(x.values[order], component[order], "--", color=GREY)
            trend(ax, x.values, component + residuals)
        describe(ax, "", x.name, "Term + residual")
