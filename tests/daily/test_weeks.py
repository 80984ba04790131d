"""Weeks start on Monday where the user is, and only whole ones are compared."""

import time
from datetime import UTC, datetime

import pytest

import siftkit
from siftkit.history.calendar import period, zone_named
from tests.build import RATES, Builder, usage
from tests.cli import document, rows, run


def seconds(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def spending(dollars_at):
    """Write one session that spends these dollars at these times. None stands for no price."""
    session = Builder(start=seconds(min(dollars_at)) - 60)
    for moment, dollars in dollars_at.items():
        session.now = seconds(moment)
        session.model = "test-model" if dollars else "unpriced-model"
        session.user()
        session.reply(usage=usage(1000, rates=RATES | {"input": 1000.0 * (dollars or 0)}))
    return session.write()


def weeks(path, *options, zone="UTC"):
    return [
        (row["week"], row["cost"], row["cost_change"], row["cost_change_share"], row["remark"])
        for row in rows("stats", path, "--by-week", "--timezone", zone, *options)
    ]


@pytest.fixture
def march():
    return spending({"2026-03-03": 1, "2026-03-08": 3, "2026-03-10": 6, "2026-03-25": 2})


def test_each_week_is_compared_with_the_calendar_week_before(march):
    assert weeks(march) == [
        ("2026-03-02", 4, None, None, ""),
        ("2026-03-09", 6, 2, 0.5, ""),
        ("2026-03-23", 2, 2, None, "after an empty week"),
    ]
    printed = run("stats", march, "--by-week", "--timezone", "UTC").out
    assert "2026-03-09 1 $6.00 +$2.00 +50.0%" in " ".join(printed.split())
    assert siftkit.stats(march, by="week", timezone="UTC").rows[1]["cost_change"] == 2


def test_the_week_turns_at_local_midnight():
    path = spending({"2026-12-28T03:00": 1, "2026-12-28T06:00": 2})
    assert [each[:2] for each in weeks(path)] == [("2026-12-28", 3)]
    local = weeks(path, zone="America/New_York")
    assert [each[:2] for each in local] == [("2026-12-21", 1), ("2026-12-28", 2)]


def test_a_week_that_is_cut_short_is_not_compared(march):
    assert weeks(march, "--since", "2026-03-05", "--until", "2026-03-25") == [
        ("2026-03-02", 3, None, None, "cut short by --since"),
        ("2026-03-09", 6, None, None, "after an incomplete week"),
        ("2026-03-23", 2, None, None, "cut short by --until"),
    ]
    assert weeks(march, "--since", "2026-03-02", "--until", "2026-03-15") == weeks(march)[:2]
    assert weeks(march, "--since", "2026-03-09")[0] == ("2026-03-09", 6, None, None, "")


def test_an_unfinished_week_is_not_compared(march, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: seconds("2026-03-26"))
    assert weeks(march)[-1] == ("2026-03-23", 2, None, None, "not over yet")
    verdict = document("stats", march, "--by-week", "--timezone", "UTC")["verdict"]
    assert verdict.endswith("The week from 2026-03-09 cost $6.00, $2.00 more than the week before.")


def test_an_unpriced_week_is_not_taken_for_a_free_one():
    path = spending({"2026-03-03": 1, "2026-03-10": None, "2026-03-17": 2})
    assert [each[2:] for each in weeks(path)[1:]] == [
        (None, None, "cost mostly unknown"),
        (None, None, "after an incomplete week"),
    ]


@pytest.mark.parametrize(
    ("text", "now", "start", "end"),
    [
        ("last-week", "2026-11-03T02:00", "2026-10-26T04:00", "2026-11-02T05:00"),
        ("last-week", "2026-11-02T04:00", "2026-10-19T04:00", "2026-10-26T04:00"),  # still Sunday
        ("Last-Month", "2026-03-31T12:00", "2026-02-01T05:00", "2026-03-01T05:00"),
        ("last-month", "2027-01-02T12:00", "2026-12-01T05:00", "2027-01-01T05:00"),
    ],
)
def test_the_last_week_and_month(text, now, start, end, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: seconds(now))
    assert period("--since", text, zone_named("America/New_York")) == (seconds(start), seconds(end))


def test_both_ends_choose_just_the_last_week(march, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: seconds("2026-03-18"))
    found = weeks(march, "--since", "last-week", "--until", "last-week")
    assert found == [("2026-03-09", 6, None, None, "")]
