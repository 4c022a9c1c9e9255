"""Which of its candidate cells each group should take, where the groups share parameters.

A stack has, for each candidate and group, the cross-products of the shared columns and residuals.
"""

import numpy as np

from statreg.models.nls.breaks.layout import Layout
from statreg.numerics.arrays import Array, scattered
from statreg.numerics.stacks import coefficients, cost_of_bounds, solved

GAIN = 1e-12  # The least relative fall in a sum of squares that counts.
_MOST_COMBINATIONS = 2e5


def _least_of(layout: Layout, totals: Array) -> Array:
    """The sums of squares that are left once the shared parameters are solved for."""
    stack = solved(totals)
    found = stack[-1, -1] + cost_of_bounds(stack, *layout.bounds_of(layout.shared)[:, :, 0])
    return np.asarray(np.where(np.isnan(found), np.inf, found))


def totals_of(layout: Layout, stack: Array, choices: Array) -> Array:
    """The sum of squares for each row of choices, which has a candidate for each group."""
    return _least_of(layout, stack[:, :, choices, np.arange(layout.count)].sum(axis=-1))


def combinations(layout: Layout, stack: Array) -> Array:
    """Rows with a candidate for each group, among which is the best."""
    width, _, count, groups = stack.shape
    if layout.width == 1:
        return np.repeat(np.arange(count)[:, None], groups, axis=1)
    if width == 1:
        values = stack[0, 0] * np.append(1 - GAIN, np.ones(count - 1))[:, None]
        return np.asarray(values.argmin(axis=0)[None])
    if groups * np.log(count) < np.log(_MOST_COMBINATIONS):
        return np.indices([count] * groups).reshape(groups, -1).T
    choices = _alternated(layout, stack)
    choices = choices[np.argsort(totals_of(layout, stack, choices))[:3]]
    # Alternation misses a change that pays only once the shared parameters have followed it.
    for choice in choices:
        for _ in range(groups):
            chosen = stack[:, :, choice, np.arange(groups)]
            values = _least_of(layout, (chosen.sum(-1, keepdims=True) - chosen)[:, :, None] + stack)
            candidate, group = np.unravel_index(values.argmin(), values.shape)
            if not values[candidate, group] < values[choice[group], group] * (1 - GAIN):
                break
            choice[group] = candidate
    return choices


def _alternated(layout: Layout, stack: Array) -> Array:
    """Given the shared parameters each group has a best cell, and given the cells they are solved.

    That is repeated from the values that single cells would like them to have.
    """
    width, _, count, groups = stack.shape
    upper = np.triu_indices(width)
    table = np.minimum(stack[upper], 1e200).reshape(len(upper[0]), -1)
    table *= np.where(upper[0] == upper[1], 1.0, 2.0)[:, None]
    table[:-1, table[-1] == 1e200] = 0.0
    leaning = stack + 0.01 * stack[:, :, :1].mean(axis=-1, keepdims=True)
    leaning = leaning.reshape(width, width, -1)
    origins = scattered(count * groups, max(int(3e6 / (count * groups)), 8) if count > 4 else 1)
    totals = np.dstack([stack[:, :, 0].sum(axis=-1), leaning[:, :, origins[:1000]]])
    low, high = layout.bounds_of(layout.shared)[:, :, :1]
    found = np.zeros((1, groups), dtype=int)
    for _ in range(30):
        shared = np.clip(np.nan_to_num(coefficients(solved(totals))), low, high)
        point = np.vstack([-shared, np.ones(shared.shape[1])])
        values = (point[upper[0]] * point[upper[1]]).T @ table
        choices = values.reshape(-1, count, groups).argmin(axis=1)
        found, first = np.vstack([found, choices]), len(found)
        fresh = np.sort(np.unique(found, axis=0, return_index=True)[1])
        choices, found = found[fresh[fresh >= first]], found[fresh]
        if not len(choices):
            break
        totals = stack[:, :, choices, np.arange(groups)].sum(axis=-1)
    return found
