"""Every report that credits DP says what its compactions destroyed."""

import pytest

from siftkit.reports.dropped_history import DroppedHistory
from tests.build import Builder
from tests.cli import document, run

WINDOW = ("--window", 100_000, "--summary-tokens", 500)
FIELDS = ("dropped_prompts", "dropped_tokens", "cancelled_compactions")


def many_turns(name="session.jsonl", start=1_790_000_000):
    session = Builder(name, start=start)
    for _ in range(40):
        session.turn(2, 2500)
    return session.write(name)


def test_replay_counts_each_compaction_and_the_total():
    report = document("replay", many_turns(), *WINDOW)
    first, *later = (row for row in report["rows"] if row["decision"] == "compact")
    assert (first["dropped_prompts"], first["dropped_tokens"]) == (0, 0)
    # DP drops just what its previous compaction kept.
    assert later[0]["dropped_tokens"] == pytest.approx(first["kept_tokens"], rel=0.05)
    total = report["total"]
    for name in ("dropped_prompts", "dropped_tokens"):
        assert total[name] == sum(row[name] for row in later) > 0
    assert total["wiped_summaries"] == sum(row["wiped_summary"] for row in later)
    assert "Neither kept nor summarised" in run("replay", "session.jsonl", *WINDOW).out


def test_every_report_gives_the_same_count():
    paths = [many_turns("a.jsonl"), many_turns("b.jsonl", 1_790_100_000)]
    replay = document("replay", *paths, *WINDOW)
    said = f"{replay['total']['dropped_prompts']} of your prompts, without summarising them"
    assert said in replay["verdict"]
    assert said in document("savings", *paths, *WINDOW, "--no-sift", "--no-slim")["verdict"]
    compare = document("compare", *paths, *WINDOW, "--scenario", "dp")
    assert said in compare["verdict"]
    assert [compare["rows"][0][each] for each in FIELDS] == [replay["total"][f] for f in FIELDS]


def test_pi_alone_destroys_nothing():
    report = document("replay", many_turns(), *WINDOW, "--policy", "pi")
    assert report["total"]["compactions"] > 1
    assert [report["total"][each] for each in FIELDS] == [0, 0, 0]
    shown = run("replay", "session.jsonl", *WINDOW, "--policy", "pi").out
    assert "DP" not in shown


def test_cancelled_compactions():
    session = Builder()
    session.turn(30, 3000)
    options = ("--window", 200_000, "--policy", "dp+pi", "--compact-at", 50_000)
    report = document("replay", session.write(), *options)
    count = report["total"]["cancelled_compactions"]
    assert count == sum(row["cancelled_compactions"] for row in report["rows"]) > 1
    assert f"cancelled Pi's own compaction {count} times" in report["verdict"]
    assert f"cancel Pi's {count} times" in run("replay", "session.jsonl", *options).out


def test_a_summary_that_is_wiped():
    session = Builder()
    for _ in range(6):
        session.turn(2, 5000)
    session.turn(28, 3000)  # the next cut falls within this turn, with no history before it
    report = document("replay", session.write(), *WINDOW)
    assert report["total"]["wiped_summaries"] > 0
    assert "earlier summar" in report["verdict"]
    assert any(row["wiped_summary"] for row in report["rows"])


def test_the_sentence():
    assert DroppedHistory().sentence() == ""
    assert DroppedHistory(2, 3000, 1, 4).sentence() == (
        " DP would have dropped 3.0k tokens, including 2 of your prompts, without summarising"
        " them, wiped 1 earlier summary, and cancelled Pi's own compaction 4 times."
    )
