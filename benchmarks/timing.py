"""The time and the memory of a job in this process."""

import contextlib
import io
import math
import signal
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np


class Pace(NamedTuple):
    """After a warm-up a job is repeated for `seconds`, and at least `runs` times.

    It gets three runs unless they take four times as long; a first run of ten times as long is the
    only one. A first run that passes the `limit` is stopped. With no `seconds`, only the answer is
    wanted.
    """

    seconds: float = 0.5
    runs: int = 0
    limit: float | None = None

    def median(self, first: float, once: Callable[[], float]) -> float:
        slow = first > 10 * self.seconds
        times = [first] if slow else []
        while len(times) < self.runs or (
            not slow and sum(times) < self.seconds * (4 if len(times) < 3 else 1)
        ):
            times.append(once())
        return float(np.median(times))

    def stopped(self) -> Timing:
        return Timing(1000 * (self.limit or 0), None)


class Timing(NamedTuple):
    milliseconds: float
    answer: np.ndarray[Any, Any] | None  # None if it was stopped, having taken that long.
    megabytes: float = math.nan


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        yield


def peak_megabytes(job: Callable[[], Any]) -> float:
    """The most memory that Python and numpy hold at once for the job, beyond the data."""
    tracemalloc.start()
    try:
        with _quiet():
            job()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


class _Stopped(BaseException):
    """Not an Exception, which a job might catch."""


@contextlib.contextmanager
def _within(limit: float | None) -> Iterator[None]:
    def stop(*_: Any) -> None:
        raise _Stopped

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, limit or 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def time_job(
    job: Callable[[], Any], numbers: Callable[[Any], Any], pace: Pace, traced: bool = False
) -> Timing:
    def once() -> tuple[float, Any]:
        began = time.perf_counter()
        result = job()
        return time.perf_counter() - began, result

    with _quiet():
        try:
            with _within(pace.limit):
                first, result = once()
        except _Stopped:
            return pace.stopped()
        answer = np.asarray(numbers(result), dtype=float).ravel()
        del result
        timing = Timing(1000 * pace.median(first, lambda: once()[0]), answer)
    return timing._replace(megabytes=peak_megabytes(job)) if traced and pace.seconds else timing
