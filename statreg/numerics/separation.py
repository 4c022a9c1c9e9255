"""Whether classes overlap, so that a logistic likelihood has a finite maximum."""

from typing import NamedTuple

import numpy as np
lazy from scipy import optimize, sparse

from statreg.errors import FitError
from statreg.numerics.arrays import EPSILON, Array, scattered, upper_factor
from statreg.numerics.curvature import Information, exceeds
from statreg.numerics.least_squares import solve

# Margins are those of rows of unit length, along directions within the unit cube.
_TIED = 1e-9
_STRICT = 1e-8
_MOST_CONDITION = 1e3


class Separation(NamedTuple):
    """A direction (columns by classes, the first class zero) that never hurts the likelihood.

    `strict[i, k]` says that it drives the probability of class k to zero in row i. No direction
    does so for more pairs.
    """

    direction: Array
    strict: Array

    @property
    def complete(self) -> bool:
        return bool((self.strict.sum(axis=1) == self.strict.shape[1] - 1).all())


def proves_overlap(information: Information, decrement: float, least_weight: float = 1.0) -> bool:
    """Whether a nearly converged logit fit shows that the classes overlap.

    The information is on columns made orthonormal under the weights. If the Newton step moves
    no linear predictor by as much as 1/2, the linearised probabilities stay positive and solve
    the score equations exactly, which rules out any separating direction (Stiemke's lemma).
    """
    return exceeds(information, max(1e-10, 1e3 * decrement / least_weight))


def find_separation(
    x: Array, classes: Array, count: int, directed: bool = True
) -> Separation | None:
    """Decide by linear programming; None if the classes overlap.

    `x` may be badly scaled or collinear, and is best given as the formula has it: exact zeros and
    ties then stay exact, and the programme sparse. Unless `directed`, the direction is the
    first one found and may not serve every strict pair, which is far quicker with many classes.
    """
    programme = _Programme(x, classes, count)
    rivals = classes[:, None] != np.arange(count)
    pending, total = rivals.copy(), np.zeros((programme.width, count))
    # Each round gains a dimension of the cone of separating directions, so there are few.
    while programme.width and pending.any():
        # Enough of the earlier directions repairs any harm to the pairs already gained.
        direction, margins = programme.widen(pending, rivals if directed else pending)
        gained = pending & (margins > programme.least_gain())
        if not gained.any():
            break
        pending &= ~gained
        if directed or not total.any():
            total += direction
    strict = rivals & ~pending
    return Separation(programme.basis @ total, strict) if strict.any() else None


def pinned_columns(x: Array, classes: Array, strict: Array) -> Array:
    """Which columns keep finite coefficients in every class: the tied pairs determine them."""
    width, count = x.shape[1], strict.shape[1]
    x, shift = _standardised(x)
    factor = np.zeros((1, width * (count - 1) + 1))
    for own in range(count):
        for rival in range(count):
            tied = (classes == own) & ~strict[:, rival]
            if rival != own and tied.any():
                signs = (np.arange(1, count) == own) * 1.0 - (np.arange(1, count) == rival)
                added = np.pad(np.kron(signs, upper_factor(x[tied])), ((0, 0), (0, 1)))
                factor = np.vstack([factor, added])
        factor = upper_factor(factor)
    free = solve(factor).null_space.reshape(count - 1, width, -1)
    moved = np.abs(shift @ free) > 1e-9 * (np.abs(shift) @ np.abs(free))
    pinned: Array = ~moved.any(axis=(0, 2))
    return pinned


def _standardised(x: Array) -> tuple[Array, Array]:
    """The columns about their medians, at a typical size of 1, and the matrix that does that."""
    ordered = np.sort(x[scattered(len(x), 501)], axis=0)
    middle, shift = ordered[(len(ordered) - 1) // 2].copy(), np.eye(x.shape[1])
    if x.size and (x[:, 0] == 1).all():
        middle[0] = 0.0
    else:
        middle[:] = 0.0
    shift[:1] -= middle
    x = x - middle
    sizes = np.ones(x.shape[1])
    for place, spread in enumerate(np.abs(ordered - middle).T):
        spread = spread[spread > 0] if spread.any() else np.abs(x[:, place]).max(keepdims=True)
        sizes[place] = np.sort(spread)[(len(spread) - 1) // 2] or 1.0
    scales = np.ldexp(1.0, -np.frexp(sizes)[1] + 1)  # Powers of two, which cost no rounding.
    x *= scales
    return x, shift * scales


def _lengths(x: Array) -> Array:
    lengths = np.sqrt(np.einsum("ij,ij->i", x, x))[:, None]
    return np.asarray(np.where(lengths > 0, lengths, 1.0))


def _conditioned(x: Array) -> tuple[Array, Array, Array]:
    """Rows of unit length that spread in every direction; their basis; and their rounding.

    Scaling a row changes no sign, and keeps an outlier from flattening the other rows.
    """
    plain, shift = _standardised(x)
    x, mixing = plain / _lengths(plain), np.eye(len(shift))
    for _ in range(6):
        step = _straightening(x)
        if step is None:
            break
        mixing = mixing @ step
        x = plain @ mixing
        x /= _lengths(x)
    if (np.count_nonzero(mixing, axis=0) == 1).all():
        return x, shift @ mixing, np.zeros((len(x), 1))
    rounding = 4 * EPSILON * np.abs(plain) @ np.abs(mixing).sum(axis=1, keepdims=True)
    return x, shift @ mixing, rounding / _lengths(plain @ mixing)


def _straightening(x: Array) -> Array | None:
    """The mildest change of columns that improves them, or None if they will do."""
    if not x.size:
        return None
    reach = np.maximum(x.max(axis=0), -x.min(axis=0))
    if 0 < reach.min() < 1e-2:
        return np.diag(1 / reach)
    sizes = _lengths(x.T)
    spectrum = np.linalg.eigvalsh(x.T @ x / sizes / sizes.T)
    if spectrum[0] * _MOST_CONDITION**2 > spectrum[-1]:
        return None
    solution = solve(upper_factor(np.pad(x, ((0, 0), (0, 1)))))
    return solution.root if solution.rank == len(reach) else np.eye(len(reach))[:, solution.kept]


class _Programme:
    """The constraints that each row's own class scores no less than any rival.

    They enter only when violated, so the programme stays small however many rows there are.
    """

    def __init__(self, x: Array, classes: Array, count: int) -> None:
        x, self.basis, self.noise = _conditioned(x)
        self.x, self.classes, self.count, self.width = x, classes, count, x.shape[1]
        self.active = np.zeros((len(x), count), dtype=bool)
        # Equal rows get equal keys, so that a thousand copies of one do not crowd out the rest.
        self.keys = x @ np.sin(np.arange(1.0, self.width + 1) ** 2) + np.pi * classes

    def widen(self, pending: Array, guarded: Array) -> tuple[Array, Array]:
        """The direction that most helps `pending` pairs and hurts no `guarded` one; its margins."""
        self.active &= guarded
        pulls, own = -1.0 * pending, (np.arange(len(self.x)), self.classes)
        pulls[own] = pending.sum(axis=1)
        gain = (pulls.T @ self.x)[1:].ravel()
        while True:
            direction = self._solve(gain / max(np.abs(gain).max(), 1.0))
            scores = self.x @ direction
            margins = scores[own][:, None] - scores
            # An active constraint holds to the solver's accuracy, and never enters twice.
            violated = np.flatnonzero((margins < -_TIED - self.noise) & guarded & ~self.active)
            if not len(violated):
                return direction, margins
            most = 50 + 2 * len(gain)
            depths = margins.ravel()[violated]
            worst = np.argpartition(depths, min(most, len(depths) - 1))[:most]
            chosen = violated[np.union1d(worst, scattered(len(violated), most))]
            row, rival = np.divmod(chosen, self.count)
            distinct = np.unique(self.keys[row] + np.e * rival, return_index=True)[1]
            self.active[row[distinct], rival[distinct]] = True

    def least_gain(self) -> Array:
        """The margins that rounding cannot explain, be it a row's own or that of a constraint."""
        slack = self.noise[self.active.any(axis=1)].max(initial=0.0)
        return np.asarray(np.maximum(100 * self.noise, max(_STRICT, 100 * slack)))

    def _solve(self, gain: Array) -> Array:
        row, rival = self.active.nonzero()
        entries = sparse.coo_array(self.x[row])
        pair, column = entries.row, entries.col
        blocks = np.concatenate([rival[pair], self.classes[row][pair]])
        losses = sparse.csc_array(
            (
                np.concatenate([entries.data, -entries.data]),
                (np.tile(pair, 2), blocks * self.width + np.tile(column, 2)),
            ),
            shape=(len(row), self.count * self.width),
        )[:, self.width :]
        for method, accuracy in (("highs-ds", 1e-10), ("highs-ipm", 1e-10), ("highs-ds", _TIED)):
            result = optimize.linprog(
                -gain,
                A_ub=losses,
                b_ub=self.noise[row, 0],
                bounds=(-1, 1),
                method=method,
                options={
                    "primal_feasibility_tolerance": accuracy,
                    "dual_feasibility_tolerance": 10 * accuracy,
                    "presolve": False,
                    "maxiter": 1000 + 50 * (len(row) + len(gain)),
                },
            )
            if result.success and (losses @ result.x <= _STRICT + self.noise[row, 0]).all():
                return np.vstack([np.zeros(self.width), result.x.reshape(-1, self.width)]).T
        raise FitError(
            "Whether the classes are separated could not be decided: the columns are too nearly "
            "collinear. Use fewer terms, or method='hidden'."
        )
