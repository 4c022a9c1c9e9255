"""The class that every model's fit derives from."""

from typing import TYPE_CHECKING, Any

from statreg.analysis.curve_methods import CurveMethods
from statreg.analysis.inference_methods import InferenceMethods
from statreg.analysis.term_methods import TermMethods
from statreg.errors import FormulaError
from statreg.fit.base import Fit
from statreg.fit.capability import MODEL_VERBS, MissingVerb, not_applicable
from statreg.frame.request import Request
from statreg.plots.methods import PlotMethods


class Model(CurveMethods, TermMethods, InferenceMethods, PlotMethods, Fit):
    """A fit, with the verbs of the layers above `Fit` as its methods."""

    if not TYPE_CHECKING:  # Else every misspelt attribute would pass the type checker.

        def __getattr__(self, name: str) -> Any:
            if name in MODEL_VERBS and not hasattr(type(self), name):
                raise MissingVerb(str(not_applicable(name, self)))
            return object.__getattribute__(self, name)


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
