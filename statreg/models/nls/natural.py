"""Choosing among optima that give the same curve: positive scales, small phases, a usual order."""

import itertools
from collections.abc import Iterator

import numpy as np

from statreg.models.nls.swarm import Swarm
from statreg.numerics.arrays import Array

_MOST_SWAPS = 12
_MOST_PARAMETERS = 60


def most_natural(swarm: Swarm, theta: Array, near: Array, blur: float) -> Array:
    """The most natural of equivalent candidates and of their mirror images.

    `near` holds the starting values given, or NaN. Sums of squares within `blur` count as equal.
    """
    best = theta[:, [np.argmin(_oddness(swarm, theta, near))]]
    rss = swarm.score(best, np.zeros(1, dtype=int))[1][0]
    low, high = swarm.bounds.T[:, :, None]
    for _ in range(2 * len(swarm.nonlinear) if len(swarm.nonlinear) <= _MOST_PARAMETERS else 0):
        images = np.column_stack([best[:, 0], *_images(swarm, best[:, 0])])
        images = np.clip(images, low, high)
        images, scores = swarm.score(images, np.zeros(images.shape[1], dtype=int))
        images = images[:, np.abs(scores - rss) <= 1e-8 * rss + blur]
        choice = int(np.argmin(_oddness(swarm, images, near))) if images.size else 0
        if choice == 0:
            break
        best = images[:, [choice]]
    return best[:, 0]


def _images(swarm: Swarm, theta: Array) -> Iterator[Array]:
    """What a symmetry might turn the parameters into."""
    anatomy, few = swarm.panel.anatomy, swarm.nonlinear[:_MOST_SWAPS]
    parts = dict.fromkeys([*anatomy.components[: 3 * _MOST_SWAPS], *((place,) for place in few)])
    for part in [*parts, *itertools.combinations(few, 2)]:
        image = theta.copy()
        image[list(part)] *= -1
        yield image
    for one, other in itertools.combinations(list(parts)[: 3 * _MOST_SWAPS], 2):
        if len(one) == len(other) and not set(one) & set(other):
            image = theta.copy()
            image[[*one, *other]] = theta[[*other, *one]]
            yield image
            # As in a one-compartment model, where a volume makes up for two rates changing places.
            for place in set(few) - {*one, *other} if len(one) == 1 and len(few) <= 8 else ():
                ratio = theta[one[0]] / theta[other[0]]
                for factor in (ratio, 1 / ratio):
                    yield np.where(np.arange(len(theta)) == place, image * factor, image)
    for place, turn in _turns(swarm, theta[:, None]):
        for shift in (-0.5, 0.0, 0.5):
            image = theta.copy()
            image[place] -= (np.round(theta[place] / turn[0]) + shift) * turn[0]
            yield image


def _turns(swarm: Swarm, theta: Array) -> Iterator[tuple[int, Array]]:
    """The place of each phase, and the change in it that makes a whole turn."""
    anatomy, cells = swarm.panel.anatomy, np.zeros(theta.shape[1], dtype=int)
    slopes = swarm.panel.evaluate(anatomy.phases.values(), theta, cells)
    for name, slope in zip(anatomy.phases, slopes, strict=True):
        yield anatomy.function.parameters.index(name), 2 * np.pi / np.abs(slope[:, 0])


def _oddness(swarm: Swarm, theta: Array, near: Array) -> Array:
    """A penalty for each candidate. Each kind of fault outweighs those after it."""
    panel, cells = swarm.panel, np.zeros(theta.shape[1], dtype=int)
    anatomy, names = panel.anatomy, panel.anatomy.function.parameters
    given = np.isfinite(near) & (near != 0)
    ratios = theta[given] / near[given, None]
    distances = np.log(np.abs(ratios) + 1e-30) ** 2 + 10 * (ratios < 0)
    penalty = 1e4 * distances.sum(axis=0).round(2)
    for angle in panel.evaluate(anatomy.angles, theta, cells):
        penalty += 100 * np.log(np.ptp(angle, axis=1) + 1e-30).round(2)  # An alias is faster.
    for place, name in enumerate(names):
        if name not in anatomy.phases:
            penalty += (theta[place] < 0) * (1.0 if place in swarm.linear else 4.0)
    for difference in panel.evaluate(anatomy.differences, theta, cells):
        penalty += 0.5 * (difference[:, 0] < 0)
    for place, turn in _turns(swarm, theta):
        penalty += 0.4 * np.abs(theta[place] / turn).round(3)
    for one, other in itertools.combinations(swarm.nonlinear[:_MOST_SWAPS], 2):
        located = [names[place] in anatomy.locations for place in (one, other)]
        if all(located):
            penalty += 1e-2 * (theta[one] > theta[other])
        elif not any(located):
            penalty += 1e-4 * (theta[one] < theta[other])
    return np.asarray(np.nan_to_num(penalty, nan=np.inf))
