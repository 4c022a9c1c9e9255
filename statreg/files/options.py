"""The keywords of `read_table`, checked."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from statreg.errors import StatregError, check_choice

SPACES = " "


@dataclass
class Options:
    """How to read a file. None leaves a choice to the file's own evidence."""

    sep: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip: int | None = None
    skip_lines: Any = ()
    comments: bool | None = None
    fill: bool = False
    row_names: bool | str | None = None
    na_values: Any = ()
    text: Any = ()
    dayfirst: bool | None = None
    date_format: str | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    # For the command line, which has no later chance to mend a column: a stray cell is an error.
    strict: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.sep, str):
            self.sep = {"tab": "\t", r"\t": "\t", "space": SPACES, r"\s+": SPACES}.get(
                self.sep, self.sep
            )
        one_mark = isinstance(self.sep, str) and len(self.sep) == 1 and self.sep.isascii()
        if self.sep is not None and (not one_mark or self.sep in '"\r\n\0'):
            raise StatregError(
                f"sep= must be one character, 'tab' or 'space', not {self.sep!r:.60}."
            )
        check_choice("decimal", self.decimal, (None, ".", ","))
        for name in ("header", "comments", "fill", "dayfirst"):
            # Not by equality: pandas's header=0 must not pass for False.
            if not isinstance(getattr(self, name), bool | None):
                raise StatregError(
                    f"{name}= must be True or False, not {getattr(self, name)!r:.60}."
                )
        for name in ("date_format", "encoding"):
            if not isinstance(getattr(self, name), str | None):
                raise StatregError(f"{name}= must be text, not {getattr(self, name)!r:.60}.")
        if not isinstance(self.row_names, bool | str | None):
            raise StatregError("row_names= is a column's name, True for the first, or False.")
        if self.skip is not None and not _is_count(self.skip, 0):
            raise StatregError(f"skip= is a number of lines, not {self.skip!r:.60}.")
        self.skip_lines = _several(self.skip_lines)
        if not all(_is_count(line, 1) for line in self.skip_lines):
            raise StatregError("skip_lines= takes line numbers, counted from 1.")
        self.na_values = [str(one) for one in _several(self.na_values)]
        self.text = [str(one) for one in _several(self.text)]


def _is_count(value: Any, least: int) -> bool:
    return isinstance(value, numbers.Integral) and int(value) >= least


def _several(given: Any) -> list[Any]:
    if isinstance(given, dict):
        raise StatregError("skip_lines=, na_values= and text= take a list, not a dict.")
    if given is None:
        return []
    return list(given) if np.iterable(given) and not isinstance(given, str) else [given]
