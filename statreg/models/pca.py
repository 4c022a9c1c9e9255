"""Principal components."""

import functools
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from statreg.errors import DataError, FormulaError, StatregError, check_choice, listing, public
from statreg.fit.sections import notes_section, table_frame
from statreg.frame.design import Variable
from statreg.frame.recipe import design_of, model_rows
from statreg.frame.request import Request, open_request
from statreg.frame.rows import Block, Rows
from statreg.models.base import Model, check_plain
from statreg.numerics.arrays import Array, norms
from statreg.numerics.triangle import Piece, triangle
from statreg.report.document import Column, Line, Section, Table
from statreg.report.report import Report

_MOST_SHOWN = 10
_MANY = 30
_LEAST_SHARE = 1e-4  # An eigenvalue of this share of the largest keeps twelve digits.


@public
def pca(
    formula: str,
    data: Any,
    *,
    scale: bool = True,
    components: float | None = None,
    weights: Any = None,
    subset: Any = None,
    env: Mapping[str, Any] | None = None,
) -> PcaFit:
    """Find the principal components of the correlations, or with `scale=False` the covariances.

    `components` keeps that many, or as many as explain that share of the variance. `weights` are
    frequencies. Each component's largest loading is positive.

    >>> sr.pca("~ . - Species", sr.dataset("iris")).eigenvalues.round(3).tolist()
    [2.918, 0.914, 0.147, 0.021]
    """
    request = open_request(
        pca,
        formula,
        data,
        scale=scale,
        components=components,
        weights=weights,
        subset=subset,
        env=env,
    )
    check_plain(request)
    check_choice("scale", scale, (True, False))
    terms = request.terms
    if terms.response is not None or terms.offsets or not terms.terms:
        raise FormulaError("pca() takes variables and no response, as in '~ x1 + x2' or '~ .'.")
    rows = model_rows(request, response=None)
    labels = [one.text for one in terms.variables if rows.levels(Variable(one.text, "term"))]
    if labels:
        raise DataError(
            f"pca() needs numeric variables, unlike {listing(labels)}. "
            f"Remove each from the formula, as in '~ . - {labels[0]}'."
        )
    if not terms.intercept:
        rows = rows.with_design(design_of(replace(terms, intercept=True), rows))
    return decompose(request, rows)


def decompose(request: Request, rows: Rows) -> PcaFit:
    """The components of a design's columns after its intercept."""
    r = triangle(rows, lambda block: Piece(block.matrix(), 0.0, block.weights), response=False).r
    total = float(r[0, 0] ** 2) if rows.weighted else rows.n
    if rows.n < 2 or total <= 1:
        raise DataError("Principal components need at least two observations; weights are counts.")
    means = r[0, 1:-1] / r[0, 0]
    count = min(rows.n, len(means))
    centred = np.zeros((count, len(means)))
    centred[: len(r) - 1] = r[1 : count + 1, 1:-1] / (total - 1) ** 0.5
    spreads = norms(centred, axis=0)
    centre = 0.0 if rows.design.centre is None else rows.design.centre[1:]
    flat = spreads <= 1e-14 * np.abs(means + centre)
    scaled = request.options["scale"]
    if np.count_nonzero(flat) >= (1 if scaled else len(flat)):
        names = [rows.design.names[place + 1] for place in flat.nonzero()[0]]
        raise DataError(f"{listing(names)} does not vary, so it has no components. Leave it out.")
    scales = spreads if scaled else np.ones(len(means))
    variances, directions = _axes(centred / scales)
    directions = directions[: _kept(request.options["components"], variances)]
    # Of loadings that tie up to rounding the first decides, so that row order cannot flip a sign.
    sizes = np.abs(directions)
    largest = (sizes >= sizes.max(axis=1, keepdims=True) - 1e-9).argmax(axis=1)
    signs = np.sign(directions[np.arange(len(directions)), largest])
    return PcaFit(request, rows, means, scales, variances, directions.T * signs)


def _axes(root: Array) -> tuple[Array, Array]:
    """The eigenvalues of root' root, falling, and its eigenvectors as rows."""
    sizes = np.abs(root.diagonal()) if len(root) == root.shape[1] >= _MANY else None
    if sizes is not None and 1e-100 < 1e-2 * sizes.max() < sizes.min() < 1e100:
        # The product's own decomposition takes a third of the time, but loses small eigenvalues.
        values, vectors = np.linalg.eigh(root.T @ root)
        if values[0] > _LEAST_SHARE * values[-1]:
            return values[::-1], vectors.T[::-1]
    _, singular, directions = np.linalg.svd(root, full_matrices=False)
    return singular**2, directions


def check_components(components: Any, most: int) -> None:
    """Raise unless `components` is absent, a count up to `most`, or a share."""
    if components is None:
        return
    if isinstance(components, numbers.Real) and not isinstance(components, bool):
        wanted = float(components)
        if 0 < wanted <= 1 or (wanted.is_integer() and 1 <= wanted <= most):
            return
    raise StatregError(
        f"components= is a count from 1 to {most}, or a share of the variance such as 0.95, "
        f"not {components!r:.60}."
    )


def _kept(components: Any, variances: Array) -> int:
    check_components(components, len(variances))
    if components is None:
        return len(variances)
    if components > 1 or isinstance(components, numbers.Integral):
        return int(components)
    shares = variances.cumsum() / variances.sum()
    return int(np.searchsorted(shares, components - 1e-12)) + 1


@dataclass(frozen=True, eq=False, repr=False)
class PcaFit(Model):
    """The result of `pca`. `means` are in the design's working coordinates."""

    title = "Principal components"

    means: Array
    scales: Array
    variances: Array
    rotation: Array

    def refit(self, rows: Rows) -> Self:
        return decompose(self.request, rows)  # type: ignore[return-value]

    @functools.cached_property
    def _shares(self) -> Array:
        return np.asarray(self.variances / self.variances.sum())

    @functools.cached_property
    def _all_names(self) -> list[str]:
        return [f"PC{place + 1}" for place in range(len(self.variances))]

    @property
    def names(self) -> list[str]:
        """The components kept."""
        return self._all_names[: self.rotation.shape[1]]

    @functools.cached_property
    def projection(self) -> Array:
        """The matrix that takes a block of the design, intercept included, to its scores."""
        scaled = self.rotation / self.scales[:, None]
        return np.concatenate([-self.means.dot(scaled)[None], scaled])

    @property
    def eigenvalues(self) -> "pd.Series[float]":
        """The variance of every component, kept or not."""
        return pd.Series(self.variances, self._all_names, name="eigenvalue", copy=True)

    @property
    def explained(self) -> "pd.Series[float]":
        """Every component's share of the variance."""
        return pd.Series(self._shares, self._all_names, name="explained", copy=True)

    @property
    def loadings(self) -> pd.DataFrame:
        """The kept eigenvectors, a row for each variable."""
        return pd.DataFrame(self.rotation, list(self.rows.design.names[1:]), self.names, copy=True)

    @property
    def scores(self) -> pd.DataFrame:
        """The rows' coordinates on the kept components."""
        return self.predict()

    def project(self, block: Block) -> Array:
        return block.matrix().times(self.projection)

    @public
    def predict(self, new: Any = None) -> pd.DataFrame:
        """The scores of new rows, centred and scaled as the training rows were."""
        rows = self.rows.with_weightless() if new is None else self.rows.read(new)
        scores: pd.DataFrame = rows.per_row(self.project, self.names)
        return scores

    @public
    def tidy(self) -> pd.DataFrame:
        """A row for each component."""
        shares = self._shares
        return pd.DataFrame(
            {"term": self._all_names, "eigenvalue": self.variances, "std_dev": self.variances**0.5,
             "explained": shares, "cumulative": shares.cumsum()}
        )  # fmt: skip

    def figures(self) -> dict[str, Any]:
        kept = self.rotation.shape[1]
        share = float(self.variances[:kept].sum() / self.variances.sum())
        return {"components": kept, "explained": share, "nobs": self.rows.n}

    def row_results(self) -> dict[str, Any]:
        return {str(name): column for name, column in self.scores.items()}

    def _importance(self, count: int) -> Table:
        shares = self._shares
        # An eigenvalue that is zero but for rounding would force the whole column into exponents.
        variances = np.where(shares > 1e-24, self.variances, 0.0)[:count]
        columns = [
            Column("Eigenvalue", variances),
            Column("Std. dev.", variances**0.5),
            Column("Proportion", shares[:count], "share"),
            Column("Cumulative", shares.cumsum()[:count], "share"),
        ]
        return Table("Variance explained", self._all_names[:count], columns)

    def _importance_frame(self) -> pd.DataFrame:
        return table_frame(self._importance(len(self.variances)))

    def _loadings(self, count: int) -> Table:
        named = zip(self.names[:count], self.rotation.T, strict=False)
        columns = [Column(name, loadings, "share") for name, loadings in named]
        return Table("Loadings", self.rows.design.names[1:], columns)

    def brief(self) -> Sequence[Section]:
        return [self._importance(_MOST_SHOWN), self._loadings(_MOST_SHOWN)]

    @public
    def summary(self) -> Report:
        """The full report."""
        figures, total = self.figures(), len(self.variances)
        matrix = "correlations" if self.request.options["scale"] else "covariances"
        kept = ("Components of the ", matrix, ": ", figures["components"], " of ", total, " kept")
        notes: list[Line] = []
        if total > _MOST_SHOWN:
            notes.append(
                "Only the first components are shown; .eigenvalues and .loadings hold all."
            )
        sections = [self.rows_section(kept), *self.brief(), *notes_section(notes)]
        tables: dict[str, Any] = {
            "importance": self._importance_frame,
            "loadings": functools.partial(getattr, self, "loadings"),
            "eigenvalues": functools.partial(getattr, self, "eigenvalues"),
        }
        return Report(self.heading, sections, figures, tables)
