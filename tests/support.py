"""Helpers for the tests: R's recorded results, and least squares in exact arithmetic."""

import functools
import json
from fractions import Fraction
from pathlib import Path

import numpy as np

REFERENCE = Path(__file__).parent / "reference"


@functools.cache
def reference(name):
    """What `reference/NAME.R` recorded."""
    return json.loads((REFERENCE / f"{name}.json").read_text(encoding="utf-8"))


def close(got, expected, tolerance=1e-9):
    """Assert agreement, relative to each value or to a hundredth of the largest."""
    got, expected = (np.asarray(one, dtype=float).ravel() for one in (got, expected))
    assert got.shape == expected.shape
    floor = 0.01 * np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance * floor)


def exact_least_squares(x, y):
    """The coefficients and the residual sum of squares, by elimination on fractions."""
    both = np.vectorize(Fraction, otypes=[object])(np.column_stack([x, y]).astype(float))
    sums = both.T @ both
    for pivot in range(len(sums) - 1):
        sums[pivot] /= sums[pivot, pivot]
        for row in set(range(len(sums))) - {pivot}:
            sums[row] -= sums[row, pivot] * sums[pivot]
    return sums[:-1, -1].astype(float), float(sums[-1, -1])


def best_jump(x, y):
    """The middle of the gap in sorted x that parts y best, by trying every gap."""
    counts, sums = np.arange(1, len(x)), np.cumsum(y - y.mean())[:-1]
    split = np.argmax(sums**2 / (counts * (len(x) - counts)))
    return x[split : split + 2].mean()
