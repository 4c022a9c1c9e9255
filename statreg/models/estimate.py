"""Choosing the model from the formula and the response."""

import importlib
from typing import Any

from statreg.errors import DataError, StatregError, public
from statreg.formula.evaluate import Scope
from statreg.formula.memory import Memory
from statreg.formula.terms import read_terms, sides
from statreg.formula.tree import is_call
from statreg.formula.values import Factor, Logical, numbers_as_text
from statreg.frame.table import Table, as_table


@public
def estimate(formula: str, data: Any, **options: Any) -> Any:
    """Fit the model that the formula and the response call for, passing it the keywords.

    `nl()` is `nls`; a random term is `lmer`; no response is `pca`; a categorical or boolean
    response is `multinom`; `cbind()` is a binomial `glm`; and anything else is `lm`. A `family`
    asks for `glm`, and a `tau` for `rq`.

    >>> sr.estimate("Species ~ Sepal.Width", sr.dataset("iris")).kind
    'multinom'
    """
    sides(formula)
    table = as_table(data)
    if is_call(read_terms(formula, table.names).response, "cbind"):
        options.setdefault("family", "binomial")
    name = _model_for(formula, table, options)
    model = getattr(importlib.import_module(f"statreg.models.{name}"), name)  # Only this one loads.
    return model(formula, table, **options)


def _model_for(formula: str, table: Table, options: dict[str, Any]) -> str:
    terms = read_terms(formula, table.names)
    if terms.random:
        if "family" in options:
            raise StatregError(
                "Random terms go only with a normal response, in lmer(). For counts or "
                "proportions, give glm() the group as a factor."
            )
        return "lmer"
    if "family" in options:
        return "glm"
    if "tau" in options:
        return "rq"
    if terms.mean is not None:
        return "nls"
    if terms.response is None:
        return "pca"
    response = Scope(table.preview(), options.get("env") or {}, Memory()).evaluate(terms.response)
    if isinstance(response, Factor) and (problem := numbers_as_text(response)):
        raise DataError(f"{terms.response.text} cannot be used as it is: {problem}.")
    return "multinom" if isinstance(response, Factor | Logical) else "lm"
