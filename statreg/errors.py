"""Errors, warnings and the argument checks that raise them."""

import contextlib
import contextvars
import difflib
import functools
import inspect
import numbers
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, cast

import numpy as np

_PACKAGE = os.path.dirname(__file__) + os.sep


class StatregError(ValueError):
    """The base of every error that statreg raises on purpose.

    >>> try:
    ...     sr.lm("dist ~ sped", sr.dataset("cars"))
    ... except sr.StatregError as error:
    ...     print(error)
    The data have no column 'sped'. Did you mean 'speed'?
    """


class FormulaError(StatregError):
    """The formula cannot be read, or asks for something that has no meaning.

    >>> try:
    ...     sr.lm("dist ~ 2*speed", sr.dataset("cars"))
    ... except sr.FormulaError as error:
    ...     print(type(error).__name__)
    FormulaError
    """


class DataError(StatregError):
    """The data cannot be used as the formula asks.

    >>> try:
    ...     sr.lm("Species ~ .", sr.dataset("iris"))
    ... except sr.DataError as error:
    ...     print(type(error).__name__)
    DataError
    """


class FitError(StatregError):
    """The model has no estimate on these data, or none was found.

    >>> try:
    ...     sr.multinom("Species ~ .", sr.dataset("iris"), method="ml")
    ... except sr.FitError as error:
    ...     print(type(error).__name__)
    FitError
    """


class StatregWarning(UserWarning):
    """The base of every warning that statreg gives.

    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", sr.StatregWarning)
    ...     fit = sr.lm("dist ~ speed^2", sr.dataset("cars"))
    """


_HELD: contextvars.ContextVar[list[str] | None] = contextvars.ContextVar("held", default=None)


@contextlib.contextmanager
def held_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings instead of giving them."""
    held: list[str] = []
    token = _HELD.set(held)
    try:
        yield held
    finally:
        _HELD.reset(token)


def warn(message: str) -> None:
    """Warn, pointing at the user's line."""
    if (held := _HELD.get()) is not None:
        held.append(message)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, StatregWarning, stacklevel=level)


def suggestion(name: object, options: Iterable[object], cutoff: float = 0.5) -> str:
    """A sentence that offers the option nearest to a misspelt name; empty if none is near."""
    by_case = {str(option).lower(): str(option) for option in options}
    near = difflib.get_close_matches(str(name)[:100].lower(), by_case, 1, cutoff)
    return f" Did you mean {by_case[near[0]]!r}?" if near else ""


def listing(items: Iterable[object], most: int = 6) -> str:
    """The first few items, for a message."""
    shown = [str(item) for item in items]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def shown(levels: Iterable[str]) -> str:
    """The first few labels, quoted."""
    return listing(map(repr, levels), 4)


def check_choice(name: str, value: object, options: Sequence[object]) -> None:
    """Raise unless `value` is one of `options`."""
    if not (value is None or np.isscalar(value)) or value not in options:
        raise StatregError(
            f"{name}= must be one of {', '.join(map(repr, options))}, not {value!r:.60}."
            + suggestion(value, (option for option in options if isinstance(option, str)))
        )


def check_count(name: str, value: object, least: int) -> None:
    """Raise unless an option is a whole number from `least` up."""
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise StatregError(f"{name}= must be a whole number from {least} up, not {value!r:.60}.")


def check_share(name: str, value: object) -> None:
    """Raise unless `value` lies strictly between 0 and 1."""
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise StatregError(f"{name}= must be a number between 0 and 1, not {value!r:.60}.")


@functools.cache
def _physical_memory() -> float:
    if sys.platform == "win32":
        return float("inf")
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def check_memory(doubles: float, culprit: str) -> None:
    """Refuse work that needs more memory than the machine, or a limit on the process, allows."""
    if doubles < 1e7:
        return
    available = _physical_memory()
    if sys.platform != "win32":
        import resource

        limit = resource.getrlimit(resource.RLIMIT_AS)[0]
        available = available if limit == resource.RLIM_INFINITY else min(available, limit)
    if 8 * doubles > 0.75 * available:
        raise DataError(
            f"{culprit} needs about {8 * doubles / 1e9:.1f} GB of memory, and there are "
            f"{available / 1e9:.1f} GB in all. Use fewer columns or levels."
        )


# Keywords that R users reach for, which are written another way here.
_R_KEYWORDS = {
    "offset": " Put it in the formula, as in y ~ x + offset(log(n)).",
    "newdata": " The new data are the second argument.",
    "na_action": " Incomplete rows are always dropped, and counted in the report.",
}


def public[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark an entry point: it names a misspelt keyword and keeps numpy's warnings to itself.

    Overflow and 0/0 are expected inside, where results are checked for them instead.
    """
    code = function.__code__  # Far quicker to read, at import, than the signature.
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    takes_any = code.co_flags & inspect.CO_VARKEYWORDS

    @functools.wraps(function)
    def checked(*args: Any, **keywords: Any) -> Any:
        for name in () if takes_any else keywords:
            if name not in parameters:
                known = [one for one in parameters if one not in ("self", "fit")]
                hint = _R_KEYWORDS.get(name) or suggestion(name, known)
                raise StatregError(
                    f"{function.__name__}() has no keyword {name!r}.{hint} "
                    f"It takes: {', '.join(known) or 'no keywords'}."
                )
        try:
            with np.errstate(all="ignore"):
                return function(*args, **keywords)
        except TypeError as error:
            if error.__traceback__ is None or error.__traceback__.tb_next is not None:
                raise
            usage = ", ".join(
                name + "=" * (one.kind is one.KEYWORD_ONLY)
                for name, one in inspect.signature(function).parameters.items()
                if name != "self"
            )
            raise StatregError(f"{error}. It is {function.__name__}({usage}).") from None

    return cast(Function, checked)
