"""The search for the best rank-one quadratic model, whose likelihood has several local maxima."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from statreg.errors import FitError
from statreg.frame.rows import Block, Rows
from statreg.models.multinom.likelihood import Logit
from statreg.models.multinom.scores import LinearScores, RankOneScores
from statreg.numerics.arrays import Array, upper_factor
from statreg.numerics.descent import Descent
from statreg.numerics.least_squares import solve

MOST_CLASSES_IN_FULL = 6
_SEARCH_ROWS = 4000
_FINALISTS = 4


class Guide(NamedTuple):
    """The signs of a fit to like data, and its directions: working columns by classes."""

    signs: Array
    directions: Array


class Candidate(NamedTuple):
    """A sign pattern, in `logit`, and where Newton's method went with it."""

    logit: Logit
    run: Descent

    @property
    def value(self) -> float:
        return self.run.local.value


def best_rank_one(rows: Rows, linear: Logit, point: Array, guide: Guide | None = None) -> Candidate:
    """Search from the linear model's estimate, on a sample if the data are large.

    A `guide` replaces the search: its signs are kept, and its directions are the start.
    """
    search = _Search(rows, linear, point)
    if guide is None:
        found = sorted(search.over_patterns(), key=lambda one: one.value)
        found += [search.improved(one) for one in _distinct(found)[:_FINALISTS]]
        finalists = _distinct(sorted(found, key=lambda one: one.value))[:_FINALISTS]
    else:
        start = np.linalg.lstsq(search.form.whitening[1:], guide.directions[1:], rcond=0)[0].T
        finalists = [search.climb(guide.signs, np.hstack([search.coef, start]))]
    polished = [Candidate(logit, logit.descend(rows, run.point, 200)) for logit, run in finalists]
    logit, run = min(polished, key=lambda one: one.value)
    # Only the square of d'x matters: turn d towards the guide, or make its largest entry positive.
    coef, rank = run.point.reshape(len(search.coef), -1), linear.form.width
    if guide is None:
        d = (logit.form.columns.variables(True).map @ search.form.whitening)[1:] @ coef[:, rank:].T
        leads = d[np.abs(d).argmax(axis=0), np.arange(len(coef))]
    else:
        leads = (start * coef[:, rank:]).sum(axis=1)
    turned = np.hstack([coef[:, :rank], np.copysign(1.0, leads)[:, None] * coef[:, rank:]])
    return Candidate(logit, logit.descend(rows, turned.ravel(), 200))


def _distinct(ordered: list[Candidate]) -> list[Candidate]:
    later = [b for a, b in itertools.pairwise(ordered) if b.value - a.value > 1e-6 * abs(a.value)]
    return [ordered[0], *later]


class _Search:
    def __init__(self, rows: Rows, linear: Logit, point: Array) -> None:
        form = linear.form
        assert isinstance(form, LinearScores)
        self.linear, self.coef = linear, point.reshape(-1, form.width)
        self.rows = rows.sample(rows.n if rows.n <= 2 * _SEARCH_ROWS else _SEARCH_ROWS)
        chosen = [0, *form.columns.curved]
        if not np.isin(chosen, form.basis.kept).all():
            raise FitError("A predictor of the rank-one model is aliased in these rows.")
        r = form.basis.r[:, np.searchsorted(form.basis.kept, chosen)]
        whitening = np.zeros((len(form.columns.names), len(chosen) - 1))
        whitening[chosen] = solve(upper_factor(np.pad(r, ((0, 0), (0, 1))))).root[:, 1:]
        self.form = RankOneScores(form.columns, form.basis, whitening, np.ones(len(self.coef)))
        self.spread = abs(r[0, 0])  # A direction of this length gives an index of variance 1.
        self.random = np.random.default_rng(0)

        def pulls(block: Block) -> Array:
            errors = linear.errors(block, form.scores(block, self.coef))[1]
            bent = form.columns.matrix(block).times(whitening)
            return np.asarray((errors[:, None] * bent.T) @ bent)

        # For each class, the directions in which a square of either sign first helps most.
        self.gains, self.directions = np.linalg.eigh(rows.reduce(pulls))

    def climb(self, signs: Array, coef: Array) -> Candidate:
        logit = replace(self.linear, form=replace(self.form, signs=signs))
        return Candidate(logit, logit.descend(self.rows, coef.ravel(), 100, 1e-5))

    def drawn(self, *shape: int) -> Array:
        draws = self.random.normal(size=(*shape, self.gains.shape[1]))
        return np.asarray(draws * (self.spread / np.linalg.norm(draws, axis=-1, keepdims=True)))

    def over_patterns(self) -> Iterator[Candidate]:
        """Every sign pattern or, with many classes, the three likeliest."""
        count = len(self.coef)
        # Nested in the next call, this sum takes mypy minutes to match with numpy's overloads.
        ends: Array = self.gains[:, 0] + self.gains[:, -1]
        likeliest: Array = np.copysign(1.0, ends)
        patterns = np.vstack([likeliest, np.ones(count), -np.ones(count)])
        if count < MOST_CLASSES_IN_FULL:
            patterns = np.array(list(itertools.product((1.0, -1.0), repeat=count)))
        for signs in patterns:
            steepest = self.directions[np.arange(count), :, np.where(signs > 0, -1, 0)]
            # The first start is so near the linear model that no result can be worse than it.
            starts = [1e-3 * self.spread * steepest, self.spread * steepest]
            for start in [*starts, *self.drawn(max(32 // len(patterns), 2), count)]:
                yield self.climb(signs, np.hstack([self.coef, start]))

    def improved(self, best: Candidate) -> Candidate:
        """Start each class in turn afresh, with either sign, for as long as that helps."""
        count, rank = self.coef.shape
        idle = 0
        for place in itertools.islice(itertools.cycle(range(count)), 6 * count):
            idle += 1
            for sign, end in ((1.0, -1), (-1.0, 0)):
                for start in (self.spread * self.directions[place, :, end], *self.drawn(2)):
                    assert isinstance(best.logit.form, RankOneScores)
                    signs, coef = best.logit.form.signs.copy(), best.run.point.copy()
                    coef = coef.reshape(count, -1)
                    signs[place], coef[place, rank:] = sign, start
                    trial = self.climb(signs, coef)
                    if trial.value < best.value - 1e-6 * abs(best.value):
                        best, idle = trial, 0
            if idle >= count:
                break
        return best
