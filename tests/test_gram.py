"""Both ways of forming cross-products are exact on whole numbers."""

import numpy as np
import pytest

from statreg.numerics.gram import gram_matrix


@pytest.mark.parametrize("in_runs", [False, True])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "shape", [(3, 2048), (4, 2500), (21, 8181), (40, 3000), (41, 3000), (5, 9)]
)
def test_against_integer_arithmetic(shape, order, in_runs, monkeypatch):
    monkeypatch.setattr("statreg.numerics.gram.small_products_are_quick", lambda: in_runs)
    rows = np.random.default_rng(0).integers(-999, 999, shape)
    assert np.array_equal(gram_matrix(rows.astype(float, order=order)), rows @ rows.T)
