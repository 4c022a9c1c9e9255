"""Verbs for classification."""

from typing import Any

import pandas as pd

from statreg.analysis.confusion import ConfusionMatrix
from statreg.analysis.overlap import Overlap
from statreg.analysis.roc import RocCurve
from statreg.errors import public
from statreg.fit.capability import method_of

__all__ = ["confusion_matrix", "odds_ratios", "roc", "separation"]

_INSTEAD = "It is for multinom() and binomial glm() fits."


@public
def confusion_matrix(fit: Any, new: Any = None, **options: Any) -> ConfusionMatrix:
    """Observed against predicted classes, on the training rows or on `new` ones.

    With two classes, `threshold=` is the probability above which the second is predicted.
    `weights=` are the frequencies of the new rows.

    >>> fit = sr.multinom("Species ~ .", sr.dataset("iris"))
    >>> sr.confusion_matrix(fit).counts.loc["versicolor"].tolist()
    [0, 48, 2]
    """
    found: ConfusionMatrix = method_of(fit, "confusion_matrix", _INSTEAD)(new, **options)
    return found


@public
def roc(fit: Any, new: Any = None, **options: Any) -> RocCurve:
    """The ROC curve and its area. With more than two classes, `positive=` names one.

    >>> round(sr.roc(sr.multinom("am ~ wt", sr.dataset("mtcars"))).auc, 3)
    0.933
    """
    found: RocCurve = method_of(fit, "roc", _INSTEAD)(new, **options)
    return found


@public
def odds_ratios(fit: Any, level: float = 0.95, **options: Any) -> pd.DataFrame:
    """A frame of `odds_ratio, lwr, upr`: the exponentials of `coef` and `confint`.

    >>> fit = sr.multinom("low ~ smoke", sr.dataset("birthwt"))
    >>> sr.odds_ratios(fit).iloc[1].round(2).tolist()
    [2.02, 1.08, 3.78]
    """
    found: pd.DataFrame = method_of(fit, "odds_ratios", _INSTEAD)(level, **options)
    return found


@public
def separation(fit: Any) -> Overlap:
    """Whether the classes overlap or are separated, and which classes and terms are involved.

    >>> sr.separation(sr.multinom("Species ~ .", sr.dataset("iris"))).kind
    'quasi-complete'
    """
    found: Overlap = method_of(fit, "separation", _INSTEAD)()
    return found
