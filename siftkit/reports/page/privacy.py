"""These functions keep private names off a page that will be shared.

Pi names folders after the working directory, and people name files and sessions after their work.
"""

import json
import re
import shlex
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import Any

from msgspec.structs import replace

from siftkit.agents.known import AGENTS
from siftkit.history.history import SessionResult
from siftkit.reports.naming import session_fields
from siftkit.reports.report import Report, Row
from siftkit.reports.savings.job import SessionSavings
from siftkit.scenario.choices import all_settings
from siftkit.session.names import model_name, name_of
from siftkit.settings.model import Values
from siftkit.settings.table import as_typed

_USUAL_FOLDERS = "|".join(  # they are the same for everyone, so they may be shown
    re.escape(Path(each.setup(None).file).parent.as_posix()) for each in AGENTS.values()
)
# The folders of an absolute path inside a name that the user chose, such as a scenario's.
_FOLDERS = re.compile(
    rf"(?<![\w.<~])(?!(?:{_USUAL_FOLDERS})/\w+\.(?:json|toml))"
    r"(?:~|[A-Za-z]:)?[/\\](?:[^/\\<>]+[/\\]+)+"
)
_GENERATED_ID = r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"  # any other may be a title
_PLAIN_VALUE = r"(?!.*\d{9})[\w.,=+-]{1,200}"


def without_folders(text: str) -> str:
    """Replace the folders of each absolute path in the text by an ellipsis."""
    return _FOLDERS.sub("…/", text)


def session_name(session: SessionResult[Any]) -> str:
    """Name a session by its date and the end of its id, which `--session` takes."""
    fields = session_fields(session)
    is_generated = re.fullmatch(_GENERATED_ID, fields["id"] or "")
    return f"{fields['date'] or 'undated'} {fields['short_id'] if is_generated else 'session'}"


def numbered(names: Iterable[str]) -> list[str]:
    """Make the names distinct by adding a number to each repeat."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct


def without_commands(savings: SessionSavings) -> SessionSavings:
    """Number other people's tools, whose commands and paths may hold anything."""
    private = [label for label in savings.sources if "/" in label or name_of(label) != label]
    others = {label: f"other tool {number}" for number, label in enumerate(private, 1)}
    titles = {others.get(k, k): others.get(k, title) for k, title in savings.sources.items()}
    rows = {others.get(name, name): row for name, row in savings.rows.items()}
    return replace(savings, rows=rows, sources=titles)


def with_files_described(advice: Report) -> Report:
    """Say which files the advice means, without a path that names a user or a project."""
    answers = list(map(_without_paths, advice.extra["agents"]))
    return replace(advice, extra=advice.extra | {"agents": answers})


def _without_paths(answer: Row) -> Row:
    def described(name: str) -> str:
        file, usual = Path(name), Path(AGENTS[answer["agent"]].setup(None).file).parent
        if not file.suffix:  # it is a variable
            return name
        if file.parent == usual.expanduser():  # which is the same for everyone
            return f"{usual.as_posix()}/{file.name}"
        if file.parent.name in (part for part in usual.parts if part.startswith(".")):
            return f"the project's {file.parent.name}/{file.name}"
        return f"{answer['agent_title']}'s {file.name}"

    files = {key: answer[key] for key in ("settings_file", "models_file", "overridden_by")}
    projects = {described(each["file"]) for each in answer["overriding_projects"]}
    return answer | {
        **{key: described(file) for key, file in files.items() if file},
        "overriding_projects": [{"file": each} for each in sorted(projects)],
    }


def short_names(advice: Report) -> dict[str, str]:
    """Map each private name that the advice holds to what the page shows instead."""
    return _short_sources(advice) | _short_ids(advice)


def _short_sources(advice: Report) -> dict[str, str]:
    """Keep only the last part of the path or address of an extension that is to be removed."""
    lines = (line for step in advice.extra["steps"] for line in step["shell"])
    sources = (shlex.split(line)[-1] for line in lines if line.startswith("pi "))
    return {
        shlex.quote(source): f"…/{PureWindowsPath(source).name}"  # it splits at both slashes
        for source in sources
        if not source.startswith("npm:")
    }


def _short_ids(advice: Report) -> dict[str, str]:
    """Shorten each exact id in the advice that holds a folder or an account, longest first."""
    overrides = advice.extra["settings"].get("compaction", {}).get("modelOverrides", {})
    models = (*overrides, *advice.extra["uncovered_models"])
    parts = sorted({part for each in models for part in each.split("/", 1)}, key=len, reverse=True)
    return {
        written: model_name(part)
        for part in parts
        if part and model_name(part) != part
        for written in (json.dumps(part)[1:-1], part)
    }


def options_given(values: Values) -> str:
    """Write the settings as options, without any value that could name a file or a model."""
    typed = []
    for setting in all_settings():
        value = values.get(setting.name)
        if isinstance(value, bool):
            typed.append(setting.option if value else f"--no-{setting.option[2:]}")
        elif value is not None:
            for text in as_typed(value):
                typed += [setting.option, text if re.fullmatch(_PLAIN_VALUE, text) else "…"]
    return " ".join(typed)
