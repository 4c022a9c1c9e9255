"""Any string gives a design or a StatregError, and oversized input is refused before allocating."""

import random
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import statreg as sr
from statreg.formula.elementwise import ELEMENTWISE
from statreg.formula.functions import FUNCTIONS
from statreg.formula.shorthand import shorthands

DATA = pd.DataFrame(
    {
        "y": [2.3, 2.9, 4.4, 4.6, 6.1, 7.2, 7.4, 9.1, 8.0, 9.9],
        "x": [1, 2, 3, 4, 5, 6, 7, 8, 9, np.nan],
        "g": list("abcabcabca"),
        "t": [True, False] * 5,
        "d": pd.date_range("2024-01-01", periods=10),
    }
)
ATOMS = [
    "x", "x", "y", "g", "g", "t", "d", ".", "0", "1", "2", "3", "0.5", "1e300", "-1", "'a'",
    "TRUE", "NA", "NULL", "Inf", "pi", "c()", "c(2, 5)", "contr.sum", "`x`", "p", "''",
]  # fmt: skip
OPERATORS = ["+", "+", "-", "*", ":", "/", "^", "%in%", "%%", "|", "||", "&", "==", "<", "~"]
CALLS = sorted(
    name
    for name in {*FUNCTIONS, *shorthands(), *(name for name, _ in ELEMENTWISE), "offset", "nl"}
    if name[0].isalpha()
) + sorted(name for name in FUNCTIONS if name[0].isalpha())
KEYWORDS = [""] * 14 + ["df=", "degree=", "levels=", "labels=", "knots=", "base=", "raw=", "by="]


def grown(draw, depth):
    kind = draw.random()
    if depth == 0 or kind < 0.25:
        return draw.choice(ATOMS)
    if kind < 0.5:
        return f"({grown(draw, depth - 1)} {draw.choice(OPERATORS)} {grown(draw, depth - 1)})"
    if kind < 0.55:
        return draw.choice(["-%s", "!%s", "p[%s]"]) % grown(draw, depth - 1)
    count = draw.choice([0, 1, 1, 1, 2, 2, 3])
    arguments = (draw.choice(KEYWORDS) + grown(draw, depth - 1) for _ in range(count))
    return f"{draw.choice(CALLS)}({', '.join(arguments)})"


def mangled(draw, text):
    place = draw.randrange(len(text))
    junk = draw.choice([*"()[]{}`'\"\\#$@;,=~%\0\n é²٣", "", "__import__('os')", "lambda: 0"])
    return text[:place] + junk + text[place + draw.randrange(3) :]


@pytest.mark.parametrize("seed", range(4))
def test_any_string_gives_a_design_or_our_error(seed):
    draw, designs = random.Random(seed), 0
    for _ in range(1500):
        formula = f"{grown(draw, 1) if draw.random() < 0.2 else 'y'} ~ {grown(draw, 3)}"
        formula = mangled(draw, formula) if draw.random() < 0.15 else formula
        with warnings.catch_warnings(action="ignore", category=sr.StatregWarning):
            try:
                design = sr.model_matrix(formula, DATA)
                assert np.isfinite(design).all(axis=None), formula
                designs += 1
                fit = sr.lm(formula, DATA)
                assert str(fit.summary())
                assert len(fit.predict(DATA.loc[design.index[:2]])) == len(design.index[:2])
            except sr.StatregError:
                pass
            except Exception as error:
                raise AssertionError(formula) from error
    assert designs > 100


LIMITS = """
import resource
import numpy as np, pandas as pd, statreg as sr
n = 200_000
data = pd.DataFrame({"y": np.arange(n) % 7.0, "x": np.arange(n) / n})
data = data.assign(a=data.index % 150, b=data.index // 7 % 140, big=data.index % 19_000)
wide = pd.DataFrame(np.eye(60)).add_prefix("v")
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 2**30, held + 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for call, formula, table, blamed in [
    (sr.lm, "y ~ " + "log(" * 5000 + "x" + ")" * 5000, data, "100 deep"),
    (sr.lm, "y ~ " + "-" * 5000 + "x", data, "100 deep"),
    (sr.lm, "y ~ x" + "^2" * 5000, data, "100 deep"),
    (sr.lm, "y ~ x" + " + x" * 200_000, data, "500,000"),
    (sr.lm, "y ~ " + "round(" * 60 + "x" + ", 1)" * 60 + " + " + "xor(" * 90 + "x" + ",x)" * 90, data, "too large"),
    (sr.lm, "v0 ~ .^59", wide, "20,000"),
    (sr.lm, "v0 ~ " + "*".join(wide.columns[1:]), wide, "20,000"),
    (sr.lm, "y ~ factor(a)*factor(b)", data, "factor(a):factor(b)"),
    (sr.lm, "y ~ factor(x)", data, "factor(x)"),
    (sr.lm, "y ~ x + factor(big)", data, "factor(big)"),
    (sr.lm, "y ~ C(big, contr.sum)", data, "C(big, contr.sum)"),
    (sr.lm, "y ~ bs(x, df=19000)", data, "bs(x, df = 19000)"),
    (sr.lm, "y ~ poly(x, a, b, big, degree=100)", data, "poly("),
    (sr.lm, "y ~ cut(x, 1:1e9)", data, "1:1e+09"),
    (sr.model_matrix, "y ~ factor(a):factor(y):factor(y > 3)", data, "factor(a):factor(y)"),
    (sr.multinom, "big ~ x", data, "big"),
]:
    try:
        call(formula, table)
    except sr.StatregError as error:
        assert blamed in str(error), error
    else:
        raise AssertionError(formula[:80])
"""  # noqa: E501


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on a process")
def test_size_limits_hold_under_a_cap_on_memory_and_time():
    root = Path(sr.__file__).parents[1]
    done = subprocess.run([sys.executable, "-c", LIMITS], capture_output=True, text=True, cwd=root)
    assert done.returncode == 0, done.stderr[-2000:]
