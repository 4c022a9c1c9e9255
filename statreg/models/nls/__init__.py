"""Nonlinear least squares."""

from statreg.models.nls.model import nls

__all__ = ["nls"]
