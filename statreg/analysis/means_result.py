"""Marginal means, and the comparisons among them."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statreg.analysis.mean_contrasts import FAMILIES, given_contrasts, named_contrasts
from statreg.analysis.scales import Scale
from statreg.errors import StatregError, check_choice, check_memory, check_share, public
from statreg.formula.values import label
from statreg.frame.codes import members_by_code
from statreg.frame.labels import unused_name
from statreg.inference.estimates import Estimates, bounds
from statreg.inference.letters import compact_letters
from statreg.inference.multiplicity import ADJUSTMENTS, adjusted_critical, adjusted_p
from statreg.numerics.arrays import Array, norms
from statreg.numerics.distances import pair_distances
from statreg.report.document import Column, Line, Section, Table
from statreg.report.report import Reported

_CHUNK_NUMBERS = 1_000_000


class Comparisons(NamedTuple):
    """Comparisons that are adjusted together, on the scale of the linear predictor."""

    values: Array
    errors: Array
    df: Any
    rank: int

    def p_values(self, adjust: str) -> Array:
        return adjusted_p(adjust, self.values / self.errors, self.df, self.rank)


@dataclass(frozen=True, eq=False, repr=False)
class MarginalMeans(Reported):
    """Means in `table`, with a row for each cell of the `factors` within each of the `by` groups.

    `values` are on the linear predictor's scale, and `gradients` are theirs in the coefficients.
    With a `scale`, results are taken back through it to the response's.
    """

    response: str
    factors: tuple[str, ...]
    by: tuple[str, ...]
    keys: pd.DataFrame
    values: Array
    gradients: Array
    estimates: Estimates
    scale: Scale | None
    level: float
    notes: tuple[Line, ...]

    def _df(self, gradients: Array) -> Array:
        return np.full(len(gradients), self.estimates.df_of(np.nan_to_num(gradients)), float)

    @functools.cached_property
    def _columns(self) -> dict[str, Array]:
        with np.errstate(all="ignore"):
            errors, df = self.estimates.combine(self.gradients)[1], self._df(self.gradients)
            values = np.where(self._known, self.values, np.nan)
            errors, df = (np.where(self._known, one, np.nan) for one in (errors, df))
            limits = bounds(values, errors, df, self.level)
            if self.scale is not None:
                limits = self.scale.limits(values, limits)
                values, slopes = self.scale.back(values)
                errors = errors * np.abs(slopes)
        names = ("estimate", "std_error", "df", "lwr", "upr")
        return dict(zip(names, (values, errors, df, *limits.T), strict=True))

    @functools.cached_property
    def _known(self) -> Array:
        return np.asarray(self.estimates.estimable(self.gradients) & ~np.isnan(self.values))

    @property
    def table(self) -> pd.DataFrame:
        """The factors' levels, then `estimate, std_error, df, lwr, upr`; NaN if not estimable."""
        return _beside(self.keys, self._columns)

    @public
    def tidy(self) -> pd.DataFrame:
        """The `table`."""
        return self.table

    @public
    def summary(self) -> MarginalMeans:
        """The means are their own report."""
        return self

    @public
    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """The `table`, with its limits at `level`."""
        return replace(self, level=level).table

    def document(self) -> tuple[str, Sequence[Section]]:
        columns = [Column(str(name), _texts(one), "text") for name, one in self.keys.items()]
        for name, values in self._columns.items():
            if name == "df":
                columns.append(Column(name, values, "count"))
            else:
                columns.append(Column(name, values, beside=self._columns["std_error"].tolist()))
        notes = [*self.notes, f"Confidence level: {self.level}"]
        if not self._known.all():
            notes.append("NA: not estimable, as with an empty cell or separated classes.")
        return f"Marginal means of {self.response}", [Table("", (), columns, footer=notes)]

    def _groups(self) -> Iterator[Array]:
        if not self.by:
            return iter([np.arange(len(self.values))])
        groups = self.keys.groupby(list(self.by), sort=False, observed=True, dropna=False)
        codes = groups.ngroup().to_numpy()
        return iter(members_by_code(codes))

    def _names(self, rows: Array) -> Array:
        """The means as comparisons name them: a number follows its column's name."""
        pieces = []
        for name in self.factors:
            column = self.keys[name].iloc[rows]
            prefix = name if column.dtype.kind in "iuf" else ""
            pieces.append([prefix + text for text in _texts(column)])
        names = [" ".join(parts) for parts in zip(*pieces, strict=True)] or ["mean"] * len(rows)
        return np.array([f"({n})" if set(n) & set("-/") else n for n in names], dtype=object)

    def _cells(self, rows: Array) -> list[tuple[Any, ...]]:
        """Each mean's levels of the `factors`."""
        return list(self.keys[list(self.factors)].iloc[rows].itertuples(index=False, name=None))

    def _family(
        self, values: Array, errors: Array, gradients: Callable[[slice], Array], rank: int
    ) -> Comparisons:
        """`gradients` gives those of a run of the comparisons, which are too many to keep."""
        df = np.full(len(values), self.estimates.df, float)
        if self.estimates.null_space is not None or np.ndim(self.estimates.df_of()):
            size = _CHUNK_NUMBERS // self.gradients.shape[1] + 1
            for some in (slice(start, start + size) for start in range(0, len(values), size)):
                each = gradients(some)
                df[some] = np.where(self.estimates.estimable(each), self._df(each), np.nan)
        gaps = np.where(np.isnan(df) | np.isnan(values), np.nan, 0.0)
        return Comparisons(values + gaps, errors + gaps, df + gaps, rank)

    def _differences(self, rows: Array) -> tuple[Array, Array, Comparisons]:
        _check_several(rows)
        check_memory(20 * len(rows) ** 2, f"Comparing every pair of {len(rows):,} means")
        first, second = np.triu_indices(len(rows), 1)
        values, gradients = self.values[rows], self.gradients[rows]

        def of_pairs(some: slice) -> Array:
            left, right = gradients[first[some]], gradients[second[some]]
            return np.where(np.abs(left - right) <= 1e-13 * np.abs(left), 0.0, left - right)

        spread = self.estimates.spread(gradients - gradients[values == values][:1].sum(axis=0))
        errors = pair_distances(spread, first, second)
        differences = values[first] - values[second]
        return first, second, self._family(differences, errors, of_pairs, len(rows) - 1)

    def _comparisons(
        self,
        rows: Array,
        names: Any,
        family: Comparisons,
        adjust: str,
        level: float | None,
        ratios: bool,
    ) -> pd.DataFrame:
        level = self.level if level is None else level
        check_share("level", level)
        values, errors, df, rank = family
        margins = errors * adjusted_critical(adjust, level, df, rank, len(values))
        tests = {"statistic": values / errors, "p_value": family.p_values(adjust)}
        limits = np.column_stack([values - margins, values + margins])
        if ratios:
            assert self.scale is not None and self.scale.rate is not None
            values, limits = np.exp(self.scale.rate * values), np.exp(self.scale.rate * limits)
            errors, limits = errors * abs(self.scale.rate) * values, np.sort(limits)
        keys = self.keys[list(self.by)].iloc[rows[:1].repeat(len(values))].reset_index(drop=True)
        columns = {"estimate": values, "std_error": errors, "df": df, **tests}
        table = _beside(keys, columns | {"lwr": limits[:, 0], "upr": limits[:, 1]})
        table.insert(0, "contrast", names, allow_duplicates=True)
        return table

    @property
    def _gives_ratios(self) -> bool:
        return self.scale is not None and self.scale.rate is not None

    @property
    def _sign(self) -> str:
        return " / " if self._gives_ratios else " - "

    @public
    def pairs(
        self, adjust: str = "tukey", *, level: float | None = None, reverse: bool = False
    ) -> pd.DataFrame:
        """Every difference within each `by` group, with adjusted p-values and intervals.

        `adjust` is "tukey", "bonferroni", "holm", "sidak", "scheffe", "fdr" or "none". Means taken
        back from a log or a logit give ratios or odds ratios; from any other scale, differences
        stay on it. `reverse` takes the later mean less the earlier.

        >>> means = sr.lm("breaks ~ wool + tension", sr.dataset("warpbreaks")).emmeans("tension")
        >>> means.pairs().set_index("contrast").p_value.round(4).to_dict()
        {'L - M': 0.0336, 'L - H': 0.0011, 'M - H': 0.4474}
        """
        check_choice("adjust", adjust, ADJUSTMENTS)
        tables, ratios = [], self._gives_ratios
        for rows in self._groups():
            first, second, family = self._differences(rows)
            if reverse:
                order = np.lexsort((first, second))
                first, second = second[order], first[order]
                values, errors, df = (one[order] for one in family[:3])
                family = Comparisons(-values, errors, df, family.rank)
            names = self._names(rows)
            labels = (names + self._sign)[first] + names[second]
            tables.append(self._comparisons(rows, labels, family, adjust, level, ratios))
        return pd.concat(tables, ignore_index=True)

    @public
    def contrast(
        self,
        weights: str | Mapping[str, Any],
        adjust: str | None = None,
        *,
        level: float | None = None,
        ref: Any = None,
    ) -> pd.DataFrame:
        """Combinations of each `by` group's means: a dict of weights by name, or a named family.

        "trt.vs.ctrl" sets each mean against the first, or the one that `ref` names, with Dunnett's
        adjustment; "eff" against their average; and "poly" gives trends over evenly spaced levels.

        >>> means = sr.lm("breaks ~ wool + tension", sr.dataset("warpbreaks")).emmeans("tension")
        >>> means.contrast({"low against the rest": [1, -0.5, -0.5]}).estimate.round(2).tolist()
        [12.36]
        >>> means.contrast("trt.vs.ctrl", ref="H").contrast.tolist()
        ['L - H', 'M - H']
        """
        named = weights if isinstance(weights, str) else None
        if named is not None:
            check_choice("weights", named, tuple(FAMILIES))
        if ref is not None and named != "trt.vs.ctrl":
            raise StatregError("ref= names the control of contrast('trt.vs.ctrl').")
        adjust = FAMILIES.get(named or "", "none") if adjust is None else adjust
        check_choice("adjust", adjust, (*ADJUSTMENTS[1:], *["dunnettx"] * (named == "trt.vs.ctrl")))
        tables = []
        for rows in self._groups():
            if isinstance(weights, str):
                _check_several(rows)
                check_memory(4 * len(rows) ** 2, f"Contrasts among {len(rows):,} means")
                labels, matrix = named_contrasts(weights, list(self._names(rows)), ref, self._sign)
            else:
                labels, matrix = given_contrasts(
                    weights, list(self._names(rows)), self._cells(rows)
                )
            ratios = self._gives_ratios and np.allclose(matrix.sum(axis=1), 0)
            family = self._combinations(rows, matrix)
            tables.append(self._comparisons(rows, labels, family, adjust, level, ratios))
        return pd.concat(tables, ignore_index=True)

    def _combinations(self, rows: Array, matrix: Array) -> Comparisons:
        own, absent = np.nan_to_num(self.gradients[rows]), np.isnan(self.values[rows])
        gradients = matrix @ own
        gradients[np.abs(gradients) <= 1e-13 * (np.abs(matrix) @ np.abs(own))] = 0.0
        values = matrix[:, ~absent] @ self.values[rows][~absent]
        values[matrix[:, absent].any(axis=1)] = np.nan
        errors = norms(self.estimates.spread(gradients), axis=1)
        rank = int(np.linalg.matrix_rank(matrix))
        return self._family(values, errors, gradients.__getitem__, rank)

    @public
    def letters(
        self, alpha: float = 0.05, adjust: str = "tukey", *, descending: bool = False
    ) -> pd.DataFrame:
        """The table, sorted within groups, with `letters`: means that share none differ at `alpha`.

        >>> means = sr.lm("breaks ~ wool + tension", sr.dataset("warpbreaks")).emmeans("tension")
        >>> means.letters().set_index("tension").letters.to_dict()
        {'H': 'a', 'M': 'a', 'L': 'b'}
        """
        check_share("alpha", alpha)
        check_choice("adjust", adjust, ADJUSTMENTS)
        shown = self._columns["estimate"] * (-1 if descending else 1)
        order, letters = [], np.full(len(shown), "", dtype=object)
        for rows in self._groups():
            first, second, family = self._differences(rows)
            p_values = family.p_values(adjust)
            if np.isnan(p_values[self._known[rows[first]] & self._known[rows[second]]]).any():
                raise StatregError(
                    "Some differences have no standard error, so letters would mislead."
                )
            differ = np.zeros((len(rows),) * 2, dtype=bool)
            differ[first, second] = differ[second, first] = p_values < alpha
            ranks = np.argsort(shown[rows], kind="stable")
            known = ranks[self._known[rows][ranks]]
            letters[rows[known]] = compact_letters(~differ[np.ix_(known, known)])
            order.append(rows[ranks])
        return _beside(self.keys, self._columns | {"letters": letters}).take(np.concatenate(order))


def _check_several(rows: Array) -> None:
    if len(rows) < 2:
        raise StatregError(
            "There is only one mean in a group, so nothing to compare. Name a factor before "
            "any '|', or give a covariate several values with at=."
        )


def _texts(column: "pd.Series[Any]") -> list[str]:
    return [f"{one:.7g}" if isinstance(one, float) else label(one) for one in column]


def _beside(keys: pd.DataFrame, results: dict[str, Array]) -> pd.DataFrame:
    """The results after the keys. A key that has a result's name gains a leading dot."""
    renamed = keys.rename(columns=lambda name: unused_name(name, results))
    return pd.concat([renamed, pd.DataFrame(results)], axis=1)
