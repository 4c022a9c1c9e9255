"""The examples in the README and the manual give the output that they show."""

import doctest
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import statreg as sr

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    page.name: "\n".join(re.findall(r"^```pycon\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    for page in PAGES
    if "```pycon" in (text := page.read_text(encoding="utf-8"))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A blank line inside an example's output does not end it, as it would in a docstring.
    text = re.sub(r"\n(?=\n(?!>>>|\n|$))", "\n<BLANKLINE>", EXAMPLES[page])
    examples = doctest.DocTestParser().get_doctest(
        text, {"sr": sr, "np": np, "pd": pd}, page, page, 0
    )
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    with pd.option_context("display.width", 100, "display.max_columns", 20):
        failed, attempted = runner.run(examples)
    assert attempted
    assert not failed
