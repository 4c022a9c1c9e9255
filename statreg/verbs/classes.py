"""Verbs for classification."""

from typing import Any

from statreg.analysis.confusion import ConfusionMatrix
from statreg.errors import public
from statreg.fit.capability import method_of

__all__ = ["confusion_matrix"]


@public
def confusion_matrix(fit: Any, new: Any = None, **options: Any) -> ConfusionMatrix:
    """Observed against predicted classes, on the training rows or on `new` ones.

    >>> fit = sr.multinom("Species ~ .", sr.dataset("iris"))
    >>> sr.confusion_matrix(fit).counts.loc["versicolor"].tolist()
    [0, 48, 2]
    """
    found: ConfusionMatrix = method_of(fit, "confusion_matrix", "It is for multinom fits.")(
        new, **options
    )
    return found
