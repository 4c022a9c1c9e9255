"""The verbs for marginal means, tests and resampling, as methods."""

from statreg.analysis.bootstrap import bootstrap
from statreg.analysis.collinearity import vif
from statreg.analysis.cross_validation import cross_validate
from statreg.analysis.hypotheses import delta_method, linear_hypothesis
from statreg.analysis.means import emmeans
from statreg.analysis.power_transform import boxcox
from statreg.analysis.residual_tests import (
    breusch_pagan,
    durbin_watson,
    lack_of_fit,
    outlier_test,
    shapiro,
)


class InferenceMethods:
    """Binds each verb as a method of every fit."""

    bootstrap = bootstrap
    boxcox = boxcox
    breusch_pagan = breusch_pagan
    cross_validate = cross_validate
    delta_method = delta_method
    durbin_watson = durbin_watson
    emmeans = emmeans
    lack_of_fit = lack_of_fit
    linear_hypothesis = linear_hypothesis
    outlier_test = outlier_test
    shapiro = shapiro
    vif = vif
