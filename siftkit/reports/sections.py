"""`sections`: each part of the system prompt, its size and cost, and what dropping it saves."""

from msgspec import Struct

from siftkit.history.history import History, SessionResult
from siftkit.history.job import Job, SessionInScope
from siftkit.reports import words
from siftkit.reports.caveats import Caveats, caveats, notes
from siftkit.reports.prompt_parts import PromptPartCost, prompt_parts
from siftkit.reports.report import Column, Report, Row, Table, ratio, summed, summed_by
from siftkit.reports.savings.saving import saving_of
from siftkit.reports.spending import Spending, known, unknowns
from siftkit.scenario.choices import Scenario
from siftkit.session.names import PI
from siftkit.session.prompt import DOCS, TOOL_PREFIX
from siftkit.stages import slim

_SUMMED = ("tokens", "cost", "saved_cost", "saved_cost_after_retrievals")


class SessionSections(Struct):
    """Holds the parts of one session's system prompt, by name."""

    parts: dict[str, PromptPartCost]
    caveats: Caveats


class SectionsJob(Job[SessionSections], frozen=True):
    """Prices each part of one session's system prompt."""

    result = SessionSections
    needs_uses = False

    def scenarios(self, own: Scenario) -> list[Scenario]:
        return [own.only([slim.Slim()])]

    def run(self, session: SessionInScope) -> SessionSections:
        parts, (no_docs,) = prompt_parts(session), self.scenarios(session.scenario)
        if docs := parts.get(DOCS):  # the one part whose loss is known; as `savings` has it
            saving = saving_of(session, no_docs)
            docs.saved_tokens, docs.saved_cost = saving.tokens, saving.before_loss
            docs.saved_cost_after_retrievals = saving.after_loss
        return SessionSections(parts, caveats(session, *[no_docs] * (session.trace.agent == PI)))


def sections(history: History) -> Report:
    return sections_report(history.survey(SectionsJob()))


def sections_report(sessions: list[SessionResult[SessionSections]]) -> Report:
    spent = summed(Spending(), (each.result.caveats.spent for each in sessions))
    bill, unknown = spent.cost, unknowns(spent)
    merged = summed_by(item for each in sessions for item in each.result.parts.items())
    rows = [_row(name, part, bill) for name, part in merged.items()]
    rows.sort(key=lambda row: (-round(row["cost"], 9), -row["tokens"], row["name"]))

    def sums(rows: list[Row]) -> Row:
        found: Row = {key: sum(row[key] for row in rows) for key in _SUMMED}
        return found | {"share_of_bill": ratio(found["cost"], bill)} | unknown

    total = sums(rows) | {"bill": bill}
    shown = [
        row
        | {"basis": "assumed" if row["assumed"] else "stored" if row["tokens"] else "omitted"}
        | unknown
        for row in rows
    ]
    columns = [
        Column("name", "name"),
        Column("kind", "kind"),
        Column("basis", "size is"),
        Column("tokens", "tokens", "count"),
        Column("requests", "requests", "count", sums=False),
        Column("cost", "cost", "dollars"),
        Column("share_of_bill", "share\nof bill", "share"),
        Column("saved_cost_after_retrievals", "dropping\nit saves", "dollars"),
    ]
    assumed = notes((each.file, each.result.caveats) for each in sessions)
    return Report(
        rows,
        [known(Table("rows", columns, shown, total, rest=sums if bill else None))],
        total,
        _verdict(merged.get(DOCS), spent, any(each.agent == PI for each in sessions)),
        assumed,
    )


def _row(name: str, part: PromptPartCost, bill: float) -> Row:
    return {
        "name": name.removeprefix(TOOL_PREFIX),
        "kind": "tool" if name.startswith(TOOL_PREFIX) else "section",
        "tokens": round(ratio(part.sent_tokens, part.requests) or 0),
        "cost": part.cost,
        "share_of_bill": ratio(part.cost, bill),
        "saved_tokens": round(part.saved_tokens),
        "saved_cost": part.saved_cost,
        "saved_cost_after_retrievals": part.saved_cost_after_retrievals,
        "requests": part.requests,
        "sessions": part.sessions,
        "assumed": bool(part.assumed_sessions),
    }


def _verdict(docs: PromptPartCost | None, spent: Spending, has_pi: bool) -> str:
    if not (bill := spent.cost) and spent.replies_without_usage and not spent.unpriced_tokens:
        return "The cost is unknown: no reply records its usage."
    if not has_pi:
        return "These are the parts of the system prompt that the transcripts store."
    if not docs or not docs.sent_tokens:
        return "These sessions did not send Pi's docs, so docs-slim has nothing left to save."
    assumed = " (its size is assumed)" if docs.assumed_sessions else ""
    if not bill:
        return (
            f"The usage is unpriced; dropping the docs section{assumed} would have"
            f" {words.saves_tokens(docs.saved_tokens)}."
        )
    saved = docs.saved_cost_after_retrievals
    return f"Dropping the docs section{assumed} would have {words.saves(saved, bill)}."
