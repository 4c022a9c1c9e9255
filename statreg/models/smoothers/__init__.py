"""Local regression and smoothing splines."""

from statreg.models.smoothers.local import loess
from statreg.models.smoothers.spline import smooth_spline

__all__ = ["loess", "smooth_spline"]
