"""Cleveland and Devlin's approximate F test between smoothers, or a smoother and a linear model."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from statreg.analysis.nesting import not_nested
from statreg.analysis.same_data import check_same_weights, common_frames
from statreg.analysis.term_table import TermTable
from statreg.analysis.term_tests import after_blank
from statreg.analysis.traits import is_smoother, model_lines, predictor_columns
from statreg.errors import StatregError, check_choice, listing
from statreg.fit.capability import not_applicable
from statreg.numerics.distributions import f_p

_STEP = 0.02
_NOTE = (
    "The tests are approximate. They take the smoother fit of each pair to be the null model, and "
    "the amount of smoothing as fixed beforehand."
)


def smoother_anova(fits: Sequence[Any], test: str | None, vcov: Any) -> TermTable:
    """Each fit against the one before it, on the scale of the fit with the fewest residual df."""
    for fit in fits:
        if not (is_smoother(fit) or getattr(fit, "kind", None) == "lm"):
            raise not_applicable(
                "anova", fit, "A smoother is tested against smoothers and lm fits. Use compare()."
            )
    check_choice("test", test, (None, "F", "none"))
    if vcov is not None:
        raise StatregError("A smoother has no coefficients, so its test takes no vcov=.")
    check_same_weights(fits, common_frames("anova", fits))
    first, second, squares = np.array([_residual_moments(fit) for fit in fits]).T
    largest = int(first.argmin())
    df, gain = after_blank(-np.diff(first)) + 0.0, after_blank(-np.diff(squares))
    columns = {"Res.Df": first, "RSS": squares, "Df": df, "Sum of Sq": gain}
    notes = []
    if test != "none":
        usable = np.where(np.abs(df) > 1e-6, df, np.nan)
        for place in range(1, len(fits)):
            small, large = sorted((place - 1, place), key=lambda one: -first[one])
            if lacking := {*predictor_columns(fits[small])} - {*predictor_columns(fits[large])}:
                usable[place] = np.nan
                notes.append(
                    not_nested(small + 1, large + 1, f"which lacks {listing(sorted(lacking))}")
                )
        notes.append(_NOTE)
        statistics = np.maximum(gain / usable, 0) * first[largest] / squares[largest]
        numerator = usable**2 / np.abs(after_blank(np.diff(second)))
        denominator = first[largest] ** 2 / second[largest]
        columns |= {"F": statistics, "Pr(>F)": f_p(statistics, numerator, denominator)}
    labels = list(range(1, len(fits) + 1))
    return TermTable.of(
        "Analysis of Variance Table", model_lines(fits, labels), labels, columns, notes
    )


def _residual_moments(fit: Any) -> tuple[float, float, float]:
    """The traces of A and of its square, and the residual sum of squares y'Ay."""
    df = fit.df_residual()
    if fit.kind == "loess":
        return df, df**2 / fit.band_df, df * fit.dispersion
    if fit.kind == "smooth_spline":
        # A = (I - S)^2, and S^2 - S is the derivative of the smoother S in the log of the penalty.
        lower, upper = (fit.update(lam=fit.lam * math.exp(way * _STEP)).edf for way in (-1, 1))
        df = max(df + (upper - lower) / (2 * _STEP), 0.0)
    return df, df, fit.deviance()
