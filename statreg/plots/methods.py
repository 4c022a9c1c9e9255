"""The verb that draws. matplotlib loads on its first use."""

from typing import Any

lazy from matplotlib.figure import Figure

from statreg.errors import public
lazy from statreg.plots.catalogue import draw


@public
def plot(fit: Any, kind: str | None = None, *, ax: Any = None, **options: Any) -> Figure:
    """Draw a fit, or a result such as that of `emmeans` or `bootstrap`, and return the figure.

    Without `kind`, the model's own default: for `lm`, `glm` and `nls`, R's four diagnostic panels.
    An unknown `kind` gets the list of those that suit the fit. A plot of one panel takes `ax`.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> len(sr.plot(fit).axes), sr.plot(fit, "curve").axes[0].get_xlabel()
    (4, 'speed')
    """
    figure: Figure = draw(fit, kind, ax, options)
    return figure


class PlotMethods:
    """Binds `plot` as a method of every fit."""

    plot = plot
