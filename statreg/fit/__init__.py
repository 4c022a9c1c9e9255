"""The base of every fit, and mixins that give it verbs in return for a hook or two."""
