"""The model matrix of a formula or a fit."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from statreg.errors import StatregError, check_memory, public
from statreg.fit.base import design_frame
from statreg.fit.capability import method_of
from statreg.frame.recipe import model_rows
from statreg.frame.request import open_request
from statreg.models.base import check_plain

__all__ = ["model_matrix"]


@public
def model_matrix(
    formula: Any,
    data: Any = None,
    *,
    subset: Any = None,
    contrasts: Any = None,
    env: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """The design of a formula on the complete rows of `data`, or the design of a fit.

    >>> list(sr.model_matrix("~ Species * Petal.Width - 1", sr.dataset("iris")))[2:5]
    ['Speciesvirginica', 'Petal.Width', 'Speciesversicolor:Petal.Width']
    """
    if not isinstance(formula, str):
        if any(option is not None for option in (data, subset, contrasts, env)):
            raise StatregError("model_matrix() takes a fit alone, or a formula and data.")
        matrix: pd.DataFrame = method_of(formula, "model_matrix")()
        return matrix
    request = open_request(model_matrix, formula, data, subset=subset, contrasts=contrasts, env=env)
    check_plain(request)
    rows = model_rows(request, response=None, centred=False)
    design = rows.design
    if design.parts:
        widest = max(zip(map(len, design.columns), design.terms.labels, strict=True))[1]
        check_memory(rows.n * len(design.names), f"The model matrix with the term {widest}")
    return design_frame(rows)
