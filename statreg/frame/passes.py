"""One pass of a function over the partitions of a Dask frame, on whichever scheduler is active."""

import io
import pickle
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
lazy import cloudpickle
lazy import dask
lazy from dask.base import get_scheduler
lazy from dask.callbacks import Callback

from statreg.report.progress import QUIET_SECONDS, Progress


def portable(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, to be sent to workers without the Dask frames that its fit refers to."""

    class WithoutFrames(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if dask.is_dask_collection(value):
                return type(None), ()
            return super().reducer_override(value)

    packed = io.BytesIO()
    WithoutFrames(packed).dump(function)
    return _Packed(packed.getvalue())


class _Packed:
    def __init__(self, packed: bytes) -> None:
        self.packed = packed

    def __call__(self, *args: Any) -> Any:
        with np.errstate(all="ignore"):
            return pickle.loads(self.packed)(*args)


class Passes:
    """Runs passes over one frame. Once they have taken a while, each shows a progress bar."""

    def __init__(self, source: Any) -> None:
        self.source = source
        self.seconds = 0.0

    def __call__(self, function: Callable[[pd.DataFrame], Any]) -> list[Any]:
        """The function's result on each partition, in order."""
        task = dask.delayed(portable(function), pure=False, name="statreg")
        tasks = [task(partition) for partition in self.source.to_delayed()]
        with Progress(
            "Reading partitions", len(tasks), self.seconds > QUIET_SECONDS or None
        ) as bar:
            results = _compute(tasks, bar.advance)
        self.seconds += time.perf_counter() - bar.began
        return results


def _compute(tasks: list[Any], tick: Callable[[], Any]) -> list[Any]:
    distributed = sys.modules.get("distributed")
    client = getattr(get_scheduler(collections=tasks), "__self__", None)
    if distributed is not None and isinstance(client, distributed.Client):
        futures = client.compute(tasks)
        for _ in distributed.as_completed(futures, loop=client.loop):
            tick()
        return list(client.gather(futures))
    keys = {task.key for task in tasks}
    watcher = Callback(posttask=lambda key, *_: key in keys and tick())
    return list(dask.compute(*tasks, callbacks=[watcher._callback]))
