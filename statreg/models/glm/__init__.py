"""Generalised linear models, and their kin with a second parameter."""

from statreg.families.base import Family
from statreg.families.links import Link
from statreg.models.glm.model import glm

__all__ = ["Family", "Link", "glm"]
