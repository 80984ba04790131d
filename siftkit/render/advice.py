"""`tune` for people: the ranked steps first, then the trade table."""

import shlex
import textwrap
from itertools import zip_longest

from msgspec.structs import replace

from siftkit.render import escape, text
from siftkit.reports import words
from siftkit.reports.report import Report, Row
from siftkit.reports.tune.commands import settings_text
from siftkit.reports.tune.search import BY_LUCK

CAVEAT = "Worse work is not priced, and on a subscription these dollars are list prices."
_FIRST_SCREEN = 34  # lines, which leaves 6 of 40 for a gap and standard error
_WHOLE_SCREEN = 45
_FEWEST_ROWS = 4
_WIDTH = 80


class _Code(str):
    """Text to copy, which must not be folded."""


def headline(step: Row) -> str:
    saved, share = step["saved_cost_after_retrievals"], step["share_after_retrievals"]
    return f"{step['title']}: saves {words.dollars(saved)} ({words.percent(share)})"


def certainty(step: Row) -> str:
    figures = {
        "unseen sessions": step["saved_on_unseen_sessions"],
        "without the best two": step["saved_without_best_two"],
        "loss doubled": step["saved_if_loss_doubled"],
    }
    known = (
        f"{how}: {words.dollars(saved)}" for how, saved in figures.items() if saved is not None
    )
    return "; ".join(known).capitalize() + "."


def unlisted(step: Row) -> str:
    names = step["unlisted_models"]
    if not names:
        return ""
    subject = names[0] if len(names) == 1 else f"{len(names)} of these"
    return f"Pi does not list {subject}: the sessions' window is assumed."


def refusal(row: Row) -> str:
    saved, why = row["saved_cost_after_retrievals"], row["why_not"]
    said = f"{row['title']} would {'add' if saved < 0 else 'save'} {words.dollars(abs(saved))}"
    if why == BY_LUCK:
        return f"{said} by itself"
    return said if why in ("loses money", "saves under 1%") else f"{said}, but: {why}"


def _blocks(report: Report, deferred: int) -> tuple[list[list[str]], list[list[str]]]:
    """Before and after the table. The more is `deferred`, the more follows it."""
    extra = report.extra
    before, after = [[report.verdict]], list[list[str]]()
    if safeguard := extra["safeguard"]:
        warning = "First turn Pi's compaction on, or a long run dies. In its settings.json:"
        before.append([warning, _Code(_indented(settings_text(safeguard["pi_settings"])))])
    steps: list[str] = []
    for number, step in enumerate(extra["steps"], 1):
        steps += [f"{number}. {headline(step)}", f"   {certainty(step)}"]
        steps.append(f"   Price: {step['drawback']}.")
        if settings := step["pi_settings"]:
            lines = [_Code(_indented(settings_text(settings))), f"   {unlisted(step)}"]
            if deferred:
                steps.append("   Merge the settings that follow the table into Pi's settings.json.")
                after.append([f"For step {number}, merge into Pi's settings.json:", *lines])
            else:
                steps += ["   Merge into Pi's settings.json:", *lines]
        steps += [_Code(_indented(line)) for line in step["shell"]]
    lesser = []
    if rows := extra["not_worth_it"]:
        lesser += ["Not worth it" + ", on top of that" * bool(steps) + ":"]
        lesser += [f"  {refusal(row)}" for row in rows]
    if rows := extra["up_to_you"]:
        lesser += ["No setting fixes these, but you could:"]
        lesser += [f"  {words.dollars(row['cost'])} went on {row['title']}" for row in rows]
    before.append(steps)
    if deferred > 1:
        after.append(lesser)
    before.append([*lesser * (deferred <= 1), CAVEAT])
    if steps:
        replay = f"This gives the new cost, {words.dollars(extra['cost'])}:"
        later = "In a week, what this says the old settings would have added is what you saved:"
        commands = map(_command, (extra["replay_command"], extra["follow_up_command"]))
        after.append(
            [line for pair in zip((replay, later), commands, strict=True) for line in pair]
        )
    before, after = (
        [[line for line in block if line.strip()] for block in blocks if block]
        for blocks in (before, after)
    )
    return before, after


def _indented(code: str) -> str:
    return textwrap.indent(code, "     ")


def _command(command: str) -> _Code:
    lines = [" "]
    for word in map(shlex.quote, shlex.split(command)):
        if len(lines[-1]) + len(word) > _WIDTH - 3 and lines[-1].strip():
            lines[-1] += " \\"
            lines.append("   ")
        lines[-1] += f" {word}"
    return _Code("\n".join(lines))


def _hint(report: Report, hidden: int = 0) -> str:
    is_sized = any(step["name"] == "compact-at" for step in report.extra["steps"])
    said = "* is the advice." + " --min-compact-at SIZE gives a gentler one." * is_sized
    return said + f" --all: {hidden} more." * bool(hidden)


def _most_telling(rows: list[Row]) -> list[Row]:
    """Now and the advice; then sound rows, well spread, and ruled-out ones in turn."""
    fixed = [row for row in rows if row["current"] or row["recommended"]]
    sound, ruled_out = (
        sorted(
            (row for row in rows if row not in fixed and bool(row["ruled_out"]) == is_out),
            key=lambda row: row["saved_cost_after_retrievals"],
        )
        for is_out in (False, True)
    )
    spread = sound[::-2] + sound[-2::-2]
    return fixed + [row for pair in zip_longest(spread, ruled_out) for row in pair if row]


def as_text(report: Report, most_rows: int | None = None) -> str:
    """Without `most_rows`, the table has as many as fit the screen."""

    def laid_out(blocks: list[list[str]]) -> str:
        return "\n\n".join(
            "\n".join(
                escape.visible_lines(line)
                if isinstance(line, _Code)
                else text.paragraph(line, " " * (len(line) - len(line.lstrip())))
                for line in block
            )
            for block in blocks
        )

    for deferred in range(3):
        before, after = map(laid_out, _blocks(report, deferred))
        if before.count("\n") < _FIRST_SCREEN:
            break
    (table,) = report.tables
    ranked = _most_telling(table.rows)
    for count in (
        [most_rows] if most_rows else range(max(len(ranked), _FEWEST_ROWS), _FEWEST_ROWS - 1, -1)
    ):
        rows = [row for row in table.rows if row in ranked[:count]]
        trades = text.as_table(Report([], [replace(table, rows=rows)])).rstrip("\n")
        hint = text.paragraph(_hint(report, len(table.rows) - len(rows)))
        whole = "\n\n".join(filter(None, [before, f"{trades}\n{hint}", after])) + "\n"
        if whole.count("\n") <= _WHOLE_SCREEN:
            break
    return escape.no_commands(whole)


def as_markdown(report: Report) -> str:
    def laid_out(line: str) -> str:
        is_code = isinstance(line, _Code)
        return text.fenced(textwrap.dedent(line)) if is_code else escape.markdown(line.strip())

    before, after = (
        [laid_out(line) for block in blocks for line in block] for blocks in _blocks(report, 0)
    )
    table = text.as_markdown(Report([], report.tables, verdict=_hint(report))).rstrip("\n")
    return escape.no_commands("\n\n".join([*before, table, *after]) + "\n")
