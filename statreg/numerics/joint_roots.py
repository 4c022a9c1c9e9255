"""Several roots of one covariance, narrowed to what a row of a design with indicators needs."""

import numpy as np

from statreg.numerics.arrays import Array
from statreg.numerics.matrix import Indicators, Matrix

_RUN = 64  # Rows of a root that stay in cache.


class JointRoots:
    """X L for each of several roots L, with each row's results turned alike into few columns.

    So the products among the results of one row are kept, but not those between rows. A row with
    an indicator reaches only the roots' dense rows and their rows for its own code.
    """

    def __init__(self, roots: list[Array], indicators: Indicators | None) -> None:
        self.roots = roots
        if indicators is None:
            return
        dense = [np.delete(root, indicators.columns, 0) for root in roots]
        basis = np.linalg.qr(np.vstack(dense).T)[0]
        shared, own = basis.shape[1], min(len(roots), len(basis))
        by_code = np.zeros((len(roots), indicators.width, shared + own))
        for start in range(0, indicators.width, _RUN):
            run = slice(start, start + _RUN)
            coded = np.array([root[indicators.columns][run] for root in roots])
            by_code[:, run, :shared] = along = coded @ basis
            rest = (coded - along @ basis.T).transpose(1, 2, 0)
            by_code[:, run, shared:] = np.asarray(np.linalg.qr(rest, "r")).transpose(2, 0, 1)
        self.roots = [
            indicators.join(np.pad(one @ basis, ((0, 0), (0, own))), coded)
            for one, coded in zip(dense, by_code, strict=True)
        ]

    def __call__(self, x: Matrix) -> Array:
        """Roots by columns by the rows of `x`."""
        return np.array([x.times(root).T for root in self.roots])
