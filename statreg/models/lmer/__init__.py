"""Linear mixed models."""

from statreg.models.lmer.fit import lmer
from statreg.models.lmer.verbs import fixef, icc, is_singular, ranef, ranova, varcorr

__all__ = ["fixef", "icc", "is_singular", "lmer", "ranef", "ranova", "varcorr"]
