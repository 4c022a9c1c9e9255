"""The command line's flags. Each is a keyword of a model, of `predict` or of `read_table`."""

import argparse
import ast
import difflib
import re
import shlex
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

MODELS = ("lm", "glm", "nls", "multinom", "pca", "rq", "lmer", "loess", "smooth_spline")
FORMATS = ("text", "markdown", "html", "latex")


def scalar(text: str) -> Any:
    """A number, a truth value or else the text."""
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            pass
    return {"true": True, "false": False, "none": None}.get(text.strip().lower(), text.strip())


def numbers(text: str) -> Any:
    """One number, or a list of several."""
    found = [scalar(part) for part in text.split(",")]
    return found[0] if len(found) == 1 else found


def named(text: str) -> Any:
    """Pairs such as a=1,b=2, in which a range is 0:10."""
    found = {}
    for pair in re.split(r"[,\s]+(?=[^,\s=]+\s*=)", text.strip()):
        name, sign, value = pair.partition("=")
        if not (sign and name.strip() and value.strip()):
            raise argparse.ArgumentTypeError(f"{pair!r} is not NAME=VALUE")
        ends = [scalar(end) if end.strip() else None for end in value.split(":")]
        found[name.strip()] = tuple(ends) if len(ends) == 2 else numbers(value)
    return found


def name_or_pairs(text: str) -> Any:
    return named(text) if "=" in text else text


class Flag(NamedTuple):
    """`kind` converts the value; bool is a switch with a --no- form, and list repeats."""

    keyword: str
    kind: Callable[[str], Any]
    value: str
    help: str


MODEL_FLAGS = (
    Flag("weights", str, "EXPR", "a column or an expression, such as 1/speed"),
    Flag("subset", str, "EXPR", "the rows to use, such as 'speed > 10'"),
    Flag("env", named, "K=2,...", "constants for the formula"),
    Flag("contrasts", name_or_pairs, "NAME", "such as contr.sum, or FACTOR=contr.sum,..."),
    Flag("family", str, "NAME", "glm: binomial, poisson, gamma, beta, tweedie, ..."),
    Flag("link", str, "NAME", "glm: logit, log, identity, ..."),
    Flag("power", scalar, "P", "glm: the Tweedie power"),
    Flag("offset", str, "EXPR", "lm, glm: an offset, such as 'log(years)'"),
    Flag("theta", scalar, "T", "glm: the negative binomial's theta"),
    Flag("dispersion", str, "FORMULA", "glm: a model of the spread, such as '~ z'"),
    Flag("method", str, "NAME", "glm: ml, firth or hidden; multinom: auto, ml or hidden"),
    Flag("start", named, "A=1,...", "nls, glm: starting values"),
    Flag("bounds", named, "A=0:9,...", "nls: limits; either end may be left out"),
    Flag("fixed", named, "A=1,...", "nls: parameters held at a value"),
    Flag("variance", str, "EXPR", "nls: a model of the variance"),
    Flag("units", named, "X=UNIT,...", "nls: the columns' units"),
    Flag("delta", scalar, "D", "multinom: the hidden model's delta"),
    Flag("reference", str, "CLASS", "multinom: the reference class"),
    Flag("quadratic", scalar, "rank1", "multinom: add squares and products"),
    Flag("components", scalar, "K", "multinom, pca: a count, or a share of the variance"),
    Flag("scale", bool, "", "pca: scale the columns"),
    Flag("tau", numbers, "T,...", "rq: one quantile or several"),
    Flag("se", str, "NAME", "rq: nid, iid or boot"),
    Flag("resamples", scalar, "N", "rq: the size of the bootstrap"),
    Flag("seed", scalar, "N", "rq: the bootstrap's seed"),
    Flag("reml", bool, "", "lmer: REML, or else maximum likelihood"),
    Flag("span", scalar, "S", "loess: a share of the rows, or cv"),
    Flag("degree", scalar, "D", "loess: 0, 1 or 2"),
    Flag("robust", bool, "", "loess: resist outliers"),
    Flag("df", scalar, "DF", "smooth_spline: degrees of freedom"),
    Flag("lam", scalar, "L", "smooth_spline: the penalty"),
    Flag("criterion", str, "NAME", "smooth_spline: gcv or cv"),
)
PREDICT_FLAGS = (
    Flag("interval", str, "KIND", "confidence or prediction"),
    Flag("level", scalar, "L", "the interval's level (0.95)"),
    Flag("type", str, "KIND", "glm: link or response; multinom: class or probs"),
)
FILE_FLAGS = (
    Flag("sep", str, "CHAR", "the separator, or tab or space"),
    Flag("decimal", str, "MARK", "the decimal mark, . or ,"),
    Flag("header", bool, "", "whether the first line names the columns"),
    Flag("skip", scalar, "N", "the number of lines above the header"),
    Flag("skip_lines", numbers, "N,...", "lines to leave out, counted from 1"),
    Flag("comments", bool, "", "whether lines that start with # are comments"),
    Flag("fill", bool, "", "take the end of a short line as missing"),
    Flag("row_names", scalar, "COLUMN", "the column that labels the rows (the first)"),
    Flag("na_values", list, "TEXT", "another mark of a missing value; may be repeated"),
    Flag("text", list, "COLUMN", "a column to keep as written; may be repeated"),
    Flag("dayfirst", bool, "", "whether 03/04/2024 is the 3rd of April"),
    Flag("date_format", str, "FORMAT", "such as %%d/%%m/%%y"),
    Flag("sheet", str, "NAME", "a workbook's sheet"),
    Flag("encoding", str, "NAME", "such as cp1251"),
)
_VALUE_OPTIONAL = ("quadratic", "row_names")
# A flag of a model's own chooses that model, the earliest here if there are several.
IMPLIED = {
    "glm": ("family", "link", "power", "theta", "dispersion"),
    "nls": ("start", "bounds", "fixed", "variance", "units"),
    "rq": ("tau", "se"),
    "lmer": ("reml",),
    "loess": ("span", "degree", "robust"),
    "smooth_spline": ("df", "lam", "criterion"),
}


class Parser(argparse.ArgumentParser):
    """Reports a mistake in a line or two, without the whole usage."""

    def error(self, message: str) -> NoReturn:
        if unknown := re.match(r"unrecognized arguments: (--[\w-]+)?", message):
            near = difflib.get_close_matches(unknown[1] or "", self._option_string_actions, 1)
            message += f". Did you mean {near[0]}?" if near else ". Put quotes round the formula."
        self.exit(2, f"statreg: {message}\nUsage: {self.usage}. See statreg --help.\n")


def _flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def _add(group: Any, flags: tuple[Flag, ...], prefix: str = "") -> None:
    for keyword, kind, value, text in flags:
        how: dict[str, Any] = {"type": kind, "metavar": value}
        if kind is bool:
            how = {"action": argparse.BooleanOptionalAction}
        elif kind is list:
            how = {"action": "append", "metavar": value}
        elif keyword in _VALUE_OPTIONAL:
            how |= {"nargs": "?", "const": True}
        shown = argparse.SUPPRESS if prefix else text
        group.add_argument(_flag(prefix + keyword), default=argparse.SUPPRESS, help=shown, **how)


def make_parser(version: str) -> Parser:
    parser = Parser(
        prog="statreg",
        usage='statreg "FORMULA" FILE [options]',
        description="Fit a model to the table in a file, and print its report.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("formula", metavar="FORMULA", help='such as "mpg ~ wt + hp"')
    add("file", metavar="FILE", help="a text table, an .xlsx workbook or a Parquet file")
    add("--version", action="version", version=f"statreg {version}")
    add("--format", choices=FORMATS, default="text", metavar="NAME", help=", ".join(FORMATS))
    add("--plot", metavar="OUT.png", help="save the model's plot; also .pdf or .svg")
    add("--kind", metavar="NAME", help="which plot")
    models = parser.add_argument_group("the model")
    models.add_argument(
        "--model",
        choices=("estimate", *MODELS),
        metavar="NAME",
        help=f"{', '.join(MODELS)}; by default it follows from the formula and the flags",
    )
    _add(models, MODEL_FLAGS)
    predictions = parser.add_argument_group("predictions")
    predictions.add_argument("--predict", metavar="FILE", help="a table of new rows to predict")
    predictions.add_argument("--save", metavar="OUT.csv", help="write them there, in full")
    _add(predictions, PREDICT_FLAGS)
    files = parser.add_argument_group(
        "reading the file",
        "Needed only where a message asks. For the new rows, write --predict-sep and so on.",
    )
    _add(files, FILE_FLAGS)
    _add(files, FILE_FLAGS, "predict_")
    return parser


def keywords(
    given: argparse.Namespace, flags: tuple[Flag, ...], prefix: str = ""
) -> dict[str, Any]:
    """Those of some flags that were given."""
    found = vars(given)
    return {
        one.keyword: found[prefix + one.keyword] for one in flags if prefix + one.keyword in found
    }


_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_KEYWORD = re.compile(
    rf"(?<![\w'\"`.-])([a-z_]+)=(?!=)(True|False|{_STRING}|\[(?:{_STRING}|[^]])*]|\d+(?:\.\d+)?)?"
)


def in_flags(message: str, file_prefix: str = "") -> str:
    """A message with each keyword spelt as the flag that sets it."""
    flags = {one.keyword: one.keyword for one in (*MODEL_FLAGS, *PREDICT_FLAGS)} | {"kind": "kind"}
    flags |= {one.keyword: file_prefix + one.keyword for one in FILE_FLAGS}

    def spelt(match: re.Match[str]) -> str:
        if match[1] not in flags:
            return match[0]
        flag = _flag(flags[match[1]])
        try:
            value = ast.literal_eval(match[2] or "True")
        except SyntaxError, ValueError:
            return f"{flag} {match[2]}"
        if value is False and match[1] in _VALUE_OPTIONAL:
            return f"{flag} false"
        if isinstance(value, bool):
            return flag if value else f"--no-{flag[2:]}"
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        text = f"'{text}'" if text in (".", ",") else shlex.quote(text)
        return f"{flag}{'=' if text.startswith('-') else ' '}{text}"

    return _KEYWORD.sub(spelt, message)
