"""One fit for each group, with any model."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import DataError, FitError, StatregError, public, suggestion, warn
from statreg.formula.parser import parse
from statreg.formula.terms import sides
from statreg.formula.tree import names_in
from statreg.frame.codes import members_by_code
from statreg.frame.labels import unused_name
from statreg.frame.request import open_request
from statreg.frame.table import Table, as_table
from statreg.models.estimate import estimate

__all__ = ["fit_by"]

_FIGURES = ("nobs", "sigma", "r_squared", "deviance", "aic")


@public
def fit_by(
    formula: str,
    data: Any,
    by: str | Sequence[str],
    *,
    model: Callable[..., Any] | None = None,
    keep_fits: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Fit each group separately, with `model` or else as `estimate` would, passing the options.

    A row for each group has its `status`, "ok" or "failed", the coefficients, their standard
    errors as `se_NAME`, measures of fit, and a failure's `message`. `keep_fits` adds the `fit`.

    >>> table = sr.fit_by("rate ~ nl(a*conc/(v + conc))", sr.dataset("puromycin"), "state")
    >>> table[["status", "a", "v", "se_v"]].round(3).reset_index()
           state status        a      v   se_v
    0    treated     ok  212.684  0.064  0.008
    1  untreated     ok  160.280  0.048  0.008
    """
    sides(formula)
    table, model = as_table(data), estimate if model is None else model
    if not callable(model):
        raise StatregError(f"model= is a function such as sr.glm, not {model!r:.60}.")
    names: list[Any] = list(by) if isinstance(by, list | tuple) else [by]
    for name in names or [""]:
        if name not in table:
            raise DataError(f"by= names no column: {name!r}.{suggestion(name, table.names)}")
    frame = table.frame.set_axis(table.names, axis=1)
    grouped = frame[names].groupby(names, observed=True, dropna=False)
    labels, codes = grouped.size().index, grouped.ngroup().to_numpy()
    if not len(labels):
        raise DataError("There are no groups to fit: the data are empty.")
    if any(not isinstance(options.get(name), str | None) for name in ("weights", "subset")):
        options = open_request(model, formula, table, **options).options
    # Within a group these columns are constant, and "." must not take them in.
    if "." in names_in(parse(formula)):
        texts = [one for one in (formula, *options.values()) if isinstance(one, str)]
        frame = frame.drop(columns=[one for one in names if not any(one in t for t in texts)])
    members = members_by_code(codes)
    results: list[Any] = []
    for positions in members:
        try:
            own = _options_for(options, positions, table.n)
            results.append(model(formula, Table(frame.take(positions)), **own))
        except StatregError as error:
            results.append(error.with_traceback(None))
    failures = [one for one in results if isinstance(one, StatregError)]
    alike = len(failures) == len(results) and len(set(map(str, failures))) == 1
    if alike and not isinstance(failures[0], FitError):
        raise failures[0]  # A fault in the call is no property of a group.
    if failures:
        warn(f"{len(failures)} of {len(results)} groups failed: see the column 'message'.")
    return _table(results, labels, keep_fits)


def _options_for(options: dict[str, Any], positions: Any, total: int) -> dict[str, Any]:
    """The options, with those that have a value for each row cut down to a group's rows."""
    own = dict(options)
    for name in ("weights", "subset"):
        given = own.get(name)
        if isinstance(given, np.ndarray):  # Positions, as `open_request` leaves them.
            times = np.bincount(given, minlength=total)[positions]
            own[name] = times > 0 if times.max() <= 1 else np.repeat(np.arange(len(times)), times)
        elif given is not None and not isinstance(given, str):
            own[name] = given[positions]
    return own


def _coefficients(fit: Any) -> dict[str, tuple[float, float]]:
    if not (hasattr(fit, "coef") and hasattr(fit, "tidy")):
        return {}
    tidy = fit.tidy()
    keys = [name for name in ("class", "tau", "term") if name in tidy]
    keys = [name for name in keys if name == "term" or name == "class" or tidy[name].nunique() > 1]
    names = (":".join(map(str, parts)) for parts in zip(*(tidy[key] for key in keys), strict=True))
    errors = tidy.get("std_error", np.full(len(tidy), np.nan))
    return dict(zip(names, zip(tidy["estimate"], errors, strict=True), strict=True))


def _table(results: list[Any], labels: "pd.Index[Any]", keep_fits: bool) -> pd.DataFrame:
    fits = [None if isinstance(one, StatregError) else one for one in results]
    coefficients = [{} if fit is None else _coefficients(fit) for fit in fits]
    figures: list[Any] = [getattr(fit, "figures", dict)() for fit in fits]
    terms = dict.fromkeys(name for one in coefficients for name in one)
    columns: dict[str, Any] = {"status": ["failed" if fit is None else "ok" for fit in fits]}
    for place, prefix in enumerate(("", "se_")):
        for term in terms:
            name = unused_name(prefix + term, (*columns, *_FIGURES, "message", "fit"))
            columns[name] = [one.get(term, (np.nan, np.nan))[place] for one in coefficients]
    for name in _FIGURES:
        if any(np.ndim(one.get(name, ())) == 0 for one in figures):
            columns[name] = [one.get(name, np.nan) for one in figures]
    columns["message"] = [
        str(one) if fit is None else "" for one, fit in zip(results, fits, strict=True)
    ]
    return pd.DataFrame(columns | ({"fit": fits} if keep_fits else {}), labels)
