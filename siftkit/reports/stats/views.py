"""The views of `stats`. Each is imported when asked for: some need numpy, and the bill does not."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from siftkit.history.history import History
    from siftkit.reports.report import Report

GROUPINGS = {
    "session": "One row for each session (the default).",
    "project": "One row for each project folder.",
    "model": "One row for each model.",
    "day": "One row for each day.",
    "week": "One row for each week from Monday, with its change.",
    "month": "One row for each month.",
    "turn": "One row for each of your prompts, with what it led to.",
}
ANALYSES = {
    "why": "Split the bill into its causes.",
    "dearest": "The single things that cost most.",
    "misses": "Each cache miss, and its cause.",
    "context": "What the context was spent on.",
    "accuracy": "Back-test siftkit's figures on these sessions.",
}
VIEWS = (*GROUPINGS, *ANALYSES)


def stats(history: "History", by: str = "session") -> "Report":
    match by:
        case "why":
            from siftkit.reports.stats.why import why

            return why(history)
        case "week":
            from siftkit.reports.stats.weeks import weeks

            return weeks(history)
        case "turn":
            from siftkit.reports.stats.turns import turns

            return turns(history)
        case "dearest":
            from siftkit.reports.stats.dearest import dearest

            return dearest(history)
        case "misses":
            from siftkit.reports.stats.misses import misses

            return misses(history)
        case "context":
            from siftkit.reports.stats.context import context

            return context(history)
        case "accuracy":
            from siftkit.reports.stats.accuracy import accuracy

            return accuracy(history)
    from siftkit.reports.stats.totals import totals

    return totals(history, by)
