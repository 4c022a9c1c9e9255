"""What a bootstrap draws: rows, whole clusters, or the individuals that weights count."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statreg.analysis.traits import classifies
from statreg.errors import DataError, listing
from statreg.fit.base import Fit
from statreg.formula.values import Factor
from statreg.frame.codes import pattern_codes
from statreg.frame.columns import by_row, sort_key
from statreg.frame.design import Variable
from statreg.frame.rows import Frame
from statreg.inference.resampling import draw_counts
from statreg.numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Units:
    """What is drawn: rows, whole clusters, or the individuals that frequency weights count.

    `codes` gives each row's cluster. `nested` are the groupings whose levels are drawn with it.
    """

    count: int
    name: str = "rows"
    codes: Array | None = None
    frequencies: Array | None = None
    nested: tuple[Variable, ...] = ()

    def draw(self, random: np.random.Generator, resamples: int) -> Array:
        if self.frequencies is None:
            return draw_counts(random, resamples, self.count)
        total = self.frequencies.sum()
        return random.multinomial(int(total), self.frequencies / total, resamples)

    def rows(self, frame: Frame, counts: Array) -> Frame:
        """The rows of one resample."""
        if self.frequencies is not None:
            places = np.flatnonzero(counts)
            return replace(frame.take(places), weights=counts[places].astype(float))
        repeats = (counts if self.codes is None else counts[self.codes]).astype(np.intp)
        places = np.repeat(np.arange(frame.n), repeats)
        drawn = frame.take(places)
        if self.nested:
            # A group that is drawn twice is two groups, each with an effect of its own.
            copy = np.arange(len(places)) - np.repeat(np.cumsum(repeats) - repeats, repeats)
            for variable in self.nested:
                codes = pattern_codes([drawn.values[variable].codes, copy], len(places))
                drawn.values[variable] = Factor(codes, tuple(map(str, range(codes.max() + 1))))
        return drawn


def counts_individuals(fit: Fit, frame: Frame) -> bool:
    """Whether the rows are cells of a table: each is of one class, and its weight is a count."""
    if not classifies(fit) or frame.weights is None or (frame.weights % 1).any():
        return False
    y = frame.block().y
    return bool(y.ndim == 1 and not (y % 1).any() and frame.weights.max() > 1)


def units_of(fit: Fit, frame: Frame, cluster: Any) -> Units:
    """The units that are independent under the model, or the user's clusters."""
    groupings = {
        variable: value
        for variable, value in frame.values.items()
        if variable.role == "group" and fit.request.terms.random
    }
    if cluster is not None:
        key = sort_key(by_row("cluster", cluster, fit.request, frame))
        name = f"clusters of {cluster}" if isinstance(cluster, str) else "clusters"
    elif groupings:
        outermost = min(groupings, key=lambda variable: len(groupings[variable].levels))
        key, name = groupings[outermost].codes, f"groups of {outermost.text}"
    elif counts_individuals(fit, frame):
        return Units(frame.n, "individuals", frequencies=frame.weights)
    else:
        return Units(frame.n)
    codes = pattern_codes([key], frame.n)
    if not codes.any():
        raise DataError("cluster= needs at least two clusters.")
    crossed = [
        variable.text
        for variable, factor in groupings.items()
        if pattern_codes([factor.codes, codes], frame.n).max() >= len(factor.used_levels())
    ]
    if crossed:
        raise DataError(
            f"bootstrap() resamples whole {name}, but the random effects of {listing(crossed)} "
            "cross them, so they are not independent. Use confint()."
        )
    return Units(int(codes.max()) + 1, name, codes, None, tuple(groupings))
