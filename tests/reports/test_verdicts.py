"""Verdicts tell one story: their figures agree, and they admit what is not known."""

import json
import os
import random
import re
from pathlib import Path

import pytest

from siftkit.reports import caveats, words
from siftkit.reports.spending import Spending
from tests.build import RATES, Builder, usage
from tests.cases.test_figures import CASES, right
from tests.cli import document, run
from tests.generate import session_tree
from tests.shared import needs_shared

MONEY = r"\$[\d,]+(?:\.\d+)?"
COMMANDS = ["savings", "replay", "compare"]


def amounts(text):
    return [float(re.sub("[$,]", "", each)) for each in re.findall(MONEY, text)]


def assert_no_part_exceeds_its_whole(verdict):
    parts = re.findall(rf"saved (?:between {MONEY} and )?{MONEY} of {MONEY}", verdict)
    for part in parts:
        *saved, whole = amounts(part)
        assert max(saved) <= whole, verdict
    for share in re.findall(rf"saved {MONEY} \(([\d.]+)% of the bill", verdict):
        assert float(share) <= 100, verdict


@pytest.mark.parametrize("seed", range(6))
def test_verdicts_over_generated_histories(seed):
    chance = random.Random(seed)
    paths = [session_tree(10 * seed + n, chance.randint(8, 25)).write(f"{n}.jsonl") for n in (0, 1)]
    options = [
        *("--policy", chance.choice(["dp", "pi", "dp+pi"]), "--sift", "--slim"),
        *("--keep-recent-tokens", 2000, "--reserve-tokens", 8000),
        *chance.choice([("--window", 25_000), ("--window", 40_000), ()]),
    ]
    savings, replay = (document(command, *paths, *options) for command in ("savings", "replay"))
    total = replay["total"]
    start = total["bill"] + total["estimated_summary_cost"]
    for cost, saved in (
        ("cost", "saved_cost_after_retrievals"),
        ("cost_cautious", "saved_cost_cautious"),
    ):
        assert total[cost] + total[saved] == pytest.approx(start)
        assert savings["total"][saved] == pytest.approx(total[saved])
        assert words.dollars(total[cost]) in replay["verdict"]
        for report in (savings, replay):
            assert words.dollars(abs(total[saved])) in report["verdict"]
    # A cost and a saving beside their sum could be a cent apart from it.
    assert not re.search(rf"cost {MONEY} .*?{MONEY} of {MONEY}", replay["verdict"])
    for report in (savings, replay):
        assert_no_part_exceeds_its_whole(report["verdict"])
        is_said = "measured from the bill plus" in report["verdict"]
        assert is_said == bool(total["estimated_summary_cost"])


def test_a_doubtful_part_that_exceeds_the_whole_is_not_given():
    sure, guessed = (
        caveats.Caveats(Spending(), rests_on_a_guessed_window=each) for each in (False, True)
    )
    said = caveats.doubt([(guessed, 76.85), (sure, -2.01)])
    assert said == " Without 1 session with a guessed window, the change would have added $2.01."
    assert caveats.doubt([(guessed, 5.0)]).startswith(" All of that comes from 1 session")
    assert caveats.doubt([(sure, 5.0)]) == ""


def test_a_saving_above_the_bill_says_what_it_is_measured_from():
    session = Builder()
    for _ in range(12):
        session.compaction(session.turn(1, 200), 6000)
        session.context = session.context[1:]
    session.turn()
    for command in ("savings", "replay"):
        report = document(command, session.write(), "--policy", "none")
        assert report["total"]["saved_cost_after_retrievals"] > report["total"]["bill"]
        assert "measured from the bill plus" in report["verdict"]
        assert_no_part_exceeds_its_whole(report["verdict"])
        assert not re.search(r"\d{3}\.\d%", run(command, "session.jsonl", "--policy", "none").out)


def test_settings_of_today_do_not_move_what_was_achieved():
    session = Builder(provider="anthropic", model="claude-sonnet-4-5")
    for number in range(24):
        first = session.turn(2, 6000)
        if number % 12 == 11:
            session.compaction(first, fromHook=True, usage=usage(9000, 500))
    session.turn()

    def achieved():
        return document("savings", session.write())["total"]["achieved_cost"]

    before, folder = achieved(), Path(os.environ["PI_CODING_AGENT_DIR"])
    own = {"anthropic/claude-sonnet-4-5": {"reserveTokens": 950_000}}
    folder.mkdir()
    for compaction in (
        {"reserveTokens": 150_000, "keepRecentTokens": 5000},
        {"modelOverrides": own},
    ):
        (folder / "settings.json").write_text(json.dumps({"compaction": compaction}))
        assert achieved() == before != 0


@needs_shared
def test_an_opaque_summary():
    case = CASES / "opaque-summary"
    options = ("--agent-dir", case / "agent", "--policy", "pi", "--compact-at", "100k")
    total = document("replay", case / "sessions", *options)["total"]
    assert 0 < total["saved_cost_after_retrievals"] <= right("opaque-summary")[-1]


@pytest.mark.parametrize("command", COMMANDS)
def test_mostly_unpriced(command):
    priced, free = Builder("priced"), Builder("free", model="local", start=1_790_100_000)
    free.rates = dict.fromkeys(RATES, 0)
    priced.turn()
    free.turn(20)
    paths = priced.write("a.jsonl"), free.write("b.jsonl")
    assert "unpriced" in document(command, *paths)["verdict"]
    assert "unpriced" not in document(command, paths[0])["verdict"]


@pytest.mark.parametrize("command", [*COMMANDS, "savings --by-session", "savings --by-tool"])
@pytest.mark.parametrize("count", [1, 2])
def test_without_usage_nothing_is_free_and_no_price_is_asked_for(command, count):
    paths = []
    for number in range(count):
        session = Builder(f"session-{number}", start=1_790_000_000 + 9000 * number)
        session.user()
        session.reply(usage=usage())
        paths.append(session.write(f"{number}.jsonl"))
    result = run(*command.split(), *paths, "-v")
    assert result.status == 0
    assert "unknown" in result.out
    assert not re.search(r"\$0\.00|--price", result.out + result.err)
