"""What must hold for any advice."""

import json
import shlex
from itertools import pairwise
from pathlib import Path

import pytest

from tests.build import RATES, START, Builder, prose
from tests.cli import document, pipe, rows
from tests.simulate import entries
from tests.tune.histories import MODELS, configure, follow, history, names, tiny_sessions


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
    assert sum(saved) == pytest.approx(report["baseline_cost"] - report["cost"])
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


def test_one_size_carries_over_to_a_model_that_only_the_newer_sessions_use():
    report = document("tune", history(count=6, models=[MODELS[0], MODELS[0], MODELS[2]]))
    assert f"anthropic/{MODELS[2]}" in report["pi_settings"]["compaction"]["modelOverrides"]


def test_the_limits_can_be_tightened():
    path = history(count=4)
    gentle = document("tune", path, "--min-compact-at", "150k", "--tolerance", 0)
    assert gentle["pi_settings"]["compaction"]["modelOverrides"][f"anthropic/{MODELS[0]}"] == {
        "reserveTokens": 850_000
    }
    bounded = rows("tune", path, "--max-compactions", 1)
    assert [row["most_compactions"] for row in bounded if row["recommended"]] == [1]
    assert "made 2 summaries in one session" in [row["ruled_out"] for row in bounded]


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


@pytest.mark.parametrize("tolerance", [0, 0.1, 0.3])
def test_the_size_is_the_largest_within_the_tolerance_of_the_cheapest(tolerance):
    report = document("tune", history(count=4, requests=(200, 260)), "--tolerance", tolerance)
    safe = {row["compact_at"]: row["cost"] for row in report["rows"] if not row["ruled_out"]}
    near = [size for size, cost in safe.items() if cost <= (1 + tolerance) * min(safe.values())]
    assert report["compact_at"] == max(near)
    if tolerance:
        cheapest = report["cheapest"]
        assert cheapest["saved_more"] == pytest.approx(report["cost"] - min(safe.values()))
        assert cheapest["more_compactions"] > 0


def test_a_size_that_fails_just_beside_it_is_not_advised():
    """Each session compacts once at the least size, and twice at 5% below that."""
    path = history(count=4, requests=(200, 200))
    options = "--max-compactions", 1, "--tolerance", 0
    once = next(
        size
        for size in range(120_000, 200_000, 2000)
        if document("replay", path, "--compact-at", size)["total"]["compactions"] == 4
    )
    report = document("tune", path, "--min-compact-at", once, *options)
    (row,) = [row for row in report["rows"] if row["compact_at"] == once]
    assert row["ruled_out"] == "made 2 summaries in one session, at a size 5% smaller"
    assert report["compact_at"] > once


def test_older_and_newer_sessions_are_split_by_spend():
    path = history(count=3)
    tiny_sessions(24, start=1_700_000_000)
    report = document("tune", path)
    assert [Path(file).name for file in report["newer_sessions"]] == ["1.jsonl"]
    assert "compact-at" in names(report)


def test_a_size_given_as_the_present_one_is_followed_by_one_size_at_most():
    report = document("tune", history(count=4), "--compact-at", "300k", "--tolerance", 0)
    assert names(report).count("compact-at") == 1


def test_a_change_that_is_not_worth_it_has_its_range_over_nearby_sizes():
    refused = {row["name"]: row for row in document("tune", history(count=4))["not_worth_it"]}
    row = refused["cache-retention"]
    assert row["saved_least"] <= row["saved_cost_after_retrievals"] <= row["saved_most"] < 0
    assert row["saved_least"] < row["saved_most"]


def test_nothing_is_advised_to_save_less_than_a_dollar():
    path = history(count=4)
    cheap = "input=0.03,output=0.15,cache_read=0.003,cache_write=0.0375"
    report = document("tune", path, "--price", cheap)
    assert max(row["saved_cost_cautious"] for row in report["rows"]) > 0.1 * report["bill"]
    assert (report["steps"], report["settings"], report["compact_at"]) == ([], {}, None)


def test_a_price_tier_that_the_advice_avoids_is_not_listed_as_unfixable():
    dear = {name: 2 * rate for name, rate in RATES.items()} | {"inputTokensAbove": 200_000}
    tiered = {"modelOverrides": {MODELS[0]: {"cost": RATES | {"tiers": [dear]}}}}
    (configure({}) / "models.json").write_text(json.dumps({"providers": {"anthropic": tiered}}))
    Path("sessions").mkdir()
    for number in range(4):
        session = Builder(f"s{number}", start=START + 9000 * number, provider="anthropic")
        session.model = MODELS[0]
        while session.prompt < 300_000:
            dearer = session.prompt > 200_000
            session.rates = {name: (1 + dearer) * rate for name, rate in RATES.items()}
            session.turn(1, 3000)
        session.write(f"sessions/{number}.jsonl")
    advised, unchanged = (
        {row["name"] for row in document("tune", "sessions", *options)["up_to_you"]}
        for options in ([], ["--min-compact-at", "900k"])
    )
    assert ("price-tier" in advised, "price-tier" in unchanged) == (False, True)


def test_an_install_that_earns_its_place_comes_after_the_size():
    """The docs section is large here, and no reply needs it."""
    Path("sessions").mkdir()
    for number in range(4):
        session = Builder(f"s{number}", start=START + 9000 * number, provider="anthropic")
        session.model = MODELS[0]
        session.system({"tools": prose(60), "docs": prose(20_000)}, ["bash"])
        for _ in range(100):
            session.turn(1, 2500)
        session.write(f"sessions/{number}.jsonl")
    report = document("tune", "sessions")
    assert names(report) == ["compact-at", "slim"]
    assert report["steps"][1]["shell"] == ["pi install npm:@ssk_dev/pi-docs-slim"]
    assert pasted(report["replay_command"])["total"]["cost"] == pytest.approx(report["cost"])
