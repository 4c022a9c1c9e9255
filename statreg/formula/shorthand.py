"""Rewriting an expression in primitive calls: other spellings, optional arguments, parentheses."""

import functools
from collections.abc import Mapping, Sequence

from statreg.errors import FormulaError, suggestion
from statreg.formula.elementwise import ELEMENTWISE
from statreg.formula.parser import parse
from statreg.formula.tree import Call, Literal, Name, Node, fold

_SPELLINGS = {
    "arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctan2": "atan2", "arcsinh": "asinh",
    "arccosh": "acosh", "arctanh": "atanh", "ceil": "ceiling", "absolute": "abs", "fabs": "abs",
    "minimum": "pmin", "maximum": "pmax", "where": "ifelse", "isnan": "is.na", "&&": "&",
}  # fmt: skip
_MODULES = ("np.", "numpy.", "math.")
_CONTRAST_WORDS = frozenset(["sum", "helmert", "poly", "treatment", "sas"])

NAMED_CURVES = {
    "michaelis_menten(x, top, half)": "top*x/(half + x)",
    "monomolecular(x, top, rate, zero = 0)": "top*(1 - exp(-rate*(x - zero)))",
    "logistic(x, top, middle, scale)": "top/(1 + exp((middle - x)/scale))",
    "logistic4(x, left, right, middle, scale)":
        "left + (right - left)/(1 + exp((middle - x)/scale))",
    "gompertz(x, top, shift, rate)": "top*exp(-shift*exp(-rate*x))",
    "hill(x, top, half, slope, bottom = 0)": "bottom + (top - bottom)/(1 + (half/x)^slope)",
    "weibull(x, top, scale, shape, bottom = 0)": "top - (top - bottom)*exp(-(x/scale)^shape)",
    "biexponential(x, size1, rate1, size2, rate2)": "size1*exp(-rate1*x) + size2*exp(-rate2*x)",
    "linear_plateau(x, intercept, slope, join)": "intercept + slope*pmin(x, join)",
    "quadratic_plateau(x, intercept, slope, join)":
        "intercept + slope*(pmin(x, join) - pmin(x, join)^2/(2*join))",
    "van_genuchten(x, residual, saturated, alpha, n)":
        "residual + (saturated - residual)/(1 + (alpha*x)^n)^(1 - 1/n)",
    # R's self-starting models, under R's names for their arguments.
    "SSasymp(input, Asym, R0, lrc)": "Asym + (R0 - Asym)*exp(-exp(lrc)*input)",
    "SSasympOff(input, Asym, lrc, c0)": "monomolecular(input, Asym, exp(lrc), c0)",
    "SSasympOrig(input, Asym, lrc)": "monomolecular(input, Asym, exp(lrc))",
    "SSbiexp(input, A1, lrc1, A2, lrc2)": "biexponential(input, A1, exp(lrc1), A2, exp(lrc2))",
    "SSfol(Dose, input, lKe, lKa, lCl)":
        "Dose*exp(lKe + lKa - lCl)*(exp(-exp(lKe)*input) - exp(-exp(lKa)*input))"
        "/(exp(lKa) - exp(lKe))",
    "SSfpl(input, A, B, xmid, scal)": "logistic4(input, A, B, xmid, scal)",
    "SSgompertz(x, Asym, b2, b3)": "Asym*exp(-b2*b3^x)",
    "SSlogis(input, Asym, xmid, scal)": "logistic(input, Asym, xmid, scal)",
    "SSmicmen(input, Vm, K)": "michaelis_menten(input, Vm, K)",
    "SSweibull(x, Asym, Drop, lrc, pwr)": "Asym - Drop*exp(-exp(lrc)*x^pwr)",
}  # fmt: skip

# A call with its parameters, and what it stands for. A primitive with the same name and as many
# unnamed arguments comes first.
SHORTHANDS = {
    "I(x)": "x",
    "log(x, base = exp(1))": "log(x)/log(base)",
    "round(x, digits = 0)": "round(x*10^digits)/10^digits",
    "ifelse(test, yes, no)": "ifelse(test, yes, no)",
    "plogis(q, location = 0, scale = 1)": "plogis((q - location)/scale)",
    "qlogis(p, location = 0, scale = 1)": "location + scale*qlogis(p)",
    "pnorm(q, mean = 0, sd = 1)": "pnorm((q - mean)/sd)",
    "qnorm(p, mean = 0, sd = 1)": "mean + sd*qnorm(p)",
    "dnorm(x, mean = 0, sd = 1)": "dnorm((x - mean)/sd)/sd",
    "logit(p)": "qlogis(p)",
    "expit(x)": "plogis(x)",
    "trigamma(x)": "psigamma(x, 1)",
    "factorial(x)": "gamma(x + 1)",
    "beta(a, b)": "exp(lgamma(a) + lgamma(b) - lgamma(a + b))",
    "choose(n, k)": "choose(n, k)",
    "xor(x, y)": "(x | y) & !(x & y)",
    "power(x, y)": "x^y",
    "square(x)": "x^2",
    "clip(x, low, high)": "pmin(pmax(x, low), high)",
    "center(x)": "x - mean(x)",
    **NAMED_CURVES,
}


@functools.cache
def shorthands() -> dict[str, tuple[Node, str]]:
    """Each shorthand's signature and meaning, by its name."""
    return {text.partition("(")[0]: (parse(text), body) for text, body in SHORTHANDS.items()}


def match_arguments[T](
    function: str, parameters: Sequence[str], keywords: Sequence[str], args: Sequence[T]
) -> dict[str, T]:
    """Pair arguments with parameters as R does: the named ones first, the rest in order."""
    pairs = list(zip(keywords, args, strict=True))
    bound = {keyword: arg for keyword, arg in pairs if keyword}
    for keyword in bound:
        if keyword not in parameters:
            raise FormulaError(
                f"{function}() has no argument {keyword!r}.{suggestion(keyword, parameters)}"
            )
    free = [parameter for parameter in parameters if parameter not in bound]
    unnamed = [arg for keyword, arg in pairs if not keyword]
    if len(unnamed) > len(free):
        raise FormulaError(f"{function}() takes at most: {', '.join(parameters)}.")
    return bound | dict(zip(free, unnamed, strict=False))


def own_functions(env: Mapping[str, object]) -> frozenset[str]:
    return frozenset(name for name, value in env.items() if callable(value))


@functools.lru_cache(maxsize=1024)
def primitive(root: Node, own: frozenset[str] = frozenset()) -> Node:
    """The expression without shorthand. Calls of the user's `own` functions are left alone."""

    def rewrite(node: Node, args: list[Node]) -> Node:
        if not isinstance(node, Call):
            return node
        if node.function in own:
            return node.with_args(args)
        function = node.function
        if function.startswith(_MODULES):
            function = function.partition(".")[2]
        function = _SPELLINGS.get(function, function)
        unnamed = not any(node.keywords)
        if function == "(":
            return args[0]
        if function in ("pmin", "pmax") and unnamed and args:
            return functools.reduce(lambda left, right: Call(function, left, right), args)
        if function == "C":
            args[1:] = map(_contrast_word, args[1:])
        if function in shorthands() and not (unnamed and (function, len(args)) in ELEMENTWISE):
            return _spell_out(function, node.keywords, args)
        return Call(function, *args, keywords=node.keywords)

    rewritten = fold(root, rewrite)
    if fold(rewritten, lambda _, sizes: 1 + sum(sizes)) > 200_000:
        raise FormulaError(f"{root.text:.100} is too large once it is written out.")
    return rewritten


def _contrast_word(node: Node) -> Node:
    named = isinstance(node, Name) and node.name.lower() in _CONTRAST_WORDS
    return Literal(node.text) if named else node


def _spell_out(function: str, keywords: Sequence[str], args: Sequence[Node]) -> Node:
    signature, body = shorthands()[function]
    assert isinstance(signature, Call)
    declared = list(zip(signature.keywords, signature.args, strict=True))
    parameters = [keyword or arg.text for keyword, arg in declared]
    bound = {keyword: default for keyword, default in declared if keyword}
    bound |= match_arguments(function, parameters, keywords, args)
    if len(bound) < len(parameters):
        raise FormulaError(f"{function}() needs more arguments: {signature.text}.")

    def fill(node: Node, parts: list[Node]) -> Node:
        if not isinstance(node, Call):
            return bound.get(node.text, node)
        if node.function in ("+", "-") and len(parts) == 2:  # A default of 0 leaves no trace.
            if parts[1].text == "0":
                return parts[0]
            if parts[0].text == "0" and node.function == "+":
                return parts[1]
        return node.with_args(parts)

    return fold(primitive(parse(body)), fill)
