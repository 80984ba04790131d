"""The settings that `tune` prints do in real Pi what it says."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from siftkit.advice.pi.model_entries import UNIFORM_PROVIDERS
from tests.build import prose
from tests.cli import document
from tests.pi.scripted import run_pi, scripted_model
from tests.pi.test_pi_agrees import pytestmark as pytestmark
from tests.shared import SHARED, needs_shared
from tests.tune.histories import MODELS, configure, follow, history, overrides

RESULT_TOKENS = 10_000


def test_pi_compacts_at_the_advised_size_and_leaves_a_smaller_model_alone():
    agent = configure({})
    Path("large.txt").write_text("\n".join(prose(25, line) for line in range(RESULT_TOKENS // 26)))
    history(count=4, models=["large"])
    for file in Path("sessions").iterdir():
        file.write_text(file.read_text().replace('"provider":"anthropic"', '"provider":"scripted"'))
    with scripted_model() as server:
        provider = {
            "baseUrl": f"http://127.0.0.1:{server.server_port}",
            "api": "anthropic-messages",
            "apiKey": "none",
            "models": [
                {"id": "large", "contextWindow": 1_000_000},
                {"id": "small", "contextWindow": 96_000},
            ],
        }
        (agent / "models.json").write_text(json.dumps({"providers": {"scripted": provider}}))
        small_before = run_pi(server, "scripted", "small", 12)
        report = document("tune", "sessions")
        configure(report["pi_settings"])
        said, requests = run_pi(server, "scripted", "large", 30)
        assert run_pi(server, "scripted", "small", 12) == small_before
    options = report["replay_options"]
    size = int(options[options.index("--compact-at") + 1])
    kinds = [kind for kind, _ in requests]
    assert (said, kinds.count("work")) == ("Finished.", 31)
    assert size - 1.1 * RESULT_TOKENS < requests[kinds.index("summary") - 1][1] <= size
    assert max(prompt for _, prompt in requests) <= size
    assert "summary" in [kind for kind, _ in small_before[1]]


def sizes_in_pi(models):
    """Ask Pi's own model resolver and settings manager where each model compacts."""
    return ask_pi("resolve.mjs", *models)


def ask_pi(script, *arguments):
    done = subprocess.run(
        ["node", Path(__file__).with_name(script), *arguments],
        env=os.environ | {"HOME": str(Path.cwd()), "PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def follow_every_line(path, monkeypatch):
    """Add the models, run `tune` again as it says, and check each reserve of both runs in Pi."""
    counts = []
    for _ in range(2):
        report = document("tune", path)
        follow(report, monkeypatch)
        models = list(overrides(report))
        assert sizes_in_pi(models) == dict.fromkeys(models, report["compact_at"])
        if report["uncovered"]:
            # Where tune has no entry to give, the user writes one.
            by_hand = {"anthropic": {"models": [{"id": "retired", "contextWindow": 1_000_000}]}}
            entries = report["uncovered"]["models_json"] or {"providers": by_hand}
            Path(report["models_file"]).write_text(json.dumps(entries))
        counts.append(len(models))
    return counts


@needs_shared
def test_every_line_advised_for_the_real_sessions_gives_the_size_in_pi(monkeypatch):
    configure({"defaultProvider": "anthropic", "defaultModel": MODELS[0]})
    assert follow_every_line(SHARED / "sessions/real", monkeypatch) == [2, 3]


@pytest.mark.parametrize("in_project", [False, True])
def test_every_line_gives_the_size_in_pi_whatever_was_set_before(in_project, monkeypatch):
    own = {f"anthropic/{MODELS[0]}": {"reserveTokens": 30_000}}
    configure({"compaction": {"reserveTokens": 400_000}})
    if in_project:
        configure({"compaction": {"modelOverrides": own}}, ".pi")
    path = history(count=4, models=[*MODELS, "retired"])
    assert follow_every_line(path, monkeypatch) == [3, 1]


@needs_shared
def test_pi_accepts_the_entries_and_each_model_keeps_its_abilities():
    report = document("tune", SHARED / "sessions/real")
    (configure({}) / "models.json").write_text(json.dumps(report["uncovered"]["models_json"]))
    models = {f"{each['provider']}/{each['id']}": each for each in ask_pi("abilities.mjs")}
    added = [models[name] for name in report["uncovered_models"]]
    assert len(added) == 3
    assert all(each["maxTokens"] >= 64_000 and each["cost"]["output"] for each in added)
    for provider in UNIFORM_PROVIDERS:
        own = [each for each in models.values() if each["provider"] == provider]
        assert len({(each["api"], each["baseUrl"]) for each in own}) == 1
        assert all("image" in each["input"] and not each.get("headers") for each in own)
