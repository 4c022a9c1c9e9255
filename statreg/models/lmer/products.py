"""The cross-products of a mixed model, formed once, in coordinates where they are well scaled."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from statreg.errors import DataError, FitError, check_memory, listing
from statreg.frame.rows import Block, Frame, Rows
from statreg.models.lm import least_squares
from statreg.models.lmer.terms import RandomTerm
from statreg.numerics.arrays import Array
from statreg.numerics.least_squares import Solution, solve
from statreg.numerics.matrix import Matrix
from statreg.numerics.mixed import Border, Layout, Meeting, Point
from statreg.numerics.triangle import Piece, triangle


class RandomPart(NamedTuple):
    """Z'Z, with each term's columns times its `whitening`: orthonormal in the average group."""

    terms: tuple[RandomTerm, ...]
    whitening: tuple[Array, ...]
    layout: Layout

    def columns(self, place: int, block: Block) -> Array:
        """A term's whitened columns, as rows."""
        return np.asarray(np.dot(self.whitening[place].T, self.terms[place].columns(block)))

    def entries(self, block: Block) -> Iterator[tuple[Array, Array]]:
        """For each column of each term, every row's random effect and its entry in Z."""
        for place, (term, span) in enumerate(zip(self.terms, self.layout.spans, strict=True)):
            for column, values in enumerate(self.columns(place, block)):
                yield term.codes(block) + (span.effects.start + column * span.levels), values

    def to_reported(self, place: int) -> Array:
        """The map from a term's whitened effects to those of its columns as written."""
        return self.terms[place].design.uncentre(self.whitening[place])


class FixedPart(NamedTuple):
    """A first fit, and the sums for W: X times its `root`, and its residuals over their length."""

    ordinary: Solution
    border: Border


def random_part(terms: tuple[RandomTerm, ...], frame: Frame) -> RandomPart:
    whitening = tuple(_whitening(term, frame) for term in terms)
    whole = frame.block()
    columns = [np.dot(w.T, term.columns(whole)) for term, w in zip(terms, whitening, strict=True)]
    weighted = columns if frame.weights is None else [one * frame.weights for one in columns]
    places = range(len(terms))
    meetings = []
    for left, right in [*zip(places, places, strict=True), *itertools.combinations(places, 2)]:
        cells, levels = _cells(terms[left], terms[right], whole)
        count, shape = len(levels[0]), (len(columns[left]), len(columns[right]))
        check_memory(8 * count * shape[0] * shape[1], terms[left].bar.text)
        products = np.empty((count, *shape))
        for a, b in itertools.product(*map(range, shape)):
            if left == right and b < a:
                products[:, a, b] = products[:, b, a]
            else:
                products[:, a, b] = np.bincount(cells, weighted[left][a] * columns[right][b], count)
        meetings.append(Meeting((left, right), levels, products))
    groups = [term.group for term in terms]
    shapes = [(len(term.names), len(term.levels)) for term in terms]
    return RandomPart(terms, whitening, Layout(shapes, list(map(groups.index, groups)), meetings))


def _whitening(term: RandomTerm, rows: Rows) -> Array:
    def piece(block: Block) -> Piece:
        return Piece(Matrix.of(term.columns(block).T), 0.0, block.weights)

    solution = solve(triangle(rows, piece, response=False), term.design.centre)
    if solution.rank < len(term.names):
        lost = [name for place, name in enumerate(term.names) if place not in solution.kept]
        raise DataError(
            f"In {term.bar.text}, {listing(lost)} is zero or a linear combination of the other "
            "columns, so its variance cannot be told apart from theirs. Remove it."
        )
    return solution.root * math.sqrt(len(term.levels))


def _cells(left: RandomTerm, right: RandomTerm, whole: Block) -> tuple[Array, tuple[Array, Array]]:
    """Each row's place among the pairs of levels that occur, and those pairs."""
    if left.group == right.group:
        return left.codes(whole), (np.arange(len(left.levels)),) * 2
    cells, pairs = pd.factorize(left.codes(whole) * len(right.levels) + right.codes(whole))
    return cells, np.divmod(pairs, len(right.levels))


def fixed_part(random: RandomPart, frame: Frame) -> FixedPart:
    layout, design = random.layout, frame.design
    check_memory(6 * layout.pattern.size * len(design.names), "Z'X, groups by fixed effects,")
    ordinary = least_squares(frame)[0]
    if not ordinary.rss > 1e-28 * float(ordinary.effects @ ordinary.effects):
        raise FitError(
            "The fixed effects fit the response exactly, which leaves no variance to divide."
        )
    dense = np.zeros((design.dense_width + 1, layout.pattern.size))
    coded = np.zeros((len(design.names) - design.dense_width + 1, layout.pattern.size))
    indicators = None
    for block in frame.blocks():
        x = block.matrix()
        both, indicators = x.beside(_residuals(block, x, ordinary)).T, x.indicators
        _add_products(random, block, both, dense)
        for effects, values in random.entries(block) if indicators else ():
            weighted = values if block.weights is None else values * block.weights
            np.add.at(coded.ravel(), x.codes * coded.shape[1] + effects, weighted)
    sums = dense[:-1] if indicators is None else indicators.join(dense[:-1], coded)
    products = np.column_stack([sums.T @ ordinary.root, dense[-1]])
    return FixedPart(ordinary, Border(products, np.eye(ordinary.rank + 1)))


def _residuals(block: Block, x: Matrix, fit: Solution) -> Array:
    return np.asarray((block.y_less_offset() - x.times(fit.coef)) / math.sqrt(fit.rss))


def _add_products(random: RandomPart, block: Block, columns: Array, sums: Array) -> None:
    """Add each column's weighted products with Z to its row of `sums`."""
    for effects, values in random.entries(block):
        weighted = values if block.weights is None else values * block.weights
        for own, column in zip(sums, columns, strict=True):
            np.add.at(own, effects, weighted * column)


def generalised(fixed: FixedPart, point: Point) -> Solution:
    """The least-squares solution under the covariances of a point."""
    ordinary, inverse = fixed.ordinary, point.inverse
    rss = ordinary.rss * point.rss
    coef = ordinary.coef - ordinary.root @ inverse[:-1, -1] * math.sqrt(rss)
    root, r = ordinary.root @ inverse[:-1, :-1], point.triangle[:-1, :-1] @ ordinary.r
    return replace(ordinary, coef=coef, root=root, r=r, rss=rss)


def anchored(random: RandomPart, fixed: FixedPart, point: Point, frame: Frame) -> FixedPart:
    """The sums formed again, of what the fit at a point leaves of each column."""
    fit, anchor = generalised(fixed, point), random.layout.times(point.root, point.effects)
    sums, gram = np.zeros(anchor.shape[::-1]), np.zeros((fit.rank + 1,) * 2)
    for block in frame.blocks():
        x = block.matrix()
        rest = np.column_stack([x.times(fit.root), _residuals(block, x, fit)])
        for effects, values in random.entries(block):
            rest -= values[:, None] * anchor[effects]
        _add_products(random, block, rest.T, sums)
        gram += (rest.T if block.weights is None else rest.T * block.weights) @ rest
    return FixedPart(fit, Border(sums.T.copy(), gram, anchor))
