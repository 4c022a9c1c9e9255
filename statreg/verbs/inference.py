"""Verbs for marginal means, tests and resampling."""

from statreg.analysis.autocorrelation import durbin_watson
from statreg.analysis.bootstrap import bootstrap
from statreg.analysis.collinearity import vif
from statreg.analysis.cross_validation import cross_validate
from statreg.analysis.hypotheses import delta_method, linear_hypothesis
from statreg.analysis.means import emmeans
from statreg.analysis.power_transform import boxcox
from statreg.analysis.residual_tests import breusch_pagan, lack_of_fit, outlier_test, shapiro

__all__ = [
    "bootstrap",
    "boxcox",
    "breusch_pagan",
    "cross_validate",
    "delta_method",
    "durbin_watson",
    "emmeans",
    "lack_of_fit",
    "linear_hypothesis",
    "outlier_test",
    "shapiro",
    "vif",
]
