"""`read_table`."""

import functools
import os
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import DataError, public, suggestion
from statreg.files import source
from statreg.files.body import UNDECIDED, Body, without_lines
from statreg.files.cells import LONG_INTEGER, MISSING
from statreg.files.columns import TextColumn, proven_marks
from statreg.files.layout import Layout, find_layout, unwrapped
from statreg.files.options import Options
from statreg.files.totals import without_totals


@public
def read_table(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip: int | None = None,
    skip_lines: Sequence[int] = (),
    comments: bool | None = None,
    fill: bool = False,
    row_names: bool | str | None = None,
    na_values: Any = (),
    text: str | Sequence[str] = (),
    dayfirst: bool | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a local text file, .xlsx workbook or Parquet file as a frame.

    The separator, decimal mark, header, row names and dates are found from the file. Where it can
    be read in two ways, the error names the keyword that settles it. `skip` counts lines above
    the header, `skip_lines` numbers others to leave out, `na_values` adds marks of a missing
    value, and the columns in `text` are kept as written.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "trial.csv")
    ...     _ = path.write_text("Trial of 2024\\n\\ndose;yield\\n0,5;12\\n1,5;NA\\n")
    ...     sr.read_table(path).to_dict("list")
    {'dose': [0.5, 1.5], 'yield': [12.0, nan]}
    """
    options = Options(
        sep, decimal, header, skip, skip_lines, comments, fill, row_names, na_values, text,
        dayfirst, date_format, sheet, encoding,
    )  # fmt: skip
    return read(path, options)


def read(
    path: Any, options: Options, needed: Callable[[str], bool] = bool, labels: Container[str] = ()
) -> pd.DataFrame:
    """The table in a file.

    A column of text that is not `needed` is left as it is, unquestioned. Any of the `labels` that
    the file has is text, whatever it holds.
    """
    try:
        raw = source.read_bytes(path)
        if raw.startswith(b"PAR1") and b"\0" in raw[:4096]:
            plain = vars(Options(strict=options.strict))
            if given := [name for name, one in vars(options).items() if one != plain[name]]:
                raise DataError(f"A Parquet file has its own types, and takes no {given[0]}=.")
            return source.parquet_frame(raw)
        told_sep = options.sep
        if raw.startswith(b"PK\x03\x04"):
            text = source.sheet_text(raw, options.sheet)
            options = replace(options, sep=",")
        elif options.sheet is not None:
            raise DataError("It is not a workbook, so it takes no sheet=.")
        else:
            text = source.decoded(raw, options.encoding)
        del raw
        text = without_lines(text, options)
        layout = find_layout(text, options)
        if told_sep is None and (inner := unwrapped(text, layout)):
            options = replace(options, sep=None)
            text, layout = inner, find_layout(inner, options)
        body = Body(text, layout, options)
        del text
        return _table(body, needed, labels)
    except DataError as error:
        if not isinstance(path, str | os.PathLike):
            raise
        raise DataError(f"{path!s:.300}: {error}") from error.__cause__


def _table(body: Body, needed: Callable[[str], bool], labels: Container[str]) -> pd.DataFrame:
    layout, options = body.layout, body.options
    names = _names(layout.names)
    for name in [
        *options.text,
        *([options.row_names] if isinstance(options.row_names, str) else []),
    ]:
        if name not in names:
            raise DataError(f"It has no column {name!r}.{suggestion(name, names)}")
    as_text = [place for place, name in enumerate(names) if name in options.text or name in labels]
    seen = _sample_marks(layout, as_text, options)
    sure = options.decimal or (next(iter(seen)) if len(seen) == 1 else None)
    long = [
        place
        for row in layout.sample
        for place, cell in enumerate(row.cells[: len(names)])
        if LONG_INTEGER.fullmatch(cell)
    ]
    mark = sure or ("." if layout.sep == "," and not seen else UNDECIDED)
    parsed = body.parse(mark, {*as_text, *long})
    parsed = without_totals(parsed, body)
    texts = {
        place: functools.cache(functools.partial(TextColumn, names[place], parsed[place], options))
        for place in range(len(names))
        if parsed[place].dtype.kind == "O"
    }

    @functools.cache
    def usual_mark() -> str | None:
        others = [column() for place, column in texts.items() if place not in as_text]
        marks = seen | proven_marks(others)
        if marks:
            return next(iter(marks)) if len(marks) == 1 else None
        # Semicolons come from places where a point may group thousands.
        commas = any("," in cell for one in others if one.marks for cell in one.values)
        return None if commas or layout.sep == ";" else "."

    columns = {}
    for place, name in enumerate(names):
        column = parsed[place]
        if place in as_text:
            column = texts[place]().as_text([""] if name in options.text else MISSING)
        elif place in texts and (needed(name) or not layout.names[place]):
            column = texts[place]().converted(usual_mark, body.line_of)
        if layout.names[place] or column.notna().any():
            columns[place] = column
    frame = pd.DataFrame(columns, copy=False)
    return _with_row_names(
        frame.set_axis([names[place] for place in columns], axis=1), layout, options
    )


def _names(given: Sequence[str]) -> list[str]:
    """The header's names on one line each, with R's V1, V2 and so on where it has none."""
    names = [" ".join(name.splitlines()) for name in given]
    for place, name in enumerate(names):
        if not name:
            name = f"V{place + 1}"
            while name in names:
                name += "_"
            names[place] = name
    return names


def _sample_marks(layout: Layout, as_text: list[int], options: Options) -> set[str]:
    """The decimal marks that the first rows prove."""
    columns = (
        [row.cells[place] for row in layout.sample if place < len(row.cells)]
        for place in range(len(layout.names))
        if place not in as_text
    )
    return proven_marks(
        TextColumn("", np.array(column, dtype=object), options) for column in columns
    )


def _with_row_names(frame: pd.DataFrame, layout: Layout, options: Options) -> pd.DataFrame:
    chosen, first = options.row_names, frame.columns[0] if frame.shape[1] else None
    unnamed = (
        options.header is not False and first == _names(layout.names)[0] and not layout.names[0]
    )
    if chosen is False or first is None or (chosen is None and not unnamed):
        return frame
    place = list(frame.columns).index(chosen) if isinstance(chosen, str) else 0
    labels = frame.iloc[:, place]
    if chosen is None and not (
        labels.is_unique and labels.notna().all() and labels.dtype.kind != "f"
    ):
        if layout.omits_first:
            raise DataError(
                "The rows have one more field than the header, but the first is no row name. Add "
                "the missing name, or pass row_names=False to call the first column V1."
            )
        return frame
    rest = frame.iloc[:, [one for one in range(frame.shape[1]) if one != place]]
    return rest.set_axis(pd.Index(labels).rename(None if unnamed and not place else labels.name))
