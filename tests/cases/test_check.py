"""The shared cases that concern `check`."""

import shutil
from pathlib import Path

import pytest

from tests.build import PRICE
from tests.check.sessions import failures, refusal
from tests.cli import run
from tests.shared import SHARED, needs_shared, shared_files

pytestmark = needs_shared
CASES = SHARED / "cases"


def test_bookkeeping_replies_are_no_model_calls():
    assert failures(CASES / "bookkeeping-reply", "--max-cost", 5) == []


def test_a_session_is_charged_for_its_subagents_with_or_without_their_files():
    folder = CASES / "subagent-twice"
    (parent,) = folder.glob("*.jsonl")
    for path in (folder, parent):
        assert [each[::2] for each in failures(path, "--max-cost", 0.03)] == [
            (str(parent), 0.034057)
        ]
        assert failures(path, "--max-total-cost", 0.034058) == []


def test_replies_without_usage_have_an_unknown_cost():
    assert "records no usage" in refusal(CASES / "no-usage", "--max-cost", 5)


def test_a_smaller_window_is_a_guess():
    case = CASES / "window-was-smaller", "--max-context-percent", 90
    assert "s.jsonl.gz: --max-context-percent cannot be judged" in refusal(*case)
    assert len(failures(*case, "--window", 200_000)) == 1


@pytest.mark.parametrize(("case", "status"), [("format-4", 2), ("trajectory", 0), ("zstd", 0)])
def test_beside_a_sound_session(case, status):
    shutil.copytree(CASES / case, "in/case")
    shutil.copy(CASES / "side-calls/s.jsonl", "in")
    assert run("check", "in", "--max-cost", 5).status == status


@pytest.mark.parametrize("folder", shared_files("sessions/edge/*/"))
def test_edge_folders_are_judged(folder):
    assert failures(folder, "--max-total-cost", 5, "--price", PRICE) == []
    assert len(failures(folder, "--max-total-cost", 0, "--price", PRICE)) == 1


def test_no_command_reaches_a_baseline():
    assert run("check", CASES / "command-as-tool-name", "--write-baseline", "b.json").status == 0
    assert "madeup123" not in Path("b.json").read_text()
