"""Whether the data can tell a mixed model's variances apart."""

from collections.abc import Sequence

import numpy as np

from statreg.errors import FitError, listing, warn
from statreg.models.lmer.products import FixedPart, RandomPart

_CONFOUNDED = 1e-13


def _check_not_fixed(random: RandomPart, fixed: FixedPart) -> None:
    """Refuse a random effect whose column, for every level, lies in the span of the design."""
    layout = random.layout
    shares = layout.decompose(layout.level_sums(fixed.border.products[:, :-1]))[1] / layout.levels
    if shares.max() > 1 - 1e-9:
        term = random.terms[layout.term_of[shares.argmax()]]
        raise FitError(
            f"The fixed effects already give each level of {term.group.text} an effect that is "
            f"also in {term.bar.text}, so its variance cannot be estimated. Keep it as fixed or as "
            "random, not both."
        )


def check_distinct(random: RandomPart, fixed: FixedPart, n: int) -> Sequence[str]:
    """Refuse variances that the data cannot tell apart; return notes on a harmless redundancy.

    They can be told apart if the matrices that they multiply in the rows' covariance, the identity
    among them, are linearly independent. Redundancy within one grouping factor is only noted,
    because `(f || g)` for a factor f always has it, and the rest of the fit does not depend on it.
    """
    layout, terms = random.layout, random.terms
    _check_not_fixed(random, fixed)
    owners = layout.term_of[layout.rows]
    gram = np.zeros((len(owners) + 1,) * 2)
    gram[-1, -1] = n
    units = [
        layout.units[owners == place][:, span.columns, span.columns].reshape(-1, span.width**2)
        for place, span in enumerate(layout.spans)
    ]
    starts = np.cumsum([0, *map(len, units)]).tolist()
    for (left, right), _, products in layout.meetings:
        rows, columns = (slice(*starts[term : term + 2]) for term in (left, right))
        flat = products.reshape(len(products), -1)
        moments = (flat.T @ flat).reshape(products.shape[1:] * 2).transpose(0, 2, 1, 3)
        gram[rows, columns] = (
            units[left] @ moments.reshape(units[left].shape[1], -1) @ units[right].T
        )
        if left == right:
            gram[rows, -1] = units[left] @ flat.sum(axis=0)
    scale = 1 / np.sqrt(np.maximum(gram.diagonal(), 1e-12))
    values, vectors = np.linalg.eigh(gram * scale * scale[:, None], "U")
    null = vectors[:, values < _CONFOUNDED]
    if not null.size:
        return ()
    *involved, residual = (np.abs(null).max(axis=1) > 1e-4).tolist()
    guilty = [terms[place] for place in dict.fromkeys(owners[involved].tolist())]
    named = listing([*(term.bar.text for term in guilty), *["the residuals"] * residual])
    message = f"The variances and covariances of {named} cannot all be told apart"
    groups = np.array([terms[owner].group.text for owner in owners])
    within = sum(
        np.linalg.matrix_rank(null[np.append(groups == group, False)], 1e-4)
        for group in set(groups)
    )
    if residual or within > null.shape[1]:
        raise FitError(f"{message}: the terms group the rows alike. Remove one of them.")
    note = f"{message}; other values fit equally well. The fixed effects and their tests stand."
    warn(note)
    return (note,)
