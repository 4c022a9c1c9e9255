"""Quantile regression."""

from statreg.models.rq.model import rq

__all__ = ["rq"]
