"""`check`: budgets and a baseline. A gate never passes by checking nothing."""

from msgspec.structs import replace

from siftkit.errors import InputError, NotASession, SettingError, SideFile
from siftkit.history.history import History
from siftkit.notes import Note, Rank
from siftkit.reports import scenarios, words
from siftkit.reports.caveats import lacking_uses
from siftkit.reports.check import baseline
from siftkit.reports.check.gate import LABELS, BudgetChecker, Sessions, limits_of
from siftkit.reports.check.job import CheckJob
from siftkit.reports.check.readings import BudgetReadings
from siftkit.reports.report import Column, Report, Table
from siftkit.reports.stats.totals import STAGED_NOTE
from siftkit.session.find import is_named_like_a_session
from siftkit.settings.budgets import Budgets
from siftkit.settings.model import Values

_FILES_NAMED = 10
_UNJUDGED = "{n} check{s} could not be judged; -v says why, and the remedy"
_NO_COST = "The baseline has no cost for {n} session{s}; -v says why"
_COLUMNS = [
    Column("place", "where", "path"),
    Column("budget", "budget"),
    Column("message", "failure"),
]


def check(
    history: History,
    budgets: Budgets,
    own_scenarios: dict[str, Values] | None = None,
    *,
    recording: bool = False,
) -> Report:
    """Hold the sessions to the budgets, and report each that is broken.

    With `recording`, the report's `extra` holds a new baseline, and budgets are optional.
    """
    if recording:
        budgets = replace(budgets, baseline=None)
    limits = list(limits_of(budgets))
    if not (limits or budgets.max_total_cost is not None or budgets.baseline or recording):
        raise SettingError(
            "no budget is set, so there is nothing to check; give one such as --max-cost, or"
            " --baseline"
        )
    named_only = [budgets.scenario] if budgets.scenario else []
    scenario = scenarios.choose(named_only, own_scenarios or {}).get(budgets.scenario or "")
    before = baseline.load(budgets.baseline) if budgets.baseline else None
    sessions = _every_session(history, CheckJob(replace(budgets, baseline=None), scenario))
    names = baseline.session_names([each.file for each in sessions], history.paths)
    named = dict(zip(names, sessions, strict=True))
    gate = BudgetChecker()
    if budgets.max_total_cost is not None:
        gate.judge_total(sessions, budgets.max_total_cost)
    _add_subagents_to_parents(sessions)
    for limit in limits:
        gate.judge_all(sessions, limit)
    if before is not None:
        gate.judge_baseline(named, baseline.matched(names, before), budgets.tolerance)
    report = _report(gate, sessions)
    if recording:
        report.extra["baseline"] = {name: _figures(each.result) for name, each in named.items()}
        report.notes += [
            Note(f"The baseline has no cost for {name}: {why}.", _NO_COST, Rank.MISSING)
            for name, each in named.items()
            if (why := each.result.doubts.get("cost"))
        ]
    return report


def _every_session(history: History, job: CheckJob) -> Sessions:
    try:
        sessions = history.survey(job)
    except InputError:
        if not all(source.named for source in history.sources):
            _refuse_unread(history)  # it may be why none was found
        raise
    _refuse_unread(history)
    if not any(each.result.has_requests for each in sessions):
        raise InputError("no session has a request that succeeded, so there is nothing to check")
    return sessions


def _add_subagents_to_parents(sessions: Sessions) -> None:
    """So that a session's cost is the same whether or not their files are there."""
    own = [
        (each.result.values["cost"][0].value, each.result.doubts.get("cost")) for each in sessions
    ]
    for child, (cost, doubt) in enumerate(own):
        seen, at = {child}, sessions[child].parent
        while at is not None and at not in seen:
            readings = sessions[at].result
            (so_far,) = readings.values["cost"]
            readings.values["cost"] = [replace(so_far, value=so_far.value + cost)]
            if doubt:
                readings.doubt(f"in its subagent {sessions[child].file}, {doubt}", "cost")
            seen.add(at)
            at = sessions[at].parent


def _refuse_unread(history: History) -> None:
    unread = [
        f"{source.label} ({failure})"
        for source, failure in history.failures.items()
        if source.named
        or not isinstance(failure, NotASession)
        or (is_named_like_a_session(source.path) and not isinstance(failure, SideFile))
    ]
    if unread:
        raise InputError(
            f"the budgets cannot be judged, since {words.counted(len(unread), 'file')} could not"
            f" be read as a session: {words.some(unread, _FILES_NAMED)}"
        ) from None


def _report(gate: BudgetChecker, sessions: Sessions) -> Report:
    """A failure is a verdict, whatever else is unknown. A pass needs everything."""
    unjudged = [
        f"{file}: --{budget} cannot be judged: {why}"
        for (file, budget), why in gate.unjudged.items()
    ]
    if unjudged and not gate.failures:
        others = list(dict.fromkeys(file for file, _ in gate.unjudged))[1:]
        raise InputError(unjudged[0] + f" (also not judged: {words.some(others)})" * bool(others))
    rows = sorted(gate.failures, key=lambda row: (row["file"], row["line"]))
    shown = [row | {"place": f"{row['file']}:{row['line']}"} for row in rows]
    notes = [STAGED_NOTE] * sessions[0].staged + gate.notes
    notes += lacking_uses(sum(each.result.lacks_uses for each in sessions))
    notes += [Note(f"{each}.", _UNJUDGED, Rank.MISSING) for each in unjudged]
    report = Report(rows, [Table("rows", _COLUMNS, shown)], None, _verdict(gate, sessions), notes)
    report.extra = {
        "passed": not rows,
        "checked": [{"file": file, "budget": budget} for file, budget in gate.checked],
        "compared_with_baseline": dict(sorted(gate.compared.items())),
        "unjudged": [
            {"file": file, "budget": budget, "reason": why}
            for (file, budget), why in gate.unjudged.items()
        ],
    }
    return report


def _figures(readings: BudgetReadings) -> dict[str, float]:
    return {
        measure: round(max(each.value for each in readings.values[measure]), baseline.DIGITS)
        for measure in baseline.MEASURES
        if measure in readings.values and measure not in readings.doubts
    }


def _verdict(gate: BudgetChecker, sessions: Sessions) -> str:
    checked_sessions = words.counted(len(sessions), "session")
    if not gate.checked:
        return f"Measured {checked_sessions}."
    files, budgets = map(set, zip(*gate.checked, strict=True))
    checked = sum(each.file in files for each in sessions)
    if checked < len(sessions) and "max-total-cost" not in budgets:
        checked_sessions = f"{checked:,} of {checked_sessions}"
    checks = f"{words.counted(len(gate.checked), 'check')} on {checked_sessions}"
    said = f"Passed: {checks}."
    if gate.failures:
        said = f"Failed: {words.counted(len(gate.failures), 'failure')} in {checks}."
        said += f" {len(gate.unjudged):,} more could not be judged." * bool(gate.unjudged)
    if gate.compared:
        said += _compared(gate, len(sessions))
    if count := sum(each.result.lacks_cautious for each in sessions):
        said += (
            f" The cautious saving is unknown for {words.counted(count, 'session')} staged or"
            " redacted before siftkit 0.3.0. The budget was judged there by the saving that pays"
            " only for quoted text, which may be higher."
        )
    return said


def _compared(gate: BudgetChecker, sessions: int) -> str:
    """Say which measures were held to the baseline, and in how many of the sessions."""
    by_count: dict[int, list[str]] = {}
    for measure in baseline.MEASURES:
        by_count.setdefault(gate.compared[measure], []).append(LABELS[measure])
    if by_count.keys() == {sessions}:
        return " Every figure of every session was compared with the baseline."
    parts = [
        f"{words.listed(labels)} in {count:,} of {words.counted(sessions, 'session')}"
        for count, labels in sorted(by_count.items())
    ]
    return f" Compared with the baseline: {'; '.join(parts)}."
