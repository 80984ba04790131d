"""`sections`: each part of the system prompt, its size and cost, and what dropping it saves."""

from msgspec import Struct

from siftkit.history.history import History, Surveyed
from siftkit.history.job import Case, Job
from siftkit.ledger.changes import FROM_THE_START, Changes
from siftkit.reports import words
from siftkit.reports.attribution import share_of
from siftkit.reports.caveats import Bill, Caveats, caveats, notes
from siftkit.reports.report import Column, Report, Row, Table, add_to, ratio
from siftkit.scenario.choices import Scenario
from siftkit.session.prompt import DOCS, TOOL_PREFIX
from siftkit.stages import slim

_SUMMED = ("tokens", "cost", "saved_cost", "saved_cost_after_retrievals")


class Section(Struct, gc=False):
    sessions: int = 0
    assumed_sessions: int = 0
    requests: int = 0
    sent_tokens: float = 0.0
    cost: float = 0.0
    saved_tokens: float = 0.0
    saved_cost: float = 0.0
    saved_cost_after_retrievals: float = 0.0


class SessionSections(Struct):
    parts: dict[str, Section]
    caveats: Caveats


class SectionsJob(Job[SessionSections], frozen=True):
    result = SessionSections
    needs_uses = False

    def scenarios(self, own: Scenario) -> list[Scenario]:
        return [own.only([slim.Slim()])]

    def run(self, case: Case) -> SessionSections:
        simulation = case.simulation
        ledger, recorded = simulation.ledger, simulation.recorded
        prompts = slim.known_prompts(ledger)
        sent = [prompts[ledger.prompt_before(at)] for at in ledger.requests if case.counted[at]]
        parts, (no_docs,) = {}, self.scenarios(case.scenario)
        for name in sorted({name for prompt in prompts.values() for name in prompt}):
            changes = slim.without_parts(ledger, {name})
            without = simulation.price(Changes(head=changes.head))
            dropped = simulation.price(changes) if changes.cache_neutral else without
            after = simulation.costs(no_docs) if name == DOCS else dropped.costs
            sizes = [prompt[name].tokens for prompt in sent if name in prompt]
            parts[name] = Section(
                sessions=1,
                assumed_sessions=int(name in prompts[FROM_THE_START]),
                requests=len(sizes),
                sent_tokens=sum(sizes),
                cost=share_of(case, without).cost,
                saved_tokens=case.total(recorded.tokens - dropped.tokens),
                saved_cost=case.total(recorded.costs - dropped.costs),
                saved_cost_after_retrievals=case.total(recorded.costs - after),
            )
        return SessionSections(parts, caveats(case, no_docs))


def sections(history: History) -> Report:
    return sections_report(history.survey(SectionsJob()))


def sections_report(sessions: list[Surveyed[SessionSections]]) -> Report:
    whole = Bill.of([each.result.caveats for each in sessions])
    bill, unpriced = whole.cost, whole.unpriced_tokens * (not whole.cost)
    merged: dict[str, Section] = {}
    for each in sessions:
        for name, part in each.result.parts.items():
            add_to(merged.setdefault(name, Section()), part)
    rows = [_row(name, part, bill) for name, part in merged.items()]
    rows.sort(key=lambda row: (-round(row["cost"], 9), -row["tokens"], row["name"]))
    total: Row = {key: sum(row[key] for row in rows) for key in _SUMMED}
    total |= {
        "share_of_bill": ratio(total["cost"], bill),
        "bill": bill,
        "unpriced_tokens": unpriced,
    }
    shown = [
        row
        | {
            "basis": "assumed" if row["assumed"] else "stored" if row["tokens"] else "omitted",
            "unpriced_tokens": unpriced,
        }
        for row in rows
    ]
    columns = [
        Column("name", "name"),
        Column("kind", "kind"),
        Column("basis", "size is"),
        Column("tokens", "tokens", "count"),
        Column("requests", "requests", "count"),
        Column("cost", "cost", "dollars"),
        Column("share_of_bill", "share\nof bill", "share"),
        Column("saved_cost_after_retrievals", "dropping\nit saves", "dollars"),
    ]
    assumed = notes((each.file, each.result.caveats) for each in sessions)
    return Report(
        rows,
        [Table("rows", columns, shown, total)],
        total,
        _verdict(merged.get(DOCS), bill),
        assumed,
    )


def _row(name: str, part: Section, bill: float) -> Row:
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


def _verdict(docs: Section | None, bill: float) -> str:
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
