"""Triangular factors of a matrix that is diagonal but for a border, as a wide factor's is.

The factor is dense, yet away from the diagonal its blocks have no more rank than the border has
columns. So it and its inverse cost the square of the levels to find, and not the cube.
"""

import numpy as np

from statreg.numerics.arrays import Array, invert_triangle, upper_factor

_PANEL = 64


class Bordered:
    """The triangle `r` of rows [border, diag(sizes)] over rows [within, 0].

    The diagonal's columns come after the first `start` of the border's. Its rows are absorbed a
    panel at a time from the last, each into the rows for those first columns, which are carried.
    """

    def __init__(self, start: int, sizes: Array, border: Array, within: Array) -> None:
        count, end = len(sizes), start + len(sizes)
        self.start, self.end = start, end
        missing = np.zeros((max(border.shape[1] - len(within), 0), border.shape[1]))
        within = _positive(upper_factor(np.vstack([within, missing])))
        self.r = r = np.zeros((count + len(within),) * 2)
        r[end:, end:] = within[start:, start:]
        r[:start, :start], r[:start, end:] = within[:start, :start], within[:start, start:]
        self._panels = []
        width = max(_PANEL, start)
        for low in reversed(range(start, end, width)):
            high = min(low + width, end)
            own, size = slice(low - start, high - start), start + high - low
            # The identity's columns record how the carried rows are mixed into the new ones.
            carried = r[:start, :start], np.zeros((start, high - low)), r[:start, end:]
            added = border[own, :start], np.diag(sizes[own]), border[own, start:]
            stack = np.vstack([np.hstack(carried), np.hstack(added)])
            mixing = np.eye(size, start if high < end else 0)
            factor = _positive(upper_factor(np.hstack([stack, mixing])))
            mixing, later = factor[:, stack.shape[1] :], r[: mixing.shape[1], high:end]
            for rows, part in ((slice(low, high), slice(start, None)), (slice(start),) * 2):
                r[rows, high:end] = mixing[part] @ later
                r[rows, low:high] = factor[part, start:size]
                r[rows, end:] = factor[part, size : stack.shape[1]]
            r[:start, :start] = factor[:start, :start]
            self._panels.append((low, high, factor[:start, start:size], mixing))

    def inverse(self) -> Array:
        """The inverse of `r`, by a back substitution that retraces the panels."""
        r, start, end = self.r, self.start, self.end
        inverse = np.zeros(r.shape)
        state = np.zeros((start, len(r)))  # The carried rows times the inverse so far.
        inverse[end:, end:] = last = invert_triangle(r[end:, end:])
        pulled = r[:end, end:] @ last
        for low, high, carried, mixing in self._panels:
            own, later = invert_triangle(r[low:high, low:high]), state[: mixing.shape[1], high:]
            inverse[low:high, low:high] = own
            inverse[low:high, high:] = -own @ mixing[start:] @ later
            inverse[low:high, end:] -= own @ pulled[low:high]
            state[:, high:] = mixing[:start] @ later
            state[:, low:] += carried @ inverse[low:high, low:]
        state[:, end:] += pulled[:start]
        inverse[:start, :start] = first = invert_triangle(r[:start, :start])
        inverse[:start, start:] = -first @ state[:, start:]
        return inverse


def _positive(upper: Array) -> Array:
    """The same triangle with no negative number on its diagonal."""
    upper *= np.where(upper.diagonal() < 0, -1.0, 1.0)[:, None]
    return upper
