"""Time statreg beside its peers, and print a Markdown table.

Usage: python benchmarks/run.py [--alone] [WORD ...]. Words choose workloads by their names.
"""

import argparse
import importlib
import pkgutil

import numpy as np
import workloads
from harness import Workload, peak_megabytes, time_job


def all_workloads() -> list[Workload]:
    names = [module.name for module in pkgutil.iter_modules(workloads.__path__)]
    return [one for name in names for one in importlib.import_module(f"workloads.{name}").WORKLOADS]


def milliseconds(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def row(workload: Workload, alone: bool) -> list[str]:
    data = workload.data()
    ours = time_job(workload.job, data, workload.answer, workload.runs)
    memory = f"{peak_megabytes(workload.job, data):.1f}" if workload.traced else ""
    times, notes, stopped = {}, [], set()
    for name, peer in () if alone else workload.peers.items():
        theirs = peer.time(data)
        if theirs is None:
            notes.append(f"{name} skipped")
            continue
        times[name] = theirs.milliseconds
        scale = np.nanmax(np.abs(ours.answer))
        if theirs.answer is None:
            stopped.add(name)
        elif theirs.answer.shape != ours.answer.shape:
            notes.append(f"{name} DISAGREES")
        elif not (gap := np.abs(theirs.answer - ours.answer).max() / scale) <= workload.tolerance:
            notes.append(f"{name} DISAGREES by {gap:.0e}")
    ratio = min(times.values(), default=np.nan) / ours.milliseconds
    ranked = sorted(times, key=times.__getitem__)
    peers = [f"{name} {'over ' * (name in stopped)}{milliseconds(times[name])}" for name in ranked]
    missed = bool(workload.goal is not None and ratio < workload.goal)
    return [
        workload.name,
        workload.size,
        milliseconds(ours.milliseconds),
        memory,
        ", ".join(peers + notes),
        f"{'over ' * (ranked[0] in stopped)}{ratio:.1f}×" if times else "",
        f"{workload.goal:g}×{' missed' * missed}" if workload.goal else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--alone", action="store_true", help="time statreg only")
    given = parser.parse_args()
    print("| workload | size | statreg, ms | peak, MB | peers, ms | ratio | goal |")
    print("|---|---|--:|--:|---|--:|---|")
    for workload in all_workloads():
        if not given.words or any(word in workload.name for word in given.words):
            print(f"| {' | '.join(row(workload, given.alone))} |", flush=True)


if __name__ == "__main__":
    main()
