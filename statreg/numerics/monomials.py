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
def _steps(variables: int, degree: int) -> tuple[tuple[int, int], ...]:
    powers = powers_up_to(variables, degree)
    return tuple((powers.index(factors[:-1]), factors[-1]) for factors in powers[1:])


def monomials(x: Array, degree: int) -> Array:
    """The monomials up to a degree, along the first axis, of the variables along that of `x`."""
    steps = _steps(len(x), degree)
    found = np.empty((len(steps) + 1, *x.shape[1:]))
    found[0] = 1.0
    for place, (earlier, variable) in enumerate(steps, 1):
        np.multiply(found[earlier], x[variable], out=found[place])
    return found


@functools.cache
def product_places(variables: int, degree: int) -> Array:
    """Where the product of each two monomials stands among those of twice the degree."""
    single, double = powers_up_to(variables, degree), powers_up_to(variables, 2 * degree)
    return np.array([[double.index(tuple(sorted(a + b))) for a in single] for b in single])
