"""The bootstrap."""

from typing import Any

import pandas as pd
from harness import R, Workload, printed

import statreg as sr
from workloads.linear import linear_data


def our_bootstrap(data: pd.DataFrame) -> Any:
    found = sr.bootstrap(sr.lm("y ~ .", data), 2000, seed=1)
    return printed(found).tidy().std_error.to_numpy()


BOOT = R(
    "x <- model.matrix(y ~ ., d); y <- d$y; "
    "b <- boot(x, function(x, i) .lm.fit(x[i, ], y[i])$coefficients, 2000); apply(b$t, 2, sd)",
    ("boot",),
)

# The two sets of draws differ, so the standard errors agree only to their sampling error.
WORKLOADS = [
    Workload(
        "bootstrap",
        "1000 × 5",
        3,
        lambda: linear_data(1000, 5),
        our_bootstrap,
        {"R boot": BOOT},
        tolerance=0.1,
    ),
]
