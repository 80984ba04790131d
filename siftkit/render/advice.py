"""`tune`'s paragraphs are laid out for a terminal, or as Markdown."""

import textwrap
from collections.abc import Callable

from siftkit.render import escape, text
from siftkit.render.advice_checks import how_it_was_tested
from siftkit.render.advice_paragraphs import (
    LIST_PRICES,
    Aside,
    CodeSnippet,
    Detail,
    NamesFile,
    Paragraph,
    SettingsSnippet,
    answers,
    blocks,
)
from siftkit.reports.report import Report

_MOST_LINES = 24  # besides the settings
_HINT = "`siftkit tune -v` shows the other sizes and how this was tested."


def as_text(report: Report, in_full: bool = False) -> str:
    """Lay the advice out for a terminal. Unless it is `in_full`, each answer fits on a screen."""
    every = answers(report)
    has_bill = any(each["bill"] for each in report.extra["agents"])
    shown = [[block for block in blocks(each) if block.kind != "note"] for each in every]
    shown[-1].append(Paragraph("note", "", [LIST_PRICES, *[_HINT] * (not in_full)] * has_bill))
    parts = map(_in_full, every, shown) if in_full else map(_fitted, shown)
    return escape.no_commands("\n\n\n".join(parts) + "\n")


def _in_full(answer: Report, shown: list[Paragraph]) -> str:
    if not answer.extra["bill"]:
        return _joined(shown)
    table = text.as_table(Report([], answer.tables)).rstrip("\n")
    return "\n\n".join([_joined(shown), table, _joined(how_it_was_tested(answer.extra))])


def _joined(shown: list[Paragraph], gap: str = "\n\n") -> str:
    return gap.join(filter(None, map(_as_text, shown)))


def _fitted(shown: list[Paragraph]) -> str:
    """Leave out lists, details, gaps and asides, in that order, until the advice fits."""
    _shorten(shown, "\n\n", lambda block, _: block.kind == "list")
    _shorten(shown, "\n\n", lambda _, line: isinstance(line, Detail))
    gap = "\n\n" if _fits(shown, "\n\n") else "\n"
    _shorten(shown, gap, lambda _, line: isinstance(line, Aside))
    for block in shown:
        block.folds_paths = _fits(shown, gap)
    return _joined(shown, gap)


def _shorten(shown: list[Paragraph], gap: str, may_go: Callable[[Paragraph, str], bool]) -> None:
    for block in reversed(shown):
        for line in block.lines[::-1]:
            if may_go(block, line) and not _fits(shown, gap):
                block.lines.remove(line)


def _fits(shown: list[Paragraph], gap: str) -> bool:
    settings = (
        line for block in shown for line in block.lines if isinstance(line, SettingsSnippet)
    )
    height = len(_joined(shown, gap).splitlines())
    return height - sum(len(each.splitlines()) for each in settings) <= _MOST_LINES


def _as_text(block: Paragraph) -> str:
    if not block.lines:
        return ""
    indent = "  " * bool(block.title)
    lines = [text.paragraph(block.title)] * bool(block.title)
    for line in block.lines:
        if isinstance(line, CodeSnippet):
            lines.append(textwrap.indent(escape.visible_lines(line), "    "))
        elif isinstance(line, NamesFile) and not block.folds_paths:
            lines.append(indent + escape.visible(line))
        else:
            lines.append(text.paragraph(indent + line, indent * (1 + (block.kind == "list"))))
    return "\n".join(lines)


def as_markdown(report: Report, in_full: bool = False) -> str:
    """Lay the advice out as Markdown, with the table of sizes. `in_full` adds the tests."""
    parts = []
    for answer in answers(report):
        table = text.as_markdown(Report([], answer.tables)).rstrip("\n")
        tests = how_it_was_tested(answer.extra) if in_full else []
        parts += [*map(_as_markdown, blocks(answer)), table, *map(_as_markdown, tests)]
    return escape.no_commands("\n\n".join(filter(None, parts)) + "\n")


def _as_markdown(block: Paragraph) -> str:
    bullet = "- " * (block.kind == "list")
    lines = [
        text.fenced(line) if isinstance(line, CodeSnippet) else bullet + escape.markdown(line)
        for line in block.lines
    ]
    return "\n\n".join([*[f"**{escape.markdown(block.title)}**"] * bool(block.title), *lines])
