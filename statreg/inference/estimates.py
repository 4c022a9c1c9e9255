"""Coefficients with their covariance: the one home of Wald tests, intervals and bands."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special
lazy from scipy import sparse

from statreg.errors import StatregError, check_share
from statreg.frame.rows import Block
from statreg.numerics.arrays import (
    Array,
    all_finite,
    covariance_root,
    invert_triangle,
    norms,
    upper_factor,
)
from statreg.numerics.distributions import chi_squared_p, critical_value, f_p, two_sided_p
from statreg.numerics.least_squares import Solution
from statreg.numerics.matrix import Matrix, RowNorms

_REDUNDANT = 1e-11


class WaldTest(NamedTuple):
    """A joint test: F on (df, df_residual), or chi-squared on df if `df_residual` is infinite."""

    statistic: float
    df: int
    df_residual: float
    p_value: float


@dataclass(frozen=True, eq=False)
class Estimates:
    """Coefficients whose covariance is `root` times its transpose.

    Standard errors of combinations come from the root, which keeps twice the digits that the
    covariance would. An aliased coefficient is 0 here, has a column in `null_space`, and is NaN
    in `values`. `df` is infinite for normal inference.
    """

    names: tuple[str, ...]
    coef: Array
    root: Array
    df: float
    aliased: Array | None = None
    null_space: Array | None = None

    def masked(self, by_coefficient: Array) -> Array:
        """NaN for the aliased coefficients."""
        if self.aliased is None:
            return by_coefficient
        return np.where(self.aliased, np.nan, by_coefficient)

    @property
    def values(self) -> Array:
        return self.masked(self.coef)

    @functools.cached_property
    def std_errors(self) -> Array:
        return self.masked(norms(self.root, axis=1))

    @property
    def covariance(self) -> Array:
        return self.masked(self.masked(self.root @ self.root.T).T)

    def mapped(self, linear: Callable[[Array], Array]) -> Estimates:
        """The estimates after a linear map of the coefficients, such as undoing a centring."""
        coef = linear(self.coef)
        if coef is self.coef:
            return self
        null_space = None
        if self.null_space is not None:
            null_space = linear(self.null_space)
            # What cancels in the map is rounding, and must not look like a dependence.
            sizes = np.abs(linear(np.eye(len(coef)))) @ np.abs(self.null_space)
            null_space = np.where(np.abs(null_space) > 1e-9 * sizes, null_space, 0.0)
        return replace(self, coef=coef, root=linear(self.root), null_space=null_space)

    def df_of(self, combinations: Array | None = None) -> Any:
        """The degrees of freedom of each row of `combinations`, or else of each coefficient."""
        return self.df

    def joint_df(self, combinations: Array) -> float:
        """The denominator degrees of freedom of a joint test of uncorrelated combinations."""
        return self.df

    def tests(self) -> tuple[Array, Array]:
        """The statistic and p-value of each coefficient against zero."""
        statistics = self.values / self.std_errors
        return statistics, two_sided_p(statistics, self.df_of())

    def intervals(self, level: float) -> Array:
        return bounds(self.values, self.std_errors, self.df_of(), level)

    def estimable(self, x: Array | Matrix) -> Array:
        """Which rows of `x` give a combination that does not depend on the aliased coefficients."""
        x = x if isinstance(x, Matrix) else Matrix.of(x)
        if self.null_space is None:
            return np.ones(len(x.dense), dtype=bool)
        return x.clear_of(self.null_space)

    def estimable_rows(self, block: Block) -> Array | None:
        """`estimable` for a block's model matrix; None, at no cost, if nothing is aliased."""
        return None if self.null_space is None else self.estimable(block.matrix())

    def spread(self, combinations: Array) -> Array:
        """A root of the combinations' covariance."""
        return _product(combinations, self.root)

    def combine(self, combinations: Array) -> tuple[Array, Array]:
        """The estimate and standard error of each row's combination; NaN if not estimable."""
        known = self.null_space is None or self.estimable(combinations)
        gaps = np.where(known, 0.0, np.nan)
        return combinations @ self.coef + gaps, norms(self.spread(combinations), axis=1) + gaps

    @functools.cached_property
    def _row_norms(self) -> RowNorms:
        return RowNorms(self.root)

    def variances(self, x: Matrix) -> Array:
        """The variance of each row's combination, for a block of a design or Jacobian."""
        return self._row_norms(x)

    def wald(self, combinations: Array, null: Array | float = 0.0) -> WaldTest:
        """Test that the combinations equal `null`. Redundant ones cost no degree of freedom."""
        spread = self.spread(combinations)
        lengths = norms(spread, axis=1)
        if not np.isfinite(lengths).all():
            return WaldTest(np.nan, len(combinations), self.df, np.nan)
        scale = 1 / np.where(lengths > 0, lengths, np.inf)
        whitening = _whitening(spread * scale[:, None]) * scale
        rank = len(whitening)
        if rank == 0:
            return WaldTest(np.nan, 0, self.df, np.nan)
        squares = float(np.sum((whitening @ (combinations @ self.coef - null)) ** 2))
        df = self.joint_df(_product(combinations.T, whitening.T).T)
        if np.isinf(df):
            return WaldTest(squares, rank, df, float(chi_squared_p(squares, rank)))
        return WaldTest(squares / rank, rank, df, float(f_p(squares / rank, rank, df)))

    def with_covariance(self, covariance: Any) -> Estimates:
        """The same coefficients under a covariance matrix that the user supplies."""
        covariance = covariance.vcov() if hasattr(covariance, "replicates") else covariance
        if isinstance(covariance, pd.DataFrame):
            covariance = _in_order(covariance, self.names)
        try:
            matrix = np.array(covariance, dtype=float)
        except (TypeError, ValueError) as error:
            raise StatregError("vcov= is a type such as 'HC3', a matrix or a bootstrap.") from error
        if matrix.shape != (len(self.names),) * 2:
            raise StatregError(f"vcov= must have a row and a column for each of {self.names}.")
        if self.aliased is not None:
            matrix[self.aliased] = matrix[:, self.aliased] = 0.0
        if not np.isfinite(matrix).all() or (matrix.diagonal() < 0).any():
            raise StatregError("vcov= must be finite, with no negative variance.")
        root, errors = covariance_root(matrix), np.sqrt(matrix.diagonal())
        # The allowance is for a matrix that was copied to a few digits.
        if (np.abs(root @ root.T - matrix) > 1e-3 * np.outer(errors, errors)).any(
            where=np.outer(errors > 0, errors > 0)
        ):
            raise StatregError(
                "vcov= is no covariance matrix: it must be symmetric, and give no combination of "
                "the coefficients a negative variance."
            )
        return replace(self, root=root)


def _product(left: Array, right: Array) -> Array:
    """`left @ right`. Combinations for many levels are mostly zeros, which need no work."""
    large = left.size * right.shape[1] > 1e9
    if large and 50 * np.count_nonzero(used := left != 0) < left.size and all_finite(right):
        places = np.divmod(np.flatnonzero(used), left.shape[1])
        return np.asarray(sparse.csr_array((left[places], places), left.shape) @ right)
    return np.asarray(left @ right)


def _whitening(spread: Array) -> Array:
    """Combinations of some rows of unit length that are orthonormal, and as many as their rank."""
    upper = upper_factor(spread.T)
    if len(upper) == len(spread) and (np.abs(upper.diagonal()) > _REDUNDANT).all():
        inverse = invert_triangle(upper)
        # This bounds the ratio of the singular values, which take ten times as long to find.
        if math.sqrt(len(upper)) * np.linalg.norm(inverse) < 1 / _REDUNDANT:
            return inverse.T
    left, singular, _ = np.linalg.svd(upper.T, full_matrices=False)
    kept = singular > _REDUNDANT * singular.max(initial=0)
    return np.asarray((left[:, kept] / singular[kept]).T)


def _in_order(covariance: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
    """A covariance in the order of the names. A side that is only numbered follows the other."""
    named = [side for side in covariance.axes if side.dtype.kind not in "iu"]
    if any(set(side) != set(names) or not side.is_unique for side in named):
        raise StatregError("The labels of vcov= are not this fit's coefficients.")
    if not named or covariance.shape[0] != covariance.shape[1]:
        return covariance
    rows, columns = (side.get_indexer(pd.Index(names)) for side in (named[0], named[-1]))
    return covariance.take(rows).take(columns, axis=1)


def bounds(estimates: Any, std_errors: Any, df: Any, level: float) -> Array:
    """Lower and upper limits, as two columns."""
    check_share("level", level)
    margins = critical_value(level, df) * std_errors
    return np.array([estimates - margins, estimates + margins]).T


def estimates_of(
    solution: Solution, names: tuple[str, ...], dispersion: float, df: float
) -> Estimates:
    """The estimates that a solution gives under a dispersion."""
    root = solution.root * math.sqrt(dispersion)
    if solution.rank == len(names):
        return Estimates(names, solution.coef, root, df)
    aliased = np.ones(len(names), dtype=bool)
    aliased[solution.kept] = False
    return Estimates(names, solution.coef, root, df, aliased, solution.null_space)


def joint_limit(level: Any, rank: int, df: Any) -> Any:
    """The squared Mahalanobis distance that bounds a confidence region of `rank` dimensions."""
    finite = rank * special.fdtri(rank, df, level)
    return np.where(np.isinf(df), special.chdtri(rank, 1 - level), finite)
