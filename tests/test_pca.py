"""Principal components against R."""

import numpy as np
import pandas as pd
import pytest
from support import close, reference

import statreg as sr


@pytest.mark.parametrize("scale", [True, False])
def test_against_r(scale):
    data, expected = sr.dataset("savings"), reference("core")[f"pca {str(scale).upper()}"]
    fit = sr.estimate("~ .", data, scale=scale)
    np.testing.assert_allclose(fit.eigenvalues, expected["eigenvalues"], rtol=1e-10)
    close(fit.loadings.abs(), expected["loadings"])
    close(fit.scores.head(6).abs(), expected["scores"])
    close(fit.predict(data.head(2)), fit.scores.head(2))
    assert (fit.loadings.max() == fit.loadings.abs().max()).all()


def test_more_columns_than_rows():
    fit, expected = sr.pca("~ .", sr.dataset("mtcars").head(6)), reference("core")["pca wide"]
    close(fit.eigenvalues, expected["eigenvalues"])
    close(fit.scores.iloc[:, :5].abs(), expected["scores"])
    assert "Loadings" in str(fit.summary())


def test_components_by_count_or_share():
    iris = sr.dataset("iris")
    kept = [
        sr.pca("~ . - Species", iris, components=one).scores.shape[1]
        for one in (1, 0.95, 0.96, 1.0)
    ]
    assert kept == [1, 2, 3, 4]


def test_weights_are_frequencies_and_a_shift_changes_nothing():
    data = sr.dataset("trees")
    counts = np.arange(31) % 3 + 1
    shifted = sr.pca("~ .", data.assign(Height=data.Height + 1e9), weights=counts)
    close(shifted.loadings, sr.pca("~ .", data.loc[data.index.repeat(counts)]).loadings)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("~ .", "- Species"),
        ("Sepal.Width ~ Petal.Width", "no response"),
        ("~ Sepal.Width + I(0*Sepal.Width + 0.1)", "does not vary"),
    ],
)
def test_errors_name_the_cause(formula, message):
    with pytest.raises(sr.StatregError, match=message):
        sr.pca(formula, sr.dataset("iris"))


def test_far_more_columns_than_rows():
    data = (
        sr.dataset("mtcars")
        .head(5)
        .drop(columns=["vs", "am"])
        .assign(a=range(5), b=[0, 3, 1, 9, 2])
    )
    close(sr.pca("~ .", data).eigenvalues[:4], np.linalg.eigvalsh(data.corr())[::-1][:4])


@pytest.mark.parametrize("least", [0.3, 1e-2, 1e-6])
def test_many_variables_keep_their_small_eigenvalues(least):
    random, singular = np.random.default_rng(0), np.geomspace(1, least, 60)
    left = np.linalg.qr(np.column_stack([np.ones(200), random.normal(size=(200, 60))]))[0][:, 1:]
    right = np.linalg.qr(random.normal(size=(60, 60)))[0]
    fit = sr.pca("~ .", pd.DataFrame(left * singular @ right.T).add_prefix("x"), scale=False)
    np.testing.assert_allclose(fit.eigenvalues, singular**2 / 199, rtol=1e-9)
    np.testing.assert_allclose(np.abs(right.T @ fit.loadings.to_numpy()), np.eye(60), atol=1e-8)
