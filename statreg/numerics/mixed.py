"""The profiled criterion of a linear mixed model and its derivatives, from cross-products alone.

Each random term has a covariance matrix, relative to the residual variance. They are held together
as one block-diagonal G, by its eigenvectors and eigenvalues. Random effects are numbered term by
term, column by column, level by level. V is I + Z G Z', and W is [X y] in well-scaled coordinates.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from statreg.numerics.arrays import EPSILON, Array, invert_triangle
from statreg.numerics.elimination import Elimination
from statreg.numerics.sparsity import Pattern

# The standard deviation that stands for zero. Derivatives are divided by it, and stay exact.
_LEAST_SCALE = 1e-20


class Meeting(NamedTuple):
    """Z'Z for two terms: a matrix for each pair of their levels that share a row."""

    terms: tuple[int, int]
    levels: tuple[Array, Array]
    products: Array


class Span(NamedTuple):
    """A term's columns of G, and its run of random effects."""

    columns: slice
    effects: slice
    width: int
    levels: int

    def of(self, by_effect: Array) -> Array:
        """A view of the term's rows, indexed by column and level."""
        return by_effect[self.effects].reshape(self.width, self.levels, *by_effect.shape[1:])

    def numbers(self, levels: Array) -> Array:
        """The random effects of some levels, a row for each."""
        return np.asarray(
            levels[:, None] + self.levels * np.arange(self.width) + self.effects.start
        )


class Layout:
    """Z'Z, ready to be factorised under any G. Terms of one `family` share a grouping factor.

    A variance parameter is an entry (`rows`, `columns`) of G on or under its diagonal; `units`
    holds the change in G that each stands for.
    """

    def __init__(
        self, shapes: Sequence[tuple[int, int]], families: Sequence[int], meetings: list[Meeting]
    ) -> None:
        self.spans: list[Span] = []
        column = effect = 0
        for width, levels in shapes:
            columns, effects = slice(column, column + width), slice(effect, effect + width * levels)
            self.spans.append(Span(columns, effects, width, levels))
            column, effect = columns.stop, effects.stop
        self.width, self.meetings = column, meetings
        self.term_of = np.repeat(np.arange(len(shapes)), [width for width, _ in shapes])
        self.levels = np.array([levels for _, levels in shapes])[self.term_of]
        pairs = itertools.combinations_with_replacement(range(column), 2)
        inside = [pair for pair in pairs if self.term_of[pair[0]] == self.term_of[pair[1]]]
        self.columns, self.rows = np.array(inside).T
        self.units = np.zeros((len(inside), column, column))
        each = np.arange(len(inside))
        self.units[each, self.rows, self.columns] = self.units[each, self.columns, self.rows] = 1

        ends = []
        for meeting in meetings:
            left, right = (self.spans[term] for term in meeting.terms)
            rows = left.numbers(meeting.levels[0]).repeat(right.width, axis=1)
            ends.append(
                (rows.ravel(), np.tile(right.numbers(meeting.levels[1]), left.width).ravel())
            )
        rows, others = map(np.concatenate, zip(*ends, strict=True))
        family = np.repeat(families, [width * levels for width, levels in shapes])
        self.pattern = Pattern(family, rows[rows < others], others[rows < others])
        self.places = self.pattern.places(rows, others), self.pattern.places(others, rows)
        # Each term meets itself first, and in the order of its levels.
        stops = np.cumsum([span.width**2 * span.levels for span in self.spans]).tolist()
        self.own_places = [
            self.places[0][start:stop].reshape(span.levels, span.width, span.width)
            for span, start, stop in zip(self.spans, [0, *stops], stops, strict=False)
        ]

    def eliminate(self, root: Array) -> Elimination:
        """Factorise I + root' Z'Z root."""
        # These long, thin products avoid numpy's BLAS, whose idle threads would slow scipy's.
        scaled = []
        for meeting in self.meetings:
            left, right = (root[(self.spans[term].columns,) * 2] for term in meeting.terms)
            both = (left[:, None, :, None] * right[:, None]).reshape(len(left) * len(right), -1)
            scaled.append(
                np.einsum("ij,jk->ik", meeting.products.reshape(-1, len(both)), both).ravel()
            )
        entries = self.pattern.zeros()
        entries[self.places[0]] = entries[self.places[1]] = np.concatenate(scaled)
        return Elimination(self.pattern, entries)

    def times(self, matrix: Array, by_effect: Array) -> Array:
        """Apply a block-diagonal matrix to each level's rows."""
        found = np.empty(by_effect.shape)
        for span in self.spans:
            own = by_effect[span.effects].reshape(span.width, -1)
            out = found[span.effects].reshape(own.shape)
            np.einsum("ij,jk->ik", matrix[span.columns, span.columns], own, out=out)
        return found

    def level_sums(self, by_effect: Array) -> Array:
        """The sum over the levels of each one's rows times their transpose, block by block."""
        found = np.zeros((self.width, self.width))
        for span in self.spans:
            own = by_effect[span.effects].reshape(span.width, -1)
            found[span.columns, span.columns] = np.einsum("ik,jk->ij", own, own)
        return found

    def decompose(self, matrix: Array) -> tuple[Array, Array]:
        """Eigenvectors and falling eigenvalues of a block-diagonal matrix, block by block."""
        vectors, values = np.eye(self.width), matrix.diagonal().copy()
        for span in self.spans:
            if span.width > 1:
                own, axes, _ = lapack.dsyev(matrix[span.columns, span.columns])
                values[span.columns], vectors[span.columns, span.columns] = own[::-1], axes[:, ::-1]
        return vectors, values


class Border(NamedTuple):
    """W, as Z `anchor` plus a rest R: `products` is Z'R, and `gram` is R'R.

    Without an anchor R is all of W. Where the random effects explain nearly all of W, one keeps
    the little that they leave from being lost in rounding.
    """

    products: Array
    gram: Array
    anchor: Array | None = None

    def times(self, matrix: Array) -> Border:
        anchor = None if self.anchor is None else self.anchor @ matrix
        return Border(self.products @ matrix, matrix.T @ self.gram @ matrix, anchor)


@dataclass(frozen=True, eq=False)
class Problem:
    """A criterion to minimise. `df` is the divisor of the residual variance."""

    layout: Layout
    border: Border
    df: int
    reml: bool

    def at(self, axes: Array, sizes: Array) -> Point:
        return Point(self, axes, sizes)

    def from_root(self, root: Array) -> Point:
        """The point where G is a block-diagonal matrix times its transpose."""
        axes, sizes = self.layout.decompose(root @ root.T)
        return Point(self, axes, np.maximum(sizes, 0))


class Point:
    """The criterion, up to a constant, at G = axes diag(sizes) axes'; NaN if rounding swamps it.

    Derivatives are with respect to G in the basis of its `axes`. `inverse` is that of the
    `triangle` of W' V^-1 W, and `effects` are the spherical random effects of W times `inverse`:
    the last column is for the residuals scaled to unit length.
    """

    def __init__(self, problem: Problem, axes: Array, sizes: Array) -> None:
        self.problem, self.axes, self.sizes = problem, axes, sizes
        self.scales = np.maximum(np.sqrt(sizes), _LEAST_SCALE)
        self.root = axes * self.scales
        self.factor = problem.layout.eliminate(self.root)
        products, gram, anchor = problem.border
        right = problem.layout.times(self.root.T, products)
        solved = self.factor.solve(right)
        if anchor is not None:
            anchor = problem.layout.times((axes / self.scales).T, anchor)
            solved += self.factor.complement(anchor)
            gram = gram + anchor.T @ solved + right.T @ anchor
        triangle, failed = lapack.dpotrf(gram - right.T @ solved)
        self.value = math.nan
        if failed or not math.isfinite(self.factor.log_determinant):
            return
        logs = 2 * np.log(triangle.diagonal())
        self.rss = float(triangle[-1, -1]) ** 2
        self.value = float(
            self.factor.log_determinant + problem.df * logs[-1] + problem.reml * logs[:-1].sum()
        )
        self.triangle, self.inverse = triangle, invert_triangle(triangle)
        self.effects = solved @ self.inverse
        # The relative error that cancellation leaves in W' V^-1 W, and in anything at all.
        self.loss = EPSILON * float((gram.diagonal() / triangle.diagonal() ** 2).max())
        # Rounding in huge effects enters the residual sum of squares too, as its square.
        self.noise = max(self.loss, EPSILON * self.factor.inflation, EPSILON**2 * sizes.max())

    @property
    def covariance(self) -> Array:
        return np.asarray((self.axes * self.sizes) @ self.axes.T)

    @functools.cached_property
    def determined(self) -> Array:
        """The sum over the levels of I less the spherical effects' conditional covariance."""
        layout = self.problem.layout
        entries, complement = self.factor.selected
        found = np.zeros((layout.width, layout.width))
        for span, places in zip(layout.spans, layout.own_places, strict=True):
            own = found[span.columns, span.columns]
            if span.width > 1:
                own -= entries[places].sum(axis=0)
            np.fill_diagonal(own, span.of(complement).sum(axis=1))
        return found

    @functools.cached_property
    def expected(self) -> Array:
        """What `observed` would be on average, if G were true."""
        if not self.problem.reml:
            return self.determined
        return np.asarray(self.determined - self.problem.layout.level_sums(self.effects[:, :-1]))

    @functools.cached_property
    def observed(self) -> Array:
        """The spherical effects' sums of squares and products, over the residual variance."""
        return self.problem.df * self.problem.layout.level_sums(self.effects[:, -1])

    @functools.cached_property
    def slope(self) -> Array:
        """The derivative of the criterion, as a symmetric matrix."""
        return np.asarray((self.expected - self.observed) / self.scales / self.scales[:, None])

    def information(self, changes: Array) -> Array:
        """The average of the observed and expected second derivatives along some changes of G."""
        spherical = changes / self.scales / self.scales[:, None]
        moved = np.empty((len(self.effects), len(changes)))
        for span in self.problem.layout.spans:
            own = spherical[:, span.columns, span.columns].transpose(1, 2, 0)
            np.matmul(span.of(self.effects[:, -1]).T, own, out=span.of(moved))
        absorbed = self.effects.T @ moved
        form: Array = moved.T @ self.factor.complement(moved) - absorbed.T @ absorbed
        return np.asarray(self.problem.df / 2 * (form + form.T))

    def moved(self, change: Array, zeros: Array | None = None) -> Point:
        """The point nearest to G + change. `zeros` marks eigenvalues that are to stay at zero."""
        turn, sizes = self.problem.layout.decompose(np.diag(self.sizes) + change)
        sizes = np.maximum(sizes, 0)
        if zeros is not None:
            sizes[zeros] = 0
        return self.problem.at(self.axes @ turn, sizes)

    @functools.cached_property
    def reach(self) -> Array:
        """For each axis, the change in variance over which the criterion's curvature changes."""
        determined = np.maximum(
            self.determined.diagonal(), EPSILON * np.minimum(self.scales, 1) ** 2
        )
        return np.asarray(self.scales**2 * self.problem.layout.levels / determined)

    @functools.cached_property
    def curvature(self) -> Array:
        """The second derivatives in the variance parameters, by differences of the first.

        The differences are along changes that only add variance, so they work on the boundary.
        """
        layout = self.problem.layout
        rows, columns, spread = layout.rows, layout.columns, np.sqrt(self.reach)
        each = np.arange(len(rows))
        vectors = np.zeros((len(rows), layout.width))
        vectors[each, rows], vectors[each, columns] = spread[rows], spread[columns]
        changes = vectors[:, :, None] * vectors[:, None, :]

        def differences(step: float) -> Array:
            found = np.full_like(changes, np.nan)
            for place, change in enumerate(changes):
                near = self.moved(step * change)
                if not math.isnan(near.value):
                    turn = self.axes.T @ near.axes
                    found[place] = (turn @ near.slope @ turn.T - self.slope) / step
            return found

        step = 4 * math.sqrt(self.noise)
        if step < 3e-6:
            rates = differences(step)
        else:
            step = self.noise ** (1 / 3)
            rates = 2 * differences(step) - differences(2 * step)
        # Take the two variances' share out of each change that moved a covariance too.
        own = rates[rows == columns]
        rates -= (rows != columns)[:, None, None] * (own[rows] + own[columns])
        found = self.along(layout.units, rates) / (spread[rows] * spread[columns])[:, None]
        return np.asarray((found + found.T) / 2)

    @staticmethod
    def along(changes: Array, slopes: Array) -> Array:
        """The derivatives along each of some changes of G, for one slope or a stack of them."""
        flat = changes.reshape(-1, changes.shape[-1] ** 2)
        return np.asarray(slopes.reshape(*slopes.shape[:-2], -1) @ flat.T)
