"""Every model on medium, large, wide and many-level inputs. These rows have no goal but to win."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from harness import Peers, Python, R, Workload, formula_of, printed

import statreg as sr
from workloads import classes, curves, generalised, linear, quantile, smoothers


def simulated(response: str, rows: int, count: int, **levels: int) -> pd.DataFrame:
    """Columns of several shapes, locations and scales, and factors with uneven levels."""
    random = np.random.default_rng(rows + count)
    x = random.normal(size=(count, rows)) + 0.4 * random.normal(size=rows)
    x[1::3] = np.exp(x[1::3] / 2) - 1
    x[2::3] = np.round(x[2::3])
    signal = random.normal(size=count) / np.sqrt(count) @ x
    x = (x + random.uniform(-2, 2, (count, 1))) * random.uniform(0.5, 3, (count, 1))
    data = pd.DataFrame({f"x{place}": column for place, column in enumerate(x)})
    for name, size in levels.items():
        shares = random.uniform(1, 3, size)
        codes = random.choice(size, rows, p=shares / shares.sum())
        data[name] = pd.Categorical.from_codes(codes, [f"{name}{k:04}" for k in range(size)])
        signal += 0.3 * random.normal(size=size)[codes]
    latent, mean = signal / 2 + random.logistic(size=rows), 1 / (1 + np.exp(-signal / 2))
    draws: dict[str, Callable[[], Any]] = {
        "gaussian": lambda: signal + random.gamma(4, 0.5, rows),
        "binomial": lambda: 1 * (latent > 0),
        "poisson": lambda: random.poisson(np.exp(0.5 + signal / 3)),
        "beta": lambda: random.beta(20 * mean, 20 * (1 - mean)).clip(1e-6, 1 - 1e-6),
        "classes": lambda: pd.Categorical.from_codes(np.digitize(latent, [-0.7, 0.7]), list("abc")),
    }
    return data.assign(y=draws[response]())


def label(rows: int, count: int, **levels: int) -> str:
    size = f"{rows:.0e}".replace("e+0", "e") if rows > 1000 else str(rows)
    return " + ".join([f"{size} × {count}", *(f"{one:,} levels" for one in levels.values())])


def workload(
    name: str,
    response: str,
    shape: tuple[int, int],
    job: Callable[[pd.DataFrame], Any],
    peers: Peers,
    tolerance: float = 1e-5,
    **levels: int,
) -> Workload:
    data = functools.partial(simulated, response, *shape, **levels)
    return Workload(name, label(*shape, **levels), None, data, job, peers, tolerance)


def fixest(call: str, answer: str, absorbed: str = "") -> R:
    """With factors absorbed, fixest neither reports their coefficients nor finds their errors."""
    formula = f'paste("y ~", paste(grep("^x", names(d), value = TRUE), collapse = "+"){absorbed})'
    fit = call.format(f'as.formula({formula}), d, vcov = "iid"')
    return R(f"m <- {fit}; print(summary(m)); {answer}", ("fixest",))


def linear_rows() -> list[Workload]:
    def absorbing(factors: str) -> Peers:
        return {"fixest, absorbed": fixest("feols({})", "sqrt(m$sigma2)", f', "| {factors}"')}

    def slopes(data: pd.DataFrame) -> Any:
        return printed(sr.lm("y ~ x0 * g + x1 + x2", data)).sigma()

    def stored(name: str, convert: Callable[[pd.DataFrame], pd.DataFrame]) -> Workload:
        def data() -> pd.DataFrame:
            return convert(simulated("gaussian", 300_000, 10, g=20))

        size = label(300_000, 10, g=20)
        return Workload(f"lm, {name}", size, None, data, linear.our_lm, absorbing("g"))

    def by_rows(data: pd.DataFrame) -> pd.DataFrame:
        numbers = data.drop(columns="g")
        values = np.ascontiguousarray(numbers)
        return pd.DataFrame(values, columns=numbers.columns, copy=False).assign(g=data.g)

    row = functools.partial(workload, response="gaussian", job=linear.our_lm)
    dense = {"hea": linear.LM_PEERS["hea"], "fixest": linear.FIXEST}
    varying = R(
        'm <- feols(y ~ x1 + x2 | g[x0], d, vcov = "iid"); print(summary(m)); sqrt(m$sigma2)',
        ("fixest",),
    )
    return [
        row("lm, medium", shape=(10_000, 10), peers=dense | {"R": linear.LM_PEERS["R"]}),
        row("lm, wide", shape=(10_000, 500), peers=dense),
        row("lm, many levels", shape=(500_000, 5), peers=absorbing("g"), g=2000),
        row("lm, two wide factors", shape=(200_000, 5), peers=absorbing("g + h"), g=2000, h=200),
        row("lm, a slope per level", shape=(200_000, 3), job=slopes, g=200,
            peers={"fixest, absorbed": varying}),
        stored("stored by rows", by_rows),
        stored("nullable columns", lambda data: data.convert_dtypes()),
        stored("text factor", lambda data: data.astype({"g": object})),
    ]  # fmt: skip


def generalised_rows() -> list[Workload]:
    def row(
        name: str, family: str, shape: tuple[int, int], *wanted: str, **levels: int
    ) -> Workload:
        peers = generalised.workload("", "", 0, family, *shape).peers
        job = functools.partial(generalised.ours, family)
        return workload(
            name, family, shape, job, {one: peers[one] for one in wanted}, 1e-3, **levels
        )

    def levelled(name: str, family: str, rows: int) -> Workload:
        def job(data: pd.DataFrame) -> Any:
            return generalised.ours(family, data)[1:6]

        absorbed = fixest(f'feglm({{}}, family = "{family}")', "coef(m)", ', "| g"')
        peers = {"fixest, absorbed": absorbed} if family != "beta" else {"glmmTMB": sparse_beta}
        return workload(f"glm, {name}, many levels", family, (rows, 5), job, peers, g=2000)

    sparse_beta = R(
        "m <- glmmTMB(y ~ x0 + x1 + x2 + x3 + x4 + g, d, beta_family(), se = FALSE, "
        "sparseX = c(cond = TRUE), "
        'control = glmmTMBControl(rank_check = "skip", optimizer = optim, '
        'optArgs = list(method = "L-BFGS-B"), optCtrl = list(maxit = 5000, factr = 1e3))); '
        "fixef(m)$cond[2:6]",
        ("glmmTMB",),
    )
    return [
        row("glm, logistic, medium", "binomial", (10_000, 10), "glum", "fastglm"),
        row("glm, logistic, wide", "binomial", (10_000, 500), "glum", "fastglm"),
        levelled("logistic", "binomial", 500_000),
        row("glm, Poisson, medium", "poisson", (10_000, 10), "glum", "fastglm"),
        levelled("Poisson", "poisson", 500_000),
        row("glm, beta, classroom", "beta", (150, 4), "statsmodels", "betareg"),
        row("glm, beta, wide", "beta", (5000, 500), "statsmodels", "betareg"),
        levelled("beta", "beta", 40_000),
        # These peers expand a factor, which on the row above takes them many minutes.
        row("glm, beta, fewer levels", "beta", (20_000, 5), "statsmodels", "betareg", g=200),
    ]


def class_rows() -> list[Workload]:
    def job(data: pd.DataFrame) -> Any:
        return classes.slopes(classes.ours(data))

    def sparse_logit(data: pd.DataFrame) -> Any:
        from sklearn.compose import make_column_transformer
        from sklearn.linear_model import LogisticRegression
        from sklearn.preprocessing import OneHotEncoder, StandardScaler

        numbers = data.filter(like="x")
        columns = (StandardScaler(), list(numbers)), (OneHotEncoder(), ["g"])
        x = make_column_transformer(*columns).fit_transform(data)
        model = LogisticRegression(C=np.inf, tol=1e-8, max_iter=1000).fit(x, data.y.cat.codes)
        return (model.coef_[1:, 0] - model.coef_[0, 0]) / numbers.x0.std(ddof=0)

    row = functools.partial(workload, response="classes", job=job, tolerance=1e-3)
    newton = {"scikit-learn Newton": classes.PEERS["scikit-learn Newton"]}
    return [
        row("multinom, medium", shape=(10_000, 10), peers=classes.PEERS),
        row("multinom, wide", shape=(10_000, 500), peers=newton),
        row("multinom, many levels", shape=(200_000, 5), g=2000,
            peers={"scikit-learn, no errors": Python("sklearn", sparse_logit)}),
    ]  # fmt: skip


def mixed_rows() -> list[Workload]:
    def job(data: pd.DataFrame) -> Any:
        return printed(sr.lmer(formula_of(data.drop(columns="g")) + " + (1 | g)", data)).fixef()

    fit = "lmer(y ~ . - g + (1 | g), d)"
    lme4 = R(f"m <- {fit}; print(summary(m), correlation = FALSE); fixef(m)", ("lme4",))
    row = functools.partial(workload, response="gaussian", job=job, tolerance=1e-4)
    return [
        row("lmer, medium", shape=(10_000, 10), peers={"lme4": lme4}, g=100),
        row("lmer, wide", shape=(2000, 500), peers={"lme4": lme4}, g=50),
        row("lmer, many levels", shape=(100_000, 5), peers={"lme4": lme4}, g=2000),
    ]


def quantile_rows() -> list[Workload]:
    row = functools.partial(workload, response="gaussian", job=quantile.our_rq)
    return [
        row("rq, medium", shape=(10_000, 10), peers={"quantreg fn": quantile.quantreg("fn")}),
        row("rq, wide", shape=(2000, 500), peers={"quantreg fn": quantile.quantreg("fn")}),
        row(
            "rq, many levels",
            shape=(40_000, 5),
            peers={"quantreg sfn": quantile.quantreg("sfn")},
            g=2000,
        ),
    ]


def other_rows() -> list[Workload]:
    def curve(data: pd.DataFrame, **options: Any) -> Any:
        return printed(sr.nls(f"y ~ nl({curves.LOGISTIC})", data, **options)).coef()["m"]

    def curve_row(name: str, size: str, peers: Peers, **options: Any) -> Workload:
        data = functools.partial(curves.logistic_data, int(float(size)))
        return Workload(name, size, None, data, functools.partial(curve, **options), peers)

    def numbers(rows: int, count: int) -> Callable[[], pd.DataFrame]:
        return lambda: simulated("gaussian", rows, count).drop(columns="y")

    sklearn = {"scikit-learn": linear.PCA_PEERS["scikit-learn"]}
    scipy: Peers = {"scipy": Python("scipy", curves.scipy_logistic)}
    wave, loess, spline = smoothers.wave, smoothers.loess, smoothers.spline
    return [
        curve_row("nls, medium", "1e4", scipy, start=curves.START),
        Workload("pca, medium", "1e4 × 10", None, numbers(10_000, 10), linear.our_pca, sklearn),
        Workload("pca, wide", "1e4 × 500", None, numbers(10_000, 500), linear.our_pca, sklearn),
        Workload("loess, medium", "2e3", None, wave(2000), loess,
                 {"R": smoothers.APPROXIMATE}, 0.05),
        Workload("smooth_spline, medium", "1e4", None, wave(10_000), spline,
                 {"R": smoothers.R_SPLINE}, 0.01),
    ]  # fmt: skip


WORKLOADS = [
    *linear_rows(),
    *generalised_rows(),
    *class_rows(),
    *mixed_rows(),
    *quantile_rows(),
    *other_rows(),
]
