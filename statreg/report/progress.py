"""A progress bar that appears only once the work has proved long."""

import time
from types import TracebackType
from typing import Any, Self

lazy from tqdm import tqdm

QUIET_SECONDS = 2.0


class Progress:
    """Counts steps up to `total`. `show` forces the bar on or off; None waits to see."""

    def __init__(self, label: str, total: int, show: bool | None) -> None:
        self.label, self.total, self.show = label, total, show
        self.done, self.began = 0, time.perf_counter()
        self.bar: Any = None

    def __enter__(self) -> Self:
        return self

    def advance(self, steps: int = 1) -> None:
        self.done += steps
        if self.bar is not None:
            self.bar.update(steps)
        elif self.show or (self.show is None and time.perf_counter() - self.began > QUIET_SECONDS):
            self.bar = tqdm(desc=self.label, total=self.total, initial=self.done, leave=False)

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self.bar is not None:
            self.bar.close()
