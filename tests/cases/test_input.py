"""The shared cases that concern reading."""

import json
import os
import shutil
from pathlib import Path

import pytest

from siftkit.agents.pi.models import user_catalogue
from tests.cli import document, rows, run
from tests.shared import SHARED, needs_shared

pytestmark = needs_shared
CASES = SHARED / "cases"


def test_format_4_is_refused_by_name():
    result = run("stats", CASES / "format-4")
    assert (result.status, result.out) == (2, "")
    assert "format 4" in result.err


def test_zstd():
    assert document("stats", CASES / "zstd")["total"]["cost"] == pytest.approx(0.024911, abs=1e-6)


@pytest.mark.parametrize("name", ["trajectory", "trajectory/s.trajectory.jsonl"])
def test_a_trajectory_is_refused(name):
    result = run("stats", CASES / name)
    assert result.status == 2
    assert "Claude" not in result.err
    assert "OpenClaw trajectory" in result.err


def test_retained_tail():
    _, compaction = rows("stats", "--accuracy", CASES / "retained-tail")
    assert abs(compaction["prompt_error"]) < 0.02


def test_commented_models():
    agent = CASES / "commented-models/agent"
    catalogue, faults = user_catalogue(agent)
    assert (catalogue.find("corp", ("big-1",)).context_window, faults) == (110_000, [])
    replayed = document("replay", "--agent-dir", agent, agent.parent / "s.jsonl.gz")
    assert "110,000" in json.dumps(replayed)


def test_command_as_tool_name():
    shutil.copytree(CASES / "command-as-tool-name", "in")
    assert "madeup123" in Path("in/s.jsonl").read_text()
    assert run("report", "in", "-o", "page.html").status == 0
    assert run("check", "in", "--write-baseline", "baseline.json").status == 0
    records = list(Path(os.environ["SIFTKIT_CACHE_DIR"]).iterdir())
    assert records
    for file in [Path("page.html"), Path("baseline.json"), *records]:
        assert b"madeup123" not in file.read_bytes()
