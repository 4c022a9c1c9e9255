"""The response of a glm: its forms, and whether the family admits it."""

import functools
from typing import Any, NamedTuple

import numpy as np

from statreg.errors import DataError, FormulaError, listing, shown, warn
from statreg.families.base import Family
from statreg.families.catalogue import FAMILIES
from statreg.families.counts import QuasiBinomial
from statreg.formula.evaluate import Scope
from statreg.formula.memory import Memory
from statreg.formula.tree import Node, is_call
from statreg.formula.values import Logical
from statreg.frame.design import Variable
from statreg.frame.request import Request
from statreg.frame.rows import Block, Rows
from statreg.numerics.arrays import Array
from statreg.numerics.triangle import add_each


def takes_trials(family: Family) -> bool:
    return isinstance(family, QuasiBinomial) and family.closed


def observed(block: Block) -> tuple[Array, Array | None]:
    """The response as numbers, and its weights. Successes and failures become a proportion."""
    y, weights = block.y, block.weights
    if y.ndim == 1:
        return y.astype(float, copy=False), weights
    trials = y[:, 0] + y[:, 1]
    share = y[:, 0] / np.where(trials > 0, trials, 1.0)
    return share, trials if weights is None else trials * weights


def trials_of(block: Block, binary: bool) -> tuple[Any, Any]:
    """Each row's binomial trials, and how many times the row counts."""
    weights = 1.0 if block.weights is None else block.weights
    if block.y.ndim == 2:
        return block.y[:, 0] + block.y[:, 1], weights
    return (1.0, weights) if binary else (weights, 1.0)


class Survey(NamedTuple):
    """The response in sum. A row with no trials is no observation. `binary`: single trials."""

    observations: int
    weight: float
    centre: float
    binary: bool
    whole: bool


def survey(rows: Rows, family: Family, name: str) -> Survey:
    """Check every response against the family, in one pass."""
    trials = takes_trials(family)

    def sums(block: Block) -> tuple[Any, ...]:
        y, weights = observed(block)
        if block.y.ndim == 2:
            outside = block.y.min() < 0
        else:
            outside = not (family.admits(y.min()) and family.admits(y.max()))
        mixed: Any
        if not trials:
            counts, mixed = y, 1
        elif block.y.ndim == 2:
            counts, mixed = block.y, int(block.y.sum(axis=1).max() > 1 or (y * y != y).any())
        else:
            counts, mixed = y if weights is None else y * weights, np.count_nonzero(y * y != y)
        broken = np.abs(counts - np.rint(counts)).max() if family.discrete and mixed else 0.0
        if weights is None:
            return block.n, block.n, y.sum(), mixed, int(broken > 1e-3), int(outside)
        used = np.count_nonzero(weights)
        return used, weights.sum(), weights @ y, mixed, int(broken > 1e-3), int(outside)

    count, weight, total, mixed, broken, outside = rows.reduce(sums, add_each)
    if outside:
        raise _out_of_range(rows, family, name)
    if not count:
        raise DataError(f"{name} has no trials in any row.")
    return Survey(int(count), float(weight), float(total / weight), not mixed, not broken)


def check_form(rows: Rows, family: Family, response: Node) -> None:
    """Refuse labels or several columns, unless they make a binomial response."""
    name, levels = response.text, rows.levels(Variable(response.text, "response"))
    columns = rows.sample(rows.n if rows.n < 4096 else 1).block().y.shape[1:]
    if (levels is not None or columns) and not takes_trials(family):
        form = "has several columns" if columns else f"holds the labels {shown(levels or ())}"
        raise DataError(
            f"{name} {form}, which the {family.name} family cannot take. "
            + ("Use multinom()." if len(levels or ()) > 2 else "Use family='binomial'.")
        )
    if columns not in ((), (2,)):
        raise FormulaError(f"{name} must have two columns, as in cbind(successes, failures).")
    if levels is not None and len(levels) < 2:
        raise DataError(f"{name} has only the class {shown(levels)}; two are needed.")
    if levels is not None and len(levels) > 2:
        raise DataError(
            f"{name} has the {len(levels)} classes {shown(levels)}, and a binomial response has "
            f"two. Use multinom(), or say what the event is, as in I({name} != {levels[0]!r})."
        )


def warn_of_fractions(family: Family, name: str) -> None:
    if takes_trials(family):
        warn(
            f"{name} does not give whole numbers of successes. Pass the numbers of trials as "
            "weights=, or use family='quasibinomial' or 'beta'."
        )
    else:
        warn(
            f"{name} is not a whole number in every row, as a {family.name} count must be. For a "
            "rate, model the count with offset(log(exposure)); else use family='quasipoisson'."
        )


def class_names(request: Request, rows: Rows) -> tuple[str, ...]:
    """What the failure and the success of a binomial response are called."""
    response = request.terms.response
    assert response is not None
    levels = rows.levels(Variable(response.text, "response"))
    if levels is not None:
        return levels
    if is_call(response, "cbind"):
        return "failure", "success"
    value = Scope(request.table.preview(), request.env, Memory()).evaluate(response)
    return ("FALSE", "TRUE") if isinstance(value, Logical) else ("0", "1")


def _offenders(family: Family, block: Block) -> tuple[Any, ...]:
    y = block.y
    wrong = np.flatnonzero((y < 0).any(axis=1) if y.ndim == 2 else ~family.admits(y))
    first = [f"{block.row_name(at)} ({np.min(y[at]):g})" for at in wrong[:5].tolist()]
    return first, len(wrong), [y.min(), y.max()], int((y != np.rint(y)).any()), y.ndim - 1


def _out_of_range(rows: Rows, family: Family, name: str) -> DataError:
    first, count, ends, fractions, paired = rows.reduce(
        functools.partial(_offenders, family), add_each
    )
    where = f"row{'s' * (count > 1)} {listing(first[:5])}"
    where += f" and {count - 5} more" if count > 5 else ""
    if paired:
        return DataError(
            f"{name} has a negative count in {where}. Its columns are the successes and the "
            "failures, as in cbind(k, n - k)."
        )
    low, high = family.support
    if np.isinf(high):
        wanted = f"{'at least' if family.closed else 'greater than'} {low:g}"
    else:
        wanted = f"{'' if family.closed else 'strictly '}between {low:g} and {high:g}"
    options = (
        ["beta", "quasibinomial", "gamma", "tweedie"] if fractions else ["binomial", "poisson"]
    )
    fitting = [one for one in options if FAMILIES[one].admits(np.array(ends)).all()]
    hint = f"The range of {name} would suit family={[*fitting, 'gaussian'][0]!r}."
    if high == 1 and min(ends) >= 0 and max(ends) > 1:
        hint += (
            " Divide percentages by 100."
            if fractions or not family.closed
            else f" For two classes write factor({name}); for successes in n trials, "
            f"cbind({name}, n - {name})."
        )
    return DataError(
        f"The {family.name} family needs {name} to be {wanted}, which it is not in {where}. {hint}"
    )
