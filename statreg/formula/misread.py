"""Telling a numeric column that was read as text from a column of labels."""

import functools
import re

from statreg.errors import shown

_NUMBER = re.compile(
    r"\s*[-+\u2212]?([A-Z]{0,2}[$€£¥₹]\s?)?(\d([\d.,]|[\s'’](?=\d{3}))*|[.,]\d+)([eE][-+]?\d+)?"
    r"\s*([%$€£]\s*)?"
)
_PLACEHOLDER = re.compile(r"[-?.*_\u2013\u2014\u2026]*|n[./]?[ad]\.?|nan|null|missing|#.*[!?a]")


@functools.lru_cache(maxsize=16)
def advice_on(levels: tuple[str, ...]) -> str | None:
    """What to tell the user if these levels look like numbers, or else None."""
    numbers = [level for level in levels if _NUMBER.fullmatch(level)]
    if not numbers:
        return None
    others = [level for level in levels if not _NUMBER.fullmatch(level)]
    words = [level for level in others if not _PLACEHOLDER.fullmatch(level.strip().lower())]
    # A few whole numbers and a word may be a scale, as in 1, 2, 3, "more"; decimals are measures.
    enough = 3 if sum(bool(re.search(r"[.,]\d", one)) for one in numbers) > 2 else 6
    if words and len(numbers) < max(enough, 3 * len(words)):
        return None
    return (
        f"it holds numbers as text ({shown(numbers)}{'; also ' + shown(others) if others else ''})."
        " If they are numbers, convert the column, with pd.to_numeric or by reading the file with"
        " the right decimal= and na_values=. If they are categories, wrap the column in factor()"
    )
