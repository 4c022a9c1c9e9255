"""The sparse factorisation against dense linear algebra, on each shape of graph it plans for."""

import numpy as np
import pytest
from support import close

from statreg.numerics.elimination import Elimination
from statreg.numerics.sparsity import Pattern


def groupings(shape, random):
    first = random.integers(500, size=1500)
    if shape == "nested":
        return [first, first // 5, first // 50]
    if shape == "crossed":
        return [first, random.integers(150, size=1500), random.integers(4, size=1500)]
    if shape == "crossed within blocks":
        return [first, first // 10 * 4 + random.integers(4, size=1500)]
    if shape == "chain":
        return [first, first + random.integers(2, size=1500)]
    return [first % 20, first % 7]


@pytest.mark.parametrize("shape", ["nested", "crossed", "crossed within blocks", "chain", "small"])
def test_every_result_equals_the_dense_one(shape):
    random = np.random.default_rng(0)
    parts = [np.eye(codes.max() + 1)[codes] for codes in groupings(shape, random)]
    family = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    size = len(family)
    scales = np.where(random.random(size) < 0.2, 1e-20, random.uniform(0.2, 3, size))
    z = np.hstack(parts) * scales
    b = z.T @ z
    pattern = Pattern(family, *np.triu(b, 1).nonzero())
    assert bool(pattern.rounds) == (shape != "small")
    entries = pattern.zeros()
    entries[pattern.places(*b.nonzero())] = b[b.nonzero()]
    factor = Elimination(pattern, entries)

    inverse, right = np.linalg.inv(np.eye(size) + b), random.normal(size=(size, 3))
    complement = inverse @ b / scales / scales[:, None]
    close(factor.log_determinant, -np.linalg.slogdet(inverse)[1])
    close(factor.solve(right), inverse @ right)
    close(factor.selected[1] / scales**2, complement.diagonal())
    close(factor.complement(right / scales[:, None]) / scales[:, None], complement @ right)
    rows, columns = random.integers(size, size=(2, 2000))
    close(factor.inverse_at(rows, columns), inverse[rows, columns])


def test_a_heavy_crossing_leaves_only_the_smaller_factor_in_the_core():
    random = np.random.default_rng(0)
    cells = np.unique(random.integers(3000 * 1500, size=450_000))
    pattern = Pattern(np.repeat([0, 1], [3000, 1500]), cells // 1500, 3000 + cells % 1500)
    assert pattern.core <= 1500
