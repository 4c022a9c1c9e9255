"""Nonlinear least squares, and the verbs that go with curves."""

from statreg.analysis.features import curve_features
from statreg.analysis.inverse import inverse_predict
from statreg.models.nls.model import nls

__all__ = ["curve_features", "inverse_predict", "nls"]
