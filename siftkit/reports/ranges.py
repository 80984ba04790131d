"""A saving whose size is not certain, in sentences and in tables.

Its low end is the cautious one, which also charges for text that is cut before the model sees it.
Its high end charges only for text that the model later quoted. A low end of None is unknown.
"""

from siftkit.reports import words
from siftkit.reports.report import Column, Row

NOT_CERTAIN = "The saving is not certain."
ENDS = "The worse end assumes that the model often goes back for results that were cut."


def column(title: str = "saved") -> Column:
    """Return the column that shows both ends of each row's saving."""
    return Column("saved_cost_after_retrievals", title, "dollars", low="saved_cost_cautious")


def judged(low: float | None, high: float) -> float:
    """Return the end that ranks, advice and budgets go by."""
    return high if low is None else low


def judged_saving(row: Row) -> float:
    """Return that end of a row's saving."""
    return judged(row["saved_cost_cautious"], row["saved_cost_after_retrievals"])


def is_range(low: float | None, high: float) -> bool:
    """Say whether the two ends differ as printed."""
    return words.dollars(judged(low, high)) != words.dollars(high)


def span(low: float | None, high: float) -> str:
    """Give "-$2.54 to $1.89", or one figure where the ends are the same."""
    return words.span(*map(words.dollars, sorted((judged(low, high), high))))


def saves(low: float | None, high: float, whole: float | None = None) -> str:
    """End a sentence that starts "X would have". `whole` is the cost that it is measured from."""
    if low is None or not is_range(low, high):
        return words.change(high) if whole is None else words.saves(high, whole)
    least, most = sorted((abs(low), abs(high)))
    if low * high < 0:
        low, high = sorted((low, high))
        said = f"saved up to {words.dollars(high)} or added up to {words.dollars(-low)}"
        return f"{said} on a bill of {words.dollars(whole)}" if whole else said
    verb, joint = ("saved", "of") if low + high > 0 else ("added", "to")
    said = f"{verb} between {words.dollars(least)} and {words.dollars(most)}"
    if not whole:
        return said
    shares = words.span(words.percent(least / whole), words.percent(most / whole))
    return f"{said} {joint} {words.dollars(whole)} ({shares})"


def explained(low: float | None, high: float, unknown_sessions: int = 0) -> str:
    """Say what the range means, in sentences to follow a verdict, each after a space."""
    if unknown_sessions:
        return f" {unknown(unknown_sessions)}"
    if low is None or not is_range(low, high):
        return ""
    return f" {NOT_CERTAIN}" * (low < 0 < high) + f" {ENDS}"


def unknown(sessions: int) -> str:
    """Say that some sessions have no cautious figure, and what to do about it."""
    return (
        f"The cautious figure is unknown for {words.counted(sessions, 'session')} staged or"
        " redacted before siftkit 0.3.0, so the saving may be less; use the originals."
    )
