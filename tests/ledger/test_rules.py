"""The ledger's rules, on sessions whose right figures can be worked out by hand."""

import json
import os
from pathlib import Path

import pytest
import tiktoken

from siftkit.engine.ledger.changes import FROM_THE_START, Changes, Rewrite
from siftkit.engine.ledger.trace import Edit, Size, Tier
from tests.build import PRICE, RATES, Builder, prose
from tests.cli import document, pipe, rows, run
from tests.simulate import bill, replies, scenario, simulation

READ, WRITE = 0.3e-6, 3.75e-6
DEARER = {"input": 6.0, "output": 22.5, "cacheRead": 0.6, "cacheWrite": 7.5}


def turns(count, tokens=1000, **options):
    session = Builder(**options)
    return session, [session.turn(1, tokens) for _ in range(count)]


def position(entry_id):
    return int(entry_id, 16) - 1


def saved(model, changes):
    return model.recorded.costs.sum() - model.price(changes).costs.sum()


def test_sizes_come_from_the_growth_of_the_prompt():
    session, _ = turns(3)
    session.user()
    session.reply(calls=[("bash", {})])
    result = session.message("toolResult", 1400, toolName="bash", content=prose(1000))
    session.reply()
    step = simulation(session.data()).trace.steps[position(result)]
    assert (step.size.tokens, step.measured) == (1400, True)


def test_removed_tokens_are_worth_one_write_and_then_reads():
    session, _ = turns(4)  # 8 requests; the first result is in 7
    model = simulation(session.data())
    assert saved(model, Changes({2: Rewrite(Size(600, 0, 0))})) == pytest.approx(
        400 * (WRITE + 6 * READ)
    )


def test_a_recorded_miss_stays_a_miss():
    session, _ = turns(2)
    session.user()
    session.reply(read=0)
    model = simulation(session.data())
    assert saved(model, Changes({2: Rewrite(Size(600, 0, 0))})) == pytest.approx(
        400 * (2 * WRITE + 2 * READ)
    )


def test_the_system_prompt_is_worth_reads_but_for_the_first_request():
    session, _ = turns(5)
    assert saved(simulation(session.data()), Changes(head={FROM_THE_START: -200})) == pytest.approx(
        200 * (WRITE + 9 * READ)
    )


def test_an_edit_rebills_what_follows_it_once():
    session, _ = turns(4)
    model = simulation(session.data())
    requests, before = model.ledger.requests, model.recorded.priced
    after = model.price(Changes(edits={requests[5]: (Edit(2, Size(10, 0, 0)),)})).priced
    assert (before.prompt - after.prompt).tolist() == [0] * 5 + [990] * 3
    assert after.read[5] == before.prompt[0] + model.trace.steps[1].size.tokens
    assert after.write[6:].tolist() == before.write[6:].tolist()


@pytest.mark.parametrize(("pause", "heals"), [(10, True), (3000, False)])
def test_a_miss_goes_with_its_compaction_unless_the_cache_had_expired(pause, heals):
    session, prompts = turns(4)
    session.compaction(prompts[-1])
    session.now += pause
    session.turn()
    priced = simulation(session.data()).replay(scenario(policy="none")).priced
    assert priced.read[8] == pytest.approx(priced.prompt[7] if heals else 2000, abs=60)


def test_an_unexplained_surplus_survives_a_compaction():
    def last_prompt(surplus):
        session, _ = turns(3, 5000)
        session.head += surplus
        for _ in range(5):
            session.turn(1, 5000)
        settings = scenario(
            policy="pi", window=40_000 + surplus, reserve_tokens=8000, keep_recent_tokens=6000
        )
        outcome = simulation(session.data()).replay(settings)
        assert len(outcome.compactions) == 1
        return outcome.priced.prompt[-1]

    assert last_prompt(9000) - last_prompt(0) == pytest.approx(9000, abs=10)


def test_an_unexplained_shrink_leaves_with_its_messages():
    session, _ = turns(6, 5000)
    session.shrink(0.5)
    for _ in range(5):
        session.turn(1, 5000)
    settings = scenario(
        policy="pi", window=45_000, reserve_tokens=8000, keep_recent_tokens=6000, summary_tokens=500
    )
    outcome = simulation(session.data()).replay(settings)
    (compaction,) = outcome.compactions
    first = outcome.ledger.positions.searchsorted(compaction.after, side="right")
    assert outcome.priced.prompt[first] == pytest.approx(
        2000 + 527 + compaction.kept_estimate, abs=15
    )
    assert "for no recorded reason" in run("savings", "-v", session.write()).err


def test_a_steady_drift_does_not_resize_a_long_context_at_every_request():
    session, _ = turns(300, 20)
    for _ in range(100):
        session.head -= 2
        session.reply()
    ledger = simulation(session.data()).ledger
    assert 0 < sum(step.rescale != 1.0 for step in ledger.steps) < 50


def test_a_summary_request_is_uncached_and_the_tail_is_written_again():
    session, _ = turns(8, 5000)
    settings = scenario(
        policy="pi", window=40_000, reserve_tokens=8000, keep_recent_tokens=6000, summary_tokens=500
    )
    outcome = simulation(session.data()).replay(settings)
    (compaction,) = outcome.compactions
    first = outcome.ledger.positions.searchsorted(compaction.after, side="right")
    assert compaction.cost == pytest.approx((3 * compaction.input_tokens + 15 * 500) / 1e6)
    assert 2500 < compaction.input_tokens < 4000  # five results, cut to 2,000 characters each
    assert outcome.priced.read[first] == pytest.approx(2000, abs=10)


def test_a_compaction_without_usage_is_estimated_only_in_comparisons():
    session, prompts = turns(4)
    session.compaction(prompts[-1])
    session.turn()
    report = document("savings", session.write())
    assert rows("stats", "session.jsonl")[0]["cost"] == pytest.approx(bill(session.data()))
    assert report["total"]["bill"] == pytest.approx(bill(session.data()))
    assert report["total"]["estimated_summary_cost"] > 500 * 15e-6 * 0.8
    assert "1 summary recorded without usage" in report["verdict"]


def test_the_simulated_prompt_chooses_the_tier():
    session, _ = turns(3, 5000)
    session.user()
    session.reply(calls=[("bash", {})])
    session.result(prose(5000))
    session.rates = DEARER
    session.reply()
    model = simulation(session.data())
    assert model.trace.models["test/test-model"].tiers == (
        Tier(3, 15, 0.3, 3.75),
        Tier(6, 22.5, 0.6, 7.5, 20_000),
    )
    priced = model.price(Changes({2: Rewrite(Size(1000, 0, 0))})).priced
    assert priced.cost[-1] == pytest.approx(
        priced.read[-1] * READ + priced.write[-1] * WRITE + 15e-6
    )


def test_a_service_tier_is_kept_for_its_own_requests():
    session, _ = turns(3)
    session.rates = {name: 2 * rate for name, rate in RATES.items()}
    session.turn()
    session.rates = RATES
    session.turn()
    assert saved(simulation(session.data()), Changes(head={FROM_THE_START: -100})) == pytest.approx(
        100 * (WRITE + 11 * READ)
    )


def test_a_model_that_does_not_cache_saves_the_input_price():
    session, _ = turns(3)
    for entry in session.entries:
        if billed := entry["message"].get("usage"):
            tokens = billed["cacheRead"] + billed["cacheWrite"]
            billed.update(input=tokens, cacheRead=0, cacheWrite=0)
            billed["cost"].update(
                input=3e-6 * tokens,
                cacheRead=0,
                cacheWrite=0,
                total=3e-6 * tokens + billed["cost"]["output"],
            )
    assert saved(simulation(session.data()), Changes(head={FROM_THE_START: -100})) == pytest.approx(
        6 * 100 * 3e-6
    )


def test_one_hour_writes_cost_twice_the_input_rate():
    session = Builder(model="claude-haiku-4-5")
    session.provider, session.rates = (
        "anthropic",
        {"input": 1, "output": 5, "cacheRead": 0.1, "cacheWrite": 2},
    )
    session.turn()
    for entry in session.entries:
        if billed := entry["message"].get("usage"):
            billed["cacheWrite1h"] = billed["cacheWrite"]
    assert saved(simulation(session.data()), Changes(head={FROM_THE_START: -100})) == pytest.approx(
        100 * 2.1e-6
    )


def free_session(provider, model):
    session = Builder(model=model)
    session.provider, session.rates = provider, dict.fromkeys(RATES, 0)
    session.turn()
    return session.write()


def test_usage_at_zero_is_priced_at_list_and_labelled():
    report = document("stats", free_session("anthropic", "claude-opus-4-5"))
    (row,) = report["rows"]
    listed = (
        25 * row["output_tokens"]
        + 0.5 * row["cache_read_tokens"]
        + 6.25 * row["cache_write_tokens"]
    )
    assert (row["recorded_cost"], row["cost"], row["unpriced_tokens"]) == (
        0,
        pytest.approx(listed / 1e6),
        0,
    )
    assert "priced at list" in report["notes"][0]


def test_a_list_price_of_zero_is_unpriced_until_a_price_is_given():
    agent = Path(os.environ["PI_CODING_AGENT_DIR"])
    agent.mkdir()
    (agent / "models.json").write_text(
        json.dumps({"providers": {"local": {"models": [{"id": "tiny"}]}}})
    )
    path = free_session("local", "tiny")
    (unpriced,), (priced,) = rows("stats", path), rows("stats", path, "--price", PRICE)
    assert (unpriced["cost"], priced["unpriced_tokens"]) == (0, 0)
    assert unpriced["unpriced_tokens"] > 5000
    assert priced["cost"] == pytest.approx(bill(turns(1)[0].data()))


def test_a_price_reprices_earlier_stages_too():
    path = turns(4)[0].write()
    double = "input=6,output=30,cache_read=0.6,cache_write=7.5"
    plain, staged = pipe(path, ["slim"]), pipe(path, ["slim"], ["compact", "--price", double])
    assert [2 * each["cost"]["total"] for each in replies(plain)] == pytest.approx(
        [each["cost"]["total"] for each in replies(staged)]
    )
    assert rows("savings", stdin=staged)[0]["saved_cost"] == pytest.approx(
        2 * rows("savings", stdin=plain)[0]["saved_cost"]
    )


@pytest.mark.parametrize(
    ("provider", "model", "head", "options", "window"),
    [
        ("anthropic", "claude-opus-4-5", 2000, [], 200_000),
        ("anthropic", "claude-opus-4-5", 2000, ["--window", 50_000], 50_000),
        ("azure", "gpt-5.5", 2000, [], 1_050_000),
        ("openai-codex", "gpt-5.5", 2000, [], 272_000),
        ("nobody", "nothing", 2000, [], 200_000),
        ("nobody", "nothing", 300_000, [], 300_003 + 16_384),
        ("nobody", "nothing", 300_000, ["--window", 50_000], 50_000),
    ],
)
def test_the_window(provider, model, head, options, window):
    session = Builder(model=model, head=head)
    session.provider = provider
    session.user()
    session.reply()
    report = document("replay", session.write(), *options)
    (row,) = report["rows"]
    assert (row["window"], row["overflows"]) == (window, head > window)
    assert any("uncertain sizes" in note for note in report["notes"]) == (
        window > 300_000 and head == 300_000
    )


def test_other_branches_are_billed_too():
    session, _ = turns(2)
    fork = session.leaf
    session.turn()
    session.go_to(fork)
    session.turn()
    model = simulation(session.data())
    assert model.recorded.costs.sum() == pytest.approx(bill(session.data()))
    assert saved(model, Changes({2: Rewrite(Size(900, 0, 0))})) == pytest.approx(
        100 * (WRITE + 6 * READ)
    )


def test_a_missing_vocabulary_is_explained(monkeypatch):
    def offline(_name):
        raise ConnectionError

    monkeypatch.setattr(tiktoken, "get_encoding", offline)
    result = run("savings", turns(1)[0].write(), "--tokenizer", "cl100k_base")
    assert result.status == 2
    assert "TIKTOKEN_CACHE_DIR" in result.err
