"""The verbs on terms and nested models, as methods."""


class TermMethods:
    """Binds each verb as a method of every fit."""
