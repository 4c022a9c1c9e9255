"""The command line."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import close

import statreg as sr
from statreg.cli import flags, main

ROOT = Path(__file__).parents[1]
CARS = str(ROOT / "data" / "cars.csv")


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("form", flags.FORMATS)
def test_prints_the_report(form, capsys):
    assert main(["dist ~ speed", CARS, "--format", form]) == 0
    report = sr.lm("dist ~ speed", sr.dataset("cars")).summary()
    assert getattr(report, f"to_{form}")() in capsys.readouterr().out


CURVE = "rate ~ nl(a * conc / (v + conc))"


@pytest.mark.parametrize(
    ("model", "name", "formula", "words", "options"),
    [
        ("lm", "cars", "dist ~ I(speed^k)", "--weights 1/speed --subset speed>=9 --env k=2",
         {"weights": "1/speed", "subset": "speed>=9", "env": {"k": 2}}),
        ("lm", "iris", "Sepal.Width ~ Species", "--contrasts Species=contr.sum",
         {"contrasts": {"Species": "contr.sum"}}),
        ("nls", "puromycin", CURVE, "--start a=200,v=0.1", {"start": {"a": 200, "v": 0.1}}),
        ("nls", "cars", "dist ~ a*speed^b", "--start b=1", {"start": {"b": 1}}),
        ("nls", "puromycin", CURVE, "--bounds a=:180,v=0:1",
         {"bounds": {"a": (None, 180), "v": (0, 1)}}),
        ("nls", "puromycin", CURVE, "--fixed a=200", {"fixed": {"a": 200}}),
        ("multinom", "iris", "Species ~ .", "--components 0.95 --quadratic --reference virginica",
         {"components": 0.95, "quadratic": True, "reference": "virginica"}),
        ("pca", "trees", "~ .", "--no-scale --components 2", {"scale": False, "components": 2}),
        ("glm", "quine", "Days ~ Sex", "--family poisson --link sqrt",
         {"family": "poisson", "link": "sqrt"}),
        ("rq", "engel", "foodexp ~ income", "--tau 0.1,0.9 --se iid",
         {"tau": [0.1, 0.9], "se": "iid"}),
        ("rq", "engel", "foodexp ~ income", "--model rq", {}),
        ("lmer", "sleepstudy", "Reaction ~ Days + (1 | Subject)", "--no-reml", {"reml": False}),
        ("loess", "cars", "dist ~ speed", "--span 0.9 --degree 1 --robust",
         {"span": 0.9, "degree": 1, "robust": True}),
        ("smooth_spline", "cars", "dist ~ speed", "--df 4", {"df": 4}),
    ],
)  # fmt: skip
def test_every_model(model, name, formula, words, options, capsys):
    path = ROOT / "data" / f"{name}.csv"
    assert main([formula, str(path), *words.split()]) == 0
    report = getattr(sr, model)(formula, pd.read_csv(path), **options).summary()
    assert capsys.readouterr().out == f"{report}\n"


def test_every_keyword_has_a_flag():
    def keywords(function):
        parameters = inspect.signature(function).parameters.values()
        return {one.name for one in parameters if one.kind is one.KEYWORD_ONLY}

    taken = set().union(*(keywords(getattr(sr, model)) for model in flags.MODELS))
    assert taken == {flag.keyword for flag in flags.MODEL_FLAGS}
    assert keywords(sr.read_table) == {flag.keyword for flag in flags.FILE_FLAGS}


def test_predictions(capsys):
    Path("new.csv").write_text("car;speed\nA;21,5\nB;NA\n")
    arguments = ["dist ~ speed", CARS, "--predict", "new.csv", "--interval", "prediction"]
    fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    expected = fit.predict({"speed": [21.5, None]}, interval="prediction")
    assert main(arguments) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[-3:]]
    assert rows[0] == ["speed", "fit", "lwr", "upr"]
    close(rows[1][1:], [21.5, *expected.iloc[0]], 1e-4)
    assert rows[2] == ["2", "NA", "NA", "NA", "NA"]
    assert main([*arguments, "--save", "out.csv"]) == 0
    saved = pd.read_csv("out.csv")
    assert list(saved) == ["car", "speed", "fit", "lwr", "upr"]
    close(saved[list(expected)], expected, 1e-14)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (",speed\n2,4\n4,9\n", ["2", "4"]),
        (",speed\n0,4\n1,9\n", ["0", "1"]),
        ("speed\n4\n9\n", ["1", "2"]),
    ],
)
def test_predictions_keep_row_names_or_count_from_one(text, labels, capsys):
    Path("new.csv").write_text(text)
    assert main(["dist ~ speed", CARS, "--predict", "new.csv"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[-2:]] == labels
    assert main(["dist ~ speed", CARS, "--predict", "new.csv", "--save", "out.csv"]) == 0
    assert Path("out.csv").read_text().startswith(text.split()[0] + ",fit")


def test_new_labels_that_look_like_numbers(capsys):
    Path("a.csv").write_text("y,g\n1,01\n3,01\n5,low\n7,low\n9,high\n11,high\n")
    Path("new.csv").write_text("g\n01\n")
    assert main(["y ~ g", "a.csv", "--predict", "new.csv"]) == 0
    assert capsys.readouterr().out.split()[-2:] == ["01", "2.0000"]


def test_a_doubt_matters_only_in_a_column_in_use(capsys):
    Path("a.csv").write_text("y,x,day\n1,1,01/02/2024\n3,2,02/02/2024\n4,3,03/02/2024\n")
    assert main(["y ~ x", "a.csv"]) == 0
    for formula in ("y ~ day", "y ~ ."):
        assert main([formula, "a.csv"]) == 1
        assert "Pass --dayfirst or --no-dayfirst." in capsys.readouterr().err
    assert main(["y ~ day", "a.csv", "--dayfirst"]) == 0
    assert "1.5000" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["dist ~ sped", CARS], "speed"),
        (["y ~ x", "no.csv"], "no.csv"),
        (["dist ~ speed", CARS, "--env", "k"], "NAME=VALUE"),
        (["speed ~ dist", CARS, "--predict", "odd.csv", "--decimal", ","], "odd.csv: The data"),
        (["n ~ 1", "odd.csv"], "--na-values '(3)'"),
        ([CARS, "dist ~ speed"], "formula comes first"),
        (["dist", "~", "speed", CARS], "quotes"),
        (["dist ~ speed"], "FILE"),
        (["dist ~ speed", CARS, "--wieghts", "x"], "--weights"),
        (["dist ~ speed", CARS, "--model", "lm", "--tau", "0.5"], "--tau does not apply to lm"),
        (["dist ~ speed", CARS, "--tau", "90"], "--tau must be"),
        (["dist ~ speed", CARS, "--start", "a=1,b="], "NAME=VALUE"),
        (["dist ~ speed", CARS, "--interval", "confidence"], "--predict"),
        (["dist ~ speed", CARS, "--predict", "odd.csv"], "--predict-decimal ','"),
        (["dist ~ speed", CARS, "--predict", CARS, "--save", "no/out.csv"], "cannot be written"),
        (["speed ~ 1", "odd.csv", "--predict", CARS, "--save", "./odd.csv"], "overwritten"),
        (["dist ~ speed", CARS, "--plot", "out.doc"], ".png"),
    ],
)
def test_a_mistake_is_a_short_message(arguments, cause, capsys):
    Path("odd.csv").write_text("speed;n\n1,234;1\n5;2\n6;(3)\n7;4\n")
    assert main(arguments) in (1, 2)
    printed = capsys.readouterr()
    assert cause in printed.err
    assert printed.err.count("\n") <= 2
    assert not printed.out


def test_warnings_go_to_the_error_stream(capsys):
    assert main(["dist ~ speed^2", CARS]) == 0
    assert capsys.readouterr().err.startswith("statreg: warning: ")


def test_version_and_help(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"statreg {sr.__version__}\n"
    assert main(["--help"]) == 0
    assert "smooth_spline" in capsys.readouterr().out


def run(arguments, stdout, **environment):
    return subprocess.run(
        [sys.executable, "-m", "statreg", *arguments],
        stdout=stdout,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
    )


def test_a_closed_pipe_is_quiet():
    reading, writing = os.pipe()
    os.close(reading)
    done = run(["dist ~ speed", CARS], writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_console_that_lacks_a_letter():
    Path("a.csv").write_text("y,ração\n1,1\n3,2\n4,3\n", encoding="utf-8")
    done = run(["y ~ .", "a.csv"], subprocess.PIPE, PYTHONIOENCODING="ascii")
    assert (done.returncode, done.stderr) == (0, b"")
    assert rb"ra\xe7\xe3o" in done.stdout


def test_plot(capsys):
    assert main(["dist ~ speed", CARS, "--plot", "out.png"]) == 0
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")
    assert main(["dist ~ speed", CARS, "--plot", "out.svg", "--kind", "qq"]) == 0
    assert "<svg" in Path("out.svg").read_text(encoding="utf-8")
    assert main(["dist ~ speed", CARS, "--plot", "no.png", "--kind", "pie"]) == 1
    assert "qq" in capsys.readouterr().err
    assert not Path("no.png").exists()
