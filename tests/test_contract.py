"""Every verb on every model gives a result, or an error that names what to use instead."""

import functools
import inspect
import re

import pandas as pd
import pytest
from fits import MODELS, fitted_model, simulated
from matplotlib import pyplot

import statreg as sr
from statreg.fit.base import Fit

pytestmark = pytest.mark.filterwarnings("ignore::statreg.StatregWarning")

PUBLIC = {name: getattr(sr, name) for name in sr.__all__}
VERBS = [
    name
    for name, value in PUBLIC.items()
    if inspect.isfunction(value)
    and (
        next(iter(inspect.signature(value).parameters), "") in ("fit", "fits")
        or name == "model_matrix"
    )
]


@functools.cache
def fit_of(model):
    data = simulated()
    replicates = data.head(20).assign(y=data.y + 0.3)
    return fitted_model(model, pd.concat([data, replicates], ignore_index=True))


def arguments(verb, fit):
    named = fit if verb in ("delta_method", "linear_hypothesis") else None
    names = getattr(getattr(named, "estimates", None), "names", ("a", "b"))
    first, second = (f"`{name}`" for name in names[-2:])
    return {
        "add1": (["~ . + times"], {}),
        "bootstrap": ([20, 1], {}),
        "compare": ([fit], {}),
        "cross_validate": ([3, 1], {}),
        "delta_method": ([f"{first}/{second}"], {}),
        "emmeans": (["~ g" if "g" in getattr(fit, "formula", "") else "~ x"], {}),
        "inverse_predict": ([0.5], {}),
        "linear_hypothesis": ([f"{first} = {second}"], {}),
        "predict": ([simulated().head(3)], {}),
        "step": ([], {"trace": False}),
        "update": ([], {"subset": "x > 1.5"}),
    }.get(verb, ([], {}))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("verb", VERBS)
def test_a_result_or_an_alternative(verb, model):
    fit = fit_of(model)
    args, keywords = arguments(verb, fit)
    try:
        result = getattr(sr, verb)(fit, *args, **keywords)
    except sr.StatregError as error:
        offered = set(re.findall(r"\w+", str(error))) & set(PUBLIC) - {verb, fit.kind}
        assert offered or re.search(r"\w=|\w\(\w", str(error)), error
        with pytest.raises(sr.StatregError):
            getattr(fit, verb)(*args, **keywords)
        return
    again = getattr(fit, verb)(*args, **keywords)
    pyplot.close("all")
    if isinstance(result, pd.DataFrame | pd.Series):
        assert result.equals(again)
        assert result.notna().any(axis=None)
    else:
        assert result is not None
        assert repr(result) == repr(again)
    if isinstance(result, Fit) or hasattr(result, "to_latex"):
        assert repr(result)


@pytest.mark.parametrize("verb", VERBS)
def test_a_verb_refuses_what_is_not_a_fit(verb):
    args, keywords = arguments(verb, None)
    with pytest.raises(sr.StatregError):
        getattr(sr, verb)(simulated(), *args, **keywords)


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_has_an_example(name):
    assert ">>>" in PUBLIC[name].__doc__
