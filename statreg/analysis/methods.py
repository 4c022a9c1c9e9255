"""The verbs of this layer that every fit has as methods."""

from statreg.analysis.autocorrelation import durbin_watson
from statreg.analysis.bootstrap import bootstrap
from statreg.analysis.collinearity import vif
from statreg.analysis.cross_validation import cross_validate
from statreg.analysis.features import curve_features
from statreg.analysis.hypotheses import delta_method, linear_hypothesis
from statreg.analysis.inverse import inverse_predict
from statreg.analysis.means import emmeans
from statreg.analysis.power_transform import boxcox
from statreg.analysis.residual_tests import breusch_pagan, lack_of_fit, outlier_test, shapiro
from statreg.analysis.term_methods import add1, anova, compare, drop1, step


class AnalysisMethods:
    """Binds each verb as a method of every fit."""

    add1 = add1
    anova = anova
    bootstrap = bootstrap
    boxcox = boxcox
    breusch_pagan = breusch_pagan
    compare = compare
    cross_validate = cross_validate
    curve_features = curve_features
    delta_method = delta_method
    drop1 = drop1
    durbin_watson = durbin_watson
    emmeans = emmeans
    inverse_predict = inverse_predict
    lack_of_fit = lack_of_fit
    linear_hypothesis = linear_hypothesis
    outlier_test = outlier_test
    shapiro = shapiro
    step = step
    vif = vif
