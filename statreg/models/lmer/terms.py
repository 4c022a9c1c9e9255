"""Random terms: lme4's syntax expanded, each term's columns, and what makes a term unusable."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from statreg.errors import DataError, FormulaError, listing, shown
from statreg.formula.terms import Terms, read_terms
from statreg.formula.tree import Call, Node, is_call, names_in
from statreg.frame.design import Design, Role, Variable
from statreg.frame.recipe import design_of
from statreg.frame.rows import Block, Frame
from statreg.numerics.arrays import Array

MOST_PARAMETERS = 500


class Bar(NamedTuple):
    """Effects that vary together over one grouping factor."""

    effects: Terms
    group: Node

    @property
    def text(self) -> str:
        effects = self.effects
        labels = effects.labels if effects.intercept else ("0", *effects.labels)
        return f"({' + '.join(labels) or '1'} | {self.group.text})"


@functools.lru_cache(maxsize=128)
def expand(random: tuple[Call, ...]) -> tuple[Bar, ...]:
    """One bar for each covariance matrix: `||` and `/` written out, and repeats dropped."""
    bars: dict[str, Bar] = {}
    for node in random:
        left, right = node.args
        effects = read_terms(f"~ {left.text}")
        if effects.random or effects.offsets or effects.mean or "." in names_in(left):
            raise FormulaError(
                f"In ({node.text}), only ordinary terms can stand left of the bar. Each random "
                "term needs parentheses of its own, as in y ~ x + (1 | a) + (1 | b)."
            )
        if not (effects.terms or effects.intercept):
            raise FormulaError(f"({node.text}) has no effect in it. For an intercept write 1.")
        parts = [effects]
        if node.function == "||":
            parts = [replace(effects, terms=())] * effects.intercept
            parts += [replace(effects, terms=(term,), intercept=False) for term in effects.terms]
        for part in parts:
            for group in _groups(right):
                bars.setdefault(Bar(part, group).text, Bar(part, group))
    return tuple(bars.values())


def _groups(node: Node) -> list[Node]:
    """The grouping factors, innermost first and named as in lme4: a/b is b:a and a."""
    if is_call(node, "("):
        return _groups(node.args[0])
    if is_call(node, "/"):
        outer = _groups(node.args[0])
        return [*(Call(":", inner, outer[0]) for inner in _groups(node.args[1])), *outer]
    if is_call(node, "+", "-", "*", "^", "%in%", "|", "||"):
        raise FormulaError(
            f"{node.text} is not a grouping factor. Write (1 | a) + (1 | b) for crossed factors, "
            "(1 | a/b) for nested ones, and (1 | a:b) for their combinations."
        )
    return [node]


def variables_of(bars: Sequence[Bar]) -> list[tuple[Node, Role]]:
    """What the rows must hold for these bars."""
    wanted: list[tuple[Node, Role]] = [(bar.group, "group") for bar in bars]
    return wanted + [(node, "term") for bar in bars for node in bar.effects.variables]


@dataclass(frozen=True, eq=False)
class RandomTerm:
    """A bar, with its columns and the levels of its grouping factor."""

    bar: Bar
    design: Design
    levels: tuple[str, ...]

    @functools.cached_property
    def group(self) -> Variable:
        return Variable(self.bar.group.text, "group")

    @property
    def names(self) -> tuple[str, ...]:
        return self.design.names

    def over(self, frame: Frame) -> RandomTerm:
        """The term on other rows, whose groups may have been labelled anew."""
        return replace(self, levels=frame.values[self.group].levels)

    def codes(self, block: Block) -> Array:
        """Each row's level; -1 for a group that the fit has not seen."""
        codes: Array = block.frame.values[self.group].codes[block.rows]
        return codes

    def columns(self, block: Block) -> Array:
        """The term's columns in its design's working coordinates, as rows."""
        return block.matrix(self.design).full().T


def random_terms(bars: Sequence[Bar], frame: Frame) -> tuple[RandomTerm, ...]:
    """The terms in lme4's order, which is by falling number of levels."""
    terms = []
    for bar in bars:
        levels = frame.levels(Variable(bar.group.text, "group"))
        assert levels is not None
        terms.append(RandomTerm(bar, design_of(bar.effects, frame), levels))
    counts = [len(term.levels) for term in terms]
    if counts != sorted(counts, reverse=True):
        terms = sorted(terms, key=lambda term: len(term.levels))[::-1]
    return tuple(terms)


def count_groups(terms: Sequence[RandomTerm], frame: Frame) -> dict[str, int]:
    """The number of groups that have rows, by factor. Refuses terms that the rows cannot carry."""
    counts: dict[str, int] = {}
    for term in terms:
        name, width = term.group.text, len(term.names)
        if name not in counts:
            counts[name] = int(np.count_nonzero(np.bincount(frame.values[term.group].codes)))
        if counts[name] < 2:
            raise DataError(
                f"The grouping factor {name} has only one level in the rows used, "
                f"{shown(frame.values[term.group].used_levels())}, so there is no variation "
                f"between groups to estimate. Remove {term.bar.text}, or use lm()."
            )
        if counts[name] >= frame.n:
            raise DataError(
                f"The grouping factor {name} has one level per row ({frame.n:,}), so its variance "
                "cannot be told apart from the residual one. Group by something that rows share."
            )
        if counts[name] * width >= frame.n:
            raise DataError(
                f"{term.bar.text} has {counts[name] * width:,} random effects for {frame.n:,} "
                f"rows, so the variances of {listing(term.names)} cannot be told apart from the "
                "residual one. Use fewer random slopes."
            )
    parameters = sum(len(term.names) * (len(term.names) + 1) // 2 for term in terms)
    if parameters > MOST_PARAMETERS:
        widest = max(terms, key=lambda term: len(term.names))
        raise FormulaError(
            f"{widest.bar.text} takes the model to {parameters:,} variances and covariances, past "
            f"the limit of {MOST_PARAMETERS}. A factor f can be a grouping instead: (1 | g/f)."
        )
    return counts
