"""The command line's three jobs, from a CSV file: the report, predictions and a plot."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from harness import FOLDER, Peers, Process, csv_file, number_after, packages_in
from r_session import find_rscript
from workloads.startup import STATSMODELS, fresh_python

from grid import plots
from grid.counterparts import COUNTERPARTS, for_model, predicted_in_r
from grid.models import Model, Shape

SAVED, PICTURE = (str(Path(FOLDER.name, name)) for name in ("saved.csv", "plot.png"))
# Where the report has the number to compare, and R's expression for it.
_SIGMA = r"R-squared.*\n\s*\S+\s+\S+"
_REPORTED = {
    "nls": ("bx0", ""),
    "pca": ("PC1", "m$sdev[1]^2"),
    "loess": (_SIGMA, "m$s"),
    "smooth_spline": (_SIGMA, "sqrt(sum(residuals(m)^2) / (nrow(d) - m$df))"),
}


def _flags(model: Model, shape: Shape) -> Iterator[str]:
    yield from ("--model", model.function)
    for name, value in model.keywords(shape).items():
        pairs = value.items() if isinstance(value, dict) else ()
        yield from (f"--{name}", ",".join(f"{key}={one}" for key, one in pairs) or str(value))


def _saved(_: str) -> Any:
    """The last column of the predictions. A component's sign is arbitrary."""
    return pd.read_csv(SAVED).iloc[:, -1].abs()


def command_cases(model: Model, shape: Shape, plot: str) -> dict[str, tuple[Process, Peers]]:
    """statreg and its peers for each job. `plot` is the model's default kind."""
    pattern, number = _REPORTED.get(model.name, ("x0", ""))
    report = for_model(model.name, COUNTERPARTS["summary"]).job

    def ours(answer: Callable[[str], Any], *more: str) -> Process:
        def command(data: pd.DataFrame) -> list[str]:
            rest = [csv_file(data) if one == "FILE" else one for one in ("FILE", *more)]
            start = [sys.executable, "-m", "statreg", model.formula(shape)]
            return [*start, *rest, *_flags(model, shape)]

        return Process(command, answer)

    def rscript(answer: Callable[[str], Any], code: str) -> Peers:
        read = "read.csv(commandArgs(TRUE), stringsAsFactors = TRUE)"
        lines = [f"d <- {read}", f"m <- {model.in_r(shape)}", report, code.replace("READ", read)]

        def command(data: pd.DataFrame) -> list[str] | None:
            script, program = Path(FOLDER.name, "job.R"), find_rscript(packages_in(" ".join(lines)))
            script.write_text("\n".join(lines), encoding="utf-8")
            return [program, str(script), csv_file(data)] if program else None

        return {"Rscript": Process(command, answer)}

    reports = rscript(number_after("answer"), f'cat("\\nanswer", {number or model.slope})')
    if model.name == "lm" and shape.columns < 100:  # Its parser recurses too deeply on more.
        reports["statsmodels"] = fresh_python("statsmodels", STATSMODELS, model.formula(shape))
    predicted = predicted_in_r(model.name)
    kind = {"glm": ["--type", "response"], "multinom": ["--type", "probs"]}.get(model.function, [])
    picture = for_model(model.name, plots.counterparts(plot))
    return {
        "command line": (ours(number_after(pattern)), reports),
        "command line --predict": (
            ours(_saved, "--predict", "FILE", "--save", SAVED, *kind),
            rscript(_saved, f'new <- READ; write.csv(cbind(new, {predicted}), "{SAVED}")'),
        ),
        "command line --plot": (
            ours(lambda _: [], "--plot", PICTURE),
            rscript(lambda _: [], picture.job) if picture else {},
        ),
    }
