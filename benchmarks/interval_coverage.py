"""How often each kind of 95% interval holds the truth, by simulation. Prints a Markdown table.

Usage: python benchmarks/interval_coverage.py [RUNS]
"""

import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import statreg as sr

ROWS = 120
AT = pd.DataFrame({"x": [0.6]})

Case = tuple[str, Any, float]


def band(fit: Any, interval: str = "confidence", **options: Any) -> Any:
    return fit.predict(AT, interval=interval, **options).iloc[0, 1:3]


def limits(result: Any) -> Any:
    return np.asarray(result[["lwr", "upr"]]).ravel()[:2]


def linear(data: pd.DataFrame, random: Any) -> Iterator[Case]:
    x, noise = data.x, random.normal(size=ROWS)
    fit = sr.lm("y ~ x", data.assign(y=1 + 2 * x + noise))
    yield "`lm` coefficient", fit.confint().loc["x"], 2
    yield "`lm` confidence band", band(fit), 2.2
    yield "`lm` prediction band", band(fit, "prediction"), 2.2 + random.normal()
    replicates = fit.bootstrap(999, int(random.integers(2**31)))
    for method in ("percentile", "bca"):
        yield f"`bootstrap`, {method}", replicates.confint(method=method).loc["x"], 2
    uneven = sr.lm("y ~ x", data.assign(y=2 * x + 3 * x**2 * noise))
    yield "HC3, uneven variance", uneven.confint(vcov="HC3").loc["x"], 2
    grouped = sr.lm("y ~ g + x", data.assign(y=(data.g == "a") + x + noise))
    yield "`emmeans`", limits(grouped.emmeans("~ g").table), 1 + x.mean()
    skewed = sr.lm("y ~ x", data.assign(y=np.exp(3 * x + 0.3 * noise))).boxcox()
    yield "`boxcox`", skewed.interval, 0
    quantile = sr.rq("y ~ x", data.assign(y=2 * x + (1 + x) * noise), tau=0.75)
    slope = 2 + special.ndtri(0.75)
    yield "`rq`, nid", quantile.confint().loc["x"], slope
    yield "`rq`, boot", quantile.confint(se="boot").loc["x"], slope


def curved(data: pd.DataFrame, random: Any) -> Iterator[Case]:
    data = data.assign(y=10 * data.x / (0.3 + data.x) + random.normal(size=ROWS))
    fit, mean = sr.nls("y ~ nl(a*x/(v + x))", data, start={"a": 10, "v": 0.3}), 6 / 0.9
    yield "`nls` profile", fit.confint().loc["v"], 0.3
    yield "`nls` Wald", fit.confint(method="wald").loc["v"], 0.3
    yield "`nls` confidence band", band(fit), mean
    yield "`nls` prediction band", band(fit, "prediction"), mean + random.normal()
    yield "`delta_method`", limits(fit.delta_method("a/v")), 10 / 0.3
    yield "`inverse_predict`", limits(sr.inverse_predict(fit, 5.0)), 0.3
    for smoother in (sr.loess("y ~ x", data), sr.smooth_spline("y ~ x", data)):
        yield f"`{smoother.kind}` confidence band", band(smoother), mean
        yield (
            f"`{smoother.kind}` prediction band",
            band(smoother, "prediction"),
            mean + random.normal(),
        )


def generalised(data: pd.DataFrame, random: Any) -> Iterator[Case]:
    share, mean = special.expit(2 * data.x - 1), np.exp(2 * data.x)
    responses = {
        "binomial": random.binomial(1, share),
        "poisson": random.poisson(mean),
        "negative_binomial": random.negative_binomial(3, 3 / (3 + mean)),
        "gamma": random.gamma(4, mean / 4),
        "beta": random.beta(20 * share, 20 * (1 - share)),
    }
    for family, y in responses.items():
        link = "log" if family == "gamma" else None
        fit = sr.glm("y ~ x", data.assign(y=y), family=family, link=link)
        yield f"`glm` profile, {family}", fit.confint().loc["x"], 2
        if family == "binomial":
            yield "`glm` Wald, binomial", fit.confint(method="wald").loc["x"], 2
            yield "`glm` band, binomial", band(fit, type="response"), special.expit(0.2)
    scores = np.outer(data.x - 0.5, [0, 1, 2]) + random.gumbel(size=(ROWS, 3))
    classes = sr.multinom("y ~ x", data.assign(y=scores.argmax(axis=1)))
    yield "`multinom` coefficient", classes.confint().iloc[-1], 2


def mixed(data: pd.DataFrame, random: Any) -> Iterator[Case]:
    site = np.arange(ROWS) % 20
    treated = site % 2
    y = treated + data.x + random.normal(size=20)[site] + random.normal(size=ROWS)
    fit = sr.lmer("y ~ t + x + (1 | site)", data.assign(y=y, site=site, t=treated))
    yield "`lmer`, Satterthwaite", fit.confint().loc["t"], 1
    yield "`lmer` standard deviation, profile", fit.varcorr(conf_level=0.95).iloc[0, -2:], 1


def main() -> None:
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    random, hits = np.random.default_rng(1), defaultdict(list)
    warnings.simplefilter("ignore", sr.StatregWarning)
    for _ in range(runs):
        data = pd.DataFrame({"x": random.uniform(size=ROWS), "g": np.resize(list("abc"), ROWS)})
        for cases in (linear, curved, generalised, mixed):
            for name, (low, high), truth in cases(data, random):
                hits[name].append(low <= truth <= high)
    print("| interval | coverage, % |\n|---|--:|")
    for name, found in hits.items():
        print(f"| {name} | {100 * np.mean(found):.1f} |")


if __name__ == "__main__":
    main()
