"""`tune --write` and `tune --undo`: when they may act, and what they say."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from msgspec import UNSET, to_builtins
from msgspec.structs import replace

from siftkit.advice.writing import edits
from siftkit.advice.writing.files import SettingsFile
from siftkit.advice.writing.record import ChangedKey, RecordedWrite, read_record
from siftkit.agents.agent import Environ, SettingsEdit, Setup
from siftkit.agents.known import AGENTS
from siftkit.errors import InputError, SettingError
from siftkit.history.history import History, MeasuredHistory
from siftkit.notes import Note, Rank
from siftkit.reports import words
from siftkit.reports.report import Report, Row
from siftkit.reports.tune.plan import Plan
from siftkit.reports.tune.report import MoreFields, advised_edits
from siftkit.reports.tune.since_change import applies_here, since_change
from siftkit.scenario.choices import Choices
from siftkit.settings.model import Values

_CHOOSES_SESSIONS = ("last", "session", "project", "model", "until")
# These may stand in a variable or in siftkit.toml, as they say how things really are.
_REAL_SETTINGS = ("price", "tokenizer", "max_compactions", "dp_", "sift")
_MOST_NAMED = 3


def why_not_own(inputs: Sequence[object], options: Mapping[str, Any], choices: Choices) -> str:
    """Say why advice would not be from the agent's own sessions and real settings, if so."""
    if inputs:
        return "leave out the sessions that you named or piped in"
    given = [name for name in _CHOOSES_SESSIONS if options.get(name)]
    given += [name for name in choices.options if name != "max_compactions"]
    if given:
        return f"leave out {_as_options(given)}"
    configured = [name for name in choices.ambient if not name.startswith(_REAL_SETTINGS)]
    return f"take {_as_options(configured, '')} out of siftkit.toml" if configured else ""


def _as_options(names: list[str], dashes: str = "--") -> str:
    return words.some([dashes + name.replace("_", "-") for name in names], _MOST_NAMED)


def refuse_unless_own(why_not: str) -> None:
    if why_not:
        raise SettingError(
            f"--write acts only on your agent's own sessions and real settings; {why_not}"
        )


def with_history_of_changes(history: History, environ: Environ) -> MoreFields:
    """Give what adds `since_change` and `can_write` to answers about the user's own sessions."""
    try:
        writes = read_record()
    except InputError as error:
        history.warn(str(error))
        writes = []
    return partial(_fields, writes, environ)


def _fields(
    writes: list[RecordedWrite],
    environ: Environ,
    measured: MeasuredHistory[Any],
    plan: Plan,
    answer: Row,
) -> Row:
    assert plan.setup
    own = [each for each in writes if applies_here(each, plan.agent, plan.setup, environ)]
    # A later start would leave out sessions that the result speaks of.
    has_result = own and (measured.history.scope.since or 0) <= own[0].time.timestamp()
    return {
        "since_change": since_change(measured, plan, own, environ) if has_result else None,
        "can_write": bool(answer["settings"]) and not _obstacle(answer, plan.setup, None),
    }


def _obstacle(answer: Row, setup: Setup, named_file: str | None) -> str:
    """Say what keeps an agent's advised edit from being written, if anything does."""
    file = answer["settings_file"]
    removals = [line for step in answer["steps"] if step["fault"] for line in step["shell"]]
    if answer["overridden_by"]:
        return f"{answer['overridden_by']} would override the change in {file}"
    if answer["outdated_pi"]:
        return f"Pi {answer['outdated_pi']} is too old for this setting; update it first"
    if removals:
        return f"the change is safe only after this: {'; '.join(removals)}"
    if named_file and os.path.realpath(os.path.expanduser(named_file)) != os.path.realpath(file):
        return f"the change belongs in {file}, not in {named_file}"
    if file != setup.file and not named_file:
        return f"the project's file decides; to change it, add --settings-file {file}"
    return ""


def write(report: Report, setups: Mapping[str, Setup], named_file: str | None) -> Report:
    """Make the advised edits, and add to the report what was `written`."""
    advised: dict[str, SettingsEdit] = advised_edits(report)
    answers = [each for each in report.extra["agents"] if each["agent"] in advised]
    for answer in answers:
        if obstacle := _obstacle(answer, setups[answer["agent"]], named_file):
            raise SettingError(f"nothing was written, as {obstacle}")
    made = to_builtins(edits.write_all(advised.values()))
    if not made:
        note = Note("No setting needs to change, so nothing was written.", rank=Rank.MISSING)
        return replace(report, notes=[note, *report.notes], extra=report.extra | {"written": []})
    lines = _written_lines(made, report.extra["agents"])
    return replace(report, extra=report.extra | {"written": made, "lines": lines})


def _written_lines(written: list[Row], answers: list[Row]) -> list[str]:
    """Say what was changed, and what the user may do next."""
    lines = []
    for made in written:
        lines.append(f"Changed {made['file']}:")
        lines += [
            f"  {_key(each['key'])} was {_value(each.get('old', UNSET))}, and is now"
            f" {_value(each['new'])}."
            for each in made["keys"]
        ]
    lines += [
        f"{each['agent_title']} now compacts at {each['compact_at']:,} tokens in new sessions."
        for each in answers
        if each["settings"] and each["compact_at"]
    ]
    if any(each["uncovered"] or any(step["shell"] for step in each["steps"]) for each in answers):
        lines.append("Some of the advice is for you to carry out; `siftkit tune` lists it.")
    lines.append("In a week, `siftkit tune` will say what this saved.")
    return [*lines, "`siftkit tune --undo` takes it back."]


def undo(setups: Mapping[str, Setup], environ: Environ, agent: str | None) -> Report:
    """Restore the keys that `write` changed, for one agent or for all."""
    chosen = [AGENTS[agent]] if agent in AGENTS else list(AGENTS.values())
    for made in read_record():  # a refusal must come before the first change
        if any(each.owns(made.file, environ) for each in chosen):
            SettingsFile(made.file).check_writable()
    undone = edits.undo(
        lambda made: any(applies_here(made, each, setups[each.name], environ) for each in chosen)
    )
    rows = [
        _undo_row(each.file, key, is_restored)
        for each in undone
        for keys, is_restored in ((each.restored, True), (each.left_alone, False))
        for key in keys
    ]
    by_file = defaultdict[str, list[str]](list)
    for each in undone:
        said = by_file[each.file]
        said += [f"  {_key(key.key)} is {_value(key.old)} again." for key in each.restored]
        said += [
            f"  {_key(key.key)} was left alone, as you have changed it since."
            for key in each.left_alone
        ]
    lines = []
    for file, said in by_file.items():
        lines += [f"In {file}:", *dict.fromkeys(said or ["  The old settings were back already."])]
    lines = lines or ["There is no change to take back here."]
    for file in dict.fromkeys(each.file for each in read_record()):
        lines.append(f"The change in {file} stays, as it is for another agent or project.")
    return Report(rows, [], verdict=" ".join(map(str.strip, lines)), extra={"lines": lines})


def _undo_row(file: str, changed: ChangedKey, is_restored: bool) -> Values:
    old = None if changed.old is UNSET else changed.old
    return {"file": file, "key": _key(changed.key), "old": old, "restored": is_restored}


def _key(key: Sequence[str]) -> str:
    return ".".join(key)


def _value(value: object) -> str:
    return "not set" if value is UNSET else json.dumps(value, default=str)
