"""Things that real sessions hold, and that must not bend the figures."""

import json
import os
from pathlib import Path

import pytest

from tests.build import RATES, Builder, prose, usage
from tests.cli import document, pipe, rows, run
from tests.simulate import entries, replies, scenario, simulation

DP_ALONE = ["--no-sift", "--no-slim"]


def grow(session, turns, tokens=10_000):
    return [session.turn(1, tokens) for _ in range(turns)]


def own_models(**windows):
    file = Path(os.environ["PI_CODING_AGENT_DIR"], "models.json")
    file.parent.mkdir()
    models = [{"id": name, "contextWindow": size, "cost": RATES} for name, size in windows.items()]
    file.write_text(json.dumps({"providers": {"test": {"models": models}}}))


def test_a_partial_usage_report_moves_no_size():
    def saving(billed):
        session = Builder()
        grow(session, 11)
        session.user()
        session.reply(stop="aborted", usage=billed)
        grow(session, 5)
        return rows("savings", session.write(), *DP_ALONE)[0]["saved_cost"]

    assert saving(usage(12, 1)) == pytest.approx(saving(usage()), abs=1e-4)


def test_a_compaction_whose_usage_is_all_zeros_is_estimated():
    def costs(**fields):
        session = Builder()
        session.compaction(grow(session, 5)[-1], 3000, **fields)
        grow(session, 14)
        return [row["cost"] for row in rows("compare", session.write(), "--no-best-cost")]

    assert costs(usage=usage()) == costs()


def test_the_time_that_a_summary_took_does_not_expire_the_cache_without_it():
    def never_compacting(seconds):
        session = Builder()
        kept = grow(session, 5)[-1]
        session.user()
        session.tool("bash", {}, prose(100))
        session.now += seconds
        session.compaction(kept)
        session.reply()
        return rows("compare", session.write(), "--scenario", "none")[0]["cost"]

    assert never_compacting(320) == never_compacting(20)


def test_a_first_kept_entry_that_is_not_in_the_file_keeps_nothing():
    session = Builder()
    session.compaction(grow(session, 5)[-1])
    session.entries[-1]["firstKeptEntryId"] = ""
    session.turn()
    found = rows("replay", session.write(), "--policy", "recorded")
    assert found[-2]["kept_tokens"] == 0
    assert [
        each["firstKeptEntryId"]
        for each in entries(pipe("session.jsonl", ["slim"]))
        if "summary" in each
    ] == [""]


def test_only_one_branch_pays_to_write_the_kept_tail():
    session = Builder()
    grow(session, 12)
    fork = session.leaf
    for _ in range(2):
        session.go_to(fork)
        session.user()
        session.reply()
    first, second = replies(pipe(session.write(), ["compact"]))[-2:]
    assert first["cacheWrite"] > 10_000 > 100 > second["cacheWrite"]


def test_a_cache_warm_repeats_the_request_without_its_reply():
    session = Builder()
    for _ in range(3):
        session.user()
        session.reply(prose(3000))
        billed = usage(0, 1, session.cached)
        session.add("usage", provider="test", model="test-model", usage=billed)
        session.entries[-1]["kind"] = "cache_warm"
    assert rows("stats", "--accuracy", session.write())[0]["measured_share"] > 0.99
    warms = [
        each["usage"]
        for each in entries(pipe("session.jsonl", ["slim"]))
        if each["type"] == "usage"
    ]
    assert [each["cacheRead"] for each in warms] == [
        each["cacheRead"] + each["cacheWrite"] for each in replies(pipe("session.jsonl", ["slim"]))
    ]


def test_another_tokenizer_recounts_what_a_recorded_compaction_dropped():
    session = Builder()
    session.compaction(grow(session, 10)[-1])
    grow(session, 2)
    session.model, session.cached = "denser", 0
    session.context = [(own, round(1.7 * tokens)) for own, tokens in session.context]
    for _ in range(6):
        session.reply(calls=[("bash", {})])
        session.message("toolResult", 1700, toolName="bash", content=prose(1000))
    session.reply()
    peak = simulation(session.data()).replay(scenario(policy="none")).priced.prompt.max()
    assert peak == pytest.approx(2000 + 1.7 * 126_000, rel=0.05)


def test_pi_compacts_before_a_prompt_to_a_smaller_model_and_on_its_terms():
    own_models(large=1_000_000, small=100_000)
    session = Builder(model="large")
    session.rates = {name: 5 * rate for name, rate in RATES.items()}
    grow(session, 9)
    session.model, session.rates, session.cached = "small", RATES, 0
    session.turn()
    row = rows("replay", session.write(), "--policy", "pi")[8]
    assert (row["decision"], row["reason"]) == ("compact", "threshold")
    assert row["summary_cost"] == pytest.approx(2800 * 15e-6 + 4000 * 3e-6, rel=0.1)


def test_pis_cut_counts_a_system_message_that_comes_midway():
    def kept(prompt_tokens):
        session = Builder(head=10_000)
        grow(session, 9, 5000)
        session.message("system", 0, content="", sections={"rules": prose(prompt_tokens)})
        session.turn(1, 5000)
        return rows("replay", session.write(), "--policy", "pi", "--window", 75_000)[-2][
            "kept_tokens"
        ]

    assert kept(10) - kept(9000) == pytest.approx(5000, abs=100)


def test_a_fork_pays_for_the_summary_that_its_own_prompt_needs():
    Path("sessions").mkdir()
    session = Builder()
    grow(session, 8)
    session.write("sessions/parent.jsonl")
    session.header |= {"id": "fork", "timestamp": "2027-01-01T00:00:00.000Z"}
    session.user(prose(19_000))
    session.reply()
    session.write("sessions/fork.jsonl")
    assert (
        document("replay", "sessions", "--policy", "pi", "--window", 100_000)["total"][
            "compactions"
        ]
        == 1
    )


def test_one_dear_request_does_not_set_the_price_of_a_summary():
    def summary_cost(surcharge):
        session = Builder()
        grow(session, 12)
        session.entries[-1]["message"]["usage"]["cost"]["total"] += surcharge
        return rows("replay", session.write())[-1]["summary_cost"]

    assert summary_cost(0.05) == pytest.approx(summary_cost(0))


def test_a_local_model_is_unpriced_even_beside_priced_ones():
    local, priced = Builder("local", model="gpt-oss-120b", start=1_700_000_000), Builder()
    local.provider, local.rates = "ollama", dict.fromkeys(RATES, 0)
    local.turn()
    priced.turn()
    paths = local.write("local.jsonl"), priced.write()
    for command in (["stats"], ["savings", "--by-session"], ["replay"]):
        assert [row["unpriced_tokens"] > 0 for row in rows(*command, *paths)] == [True, False]
    assert "unpriced" in run("savings", "--by-model", *paths).out


def test_a_quoted_stash_marker_does_not_mean_that_sift_was_on():
    session = Builder()
    session.system({"preamble": "Be brief."}, ["bash"])
    session.user()
    session.tool("bash", {}, f"<<stash:{'0' * 24}>>")
    session.reply()
    row = rows("savings", session.write())[0]
    assert (row["saved_cost"] < 0, row["achieved_cost"]) == (True, None)


def test_tune_keeps_the_reserve_below_the_smallest_window():
    own_models(large=1_000_000, small=100_000)
    Path("sessions").mkdir()
    Path("siftkit.toml").write_text("mask = true\nreserve-tokens = 30000\n")
    for number, (model, turns) in enumerate((("large", 30), ("large", 31), ("small", 1))):
        session = Builder(model + str(number), model=model, start=1_790_000_000 + 90_000 * number)
        grow(session, turns)
        session.write(f"sessions/{number}.jsonl")
    for row in rows("tune", "sessions"):
        with pytest.MonkeyPatch.context() as patch:
            for assignment in row["variables"].split():
                patch.setenv(*assignment.split("=", 1))
            assert document("replay", "sessions", *row["options"].split())["total"][
                "cost"
            ] == pytest.approx(row["cost"])
