"""An entry for Pi's models.json holds no guess, and is given only where it is safe to paste."""

import json
from pathlib import Path

import pytest

from siftkit.reports.tune.snippets import pasted
from tests.cli import document, run
from tests.tune.histories import MODELS, configure, follow, history, overrides

RETIRED = "claude-sonnet-4-5"  # which only resellers still list


def short_sessions(model, provider="anthropic"):
    """Make sessions that stay within a window of 200,000."""
    path = history(count=6, models=[model], requests=(120, 130))
    for file in Path(path).iterdir():
        text = file.read_text()
        file.write_text(text.replace('"provider":"anthropic"', f'"provider":"{provider}"'))
    return path


def sentences(path):
    return " ".join(run("tune", path, "--min-compact-at", "60k").out.split())


def uncovered(path):
    return document("tune", path, "--min-compact-at", "60k")["uncovered"]


def test_the_entry_keeps_images_and_long_replies_and_brings_what_was_promised(monkeypatch):
    path = short_sessions(RETIRED)
    promised = uncovered(path)
    (entry,) = promised["models_json"]["providers"]["anthropic"]["models"]
    assert (entry["contextWindow"], entry["maxTokens"]) == (200_000, 64_000)
    assert entry["input"] == ["text", "image"]
    (configure({}) / "models.json").write_text(json.dumps(promised["models_json"]))
    report = document("tune", path, "--min-compact-at", "60k")
    assert report["compact_at"] == promised["compact_at"]
    assert report["saved_cost_cautious"] == pytest.approx(promised["saved_cost_cautious"])


@pytest.mark.parametrize(
    ("model", "provider", "said"),
    [
        ("unheard-of", "anthropic", "with the real contextWindow, maxTokens, input and cost"),
        (RETIRED, "mygateway", "also needs its api and baseUrl"),
        (
            "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abcdef123456",
            "amazon-bedrock",
            "siftkit has shortened it",
        ),
    ],
)
def test_where_an_entry_would_be_a_guess_it_says_what_to_add(model, provider, said):
    path = short_sessions(model, provider)
    assert uncovered(path)["models_json"] == {}
    assert said in sentences(path)


def test_no_entry_is_offered_that_would_gain_nothing():
    history(count=1, models=[RETIRED], requests=(20, 30))
    Path("sessions").rename("short")
    report = document("tune", "short", history(count=3))
    assert report["uncovered_models"] == [f"anthropic/{RETIRED}"]
    assert (bool(report["steps"]), report["uncovered"]["models_json"]) == (True, {})


def test_a_model_that_is_taken_up_gets_the_size_that_the_others_have(monkeypatch):
    path = history(count=6, models=[MODELS[0], MODELS[2]])
    configure({"compaction": {"modelOverrides": {f"anthropic/{MODELS[0]}": {"reserveTokens": 0}}}})
    free = document("tune", path)["compact_at"]
    in_use = free - 10_000
    own = {f"anthropic/{MODELS[0]}": {"reserveTokens": 1_000_000 - in_use}}
    configure({"compaction": {"modelOverrides": own}})
    report = document("tune", path)
    assert overrides(report) == {f"anthropic/{MODELS[2]}": 1_000_000 - in_use}
    follow(report, monkeypatch)
    assert document("tune", path)["steps"] == []


def test_folded_json_is_the_same_json_within_80_columns():
    cost = {"input": 1.25, "output": 10.0, "cacheRead": 0.125, "cacheWrite": 0.0}
    entry = {"id": 'a, "b"', "input": ["text", "image"], "cost": cost | {"tiers": [cost, cost]}}
    settings = {"providers": {name: {"models": [entry, entry]} for name in ("one", "two")}}
    text = pasted(settings)
    assert json.loads(text) == settings
    assert max(map(len, text.splitlines())) <= 80 - 4
