"""Multinomial logistic regression."""

from statreg.models.multinom.fit import multinom

__all__ = ["multinom"]
