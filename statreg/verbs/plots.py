"""The verb that draws."""

from statreg.plots.methods import plot

__all__ = ["plot"]
