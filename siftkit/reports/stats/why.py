"""`stats --why` splits the bill into causes that add up, and names the largest."""

from collections.abc import Collection

from msgspec import Struct

from siftkit.history.bill_job import BilledSession, BillJob
from siftkit.history.history import History
from siftkit.reports import words
from siftkit.reports.causes import MEANINGS, MISSES, SUBAGENTS, TIER, Causes, causes_of
from siftkit.reports.report import NOTICEABLE_DOLLARS, Column, Report, Row, Table, ratio, summed
from siftkit.reports.spending import Spending, spending
from siftkit.reports.stats.totals import notes_on, verdict_on

_COLUMNS = [
    Column("cause", "cause"),
    Column("cost", "cost", "printed"),
    Column("share_of_bill", "share", "share"),
    Column("meaning", "what it is"),
]


class SessionCauses(Struct):
    """Holds one session's bill, whole and by cause."""

    causes: Causes
    spent: Spending


class WhyJob(BillJob[SessionCauses], frozen=True):
    """Splits one session's bill by cause."""

    result = SessionCauses

    def run(self, session: BilledSession) -> SessionCauses:
        return SessionCauses(causes_of(session), spending(session)[""])


def why(history: History) -> Report:
    sessions = history.survey(WhyJob())
    for each in sessions:
        if each.parent is not None:  # a subagent's own file does not say that it is one
            each.result.causes.costs = {SUBAGENTS: each.result.spent.cost}
    causes = summed(Causes(), (each.result.causes for each in sessions))
    spent = summed(Spending(), (each.result.spent for each in sessions))
    table = causes_table(causes.costs, spent.cost)
    said = [verdict_on(spent, sessions, with_parts=False), largest_cause(table)]
    said += differences(causes, spent)
    total = {"cost": spent.cost, "unpriced_tokens": spent.unpriced_tokens}
    verdict = " ".join(filter(None, said))
    return Report(
        _rows(causes.costs, spent.cost), [table], total, verdict, notes_on(spent, sessions)
    )


def _rows(costs: dict[str, float], bill: float) -> list[Row]:
    """List every cause, the largest first."""
    known = {cause: cost for cause, cost in costs.items() if cost > NOTICEABLE_DOLLARS}
    return [
        {
            "cause": cause,
            "cost": known.get(cause, 0.0),
            "share_of_bill": ratio(known.get(cause, 0.0), bill),
            "meaning": MEANINGS[cause],
        }
        for cause in sorted(MEANINGS, key=lambda cause: -known.get(cause, 0.0))
    ]


def causes_table(costs: dict[str, float], bill: float) -> Table:
    """Lay out the causes that cost anything, rounded so that they add up as printed."""
    rows = [row for row in _rows(costs, bill) if row["cost"]]
    if not rows:
        return Table("rows", _COLUMNS, [], top=None)
    digits = max(words.dollar_digits(bill), 2)
    amounts = {row["cause"]: row["cost"] for row in rows}
    # Plain `stats` prints these two as well, so they are rounded as it rounds them.
    dollars = _rounded(amounts, bill, digits, (MISSES, SUBAGENTS))
    shares = _rounded({cause: cost / bill for cause, cost in amounts.items()}, 1.0, 3)
    for row in rows:
        row["cost"] = f"${dollars[row['cause']]:,.{digits}f}"
        row["share_of_bill"] = shares[row["cause"]]
    total = {"cost": f"${bill:,.{digits}f}", "share_of_bill": 1.0}
    return Table("rows", _COLUMNS, rows, total, top=None)


def _rounded(
    parts: dict[str, float], whole: float, digits: int, to_nearest: Collection[str] = ()
) -> dict[str, float]:
    """Round parts so that they add up to the rounded whole. The largest remainders go up."""
    unit = 10**digits
    floors = {name: int(part * unit) for name, part in parts.items()}

    def claim(name: str) -> float:
        if name in to_nearest:
            return 1 if round(parts[name], digits) > floors[name] / unit else -1
        return float(parts[name] * unit - floors[name])

    spare = round(round(whole, digits) * unit) - sum(floors.values())
    raised = sorted(parts, key=claim, reverse=True)[: max(spare, 0)]
    return {name: (floor + (name in raised)) / unit for name, floor in floors.items()}


def largest_cause(table: Table) -> str:
    if not table.rows:
        return ""
    row = table.rows[0]
    name = f"a {TIER}" if row["cause"] == TIER else row["cause"]
    share = words.percent(row["share_of_bill"])
    return f"The largest cause is {name}: {row['cost']}, or {share} of the bill."


def differences(causes: Causes, spent: Spending) -> list[str]:
    """Say why another view gives another figure, and what the bill leaves out."""
    said = []
    here, in_stats, in_misses = map(
        words.dollars, (causes.costs.get(MISSES, 0.0), spent.missed_cost, causes.every_miss_cost)
    )
    if in_stats != here:
        said.append(
            f"`stats` gives {in_stats} for cache misses, as it includes the subagents' own."
        )
    if in_misses != in_stats:
        said.append(
            f"`stats --misses` gives {in_misses} for cache misses, as it also counts the caching"
            " after a summary."
        )
    if (whole := words.dollars(causes.whole_tier_cost)) != words.dollars(causes.costs.get(TIER, 0)):
        said.append(
            "The dearer tier also raised the cost of other causes, such as cache misses; with"
            f" that, it added {whole}."
        )
    if causes.unbilled_summaries and spent.cost:
        summaries = words.counted(causes.unbilled_summaries, "summary", "summaries")
        said.append(f"The bill leaves out the writing of {summaries}, whose cost was not recorded.")
    return said
