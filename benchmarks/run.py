"""Time statreg's fits beside its peers', and print a Markdown table.

Usage: python benchmarks/run.py [--alone] [WORD ...]. Words choose workloads by their names. It
fails if a peer's answer differs.
"""

import argparse
import importlib
import pkgutil
import sys

import workloads
from harness import Workload
from outcome import HEADING, Outcome, gap_between
from timing import Pace


def all_workloads() -> list[Workload]:
    names = [module.name for module in pkgutil.iter_modules(workloads.__path__)]
    return [one for name in names for one in importlib.import_module(f"workloads.{name}").WORKLOADS]


def measure(workload: Workload, alone: bool = False) -> Outcome:
    data, pace = workload.data(), Pace(runs=workload.runs)
    outcome = Outcome(workload.name, workload.size, workload.ours.time(data, pace), workload.goal)
    for name, peer in () if alone else workload.peers.items():
        if (theirs := peer.time(data, pace)) is None:
            outcome.notes[name] = "skipped"
        else:
            outcome.peers[name] = theirs
            outcome.judge(name, gap_between(outcome.ours, theirs), workload.tolerance)
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--alone", action="store_true", help="time statreg only")
    given, failed = parser.parse_args(), False
    print(HEADING)
    for workload in all_workloads():
        if not given.words or any(word in workload.name for word in given.words):
            outcome = measure(workload, given.alone)
            failed |= outcome.disagrees
            print(outcome.row(), flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
