"""The columns that a class's score is made of: the design's, its components, and their products."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from statreg.analysis.classifier import terms_of
from statreg.errors import DataError, FormulaError, check_memory
from statreg.formula.terms import MOST_COLUMNS
from statreg.frame.design import Design
from statreg.frame.request import Request
from statreg.frame.rows import Block, Rows
from statreg.models.pca import PcaFit, decompose, pca
from statreg.numerics.arrays import Array
from statreg.numerics.least_squares import Solution, solve
from statreg.numerics.matrix import Indicators, Matrix
from statreg.numerics.triangle import Piece, triangle

Pairs = tuple[tuple[int, int], ...]


class Variables(NamedTuple):
    """Variables to report coefficients on. The working linear columns are these times `map`.

    `curved` are those that are squared, and `pairs` the squares and products in the full model.
    """

    names: tuple[str, ...]
    map: Array
    curved: Sequence[int]
    pairs: Pairs


@dataclass(frozen=True, eq=False)
class Columns:
    """Linear columns, then products of `pairs` of them, in working coordinates.

    The linear ones are the design's or, with a `pca`, the design's times `projection`. `centre`
    is what was subtracted from them, and `curved` are those that have a square worth adding.
    """

    design: Design
    linear_names: tuple[str, ...]
    centre: Array
    pca: PcaFit | None = None
    projection: Array | None = None
    curved: tuple[int, ...] = ()
    pairs: Pairs = ()

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        return self.linear_names + product_names(self.linear_names, self.pairs)

    @property
    def terms(self) -> list[str]:
        """The term that each column belongs to. A component or a product is its own."""
        return terms_of(self.design, self.names)

    @functools.cached_property
    def linear(self) -> Columns:
        """These columns without the products."""
        return replace(self, pairs=())

    @property
    def plain(self) -> bool:
        """Whether these are the design's own columns."""
        return self.projection is None and not self.pairs

    def matrix(self, block: Block) -> Matrix:
        x = block.matrix()
        if self.plain:
            return x
        width = len(self.linear_names)
        matrix = Matrix.empty(block.n, width + len(self.pairs))
        columns = matrix.dense.T
        columns[:width] = (x.full() if self.projection is None else x.times(self.projection)).T
        for product, (one, other) in zip(columns[width:], self.pairs, strict=True):
            np.multiply(columns[one], columns[other], out=product)
        return matrix

    def as_written(self, block: Block) -> Array:
        """The columns without their centring, as rows."""
        linear = (self.linear.matrix(block).full() + self.centre).T
        return np.vstack([linear, *(linear[i] * linear[j] for i, j in self.pairs)])

    def basis(self, rows: Rows) -> Solution:
        """The aliasing of the columns, and a `root` that makes them orthonormal."""
        factor = triangle(
            rows, lambda block: Piece(self.matrix(block), 0.0, block.weights), response=False
        )
        if not np.isfinite(factor.r).all():
            raise DataError("The squares of the predictors overflow. Rescale them, as by scale().")
        centre = np.append(self.centre, np.zeros(len(self.pairs)))
        return solve(factor, centre if centre.any() else None)

    def variables(self, original: bool = False) -> Variables:
        """The linear columns as the user knows them or, if `original`, those behind components."""
        if not original or self.projection is None:
            uncentre = np.eye(len(self.centre))
            uncentre[0] -= self.centre
            return Variables(self.linear_names, uncentre, self.curved, self.pairs)
        curved = np.flatnonzero(self.projection[1:, self.curved].any(axis=1)) + 1
        inside = numeric_columns(self.design, alone=False)
        pairs = _pairs(inside, inside) if self.pairs else ()
        return Variables(
            self.design.names, self.design.uncentre(self.projection), curved.tolist(), pairs
        )

    @property
    def indicators(self) -> Indicators | None:
        """The columns that `matrix` keeps as codes."""
        return self.design.indicators if self.plain else None

    def reporting(self, original: bool) -> tuple[tuple[str, ...], Callable[[Array], Array]]:
        """The names of the coefficients on `variables`, and the map to them from these columns'."""
        if self.plain:
            return self.names, self.design.uncentre
        variables = self.variables(original)
        names = variables.names + product_names(variables.names, variables.pairs)
        return names, self.conversion(variables).dot

    def conversion(self, variables: Variables) -> Array:
        """The matrix from coefficients on these columns to those on `variables` and their pairs."""
        if not self.pairs:
            return variables.map
        # A linear column is its product with the intercept, so one rule expands them all.
        a, b = np.array([*((0, one) for one in range(len(variables.names))), *variables.pairs]).T
        i, j = np.array([*((0, one) for one in range(len(self.linear_names))), *self.pairs]).T
        first, second = variables.map[a], variables.map[b]
        both: Array = first[:, i] * second[:, j] + second[:, i] * first[:, j]
        both[a == b] /= 2
        return both


def product_names(names: Sequence[str], pairs: Pairs) -> tuple[str, ...]:
    """R's names for squares and products."""
    return tuple(f"I({names[i]}^2)" if i == j else f"{names[i]}:{names[j]}" for i, j in pairs)


def lay_out_columns(request: Request, rows: Rows) -> Columns:
    """The columns that the request's `components` and `quadratic` make of the rows' design."""
    design, options = rows.design, request.options
    centre = np.zeros(len(design.names)) if design.centre is None else design.centre
    columns = Columns(design, design.names, centre)
    if options["components"] is None and not options["quadratic"]:
        return columns
    if not design.terms.intercept:
        raise FormulaError("quadratic= and components= need an intercept. Remove the 0 or - 1.")
    numeric = numeric_columns(design, alone=options["components"] is None)
    if numeric and options["components"] is not None:
        columns = _with_components(request, rows, columns, numeric)
        assert columns.pca is not None
        numeric = list(range(1, len(columns.pca.names) + 1))
    return _with_products(rows, columns, numeric) if numeric and options["quadratic"] else columns


def numeric_terms(design: Design, alone: bool) -> list[int]:
    """The places of the terms that hold no factor; if `alone`, no interaction either."""
    return [
        place
        for place, part in enumerate(design.parts)
        if all(coding is None for _, coding in part.variables)
        if len(part.variables) == 1 or not alone
    ]


def numeric_columns(design: Design, alone: bool) -> list[int]:
    return [column for place in numeric_terms(design, alone) for column in design.columns[place]]


def _pairs(squared: Sequence[int], multiplied: Sequence[int]) -> Pairs:
    return (*((one, one) for one in squared), *itertools.combinations(multiplied, 2))


def _with_components(request: Request, rows: Rows, plain: Columns, numeric: list[int]) -> Columns:
    """Replace the numeric columns by their components, and keep the others beside them."""
    design = plain.design
    inner = design.keeping(numeric_terms(design, alone=False))
    found = decompose(_pca_request(request, inner), rows.with_design(inner))
    count = len(found.names)
    varying = int((found.variances > 1e-20 * found.variances[0]).sum())
    if count > varying:
        raise DataError(
            f"components={count} is too many: the predictors vary in only {varying} direction(s)."
        )
    others = sorted(set(range(1, len(design.names))) - set(numeric))
    projection = np.zeros((len(design.names), 1 + count + len(others)))
    projection[[0, *numeric], 1 : count + 1] = found.projection
    projection[[0, *others], [0, *range(count + 1, projection.shape[1])]] = 1.0
    names = (design.names[0], *found.names, *(design.names[one] for one in others))
    return Columns(
        design, names, np.append(np.zeros(count + 1), plain.centre[others]), found, projection
    )


def _pca_request(request: Request, inner: Design) -> Request:
    """The call of `pca` that the components answer to."""
    terms = replace(inner.terms, response=None)
    shared = {name: request.options[name] for name in ("components", "weights", "subset", "env")}
    wanted = shared["components"]
    if wanted > 1:  # A model nested in a larger one may have fewer variables than that.
        shared["components"] = min(wanted, len(inner.names) - 1)
    return Request(pca, terms.text, terms, request.table, shared | {"scale": True})


def _with_products(rows: Rows, linear: Columns, numeric: list[int]) -> Columns:
    """Add the squares and products, but none of an aliased column, and no square of a dummy."""
    width = len(linear.names)
    total = width + len(numeric) * (len(numeric) + 1) // 2
    culprit = f"The quadratic model in {len(numeric):,} variables"
    if total > MOST_COLUMNS:
        raise FormulaError(
            f"{culprit} has {total:,} columns, past the limit of {MOST_COLUMNS:,}. "
            "Use fewer, or components=."
        )
    check_memory(8 * total**2, culprit)
    trial = replace(linear, pairs=_pairs(numeric, ())).basis(rows)
    kept = set(trial.kept.tolist())
    aliased = [one for one in range(width + len(numeric)) if one not in kept]
    relations = dict(zip(aliased, trial.null_space.T, strict=True))
    free = [one for one in numeric if one in kept]
    curved = [
        one
        for square, one in enumerate(numeric, width)
        if one in kept
        if square in kept or np.delete(relations[square], [0, one, square]).any()
    ]
    names, pairs = linear.names, _pairs(curved, free)
    spellings = product_names(names, pairs), product_names(names, tuple((j, i) for i, j in pairs))
    written = set(names)
    pairs = tuple(
        pair for pair, *both in zip(pairs, *spellings, strict=True) if written.isdisjoint(both)
    )
    return replace(linear, curved=tuple(curved), pairs=pairs)
