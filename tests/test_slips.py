"""Slips and habits from other tools, which must never give a plausible wrong fit in silence."""

import numpy as np
import pandas as pd
import pytest

import statreg as sr

CARS, IRIS, MTCARS = map(sr.dataset, ["cars", "iris", "mtcars"])


def test_an_index_in_subset_holds_labels():
    shuffled = CARS.sample(frac=1, random_state=1)
    fast = shuffled.index[shuffled.speed > 15]
    assert sr.lm("dist ~ speed", shuffled, subset=fast).fitted().index.equals(fast)
    assert sr.lm("mpg ~ wt", MTCARS, subset=MTCARS.index[:10]).nobs() == 10
    with pytest.raises(sr.DataError, match="label 0, which no row has"):
        sr.lm("mpg ~ wt", MTCARS, subset=pd.RangeIndex(10))
    with pytest.raises(sr.DataError, match="labels repeat"):
        sr.lm("dist ~ speed", pd.concat([CARS, CARS]), subset=fast)


@pytest.mark.parametrize("subset", [[[1], [2, 3]], slice(4), {1, 2}, len])
def test_a_subset_of_another_kind_is_told_the_kinds(subset):
    with pytest.raises(sr.DataError, match="a mask, positions"):
        sr.lm("dist ~ speed", CARS, subset=subset)


@pytest.mark.parametrize("name", ["my weight", "dist-speed", "1/speed"])
def test_weights_may_name_any_column(name):
    data = CARS.assign(**{name: np.arange(1.0, 51)})
    named, given = (sr.lm("dist ~ speed", data, weights=one) for one in (name, data[name]))
    assert named.coef().equals(given.coef())
    bands = [named.predict(data, interval="prediction", weights=one) for one in (name, data[name])]
    assert bands[0].equals(bands[1])


@pytest.mark.parametrize(("right", "cure"), [("1/wt", "1/wt"), ("wt:wt", r"wt \* wt")])
def test_arithmetic_outside_i_warns(right, cure):
    with pytest.warns(sr.StatregWarning, match=rf"write I\({cure}\)"):
        sr.lm(f"mpg ~ hp + {right}", MTCARS)


def test_removing_what_is_not_in_the_model_warns():
    fit = sr.lm("mpg ~ wt + factor(cyl)", MTCARS)
    with pytest.warns(sr.StatregWarning, match=r"cyl is not in the model.*factor\(cyl\)"):
        fit.update(". ~ . - cyl")
    assert fit.update(". ~ . - factor(cyl)").formula == "mpg ~ wt"


@pytest.mark.parametrize("subset", ["Species != 'Setosa'", "Species %in% c('setosa', 'virginca')"])
def test_a_misspelt_label_warns(subset):
    with pytest.warns(sr.StatregWarning, match="No row has the label.*Did you mean"):
        sr.lm("Sepal.Width ~ 1", IRIS, subset=subset)


@pytest.mark.parametrize(
    "cells",
    [
        ["1 200", "1 300", "2 000", "12 000", "900"],
        ["R$ 1,20", "R$ 1,30", "R$ 2,00", "R$ 4,50", "R$ 5,00"],
        ["1,20 €", "1,30 €", "2 €", "4 €", "5 €"],
        ["1.5", "2.5", "<0.5", "4.1", "5"],
        [1, 2, "missing", "#DIV/0!", "n.d."],
    ],
)
def test_numbers_as_text_in_a_small_table(cells):
    with pytest.raises(sr.DataError, match="numbers as text"):
        sr.lm("y ~ x", {"y": [1, 2, 4, 3, 7], "x": cells})


@pytest.mark.parametrize("scale", ["1e200", "1e-200"])
@pytest.mark.parametrize("right", ["speed", "nl(a*speed^b)"])
def test_a_response_whose_squares_are_out_of_range(scale, right):
    with pytest.raises(sr.DataError, match="Change its units"):
        sr.estimate(f"dist*{scale} ~ {right}", CARS)


def test_rounding_gives_a_saturated_fit_no_finite_likelihood():
    assert sr.lm("dist ~ speed", CARS[1:3]).loglik() == np.inf


@pytest.mark.parametrize(
    ("formula", "options", "advice"),
    [
        ("mpg ~ ln(wt)", {}, r"is log\(\)"),
        ("mpg ~ Q('wt')", {}, "backticks"),
        ("mpg ~ rank(wt)", {}, "as a column"),
        ("mpg ~ relevel(factor(cyl), 6)", {}, 'ref="6"'),
        ("mpg ~ wt", {"subset": "hp > 1 and wt > 1"}, "& for and"),
        ("mpg ~ wt", {"subset": "~(hp > 1)"}, "not is !"),
        ("mpg ~ wt", {"subset": "am == 'manual'"}, "compared with numbers"),
        ("mpg ~ wt", {"weights": "0*wt"}, "32 of zero weight"),
        ("cbind(am, 1 - am) ~ wt + (1 | cyl)", {}, "normal response"),
    ],
)
def test_the_message_gives_the_cure(formula, options, advice):
    with pytest.raises(sr.StatregError, match=advice):
        sr.estimate(formula, MTCARS, **options)


def test_latex_spells_out_the_symbols_of_units():
    level = "CO₂ mg⋅L⁻¹ ≠ \u2212∞"
    latex = sr.lm("y ~ g", {"y": [1, 2, 3, 5], "g": ["a", level] * 2}).summary().to_latex()
    assert latex.isascii()
    assert r"CO${}_2$ mg$\cdot$L${}^-$${}^1$ $\neq$ $-$$\infty$" in latex


def test_a_wide_latex_table_is_set_in_panels():
    fit = sr.rq("dist ~ speed", CARS, tau=np.arange(1, 10) / 10)
    rows = [line for line in fit.to_latex().splitlines() if line.startswith(" speed")]
    assert len(rows) == 2
    assert sum(line.count("&") for line in rows) == 9


@pytest.mark.parametrize("formula", ["mpg ~ wt", "mpg ~ wt  # a comment"])
def test_lm_takes_an_offset_as_a_keyword(formula):
    fit, shifted = sr.lm(formula, MTCARS, offset="hp/50"), sr.lm("mpg - hp/50 ~ wt", MTCARS)
    np.testing.assert_allclose(fit.coef(), shifted.coef())
    np.testing.assert_allclose(fit.predict(MTCARS), shifted.fitted() + MTCARS.hp / 50)
    with pytest.raises(sr.StatregError, match="an offset already"):
        fit.update(offset="hp/60")


@pytest.mark.parametrize("special", ["offset(qsec)", "(1 | cyl)"])
def test_crossing_a_whole_formula_leaves_offsets_and_random_terms_alone(special):
    fit = sr.estimate(f"mpg ~ wt + drat + {special}", MTCARS)
    assert fit.update("~ .^2").formula == f"mpg ~ wt + drat + wt:drat + {special}"
    assert fit.update("~ . * am").formula == f"mpg ~ wt + drat + am + wt:am + drat:am + {special}"


def test_a_right_side_under_other_labels_is_refused():
    fit, rows = sr.lm("mpg ~ wt + hp", MTCARS), pd.DataFrame({"wt": {"a": 1}, "hp": {"b": 1}})
    with pytest.raises(sr.StatregError, match="index of rhs= does not match"):
        sr.linear_hypothesis(fit, rows.fillna(0), rhs=pd.Series({"b": 0.0, "A": -4.0}))


@pytest.mark.parametrize("side", ["index", "columns"])
def test_a_covariance_named_on_one_side_is_put_in_order(side):
    fit = sr.lm("dist ~ speed", CARS)
    turned = fit.vcov().iloc[::-1, ::-1].set_axis([0, 1], axis=side)
    assert fit.tidy(vcov=turned).std_error.tolist() == pytest.approx(fit.tidy().std_error.tolist())
    with pytest.raises(sr.StatregError, match="labels of vcov="):
        fit.tidy(vcov=turned.set_axis(["a", "b"], axis=side))


def test_repeated_positions_count_in_each_group():
    data, positions = CARS.assign(g=np.arange(50) % 2), [*range(48), 0, 0, 2]
    found = sr.fit_by("dist ~ speed", data, "g", subset=positions)
    assert found.nobs.tolist() == [27, 24]
    assert found.speed.tolist() == pytest.approx(
        sr.fit_by("dist ~ speed", data.iloc[positions], "g").speed.tolist()
    )


def test_terms_that_aliasing_leaves_open_are_missing():
    fit = sr.lm("dist ~ speed + twice", CARS.assign(twice=2 * CARS.speed))
    with pytest.warns(sr.StatregWarning, match="1 prediction"):
        found = fit.predict({"speed": [5, 5], "twice": [10, 1]}, type="terms")
    assert found.speed.isna().tolist() == [False, True]


@pytest.mark.parametrize("reach", [0, "far"])
def test_contours_need_a_reach(reach):
    with pytest.raises(sr.StatregError, match="reach="):
        sr.lm("dist ~ speed", CARS).plot("contours", reach=reach)
