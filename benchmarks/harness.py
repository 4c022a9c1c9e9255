"""Workloads, and the three kinds of contender: Python, R, and a whole process."""

import contextlib
import functools
import importlib.util
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from r_session import PeerError, Session, find_rscript
from timing import Pace, Timing, time_job

Job = Callable[[pd.DataFrame], Any]
FOLDER = tempfile.TemporaryDirectory()
_sessions: dict[str, Session] = {}
_files: dict[int, tuple[pd.DataFrame, str]] = {}


@dataclass(frozen=True)
class Python:
    """`job` does what a user waits for, and `answer` takes its result to numbers, untimed."""

    needs: str
    job: Job
    answer: Callable[[Any], Any] = np.asarray

    def time(self, data: pd.DataFrame, pace: Pace) -> Timing | None:
        """None if it is not installed."""
        if not importlib.util.find_spec(self.needs):
            return None
        job = functools.partial(self.job, data)
        return time_job(job, self.answer, pace, traced=self.needs == "statreg")


def packages_in(code: str) -> tuple[str, ...]:
    return tuple(sorted(set(re.findall(r"([\w.]+)::", code))))


@dataclass(frozen=True)
class R:
    """`job` works on the frame `d`; its value is the numbers to compare."""

    job: str
    packages: tuple[str, ...] = ()  # Those to attach.
    answer: str = "result"  # Or an untimed expression in that value.
    setup: str = ""  # An untimed fit, `m`. Jobs that have one share a session until `close_r`.

    def time(self, data: pd.DataFrame, pace: Pace) -> Timing | None:
        named = packages_in(f"{self.setup} {self.job}")
        rscript = find_rscript(self.packages + named)
        if rscript is None:
            return None
        with contextlib.ExitStack() as stack:
            if not self.setup:
                session = stack.enter_context(contextlib.closing(Session(rscript)))
            elif (session := _sessions.get(rscript)) is None or session.has_stopped:
                session = _sessions[rscript] = Session(rscript)
            loading = [f"library({package})" for package in self.packages]
            session.run(*loading, *(f'loadNamespace("{package}")' for package in named), "0")
            return session.time(data, self.setup, self.job, self.answer, pace)


def forget_r() -> None:
    for session in _sessions.values():
        if not session.has_stopped:
            session.forget()


def close_r() -> None:
    while _sessions:
        _sessions.popitem()[1].close()


# A child's peak memory starts from its parent's, so a small process stands between.
_LAUNCHER = """
import os, signal, sys, time
began, child = time.perf_counter(), os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ)
signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
signal.setitimer(signal.ITIMER_REAL, float(sys.argv[1]))
_, status, usage = os.wait4(child, 0)
print("\\n", os.waitstatus_to_exitcode(status), time.perf_counter() - began, usage.ru_maxrss)
"""
# An installed package has its bytecode, and here the warm-up run writes it.
_ENVIRONMENT = {key: text for key, text in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}


@dataclass(frozen=True)
class Process:
    """A fresh program. `command` is None if it is not installed; `answer` reads what it prints."""

    command: Callable[[pd.DataFrame], list[str] | None]
    answer: Callable[[str], Any]

    def time(self, data: pd.DataFrame, pace: Pace) -> Timing | None:
        if (command := self.command(data)) is None:
            return None

        def once(limit: float = 0) -> Timing:
            launch = [sys.executable, "-S", "-c", _LAUNCHER, str(limit), *command]
            done = subprocess.run(launch, capture_output=True, text=True, env=_ENVIRONMENT)
            status, seconds, peak = map(float, done.stdout.split()[-3:])
            if limit and seconds >= limit:
                return pace.stopped()
            if status:
                raise PeerError(done.stderr.strip()[-300:])
            answer = np.asarray(self.answer(done.stdout), dtype=float).ravel()
            return Timing(1000 * seconds, answer, peak / (1e6 if sys.platform == "darwin" else 977))

        first = once(pace.limit or 0)
        if first.answer is None:
            return first
        seconds = pace.median(first.milliseconds / 1000, lambda: once().milliseconds / 1000)
        return first._replace(milliseconds=1000 * seconds)


def csv_file(data: pd.DataFrame) -> str:
    """The name of a file that holds the data, which are written once."""
    if id(data) not in _files:
        _files[id(data)] = data, str(Path(FOLDER.name, f"{len(_files)}.csv"))
        data.to_csv(_files[id(data)][1], index=False, float_format="%.8g")
    return _files[id(data)][1]


def number_after(start: str) -> Callable[[str], float]:
    """A reader of the number that follows a pattern at the start of a line."""
    return lambda text: float(re.findall(rf"^\s*{start}\s+(\S+)", text, re.MULTILINE)[0])


Contender = Python | R | Process
Peers = dict[str, Contender]


@dataclass(frozen=True)
class Workload:
    """`goal` is the least ratio of the fastest peer's time to statreg's; None if there is none."""

    name: str
    size: str
    goal: float | None
    data: Callable[[], pd.DataFrame]
    job: Job | Process
    peers: Mapping[str, Contender] = field(default_factory=dict)
    tolerance: float = 1e-6
    answer: Callable[[Any], Any] = np.asarray
    runs: int = 0  # The least number of timed runs, for a job whose time varies widely.

    @property
    def ours(self) -> Contender:
        job = self.job
        return job if isinstance(job, Process) else Python("statreg", job, self.answer)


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
