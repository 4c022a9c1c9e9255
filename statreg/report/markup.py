"""Markdown, HTML and LaTeX. Every piece of text is escaped on its way in."""

import html
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple

lazy from tabulate import tabulate

from statreg.report.document import Section, Table
from statreg.report.numbers import grid, printable, sentence

Grid = list[tuple[list[str], bool]]


class Markup(NamedTuple):
    """A format: how it escapes text and sets a table, and a template for each other element."""

    escape: Callable[[str], str]
    table: Callable[[Grid], str]
    title: str
    heading: str
    line_break: str
    paragraph: str
    item: str
    items: str
    gap: str
    document: str

    def render(self, title: str, sections: Sequence[Section]) -> str:
        def safe(text: str) -> str:
            return self.escape(printable(text))

        parts = [self.title % safe(title)] if title else []
        for section in sections:
            if section.title:
                parts.append(self.heading % safe(section.title))
            lines = section.footer if isinstance(section, Table) else section.lines
            texts = [safe(sentence(line)) for line in lines]
            if isinstance(section, Table):
                parts.append(self.table([([*map(safe, one)], left) for one, left in grid(section)]))
            if texts and not isinstance(section, Table) and section.bullets:
                parts.append(self.items % "\n".join(self.item % text for text in texts))
            elif texts:
                parts.append(self.paragraph % self.line_break.join(texts))
        return self.document % self.gap.join(parts)


def _tabulated(columns: Grid, form: str) -> str:
    headings, *rows = zip(*(texts for texts, _ in columns), strict=True)
    aligns = ["left" if left else "right" for _, left in columns] if rows else None
    return tabulate(rows, headings, form, colalign=aligns, disable_numparse=True)


def _markdown_escape(text: str) -> str:
    # Entities, where a backslash is not honoured by every reader or inside every table.
    text = re.sub(r"[&<|]", lambda mark: _ENTITIES[mark.group()], text)
    text = re.sub(r"[\\`*_\[\]~^>@$]|#(?!\d+;)|:(?=//)|(?<=www)\.", r"\\\g<0>", text)
    return re.sub(r"^(\s*\d*)([-+.)])(?=\s)", r"\1\\\2", text)


_ENTITIES = {"&": "&amp;", "<": "&lt;", "|": "&#124;"}
_LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},  # After a row's end these would be its arguments.
    "\\": r"\textbackslash{}", "~": r"$\sim$", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}", '"': r"\texttt{\char34}", "\u2264": r"$\leq$", "\u2265": r"$\geq$",
}  # fmt: skip
GREEK = (
    "alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa", "lambda",
    "mu", "nu", "xi", "pi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega",
    "Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Upsilon", "Phi", "Psi", "Omega",
)  # fmt: skip
for _name in GREEK:
    _case = "SMALL" if _name.islower() else "CAPITAL"
    _letter = unicodedata.lookup(f"GREEK {_case} LETTER {_name.upper().replace('LAMBDA', 'LAMDA')}")
    _LATEX[_letter] = f"$\\{_name}$"
# pdfLaTeX stops at a character that it does not know, and these turn up in names and units.
_MATH = {
    "\u2212": "-", "\u2032": "'", "≠": r"\neq", "≈": r"\approx", "∞": r"\infty", "√": r"\surd",
    "\u2206": r"\Delta", "\u2126": r"\Omega", "\u22c5": r"\cdot",
    "\u207a": "{}^+", "\u207b": "{}^-",
    **{mark: f"{{}}^{digit}" for digit, mark in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{mark: f"{{}}_{digit}" for digit, mark in enumerate("₀₁₂₃₄₅₆₇₈₉")},
}  # fmt: skip
_LATEX |= {mark: f"${code}$" for mark, code in _MATH.items()}
_LATEX_TABLE = str.maketrans(_LATEX)
_LATEX_WIDTH = 76  # In digits, which an article's line and its margin have room for.


def _latex_escape(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", text.translate(_LATEX_TABLE))


def _latex_table(columns: Grid) -> str:
    """Columns that would run off the page go to another panel, which repeats the labels."""

    def width(panel: Grid) -> int:
        printed = ((re.sub(r"\\[a-zA-Z]+{}|[{}$\\]", "", t) for t in texts) for texts, _ in panel)
        return sum(max(map(len, texts)) + 2 for texts in printed)

    labels = columns[: int(len(columns) > 1 and not columns[0][0][0])]
    panels: list[Grid] = [[]]
    for column in columns[len(labels) :]:
        stars = not column[0][0]
        if panels[-1] and not stars and width([*labels, *panels[-1], column]) > _LATEX_WIDTH:
            panels.append([])
        panels[-1].append(column)
    tables = (_tabulated([*labels, *panel], "latex_raw") for panel in panels)
    return "\n\n".join("\\smallskip\\noindent\n" + table for table in tables)


def _html_table(columns: Grid) -> str:
    def row(place: int) -> str:
        tag = "td" if place else "th"
        return "".join(
            f'<{tag} style="text-align:{"left" if left else "right"};{_CELL}'
            f'{"" if place else _RULE}">{texts[place]}</{tag}>'
            for texts, left in columns
        )

    body = "\n".join(f"<tr>{row(place)}</tr>" for place in range(1, len(columns[0][0])))
    return (
        '<div style="overflow-x:auto"><table style="border-collapse:collapse;margin:0;'
        'color:inherit;font-size:inherit;font-variant-numeric:tabular-nums">\n'
        f"<thead><tr>{row(0)}</tr></thead>\n<tbody>\n{body}\n</tbody></table></div>"
    )


_CELL = "padding:0.15em 0.6em"
_RULE = ";border-bottom:1px solid #888"

MARKDOWN = Markup(
    _markdown_escape, lambda columns: _tabulated(columns, "pipe"),
    "### %s", "**%s**", "  \n", "%s", "- %s", "%s", "\n\n", "%s",
)  # fmt: skip
LATEX = Markup(
    _latex_escape, _latex_table,
    r"\subsection*{%s}", r"\subsubsection*{%s}", "\\\\\n", r"\smallskip\noindent %s", r"\item %s",
    "\\begin{itemize}\n%s\n\\end{itemize}", "\n\n", "%s",
)  # fmt: skip
# Colours are inherited, to suit any theme. The classes keep MathJax away from a $ in a name.
HTML = Markup(
    html.escape, _html_table,
    '<h4 style="margin:0.4em 0">%s</h4>', '<p style="margin:0.9em 0 0.2em"><b>%s</b></p>', "<br>",
    '<p style="margin:0.3em 0">%s</p>', "<li>%s</li>", '<ul style="margin:0.2em 0">%s</ul>', "\n",
    '<div class="statreg tex2jax_ignore mathjax_ignore">\n%s\n</div>',
)  # fmt: skip
