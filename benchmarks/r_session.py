"""A running R, which keeps data and fits between the jobs that are timed on them."""

import contextlib
import functools
import os
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from timing import Pace, Timing

FIT_LIMIT = 60


class PeerError(Exception):
    """A peer could not do its job."""


@functools.cache
def _has(rscript: str, package: str) -> bool:
    with contextlib.suppress(OSError):
        command = [rscript, "-e", f"find.package('{package}')"]
        return not subprocess.run(command, capture_output=True).returncode
    return False


def find_rscript(packages: tuple[str, ...]) -> str | None:
    """The first program in $RSCRIPT, a list like $PATH, that has the packages."""
    programs = os.environ.get("RSCRIPT", "Rscript").split(os.pathsep)
    able = (one for one in programs if all(_has(one, name) for name in ("base", *packages)))
    return next(able, None)


class Session:
    def __init__(self, rscript: str) -> None:
        self.folder = tempfile.TemporaryDirectory()
        self.process = subprocess.Popen(
            [rscript, Path(__file__).with_suffix(".R").resolve()], cwd=self.folder.name, text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
        )  # fmt: skip
        # Each frame is held, so that no other takes its identity.
        self.workspaces: dict[tuple[int, str], tuple[pd.DataFrame, str | None]] = {}

    @property
    def has_stopped(self) -> bool:
        return self.process.poll() is not None

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.folder.cleanup()

    def run(self, *lines: str) -> Any:
        """The numbers that the last line gives."""
        Path(self.folder.name, "job.R").write_text("\n".join(lines), encoding="utf-8")
        print("job.R", file=self.process.stdin, flush=True)
        replies = (line[6:].strip() for line in self.process.stdout if line.startswith("reply:"))
        if (reply := next(replies, None)) != "done":
            raise PeerError(reply or f"R stopped with status {self.process.wait()}")
        return np.fromfile(Path(self.folder.name, "reply"))

    def forget(self) -> None:
        """Drop the data and fits, which would slow R's garbage collector."""
        self.workspaces.clear()
        self.run(".workspaces <- list(); d <- m <- NULL; gc(); 0")

    def _workspace(self, data: pd.DataFrame, setup: str) -> str | None:
        """The name under which R holds the data and their fit; None if that took too long."""
        key, name = (id(data), setup), f"w{len(self.workspaces)}"
        if key not in self.workspaces:
            how = f"quote({setup or 'NULL'}), {FIT_LIMIT}"
            fitted = self.run(
                *_export(data, Path(self.folder.name)), f'.prepare("{name}", d, {how})'
            )
            self.workspaces[key] = data, name if fitted[0] else None
        return self.workspaces[key][1]

    def time(self, data: pd.DataFrame, setup: str, job: str, answer: str, pace: Pace) -> Timing:
        name = self._workspace(data, setup)
        if name is None:
            raise PeerError(f"no fit in {FIT_LIMIT} s")
        # On many columns R spends minutes in single calls, or in loops that catch the time limit.
        levels = [len(getattr(kind, "categories", ())) for kind in data.dtypes]
        rigid = pace.limit and sum(levels) + len(levels) > 400
        last_resort = threading.Timer(FIT_LIMIT + 3 * (pace.limit or 3600), self.process.kill)
        last_resort.start()
        try:
            numbers = self.run(
                f'.time("{name}", function() {{ {job} }}, function(result) {answer}, '
                f"{pace.seconds}, {pace.limit or 'Inf'}, {int(bool(rigid))})"
            )
        finally:
            last_resort.cancel()
        return Timing(numbers[0], numbers[1:]) if len(numbers) else pace.stopped()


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
