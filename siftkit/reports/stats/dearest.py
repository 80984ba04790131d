"""`stats --dearest`: the single things that cost most, each with its line."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from msgspec import Struct
from msgspec.structs import asdict

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.misses import AFTER_COMPACTION
from siftkit.engine.ledger.trace import Position, Step
from siftkit.history.history import History, SessionResult
from siftkit.history.job import Job, SessionInScope
from siftkit.reports import words
from siftkit.reports.attribution import (
    ARGUMENTS,
    PROMPT,
    RESULT,
    TokenRates,
    carried,
    nearest,
    tier_premiums,
)
from siftkit.reports.naming import SESSION_COLUMNS, session_fields
from siftkit.reports.report import Column, Report, Row, Table, summed
from siftkit.reports.spending import Spending, of_the_bill, spending
from siftkit.reports.stats.misses import counted_misses
from siftkit.reports.stats.totals import notes_on, verdict_on

_MISS, _TIER, _SUBAGENTS, _SUMMARISING = "miss", "tier", "subagents", "summarising"
_TITLES = {
    ARGUMENTS: "call",
    "user": "your message",
    "shell": "shell command",
    "extension": "extension message",
    PROMPT: "Pi's docs",
}


class CostlyItem(Struct, array_like=True, gc=False):
    """Says what one message or other piece of context cost over all requests that held it."""

    line: int
    kind: str
    name: str  # a tool, a miss's cause or a tier's model
    tokens: int  # its size; of a tier, the largest prompt
    requests: int
    cost: float
    last_line: int | None = None  # of a tier


class SessionCostlyItems(Struct):
    """Holds the most expensive pieces of one session's context."""

    items: list[CostlyItem]
    spent: Spending


class DearestJob(Job[SessionCostlyItems], frozen=True):
    """Finds the most expensive pieces of one session's context."""

    result = SessionCostlyItems

    def run(self, session: SessionInScope) -> SessionCostlyItems:
        misses = (
            CostlyItem(each.line, _MISS, each.cause, each.tokens, 1, each.cost)
            for each in counted_misses(session)
        )
        items = [*_messages(session), *misses, *_tier_stretches(session), *_side_requests(session)]
        return SessionCostlyItems(items, spending(session)[""])


def _messages(session: SessionInScope) -> Iterator[CostlyItem]:
    steps = session.trace.steps
    called = _tools_called(steps)
    for each in carried(TokenRates(session)):
        step = steps[each.position]
        name = "+".join(called[each.position]) if each.kind == ARGUMENTS else step.tool
        yield CostlyItem(
            step.line, each.kind, name, round(each.size), each.requests, each.share.cost
        )


def _tools_called(steps: list[Step]) -> defaultdict[Position, dict[str, None]]:
    """By reply, as its results name them."""
    called: defaultdict[Position, dict[str, None]] = defaultdict(dict)
    for step, reply in zip(
        steps, nearest(steps, lambda step: step.kind == kinds.REPLY), strict=True
    ):
        if step.kind == kinds.RESULT:
            called[reply][step.tool] = None
    return called


def _tier_stretches(session: SessionInScope) -> Iterator[CostlyItem]:
    """Runs of requests above the lowest tier, each with what it paid beyond that tier's price."""
    ledger, steps = session.simulation.ledger, session.trace.steps
    premiums = dict(zip(ledger.requests, tier_premiums(ledger).tolist(), strict=True))
    counted = (position for position in sorted(premiums) if session.counted[position])
    for model, stretch in groupby(counted, lambda at: steps[at].model if premiums[at] else None):
        if model is not None:
            own = list(stretch)
            peak = max(int(ledger.prompt[ledger.request_at[at]]) for at in own)
            cost = sum(premiums[at] for at in own)
            yield CostlyItem(
                steps[own[0]].line, _TIER, model, peak, len(own), cost, steps[own[-1]].line
            )


def _side_requests(session: SessionInScope) -> Iterator[CostlyItem]:
    for step, counted in zip(session.trace.steps, session.counted, strict=True):
        is_summary = step.kind in (kinds.COMPACTION, kinds.BRANCH_SUMMARY)
        if counted and step.usage and (step.subagents or is_summary):
            cost = session.prices.charge(step.model, step.usage)[0]
            kind = _SUMMARISING if is_summary else _SUBAGENTS
            yield CostlyItem(step.line, kind, step.tool, step.usage.tokens, 1, cost)


def dearest(history: History) -> Report:
    return dearest_report(history.survey(DearestJob()))


def dearest_report(sessions: list[SessionResult[SessionCostlyItems]]) -> Report:
    spent = summed(Spending(), (each.result.spent for each in sessions))
    rows: list[Row] = []
    costs: defaultdict[str, float] = defaultdict(float)
    for each in sessions:
        naming, is_unpriced = session_fields(each), bool(each.result.spent.unpriced_tokens)
        for item in each.result.items:
            costs[item.kind] += item.cost
            unpriced = item.tokens * item.requests if is_unpriced and not item.cost else 0
            described = {"what": _what(item), "unpriced_tokens": unpriced}
            rows.append({"file": each.file} | asdict(item) | described | naming)
    rows.sort(key=lambda row: (-row["cost"], -row["tokens"] * row["requests"]))
    columns = [
        *SESSION_COLUMNS,
        Column("line", "line", "count", sums=False),
        Column("what", "what (tokens x requests)"),
        Column("cost", "cost", "dollars", sums=False),
    ]
    total = {"bill": spent.cost} | {
        f"{kind}_cost": costs[kind] for kind in (RESULT, ARGUMENTS, _MISS, _TIER)
    }
    verdict = _verdict(rows, costs, spent) if spent.cost else verdict_on(spent, sessions)
    return Report(rows, [Table("rows", columns, rows)], total, verdict, notes_on(spent, sessions))


def _what(item: CostlyItem) -> str:
    size = words.tokens(item.tokens)
    if item.kind == _TIER:
        return f"dearer tier, {words.counted(item.requests, 'request')}"
    if item.kind == _MISS:
        return f"{item.name} miss, {size}"
    if item.kind in (_SUBAGENTS, _SUMMARISING):
        return f"{item.kind}, {size}"
    title = f"{item.name} {_TITLES.get(item.kind, item.kind)}".lstrip()
    return f"{title}, {size} x {item.requests:,}"


def _verdict(rows: list[Row], costs: dict[str, float], spent: Spending) -> str:
    said = (
        "Over the requests that carried them, tool results cost"
        f" {of_the_bill(costs[RESULT], spent)} Call arguments cost"
        f" {words.dollars(costs[ARGUMENTS])}."
    )
    after_compaction = any(row["kind"] == _MISS and row["name"] == AFTER_COMPACTION for row in rows)
    titles = {
        _MISS: "cache misses" + " (counting those after a compaction)" * after_compaction,
        _TIER: "dearer price tiers",
    }
    if premiums := [
        f"{words.dollars(costs[kind])} for {title}" for kind, title in titles.items() if costs[kind]
    ]:
        said += (
            f" The bill holds {words.listed(premiums)}. The messages' cost includes that, so the"
            " rows overlap and have no total."
        )
    return said
