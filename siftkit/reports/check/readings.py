"""What `check` learns of one session."""

from msgspec import Struct

from siftkit.reports.unpriced_cuts import UnpricedCuts


class BudgetReading(Struct, frozen=True):
    """Holds a measured value, and the line of the session where it arose."""

    value: float
    line: int


class BudgetReadings(Struct):
    """Holds one session's measurements by measure: one for each time that the thing happened.

    A measure with a doubt has only the readings that are certain, and its true figure may be
    higher. They can break an upper limit, but never keep one.
    """

    has_requests: bool
    values: dict[str, list[BudgetReading]] = {}
    doubts: dict[str, str] = {}  # why, and the remedy
    lacks_uses: bool = False  # so that its saving is after only some of the loss
    lacks_cautious: bool = False  # so that its saving pays only for text that was quoted
    parts: list[str] = []  # the names of its sections and tools
    cuts: dict[str, UnpricedCuts] = {}  # by the name of each external tool in the scenario

    def doubt(self, why: str, *measures: str) -> None:
        self.doubts = dict.fromkeys(measures, why) | self.doubts


def tally(lines: list[int], limit: int | None) -> list[BudgetReading]:
    """Count the lines, and place the count at the line where it passes the limit."""
    return [BudgetReading(len(lines), lines[min(limit or 0, len(lines) - 1)] if lines else 1)]
