"""Many candidates scored and improved at once, with the linear parameters solved for."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from statreg.formula.anatomy import Anatomy, anatomy_of
from statreg.frame.curve import Curve
from statreg.frame.rows import Block
from statreg.numerics.arrays import Array, norms
from statreg.numerics.stacks import coefficients

_BATCH_NUMBERS = 60_000
_STEADY = 8


@dataclass(frozen=True, eq=False)
class Panel:
    """Some rows of each cell of the data, side by side. Padding has zero in `roots`."""

    anatomy: Anatomy
    inputs: list[Any]
    y: Array
    roots: Array

    @staticmethod
    def of(curve: Curve, block: Block, places: Array | None = None, used: Any = 1.0) -> Panel:
        """`places` has a row of positions in the block for each cell; by default there is one."""
        places = np.arange(block.n)[None] if places is None else places
        inputs = [one[places] if np.ndim(one) else one for one in curve.inputs(block)]
        roots = np.ones(places.shape) if block.weights is None else np.sqrt(block.weights[places])
        return Panel(anatomy_on(curve, block), inputs, block.y[places], roots * used)

    def at(self, cells: Array, columns: Any = slice(None)) -> tuple[list[Any], Array, Array]:
        """The inputs, response and roots of the weights, for candidates in these cells."""

        def chosen(values: Any) -> Any:
            if not np.ndim(values):
                return values
            return values[:, columns] if len(values) == 1 else values[:, columns][cells]

        return [chosen(one) for one in self.inputs], chosen(self.y), chosen(self.roots)

    def only(self, cell: int) -> Panel:
        return Panel(self.anatomy, *self.at(np.array([cell])))

    def evaluate(self, outputs: Any, theta: Array, cells: Array) -> list[Array]:
        """Some expressions, each with a row for each candidate."""
        found = self.anatomy.function.program(*outputs)([*theta[:, :, None], *self.at(cells)[0]])
        return [np.broadcast_to(one, (len(cells), self.y.shape[1])) for one in found]

    def has_pole(self, theta: Array, cells: Array) -> Array:
        """Which candidates have a denominator that changes sign within the data."""
        found = np.zeros(len(cells), dtype=bool)
        for values in self.evaluate(self.anatomy.denominators, theta, cells):
            found |= (values < 0).any(axis=1) & (values > 0).any(axis=1)
        return found


def side_by_side(cell: Array, most: int) -> tuple[Array, Array]:
    """For each cell, the places of up to `most` of its rows, and which are not mere padding."""
    order, counts = np.argsort(cell, kind="stable"), np.bincount(cell)[:, None]
    firsts, steps = np.cumsum(counts)[:, None] - counts, np.arange(min(int(counts.max()), most))
    within = np.where(counts > len(steps), steps * counts // len(steps), steps % counts)
    return order[firsts + within], steps < counts


def anatomy_on(curve: Curve, block: Block) -> Anatomy:
    pairs = zip(curve.function.inputs, curve.inputs(block), strict=True)
    return anatomy_of(curve.function, frozenset(name for name, one in pairs if np.ndim(one)))


class _Scored(NamedTuple):
    theta: Array
    rss: Array
    residuals: Array
    basis: Array


class _Steady(NamedTuple):
    """Linear parameters whose columns are the same for all candidates, and are factorised once."""

    places: list[int]
    basis: Array
    inverse: Array

    @staticmethod
    def among(panel: Panel, bounds: Array, linear: list[int]) -> _Steady | None:
        function = panel.anatomy.function
        plain = (at for at in linear if not function.entangled[function.parameters[at]])
        places = [place for place in plain if not np.isfinite(bounds[place]).any()]
        if len(panel.y) > 1 or len(places) < _STEADY:
            return None
        slopes = function.slopes(tuple(places), with_value=False)([*bounds[:, 0], *panel.inputs])
        columns = np.vstack([slope * panel.roots for slope in slopes]).T
        if not np.isfinite(columns).all():
            return None
        sizes = norms(columns, axis=0) + 1e-300
        left, singular, right = np.linalg.svd(columns / sizes, full_matrices=False)
        kept = singular > 1e-11 * singular[0]
        return _Steady(places, left[:, kept], (right[kept] / sizes).T / singular[kept])

    def remove(self, values: Array) -> Array:
        """Take out of some rows of values what these columns explain, and return the shares."""
        shares = values.reshape(-1, values.shape[-1]) @ self.basis
        values -= (shares @ self.basis.T).reshape(values.shape)
        return np.asarray(shares.reshape(*values.shape[:-1], -1))


class Swarm:
    """Variable projection on a panel. `theta` has a column for each candidate.

    `bounds` has a row (lowest, highest) for each parameter. Those `held` keep their values.
    """

    def __init__(self, panel: Panel, bounds: Array, held: Collection[int] = ()) -> None:
        self.panel, self.bounds, self.held = panel, bounds, held
        function = panel.anatomy.function
        free = [place for place in range(len(bounds)) if place not in held]
        self.linear = [place for place in free if function.parameters[place] in function.linear]
        self.nonlinear = [place for place in free if place not in self.linear]
        self._steady = _Steady.among(panel, bounds, self.linear)
        self._solved = [
            at for at in self.linear if not (self._steady and at in self._steady.places)
        ]
        self._basis = function.slopes(tuple(self._solved), with_value=True)
        self._slopes = function.slopes(tuple(self.nonlinear), with_value=False)
        numbers = _BATCH_NUMBERS * min(1, 40 / max(len(self._solved) + len(self.nonlinear), 1))
        self._batch = max(int(numbers) // panel.y.shape[1], 1)

    def score(self, theta: Array, cells: Array) -> tuple[Array, Array]:
        """The candidates with their best linear parameters, and their sums of squares."""
        parts = [
            self.project(theta[:, at : at + self._batch], cells[at : at + self._batch])[:2]
            for at in range(0, len(cells), self._batch)
        ]
        return np.hstack([part[0] for part in parts]), np.hstack([part[1] for part in parts])

    def project(self, theta: Array, cells: Array) -> _Scored:
        inputs, y, roots = self.panel.at(cells)
        arguments: list[Any] = list(theta[:, :, None])
        for place in self.linear:
            arguments[place] = np.float64(0)
        rest, *columns = self._basis([*arguments, *inputs])
        system = np.empty((len(columns) + 1, len(cells), y.shape[1]))
        for place, column in enumerate([*columns, y - rest]):
            np.multiply(column, roots, out=system[place])
        shares = self._steady.remove(system) if self._steady else None
        low, high = self.bounds[self._solved].T[:, :, None]
        bounded = np.isfinite(self.bounds[self._solved]).any()
        work = system.copy() if bounded else system
        solved, held = _gram_schmidt(work), np.zeros((len(columns), len(cells)))
        while bounded and (outside := (solved < low) | (solved > high)).any():
            edges = np.where(outside, np.clip(solved, low, high), 0.0)
            system[-1] -= np.einsum("kc,kcn->cn", edges, system[:-1])
            system[:-1][outside] = 0.0
            held = held + edges
            low, high = np.where(outside, -np.inf, low), np.where(outside, np.inf, high)
            work = system.copy()
            solved = _gram_schmidt(work)
        theta = theta.copy()
        theta[self._solved] = solved + held
        if self._steady and shares is not None:
            left = shares[-1] - np.einsum("kc,kcs->cs", solved + held, shares[:-1])
            theta[self._steady.places] = self._steady.inverse @ left.T
        rss = np.einsum("cn,cn->c", work[-1], work[-1])
        rss[~np.isfinite(rss + theta.sum(axis=0))] = np.inf
        return _Scored(theta, rss, work[-1], work[:-1].transpose(1, 0, 2))

    def descend(
        self, theta: Array, cells: Array, iterations: int, factors: bool = True
    ) -> tuple[Array, Array]:
        """Levenberg-Marquardt for each candidate. Moves by `factors` never change a sign."""
        parts = [
            self._descend(theta[:, part], cells[part], iterations, factors)
            for part in (slice(at, at + self._batch) for at in range(0, len(cells), self._batch))
        ]
        return np.hstack([part[0] for part in parts]), np.hstack([part[1] for part in parts])

    def _descend(
        self, theta: Array, cells: Array, iterations: int, factors: bool
    ) -> tuple[Array, Array]:
        theta, rss, residuals, basis = self.project(theta, cells)
        best, least, all_cells = theta.copy(), rss.copy(), cells
        low, high = self.bounds[self.nonlinear].T
        count, width = len(cells), len(low)
        active, damping, scale = np.arange(count), np.full(count, 1e-2), np.zeros((count, width))
        # Scales move best by factors and locations by steps, so a failure changes the manner.
        by_factors, going = active % 2 == 0, np.isfinite(rss)
        for _ in range(iterations if width else 0):
            if not going.all():
                if not going.any():
                    break
                theta, active, cells = theta[:, going], active[going], cells[going]
                rss, residuals, basis = rss[going], residuals[going], basis[going]
                damping, scale, by_factors = damping[going], scale[going], by_factors[going]
            here = theta[self.nonlinear].T
            jacobian = self._jacobian(theta, cells, basis)
            gradient = (jacobian @ residuals[:, :, None])[:, :, 0]
            free = ~(((here <= low) & (gradient < 0)) | ((here >= high) & (gradient > 0)))
            normal = jacobian @ jacobian.transpose(0, 2, 1)
            scale = np.maximum(0.7 * scale, np.sqrt(np.einsum("cii->ci", normal)))
            inverse = np.where(free & (scale > 1e-150) & (scale < 1e150), 1 / scale, 0.0)
            normal = _finite(normal * inverse[:, :, None] * inverse[:, None, :])
            np.einsum("cii->ci", normal)[:] += damping[:, None]
            step = np.linalg.solve(normal, _finite(gradient * inverse)[:, :, None])[:, :, 0]
            step *= inverse
            grown = here * np.exp(np.clip(step / here, -8, 8))
            moved = np.where((by_factors & factors)[:, None] & (here != 0), grown, here + step)
            trial = theta.copy()
            trial[self.nonlinear] = np.minimum(np.maximum(moved, low), high).T
            new = self.project(trial, cells)
            better = new.rss < rss
            theta[:, better], rss[better] = new.theta[:, better], new.rss[better]
            residuals[better], basis[better] = new.residuals[better], new.basis[better]
            best[:, active], least[active] = theta, rss
            promise = np.einsum("ci,ci->c", step, gradient)
            going = (promise > 1e-9 * rss) | (better & (damping > 1e-7))
            damping = np.where(better, np.maximum(damping / 8, 1e-13), damping * 5)
            by_factors ^= ~better
        # Near a 0/0 a descent can fit the mean's rounding errors, which must not count as a gain.
        inputs, _, roots = self.panel.at(all_cells)
        error = self.panel.anatomy.function.rounding([*best[:, :, None], *inputs])[0] * roots
        error = np.nansum(np.broadcast_to(error, (count, roots.shape[1])) ** 2, axis=1)
        return best, np.where(error > 1e-14 * least, (least**0.5 + 3 * error**0.5) ** 2, least)

    def _jacobian(self, theta: Array, cells: Array, basis: Array) -> Array:
        """The derivatives in the nonlinear parameters, less what the linear ones can absorb."""
        inputs, y, roots = self.panel.at(cells)
        jacobian = np.empty((len(cells), len(self.nonlinear), y.shape[1]))
        for place, slope in enumerate(self._slopes([*theta[:, :, None], *inputs])):
            np.multiply(slope, roots, out=jacobian[:, place])
        jacobian = _finite(jacobian)
        if self._steady:
            self._steady.remove(jacobian)
        if self._solved:
            shares = jacobian @ basis.transpose(0, 2, 1)
            jacobian -= shares @ basis
            # What is left of a column that they absorb whole is rounding, and leads nowhere.
            left = np.einsum("cin,cin->ci", jacobian, jacobian)
            jacobian[left < 1e-26 * np.einsum("cik,cik->ci", shares, shares)] = 0.0
        return jacobian


def _finite(values: Array) -> Array:
    values[~np.isfinite(values)] = 0.0
    return values


def _gram_schmidt(system: Array) -> Array:
    """Regress the last layer on the others, leaving an orthonormal basis and the residuals."""
    width, count = len(system) - 1, system.shape[1]
    sizes = np.einsum("kcn,kcn->kc", system[:-1], system[:-1])
    upper = np.zeros((width + 1, width + 1, count))
    for place in range(width):
        column = system[place]
        left = np.einsum("cn,cn->c", column, column) if place else sizes[0]
        inverse = np.where(left > 1e-22 * sizes[place] + 1e-290, left**-0.5, 0.0)
        column *= inverse[:, None]
        shares = np.einsum("kcn,cn->kc", system[place + 1 :], column)
        system[place + 1 :] -= shares[:, :, None] * column
        upper[place, place + 1 :] = shares * inverse
    return coefficients(upper)
