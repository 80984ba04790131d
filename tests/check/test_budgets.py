"""Each budget passes at its limit, fails past it, and refuses what it cannot judge."""

import json
import os
from pathlib import Path

import pytest

from tests.build import RATES, Builder, usage
from tests.check.sessions import billed, failures, refusal, with_a_miss
from tests.cli import document, run, spawn
from tests.input.examples import saved, short, varied

FILE = "session.jsonl"
FREE = dict.fromkeys(RATES, 0.0)


def of_every_kind():
    return varied().write()


@pytest.mark.parametrize(
    ("make", "budget", "value", "limit", "line"),
    [
        (with_a_miss, "--max-cost", 0.51, 0.2, 5),
        (with_a_miss, "--max-total-cost", 0.51, 0.5, 7),
        (with_a_miss, "--max-context-percent", 15, 14.9, 7),
        (with_a_miss, "--min-cache-hit-percent", 16.666667, 17, 7),
        (with_a_miss, "--max-cache-miss-cost", 0.18, 0.1, 7),
        (of_every_kind, "--max-compactions", 1, 0, 26),
        (of_every_kind, "--max-risky-edits", 1, 0, 7),
    ],
)
def test_at_and_past_the_limit(make, budget, value, limit, line):
    Path("siftkit.toml").write_text("window = 200000\n")
    assert failures(make(), budget, value) == []
    assert failures(FILE, budget, limit) == [(FILE, line, value, limit)]
    Path("siftkit.toml").write_text(f"window = 200000\n[check]\n{budget[2:]} = {limit}\n")
    assert failures(FILE) == [(FILE, line, value, limit)]
    assert failures(FILE, budget, value) == []


def test_the_total_fails_where_it_passes_the_limit():
    paths = [with_a_miss(name) for name in ("a", "b", "c")]
    assert failures(*paths, "--max-cost", 0.6, "--max-total-cost", 1) == [("b", 7, 1.53, 1)]


def test_a_fork_is_not_charged_for_what_it_copied():
    session = short()
    cost = document("stats", session.write("a"))["total"]["cost"]
    session.header |= {"id": "fork", "timestamp": "2027-01-01T00:00:00Z"}
    assert failures("a", session.write("b"), "--max-total-cost", round(cost, 6)) == []


def test_each_large_tool_result_is_named():
    assert failures(of_every_kind(), "--max-tool-result-tokens", 2000) == []
    assert failures(FILE, "--max-tool-result-tokens", 1500) == [
        (FILE, line, 2000, 1500) for line in (31, 33, 35)
    ]


def test_the_docs_section_must_stay_out():
    ((_, line, size, limit),) = failures(of_every_kind(), "--max-section-tokens", "docs=0")
    assert (line, limit) == (3, 0)
    assert failures(FILE, "--max-section-tokens", f"docs={size}") == []
    assert len(failures(FILE, "--max-section-tokens", "preamble=1,bash=1,skills=0")) == 2
    session = Builder()
    session.system({"preamble": "Hello.", "docs": "<docs>\n<!-- pi-slim:omit -->\n</docs>"})
    session.turn()
    assert failures(session.write(), "--max-section-tokens", "docs=0") == []


def test_a_section_that_no_session_has():
    assert refusal(of_every_kind(), "--max-section-tokens", "doc=0") == (
        "--max-section-tokens: no session has a section or tool named 'doc'; did you mean 'docs'?"
    )
    assert refusal(FILE, "--max-section-tokens", "bsah=0").endswith("did you mean 'bash'?")
    result = run("check", FILE, "--max-section-tokens", "xyzzy=0")
    assert (result.status, result.err) == (
        0,
        "note: No session has a section or tool named 'xyzzy'.\n",
    )


def test_least_savings_agrees_with_compare():
    rows = document("compare", of_every_kind())["rows"]
    costs = {row["scenario"]: row["cost"] for row in rows}
    saving = round(100 * (1 - costs["slim"] / costs["recorded"]), 6)
    Path("siftkit.toml").write_text("[scenarios.lean]\nslim = true\n")
    for scenario in ("slim", "lean"):
        budget = (FILE, "--scenario", scenario, "--min-savings-percent")
        assert failures(*budget, saving) == []
        assert failures(*budget, 50) == [(FILE, 1, saving, 50)]


def test_a_saving_that_overflows_does_not_count():
    budget = ("--scenario", "none", "--min-savings-percent", -500, "--window", 10_000)
    result = run("check", of_every_kind(), *budget, "--format", "csv")
    assert result.status == 1
    assert "requests that overflow in the scenario" in result.out


def test_overflow():
    assert failures(with_a_miss(), "--no-overflow", "--window", 30_000) == []
    assert failures(FILE, "--no-overflow", "--window", 19_999) == [(FILE, 5, 2, 0)]
    session = short()
    session.reply(stop="error", errorMessage="prompt is too long: 201000 tokens")
    assert failures(session.write(), "--no-overflow") == [(FILE, 10, 1, 0)]


def test_back_to_back_compactions():
    session = short()
    session.compaction(session.turn())
    session.compaction(session.turn())
    assert failures(session.write(), "--no-back-to-back-compactions") == []
    line = session.line_of(session.compaction(session.turn(results=0)))
    assert failures(session.write(), "--no-back-to-back-compactions") == [(FILE, line, 1, 0)]


def test_damaged_lines():
    session = short()
    session.reply(calls=[("bash", {})])  # still running, which is no damage
    assert failures(session.write(), "--no-damaged-lines") == []
    assert failures(saved(session.data() + b"junk\n[]\n"), "--no-damaged-lines") == [
        (FILE, 11, 2, 0),
        (FILE, 12, 2, 0),
    ]


def test_usage_recorded_as_free_is_judged_at_list_price():
    session = billed((0, 9000), rates=FREE, model="claude-haiku-4-5", provider="anthropic")
    assert failures(session, "--max-cost", 0) == [(FILE, 3, 0.01125, 0)]


def test_a_section_cannot_be_judged_without_a_stored_prompt():
    assert "does not store its system prompt" in refusal(
        with_a_miss(), "--max-section-tokens", "docs=0"
    )


def test_a_gate_never_passes_by_checking_nothing():
    os.mkdir("empty")
    assert refusal(with_a_miss()).startswith("no budget is set")
    assert refusal(FILE, "--tolerance", 1, "--scenario", "dp").startswith("no budget is set")
    assert refusal("empty", "--max-cost", 1).startswith("no session found in empty")
    assert refusal("--max-cost", 1) == "no sessions to check; name their files or folders"
    assert refusal(FILE, "--max-cost", 1, "--model", "other").startswith("no session found")
    assert refusal(billed(), "--max-cost", 1).startswith("no session has a request")
    session = Builder()
    session.user()
    session.reply(stop="error", errorMessage="No API key", usage=usage())
    assert refusal(session.write(), "--max-cost", 1).startswith("no session has a request")


def test_misspellings():
    assert "--max-cost" in refusal(with_a_miss(), "--max-costs", 1)
    assert refusal(FILE, "--min-savings-percent", 1, "--scenario", "al").startswith("--scenario")
    Path("siftkit.toml").write_text("[check]\nmax-cost = 1\nmax-compaction = 1\n")
    assert refusal(FILE).endswith(
        "[check] unknown setting 'max-compaction'; did you mean 'max-compactions'?"
    )


def test_the_verdict_ignores_the_machine(monkeypatch):
    budgets = (of_every_kind(), "--max-risky-edits", 0, "--max-context-percent", 1)
    before = failures(*budgets)
    assert before
    agent = Path(os.environ["PI_CODING_AGENT_DIR"])
    agent.mkdir()
    model = {"id": "test-model", "contextWindow": 20_000}
    (agent / "models.json").write_text(json.dumps({"providers": {"test": {"models": [model]}}}))
    variables = {"SIFT_MIN_LENGTH": "999999", "DP_FORCE_THRESHOLD": "0", "DP_R": "nonsense"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert failures(*budgets, "--no-cache") == failures(*budgets) == before
    assert failures(*budgets, "--agent-dir", agent) != before  # unless it is named


def test_days_are_in_utc_wherever_it_runs():
    session = Builder(start=1_790_031_600)  # 2026-09-21, 23:00 UTC
    session.turn()
    for zone in ("Asia/Tokyo", "America/Los_Angeles"):
        arguments = ("check", session.write(), "--max-cost", 0, "--until", "2026-09-21")
        assert spawn(*arguments, env=os.environ | {"TZ": zone}).status == 1
