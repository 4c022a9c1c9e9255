"""Nonlinear least squares."""

from statreg.models.nls.fit import nls

__all__ = ["nls"]
