"""Real tools on the shared sessions, against the counts in spec/extensions.md."""

import json
import re
import shlex
import sys

import pytest

from tests.cli import spawn
from tests.external.hosted import (
    EXAMPLES,
    THIRD_PARTY,
    TOOLS,
    extension,
    needs_pi,
    needs_third_party,
)
from tests.shared import SHARED, needs_shared

pytestmark = [needs_shared, pytest.mark.one_python]

REAL = SHARED / "sessions/real"


def expected(column, session="Total"):
    lines = (SHARED / "spec/extensions.md").read_text().splitlines()
    heading, row = (
        next(line for line in lines if line.startswith(f"| {start} |")).split("|")
        for start in ("Session", session)
    )
    cell = row[next(at for at, title in enumerate(heading) if column in title)]
    return tuple(map(int, re.findall(r"-?\d+", cell.replace(",", ""))))


def league(*arguments):
    done = spawn("try", *arguments, "--format", "json", timeout=900)
    assert done.status == 0, done.err
    assert "left out" not in done.err
    return [row for row in json.loads(done.data)["rows"] if row["name"] != "sift"]


def counts(row):
    return row["changed"], row["removed_chars"]


@needs_pi
def test_one_truncation_three_ways():
    command = shlex.join([sys.executable, "-IS", str(TOOLS / "truncate.py")])
    found = league(
        *(REAL, "--python", TOOLS / "truncate.py", "--command", command),
        *("--extension", TOOLS / "truncate.ts"),
    )
    assert [counts(row) for row in found] == [expected("Truncation")] * 3
    ((before, after),) = {(row["saved_cost"], row["saved_cost_after_retrievals"]) for row in found}
    assert 0 < after < before / 2


@needs_third_party
@pytest.mark.parametrize("name", ["TOON", "headroom"])
def test_python_libraries(name, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("HEADROOM_OFFLINE", "1")
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(SHARED / "tiktoken-cache"))
    # On the tool's path alone, so that siftkit keeps its own libraries.
    start = f"import sys; sys.path.insert(0, {str(THIRD_PARTY / '.installed/python')!r})\n"
    tool = tmp_path / "tool.py"
    tool.write_text(start + (TOOLS / f"with_{name.lower()}.py").read_text())
    (row,) = league(REAL, "--python", tool)
    assert (row["verdict"], counts(row)) == ("priced", expected(name))


@needs_pi
@needs_third_party
def test_tokenjuice():
    (row,) = league(REAL, "--extension", THIRD_PARTY / ".installed/extensions/tokenjuice.js")
    assert (row["verdict"], row["cache_breaks"]) == ("priced", 0)
    assert counts(row) == expected("tokenjuice")


@needs_pi
@needs_third_party
def test_context_mode():
    path = THIRD_PARTY / "node_modules/context-mode/build/adapters/pi/extension.js"
    (row,) = league(REAL / "opus-images.jsonl", "--extension", path)
    assert (row["name"], row["verdict"], row["saved_cost"]) == ("context-mode", "cannot", None)
    for reason in ("blocks 1 call", "starts a program", "inserts 16 messages"):
        assert any(reason in each for each in row["reasons"])


@needs_pi
@pytest.mark.parametrize("session", ["opus-two-compactions", "sonnet-one-run-1"])
def test_trigger_compact(session):
    (row,) = league(REAL / f"{session}.jsonl", "--extension", EXAMPLES / "trigger-compact.ts")
    assert row["compactions"] == pytest.approx(*expected("trigger-compact", session), abs=1)
    assert "a person would have had to resume" in row["reasons"][0]


@needs_pi
def test_pi_examples():
    names = ("prompt-customizer.ts", "pirate.ts", "tool-override.ts")
    options = [part for name in names for part in ("--extension", EXAMPLES / name)]
    path = REAL / "sonnet-one-run-7.jsonl"
    verdicts = {row["name"]: row["verdict"] for row in league(path, *options)}
    assert verdicts == dict(zip(names, ("cannot", "unchanged", "cannot"), strict=True))
    (row,) = league(path, "--extension", EXAMPLES / "pirate.ts", "--setup", "/pirate")
    assert row["saved_cost"] < 0


@needs_pi
def test_the_host_reproduces_what_pi_recorded():
    """The real sessions are proved by the tests above, none of which may leave one out."""
    (row,) = league(SHARED / "sessions/recorded", "--extension", extension(""))
    assert row["verdict"] == "unchanged"
