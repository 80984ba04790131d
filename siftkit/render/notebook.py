"""A report as the API returns it, which shows itself at a prompt and in a notebook."""

from html import escape as html_escape
from typing import Self

from msgspec.structs import asdict

from siftkit.render import escape
from siftkit.render.text import as_lines, as_table, tabulated
from siftkit.reports import words
from siftkit.reports.report import Report
from siftkit.reports.top_rows import with_top_rows

_VERDICT_SHOWN = 120


class PrintableReport(Report):
    """This report prints as its tables and verdict."""

    @classmethod
    def of(cls, plain: Report) -> Self:
        return cls(**asdict(plain))

    def __repr__(self) -> str:
        verdict = escape.visible(self.verdict.partition(". ")[0])
        if len(verdict) > _VERDICT_SHOWN:
            verdict = verdict[:_VERDICT_SHOWN].rpartition(" ")[0] + " ..."
        return f"<Report of {words.counted(len(self.rows), 'row')}: {verdict}>"

    def __str__(self) -> str:
        return (as_lines if "lines" in self.extra else as_table)(with_top_rows(self)).rstrip()

    def _repr_html_(self) -> str:
        blocks = []
        for table in with_top_rows(self).tables:
            blocks.append(_element("p", table.title))
            blocks.append(tabulated(table, "html", escape.visible) if table.rows else "")
        for heading, text in self.snippets.items():
            blocks += [_element("p", heading), _element("pre", text)]
        blocks.append(_element("p", self.verdict))
        # Or the text between two dollar signs would be set as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


def _element(tag: str, text: str) -> str:
    return text and f"<{tag}>{html_escape(escape.visible_lines(text))}</{tag}>"
