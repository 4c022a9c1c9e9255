"""Starting values: try many candidates at once, with the linear parameters solved for."""

from collections.abc import Mapping

import numpy as np

from statreg.frame.curve import Curve
from statreg.frame.rows import Rows
from statreg.numerics.arrays import Array

_CANDIDATES = 600
_ROWS = 200


def starts(curve: Curve, rows: Rows, given: Mapping[str, float], count: int = 8) -> list[Array]:
    """The most promising values of the parameters, best first, with all groups pooled."""
    function, block = curve.function, rows.sample(_ROWS).block()
    inputs = curve.inputs(block)
    sizes = np.abs(np.concatenate([np.ravel(one) for one in [*inputs, block.y]]))
    sizes = sizes[(sizes > 0) & np.isfinite(sizes)]
    random = np.random.default_rng(0)
    shape = (len(function.parameters), _CANDIDATES)
    trials = random.choice(np.append(sizes, 1.0), shape) ** random.choice([-1.0, 0.0, 1.0], shape)
    trials *= random.choice([1, 1, -1], shape) * np.exp(random.normal(size=shape))
    linear = [function.parameters.index(name) for name in function.linear if name not in given]
    trials[linear] = 0.0
    for name, value in given.items():
        trials[function.parameters.index(name)] = value
    value, *slopes = function.value_and_gradient([*trials[:, :, None], *inputs])
    roots = np.ones(block.n) if block.weights is None else np.sqrt(block.weights)
    residuals = np.broadcast_to((block.y - value) * roots, (_CANDIDATES, block.n))
    if linear:
        basis = np.stack([np.broadcast_to(slopes[at] * roots, residuals.shape) for at in linear], 2)
        basis = np.nan_to_num(basis, posinf=0, neginf=0)
        solved = np.linalg.pinv(basis) @ residuals[:, :, None]
        trials[linear] = solved[:, :, 0].T
        residuals = residuals - (basis @ solved)[:, :, 0]
    best = np.argsort(np.einsum("ij,ij->i", residuals, residuals))[:count]
    return [np.repeat(trials[:, place], curve.sizes) for place in best]
