"""These functions cut the reports' tables down to what a reader of the page needs."""

from msgspec.structs import replace

from siftkit.history.history import Surveyed
from siftkit.reports.page.job import SessionFigures
from siftkit.reports.report import NOTICEABLE_DOLLARS, Column, Report, Row, Table, ratio
from siftkit.reports.savings.by_result import FIXED_COST
from siftkit.reports.top import topped

_MOST_TOOLS, _MOST_SECTIONS = 8, 8
_TOOL_COLUMNS = [
    Column("name", "tool"),
    Column("lossy", "results cut", "count"),
    Column("retrievals", "read again", "count"),
    Column("saved_tokens", "tokens saved", "tokens"),
    Column("saved_cost", "saved before loss", "dollars"),
    Column("saved_cost_after_retrievals", "saved after loss", "dollars"),
]
_TRADE_COLUMNS = [
    Column("label", "settings"),
    Column("saved_cost_after_retrievals", "saves after loss", "dollars"),
    Column("requests_per_compaction", "requests to a summary", "count"),
    Column("ruled_out", "ruled out"),
]
_DEAREST_COLUMNS = [
    Column("name", "session"),
    Column("bill", "bill", "dollars"),
    Column("saved", "saved after loss", "dollars"),
    Column("share", "share of its bill", "share"),
    Column("requests", "requests", "count"),
    Column("model", "model"),
]


def trades(advice: Report) -> Table:
    return replace(advice.tables[0], columns=_TRADE_COLUMNS)


def with_top_tools(report: Report) -> Report:
    """The largest stakes, gain or loss, and one row for all the rest."""

    def stake(row: Row) -> tuple[float, int]:
        dollars = max(abs(row["saved_cost"]), abs(row["saved_cost_after_retrievals"]))
        return dollars * (dollars > NOTICEABLE_DOLLARS), abs(row["saved_tokens"])

    table = report.tables[0]
    rows = sorted(table.rows, key=stake, reverse=True)
    count = min(sum(any(stake(row)) for row in rows), _MOST_TOOLS)
    rows[:count] = sorted(rows[:count], key=lambda row: row["name"] == FIXED_COST)
    whole = Table(table.name, _TOOL_COLUMNS, rows, table.total, top=max(count, 1))
    return topped(replace(report, tables=[whole]))


def with_top_sections(report: Report) -> Report:
    """Keep the dearest parts of the system prompt, and one row for all the rest."""
    table = report.tables[0]
    columns = [each for each in table.columns if each.key != "requests"]
    return topped(replace(report, tables=[replace(table, columns=columns)]), at_most=_MOST_SECTIONS)


def dearest(sessions: list[Surveyed[SessionFigures]], savings: list[float]) -> Table:
    rows = []
    for session, saved in zip(sessions, savings, strict=True):
        spent = session.result.sources.caveats.spent
        rows.append(
            {
                "name": session.file,
                "bill": spent.cost,
                "saved": saved,
                "share": ratio(saved, spent.cost),
                "requests": session.result.requests,
                "model": session.result.model,
                "unpriced_tokens": spent.unpriced_tokens * (not spent.cost),
            }
        )
    return Table("rows", _DEAREST_COLUMNS, rows)
