"""This holds the simulated context of one branch while a replay goes on."""

from bisect import bisect_left, insort
from copy import copy
from typing import NamedTuple

from msgspec import Struct, field

from siftkit.engine.ledger.cost import UNBROKEN
from siftkit.engine.ledger.loss import VisibleContext
from siftkit.engine.ledger.trace import Depth, Position, Request


class Amendment(NamedTuple):
    """An amendment says how much an edit or a re-read adds to the message at a depth."""

    depth: Depth
    is_reread: bool
    tokens: float
    estimate: int  # Pi's
    in_summary: float


class Amendments:
    """This holds a context's amendments by depth. The timeline beneath knows of none."""

    __slots__ = ("items", "tokens")

    def __init__(self, items: list[Amendment] | None = None) -> None:
        self.items = items or []
        self.tokens = sum(each.tokens for each in self.items)

    def add(self, amendment: Amendment) -> None:
        insort(self.items, amendment)
        self.tokens += amendment.tokens

    def between(self, start: Depth, end: Depth | None = None) -> list[Amendment]:
        return self.items[self._index(start) : end if end is None else self._index(end)]

    def _index(self, depth: Depth) -> int:
        return bisect_left(self.items, (depth,))

    def tokens_from(self, depth: Depth, end: Depth | None = None) -> float:
        return sum([each.tokens for each in self.between(depth, end)])

    def remove(self, depth: Depth, rereads_too: bool) -> float:
        """Remove the amendments at a depth, and return the tokens that they had added."""
        start, end = self._index(depth), self._index(depth + 1)
        stay = [each for each in self.items[start:end] if each.is_reread and not rereads_too]
        removed = sum(each.tokens for each in self.items[start:end] if each not in stay)
        self.items[start:end] = stay
        self.tokens -= removed
        return removed

    def rescaled(self, factor: float) -> "Amendments":
        return Amendments([each._replace(tokens=each.tokens * factor) for each in self.items])


class Context(Struct):
    """A context says what the model would be sent at this point of a replay."""

    view: VisibleContext
    amendments: Amendments = field(default_factory=Amendments)
    kept: Depth = 0  # of the first kept step
    dropped: float = 0.0  # tokens before it
    summary: float = 0.0
    compacted_at: Depth = -1
    compactions: int = 0
    # Since the previous request:
    readable: float = UNBROKEN
    after_recorded: bool = False  # a recorded compaction was made
    just_compacted: bool = False  # a simulated one was
    changed_from: Position | None = None  # the first cached message that an edit changed
    # The previous request:
    request: Request | None = None
    sent: Depth = 0
    rewritten: tuple[tuple[Depth, Depth], ...] = ()  # recent spans that edits took out of the cache
    # The latest reply with valid usage, and the sums over all:
    usage_tokens: int = 0
    usage_depth: Depth = -1
    usage_sum: int = 0
    usage_count: int = 0

    def fork(self) -> "Context":
        twin = copy(self)
        twin.view, twin.amendments = self.view.fork(), Amendments(self.amendments.items[:])
        return twin

    @property
    def usage_is_known(self) -> bool:
        return self.compactions == 0 or self.usage_depth > self.compacted_at

    @property
    def offset(self) -> float:
        """Give what to add to the timeline's whole history to get this context's tokens."""
        return self.summary - self.dropped + self.amendments.tokens
