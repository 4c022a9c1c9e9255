"""The families and links that `glm` knows by name."""

import math
import numbers
from typing import Any

from statreg.errors import StatregError, check_choice
from statreg.families.base import Family
from statreg.families.continuous import Gamma, Gaussian, InverseGaussian
from statreg.families.counts import Binomial, NegativeBinomial, Poisson, QuasiBinomial, QuasiPoisson
from statreg.families.links import LINKS, Link
from statreg.families.proportions import Beta, Simplex
from statreg.families.tweedie import Tweedie

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        Gaussian(), Binomial(), Poisson(), Gamma(), InverseGaussian(), QuasiBinomial(),
        QuasiPoisson(), NegativeBinomial(), Tweedie(1.5), Beta(), Simplex(),
    )
}  # fmt: skip
_FAMILY_NAMES, _LINK_NAMES = tuple(FAMILIES), tuple(LINKS)


def read_family(family: Any, power: Any = None, theta: Any = None) -> Family:
    """The family that the options of `glm` ask for."""
    if not isinstance(family, Family):
        _refuse_class("family", family)
        check_choice("family", family, _FAMILY_NAMES)
        family = FAMILIES[family]
    for name, value, owner in (("power", power, "tweedie"), ("theta", theta, "negative_binomial")):
        if value is not None and family.name != owner:
            raise StatregError(f"{name}= goes with family={owner!r}, not {family.name!r}.")
    if power is not None:
        if not isinstance(power, numbers.Real) or not 1 <= float(power) < math.inf:
            raise StatregError(f"power= must be a number of at least 1, not {power!r:.60}.")
        return Tweedie(float(power))
    if theta is not None:
        if not isinstance(theta, numbers.Real) or not float(theta) > 0:
            raise StatregError(f"theta= must be a positive number, not {theta!r:.60}.")
        return NegativeBinomial(float(theta))
    found: Family = family
    return found


def read_link(link: Any) -> Link:
    """The link of a name, or the user's own."""
    if isinstance(link, Link):
        return link
    _refuse_class("link", link)
    check_choice("link", link, _LINK_NAMES)
    return LINKS[link]


def _refuse_class(option: str, given: Any) -> None:
    if isinstance(given, type):
        raise StatregError(
            f"{option}= takes a name or an instance of sr.{option.title()}, not a class: "
            f"write {given.__name__}()."
        )
