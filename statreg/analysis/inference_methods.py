"""The verbs for marginal means, tests and resampling, as methods."""

from statreg.analysis.hypotheses import delta_method, linear_hypothesis


class InferenceMethods:
    """Binds each verb as a method of every fit."""

    delta_method = delta_method
    linear_hypothesis = linear_hypothesis
