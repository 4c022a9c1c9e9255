"""A fresh process that reads a small file and prints its first summary."""

import functools
import importlib.util
import sys

import pandas as pd
from harness import Process, Workload, csv_file, formula_of, number_after

from workloads.sizes import label, simulated

STATREG = "import statreg as sr; print(sr.lm(sys.argv[1], d).summary())"
STATSMODELS = "import statsmodels.formula.api as sm; print(sm.ols(sys.argv[1], d).fit().summary())"


def fresh_python(module: str, code: str, formula: str = "") -> Process:
    def command(data: pd.DataFrame) -> list[str] | None:
        whole = "import sys, pandas as pd; d = pd.read_csv(sys.argv[2]); " + code
        found = [sys.executable, "-c", whole, formula or formula_of(data), csv_file(data)]
        return found if importlib.util.find_spec(module) else None

    return Process(command, number_after("x0"))


WORKLOADS = [
    Workload(
        "start-up to a first summary",
        label(150, 4, g=4),
        2,
        functools.partial(simulated, "gaussian", 150, 4, g=4),
        fresh_python("statreg", STATREG),
        {"statsmodels": fresh_python("statsmodels", STATSMODELS)},
        2e-3,  # The reports have four digits.
        runs=21,
    )
]
