"""What the report of a curve says beyond its coefficients."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd

from statreg.errors import listing
from statreg.models.nls.optimum import Optimum
from statreg.models.nls.options import Setup
from statreg.report.document import Column, Line, Section, Table, Text

ORIGINS = {
    "failed": "The starting values led to no optimum, so the estimates come from a search.",
    "worse": "The starting values led to a local optimum. A search found this better one.",
}


def option_sections(setup: Setup, variances: Callable[[], pd.DataFrame]) -> list[Section]:
    """What the options add to the coefficients."""
    sections: list[Section] = []
    _, _, variance, fixed, units = setup
    if fixed:
        sections.append(Table("Fixed", list(fixed), [Column("Value", [*fixed.values()])]))
    if units:
        sections.append(Text("Units", [f"{name}: {unit}" for name, unit in units.items()]))
    if variance is not None:
        table, v = variances(), variance.subject
        law: Line = {
            "power": ("sd = sigma * |", v, "|^delta"),
            "exp": ("sd = sigma * exp(delta * ", v, ")"),
            "by": ("sd = sigma times the ratio for each level of ", v),
        }[variance.kind]
        if variance.centre:
            at = math.exp(variance.centre) if variance.kind == "power" else variance.centre
            law = (*law, ", scaled so that it is sigma where ", v, " = ", at)
        columns = [
            Column("Estimate", table.estimate.to_numpy()),
            Column("Std. Error", table.std_error.to_numpy()),
        ]
        sections.append(Table("Variance", list(table.index), columns, footer=[law]))
    return sections


def cautions(setup: Setup, optimum: Optimum) -> list[Line]:
    """What a user must know of the optimum before trusting it."""
    (run, _, _, has_pole), origin, rivals, _ = optimum
    names = setup.curve.names
    notes: list[Line] = [ORIGINS[origin]] if origin in ORIGINS else []
    for rival in rivals:
        kind = "optimum with a pole inside the data" if rival.has_pole else "optimum"
        if not rival.sound:
            kind = "curve, which has no finite estimates,"
        pieces: list[Any] = [
            f"Another {kind} fits about as well (deviance ",
            rival.run.value,
            "): ",
        ]
        for name, value in zip(names[:8], rival.run.coef.tolist(), strict=False):
            pieces += [name, " = ", value, ", "]
        notes.append([*pieces[:-1], "." if len(names) <= 8 else ", ..."])
    if has_pole:
        notes.append("The fitted curve has a pole within the range of the data.")
    if setup.bounds is not None:
        ends = (run.coef[: len(names)][:, None] == setup.bounds).any(axis=1).nonzero()[0]
        if len(ends):
            notes.append(
                f"At a bound: {listing(names[place] for place in ends)}. The standard "
                "errors and tests ignore the bounds; confint() respects them."
            )
    if jumps := [names[place] for place in run.loose if place not in run.vague]:
        notes.append(
            f"The curve jumps at {listing(jumps)}, which the data place only between two rows. "
            "There is no standard error: use confint()."
        )
    if run.vague:
        notes.append(
            f"Other values of {listing(names[at] for at in run.vague if at < len(names))} fit "
            "just as well, since too few rows lie on one side of a break. There is no standard "
            "error: use confint()."
        )
    if run.at_kink:
        notes.append(
            "The break falls on a value of the data, where the curve has no derivative. "
            "The standard errors are rough: use confint()."
        )
    return notes
