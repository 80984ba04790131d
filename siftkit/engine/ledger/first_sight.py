"""Under the cautious rule, a result that is cut before the model sees it may be read again.

Most of what a model learns from a result leaves no quote, so the rule of `loss.py` alone would
make erasing every result look like the best tool of all.
"""

from collections.abc import Iterable, Iterator
from zlib import crc32

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.changes import Changes, Rewrite, hidden_by_both
from siftkit.engine.ledger.trace import Edit, Position, Size, Step, Trace

_POWER = 3  # of the hidden share, which gives the chance of going back for the whole result
_GOLDEN_RATIO = 0.6180339887498949  # its multiples spread the most evenly between 0 and 1


class FirstSight:
    """This knows which results each reply was the first to see, and which cuts it would undo."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self._draws = trace, _draws(trace.steps)
        self._new_results = {
            position: list(_results_before(step, trace.steps))
            for position, step in enumerate(trace.steps)
            if step.is_request and step.overhead is not None
        }

    def read_again(
        self, reply: Position, changes: Changes, more_edits: Iterable[Edit] = ()
    ) -> list[Position]:
        """Return the cut results that the model fetches whole before it writes this reply."""
        return [
            result
            for result, hidden in self._cuts(reply, changes, more_edits)
            if hidden and self._draws[result] < hidden**_POWER
        ]

    def reads_any_again(self, changes: Changes, more: dict[Position, tuple[Edit, ...]]) -> bool:
        """Say whether the rule charges anything for these changes and these further edits."""
        return bool(changes.rewrites or changes.edits or more) and any(
            self.read_again(reply, changes, more.get(reply, ())) for reply in self._new_results
        )

    def is_known(self, changes: Changes) -> bool:
        """Say whether the hidden share of every cut is known, which older formats did not store."""
        return not self._trace.lacks_hidden_shares or all(
            hidden is not None
            for reply in self._new_results
            for _, hidden in self._cuts(reply, changes, ())
        )

    def _cuts(
        self, reply: Position, changes: Changes, more_edits: Iterable[Edit]
    ) -> Iterator[tuple[Position, float | None]]:
        """Yield each result that is changed before this reply sees it, and its hidden share."""
        edits = {edit.target: edit for edit in (*changes.edits.get(reply, ()), *more_edits)}
        for result in self._new_results.get(reply, ()):
            rewrite, edit = changes.rewrites.get(result), edits.get(result)
            if rewrite or edit:
                size = self._trace.steps[result].size
                first = self._hidden_by(rewrite, size)
                later = self._hidden_by(edit, rewrite.size if rewrite else size)
                yield (
                    result,
                    None if first is None or later is None else hidden_by_both(first, later),
                )

    def _hidden_by(self, cut: Rewrite | Edit | None, before: Size) -> float | None:
        if cut is None or cut.keeps is None:
            return 0.0
        if cut.hidden is not None or self._trace.lacks_hidden_shares:
            return cut.hidden
        # The stage gave a size and no text, so all that it removed is taken to be hidden.
        return max(1 - cut.size.tokens / (before.tokens or 1), 0.0)


def _results_before(reply: Step, steps: list[Step]) -> Iterator[Position]:
    """Yield the results since the previous request, but for those that the recording edited."""
    position, edited = reply.parent, set[Position]()
    while position >= 0 and not (
        (step := steps[position]).is_request and step.overhead is not None
    ):
        edited.update(edit.target for edit in step.edits)
        if step.kind == kinds.RESULT and position not in edited:
            yield position
        position = step.parent


def _draws(steps: list[Step]) -> dict[Position, float]:
    """Give each result a fixed number from 0 to 1, from times and sizes, which redaction keeps.

    The numbers are spread evenly among results of like size, so a few large results add less noise
    than they would with independent draws.
    """
    latest: dict[int, float] = {}
    draws = {}
    for position, step in enumerate(steps):
        if step.kind == kinds.RESULT:
            size_class = step.size.chars.bit_length()
            if size_class not in latest:
                latest[size_class] = crc32(b"%d %d" % (step.time, size_class)) / 2**32
            draws[position] = latest[size_class] = (latest[size_class] + _GOLDEN_RATIO) % 1
    return draws
