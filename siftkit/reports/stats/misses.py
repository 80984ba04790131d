"""`stats --misses`: every cache miss, its cause, and the dollars by cause."""

from collections import defaultdict

from msgspec import Struct
from msgspec.structs import asdict

from siftkit.engine.ledger.misses import AFTER_COMPACTION, EXPIRED, HISTORY_CHANGED, every_miss
from siftkit.history.bill_job import BilledSession, BillJob
from siftkit.history.history import History, SessionResult
from siftkit.reports import words
from siftkit.reports.naming import SESSION_COLUMNS, session_fields
from siftkit.reports.report import Column, Report, Row, Table, ratio, summed
from siftkit.reports.spending import Spending, of_the_bill, spending
from siftkit.reports.stats.totals import notes_on

# Facts about each cause. Whether a setting would pay is for `tune` to say.
_WHAT_HELPS = {
    EXPIRED: "Pauses shorter than the cache lasts, or a smaller context before a long one",
    "new-turn": "A system prompt that stays the same from turn to turn",
    HISTORY_CHANGED: "Pruning or rewriting the history less often",
    "prompt-change": "Fewer changes of tools, prompt or earlier messages",
    "model-switch": "Switching model while the context is small",
    "thinking-change": "Setting the thinking level at the start",
    AFTER_COMPACTION: "Nothing: a summary starts a new cache",
    "unexplained": "Nothing that the transcript shows",
}
_DEAREST_SHOWN = 10


class PricedMiss(Struct, array_like=True, gc=False):
    """Describes one cache miss, with its cause and its cost."""

    line: int
    cause: str
    gap_seconds: float
    tokens: int
    cost: float
    model: str
    unpriced_tokens: int


class SessionMisses(Struct):
    """Holds one session's cache misses."""

    misses: list[PricedMiss]
    spent: Spending


class MissesJob(BillJob[SessionMisses], frozen=True):
    """Finds and prices one session's cache misses."""

    result = SessionMisses

    def run(self, session: BilledSession) -> SessionMisses:
        return SessionMisses(counted_misses(session), spending(session)[""])


def counted_misses(session: BilledSession) -> list[PricedMiss]:
    found = []
    for miss in every_miss(session.trace, session.prices):
        if session.counted[miss.position]:
            step, gap = session.trace.steps[miss.position], round(miss.gap_seconds, 3)
            unpriced = 0 if session.prices.tiers(step.model) else miss.tokens
            found.append(
                PricedMiss(step.line, miss.cause, gap, miss.tokens, miss.cost, step.model, unpriced)
            )
    return found


def misses(history: History) -> Report:
    return misses_report(history.survey(MissesJob()))


def misses_report(sessions: list[SessionResult[SessionMisses]]) -> Report:
    spent = summed(Spending(), (each.result.spent for each in sessions))
    rows: list[Row] = []
    for each in sessions:
        naming = session_fields(each) if each.result.misses else {}
        rows += ({"file": each.file} | asdict(miss) | naming for miss in each.result.misses)
    grouped: defaultdict[str, list[Row]] = defaultdict(list)
    for row in rows:
        grouped[row["cause"]].append(row)
    causes = [
        {"cause": cause} | _sums(own) | {"what_helps": _WHAT_HELPS[cause]}
        for cause, own in grouped.items()
    ]
    causes.sort(key=_rank)
    total = _sums(rows)
    total |= {"bill": spent.cost, "share_of_bill": ratio(total["cost"], spent.cost)}
    amounts = Column("tokens", "tokens", "tokens"), Column("cost", "cost", "dollars")
    by_cause = [
        Column("cause", "cause"),
        Column("misses", "misses", "count"),
        *amounts,
        Column("what_helps", "what would help"),
    ]
    singly = [*SESSION_COLUMNS, Column("line", "line", "count", False), by_cause[0], *amounts]
    tables = [
        Table("causes", by_cause, causes, total),
        Table("rows", singly, sorted(rows, key=_rank), top=_DEAREST_SHOWN),
    ]
    notes = notes_on(spent, sessions)
    return Report(rows, tables, total, _verdict(total, spent), notes, extra={"causes": causes})


def _sums(rows: list[Row]) -> Row:
    keys = "tokens", "cost", "unpriced_tokens"
    return {"misses": len(rows)} | {key: sum(row[key] for row in rows) for key in keys}


def _rank(row: Row) -> tuple[float, int]:
    return -row["cost"], -row["tokens"]


def _verdict(total: Row, spent: Spending) -> str:
    if spent.replies_without_usage and not spent.prompt_tokens:
        return "Whether the cache was missed is unknown: no reply records its usage."
    if not spent.cache_read_tokens + spent.cache_write_tokens + total["misses"]:
        return "No request records any use of a cache, so none counts as a miss."
    if not total["misses"]:
        return "No request missed the cache."
    said = words.counted(total["misses"], "cache miss", "cache misses")
    if total["unpriced_tokens"] and not total["cost"]:
        said += f" sent {words.tokens(total['tokens'])} unpriced tokens again."
    else:
        said += f" cost {of_the_bill(total['cost'], spent)}"
    if left_out := total["misses"] - spent.cache_misses:
        cost = f" ({words.dollars(spent.missed_cost)})" if spent.missed_cost else ""
        said += (
            f" Plain `stats` counts {spent.cache_misses:,}{cost}: it leaves out the"
            f" {left_out:,} after a compaction."
        )
    return said
