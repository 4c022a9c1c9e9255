"""Wald tests of terms: the hypotheses of each type of table, under a fit's covariance."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from statreg.analysis.linear_submodels import estimable_part, solve_columns
from statreg.analysis.submodels import Places, column_layout
from statreg.analysis.term_scope import containing
from statreg.analysis.traits import is_mixed
from statreg.errors import StatregError
from statreg.formula.contrasts import Coding
from statreg.frame.design import Design, Part, Variable
from statreg.frame.rows import Block, Rows
from statreg.inference.estimates import Estimates, WaldTest
from statreg.numerics.arrays import Array, invert_triangle, norms, upper_factor
from statreg.numerics.least_squares import Solution, solve
from statreg.numerics.matrix import Matrix
from statreg.numerics.triangle import Piece, triangle


def _design_triangle(rows: Rows, *designs: Design) -> Array:
    """The unweighted triangle of some designs side by side, and a last column of zeros."""

    def piece(block: Block) -> Piece:
        if len(designs) == 1:
            return Piece(block.matrix(designs[0]), 0.0)
        return Piece(Matrix.of(np.hstack([block.matrix(one).full() for one in designs])), 0.0)

    return triangle(rows, piece, response=False).r


def _precision_triangle(estimates: Estimates) -> Array:
    """A triangle whose least-squares covariance is the estimates', with a column of zeros."""
    aliased = estimates.aliased
    kept = np.ones(len(estimates.coef), dtype=bool) if aliased is None else ~aliased
    upper = upper_factor(estimates.root[kept].T)
    if len(upper) < kept.sum() or not (abs(upper.diagonal()) > 1e-10 * norms(upper, 0)).all():
        raise StatregError("The covariance is singular or undefined, so only type=3 has tests.")
    found = np.zeros((len(upper), len(kept) + 1))
    found[:, :-1][:, kept] = invert_triangle(upper).T
    if estimates.null_space is not None:
        found[:, :-1][:, ~kept] = -found[:, :-1] @ estimates.null_space
    return upper_factor(found)


def _in_turn(r: Array, design: Design, centre: Array | None, order: Places) -> list[Array]:
    """For each of some terms, the hypothesis that it adds nothing to those before it."""
    columns, spans = column_layout(design, order)
    solution = solve_columns(r, columns, centre)
    combinations = (r[:, columns] @ solution.root / solution.r.diagonal()).T @ r[:, :-1]
    found = []
    for span in spans.values():
        hypothesis = combinations[slice(*solution.kept.searchsorted((span.start, span.stop)))]
        hypothesis[:, columns[: span.start]] = 0.0
        found.append(hypothesis)
    return found


def _adjusted_for(fit: Any) -> list[list[int]]:
    """The terms that each is tested after, in a table of type 2."""
    terms = fit.rows.design.terms.terms
    above = containing(terms)
    if is_mixed(fit):  # As in lmerTest and SAS, x:g contains x, but not the factor g.
        values = fit.rows.in_memory().values  # It counts a basis, such as poly(), as a factor.
        numeric = [
            {one for one in term if isinstance(values[Variable(one.text, "term")], np.ndarray)}
            for term in terms
        ]
        above = [
            {other for other in higher if numeric[other] == numeric[place]}
            for place, higher in enumerate(above)
        ]
    return [
        [other for other in range(len(terms)) if other != place and other not in higher]
        for place, higher in enumerate(above)
    ]


def _recoding(r: Array, first: Solution, design: Design) -> Array:
    """The first design's coefficients in a triangle, as combinations of the later designs'."""
    width = len(design.names)
    found: Array = first.root @ (r[:, :width] @ first.root).T @ r[:, width:-1]
    found[:, : design.terms.intercept] = 0.0
    return found


def marginal_hypotheses(rows: Rows, coded: Design, places: Sequence[int]) -> list[Array]:
    """That each term's coefficients are zero, in a coding `coded` of the rows' design."""
    design, width = rows.design, len(rows.design.names)
    r = _design_triangle(rows, *([design] if coded is design else [coded, design]))
    solution = solve(upper_factor(r[:, [*range(width), -1]]), coded.centre)
    recoding = np.eye(width) if coded is design else _recoding(r, solution, design)
    sizes = norms(r, axis=0)
    found = []
    for columns in (design.columns[place] for place in places):
        part = estimable_part(solution.null_space[columns], sizes[columns])
        kept = np.isin(columns, solution.kept)
        if len(part) == kept.sum() < len(columns):  # Satterthwaite's df depend on the basis.
            part = np.linalg.solve(part[:, kept], part)
        found.append(part @ recoding[columns])
    return found


def has_empty_cells(fit: Any) -> bool:
    """Whether a mixed model has aliased columns, and only in interactions."""
    if not is_mixed(fit):
        return False
    design, aliased = fit.rows.design, np.isnan(fit.estimates.values)
    pairs = zip(design.terms.terms, design.columns, strict=True)
    return min((len(term) for term, columns in pairs if aliased[columns].any()), default=0) > 1


def _indicator_design(rows: Rows, first: int) -> Design:
    """The model with each factor that has contrasts coded by its indicators from the `first`."""
    parts = []
    for part in rows.design.parts:
        variables, width = [], len(part.names)
        for variable, code in part.variables:
            levels = rows.levels(variable) or ()
            if code is not None and len(code.suffixes) == len(levels) - 1:
                width = width // len(code.suffixes) * (len(levels) - first)
                code = Coding(levels[first:], matrix=np.eye(len(levels))[:, first:])
            variables.append((variable, code))
        parts.append(Part(tuple(variables), ("",) * width))
    return Design(rows.design.terms, tuple(parts), rows.design.centre if first else None)


def _orthogonal_hypotheses(fit: Any) -> list[Array]:
    """Type 3 as SAS and lmerTest define it, which reaches further where cells are empty.

    As functions of an effect for every level and cell, a term's hypotheses are orthogonal to
    those of the terms that contain it.
    """
    design = fit.rows.design
    treatment, every = _indicator_design(fit.rows, 1), _indicator_design(fit.rows, 0)
    r, width = _design_triangle(fit.rows, treatment, design, every), len(design.names)
    solution = solve(upper_factor(r[:, [*range(width), -1]]), treatment.centre)
    functions = _recoding(r, solution, design)
    kept = [np.intersect1d(columns, solution.kept) for columns in design.columns]
    found = []
    for place, base in enumerate(_adjusted_for(fit)):
        above = [row for at, rows in enumerate(kept) if at not in (place, *base) for row in rows]
        own, higher = functions[kept[place]], functions[above]
        if len(own) and above:
            own = own - np.linalg.lstsq(higher[:, width:].T, own[:, width:].T, None)[0].T @ higher
        found.append(own[:, :width])
    return found


def hypotheses(fit: Any, estimates: Estimates, type: int) -> list[Array]:
    """For each term, combinations of the design's coefficients that its row tests."""
    design: Design = fit.rows.design
    places = range(len(design.parts))
    if type == 3 and (len(places) > 1 or not is_mixed(fit)):
        if has_empty_cells(fit):
            return _orthogonal_hypotheses(fit)
        return marginal_hypotheses(fit.rows, averaged(fit.rows), places)
    if is_mixed(fit):
        r, centre = _design_triangle(fit.rows, design), design.centre
    else:
        r, centre = _precision_triangle(estimates), None
    if type != 2 or (is_mixed(fit) and len(places) == 1):  # As lmerTest takes a lone term.
        return _in_turn(r, design, centre, tuple(places))
    bases = _adjusted_for(fit)
    # A term tested after all the others needs no reordering.
    last = [one for one in places if len(bases[one]) == len(places) - 1]
    found = dict(zip(last, marginal_hypotheses(fit.rows, design, last), strict=True))
    return [
        found[one] if one in found else _in_turn(r, design, centre, (*bases[one], one))[-1]
        for one in places
    ]


def design_estimates(fit: Any, vcov: Any) -> Estimates:
    """The estimates, if they are one coefficient for each column of the design."""
    estimates: Estimates = fit.estimates_under(vcov)
    if len(estimates.names) != len(fit.rows.design.names):
        raise StatregError(
            f"Wald tests of terms need one coefficient for each column, but this {fit.kind} fit "
            "has others. Use the default test, or linear_hypothesis()."
        )
    if np.isinf(estimates.values).any():
        raise StatregError(
            "Some coefficients are infinite, so there are no Wald tests. Use the default test."
        )
    return estimates


def wald_test(estimates: Estimates, hypothesis: Array) -> WaldTest:
    """A joint test, which is blank if the term has nothing estimable."""
    return estimates.wald(hypothesis) if len(hypothesis) else WaldTest(np.nan, 0, np.nan, np.nan)


def wald_columns(fit: Any, tests: Sequence[WaldTest]) -> dict[str, Array]:
    """The tests under the headings of lmerTest, of quantreg or of car."""
    statistics, df, df_residual, p_values = np.array(tests, dtype=float).reshape(-1, 4).T
    if is_mixed(fit):
        mean_squares = statistics * fit.sigma() ** 2
        columns = {"Sum Sq": mean_squares * df, "Mean Sq": mean_squares}
        columns |= {"NumDF": df, "DenDF": df_residual}
    elif np.isinf(df_residual).any():
        return {"Df": df, "Chisq": statistics, "Pr(>Chisq)": p_values}
    else:
        columns = {"Df": df, "Resid Df": df_residual}
    return columns | {"F value": statistics, "Pr(>F)": p_values}


def wald_method(fit: Any, vcov: Any) -> str:
    """How a table's title names these tests."""
    if is_mixed(fit):
        return "Satterthwaite's method"
    return "Wald tests" + (
        "" if vcov is None else f", {vcov if isinstance(vcov, str) else 'given covariance'}"
    )


def averaged(rows: Rows) -> Design:
    """The same model with contrasts that sum to zero wherever that changes a term's meaning.

    A term's coefficients are then its effect averaged over the levels of the other factors.
    """

    def centred(variable: Variable, code: Coding | None) -> tuple[Variable, Coding | None]:
        count = len(rows.levels(variable) or ())
        if code is None or len(code.suffixes) >= count:
            return variable, code
        whole = len(code.suffixes) == count - 1
        matrix = np.eye(count)[:, 1:] if whole else code.columns(np.arange(count)).T
        return variable, Coding(code.suffixes, matrix=matrix - matrix.mean(axis=0))

    design = rows.design
    parts = tuple(
        Part(tuple(centred(*one) for one in part.variables), part.names)
        if len(part.variables) > 1 or not design.terms.intercept
        else part
        for part in design.parts
    )
    same = all(a.variables == b.variables for a, b in zip(parts, design.parts, strict=True))
    return design if same else replace(design, parts=parts)
