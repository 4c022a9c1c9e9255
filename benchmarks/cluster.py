"""Fit models to Parquet files larger than the workers' memory, and print a Markdown table.

Usage: python benchmarks/cluster.py [ROWS]. Two worker processes on loopback get 1 GB each.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
from distributed import Client, LocalCluster
from harness import predictors

import statreg as sr

PARTITION_ROWS = 1_000_000
RIGHT_SIDE = " + ".join(f"x{place}" for place in range(5))
JOBS = {
    "lm": lambda data: sr.lm(f"y ~ {RIGHT_SIDE} + g", data),
    "glm, logistic": lambda data: sr.glm(f"event ~ {RIGHT_SIDE}", data, family="binomial"),
    "nls": lambda data: sr.nls("rate ~ nl(a/(1 + exp((m - x0)/s)))", data),
    "multinom": lambda data: sr.multinom(f"kind ~ {RIGHT_SIDE}", data),
    "pca": lambda data: sr.pca(f"~ {RIGHT_SIDE}", data),
}


def write_partition(folder: Path, seed: int) -> None:
    data, _, random = predictors(PARTITION_ROWS, 5, seed)
    signal, noise = data.to_numpy() @ [0.5, -0.3, 0.2, 0, 0.1], random.logistic(size=len(data))
    data.assign(
        g=np.array(list("abcd"))[random.integers(4, size=len(data))],
        y=signal + noise,
        event=signal + noise > 0,
        kind=np.digitize(signal + noise, [-1, 1]),
        rate=10 / (1 + np.exp(0.3 - data.x0)) + noise,
    ).to_parquet(folder / f"{seed:04}.parquet")


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def main() -> None:
    rows = int(float(sys.argv[1])) if len(sys.argv) > 1 else 50_000_000
    workers = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1GB"}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(host="127.0.0.1", dashboard_address=None, **workers) as cluster,
        Client(cluster) as client,
    ):
        for seed in range(rows // PARTITION_ROWS):
            write_partition(Path(folder), seed)
        size = sum(path.stat().st_size for path in Path(folder).iterdir()) / 1e9
        print(f"{rows:,} rows, {size:.1f} GB of Parquet\n")
        print("| model | fit and summary, s | peak of a worker so far, MB |\n|---|--:|--:|")
        for name, job in JOBS.items():
            began = time.perf_counter()
            str(job(dd.read_parquet(folder)).summary())
            seconds, peak = time.perf_counter() - began, max(client.run(peak_megabytes).values())
            print(f"| {name} | {seconds:.0f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
