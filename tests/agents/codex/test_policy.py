"""A replay compacts where Codex would, keeps what it keeps, and pays what it pays."""

import pytest

from tests.agents.codex.rollouts import (
    MODEL,
    answer,
    call,
    count,
    item,
    message,
    meta,
    output,
    record,
    rollout,
    saved,
    turn,
    uuid7,
)
from tests.cli import document
from tests.simulate import simulation

WRAPPER = 27  # tokens around a summary


def replayed(*lines, provider="openai", **values):
    values = {"policy": "codex", "summary_tokens": 1000} | values
    run = simulation(rollout(meta(model_provider=provider), *lines), **values)
    return run.replay(run.scenario)


def reading(requests, model=MODEL, step=10_000):
    """The first prompt has 10,000 tokens. Each call adds `step`, and each prompt is cached."""
    lines = turn(model=model)
    for at in range(requests):
        prompt = 10_000 + at * step
        lines += [call(), record(prompt, prompt - step if at else 0), output("cat " * (step - 10))]
    return lines


def test_it_compacts_once_the_results_reach_the_limit_and_keeps_none_of_them():
    run = replayed(reading(5), compact_at=40_000)
    assert run.priced.prompt == pytest.approx([10_000, 20_000, 30_000, 11_030, 21_030], abs=10)
    assert run.priced.read[3] == pytest.approx(10_000, abs=20)
    assert replayed(reading(4), compact_at=40_001).compactions == []


def test_the_summary_request_reads_the_cache():
    (made,) = replayed(reading(4), compact_at=40_000).compactions
    assert made.cost == pytest.approx((30_000 * 0.4 + 10_000 * 8 + 1000 * 40) / 1e6)


def test_a_local_summary_request_misses_the_cache_if_it_drops_the_tools():
    (made,) = replayed(reading(4, "gpt-5.5"), provider="proxy", compact_at=40_000).compactions
    assert made.cost == pytest.approx((40_000 * 5 + 1000 * 30) / 1e6)


@pytest.mark.parametrize(
    ("model", "values", "limit"),
    [
        (MODEL, {}, 244_800),
        (MODEL, {"compact_at": 300_000}, 244_800),
        ("gpt-6.2-sol", {}, 450_000),
        ("gpt-5.3-codex", {}, 244_800),
        ("unheard-of", {"agent_window": 100_000}, 90_000),
        (MODEL, {"growth_limit": 100_000}, 110_000),
        (MODEL, {"growth_limit": 100_000, "compact_at": 90_000}, 90_000),
    ],
)
def test_the_limit_follows_the_window_and_the_settings(model, values, limit):
    def compactions(size):
        lines = [call(), record(10_000, written=size - 10_000), output(""), call(), record(size)]
        return len(replayed(turn(model=model), lines, **values).compactions)

    assert [compactions(limit - 20), compactions(limit)] == [0, 1]


def two_turns(second_prompt, includes_reasoning=True):
    """The first ends at 35,000 tokens, of which 5,000 are reasoning."""
    first = [item("reasoning"), message("assistant", "Yes."), record(30_000, written=5000)]
    first.append(count(30_000, 30_000, 0, 5000, last_usage_includes_reasoning=includes_reasoning))
    size = 35_000 + len(second_prompt) // 4
    second = [call(), record(size), output(), message("assistant", "No."), record(size + 20)]
    return [*turn(), *first, *turn(second_prompt), *second]


def test_a_new_prompt_is_not_counted_until_it_has_been_sent_and_then_is_kept():
    run = replayed(two_turns("cat " * 8000), compact_at=40_000)
    assert run.priced.prompt[1] == 43_000
    assert run.compactions[0].summary == pytest.approx(8000 + 1000 + WRAPPER, abs=20)


@pytest.mark.parametrize(("provider", "kept"), [("openai", 64_000), ("proxy", 20_000)])
def test_only_the_newest_prompts_are_kept(provider, kept):
    run = replayed(two_turns("cat " * 70_000), provider=provider, compact_at=100_000)
    assert [made.summary for made in run.compactions] == [kept + 1000 + WRAPPER]


@pytest.mark.parametrize(("includes_reasoning", "compactions"), [(True, 0), (False, 1)])
def test_earlier_reasoning_may_count_again(includes_reasoning, compactions):
    run = replayed(two_turns("Go on.", includes_reasoning), compact_at=38_000)
    assert len(run.compactions) == compactions


def test_it_compacts_at_the_end_of_the_last_turn_only_if_told_to():
    lines = [*turn(), message("assistant", "Yes."), record(150_000)]
    assert len(replayed(lines, compact_at=100_000).compactions) == 0
    assert len(replayed(lines, run_end_share=0.5).compactions) == 1


def test_a_summary_is_as_large_as_the_sessions_own_without_the_prompts_that_it_kept():
    kept = [message("user", "cat " * 3000)[1], {"type": "compaction"}]
    real = [record(43_040, written=700), ("compacted", {"replacement_history": kept})]
    after = [*turn(), message("assistant", "Yes."), record(33_700)]
    run = replayed(two_turns("cat " * 3000), real, after, compact_at=36_000, summary_tokens=None)
    made = run.compactions[0]
    assert made.output_tokens == 700
    assert made.summary == pytest.approx(3700, rel=0.03)


def test_a_session_without_summaries_takes_the_size_of_the_users_others():
    def change(*options):
        found = document("replay", ".", "--compact-at", 40_000, *options)["sessions"]
        return sum(each["saved_cost"] for each in found if each["id"] == uuid7(0))

    saved(rollout(meta(), reading(4)))
    by_default, as_given = change(), change("--summary-tokens", 6000)
    real = [record(1020, written=6000), ("compacted", {})]
    saved(rollout(meta(9), turn(), answer(1000), real, turn(), answer(7000)), seconds=9)
    assert change() == pytest.approx(as_given)
    assert as_given < by_default
