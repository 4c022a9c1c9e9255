"""Fresh processes: the first summary of a session, and the command line from a CSV file."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from harness import Python, R, Workload, find_rscript, formula_of

from workloads.sizes import label, simulated

_folder = tempfile.TemporaryDirectory()
# An installed package has its bytecode, and here the warm-up run writes it.
_ENVIRONMENT = {key: text for key, text in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}

READ = "import sys, pandas as pd; d = pd.read_csv(sys.argv[2]); "
STATREG = READ + "import statreg as sr; print(sr.lm(sys.argv[1], d).summary())"
STATSMODELS = (
    READ + "import statsmodels.formula.api as sm; print(sm.ols(sys.argv[1], d).fit().summary())"
)
RSCRIPT = "a <- commandArgs(TRUE); summary(lm(as.formula(a[1]), read.csv(a[2])))"


def written(rows: int, count: int) -> Callable[[], pd.DataFrame]:
    def data() -> pd.DataFrame:
        frame = simulated("gaussian", rows, count, g=4).round(5)
        frame.to_csv(Path(_folder.name, "data.csv"), index=False)
        return frame

    return data


def run(*command: str, data: pd.DataFrame) -> Any:
    """Run a program on the formula and the file, and read the slope of x0 in what it prints."""
    arguments = [*command, formula_of(data), str(Path(_folder.name, "data.csv"))]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True, env=_ENVIRONMENT)
    return float(re.findall(r"^\s*x0\s+(\S+)", done.stdout, re.MULTILINE)[0])


def python(*arguments: str) -> Callable[[pd.DataFrame], Any]:
    return lambda data: run(sys.executable, *arguments, data=data)


def workload(name: str, goal: float | None, shape: tuple[int, int], *ours: str) -> Workload:
    peers: dict[str, Python | R] = {"statsmodels": Python("statsmodels", python("-c", STATSMODELS))}
    if goal is None:
        peers["Rscript"] = Python(_has_r, lambda data: run(_rscript(), "-e", RSCRIPT, data=data))
    size = label(*shape, g=4)
    return Workload(name, size, goal, written(*shape), python(*ours), peers, 2e-3, traced=False)


def _rscript() -> str:
    return find_rscript(()) or ""


def _has_r() -> bool:
    return bool(_rscript())


WORKLOADS = [
    workload("start-up to a first summary", 2, (150, 4), "-c", STATREG),
    workload("command line, small file", None, (150, 4), "-m", "statreg"),
    workload("command line, large file", None, (500_000, 10), "-m", "statreg"),
]
