"""Holding a redacted session's reports against the original's."""

import json
import os
from contextlib import chdir
from pathlib import Path

import pytest

from siftkit.cli.main import siftkit
from tests.cli import pipe, run

SMALL = ("--window", 40_000, "--keep-recent-tokens", 3000, "--reserve-tokens", 15_000)
MASK = ("--mask-keep", 3, "--mask-trigger", 5000, "--mask-min-free", 2000)
BUDGETS = (
    *("--max-cost", 0.01, "--max-context-percent", 2, "--max-compactions", 0, "--no-damaged-lines"),
    *("--max-tool-result-tokens", 500, "--max-risky-edits", 0, "--min-savings-percent", 90),
    *("--min-cache-hit-percent", 99, "--max-cache-miss-cost", 0, "--max-section-tokens", "docs=0"),
)
# What a session is known by, which is what goes.
_HEADINGS = {"id", "short_id", "project", "session_name", "session", "title"}


def views(command):
    """The command alone, and with each of its views."""
    options = siftkit.get_command(None, command).params
    flags = [each.opts[0] for each in options if each.name.startswith("view_")]
    return [(command,), *((command, flag) for flag in flags if flag != "--by-project")]


def every_report():
    return [
        *views("stats"),
        *views("savings"),
        (
            "savings",
            "--sift-exclude",
            "read",
            "--sift-min-length",
            2000,
            "--sections",
            "tools,read",
        ),
        ("savings", "--mask", *MASK, "--policy", "pi", *SMALL, "--cache-retention", "long"),
        ("replay", *SMALL),
        ("compare", *SMALL),
        ("tune",),
        ("sections",),
        ("check", *BUDGETS, "--window", "200k"),
    ]


def redact_into(folder, *paths):
    """Each under the name that it has, so that reports name it alike."""
    for path in paths:
        target = Path(folder, path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(pipe(path, ["redact"]))


def figures(*arguments, stdin=None):
    result = run(*arguments, "--format", "json", stdin=stdin)
    assert result.status < 2, result.err
    return result.status, _without_headings(json.loads(result.data))


def _without_headings(value):
    if isinstance(value, dict):
        headings = _HEADINGS | ({"name"} if "id" in value else set())
        return {key: _without_headings(value[key]) for key in value.keys() - headings}
    if isinstance(value, list):
        return list(map(_without_headings, value))
    return pytest.approx(value, rel=1e-9) if isinstance(value, float) else value


def assert_same_figures(path, reports):
    """`path` is relative, and may be a folder."""
    files = [each for each in Path(path).rglob("*") if each.is_file()] or [path]
    redact_into("redacted", *files)
    for report in reports:
        expected = figures(*report, path)
        with chdir("redacted"):
            assert figures(*report, path) == expected, report


def copied(path):
    name = os.path.basename(path)
    Path(name).write_bytes(Path(path).read_bytes())
    return name
