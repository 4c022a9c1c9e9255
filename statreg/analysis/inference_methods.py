"""The verbs for marginal means, tests and resampling, as methods."""


class InferenceMethods:
    """Binds each verb as a method of every fit."""
