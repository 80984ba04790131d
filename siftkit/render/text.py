"""Reports for people: terminal tables and Markdown."""

import re
import textwrap

import tabulate

from siftkit.render import escape
from siftkit.render.cells import TEXT_STYLES, cells
from siftkit.reports.report import Report, Table

WIDTH = 80  # fixed, so that the output is the same on and off a terminal
_GAP = 2
_NARROWEST_TEXT = 12
_NO_BREAK = "\u00a0"


def paragraph(text: str, indent: str = "") -> str:
    lines = textwrap.wrap(
        escape.visible(text), WIDTH, subsequent_indent=indent, break_on_hyphens=False
    )
    return escape.no_commands("\n".join(lines))


def as_table(report: Report) -> str:
    blocks = [_table(table) for table in report.tables]
    blocks += [
        f"{paragraph(heading + ':')}\n{textwrap.indent(escape.visible_lines(text), '  ')}"
        for heading, text in report.snippets.items()
    ]
    return escape.no_commands(
        "\n\n".join(filter(None, [*blocks, paragraph(report.verdict)])) + "\n"
    )


def _table(table: Table) -> str:
    title = _shortened(escape.visible(table.title), WIDTH)
    if not table.rows:
        return title
    body = [[escape.visible(text) for text in line] for line in cells(table)]
    headers = [column.title for column in table.columns]
    if any("\n" in header for header in headers):
        headers = [header if "\n" in header else "\n" + header for header in headers]
    _fit(table, headers, body)
    lines = _tabulated(table, body, headers, "simple").split("\n")
    if table.total is not None:
        rule = lines[headers[0].count("\n") + 1]
        lines.insert(-1 - max(text.count("\n") for text in body[-1]), rule)
    return "\n".join(
        filter(None, [title, *(line.rstrip().replace(_NO_BREAK, " ") for line in lines)])
    )


def _tabulated(table: Table, body: list[list[str]], headers: list[str], form: str) -> str:
    tabulate.MIN_PADDING = 0
    aligns = ["left" if column.style in TEXT_STYLES else "right" for column in table.columns]
    return tabulate.tabulate(body, headers, form, disable_numparse=True, colalign=aligns)


def _fit(table: Table, headers: list[str], body: list[list[str]]) -> None:
    """Narrow the widest text columns: paths lose their start, other text wraps."""
    least = [max(map(len, header.split("\n"))) for header in headers]
    widths = [
        max(least[index], *(len(line[index]) for line in body)) for index in range(len(headers))
    ]
    texts = [index for index, column in enumerate(table.columns) if column.style in TEXT_STYLES]
    excess = sum(widths) + _GAP * (len(widths) - 1) - WIDTH
    while excess > 0 and (widest := max(texts, key=widths.__getitem__, default=None)) is not None:
        if widths[widest] <= max(least[widest], _NARROWEST_TEXT):
            break
        widths[widest] -= 1
        excess -= 1
    for line in body:
        for index in texts:
            if len(line[index]) > widths[index]:
                is_path = table.columns[index].style == "path"
                wrapped = textwrap.fill(line[index], widths[index], break_on_hyphens=False)
                line[index] = _shortened(line[index], widths[index]) if is_path else wrapped


def _shortened(path: str, width: int) -> str:
    return path if len(path) <= width else "..." + path[3 - width :]


def as_markdown(report: Report) -> str:
    blocks = []
    for table in report.tables:
        if table.title:
            blocks.append(f"**{escape.markdown(table.title)}**")
        if table.rows:
            body = [
                [escape.markdown(text.replace(_NO_BREAK, " ")) for text in line]
                for line in cells(table)
            ]
            headers = [
                column.title.replace("-\n", "").replace("\n", " ").strip()
                for column in table.columns
            ]
            blocks.append(_tabulated(table, body, headers, "pipe"))
    for heading, text in report.snippets.items():
        blocks += [escape.markdown(heading) + ":", fenced(text)]
    return escape.no_commands(
        "\n\n".join(filter(None, [*blocks, escape.markdown(report.verdict)])) + "\n"
    )


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{escape.visible_lines(text)}\n{fence}"
