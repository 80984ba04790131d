"""What must hold for any advice."""

import json
import shlex
from itertools import pairwise
from pathlib import Path

import pytest

from tests.build import Builder
from tests.cli import document, pipe, rows, run
from tests.shared import SHARED, needs_shared
from tests.simulate import entries
from tests.tune.histories import MODELS, configure, follow, history


def pasted(command):
    return document(*shlex.split(command)[1:])


def requests_at_compactions(path, options):
    """For each session: its requests, and how many had been made at each compaction."""
    staged, sessions = pipe(path, ["compact", *options]), []
    for entry in entries(staged):
        if entry["type"] == "session":
            sessions.append([0, []])
        elif entry["type"] == "compaction":
            sessions[-1][1].append(sessions[-1][0])
        sessions[-1][0] += entry.get("message", {}).get("role") == "assistant"
    return sessions


@pytest.mark.parametrize("seed", range(4))
def test_the_advice_is_sane_true_and_final(seed, monkeypatch):
    path = history(seed, 4 + seed, MODELS[: 1 + seed % 3])
    report = document("tune", path)
    saved = [step["saved_cost_after_retrievals"] for step in report["steps"]]
    assert min(saved) >= 0.01 * report["bill"]
    assert sum(saved) == pytest.approx(report["saved_cost_after_retrievals"])
    assert sum(saved) == pytest.approx(report["current_cost"] - report["cost"])
    for step in report["steps"]:
        figures = ("saved_on_unseen_sessions", "saved_without_best_two", "saved_if_loss_doubled")
        assert min(step[name] for name in figures) > -0.001

    compaction = report["pi_settings"]["compaction"]
    assert list(compaction) == ["modelOverrides"]
    options = report["replay_options"]
    size = int(options[options.index("--compact-at") + 1])
    assert size >= 100_000
    for name, own in compaction["modelOverrides"].items():
        assert own == {"reserveTokens": (200_000 if "haiku" in name else 1_000_000) - size}
    policy = ["--policy", options[1], "--compact-at", size]
    compacting = [each for each in requests_at_compactions(path, policy) if each[1]]
    assert 40 * sum(len(at) for _, at in compacting) <= sum(count for count, _ in compacting)
    gaps = [later - at for _, made in compacting for at, later in pairwise(made)]
    assert 10 * sum(gap < 10 for gap in gaps) <= len(gaps)

    total = pasted(report["replay_command"])["total"]
    assert (total["cost"], total["overflows"]) == (pytest.approx(report["cost"]), 0)

    follow(report, monkeypatch)
    again = document("tune", path)
    assert (again["steps"], again["pi_settings"], again["variables"]) == ([], {}, {})
    assert again["current_cost"] == pytest.approx(report["cost"])
    assert pasted(report["replay_command"])["total"]["cost"] == pytest.approx(report["cost"])


def test_the_follow_up_does_not_take_early_compactions_for_a_small_window():
    report = document("tune", history(count=4))
    session = Builder(provider="anthropic", model=MODELS[0])
    for _ in range(200):
        prompt = session.turn(1, 3000)
        if session.prompt > 112_000:
            session.compaction(prompt)
    words = shlex.split(report["follow_up_command"])
    later = document("replay", session.write(), *words[words.index("--policy") :])
    assert (later["total"]["compactions"], later["rows"][0]["window"]) == (0, 1_000_000)
    assert later["total"]["saved_cost_after_retrievals"] < 0


def test_the_newer_sessions_cannot_pick_the_advice():
    path = history(count=4, requests=(10, 12))
    for number in (5, 6):
        session = Builder(f"late-{number}", start=1_800_000_000 + number, provider="anthropic")
        for _ in range(120):
            session.turn(1, 3000)
        session.write(f"sessions/late-{number}.jsonl")
    report = document("tune", path)
    assert [Path(file).name for file in report["newer_sessions"]] == [
        "late-5.jsonl",
        "late-6.jsonl",
    ]
    assert "compact-at" not in [step["name"] for step in report["steps"]]


def test_one_size_carries_over_to_a_model_that_only_the_newer_sessions_use():
    report = document("tune", history(count=6, models=[MODELS[0], MODELS[0], MODELS[2]]))
    assert f"anthropic/{MODELS[2]}" in report["pi_settings"]["compaction"]["modelOverrides"]


def test_the_limits_can_be_tightened():
    path = history(count=4)
    gentle = document("tune", path, "--min-compact-at", "150k")
    assert gentle["pi_settings"]["compaction"]["modelOverrides"][f"anthropic/{MODELS[0]}"] == {
        "reserveTokens": 850_000
    }
    bounded = rows("tune", path, "--max-compactions", 1)
    assert [row["most_compactions"] for row in bounded if row["recommended"]] == [1]
    assert "over 1 in a session" in [row["ruled_out"] for row in bounded]


def test_an_unlisted_model_gets_its_sessions_window_and_a_word_on_that():
    path = history(count=4, models=["retired"])
    (step, *_) = [each for each in document("tune", path)["steps"] if each["name"] == "compact-at"]
    assert step["unlisted_models"] == ["anthropic/retired"]
    assert "Pi does not list anthropic/retired" in run("tune", path).out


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


def test_what_no_setting_fixes_is_named():
    path = history(count=2, requests=(20, 30))
    session = Builder("paused", start=1_795_000_000)
    session.system({"preamble": "Help."}, ["bash", *(f"unused_{number}" for number in range(20))])
    session.turn(20)
    session.now, session.cached = session.now + 4000, 0
    session.turn(20)
    session.write("sessions/paused.jsonl")
    found = {row["name"]: row for row in document("tune", path)["up_to_you"]}
    assert found["expired"]["cost"] == pytest.approx(
        document("stats", path)["total"]["missed_cost"]
    )
    assert "unused_0" in found["unused-tools"]["title"]


def test_a_stream_gives_the_same_advice():
    data = b"".join(path.read_bytes() for path in sorted(Path(history(count=4)).iterdir()))
    assert document("tune", stdin=data)["steps"] == document("tune", "sessions")["steps"]


def first_screen(result):
    return (result.err + result.out.split("\nsettings ")[0]).splitlines()


def test_the_advice_fits_a_screen_however_many_models_there_are():
    result = run(
        "tune", history(count=12, models=[f"model-{n}" for n in range(12)], requests=(140, 150))
    )
    assert len(first_screen(result)) <= 40
    assert result.out.count("reserveTokens") == 12


@needs_shared
def test_the_real_sessions_save_a_quarter():
    report = document("tune", SHARED / "sessions/real")
    assert report["saved_cost_after_retrievals"] >= 0.25 * report["bill"]
    screen = first_screen(run("tune", SHARED / "sessions/real"))
    assert (len(screen) <= 40, max(map(len, screen)) <= 80) == (True, True)


def test_a_saving_is_a_share_of_the_cost_that_it_is_taken_from():
    report = document("tune", history(0, 4, MODELS[:1]), "--cache-retention", "long")
    assert report["current_cost"] != pytest.approx(report["bill"], rel=0.02)
    share = sum(step["share_after_retrievals"] for step in report["steps"])
    assert share == pytest.approx(1 - report["cost"] / report["current_cost"])
    assert f"({share:.1%})" in report["verdict"]
