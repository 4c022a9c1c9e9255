"""Plots of the coefficients' uncertainty: intervals, joint regions and profiles."""

import numbers
from typing import Any

import numpy as np
lazy from matplotlib.colors import BoundaryNorm

from statreg.errors import StatregError, check_share
from statreg.frame.design import INTERCEPT
from statreg.inference.estimates import joint_limit
from statreg.numerics.arrays import Array, covariance_root
from statreg.numerics.distributions import critical_value
from statreg.plots.canvas import BLUE, GREY, GUIDE, RED, Canvas, describe, named_ticks
from statreg.plots.choices import choose

_STEPS = 61
_MOST_EXACT_ROWS = 5000


def _slopes(names: Any, values: Array) -> list[int]:
    finite = np.flatnonzero(np.isfinite(values)).tolist()
    return [place for place in finite if not names[place].endswith(INTERCEPT)] or finite


def coefficients(
    fit: Any, canvas: Canvas, terms: Any = None, level: float = 0.95, vcov: Any = None
) -> None:
    estimates = fit.estimates_under(vcov)
    places = choose(terms, estimates.names, _slopes(estimates.names, estimates.values))
    ax, rows = canvas.one(min(1.4 + 0.3 * len(places), 10)), np.arange(len(places))
    ax.axvline(0, **GUIDE)
    ax.hlines(rows, *estimates.intervals(level)[places].T, color=BLUE)
    ax.plot(estimates.values[places], rows, "o", color=BLUE, markersize=5)
    named_ticks(ax.yaxis, [estimates.names[place] for place in places])
    ax.set_ylim(len(places) - 0.5, -0.5)
    describe(ax, f"Coefficients, with {100 * level:g}% Wald intervals", "Estimate")


def _pair(estimates: Any, terms: Any) -> list[int]:
    usable = np.flatnonzero(np.isfinite(estimates.std_errors)).tolist()
    slopes = [place for place in usable if estimates.names[place] != INTERCEPT]
    places = choose(terms, estimates.names, (slopes if len(slopes) > 1 else usable)[:2])
    if len(set(places)) != 2 or not set(places) <= set(usable):
        raise StatregError("This plot takes two estimated coefficients, as in terms=['a', 'b'].")
    return places


def ellipse(fit: Any, canvas: Canvas, terms: Any = None, level: float = 0.95) -> None:
    check_share("level", level)
    estimates = fit.estimates
    places, ax = _pair(estimates, terms), canvas.one()
    centre, root = estimates.coef[places], estimates.root[places]
    df = estimates.joint_df(np.eye(len(estimates.names))[places])
    angles = np.linspace(0, 2 * np.pi, 400)
    circle = np.sqrt(joint_limit(level, 2, df)) * np.array([np.cos(angles), np.sin(angles)])
    outline = centre[:, None] + covariance_root(root @ root.T) @ circle
    ax.fill(*outline, facecolor=BLUE + "33", edgecolor=BLUE, label="Joint region")
    across, up = estimates.intervals(level)[places]
    ax.plot(
        across[[0, 1, 1, 0, 0]], up[[0, 0, 1, 1, 0]], "--", color=RED, label="Marginal intervals"
    )
    ax.plot(*centre, "o", color=BLUE)
    ax.margins(y=0.2)
    ax.legend(fontsize="small", frameon=False, loc="upper center", ncols=2)
    describe(ax, f"{100 * level:g}% confidence", *(estimates.names[place] for place in places))


def contours(fit: Any, canvas: Canvas, terms: Any = None, reach: float = 5.0) -> None:
    if not (isinstance(reach, numbers.Real) and 0 < reach < np.inf):
        raise StatregError(f"reach= is a positive number of standard errors, not {reach!r:.60}.")
    estimates, solution = fit.estimates, fit.solution
    places, ax = _pair(estimates, terms), canvas.one()
    # The other coefficients follow these two along their regression on them, which for a linear
    # model minimises the sum of squares exactly.
    root = estimates.root
    follow = np.linalg.lstsq(root[places].T, root.T, rcond=None)[0]
    steps = np.linspace(-reach, reach, _STEPS)
    shifts = np.stack(np.meshgrid(*np.outer(estimates.std_errors[places], steps)), axis=-1)
    if hasattr(fit, "curve") and fit.rows.n <= _MOST_EXACT_ROWS and fit.term_test == "squares":
        block = fit.rows.in_memory().block()
        weights = 1.0 if block.weights is None else block.weights

        def squares(shift: Array) -> float:
            errors = block.y - fit.curve.value(estimates.coef + shift @ follow, block)
            return float(np.sum(weights * errors**2))

        rise = (np.apply_along_axis(squares, -1, shifts) - solution.rss) / fit.dispersion
    else:
        rise = ((shifts @ np.linalg.pinv(root[places]).T) ** 2).sum(axis=-1)
    x, y = np.moveaxis(estimates.coef[places] + shifts, -1, 0)
    surface = np.ma.masked_invalid(solution.rss + fit.dispersion * rise)
    heights = solution.rss + fit.dispersion * np.append(
        0, np.geomspace(0.5, max(np.nanmax(rise[np.isfinite(rise)]), 1), 11)
    )
    filled = ax.contourf(
        x, y, surface, heights, cmap="Blues_r", norm=_even_norm(heights), alpha=0.75
    )
    ax.figure.colorbar(filled, ax=ax, label="Residual sum of squares", format="{x:.4g}")
    levels = np.array([0.5, 0.95, 0.99])
    limits = joint_limit(levels, 2, estimates.df)
    lines = ax.contour(x, y, np.ma.masked_invalid(rise), limits, colors="white", linewidths=0.9)
    ax.clabel(
        lines, fmt={at: f"{one:.0%}" for at, one in zip(limits, levels, strict=True)}, fontsize=8
    )
    ax.plot(*estimates.coef[places], "+", color="white")
    describe(
        ax, "Sum of squares, with confidence regions", *(estimates.names[one] for one in places)
    )


def _even_norm(heights: Array) -> Any:
    return BoundaryNorm(heights, 256)


def profile(fit: Any, canvas: Canvas, terms: Any = None, level: float = 0.95) -> None:
    check_share("level", level)
    estimates = fit.estimates
    places = choose(
        terms, estimates.names, np.flatnonzero(np.isfinite(estimates.std_errors)).tolist()
    )
    limit = critical_value(level, estimates.df)
    for place, ax in zip(places, canvas.several(len(places)), strict=True):
        values, tau, _ = fit.profile_trace(estimates.names[place], 1 - (1 - level) / 5)
        ax.plot(values, np.abs(tau), color=BLUE, label="Profile")
        ends = np.array([values[0], estimates.coef[place], values[-1]])
        wald = np.abs(ends - ends[1]) / estimates.std_errors[place]
        ax.plot(ends, wald, ":", color=RED, label="Wald")
        ax.axhline(limit, **GUIDE, label=f"{100 * level:g}% limit")
        ax.set_ylim(0, 1.05 * max(np.abs(tau).max(), limit))
        describe(ax, "", estimates.names[place], "|τ|")
        if place == places[0]:
            ax.legend(fontsize="small", frameon=False)


def boxcox(result: Any, canvas: Canvas, level: float = 0.95) -> None:
    result = result if hasattr(result, "power") and hasattr(result, "lwr") else result.boxcox(level)
    ax, curve = canvas.one(), result.profile
    ax.plot(curve["power"], curve["loglik"], color=BLUE)
    ax.axvspan(
        *np.clip(result.interval, *curve["power"].iloc[[0, -1]]),
        color=GREY,
        alpha=0.15,
        linewidth=0,
    )
    ax.axvline(result.power, **GUIDE)
    title = f"Box–Cox for {result.response}: {result.power:.3g}"
    title += f", with its {100 * result.level:g}% interval"
    describe(ax, title, "Power", "Log-likelihood")


def process(fit: Any, canvas: Canvas, terms: Any = None, level: float = 0.95) -> None:
    table = fit.tidy(conf_level=level)
    names = list(dict.fromkeys(table["term"]))
    places = choose(terms, names)
    for place, ax in zip(places, canvas.several(len(places)), strict=True):
        rows = table[table["term"] == names[place]]
        ax.fill_between(
            rows["tau"], rows["conf_low"], rows["conf_high"], color=BLUE, alpha=0.2, linewidth=0
        )
        ax.plot(rows["tau"], rows["estimate"], "o-", color=BLUE, markersize=4)
        describe(ax, names[place], "Quantile", "Estimate")
