"""Fresh processes: the first summary of a session, and the command line from a CSV file."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from harness import Python, Workload, find_rscript, formula_of

from workloads.curves import LOGISTIC, logistic_data
from workloads.sizes import Peers, label, simulated

_folder = tempfile.TemporaryDirectory()
# An installed package has its bytecode, and here the warm-up run writes it.
_ENVIRONMENT = {key: text for key, text in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}

READ = "import sys, pandas as pd; d = pd.read_csv(sys.argv[2]); "
STATREG = READ + "import statreg as sr; print(sr.lm(sys.argv[1], d).summary())"
STATSMODELS = (
    READ + "import statsmodels.formula.api as sm; print(sm.ols(sys.argv[1], d).fit().summary())"
)
SLOPE, SIGMA = r"^\s*x0\s+(\S+)", r"^R-squared.*\n\s*\S+\s+\S+\s+(\S+)"
FILE = str(Path(_folder.name, "data.csv"))


def written(make: Callable[..., pd.DataFrame], *args: Any, **levels: int) -> Callable[[], Any]:
    def data() -> pd.DataFrame:
        frame = make(*args, **levels).round(5)
        frame.to_csv(FILE, index=False)
        return frame

    return data


def printed_number(pattern: str, *command: str) -> float:
    """Run a program, and read a number in what it prints."""
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=_ENVIRONMENT)
    return float(re.findall(pattern, done.stdout, re.MULTILINE)[0])


def python(*arguments: str) -> Callable[[pd.DataFrame], float]:
    return lambda data: printed_number(SLOPE, sys.executable, *arguments, formula_of(data), FILE)


def rscript(fit: str, answer: str, *packages: str) -> Python:
    """R reading the file, and printing a summary and then the number to compare."""
    lines = [f"library({package})" for package in packages]
    lines += [f"d <- read.csv(commandArgs(TRUE)); m <- {fit}; print(summary(m))"]
    code = "; ".join([*lines, f'cat("answer", {answer})'])

    def job(_: pd.DataFrame) -> float:
        return printed_number(r"answer (\S+)$", find_rscript(packages) or "", "-e", code, FILE)

    return Python(lambda: bool(find_rscript(packages)), job)


def command_line(
    name: str,
    size: str,
    data: Callable[[], pd.DataFrame],
    peers: Peers,
    *flags: str,
    formula: str = "y ~ .",
    pattern: str = SLOPE,
    tolerance: float = 2e-3,  # The report has four digits.
) -> Workload:
    def job(_: pd.DataFrame) -> float:
        return printed_number(pattern, sys.executable, "-m", "statreg", formula, FILE, *flags)

    return Workload(f"command line, {name}", size, None, data, job, peers, tolerance, traced=False)


def linear(name: str, rows: int, count: int, levels: int, **peers: Python) -> Workload:
    data = written(simulated, "gaussian", rows, count, g=levels)
    peers["Rscript"] = rscript("lm(y ~ ., d)", X0)
    return command_line(f"lm, {name}", label(rows, count, g=levels), data, dict(peers))


def model(name: str, response: str, peer: Python, *flags: str, **more: Any) -> Workload:
    data = written(simulated, response, 200_000, 5, g=30)
    return command_line(name, label(200_000, 5, g=30), data, {"Rscript": peer}, *flags, **more)


X0 = 'coef(m)["x0"]'
STATSMODELS_PEER = Python("statsmodels", python("-c", STATSMODELS))
WORKLOADS = [
    Workload("start-up to a first summary", label(150, 4, g=4), 2,
             written(simulated, "gaussian", 150, 4, g=4), python("-c", STATREG),
             {"statsmodels": replace(STATSMODELS_PEER, runs=21)}, 2e-3, traced=False, runs=21),
    linear("classroom", 150, 4, 4, statsmodels=STATSMODELS_PEER),
    linear("medium", 10_000, 10, 4, statsmodels=STATSMODELS_PEER),
    linear("large", 500_000, 10, 4, statsmodels=STATSMODELS_PEER),
    linear("wide", 5000, 500, 4),
    linear("many levels", 12_000, 5, 2000),
    model("glm", "poisson", rscript("glm(y ~ ., poisson, d)", X0), "--family", "poisson"),
    model("multinom", "classes", rscript("multinom(y ~ . - g, d)", 'coef(m)[1, "x0"]', "nnet"),
          formula="y ~ . - g"),
    model("rq", "gaussian", rscript('rq(y ~ . - g, 0.37, d, method = "pfn")', X0, "quantreg"),
          "--tau", "0.37", formula="y ~ . - g"),
    model("lmer", "gaussian", rscript("lmer(y ~ x0 + x1 + (1 | g), d)", 'fixef(m)["x0"]', "lme4"),
          formula="y ~ x0 + x1 + (1 | g)"),
    model("pca", "gaussian", rscript("prcomp(d[-6], scale. = TRUE)", "m$sdev[1]^2"),
          formula="~ . - g", pattern=r"^PC1\s+(\S+)"),
    model("loess", "gaussian", rscript('loess(y ~ x0, d, trace.hat = "approximate")', "m$s"),
          "--model", "loess", formula="y ~ x0", pattern=SIGMA),
    model("smooth_spline", "gaussian",
          rscript("smooth.spline(d$x0, d$y)", "sd(d$y - predict(m, d$x0)$y)"),
          "--model", "smooth_spline", formula="y ~ x0", pattern=SIGMA),
    command_line("nls", "2e5", written(logistic_data, 200_000),
                 {"Rscript": rscript("nls(y ~ SSfpl(x, a, b, m, s), d)", 'coef(m)["m"]')},
                 formula=f"y ~ nl({LOGISTIC})", pattern=r"^m\s+(\S+)"),
]  # fmt: skip
