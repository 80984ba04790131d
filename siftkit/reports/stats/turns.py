"""`stats --by-turn`: each of the user's prompts, with all that followed until the next."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import Struct

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.misses import cache_misses
from siftkit.engine.ledger.prices import tier_for
from siftkit.engine.ledger.trace import Step
from siftkit.history.bill_job import BilledSession, BillJob
from siftkit.history.history import History, SessionResult
from siftkit.reports import words
from siftkit.reports.naming import SESSION_COLUMNS, session_fields, title_of
from siftkit.reports.report import Column, Report, Row, Table, summed
from siftkit.reports.spending import Spending, known, spending_by
from siftkit.reports.stats.totals import mark_subagent, notes_on, spending_row, verdict_on

_MANY_REQUESTS = 20
_EVENTS = {
    kinds.COMPACTION: "compaction",
    kinds.BRANCH_SUMMARY: "branch summary",
    kinds.RESET: "context cleared",
    kinds.EDIT: "history edited",
}


class Turn(Struct, array_like=True):
    """Holds what happened in one turn of a session, and what it cost."""

    number: int  # 0 for what came before the first prompt
    line: int
    time: float
    seconds: float  # until its last request or result
    tools: dict[str, int]
    context_tokens: int  # its largest prompt
    events: list[str]
    spent: Spending


class TurnsJob(BillJob[list[Turn]], frozen=True):
    """Splits one session's bill by turn."""

    result = list[Turn]

    def run(self, session: BilledSession) -> list[Turn]:
        """Return the turns in file order, with those that were left on a side branch."""
        steps = session.trace.steps
        starts = [0, *(at for at, step in enumerate(steps) if step.kind == kinds.USER)]
        spent = spending_by(session, lambda position: bisect_right(starts, position) - 1)
        causes: defaultdict[int, Counter[str]] = defaultdict(Counter)
        for miss in cache_misses(session.trace, session.prices):
            if session.counted[miss.position]:
                causes[bisect_right(starts, miss.position) - 1][miss.cause] += 1
        turns = []
        for number, (start, end) in enumerate(zip(starts, [*starts[1:], len(steps)], strict=True)):
            if number in spent or (number and all(session.counted[start:end])):
                own = [steps[at] for at in range(start, end) if session.counted[at]]
                events = [*_misses(causes[number]), *dict.fromkeys(_events(session, own))]
                turns.append(
                    _turn(number, steps[start], own, events, spent.get(number, Spending()))
                )
        return turns


def _turn(number: int, first: Step, steps: list[Step], events: list[str], spent: Spending) -> Turn:
    ended = max((step.time for step in steps if step.tool or step.kind == kinds.REPLY), default=0)
    prompts = (step.usage.request.prompt for step in steps if step.usage and step.is_request)
    return Turn(
        number,
        first.line,
        first.time,
        round(max(ended - first.time, 0.0), 3) if first.time else 0.0,
        dict(Counter(step.tool for step in steps if step.kind == kinds.RESULT).most_common()),
        max(prompts, default=0),
        events,
        spent,
    )


def _misses(causes: Counter[str]) -> Iterator[str]:
    for cause, count in causes.most_common():
        yield f"{'miss' if count == 1 else f'{count} misses'} ({cause})"


def _events(session: BilledSession, steps: list[Step]) -> Iterator[str]:
    for step in steps:
        if step.kind in _EVENTS:
            yield _EVENTS[step.kind]
        if step.subagents:
            yield "subagents"
        if step.failed:
            yield step.stop
        elif step.lacks_usage:
            yield "no usage"
        tiers = session.prices.tiers(step.model) if step.is_request else ()
        if step.usage and tiers and tier_for(tiers, step.usage.request.prompt) is not tiers[0]:
            yield "higher price tier"


def turns(history: History) -> Report:
    return turns_report(history.survey(TurnsJob()))


def turns_report(sessions: list[SessionResult[list[Turn]]]) -> Report:
    rows: list[Row] = []
    for each in sessions:
        mark_subagent(each, (turn.spent for turn in each.result))
        naming = session_fields(each)
        rows += ({"file": each.file} | _row(turn, each) | naming for turn in each.result)
    spent = summed(Spending(), (turn.spent for each in sessions for turn in each.result))
    total = spending_row(spent) | {"tool_calls": sum(row["tool_calls"] for row in rows)}
    table = _dearest_first(rows, total) if sessions[1:] else _in_order(rows, total)
    verdict = verdict_on(spent, sessions)
    if sessions[1:] and rows:
        verdict += (
            f" Here are {words.counted(len(rows), 'turn')}, dearest first; --session ID shows one"
            " session's in order."
        )
    verdict += _on_a_huge_turn(rows, spent.cost)
    return Report(rows, [known(table)], total, verdict, notes_on(spent, sessions))


def _on_a_huge_turn(rows: list[Row], bill: float) -> str:
    """Point to `--why` where one long turn holds so much that the table explains little."""
    for row in rows:
        if row["requests"] >= _MANY_REQUESTS and 2 * row["cost"] > bill:
            return (
                f" One turn of {row['requests']:,} requests makes up"
                f" {words.percent(row['cost'] / bill)} of the bill; `stats --why` splits the bill"
                " into its causes."
            )
    return ""


def _row(turn: Turn, session: SessionResult[list[Turn]]) -> Row:
    return {
        "turn": turn.number,
        "line": turn.line,
        "time": session.zone.minute(turn.time) if turn.time else None,
        "seconds": turn.seconds,
        "tool_calls": sum(turn.tools.values()),
        "tools": ", ".join(f"{name} {count}" for name, count in turn.tools.items()),
        "context_tokens": turn.context_tokens,
        "events": ", ".join(turn.events),
    } | spending_row(turn.spent)


_TURN = Column("turn", "turn", "count", sums=False)
_REQUESTS = Column("requests", "re-\nquests", "count")
_OUTCOME = Column("cost", "cost", "dollars"), Column("events", "what happened")


def _dearest_first(rows: list[Row], total: Row) -> Table:
    ranked = sorted(rows, key=lambda row: (-row["cost"], -row["prompt_tokens"]))
    return Table("rows", [*SESSION_COLUMNS, _TURN, _REQUESTS, *_OUTCOME], ranked, total)


def _in_order(rows: list[Row], total: Row) -> Table:
    """The day is given only where it changes."""
    shown, previous = [], rows[0]["date"] if rows else None
    for row in rows:
        day, _, clock = (row["time"] or "").partition(" ")
        when = clock if day == previous else f"{day[len('2026-') :]}\u00a0{clock}"
        shown.append(row | {"when": when, "context_tokens": row["context_tokens"] or None})
        previous = day
    columns = [
        _TURN,
        Column("line", "line", "count", sums=False),
        Column("when", "time"),
        _REQUESTS,
        Column("tool_calls", "tools", "count"),
        Column("context_tokens", "context", "tokens", sums=False),
        *_OUTCOME,
    ]
    return Table("rows", columns, shown, total, title_of(rows[0]) if rows else "", top=None)
