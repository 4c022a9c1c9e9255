"""What must not change a fit, and identities that every fit must keep."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from fits import MODELS, fitted_model, simulated
from support import close

import statreg as sr

DATA = simulated()
every_model = pytest.mark.parametrize("model", MODELS)


def predictions(fit, data):
    options = {"glm": {"type": "response"}, "multinom": {"type": "probs"}}.get(fit.kind, {})
    return fit.predict(data, **options)


def assert_same(fit, other, tolerance=1e-7):
    close(predictions(fit, DATA), predictions(other, DATA), tolerance)
    np.testing.assert_allclose(fit.glance(), other.glance(), rtol=tolerance, atol=1e-12)
    if hasattr(fit, "vcov"):
        close(fit.tidy().std_error, other.tidy().std_error, tolerance)


@every_model
def test_row_order_and_index(model):
    shuffled = DATA.sample(frac=1, random_state=1)
    assert_same(fitted_model(model, shuffled.set_axis(["p", "q"] * 80)), fitted_model(model))


@every_model
def test_dtypes(model):
    dtypes = {"x": "float32", "z": "Float64", "g": "category", "site": object, "count": "UInt16"}
    assert_same(
        fitted_model(model, DATA.astype(dtypes | {"event": "boolean"})), fitted_model(model)
    )


@every_model
def test_block_size(model, monkeypatch):
    whole = fitted_model(model)
    whole.summary()
    monkeypatch.setattr("statreg.frame.rows.BLOCK_ROWS", (37, 37))
    assert_same(fitted_model(model), whole)


@every_model
@pytest.mark.parametrize(("scale", "shift"), [(2.0**-30, 0), (1e7, 0), (1, 2.0**30)])
def test_the_units_of_a_predictor(model, scale, shift):
    shift = 0 if model == "nls" else shift  # Its curve passes through the origin.
    moved = DATA.assign(x=DATA.x * scale + shift)
    fit, plain = fitted_model(model, moved), fitted_model(model)
    close(predictions(fit, moved), predictions(plain, DATA), 1e-6)
    if hasattr(fit, "vcov") and model not in ("nls", "components"):
        slopes = [
            one.tidy().query("term == 'x'")[["estimate", "std_error"]] for one in (fit, plain)
        ]
        close(slopes[0] * scale, slopes[1], 1e-6)


@pytest.mark.parametrize("model", ["lm", "nls", "binomial", "poisson", "gamma", "multinom", "rq"])
def test_integer_weights_are_repeated_rows(model):
    repeated = fitted_model(model, DATA.loc[DATA.index.repeat(DATA.times)])
    close(fitted_model(model, weights="times").coef(), repeated.coef(), 1e-7)


@every_model
def test_predictions_on_the_training_rows_are_the_fitted_values(model):
    fit = fitted_model(model)
    close(predictions(fit, DATA), fit.scores if model == "pca" else fit.fitted())


def test_closed_form_influence_is_actual_deletion():
    data = DATA.head(30)
    fit = fitted_model("lm", data, weights="times")
    without = [fit.update(data=data.drop(row)) for row in data.index]
    sigmas, roots = np.array([one.sigma() for one in without]), np.sqrt(data.times)
    changes = np.array([fit.coef() - one.coef() for one in without])
    left_out = data.y - [one.predict(data.loc[[row]]).item() for row, one in enumerate(without)]
    covariance, hat = fit.vcov().to_numpy(), fit.hatvalues()
    close(fit.dfbeta(), changes)
    close(fit.dfbetas(), changes / np.outer(sigmas / fit.sigma(), np.diag(covariance) ** 0.5))
    close(fit.press(), ((roots * left_out) ** 2).sum())
    close(hat, 1 - fit.residuals() / left_out)
    close(fit.rstudent(), roots * left_out * np.sqrt(1 - hat) / sigmas)
    close(fit.dffits(), roots * (left_out - fit.residuals()) / (sigmas * np.sqrt(hat)))
    close(fit.cooks_distance(), (changes @ np.linalg.inv(covariance) * changes).mean(axis=1))
    close(
        fit.covratio(), [np.linalg.det(one.vcov()) / np.linalg.det(covariance) for one in without]
    )


def test_fits_pass_to_a_fresh_process():
    fits = [fitted_model(model) for model in MODELS]
    for fit in fits[::2]:  # With and without what a summary caches.
        fit.summary()
    code = (
        "import pickle, sys; fits, new = pickle.load(sys.stdin.buffer);"
        "found = [(str(f.summary()), f.predict(new), f.update()) for f in fits];"
        "pickle.dump(found, sys.stdout.buffer)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps((fits, DATA)), capture_output=True,
        cwd=Path(sr.__file__).parents[1],
    )  # fmt: skip
    assert done.returncode == 0, done.stderr.decode()
    for fit, (report, predicted, refit) in zip(fits, pickle.loads(done.stdout), strict=True):
        assert report == str(fit.summary()) == str(refit.summary())
        assert predicted.equals(fit.predict(DATA))


def test_fits_from_several_threads():
    jobs = [(model, seed) for model in MODELS for seed in (1, 2, 3)]

    def report(job):
        return str(fitted_model(job[0], simulated(seed=job[1])).summary())

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as pool:
            together = list(pool.map(report, jobs))
    finally:
        sys.setswitchinterval(interval)
    assert together == [report(job) for job in jobs]
