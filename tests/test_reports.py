"""Reports in the four formats."""

import html.parser
import pickle
import re

import pytest
from support import close

import statreg as sr

HOSTILE = r"<b>a|b</b> $x_1$ *[&]* 5% #\{}~^"


def hostile_report():
    data = sr.dataset("warpbreaks")
    data["wool"] = data.wool.cat.rename_categories(["A", HOSTILE])
    return sr.lm("breaks ~ wool", data).summary()


@pytest.mark.parametrize("scale", [1e-30, 1e-5, 1, 1e7, 1e30])
def test_numbers_keep_their_digits_within_80_columns(scale):
    name = "a_very_long_name_" * 6
    data = sr.dataset("mtcars").rename(columns={"wt": name}).assign(mpg=lambda d: d.mpg * scale)
    fit = sr.lm(f"mpg ~ {name} + I(hp^3) + qsec", data)
    lines = str(fit.summary()).splitlines()
    assert max(map(len, lines)) <= 80
    for term in ("(Intercept)", "I(hp^3)", "qsec"):
        printed = next(line for line in lines if line.startswith(term)).split()
        close(float(printed[1]), fit.coef()[term], 5e-4)
        close(float(printed[2]), fit.vcov().loc[term, term] ** 0.5, 5e-4)


def test_html_shows_names_as_text():
    texts, tags = [], set()

    class Reader(html.parser.HTMLParser):
        def handle_data(self, data):
            texts.append(data)

        def handle_starttag(self, tag, attrs):
            tags.add(tag)

    Reader().feed(hostile_report().to_html())
    assert "wool" + HOSTILE in texts
    assert "script" not in tags


def test_markdown_shows_names_as_text():
    row = next(line for line in hostile_report().to_markdown().splitlines() if "| wool" in line)
    cells = row.strip("|").split("|")
    assert len(cells) == 6
    assert not re.search(r"[<*_$\[]", re.sub(r"\\.", "", cells[0]))
    assert html.unescape(re.sub(r"\\(.)", r"\1", cells[0])).strip() == "wool" + HOSTILE


def test_latex_shows_names_as_text():
    assert (
        r"wool\textless{}b\textgreater{}a\textbar{}b\textless{}/b\textgreater{} \$x\_1\$ "
        r"{*}{[}\&{]}{*} 5\% \#\textbackslash{}\{\}$\sim$\textasciicircum{}"
    ) in hostile_report().to_latex()


@pytest.mark.parametrize(
    "formula",
    [
        "Sepal.Width ~ .",
        "Species ~ Sepal.Width",
        "~ . - Species",
        "Sepal.Width ~ nl(a*Petal.Width^b)",
    ],
)
def test_every_model_shows_itself_and_prints_nothing(formula, capsys):
    fit = sr.estimate(formula, sr.dataset("iris"))
    report = sr.summary(fit)
    assert "Rows: 150 used" in repr(report)
    assert formula in repr(fit)
    assert "<table" in fit._repr_html_()
    assert "tabular" in report.to_latex()
    assert pickle.loads(pickle.dumps(report)).to_markdown() == report.to_markdown()
    assert pickle.loads(pickle.dumps(fit)).summary().to_text() == report.to_text()
    assert len(sr.augment(fit)) == sr.glance(fit).nobs == 150
    assert not capsys.readouterr().out


def test_notes_appear_only_where_needed():
    anscombe = sr.dataset("anscombe").set_axis(list("abcdefghijk"))
    assert "Cook's distance: c (1.393)" in str(sr.lm("y3 ~ x3", anscombe).summary())
    assert "Notes" not in str(sr.lm("child ~ parent", sr.dataset("galton")).summary())
