"""What the fits of one quantile and of several share: solving, inference and the report."""

import abc
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from statreg.errors import (
    StatregError,
    check_choice,
    check_count,
    check_memory,
    listing,
    public,
    warn,
)
from statreg.fit.likelihood import Maximum, log_sum
from statreg.fit.sections import covariance_lines
from statreg.fit.wald import Wald
from statreg.frame.request import Request
from statreg.frame.rows import Block, Rows
from statreg.inference.estimates import Estimates, estimates_of
from statreg.models.base import Model
from statreg.models.rq.covariance import Spread, resampled, sandwiches
from statreg.models.rq.problem import Problem, weighted_triangle
from statreg.numerics.arrays import Array, five_numbers
from statreg.numerics.least_squares import Solution, solve
from statreg.numerics.matrix import Matrix
from statreg.numerics.quantile import Vertex
from statreg.report.document import Line
from statreg.report.report import Report

_METHODS = {
    "nid": "nid (the density may differ by row)",
    "iid": "iid (one density for all rows)",
    "boot": "bootstrap",
}


def check_errors(se: Any, resamples: Any, seed: Any) -> None:
    """Check the options that choose the standard errors."""
    check_choice("se", se, tuple(_METHODS))
    check_count("resamples", resamples, 2)
    if seed is not None:
        check_count("seed", seed, 0)


class Plane(NamedTuple):
    """One quantile's solution: working coefficients, the solver's vertex and the check loss."""

    tau: float
    coef: Array
    vertex: Vertex
    loss: float


class Review(NamedTuple):
    """What inference and the report need to know of a plane, beyond its coefficients."""

    spread: Spread
    unique: bool
    residuals: list[float]


@dataclass(frozen=True, eq=False, repr=False)
class Quantiles(Wald, Model):
    """A `Plane` for each tau. Standard errors cost more than the fit, so they wait to be asked."""

    title = "Quantile regression"

    columns: Solution
    planes: tuple[Plane, ...]

    @classmethod
    def solved(cls, request: Request, rows: Rows) -> Self:
        frame, tau = rows.in_memory(), request.options["tau"]
        columns = solve(weighted_triangle(frame, None), frame.design.centre)
        problem, planes, vertex = Problem(frame, columns), [], None
        for one in tau if isinstance(tau, tuple) else [tau]:
            vertex = problem.loss.minimise(one, vertex)
            coef = problem.coefficients(vertex.basis)
            planes.append(Plane(one, coef, vertex, problem.total_loss(one, vertex)))
        fit = cls(request, frame, columns, tuple(planes))
        if frame.n * columns.rank <= 20_000:  # Small enough to keep, and slow to set up again.
            fit.__dict__["_kept_problem"] = problem
        return fit

    def refit(self, rows: Rows) -> Self:
        return self.solved(self.request, rows)

    @property
    def taus(self) -> tuple[float, ...]:
        """The quantiles fitted, in rising order."""
        return tuple(plane.tau for plane in self.planes)

    @functools.cached_property
    def reviews(self) -> list[Review]:
        frame, options, taus = self.rows.in_memory(), self.request.options, self.taus
        size = len(taus) * len(self.columns.root)
        depth = options["resamples"] if options["se"] == "boot" else size
        check_memory(4 * size * depth, f"The covariance of {size:,} coefficients")
        problem = self.__dict__.get("_kept_problem") or Problem(frame, self.columns)
        vertices = [plane.vertex for plane in self.planes]
        if options["se"] == "boot":
            spreads = resampled(problem, taus, vertices, options["resamples"], options["seed"])
        else:
            spreads = sandwiches(problem, taus, vertices, options["se"])
        loss = problem.loss
        return [
            Review(spread, loss.is_unique(tau, vertex), five_numbers(loss.residuals(vertex), True))
            for tau, vertex, spread in zip(taus, vertices, spreads, strict=True)
        ]

    def under(self, se: str | None, vcov: Any = None, **changes: Any) -> Self:
        """The same fit with other standard errors."""
        if se is not None and vcov is not None:
            raise StatregError("Pass se= or vcov=, not both.")
        changes = {key: one for key, one in (changes | {"se": se}).items() if one is not None}
        options = self.request.options | changes
        check_errors(options["se"], options["resamples"], options["seed"])
        if options["se"] != "boot" and changes.keys() - {"se"}:
            raise StatregError("resamples= and seed= matter only with se='boot'.")
        if all(self.request.options[key] == one for key, one in changes.items()):
            return self
        return replace(self, request=replace(self.request, options=options))

    def checked(self, se: str | None, vcov: Any = None) -> Self:
        """`under`, for a verb whose result has no place for a note on missing standard errors."""
        fit = self.under(se, vcov)
        for note in fit.blind_notes() if vcov is None else ():
            warn(note)
        return fit

    @functools.cached_property
    def aliasing(self) -> Estimates:
        """Estimates that carry only the design's aliasing, in working coordinates."""
        return estimates_of(self.columns, self.rows.design.names, 1.0, self.df_residual())

    def coefficient_values(self) -> Array:
        """The reported coefficients, in a column for each tau."""
        coef = self.rows.design.uncentre(np.array([plane.coef for plane in self.planes]).T)
        return self.aliasing.masked(coef.T).T

    @functools.cached_property
    def each_estimates(self) -> list[Estimates]:
        design, found = self.rows.design, []
        for plane, (spread, _, _) in zip(self.planes, self.reviews, strict=True):
            one = replace(self.aliasing, coef=plane.coef, root=spread.root).mapped(design.uncentre)
            if spread.blind.size:
                seen = Matrix.of(design.uncentre(np.eye(len(plane.coef)))).clear_of(spread.blind)
                one = replace(one, root=np.where(seen[:, None], one.root, np.nan))
            found.append(one)
        return found

    def predictable(self, block: Block) -> Array | None:
        return self.aliasing.estimable_rows(block)

    def maximum(self, plane: Plane) -> Maximum:
        """The asymmetric Laplace likelihood at its best scale, which is not counted in the AIC.

        A row's scale is that over its weight, so the weights' unit does not matter.
        """
        n, tau, weights = self.rows.n, plane.tau, self.rows.in_memory().weights
        logged = math.log(plane.loss / n) if plane.loss else -math.inf
        logs = log_sum(weights)
        return Maximum(n * (math.log(tau * (1 - tau)) - 1 - logged) + logs, self.columns.rank)

    @public
    def df_residual(self) -> int:
        """The rows less the coefficients estimated for a quantile."""
        return self.rows.n - self.columns.rank

    def robust_estimates(self, kind: str | None, cluster: Any) -> Estimates:
        raise StatregError(
            "An rq fit has no HC or clustered covariance. Its default, se='nid', already allows "
            "for unequal spread; the others are se='iid' and se='boot'."
        )

    @public
    def vcov(
        self, type: str | None = None, cluster: Any = None, *, se: str | None = None
    ) -> pd.DataFrame:
        """The coefficients' covariance; with several quantiles, the joint one."""
        return Wald.vcov(self.checked(se), type, cluster)

    @public
    def confint(
        self,
        level: float = 0.95,
        *,
        parm: Any = None,
        method: str | None = None,
        vcov: Any = None,
        se: str | None = None,
    ) -> pd.DataFrame:
        """Confidence intervals for the coefficients, from their standard errors."""
        return Wald.confint(self.checked(se, vcov), level, method=method, vcov=vcov, parm=parm)

    @public
    def tidy(
        self, *, conf_level: float | None = None, vcov: Any = None, se: str | None = None
    ) -> pd.DataFrame:
        """A row for each tau and coefficient, with limits if a level is given."""
        table = Wald.tidy(self.checked(se, vcov), conf_level=conf_level, vcov=vcov)
        table["tau"] = np.repeat(self.taus, len(self.rows.design.names))
        return table

    @public
    def summary(
        self,
        *,
        se: str | None = None,
        resamples: int | None = None,
        seed: int | None = None,
        vcov: Any = None,
    ) -> Report:
        """The full report. `se`, `resamples` and `seed` replace those given to `rq`."""
        return self.under(se, resamples=resamples, seed=seed, vcov=vcov).report(vcov)

    @abc.abstractmethod
    def report(self, vcov: Any) -> Report:
        """The summary, under this fit's own standard errors unless `vcov` is given."""

    def coefficient_keys(self) -> dict[str, Sequence[Any]]:
        return {"term": self.rows.design.names * len(self.planes)}

    def method_line(self, vcov: Any = None) -> Line:
        if vcov is not None:
            return covariance_lines(vcov)[0]
        options = self.request.options
        line: list[Any] = ["Standard errors: ", _METHODS[options["se"]]]
        if options["se"] == "boot":
            line += [", ", int(options["resamples"]), " resamples of the rows"]
        return line

    def blind_notes(self) -> list[str]:
        """Why some standard errors are missing."""
        causes: dict[str, list[float]] = {}
        for tau, (spread, _, _) in zip(self.taus, self.reviews, strict=True):
            if spread.blind.size:
                causes.setdefault(spread.why, []).append(tau)
        advice = "" if self.request.options["se"] == "boot" else " Try se='boot'."
        return [
            f"Standard errors are missing at tau = {listing(taus)}: {why}.{advice}"
            for why, taus in causes.items()
        ]

    def solution_notes(self) -> list[Line]:
        """What a reader should know of the solutions and their standard errors."""
        pairs = list(zip(self.taus, self.reviews, strict=True))
        notes: list[Line] = []
        if tied := [tau for tau, review in pairs if not review.unique]:
            notes.append(
                f"The solution at tau = {listing(tied)} is not unique: other coefficients fit "
                "equally well."
            )
        if crossed := [(tau, one.spread.crossed) for tau, one in pairs if one.spread.crossed]:
            notes.append((
                "The neighbouring quantiles behind the standard errors at tau = ",
                listing(tau for tau, _ in crossed), " cross at ", "up to " * (len(crossed) > 1),
                max(count for _, count in crossed), " row(s), whose density is taken as zero.",
            ))  # fmt: skip
        return [*notes, *self.blind_notes()]
