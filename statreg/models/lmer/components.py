"""Variance components and random effects, as tables."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statreg.errors import suggestion
from statreg.models.lmer.solution import MixedSolution
from statreg.models.lmer.terms import RandomTerm
from statreg.numerics.arrays import Array, norms
from statreg.report.document import Column, Section, Table
from statreg.report.report import Reported

_MOST_LEVELS_SHOWN = 30


class Component(NamedTuple):
    """A term's standard deviation if `first` equals `second`, and otherwise a correlation."""

    term: int
    first: int
    second: int

    def name(self, terms: Sequence[RandomTerm]) -> str:
        """As lme4's `confint` writes it, with `oldNames=FALSE`."""
        names, group = terms[self.term].names, terms[self.term].group.text
        if self.first == self.second:
            return f"sd_{names[self.first]}|{group}"
        return f"cor_{names[self.second]}.{names[self.first]}|{group}"

    def value(self, roots: Sequence[Array]) -> float:
        pair = roots[self.term][[self.first, self.second]]
        sizes = norms(pair, axis=1)
        if self.first == self.second:
            return float(sizes[0])
        if not sizes.all():
            return np.nan
        return float(np.clip((pair[0] / sizes[0]) @ (pair[1] / sizes[1]), -1, 1))


def components_of(terms: Sequence[RandomTerm]) -> list[Component]:
    """Term by term, down each column of its covariance matrix from the diagonal."""
    return [
        Component(place, *pair)
        for place, term in enumerate(terms)
        for pair in itertools.combinations_with_replacement(range(len(term.names)), 2)
    ]


def term_labels(terms: Sequence[RandomTerm]) -> list[str]:
    """The grouping factors' names, numbered from their second use: g, g.1, g.2."""
    names = [term.group.text for term in terms]
    uses = [names[:place].count(name) for place, name in enumerate(names)]
    return [f"{name}.{use}" if use else name for name, use in zip(names, uses, strict=True)]


def varcorr_frame(solution: MixedSolution, limits: Array | None = None) -> pd.DataFrame:
    """lme4's table. `limits` has a row for each of `components_of`, then one for sigma."""
    terms, roots = solution.random.terms, solution.roots
    labels, components = term_labels(terms), components_of(terms)
    order = sorted(
        range(len(components)),
        key=lambda at: (components[at].term, components[at].first != components[at].second),
    )
    rows: list[tuple[Any, ...]] = []
    for component in (components[at] for at in order):
        place, first, second = component
        names, covariance = terms[place].names, roots[place][first] @ roots[place][second]
        other = None if first == second else names[second]
        rows.append((labels[place], names[first], other, covariance, component.value(roots)))
    rows.append(("Residual", None, None, solution.dispersion, solution.dispersion**0.5))
    frame = pd.DataFrame(rows, columns=["grp", "var1", "var2", "vcov", "sdcor"])
    if limits is not None:
        frame["conf_low"], frame["conf_high"] = limits[[*order, len(order)]].T
    return frame


def varcorr_table(solution: MixedSolution) -> Table:
    """The report's table: a row for each variance, with its correlations to those above."""
    terms, roots = solution.random.terms, solution.roots
    places = [(at, column) for at, term in enumerate(terms) for column in range(len(term.names))]
    labels = term_labels(terms)
    groups = [*("" if column else labels[at] for at, column in places), "Residual"]
    sizes = [Component(at, column, column).value(roots) for at, column in places]
    sizes.append(solution.dispersion**0.5)
    columns = [
        Column("Groups", groups, "text"),
        Column("Name", [*(terms[at].names[column] for at, column in places), ""], "text"),
        Column("Variance", [size * size for size in sizes]),
        Column("Std.Dev.", sizes),
    ]
    for earlier in range(max(column for _, column in places)):
        values = [
            Component(at, earlier, column).value(roots) if earlier < column else np.nan
            for at, column in places
        ]
        columns.append(Column("" if earlier else "Corr", [*values, np.nan], "statistic"))
    return Table("Random effects", (), columns, missing="")


class ByGroup(Reported, dict[str, pd.DataFrame]):
    """A frame for each grouping factor, with a row for each of its levels."""

    title = "Coefficients by group"

    def __missing__(self, name: str) -> pd.DataFrame:
        raise KeyError(f"There is no grouping factor {name!r}.{suggestion(name, self)}")

    def document(self) -> tuple[str, Sequence[Section]]:
        sections: list[Section] = []
        for name, frame in self.items():
            top, more = frame.head(_MOST_LEVELS_SHOWN), len(frame) - _MOST_LEVELS_SHOWN
            columns = [Column(str(key), one.to_numpy(), "spread") for key, one in top.items()]
            footer = [("... and ", more, " more levels.")] if more > 0 else []
            sections.append(Table(name, list(top.index), columns, footer=footer))
        return self.title, sections


class RandomEffects(ByGroup):
    """The conditional modes by grouping factor.

    `cond_var` has each factor's conditional covariances, as an array of a matrix for each level.
    """

    title = "Random effects"
    cond_var: dict[str, Array]

    @property
    def cond_sd(self) -> ByGroup:
        """The conditional standard deviations, in frames shaped like the effects'."""
        found = ByGroup()
        found.title = "Conditional standard deviations"
        for name, frame in self.items():
            variances = np.maximum(np.einsum("ijj->ij", self.cond_var[name]), 0)
            found[name] = pd.DataFrame(np.sqrt(variances), frame.index, frame.columns)
        return found

    def to_frame(self) -> pd.DataFrame:
        """One long frame of `grpvar, term, grp, condval, condsd`."""
        deviations = self.cond_sd
        parts = [
            pd.DataFrame(
                {
                    "grpvar": name,
                    "term": frame.columns.repeat(len(frame)),
                    "grp": np.tile(frame.index, frame.shape[1]),
                    "condval": frame.to_numpy().ravel(order="F"),
                    "condsd": deviations[name].to_numpy().ravel(order="F"),
                }
            )
            for name, frame in self.items()
        ]
        return pd.concat(parts, ignore_index=True)


def random_effects(solution: MixedSolution) -> RandomEffects:
    terms, found = solution.random.terms, RandomEffects()
    found.cond_var = {}
    for group in solution.groups:
        places = [place for place, term in enumerate(terms) if term.group.text == group]
        modes = [solution.random.to_reported(at) @ solution.modes[at][:, :-1] for at in places]
        names = [name for place in places for name in terms[place].names]
        index = pd.Index(terms[places[0]].levels, name=group)
        values = np.vstack(modes).T * np.concatenate(
            [solution.roots[at].any(axis=1) for at in places]
        )
        found[group] = pd.DataFrame(values + 0.0, index, names)
        found.cond_var[group] = solution.conditional_covariances(places)
    return found


def group_coefficients(fixed: "pd.Series[float]", effects: RandomEffects) -> ByGroup:
    """Fixed plus random effects. Columns that are only random come first, as in lme4."""
    random = dict.fromkeys(name for frame in effects.values() for name in frame.columns)
    names = [*(name for name in random if name not in fixed.index), *fixed.index]
    found = ByGroup()
    for group, frame in effects.items():
        values = np.tile(np.append(np.zeros(len(names) - len(fixed)), fixed), (len(frame), 1))
        for name, column in frame.items():
            values[:, names.index(name)] += column.to_numpy()
        found[group] = pd.DataFrame(values, frame.index, names)
    return found
