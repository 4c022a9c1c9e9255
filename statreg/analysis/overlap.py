"""Albert and Anderson's three cases: overlap, quasi-complete and complete separation."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from statreg.errors import listing
from statreg.frame.design import INTERCEPT
from statreg.numerics.arrays import Array
from statreg.numerics.separation import find_separation, pinned_columns
from statreg.report.document import Line, Section, Text
from statreg.report.report import Reported


@dataclass(frozen=True, eq=False, repr=False)
class Overlap(Reported):
    """Whether the classes overlap. `kind` is "overlap", "quasi-complete" or "complete".

    `pairs` are the classes that a plane divides with no row on it, and `partial_pairs` those that
    it divides with some rows on it. `terms` have a coefficient with no finite estimate.
    `decided_rows` counts the rows whose class is predicted with certainty.

    >>> found = sr.multinom("Species ~ .", sr.dataset("iris")).separation()
    >>> found.kind, found.pairs
    ('quasi-complete', (('setosa', 'versicolor'), ('setosa', 'virginica')))
    """

    kind: str = "overlap"
    pairs: tuple[tuple[str, str], ...] = ()
    partial_pairs: tuple[tuple[str, str], ...] = ()
    terms: tuple[str, ...] = ()
    decided_rows: int = 0
    notes: tuple[str, ...] = ()

    @property
    def separated(self) -> bool:
        """Whether the maximum-likelihood estimate fails to exist."""
        return self.kind != "overlap"

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes that are separated from some other."""
        return tuple(dict.fromkeys(itertools.chain(*self.pairs, *self.partial_pairs)))

    def description(self, most: int = 6) -> str:
        """The finding, in a sentence or two."""
        if not self.separated:
            return "The classes overlap, so the maximum-likelihood estimate exists."
        pairs = [f"{one} from {other}" for one, other in self.pairs]
        pairs += [f"{one} partly from {other}" for one, other in self.partial_pairs]
        return (
            f"The classes are {self.kind}ly separated ({listing(pairs, most)}), so the "
            f"maximum-likelihood estimate does not exist. Terms involved: "
            f"{listing(self.terms, most)}."
        )

    def document(self) -> tuple[str, Sequence[Section]]:
        lines: list[Line] = [self.description(50)]
        if self.separated:
            lines.append(("Rows whose class is predicted with certainty: ", self.decided_rows))
        return "", [Text("Separation", [*lines, *self.notes])]


def diagnose(x: Array, counts: Array, classes: Sequence[str], terms: Sequence[str]) -> Overlap:
    """Classify data with a column of `counts` for each class. `terms` names each column of x."""
    row, seen = counts.nonzero()
    x = x if np.array_equal(row, np.arange(len(x))) else x[row]
    found = find_separation(x, seen, len(classes), directed=False)
    if found is None:
        return Overlap()
    pairs: list[tuple[str, str]] = []
    partial: list[tuple[str, str]] = []
    by_class = [found.strict[seen == one] for one in range(len(classes))]
    for one, other in itertools.combinations(range(len(classes)), 2):
        strict = np.append(by_class[one][:, other], by_class[other][:, one])
        if strict.any():
            (pairs if strict.all() else partial).append((classes[one], classes[other]))
    loose = ~pinned_columns(x, seen, found.strict)
    return Overlap(
        "complete" if found.complete else "quasi-complete",
        tuple(pairs),
        tuple(partial),
        _involved(itertools.compress(terms, loose)),
        int((found.strict.sum(axis=1) == len(classes) - 1).sum()),
    )


def complete_separation(classes: Sequence[str], terms: Sequence[str], rows: int) -> Overlap:
    """The diagnosis once some coefficients are known to put every row in its own class."""
    return Overlap(
        "complete", tuple(itertools.combinations(classes, 2)), (), _involved(terms), rows
    )


def _involved(terms: Iterable[str]) -> tuple[str, ...]:
    distinct = tuple(dict.fromkeys(terms))
    return tuple(term for term in distinct if term != INTERCEPT) or distinct
