"""Narrowing many brackets at once, for functions that cost little more for many points than one."""

from collections.abc import Callable

import numpy as np

from statreg.numerics.arrays import Array


def narrow(holds: Callable[[Array], Array], inside: Array, outside: Array) -> Array:
    """Where a condition that holds at `inside` first fails on the way to `outside`.

    `holds` is given a row of points for each bracket.
    """
    if not len(inside):
        return inside
    parts, each = max(256 // len(inside), 2), np.arange(len(inside))
    shares = np.arange(parts + 1) / parts
    for _ in range(int(np.ceil(52 / np.log2(parts)))):
        points = inside[:, None] + (outside - inside)[:, None] * shares
        failed = np.column_stack([~holds(points[:, 1:-1]), np.ones(len(each), dtype=bool)])
        first = failed.argmax(axis=1)
        inside, outside = points[each, first], points[each, first + 1]
    return np.asarray(inside / 2 + outside / 2)


def sign_changes(values: Array, noise: Array | float = 0.0) -> tuple[Array, Array]:
    """The places before and after each change of sign. Values within `noise` have no sign."""
    signed = np.flatnonzero(np.abs(values) > noise)
    changes = np.flatnonzero(np.diff(np.sign(values[signed])))
    return signed[changes], signed[changes + 1]
