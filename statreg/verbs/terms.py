"""Verbs that test, select and compare terms and models."""

__all__: list[str] = []
