"""Maximum likelihood where it exists, and the hidden logistic model where it does not."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from statreg.analysis.empty_cells import by_empty_cells
from statreg.analysis.overlap import Overlap, complete_separation, diagnose
from statreg.errors import FitError, FormulaError, check_memory
from statreg.frame.held import FOR_REFITS
from statreg.frame.rows import Block, Rows
from statreg.models.multinom.basis import with_whitening
from statreg.models.multinom.columns import Columns
from statreg.models.multinom.likelihood import Logit, class_targets, probabilities, with_reference
from statreg.models.multinom.rank_one import Guide, best_rank_one
from statreg.models.multinom.scores import LinearScores, Scores
from statreg.numerics.arrays import Array
from statreg.numerics.curvature import Expansion, inverse_of
from statreg.numerics.descent import Descent
from statreg.numerics.least_squares import solve
from statreg.numerics.matrix import Matrix
from statreg.numerics.separation import proves_overlap
from statreg.numerics.solutions import suits_cross_products
from statreg.numerics.triangle import Piece, triangle

_OF_FULL_MODEL = "This describes the full quadratic model, which contains the rank-one model."


class Estimate(NamedTuple):
    """Coefficients of `form` and a root of their covariance, by class; and how they were found.

    `overlap` is None if the hidden model was asked for, and nothing was tested.
    """

    form: Scores
    coef: Array
    root: Array
    objective: float
    method: str
    overlap: Overlap | None


@dataclass(frozen=True, eq=False)
class Problem:
    """The rows, their classes, and the columns to fit."""

    rows: Rows
    classes: tuple[str, ...]
    reference: int
    columns: Columns
    rank_one: bool

    def solve(self, method: str, delta: float, guide: Guide | None = None) -> Estimate:
        logit, overlap = self._logit(self.columns.linear if self.rank_one else self.columns), None
        if method != "hidden":
            logit, run, overlap = self._maximise(logit)
            if self.rank_one and not overlap.separated:
                best = best_rank_one(self.rows, logit, run.point, guide)
                # No linear programme decides this form: a finite maximum must show itself.
                overlap = overlap if self._proves_overlap(*best) else self._full_overlap()
                logit, run = (logit, run) if overlap.separated else best
            if not overlap.separated:
                return self._estimate(logit, run, "ml", overlap)
            if method == "ml":
                raise FitError(f"{overlap.description()} Use method='hidden', or fewer terms.")
        logit = replace(logit, targets=class_targets(len(self.classes), delta))
        run = logit.descend(self.rows, logit.start(self.rows), 500)
        if self.rank_one:
            logit, run = best_rank_one(self.rows, logit, run.point, guide)
        return self._estimate(logit, run, "hidden", overlap)

    def overlap(self) -> Overlap:
        """The diagnosis that maximum likelihood would have made."""
        if not self.rank_one:
            return self._maximise(self._logit(self.columns))[2]
        linear = self._maximise(self._logit(self.columns.linear))[2]
        return linear if linear.separated else self._full_overlap()

    def expansion(self, estimate: Estimate, valued: Callable[[float], Any]) -> Expansion | None:
        """The likelihood at the estimate, if it is a maximum on the design's own columns."""
        rows, form, count = self.rows, estimate.form, len(self.classes) - 1
        if not (isinstance(form, LinearScores) and estimate.method == "ml" and form.columns.plain):
            return None
        if form.width < len(form.columns.names) or not suits_cross_products(form.basis):
            return None
        logit = self._on(form)
        held, working = logit.held(rows, FOR_REFITS), form.working(estimate.coef.T)

        def slope(point: Array) -> tuple[float, Array]:
            deviance, score, _ = logit.design_sums(rows, point.reshape(count, -1).T, False, held)
            return deviance, score.ravel()

        information = logit.tiled(logit.design_sums(rows, working, True, held)[2])
        return Expansion(working.T.ravel(), information, slope, logit.unit, valued, count)

    def _full_overlap(self) -> Overlap:
        return replace(self._maximise(self._logit(self.columns))[2], notes=(_OF_FULL_MODEL,))

    def _logit(self, columns: Columns) -> Logit:
        rows, count = self.rows, len(self.classes)
        size = min(len(columns.names), rows.n) * (count - 1)
        culprit = f"A model of {len(columns.names):,} columns for {count:,} classes"
        check_memory(size * (8 * size + min(rows.n, 16384)), culprit)
        basis = columns.basis(rows)
        if not basis.rank:
            raise FormulaError("multinom() needs at least an intercept.")
        return self._on(LinearScores(columns, *with_whitening(basis, columns.indicators)))

    def _on(self, form: Scores) -> Logit:
        unit = self.rows.reduce(_least_weight, min) if self.rows.weighted else 1.0
        return Logit(form, class_targets(len(self.classes)), self.reference, unit)

    def _maximise(self, logit: Logit) -> tuple[Logit, Descent, Overlap]:
        """Newton's method usually settles the question itself, and spares the linear programme."""
        rows, columns, kept = self.rows, logit.form.columns, logit.form.basis.kept
        point = logit.start(rows)
        for _ in range(2):
            run = logit.descend(rows, point, 12)
            point = run.point
            if self._proves_overlap(logit, run):
                return logit, run, Overlap()
            terms = np.array(columns.terms)[kept].tolist()
            if self._classifies_all(logit, point):
                return logit, run, complete_separation(self.classes, terms, rows.n)
        if columns.plain and (overlap := by_empty_cells(rows, self._seen, self.classes)):
            return logit, run, overlap
        frame = rows.in_memory()
        x = frame.collect(lambda block: columns.matrix(block).full()[:, kept])
        overlap = diagnose(x, self._seen(frame.block()).T, self.classes, terms)
        if overlap.separated:
            return logit, run, overlap
        return *self._settle(logit, run), overlap

    def _seen(self, block: Block) -> Array:
        return np.asarray(block.y == np.arange(len(self.classes))[:, None])

    @staticmethod
    def _proves_overlap(logit: Logit, run: Descent) -> bool:
        return run.converged and proves_overlap(run.local.state, run.local.decrement, logit.unit)

    def _classifies_all(self, logit: Logit, point: Array) -> bool:
        """Whether the point puts every row in its own class by far more than any rounding."""
        coef = point.reshape(-1, logit.form.width)

        def doubtful(block: Block) -> int:
            scores = with_reference(logit.form.scores(block, coef), self.reference)
            own = scores[block.y, np.arange(block.n)] - 1e-3 - 1e-9 * np.abs(scores).max(axis=0)
            return int((scores >= own).sum()) - block.n

        return not self.rows.reduce(doubtful)

    def _settle(self, logit: Logit, run: Descent) -> tuple[Logit, Descent]:
        """Finish a fit on classes that overlap in few rows, or that have a far outlier.

        Rows that are all but certain hold no information, so the columns are made orthonormal on
        the others; and Newton's method nears certainty by only one unit a step, so it is hurried.
        """
        for _ in range(8):
            form = logit.form
            assert isinstance(form, LinearScores)
            ahead = run.point + 40 * run.local.step
            hurried = logit.slope_on(self.rows)(ahead)[0] <= run.local.value
            coef = (ahead if hurried else run.point).reshape(-1, form.width)

            def piece(block: Block, form: LinearScores = form, coef: Array = coef) -> Piece:
                shares = probabilities(form.scores(block, coef), self.reference)[0]
                doubt = np.maximum(1 - shares.max(axis=0), 1e-100)
                x = Matrix.of(form.columns.matrix(block).full()[:, form.basis.kept])
                return Piece(x, 0.0, doubt if block.weights is None else doubt * block.weights)

            fresh = solve(triangle(self.rows, piece, response=False))
            if fresh.rank == form.width:
                root = np.zeros_like(form.basis.root)
                root[form.basis.kept] = fresh.root
                coef = coef @ (fresh.r @ form.basis.root[form.basis.kept]).T
                basis = replace(form.basis, root=root, r=fresh.r)
                logit = replace(logit, form=LinearScores(form.columns, basis))
            before, run = run.local.value, logit.descend(self.rows, coef.ravel(), 100)
            if run.converged and before - run.local.value <= 1e-14 * before:
                break
        return logit, run

    def _estimate(
        self, logit: Logit, run: Descent, method: str, overlap: Overlap | None
    ) -> Estimate:
        if not run.converged:
            raise FitError(
                "The coefficients did not converge. Use fewer terms, "
                + ("or method='hidden'." if method == "ml" else "or a smaller delta=.")
            )
        local, shape = run.local, (len(self.classes) - 1, logit.form.width)
        if local.decrement > 1e-20 * local.value:  # The last step would show in the covariance.
            local = logit.local(self.rows, run.point) or local
        root = inverse_of(local.r).reshape(*shape, -1)
        return Estimate(
            logit.form, run.point.reshape(shape), root, -local.value / 2, method, overlap
        )


def _least_weight(block: Block) -> float:
    return 1.0 if block.weights is None else float(block.weights.min(initial=np.inf))
