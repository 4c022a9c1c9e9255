"""The verbs that follow from a linearisation: leverage, deletion measures, PRESS, sandwiches."""

import abc
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import check_choice, listing, public
from statreg.fit.wald import Wald
from statreg.frame.codes import pattern_codes
from statreg.frame.columns import by_row, sort_key
from statreg.frame.rows import Block
from statreg.inference import robust
from statreg.inference.estimates import Estimates
from statreg.inference.influence import (
    Deletion,
    Digest,
    Linearisation,
    coefficient_pull,
    is_influential,
)
from statreg.numerics.arrays import Array
from statreg.report.document import Line


class Influence(Wald):
    """A fit with a `linearisation`."""

    @property
    @abc.abstractmethod
    def linearisation(self) -> Linearisation: ...

    @functools.cached_property
    def digest(self) -> Digest:
        """PRESS, the residuals' five-number summary, and the rows that deserve a note."""
        return self.linearisation.digest(self.rows)

    def _measure(self, measure: Callable[[Deletion], Array]) -> "pd.Series[float]":
        model = self.linearisation
        found: pd.Series[float] = self.rows.per_row(
            lambda block: measure(Deletion(model, block)), measure.__name__
        )
        return found

    def _pull(self, scaled: bool, places: Sequence[int] | None = None) -> tuple[Array, list[str]]:
        kept = np.isfinite(self.estimates.values).nonzero()[0]
        kept = kept if places is None else kept[list(places)]
        names = [self.estimates.names[place] for place in kept.tolist()]
        return coefficient_pull(self.linearisation, kept, scaled), names

    def changes(self, scaled: bool, places: Sequence[int] | None = None) -> pd.DataFrame:
        """DFBETA or DFBETAS of the finite coefficients, or of those at some `places` among them."""
        model, (pull, names) = self.linearisation, self._pull(scaled, places)
        found: pd.DataFrame = self.rows.per_row(
            lambda block: Deletion(model, block).changes(pull, scaled), names
        )
        return found

    @public
    def hatvalues(self) -> "pd.Series[float]":
        """Each row's leverage."""
        return self._measure(Deletion.hatvalues)

    @public
    def rstandard(self) -> "pd.Series[float]":
        """Residuals over their standard errors."""
        return self._measure(Deletion.rstandard)

    @public
    def rstudent(self) -> "pd.Series[float]":
        """Residuals over their standard errors, with sigma estimated without the row."""
        return self._measure(Deletion.rstudent)

    @public
    def cooks_distance(self) -> "pd.Series[float]":
        """How far deleting each row moves the coefficients together."""
        return self._measure(Deletion.cooks_distance)

    @public
    def dffits(self) -> "pd.Series[float]":
        """How far deleting each row moves its fitted value, in standard errors."""
        return self._measure(Deletion.dffits)

    @public
    def covratio(self) -> "pd.Series[float]":
        """How deleting each row scales the determinant of the covariance."""
        return self._measure(Deletion.covratio)

    @public
    def dfbeta(self) -> pd.DataFrame:
        """Each coefficient less its value without the row."""
        return self.changes(scaled=False)

    @public
    def dfbetas(self) -> pd.DataFrame:
        """`dfbeta` in standard errors."""
        return self.changes(scaled=True)

    @public
    def influence_measures(self) -> pd.DataFrame:
        """DFBETAS, DFFITS, COVRATIO, Cook's distance, leverage and R's flag `influential`."""
        model, (pull, names) = self.linearisation, self._pull(scaled=True)

        def measures(block: Block) -> Array:
            row = Deletion(model, block)
            found = np.empty((len(names) + 5, block.n))
            found[:-5] = row.changes(pull, scaled=True).T
            found[-5], found[-4], found[-3] = row.dffits(), row.covratio(), row.cooks_distance()
            found[-2] = row.hat
            found[-1] = is_influential(found[:-1].T, model.rank, model.df_residual)
            return found.T

        headings = [f"dfb_{name}" for name in names] + ["dffit", "cov_r", "cook_d", "hat"]
        table: pd.DataFrame = self.rows.per_row(measures, [*headings, "influential"], flagged=True)
        return table

    @public
    def press(self) -> float:
        """The sum of squared leave-one-out residuals. NaN if a row has leverage 1."""
        return self.digest.press

    def robust_estimates(self, kind: str | None, cluster: Any) -> Estimates:
        kind = kind or ("HC1" if self.kind == "lm" else "HC0")
        check_choice("type", kind, robust.KINDS)
        clusters = None if cluster is None else self._cluster_codes(cluster)
        root = robust.sandwich_root(self.linearisation, self.rows, kind, clusters)
        return replace(self.estimates, root=root)

    def _cluster_codes(self, cluster: Any) -> Array:
        frame = self.rows.in_memory()
        return pattern_codes([sort_key(by_row("cluster", cluster, self.request, frame))], frame.n)

    def influence_results(self) -> dict[str, Any]:
        """The diagnostics that `augment` adds."""
        model, names = self.linearisation, ("hat", "std_resid", "cooksd")

        def measures(block: Block) -> Array:
            row = Deletion(model, block)
            return np.array([row.hatvalues(), row.rstandard(), row.cooks_distance()]).T

        table = self.rows.per_row(measures, names)
        return {name: table[name] for name in names}

    def influence_notes(self) -> list[Line]:
        notes: list[Line] = []
        _, _, notable, saturated = self.digest
        if notable:
            pieces: list[Any] = ["Most influential rows, with Cook's distance: "]
            for distance, name in sorted(notable, reverse=True)[:3]:
                pieces += [name, " (", distance, ")", ", "]
            notes.append([*pieces[:-1], "."])
        if saturated and self.linearisation.df_residual:
            rows = "rows" if len(saturated) > 1 else "row"
            notes.append(
                f"Fitted exactly whatever the response (leverage 1): {rows} {listing(saturated)}. "
                "PRESS is therefore undefined."
            )
        return notes
