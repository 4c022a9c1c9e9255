"""The `rq` function."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from statreg.errors import StatregError, check_share, public
from statreg.frame.recipe import model_rows
from statreg.frame.request import open_request
from statreg.models.base import check_plain
from statreg.models.rq.base import check_errors
from statreg.models.rq.several import QuantileFits
from statreg.models.rq.single import QuantileFit

_NEAREST_END = 1e-9


@public
def rq(
    formula: str,
    data: Any,
    *,
    tau: Any = 0.5,
    se: str = "nid",
    resamples: int = 200,
    seed: int | None = 1,
    weights: Any = None,
    subset: Any = None,
    contrasts: Any = None,
    env: Mapping[str, Any] | None = None,
) -> Any:
    """Fit the `tau` quantile of the response, or each of several, by linear programming.

    `weights` multiply the rows' losses. Standard errors allow the errors' spread to change with
    the predictors (`se="nid"`), take it to be constant ("iid"), or come from `resamples` of the
    rows drawn from `seed` ("boot").

    >>> sr.rq("foodexp ~ income", sr.dataset("engel"), tau=0.9).coef().round(3).to_dict()
    {'(Intercept)': 67.351, 'income': 0.686}
    """
    taus = _read_taus(tau)
    check_errors(se, resamples, seed)
    request = open_request(
        rq, formula, data, tau=taus if len(taus) > 1 else taus[0], se=se, resamples=resamples,
        seed=seed, weights=weights, subset=subset, contrasts=contrasts, env=env,
    )  # fmt: skip
    check_plain(request)
    return (QuantileFits if len(taus) > 1 else QuantileFit).solved(request, model_rows(request))


def _read_taus(tau: Any) -> tuple[float, ...]:
    given: list[Any] = list(tau) if np.iterable(tau) and not isinstance(tau, str) else [tau]
    if not given:
        raise StatregError("tau= needs at least one number between 0 and 1.")
    for one in given:
        check_share("tau", one)
        if not _NEAREST_END <= one <= 1 - _NEAREST_END:
            raise StatregError(f"tau= must be at least {_NEAREST_END:g} from 0 and 1, not {one!r}.")
    # Fifteen digits make np.arange's 0.30000000000000004 the 0.3 that was meant.
    return tuple(sorted({float(f"{float(one):.15g}") for one in given}))
