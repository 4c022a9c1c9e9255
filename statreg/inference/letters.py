"""Letters that summarise which of some means differ."""

import string

import numpy as np

from statreg.numerics.arrays import Array


def compact_letters(alike: Array) -> list[str]:
    """Letters such that two items share one exactly when the symmetric matrix says they are alike.

    Each letter marks a largest set of mutually alike items, and none is redundant.
    """
    # A set of items is the bits of an integer, as a letter may mark thousands.
    packed = np.packbits(alike | np.eye(len(alike), dtype=bool), axis=1, bitorder="little")
    like = [int.from_bytes(row.tobytes(), "little") for row in packed]
    unmarked, groups = like.copy(), []
    for item in range(len(like)):
        while unmarked[item]:
            members, marked = [item], 1 << item
            candidates = like[item] ^ marked
            while candidates:
                member = (candidates & unmarked[item] or candidates).bit_length() - 1
                members.append(member)
                marked |= 1 << member
                candidates &= like[member] ^ (1 << member)
            first = [(one, new) for one in members if (new := unmarked[one] & marked)]
            groups.append((members, marked, first))
            for member, new in first:
                unmarked[member] ^= new
    # A group is redundant if later ones hold all the pairs that it was the first to mark.
    later, needed = [0] * len(like), []
    for members, marked, first in reversed(groups):
        if any(new & ~later[member] for member, new in first):
            needed.append(sorted(members))
            for member in members:
                later[member] |= marked
    found: list[list[str]] = [[] for _ in like]
    for place, members in enumerate(sorted(needed)):
        lap, letter = divmod(place, len(string.ascii_letters))
        name = string.ascii_letters[letter] + (str(lap) if lap else "")
        for member in members:
            found[member].append(name)
    return ["".join(names) for names in found]
