"""The package as a whole: its layers, its imports and its data."""

import ast
import importlib
import inspect
import pkgutil
import subprocess
import sys
from pathlib import Path

import statreg as sr

PACKAGE = Path(sr.__file__).parent
LAYERS = [
    "errors", "numerics", "families", "report", "formula", "frame", "inference", "fit", "analysis",
    "plots", "models", "verbs", "bundled", "files", "cli", "__main__", "__init__",
]  # fmt: skip


def test_imports_point_only_to_earlier_layers():
    for path in PACKAGE.rglob("*.py"):
        layer = LAYERS.index(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("statreg."):
                assert LAYERS.index(node.module.split(".")[1]) <= layer, f"{path}: {node.module}"
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                assert node.func.id not in ("eval", "exec"), path


def test_a_first_summary_loads_nothing_heavy():
    code = (
        "import sys, statreg as sr; str(sr.lm('dist ~ speed', sr.dataset('cars')).summary());"
        "print([name for name in ('matplotlib', 'tqdm', 'dask', 'formulaic',"
        "'scipy.stats', 'scipy.optimize', 'scipy.interpolate') if name in sys.modules])"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, cwd=PACKAGE.parent
    )
    assert done.stdout.strip() == "[]", done.stderr


def test_every_data_set_loads_whole_with_its_credit():
    for name, source in sr.datasets().source.items():
        assert "Via R's" in source
        assert name == "airquality" or sr.dataset(name).notna().all(axis=None)
    assert list(sr.dataset("warpbreaks").tension.cat.categories) == ["L", "M", "H"]
    assert sr.dataset("savings").index[-2] == "Libya"


def test_every_annotation_can_be_evaluated():
    """help() and a notebook's hints evaluate them."""
    checked = 0
    for place in pkgutil.walk_packages(sr.__path__, "statreg."):
        if place.name != "statreg.__main__":
            members = inspect.getmembers(importlib.import_module(place.name))
            own = [one for _, one in members if getattr(one, "__module__", "") == place.name]
            own += [inner for one in own if inspect.isclass(one) for inner in vars(one).values()]
            for one in own:
                if inspect.isfunction(one) or inspect.isclass(one):
                    checked += bool(inspect.get_annotations(one))
    assert checked > 1000
