"""`try`: the league table, one subject by tool, and its riskiest cuts."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import asdict, replace

from siftkit.errors import InputError, SettingError
from siftkit.history.history import History, Surveyed
from siftkit.notes import Note, Rank
from siftkit.reports import caveats, words
from siftkit.reports.report import Column, Report, Row, Table, ratio, summed
from siftkit.reports.savings.by_result import FIXED_COST
from siftkit.reports.trial.job import Score, SessionTrials, Trial, TrialJob
from siftkit.reports.trial.running import refuse_if_broken, running_on, warn_unproven
from siftkit.scenario.choices import STAGES
from siftkit.stages.subjects import Subjects
from siftkit.subjects.troubles import CANNOT, FAILURES, PARTLY, PRICED, Findings, judge

Sessions = list[Surveyed[SessionTrials]]

_WIDEST_NAME = 24  # beside its reasons
_FIGURES = [
    Column("changed", "results\nchanged", "count"),
    Column("removed_chars", "chars\nremoved", "tokens"),
    Column("cache_breaks", "cache\nbreaks", "count"),
    Column("saved_cost", "saved:\nbefore loss", "dollars"),
    Column("saved_cost_after_retrievals", "\nafter", "dollars"),
]


class Standing(Struct):
    """A subject over all sessions."""

    name: str
    verdict: str
    reasons: list[str]
    findings: Findings
    score: Score
    has_price: bool


def try_tools(
    history: History, subjects: Subjects, by_tool: bool = False, riskiest: int | None = None
) -> Report:
    splits = by_tool or bool(riskiest)
    if by_tool and riskiest:
        raise SettingError("choose one of --by-tool and --riskiest")
    if splits and subjects.count > 1:
        raise SettingError(f"--{'by-tool' if by_tool else 'riskiest'} takes one tool at a time")
    if riskiest and any(source.size is None for source in history.sources):
        raise SettingError("--riskiest reads each session twice, so it needs files")
    history.keep_traces = bool(subjects.extension or riskiest)  # so that none is replayed twice
    with running_on(history, subjects) as stages:
        sessions = _proven(history, history.survey(TrialJob(stages, not splits, by_tool)))
        report = trial_report(sessions, by_tool)
        if not riskiest or report.rows[0]["verdict"] == CANNOT:
            return report
        from siftkit.reports.diff import diff

        options = history.choices.options | {STAGES: stages}
        history.choices = replace(history.choices, options=options)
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
        faults = (trial.findings.unproven for trial in each.result.trials.values())
        if why := next(filter(None, faults), None):
            warn_unproven(history, each.file, why)
        else:
            proven.append(each)
    if not proven:
        raise InputError("Pi reproduced none of these sessions, so no extension can be tried")
    return proven


def _standing(name: str, trials: list[Trial]) -> Standing:
    findings, score = (
        Findings.of_all(each.findings for each in trials),
        _sum(each.score for each in trials),
    )
    refuse_if_broken(name, findings)
    has_price = not findings.rule_out_a_price
    if score.counts.enlarged and has_price and findings.runs:
        findings.note("enlarged", count=score.counts.enlarged)
    messages = any(each.changes_messages for each in trials)
    changed = messages or any(each.changes_prompt for each in trials)
    verdict, reasons = judge(
        findings, changed, changed and not messages and score.saving.tokens < 0
    )
    if overflows := score.counts.overflows * has_price:
        reasons.append(f"would have overflowed the window in {words.counted(overflows, 'request')}")
        verdict = PARTLY if verdict == PRICED else verdict
    return Standing(name, verdict, reasons, findings, score, has_price and changed)


def _sum(scores: Iterable[Score]) -> Score:
    total, every = Score(), list(scores)
    summed(total.saving, [each.saving for each in every])
    summed(total.counts, [each.counts for each in every])
    return total


def _figures(score: Score, bill: caveats.Bill, has_price: bool) -> Row:
    """What has no price is null, never 0."""
    saving = score.saving
    dollars = {
        "saved_cost": saving.before_loss,
        "saved_cost_after_retrievals": saving.after_loss,
        "saved_cost_after_edit_retrievals": saving.after_edits,
        "share_after_retrievals": ratio(saving.after_loss, bill.cost),
    }
    is_billed = bill.cost or not (bill.unpriced_tokens or bill.is_unknown)
    return (
        asdict(score.counts)
        | {"saved_tokens": round(saving.tokens) if has_price else None}
        | (dollars if has_price and is_billed else dict.fromkeys(dollars))
    )


def _row(standing: Standing, bill: caveats.Bill) -> Row:
    troubles = standing.findings.troubles
    failures = {
        f"failed_{kind}": troubles[kind].count if kind in troubles else 0 for kind in FAILURES
    }
    head = {"name": standing.name, "verdict": standing.verdict, "reasons": standing.reasons}
    return head | _figures(standing.score, bill, standing.has_price) | failures


def trial_report(sessions: Sessions, by_tool: bool = False) -> Report:
    bill = caveats.Bill.of([each.result.caveats for each in sessions])
    standings = [
        _standing(name, [each.result.trials[name] for each in sessions])
        for name in sessions[0].result.trials
    ]
    standings.sort(
        key=lambda each: (
            each.verdict == CANNOT or not each.has_price,
            -round(each.score.saving.after_loss, 9) * each.has_price,
            -each.score.saving.tokens * each.has_price,
        )
    )
    rows = [_row(each, bill) for each in standings]
    columns = [Column("name", "tool"), *_FIGURES, Column("verdict", "verdict")]
    report = Report(rows, [Table("rows", columns, rows, top=None)], extra=bill.fields())
    if by_tool and standings[0].has_price:
        report.total, report.rows = rows[0], _tool_rows(sessions, standings[0].name, bill)
        columns = [Column("name", "tool"), *_FIGURES[:2], Column("rereads", "read\nagain", "count")]
        report.tables = [Table("rows", columns + _FIGURES[3:], report.rows, report.total)]
    reasons = [
        {"name": "" if number else _shortened(each.name), "reason": reason}
        for each in standings
        for number, reason in enumerate(each.reasons)
    ]
    if reasons:
        columns = [Column("name", "tool"), Column("reason", "reasons")]
        report.tables.append(Table("reasons", columns, reasons, top=None))
    report.verdict = _verdict(sessions, standings, bill)
    report.notes = caveats.notes((each.file, each.result.caveats) for each in sessions)
    return report


def _shortened(name: str) -> str:
    return name if len(name) <= _WIDEST_NAME else name[: _WIDEST_NAME - 3] + "..."


def _tool_rows(sessions: Sessions, subject: str, bill: caveats.Bill) -> list[Row]:
    scores: dict[str, list[Score]] = {}
    for each in sessions:
        for tool, score in each.result.trials[subject].by_tool.items():
            scores.setdefault(tool, []).append(score)
    sums = {tool: _sum(parts) for tool, parts in scores.items()}
    order = sorted(
        sums, key=lambda tool: (tool == FIXED_COST, -sums[tool].saving.before_loss, tool)
    )
    rows = [
        {"name": tool} | _figures(sums[tool], bill, True)
        for tool in order
        if tool != FIXED_COST or sums[tool].saving.before_loss or sums[tool].saving.after_loss
    ]
    whole_subject = ("cache_breaks", "compactions", "overflows")
    return [{key: row[key] for key in row if key not in whole_subject} for row in rows]


def _verdict(sessions: Sessions, standings: list[Standing], bill: caveats.Bill) -> str:
    over = f"Over {words.counted(len(sessions), 'session')}"
    ranked = [each for each in standings if each.has_price and each.verdict != CANNOT]
    if bill.is_unknown:
        said = "What they would have saved is unknown: no reply records its usage."
    elif not ranked:
        said = f"{over}, no saving could be priced."
    elif bill.unpriced_tokens and not bill.cost:
        saves = words.saves_tokens(ranked[0].score.saving.tokens)
        said = f"The usage is unpriced; {ranked[0].name} would have {saves} before loss."
    else:
        best = ranked[0]
        leads = " comes first: it" * (len(ranked) > 1)
        saves = words.saves(best.score.saving.after_loss, bill.cost)
        partly = ", as far as a replay can tell" * (best.verdict == PARTLY)
        said = f"{over}, {best.name}{leads} would have {saves} after loss{partly}."
        said += caveats.doubt(
            (each.result.caveats, each.result.trials[best.name].score.saving.after_loss)
            for each in sessions
        )
        said += bill.additions()
    if unranked := [each.name for each in standings if each not in ranked]:
        said += f" Not ranked, which does not mean $0: {words.some(unranked, 5)}."
    return said
