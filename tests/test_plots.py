"""Plots: that each draws, and that what it draws are the fit's numbers."""

import io
import itertools

import matplotlib
import numpy as np
import pandas as pd
import pytest
from fits import MODELS, fitted_model, simulated
from matplotlib import pyplot
from matplotlib.text import Text
from support import close

import statreg as sr
from statreg.plots.catalogue import kinds_for

SAVINGS = sr.lm("sr ~ .", sr.dataset("savings"))
OPTIONS = {"means": {"specs": "~ g"}}


@pytest.fixture(autouse=True)
def _settings_stay():
    pyplot.close(pyplot.figure())
    before = dict(matplotlib.rcParams)
    yield
    pyplot.close("all")
    assert dict(matplotlib.rcParams) == before


def dots(ax):
    return (
        next(
            one
            for one in ax.collections
            if hasattr(one, "get_sizes") and len(one.get_offsets()) > 1
        )
        .get_offsets()
        .data
    )


@pytest.mark.parametrize("model", MODELS)
def test_every_kind_draws_something(model):
    fit = fitted_model(model)
    for kind in kinds_for(fit):
        figure = fit.plot(kind, **OPTIONS.get(kind, {}))
        assert all(ax.has_data() for ax in figure.axes), kind
        pyplot.close(figure)


def test_results_draw_too():
    classifier = fitted_model("binomial")
    results = [
        SAVINGS.boxcox(), SAVINGS.bootstrap(50, 1), SAVINGS.cross_validate(5, 1), classifier.roc(),
        classifier.confusion_matrix(), classifier.emmeans("~ g"), classifier.cross_validate(3, 1),
    ]  # fmt: skip
    assert all(sr.plot(result).axes[0].has_data() for result in results)


def test_the_four_panels():
    first, second, third, fourth = SAVINGS.plot().axes
    standard = SAVINGS.rstandard()
    close(dots(first).T, [SAVINGS.fitted(), SAVINGS.residuals()])
    close(dots(second)[:, 1], np.sort(standard))
    close(dots(third)[:, 1], np.abs(standard) ** 0.5)
    close(dots(fourth).T, [SAVINGS.hatvalues(), standard])
    assert {text.get_text() for text in fourth.texts} == {"Libya", "Japan", "Zambia"}


def test_added_variables_are_residuals_on_the_others():
    others = [SAVINGS.update(f"{name} ~ . - ddpi").residuals() for name in ("ddpi", "sr")]
    close(dots(SAVINGS.plot("added_variable", terms="ddpi").axes[0]).T, others)


def test_partial_residuals():
    dpi = sr.dataset("savings").dpi
    expected = SAVINGS.residuals() + SAVINGS.coef()["dpi"] * (dpi - dpi.mean())
    close(dots(SAVINGS.plot("partial_residual", terms="dpi").axes[0]).T, [dpi, expected])


def test_the_ellipse_is_where_the_f_test_rejects():
    outline = (
        SAVINGS.plot("ellipse", terms=["pop15", "pop75"], level=0.9).axes[0].patches[0].get_xy()
    )
    for a, b in outline[::57]:
        close(SAVINGS.linear_hypothesis([f"pop15 = {a:.17f}", f"pop75 = {b:.17f}"]).p_value, 0.1)


def test_curves_by_group_are_predictions():
    fit = sr.lm("Sepal.Length ~ log(Petal.Length) * Species", sr.dataset("iris"))
    _, ax = pyplot.subplots()
    assert fit.plot("curve", ax=ax) is ax.figure
    x, y = ax.lines[2].get_data()
    close(y, fit.predict({"Petal.Length": x, "Species": "virginica"}))


def test_a_number_with_two_values_still_gets_a_line():
    ax = sr.lm("y4 ~ x4", sr.dataset("anscombe")).plot("curve", interval=None).axes[0]
    close(ax.lines[0].get_xydata()[[0, -1]], [[8, 7.001], [19, 12.5]])


def test_names_stay_text():
    data = simulated().rename(columns={"x": r"$\nope$"}).replace({"g": {"a": "_$a^^b$"}})
    fit = sr.lm(r"y ~ `$\\nope$` + g", data.set_axis([f"${row}_$" for row in data.index]))
    for kind in ("diagnostics", "curve", "coefficients", "effects"):
        figure = fit.plot(kind)
        figure.savefig(io.BytesIO(), format="png")
        assert not any(
            matplotlib.cbook.is_math_text(one.get_text()) for one in figure.findobj(Text)
        )
    assert len(fit.plot("curve").axes[0].get_legend().get_texts()) == 3


def test_many_rows_are_thinned_but_keep_their_outliers():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(100_000, 2)), columns=["x", "y"])
    data.loc[77, "y"] = 30
    ax = sr.lm("y ~ x", data).plot("residuals").axes[0]
    assert len(dots(ax)) < 10_000
    assert dots(ax)[:, 1].max() > 29
    assert "77" in [text.get_text() for text in ax.texts]


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("cook", {}, "Did you mean 'cooks'"),
        ("scree", {}, "The kinds are: diagnostics"),
        ("curve", {"x": "pop"}, "It can show: pop15"),
        ("qq", {"label": 2}, "Did you mean 'labels'"),
    ],
)
def test_mistakes_leave_no_figure(kind, options, message):
    with pytest.raises(sr.StatregError, match=message):
        SAVINGS.plot(kind, **options)
    assert not pyplot.get_fignums()


def test_r_numbers_the_diagnostic_panels():
    fit = sr.lm("dist ~ speed", sr.dataset("cars"))
    assert fit.plot(which=1).axes[0].get_title() == "Residuals against fitted"
    labels = [ax.get_ylabel() for ax in sr.plot(fit, which=[4, 3]).axes]
    assert labels == ["Cook's distance", "√|Standardised residuals|"]
    for wrong in (6, [], "qq"):
        with pytest.raises(sr.StatregError, match="which= must be one of 1, 2, 3, 4, 5"):
            fit.plot(which=wrong)


def test_a_predictor_has_the_same_axis_in_every_plot():
    cars = sr.dataset("mtcars").assign(day=pd.date_range("2024-03-01", periods=32))
    fit = sr.glm("am ~ day + cut(hp, 3)", cars, family="binomial")
    days, power = fit.plot("partial_residual").axes
    assert sorted(power.collections[0].get_offsets()[:, 0]) == sorted(cars.hp)
    for ax in (days, *(fit.plot(kind).axes[0] for kind in ("curve", "probabilities", "regions"))):
        assert type(ax.xaxis.get_major_formatter()).__name__ == "ConciseDateFormatter"


@pytest.mark.parametrize(("specs", "count"), [("~ 1", 1), ("~ wt", 1), ("~ wt | am", 2)])
def test_means_with_nothing_to_compare_are_drawn_without_letters(specs, count):
    ax = sr.plot(sr.lm("mpg ~ wt + am", sr.dataset("mtcars")).emmeans(specs)).axes[0]
    assert len(ax.lines) == count and "letter" not in ax.get_title()


def test_slips_in_options_are_heeded_or_named():
    fit = sr.lm("mpg ~ wt + hp", sr.dataset("mtcars"))
    line = fit.plot("curve", at={" hp": 300}, interval=None).axes[0].lines[0]
    np.testing.assert_allclose(line.get_ydata(), fit.predict({"wt": line.get_xdata(), "hp": 300}))
    for kind, options in [
        ("curve", {"at": {"hp": [1, 2]}}),
        ("curve", {"at": "hp"}),
        ("residuals", {"labels": "a"}),
        ("effects", {"terms": 3}),
    ]:
        with pytest.raises(sr.StatregError, match=r"at=|labels=|cannot show 3"):
            fit.plot(kind, **options)


def test_dfbetas_draws_the_coefficient_that_was_asked_for():
    fit = sr.lm("mpg ~ wt + I(2 * wt) + hp + qsec", sr.dataset("mtcars"))
    (ax,) = fit.plot("dfbetas", terms="hp").axes
    heights = [segment[:, 1].sum() for segment in ax.collections[0].get_segments()]
    assert ax.get_title() == "hp"
    np.testing.assert_allclose(heights, fit.dfbetas()["hp"])


def crowded_figure(kind):
    if kind == "features":
        x, g = np.tile(np.linspace(0, 10, 30), 3), np.repeat([0, 1, 2], 30)
        y = (5 + g / 10) / (1 + np.exp(4 + g / 10 - x)) + np.sin(7 * np.arange(90)) / 20
        data = {"x": x, "y": y, "g": g.astype(str)}
        return sr.nls("y ~ nl(a[g]/(1 + exp(m[g] - x)))", data).plot(kind)
    if kind == "biplot":
        return sr.pca("~ .", sr.dataset("mtcars"), scale=True).plot(kind, labels=6)
    if kind == "fan":
        return sr.rq("dist ~ speed", sr.dataset("cars"), tau=np.arange(1, 10) / 10).plot(kind)
    return SAVINGS.plot(kind, labels=12)


@pytest.mark.parametrize("kind", ["features", "biplot", "fan", "qq"])
def test_labels_stay_apart_and_inside_at_any_size(kind):
    figure = crowded_figure(kind)
    ax = figure.axes[0]
    for size in ((6.2, 4.2), (4.5, 3.5)):
        figure.set_size_inches(size)
        figure.canvas.draw()
        boxes = [Text.get_window_extent(text) for text in ax.texts if text.get_text()]
        assert len(boxes) >= 7
        assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
        assert all(ax.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_features_at_one_point_share_a_label():
    texts = [text.get_text() for text in crowded_figure("features").axes[0].texts]
    assert sum({*text.split(", ")} == {"inflection", "half response"} for text in texts) == 3


@pytest.mark.parametrize(("link", "slope"), [("inverse", lambda mu: -(mu**2)), ("log", np.abs)])
def test_plots_of_a_term_are_on_the_scale_of_the_link(link, slope):
    trees = sr.dataset("trees")
    fit = sr.glm("Volume ~ Girth + Height", trees, family="gamma", link=link)
    mu, size = fit.fitted(), fit.coef()["Girth"]
    working = (trees.Volume - mu) / slope(mu)
    drawn = fit.plot("partial_residual", terms="Girth").axes[0].collections[0].get_offsets()
    close(drawn[:, 1], size * (trees.Girth - trees.Girth.mean()) + working, 1e-6)
    x = sr.lm("Girth ~ Height", trees, weights=(slope(mu) / mu) ** 2).residuals()
    drawn = fit.plot("added_variable", terms="Girth").axes[0].collections[0].get_offsets()
    close(drawn, np.column_stack([x, size * x + working]), 1e-6)


@pytest.mark.parametrize("kind", ["dates", "zoned", "durations"])
def test_features_are_drawn_along_time(kind):
    days = np.arange(60)
    t = pd.to_timedelta(days, "D")
    if kind != "durations":
        t = t + pd.Timestamp("2024-01-01", tz="Asia/Tokyo" if kind == "zoned" else None)
    data = pd.DataFrame({"t": t, "y": 5 / (1 + np.exp((30 - days) / 5)) + np.sin(days**2) / 50})
    fit = sr.nls("y ~ nl(a/(1 + exp((m - t)/s)))", data)
    spots = {text.get_text(): text.xy for text in fit.plot("features").axes[0].texts}
    (middle,) = (spot for name, spot in spots.items() if "inflection" in name)
    close(middle, [fit.coef()["m"], fit.coef()["a"] / 2], 1e-5)
    assert "zero" not in fit.curve_features().table.index


def test_a_curve_along_microseconds_is_smooth():
    data = pd.DataFrame({"t": pd.to_timedelta(np.arange(9), "us"), "y": np.arange(9.0) ** 1.1})
    heights = sr.lm("y ~ t", data).plot("curve").axes[0].lines[0].get_ydata()
    assert (np.diff(heights) > 0).all()
