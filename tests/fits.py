"""One way to fit each kind of model, on data that suit them all."""

import numpy as np
import pandas as pd

import statreg as sr


def simulated(n=160, seed=5):
    random = np.random.default_rng(seed)
    x, z = np.round(random.uniform(1, 9, n) * 64) / 64, np.round(random.normal(size=n) * 64) / 64
    g, site = random.integers(3, size=n), random.integers(12, size=n)
    signal = 8 * x / (2 + x) + 0.3 * z + 0.4 * g + random.normal(0, 0.4, 12)[site]
    centred = signal - signal.mean()
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "g": np.array(list("abc"))[g],
            "site": [f"s{one}" for one in site],
            "y": signal + random.normal(0, 0.5, n),
            "event": centred + random.logistic(size=n) > 0,
            "count": random.negative_binomial(3, 3 / (3 + np.exp(1 + centred / 3))),
            "share": 1 / (1 + np.exp(-centred / 3 - random.normal(0, 0.4, n))),
            "kind": np.array(list("uvw"))[np.digitize(centred + random.logistic(size=n), [-1, 1])],
            "times": random.integers(1, 4, size=n),
        }
    )


MODELS = {
    "lm": (sr.lm, "y ~ x + z + g", {}),
    "nls": (sr.nls, "y ~ nl(a*x/(v + x) + b*z)", {}),
    "binomial": (sr.glm, "event ~ x + z + g", {"family": "binomial"}),
    "poisson": (sr.glm, "count ~ x + z + g", {"family": "poisson"}),
    "quasipoisson": (sr.glm, "count ~ x + z + g", {"family": "quasipoisson"}),
    "gamma": (sr.glm, "y ~ x + z + g", {"family": "gamma", "link": "log"}),
    "negative_binomial": (sr.glm, "count ~ x + z + g", {"family": "negative_binomial"}),
    "beta": (sr.glm, "share ~ x + z + g", {"family": "beta", "dispersion": "~ z"}),
    "multinom": (sr.multinom, "kind ~ x + z + g", {}),
    "components": (sr.multinom, "kind ~ x + z + share", {"components": 2, "quadratic": True}),
    "pca": (sr.pca, "~ x + z + y", {}),
    "rq": (sr.rq, "y ~ x + z + g", {"tau": 0.33}),
    "rq, several": (sr.rq, "y ~ x + z + g", {"tau": [0.33, 0.71]}),
    "lmer": (sr.lmer, "y ~ x + z + g + (1 | site)", {}),
    "loess": (sr.loess, "y ~ x + z", {}),
    "smooth_spline": (sr.smooth_spline, "y ~ x", {"df": 5}),
}


def fitted_model(name, data=None, **more):
    model, formula, options = MODELS[name]
    return model(formula, simulated() if data is None else data, **options, **more)
