"""Letters that summarise which of some means differ."""

import string

import numpy as np

from statreg.numerics.arrays import Array


def compact_letters(alike: Array) -> list[str]:
    """Letters such that two items share one exactly when the symmetric matrix says they are alike.

    Each letter marks a largest set of mutually alike items, and none is redundant.
    """
    alike = alike | np.eye(len(alike), dtype=bool)
    cover, groups = np.zeros(alike.shape, dtype=np.intp), []
    for item in range(len(alike)):
        while (open_pairs := alike[item] & (cover[item] == 0)).any():
            members, candidates = [item], alike[item].copy()
            candidates[item] = False
            while candidates.any():
                wanted = candidates & open_pairs
                member = int(np.flatnonzero(wanted if wanted.any() else candidates)[-1])
                members.append(member)
                candidates &= alike[member]
                candidates[member] = False
            groups.append(sorted(members))
            cover[np.ix_(members, members)] += 1
    needed = []
    for members in reversed(groups):
        if cover[np.ix_(members, members)].min() > 1:
            cover[np.ix_(members, members)] -= 1
        else:
            needed.append(members)
    found = [""] * len(alike)
    for place, members in enumerate(sorted(needed)):
        lap, letter = divmod(place, len(string.ascii_letters))
        for member in members:
            found[member] += string.ascii_letters[letter] + (str(lap) if lap else "")
    return found
