"""`stats --by-week` gives the bill of each week from Monday, and its change from the one before."""

import time
from datetime import date, datetime, timedelta

from siftkit.history.calendar import UNKNOWN
from siftkit.history.history import History
from siftkit.history.scope import Scope
from siftkit.reports import words
from siftkit.reports.report import Column, Report, Row, Table, ratio, summed, summed_by
from siftkit.reports.spending import Spending, known
from siftkit.reports.stats.totals import StatsJob, mark_subagent, notes_on, spending_row, verdict_on

_WEEK = timedelta(7)
_COLUMNS = [
    Column("week", "week from\nMonday"),
    Column("requests", "requests", "count"),
    Column("cost", "cost", "dollars"),
    Column("printed_change", "change from\nweek before", "printed"),
    Column("cost_change_share", "in\npercent", "change"),
    Column("remark", "remark"),
]


def weeks(history: History) -> Report:
    sessions = history.survey(StatsJob("week"))
    for each in sessions:
        mark_subagent(each, each.result.values())
    by_week = summed_by(item for each in sessions for item in each.result.items())
    rows = [
        {"week": week} | spending_row(by_week[week]) | _change(week, by_week, history.scope)
        for week in sorted(by_week)
    ]
    shown = [row | {"printed_change": _printed_change(row)} for row in rows]
    spent = summed(Spending(), by_week.values())
    total = spending_row(spent)
    columns = _COLUMNS if any(row["remark"] for row in rows) else _COLUMNS[:-1]
    table = Table("rows", columns, shown, total, keeps_last=True)
    verdict = verdict_on(spent, sessions) + _latest_change(rows)
    return Report(rows, [known(table)], total, verdict, notes_on(spent, sessions))


def _change(week: str, by_week: dict[str, Spending], scope: Scope) -> Row:
    """Compare a week with the one before, but only if the cost of both is known in full."""
    change = share = None
    remark = "" if week == UNKNOWN else _why_partial(date.fromisoformat(week), by_week, scope)
    is_whole = week != UNKNOWN and not remark
    if is_whole and week != min(by_week):
        monday = date.fromisoformat(week) - _WEEK
        before = by_week.get(monday.isoformat(), Spending())
        if _why_partial(monday, by_week, scope):
            remark = "after an incomplete week"
        else:
            change = by_week[week].cost - before.cost
            share = ratio(change, before.cost)
            remark = "" if before.cost else "after an empty week"
    return {
        "is_whole_week": is_whole,
        "cost_change": change,
        "cost_change_share": share,
        "remark": remark,
    }


def _why_partial(monday: date, by_week: dict[str, Spending], scope: Scope) -> str:
    """Say why the figure is not the cost of the whole week, or return "" if it is."""
    midnight = datetime(monday.year, monday.month, monday.day)
    start = scope.zone.seconds(midnight)
    if start > time.time():  # only a wrong clock gives this, perhaps with the last year there is
        return "dated in the future"
    end = scope.zone.seconds(midnight + _WEEK)
    if scope.since is not None and scope.since > start:
        return "cut short by --since"
    if end > time.time():
        return "not over yet"
    if scope.until is not None and scope.until < end:
        return "cut short by --until"
    spent = by_week.get(monday.isoformat(), Spending())
    return "cost mostly unknown" if spent.is_mostly_unpriced or spent.is_unknown else ""


def _printed_difference(row: Row) -> float:
    """Subtract the two weeks' costs as they are printed."""
    return words.as_printed(row["cost"]) - words.as_printed(row["cost"] - row["cost_change"])


def _printed_change(row: Row) -> str | None:
    if row["cost_change"] is None:
        return None
    difference = _printed_difference(row)
    return "+" * (difference > 0) + words.dollars(difference)


def _latest_change(rows: list[Row]) -> str:
    row = next((row for row in reversed(rows) if row["cost_change"] is not None), None)
    if row is None:
        return ""
    difference = _printed_difference(row)
    how = f"{words.dollars(abs(difference))} {'more' if difference > 0 else 'less'} than"
    if not difference:
        how = "the same as"
    elif row["cost_change_share"] is None:
        how = "and nothing was spent in"
    return f" The week from {row['week']} cost {words.dollars(row['cost'])}, {how} the week before."
