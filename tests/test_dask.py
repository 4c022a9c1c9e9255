"""A Dask frame, on a real cluster of two processes, gives what the same rows give in memory."""

import os
import pickle
from unittest import mock

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from support import close

import statreg as sr


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    # A cluster sets BLAS to one thread in os.environ, and later child processes would inherit that.
    with (
        mock.patch.dict(os.environ),
        LocalCluster(host="127.0.0.1", **options) as local,
        Client(local) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def data():
    random, n = np.random.default_rng(3), 3000
    frame = pd.DataFrame({"x": np.sort(random.uniform(1, 9, n)), "z": random.normal(1e6, 1, n)})
    frame["g"] = np.where(np.arange(n) >= 2900, "Alone", random.choice(list("bCa"), n))
    frame["o"] = pd.Categorical.from_codes((frame.x // 3.1).astype(int), ["lo", "mid", "hi"], True)
    frame["k"] = np.ceil(12 - frame.x)
    frame["many"] = random.integers(30, size=n)
    frame["w"] = random.integers(4, size=n)
    frame["y"] = 5 * frame.x / (2 + frame.x) + (frame.g == "C") + random.normal(size=n)
    frame["count"] = random.poisson(np.exp(frame.x / 5))
    frame["kind"] = np.array(["u", "v", "w"])[
        np.digitize(frame.y + random.normal(size=n), [3, 4.5])
    ]
    frame.loc[::97, "x"] = np.nan
    return frame


def partitioned(frame):
    """Uneven partitions, two of them empty; the level "Alone" is only in the last."""
    cuts = [0, 0, 700, 701, 701, 2000, 3000]
    parts = [dask.delayed(frame.iloc[a:b]) for a, b in zip(cuts, cuts[1:])]  # noqa: B905, RUF007
    return dd.from_delayed(parts, meta=frame.iloc[:0])


MODELS = [
    ("lm", "y ~ x * g + z", {"weights": "w", "subset": "many != 3"}),
    ("lm", "y ~ poly(x, 2) + scale(z) + I(x - mean(x)) + factor(many)", {}),
    ("lm", "y ~ factor(k) + interaction(factor(o), g) + cut(z, 3)", {}),
    ("lm", "y ~ o + bs(x, knots=c(3, 5))", {}),
    ("nls", "y ~ nl(a[g]*x/(v + x))", {}),
    ("multinom", "kind ~ x + g", {"weights": "w"}),
    ("glm", "count ~ x + g + factor(many)", {"family": "poisson"}),
    ("glm", "I(y > 4) ~ x + z", {"family": "binomial", "weights": "w"}),
    ("pca", "~ x + y + z", {}),
]


@pytest.mark.parametrize(("model", "formula", "options"), MODELS)
def test_equal_to_the_fit_in_memory(cluster, data, model, formula, options):
    here, there = (getattr(sr, model)(formula, one, **options) for one in (data, partitioned(data)))
    numbers = [
        fit.tidy().select_dtypes("number").drop(columns="p_value", errors="ignore")
        for fit in (there, here)
    ]
    for column in numbers[0]:
        close(numbers[0][column], numbers[1][column])
    np.testing.assert_allclose(there.glance(), here.glance(), rtol=1e-9, atol=1e-200)
    reports = [str(fit.summary()).partition("Converged")[0] for fit in (there, here)]
    assert reports[0] == reports[1]
    lazy = there.augment()
    assert dask.is_dask_collection(lazy)
    pd.testing.assert_frame_equal(
        lazy.compute(),
        here.augment(),
        check_dtype=False,
        check_column_type=False,
        check_index_type=False,
        rtol=1e-8,
    )


def test_results_by_row_are_lazy(data):
    here, there = (sr.estimate("y ~ log(x) + g", one) for one in (data, partitioned(data)))
    close(there.influence_measures().compute(), here.influence_measures())
    close(there.vcov("HC3"), here.vcov("HC3"))
    expected = here.predict(data, interval="confidence")
    close(there.predict(data, interval="confidence"), expected)
    close(here.predict(partitioned(data), interval="confidence").compute(), expected)
    assert str(pickle.loads(pickle.dumps(there)).summary()) == str(here.summary())


def test_quartiles_are_exact_from_a_small_sample(data, monkeypatch):
    monkeypatch.setattr("statreg.frame.partitioned._SAMPLE_ROWS", 10)
    fit = sr.lm("y ~ 1", dd.from_pandas(data.sort_values("y", ignore_index=True), npartitions=2))
    close(fit.digest.residuals, np.quantile(data.y - data.y.mean(), [0, 0.25, 0.5, 0.75, 1]))


def test_undefined_rows_are_counted_once(data):
    count = (data.x < 5).sum()
    with pytest.warns(sr.StatregWarning, match=f"undefined in {count} row") as given:
        sr.lm("y ~ log(x - 5)", partitioned(data)).summary()
    assert len(given) == 1


def test_a_worker_lost_mid_fit(cluster, data, tmp_path):
    def fragile(x):
        calls = len(list(tmp_path.iterdir()))
        (tmp_path / f"{os.getpid()}-{calls}").touch()
        if calls >= 14 and os.getpid() != parent and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return np.sqrt(x)

    parent = os.getpid()
    fit = sr.multinom("kind ~ fragile(x)", partitioned(data), env={"fragile": fragile})
    assert (tmp_path / "died").exists()
    close(fit.coef(), sr.multinom("kind ~ sqrt(x)", data).coef())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ ns(x, df=3)", {}, r"ns\(x, df = 3\).*knots"),
        ("y ~ I(x - median(x))", {}, r"median\(x\)"),
        ("y ~ f(x)", {"env": {"f": np.nancumsum}}, "other rows"),
        ("y ~ x", {"weights": np.ones(3000)}, "expression"),
        ("y ~ x", {"weights": "5 - x"}, "negative"),
        ("y ~ x", {"subset": "x > 99"}, "No rows"),
        ("y ~ xx", {}, "Did you mean 'x'"),
    ],
)
def test_refusals(data, formula, options, message):
    with pytest.raises(sr.StatregError, match=message):
        sr.lm(formula, partitioned(data), **options)


@pytest.mark.parametrize("response", ["I(y * 1e-200)", "ifelse(k == 11 & many == 7, 1e200, y)"])
def test_a_response_whose_squares_are_out_of_range_is_refused(cluster, data, response):
    with pytest.raises(sr.DataError, match="Change its units"):
        sr.lm(f"{response} ~ x", partitioned(data))
