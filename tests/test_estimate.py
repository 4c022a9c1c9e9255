"""`estimate` picks the model."""

import pytest
from fits import simulated

import statreg as sr


@pytest.mark.parametrize(
    ("formula", "options", "kind"),
    [
        ("y ~ x", {}, "lm"),
        ("y ~ nl(a*x/(v + x))", {}, "nls"),
        ("y ~ x + (1 | site)", {"reml": False}, "lmer"),
        ("~ x + y", {}, "pca"),
        ("kind ~ x", {}, "multinom"),
        ("y > 6 ~ x", {}, "multinom"),
        ("factor(times) ~ x", {}, "multinom"),
        ("cbind(count, times) ~ x", {}, "glm"),
        ("count ~ x", {"family": "poisson"}, "glm"),
        ("y ~ x", {"tau": 0.3}, "rq"),
    ],
)
def test_the_model_chosen(formula, options, kind):
    assert sr.estimate(formula, simulated(), **options).kind == kind
