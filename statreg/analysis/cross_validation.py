"""Error on rows that the fit has not seen."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from statreg.analysis.confusion import ConfusionMatrix
from statreg.analysis.folds import deal, names_folds
from statreg.analysis.sampling_units import counts_individuals
from statreg.analysis.scoring import Scorer, scorer_of
from statreg.errors import (
    DataError,
    FitError,
    StatregError,
    check_memory,
    held_warnings,
    public,
    suggestion,
    warn,
)
from statreg.fit.base import Fit
from statreg.fit.capability import not_applicable
from statreg.fit.least_squares import LeastSquares
from statreg.formula.values import Factor
from statreg.frame.rows import Block, Frame
from statreg.inference.influence import Deletion
from statreg.numerics.arrays import Array
from statreg.report.document import Column, Line, Section, Table, Text
from statreg.report.progress import Progress
from statreg.report.report import Reported

_MOST_REFITS = 20_000
# What a formula notes of its columns without changing the space that they span.
_PASSIVE_FACTS = ("kind", "levels", "levels kind", "used", "row by row")


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Reported):
    """Out-of-sample `measures`, each also an attribute: `rmse`, `error_rate`, `check_loss`, ...

    `predictions` has each row's `fold` and what was predicted without it; `by_fold` the losses of
    each fold; `confusion` is for classes. `unscored` rows had no prediction, as `notes` explain.
    """

    title: str
    scheme: str
    seed: int | None
    measures: "pd.Series[float]"
    std_errors: "pd.Series[float]"
    by_fold: pd.DataFrame
    predictions: pd.DataFrame
    confusion: ConfusionMatrix | None
    unscored: int
    notes: tuple[str, ...]

    def __getattr__(self, name: str) -> float:
        measures = self.__dict__.get("measures", {})
        if name not in measures:
            hint = suggestion(name, [*self.__dict__, *measures.keys()])
            raise AttributeError(f"The cross-validation has no {name!r}.{hint}")
        return float(measures[name])

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self.measures.index})

    @public
    def tidy(self) -> pd.DataFrame:
        """`measure, estimate, std_error`, the last from the spread between folds."""
        table = pd.DataFrame({"estimate": self.measures, "std_error": self.std_errors})
        return table.reindex(self.measures.index).rename_axis("measure").reset_index()

    @public
    def glance(self) -> "pd.Series[float]":
        """The `measures`."""
        return self.measures.copy()

    @public
    def confusion_matrix(self, new: None = None) -> ConfusionMatrix:
        """Observed against predicted classes, each row predicted by a fit that left it out."""
        if self.confusion is None or new is not None:
            raise StatregError("Only the cross-validation of a model for classes has this table.")
        return self.confusion

    @public
    def summary(self) -> CrossValidation:
        """The result is its own report."""
        return self

    def document(self) -> tuple[str, Sequence[Section]]:
        table = self.tidy()
        columns = [
            Column("Estimate", table["estimate"].to_numpy(), "measure"),
            Column("Std. Error", table["std_error"].to_numpy(), "measure"),
        ]
        seed = "" if self.seed is None else f", seed {self.seed}"
        line: Line = (
            self.scheme,
            seed,
            "; ",
            len(self.predictions) - self.unscored,
            " rows scored",
        )
        return self.title, [
            Text("", [line, *self.notes]),
            Table("Out of sample", table["measure"].tolist(), columns, missing=""),
            *([] if self.confusion is None else [self.confusion.section()]),
        ]


@public
def cross_validate(
    fit: Any,
    folds: Any = 10,
    seed: int | None = None,
    *,
    threshold: float | None = None,
    progress: bool | None = None,
) -> CrossValidation:
    """Predict each fold from a fit to the others, in which everything is learnt afresh.

    `folds` is a number, "loo" for leave-one-out, or a column or array with each row's fold. For
    classes the folds are stratified, and the result has a `confusion` matrix; `threshold` is the
    probability above which the second of two classes is predicted.

    >>> fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    >>> round(sr.cross_validate(fit, "loo").rmse, 2)
    15.7
    """
    if not isinstance(fit, Fit):
        raise not_applicable("cross_validate", fit)
    frame = fit.rows.in_memory()
    if counts_individuals(fit, frame) and not names_folds(folds):
        frame = _individuals(frame)
    scorer = scorer_of(fit, frame, threshold)
    codes, seed = deal(folds, seed, scorer.strata, fit.request, frame)
    count = int(codes.max()) + 1
    failures: list[str] = []
    if count == frame.n and _is_linear_in_fixed_columns(fit, frame):
        results = frame.collect(lambda block: _left_out(fit, block))
    else:
        results, failures = _refit_folds(fit, frame, scorer, codes, progress)
    known: Any = np.isfinite(results[:, : len(scorer.names)]).all(axis=1)
    notes, unscored = [], int(np.sum(~known))
    if unscored:
        why = "a level, or a combination of the predictors, occurs only in their own fold."
        if failures:
            why = f"{len(failures)} of {count} folds could not be fitted. {failures[0]}"
        if not known.any():
            raise FitError(f"No row could be predicted: {why}")
        notes.append(f"{unscored:,} row(s) have no prediction, and are not scored: {why}")
        warn(notes[0])

    weights, losses = scorer.weights * known, scorer.losses(results)
    sizes = np.bincount(codes, weights)
    sums = np.array(
        [np.bincount(codes[known], (weights * x)[known], count) for x in losses.values()]
    )
    means = sums.sum(axis=1) / sizes.sum()
    scored = np.count_nonzero(sizes)
    gaps = (sums - np.outer(means, sizes)) / sizes.sum()
    errors = np.sqrt((gaps**2).sum(axis=1) * scored / np.float64(scored - 1))
    measures = dict(zip(losses, means.tolist(), strict=True))
    by_fold = pd.DataFrame((sums / sizes).T, pd.RangeIndex(1, count + 1, name="fold"), list(losses))
    by_fold.insert(0, "rows", np.bincount(codes[known], minlength=count))
    predictions = pd.DataFrame(results[:, : len(scorer.names)], frame.index, scorer.names)
    if scorer.reads_response:
        predictions["observed"] = results[:, len(scorer.names)]
    predictions.insert(0, "fold", codes + 1, allow_duplicates=True)
    stratified = "stratified " * (seed is not None and scorer.strata is not None)
    return CrossValidation(
        f"Cross-validation of {fit.kind}: {fit.formula_line}",
        "Leave-one-out" if count == frame.n else f"{count} {stratified}folds",
        seed,
        pd.Series(measures | scorer.derived(measures, results, known), dtype=float),
        pd.Series(errors, list(losses)),
        by_fold,
        predictions,
        scorer.confusion(results, known),
        unscored,
        tuple(notes),
    )


def _individuals(frame: Frame) -> Frame:
    """A row for each individual that the weights count, so that a cell's may part ways."""
    assert frame.weights is not None
    check_memory(8 * frame.weights.sum() * len(frame.table.names), "A row for each individual")
    places = np.repeat(np.arange(frame.n), frame.weights.astype(np.intp))
    return replace(frame.take(places), weights=None)


def _is_linear_in_fixed_columns(fit: Fit, frame: Frame) -> TypeGuard[LeastSquares]:
    """Whether deleting a row in closed form is the same as starting again without it."""
    facts = frame.reader.memory.facts  # type: ignore[attr-defined]
    return fit.kind == "lm" and all(name in _PASSIVE_FACTS for _, name in facts)


def _left_out(fit: LeastSquares, block: Block) -> Array:
    errors = Deletion(fit.linearisation, block).left_out
    errors = errors if block.weights is None else errors / np.sqrt(block.weights)
    return np.column_stack([block.y - errors, block.y])


def _refit_folds(
    fit: Fit, frame: Frame, scorer: Scorer, codes: Array, progress: bool | None
) -> tuple[Array, list[str]]:
    count = int(codes.max()) + 1
    if count > _MOST_REFITS:
        raise DataError(
            f"{count:,} folds need as many fits, past the limit of {_MOST_REFITS:,}. Use folds=10."
        )
    results, failures = np.full((frame.n, scorer.width), np.nan), []
    changes = {"weights": None} if fit.rows.weighted and frame.weights is None else {}
    with Progress("Cross-validation", count, progress) as bar, held_warnings() as cautions:
        for fold in range(count):
            held = codes == fold
            try:
                trained = fit.request.repeat_on(frame.positions[~held], **changes)
                places = np.flatnonzero(held & _has_known_levels(fit, frame, ~held))
                if len(places):
                    rows = _read(trained, frame, places, scorer.reads_response)
                    found = rows.collect(functools.partial(scorer.held_out, trained))
                    results[places[rows.positions]] = found
            except StatregError as error:
                failures.append(str(error))
            bar.advance()
    cautions = [one for one in cautions if one not in fit.request.terms.cautions]
    if cautions:
        warn(f"The folds' fits gave {len(cautions):,} warning(s). The first: {cautions[0]}")
    return results, failures


def _has_known_levels(fit: Fit, frame: Frame, training: Array) -> Array:
    """Which rows hold only levels that the training rows have. A new random group is no bar."""
    terms, known = fit.request.terms, np.ones(frame.n, dtype=bool)
    for variable, value in frame.values.items():
        is_response = terms.response is not None and variable.text == terms.response.text
        is_random = bool(terms.random) and variable.role == "group"
        if isinstance(value, Factor) and not (is_response or is_random):
            seen = np.bincount(value.codes[training], minlength=len(value.levels)) > 0
            known &= seen[value.codes]
    return known


def _read(trained: Fit, frame: Frame, places: Array, response: bool) -> Frame:
    weights = frame.weights[places] if response and frame.weights is not None else None
    new = frame.table.take(frame.positions[places])
    read = getattr(trained, "read_held_out", trained.rows.read)
    rows: Frame = read(new, response, weights).in_memory()
    return rows
