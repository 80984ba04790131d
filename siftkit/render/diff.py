"""The rows of `diff` for people."""

from siftkit.render import escape
from siftkit.render.text import fenced, paragraph
from siftkit.reports.diff import CUT, GAP, NEEDED, NEW
from siftkit.reports.report import Report, Row

_COLOURS = {CUT: "31", NEW: "32", NEEDED: "1;33", GAP: "36"}


def _heading(row: Row) -> str:
    needed = (
        f", needed at line {row['first_needed_at_line']}" if row["first_needed_at_line"] else ""
    )
    sizes = f"{row['tokens']:,} -> {row['compressed_tokens']:,} tokens"
    return (
        f"{row['file']}:{row['line']} {row['tool']} ({row['kind'] or row['outcome']}):"
        f" {sizes}{needed}"
    )


def _painted(text: str, colour: str | None) -> str:
    return f"\x1b[{colour}m{text}\x1b[0m" if colour else text


def as_text(report: Report, colour: bool) -> str:
    colours = _COLOURS if colour else {}
    blocks = []
    for row in report.rows:
        lines = (
            escape.no_commands(escape.visible_lines(row["diff"])).split("\n") if row["diff"] else []
        )
        heading = _painted(paragraph(_heading(row), "  "), "1" if colour else None)
        blocks.append(
            "\n".join([heading, *(_painted(line, colours.get(line[0])) for line in lines)])
        )
    return "\n\n".join([*blocks, paragraph(report.verdict)]) + "\n"


def as_markdown(report: Report) -> str:
    blocks = [
        f"**{escape.markdown(_heading(row))}**\n\n{fenced(row['diff'], 'diff')}"
        for row in report.rows
    ]
    return escape.no_commands("\n\n".join([*blocks, escape.markdown(report.verdict)]) + "\n")
