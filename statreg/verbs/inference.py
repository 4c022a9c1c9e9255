"""Verbs for marginal means, tests and resampling."""

__all__: list[str] = []
