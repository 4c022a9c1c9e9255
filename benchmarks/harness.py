"""Timing statreg and its peers, in Python and in R, on the same data."""

import contextlib
import functools
import importlib.util
import io
import os
import subprocess
import tempfile
import threading
import time
import tracemalloc
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

Job = Callable[[pd.DataFrame], Any]
_FOLDER = tempfile.TemporaryDirectory()
_saved: dict[str, Any] = {}


class Timing(NamedTuple):
    milliseconds: float
    answer: np.ndarray[Any, Any] | None  # None if it was stopped, having taken that long.


@dataclass(frozen=True)
class Python:
    """A peer in Python. `job` does what a user waits for, and returns numbers to compare."""

    needs: str | Callable[[], bool]  # A module, or a test of whether the peer is installed.
    job: Job
    runs: int = 0

    def time(self, data: pd.DataFrame) -> Timing | None:
        needs = self.needs
        installed = importlib.util.find_spec(needs) if isinstance(needs, str) else needs()
        return time_job(self.job, data, runs=self.runs) if installed else None


@dataclass(frozen=True)
class R:
    """A peer in R. `job` works on the frame `d`; its value is the numbers to compare."""

    job: str
    packages: tuple[str, ...] = ()
    answer: str = "result"  # Or an untimed expression in that value.
    setup: str = ""  # Untimed too, and run once for all the peers that share it and the data.
    limit: float | None = None  # Seconds after which it is stopped, and has no answer.

    def time(self, data: pd.DataFrame) -> Timing | None:
        rscript = find_rscript(self.packages)
        if rscript is None:
            return None
        lines = [f"suppressMessages(library({package}))" for package in self.packages]
        lines += [f'load("{_workspace(rscript, lines, data, self.setup)}")']
        lines += [f"job <- function() {{ {self.job} }}"]
        lines += [f"answer <- function(result) {self.answer}", _R_TIMER]
        try:
            last = _run_r(rscript, lines, self.limit)
        except TimeoutError:
            return Timing(1000 * (self.limit or 0), None)
        numbers = np.array(last.replace("NA", "nan").split(), dtype=float)
        return Timing(numbers[0], numbers[1:])


@dataclass(frozen=True)
class Workload:
    """`goal` is the least ratio of the fastest peer's time to statreg's; None if there is none."""

    name: str
    size: str
    goal: float | None
    data: Callable[[], pd.DataFrame]
    job: Job
    peers: Mapping[str, Python | R] = field(default_factory=dict)
    tolerance: float = 1e-6
    answer: Callable[[Any], Any] = np.asarray  # Takes the job's result to numbers, untimed.
    traced: bool = True  # Whether the job runs in this process, where its memory can be seen.
    runs: int = 0  # The least number of timed runs, for a job whose time varies widely.


# Both timers warm up once, then repeat for half a second: at least three times, unless that takes
# over two seconds. A first run of over five seconds is the only one.
_R_TIMER = """
now <- function() as.numeric(Sys.time())
cat("began\\n"); flush(stdout()); sink(nullfile())
began <- now(); result <- job(); times <- now() - began
sink(); cat("ran\\n"); flush(stdout()); sink(nullfile())
if (times < 5) { times <- c()
  while (sum(times) < if (length(times) < 3) 2 else 0.5) {
    began <- now(); job(); times <- c(times, now() - began) } }
sink(); cat(format(c(1000 * median(times), as.numeric(answer(result))), digits = 15), "\\n")
"""


def time_job(
    job: Job, data: pd.DataFrame, numbers: Callable[[Any], Any] = np.asarray, runs: int = 0
) -> Timing:
    def once() -> tuple[float, Any]:
        began = time.perf_counter()
        answer = job(data)
        return time.perf_counter() - began, answer

    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        first, answer = once()
        times = [] if first < 5 else [first]
        while len(times) < runs or (first < 5 and sum(times) < (2 if len(times) < 3 else 0.5)):
            times.append(once()[0])
    return Timing(1000 * float(np.median(times)), np.asarray(numbers(answer), dtype=float).ravel())


def peak_megabytes(job: Job, data: pd.DataFrame) -> float:
    """The most memory that Python and numpy hold at once for the job, beyond the data."""
    tracemalloc.start()
    try:
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            job(data)
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


@functools.cache
def find_rscript(packages: tuple[str, ...]) -> str | None:
    """The first program in $RSCRIPT, a list like $PATH, that has the packages."""
    code = "".join(f"find.package('{package}');" for package in packages) + "0"
    for rscript in os.environ.get("RSCRIPT", "Rscript").split(os.pathsep):
        with contextlib.suppress(OSError):
            if not subprocess.run([rscript, "-e", code], capture_output=True).returncode:
                return rscript
    return None


def _run_r(rscript: str, lines: list[str], limit: float | None = None) -> str:
    """The last line that a script prints. The `limit` is on the time from "began" to "ran"."""
    script, errors = Path(_FOLDER.name, "job.R"), Path(_FOLDER.name, "errors.txt")
    script.write_text("\n".join(lines), encoding="utf-8")
    with errors.open("w") as log:
        process = subprocess.Popen(
            [rscript, script], cwd=_FOLDER.name, stdout=subprocess.PIPE, stderr=log, text=True
        )
    timer, last = threading.Timer(limit or threading.TIMEOUT_MAX, process.kill), ""
    with process:
        for last in process.stdout:
            if last == "began\n":
                timer.start()
            elif last == "ran\n":
                timer.cancel()
    stopped = timer.finished.is_set() and last == "began\n"
    timer.cancel()
    if process.returncode:
        raise TimeoutError if stopped else RuntimeError(errors.read_text())
    return last


def _workspace(rscript: str, libraries: list[str], data: pd.DataFrame, setup: str) -> str:
    """A file with the data as `d`, and whatever the setup makes. The last one is kept."""
    if _saved.get("data") is not data or _saved.get("key") != (rscript, setup):
        saving = 'save.image("saved.RData", compress = FALSE)'
        _run_r(rscript, [*libraries, *_export(data, Path(_FOLDER.name)), setup, saving])
        _saved.update(data=data, key=(rscript, setup))
    return "saved.RData"


def _export(data: pd.DataFrame, folder: Path) -> list[str]:
    """Write the columns exactly, and return R code that reads them into `d`."""
    lines = ["d <- list()"]
    for place, (name, column) in enumerate(data.items()):
        read = f'readBin("{place}", "double", {len(data)})'
        if not pd.api.types.is_numeric_dtype(column):
            factor = pd.Categorical(column)
            Path(folder, f"{place}.txt").write_text("\n".join(map(str, factor.categories)) + "\n")
            read = f'factor({read}, seq_len({len(factor.categories)}), readLines("{place}.txt"))'
            column = pd.Series(factor.codes.astype(float) + 1)
        column.to_numpy(dtype=float).tofile(folder / str(place))
        lines.append(f'd[["{name}"]] <- {read}')
    return [*lines, "d <- data.frame(d, check.names = FALSE)"]


def predictors(rows: int, count: int, seed: int = 1) -> tuple[pd.DataFrame, Any, Any]:
    """Correlated columns x0, x1, ..., a linear predictor of variance near 1, and the generator."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, rows)) + 0.5 * random.normal(size=rows)
    signal = random.normal(size=count) / np.sqrt(count) @ x
    return pd.DataFrame({f"x{place}": column for place, column in enumerate(x)}), signal, random


def formula_of(data: pd.DataFrame, response: str = "y") -> str:
    return f"{response} ~ " + " + ".join(
        name for name in data.columns.to_numpy() if name != response
    )


def printed(fit: Any) -> Any:
    """Print a fit's summary, as a user would, and return the fit."""
    print(fit.summary())
    return fit
