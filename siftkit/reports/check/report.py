"""`check`: budgets and a baseline. A gate never passes by checking nothing."""

from bisect import bisect_right
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from siftkit.errors import InputError, SettingError
from siftkit.history.history import History, Surveyed
from siftkit.ledger.windows import DEFAULT_WINDOW
from siftkit.reports import scenarios, words
from siftkit.reports.check import baseline
from siftkit.reports.check.job import CheckJob, Reading, Readings
from siftkit.reports.report import Column, Report, Row, Table
from siftkit.reports.stats.totals import STAGED_NOTE
from siftkit.settings.budgets import Budgets
from siftkit.settings.model import Values

_PI_SECTIONS = (
    "preamble",
    "tools",
    "rules",
    "docs",
    "addendum",
    "project_context",
    "skills",
    "model",
    "cwd",
)
_LABELS = {
    "cost": "cost",
    "context_percent": "largest prompt against the window",
    "context_tokens": "largest prompt",
    "compactions": "compactions",
    "cache_hit_percent": "cache hit rate",
    "cache_miss_cost": "lost to cache misses",
    "tool_result_tokens": "tool result",
    "savings_percent": "saving of the scenario",
    "scenario_overflows": "requests that overflow in the scenario",
    "risky_edits": "edits that depend on text that sift would remove",
    "overflows": "requests that overflowed",
    "back_to_back_compactions": "back-to-back compactions",
    "damaged_lines": "damaged lines",
}
_NEED_A_WINDOW = ("context_percent", "overflows", "savings_percent")

Sessions = list[Surveyed[Readings]]


class _Limit(Struct, frozen=True):
    budget: str
    measure: str
    value: float
    is_most: bool = True
    origin: str = ""


def _limits(budgets: Budgets) -> Iterator[_Limit]:
    for name in budgets.__struct_fields__:
        value, (kind, _, measure) = getattr(budgets, name), name.partition("_")
        budget = name.replace("_", "-")
        if name == "max_section_tokens":
            yield from (
                _Limit(budget, f"section:{section}", limit) for section, limit in value.items()
            )
        elif kind == "no" and value:
            yield _Limit(budget, "overflows" if measure == "overflow" else measure, 0)
        elif kind in ("max", "min") and value is not None and name != "max_total_cost":
            yield _Limit(budget, measure, value, kind == "max")
    if budgets.min_savings_percent is not None:  # a saving bought with overflows is none
        yield _Limit("min-savings-percent", "scenario_overflows", 0)


def check(
    history: History,
    budgets: Budgets,
    own_scenarios: dict[str, Values] | None = None,
    *,
    recording: bool = False,
) -> Report:
    """With `recording`, `extra` holds a new baseline, and budgets are optional."""
    if recording:
        budgets = replace(budgets, baseline=None)
    limits = list(_limits(budgets))
    if not (limits or budgets.max_total_cost is not None or budgets.baseline or recording):
        raise SettingError(
            "no budget is set, so there is nothing to check; give one such as --max-cost, or"
            " --baseline"
        )
    named_only = [budgets.scenario] if budgets.scenario else []
    scenario = scenarios.choose(named_only, own_scenarios or {}).get(budgets.scenario or "")
    before = baseline.load(budgets.baseline) if budgets.baseline else None
    sessions = history.survey(CheckJob(replace(budgets, baseline=None), scenario))
    if history.unreadable:
        raise InputError(
            f"{words.some(history.unreadable)} could not be read, so the budgets cannot be judged"
        )
    if not any(each.result.has_requests for each in sessions):
        raise InputError("no session has a request, so there is nothing to check")
    names = baseline.session_names([each.file for each in sessions], history.paths)
    named = dict(zip(names, sessions, strict=True))
    gate = _Gate([STAGED_NOTE] * sessions[0].staged)
    for limit in limits:
        gate.judge_all(sessions, limit)
    unlisted = sorted({model for each in sessions for model in each.result.without_window})
    if unlisted and any(limit.measure in _NEED_A_WINDOW for limit in limits):
        gate.notes.append(
            f"The window of {words.some(unlisted)} is assumed to be {DEFAULT_WINDOW:,}; --window"
            " sets it."
        )
    if budgets.max_total_cost is not None:
        gate.judge_total(sessions, budgets.max_total_cost)
    if before is not None:
        gate.judge_baseline(named, baseline.matched(names, before), budgets.tolerance)
    rows = sorted(gate.failures, key=lambda row: (row["file"], row["line"]))
    shown = [row | {"place": f"{row['file']}:{row['line']}"} for row in rows]
    table = Table(
        "rows",
        [
            Column("place", "where", "path"),
            Column("budget", "budget"),
            Column("message", "failure"),
        ],
        shown,
    )
    report = Report(
        rows, [table], None, _verdict(len(rows), gate.checked, len(sessions)), gate.notes
    )
    report.extra = {
        "passed": not rows,
        "checked": [{"file": file, "budget": budget} for file, budget in gate.checked],
    }
    if recording:
        report.extra["baseline"] = {name: _figures(each.result) for name, each in named.items()}
        report.notes += [
            f"The baseline has no cost for {name}: {why}."
            for name, each in named.items()
            if (why := each.result.unjudgeable.get("cost"))
        ]
    return report


def _figures(readings: Readings) -> dict[str, float]:
    return {
        measure: round(max(each.value for each in readings.values[measure]), baseline.DIGITS)
        for measure in baseline.MEASURES
        if measure in readings.values and measure not in readings.unjudgeable
    }


def _verdict(failures: int, checked: dict[tuple[str, str], None], sessions: int) -> str:
    subject = words.counted(sessions, "session")
    if not checked:
        return f"Measured {subject}."
    if failures:
        return (
            f"Failed: {words.counted(failures, 'failure')} in"
            f" {words.counted(len(checked), 'check')} on {subject}."
        )
    return f"Passed: {words.counted(len(checked), 'check')} on {subject}."


def _amount(measure: str, value: float, exact: bool) -> str:
    if measure.endswith("cost"):
        return f"${value:.6f}".rstrip("0").rstrip(".") if exact else words.dollars(value)
    if measure.endswith("percent"):
        return f"{value:.{4 if exact else 1}f}%"
    unit = " tokens" if measure.endswith("tokens") or measure.startswith("section:") else ""
    return f"{round(value, 2):,}".removesuffix(".0") + unit


class _Gate:
    def __init__(self, notes: list[str]) -> None:
        self.notes = notes
        self.failures: list[Row] = []
        self.checked: dict[tuple[str, str], None] = {}

    def judge_all(self, sessions: Sessions, limit: _Limit) -> None:
        if not [session for session in sessions if self._judge(session, limit)]:
            raise InputError(f"--{limit.budget} cannot be judged: no session has a billed request")
        name = limit.measure.removeprefix("section:")
        absent = all(
            not each.result.values[limit.measure][0].line
            for each in sessions
            if name != limit.measure
        )
        if name != limit.measure and absent and name not in _PI_SECTIONS:
            if near := get_close_matches(name, _PI_SECTIONS, n=1):
                raise SettingError(
                    f"--{limit.budget}: no session has a section {name!r}; did you mean"
                    f" {near[0]!r}?"
                )
            self.notes.append(f"No session has a section or tool named {name!r}.")

    def _judge(self, session: Surveyed[Readings], limit: _Limit) -> bool:
        readings = self._readings(session, limit.measure, limit.budget)
        for reading in readings:
            self._compare(session.file, reading, limit)
        return bool(readings)

    def _readings(self, session: Surveyed[Readings], measure: str, budget: str) -> list[Reading]:
        if why := session.result.unjudgeable.get(measure):
            raise InputError(f"{session.file}: --{budget} cannot be judged: {why}")
        return session.result.values.get(measure, [])

    def _compare(self, file: str, reading: Reading, limit: _Limit, label: str = "") -> None:
        self.checked[file, limit.budget] = None
        value = round(reading.value, baseline.DIGITS)  # so that no machine's rounding decides
        if value > limit.value if limit.is_most else value < limit.value:
            measure = limit.measure
            exact = _amount(measure, value, False) == _amount(measure, limit.value, False)
            label = label or _LABELS.get(measure) or measure.replace(":", " ", 1)
            side = "above" if limit.is_most else "below"
            message = (
                f"{label}: {_amount(measure, value, exact)}, {side} the limit of"
                f" {_amount(measure, limit.value, exact)}{limit.origin}"
            )
            row = {"file": file, "line": reading.line, "budget": limit.budget, "measure": measure}
            self.failures.append(
                row | {"value": reading.value, "limit": limit.value, "message": message}
            )

    def judge_total(self, sessions: Sessions, most: float) -> None:
        limit = _Limit("max-total-cost", "cost", most)
        costs = [self._readings(each, "cost", limit.budget)[0] for each in sessions]
        totals = list(accumulate(each.value for each in costs))
        at = min(bisect_right(totals, most), len(totals) - 1)  # where the total passes the limit
        reading = Reading(totals[-1], costs[at].line)
        self._compare(sessions[at].file, reading, limit, "cost of all sessions")

    def judge_baseline(
        self, sessions: dict[str, Surveyed[Readings]], before: baseline.Figures, tolerance: float
    ) -> None:
        self.notes += [
            f"New session, not in the baseline: {name}" for name in sessions if name not in before
        ]
        self.notes += [
            f"Missing session, only in the baseline: {name}"
            for name in before
            if name not in sessions
        ]
        judged = False
        for name in sorted(sessions.keys() & before.keys()):
            for measure, was in before[name].items():
                if (is_most := baseline.MEASURES.get(measure)) is not None:
                    bound = round(
                        was * (1 + tolerance / 100 * (1 if is_most else -1)), baseline.DIGITS
                    )
                    origin = f" (baseline {_amount(measure, was, False)})"
                    judged |= self._judge(
                        sessions[name], _Limit("baseline", measure, bound, is_most, origin)
                    )
        if not judged:
            raise InputError(
                "no session is in the baseline, so nothing was compared (new:"
                f" {words.some(list(sessions))};"
                f" missing: {words.some(list(before))}); --write-baseline makes a new one"
            )
