"""Satterthwaite's degrees of freedom, from the sampling variance of an estimate's variance."""

import functools
import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from statreg.inference.estimates import Estimates, WaldTest
from statreg.numerics.arrays import Array
from statreg.numerics.cone import Chart
from statreg.numerics.distributions import f_p
from statreg.numerics.mixed import Point


class Sensitivity:
    """How the coefficients' covariance depends on the estimated variance parameters."""

    def __init__(self, point: Point) -> None:
        self.point = point

    @functools.cached_property
    def matrices(self) -> Array:
        """The derivatives of the covariance, in coordinates where it is the identity.

        They are along uncorrelated directions of variance 2 in the parameters, with sigma following
        its estimate. A variance on the boundary is taken as known, as in lmerTest.
        """
        point, layout = self.point, self.point.problem.layout
        effects = [
            column / scale
            for span in layout.spans
            for column, scale in zip(
                span.of(point.effects), point.scales[span.columns], strict=True
            )
        ]
        width = point.effects.shape[1] - 1
        found = np.empty((len(layout.rows), width, width))
        for place, (row, column) in enumerate(zip(layout.rows, layout.columns, strict=True)):
            both = effects[row].T @ effects[column]
            both = both if row == column else both + both.T
            found[place] = both[:-1, :-1] - both[-1, -1] * np.eye(width)
        chart = Chart(point)
        root = chart.inverse_root(chart.exact_curvature(), 1e-7, drop=True)
        return np.tensordot(root.T @ chart.units[:, layout.rows, layout.columns], found, 1)

    def df(self, spread: Array) -> Array:
        """The degrees of freedom of combinations, given as rows in those coordinates."""
        spread = spread / np.abs(spread).max(axis=1, initial=0, keepdims=True)
        variances = np.einsum("ij,ij->i", spread, spread)
        inverse = np.full(len(spread), 1 / self.point.problem.df)
        for matrix in self.matrices:
            inverse += (np.einsum("ij,ij->i", spread @ matrix, spread) / variances) ** 2
        return np.asarray(1 / inverse)


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedEstimates(Estimates):
    """Fixed effects, with degrees of freedom for each combination.

    `basis` is the model's own `root`, which stays when the user supplies another covariance.
    """

    basis: Array
    sensitivity: Sensitivity = field(repr=False)

    @functools.cached_property
    def _own_df(self) -> Array:
        return self.masked(self.sensitivity.df(self.basis))

    def mapped(self, linear: Any) -> Estimates:
        found = super().mapped(linear)
        assert isinstance(found, MixedEstimates)
        return found if found is self else replace(found, basis=linear(self.basis))

    def df_of(self, combinations: Array | None = None) -> Any:
        if combinations is None:
            return self._own_df
        return self.sensitivity.df(combinations @ self.basis)

    def joint_df(self, combinations: Array) -> float:
        """Fai and Cornelius's: those of the F whose mean is that of the squared t statistics."""
        each = self.df_of(combinations)
        if np.ptp(each) < 1e-4 * each.min():
            return float(each.mean())
        if each.min() <= 2:
            return 2.0
        return float(2 + len(each) / np.sum(1 / (each - 2)))

    def wald(self, combinations: Array, null: Array | float = 0.0) -> WaldTest:
        test = super().wald(combinations, null)
        if test.df < 2 or math.isnan(test.statistic):
            return test
        # The result depends a little on how the combinations are made uncorrelated. lmerTest and
        # SAS take the eigenvectors of their covariance, without scaling it first.
        left = np.linalg.svd(combinations @ self.root, full_matrices=False)[0]
        df = self.joint_df(left[:, : test.df].T @ combinations)
        return test._replace(df_residual=df, p_value=float(f_p(test.statistic, test.df, df)))
