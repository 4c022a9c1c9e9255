"""Plotting, as a method."""


class PlotMethods:
    """Binds `plot` as a method of every fit."""
