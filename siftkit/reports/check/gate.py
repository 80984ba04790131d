"""Holding readings to limits. Each is kept, broken, or cannot be judged."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import accumulate

from msgspec import Struct

from siftkit.errors import InputError, SettingError
from siftkit.external.limitations import Limitations
from siftkit.history.history import SessionResult
from siftkit.notes import Note, Rank
from siftkit.reports import words
from siftkit.reports.check import baseline
from siftkit.reports.check.readings import BudgetReading, BudgetReadings
from siftkit.reports.report import Row, summed
from siftkit.reports.unpriced_cuts import UnpricedCuts
from siftkit.settings.budgets import Budgets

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
LABELS = {
    "cost": "cost",
    "context_percent": "largest prompt against the window",
    "context_tokens": "largest prompt",
    "compactions": "compactions",
    "cache_hit_percent": "cache hit rate",
    "cache_miss_cost": "lost to cache misses",
    "tool_result_tokens": "tool result",
    "savings_percent": "least saving of the scenario",
    "scenario_overflows": "requests that overflow in the scenario",
    "risky_edits": "edits that depend on text that sift would remove",
    "overflows": "requests that overflowed",
    "back_to_back_compactions": "back-to-back compactions",
    "damaged_lines": "damaged lines",
}
_NEW = "{n} new session{s}, not in the baseline; -v names them"
_MISSING = "{n} missing session{s}, only in the baseline; -v names them"

Sessions = list[SessionResult[BudgetReadings]]


class BudgetLimit(Struct, frozen=True):
    """Holds the highest or lowest value that a budget allows for one measure."""

    budget: str
    measure: str
    value: float
    is_most: bool = True
    origin: str = ""


def limits_of(budgets: Budgets) -> Iterator[BudgetLimit]:
    for name in budgets.__struct_fields__:
        value, (kind, _, measure) = getattr(budgets, name), name.partition("_")
        budget = name.replace("_", "-")
        if name == "max_section_tokens":
            yield from (
                BudgetLimit(budget, f"section:{section}", limit) for section, limit in value.items()
            )
        elif kind == "no" and value:
            yield BudgetLimit(budget, "overflows" if measure == "overflow" else measure, 0)
        elif kind in ("max", "min") and value is not None and name != "max_total_cost":
            yield BudgetLimit(budget, measure, value, kind == "max")
    if budgets.min_savings_percent is not None:  # a saving bought with overflows is none
        yield BudgetLimit("min-savings-percent", "scenario_overflows", 0)


def _amount(measure: str, value: float, exact: bool) -> str:
    if measure.endswith("cost"):
        return f"${value:.6f}".rstrip("0").rstrip(".") if exact else words.dollars(value)
    if measure.endswith("percent"):
        return f"{value:.{4 if exact else 1}f}%"
    unit = " tokens" if measure.endswith("tokens") or measure.startswith("section:") else ""
    return f"{round(value, 2):,}".removesuffix(".0") + unit


def _doubt_unpriced_cuts(sessions: Sessions) -> None:
    """Withdraw the savings of each tool that `try` would not rank on these sessions."""
    every = [each.result for each in sessions]
    for tool in sorted({tool for readings in every for tool in readings.cuts}):
        affected = [readings for readings in every if tool in readings.cuts]
        found = Limitations()
        summed(UnpricedCuts(), (readings.cuts[tool] for readings in affected)).note_in(found)
        for readings in affected if found.has_unpriced_cuts else ():
            readings.values.pop("savings_percent", None)
            readings.doubt(f"{tool} {found.reasons()[0]}", "savings_percent")


class BudgetChecker:
    """Checks the sessions' measurements against their limits, and collects the outcomes."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.failures: list[Row] = []
        self.checked: dict[tuple[str, str], None] = {}  # file and budget
        self.unjudged: dict[tuple[str, str], str] = {}  # and why
        self.compared = Counter[str]()  # sessions held to the baseline, by measure

    def judge_all(self, sessions: Sessions, limit: BudgetLimit) -> None:
        if limit.measure == "savings_percent":
            _doubt_unpriced_cuts(sessions)
        judged = [session for session in sessions if self._judge(session, limit)]
        if not judged and limit.measure != "scenario_overflows":
            self.unjudged[sessions[0].file, limit.budget] = "no session has a billed request"
        if limit.measure.startswith("section:"):
            self._check_name(sessions, limit)

    def _check_name(self, sessions: Sessions, limit: BudgetLimit) -> None:
        """A budget may keep a section out, so one that is absent is no fault; a misspelling is."""
        name = limit.measure.removeprefix("section:")
        known = sorted({*_PI_SECTIONS, *(part for each in sessions for part in each.result.parts)})
        if name in known:
            return
        missing = f"session has a section or tool named {name!r}"
        # Tools are often named alike, so only swapped letters or their case count as a slip.
        near = get_close_matches(name.lower(), _PI_SECTIONS, n=1)
        near = near or [each for each in known if sorted(each.lower()) == sorted(name.lower())]
        if near:
            raise SettingError(f"--{limit.budget}: no {missing}; did you mean {near[0]!r}?")
        near = get_close_matches(name, known, n=1)
        self.notes.append(f"No {missing}" + (f"; did you mean {near[0]!r}?" if near else "."))

    def _judge(self, session: SessionResult[BudgetReadings], limit: BudgetLimit) -> bool:
        """Whether the session has such a figure, known or not."""
        readings = session.result.values.get(limit.measure, [])
        doubt, failures = session.result.doubts.get(limit.measure), len(self.failures)
        for reading in readings:
            self._compare(session.file, reading, limit, bool(doubt))
        if doubt and len(self.failures) == failures:
            self.unjudged.setdefault((session.file, limit.budget), doubt)
        return bool(readings or doubt)

    def _compare(
        self,
        file: str,
        reading: BudgetReading,
        limit: BudgetLimit,
        may_be_more: bool,
        label: str = "",
    ) -> None:
        value = round(reading.value, baseline.DIGITS)  # so that no machine's rounding decides
        is_broken = value > limit.value if limit.is_most else value < limit.value
        if is_broken or not may_be_more:
            self.checked[file, limit.budget] = None
        if is_broken:
            measure = limit.measure
            exact = _amount(measure, value, False) == _amount(measure, limit.value, False)
            label = label or LABELS.get(measure) or measure.replace(":", " ", 1)
            side = "above" if limit.is_most else "below"
            message = (
                f"{label}: {'at least ' * may_be_more}{_amount(measure, value, exact)}, {side} the"
                f" limit of {_amount(measure, limit.value, exact)}{limit.origin}"
            )
            row = {"file": file, "line": reading.line, "budget": limit.budget, "measure": measure}
            self.failures.append(
                row | {"value": reading.value, "limit": limit.value, "message": message}
            )

    def judge_total(self, sessions: Sessions, most: float) -> None:
        limit, failures = BudgetLimit("max-total-cost", "cost", most), len(self.failures)
        costs = [each.result.values["cost"][0] for each in sessions]
        doubts = {
            (each.file, limit.budget): why
            for each in sessions
            if (why := each.result.doubts.get("cost"))
        }
        totals = list(accumulate(each.value for each in costs))
        at = min(bisect_right(totals, most), len(totals) - 1)  # where the total passes the limit
        reading = BudgetReading(totals[-1], costs[at].line)
        self._compare(sessions[at].file, reading, limit, bool(doubts), "cost of all sessions")
        if len(self.failures) == failures:
            self.unjudged |= doubts

    def judge_baseline(
        self,
        sessions: dict[str, SessionResult[BudgetReadings]],
        before: baseline.Figures,
        tolerance: float,
    ) -> None:
        self.notes += [
            Note(f"New session, not in the baseline: {name}", _NEW, Rank.MISSING)
            for name in sessions
            if name not in before
        ]
        self.notes += [
            Note(f"Missing session, only in the baseline: {name}", _MISSING, Rank.MISSING)
            for name in before
            if name not in sessions
        ]
        judged = False
        for name in sorted(sessions.keys() & before.keys()):
            readings = sessions[name].result
            self.compared.update(
                (baseline.MEASURES.keys() & before[name].keys() & readings.values.keys())
                - readings.doubts.keys()
            )
            for measure, was in before[name].items():
                if (is_most := baseline.MEASURES.get(measure)) is not None:
                    bound = round(
                        was * (1 + tolerance / 100 * (1 if is_most else -1)), baseline.DIGITS
                    )
                    origin = f" (baseline {_amount(measure, was, False)})"
                    judged |= self._judge(
                        sessions[name], BudgetLimit("baseline", measure, bound, is_most, origin)
                    )
        if not judged:
            raise InputError(
                "no session is in the baseline, so nothing was compared (new:"
                f" {words.some(list(sessions))};"
                f" missing: {words.some(list(before))}); --write-baseline makes a new one"
            )
