"""Pi answers through the interface that every agent has."""

import os
import subprocess
import sys
from pathlib import Path

from msgspec.structs import replace

from siftkit.agents.agent import ListedModel
from siftkit.agents.known import AGENTS
from tests.cli import document
from tests.tune.histories import MODELS, configure, history

PI = AGENTS["pi"]


def listed(name, window):
    return ListedModel(f"anthropic/{name}", f"anthropic/{name}", window)


def test_the_list_of_agents_loads_without_numpy():
    code = "import sys, siftkit.agents.known; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_policy_follows_the_settings():
    configure({"compaction": {"enabled": False, "reserveTokens": 50_000}})
    fresh, own = (PI.policy(PI.setup(each)) for each in (None, os.environ))
    assert (fresh["policy"], fresh["reserve_tokens"]) == ("pi", 16_384)
    assert (own["policy"], own["reserve_tokens"]) == ("none", 50_000)


def test_a_size_turns_compaction_on_and_raises_no_threshold():
    folder = configure({"compaction": {"enabled": False}})
    models = listed("large", 1_000_000), listed("small", 128_000)
    edit = PI.settings_for(150_000, replace(PI.setup(os.environ), models=models))
    assert Path(edit.file) == folder / "settings.json"
    overrides = {"anthropic/large": {"reserveTokens": 850_000}}
    assert edit.keys == {"compaction": {"enabled": True, "modelOverrides": overrides}}


def test_the_settings_for_the_advised_size_are_those_that_tune_gives():
    report = document("tune", history(count=4))
    setup = replace(PI.setup(os.environ), models=(listed(MODELS[0], 1_000_000),))
    assert PI.settings_for(report["compact_at"], setup).keys == report["settings"] != {}
