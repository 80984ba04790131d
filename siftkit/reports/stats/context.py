"""`stats --context`: what the context was spent on."""

from msgspec import Struct

from siftkit.history.history import History, SessionResult
from siftkit.history.job import Job, SessionInScope
from siftkit.notes import Note
from siftkit.reports import words
from siftkit.reports.attribution import (
    ARGUMENTS,
    PROMPT,
    RESULT,
    SUMMARY,
    PartCost,
    TokenRates,
    carried,
)
from siftkit.reports.report import Column, Report, Row, Table, ratio, summed, summed_by
from siftkit.reports.spending import Spending, known, of_the_bill, spending, unknowns
from siftkit.reports.stats.totals import notes_on, verdict_on
from siftkit.session.names import PI

_RESULTS, _OUTPUT, _OTHER = "results: ", "(model output)", "(other requests)"
_NAMES = {
    RESULT: _RESULTS,
    ARGUMENTS: "call arguments",
    SUMMARY: "summaries",
    PROMPT: "system prompt",
    "user": "user messages",
    "shell": "shell commands",
    "extension": "extension messages",
    "reply": "replies",
    "thinking": "thinking",
}
_NAMES_OUTSIDE_PI = _NAMES | {"extension": "added by the agent"}
_ON_THE_PROMPT = Note(
    "The system prompt's row also holds tool declarations and any growth that no message explains.",
    "the system prompt's row includes tools and unexplained growth",
)


class SessionContext(Struct):
    """Holds what each kind of content cost in one session."""

    shares: dict[str, PartCost]
    spent: Spending


class ContextJob(Job[SessionContext], frozen=True):
    """Splits one session's bill by the kind of content that was paid for."""

    result = SessionContext

    def run(self, session: SessionInScope) -> SessionContext:
        rates, spent = TokenRates(session), spending(session)[""]
        ledger, steps = rates.ledger, session.trace.steps
        names = _NAMES if session.trace.agent == PI else _NAMES_OUTSIDE_PI
        shares = summed_by(
            (names[each.kind] + steps[each.position].tool, each.share) for each in carried(rates)
        )
        prompts, outputs, cost = (
            float((rates.counted * each).sum())
            for each in (ledger.prompt, ledger.output, ledger.cost)
        )
        shares[_OUTPUT] = PartCost(outputs, float((rates.output * ledger.output).sum()))
        named = summed(PartCost(), shares.values())
        rest = PartCost(prompts + outputs - named.tokens, cost - named.cost)
        summed(shares.setdefault(_NAMES[PROMPT], PartCost()), [rest])
        other_tokens = spent.tokens - prompts - outputs
        shares[_OTHER] = PartCost(other_tokens, spent.cost - cost)
        return SessionContext(shares, spent)


def context(history: History) -> Report:
    return context_report(history.survey(ContextJob()))


def context_report(sessions: list[SessionResult[SessionContext]]) -> Report:
    spent = summed(Spending(), (each.result.spent for each in sessions))
    merged = summed_by(item for each in sessions for item in each.result.shares.items())
    rows: list[Row] = [
        {
            "name": name,
            "tokens": round(share.tokens),
            "cost": share.cost,
            "share_of_bill": ratio(share.cost, spent.cost),
        }
        for name, share in merged.items()
        if round(share.tokens) or abs(share.cost) > 1e-9
    ]
    rows.sort(key=lambda row: (-round(row["cost"], 9), -row["tokens"], row["name"]))
    unknown = unknowns(spent)
    total = {"tokens": spent.tokens, "cost": spent.cost} | unknown
    columns = [
        Column("name", "spent on"),
        Column("tokens", "tokens, over\nall requests", "tokens"),
        Column("cost", "cost", "dollars"),
        Column("share_of_bill", "share\nof bill", "share"),
    ]
    results = summed(
        PartCost(), (share for name, share in merged.items() if name.startswith(_RESULTS))
    )
    verdict = (
        f"Tool results, the only part that sift can shrink, took {words.tokens(results.tokens)}"
        " tokens"
    )
    verdict += f" and {of_the_bill(results.cost, spent)}" if spent.cost else "."
    if not total["tokens"]:
        verdict = verdict_on(spent, sessions)
    table = Table(
        "rows",
        columns,
        [row | unknown for row in rows],
        total,
        rest=lambda rest: {"share_of_bill": ratio(sum(row["cost"] for row in rest), spent.cost)},
    )
    return Report(
        rows, [known(table)], total, verdict, [_ON_THE_PROMPT, *notes_on(spent, sessions)]
    )
