"""`tune -v` says how the advice was tested, and how to check it."""

import shlex

from siftkit.advice.objections import REQUESTS_PER_COMPACTION
from siftkit.render import text
from siftkit.render.advice_paragraphs import CodeSnippet, Paragraph
from siftkit.reports import words
from siftkit.reports.report import Row


def how_it_was_tested(extra: Row) -> list[Paragraph]:
    """Say how the advice was tested, and how to check it."""
    found = [
        Paragraph(
            "note",
            "How this was tested",
            [
                f"The size is the largest that costs at most {100 * extra['tolerance']:g}% more"
                " than the cheapest safe one, in the sessions that the cheapest compacts.",
                f"A change must save {words.dollars(extra['least_saving'])}, also at sizes 5%"
                " either side.",
                "It may drop no prompt, overflow no window, and summarise a long session no more"
                f" than once in {REQUESTS_PER_COMPACTION} requests.",
                "A range's low end also pays for text that is cut before the model sees it. The"
                " advice goes by that end.",
            ],
        )
    ]
    if error := extra["replay_error"]:
        found[0].lines.append(_replay_error(error))
    if extra["uncovered"]:
        found[0].lines.append("The table's other sizes are for every model, listed or not.")
    for step in extra["steps"]:
        figures = {
            "in the older two thirds of your spending": step["saved_on_older_sessions"],
            "in the newest third": step["saved_on_unseen_sessions"],
            "without the two sessions that gain most": step["saved_without_best_two"],
            "if twice as much is read again": step["saved_if_loss_doubled"],
        }
        known = [f"{words.dollars(v)} {how}" for how, v in figures.items() if v is not None]
        found += [Paragraph("note", f"{step['title']} saves:", known)] * (not step["fault"])
    if extra["steps"]:
        found.append(Paragraph("note", "To check it", _checks(extra)))
    return found


def _checks(extra: Row) -> list[str]:
    lines = [f"This gives the new cost, {words.dollars(extra['cost'])}:"]
    lines.append(_command(extra["replay_command"]))
    replayed = extra["bill"] + extra["estimated_summary_cost"]
    if abs(replayed - extra["cost"] - extra["saved_cost_after_retrievals"]) >= 0.005:
        lines.append(
            "Its saving differs from the one above, as replay starts from the bill. For each"
            " session tune starts from the bill or from today's settings, whichever costs less,"
            " and counts only what the steps change."
        )
    elif abs(extra["baseline_cost"] - extra["bill"]) >= 0.005:
        bill, baseline = words.dollars(extra["bill"]), words.dollars(extra["baseline_cost"])
        lines.append(f"Its percentage is of the bill, {bill}, and the one above is of {baseline}.")
    return lines


def _command(command: str) -> CodeSnippet:
    lines = [""]
    for word in map(shlex.quote, shlex.split(command)):
        if lines[-1].strip() and len(lines[-1]) + len(word) > text.WIDTH - 7:
            lines[-1] += "\\"
            lines.append("  ")
        lines[-1] += f"{word} "
    return CodeSnippet("\n".join(lines).rstrip())


def _replay_error(error: Row) -> str:
    share, count = words.percent(error["share"]), error["sessions"]
    found = f"No session shows the replay's own error, so it is taken to be {share}."
    if count:
        found = (
            f"Replayed at the size that really ran, {words.counted(count, 'session')} came out"
            f" {share} off the real cost."
        )
    return f"{found} A change must save more than that in the sessions that it changes."
