"""Find the cuts of an external tool whose loss a replay cannot price.

A result that is hidden just after the model answered it was seen, so the cautious rule does not
apply, and it is gone before most quotes could be made. Prompts and the model's own words cannot
be fetched again at all. A pipe stores a tool's changes, so `check` finds the same cuts as `try`.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from msgspec import Struct

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.changes import Changes
from siftkit.engine.ledger.trace import Position, Step
from siftkit.external.limitations import (
    CUTS_PROMPTS,
    CUTS_REPLIES,
    CUTS_SYSTEM,
    HIDES_EARLY,
    Limitations,
)

_EARLY_REPLIES = 10
_LEAST_HIDDEN_SHARE = 0.2  # the cautious rule would charge next to nothing for less
# A tool that clears old results in large batches catches a few young ones too, and may.
_ROUTINE_SHARE, _ROUTINE_COUNT = 0.2, 3


class UnpricedCuts(Struct):
    """Counts what a tool removed that the charge for re-reads does not cover."""

    results: int = 0  # hidden after the model had answered them
    early: int = 0  # of those
    prompts: int = 0  # and whatever else is sent as the user's message
    replies: int = 0
    system_prompts: int = 0  # one for each session

    @classmethod
    def of(cls, steps: Sequence[Step], changes: Changes) -> "UnpricedCuts":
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
        shortened = [steps[message].kind for message in _shortened_messages(steps, changes)]
        return cls(
            results=len(ages),
            early=sum(age <= _EARLY_REPLIES for age in ages.values()),
            prompts=sum(kind in kinds.TURN_OPENERS for kind in shortened),
            replies=shortened.count(kinds.REPLY),
            system_prompts=int(_shortens_system_prompt(changes)),
        )

    def note_in(self, limitations: Limitations) -> None:
        """Add a limitation for each kind of cut. Call this on the sum over all sessions."""
        is_routine = self.early >= max(_ROUTINE_COUNT, _ROUTINE_SHARE * self.results)
        counts = {
            HIDES_EARLY: self.early if is_routine else 0,
            CUTS_PROMPTS: self.prompts,
            CUTS_REPLIES: self.replies,
            CUTS_SYSTEM: self.system_prompts,
        }
        for kind, count in counts.items():
            if count:
                limitations.note(kind, count=count)


def _shortened_messages(steps: Sequence[Step], changes: Changes) -> set[Position]:
    forms = [(at, each.size, each.keeps) for at, each in changes.rewrites.items()]
    forms += [
        (each.target, each.size, each.keeps) for edits in changes.edits.values() for each in edits
    ]
    # Hidden reasoning has tokens but no characters.
    return {
        at
        for at, size, keeps in forms
        if keeps is not None
        and (
            size.chars < steps[at].size.chars
            or size.tokens < (1 - _LEAST_HIDDEN_SHARE) * steps[at].size.tokens
        )
    }


def _shortens_system_prompt(changes: Changes) -> bool:
    if changes.drops_only_tools:  # a tool that a recorded call needs is caught by the host
        return False
    gained_tokens = accumulate(tokens for _, tokens in sorted(changes.head.items()))
    return min(gained_tokens, default=0) <= -1 or sum(changes.prompt_chars.values()) < 0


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
