"""Solving a mixed model, and reading its estimates off the optimum."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from statreg.errors import FitError, listing
from statreg.fit.likelihood import Maximum, log_sum, normal_loglik
from statreg.frame.rows import Block, Frame
from statreg.inference.estimates import estimates_of
from statreg.models.lmer.identifiability import check_distinct
from statreg.models.lmer.products import (
    FixedPart,
    RandomPart,
    anchored,
    fixed_part,
    generalised,
    random_part,
)
from statreg.models.lmer.satterthwaite import MixedEstimates, Sensitivity
from statreg.models.lmer.terms import RandomTerm, count_groups
from statreg.numerics.arrays import Array
from statreg.numerics.cone import minimise
from statreg.numerics.mixed import Point, Problem

# Relative errors from rounding: past which the sums are formed again, and past which to give up.
_MOST_LOSS = 1e-10
_MOST_NOISE = 1e-4
_MOST_PASSES = 8


@dataclass(frozen=True, eq=False)
class MixedSolution:
    """The optimum, with the cross-products it came from. `groups` counts each factor's levels."""

    random: RandomPart
    fixed: FixedPart
    point: Point
    iterations: int
    groups: dict[str, int]
    notes: Sequence[str]

    @property
    def reml(self) -> bool:
        return self.point.problem.reml

    @property
    def rss(self) -> float:
        """The penalised, weighted residual sum of squares."""
        return self.fixed.ordinary.rss * self.point.rss

    @property
    def dispersion(self) -> float:
        return self.rss / self.point.problem.df

    def maximum(self, frame: Frame) -> Maximum:
        """The log-likelihood, or the restricted one."""
        ordinary, df = self.fixed.ordinary, self.point.problem.df
        log_weights = log_sum(frame.weights)
        design = float(np.log(np.abs(ordinary.r.diagonal())).sum()) if self.reml else 0.0
        value = normal_loglik(ordinary.rss, df, log_weights) - design - self.point.value / 2
        return Maximum(value, ordinary.rank + len(self.random.layout.rows) + 1)

    def estimates(self, names: tuple[str, ...]) -> MixedEstimates:
        """The fixed effects in working coordinates."""
        point = self.point
        plain = estimates_of(
            generalised(self.fixed, point), names, self.dispersion, point.problem.df
        )
        return MixedEstimates(**vars(plain), basis=plain.root, sensitivity=Sensitivity(point))

    @functools.cached_property
    def modes(self) -> list[Array]:
        """Each term's whitened effects, a column for each level and a last one of zeros."""
        layout = self.random.layout
        found = layout.times(self.point.root, self.point.effects[:, -1]) * math.sqrt(self.rss)
        return [np.hstack([span.of(found), np.zeros((span.width, 1))]) for span in layout.spans]

    def term_root(self, place: int) -> Array:
        """A root of the covariance of a term's whitened effects."""
        own = self.random.layout.spans[place].columns
        return np.asarray(
            self.point.axes[own, own] * np.sqrt(self.point.sizes[own] * self.dispersion)
        )

    @functools.cached_property
    def roots(self) -> list[Array]:
        """A root of each term's covariance matrix, for its columns as written."""
        places = range(len(self.random.terms))
        return [self.random.to_reported(place) @ self.term_root(place) for place in places]

    @property
    def singular_terms(self) -> list[RandomTerm]:
        places = self.random.layout.term_of[self.point.sizes == 0].tolist()
        return [self.random.terms[place] for place in dict.fromkeys(places)]

    def conditional_covariances(self, places: Sequence[int]) -> Array:
        """For each level, the covariance of the effects of terms that share a grouping factor."""
        spans = [self.random.layout.spans[place] for place in places]
        numbers = np.hstack([span.numbers(np.arange(span.levels)) for span in spans])
        spherical = self.point.factor.inverse_at(numbers[:, :, None], numbers[:, None, :])
        root, start = np.zeros(spherical.shape[1:]), 0
        for place, span in zip(places, spans, strict=True):
            root[start : start + span.width, start : start + span.width] = self.roots[place]
            start += span.width
        return np.asarray(root @ spherical @ root.T)

    def random_mean(self, block: Block, places: Sequence[int]) -> Array:
        """What the effects of some terms add to each row."""
        total = np.zeros(block.n)
        for place in places:
            modes = self.modes[place].take(self.random.terms[place].codes(block), axis=1)
            total += np.einsum("ij,ij->j", self.random.columns(place, block), modes)
        return total

    def loadings(self, block: Block, place: int) -> Array:
        """The rows' loadings on a term's spherical effects, in the response's units."""
        return np.asarray(np.dot(self.term_root(place).T, self.random.columns(place, block)))

    def error_variance(self, block: Block, places: Sequence[int], root: Array) -> Array:
        """The variance of the error in each row's prediction from the effects of some terms.

        `root` is that of the fixed effects' covariance, whose errors are correlated with theirs.
        """
        spread = block.matrix().times(root)
        loadings, numbers = [], []
        for place in places:
            codes = self.random.terms[place].codes(block)
            loadings += list(self.loadings(block, place) * (codes >= 0))
            numbers += list(self.random.layout.spans[place].numbers(np.maximum(codes, 0)).T)
        variance = np.zeros(block.n)
        for at, (loading, number) in enumerate(zip(loadings, numbers, strict=True)):
            spread -= loading[:, None] * self.point.effects[number, :-1]
            for earlier in range(at + 1):
                product = loading * loadings[earlier] * (1 + (earlier < at))
                used = np.flatnonzero(product)
                entries = self.point.factor.inverse_at(number[used], numbers[earlier][used])
                variance[used] += product[used] * entries
        return np.asarray(variance + np.einsum("ij,ij->i", spread, spread))


def solve_mixed(terms: tuple[RandomTerm, ...], frame: Frame, reml: bool) -> MixedSolution:
    groups = count_groups(terms, frame)
    random = random_part(terms, frame)
    fixed = fixed_part(random, frame)
    notes = check_distinct(random, fixed, frame.n)
    layout = random.layout
    start = np.diag(np.sqrt(frame.n / layout.levels))  # Each effect as variable as the residuals.
    return MixedSolution(random, *optimum(random, fixed, frame, reml, start), groups, notes)


def optimum(
    random: RandomPart, fixed: FixedPart, frame: Frame, reml: bool, root: Array
) -> tuple[FixedPart, Point, int]:
    """The sums used, the optimum and the iterations taken, starting from a root of G."""
    df, first, total = frame.n - reml * fixed.ordinary.rank, fixed.ordinary, 0
    least = 1e-28 * float(first.effects @ first.effects + first.rss)
    named = listing(term.bar.text for term in random.terms)
    for _ in range(_MOST_PASSES):
        problem = Problem(random.layout, fixed.border, df, reml)
        point, iterations, converged = minimise(problem.from_root(root))
        total += iterations
        if math.isnan(point.value) or fixed.ordinary.rss * point.rss < least:
            break
        if point.loss > _MOST_LOSS:
            fixed, root = anchored(random, fixed, point, frame), point.root
        elif point.noise > _MOST_NOISE:
            break
        elif converged:
            return fixed, point, total
        else:
            raise FitError(
                f"The variances of {named} did not converge in {total} iterations. The data may "
                "be too few to tell them apart: use fewer random slopes."
            )
    raise FitError(
        f"The residual variance is zero, or lost in rounding beside that of {named}: the effects "
        "fit the response exactly, or all but. If it is constant within groups, use lm() on one "
        "row for each."
    )
