"""Multinomial logistic regression against R."""

import math

import pytest
from support import close, reference

import statreg as sr


def test_against_r():
    expected = reference("core")["multinom"]
    fit = sr.multinom("race ~ age + smoke + I(lwt/100)", sr.dataset("birthwt"), weights="ftv + 1")
    assert fit.method == "ml"
    close(fit.coef(), expected["coef"], 1e-5)
    close(fit.tidy().std_error, expected["se"], 1e-5)
    close([fit.loglik(), fit.aic(), fit.bic()], expected["measures"])
    close(fit.predict(type="probs").head(6), expected["probs"], 1e-5)


def test_separation_turns_to_the_hidden_model_and_says_so():
    iris = sr.dataset("iris")
    fit = sr.estimate("Species ~ .", iris)
    assert "separated" in str(fit.summary())
    assert fit.confusion_matrix().counts.to_numpy().diagonal().tolist() == [50, 48, 49]
    with pytest.raises(sr.StatregError, match="hidden"):
        sr.multinom("Species ~ .", iris, method="ml")


def test_a_boolean_response_is_the_log_odds_of_true():
    fit = sr.estimate("b ~ 1", {"b": [True, True, True, False]})
    close(fit.coef(), [math.log(3)])
