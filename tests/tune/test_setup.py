"""The advice fits the user's own Pi: its models, its files and its extensions."""

import json
from pathlib import Path

import pytest

from tests.build import START, Builder
from tests.cli import document, rows, run
from tests.tune.histories import MODELS, configure, follow, history, names, overrides

DP = "npm:pi-better-compact"
SONNET, HAIKU, OPUS = (f"anthropic/{each}" for each in MODELS)


@pytest.mark.parametrize("packages", [[], ["npm:pi-better-compact"]])
def test_compaction_is_only_ever_turned_on(packages):
    configure({"compaction": {"enabled": False}, "packages": packages})
    for requests in ((5, 6), (150, 160)):
        result = run("tune", history(count=4, requests=requests))
        assert '"enabled": true' in result.out
        assert document("tune", "sessions")["pi_settings"]["compaction"]["enabled"] is True


def current(path="sessions"):
    (row,) = [row for row in rows("tune", path) if row["current"]]
    return row["settings"]


def test_the_users_real_setup_is_read():
    history(count=1, requests=(5, 6))
    assert current() == "Pi"
    agent = configure({"packages": ["git:example.org/x/pi-better-compact@v1", "npm:slim-footer"]})
    assert current() == "Pi + DP"
    configure({"packages": [{"source": "npm:@agent-context/pi-sift@0.0.2"}]}, ".pi")
    assert current() == "Pi + DP + sift"
    (agent / "extensions").mkdir()
    (agent / "extensions/pi-docs-slim.ts").touch()
    assert current() == "Pi + DP + sift + docs"
    (agent / "trust.json").write_text(json.dumps({str(Path.cwd().resolve()): False}))
    assert current() == "Pi + DP + docs"


@pytest.mark.parametrize(
    ("settings", "by_hand", "is_on"),
    [
        ({}, True, True),
        ({"extensions": ["-extensions/dp-compact.ts"]}, True, False),
        ({"extensions": ["!dp-*"]}, True, False),
        ({"extensions": ["!dp-*", "+extensions/dp-compact.ts"]}, True, True),
        ({"packages": [{"source": DP, "extensions": ["-src/dp-compact.ts"]}]}, False, False),
        ({"packages": [{"source": DP, "extensions": ["+src/dp-compact.ts"]}]}, False, True),
    ],
)
def test_dp_is_seen_when_installed_by_hand_and_not_when_turned_off(settings, by_hand, is_on):
    history(count=1, requests=(5, 6))
    agent = configure(settings)
    if by_hand:
        (agent / "extensions").mkdir()
        (agent / "extensions/dp-compact.ts").touch()
    assert current() == ("Pi + DP" if is_on else "Pi")


@pytest.mark.parametrize("enabled", [True, False])
def test_dp_that_drops_prompts_is_removed_first(enabled, monkeypatch):
    configure({"packages": [f"{DP}@1.0.1"], "compaction": {"enabled": enabled}})
    path = history(count=4, requests=(250, 260))
    report = document("tune", path)
    first = report["steps"][0]
    assert (first["name"], first["shell"]) == ("dp", [f"pi remove {DP}@1.0.1"])
    assert "of your prompts without summarising" in first["fault"]
    assert report["settings"]["compaction"].get("enabled", enabled) is True
    assert "compact-at" in names(report)
    follow(report, monkeypatch)
    assert document("tune", path)["steps"] == []


def test_dp_is_not_advised_where_it_cancels_compactions_in_a_long_run():
    Path("sessions").mkdir()
    for number in range(3):
        session = Builder(f"s{number}", start=START + 9000 * number, provider="anthropic")
        session.model = MODELS[0]
        session.turn(150, 3000)
        session.write(f"sessions/{number}.jsonl")
    report = document("tune", "sessions")
    (dp,) = [row for row in report["not_worth_it"] if row["name"] == "dp"]
    assert dp["why_not"].startswith("cancelled compactions until the context reached")
    configure({"packages": [DP]})
    assert names(document("tune", "sessions"))[:2] == ["dp", "compact-at"]


def test_no_compactor_is_advised_on_top_of_another():
    configure({"packages": ["npm:@someone/pi-vcc"]})
    report = document("tune", history(count=4))
    assert "dp" not in [row["name"] for row in report["steps"] + report["not_worth_it"]]


def test_an_unlisted_model_gets_no_reserve_and_its_saving_stands_apart():
    path = history(count=6, models=[MODELS[0], MODELS[0], "retired"])
    report = document("tune", path)
    assert (list(overrides(report)), report["uncovered_models"]) == (
        [SONNET],
        ["anthropic/retired"],
    )
    replayed = document("replay", path, *report["replay_options"])["total"]["cost"]
    assert replayed == pytest.approx(report["current_cost"] - report["saved_cost_cautious"])

    Path(report["models_file"]).parent.mkdir()
    entry = {"providers": {"anthropic": {"models": [{"id": "retired", "contextWindow": 10**6}]}}}
    Path(report["models_file"]).write_text(json.dumps(entry))
    listed = document("tune", path)
    assert (len(overrides(listed)), listed["uncovered_models"]) == (2, [])
    assert listed["saved_cost_cautious"] == pytest.approx(
        report["saved_cost_cautious"] + report["uncovered"]["saved_cost_cautious"],
        rel=0.02,  # each session's guess at the window has become the real one
    )


def test_where_nothing_is_covered_the_entry_to_add_leads():
    path = history(count=4, models=["retired"])
    report, shown = document("tune", path), run("tune", path).out
    assert (report["steps"], report["settings"]) == ([], {})
    assert report["uncovered"]["saved_cost_cautious"] > 1
    assert shown.split("\n\n")[1].startswith("Add 1 model to Pi's list")
    assert "keep your settings" not in shown


@pytest.mark.parametrize("used", [MODELS[0], "retired"])
def test_the_default_model_gets_the_size_too(used):
    configure({"defaultProvider": "anthropic", "defaultModel": MODELS[2]})
    path = history(count=4, models=[used])
    report = document("tune", path)
    assert overrides(report)[OPUS] == 1_000_000 - report["compact_at"]
    assert f'"{OPUS}": {{"reserveTokens"' in run("tune", path).out


def test_a_reserve_goes_under_the_exact_id_or_to_no_model():
    arn = f"arn:aws:bedrock:us-east-1:123456789012:inference-profile/team/{MODELS[0]}"
    path = history(count=4, models=[arn])
    assert overrides(document("tune", path)) == {}
    models = {"anthropic": {"models": [{"id": arn, "contextWindow": 800_000}]}}
    (configure({}) / "models.json").write_text(json.dumps({"providers": models}))
    report = document("tune", path)
    assert overrides(report) == {f"anthropic/{arn}": 800_000 - report["compact_at"]}


def test_the_file_to_change_is_the_projects_only_if_that_would_override_the_users():
    path, agent = history(count=4), configure({})
    configure({"compaction": {"modelOverrides": {OPUS: {"reserveTokens": 20_000}}}}, ".pi")
    assert document("tune", path)["settings_file"] == str(agent / "settings.json")
    configure({"compaction": {"modelOverrides": {SONNET: {"reserveTokens": 20_000}}}}, ".pi")
    assert Path(document("tune", path)["settings_file"]).samefile(".pi/settings.json")


@pytest.mark.parametrize(("version", "is_old"), [("0.85.9", True), ("0.86.0", False), ("?", False)])
def test_a_pi_that_is_too_old_for_the_setting_is_named(version, is_old):
    configure({"lastChangelogVersion": version})
    assert ("Update Pi first" in run("tune", history(count=3)).out) == is_old


@pytest.mark.parametrize(
    "compaction",
    [{"reserveTokens": 190_000}, {"modelOverrides": {HAIKU: {"reserveTokens": 880_000}}}],
)
def test_a_reserve_that_is_too_large_is_mended_whatever_that_saves(compaction):
    configure({"compaction": compaction})
    report = document("tune", history(count=1, models=MODELS[1:2], requests=(5, 6)))
    assert (names(report), overrides(report)) == (["reserve"], {HAIKU: 16_384})


@pytest.mark.parametrize(
    "compaction",
    [
        {"reserveTokens": 400_000},
        {"modelOverrides": {"anthropic/retired": {"reserveTokens": 100_000}}},
    ],
)
def test_a_reserve_on_a_window_that_is_only_a_guess_is_doubted(compaction):
    configure({"compaction": compaction})
    path = history(count=1, models=["retired"], requests=(30, 40))
    report = document("tune", path)
    assert (report["current_compactions"], report["settings"]) == (0, {})
    assert "Your reserveTokens may be too large for it." in run("tune", path).out
