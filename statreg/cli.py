"""The command line: a formula and a file in, a report out."""

import argparse
import sys
import warnings
from collections.abc import Sequence

from statreg.errors import StatregError
from statreg.files import read_table
from statreg.models.estimate import estimate


def main(arguments: Sequence[str] | None = None) -> int:
    """Print the report, and return the exit status."""
    parser = argparse.ArgumentParser(
        prog="statreg", description="Fit a model and print its report."
    )
    parser.add_argument("formula", help='for example "mpg ~ wt + hp"')
    parser.add_argument("file", help="a table with a header row")
    parser.add_argument("--format", choices=["text", "markdown", "html", "latex"], default="text")
    given = parser.parse_args(arguments)
    try:
        with warnings.catch_warnings(record=True) as cautions:
            report = estimate(given.formula, read_table(given.file)).summary()
    except StatregError as error:
        print(f"statreg: {error}", file=sys.stderr)
        return 1
    for caution in cautions:
        print(f"statreg: warning: {caution.message}", file=sys.stderr)
    print(getattr(report, f"to_{given.format}")())
    return 0
