"""Anything that shows itself as a report, and the summary that a fit returns."""

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from statreg.errors import suggestion
from statreg.report import text
from statreg.report.document import Section
lazy from statreg.report.markup import HTML, LATEX, MARKDOWN


class Reported(abc.ABC):
    """Shows itself at the prompt and in a notebook, and renders to four formats."""

    @abc.abstractmethod
    def document(self) -> tuple[str, Sequence[Section]]:
        """The title and the sections."""

    def to_text(self) -> str:
        """Plain text, within 80 columns."""
        return text.render(*self.document())

    def to_markdown(self) -> str:
        """Markdown with pipe tables."""
        return MARKDOWN.render(*self.document())

    def to_html(self) -> str:
        """An HTML fragment that takes its colours from the page."""
        return HTML.render(*self.document())

    def to_latex(self) -> str:
        """A LaTeX fragment that needs no package."""
        return LATEX.render(*self.document())

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()


class Report(Reported):
    """A fit's summary. Its figures and tables are attributes; a table is labelled on first use.

    >>> report = sr.summary(sr.lm("dist ~ speed", sr.dataset("cars")))
    >>> round(report.r_squared, 4), report.coefficients.shape
    (0.6511, (2, 4))
    """

    def __init__(
        self,
        title: str,
        sections: Sequence[Section],
        figures: Mapping[str, Any],
        tables: Mapping[str, Callable[[], Any]] | None = None,
    ) -> None:
        self.__dict__.update(figures)
        self._document = title, sections
        self._tables = tables or {}

    def document(self) -> tuple[str, Sequence[Section]]:
        return self._document

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._tables:
            hint = "" if name.startswith("_") else suggestion(name, dir(self))
            raise AttributeError(f"The report has no {name!r}.{hint}")
        return self.__dict__.setdefault(name, self._tables[name]())

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._tables})
