"""Likelihood-ratio tests of the random terms."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from statreg.analysis.term_scope import containing
from statreg.analysis.term_table import TermTable
from statreg.fit.likelihood import Maximum
from statreg.frame.rows import Frame
from statreg.models.lmer.solution import MixedSolution, solve_mixed
from statreg.models.lmer.terms import Bar, random_terms
from statreg.numerics.distributions import chi_squared_p


def _reductions(bars: Sequence[Bar]) -> Iterator[tuple[str, list[Bar]]]:
    """Each random part with one effect fewer, under the name of that effect."""
    for bar in bars:
        others, terms = [one for one in bars if one is not bar], bar.effects.terms
        if len(terms) + bar.effects.intercept == 1:
            yield (f"{bar.effects.labels[0]} in " if terms else "") + bar.text, others
            continue
        for term, label, above in zip(terms, bar.effects.labels, containing(terms), strict=True):
            if not above:
                effects = bar.effects.with_terms(one for one in terms if one != term)
                yield f"{label} in {bar.text}", [*others, bar._replace(effects=effects)]


def ranova_table(solution: MixedSolution, frame: Frame, formula: str) -> TermTable:
    maxima: dict[str, Maximum] = {"<none>": solution.maximum(frame)}
    for name, bars in _reductions([term.bar for term in solution.random.terms]):
        if bars:
            maxima[name] = solve_mixed(random_terms(bars, frame), frame, solution.reml).maximum(
                frame
            )
        else:
            nothing = solution.point.problem.from_root(0 * solution.point.root)
            value = replace(solution, point=nothing).maximum(frame).value
            maxima[name] = Maximum(value, solution.fixed.ordinary.rank + 1)
    values, counts = np.array(list(maxima.values())).T
    ratios, df = np.maximum(2 * (values[0] - values), 0), counts[0] - counts
    ratios[0] = df[0] = np.nan
    columns = {"npar": counts.astype(int), "logLik": values, "AIC": 2 * (counts - values)}
    columns |= {"LRT": ratios, "Df": df, "Pr(>Chisq)": chi_squared_p(ratios, df)}
    method = "REML" if solution.reml else "maximum likelihood"
    return TermTable.of(
        f"Deletions of random terms, by {method}", [f"Model: {formula}"], list(maxima), columns
    )
