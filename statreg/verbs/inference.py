"""Verbs for marginal means, tests and resampling."""

from statreg.analysis.hypotheses import delta_method, linear_hypothesis

__all__ = [
    "delta_method",
    "linear_hypothesis",
]
