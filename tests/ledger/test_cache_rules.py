"""Lifetimes, breakpoints, summaries and retention, by provider."""

import json

import pytest

from siftkit.engine.ledger.cache_rules import route_of
from siftkit.engine.ledger.changes import Changes
from siftkit.engine.ledger.trace import Edit, Size
from tests.build import Builder
from tests.cli import document, pipe, rows
from tests.shared import SHARED, needs_shared
from tests.simulate import scenario, simulation


def turns(provider, count=4, results=1, **options):
    session = Builder(provider=provider, **options)
    return session, [session.turn(results) for _ in range(count)]


@pytest.mark.parametrize(
    ("provider", "model", "route"),
    [
        ("anthropic", "any", "anthropic"),
        ("amazon-bedrock", "us.anthropic.claude-opus-4-6", "anthropic"),
        ("openrouter", "anthropic/claude-sonnet-4.5", "anthropic"),
        ("openrouter", "z-ai/glm-5", ""),
        ("openai", "gpt-5.5", "openai"),
        ("openai", "gpt-5.10", "half-hour"),
        ("openai-codex", "gpt-5.5", "half-hour"),
        ("local", "claude", ""),
        ("opencode", "claude-opus-4-6", "anthropic"),
    ],
)
def test_routes(provider, model, route):
    assert route_of(provider, model) == route


def cost_with_long_retention(provider, model, api):
    session = Builder(provider=provider, model=model)
    for _ in range(3):
        session.user()
        session.reply(api=api, read=0)
        session.now += 900
    options = "--policy", "none", "--cache-retention", "long"
    total = document("replay", *options, stdin=pipe(session.write(), ["redact"]))["total"]
    return total["cost"] / total["bill"]


@pytest.mark.parametrize(
    "provider",
    ["opencode", "github-copilot", "vercel-ai-gateway", "cloudflare-ai-gateway", "my-proxy"],
)
def test_claude_has_its_own_rule_wherever_pi_speaks_its_api(provider):
    direct = cost_with_long_retention("anthropic", "claude-sonnet-4-5", "anthropic-messages")
    assert direct < 0.9
    for model, api, share in [
        ("claude-sonnet-4-5", "anthropic-messages", direct),
        ("claude-sonnet-4-5", "openai-completions", 1),
        ("minimax-m2", "anthropic-messages", 1),
    ]:
        assert cost_with_long_retention(provider, model, api) == pytest.approx(share)


@pytest.mark.parametrize(("provider", "is_warm"), [("test", False), ("openai-codex", True)])
def test_the_lifetime_decides_whether_a_compactions_miss_can_be_avoided(provider, is_warm):
    session, prompts = turns(provider)
    session.compaction(prompts[-1])
    session.now += 1200
    session.turn()
    priced = simulation(session.data()).replay(scenario(policy="none")).priced
    assert (priced.read[-2] > priced.prompt[-3] - 10) == is_warm


def read_after_editing(provider, *turns_back):
    """By the last request, after the result so many turns back was edited just before it."""
    model = simulation(turns(provider, 12)[0].data())
    requests, edits = model.ledger.requests, {}
    for number, back in enumerate(reversed(turns_back)):
        edits[requests[-1 - number]] = (Edit(4 * (11 - back) + 2, Size(10)),)
    return model.price(Changes(edits=edits)).priced, model.recorded.priced.prompt


def test_a_deep_edit_leaves_only_the_head_on_anthropic():
    assert read_after_editing("anthropic", 8)[0].read[-1] == pytest.approx(2000, abs=10)
    assert read_after_editing("test", 8)[0].read[-1] > 5000


def test_a_shallow_edit_finds_the_breakpoint_before_it():
    priced, prompts = read_after_editing("anthropic", 2)
    assert priced.read[-1] == prompts[2 * 9]


def test_an_edit_spoils_the_breakpoints_after_it():
    priced, prompts = read_after_editing("anthropic", 3, 2)
    assert priced.read[-1] == prompts[2 * 8]


@pytest.mark.parametrize(
    ("provider", "policy", "rate"),
    [("anthropic", "dp", 3.75), ("anthropic", "pi", 3), ("test", "dp", 3)],
)
def test_only_dps_summary_is_a_cache_write_and_only_on_anthropic(provider, policy, rate):
    session, _ = turns(provider, 12, 3, model="claude-haiku-4-5")
    values = {"policy": policy, "window": 40_000, "keep_recent_tokens": 3000}
    model = simulation(session.data(), **values)
    made = model.replay(model.scenario).compactions[0]
    input_rate = model.trace.models[f"{provider}/claude-haiku-4-5"].tiers[0].input
    rate = rate if rate != 3 else input_rate
    assert made.cost == pytest.approx((made.input_tokens * rate + made.output_tokens * 15) / 1e6)


def paused(provider, seconds, survives=False, long=False):
    session, _ = turns(provider, model="claude-haiku-4-5")
    session.now, session.cached = session.now + seconds, session.cached * survives
    session.turn()
    for entry in session.entries if long else ():
        if billed := entry["message"].get("usage"):
            billed["cacheWrite1h"] = billed["cacheWrite"]
    return session.write()


def retention(path, which):
    options = "--no-sift", "--no-slim", "--policy", "recorded", "--cache-retention", which
    (row,) = rows("savings", path, *options)
    assert row["name"] == "retention"
    return row["saved_cost"]


def test_long_retention_heals_a_pause_within_the_hour_and_charges_for_every_write():
    assert retention(paused("anthropic", 5000), "long") < retention(
        paused("anthropic", 900), "long"
    )
    assert retention(paused("anthropic", 10), "long") < 0
    assert retention(paused("anthropic", 900), "short") == 0
    assert retention(paused("test", 900), "long") == 0


def test_short_retention_loses_what_the_long_one_kept():
    without_pause = retention(paused("anthropic", 10, True, True), "short")
    assert retention(paused("anthropic", 900, True, True), "short") < without_pause - 0.015


def test_retention_carries_down_the_pipe():
    path = paused("anthropic", 900)
    staged = pipe(path, ["slim"], ["compact", "--cache-retention", "long"])
    direct = rows("savings", path, "--no-sift", "--cache-retention", "long")
    assert rows("savings", stdin=staged) == direct


@needs_shared
def test_long_retention_on_the_real_sessions():
    for expected in map(json.loads, (SHARED / "expected/misses.jsonl").read_text().splitlines()):
        path = SHARED / "sessions/real" / expected["file"]
        total = document("replay", path, "--policy", "recorded", "--cache-retention", "long")[
            "total"
        ]
        assert -total["saved_cost"] == pytest.approx(expected["long_retention_cost"], abs=1e-4)
