"""Days are local, and periods are named as people name them."""

import time
from datetime import UTC, datetime

import pytest

from siftkit.history.calendar import period, zone_named
from tests.cli import document, rows, run
from tests.daily.histories import in_pi_folder, worked


def seconds(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


@pytest.fixture
def move_to(monkeypatch):
    def move(zone):
        monkeypatch.setenv("TZ", zone)
        time.tzset()

    yield move
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("today", "2026-11-02T05:00", "2026-11-03T05:00"),
        ("Yesterday", "2026-11-01T04:00", "2026-11-02T05:00"),  # the clocks went back
        ("7d", "2026-10-26T04:00", "2026-10-27T04:00"),
        ("1w", "2026-10-26T04:00", "2026-10-27T04:00"),
        ("12h", "2026-11-02T14:00", "2026-11-02T14:00"),
        ("2026-12", "2026-12-01T05:00", "2027-01-01T05:00"),
        ("2026-02", "2026-02-01T05:00", "2026-03-01T05:00"),
        ("2026-07-04", "2026-07-04T04:00", "2026-07-05T04:00"),
        ("2026-07-04T10:00", "2026-07-04T14:00", "2026-07-04T14:00"),
        ("2026-07-04T10:00Z", "2026-07-04T10:00", "2026-07-04T10:00"),
    ],
)
@pytest.mark.parametrize("zone", ["america/new_york", "local"])
def test_periods(text, start, end, zone, move_to, monkeypatch):
    move_to("America/New_York")
    monkeypatch.setattr(time, "time", lambda: seconds("2026-11-03T02:00:30"))
    assert period("--since", text, zone_named(zone)) == (seconds(start), seconds(end))


@pytest.mark.parametrize(
    "option",
    [
        "--since=2026-13",
        "--since=99999999999d",
        "--until=9999-12-31",
        "--timezone=Mars",
        "--timezone=/",
    ],
)
def test_what_cannot_be_meant_is_refused(option):
    result = run("stats", option, worked("a").write())
    assert result.status == 2
    assert result.err.startswith(f"error: {option.partition('=')[0]} must be")


@pytest.fixture
def new_years_eve():
    return worked("a", start=seconds("2026-12-31T20:00")).write()


def test_the_cache_follows_the_zone(new_years_eve, move_to):
    def day(*options):
        return rows("savings", "--by-day", new_years_eve, *options)[0]["name"]

    move_to("UTC")
    assert (day(), day("--timezone", "Asia/Tokyo")) == ("2026-12-31", "2027-01-01")
    move_to("Asia/Tokyo")
    assert (day(), day("--timezone", "utc")) == ("2027-01-01", "2026-12-31")


def test_check_stays_in_utc(new_years_eve, move_to):
    move_to("Asia/Tokyo")
    assert run("stats", new_years_eve, "--until", "2026-12").status == 2
    assert run("check", new_years_eve, "--until", "2026-12", "--max-cost", "9").status == 0


@pytest.mark.parametrize(
    ("by", "names"), [("project", {"/p0", "/p1"}), ("month", {"2026-09", "2026-10", "2026-11"})]
)
def test_savings_by_project_and_month_add_up(by, names):
    for number in range(4):
        in_pi_folder(worked(f"s{number}", turns=3, day=20 * number, cwd=f"/p{number % 2}"))
    found, whole = rows("savings", f"--by-{by}"), document("savings")["total"]
    assert {row["name"] for row in found} == names
    for key in ("bill", "saved_cost", "saved_cost_after_retrievals"):
        assert sum(row[key] for row in found) == pytest.approx(whole[key])
        assert whole[key]
