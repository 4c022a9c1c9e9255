"""The Box-Cox profile of a linear model's response."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
lazy from scipy.optimize import brentq, minimize_scalar

from statreg.errors import DataError, FitError, FormulaError, check_share, public
from statreg.fit.capability import not_applicable
from statreg.fit.least_squares import LeastSquares
from statreg.fit.likelihood import log_sum, normal_loglik
from statreg.fit.sections import interval_headings, table_frame
from statreg.numerics.arrays import Array
from statreg.numerics.distributions import chi_squared_p
from statreg.report.document import Column, Section, Table
from statreg.report.report import Reported

_LEAST_LEFT = 0.02
_LARGEST_EXPONENT = 300.0
_FAMILIAR = {-1: "reciprocal", 0: "log", 0.5: "square root", 1: "none"}


class PowerProfile:
    """The log-likelihood of the response, as a function of the power that makes it normal."""

    def __init__(self, fit: LeastSquares) -> None:
        frame = fit.rows.in_memory()
        block = frame.block()
        self.blocks = [(one.matrix(), one.rows) for one in frame.blocks()]
        self.root = fit.solution.root
        self.weights = np.ones(frame.n) if block.weights is None else block.weights
        self.log_weights = log_sum(block.weights)
        # Powers are taken of y over its geometric mean, which keeps their digits in any units.
        self.log_scale = float(np.log(block.y).mean())
        self.logs = np.log(block.y) - self.log_scale
        self.fits_constant = self._rss([np.ones_like])[0] < 1e-18 * self.weights.sum()

    def _rss(self, transforms: Sequence[Callable[[Array], Array]]) -> Array:
        """Of functions of the logs, in one pass; a close fit takes another, on its residuals."""
        coef, rss = np.zeros((len(transforms), len(self.root))), np.zeros(len(transforms))
        left = np.arange(len(transforms))
        for again in (False, True):
            squares, products = np.zeros(len(left)), np.zeros((len(left), len(self.root)))
            for x, rows in self.blocks:
                for place, which in enumerate(left.tolist()):
                    z = transforms[which](self.logs[rows])
                    z = z - x.times(coef[which]) if again else z
                    weighted = z * self.weights[rows]
                    squares[place] += weighted @ z
                    products[place] += x.transposed_times(weighted)
            effects = products @ self.root
            rss[left], coef[left] = squares - (effects * effects).sum(axis=1), effects @ self.root.T
            left = left[rss[left] <= _LEAST_LEFT * squares]
            if not len(left):
                break
        return np.maximum(rss, 0.0)

    def _transformed(self, power: float, logs: Array) -> Array:
        z: Array = np.expm1(power * logs) / power if power else logs
        if self.fits_constant:
            return z
        return np.asarray(z + self.log_scale * special.exprel(-power * self.log_scale))

    def at(self, powers: Iterable[float]) -> Array:
        """At several powers, for one pass over the rows."""
        squares = self._rss([functools.partial(self._transformed, one) for one in powers])
        n = len(self.logs)
        found = [normal_loglik(rss, n, self.log_weights) for rss in squares.tolist()]
        return np.asarray(np.array(found) - n * self.log_scale)

    def __call__(self, power: float) -> float:
        return float(self.at([power])[0])

    @functools.cached_property
    def unit(self) -> float:
        """The change of power that bends the response noticeably."""
        shift = 0.0 if self.fits_constant else abs(self.log_scale)
        return 1 / (float(np.abs(self.logs).max()) + shift)

    def maximum(self) -> float:
        grid = self.unit * np.sinh(np.linspace(-1, 1, 17) * math.asinh(_LARGEST_EXPONENT))
        best = int(np.nanargmax(self.at(grid)))
        if best in (0, len(grid) - 1):
            raise FitError("The likelihood rises without end with the power, so none is best.")
        limits, options = grid[[best - 1, best + 1]], {"xatol": 1e-9 * self.unit}
        return float(minimize_scalar(lambda x: -self(x), bounds=limits, options=options).x)

    def crossing(self, start: float, side: int, top: float, height: float) -> float:
        """Where the profile first falls to a height, going one way from its maximum `top`."""
        wanted, farthest = math.sqrt(top - height), _LARGEST_EXPONENT * self.unit

        @functools.cache
        def beyond(power: float) -> float:
            """By the square root of the fall, which many rows make nearly straight."""
            return math.sqrt(max(top - self(power), 0.0)) - wanted

        inside, step = start, side * self.unit / math.sqrt(len(self.logs))
        while beyond(inside + step) < 0:
            inside += step
            step = (inside - start) * (1.2 * wanted / max(beyond(inside) + wanted, wanted / 16) - 1)
            if side * inside >= farthest * (1 - 1e-9):
                return side * math.inf
            step = side * min(abs(step), farthest - side * inside)
        return float(brentq(beyond, inside, inside + step, xtol=1e-8 * abs(step)))


@dataclass(frozen=True, eq=False, repr=False)
class BoxCox(Reported):
    """The best `power`, its interval from `lwr` to `upr` at `level`, and the `loglik` there."""

    response: str
    power: float
    lwr: float
    upr: float
    level: float
    loglik: float
    _loglik_at: PowerProfile

    @property
    def interval(self) -> tuple[float, float]:
        return self.lwr, self.upr

    @functools.cached_property
    def profile(self) -> pd.DataFrame:
        """`power` and `loglik` on a grid that reaches well past the interval."""
        margins = np.nan_to_num(np.subtract(self.interval, self.power), posinf=2, neginf=-2)
        powers = self.power + 3 * np.linspace(margins[0], margins[1], 101)
        with np.errstate(all="ignore"):
            return pd.DataFrame({"power": powers, "loglik": self._loglik_at.at(powers)})

    @functools.cached_property
    def _tests(self) -> Table:
        with np.errstate(all="ignore"):
            ratios = 2 * (self.loglik - self._loglik_at.at(_FAMILIAR))
        columns = [
            Column("power", list(_FAMILIAR), "count"),
            Column("statistic", np.maximum(ratios, 0), "statistic"),
            Column("p_value", chi_squared_p(ratios, 1), "p"),
        ]
        return Table("Likelihood-ratio tests of familiar powers", [*_FAMILIAR.values()], columns)

    @property
    def tests(self) -> pd.DataFrame:
        """Likelihood-ratio tests of the reciprocal, the log, the square root and no change."""
        return table_frame(self._tests)

    @public
    def tidy(self) -> pd.DataFrame:
        """`power, lwr, upr` as a frame of one row."""
        return pd.DataFrame({"power": [self.power], "lwr": [self.lwr], "upr": [self.upr]})

    def document(self) -> tuple[str, Sequence[Section]]:
        names = ["power", *interval_headings(self.level)]
        values = zip(names, (self.power, self.lwr, self.upr), strict=True)
        estimate = Table("", (), [Column(name, [one], "measure") for name, one in values])
        return f"Box-Cox transformation of {self.response}", [estimate, self._tests]


@public
def boxcox(fit: Any, level: float = 0.95) -> BoxCox:
    """The power of a positive response that suits a linear model best, with its profile interval.

    The result has `power`, `lwr`, `upr`, `tests` of the familiar powers, and the `profile`.

    >>> found = sr.boxcox(sr.lm("dist ~ speed", sr.dataset("cars")))
    >>> round(found.power, 3), round(found.lwr, 3), round(found.upr, 3)
    (0.431, 0.22, 0.67)
    """
    if not isinstance(fit, LeastSquares) or fit.request.terms.mean is not None:
        raise not_applicable("boxcox", fit, "It is for lm fits.")
    check_share("level", level)
    terms, block = fit.request.terms, fit.rows.in_memory().block()
    assert terms.response is not None
    response = terms.response.text
    if terms.offsets:
        raise FormulaError("boxcox() takes no offset, which has a meaning on one scale only.")
    if block.y.min() <= 0:
        place = int(np.argmax(block.y <= 0))
        raise DataError(
            f"boxcox() needs a positive response, but {response} is {block.y[place]:g} in row "
            f"{block.row_name(place)}. Add a constant to it in the formula."
        )
    if fit.df_residual() < 2 or block.y.min() == block.y.max():
        raise DataError("boxcox() needs a response that varies, and two residual df or more.")
    profile = PowerProfile(fit)
    power = profile.maximum()
    top = profile(power)
    if top == math.inf:
        return BoxCox(response, power, power, power, level, top, profile)
    height = top - special.chdtri(1, 1 - level) / 2
    lwr, upr = (profile.crossing(power, side, top, height) for side in (-1, 1))
    return BoxCox(response, power, lwr, upr, level, top, profile)
