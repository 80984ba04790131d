"""The shared cases that concern bills and replays. The right figures are read from their README."""

import os
import re
from pathlib import Path

import pytest

from tests.cli import document, rows, run
from tests.shared import SHARED, needs_shared

pytestmark = needs_shared
CASES = SHARED / "cases"


def right(case):
    """The numbers in the last cell of the case's row."""
    row = re.search(rf"(?m)^\| `{case}` .*\|(.*)\|$", (CASES / "README.md").read_text())
    return [float(each.replace(",", "")) for each in re.findall(r"\d[\d,]*(?:\.\d+)?", row[1])]


def total(case, *options):
    return document("stats", CASES / case, *options)["total"]


@pytest.mark.parametrize(
    "case",
    ["subagent-twice", "subagent-without-file", "reply-copied", "side-calls", "one-hour-at-list"],
)
def test_the_cost(case):
    assert total(case)["cost"] == pytest.approx(right(case)[0], abs=1e-6)


def test_a_parent_alone_has_all_its_childs_spend():
    (parent,) = (CASES / "subagent-twice").glob("*.jsonl")
    assert total(parent)["cost"] == pytest.approx(right("subagent-twice")[0], abs=1e-6)


def test_a_child_without_a_file_is_not_in_pis_sum():
    (cost, subagents), found = right("subagent-without-file"), total("subagent-without-file")
    assert found["subagent_cost"] == pytest.approx(subagents, abs=1e-6)
    assert found["recorded_cost"] == pytest.approx(cost - subagents, abs=2e-6)


def test_a_fork_made_elsewhere():
    found = total("fork-elsewhere", "--project", "/home/dev/feature")
    assert found["cost"] == pytest.approx(right("fork-elsewhere")[0], abs=1e-6)


@pytest.mark.parametrize("command", ["stats", "savings", "replay"])
def test_replies_without_usage(command):
    verdict = document(command, CASES / "no-usage")["verdict"]
    assert "unknown" in verdict
    assert "$0.00" not in verdict


def test_a_cleared_context():
    report = document("replay", CASES / "cleared-context")
    (made,) = [row for row in report["rows"] if row["decision"] == "compact"]
    assert made["summarised_tokens"] == right("cleared-context")[0]
    assert "uncertain" not in report["verdict"] + "".join(report["notes"])


def test_a_retained_tail():
    _, compaction = rows("stats", "--accuracy", CASES / "retained-tail")
    assert abs(compaction["prompt_error"]) < right("retained-tail")[0] / 100


def test_a_window_that_was_smaller():
    found, given = (
        document("replay", CASES / "window-was-smaller", *options)
        for options in ([], ["--window", int(right("window-was-smaller")[0])])
    )
    assert (found["rows"], found["total"]) == (given["rows"], given["total"])


def test_a_lucky_retrieval():
    found = document("savings", CASES / "lucky-retrieval")["total"]
    assert found["saved_cost_after_retrievals"] <= found["saved_cost"]


def test_a_command_as_a_tools_name_is_stored_nowhere():
    case = CASES / "command-as-tool-name"
    for command in (["report", "-o", "page.html"], ["check", "--write-baseline", "baseline.json"]):
        assert run(*command, case).status == 0
    written = [*Path().iterdir(), *Path(os.environ["SIFTKIT_CACHE_DIR"]).iterdir()]
    assert len(written) > 2
    assert not [path for path in written if b"madeup123" in path.read_bytes()]


@pytest.mark.parametrize("case", ["subagent-unlinked", "child-attributed", "pruner-spend"])
@pytest.mark.parametrize("command, field", [("stats", "cost"), ("savings", "bill")])
def test_the_spend_of_extensions(case, command, field):
    found = document(command, CASES / case)["total"][field]
    assert found == pytest.approx(right(case)[0], abs=1e-6)


def test_a_price_under_model_overrides():
    found = total("override-price/sessions", "--agent-dir", CASES / "override-price/agent")
    assert found["cost"] == pytest.approx(right("override-price")[0], abs=1e-6)


def test_a_model_named_only_in_a_snapshot():
    (row,) = rows("stats", "--by-model", CASES / "model-in-snapshot")
    assert row["model"] == "anthropic/claude-sonnet-4-6"


def test_usage_summed_over_a_turn():
    last = rows("stats", "--by-turn", CASES / "turn-total-usage")[-1]
    assert last["context_tokens"] == right("turn-total-usage")[0]


def test_cached_tokens_counted_twice():
    recorded, probable = right("cached-twice")
    assert total("cached-twice")["cache_misses"] == 0
    said = run("stats", CASES / "cached-twice").err
    assert f"warning: The recorded ${recorded} is probably ${probable}" in said
