"""The `glm` function: its options, and what they ask for."""

from collections.abc import Mapping
from typing import Any

from statreg.errors import FormulaError, StatregError, check_choice, public, warn
from statreg.families.base import Family
from statreg.families.catalogue import read_family, read_link
from statreg.families.continuous import Gaussian
from statreg.families.counts import Binomial, NegativeBinomial, Poisson
from statreg.families.links import Link
from statreg.families.proportions import Proportion
from statreg.families.tweedie import Tweedie
from statreg.fit.options import contrasts_among
from statreg.formula.mean import read_mean
from statreg.formula.terms import Terms, read_terms, sides
from statreg.formula.tree import Node
from statreg.frame.curve import Curve, curve_variables
from statreg.frame.design import Role
from statreg.frame.recipe import design_of, model_rows
from statreg.frame.request import Request, open_request, with_offset
from statreg.models.base import check_plain
from statreg.models.glm.estimate import Specification, estimate
from statreg.models.glm.fit import GeneralisedFit
from statreg.models.glm.problem import edges_of
from statreg.models.glm.report import divergence_note, edge_note
from statreg.models.glm.response import check_form, warn_of_fractions
from statreg.models.nls.options import by_coefficient, by_name, start_vector
from statreg.numerics.arrays import Array


@public
def glm(
    formula: str,
    data: Any,
    *,
    family: str | Family = "gaussian",
    link: str | Link | None = None,
    power: float | None = None,
    theta: float | None = None,
    dispersion: str | None = None,
    method: str = "ml",
    start: Mapping[str, Any] | None = None,
    offset: str | None = None,
    weights: Any = None,
    subset: Any = None,
    contrasts: Any = None,
    env: Mapping[str, Any] | None = None,
) -> GeneralisedFit:
    """Fit a generalised linear model, or a beta or simplex regression, by maximum likelihood.

    `family` is "gaussian", "binomial", "poisson", "gamma", "inverse_gaussian", "quasibinomial",
    "quasipoisson", "negative_binomial", "tweedie", "beta", "simplex" or a `Family`. `link` is
    "identity", "log", "logit", "probit", "cloglog", "cauchit", "inverse", "sqrt", "1/mu^2" or a
    `Link`. The Tweedie `power` and the negative binomial `theta` are estimated unless given.
    `dispersion="~ z"` models the log spread of a beta, simplex or gaussian response.

    Where classes are separated the diverging coefficients are infinite; `method="firth"` and
    `"hidden"` give finite ones. `offset="log(n)"` adds `offset(log(n))` to the formula. The right
    side may be `nl(...)`, with `start` for any of its parameters.

    >>> fit = sr.glm("low ~ lwt + smoke", sr.dataset("birthwt"), family="binomial")
    >>> fit.coef().round(3).to_dict()
    {'(Intercept)': 0.622, 'lwt': -0.013, 'smoke': 0.677}
    """
    if offset is not None:
        formula = with_offset(formula, offset)
    request = open_request(
        glm, formula, data, family=family, link=link, power=power, theta=theta,
        dispersion=dispersion, method=method, start=start, weights=weights, subset=subset,
        contrasts=contrasts, env=env,
    )  # fmt: skip
    check_plain(request, mean=True)
    terms, chosen = request.terms, read_family(family, power, theta)
    linked = read_link(link if link is not None else "identity" if terms.mean else chosen.link)
    _check_method(method, chosen, linked, terms)
    spread = None if dispersion is None else _spread_terms(request, chosen, dispersion)
    extra: list[tuple[Node, Role]] = [(node, "term") for node in spread.variables] if spread else []
    function = terms.mean and read_mean(terms.mean, request.table, request.env)
    if function:
        extra += curve_variables(function, request)
    elif start is not None:
        raise StatregError("start= is for the parameters of nl(). A linear predictor needs none.")
    rows = model_rows(request, "response", extra)
    assert terms.response is not None
    check_form(rows, chosen, terms.response)
    curve = Curve.on(function, rows) if function else None
    model = Specification(
        chosen,
        linked,
        terms.response.text,
        method,
        spread is not None
        or isinstance(chosen, Proportion)
        or (isinstance(chosen, NegativeBinomial | Tweedie) and power is None and theta is None),
        design_of(spread, rows, contrasts_among(contrasts, spread)) if spread else None,
        curve,
        _read_start(request, curve) if curve else None,
    )
    fit = GeneralisedFit(request, rows, model, estimate(model, rows))
    if not fit.optimum.problem.survey.whole:
        warn_of_fractions(chosen, model.response)
    if fit.diverging:
        warn(divergence_note(fit))
    if fit.optimum.edge:
        warn(edge_note(fit))
    return fit


def _read_start(request: Request, curve: Curve) -> Array:
    given = by_name("start", request.options["start"])
    return start_vector(by_coefficient("start", given, curve, (), request.table), curve, None)


def _check_method(method: str, family: Family, link: Link, terms: Terms) -> None:
    check_choice("method", method, ("ml", "firth", "hidden"))
    if method == "ml":
        return
    suited = (Binomial, Poisson) if method == "firth" else (Binomial,)
    if type(family) not in suited:
        names = " or ".join(repr(one.name) for one in suited)
        raise StatregError(f"method={method!r} is for family={names}, not {family.name!r}.")
    if method == "firth" and terms.mean is not None:
        raise StatregError("method='firth' needs a linear predictor, not nl().")
    if method == "firth" and min(map(abs, edges_of(family.support, link))) < float("inf"):
        raise StatregError(
            f"method='firth' needs a link under which any coefficients give a valid mean, such as "
            f"{family.link!r}. The {link.name} link does not."
        )


def _spread_terms(request: Request, family: Family, dispersion: Any) -> Terms | None:
    if not isinstance(family, Gaussian | Proportion):
        raise StatregError(
            f"dispersion= is for family='beta', 'simplex' or 'gaussian', not {family.name!r}."
        )
    if not isinstance(dispersion, str) or "~" not in dispersion or sides(dispersion)[0] is not None:
        raise FormulaError(
            f"dispersion= is a formula with no left side, such as '~ z', not {dispersion!r:.60}."
        )
    response = request.terms.response
    terms = read_terms(f"{response.text if response else ''} {dispersion}", request.table.names)
    if terms.mean or terms.random or terms.offsets or not (terms.terms or terms.intercept):
        raise FormulaError(
            "dispersion= needs an intercept or a term, and takes no nl(), offset or random term."
        )
    for caution in terms.cautions:
        warn(caution)
    return terms
