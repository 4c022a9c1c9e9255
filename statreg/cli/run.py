"""Running the command: read, fit, predict, plot and print."""

import argparse
import contextlib
import gc
import importlib
import io
import os
import re
import sys
import unicodedata
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
lazy import matplotlib

from statreg.cli import flags
from statreg.errors import DataError, FormulaError, StatregError, listing
from statreg.files.options import Options
from statreg.files.read import read
from statreg.fit.capability import method_of
from statreg.formula.terms import sides
from statreg.formula.values import has_labels
from statreg.frame.labels import unused_name
from statreg.report.document import Column, Section, Table
from statreg.report.numbers import printable
from statreg.report.report import Report

_PICTURES = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps")
_EVERY_COLUMN = re.compile(r"(?<![\w.])\.(?![\w.])")
# What the two files are likely to share: the habits of whoever wrote them, not their layout.
_SHARED = ("decimal", "na_values", "dayfirst", "date_format")


def main(arguments: Sequence[str] | None = None) -> int:
    """Print the report, and return the exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = _status(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        # Python flushes again as it exits, and would complain a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return 141
        _say(f"The report cannot be written: {error.strerror}.")
        return 1
    if arguments is None:  # The process is ending, and collecting garbage then takes 0.1 s.
        gc.freeze()
    return status


def _status(arguments: Sequence[str] | None) -> int:
    package = importlib.import_module("statreg")
    try:
        given = flags.make_parser(package.__version__).parse_args(arguments)
    except SystemExit as stop:
        return int(stop.code or 0)
    try:
        print(_run(given, package))
    except StatregError as error:
        _say(str(error))
        return 1
    except MemoryError:
        _say("There is not enough memory for this file and model.")
        return 1
    return 0


def _say(message: str) -> None:
    print("statreg:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


@contextlib.contextmanager
def _in_flags(file_prefix: str = "") -> Iterator[None]:
    """Print warnings, and pass errors on, in the command line's own words."""
    with warnings.catch_warnings(record=True) as cautions:
        warnings.simplefilter("always", UserWarning)
        try:
            yield
        except StatregError as error:
            raise StatregError(flags.in_flags(str(error), file_prefix)) from error
        finally:
            for message in dict.fromkeys(str(caution.message) for caution in cautions):
                _say(f"warning: {flags.in_flags(message, file_prefix)}")


def _run(given: argparse.Namespace, package: Any) -> str:
    _check(given)
    formula, options = _composed(given.formula), flags.keywords(given, flags.MODEL_FLAGS)
    options = {key: _composed(one) if isinstance(one, str) else one for key, one in options.items()}
    implied = [name for name, own in flags.IMPLIED.items() if options.keys() & set(own)]
    model = getattr(package, given.model or next(iter(implied), "estimate"))
    reading = flags.keywords(given, flags.FILE_FLAGS)
    needed = _mentioned(formula, options)
    with _in_flags():
        sides(formula)  # A slip in the formula need not wait for a large file.
        data = read(given.file, Options(**reading, strict=True), needed)
        fit = _call(model, formula, data, **options)
        title, sections = fit.summary().document()
    if given.predict is not None:
        own = {key: one for key, one in reading.items() if key in _SHARED}
        own = {} if given.predict.lower().endswith(".parquet") else own
        own |= flags.keywords(given, flags.FILE_FLAGS, "predict_")
        # Labels stay labels, even if those among the new rows look like numbers.
        labels = {str(name) for name, kind in data.dtypes.items() if kind.kind == "O"}
        with _in_flags("predict_"):
            new = read(given.predict, Options(**own, strict=True), needed, labels)
        with _in_flags():
            shown = [name for name in new if name in data and needed(str(name))]
            sections = [*sections, *_predictions(fit, new, given, shown)]
    if given.plot is not None:
        with _in_flags():
            _plot(fit, given.plot, given.kind)
    text: str = getattr(Report(title, sections, {}), f"to_{given.format}")()
    return text


def _composed(text: str) -> str:
    """Accents as the reader gives them in the columns' names."""
    return unicodedata.normalize("NFC", text)


def _check(given: argparse.Namespace) -> None:
    """Refuse flags that would do nothing, and outputs that would destroy an input."""
    if "~" in given.file and "~" not in given.formula and not os.path.exists(given.file):
        raise StatregError('The formula comes first: statreg "FORMULA" FILE.')
    asked = [*flags.keywords(given, flags.PREDICT_FLAGS), *(["save"] if given.save else [])]
    asked += [f"predict_{one}" for one in flags.keywords(given, flags.FILE_FLAGS, "predict_")]
    if asked and given.predict is None:
        raise StatregError(f"--{asked[0].replace('_', '-')} goes with --predict FILE.")
    if given.kind is not None and given.plot is None:
        raise StatregError("--kind goes with --plot OUT.png.")
    if given.plot is not None and Path(given.plot).suffix.lower() not in _PICTURES:
        raise StatregError(f"The name after --plot must end in one of {listing(_PICTURES)}.")
    for output in filter(None, (given.plot, given.save)):
        for source in filter(None, (given.file, given.predict)):
            with contextlib.suppress(OSError):
                if os.path.samefile(os.path.expanduser(output), os.path.expanduser(source)):
                    raise StatregError(f"{output} holds the data, and would be overwritten.")


def _mentioned(formula: str, options: dict[str, Any]) -> Callable[[str], bool]:
    """Whether a column may be in use. A doubt about any other should not stop the fit."""
    words = " ".join([formula, *(one for one in options.values() if isinstance(one, str))])
    if _EVERY_COLUMN.search(words):
        return bool
    return lambda name: bool(re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", words))


def _call(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call a model or a verb, naming as flags any keywords that it does not take."""
    try:
        return function(*arguments, **options)
    except StatregError as error:
        refused = re.match(r"(\w+)\(\) has no keyword '(\w+)'.* It takes: (.*)\.", str(error))
        if refused is None:
            raise
        own = flags.PREDICT_FLAGS if refused[1] == "predict" else flags.MODEL_FLAGS
        known = {one.keyword for one in own}
        takes = [f"{name}=" for name in refused[3].split(", ") if name in known]
        raise StatregError(
            f"{refused[2]}= does not apply to {refused[1]} here."
            + (f" It takes {listing(takes, 20)}." if takes else "")
        ) from error


def _predictions(
    fit: Any, new: pd.DataFrame, given: argparse.Namespace, shown: Sequence[Any]
) -> list[Section]:
    try:
        found = _call(method_of(fit, "predict"), new, **flags.keywords(given, flags.PREDICT_FLAGS))
    except (DataError, FormulaError) as error:
        raise DataError(f"{given.predict}: {error}") from error
    found = pd.DataFrame(found)
    found.columns = [" ".join(name) if isinstance(name, tuple) else str(name) for name in found]
    # The reader numbers rows by a range. Any other 0, 1, 2, ... was written in the file.
    labelled = has_labels(new.index) or not isinstance(new.index, pd.RangeIndex)
    if given.save is not None:
        found.columns = [unused_name(str(name), new) for name in found]
        both = pd.concat([new.reset_index(drop=True), found.reset_index(drop=True)], axis=1)
        # As Python's floats they give the same text in half the time.
        both = both.astype(
            {name: object for name, kind in both.dtypes.items() if kind == "float64"}
        )
        with _writing(given.save) as file:
            file.write(both.set_axis(new.index).to_csv(index=labelled, na_rep="NA").encode())
        return []
    inputs = [(str(name), one) for name, one in new.items() if name in shown]
    columns = [_column(name, one, exact=True) for name, one in inputs]
    columns += [_column(str(name), one, exact=False) for name, one in found.items()]
    labels = new.index if labelled else range(1, len(new) + 1)
    return [Table("Predictions", list(map(str, labels)), columns)]


def _column(name: str, values: Any, exact: bool) -> Column:
    if values.dtype.kind == "i" or (values.dtype.kind == "f" and not exact):
        return Column(name, values.to_numpy(dtype=float), "count" if exact else "spread")
    texts = values.map("{:.15g}".format) if values.dtype.kind == "f" else values.astype(str)
    return Column(name, texts.astype(object).where(values.notna(), "NA").tolist(), "text")


def _plot(fit: Any, path: str, kind: str | None) -> None:
    matplotlib.use("Agg")
    figure = method_of(fit, "plot")(**{} if kind is None else {"kind": kind})
    with _writing(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=150)


@contextlib.contextmanager
def _writing(path: str) -> Iterator[io.BytesIO]:
    """A buffer that becomes the file only once it is whole."""
    buffer = io.BytesIO()
    yield buffer
    try:
        Path(os.path.expanduser(path)).write_bytes(buffer.getvalue())
    except OSError as error:
        raise StatregError(f"{path} cannot be written: {error.strerror}.") from error
