"""Formula-driven statistical modelling in the R style.

>>> import statreg as sr
>>> fit = sr.lm("mpg ~ wt + I(hp**2)", sr.dataset("mtcars"))
>>> round(sr.summary(fit).r_squared, 3)
0.802
"""

import gc as _gc
import importlib as _importlib
import typing as _typing

# Importing pandas and scipy makes no garbage, but looking for some takes a tenth of the time.
_collecting = _gc.isenabled()
_gc.disable()
try:
    from statreg.bundled import *
    from statreg.errors import DataError as DataError
    from statreg.errors import FitError as FitError
    from statreg.errors import FormulaError as FormulaError
    from statreg.errors import StatregError as StatregError
    from statreg.errors import StatregWarning as StatregWarning
    from statreg.models.lm import lm as lm
    from statreg.verbs.design import *
    from statreg.verbs.influence import *
    from statreg.verbs.plots import *
    from statreg.verbs.results import *
finally:
    if _collecting:
        if not _gc.get_freeze_count():  # What the program froze must stay frozen.
            # This moves the new objects to the oldest generation, without the two searches.
            _gc.freeze()
            _gc.unfreeze()
        _gc.enable()

__version__ = "0.2.0"

if _typing.TYPE_CHECKING:
    from statreg.files import *
    from statreg.models.by_group import *
    from statreg.models.estimate import estimate as estimate
    from statreg.models.glm import *
    from statreg.models.lmer import *
    from statreg.models.multinom import *
    from statreg.models.nls import *
    from statreg.models.pca import pca as pca
    from statreg.models.rq import *
    from statreg.models.smoothers import *
    from statreg.verbs.classes import *
    from statreg.verbs.curves import *
    from statreg.verbs.inference import *
    from statreg.verbs.terms import *
else:
    # These load when one of their names is first used, so that the import is quicker.
    _LATER = (
        "verbs.curves", "verbs.classes", "verbs.terms", "verbs.inference", "files",
        "models.smoothers", "models.pca", "models.glm", "models.rq", "models.lmer",
        "models.multinom", "models.nls", "models.estimate", "models.by_group",
    )  # fmt: skip

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return [one for one in __dir__() if one[0] != "_" and callable(globals()[one])]
        namesakes_first = sorted(_LATER, key=lambda place: not place.endswith(f".{name}"))
        for place in () if name.startswith("__") else namesakes_first:
            _load(place)
            if name in globals():
                return globals()[name]
        raise AttributeError(f"module 'statreg' has no attribute {name!r}")

    def __dir__() -> list[str]:
        for place in _LATER:
            _load(place)
        return sorted(globals())

    def _load(place: str) -> None:
        module = _importlib.import_module(f"statreg.{place}")
        for name in getattr(module, "__all__", [place.rpartition(".")[2]]):
            globals().setdefault(name, getattr(module, name))
