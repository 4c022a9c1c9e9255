"""Every case of a model on a shape of input: statreg's job, and its peers'."""

import contextlib
import copy
import functools
import sys
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from harness import Contender, Peers, Python, R

from grid import plots
from grid.commands import command_cases
from grid.counterparts import COUNTERPARTS, Counterpart, for_model, predicted_in_r
from grid.models import MODELS, Model, Shape, data_for, fitted
from grid.verbs import CALLS, Call
from statreg.plots.catalogue import kinds_for

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from test_contract import VERBS

# How closely R's default fit agrees with the exact one. Its smoothers interpolate or thin knots.
_TOLERANCES = {"lm": 1e-6, "pca": 1e-6, "loess": 0.05, "smooth_spline": 0.02}
_ITERATED, _PRINTED = 1e-3, 2e-3


class Case(NamedTuple):
    data: pd.DataFrame
    ours: Contender
    peers: Peers
    tolerance: float | None  # None if there are no numbers to compare.


@functools.lru_cache(maxsize=4)
def cases(model_name: str, shape: Shape) -> dict[str, Case]:
    model = MODELS[model_name]
    data, fit = data_for(model.response, shape), fitted(model, shape)
    tolerance = _TOLERANCES.get(model.name, _ITERATED)

    def case(call: Call, counterparts: list[Counterpart]) -> Case:
        def job(data: pd.DataFrame) -> Any:
            return call(copy.copy(fit), data)  # So that no run inherits a cache.

        one = for_model(model.name, counterparts)
        if one is None:
            return Case(data, Python("statreg", job, lambda _: []), {}, None)
        peers = _r_peers(one, model, shape)
        return Case(
            data,
            Python("statreg", job, one.numbers),
            peers,
            None if one.answer == "NULL" else max(tolerance, one.tolerance),
        )

    found = {}
    for verb in sorted({*VERBS, *CALLS} - {"plot"}):
        plain = functools.partial(_without_arguments, verb)
        found[verb] = case(CALLS.get(verb, plain), COUNTERPARTS.get(verb, []))
    if model.name == "pca":
        found["predict"].peers["scikit-learn"] = _sklearn_scores(data)
    for kind in kinds_for(fit):
        found[f"plot {kind}"] = case(functools.partial(plots.draw, kind), plots.counterparts(kind))
    for name, (ours, peers) in command_cases(model, shape, next(iter(kinds_for(fit)))).items():
        found[name] = Case(data, ours, peers, None if "plot" in name else max(tolerance, _PRINTED))
    return found


def _without_arguments(verb: str, fit: Any, _: pd.DataFrame) -> Any:
    return getattr(fit, verb)()


def _sklearn_scores(data: pd.DataFrame) -> Python:
    names = list(data.filter(like="x"))
    with contextlib.suppress(ImportError):  # It is then reported as skipped.
        from sklearn import decomposition, pipeline, preprocessing

        steps = preprocessing.StandardScaler(), decomposition.PCA()
        fit = pipeline.make_pipeline(*steps).fit(data[names])
    return Python(
        "sklearn",
        lambda data: fit.transform(data[names]),
        lambda scores: abs(scores[:, 0]) * (1 - 1 / len(data)) ** 0.5,
    )


def _r_peers(counterpart: Counterpart, model: Model, shape: Shape) -> Peers:
    def filled(code: str) -> str:
        return code.replace("SLOPE", model.slope).replace("PREDICTED", predicted_in_r(model.name))

    job, answer = filled(counterpart.job), filled(counterpart.answer)
    peers: Peers = {"R": R(job, answer=answer, setup=model.in_r(shape))}
    if counterpart.absorbed:
        peers["fixest"] = R(job, answer=answer, setup=model.in_r(shape, absorbed=True))
    return peers
