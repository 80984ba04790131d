"""Claude Code's real files: their bills, their twins, and the program itself."""

import json
import os
import runpy
import shutil
from pathlib import Path

import pytest

from tests.cli import document, run
from tests.shared import ROOT, SHARED, needs_shared

pytestmark = needs_shared

AGENTS = SHARED / "sessions/agents"
FOLDER = AGENTS / "claude-code"
PROGRAM = ROOT / "tests/agents/real/node_modules/.bin/claude"
_NAMES = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cacheRead": "cache_read_tokens",
    "cacheWrite": "cache_write_tokens",
    "cost": "cost",
}


def expected(folder):
    return [json.loads(line) for line in (folder / "expected.jsonl").read_text().splitlines()]


def assert_billed(total, row):
    for theirs, ours in _NAMES.items():
        assert total[ours] == pytest.approx(row[theirs], abs=1e-6), (ours, row)


def test_public_bills():
    rows = [each for each in expected(AGENTS) if each["file"].startswith("claude-code/")]
    assert rows
    for row in rows:
        assert_billed(document("stats", AGENTS / row["file"])["total"], row)


def test_recordings_cost_what_the_server_billed():
    for row in expected(FOLDER / "small"):
        folder = FOLDER / "small" / row["folder"]
        assert_billed(document("stats", folder, "--strict")["total"], row)
    for name in ("default", "150000"):
        (row,) = (each for each in expected(FOLDER / "twins") if each["run"] == name)
        assert_billed(document("stats", FOLDER / "twins" / name)["total"], row["total"])


@pytest.mark.parametrize("order", [1, -1])
def test_recordings_cost_the_same_on_standard_input(order):
    for row in expected(FOLDER / "small"):
        files = sorted((FOLDER / "small" / row["folder"]).rglob("*.jsonl*"))[::order]
        data = b"".join(each.read_bytes() for each in files)
        assert_billed(document("stats", stdin=data)["total"], row)


@pytest.mark.parametrize("command", ["redact", "sift"])
def test_recordings_cost_the_same_after_the_pipe(command):
    for row in expected(FOLDER / "small"):
        written = run(command, FOLDER / "small" / row["folder"])
        assert written.status == 0, written.err
        assert_billed(document("stats", stdin=written.data)["total"], row)


def test_twins_are_predicted_from_the_default_run():
    for row in expected(FOLDER / "twins")[1:]:
        sizes = "--compact-at", row["compact_at"], "--summary-tokens", 3048
        total = document("replay", FOLDER / "twins/default", *sizes)["total"]
        assert total["cost_before_retrievals"] == pytest.approx(row["total"]["cost"], rel=0.02)
        assert total["compactions"] == len(row["compactions"])


def test_public_sessions_replay_at_the_thresholds_that_ran():
    by_version = {155_000: ("15b634ab", "deeac353"), 167_000: ("03a1382e", "1284c080")}
    for size, names in by_version.items():
        files = [file for name in names for file in FOLDER.glob(f"public/{name}*")]
        total = document("replay", *files, "--compact-at", size)["total"]
        real = total["bill"] + total["estimated_summary_cost"]
        assert total["cost_before_retrievals"] == pytest.approx(real, rel=0.05)
        assert total["compactions"] == total["recorded_compactions"]


@pytest.mark.one_python
@pytest.mark.skipif(
    not os.environ.get("CI")
    and not (PROGRAM.exists() and shutil.which("unshare") and not os.geteuid()),
    reason="needs Linux, root, and `npm install` in tests/agents/real",
)
def test_the_real_program_compacts_near_the_advised_size():
    (home := Path.home() / ".claude").mkdir()
    (home / "projects").symlink_to(FOLDER / "public")
    size = document("tune", "--agent", "claude-code", "--write")["compact_at"]
    settings = json.loads((home / "settings.json").read_text())
    one_long_run = runpy.run_path(str(SHARED / "tools/real_claude_code.py"))["one_long_run"]
    compacted_at, finished = one_long_run(PROGRAM, settings, "claude-opus-5-5", size // 3500)
    assert finished
    assert compacted_at
    assert all(0.9 * size < each <= size for each in compacted_at)
