"""`tune`'s report becomes paragraphs, which the terminal and the page both lay out."""

import os
from pathlib import Path
from typing import Literal

from msgspec import Struct

from siftkit.advice.changes import SIZE
from siftkit.advice.objections import LEAST_DOLLARS
from siftkit.advice.pi.levers import DP, RETENTION
from siftkit.agents.pi.edits import MODEL_OVERRIDES_SINCE
from siftkit.reports import ranges, words
from siftkit.reports.report import Report, Row
from siftkit.reports.tune.report import as_report
from siftkit.reports.tune.snippets import is_toml, pasted
from siftkit.reports.tune.verdict import RELATIVES


class CodeSnippet(str):
    """This is text to copy, which must not be folded."""


class SettingsSnippet(CodeSnippet):
    """This is JSON or TOML to copy. It takes as many lines as there are models."""


class Detail(str):
    """This is a sentence that can wait for -v where the screen is full."""


class Aside(str):
    """This is a sentence that is left out only where nothing else makes room."""


class NamesFile(str):
    """This is a sentence with a path of any length. It is left unfolded to make room."""


class Paragraph(Struct):
    """This is a paragraph of the advice. In a list, each line is "name: sentence"."""

    kind: Literal["opening", "warning", "step", "list", "note"]
    title: str
    lines: list[str]
    folds_paths: bool = True


LIST_PRICES = Aside("On a subscription, these dollars are list prices.")


def answers(report: Report) -> list[Report]:
    """Split the report into one for each agent."""
    return list(map(as_report, report.extra["agents"]))


def blocks(report: Report) -> list[Paragraph]:
    """Give one agent's advice, in the order in which it is read."""
    extra = report.extra
    rows = [*filter(None, [extra["safeguard"]]), *extra["steps"]]
    rows.sort(key=lambda row: (not row["fault"], row is extra["safeguard"]))
    steps, uncovered = [_step(row, extra) for row in rows], _uncovered(extra)
    for at, block in enumerate(steps):
        if block.kind == "warning":
            block.title = f"{'Then' if at else 'First'}, {block.title[0].lower()}{block.title[1:]}"
    with_settings = [at for at, row in enumerate(rows) if row["settings"]]
    has_size = any(row["name"] == SIZE for row in rows)
    if uncovered and extra["settings"] and extra["compact_at"] and not has_size:
        uncovered[0].lines += _paste(extra, "For the models that Pi does list, ")
    elif with_settings:
        steps[with_settings[-1]].lines += _paste(extra)
    # Where little is covered, the entry for models.json leads; only a fault comes before it.
    leads = uncovered and extra["uncovered"]["saved_cost_cautious"] > _size_saving(rows)
    place = sum(bool(row["fault"]) for row in rows) if leads else len(steps)
    since = extra["since_change"]
    return [
        *([Paragraph("opening", "", list(since["lines"]))] if since else []),
        Paragraph("opening", "", list(extra["opening"])),
        *steps[:place],
        *uncovered,
        *steps[place:],
        *_keep(extra),
        *_relatives(extra),
        *_lists(extra),
        Paragraph("note", "", [LIST_PRICES] * bool(extra["bill"])),
    ]


def _size_saving(steps: list[Row]) -> float:
    return float(sum(step["saved_cost_cautious"] for step in steps if step["name"] == SIZE))


def _span(row: Row) -> str:
    return ranges.span(row["saved_cost_cautious"], row["saved_cost_after_retrievals"])


def _step(step: Row, extra: Row) -> Paragraph:
    lines = [step["fault"], *_price_of_repair(step, extra)] if step["fault"] else _case_for(step)
    if step["name"] == SIZE:
        lines += _cheapest(extra["cheapest"])
        if extra["is_relative"]:
            lines.append(f"Set this in {RELATIVES} itself, as Pi's settings do not apply there.")
    for command in step["shell"]:
        lines.append(
            CodeSnippet(command + "  # in your shell's profile" * command.startswith("export"))
        )
    return Paragraph("warning" if step["fault"] else "step", step["title"], lines)


def _price_of_repair(step: Row, extra: Row) -> list[str]:
    low, high = step["saved_cost_cautious"], step["saved_cost_after_retrievals"]
    if step is extra["safeguard"] or max(abs(low), abs(high)) < 0.005:
        return []
    return [f"This change would have {ranges.saves(low, high)}."]


def _case_for(step: Row) -> list[str]:
    summarises = step["name"] in (SIZE, DP)
    paid = "for summaries and for reading files again" if summarises else "for reading files again"
    paid = "for any dearer cache writes" if step["name"] == RETENTION else paid
    lines = [f"It saves {_span(step)}, after paying {paid}."]
    if (rest := step["saved_without_best_two"]) is not None:
        lines.append(Detail(_spread(rest, step["sessions_helped"])))
    lines.append((str if summarises else Detail)(f"{step['drawback']}."))
    return lines + ["A summary can forget things. That is not in the price."] * summarises


def _spread(without_best_two: float, sessions_helped: int) -> str:
    """Say whether a saving rests on a few sessions."""
    if without_best_two >= 0.005:
        rest = words.dollars(without_best_two)
        return f"Even without the two sessions that it helps most, it saves {rest}."
    return f"All of that comes from {'one' if sessions_helped == 1 else 'two'} of your sessions."


def _cheapest(row: Row | None) -> list[str]:
    if not row or row["saved_more"] < 0.005:
        return []
    said = f"At {row['compact_at']:,} you would save {words.dollars(row['saved_more'])} more"
    if (more := row["more_compactions"]) > 0:
        return [Aside(f"{said}, for {words.counted(more, 'more summary', 'more summaries')}.")]
    return [Aside(f"{said}, but the summaries would come sooner.")]


def _paste(extra: Row, start: str = "") -> list[str]:
    lines: list[str] = []
    if version := extra["outdated_pi"]:
        lines.append(f"Update Pi first: you ran {version}, and this needs {MODEL_OVERRIDES_SINCE}.")
    file = _from_home(extra["settings_file"])
    how = f"merge this into {file}"
    if is_toml(file):  # under a table, the key would belong to that table
        how = f"put this in {file}, above every [table]"
    said = start + "run `siftkit tune --write`, or " * extra["can_write"] + how
    return [
        *lines,
        NamesFile(f"{said[0].upper()}{said[1:]}:"),
        SettingsSnippet(pasted(extra["settings"], file)),
        *_overrides(extra),
    ]


def _overrides(extra: Row) -> list[str]:
    """Say where the settings will have no effect, as something else decides there."""
    files, lines = [each["file"] for each in extra["overriding_projects"]], list[str]()
    if (other := extra["overridden_by"]) and other not in files:
        lines.append(f"This has no effect until you also change or remove {_from_home(other)}.")
    if files:
        named = words.some(list(map(_from_home, files)), most=2)
        lines.append(f"A project's own settings beat that file, so also put it in {named}.")
    return list(map(NamesFile, lines))


def _from_home(file: str) -> str:
    home = os.path.expanduser("~")
    return str("~" / Path(file).relative_to(home)) if Path(file).is_relative_to(home) else file


def _uncovered(extra: Row) -> list[Paragraph]:
    if not (row := extra["uncovered"]):
        return []
    names = extra["uncovered_models"]
    them = "them" if names[1:] else "it"
    said = f"Pi does not list {words.some(names)}, so no size can be set for {them} yet."
    lines = [Aside(said) if row["models_json"] else said]
    if crowded := row["may_have_too_large_a_reserve"]:
        which = them if crowded == names else words.some(crowded)
        lines.append(f"Your reserveTokens may be too large for {which}.")
    if row["saved_cost_cautious"] >= LEAST_DOLLARS:
        size, more = f"{row['compact_at']:,}", " more" * bool(extra["steps"])
        lines.append(f"Compacting {them} at {size} tokens would save {_span(row)}{more}.")
    elif not crowded:
        lines.append(Detail("On these sessions, setting one would save little."))
    file = _from_home(extra["models_file"])
    if row["models_json"]:
        lines.append(NamesFile(f"Merge this into {file}, and run tune again:"))
        lines.append(SettingsSnippet(pasted(row["models_json"])))
        if by_hand := row["to_add_by_hand"]:
            lines += _by_hand(row, f"Add {words.some(by_hand, most=1)} too")
    else:
        lines += _by_hand(row, f"Add {them} to {file}", ", and run tune again")
    return [Paragraph("step", f"Add {words.counted(len(names), 'model')} to Pi's list", lines)]


def _by_hand(row: Row, start: str, end: str = "") -> list[str]:
    """Say what an entry needs that siftkit cannot know."""
    lines: list[str] = [
        NamesFile(f"{start}, with the real contextWindow, maxTokens, input and cost{end}.")
    ]
    if row["has_own_providers"]:
        lines.append(Detail("A provider that is not built into Pi also needs its api and baseUrl."))
    if row["has_shortened_ids"]:
        lines.append("Use the whole id that you give to Pi: siftkit has shortened it here.")
    return lines


def _keep(extra: Row) -> list[Paragraph]:
    if not (row := extra["too_large_a_keep"]):
        return []
    kept, usual, size = (f"{row[name]:,}" for name in ("kept_tokens", "usual_tokens", "compact_at"))
    lines = [
        f"You keep the last {kept} tokens word for word, so a summary frees little.",
        f"With Pi's usual {usual}, compacting at {size} tokens would save {_span(row)}.",
        "Lower keepRecentTokens in Pi's settings, and run tune again.",
    ]
    return [Paragraph("step", "Keep less beside each summary", lines)]


def _relatives(extra: Row) -> list[Paragraph]:
    if not ((row := extra["relatives"]) and row["compact_at"]):
        return []
    title = f"In {RELATIVES}, compact at {row['compact_at']:,} tokens"
    sessions = words.counted(row["sessions"], "other session")
    return [Paragraph("step", title, [f"It saves {_span(row)} on your {sessions}."])]


def _lists(extra: Row) -> list[Paragraph]:
    refused = _refused_sizes(extra) + [
        row["title"] + f" ({row['purpose']})" * bool(row["purpose"]) + f": {_refusal(row)}"
        for row in extra["not_worth_it"]
    ]
    waste = [f"{words.dollars(row['cost'])}: {row['title']}" for row in extra["up_to_you"]]
    lists = {"Not advised:": refused, "No setting fixes these costs:": waste}
    return [
        Paragraph("list", title, lines) for title, lines in lists.items() if lines and extra["bill"]
    ]


def _refused_sizes(extra: Row) -> list[str]:
    if row := extra["refused_size"]:
        return [f"compacting at {row['compact_at']:,}: would have {row['why_not']}"]
    if extra["compact_at"] or not (row := extra["cheapest"]) or row["saved_more"] < 0.005:
        return []
    return [
        f"compacting at {row['compact_at']:,}: would save {words.dollars(row['saved_more'])}, but"
        f" you are already within {100 * extra['tolerance']:g}% of that cost (--tolerance)"
    ]


def _refusal(row: Row) -> str:
    if row["is_unsafe"]:
        return f"would have {row['why_not']}"
    least, most = row["saved_least"], row["saved_most"]
    if max(abs(least), abs(most)) < 0.005:
        return "makes no difference"
    if most < 0.005:
        said = f"adds {ranges.span(max(-most, 0.0), -least)} to the cost"
    elif least <= -0.005:
        said = f"might save {words.dollars(most)}, but might cost you {words.dollars(-least)}"
    else:
        said = f"saves {'only ' * row['saves_too_little']}{ranges.span(max(least, 0.0), most)}"
        return said if row["saves_too_little"] else f"{said}, but would have {row['why_not']}"
    return said
