"""`try`: the league table, one tool's saving split up, and its riskiest cuts."""

from msgspec.structs import asdict, replace

from siftkit.errors import InputError, SettingError
from siftkit.external.limitations import CANNOT, FAILURES
from siftkit.history.history import History, SessionResult
from siftkit.notes import Note, Rank
from siftkit.reports import caveats, ranges
from siftkit.reports.diff import diff
from siftkit.reports.naming import SESSION_COLUMNS, session_fields
from siftkit.reports.report import Column, Report, Row, Table, ratio
from siftkit.reports.savings.by_result import FIXED_COST
from siftkit.reports.savings.fields import saved_fields
from siftkit.reports.trial.job import OVERLAP, SessionTrials, ToolScore, TrialJob
from siftkit.reports.trial.running import running_on, suited_to, warn_unproven
from siftkit.reports.trial.standings import (
    ToolSummary,
    cost_without_tools,
    standings_of,
    total_score,
    verdict_of,
)
from siftkit.scenario.choices import OUTSIDE_PI, STAGES
from siftkit.stages.external_tools import ExternalTools

Sessions = list[SessionResult[SessionTrials]]

_WIDEST_NAME = 24  # beside its reasons
_NAME, _CHANGED = Column("name", "tool"), Column("changed", "results\nchanged", "count")
_REMOVED = Column("removed_chars", "chars\nremoved", "tokens")
_SAVED = [Column("saved_cost", "saved if\nnothing is\nread again", "dollars"), ranges.column()]
_OF_NO_TOOL = (FIXED_COST, OVERLAP)


def try_tools(
    history: History,
    external_tools: ExternalTools,
    by_tool: bool = False,
    riskiest: int | None = None,
    by_session: bool = False,
) -> Report:
    """Price each tool on top of the user's own settings, or look closer at one of them."""
    asked = {"--by-tool": by_tool, "--by-session": by_session, "--riskiest": riskiest}
    views = [option for option, given in asked.items() if given]
    if len(views) > 1:
        raise SettingError(f"choose one of {views[0]} and {views[1]}")
    if views and external_tools.count > 1:
        raise SettingError(f"{views[0]} takes one tool at a time")
    if riskiest and any(source.size is None for source in history.sources):
        raise SettingError("--riskiest reads each session twice, so it needs files")
    history = suited_to(history, external_tools)
    given = history.choices
    if given.pi:  # Pi now compacts by the user's own sizes, whatever it did then
        in_pi = {"policy": "pi", OUTSIDE_PI: {"policy": given.ambient.get("policy", "recorded")}}
        history = history.but(choices=replace(given, ambient=in_pi | given.ambient))
    with running_on(history, external_tools) as stages:
        sessions = _proven(history, history.survey(TrialJob(stages, not views, by_tool)))
        report = trial_report(sessions, by_tool, by_session)
        if not riskiest or report.rows[0]["verdict"] == CANNOT:
            return report
        # The cuts to show are the tool's own, not a summary's.
        only_the_tool = {STAGES: stages, "policy": "recorded", "compact_at": None}
        history = history.but(choices=replace(given, options=given.options | only_the_tool))
        cuts = diff(history, count=riskiest, riskiest=True)
        cuts.notes += (
            Note(f"{stages[0].label} {each}", rank=Rank.FIGURES)
            for each in report.rows[0]["reasons"]
        )
        return cuts


def _proven(history: History, sessions: Sessions) -> Sessions:
    """A session that the host cannot replay is left out for all, so that the rows compare."""
    proven = []
    for each in sessions:
        faults = (trial.limitations.unproven for trial in each.result.trials.values())
        if why := next(filter(None, faults), None):
            warn_unproven(history, each.file, why)
        else:
            proven.append(each)
    if not proven:
        raise InputError("Pi reproduced none of these sessions, so no extension can be tried")
    return proven


def _figures(score: ToolScore, sessions: list[SessionTrials], has_price: bool = True) -> Row:
    """Give the fields of a score over these sessions. What has no price is null, never 0."""
    saving, bill = score.saving, caveats.Bill.of([each.caveats for each in sessions])
    whole = cost_without_tools(sessions, bill)
    dollars = saved_fields(saving) | {
        "share_after_retrievals": ratio(saving.after_loss, whole),
        "share_cautious": None if saving.cautious_unknown else ratio(saving.cautious, whole),
    }
    is_billed = bill.cost or not (bill.unpriced_tokens or bill.is_unknown)
    return (
        asdict(score.counts)
        | {"saved_tokens": round(saving.tokens) if has_price else None}
        | (dollars if has_price and is_billed else dict.fromkeys(dollars))
    )


def _row(standing: ToolSummary, sessions: list[SessionTrials]) -> Row:
    by_kind = standing.limitations.by_kind
    failures = {
        f"failed_{kind}": by_kind[kind].count if kind in by_kind else 0 for kind in FAILURES
    }
    head = {"name": standing.name, "verdict": standing.verdict, "reasons": standing.reasons}
    figures = _figures(standing.score, sessions, standing.has_price)
    return head | {"ranked": standing.is_ranked} | figures | failures


def trial_report(sessions: Sessions, by_tool: bool = False, by_session: bool = False) -> Report:
    results = [each.result for each in sessions]
    bill = caveats.Bill.of([each.caveats for each in results])
    standings = standings_of(results, bill)
    rows = [_row(each, results) for each in standings]
    breaks = Column("cache_breaks", "cache\nbreaks", "count")
    columns = [_NAME, _CHANGED, breaks, *_SAVED, Column("verdict", "verdict")]
    table = Table("rows", columns, rows, top=None)
    if by_tool and standings[0].has_price:
        columns = [_NAME, _CHANGED, _REMOVED, Column("rereads", "read\nagain", "count"), *_SAVED]
        table = Table("rows", columns, _tool_rows(results, standings[0].name), rows[0])
    elif by_session and standings[0].has_price:
        columns = [*SESSION_COLUMNS, Column("bill", "bill", "dollars"), ranges.column()]
        total = rows[0] | {"bill": bill.cost}
        table = Table("rows", columns, _session_rows(sessions, standings[0].name), total)
    extra = bill.fields() | {"cost_without_tools": cost_without_tools(results, bill)}
    report = Report(table.rows, [table], table.total, extra=extra)
    reasons = [
        {"name": "" if number else _shortened(each.name), "reason": reason}
        for each in standings
        for number, reason in enumerate(each.reasons)
    ]
    if reasons:
        columns = [_NAME, Column("reason", "reasons")]
        report.tables.append(Table("reasons", columns, reasons, top=None))
    report.verdict = verdict_of(results, standings, bill)
    report.notes = caveats.notes((each.file, each.result.caveats) for each in sessions)
    return report


def _shortened(name: str) -> str:
    return name if len(name) <= _WIDEST_NAME else name[: _WIDEST_NAME - 3] + "..."


def _tool_rows(sessions: list[SessionTrials], tool_name: str) -> list[Row]:
    scores: dict[str, list[ToolScore]] = {}
    for each in sessions:
        for tool, score in each.trials[tool_name].by_tool.items():
            scores.setdefault(tool, []).append(score)
    sums = {tool: total_score(parts) for tool, parts in scores.items()}
    order = sorted(
        sums, key=lambda tool: (tool in _OF_NO_TOOL, -sums[tool].saving.before_loss, tool)
    )
    rows = [
        {"name": tool} | _figures(sums[tool], sessions)
        for tool in order
        for saving in [sums[tool].saving]
        if tool not in _OF_NO_TOOL or saving.before_loss or saving.after_loss or saving.cautious
    ]
    whole_tool_only = ("cache_breaks", "compactions", "overflows")
    return [{key: row[key] for key in row if key not in whole_tool_only} for row in rows]


def _session_rows(sessions: Sessions, tool_name: str) -> list[Row]:
    """Put first the sessions in which the tool would save most or lose most."""

    def weight(session: SessionResult[SessionTrials]) -> float:
        saving = session.result.trials[tool_name].score.saving
        return max(abs(saving.cautious), abs(saving.after_loss))

    return [
        {"name": each.file, "file": each.file, "bill": each.result.caveats.spent.cost or None}
        | session_fields(each)
        | _figures(each.result.trials[tool_name].score, [each.result])
        for each in sorted(sessions, key=weight, reverse=True)
    ]
