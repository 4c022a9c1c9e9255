"""Missing values, dtypes, labels and bad input."""

import numpy as np
import pandas as pd
import pytest
from support import close, exact_least_squares

import statreg as sr


@pytest.fixture
def data():
    y = [2.3, 2.9, 4.4, 4.6, 6.1, 7.2, 7.4, 9.1]
    return pd.DataFrame({"x": np.arange(1.0, 9), "g": list("abbaabab"), "y": y})


def line(x, y):
    return exact_least_squares(np.column_stack([np.ones(len(x)), x]), y)[0]


def test_rows_are_dropped_by_position(data):
    data.loc[2, "x"] = None
    weights = [1, 1, 1, 1, 1, None, 1, 1]
    fit = sr.lm("y ~ x", data.set_axis([0, 1, 2, 3] * 2), weights=weights)
    close(fit.coef(), line(data.x.drop([2, 5]), data.y.drop([2, 5])))
    assert fit.fitted().index.tolist() == [0, 1, 3, 0, 2, 3]
    assert "6 used; 2 dropped with missing values" in str(fit.summary())


def test_predictions_keep_their_rows_and_order(data):
    a, b = line(np.log(data.x), data.y)
    new = pd.DataFrame({"x": [6, None, 2]}, index=[9, 2, 2])
    found = sr.lm("y ~ log(x)", data).predict(new)
    assert found.index.tolist() == [9, 2, 2]
    close(found, a + b * np.log(new.x))
    assert sr.lm("y ~ x + g", data).predict({"x": [1], "g": [None]}).isna().all()
    assert sr.lm("y ~ x + g", data).predict(data.head(0), interval="confidence").shape == (0, 3)


def test_a_transform_that_makes_nan_warns(data):
    with pytest.warns(sr.StatregWarning, match=r"log\(x - 2.5\) is undefined in 2 row"):
        assert sr.lm("y ~ log(x - 2.5)", data).nobs() == 6


def test_a_bare_power_warns(data):
    with pytest.warns(sr.StatregWarning, match=r"I\(x\^2\)"):
        assert list(sr.lm("y ~ x + x**2", data).coef().index) == ["(Intercept)", "x"]


def test_scale_passes_over_missing_values(data):
    data.loc[2, "x"] = None
    close(
        sr.model_matrix("~ 0 + scale(x)", data), ((data.x - data.x.mean()) / data.x.std()).dropna()
    )


@pytest.mark.parametrize(
    "dtype", ["int8", "uint16", "Int64", "Float32", object, "int64[pyarrow]", "Sparse[float]"]
)
def test_arithmetic_is_float64(data, dtype):
    close(sr.lm("y ~ I(x^9)", data.astype({"x": dtype})).coef(), line(data.x**9, data.y))


@pytest.mark.parametrize("dtype", ["boolean", object])
def test_missing_booleans(data, dtype):
    data["b"] = pd.array([True, None, False, True, False, False, True, True], dtype=dtype)
    fit = sr.lm("y ~ b", data)
    assert list(fit.coef().index) == ["(Intercept)", "bTRUE"]
    close(fit.coef(), line(data.b.dropna(), data.y.drop(1)))


def test_other_kinds_of_table(data):
    import polars
    import pyarrow

    columns = data.to_dict("list")
    for table in (columns, polars.DataFrame(columns), pyarrow.table(columns)):
        close(sr.lm("y ~ .", table).coef(), sr.lm("y ~ .", data).coef())


@pytest.mark.parametrize(
    "form",
    [lambda t: t, lambda t: t.date, lambda t: t.tz_localize("UTC"), lambda t: t.as_unit("s")],
)
def test_dates_count_in_days(data, form):
    fit = sr.lm("y ~ t", data.assign(t=form(pd.date_range("1970-01-02", periods=8))))
    close(fit.coef(), line(data.x, data.y))
    close(fit.predict({"t": pd.to_datetime(["1970-01-03"])}), fit.fitted()[1])


def test_long_identifiers_stay_distinct(data):
    ids = 2**60 + (data.g == "b").astype("int64")
    close(sr.lm("y ~ factor(id)", data.assign(id=ids)).coef(), line(data.g == "b", data.y))


def test_unused_levels_are_dropped(data):
    fit = sr.lm("y ~ g", data.assign(g=pd.Categorical(data.g, ["z", "a", "b"])))
    close(fit.coef(), line(data.g == "b", data.y))


def test_a_series_of_weights_is_matched_by_label(data):
    close(
        sr.lm("y ~ g", data, weights=data.x[::-1]).coef(), sr.lm("y ~ g", data, weights="x").coef()
    )


def test_later_edits_do_not_reach_the_fit(data):
    before, weights = data.copy(), np.ones(8)
    fit = sr.lm("y ~ x", data, weights=weights)
    pd.testing.assert_frame_equal(data, before)
    data.loc[0, "y"], data.loc[1, "g"], weights[0] = 100, "c", 5
    coefficients = fit.coef()
    coefficients.iloc[0] = 0
    close(fit.residuals("pearson"), sr.lm("y ~ x", before).residuals())
    close(fit.update("~ . + g").coef(), sr.lm("y ~ x + g", before).coef())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: sr.lm("log(y - 2.3) ~ x", d), r"log\(y - 2.3\) is infinite in row 0"),
        (lambda d: sr.lm("y ~ x", d, weights="3 - x"), "row 3 has -1"),
        (lambda d: sr.lm("y ~ x", d, weights=[1, 2]), "each of the 8 rows"),
        (lambda d: sr.lm("y ~ x", d, weight="x"), "Did you mean 'weights'"),
        (lambda d: sr.lm("y ~ x", d, subset="x > 9"), "No rows"),
        (lambda d: sr.lm("y ~ x", d, subset="x"), "true or false"),
        (lambda d: sr.lm("y ~ x", d.assign(x=np.nan)), "Every value of x is missing"),
        (lambda d: sr.lm("y ~ x", d.assign(x=[f"3{k},5" for k in range(8)])), "'30,5'.*factor"),
        (lambda d: sr.lm("y ~ x", d.assign(x=[1, 2, "?", 4, 5, 6, 7, 8])), r"'\?'.*to_numeric"),
        (lambda d: sr.estimate("y ~ x", d.astype({"y": str})), "numbers as text"),
        (lambda d: sr.lm("g ~ x", d), "multinom"),
        (lambda d: sr.lm("y ~ g", d.assign(g="a")), "only the level 'a'"),
        (lambda d: sr.lm("y ~ x", pd.concat([d, d.x], axis=1)), "more than one column"),
        (lambda d: sr.lm("y ~ g", d, contrasts={"h": "sum"}), "not a factor"),
        (lambda d: sr.lm("y ~ x", d, "x"), r"It is lm\(formula, data, weights="),
        (lambda d: sr.rq("y ~ x", d, offset="x"), "in the formula"),
        (lambda d: sr.lm("y ~ x + Error(g)", d), "lmer"),
        (lambda d: sr.lm(d, "y ~ x"), "comes first"),
        (lambda d: sr.lm("y ~ x", "file.csv"), "read_table"),
        (lambda d: sr.lm("y ~ g", d).predict({"g": ["a", "zeta"]}), "'zeta'"),
        (lambda d: sr.lm("y ~ factor(x)", d).predict({"x": [9]}), "'9'"),
        (lambda d: sr.lm("y ~ x", d).predict({"x": ["a"]}), "held numbers"),
        (lambda d: sr.lm("y ~ g", d).predict({"g": [1.0]}), "held labels"),
        (lambda d: sr.lm("y ~ x", d).predict({"z": [1]}), "no column 'x'"),
        (lambda d: sr.lm("y ~ x", d).predict(d, interval="conf"), "Did you mean 'confidence'"),
        (lambda d: sr.predict(sr.lm("y ~ x", d), d, intervals="confidence"), "mean 'interval'"),
        (lambda d: sr.confint(sr.lm("y ~ x", d), 95), "between 0 and 1"),
        (lambda d: sr.aic(sr.pca("~ x + y", d)), "does not apply.*summary"),
        (lambda d: sr.coef(d), "takes a fitted model"),
    ],
)
def test_errors_name_the_cause(data, call, message):
    with pytest.raises(sr.StatregError, match=message):
        call(data)
