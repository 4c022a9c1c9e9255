"""How often nls reaches the optimum that brute force finds, on curves with kinks and jumps.

usage: breakpoints.py [RUNS] [SEED] [WORD]

Each run draws a design, noise, and at random ties, weights and a start far from the truth. The
reference solves every partition of the rows. WORD picks the shapes whose name has it.
"""

import itertools
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize

import statreg as sr


def squares(d: Any, *columns: Any) -> tuple[float, Any]:
    """The least weighted sum of squares on some columns, and their coefficients."""
    roots = np.sqrt(d.v)
    x = np.array([one * roots for one in columns]).T
    coef = np.linalg.lstsq(x, d.y * roots, rcond=1e-11)[0]
    return float(np.sum((d.y * roots - x @ coef) ** 2)), coef


def least(d: Any, designs: Iterable[Any]) -> float:
    return min(squares(d, 1.0, *columns)[0] for columns in designs)


def cuts(x: Any) -> Any:
    """A value in each gap between the rows, and one beyond each end."""
    values = np.unique(x)
    return np.r_[values[0] - 1, (values[1:] + values[:-1]) / 2, values[-1] + 1]


def pairs(x: Any) -> Any:
    return itertools.combinations(cuts(x), 2)


def segments(d: Any, count: int, slopes: bool = False) -> float:
    """The best split into `count` runs, each a constant or a line, by dynamic programming."""
    codes = np.unique(d.x, return_inverse=True)[1]
    x, y = d.x - d.x.mean(), d.y - d.y.mean()
    terms = [1.0, x, y, x * x, x * y, y * y]
    sums = np.array([np.r_[0, np.bincount(codes, d.v * one).cumsum()] for one in terms])
    best = np.full((count + 1, sums.shape[1]), np.inf)
    best[:, 0] = 0.0
    for end in range(1, sums.shape[1]):
        n, sx, sy, sxx, sxy, syy = sums[:, end, None] - sums[:, :end]
        cost = syy - sy * sy / n
        if slopes:
            cost[:-1] -= (sxy - sx * sy / n)[:-1] ** 2 / (sxx - sx * sx / n)[:-1]
        best[1:, end] = (best[:-1, :end] + cost).min(axis=1)
    return float(best[-1, -1])


def one_jump(d: Any) -> float:
    codes = np.unique(d.x, return_inverse=True)[1]
    y = d.y - np.average(d.y, weights=d.v)
    counts, sums = (np.bincount(codes, one).cumsum()[:-1] for one in (d.v, d.v * y))
    return float(d.v @ y**2 - np.max(sums**2 * d.v.sum() / (counts * (d.v.sum() - counts))))


def window(d: Any, sign: float = 0.0) -> float:
    """The best run of rows with a level of its own; with a `sign`, only on that side."""
    codes = np.unique(d.x, return_inverse=True)[1]
    y = d.y - np.average(d.y, weights=d.v)
    counts, sums = (np.r_[0, np.bincount(codes, one).cumsum()] for one in (d.v, d.v * y))
    gain = 0.0
    for end in range(1, len(counts)):
        first = int(end == len(counts) - 1)
        n, total = counts[end] - counts[first:end], sums[end] - sums[first:end]
        gains = total**2 * counts[-1] / (n * (counts[-1] - n))
        gain = max(gain, (gains * (sign * total >= 0)).max())
    return float(d.v @ y**2 - gain)


def half_planes(d: Any) -> Any:
    """Every split of the rows by a line, from the slopes at which two rows change places."""
    slopes = np.subtract.outer(d.x, d.x) / np.subtract.outer(d.z, d.z)
    for slope in cuts(np.round(slopes[np.isfinite(slopes)], 9)):
        across = d.x - slope * d.z
        yield from across > cuts(across)[:, None]


@np.errstate(all="ignore")
def best_split(d: Any, splits: Iterable[Any]) -> float:
    return least(d, ([np.frombuffer(one, bool)] for one in {one.tobytes() for one in splits}))


@np.errstate(all="ignore")
def hinges(d: Any, count: int, *plain: Any, most: float = np.inf) -> float:
    """Each kink is on a row, or where two lines that were fitted apart meet between two rows.

    The slope changes by at `most` so much at the first.
    """
    values, found = np.unique(d.x), np.inf
    places = [(one, one) for one in values] + list(itertools.pairwise(values))
    for chosen in itertools.combinations(places, count):
        between = [(place, *ends) for place, ends in enumerate(chosen) if ends[0] < ends[1]]
        columns = [np.maximum(d.x - low, 0) for low, _ in chosen]
        rss, coef = squares(d, *columns, *(d.x > low for _, low, _ in between), 1.0, *plain)
        shifts = (
            (-coef[count + at] / coef[place], high - low)
            for at, (place, low, high) in enumerate(between)
        )
        if rss < found and coef[0] <= most and all(0 <= shift <= room for shift, room in shifts):
            found = rss
    return found


def capped(d: Any) -> float:
    """A line that meets a ceiling, from either side."""
    return min(hinges(d._replace(x=x), 1, most=0) for x in (d.x, -d.x))


def part(d: Any, rows: Any) -> Any:
    return type(d)(*(one[rows] for one in d))


def groups(d: Any) -> list[Any]:
    return [part(d, d.g == level) for level in np.unique(d.g)]


def dummies(d: Any) -> Any:
    return d.g == np.unique(d.g)[:, None]


@np.errstate(all="ignore")
def shared_step(d: Any) -> float:
    """A level and a place for each group, and one height.

    Each cell is a parabola in the height. Between two neighbouring heights at which any two of a
    group's parabolas cross, the best cells stay the same.
    """
    heights, tables = [], []
    for one in groups(d):
        steps = 1.0 * (one.x > cuts(one.x)[1:, None])
        steps -= np.average(steps, 1, one.v)[:, None]
        y = one.y - np.average(one.y, weights=one.v)
        table = np.array(
            [steps**2 @ one.v, -2 * steps @ (one.v * y), 0 * steps[:, 0] + one.v @ y**2]
        )
        a, b, _ = table[:, :, None] - table[:, None]
        heights.append(-b / a)
        tables.append(table)
    heights = np.concatenate([[0.0], *(one[np.abs(one) < 1e6] for one in heights)])
    powers = cuts(heights)[:, None] ** [2, 1, 0]
    a, b, c = sum(table[:, (powers @ table).argmin(axis=1)] for table in tables)
    return float(np.nanmin(c - b * b / (4 * a)))


def every_combination(d: Any, columns: Callable[[Any], list[Any]]) -> float:
    choices = itertools.product(*(cuts(one.x) for one in groups(d)))
    return least(d, (columns(np.array(one)[d.g]) for one in choices))


def decays(d: Any) -> float:
    """A constant, and after the jump an exponential whose rate is searched for in each cell."""
    found, rates = np.inf, np.linspace(-3, 3, 25)
    for k in cuts(d.x)[1:-3]:
        before, after = part(d, d.x < k), part(d, d.x > k)

        def rss(rate: float, after: Any = after) -> float:
            return squares(after, np.exp(-rate * after.x))[0]

        near = min(rates, key=rss)
        best = optimize.minimize_scalar(rss, bounds=(near - 0.25, near + 0.25)).fun
        found = min(found, best + squares(before, 1.0)[0])
    return found


class Data(NamedTuple):
    x: Any
    z: Any
    g: Any
    v: Any
    y: Any


class Shape(NamedTuple):
    """`truth` takes the data and three ordered places, which differ by group if the mean's do."""

    mean: str
    truth: Callable[..., Any]
    optimum: Callable[[Any], float]
    rows: tuple[int, ...] = (15, 30, 60)
    groups: tuple[int, ...] = (1,)
    bounds: Any = None


def step(d: Any, k: Any, m: Any, n: Any) -> Any:
    return 1.0 * (d.x > m)


def steps(d: Any, k: Any, m: Any, n: Any) -> Any:
    return 1.0 * (d.x > k) - 1.5 * (d.x > m) + (d.x > n)


def bump(d: Any, k: Any, m: Any, n: Any) -> Any:
    return 1.0 * ((d.x > k) & (d.x < m))


def corner(d: Any, k: Any, m: Any, n: Any) -> Any:
    return 1.0 * ((d.x > k) & (d.z > m))


def bends(d: Any, k: Any, m: Any, n: Any) -> Any:
    return (np.abs(d.x - k) - np.abs(d.x - n)) / 3


def bend(d: Any, k: Any, m: Any, n: Any) -> Any:
    return np.minimum(d.x, m) / 3


def grid(d: Any) -> Any:
    return itertools.product(d.x > cuts(d.x)[:, None], d.z > cuts(d.z)[:, None])


FEW, SOME, MANY = (15, 25, 40), (15, 40, 100, 400), (2000, 10_000)
SHAPES = {
    "jump": Shape("a + b*(x > k)", step, lambda d: segments(d, 2), SOME),
    "jump, logged place": Shape("a + b*(x > exp(k))", step, lambda d: segments(d, 2), SOME),
    "two lines": Shape("ifelse(x < k, a + b*x, c + d*x)", steps, lambda d: segments(d, 2, True),
                       SOME),
    "two jumps": Shape("a + b*(x > k) + c*(x > m)", steps, lambda d: segments(d, 3), SOME),
    "three lines": Shape("ifelse(x < k, a + b*x, ifelse(x < m, c + d*x, e + f*x))", steps,
                         lambda d: segments(d, 3, True), SOME),
    "three jumps": Shape("a + b*(x > k) + c*(x > m) + d*(x > n)", steps, lambda d: segments(d, 4),
                         (15, 40, 100)),
    "equal jumps": Shape("a + b*((x > k) + (x > m))", steps,
                         lambda d: least(d, ([1.0 * (d.x > k) + (d.x > m)]
                                             for k, m in itertools.product(cuts(d.x), repeat=2)))),
    "window": Shape("a + b*((x > k) & (x < k + w))", bump, window, SOME),
    "window, centred": Shape("a + b*(abs(x - k) < w)", bump, window, SOME),
    "window, squared": Shape("a + b*((x - k)^2 < w^2)", bump, window, SOME),
    "window, bounded": Shape("a + b*(x > k)*(x < m)", bump, lambda d: window(d, -1), SOME,
                             bounds={"b": (None, 0)}),
    "two thresholds": Shape("a + b*(x > k) + c*(z > m)", corner, lambda d: least(d, grid(d))),
    "corner": Shape("a + b*((x > k) & (z > m))", corner,
                    lambda d: best_split(d, (one & other for one, other in grid(d)))),
    "half-plane": Shape("a + b*(x > k + s*z)", corner, lambda d: best_split(d, half_planes(d))),
    "kink": Shape("a + b*x + c*pmax(x - k, 0)", bends, lambda d: hinges(d, 1, d.x), SOME),
    "kink of two lines": Shape("pmin(a + b*x, c)", bend,
                               capped, SOME),
    "two kinks": Shape("a + b*x + c*pmax(x - k, 0) + d*pmax(x - m, 0)", bends,
                       lambda d: hinges(d, 2, d.x)),
    "three kinks": Shape("a + b*pmax(x - k, 0) + c*pmax(x - m, 0) + d*pmax(x - n, 0)", bends,
                         lambda d: hinges(d, 3), (15, 20)),
    "jump to a decay": Shape("ifelse(x < k, a, b*exp(-r*x))",
                             lambda d, k, m, n: (d.x > k) * 3 * np.exp(-d.x / 5), decays),
    "groups, own jumps": Shape("a[g] + b[g]*(x > k[g])", step,
                               lambda d: sum(segments(one, 2) for one in groups(d)), FEW,
                               (2, 5, 30, 300)),
    "groups, two own jumps": Shape("a[g] + b[g]*(x > k[g]) + c[g]*(x > m[g])", steps,
                                   lambda d: sum(segments(one, 3) for one in groups(d)), FEW,
                                   (2, 5, 30)),
    "groups, own kinks": Shape("a[g] + b[g]*pmax(x - k[g], 0)", bend,
                               lambda d: sum(hinges(one, 1) for one in groups(d)), FEW, (2, 5, 30)),
    "groups, one height": Shape("a[g] + b*(x > k[g])", step, shared_step, FEW, (2, 3, 8, 30, 100)),
    "groups, places alone": Shape("a + c*x + b*(x > k[g])", step,
                                  lambda d: every_combination(d, lambda k: [d.x, d.x > k]), (8, 15),
                                  (2, 3)),
    "groups, one place": Shape("a[g] + b[g]*(x > k)", step,
                               lambda d: least(d, ([*dummies(d), *(dummies(d) & (d.x > k))]
                                                   for k in cuts(d.x))), FEW, (2, 5, 12)),
    "groups, one window": Shape("a[g] + b*(abs(x - k) < w)", bump,
                                lambda d: least(d, ([*dummies(d), (d.x > k) & (d.x < m)]
                                                    for k, m in pairs(d.x))), (8, 15), (2, 5)),
    "large, jump": Shape("a + b*(x > k)", steps, one_jump, (10_000, 100_000)),
    "large, kink": Shape("a + b*x + c*pmax(x - k, 0)", bends, lambda d: hinges(d, 1, d.x), (3000,)),
    "large, two kinks": Shape("a + b*x + c*pmax(x - k, 0) + d*pmax(x - m, 0)", bends,
                              lambda d: hinges(d, 2, d.x), (120,)),
    "large, two jumps": Shape("a + b*(x > k) + c*(x > m)", steps, lambda d: segments(d, 3), MANY),
    "large, window": Shape("a + b*(abs(x - k) < w)", bump, window, MANY),
    "large, three jumps": Shape("a + b*(x > k) + c*(x > m) + d*(x > n)", steps,
                                lambda d: segments(d, 4), (400, 2000)),
    "large, four jumps": Shape("a + b*(x > k) + c*(x > m) + d*(x > n) + e*(x > o)", steps,
                               lambda d: segments(d, 5), (60, 400)),
}  # fmt: skip
PLACES = ("k", "m", "n", "o")


def draw(shape: Shape, random: np.random.Generator) -> Data:
    levels = int(random.choice(shape.groups))
    g = np.repeat(np.arange(levels), random.choice(shape.rows))
    x, z = random.uniform(0.2, 10, (2, len(g)))
    if random.random() < 0.3:
        x, z = np.round(2 * x + 0.1) / 2, np.round(z)
    weights = random.uniform(0.3, 3, len(g)) if random.random() < 0.3 else np.ones(len(g))
    places = np.sort(random.uniform(1, 9, (3, levels)), axis=0)[:, g * ("k[g]" in shape.mean)]
    d = Data(x, z, g, weights, x)
    noise = random.choice([0.1, 0.4, 1.0]) * max(len(g) / levels / 200, 1) ** 0.4
    return d._replace(y=shape.truth(d, *places) + random.normal(0, noise / np.sqrt(weights)))


def trial(shape: Shape, random: np.random.Generator) -> tuple[str, float]:
    """One run's verdict, and the seconds that nls took."""
    d, start = draw(shape, random), None
    if random.random() < 0.3:
        words = dict.fromkeys(
            one for one in re.findall(r"\b[a-z]\b", shape.mean) if one not in Data._fields
        )
        start = {one: random.uniform(1, 9 if one in PLACES else 2) for one in words}
        start |= dict.fromkeys(shape.bounds or (), -1.0)
    optimum = shape.optimum(d)
    data, began = pd.DataFrame(d._asdict()), time.process_time()
    try:
        fit = sr.nls(f"y ~ nl({shape.mean})", data, start=start, weights="v", bounds=shape.bounds)
        verdict = "as good" if fit.deviance() <= optimum * (1 + 1e-7) else "worse"
    except sr.FitError:
        verdict = "refused"
    return verdict, time.process_time() - began


def main(runs: str = "40", seed: str = "1", word: str = "") -> None:
    warnings.simplefilter("ignore", sr.StatregWarning)
    for name, shape in SHAPES.items():
        if word in name:
            seeds = ([int(seed), len(shape.mean), run] for run in range(int(runs)))
            verdicts, seconds = zip(
                *(trial(shape, np.random.default_rng(one)) for one in seeds), strict=True
            )
            faults = [f"{run} {one}" for run, one in enumerate(verdicts) if one != "as good"]
            times = f"{1000 * np.median(seconds):5.0f} ms, at most {1000 * max(seconds):5.0f}"
            print(
                f"{len(verdicts) - len(faults):4}/{runs} {times}  {name}  {', '.join(faults)}",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
