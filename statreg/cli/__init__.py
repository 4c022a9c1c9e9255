"""The command line: a formula and a file in, a report out."""

from statreg.cli.run import main

__all__ = ["main"]
