"""Monomials in several variables."""

import functools
import itertools

import numpy as np

from statreg.numerics.arrays import Array

Powers = tuple[tuple[int, ...], ...]


@functools.cache
def powers_up_to(variables: int, degree: int) -> Powers:
    """Each monomial as the variables that it multiplies, by rising degree."""
    return tuple(
        factors
        for size in range(degree + 1)
        for factors in itertools.combinations_with_replacement(range(variables), size)
    )


@functools.cache
def _steps(variables: int, degree: int) -> tuple[tuple[slice, int, slice], ...]:
    """Each run of monomials is one variable times the last so many of the degree below."""
    powers, steps = powers_up_to(variables, degree), []
    for size, variable in itertools.product(range(degree), range(variables)):
        start, end = powers.index((variable,) * size), len(powers_up_to(variables, size))
        place = powers.index((variable,) * (size + 1))
        steps.append((slice(start, end), variable, slice(place, place + end - start)))
    return tuple(steps)


def monomials(x: Array, degree: int) -> Array:
    """The monomials up to a degree, along the first axis, of the variables along that of `x`."""
    found = np.empty((len(powers_up_to(len(x), degree)), *x.shape[1:]))
    found[0] = 1.0
    for earlier, variable, run in _steps(len(x), degree):
        np.multiply(found[earlier], x[variable], out=found[run])
    return found


@functools.cache
def product_places(variables: int, degree: int) -> Array:
    """Where the product of each two monomials stands among those of twice the degree."""
    single, double = powers_up_to(variables, degree), powers_up_to(variables, 2 * degree)
    return np.array([[double.index(tuple(sorted(a + b))) for a in single] for b in single])


def standard_axes(covariance: Array) -> Array:
    """The map under which centred points of this covariance suit monomials of high degree."""
    variances, axes = np.linalg.eigh(covariance)
    found: Array = (axes / (2 * np.sqrt(np.maximum(variances, 1e-12 * variances[-1] + 1e-300)))).T
    return found
