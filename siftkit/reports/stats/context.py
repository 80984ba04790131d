"""`stats --context`: what the context was spent on."""

from msgspec import Struct

from siftkit.history.history import History, Surveyed
from siftkit.history.job import Case, Job
from siftkit.ledger import trace as kinds
from siftkit.ledger.arrays import Amounts
from siftkit.ledger.changes import Changes, Rewrite
from siftkit.ledger.trace import Size, Step
from siftkit.reports import words
from siftkit.reports.attribution import Share, share_of
from siftkit.reports.report import Column, Report, Row, Table, add_to, ratio, summed
from siftkit.reports.spending import Spending, pricing_notes, spending

_RESULTS = "results: "
_PROMPT, _SUMMARIES, _OUTPUT, _OTHER = (
    "system prompt",
    "summaries",
    "(model output)",
    "(other requests)",
)
_NAMES = {
    kinds.USER: "user messages",
    kinds.BASH: "shell commands",
    kinds.BRANCH_SUMMARY: _SUMMARIES,
    kinds.SUMMARY_MESSAGE: _SUMMARIES,
    kinds.PI_DOCS: _PROMPT,
}


class SessionContext(Struct):
    shares: dict[str, Share]
    spent: Spending


def _portions(step: Step) -> dict[str, float]:
    if step.kind == kinds.REPLY:
        text = max(0.0, 1 - step.thinking_share - step.call_share)
        return {"thinking": step.thinking_share, "call arguments": step.call_share, "replies": text}
    return {
        _RESULTS + step.tool
        if step.kind == kinds.RESULT
        else _NAMES.get(step.kind, "extension messages"): 1.0
    }


class ContextJob(Job[SessionContext], frozen=True):
    result = SessionContext

    def run(self, case: Case) -> SessionContext:
        simulation = case.simulation
        without: dict[str, dict[int, Rewrite]] = {}
        for position, step in enumerate(case.trace.steps):
            for name, portion in _portions(step).items() if step.size.tokens else ():
                if portion:
                    rest = Size(
                        step.size.tokens * (1 - portion), step.size.chars, step.size.in_summary
                    )
                    without.setdefault(name, {})[position] = Rewrite(rest)
        shares = {
            name: share_of(case, simulation.price(Changes(rewrites)))
            for name, rewrites in without.items()
        }
        spent, ledger, recorded = spending(case)[""], simulation.ledger, simulation.recorded

        def total(values: Amounts) -> float:
            return case.total(recorded.by_step(values))

        every, priced, summary = slice(None), recorded.priced, recorded.contexts.summary
        read = (priced.read - recorded.timeline.rows.head).clip(0, summary)
        written = (summary - read) * ledger.writes
        cost = ledger.price(every, summary - read - written, 0, read, written, priced.prompt)
        add_to(shares.setdefault(_SUMMARIES, Share()), Share(total(summary), total(cost)))
        output = Share(
            total(ledger.output), total(ledger.price(every, 0, ledger.output, 0, 0, priced.prompt))
        )
        named = summed(Share(), shares.values())
        unnamed = Share(
            total(priced.prompt) - named.tokens, total(priced.cost) - output.cost - named.cost
        )
        add_to(shares.setdefault(_PROMPT, Share()), unnamed)
        other_tokens = (
            spent.prompt_tokens + spent.output_tokens - total(priced.prompt) - output.tokens
        )
        shares |= {_OUTPUT: output, _OTHER: Share(other_tokens, spent.cost - total(priced.cost))}
        return SessionContext(shares, spent)


def context(history: History) -> Report:
    return context_report(history.survey(ContextJob()))


def context_report(sessions: list[Surveyed[SessionContext]]) -> Report:
    spent = summed(Spending(), (each.result.spent for each in sessions))
    merged: dict[str, Share] = {}
    for each in sessions:
        for name, share in each.result.shares.items():
            add_to(merged.setdefault(name, Share()), share)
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
    rows.sort(
        key=lambda row: (
            row["name"] in (_OUTPUT, _OTHER),
            -round(row["cost"], 9),
            -row["tokens"],
            row["name"],
        )
    )
    unpriced = {"unpriced_tokens": spent.unpriced_tokens * (not spent.cost)}
    total = {"tokens": spent.prompt_tokens + spent.output_tokens, "cost": spent.cost} | unpriced
    columns = [
        Column("name", "spent on"),
        Column("tokens", "tokens, over\nall requests", "tokens"),
        Column("cost", "cost", "dollars"),
        Column("share_of_bill", "share\nof bill", "share"),
    ]
    results = summed(
        Share(), (share for name, share in merged.items() if name.startswith(_RESULTS))
    )
    verdict = (
        f"Tool results, the only part that sift can shrink, took {words.tokens(results.tokens)}"
        " tokens"
    )
    if spent.cost:
        verdict += (
            f" and {words.percent(results.cost / spent.cost)} of a bill of"
            f" {words.dollars(spent.cost)}"
        )
    table = Table("rows", columns, [row | unpriced for row in rows], total)
    notes = [
        "The system prompt's row also holds tool declarations and any growth that no message"
        " explains."
    ]
    return Report(rows, [table], total, verdict + ".", notes + pricing_notes(spent))
