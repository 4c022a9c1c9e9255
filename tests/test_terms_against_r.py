"""anova, drop1, add1 and step give R's tables, for every model that has them."""

import numpy as np
import pandas as pd
import pytest
from support import REFERENCE, close, reference

import statreg as sr

D = pd.read_csv(REFERENCE / "unbalanced.csv")
NAMES = {
    **{name: getattr(sr, name) for name in sr.__all__},
    **{name: sr.dataset(name) for name in ("cars", "mtcars", "puromycin")},
    "air": sr.dataset("airquality"),
    "d": D,
    "holed": D.query("not (a == 'a3' and b == 'b4') and not (a == 'a1' and b == 'b2')"),
}
CALLS = list(reference("terms"))


def tolerance(call):
    """What R's own solver reaches. lmerTest takes numerical derivatives."""
    models = {"lmer(": 1e-4, "nls(": 1e-5, "multinom(": 1e-5, "glm(": 1e-6, "rq(": 1e-6}
    return next((one for model, one in models.items() if model in call), 1e-8)


@pytest.mark.parametrize("call", [call for call in CALLS if ".step(" not in call])
def test_table(call):
    table, expected = eval(call, NAMES), reference("terms")[call]
    by_column = np.array(expected["values"], dtype=float).reshape(len(expected["columns"]), -1)
    columns = dict(zip(expected["columns"], by_column, strict=True))
    if "quasi" in call:
        columns.pop("AIC", None)
    assert list(table.columns) == list(columns)
    if expected["rows"]:
        assert [str(label) for label in table.index] == expected["rows"]
    for name, values in columns.items():
        if name in ("Sum Sq", "Sum of Sq"):  # For a term with no df car gives NA, and R rounding.
            values = np.where((table["Df"] == 0) if "Df" in table else False, 0, values)
        close(table[name], values, tolerance(call))


@pytest.mark.parametrize("call", [call for call in CALLS if ".step(" in call])
def test_selection(call):
    fit, expected = eval(call, NAMES), reference("terms")[call]
    assert [set(label.split(":")) for label in fit.request.terms.labels] == [
        set(label.split(":")) for label in expected["terms"]
    ]
    close(fit.loglik(), expected["loglik"], tolerance(call))
    if expected["path"]:
        close(fit.steps.iloc[:, -1], expected["path"], tolerance(call))
