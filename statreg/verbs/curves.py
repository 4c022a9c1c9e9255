"""Verbs that show a fit's mean or its profiles: each forwards to the method of its name."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from statreg.errors import public
from statreg.fit.capability import method_of

__all__ = ["derivatives", "equation", "profile"]


@public
def derivatives(fit: Any) -> Any:
    """The symbolic partial derivatives of an `nls` mean, and the parameters it is linear in.

    >>> fit = sr.nls("dist ~ nl(a*speed^b)", sr.dataset("cars"))
    >>> sr.derivatives(fit).table.linear.to_dict()
    {'a': True, 'b': False}
    """
    return method_of(fit, "derivatives", "It is for nls fits.")()


@public
def equation(fit: Any) -> Any:
    """An `nls` mean with the estimates in place. A notebook typesets it.

    >>> sr.equation(sr.nls("dist ~ nl(a*speed^b)", sr.dataset("cars")))
    dist = 0.5897 * speed^1.549
    """
    return method_of(fit, "equation", "It is for nls fits.")()


@public
def profile(
    fit: Any, terms: str | Sequence[str] | None = None, level: float = 0.99
) -> pd.DataFrame:
    """Profile traces: `term`, its held `value`, the signed root `tau`, and the coefficients.

    >>> fit = sr.nls("rate ~ nl(a*conc/(v + conc))", sr.dataset("puromycin"))
    >>> sr.profile(fit, "v").value.iloc[[0, -1]].round(3).tolist()
    [0.034, 0.102]
    """
    found: pd.DataFrame = method_of(fit, "profile", "It is for nls and glm fits.")(terms, level)
    return found
