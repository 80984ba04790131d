"""These properties hold over seeded histories and setups."""

import random
import re
import shlex

import pytest

from tests.cli import document, run
from tests.tune.histories import MODELS, configure, follow, history, names, tiny_sessions

SEEDS = range(12)
PACKAGES = ["npm:pi-better-compact", "npm:@agent-context/pi-sift", "npm:@someone/pi-vcc"]


def generated(seed):
    """Write a history and a setup of Pi."""
    chance = random.Random(seed)
    models = chance.sample([*MODELS, "retired"], chance.randint(1, 3))
    own = {
        f"anthropic/{chance.choice(MODELS)}": {"reserveTokens": chance.choice([50_000, 700_000])}
    }
    compaction = chance.choice(
        [{}, {}, {"enabled": False}, {"reserveTokens": 400_000}, {"modelOverrides": own}]
    )
    packages = [each for each in PACKAGES if chance.random() < 0.3]
    default = {"defaultProvider": "anthropic", "defaultModel": chance.choice(MODELS)}
    configure({"compaction": compaction, "packages": packages} | chance.choice([{}, default]))
    return history(seed, chance.randint(1, 5), models, chance.choice([(40, 220), (150, 260)]))


@pytest.mark.parametrize("seed", SEEDS)
def test_no_saving_exceeds_the_bill_and_the_replay_gives_the_cost(seed):
    path = generated(seed)
    report = document("tune", path)
    whole = report["bill"] + report["estimated_summary_cost"]
    assert report["baseline_cost"] <= min(whole, report["current_cost"]) + 1e-9
    for row in (report, *report["rows"]):
        assert row["saved_cost_cautious"] <= row["saved_cost_after_retrievals"] < report["bill"]
    assert [row["saved_cost_after_retrievals"] for row in report["rows"] if row["current"]] == [0]
    assert all(step["fault"] or step["saved_cost_cautious"] >= 1 for step in report["steps"])
    assert len(set(names(report))) == len(names(report))
    total = document(*shlex.split(report["replay_command"])[1:])["total"]
    assert (total["cost"], total["dropped_prompts"]) == (pytest.approx(report["cost"]), 0)
    prose = [
        line for line in run("tune", path).out.splitlines() if not re.match(r' {4,}[{"]', line)
    ]
    assert len(prose) <= 24


@pytest.mark.parametrize("seed", SEEDS)
def test_followed_advice_is_followed_by_no_more(seed, monkeypatch):
    path = generated(seed)
    report = document("tune", path)
    follow(report, monkeypatch)
    again = document("tune", path)
    assert (again["steps"], again["settings"], again["variables"]) == ([], {}, {})
    assert again["current_cost"] == pytest.approx(report["cost"])


@pytest.mark.parametrize("seed", SEEDS)
def test_tiny_sessions_change_no_advice(seed):
    path = generated(seed)
    tiny_sessions(1, start=1_790_000_050)  # so that their model is in use both times
    before = document("tune", path)
    tiny_sessions(24, start=1_700_000_000)
    tiny_sessions(12, start=1_800_000_000)
    after = document("tune", path)
    assert (names(after), after["settings"]) == (names(before), before["settings"])
