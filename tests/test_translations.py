"""Every statreg line in the translation tables runs, in the order of its page."""

import doctest
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

DOCS = Path(__file__).parents[1] / "docs"
TABLE = re.compile(r"^\| \w+ \| statreg \|\n\|---\|---\|\n((?:\|.*\n)+)", re.MULTILINE)
ROW = re.compile(r"\| `(.+)` \| `(.+)` \|")


def translations(text):
    rows = [row for table in TABLE.findall(text) for row in table.splitlines()]
    return [ROW.fullmatch(row.replace(r"\|", "|")).groups() for row in rows]


@pytest.mark.parametrize("page", ["from-r.md", "from-statsmodels.md"])
def test_every_line_runs_and_gives_a_result(page):
    text = (DOCS / page).read_text(encoding="utf-8")
    names = {}
    for example in doctest.DocTestParser().get_examples(text):
        exec(example.source, names)
    lines = translations(text)
    assert len(lines) > 40
    for _, line in lines:
        exec(f"result = {line}", names)
        assert names["result"] is not None, line
        plt.close("all")
