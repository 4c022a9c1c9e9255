"""The formula language against R, and its refusals."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
import sympy
from support import REFERENCE, close, reference

import statreg as sr
from statreg.formula.derivatives import derivative
from statreg.formula.elementwise import ELEMENTWISE
from statreg.formula.parser import parse
from statreg.formula.program import Program
from statreg.formula.shorthand import primitive

FORMULAS = reference("formulas")
MIXED = pd.read_csv(REFERENCE / "mixed.csv")
MIXED["o"] = pd.Categorical(MIXED.o, ["lo", "mid", "hi"], ordered=True)
pytestmark = pytest.mark.filterwarnings("ignore:.*crosses terms")


@pytest.mark.parametrize("formula", FORMULAS)
def test_model_matrix_is_rs(formula):
    x = sr.model_matrix(formula, MIXED)
    assert list(x) == FORMULAS[formula]["names"]
    close((2 + np.sin(np.arange(1, len(x) + 1))) @ np.arcsinh(x), FORMULAS[formula]["sums"])


@pytest.mark.parametrize("formula", [*list(FORMULAS)[:70], "y ~ tp(x, df=5) + poly(scale(z), 2)"])
def test_what_a_term_learnt_is_frozen(formula):
    fit = pickle.loads(pickle.dumps(sr.lm(formula, MIXED)))
    rows = fit.fitted().index[[7, 4]]
    close(fit.predict(MIXED.loc[rows].astype({"o": str})), fit.fitted()[rows])


def test_python_spellings():
    ours = sr.model_matrix(
        "y ~ np.log(x) + I(z**2) + poly(k, 2, raw=True) + bs(x, knots=[3])", MIXED
    )
    close(ours, sr.model_matrix("y ~ log(x) + I(z^2) + k + I(k^2) + bs(x, knots=3)", MIXED))
    assert list(sr.model_matrix("~ C(a, Treatment('a2')) - 1 + b", MIXED))[-1] == "bb2"


def test_truncated_powers():
    x = MIXED.x.to_numpy()
    expected = [x, x**2, *(np.maximum(x - knot, 0) ** 2 for knot in np.quantile(x, [1 / 3, 2 / 3]))]
    close(sr.model_matrix("~ 0 + tp(x, df=4, degree=2)", MIXED).T, expected)


def test_unusual_names_and_dictionary_order():
    data = {"yield": [1.0, 2, 4, 3], "a b": [1, 5, 2, 3], "año": list("BbAa"), "I": [1, 2, 3, 5]}
    assert list(sr.model_matrix("yield ~ . + I(I^2)", data)) == [
        "(Intercept)", "`a b`", "añoA", "añob", "añoB", "I", "I(I^2)",
    ]  # fmt: skip


def test_env_and_not_the_callers_frame():
    shift = 2.0
    fit = sr.lm("y ~ f(x - shift)", MIXED, env={"f": np.square, "shift": shift})
    close(fit.coef(), sr.lm("y ~ I((x - 2)^2)", MIXED).coef())
    close(fit.predict(MIXED.head(2).assign(shift=9)), fit.fitted()[:2])
    with pytest.raises(sr.StatregError, match="no column 'shift'"):
        sr.lm("y ~ I(x - shift)", MIXED)


def test_a_users_function_that_learns_cannot_predict():
    fit = sr.lm("y ~ f(x)", MIXED, env={"f": lambda x: x - x.mean()})
    with pytest.raises(sr.StatregError, match="depends on the other rows"):
        fit.predict(MIXED.head(2))


@pytest.mark.parametrize(
    ("old", "change", "new"),
    [
        ("y ~ a * x", ". ~ . - a:x", "y ~ a + x"),
        ("y ~ x - 1", "log(.) ~ . + z", "log(y) ~ x + z - 1"),
        ("y ~ x + z", "~ .^2", "y ~ x + z + x:z"),
        ("y + z ~ (x > 3) + offset(k)", ".^2 ~ . + t", "(y + z)^2 ~ (x > 3) + t + offset(k)"),
        ("y ~ nl(p*x)", ". ~ nl(. + q)", "y ~ nl(p * x + q)"),
    ],
)
def test_update(old, change, new):
    assert sr.update(sr.estimate(old, MIXED), change).formula == new


def test_a_long_sum_is_not_deep():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 1500))).add_prefix("x")
    fit = pickle.loads(pickle.dumps(sr.lm(f"x0 ~ I({' + '.join(data.columns[1:])})", data)))
    close(fit.model_matrix().iloc[:, 1], data.iloc[:, 1:].sum(axis=1))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x +", "character 8"),
        ("y ~ (x", r"'\)' should follow"),
        ("y ~ my var", "backticks"),
        ("y = x", "uses ~"),
        ("y + x", "no '~'"),
        ("y ~ lgo(x)", "Did you mean 'log'"),
        ("y ~ gapp", "Did you mean 'gap'"),
        ("y ~ poly(x, degre=2)", "Did you mean 'degree'"),
        ("y ~ poly(k, 4)", "distinct values"),
        ("y ~ 2*x", r"inside I\(\)"),
        ("y ~ x^0.5", r"I\(x\^0.5\)"),
        ("y ~ log(a)", "needs numbers"),
        ("y ~ I(a == c('a1', 'a2'))", "%in%"),
        ("y ~ max(x, 3)", "pmax"),
        ("y ~ mean(x)", "constant"),
        ("y ~ x + (1 | a)", "lmer"),
        ("y ~ nl(p*x)", "nls"),
        ("y ~ __import__('os')", "no function"),
        ("y ~ x.__class__", "no column"),
        ("y ~ np.load('f')", "no function"),
        ("y ~ " + "(" * 101 + "x" + ")" * 101, "100 deep"),
        ("y ~ factor(x):factor(z):factor(y)", "20,000"),
        ("y ~ (" + "+".join(f"I(x+{k})" for k in range(60)) + ")^30", "20,000"),
    ],
)
def test_refusals_name_the_cause(formula, message):
    with pytest.raises(sr.StatregError, match=message):
        sr.lm(formula, MIXED)


SYMPY = {
    "expm1": lambda u: sympy.exp(u) - 1, "log1p": lambda u: sympy.log(1 + u),
    "log2": lambda u: sympy.log(u, 2), "log10": lambda u: sympy.log(u, 10),
    "lgamma": sympy.loggamma, "abs": sympy.Abs, "plogis": lambda u: 1 / (1 + sympy.exp(-u)),
    "qlogis": lambda u: sympy.log(u / (1 - u)),
    "pnorm": lambda u: sympy.erfc(-u / sympy.sqrt(2)) / 2,
    "qnorm": lambda u: sympy.sqrt(2) * sympy.erfinv(2 * u - 1),
    "dnorm": lambda u: sympy.exp(-u * u / 2) / sympy.sqrt(2 * sympy.pi),
    "pmin": sympy.Min, "pmax": sympy.Max,
}  # fmt: skip
SMOOTH = [
    f"{name}({'1 + ' * (name == 'acosh')}a*x)"
    for (name, count), entry in ELEMENTWISE.items()
    if count == 1 and name.isalnum() and entry.partials != ("0",)
]


@pytest.mark.parametrize(
    "text", [*SMOOTH, "-a/(x - a)^2", "(a*x)^a", "atan2(a, x*a^2)", "pmin(a, x) - pmax(a^2, x/9)"]
)
def test_derivatives_are_sympys(text):
    a, x = sympy.symbols("a x", real=True)
    theirs = sympy.sympify(text, SYMPY | {"a": a, "x": x})
    first = derivative(primitive(parse(text)), "a")
    ours = Program([first, primitive(parse(derivative(first, "a").text))], ["a", "x"])([0.3, 1.7])
    expected = [float(theirs.diff(a, order).subs({a: 0.3, x: 1.7})) for order in (1, 2)]
    close(ours, expected, 1e-12)


@pytest.mark.parametrize("index", [pd.RangeIndex(3), pd.Index(np.arange(3))])
def test_a_contrast_under_a_plain_count_goes_by_position_unless_that_is_in_doubt(index):
    matrix = pd.DataFrame([[1, 0], [0, 1], [0, 0]], index, index[:2])
    data = pd.DataFrame({"y": [1.0, 2, 7] * 2, "g": list("abc") * 2, "k": [0, 1, 2] * 2})
    fit = sr.lm("y ~ g", data, contrasts={"g": matrix})
    assert fit.coef().to_dict() == pytest.approx({"(Intercept)": 7, "g1": -6, "g2": -5})
    data["k"] = pd.Categorical(data.k, [2, 0, 1])
    with pytest.raises(sr.FormulaError, match="positions or its levels"):
        sr.lm("y ~ k", data, contrasts={"k": matrix})
    close(sr.lm("y ~ k", data, contrasts={"k": matrix.rename_axis("k")}).coef(), [7, -6, -5])
    close(sr.lm("y ~ k", data, contrasts={"k": matrix.to_numpy()}).coef(), [2, 5, -1])


@pytest.mark.parametrize("index", [pd.RangeIndex(8, 2, -2), pd.Index([8, 6, 4]), ["8", "6", "4"]])
def test_a_labelled_contrast_is_matched_to_the_levels(index):
    cars = sr.dataset("mtcars")
    matrix = pd.DataFrame({"is8": [1, 0, 0], "is6": [0, 1, 0]}, index=index)
    fit = sr.lm("mpg ~ factor(cyl)", cars, contrasts={"factor(cyl)": matrix})
    means = cars.groupby("cyl").mpg.mean()
    expected = [means[4], means[8] - means[4], means[6] - means[4]]
    assert fit.coef().tolist() == pytest.approx(expected, rel=1e-12)


def test_choose_takes_any_number():
    pairs = [(5, 2), (2.5, 2), (0.5, 2), (-3, 3), (-1.5, 2), (3, 5), (40, 20), (4, 0)]
    exact = [math.prod(n - at for at in range(k)) / math.factorial(k) for n, k in pairs]
    data = pd.DataFrame([*pairs, (4, -1)], columns=["n", "k"])
    found = sr.model_matrix("~ 0 + choose(n, k)", data).iloc[:, 0].tolist()
    assert found == pytest.approx([*exact, 0], rel=1e-14)
