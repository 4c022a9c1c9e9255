"""Multinomial logistic regression."""

from statreg.models.multinom.function import multinom

__all__ = ["multinom"]
