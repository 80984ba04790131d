"""Find tools that hide results just after the model has answered them.

Such a result was seen, so the cautious rule does not apply, and it is gone before most quotes
could be made. Nothing supports a price for that.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.changes import Changes
from siftkit.engine.ledger.trace import Position, Step
from siftkit.external.limitations import HIDES_EARLY, Limitations

_EARLY_REPLIES = 10
_LEAST_HIDDEN_SHARE = 0.2  # the cautious rule would charge next to nothing for less
# A tool that clears old results in large batches catches a few young ones too, and may.
_ROUTINE_SHARE, _ROUTINE_COUNT = 0.2, 3


class HiddenResults(Struct):
    """Counts the results that a tool hid after the model had answered them."""

    results: int = 0
    early: int = 0

    @classmethod
    def of(cls, steps: Sequence[Step], changes: Changes) -> "HiddenResults":
        replies_before: list[int] = []
        for step in steps:
            parent = step.parent
            replies_before.append(
                0 if parent < 0 else replies_before[parent] + (steps[parent].kind == kinds.REPLY)
            )
        ages: dict[Position, int] = {}
        for moment, message in sorted(_hidden_messages(steps, changes)):
            age = replies_before[moment] - replies_before[message]
            if steps[message].kind == kinds.RESULT and age > 0:
                ages.setdefault(message, age)
        return cls(len(ages), sum(age <= _EARLY_REPLIES for age in ages.values()))

    def note_if_routine(self, limitations: Limitations) -> None:
        if self.early >= max(_ROUTINE_COUNT, _ROUTINE_SHARE * self.results):
            limitations.note(HIDES_EARLY, count=self.early)


def _hidden_messages(
    steps: Sequence[Step], changes: Changes
) -> Iterator[tuple[Position, Position]]:
    """Yield the step at which each message is hidden, by an edit or the tool's own summary."""
    for moment, edits in changes.edits.items():
        for edit in edits:
            is_mild = edit.hidden is not None and edit.hidden < _LEAST_HIDDEN_SHARE
            if edit.keeps is not None and not is_mild:
                yield moment, edit.target
    summarised: set[Position] = set()
    for moment, summary in sorted(changes.summaries.items()):
        is_own_doing = steps[moment].kind != kinds.COMPACTION  # else they were to go anyway
        if summary and summary.tokens is not None and is_own_doing:
            message = steps[summary.first_kept].parent
            while message >= 0 and message not in summarised:
                summarised.add(message)
                yield min(moment + 1, len(steps) - 1), message
                message = steps[message].parent
