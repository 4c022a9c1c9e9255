"""The class that every model's fit derives from."""

import functools
from typing import TYPE_CHECKING, Any

from statreg.errors import FormulaError
from statreg.fit.base import Fit
from statreg.fit.capability import MODEL_VERBS, MissingVerb, not_applicable
from statreg.frame.request import Request
from statreg.plots.methods import PlotMethods
lazy from statreg.analysis import methods

if TYPE_CHECKING:  # It would take every misspelt attribute for granted if it saw `__getattr__`.
    from statreg.analysis.methods import AnalysisMethods
else:

    class AnalysisMethods:
        """Takes on the methods of its namesake when one is first missed, for a quicker import."""

        def __getattr__(self, name: str) -> Any:
            if name in MODEL_VERBS and not hasattr(type(self), name):
                raise MissingVerb(str(not_applicable(name, self)))
            if not name.startswith("_") and not hasattr(type(self), name):
                _bind_analyses()
            return object.__getattribute__(self, name)

        def __dir__(self) -> list[str]:
            _bind_analyses()
            return super().__dir__()

    @functools.cache
    def _bind_analyses() -> None:
        for name, verb in vars(methods.AnalysisMethods).items():
            if not name.startswith("_"):
                setattr(AnalysisMethods, name, verb)


class Model(AnalysisMethods, PlotMethods, Fit):
    """A fit, with the verbs of the layers above `Fit` as its methods."""


def check_plain(request: Request, mean: bool = False, random: bool = False) -> None:
    """Refuse `nl()` or a random term in a model that does not take it, naming one that does."""
    terms, name = request.terms, request.model.__name__
    if terms.mean is not None and not mean:
        raise FormulaError(f"{name}() takes no nl() term. Use nls(), or estimate().")
    if terms.random and not random:
        raise FormulaError(
            f"({terms.random[0].text}) is a random term, which {name}() does not take. "
            "Use lmer(); for a logical or, write it inside I()."
        )
