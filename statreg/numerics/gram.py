"""A A' for a few long rows, by the BLAS call that is quickest on this processor."""

import functools
import os

import numpy as np

from statreg.numerics.arrays import Array

_RUN = 512
_MOST_ROWS = 40


@functools.cache
def small_products_are_quick() -> bool:
    """With AVX-512, OpenBLAS multiplies small matrices twice as fast as it forms A A' itself."""
    config = np.show_config(mode="dicts")
    return (
        "openblas" in config.get("Build Dependencies", {}).get("blas", {}).get("name", "")
        and bool({"AVX512_SKX", "X86_V4"} & set(config.get("SIMD Extensions", {}).get("found", ())))
        and "OPENBLAS_CORETYPE" not in os.environ
    )


def gram_matrix(rows: Array) -> Array:
    """The rows' products with each other."""
    count, length = rows.shape
    runs = length // _RUN
    if runs < 4 or not 2 < count <= _MOST_ROWS or not small_products_are_quick():
        return np.asarray(rows.dot(rows.T))
    pieces = rows[:, : runs * _RUN].reshape(count, runs, _RUN).transpose(1, 0, 2)
    rest, half = rows[:, runs * _RUN :], (count + 1) // 2
    gram = np.empty((count, count))
    gram[:half] = (pieces[:, :half] @ pieces.transpose(0, 2, 1)).sum(axis=0)
    # One column more than is needed, or numpy would see a symmetric product and make the slow call.
    lower = pieces[:, half:] @ pieces[:, half - 1 :].transpose(0, 2, 1)
    gram[half:, half - 1 :] = lower.sum(axis=0)
    gram[half:, :half] = gram[:half, half:].T
    return np.asarray(gram + rest @ rest.T)
