"""The labs run, give the numbers that are stored with them, and show each figure once."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

nbformat = pytest.importorskip("nbformat")
nbclient = pytest.importorskip("nbclient")
pytest.importorskip("ipykernel")

ROOT = Path(__file__).parents[1]
LABS = sorted((ROOT / "notebooks").glob("*.ipynb"))
NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
# How many steps a search takes may vary with the platform's rounding.
ITERATIONS = re.compile(r"\d+ iterations")

each_lab = pytest.mark.parametrize("path", LABS, ids=lambda path: path.stem)


@pytest.fixture
def execute(tmp_path, monkeypatch):
    """Run a notebook in place, in this interpreter, whatever kernels the user has installed."""
    kernel = tmp_path / "kernels" / "under-test"
    kernel.mkdir(parents=True)
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"argv": command, "display_name": "Under test", "language": "python"}
    (kernel / "kernel.json").write_text(json.dumps(spec), encoding="utf-8")
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.delenv("MPLBACKEND", raising=False)

    def run(notebook):
        resources = {"metadata": {"path": str(tmp_path)}}
        client = nbclient.NotebookClient(
            notebook, kernel_name=kernel.name, timeout=300, resources=resources
        )
        return code_cells(client.execute())

    return run


def read(path):
    return nbformat.read(path, as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def figures(cell):
    return sum("image/png" in output.get("data", {}) for output in cell.outputs)


def numbers(cell):
    """The numbers that a cell prints, in no order: pandas versions lay tables out differently."""
    text = "".join(
        output.get("text") or output.data["text/plain"]
        for output in cell.outputs
        if "image/png" not in output.get("data", {}) and output.get("name") != "stderr"
    )
    return sorted(map(float, NUMBER.findall(ITERATIONS.sub("", text))))


def test_there_are_eight_labs():
    assert [path.name[:2] for path in LABS] == [f"{number:02}" for number in range(1, 9)]


@each_lab
def test_a_lab_gives_its_stored_results(path, execute):
    for stored, fresh in zip(code_cells(read(path)), execute(read(path)), strict=True):
        complaints = "".join(out.text for out in fresh.outputs if out.get("name") == "stderr")
        assert "Warning" not in complaints, stored.source
        assert figures(fresh) == figures(stored) <= 1, stored.source
        assert numbers(fresh) == pytest.approx(numbers(stored), rel=1e-3), stored.source


@each_lab
def test_a_lab_is_stored_clean_and_complete(path):
    notebook = read(path)
    nbformat.validate(notebook)
    cells = code_cells(notebook)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert all(cell.outputs and not cell.metadata for cell in cells)
    assert sum(map(figures, cells)) >= 3
    assert "## Exercises" in notebook.cells[-1].source
    for output in (output for cell in cells for output in cell.outputs):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"
        assert " at 0x" not in output.get("data", {}).get("text/plain", "")
    assert path.stat().st_size < 600_000


def test_the_nonlinear_lab_typesets_its_equation():
    cells = code_cells(read(ROOT / "notebooks" / "04-nonlinear.ipynb"))
    (cell,) = (cell for cell in cells if "equation()" in cell.source)
    assert r"\frac{212.7" in cell.outputs[0].data["text/latex"]


@pytest.mark.parametrize("first", ["fit.plot()", "fit.plot()\nprint('done')"], ids=["last", "mid"])
def test_a_figure_shows_once(first, execute):
    # A kernel's first plot is a case of its own, since it is what loads matplotlib.
    expected = [
        ("import statreg as sr\nfit = sr.lm('dist ~ speed', sr.dataset('cars'))", 0),
        (first, 1),
        ("fit.plot('qq')", 1),
        ("sr.plot(fit, 'qq')\nprint('done')", 1),
        ("figure = fit.plot('curve')", 1),
        ("fit.plot('qq');", 1),
        ("fit.plot('qq')\nfit.plot('cooks')", 2),
        ("for kind in ['qq', 'cooks', 'curve']:\n    fit.plot(kind)", 3),
        ("import matplotlib.pyplot as plt\nfit.plot('qq')\nplt.show()", 1),
        ("_, (a, b) = plt.subplots(1, 2)\nfit.plot('qq', ax=a)\nfit.plot('cooks', ax=b)", 1),
        ("fit.coef()", 0),
    ]
    cells = [nbformat.v4.new_code_cell(source) for source, _ in expected]
    shown = execute(nbformat.v4.new_notebook(cells=cells))
    assert [(cell.source, figures(cell)) for cell in shown] == expected
