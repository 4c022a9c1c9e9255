"""Evidence that one fit is not a special case of another."""

from typing import Any

import numpy as np

from statreg.analysis.traits import is_penalised, likelihood_of
from statreg.errors import listing, warn
from statreg.frame.rows import Block, Frame
from statreg.numerics.arrays import Array, norms, upper_factor
from statreg.numerics.least_squares import solve


def why_not_nested(small: Any, large: Any, small_rows: Frame, large_rows: Frame) -> str:
    """What shows that the smaller fit is no special case of the larger; empty if nothing does."""
    if all(fit.request.terms.mean is None for fit in (small, large)):
        outside = _outside_span(small, large, small_rows, large_rows)
        if outside:
            return f"which cannot reproduce {listing(outside, 3)}"
    lacking = _spread_lacking(small, large) or _groups_lacking(small, large, small_rows, large_rows)
    if lacking:
        return f"which lacks its {lacking}"
    if small.kind == "rq" or is_penalised(small) or is_penalised(large):
        return ""
    (low, fewer), (high, more) = (likelihood_of(fit.comparable()) for fit in (small, large))
    better = fewer < more and low - high > 1e-6 * (1 + abs(high))
    return "which fits worse" if better else ""


def not_nested(small: int, large: int, why: str) -> str:
    """Warn that two numbered models have no test, and give the note that says the same."""
    note = (
        f"Model {small} is not nested in model {large} ({why}), so there is no test between them. "
        "Use compare()."
    )
    warn(note)
    return note


def _spread_lacking(small: Any, large: Any) -> str:
    """What one fit assumes of the variance that another cannot."""
    own, other = small.request.options, large.request.options
    for name in ("variance", "dispersion"):
        forms = [str(one.get(name) or "~1").replace(" ", "").split("(")[0] for one in (own, other)]
        if forms[0] != "~1" and (forms[1] == "~1" or (name == "variance" and len(set(forms)) > 1)):
            return f"{name} model"
    for name in ("theta", "power"):
        values = [getattr(fit, name, None) for fit in (small, large)]
        if values[0] != values[1] and (values[1] is None or other.get(name) is not None):
            return name
    return ""


def _groups_lacking(small: Any, large: Any, small_rows: Frame, large_rows: Frame) -> str:
    """A random term whose groups another fit neither has nor can make by varying an effect."""
    for term in getattr(small, "random_terms", ()):
        codes = term.codes(small_rows.block())
        for other in getattr(large, "random_terms", ()):
            cells = len(np.unique(codes * len(other.levels) + other.codes(large_rows.block())))
            if cells == len(term.levels) and (cells == len(other.levels) or len(other.names) > 1):
                break
        else:
            return f"random term {term.bar.text}"
    return ""


def _columns(fit: Any, block: Block) -> tuple[Array, tuple[str, ...], Array]:
    """The columns that a fit has coefficients for, their names, and the offset."""
    offset = np.zeros(block.n) if block.offset is None else block.offset
    if fit.kind == "multinom":  # These may be components or products of the design's.
        return fit.problem.columns.matrix(block).full(), fit.problem.columns.names, offset
    return block.matrix().full(), fit.rows.design.names, offset


def _outside_span(small: Any, large: Any, small_rows: Frame, large_rows: Frame) -> list[str]:
    """The columns of one fit, and the offset, that another's columns cannot make.

    A sample of the rows is enough to show it, and never shows it wrongly.
    """
    count = 1000 + 2 * len(large.estimates.names)
    wanted, names, own_offset = _columns(small, small_rows.sample(count).block())
    x, known, offset = _columns(large, large_rows.sample(count).block())
    twins = dict(zip(known, x.T, strict=True)) | {"its offset": np.zeros(len(x))}
    candidates = zip((*names, "its offset"), (*wanted.T, own_offset - offset), strict=True)
    new = {name: one for name, one in candidates if not np.array_equal(one, twins.get(name, ()))}
    if not new:
        return []
    wanted = np.column_stack(list(new.values()))
    kept = solve(upper_factor(np.column_stack([x, wanted[:, -1]]))).kept
    basis = np.linalg.qr(x[:, kept])[0]
    left = norms(wanted - basis @ (basis.T @ wanted), axis=0)
    limit = 1e-6 * norms(wanted - wanted.mean(axis=0), axis=0) + 1e-10 * norms(wanted, axis=0)
    return [name for name, outside in zip(new, left > limit, strict=True) if outside]
