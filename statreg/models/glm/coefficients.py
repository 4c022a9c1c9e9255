"""A fitted glm's coefficients: their covariance, those that diverge, and profile intervals."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from statreg.errors import FitError, StatregError, check_share, listing, suggestion
from statreg.fit.options import wants_profile
from statreg.fit.profiled import Profiled
from statreg.frame.design import INTERCEPT
from statreg.inference.estimates import Estimates, estimates_of
from statreg.inference.profile import Profile, Trace
from statreg.models.glm.divergence import DivergingEstimates
from statreg.models.glm.intervals import Slice, finite_end
from statreg.models.glm.predictor import Coordinates
from statreg.models.glm.surface import Surface
from statreg.numerics.arrays import Array, norms
from statreg.numerics.curvature import factor_of, inverse_of
from statreg.numerics.solutions import free_directions


class Coefficients(Surface, Profiled):
    """The estimates of a glm, from its optimum."""

    stated_dispersion: float | None

    @property
    def names(self) -> tuple[str, ...]:
        return self.rows.design.names if self.model.curve is None else self.model.curve.names

    @property
    def rank(self) -> int:
        """The number of the mean's coefficients that are not aliased, diverging ones included."""
        return len(self.names) if self.optimum.whole is None else self.optimum.whole.rank

    @property
    def residual_df(self) -> int:
        spread = self.optimum.problem.spread
        used = self.rank + (0 if spread is None else spread.root.shape[1])
        return int(self.optimum.problem.survey.observations - used)

    @property
    def _own_dispersion(self) -> bool:
        return self.family.dispersion is None and self.optimum.problem.spread is None

    @property
    def scaled(self) -> bool:
        """Whether a dispersion is estimated apart from the likelihood, so that tests are t or F."""
        return self._own_dispersion and self.stated_dispersion is None

    @functools.cached_property
    def dispersion(self) -> float:
        """Pearson's statistic over its degrees of freedom, unless the family fixes it."""
        if not self.scaled:
            return self.stated_dispersion or self.family.dispersion or 1.0
        return self.optimum.pearson / self.residual_df if self.residual_df > 0 else math.nan

    def in_design(self, by_point: Array) -> Array:
        """From the solver's coordinates to the mean's coefficients, in working coordinates."""
        problem = self.optimum.problem
        own = problem.split(by_point)[0]
        return problem.mean.working(own) if isinstance(problem.mean, Coordinates) else own

    def reported(self, by_coefficient: Array) -> Array:
        return self.rows.design.uncentre(by_coefficient)

    @functools.cached_property
    def working(self) -> Estimates:
        optimum, df = self.optimum, self.residual_df if self.scaled else math.inf
        coef, root = self.in_design(optimum.point), self.in_design(optimum.root)
        if optimum.edge:  # The information is unbounded there, and would claim false precision.
            root = root * np.nan
        mean = optimum.problem.mean
        if not (isinstance(mean, Coordinates) and mean.solution.null_space.shape[1]):
            scaled = root if self.dispersion == 1 else root * math.sqrt(self.dispersion)
            return Estimates(self.names, coef, scaled, df)
        solution = replace(mean.solution, coef=coef, root=root)
        return estimates_of(solution, self.names, self.dispersion, df)

    @functools.cached_property
    def working_spread(self) -> Estimates | None:
        optimum, spread = self.optimum, self.optimum.problem.spread
        if spread is None:
            return None
        coef, root = (
            spread.root @ optimum.problem.split(one)[1] for one in (optimum.point, optimum.root)
        )
        if spread.design is None or optimum.spread is None:
            return Estimates((INTERCEPT,), coef, root, math.inf)
        solution = replace(optimum.spread, coef=coef, root=root)
        return estimates_of(solution, spread.design.names, 1.0, math.inf)

    @functools.cached_property
    def spread_estimates(self) -> Estimates | None:
        """The coefficients of the log spread, as reported."""
        found, design = self.working_spread, self.model.spread
        return found if found is None or design is None else found.mapped(design.uncentre)

    @functools.cached_property
    def estimates(self) -> Estimates:
        found = self.working.mapped(self.reported)
        problem, whole = self.optimum.problem, self.optimum.whole
        if problem.escape is None or whole is None or not isinstance(problem.mean, Coordinates):
            return found
        free = replace(self.working, null_space=free_directions(problem.mean.solution, whole))
        directions = free.mapped(self.reported).null_space
        assert directions is not None
        loose = directions.any(axis=1)
        # A coefficient that the escape leaves alone could have any value, or either sign.
        direction = problem.escape.direction
        moves = np.nan_to_num(np.abs(direction) / norms(whole.root, axis=1))
        heading = self.reported(np.where(moves > 1e-8 * moves.max(), direction, 0.0))
        limits = np.where(loose, heading * np.inf, np.nan)
        return DivergingEstimates(
            found.names,
            found.coef,
            found.root,
            found.df,
            loose | found.aliased,
            found.null_space,
            limits,
        )

    @property
    def diverging(self) -> tuple[str, ...]:
        """The coefficients that have no finite estimate, though they are not aliased."""
        whole = self.optimum.whole
        if self.optimum.problem.escape is None or whole is None:
            return ()
        values = self.estimates.values
        return tuple(self.names[at] for at in whole.kept if not np.isfinite(values[at]))

    @property
    def _profiles(self) -> bool:
        """Firth's equations are those of a penalised likelihood under the canonical link alone."""
        return self.model.method != "firth" or self.optimum.problem.canonical

    def _slices(self, places: list[int]) -> Iterator[tuple[Slice, Profile]]:
        """For each place, the problem cut along that coefficient, and its profile."""
        optimum, penalised = self.optimum, self.model.method == "firth"
        problem, root, factor = optimum.problem.changed(), optimum.root, None
        minimum = problem.sums(optimum.point, False).value if problem.pull else optimum.value
        if penalised:
            minimum += 2 * float(np.log(root.diagonal()).sum())
        elif problem.coasts_from(optimum.point):
            problem = problem.for_refits()
            factor = factor_of(problem.sums(optimum.point, False).information)
            root = root if factor is None else inverse_of(factor)
        if optimum.edge and isinstance(problem.mean, Coordinates) and problem.spread is None:
            # At an edge the information is unbounded, and no guide to how far the profile goes.
            root = problem.mean.root
        rows = self.reported(self.in_design(root))
        for place in places:
            value = float(self.estimates.coef[place])
            cut = Slice(problem, optimum.point, root, value, rows[place], penalised, factor)
            yield cut, cut.profile(minimum, self.dispersion)

    def intervals(
        self, level: float, method: str | None, vcov: Any, places: Sequence[int] | None = None
    ) -> Array:
        profiled = wants_profile(method, vcov, self._profiles)
        check_share("level", level)
        if profiled and not self._profiles:
            raise StatregError(
                f"Under the {self.link.name} link Firth's estimates maximise no likelihood, so "
                "there is none to profile. Use method='wald'."
            )
        if not profiled:
            return self.estimates_under(vcov).intervals(level)
        values = self.estimates.values
        limits = np.full((len(values), 2), np.nan)
        wanted = set(range(len(values)) if places is None else places)
        finite = [place for place in sorted(wanted) if np.isfinite(values[place])]
        for place, (_, profile) in zip(finite, self._slices(finite), strict=True):
            try:
                limits[place] = profile.intervals(level, [0])[0]
            except FitError:
                raise FitError(
                    f"Profiling {self.names[place]} found a higher likelihood than the estimate's: "
                    f"it has several maxima here. Try the {self.family.link} link, or fewer terms."
                ) from None
        for place in wanted.intersection(map(self.names.index, self.diverging)):
            limits[place] = -np.inf, np.inf
            if np.isinf(values[place]) and self.dispersion > 0:
                limits[place, int(values[place] < 0)] = finite_end(
                    self.optimum.problem, self.rows.design, place, np.sign(values[place]),
                    self.optimum.value, self.dispersion, level,
                )  # fmt: skip
        return limits

    def profile_trace(self, name: str, level: float = 0.99) -> Trace:
        values = self.estimates.values
        finite = [one for one, value in zip(self.names, values, strict=True) if np.isfinite(value)]
        if name not in finite or not self._profiles:
            raise StatregError(
                f"There is no profile of {name!r}.{suggestion(name, finite) * self._profiles} "
                f"There is of: {listing(finite * self._profiles) or 'none'}."
            )
        with np.errstate(all="ignore"):
            cut, profile = next(self._slices([self.names.index(name)]))
            found: Trace = cut.trace(
                profile, lambda point: self.reported(self.in_design(point)), level
            )
        return found._replace(coef=np.where(np.isfinite(values), found.coef, values))
