"""From a path to text: a local file's bytes, decoded, or a workbook's sheet written out."""

import csv
import datetime
import io
import math
import os
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd
lazy from charset_normalizer import from_bytes

from statreg.errors import DataError, listing, suggestion, warn
from statreg.files.cells import TWO_WAYS

# The first that fits is taken. The detector's own ranking prefers "Î±" to a valid UTF-8 "α".
_USUAL = ["utf_8", "utf_16", "cp1252"]
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "It is an old or a password-protected workbook. Save it as .xlsx or .csv.",
    b"\x1f\x8b": "It is compressed. Unpack it; if it is R's own format, use write.csv() there.",
    b"%PDF-": "It is a PDF. Save the table as .csv or .xlsx.",
}


def read_bytes(path: Any) -> bytes:
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"read_table() takes the path of a file, not a {type(path).__name__}.")
    if re.match(r"[a-zA-Z][\w+.-]+://", str(path)):
        raise DataError("Only local files are read. Download it, and give its path.")
    file = Path(os.path.expanduser(path))
    try:
        return file.read_bytes()
    except FileNotFoundError:
        beside = [one.name for one in file.parent.glob("*")]
        where = "" if file.is_absolute() else f" The working folder is {Path.cwd()}."
        raise DataError(
            f"There is no such file.{suggestion(file.name, beside, 0.75)}{where}"
        ) from None
    except (OSError, ValueError) as error:
        raise DataError(f"It cannot be opened: {getattr(error, 'strerror', error)}.") from error


def decoded(raw: bytes, encoding: str | None) -> str:
    """The text of a file, with its lines ending in a line feed."""
    for start, advice in _OTHER_FORMATS.items():
        if raw.startswith(start):
            raise DataError(advice)
    try:
        found = (
            raw.decode(encoding)
            if encoding
            else min(
                from_bytes(
                    raw, threshold=math.inf, cp_isolation=_USUAL, preemptive_behaviour=False
                ),
                key=lambda match: _USUAL.index(match.encoding),
                default=None,
            )
        )
    except (LookupError, UnicodeError) as error:
        raise DataError(f"It cannot be read with encoding={encoding!r}: {error}.") from error
    if found is None:
        raise DataError(
            "It is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8, or name its encoding, as "
            "in encoding='cp850' for MS-DOS or encoding='mac-roman' for an old Mac."
        )
    text = str(found).removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if (place := text.find("\0")) >= 0:
        line = text.count("\n", 0, place) + 1
        raise DataError(
            f"Line {line} holds a NUL character. Remove it; or, if the file is UTF-16 without a "
            "byte-order mark, pass encoding='utf-16-le'."
        )
    return text


def parquet_frame(raw: bytes) -> pd.DataFrame:
    try:
        return pd.read_parquet(io.BytesIO(raw))
    except ImportError as error:
        raise DataError("Parquet needs pyarrow: pip install 'statreg[parquet]'.") from error
    except (OSError, ValueError, NotImplementedError) as error:
        raise DataError(f"It is not a readable Parquet file: {error}") from error


def sheet_text(raw: bytes, sheet: str | int | None) -> str:
    """A sheet as comma-separated text, so that one set of rules finds the table in any file."""
    try:
        # openpyxl warns of styles and extensions, which have no bearing on the values.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")
            # openpyxl's quicker, read-only mode does not see merged cells.
            mode = {"read_only": not _has_merged_cells(raw)}
            with pd.ExcelFile(io.BytesIO(raw), engine="openpyxl", engine_kwargs=mode) as book:
                cells = _chosen_sheet(book, sheet)
    except ImportError as error:
        raise DataError("A workbook needs openpyxl: pip install 'statreg[excel]'.") from error
    except DataError, Warning, MemoryError:
        raise
    except Exception as error:  # A damaged archive fails in the zip, XML or workbook layer.
        raise DataError(
            "It is a zip archive, but no readable .xlsx workbook. Save the table as .xlsx or .csv."
        ) from error
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        map(_cell_text, row) for row in cells.to_numpy()
    )
    return text.getvalue()


def _chosen_sheet(book: Any, sheet: str | int | None) -> Any:
    names = list(book.sheet_names)
    if sheet is not None and sheet not in names:
        raise DataError(
            f"sheet= must be the name of one of its sheets ({listing(map(repr, names), 20)}), "
            f"not {sheet!r:.60}."
        )
    if sheet is None:
        tops = {name: pd.read_excel(book, name, header=None, nrows=100) for name in names}
        filled = [name for name in names if tops[name].notna().any(axis=None)]
        # A cover sheet has a line or a column of text, and no table.
        tables = [name for name in filled if (tops[name].count(axis=1) > 1).sum() > 1]
        sheet = (tables or filled or names)[0]
        if len(filled) > 1:
            warn(
                f"The workbook has the sheets {listing(map(repr, filled), 20)}. "
                f"{sheet!r} was read; choose with sheet=."
            )
    cells: Any = pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False)
    # A value merged down a column, as a group's name often is, belongs to each of those rows.
    for merged in () if book.book.read_only else book.book[sheet].merged_cells.ranges:
        top, left = merged.min_row - 1, merged.min_col - 1
        if merged.min_col == merged.max_col and top < len(cells) and left < cells.shape[1]:
            cells.iloc[top : merged.max_row, left] = cells.iat[top, left]
    return cells


def _has_merged_cells(raw: bytes) -> bool:
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        sheets = (name for name in archive.namelist() if "worksheets/" in name)
        return any(b"mergeCell " in archive.read(name) for name in sheets)


def _cell_text(value: Any) -> str:
    if isinstance(value, float):
        # A fourth decimal keeps a stored 1.234 from ever being taken for a thousand and more.
        return "#N/A" if value != value else f"{value}{'0' * bool(TWO_WAYS.fullmatch(str(value)))}"
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value).replace("\r\n", "\n").replace("\r", "\n")
