"""The linear mixed model."""

import copy
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from statreg.errors import FormulaError, check_choice, check_share, listing, public
from statreg.fit.likelihood import Likelihood, Maximum
from statreg.fit.options import chosen_places, wants_profile
from statreg.fit.regression import Regression
from statreg.fit.sections import (
    coefficient_table,
    covariance_lines,
    measures_section,
    notes_section,
    residual_section,
    table_frame,
)
from statreg.fit.wald import Wald, interval_frame
from statreg.frame.recipe import model_rows
from statreg.frame.request import open_request
from statreg.frame.rows import Block, Rows
from statreg.inference.estimates import Estimates
from statreg.inference.profile import Profile
from statreg.models.base import Model, check_plain
from statreg.models.lmer import components
from statreg.models.lmer.predictor import GroupReader, chosen_terms
from statreg.models.lmer.profile import profile_of
from statreg.models.lmer.ranova import ranova_table
from statreg.models.lmer.solution import MixedSolution, optimum, solve_mixed
from statreg.models.lmer.terms import RandomTerm, expand, random_terms, variables_of
from statreg.numerics.arrays import Array, five_numbers
from statreg.report.document import Column, Line, Section, Table
from statreg.report.report import Report


@public
def lmer(
    formula: str,
    data: Any,
    *,
    reml: bool = True,
    weights: Any = None,
    subset: Any = None,
    contrasts: Any = None,
    env: Mapping[str, Any] | None = None,
) -> MixedFit:
    """Fit a linear mixed model, by REML or else by maximum likelihood.

    Random terms are lme4's: `(1 | g)`, `(x | g)`, `(x || g)`, `(1 | a/b)`, `(1 | a:b)`. `weights`
    are the residuals' precisions, and `contrasts` applies to the fixed effects.

    >>> fit = sr.lmer("Reaction ~ Days + (Days | Subject)", sr.dataset("sleepstudy"))
    >>> fit.fixef().round(2).to_dict()
    {'(Intercept)': 251.41, 'Days': 10.47}
    """
    check_choice("reml", reml, (True, False))
    request = open_request(
        lmer, formula, data, reml=reml, weights=weights, subset=subset, contrasts=contrasts, env=env
    )
    check_plain(request, random=True)
    if not request.terms.random:
        raise FormulaError(
            "lmer() needs a random term, as in y ~ x + (1 | group). Without one, use lm()."
        )
    bars = expand(request.terms.random)
    frame = model_rows(request, extra=variables_of(bars)).in_memory()
    return MixedFit(request, frame, solve_mixed(random_terms(bars, frame), frame, bool(reml)))


class _Digest(NamedTuple):
    """The scaled residuals' five numbers, and the variance of the response by source."""

    residuals: list[float]
    fixed: float
    random: float
    noise: float


@dataclass(frozen=True, eq=False, repr=False)
class MixedFit(Regression, Wald, Likelihood, Model):
    """The result of `lmer`."""

    title = "Linear mixed model"

    solution: MixedSolution
    used: tuple[int, ...] | None = None  # The random terms in `mean`, if not all of them.

    def refit(self, rows: Rows) -> Self:
        frame = rows.in_memory()
        terms = tuple(term.over(frame) for term in self.random_terms)
        return type(self)(self.request, frame, solve_mixed(terms, frame, self.reml))

    def comparable(self) -> Self:
        return self._by_likelihood if self.reml else self

    @functools.cached_property
    def _by_likelihood(self) -> Self:
        old = self.solution
        request = replace(self.request, options=self.request.options | {"reml": False})
        found = optimum(old.random, old.fixed, self.rows.in_memory(), False, old.point.root)
        return type(self)(
            request, self.rows, MixedSolution(old.random, *found, old.groups, old.notes)
        )

    @property
    def reml(self) -> bool:
        """Whether the fit is by restricted maximum likelihood."""
        return self.solution.reml

    @property
    def random_terms(self) -> tuple[RandomTerm, ...]:
        return self.solution.random.terms

    @property
    def dispersion(self) -> float:
        return self.solution.dispersion

    @functools.cached_property
    def working(self) -> Estimates:
        """The fixed effects in working coordinates."""
        return self.solution.estimates(self.rows.design.names)

    @functools.cached_property
    def estimates(self) -> Estimates:
        return self.working.mapped(self.rows.design.uncentre)

    @functools.cached_property
    def likelihood(self) -> Maximum:
        return self.solution.maximum(self.rows.in_memory())

    @property
    def _used(self) -> Sequence[int]:
        return range(len(self.random_terms)) if self.used is None else self.used

    def mean(self, block: Block) -> Array:
        mean = block.matrix().times(self.working.coef) + self.solution.random_mean(
            block, self._used
        )
        return mean if block.offset is None else mean + block.offset

    def mean_variance(self, block: Block) -> tuple[Array, Any]:
        variance = self.solution.error_variance(block, self._used, self.working.root)
        unknown = np.ones(block.n, dtype=bool)
        for place in self._used:
            unknown &= self.random_terms[place].codes(block) < 0
        df = np.full(block.n, float(self.df_residual()))
        if unknown.any():
            own = self.working.df_of(block.matrix().take(unknown).full())
            df[unknown] = np.nan_to_num(own, nan=self.df_residual())
        return variance, df

    def noise_variance(self, block: Block) -> Any:
        """The residual variance, and that of the effects which the prediction leaves out."""
        between = np.zeros(block.n)
        for place, term in enumerate(self.random_terms):
            variances = (self.solution.loadings(block, place) ** 2).sum(axis=0)
            between += variances * (term.codes(block) < 0) if place in self._used else variances
        return self.dispersion + (between if block.weights is None else between * block.weights)

    def predictable(self, block: Block) -> Array | None:
        return self.working.estimable_rows(block)

    @public
    def predict(
        self,
        new: Any = None,
        *,
        re_form: Any = None,
        allow_new_levels: bool = False,
        interval: str | None = None,
        level: float = 0.95,
        se_fit: bool = False,
        weights: Any = None,
    ) -> Any:
        """A prediction for each row of `new`, in order; NaN where an input is missing.

        `re_form="~0"` leaves the random effects out, and a formula such as "~(1 | g)" keeps some.
        A new group is an error, unless `allow_new_levels` gives it the population's level.
        """
        check_choice("allow_new_levels", allow_new_levels, (True, False))
        terms, used = self.random_terms, chosen_terms(re_form, self.random_terms)
        frame, spread = self.rows.in_memory(), terms if interval == "prediction" else ()
        reader = GroupReader(frame, [terms[place] for place in used], spread, allow_new_levels)
        view = copy.copy(self)  # Keeps what is cached, as `replace` would not.
        view.__dict__.update(rows=replace(frame, reader=reader), used=used, working=self.working)
        return Regression.predict(
            view, new, interval=interval, level=level, se_fit=se_fit, weights=weights
        )

    def read_held_out(self, new: Any, response: bool, weights: Any) -> Rows:
        """New rows for cross-validation, in which an unseen group is at the population's level."""
        frame = self.rows.in_memory()
        reader = GroupReader(frame, self.random_terms, (), allow_new_levels=True)
        return replace(frame, reader=reader).read(new, response, weights)

    def row_results(self) -> dict[str, Any]:
        return super().row_results() | {"fixed": self.predict(re_form="~0")}

    @public
    def fixef(self) -> "pd.Series[float]":
        """The fixed effects; NaN where aliased."""
        found: pd.Series[float] = Wald.coef(self)
        return found

    @public
    def ranef(self) -> components.RandomEffects:
        """The random effects by grouping factor, with their conditional variances."""
        return components.random_effects(self.solution)

    @public
    def coef(self) -> components.ByGroup:
        """Each group's coefficients, fixed plus random, by grouping factor."""
        return components.group_coefficients(self.fixef(), self.ranef())

    @public
    def varcorr(self, *, conf_level: float | None = None) -> pd.DataFrame:
        """The variance components, with profile limits for `sdcor` if a level is given."""
        if conf_level is None:
            return components.varcorr_frame(self.solution)
        check_share("conf_level", conf_level)
        places = range(len(self.solution.random.layout.rows) + 1)
        # The fit's own criterion: with few groups, the full likelihood's limits are too low.
        profile = profile_of(self.solution, self.estimates, self.rows.design)
        return components.varcorr_frame(self.solution, profile.intervals(conf_level, places))

    @public
    def ranova(self) -> pd.DataFrame:
        """Likelihood-ratio tests of the random terms, one effect at a time."""
        return ranova_table(self.solution, self.rows.in_memory(), self.formula_line)

    @public
    def is_singular(self) -> bool:
        """Whether a variance is zero, or some of a term's effects are perfectly correlated."""
        return bool(self.solution.singular_terms)

    @public
    def icc(self) -> float:
        """The intraclass correlation: the random effects' share of the unexplained variance."""
        return float(self.figures()["icc"])

    @public
    def sigma(self) -> float:
        """The residual standard deviation."""
        return math.sqrt(self.dispersion)

    @public
    def deviance(self) -> float:
        """Minus twice the log-likelihood, which for a REML fit is the REML criterion."""
        return -2 * self.likelihood.value

    @public
    def df_residual(self) -> int:
        """The rows less all the parameters, variances included. Tests do not use it."""
        return self.rows.n - int(self.likelihood.parameters)

    @property
    def parameter_names(self) -> list[str]:
        """The names of the `profiler`'s parameters."""
        terms = self.random_terms
        variances = [component.name(terms) for component in components.components_of(terms)]
        return [*variances, "sigma", *self.estimates.names]

    def profiler(self) -> Profile:
        """The profile of the full likelihood, even for a REML fit, as in lme4."""
        fit = self.comparable()
        return profile_of(fit.solution, fit.estimates, self.rows.design)

    @public
    def confint(
        self, level: float = 0.95, *, method: str | None = None, vcov: Any = None, parm: Any = None
    ) -> pd.DataFrame:
        """Wald intervals for the fixed effects, or by `method="profile"` for every parameter.

        `parm` picks some of them, by name or position.
        """
        if not wants_profile(method, vcov, default=False):
            return Wald.confint(self, level, method=method, vcov=vcov, parm=parm)
        names = self.parameter_names
        aliased = np.flatnonzero(np.isnan(self.estimates.values)) - len(self.estimates.names)
        wanted = chosen_places(names, parm)
        places = np.setdiff1d(wanted, aliased + len(names)).tolist()
        return interval_frame(self.profiler().intervals(level, places), names, level, wanted)

    @functools.cached_property
    def _digest(self) -> _Digest:
        frame, solution, places = self.rows.in_memory(), self.solution, self._used
        sums = np.zeros(1)

        def by_row(block: Block) -> Array:
            loadings = (solution.loadings(block, place) for place in places)
            sums[0] += sum(np.vdot(one, one) for one in loadings)
            fixed = block.matrix().times(self.working.coef)
            return np.array([self.residual(block, "pearson"), fixed]).T

        residuals, fixed = frame.collect(by_row).T
        noise = self.dispersion * (1 if frame.weights is None else np.mean(1 / frame.weights))
        scaled = [one / math.sqrt(self.dispersion) for one in five_numbers(residuals)]
        fixed -= fixed[0]
        return _Digest(scaled, float(fixed.var(ddof=1)), float(sums[0]) / frame.n, float(noise))

    def figures(self) -> dict[str, Any]:
        _, fixed, random, noise = self._digest
        return {
            "marginal_r_squared": fixed / (fixed + random + noise),
            "conditional_r_squared": (fixed + random) / (fixed + random + noise),
            "icc": random / (random + noise),
            "sigma": math.sqrt(self.dispersion),
            **self.likelihood_figures(),
            "deviance": self.deviance(),
            "df_residual": self.df_residual(),
            "nobs": self.rows.n,
        }

    def _notes(self) -> list[Line]:
        notes = [*self.aliasing_notes(), *self.solution.notes]
        if self.solution.singular_terms:
            named = listing(term.bar.text for term in self.solution.singular_terms)
            notes.append(
                f"The fit is singular: in {named} a variance is zero, or effects are perfectly "
                "correlated. A simpler random part may fit as well."
            )
        return notes

    def _method_line(self) -> Line:
        method = "REML, criterion " if self.reml else "maximum likelihood, deviance "
        return ("Fitted by ", method, self.deviance())

    def brief(self) -> Sequence[Section]:
        estimates = self.estimates
        fixed = Table("Fixed effects", estimates.names, [Column("Estimate", estimates.values)])
        return [
            components.varcorr_table(self.solution)._replace(footer=[self._method_line()]),
            *[fixed] * bool(estimates.names),
            *notes_section(self._notes()),
        ]

    @public
    def summary(self, *, vcov: Any = None) -> Report:
        """The full report, with t tests on Satterthwaite's degrees of freedom."""
        estimates, figures = self.estimates_under(vcov), self.figures()
        table = coefficient_table(estimates, "Fixed effects (Satterthwaite's degrees of freedom)")
        groups: list[Any] = ["Groups: "]
        for name, count in self.solution.groups.items():
            groups += [name, ", ", count, "; "]
        shares: list[Line] = [
            ("R-squared: marginal ", figures["marginal_r_squared"], ", conditional ",
             figures["conditional_r_squared"], ". Intraclass correlation: ", figures["icc"]),
        ]  # fmt: skip
        sections: list[Section] = [
            self.rows_section(groups[:-1], self._method_line(), *covariance_lines(vcov)),
            residual_section(self._digest.residuals, "Scaled residuals"),
            components.varcorr_table(self.solution),
            *[table] * bool(estimates.names),
            measures_section(figures, ("loglik", "aic", "bic"), shares),
            *notes_section(self._notes()),
        ]
        tables: dict[str, Callable[[], Any]] = {
            "coefficients": functools.partial(table_frame, table),
            "varcorr": self.varcorr,
        }
        more = {"singular": self.is_singular(), "groups": dict(self.solution.groups)}
        return Report(self.heading, sections, figures | more, tables)
