"""Reports for people: terminal tables and Markdown."""

import re
import textwrap
from collections.abc import Callable

from siftkit.render import escape
from siftkit.render.cells import TEXT_STYLES, cells
from siftkit.render.layout import NO_BREAK, laid_out, without_start
from siftkit.reports.report import Report, Table

WIDTH = 80  # off a terminal, so that a file or a log is the same everywhere
_WIDEST_PROSE = 100


def paragraph(text: str, indent: str = "", width: int = WIDTH) -> str:
    lines = textwrap.wrap(
        escape.visible(text),
        min(width, _WIDEST_PROSE),
        subsequent_indent=indent,
        break_on_hyphens=False,
        break_long_words=False,
    )
    return escape.no_commands("\n".join(lines))


def as_table(report: Report, width: int = WIDTH) -> str:
    blocks = [_table(table, width) for table in report.tables]
    for heading, text in report.snippets.items():
        indented = textwrap.indent(escape.visible_lines(text), "  ")
        blocks.append(f"{paragraph(heading + ':', width=width)}\n{indented}")
    blocks.append(paragraph(report.verdict, width=width))
    return escape.no_commands("\n\n".join(filter(None, blocks)) + "\n")


def _table(table: Table, width: int) -> str:
    lines = [without_start(escape.visible(table.title), width)]
    if table.rows:
        lines += laid_out(
            [each.style if each.style in TEXT_STYLES else "figure" for each in table.columns],
            [each.title for each in table.columns],
            [[escape.visible(text) for text in line] for line in cells(table)],
            width,
            summed=table.total is not None,
        )
    return "\n".join(filter(None, lines)).replace(NO_BREAK, " ")


def tabulated(table: Table, form: str, made_inert: Callable[[str], str]) -> str:
    import tabulate  # noqa: PLC0415 (slow to import)

    tabulate.MIN_PADDING = 0
    body = [[made_inert(text.replace(NO_BREAK, " ")) for text in line] for line in cells(table)]
    headers = [each.title.replace("-\n", "").replace("\n", " ").strip() for each in table.columns]
    aligns = ["left" if each.style in TEXT_STYLES else "right" for each in table.columns]
    return tabulate.tabulate(body, headers, form, disable_numparse=True, colalign=aligns)


def as_markdown(report: Report) -> str:
    blocks = []
    for table in report.tables:
        if table.title:
            blocks.append(f"**{escape.markdown(table.title)}**")
        if table.rows:
            blocks.append(tabulated(table, "pipe", escape.markdown))
    for heading, text in report.snippets.items():
        blocks += [escape.markdown(heading) + ":", fenced(text)]
    return escape.no_commands(
        "\n\n".join(filter(None, [*blocks, escape.markdown(report.verdict)])) + "\n"
    )


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{escape.visible_lines(text)}\n{fence}"


def as_lines(report: Report) -> str:
    """Give the sentences that a report holds under `lines`, unfolded, as they name files."""
    return escape.no_commands(
        "".join(f"{escape.visible(each)}\n" for each in report.extra["lines"])
    )
