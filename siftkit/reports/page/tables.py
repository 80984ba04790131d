"""These functions cut the reports' tables down to what a reader of the page needs."""

from msgspec.structs import replace

from siftkit.history.history import SessionResult
from siftkit.reports import ranges
from siftkit.reports.page.job import SessionFigures
from siftkit.reports.report import NOTICEABLE_DOLLARS, Column, Report, Row, Table
from siftkit.reports.savings.by_result import FIXED_COST
from siftkit.reports.savings.fields import cautious_end
from siftkit.reports.savings.saving import Saving
from siftkit.reports.top_rows import REST, with_top_rows

_MOST_TOOLS, _MOST_SECTIONS = 8, 8
_LEAST_SHOWN = 0.00005  # dollars; less is printed as nothing
_TOOL_COLUMNS = [
    Column("name", "tool"),
    Column("lossy", "results cut", "count"),
    Column("retrievals", "read again", "count"),
    Column("saved_tokens", "tokens saved", "tokens"),
    Column("saved_cost", "saved if nothing is read again", "dollars"),
    ranges.column(),
]
_DEAREST_COLUMNS = [
    Column("name", "session"),
    Column("bill", "bill", "dollars"),
    ranges.column(),
    Column("requests", "requests", "count"),
    Column("model", "model"),
]


def with_losses_marked(table: Table) -> Table:
    """Add a column that says which rows lose money, so that colour is not the only sign."""
    rows = [row | {"outcome": _outcome(row)} for row in table.rows]
    return replace(table, rows=rows, columns=[*table.columns, Column("outcome", "outcome")])


def _outcome(row: Row) -> str:
    if REST in row or row["name"] == FIXED_COST:
        return ""
    least, most = sorted(_ends(row))
    if most <= -_LEAST_SHOWN:
        return "loses money"
    return "not certain: may lose money" if least <= -_LEAST_SHOWN else ""


def _ends(row: Row) -> tuple[float, float]:
    """Return the cautious saving, and the one that pays only for quoted text."""
    return ranges.judged_saving(row), row["saved_cost_after_retrievals"]


def with_top_tools(report: Report) -> Report:
    """Keep the tools with most at stake, the largest loss first, and one row for all the rest."""

    def stake(row: Row) -> tuple[float, int]:
        dollars = max(map(abs, (row["saved_cost"], *_ends(row))))
        return dollars * (dollars > NOTICEABLE_DOLLARS), abs(row["saved_tokens"])

    def losses_first(row: Row) -> tuple[bool, float]:
        return row["name"] == FIXED_COST, min(*_ends(row), 0)

    table = report.tables[0]
    rows = sorted(table.rows, key=stake, reverse=True)
    count = min(sum(any(stake(row)) for row in rows), _MOST_TOOLS)
    rows[:count] = sorted(rows[:count], key=losses_first)
    whole = Table(table.name, _TOOL_COLUMNS, rows, table.total, top=max(count, 1))
    (kept,) = with_top_rows(replace(report, tables=[whole])).tables
    return replace(report, tables=[with_losses_marked(kept)])


def with_top_sections(report: Report) -> Report:
    """Keep the dearest parts of the system prompt, and one row for all the rest."""
    table = report.tables[0]
    columns = [each for each in table.columns if each.key != "requests"]
    return with_top_rows(
        replace(report, tables=[replace(table, columns=columns)]), at_most=_MOST_SECTIONS
    )


def dearest(sessions: list[SessionResult[SessionFigures]], savings: list[Saving]) -> Table:
    """List the sessions that the page draws, each with its bill and its saving."""
    rows = []
    for session, saved in zip(sessions, savings, strict=True):
        spent = session.result.sources.caveats.spent
        rows.append(
            {
                "name": session.file,
                "bill": spent.cost,
                "saved_cost_after_retrievals": saved.after_loss,
                "saved_cost_cautious": cautious_end(saved),
                "replies_without_usage": spent.replies_without_usage,
                "requests": spent.requests,
                "model": session.result.model,
                "unpriced_tokens": spent.unpriced_tokens * (not spent.cost),
            }
        )
    return with_losses_marked(Table("rows", _DEAREST_COLUMNS, rows))
