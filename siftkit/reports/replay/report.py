"""`replay`: a policy's decision at every turn, with its reason."""

from siftkit.engine.compaction.policy import policies
from siftkit.engine.policies.dp import DynamicPolicy
from siftkit.errors import SettingError
from siftkit.history.history import History, SessionResult
from siftkit.reports import caveats, ranges, words
from siftkit.reports.naming import SESSION_COLUMNS, session_fields, title_of
from siftkit.reports.replay.decisions import ReplayJob, SessionReplay
from siftkit.reports.report import EVERY_ROW, Column, Report, Row, Table, summed
from siftkit.reports.savings.fields import (
    cautious_end,
    cost_fields,
    qualifications,
    rereading,
    saved_fields,
)
from siftkit.reports.savings.saving import Saving
from siftkit.reports.spending import unknowns

_REASONS = {
    "below-threshold": "still small",
    "debounced": "grew little",
    "usage-unknown": "size unknown",
    "no-candidate": "nowhere to cut",
    "nothing-to-cut": "nothing to cut",
    "no-benefit": "would not pay",
    "as-recorded": "as recorded",
    "not-in-plan": "not the best time",
    "policy-off": "turned off",
    "benefit": "it pays",
    "forced": "nearly full",
    "threshold": "size reached",
    "overflow": "window full",
    "recorded": "as recorded",
    "optimal": "the best time",
}
_TURN_COLUMNS = [
    Column("turn", "turn", "count", sums=False),
    Column("gauge", "context", "gauge"),
    Column("action", "decision"),
    Column("kept_tokens", "kept", "tokens", sums=False),
    Column("summarised_tokens", "summa-\nrised", "tokens"),
    Column("net_benefit", "DP net\nbenefit", "number"),
    Column("running_cost", "cost\nso far", "dollars", sums=False),
    Column("running_recorded_cost", "without\nit", "dollars", sums=False),
]
_COMPACTION_COLUMNS = [
    Column("turn", "compaction\nat turn", "count", sums=False),
    Column("line", "line", "count", sums=False),
    Column("summary_cost", "summary\ncost", "dollars"),
    Column("payback", "paid for itself"),
    Column("expected", "requests that\nDP expected", "count", sums=False),
    Column("requests_after", "requests\nafter it", "count", sums=False),
]
_SESSION_COLUMNS = [
    *SESSION_COLUMNS,
    Column("compactions", "summaries", "count"),
    Column("bill", "bill", "dollars"),
    ranges.column(),
]
_OVERFLOWS = Column("overflows", "over-\nflows", "count")
_DROPPED_COLUMNS = [
    Column("turn", "compaction\nat turn", "count", sums=False),
    Column("dropped_prompts", "prompts\ndropped", "count"),
    Column("dropped_tokens", "tokens\ndropped", "tokens"),
    Column("wiped_summary", "earlier\nsummary wiped"),
]
_OF_DP = ("net_benefit", "expected")
_TERMS = {
    "future_savings": (1, "(N - 1) * P_CACHE * H"),
    "cache_invalidation": (-1, "(S + K) * (P_INPUT - P_CACHE)"),
    "summary_request": (-1, "P_CACHE * (V + H) + P_INPUT * 70 + P_OUT * S"),
    "information_loss": (-1, "BETA * (1 - r) * N * avg * P_INPUT"),
    "quality_gain": (1, "QUALITY_PENALTY * P_INPUT * ((V+T)^2 - (V+K)^2) / M"),
}
_SYMBOLS = {
    "average_tokens": "avg",
    "compactions": "c",
    "turns_to_come": "E",
    "requests_per_turn": "L",
    "expected_requests": "N",
    "retention": "r",
}


def replay(history: History, explain: int | None = None) -> Report:
    return replay_report(history.survey(ReplayJob(explain)), explain)


def replay_report(sessions: list[SessionResult[SessionReplay]], explain: int | None) -> Report:
    notes = caveats.notes((each.file, each.result.caveats) for each in sessions)
    if explain is not None:
        return _explained(sessions, explain, notes)
    names = [{"file": each.file} | session_fields(each) for each in sessions]
    results = [each.result for each in sessions]
    named = list(zip(names, results, strict=True))
    rows = [name | row for name, result in named for row in result.rows]
    bill, total = caveats.Bill.of([each.caveats for each in results]), _sums(results)
    by_session = [name | _sums([result]) for name, result in named]
    tables = [_sessions_table(by_session, total)] if sessions[1:] else _tables(*named[0])
    verdict = _verdict(results, total, bill)
    verdict += bill.additions() + " --session ID shows one turn by turn." * bool(sessions[1:])
    return Report(rows, tables, total, verdict, notes, extra={"sessions": by_session})


def _sums(results: list[SessionReplay]) -> Row:
    bill = caveats.Bill.of([each.caveats for each in results])
    saving = summed(Saving(), (each.saving for each in results))
    return bill.fields() | {
        **cost_fields(saving, bill),
        **saved_fields(saving),
        **caveats.destroyed(each.caveats for each in results).fields(),
        "compactions": sum(each.compactions for each in results),
        "compactions_after_retrievals": sum(each.compactions_after_loss for each in results),
        "recorded_compactions": sum(each.recorded_compactions for each in results),
        "overflows": sum(len(each.caveats.overflow_lines) for each in results),
    }


def _sessions_table(rows: list[Row], total: Row) -> Table:
    def stake(row: Row) -> tuple[float, float]:
        return abs(ranges.judged_saving(row)), row["bill"]

    harms = [each for each in (_DROPPED_COLUMNS[1], _OVERFLOWS) if total[each.key]]
    return Table("sessions", _SESSION_COLUMNS + harms, sorted(rows, key=stake, reverse=True), total)


def _shown(row: Row, session: SessionReplay) -> Row:
    paid, spent = row["paid_after_requests"], session.caveats.spent
    return row | {
        "gauge": (row["context_tokens"], row["window"], bool(row["overflows"])),
        "action": _action(row),
        "payback": f"after {words.counted(paid, 'request')}"
        if paid
        else "no"
        if row["summary_cost"]
        else "unknown",
        "expected": round(row["expected_requests"]),
        **unknowns(spent),
    }


def _action(row: Row) -> str:
    reason = _REASONS.get(row["reason"], row["reason"])
    if row["decision"] == "compact":
        return f"COMPACT: {reason}"
    if count := row["cancelled_compactions"]:
        return f"cancel Pi's {words.counted(count, 'time')}"
    return f"skip: {reason}"


def _tables(name: Row, session: SessionReplay) -> list[Table]:
    rows, title = [_shown(row, session) for row in session.rows], title_of(name)
    if not rows:
        return [Table("turns", [], [], title=f"{title}: no run ends in this session")]
    has_dp = issubclass(policies()[session.policy], DynamicPolicy)
    turns, compactions = (
        [each for each in columns if has_dp or each.key not in _OF_DP]
        for columns in (_TURN_COLUMNS, _COMPACTION_COLUMNS)
    )
    tables = [Table("turns", turns, rows, None, title, EVERY_ROW, keeps_last=True)]
    if made := [row for row in rows if row["decision"] == "compact"]:
        tables.append(Table("compactions", compactions, made, top=EVERY_ROW, keeps_last=True))
    if any(row[each.key] for row in made for each in _DROPPED_COLUMNS[1:]):
        total, title = session.caveats.destroyed.fields(), "Neither kept nor summarised"
        tables.append(Table("dropped", _DROPPED_COLUMNS, made, total, title, EVERY_ROW, True))
    return tables


def _verdict(results: list[SessionReplay], total: Row, bill: caveats.Bill) -> str:
    first, turn_by_turn = results[0], not results[1:]
    titles = list(dict.fromkeys(policies()[each.policy].title for each in results))
    subject = words.listed(titles) + " with the other stages" * first.other_stages
    saving = summed(Saving(), (each.saving for each in results))
    said = f"{subject[0].upper()}{subject[1:]} would have {_money(saving, total, bill)}."
    said += (
        f" {'They make' if titles[1:] else 'It makes'}"
        f" {words.counted(total['compactions'], 'compaction')} (recorded:"
        f" {total['recorded_compactions']})"
    )
    if total["compactions_after_retrievals"] != total["compactions"]:
        said += f", or {total['compactions_after_retrievals']} with what is read again"
    if total["overflows"]:
        requests = words.counted(total["overflows"], "request")
        said += f", but {requests} would have overflowed the window{' (marked !)' * turn_by_turn}"
    said += "." + qualifications([(each.caveats, each.saving) for each in results])
    said += " The rows leave out reading again." * bool(turn_by_turn and rereading(saving))
    return said + f" The bill was {words.dollars(bill.cost)}." * bool(bill.cost)


def _money(saving: Saving, total: Row, bill: caveats.Bill) -> str:
    """State the cost and the saving, without their sum, which may round to another cent."""
    if bill.unpriced_tokens and not bill.cost:
        return "had an unknown cost, as the usage is unpriced"
    if bill.is_unknown:
        return "had an unknown cost"
    low, high = cautious_end(saving), saving.after_loss
    said = f"cost {ranges.span(total['cost_cautious'], total['cost'])} and so "
    if ranges.is_range(low, high):
        said += ranges.saves(low, high)
    elif abs(high) < 0.00005:
        said += "changed nothing"
    else:
        said += words.change(high)
        if abs(high) <= bill.cost:
            said += f" ({words.percent(abs(high) / bill.cost)} of the bill)"
    return said + rereading(saving)


def _explained(sessions: list[SessionResult[SessionReplay]], turn: int, notes: list[str]) -> Report:
    if len(sessions) > 1:
        raise SettingError(
            f"--explain needs one session, and there are {len(sessions)}; name its file, or"
            " give --last or --session"
        )
    named, result = {"file": sessions[0].file} | session_fields(sessions[0]), sessions[0].result
    if not (found := result.explanation):
        raise SettingError(
            f"--explain {turn}: this session has {words.counted(len(result.rows), 'turn')}"
        )
    row = result.rows[turn - 1]
    tables = [
        Table(
            "turn",
            _TURN_COLUMNS,
            [_shown(row, result)],
            title=f"{title_of(named)}, line {row['line']}",
        )
    ]
    if found.candidates:
        terms = [
            {"term": name.replace("_", " "), "value": sign * row[name], "formula": formula}
            for name, (sign, formula) in _TERMS.items()
        ]
        columns = [
            Column("term", "term"),
            Column("value", "dollars", "number"),
            Column("formula", "formula, per million"),
        ]
        tables.append(Table("terms", columns, terms, {"value": row["net_benefit"]}, top=None))
        columns = [
            Column("first_kept_line", "best cuts:\nfirst kept line", "count"),
            Column("split_turn", "splits\na turn"),
            Column("total_tokens", "T\ntotal", "count"),
            Column("keep_tokens", "K\nkept", "count"),
            Column("history_tokens", "H\nhistory", "count"),
            Column("net_benefit", "net\nbenefit", "number"),
        ]
        tables.append(Table("candidates", columns, found.candidates, top=None))
    statistics = {
        name.replace("_", " ") + (f" ({_SYMBOLS[name]})" if name in _SYMBOLS else ""): value
        for name, value in found.statistics.items()
    }
    for name, values in (
        ("statistic", statistics | {"window (M)": row["window"]}),
        ("parameter", found.parameters),
    ):
        pairs = [
            {name: key, "value": f"{round(value, 3):,}".removesuffix(".0")}
            for key, value in values.items()
        ]
        tables.append(
            Table(name + "s", [Column(name, name), Column("value", "value")], pairs, top=None)
        )
    extra = {
        "statistics": found.statistics,
        "parameters": found.parameters,
        "candidates": found.candidates,
    }
    return Report([named | row], tables, None, _turn_verdict(row, result), notes, extra=extra)


def _turn_verdict(row: Row, result: SessionReplay) -> str:
    use = row["context_tokens"] / row["window"]
    assert result.explanation
    forced = use >= result.explanation.parameters["DP_FORCE_THRESHOLD"]
    if row["net_benefit"] is None:
        formula = "has no cut to choose from"
    else:
        says = (
            "compact (forced)"
            if forced
            else "compact"
            if row["net_benefit"] > 0
            else "do not compact"
        )
        formula = f"says {says}, at a net benefit of {words.dollars(row['net_benefit'])}"
    return (
        f"At turn {row['turn']} the context fills {words.percent(use)} of the window and the DP"
        f" formula {formula};"
        f" the decision is to {row['decision']} ({row['reason']})."
    )
