"""Verbs that test, select and compare terms and models."""

from statreg.analysis.term_methods import add1, anova, compare, drop1, step

__all__ = ["add1", "anova", "compare", "drop1", "step"]
