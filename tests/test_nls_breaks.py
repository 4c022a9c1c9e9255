"""Curves with kinks and jumps, against brute force."""

import importlib.util
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from support import best_jump, close

import statreg as sr

_spec = importlib.util.spec_from_file_location(
    "breakpoints", Path(__file__).parents[1] / "benchmarks" / "breakpoints.py"
)
brute = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(brute)
pytestmark = pytest.mark.filterwarnings("ignore:The starting values")


def drawn(name, seed, rows=20, groups=3):
    shape = brute.SHAPES[name]
    shape = shape._replace(rows=(rows,), groups=(min(groups, max(shape.groups)),))
    return brute.draw(shape, np.random.default_rng(seed))


def fitted(mean, d, **options):
    return sr.nls(f"y ~ nl({mean})", pd.DataFrame(d._asdict()), weights="v", **options)


def ceiling(fit):
    return fit.deviance() + (stats.t.ppf(0.975, fit.df_residual()) * fit.sigma()) ** 2


@pytest.mark.parametrize("name", [name for name in brute.SHAPES if "large" not in name])
def test_the_global_optimum(name):
    shape = brute.SHAPES[name]
    shape = shape._replace(rows=shape.rows[:1], groups=shape.groups[:2])
    for seed in range(1 if "three" in name or "decay" in name else 2):
        assert brute.trial(shape, np.random.default_rng([seed, len(name)]))[0] == "as good"


def test_many_groups_that_share_the_height_of_a_jump():
    d = drawn("groups, one height", 4, rows=12, groups=100)
    close(fitted("a[g] + b*(x > k[g])", d).deviance(), brute.shared_step(d), 1e-9)


def test_a_narrow_window_among_many_rows():
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 3000)
    y = 2.5 * (np.abs(x - 6.2) < 0.02) + random.normal(size=len(x))
    d = brute.Data(x, x, 0 * x, np.ones(len(x)), y)
    close(fitted("a + b*(abs(x - k) < w)", d).deviance(), brute.window(d), 1e-10)


def test_more_rows_than_are_swept_at_once():
    random = np.random.default_rng(2)
    x = np.sort(random.uniform(0, 1, 200_000))
    y = 0.1 * (x > 0.6) + random.normal(size=len(x))
    close(sr.nls("y ~ nl(a + b*(x > k))", {"x": x, "y": y}).coef()["k"], best_jump(x, y))


@pytest.mark.parametrize("sizes", [[50_000] * 3, [20_000, *[12] * 60]])
def test_groups_too_large_to_be_swept_whole(sizes):
    random = np.random.default_rng(5)
    g = np.repeat(np.arange(len(sizes)), sizes)
    x = random.uniform(0, 10, len(g))
    d = brute.Data(x, x, g, 1 + 0 * x, 0.5 * (x > 3 + g % 4) + random.normal(size=len(g)))
    least = sum(map(brute.one_jump, brute.groups(d)))
    close(fitted("a[g] + b[g]*(x > k[g])", d).deviance(), least, 1e-10)


@pytest.mark.parametrize(("origin", "unit"), [(1.7e9, 3600.0), (0.0, 1e-8), (-2000.0, 1.0)])
@pytest.mark.parametrize("name", ["window", "two lines", "half-plane", "two kinks"])
def test_the_origin_and_unit_change_nothing(name, origin, unit):
    d, shape = drawn(name, 3), brute.SHAPES[name]
    moved = d._replace(x=origin + unit * d.x, y=1e4 + d.y)
    close(fitted(shape.mean, moved).deviance(), shape.optimum(d), 1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_other_ways_to_write_a_jump_by_group(seed):
    d = drawn("groups, places alone", seed, rows=8)
    least = brute.every_combination(d, lambda k: [d.x > k])
    close(fitted("a + b*(x > k + e[g])", d, fixed={"e[0]": 0}).deviance(), least, 1e-9)
    d = d._replace(z=np.arange(len(d.x)) % 2)
    least = brute.every_combination(d, lambda k: [d.z, d.x > k])
    close(fitted("a[z] + b*(x > k[g])", d).deviance(), least, 1e-9)


def test_bounds_on_the_places():
    d = drawn("two jumps", 1, rows=40)
    places = brute.cuts(d.x)
    first, second = np.clip(places, 6, 9), np.clip(places, 0.5, 3)
    least = brute.least(d, ([d.x > k, d.x > m] for k, m in itertools.product(first, second)))
    fit = fitted("a + b*(x > k) + c*(x > m)", d, bounds={"k": (6, 9), "m": (0.5, 3)})
    close(fit.deviance(), least, 1e-10)


def test_a_jump_in_the_mean_with_a_variance_for_each_group():
    d = drawn("groups, one place", 2, groups=2)
    d = d._replace(v=1 + 0 * d.v, y=d.y + d.g * np.random.default_rng(0).normal(0, 3, 40))
    fit = fitted("a[g] + b[g]*(x > k)", d, variance="by(g)")
    most = max(
        sum(
            -10 * np.log(2 * np.pi * np.e * brute.squares(one, 1.0, one.x > k)[0] / 20)
            for one in brute.groups(d)
        )
        for k in brute.cuts(d.x)
    )
    close(fit.loglik(), most, 1e-9)


def test_a_window_is_reported_in_the_middle_of_its_cell():
    x = np.arange(20.0)
    y = 3.0 * ((x > 4) & (x < 12)) + 0.01 * np.cos(x)
    fit = sr.nls("y ~ nl(a + b*(abs(x - k) < w))", {"x": x, "y": y})
    close(fit.coef()[["k", "w"]], [8, 3.5])
    close(fit.confint().loc[["k", "w"]], [[7.5, 8.5], [3, 4]], 1e-7)
    assert "jumps at k, w" in str(fit) and fit.df_residual() == 16


def test_an_interval_leaves_out_the_mirror_image():
    x = np.arange(20.0)
    y = 3.0 * ((x > 4) & (x < 12)) + 0.01 * np.cos(x)
    low, high = sr.nls("y ~ nl(a + b*((x - k)^2 < w^2))", {"x": x, "y": y}).confint().loc["w"]
    assert 3 - 1e-9 <= low < 3.5 < high <= 4 + 1e-9


@pytest.mark.parametrize("mean", ["a + b*(x > k + m)", "a + b*pmax(x - k - m, 0)"])
def test_places_that_enter_only_together_are_refused(mean):
    with pytest.raises(sr.FitError, match="k.*m"):
        fitted(mean, drawn("jump", 0))


def test_a_kink_with_one_row_beyond_it_has_no_standard_error():
    x = np.arange(12.0)
    y = np.r_[0.1 * np.cos(3 * x[:-1]) - 0.01 * x[:-1], 5]
    fit = sr.nls("y ~ nl(a + b*pmax(x - k, 0))", {"x": x, "y": y})
    d = brute.Data(x, x, x, 1 + 0 * x, y)
    close(fit.deviance(), brute.hinges(d, 1), 1e-9)
    assert fit.tidy().std_error.isna().tolist() == [False, True, True]
    assert "Other values of b, k fit just as well" in " ".join(str(fit).split())


@pytest.mark.parametrize("seed", range(4))
def test_intervals_of_two_jumps_span_every_cell_that_is_not_rejected(seed):
    d = drawn("two jumps", seed, rows=30)
    d = d._replace(
        y=2.0 * (d.x > 3) - 4 * (d.x > 7) + np.random.default_rng(seed).normal(0, 0.7, 30)
    )
    fit = fitted("a + b*(x > k) + c*(x > m)", d)
    edges, kept = np.r_[-np.inf, np.unique(d.x), np.inf], []
    for (i, k), (j, m) in itertools.combinations(enumerate(brute.cuts(d.x)), 2):
        rss, coef = brute.squares(d, 1.0, d.x > k, d.x > m)
        if rss <= ceiling(fit):
            x = np.column_stack([1 + 0 * d.x, d.x > k, d.x > m]) * np.sqrt(d.v)[:, None]
            half = np.sqrt((ceiling(fit) - rss) * np.linalg.inv(x.T @ x).diagonal())
            kept += [
                [*(coef - half), edges[i], edges[j]],
                [*(coef + half), edges[i + 1], edges[j + 1]],
            ]
    expected = np.column_stack([np.min(kept, axis=0), np.max(kept, axis=0)])
    close(fit.confint().loc[["a", "b", "c", "k", "m"]], expected, 1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_intervals_of_a_kink(seed):
    d = drawn("kink of two lines", seed, rows=30)
    d = d._replace(y=np.minimum(d.x, 5) + np.random.default_rng(seed).normal(0, 0.6, 30))
    fit = fitted("a + b*pmin(x, k)", d)
    limits = fit.confint()
    for k in limits.loc["k"]:
        close(brute.squares(d, 1.0, np.minimum(d.x, k))[0], ceiling(fit), 1e-7)
    for b in limits.loc["b"]:

        def rss(k, b=b):
            return brute.squares(d._replace(y=d.y - b * np.minimum(d.x, k)), 1.0)[0]

        gaps = itertools.pairwise(np.unique(d.x))
        tight = {"xatol": 1e-10}
        least = min(optimize.minimize_scalar(rss, bounds=one, options=tight).fun for one in gaps)
        close(least, ceiling(fit), 1e-6)


def test_intervals_of_jumps_in_many_groups():
    d = drawn("groups, one height", 1, rows=15, groups=24)
    d = d._replace(y=2.0 * (d.x > 3 + d.g / 8) + np.random.default_rng(1).normal(0, 0.6, len(d.x)))
    fit = fitted("a[g] + b*(x > k[g])", d)
    limits, heights = fit.confint(), np.linspace(1.5, 2.5, 2001)
    tables = []
    for one in brute.groups(d):
        left = one.y - heights[:, None, None] * (one.x > brute.cuts(one.x)[:, None])
        tables.append((left - np.average(left, -1, one.v)[..., None]) ** 2 @ one.v)
    total = sum(table.min(axis=1) for table in tables)
    close(limits.loc["b"], heights[total <= ceiling(fit)][[0, -1]], 5e-4)
    for level, (one, table) in enumerate(zip(brute.groups(d), tables, strict=True)):
        kept = np.flatnonzero((table + (total - table.min(axis=1))[:, None]).min(0) <= ceiling(fit))
        edges = np.r_[-np.inf, np.unique(one.x), np.inf]
        close(limits.loc[f"k[{level}]"], edges[[kept[0], kept[-1] + 1]], 1e-9)


@pytest.mark.parametrize("term", ["(x > k)", "pmin(x, k)"])
def test_intervals_of_many_groups_that_share_a_break(term):
    random = np.random.default_rng(3)
    g, x = np.repeat(np.arange(22), 12), random.uniform(0, 10, 264)
    column = {"(x > k)": lambda k: 1.0 * (x > k), "pmin(x, k)": lambda k: np.minimum(x, k)}[term]
    y = g % 3 + 1.5 * column(5) + random.normal(0, 0.8, len(x))
    fit = sr.nls(f"y ~ nl(a[g] + b[g]*{term})", {"x": x, "y": y, "g": g})
    ends = []
    for k in np.union1d(np.linspace(4, 6, 4001), x[np.abs(x - 5) < 1]):
        u, v = (one.reshape(22, 12) for one in (column(k), y))
        u, v = u - u.mean(axis=1, keepdims=True), v - v.mean(axis=1, keepdims=True)
        slopes, squares = (u * v).sum(axis=1) / (u * u).sum(axis=1), (u * u).sum(axis=1)
        if (room := ceiling(fit) - (v * v).sum() + slopes**2 @ squares) > 0:
            ends += [slopes - np.sqrt(room / squares), slopes + np.sqrt(room / squares)]
    close(fit.confint().iloc[22:44], np.column_stack([np.min(ends, 0), np.max(ends, 0)]), 1e-5)
