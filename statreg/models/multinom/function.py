"""The `multinom` function."""

import numbers
from collections.abc import Mapping
from typing import Any

from statreg.analysis.classifier import class_place
from statreg.errors import FormulaError, StatregError, check_choice, public
from statreg.formula.terms import MOST_COLUMNS
from statreg.frame.request import open_request
from statreg.models.base import check_plain
from statreg.models.multinom.columns import lay_out_columns, numeric_columns
from statreg.models.multinom.fit import MultinomialFit
from statreg.models.multinom.response import class_rows, read_classes, refuse_continuous
from statreg.models.pca import check_components


@public
def multinom(
    formula: str,
    data: Any,
    *,
    method: str = "auto",
    delta: float = 0.99,
    reference: Any = None,
    quadratic: bool | str = False,
    components: float | None = None,
    weights: Any = None,
    subset: Any = None,
    contrasts: Any = None,
    env: Mapping[str, Any] | None = None,
) -> MultinomialFit:
    """Fit a multinomial logit against the class `reference`, by default the first.

    When the classes are separated the maximum-likelihood estimate does not exist: "ml" then
    raises, and "auto" fits the "hidden" logistic model, in which the class seen counts `delta`.

    `components` replaces the numeric predictors by that many principal components of their
    correlations, or by as many as explain that share of the variance. `quadratic=True` adds all
    squares and products, and "rank1" one signed square for each class. `weights` are frequencies.

    >>> fit = sr.multinom("Species ~ .", sr.dataset("iris"), components=0.95, quadratic=True)
    >>> fit.method, list(fit.coef())
    ('hidden', ['(Intercept)', 'PC1', 'PC2', 'I(PC1^2)', 'I(PC2^2)', 'PC1:PC2'])
    """
    request = open_request(
        multinom, formula, data, method=method, delta=delta, reference=reference,
        quadratic=quadratic, components=components, weights=weights, subset=subset,
        contrasts=contrasts, env=env,
    )  # fmt: skip
    check_plain(request)
    check_choice("method", method, ("auto", "ml", "hidden"))
    check_choice("quadratic", quadratic, (False, True, "rank1"))
    if request.terms.offsets:
        raise FormulaError("multinom() takes no offset. For two classes use glm().")
    refuse_continuous(request)
    rows = class_rows(request)
    classes = read_classes(request, rows)
    if not isinstance(delta, numbers.Real) or not 1 / len(classes) < delta < 1:
        raise StatregError(f"delta= must lie between 1/{len(classes)} and 1, not {delta!r:.60}.")
    place = 0 if reference is None else class_place("reference", reference, classes)
    if components is not None or quadratic:
        count = len(numeric_columns(rows.design, alone=components is None))
        check_components(components, count or MOST_COLUMNS)
        if rows.design.parts and not count:
            keyword = "quadratic" if components is None else "components"
            raise FormulaError(f"{keyword}= needs a numeric predictor, and the formula has none.")
    return MultinomialFit.of(request, rows, classes, place, lay_out_columns(request, rows), method)
