"""Rao's score tests, against R 4 and against the classical tests that they equal."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import close

import statreg as sr

LOOMS = sr.dataset("warpbreaks")


def test_every_table_agrees_with_r():
    fit = sr.glm("breaks ~ wool + tension", LOOMS, family="gamma", link="log")
    tension = 0.00028425810311
    tables = [
        (fit.anova(test="Rao"), "Rao", [0.56879501385, 2.38466737452], [0.0484196732, tension]),
        (fit.drop1(test="Rao"), "scaled Rao sc.", [2.934459145, 16.33125584], [0.0867077, tension]),
        (fit.add1("~ .^2", test="Rao"), "scaled Rao sc.", [6.509585978], [0.038588808139]),
        (fit.anova(fit.update(". ~ wool"), test="Rao"), "Rao", [-2.384667375], [tension]),
    ]
    for table, name, statistics, p_values in tables:
        close(table[name].iloc[1:], statistics, 1e-6)
        close(table["Pr(>Chi)"].iloc[1:], p_values, 1e-6)


def test_the_score_test_of_independence_is_pearsons():
    cells = LOOMS.groupby(["wool", "tension"], observed=True)["breaks"].sum()
    fit = sr.glm("breaks ~ wool * tension", cells.reset_index(), family="poisson")
    expected = stats.chi2_contingency(cells.unstack()).statistic
    close(fit.drop1(test="Rao").loc["wool:tension", "Rao score"], expected, 1e-7)


def test_an_addition_beside_an_offset_is_the_test_of_the_nested_fits():
    data = LOOMS.assign(hours=np.linspace(1, 3, len(LOOMS)), w=np.arange(len(LOOMS)) % 3)
    small = sr.glm("breaks ~ wool + offset(log(hours))", data, family="poisson", weights="w")
    nested = sr.anova(small, small.update(". ~ . + tension"), test="Rao")
    close(small.add1("~ . + tension", test="Rao")["Rao score"], nested["Rao"])
    assert nested.loc[2, "Rao"] > 10


def test_the_order_and_the_partitions_of_the_rows_do_not_matter():
    def rao(first, second):
        small = sr.glm("breaks ~ wool", first, family="poisson")
        large = sr.glm("breaks ~ wool + tension", second, family="poisson")
        return sr.anova(small, large, test="Rao")["Rao"]

    close(rao(LOOMS, LOOMS.sample(frac=1, random_state=0)), rao(LOOMS, LOOMS))
    parts = pytest.importorskip("dask.dataframe").from_pandas(LOOMS, npartitions=3)
    close(rao(parts, parts), rao(LOOMS, LOOMS))


def test_an_aliased_term_and_fits_that_are_not_nested_have_no_test():
    data = LOOMS.assign(copy=LOOMS["wool"])
    fit = sr.glm("breaks ~ wool + copy", data, family="poisson")
    assert pd.isna(fit.anova(test="Rao").loc["copy", ["Rao", "Pr(>Chi)"]]).all()
    with pytest.warns(sr.StatregWarning, match="nested"):
        table = sr.anova(fit, fit.update(". ~ tension"), test="Rao")
    assert table["Rao"].isna().all()


def test_other_models_and_types_are_refused():
    with pytest.raises(sr.StatregError, match="is for glm fits"):
        sr.lm("breaks ~ wool", LOOMS).drop1(test="Rao")
    with pytest.raises(sr.StatregError, match="in order"):
        sr.glm("breaks ~ wool", LOOMS, family="poisson").anova(type=2, test="Rao")
