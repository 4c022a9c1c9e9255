"""Nonlinear least squares against R."""

import numpy as np
import pytest
from support import close, reference

import statreg as sr


@pytest.mark.parametrize("start", [None, {"v": 1}, {"a": 200, "v": 0.1}])
@pytest.mark.parametrize("weights", [None, "1/conc"])
def test_against_r(start, weights):
    data, expected = (
        sr.dataset("puromycin"),
        reference("core")["nls TRUE" if weights else "nls FALSE"],
    )
    fit = sr.nls("rate ~ nl(a[state]*conc/(v + conc))", data, start=start, weights=weights)
    close(fit.coef(), expected["coef"], 1e-6)
    close(fit.vcov(), expected["vcov"], 1e-6)
    close([fit.sigma(), fit.loglik(), fit.aic(), fit.bic()], expected["measures"])


def test_noise_free_data_converge():
    x = np.array([1, 2, 3, 6, 8, 10.0])
    fit = sr.nls("y ~ nl(a*x/(v + x))", {"x": x, "y": 12 * x / (2 + x)}, start={"a": 10, "v": 1})
    close(fit.coef(), [12, 2], 1e-13)


def test_parameters_that_cannot_be_told_apart_are_named():
    with pytest.raises(sr.StatregError, match="size.*shift"):
        start = {"size": 5, "b": 0.1, "shift": 0.5}
        sr.nls("dist ~ nl(size*exp(b*speed + shift))", sr.dataset("cars"), start=start)


def test_no_name_is_reserved():
    data = sr.dataset("mtcars").rename(columns={"wt": "I", "hp": "S", "qsec": "N"})
    fit = sr.nls("mpg ~ nl(E + lambda*I + gamma*S + T*N)", data)
    assert list(fit.coef().index) == ["E", "lambda", "gamma", "T"]
    linear = sr.lm("mpg ~ I + S + N", data)
    close(fit.tidy().iloc[:, 1:], linear.tidy().iloc[:, 1:])
    close(fit.influence_measures(), linear.influence_measures(), 1e-8)


def test_zero_to_a_power_has_a_derivative():
    data = {"x": [0, 1, 2, 3, 4], "y": [0, 2.1, 3.2, 4.4, 5.2]}
    fit, without = (sr.nls("y ~ nl(a*x^b)", data, subset=subset) for subset in (None, "x > 0"))
    close(fit.coef(), without.coef())
    close(fit.vcov() * 3 / 2, without.vcov(), 1e-7)


def test_a_users_function_of_a_parameter():
    data, env = sr.dataset("puromycin"), {"rise": lambda x, v: x / (v + x)}
    own = sr.nls("rate ~ nl(a*rise(conc, v))", data, env=env)
    close(
        own.tidy().iloc[:, 1:],
        sr.nls("rate ~ nl(a*conc/(v + conc))", data).tidy().iloc[:, 1:],
        1e-7,
    )
