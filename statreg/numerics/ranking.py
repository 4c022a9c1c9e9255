"""Exact quartiles of values that come in blocks, without holding them all."""

from typing import NamedTuple

import numpy as np

from statreg.numerics.arrays import Array, quantiles

QUARTILES = (0.25, 0.5, 0.75)


class Sieve(NamedTuple):
    """What some values leave in a window around each quartile: counts below it, and those in it."""

    total: int
    least: float
    most: float
    below: Array
    inside: tuple[list[Array], ...]

    @staticmethod
    def of(values: Array, windows: Array) -> Sieve:
        below = np.array([np.count_nonzero(values < low) for low, _ in windows])
        inside = tuple([values[(low <= values) & (values <= high)]] for low, high in windows)
        least, most = values.min(initial=np.inf), values.max(initial=-np.inf)
        return Sieve(len(values), float(least), float(most), below, inside)

    def merge(self, other: Sieve) -> Sieve:
        return Sieve(
            self.total + other.total,
            min(self.least, other.least),
            max(self.most, other.most),
            self.below + other.below,
            tuple(left + right for left, right in zip(self.inside, other.inside, strict=True)),
        )

    def five_numbers(self) -> list[float] | None:
        """None if a window missed its quartile."""
        found = []
        for share, below, parts in zip(QUARTILES, self.below, self.inside, strict=True):
            inside = np.concatenate(parts)
            place = (self.total - 1) * share - below
            if not 0 <= place <= len(inside) - 1:
                return None
            found += quantiles(inside, [place / max(len(inside) - 1, 1)])
        return [self.least, *found, self.most]


def quartile_windows(sample: Array, widths: float) -> Array:
    """Ranges that reach `widths` standard errors to each side of a sample's quartiles."""
    reach = widths * 0.5 / np.sqrt(len(sample))
    ordered = np.concatenate([[-np.inf], np.sort(sample), [np.inf]])
    shares = np.clip(np.add.outer(QUARTILES, [-reach, reach]), 0, 1)
    windows: Array = ordered[np.round(shares * (len(ordered) - 1)).astype(int)]
    return windows
