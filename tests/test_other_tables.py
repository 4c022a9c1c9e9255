"""Categories from polars and Arrow, and rows with several labels."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import statreg as sr


def test_polars_and_arrow_categories_are_factors_in_a_settled_order():
    def names(column, make):
        return list(sr.model_matrix("~ g", make({"g": column})))[1:]

    def arrow_backed(columns):
        return pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype)

    labels = list("mzamza")
    assert names(pl.Series(labels, dtype=pl.Enum(list("zma"))), pl.DataFrame) == ["gm", "ga"]
    assert names(pl.Series(labels, dtype=pl.Categorical), pl.DataFrame) == ["gm", "gz"]
    assert names(pa.array([3, 1, 2]).dictionary_encode(), arrow_backed) == ["g1", "g2"]
    ranked = pa.DictionaryArray.from_arrays([0, 1, 2], list("mza"), ordered=True)
    assert names(ranked, arrow_backed) == ["g.L", "g.Q"]


def test_rows_of_a_multiindex_are_named_plainly():
    with pytest.raises(sr.DataError, match=r"row \(6, 4\)"):
        sr.lm("mpg ~ log(vs)", sr.dataset("mtcars").set_index(["cyl", "gear"]))
