"""`replay`: a policy's decision at every turn, with its reason."""

from siftkit.errors import SettingError
from siftkit.history.history import History, Surveyed
from siftkit.reports import caveats, words
from siftkit.reports.naming import SESSION_COLUMNS, session_fields, title_of
from siftkit.reports.replay.job import ReplayJob, SessionReplay
from siftkit.reports.report import EVERY_ROW, Column, Report, Row, Table, summed
from siftkit.reports.savings.saving import Saving
from siftkit.reports.scenarios import POLICY_NAMES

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
    Column("requests_after", "requests\nthat came", "count", sums=False),
]
_SESSION_COLUMNS = [
    *SESSION_COLUMNS,
    Column("compactions", "com-\npacts", "count"),
    Column("bill", "bill", "dollars"),
    Column("saved_cost_after_retrievals", "saved\nafter\nloss", "dollars"),
]
_OVERFLOWS = Column("overflows", "over-\nflows", "count")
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


def replay_report(sessions: list[Surveyed[SessionReplay]], explain: int | None) -> Report:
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
    verdict = _verdict(results[0], total, bill, turn_by_turn=not sessions[1:])
    verdict += caveats.doubt((each.caveats, each.saving.after_loss) for each in results)
    verdict += bill.additions() + " --session ID shows one turn by turn." * bool(sessions[1:])
    return Report(rows, tables, total, verdict, notes, extra={"sessions": by_session})


def _sums(results: list[SessionReplay]) -> Row:
    bill = caveats.Bill.of([each.caveats for each in results])
    saving = summed(Saving(), (each.saving for each in results))
    return bill.fields() | {
        "cost": bill.replayed - saving.after_loss,
        "cost_before_retrievals": bill.replayed - saving.before_loss,
        "saved_cost": saving.before_loss,
        "saved_cost_after_retrievals": saving.after_loss,
        "saved_cost_after_edit_retrievals": saving.after_edits,
        "compactions": sum(each.compactions for each in results),
        "compactions_after_retrievals": sum(each.compactions_after_loss for each in results),
        "recorded_compactions": sum(each.recorded_compactions for each in results),
        "overflows": sum(len(each.caveats.overflow_lines) for each in results),
    }


def _sessions_table(rows: list[Row], total: Row) -> Table:
    shown = sorted(rows, key=lambda row: (-abs(row["saved_cost_after_retrievals"]), -row["bill"]))
    return Table(
        "sessions", _SESSION_COLUMNS + [_OVERFLOWS] * bool(total["overflows"]), shown, total
    )


def _shown(row: Row, session: SessionReplay) -> Row:
    paid = row["paid_after_requests"]
    return row | {
        "gauge": (row["context_tokens"], row["window"], bool(row["overflows"])),
        "action": f"{'COMPACT' if row['decision'] == 'compact' else 'skip'} {row['reason']}",
        "payback": f"after {words.counted(paid, 'request')}"
        if paid
        else "no"
        if row["summary_cost"]
        else "unknown",
        "expected": round(row["expected_requests"]),
        "unpriced_tokens": session.caveats.spent.unpriced_tokens * (not session.caveats.spent.cost),
    }


def _tables(name: Row, session: SessionReplay) -> list[Table]:
    rows, title = [_shown(row, session) for row in session.rows], title_of(name)
    if not rows:
        return [Table("turns", [], [], title=f"{title}: no run ends in this session")]
    tables = [Table("turns", _TURN_COLUMNS, rows, None, title, EVERY_ROW, keeps_last=True)]
    if made := [row for row in rows if row["decision"] == "compact"]:
        tables.append(
            Table("compactions", _COMPACTION_COLUMNS, made, top=EVERY_ROW, keeps_last=True)
        )
    return tables


def _verdict(first: SessionReplay, total: Row, bill: caveats.Bill, turn_by_turn: bool) -> str:
    subject = POLICY_NAMES[first.policy] + (" with the other stages" if first.other_stages else "")
    made = (
        f"{words.counted(total['compactions'], 'compaction')} (recorded:"
        f" {total['recorded_compactions']})"
    )
    money = words.saves(total["saved_cost_after_retrievals"], bill.cost)
    money = f"cost {words.dollars(total['cost'])} and so {money}"
    if bill.unpriced_tokens and not bill.cost:
        money = "had an unknown cost, as the usage is unpriced"
    elif bill.is_unknown:
        money = "had an unknown cost"
    elif total["saved_cost"] - total["saved_cost_after_retrievals"] >= 0.00005:
        shown = ", as the rows are" * turn_by_turn
        money += f" after loss ({words.change(total['saved_cost'])} before loss{shown})"
    if total["compactions_after_retrievals"] != total["compactions"]:
        made += f", or {total['compactions_after_retrievals']} with what is read again"
    sentence = f"{subject[0].upper()}{subject[1:]} would have {money}, with {made}"
    if total["overflows"]:
        requests = words.counted(total["overflows"], "request")
        sentence += (
            f", but {requests} would have overflowed the window{' (marked !)' * turn_by_turn}"
        )
    return sentence + "."


def _explained(sessions: list[Surveyed[SessionReplay]], turn: int, notes: list[str]) -> Report:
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
