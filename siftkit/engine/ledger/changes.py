"""Stages describe what they alter in a session with these classes, and the ledger prices it."""

from collections.abc import Callable
from operator import add
from typing import TypeVar

from msgspec import Struct

from siftkit.engine.ledger.trace import Edit, PieceId, Position, Size, Value

FROM_THE_START = -1
SUMMARY_WRAPPER_TOKENS = 27  # 107 characters around a compaction's summary

Item = TypeVar("Item")


class Rewrite(Value, frozen=True):
    """A rewrite gives a message another form from the start."""

    size: Size
    keeps: frozenset[PieceId] | None = frozenset()  # None: it hides nothing
    hidden: float | None = None  # the share of its text that is gone, if that was measured


class Summary(Value, frozen=True):
    """This describes a compaction that a stage makes itself."""

    first_kept: Position
    tokens: float | None = None  # of its own text; None if a model would have written it
    keeps: frozenset[PieceId] = frozenset()


class Changes(Struct, frozen=True, omit_defaults=True):
    """This holds all that some stages alter in a session. Adding two applies both in turn."""

    rewrites: dict[Position, Rewrite] = {}
    edits: dict[Position, tuple[Edit, ...]] = {}  # made just before this step
    head: dict[Position, float] = {}  # tokens that the system prompt gains at this step, and keeps
    prompt_chars: dict[Position, int] = {}  # characters added to a stored system message
    cache_neutral: frozenset[Position] = frozenset()  # steps that no longer break the cache
    cache_resets: frozenset[Position] = frozenset()  # requests that can read nothing from it
    # Made just after this step. At a recorded compaction it stands instead, and None cancels that.
    summaries: dict[Position, Summary | None] = {}
    drops_only_tools: bool = False  # the system prompt loses nothing but the text of unused tools

    def __add__(self, later: "Changes") -> "Changes":
        return Changes(
            _merged(self.rewrites, later.rewrites, _rewritten_again),
            _merged(self.edits, later.edits, add),
            _merged(self.head, later.head, add),
            _merged(self.prompt_chars, later.prompt_chars, add),
            self.cache_neutral | later.cache_neutral,
            self.cache_resets | later.cache_resets,
            self.summaries | later.summaries,
            self.drops_only_tools or later.drops_only_tools,
        )

    def __bool__(self) -> bool:
        altered = self.rewrites or self.edits or self.summaries or self.prompt_chars
        return bool(altered or self.cache_neutral or self.cache_resets or any(self.head.values()))


def _merged(
    first: dict[Position, Item], later: dict[Position, Item], both: Callable[[Item, Item], Item]
) -> dict[Position, Item]:
    return first | later | {at: both(first[at], later[at]) for at in first.keys() & later.keys()}


def _rewritten_again(first: Rewrite, later: Rewrite) -> Rewrite:
    """Combine two rewrites of one message. What the first hid stays hidden."""
    if first.keeps is None:
        return later
    if later.keeps is None:
        return Rewrite(later.size, first.keeps, first.hidden)
    hidden = None
    if first.hidden is not None and later.hidden is not None:
        hidden = hidden_by_both(first.hidden, later.hidden)
    return Rewrite(later.size, first.keeps & later.keeps, hidden)


def hidden_by_both(first: float, later: float) -> float:
    """Return the share of a text that is gone after two cuts."""
    return 1 - (1 - first) * (1 - later)
