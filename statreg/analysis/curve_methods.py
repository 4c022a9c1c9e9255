"""The verbs that follow a fitted curve, as methods."""

from statreg.analysis.features import curve_features
from statreg.analysis.inverse import inverse_predict


class CurveMethods:
    """Binds each verb as a method of every fit."""

    curve_features = curve_features
    inverse_predict = inverse_predict
