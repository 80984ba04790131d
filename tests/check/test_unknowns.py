"""What is unknown never passes, and never hides a failure that is certain."""

import json
from pathlib import Path

import pytest

import siftkit
from tests.build import PRICE, RATES, Builder, usage
from tests.check.sessions import billed, failures, refusal, with_a_miss
from tests.cli import run
from tests.input.examples import short, varied

FILE = "session.jsonl"
FREE = dict.fromkeys(RATES, 0.0)
LISTED = {"provider": "anthropic", "model": "claude-haiku-4-5"}  # with a window of 200,000
MONEY = ["--max-cost", "--max-total-cost", "--max-cache-miss-cost"]


def partly_known(**last_reply):
    """$0.51, of which a miss lost $0.18; then one more reply, at line 9."""
    session = Builder()
    for read, write in [(0, 10_000), (10_000, 10_000), (0, 30_000)]:
        session.user()
        rates = {"input": 10, "output": 10, "cacheRead": 1, "cacheWrite": 10}
        session.reply(usage=usage(0, 0, read, write, rates))
    session.user()
    session.reply(**last_reply)
    return session.write()


def partly_priced():
    return partly_known(provider="local", model="qwen:7b", usage=usage(1000, rates=FREE))


def without_usage():
    return partly_known(usage=None)


@pytest.mark.parametrize("make", [partly_priced, without_usage])
@pytest.mark.parametrize(("budget", "known"), list(zip(MONEY, [0.51, 0.51, 0.18], strict=True)))
def test_the_known_part_can_break_a_budget_but_not_keep_it(make, budget, known):
    assert refusal(make(), budget, known).startswith(f"{FILE}: {budget} cannot be judged")
    assert [each[2] for each in failures(FILE, budget, known - 0.01)] == [known]
    assert "at least $" in run("check", FILE, budget, 0.1, "--format", "csv").out


@pytest.mark.parametrize("make", [partly_priced, without_usage])
def test_the_known_part_can_break_a_baseline(make):
    def against(cost):
        sessions = {FILE: {"cost": cost}}
        Path("b.json").write_text(json.dumps({"siftkit_baseline": 1, "sessions": sessions}))
        return FILE, "--baseline", "b.json", "--tolerance", 0

    make()
    assert [each[2:] for each in failures(*against(0.5))] == [(0.51, 0.5)]
    assert "--baseline cannot be judged" in refusal(*against(0.6))


def test_an_unpriced_session_hides_no_failure_of_another():
    paths = billed((0, 1000), name="free", rates=FREE), with_a_miss("dear")
    assert failures(*paths, "--max-total-cost", 0.5) == [("dear", 7, 0.51, 0.5)]
    result = run("check", *paths, "--max-cost", 0.5, "--format", "json")
    report = json.loads(result.out)
    assert (result.status, report["checked"]) == (1, [{"file": "dear", "budget": "max-cost"}])
    assert [each["file"] for each in report["unjudged"]] == ["free"]
    assert report["verdict"].endswith("1 more could not be judged.")
    assert refusal(*paths, "--max-cost", 1).startswith("free: --max-cost cannot be judged")


@pytest.mark.parametrize("budget", [*MONEY, "--min-savings-percent"])
def test_the_remedy_prices_the_one_model(budget):
    message = refusal(partly_priced(), budget, 1, "--window", "1M")
    assert "1,000 tokens of local/qwen:7b are unpriced; give their real rates" in message
    example = message.split()[-1]
    assert run("check", FILE, budget, 1, "--window", "1M", "--price", example).status < 2
    assert failures(FILE, "--max-compactions", 0) == []


def test_a_price_for_one_model_by_option_toml_and_api():
    expected = [(partly_priced(), 9, 0.513, 0.512)]  # the other model keeps its own
    assert failures(FILE, "--max-cost", 0.512, "--price", f"qwen:{PRICE}") == expected
    for price in (f"qwen:{PRICE}", {"qwen": PRICE}):
        (row,) = siftkit.check(FILE, {"max_cost": 0.512}, price=price).rows
        assert row["value"] == pytest.approx(0.513)
    for toml in (f'price = ["qwen:{PRICE}"]', f'[price]\n"local/qwen:7b" = "{PRICE}"'):
        Path("siftkit.toml").write_text(f"{toml}\n[check]\nmax-cost = 0.512\n")
        assert failures(FILE) == expected


@pytest.mark.parametrize(
    "budget",
    ["--max-cost=1", "--max-context-percent=90", "--min-cache-hit-percent=99", "--no-overflow"],
)
def test_a_reply_without_usage_cannot_be_judged(budget):
    session = short()
    session.now += 10 * 86_400
    session.reply(usage=None)
    arguments = session.write(), budget, "--window", "200k"
    assert refusal(*arguments).endswith("the reply at line 10 records no usage")
    assert run("check", *arguments, "--until", "2026-09-22").status < 2


def compacted_early():
    """Twice just past 128,000 less Pi's reserve, on a model that is listed at 200,000."""
    session = Builder(model=LISTED["model"])
    session.provider = LISTED["provider"]
    for _ in range(2):
        session.turn(tokens=110_000)
        session.compaction(session.turn(results=0))
    session.turn()
    return session.write()


@pytest.mark.parametrize("budget", ["--max-context-percent=95", "--no-overflow"])
@pytest.mark.parametrize(
    ("make", "why"),
    [
        (with_a_miss, "is in no catalogue"),
        (lambda: billed((0, 250_000), **LISTED), "as a prompt shows"),
        (compacted_early, "from where Pi compacted"),
    ],
)
def test_a_guessed_window_cannot_be_judged(make, why, budget):
    message = refusal(make(), budget)
    assert message.startswith(FILE)
    assert message.endswith(f"{why}; give --window")
    assert failures(FILE, budget, "--window", "1M") == []
    assert failures(FILE, "--max-cost", 100) == []


def test_a_listed_window_is_no_guess():
    assert failures(billed((0, 100_000), **LISTED), "--max-context-percent", 50) == []
    assert failures(compacted_early(), "--max-context-percent", 60, "--window", "listed") == []


def test_a_failure_in_any_window_is_a_failure():
    ((_, _, percent, _),) = failures(compacted_early(), "--max-context-percent", 50)
    assert 55 < percent < 60  # of the listed window, the largest that it can have had
    session = short()
    session.reply(stop="error", errorMessage="prompt is too long: 201000 tokens")
    assert failures(session.write(), "--no-overflow") == [(FILE, 10, 1, 0)]
    assert failures(with_a_miss(), "--no-overflow", "--max-cost", 0.5) == [(FILE, 7, 0.51, 0.5)]


@pytest.mark.parametrize(
    ("scenario", "needs_window"),
    [
        ("slim = true", False),
        ("mask = true\nmask-keep = 1\nmask-min-free = 100\nmask-trigger = 1000", False),
        ("mask = true\nmask-keep = 1\nmask-min-free = 100", True),
        ('policy = "dp"', True),
        ('policy = "pi"', True),
        ('policy = "none"', True),  # its prompts outgrow any that were recorded
    ],
)
def test_savings_need_the_window_only_where_they_depend_on_it(scenario, needs_window):
    Path("siftkit.toml").write_text(f"[scenarios.own]\n{scenario}\n")
    budget = varied().write(), "--scenario", "own", "--min-savings-percent", -900
    if needs_window:
        assert refusal(*budget).endswith("give --window")
    assert failures(*budget, *["--window", "200k"] * needs_window) == []
