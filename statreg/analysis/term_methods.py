"""The verbs on terms and nested models, which are also every fit's methods."""

from collections.abc import Mapping, Sequence
from typing import Any

from statreg.analysis.anova import term_anova
from statreg.analysis.comparison import Comparison, comparison
from statreg.analysis.nested import equal_slopes, nested_anova
from statreg.analysis.single_terms import additions, deletions
from statreg.analysis.stepwise import select
from statreg.analysis.term_table import TermTable
from statreg.analysis.traits import has_several_taus
from statreg.errors import StatregError, check_choice, public


@public
def anova(
    fit: Any, *others: Any, type: int | None = None, test: str | None = None, vcov: Any = None
) -> TermTable:
    """Test each term of one fit, or each of several nested fits against the one before it.

    `type` 1 takes the terms in formula order; 2 tests each after all that do not contain it; 3
    after all others, whatever the contrasts. The default is 1, or 3 where tests are Wald's, as for
    `lmer` and `rq`. `test` is "F", "Chisq" (or "LRT"), "Wald", "Rao" or "none", by default the one
    that suits the model. `vcov`, a robust type such as "HC3" or a matrix, gives Wald tests under
    that covariance.

    >>> fit = sr.lm("breaks ~ wool * tension", sr.dataset("warpbreaks"))
    >>> sr.anova(fit)["F value"].round(2).to_dict()
    {'wool': 3.77, 'tension': 8.5, 'wool:tension': 4.19, 'Residuals': nan}
    >>> sr.anova(fit.update(". ~ wool + tension"), fit)["Pr(>F)"].round(3).tolist()
    [nan, 0.021]
    """
    if not others and has_several_taus(fit) and (type, test) == (None, None) and vcov is None:
        return equal_slopes(fit)
    if not others:
        return term_anova(fit, type, test, vcov)
    if isinstance(others[0], int | str):
        keyword = "type" if isinstance(others[0], int) else "test"
        raise StatregError(f"anova() takes options by name: anova(fit, {keyword}={others[0]!r}).")
    if type is not None:
        raise StatregError("type= is for the terms of one fit. Leave it out to compare several.")
    return nested_anova([fit, *others], test, vcov)


@public
def drop1(
    fit: Any,
    scope: Any = None,
    *,
    test: str | None = None,
    criterion: str | float = "aic",
    vcov: Any = None,
) -> TermTable:
    """Drop each term that no other contains, or each in `scope`, on the fit's own rows.

    `scope` is a formula or a list of terms. `test` and `vcov` are as in `anova`, and `criterion`
    as in `step`.

    >>> fit = sr.lm("mpg ~ wt * hp + qsec", sr.dataset("mtcars"))
    >>> sr.drop1(fit)["AIC"].round(1).to_dict()
    {'<none>': 52.6, 'qsec': 52.8, 'wt:hp': 64.3}
    """
    return deletions(fit, scope, test, criterion, vcov)


@public
def add1(
    fit: Any,
    scope: Any = None,
    *,
    test: str | None = None,
    criterion: str | float = "aic",
    vcov: Any = None,
) -> TermTable:
    """Add each term of `scope` whose lower-order terms in it are already in the model.

    `scope` is a formula in which "." is the model, a list of terms, or a larger fit. The other
    options are as in `drop1`.

    >>> fit = sr.lm("mpg ~ wt", sr.dataset("mtcars"))
    >>> sr.add1(fit, "~ . + hp + drat")["RSS"].round(1).to_dict()
    {'<none>': 278.3, 'hp': 195.0, 'drat': 269.2}
    """
    return additions(fit, scope, test, criterion, vcov)


@public
def step[Fit](
    fit: Fit,
    scope: Any = None,
    *,
    direction: str | None = None,
    criterion: str | float = "aic",
    trace: bool = True,
) -> Fit:
    """Add or drop a term at a time while the criterion falls, on one set of rows.

    `scope` is the largest model, written as for `add1`, or a dict of "lower" and "upper" ones.
    `direction` is "backward" (the default without a scope), "both" (with one) or "forward".
    `criterion` is "aic", "bic" or a penalty per parameter. The result has the path as `steps`.

    >>> best = sr.step(sr.lm("mpg ~ .", sr.dataset("mtcars")), trace=False)
    >>> best.formula
    'mpg ~ wt + qsec + am'
    """
    found: Fit = select(fit, scope, direction, criterion, trace)
    return found


@public
def compare(
    *fits: Any, names: Sequence[str] | None = None, coefficients: bool = False
) -> Comparison:
    """R-squared, log-likelihood, AIC, BIC, PRESS and Akaike weights of fits to the same data.

    The fits may be of different kinds, and may come as one list or one dict by name. With
    `coefficients`, those and their standard errors are set side by side too.

    >>> cars = sr.dataset("cars")
    >>> line, curve = sr.lm("dist ~ speed", cars), sr.nls("dist ~ nl(a*speed^b)", cars)
    >>> sr.compare(line, curve, names=["line", "curve"])["weight"].round(2).to_dict()
    {'line': 0.26, 'curve': 0.74}
    """
    check_choice("coefficients", coefficients, (True, False))
    if len(fits) == 1 and isinstance(fits[0], Mapping):
        names, fits = list(fits[0]) if names is None else names, tuple(fits[0].values())
    elif len(fits) == 1 and isinstance(fits[0], list | tuple):
        fits = tuple(fits[0])
    return comparison(fits, names, coefficients)
