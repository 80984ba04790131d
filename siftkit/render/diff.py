"""The rows of `diff` for people."""

from collections.abc import Iterator

from siftkit.render import escape
from siftkit.render.text import fenced, paragraph
from siftkit.reports import words
from siftkit.reports.diff import CUT, GAP, NEEDED, NEW
from siftkit.reports.report import Report, Row

_COLOURS = {CUT: "31", NEW: "32", NEEDED: "1;33", GAP: "36"}
_MOST_LINES = 30  # of one result
_LINES_AROUND = 2
_LONGEST_LINE, _LONGEST_NEEDED_LINE = 200, 800


def _shown(row: Row, whole: bool) -> str:
    return row["diff"] if whole else "\n".join(_excerpt(row["diff"].split("\n")))


def _excerpt(lines: list[str]) -> Iterator[str]:
    """The needed lines and those around them; if none was needed, the first."""
    wanted = list(range(len(lines)))
    if len(lines) > _MOST_LINES:
        needed = [at for at in wanted if lines[at].startswith(NEEDED)]
        steps = range(-_LINES_AROUND, _LINES_AROUND + 1)
        near = {at + step for at in needed for step in steps}.intersection(wanted)
        wanted = (sorted(near) or wanted)[:_MOST_LINES]
    chosen, number = set(wanted), 1
    for at, line in enumerate(lines[: wanted[-1] + 1]):
        if line.startswith(GAP):
            number = int(line.rpartition(" ")[2])
        elif at in chosen and at and at - 1 not in chosen:
            yield f"{GAP} line {number}"
        if at in chosen:
            longest = _LONGEST_NEEDED_LINE if line.startswith(NEEDED) else _LONGEST_LINE
            yield line if len(line) <= longest else f"{line[:longest]} ... ({len(line) - 2:,} long)"
        number += not line.startswith((GAP, NEW))
    if hidden := [line[0] for at, line in enumerate(lines) if at not in chosen and line[0] != GAP]:
        needed_too = f", {hidden.count(NEEDED):,} of them needed" * (NEEDED in hidden)
        yield f"{GAP} {words.counted(len(hidden), 'more line')}{needed_too}; --all shows them"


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


def as_text(report: Report, colour: bool, whole: bool = False) -> str:
    colours = _COLOURS if colour else {}
    blocks = []
    for row in report.rows:
        lines = (
            escape.no_commands(escape.visible_lines(_shown(row, whole))).split("\n")
            if row["diff"]
            else []
        )
        heading = _painted(paragraph(_heading(row), "  "), "1" if colour else None)
        blocks.append(
            "\n".join([heading, *(_painted(line, colours.get(line[0])) for line in lines)])
        )
    return "\n\n".join([*blocks, paragraph(report.verdict)]) + "\n"


def as_markdown(report: Report, whole: bool = False) -> str:
    blocks = [
        f"**{escape.markdown(_heading(row))}**\n\n{fenced(_shown(row, whole), 'diff')}"
        for row in report.rows
    ]
    return escape.no_commands("\n\n".join([*blocks, escape.markdown(report.verdict)]) + "\n")
