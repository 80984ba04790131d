"""`stats --accuracy`: back-testing the ledger on the user's own sessions."""

from collections.abc import Iterator
from itertools import accumulate
from statistics import median

from msgspec import Struct
from msgspec.structs import replace

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.cost import Compaction
from siftkit.engine.ledger.trace import Position, Request, Step
from siftkit.engine.policies.pi_compaction import predicted_summary_request
from siftkit.history.history import History, SessionResult
from siftkit.history.job import Job, SessionInScope
from siftkit.notes import Note, Rank
from siftkit.reports import words
from siftkit.reports.attribution import nearest
from siftkit.reports.caveats import estimated_prompt_tokens, size_doubts
from siftkit.reports.naming import SESSION_COLUMNS, session_fields
from siftkit.reports.report import Column, Report, Row, Table, ratio
from siftkit.scenario.simulation import Simulation
from siftkit.session.names import PI

_SESSION_FIELDS = (
    "prompt_tokens",
    "measured_tokens",
    "estimated_tokens",
    "measured_share",
    "unexplained_tokens",
    "shaky",
)
_COMPACTION_FIELDS = (
    *("line", "predicted_prompt_tokens", "real_prompt_tokens", "prompt_error"),
    *("predicted_summary_cost", "real_summary_cost", "summary_error"),
)


class SessionAccuracy(Struct):
    """Holds how close the predictions came to what one session recorded."""

    session: Row
    compactions: list[Row]


class AccuracyJob(Job[SessionAccuracy], frozen=True):
    """Compares the predictions for one session with what it recorded."""

    result = SessionAccuracy

    def run(self, session: SessionInScope) -> SessionAccuracy:
        estimated, total = map(round, estimated_prompt_tokens(session))
        unexplained = round(sum(abs(step.unexplained) for step in session.trace.steps))
        values = (
            total,
            total - estimated,
            estimated,
            ratio(total - estimated, total),
            unexplained,
            "; ".join(size_doubts(session)),
        )
        rows = list(_back_tests(session))
        return SessionAccuracy(dict(zip(_SESSION_FIELDS, values, strict=True)), rows)


def _error(predicted: float | None, real: float | None) -> float | None:
    return predicted / real - 1 if predicted is not None and real else None


def _back_tests(session: SessionInScope) -> Iterator[Row]:
    ledger, steps = session.simulation.ledger, session.trace.steps
    last_request = nearest(steps, lambda step: step.overhead is not None)
    last_compaction = nearest(steps, lambda step: step.kind == kinds.COMPACTION)
    made_before = accumulate(steps[at].overhead is not None for at in ledger.tree.order)
    next_request = dict(zip(ledger.tree.order, made_before, strict=True))
    costs = None if session.trace.agent == PI else _costs_without_usage(session)
    for each in session.simulation.recorded.compactions:
        if session.counted[position := each.after]:
            parent, following = steps[position].parent, next_request[position]
            earlier = last_compaction[parent] if parent >= 0 else -1
            is_followed = following < len(ledger.requests) and ledger.tree.is_ancestor(
                position, ledger.requests[following]
            )
            previous = steps[earlier].summary if earlier >= 0 else 0.0
            last = ledger.request_at.get(last_request[position])
            cost = costs[position] if costs else _cost_in_pi(session, position, previous, last)
            real_prompt = int(ledger.prompt[following]) if is_followed else None
            if session.trace.starts_midway and earlier < 0:
                real_prompt = None  # the system prompt's size was unknown, so nothing was predicted
            yield _back_test(steps[position], each, cost, real_prompt)


def _cost_in_pi(
    session: SessionInScope, position: Position, previous_summary: float, last: Request | None
) -> float | None:
    """Predict the cost of one of Pi's summaries from the text alone."""
    recorded = session.simulation.recorded
    tokens, output = predicted_summary_request(recorded.timeline, position, previous_summary)
    return None if last is None else float(recorded.ledger.price(last, tokens, output, 0, 0))


def _costs_without_usage(session: SessionInScope) -> dict[Position, float]:
    """Have the agent's policy price each real summary as if its usage had not been recorded."""
    steps = [
        replace(step, usage=None) if step.kind == kinds.COMPACTION else step
        for step in session.trace.steps
    ]
    measured = replace(session.measured, trace=replace(session.trace, steps=steps))
    compactions = Simulation(measured, session.scenario).recorded.compactions
    return {each.after: each.cost for each in compactions}


def _back_test(
    step: Step, compaction: Compaction, cost: float | None, real_prompt: int | None
) -> Row:
    """Set the predictions, made without the summary's usage or the next request's, beside both."""
    predicted = None if step.predicted_prompt is None else round(step.predicted_prompt)
    real_cost = None if compaction.estimated else compaction.cost
    values = (
        step.line,
        predicted,
        real_prompt,
        _error(predicted, real_prompt),
        cost,
        real_cost,
        _error(cost, real_cost),
    )
    return dict(zip(_COMPACTION_FIELDS, values, strict=True))


def accuracy(history: History) -> Report:
    return accuracy_report(history.survey(AccuracyJob()))


def accuracy_report(sessions: list[SessionResult[SessionAccuracy]]) -> Report:
    blank = dict.fromkeys((*_SESSION_FIELDS, *_COMPACTION_FIELDS))
    by_session: list[Row] = []
    compactions: list[Row] = []
    for each in sessions:
        common = {"file": each.file} | blank | session_fields(each)
        by_session.append({"kind": "session"} | common | each.result.session)
        compactions += ({"kind": "compaction"} | common | row for row in each.result.compactions)
    total = _sums(by_session)
    columns = [
        *SESSION_COLUMNS,
        Column("prompt_tokens", "prompt\ntokens", "tokens"),
        Column("measured_share", "measured", "share"),
        Column("unexplained_tokens", "unexplained\nchange", "tokens"),
        Column("is_uncertain", "un-\ncertain"),
    ]
    shown: list[Row] = [row | {"is_uncertain": bool(row["shaky"]) or None} for row in by_session]
    shown.sort(key=lambda row: (not row["shaky"], -row["estimated_tokens"]))
    tables = [Table("sessions", columns, shown, total, rest=_sums)]
    verdict = (
        f"{words.percent(total['measured_share'] or 0)} of the prompt tokens were measured from"
        " the bill"
    )
    if not total["prompt_tokens"]:
        verdict = "The accuracy is unknown: no reply records its usage"
    if compactions:
        columns = [
            *SESSION_COLUMNS,
            Column("line", "line", "count", sums=False),
            Column("real_prompt_tokens", "next\nprompt", "tokens", sums=False),
            Column("prompt_error", "error", "change"),
            Column("real_summary_cost", "summary\ncost", "dollars", sums=False),
            Column("summary_error", "error", "change"),
        ]
        worst_first = sorted(compactions, key=lambda row: -abs(row["prompt_error"] or 0))
        title = "Compactions, and how far each prediction was off"
        tables.append(Table("compactions", columns, worst_first, title=title))
    for key, subject in (
        ("prompt_error", "the prompt after a compaction"),
        ("summary_error", "a summary's cost"),
    ):
        if errors := [abs(row[key]) for row in compactions if row[key] is not None]:
            verdict += (
                f"; {subject} was predicted with a median error of"
                f" {words.percent(median(errors))} in {words.counted(len(errors), 'case')}"
            )
    brief = "The sizes are uncertain in {n} session{s}; -v says why."
    notes: list[str] = [
        Note(f"{row['file']} has uncertain sizes: {row['shaky']}.", brief, Rank.FIGURES)
        for row in by_session
        if row["shaky"]
    ]
    return Report(by_session + compactions, tables, total, verdict + ".", notes)


def _sums(rows: list[Row]) -> Row:
    keys = "prompt_tokens", "measured_tokens", "estimated_tokens", "unexplained_tokens"
    sums: Row = {key: sum(row[key] for row in rows) for key in keys}
    return sums | {"measured_share": ratio(sums["measured_tokens"], sums["prompt_tokens"])}
