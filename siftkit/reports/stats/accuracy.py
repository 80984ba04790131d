"""`stats --accuracy`: back-testing the ledger on the user's own sessions."""

from statistics import median

from msgspec import Struct

from siftkit.compaction.summaries import predicted_summary_request
from siftkit.history.history import History, Surveyed
from siftkit.history.job import Case, Job
from siftkit.ledger.cost import Compaction
from siftkit.reports import words
from siftkit.reports.caveats import estimated_prompt_tokens, shaky_reasons
from siftkit.reports.report import Column, Report, Row, Table, ratio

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
    session: Row
    compactions: list[Row]


class AccuracyJob(Job[SessionAccuracy], frozen=True):
    result = SessionAccuracy

    def run(self, case: Case) -> SessionAccuracy:
        estimated, total = map(round, estimated_prompt_tokens(case))
        unexplained = round(sum(abs(step.unexplained) for step in case.trace.steps))
        values = (
            total,
            total - estimated,
            estimated,
            ratio(total - estimated, total),
            unexplained,
            "; ".join(shaky_reasons(case)),
        )
        made = case.simulation.recorded.compactions
        rows = [
            _back_test(case, each, made[:number])
            for number, each in enumerate(made)
            if case.counted[each.after]
        ]
        return SessionAccuracy(dict(zip(_SESSION_FIELDS, values, strict=True)), rows)


def _error(predicted: float | None, real: float | None) -> float | None:
    return predicted / real - 1 if predicted is not None and real else None


def _back_test(case: Case, compaction: Compaction, earlier: list[Compaction]) -> Row:
    """Predicted from the summary's text, without the usage of its request or of the next one."""
    ledger, position = case.simulation.ledger, compaction.after
    tree, step = ledger.tree, ledger.steps[position]
    following = (at for at in ledger.requests if at > position and tree.is_ancestor(position, at))
    real_prompt = next((int(ledger.prompt[ledger.request_at[at]]) for at in following), None)
    predicted = None if step.predicted_prompt is None else round(step.predicted_prompt)
    previous = next(
        (each.summary for each in reversed(earlier) if tree.is_ancestor(each.after, position)), 0.0
    )
    tokens, output = predicted_summary_request(
        case.simulation.recorded.timeline, position, previous
    )
    last = next((at for at in reversed(ledger.requests) if tree.is_ancestor(at, position)), None)
    cost = (
        None if last is None else float(ledger.price(ledger.request_at[last], tokens, output, 0, 0))
    )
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


def accuracy_report(sessions: list[Surveyed[SessionAccuracy]]) -> Report:
    blank = dict.fromkeys((*_SESSION_FIELDS, *_COMPACTION_FIELDS))
    by_session = [
        {"kind": "session", "file": each.file} | blank | each.result.session for each in sessions
    ]
    compactions: list[Row] = [
        {"kind": "compaction", "file": each.file} | blank | row
        for each in sessions
        for row in each.result.compactions
    ]
    total: Row = {
        key: sum(row[key] for row in by_session)
        for key in ("prompt_tokens", "measured_tokens", "estimated_tokens", "unexplained_tokens")
    }
    total["measured_share"] = ratio(total["measured_tokens"], total["prompt_tokens"])
    columns = [
        Column("file", "session", "path"),
        Column("prompt_tokens", "prompt\ntokens", "tokens"),
        Column("measured_share", "measured", "share"),
        Column("estimated_tokens", "estimated", "tokens"),
        Column("unexplained_tokens", "unexplained\nchange", "tokens"),
    ]
    tables = [Table("sessions", columns, by_session, total)]
    verdict = (
        f"{words.percent(total['measured_share'] or 0)} of the prompt tokens were measured from"
        " the bill"
    )
    if compactions:
        columns = [
            Column("file", "compaction in", "path"),
            Column("line", "line", "count"),
            Column("predicted_prompt_tokens", "next prompt:\npredicted", "count"),
            Column("real_prompt_tokens", "\nreal", "count"),
            Column("prompt_error", "\nerror", "change"),
            Column("predicted_summary_cost", "summary:\npredicted", "dollars"),
            Column("real_summary_cost", "\nreal", "dollars"),
        ]
        tables.append(Table("compactions", columns, compactions))
    for key, subject in (
        ("prompt_error", "the prompt after a compaction"),
        ("summary_error", "a summary's cost"),
    ):
        if errors := [abs(row[key]) for row in compactions if row[key] is not None]:
            verdict += (
                f"; {subject} was predicted with a median error of"
                f" {words.percent(median(errors))} in {words.counted(len(errors), 'case')}"
            )
    notes = [f"{row['file']} is shaky: {row['shaky']}." for row in by_session if row["shaky"]]
    return Report(by_session + compactions, tables, total, verdict + ".", notes)
