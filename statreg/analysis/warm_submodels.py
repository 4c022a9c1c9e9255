"""The submodels of a wide likelihood, each reached from a neighbour under the whole's curvature."""

import functools
from collections import deque
from typing import Any

import numpy as np

from statreg.analysis.submodels import Measure, Places, Submodels, column_layout
from statreg.errors import StatregError
from statreg.frame.rows import Rows
from statreg.numerics.arrays import Array
from statreg.numerics.curvature import (
    LEAST_COASTING,
    Expansion,
    coast,
    factor_of,
    keeping,
    newton_step,
)


class WarmSubmodels(Submodels):
    """For a fit with an `expansion`. A submodel that is small, or slow to reach, is refitted."""

    def __init__(self, fit: Any, rows: Rows, own: Places | None, afresh: bool = False) -> None:
        super().__init__(fit, rows, own, afresh)
        self._afresh = afresh
        # The latest submodels, with a bit for each of their terms: enough for a round of `step`.
        self._reached: deque[tuple[int, Array]] = deque(maxlen=3 * len(self.everything))

    @functools.cached_property
    def _whole(self) -> Expansion | None:
        try:
            whole = self.fit if self.design is self.fit.rows.design else self._refit(self.rows)
        except StatregError:  # Every term at once may have no fit, though each submodel has.
            return None
        found: Expansion | None = whole.expansion(self._afresh)
        return found

    def measure(self, places: Places) -> Measure:
        key = frozenset(places)
        if key not in self._known and len(self.design.names) > LEAST_COASTING:
            columns = column_layout(self.design, tuple(sorted(key)))[0]
            worthwhile = len(columns) >= max(LEAST_COASTING, len(self.design.names) / 4)
            if worthwhile and self._whole is not None:
                found = self._reach(self._whole, sum(1 << place for place in key), columns)
                if found is not None:
                    self._known[key] = found
        return super().measure(places)

    def _reach(self, whole: Expansion, terms: int, columns: list[int]) -> Measure | None:
        width, held = len(self.design.names), np.zeros(len(whole.point), dtype=bool)
        by_copy = held[: whole.copies * width].reshape(-1, width)
        by_copy[:], by_copy[:, columns] = True, False
        free = np.flatnonzero(~held)
        r = factor_of(keeping(whole.information, free))
        if r is None:
            return None

        def solve(score: Array) -> Array:
            step = np.zeros(len(score))
            step[free] = newton_step(r, score[free])
            return step

        known = [((1 << len(self.everything)) - 1, whole.point), *self._reached]
        near = min(known, key=lambda one: (one[0] ^ terms).bit_count())[1]
        # The free coefficients make up for those set to zero, as far as the quadratic can tell.
        start = near * ~held + solve(whole.information @ (near * held))
        run = coast(whole.slope, start, solve, 1e-9, whole.floor)
        if run is None:
            return None
        self._reached.append((terms, run.point))
        found = self.measure_of(whole.valued(run.local.value))
        fewer = len(held) - len(free)
        return found._replace(rank=found.rank - fewer, parameters=found.parameters - fewer)
