"""The figures for sessions that Codex wrote equal what the provider billed."""

import json
from statistics import median

import pytest

from tests.agents.codex.rollouts import RECORDED, total
from tests.cli import rows
from tests.shared import needs_shared

pytestmark = needs_shared
BUCKETS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cacheRead": "cache_read_tokens",
    "cacheWrite": "cache_write_tokens",
}


def expected(path):
    found = [json.loads(line) for line in path.read_text().splitlines()]
    assert found
    return found


def assert_billed(path, bill):
    found = total("stats", path)
    assert {key: found[name] for key, name in BUCKETS.items()} == {k: bill[k] for k in BUCKETS}
    assert found["cost"] == pytest.approx(bill["cost"], abs=2e-6)


@pytest.mark.parametrize("choice", [["--last"], ["--session", "cf47cb26"]])
def test_one_chosen_session_keeps_its_subagents_spend(choice):
    folder = RECORDED / "small/subagent-compacted"
    assert total("stats", folder, *choice)["cost"] == total("stats", folder)["cost"]


def test_each_public_session_has_its_bill():
    bills = expected(RECORDED.parent / "expected.jsonl")
    own = [bill for bill in bills if bill["file"].startswith("codex/")]
    assert len(own) == len(list(RECORDED.glob("public/*")))
    for bill in own:
        assert_billed(RECORDED.parent / bill["file"], bill)
    assert total("stats", RECORDED / "public")["cost"] == pytest.approx(sum(b["cost"] for b in own))


def test_each_small_recording_has_its_bill():
    for bill in expected(RECORDED / "small/expected.jsonl"):
        assert_billed(RECORDED / "small" / bill["folder"], bill)


@pytest.mark.parametrize("run", ["default", "100000"])
def test_each_twin_has_its_bill(run):
    (twin,) = [each for each in expected(RECORDED / "twins/expected.jsonl") if each["run"] == run]
    assert_billed(RECORDED / "twins" / run, twin["total"])


@pytest.mark.parametrize("recording", ["default", "100000"])
def test_one_twin_predicts_the_others(recording):
    for twin in expected(RECORDED / "twins/expected.jsonl"):
        size = ["--compact-at", twin["compact_at"]] if twin["compact_at"] else []
        options = "--policy", "auto", "--summary-tokens", 2000, *size
        found = total("replay", RECORDED / "twins" / recording, *options)
        assert found["compactions"] == len(twin["compactions"])
        assert found["cost_before_retrievals"] == pytest.approx(twin["total"]["cost"], rel=0.02)


def test_the_public_sessions_replay_to_their_bill_at_the_default_limit_that_they_ran_under():
    found = total("replay", RECORDED / "public", "--policy", "auto")
    assert found["compactions"] == found["recorded_compactions"] == 5
    billed = found["bill"] + found["estimated_summary_cost"]
    assert found["cost_before_retrievals"] == pytest.approx(billed, rel=0.05)


def test_the_prompt_after_a_real_compaction_is_predicted():
    found = rows("stats", RECORDED / "public", "--accuracy")
    errors = [abs(row["prompt_error"]) for row in found if row.get("prompt_error") is not None]
    assert len(errors) == 5
    assert 0 < median(errors) < 0.12


@pytest.mark.parametrize("folder", ["subagent-all", "subagent-compacted"])
def test_a_subagent_goes_under_its_parent(folder):
    found = total("stats", RECORDED / "small" / folder)
    child = max((RECORDED / "small" / folder).iterdir())
    assert found["subagent_cost"] == pytest.approx(total("stats", child)["cost"])
    assert not found["replies_without_usage"]


def test_the_recorded_compactions_replay_to_the_bill():
    found = total("replay", RECORDED / "small", "--policy", "recorded")
    assert found["compactions"] == 5
    assert found["cost"] == pytest.approx(found["bill"], abs=1e-9)
