"""The rows and the coefficients of a curve with breaks, laid out by group around an estimate."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from statreg.formula.facets import Facets, facets_of, moved
from statreg.formula.tree import Node
from statreg.frame.rows import Block
from statreg.models.nls.solver import MOST_ROWS, Problem
from statreg.models.nls.swarm import Panel, anatomy_on, side_by_side
from statreg.numerics.arrays import Array, covariance_root
from statreg.numerics.stacks import eliminate, squares_of, stack_by_code, stack_of
from statreg.numerics.triangle import add_each

_NEAREST = 2**14
_MOST_CROSSED = 12


class Column(NamedTuple):
    """A column of a group's Jacobian: a parameter's, or that of one `level` of another grouping."""

    parameter: int
    level: int | None = None


class _Rows(NamedTuple):
    """`places` are those of the coefficients that each row uses, by parameter."""

    y: Array
    roots: Array
    inputs: list[Any]
    places: list[Any]


def facets_on(problem: Problem) -> Facets:
    return facets_of(anatomy_on(problem.curve, problem.rows.sample(2).block()))


def layouts(problem: Problem, facets: Facets, coef: Array) -> Iterator[Layout]:
    """One for each grouping of the parameters that move breaks, and one for those with none."""
    curve, function = problem.curve, problem.curve.function
    low, high = problem.limits(len(coef)).T
    free = set(curve.owners[(low < high)[: len(curve.names)]].tolist())
    by_group: dict[Node | None, list[int]] = {}
    for place in filter(free.__contains__, facets.movers):
        by_group.setdefault(function.groups.get(function.parameters[place]), []).append(place)
    widest = max(function.groups, key=lambda name: len(curve.levels[name]), default="")
    for group, movers in by_group.items():
        yield Layout(problem, facets, coef, group or function.groups.get(widest), movers)


class Layout:
    """Arrays end in an axis for the groups and one for their rows; with no groups there is one.

    A shift is a change from the estimate: an array by parameter, by candidate and by group. If the
    `movers` are `tied`, all the groups share them; otherwise each group moves its own. The other
    parameters' columns are `own` to a group or `shared`, and are solved for in every cell.
    """

    def __init__(
        self, problem: Problem, facets: Facets, coef: Array, group: Node | None, movers: list[int]
    ) -> None:
        self.problem, self.facets, self.coef, self.movers = problem, facets, coef, movers
        curve, function = problem.curve, facets.function
        groups = [function.groups.get(name) for name in function.parameters]
        self.private = [place for place, one in enumerate(groups) if one == group]
        self.crossed = [place for place, one in enumerate(groups) if one not in (group, None)]
        self.tied = movers[0] not in self.private
        self._values = curve.extended(coef[: len(curve.names)])
        limits = problem.extended_limits()
        self._room = limits - self._values[:, None]
        self._free = limits[:, 0] < limits[:, 1]
        free = set(curve.owners[self._free[: len(curve.names)]].tolist())
        still = sorted(free - {*facets.movers, *facets.steps})
        levels = [
            Column(parameter, level)
            for level, parameter in enumerate(curve.owners.tolist())
            if parameter in self.crossed and parameter in still
        ]
        self.own = [Column(place) for place in still if place in self.private]
        self.shared = [Column(at) for at in still if at not in (*self.private, *self.crossed)]
        self.shared += levels if len(levels) <= _MOST_CROSSED else []
        self.bending = [Column(place) for place in movers if place not in facets.steps]
        self.columns = [*self.own, *self.shared, *self.bending]
        self.linear = all(function.parameters[place] in function.linear for place in still)
        rows, self._rest = self._gathered()
        self.panel = Panel(facets.anatomy, rows.inputs, rows.y, rows.roots)
        self.count, self.depth = rows.y.shape
        self._places = [
            one if place in self.crossed else one[:, :1] for place, one in enumerate(rows.places)
        ]
        self.places = np.array([one[:, 0] for one in rows.places])
        self.theta = self._values[self.places]
        self.low, self.high = np.moveaxis(self._room[self.places], -1, 0)
        self.arguments = [*(self._values[one] for one in self._places), *rows.inputs]

    @property
    def complete(self) -> bool:
        """Whether the panel holds all that there is to the sum of squares."""
        return self._rest is None

    @property
    def width(self) -> int:
        """The length of the axis for groups in a shift."""
        return 1 if self.tied else self.count

    def _read(self, block: Block) -> _Rows:
        curve, variance, weights = self.problem.curve, self.problem.variance, block.weights
        if variance is not None:
            coef, delta = np.split(self.coef[:-1], [len(curve.names)])
            weights = variance.weights(delta, curve.value(coef, block), block)
        roots = np.ones(block.n) if weights is None else np.sqrt(weights)
        return _Rows(block.y, roots, curve.inputs(block), curve.places(block))

    def _gathered(self) -> tuple[_Rows, Array | None]:
        """The rows by group; and a few rows of [Jacobian, residual] that stand for any others."""
        problem = self.problem
        rows = self._read(problem.rows.sample(MOST_ROWS).block())
        sizes = np.bincount(rows.places[self.private[0]])
        room = 2 * MOST_ROWS * min(1, 36 / (len(self.columns) + 1) ** 2)
        depth, rest = max(float(room / np.count_nonzero(sizes)), 200), None
        if problem.rows.n > MOST_ROWS or sizes.max() > depth:
            rows, rest = self._nearest(rows, sizes, depth)
        units, codes = np.unique(rows.places[self.private[0]], return_inverse=True)
        places, used = side_by_side(codes, len(codes))
        rows = _taken(rows, places)
        if rest is not None:
            rest = np.array([covariance_root(rest[:, :, unit]) for unit in units]).transpose(
                1, 0, 2
            )
        elif problem.others is not None:
            kept = [*(column.parameter for column in self.columns), -1]
            rest = problem.others(self.coef)[:, kept].T[:, None]
        return rows._replace(roots=rows.roots * used), rest

    def _nearest(self, sample: _Rows, sizes: Array, depth: float) -> tuple[_Rows, Array]:
        """Each group's rows that lie nearest to a break, and the others' cross-products."""
        function, gaps = self.facets.function, [facet.gap for facet in self.facets.all]

        def arguments(rows: _Rows) -> list[Any]:
            return [*(self._values[one] for one in rows.places), *rows.inputs]

        scales = [np.nanstd(one) + 1e-300 for one in function.program(*gaps)(arguments(sample))]

        def distances(given: list[Any]) -> Array:
            pairs = zip(function.program(*gaps)(given), scales, strict=True)
            return np.asarray(functools.reduce(np.fmin, (np.abs(one) / by for one, by in pairs)))

        units, apart = sample.places[self.private[0]], distances(arguments(sample))
        each = int(min(depth, _NEAREST)) * len(units) // self.problem.rows.n
        order, radius = np.lexsort((apart, units)), np.full(len(self._values), np.inf)
        large = np.flatnonzero(sizes > each + 1)
        radius[large] = apart[order[(np.cumsum(sizes) - sizes)[large] + each + 1]]

        def split(block: Block) -> tuple[Any, ...]:
            rows = self._read(block)
            given, units = arguments(rows), rows.places[self.private[0]]
            near = distances(given) <= radius[units]
            far = rows._replace(roots=rows.roots * ~near)
            basis = np.nan_to_num(self._basis(function.value_and_gradient(given), far))
            sums = stack_by_code(list(basis), units, len(radius))
            return [_taken(rows, np.flatnonzero(near))], sums

        parts, sums = self.problem.rows.reduce(split, add_each)
        y, roots, *fields = zip(*parts, strict=True)
        inputs, places = (
            [np.concatenate(one) if np.ndim(one[0]) else one[0] for one in zip(*field, strict=True)]
            for field in fields
        )
        return _Rows(np.concatenate(y), np.concatenate(roots), inputs, places), sums

    def _basis(self, tangent: Sequence[Any], rows: _Rows) -> list[Array]:
        mean, *slopes = tangent
        found = []
        for parameter, level in self.columns:
            places = rows.places[parameter]
            used = self._free[places] if level is None else self._free[level] & (places == level)
            found.append(slopes[parameter] * (rows.roots if used.all() else rows.roots * used))
        return [*found, (rows.y - mean) * rows.roots]

    def basis(self, tangent: Sequence[Any]) -> list[Array]:
        """The weighted `columns` and residuals, from a mean and its derivatives."""
        return self._basis(tangent, _Rows(self.panel.y, self.panel.roots, [], self._places))

    def rest(self, shift: Array) -> list[Array] | None:
        """As `basis`, for the rows that are not in the panel, by their tangent plane."""
        if self._rest is None:
            return None
        *columns, residuals = self._rest
        for column, (parameter, level) in zip(columns, self.columns, strict=True):
            residuals = residuals - (level is None) * column * shift[parameter, :, :, None]
        return [*columns, residuals]

    def shifted(self, shift: Array) -> list[Any]:
        """The arguments of the function's programs, for each candidate."""
        return moved(self.arguments, by_place(shift))

    def bounds_of(self, columns: Sequence[Column]) -> Array:
        """The lowest and the highest change in these columns' coefficients, by group."""
        places = [
            self.places[parameter] if level is None else np.full(self.count, level)
            for parameter, level in columns
        ]
        room: Array = self._room[np.reshape(places, (-1, self.count)).astype(int)]
        return np.moveaxis(room, -1, 0)

    def reduced(self, shift: Array) -> Array:
        """By candidate and group, the cross-products of the shared columns less the own ones."""
        kept = len(self.own) + len(self.shared)
        basis = self.basis(self.facets.function.value_and_gradient(self.shifted(shift)))
        stack = np.zeros((kept + 1, kept + 1, shift.shape[1], self.count))
        for part in filter(None, [basis, self.rest(shift)]):
            sums = stack_of([*part[:kept], part[-1]])
            stack += sums.reshape(kept + 1, kept + 1, -1, self.count)
        low, high = self.bounds_of(self.own)
        for place, (parameter, _) in enumerate(self.own):
            inside = (low[place] < shift[parameter]) & (shift[parameter] < high[place])
            stack[place] *= inside
        eliminate(stack, range(len(self.own)), squares_of(stack))
        return stack[len(self.own) :, len(self.own) :]

    @functools.cached_property
    def here(self) -> Array:
        """`reduced` at the estimate."""
        return self.reduced(np.zeros((len(self.theta), 1, self.count)))[:, :, 0]

    def coefficients(self, shift: Array) -> Array:
        """The whole vector, from one candidate's shift by parameter and group."""
        coef, count = self.coef.copy(), len(self.problem.curve.names)
        change = np.zeros(len(self._values))
        change[self.places] = shift
        coef[:count] += change[:count]
        return np.asarray(np.clip(coef, *self.problem.limits(len(coef)).T))


def by_place(shift: Array) -> Mapping[int, Array]:
    """The parameters that a shift changes, each with an axis added for the rows."""
    return {place: one[..., None] for place, one in enumerate(shift) if one.any()}


def _taken(rows: _Rows, places: Array) -> _Rows:
    inputs = [one[places] if np.ndim(one) else one for one in rows.inputs]
    return _Rows(rows.y[places], rows.roots[places], inputs, [one[places] for one in rows.places])
