"""Confusion matrices, ROC curves and separation, against counting and exact arguments."""

import itertools

import numpy as np
import pandas as pd
import pytest
from support import close

import statreg as sr
from statreg.analysis.classifier import column_terms
from statreg.analysis.overlap import diagnose
from statreg.numerics.separation import find_separation, pinned_columns

BIRTHS = sr.dataset("birthwt")


def test_the_measures_of_a_confusion_matrix():
    table = sr.confusion_matrix(sr.multinom("Species ~ .", sr.dataset("iris"), components=2))
    assert table.counts.to_numpy().tolist() == [[50, 0, 0], [0, 43, 7], [0, 5, 45]]
    close(table.rates.loc["versicolor"], [0, 0.86, 0.14])
    close([table.accuracy, table.error_rate, table.kappa], [0.92, 0.08, 0.88])
    close(table.sensitivity, [1, 0.86, 0.9])
    close(table.specificity, [1, 0.95, 0.93])
    close(table.precision, [1, 43 / 48, 45 / 52])


def test_new_rows_keep_the_weights_expression_and_count_the_incomplete():
    fit = sr.multinom("low ~ lwt + smoke", BIRTHS, weights="ftv + 1")
    new = BIRTHS.assign(
        lwt=BIRTHS.lwt.mask(BIRTHS.age == 30), low=BIRTHS.low.mask(BIRTHS.age == 14)
    )
    whole = new.dropna()
    table = fit.confusion_matrix(new, threshold=0.3)
    called = fit.predict(whole, type="probs")["1"] > 0.3
    close(table.counts, pd.crosstab(whole.low, called, whole.ftv + 1, aggfunc="sum"))
    assert (fit.predict(whole, threshold=0.3) == called.astype(int)).all()
    assert table.incomplete == 189 - len(whole) > 0
    assert f"Left out: {table.incomplete} row" in str(table)
    assert "Apparent" not in str(table)
    with pytest.raises(sr.StatregError, match="no column 'ftv'.*weights=1"):
        fit.confusion_matrix(whole.drop(columns="ftv"))
    assert fit.confusion_matrix(whole.drop(columns="ftv"), weights=1).tallies.sum() == len(whole)


def test_the_roc_curve_counts_pairs_and_ties():
    fit = sr.multinom("low ~ smoke + factor(race)", BIRTHS, weights="ftv + 1")
    rows = BIRTHS.assign(p=fit.fitted()["1"].round(10)).iloc[np.repeat(range(189), BIRTHS.ftv + 1)]
    cases, controls = rows.p[rows.low == 1].to_numpy(), rows.p[rows.low == 0].to_numpy()
    wins = (np.sign(cases[:, None] - controls) + 1) / 2
    variance = sum(wins.mean(axis=a).var(ddof=1) / wins.shape[1 - a] for a in (0, 1))
    found = sr.roc(fit)
    close([found.auc, found.std_error], [wins.mean(), variance**0.5])
    assert len(found.curve) == 7
    close(found.sensitivity, [(cases > one).mean() for one in found.thresholds])
    close(found.specificity, [(controls <= one).mean() for one in found.thresholds])
    table = fit.confusion_matrix(threshold=found.best.threshold)
    close(table.sensitivity, found.best[["specificity", "sensitivity"]])
    close(fit.roc(BIRTHS, positive=0).auc, found.auc)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.roc(), "positive='3'"),
        (lambda fit: fit.confusion_matrix(threshold=0.4), "two classes"),
        (lambda fit: fit.confusion_matrix(BIRTHS.assign(age=np.nan)), "No row"),
        (lambda fit: fit.roc(BIRTHS.query("race == 1"), positive=1), "inside and outside"),
        (lambda fit: sr.separation(sr.lm("age ~ lwt", BIRTHS)), "multinom"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(sr.StatregError, match=message):
        call(sr.multinom("race ~ age", BIRTHS))


@pytest.mark.parametrize("method", ["auto", "hidden"])
@pytest.mark.parametrize(
    ("x", "kind"),
    [
        ([0, 1, 2, 3], "complete"),
        ([0, 1, 1, 3], "quasi-complete"),
        ([0, 1 + 1e-7, 1, 3], "overlap"),
    ],
)
def test_the_three_kinds(x, kind, method):
    fit = sr.multinom("y ~ x", {"x": x, "y": list("aabb")}, method=method)
    assert sr.separation(fit).kind == kind


def test_separation_names_only_the_classes_and_terms_involved():
    data = BIRTHS.assign(site=np.where((BIRTHS.race != 2) & (BIRTHS.age > 28), "north", "south"))
    found = sr.multinom("race ~ lwt + site + smoke", data).separation()
    assert (found.terms, found.pairs) == (("site",), ())
    assert found.partial_pairs == (("1", "2"), ("2", "3"))


def strict_by_enumeration(x, y):
    """In three integer columns, every edge of the cone is the cross product of two rows."""
    signed = x * (2 * y - 1)[:, None]
    edges = np.array([np.cross(a, b) for a, b in itertools.permutations(signed, 2)])
    margins = edges @ signed.T
    return (margins[(margins >= 0).all(axis=1)] > 0).any(axis=0)


def test_against_enumeration_however_the_columns_are_mixed():
    random, kinds = np.random.default_rng(0), set()
    mixing = np.array([[1, 2000, 4e6], [0, 1, 1e7], [0, 0, 1]])
    for _ in range(60):
        x = np.column_stack([np.ones(8), random.integers(0, 3, (8, 2))])
        y = (x[:, 1] + random.normal(size=8) > 1).astype(int)
        if np.linalg.matrix_rank(x) == 3:
            expected = strict_by_enumeration(x, y)
            kinds.add((expected.any(), expected.all()))
            variants = x, x @ mixing, np.column_stack([x, x[:, 1] - x[:, 2]])
            for columns, directed in itertools.product(variants, (True, False)):
                found = find_separation(columns, y, 2, directed)
                strict = np.zeros(8, bool) if found is None else found.strict.any(axis=1)
                assert strict.tolist() == expected.tolist()
            if expected.any():
                margins = (2 * y - 1) * (x @ find_separation(x, y, 2).direction[:, 1])
                assert np.sign(margins.round(9)).tolist() == expected.tolist()
    assert len(kinds) == 3


def test_cubed_years_tied_in_one_year():
    random = np.random.default_rng(1)
    years = random.integers(1990, 2020, 500).astype(float)
    x, y = np.vander(years, 4, increasing=True), random.integers(0, 2, 500)
    assert find_separation(x, y, 2) is None
    found = find_separation(x, np.where(years == 2005, y, years > 2005), 2)
    assert (found.strict.any(axis=1) == (years != 2005)).all()


def test_one_pure_level_among_many_rows():
    random = np.random.default_rng(2)
    levels, y = random.integers(0, 30, 20_000), random.integers(0, 2, 20_000)
    y[levels == 7] = 1
    x = np.column_stack([np.ones(20_000), np.eye(30)[levels, 1:], random.normal(size=20_000)])
    found = find_separation(x, y, 2)
    assert (found.strict.any(axis=1) == (levels == 7)).all()
    assert np.flatnonzero(~pinned_columns(x, y, found.strict)).tolist() == [7]


@pytest.mark.parametrize("terms", ["x + g", "0 + g + x", "g + x + h", "x + g + sign", "0 + h + g"])
@pytest.mark.parametrize("count", [2, 3, 4])
def test_empty_cells_of_a_wide_factor_get_the_linear_programmes_diagnosis(terms, count):
    random, n = np.random.default_rng(count), 300
    g, y = np.arange(n) % 15, random.integers(count, size=n)
    y[g == 4], y[g == 0] = 1, y[g == 0] % (count - 1)
    data = pd.DataFrame(
        {"x": random.normal(size=n), "g": pd.Categorical(g), "y": pd.Categorical(y)}
    )
    data = data.assign(h=random.choice(["p", "q"], n), sign=(y == 0) * random.random(n))
    fit = sr.multinom(f"y ~ {terms}", data)
    x, seen = fit.model_matrix().to_numpy(), y[:, None] == np.arange(count)
    expected = diagnose(x, seen, fit.classes, column_terms(fit.rows.design))
    assert expected.separated and vars(fit.separation()) == vars(expected)
    if count == 2:
        with pytest.warns(sr.StatregWarning):
            assert vars(sr.glm(fit.formula, data, family="binomial").separation()) == vars(expected)
