"""The command line."""

from pathlib import Path

import pytest

import statreg as sr
from statreg.cli import main

CARS = str(Path(__file__).parents[1] / "data" / "cars.csv")


@pytest.mark.parametrize("form", ["text", "markdown", "html", "latex"])
def test_prints_the_report(form, capsys):
    assert main(["dist ~ speed", CARS, "--format", form]) == 0
    report = sr.lm("dist ~ speed", sr.dataset("cars")).summary()
    assert getattr(report, f"to_{form}")() in capsys.readouterr().out


@pytest.mark.parametrize(
    ("formula", "path", "cause"), [("dist ~ sped", CARS, "speed"), ("y ~ x", "no.csv", "no.csv")]
)
def test_a_mistake_is_a_short_message(formula, path, cause, capsys):
    assert main([formula, path]) == 1
    printed = capsys.readouterr()
    assert cause in printed.err
    assert not printed.out
