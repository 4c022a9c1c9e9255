"""Variance inflation, generalised to terms of several columns."""

from typing import Any

import numpy as np
import pandas as pd

from statreg.analysis.classifier import terms_of
from statreg.analysis.hypotheses import estimates_for
from statreg.analysis.traits import has_several_taus
from statreg.errors import DataError, FormulaError, listing, public, warn
from statreg.fit.capability import not_applicable
from statreg.frame.design import INTERCEPT
from statreg.numerics.arrays import Array, norms, solve_upper, upper_factor


def _log_determinant(root: Array) -> float:
    """Of the root times its transpose."""
    return 2 * float(np.log(np.abs(upper_factor(root.T).diagonal())).sum())


@public
def vif(fit: Any, *, vcov: Any = None) -> pd.DataFrame:
    """How much collinearity inflates each term's variance: `GVIF`, `Df` and `GVIF^(1/(2*Df))`.

    For a term of one column `GVIF` is the ordinary VIF. The last column is the inflation of a
    standard error, and compares across terms of any size.

    >>> sr.vif(sr.lm("mpg ~ wt + factor(cyl) + hp", sr.dataset("mtcars"))).GVIF.round(2).to_dict()
    {'wt': 2.58, 'factor(cyl)': 5.11, 'hp': 3.5}
    """
    estimates = estimates_for("vif", fit, vcov)
    if fit.request.terms.mean is not None:
        raise not_applicable("vif", fit, "A curve has no terms; vcov() shows what is entangled.")
    if has_several_taus(fit):
        raise not_applicable("vif", fit, "Take one quantile at a time, with fit.at(tau).")
    design = fit.rows.design
    if not design.parts:
        raise FormulaError("vif() needs a model with terms, but this one has none.")
    if not np.isfinite(estimates.std_errors).all():
        lost = np.array(estimates.names)[~np.isfinite(estimates.std_errors)]
        raise DataError(
            f"vif() needs every standard error, but {listing(lost)} is aliased with other columns "
            "or otherwise has none. The summary says why; remove a term."
        )
    if not design.terms.intercept:
        warn("The model has no intercept, so the inflation counts the columns' means too.")
    # A term takes in its columns for every class. A component or a square is a term of its own.
    terms = terms_of(design, fit.coefficient_keys()["term"])
    labels = pd.Index(list(dict.fromkeys(term for term in terms if term != INTERCEPT)))
    owners = labels.get_indexer(pd.Index(terms))
    root, owners = estimates.root[owners >= 0], owners[owners >= 0]
    upper = upper_factor((root / norms(root, axis=1)[:, None]).T)
    if len(upper) < len(root) or not np.abs(upper.diagonal()).min() > 1e-15:
        raise DataError("The coefficients' covariance is singular, so vif() is undefined.")
    sizes = np.bincount(owners)
    # A term and all the others inflate each other alike, so the narrower of the two serves.
    sides = np.array([(owners == term) ^ (2 * n > len(owners)) for term, n in enumerate(sizes)])
    used = np.flatnonzero(sides.any(axis=0))
    inverse = solve_upper(upper, 1.0 * (np.arange(len(owners))[:, None] == used), True).T
    logs = np.array(
        [_log_determinant(upper.T[one]) + _log_determinant(inverse[one[used]]) for one in sides]
    )
    table = {"GVIF": np.exp(logs), "Df": sizes, "GVIF^(1/(2*Df))": np.exp(logs / (2 * sizes))}
    return pd.DataFrame(table, labels)
