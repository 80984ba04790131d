"""A session reduced to numbers: all that a report needs, and none of its text.

Staged sessions carry these records, so a field may be added with a default but never renamed or
given another meaning without a new format version.
"""

from typing import Final

from msgspec import Struct

from siftkit.session.model import ROOT, Problem
from siftkit.session.usage import Usage

SYSTEM: Final = "system"
USER: Final = "user"
REPLY: Final = "reply"
RESULT: Final = "result"
BASH: Final = "bash"
CUSTOM: Final = "custom"  # a message with that role
CUSTOM_ENTRY: Final = "custom_message"
BRANCH_SUMMARY: Final = "branch_summary"
SUMMARY_MESSAGE: Final = "summary_message"
COMPACTION: Final = "compaction"
EDIT: Final = "edit"
USAGE: Final = "usage"
WARM: Final = "cache_warm"
PI_DOCS: Final = "pi_docs"
METADATA: Final = "metadata"

TURN_OPENERS = frozenset({USER, BASH, CUSTOM, CUSTOM_ENTRY, BRANCH_SUMMARY})
CUT_POINTS = TURN_OPENERS | {REPLY, SUMMARY_MESSAGE}
MESSAGES = CUT_POINTS | {RESULT}

OWN_REQUESTS = frozenset({REPLY, USAGE, WARM})  # they name the model that was billed

NOTHING_KEPT: Final = -1
CUT_UNKNOWN: Final = -2
FRONT: Final = -1


class Record(Struct, omit_defaults=True, gc=False):
    pass


class Value(Struct, frozen=True, omit_defaults=True, gc=False):
    pass


class Bulk(Value, frozen=True):
    """How large a message is, three ways."""

    tokens: float = 0.0  # in a prompt, as the provider counts
    chars: int = 0  # what Pi's estimate is made from
    spoken: float = 0.0  # tokens in a summary request


class Edit(Value, frozen=True):
    target: int
    bulk: Bulk


class Part(Value, frozen=True):
    """A section or tool declaration of the system prompt."""

    tokens: float
    chars: int


class Sifted(Record):
    """What sift does to a tool result when no tool is excluded and no minimum is set."""

    label: str
    bytes: int = 0
    bulk: Bulk | None = None
    kind: str = ""
    claimed: int = 0
    dead_markers: int = 0
    leaked_placeholders: int = 0
    call_tokens: int = 0  # to run the tool again


class Need(Value, frozen=True):
    """A reply used text that stood only in what sift cut from these results."""

    results: tuple[int, ...]
    edit: int | None = None  # which of its calls, if that is an edit


class Step(Record):
    """One entry. Steps name each other by position."""

    kind: str
    line: int
    parent: int = ROOT
    time: float = 0.0
    model: str = ""
    tool: str = ""
    stop: str = ""
    usage: Usage | None = None
    identity: str = ""  # id and time, which a fork's copy keeps
    stamp: str = ""  # the message's time, for matching copies without ids
    bulk: Bulk = Bulk()
    measured: bool = False  # the size came from the bill, not from a local count
    dp_chars: int | None = None  # where the DP extension counts otherwise than Pi
    edits: tuple[Edit, ...] = ()
    parts: dict[str, Part | None] | None = None
    # A request:
    overhead: float | None = None  # prompt less messages and summary
    rescale: float = 1.0  # of the messages in context, to explain this prompt
    recount: float = 1.0  # the part of that which is another tokenizer, and holds for all messages
    unexplained: float = 0.0
    reach: int = FRONT  # depth of the first message that was wholly uncached
    overreach: float = 0.0  # uncached tokens before that message
    # A reply:
    thinking_share: float = 0.0
    call_share: float = 0.0
    only_retrieves: bool = False
    too_long: bool = False  # the provider refused the prompt for its size
    needs: tuple[Need, ...] = ()
    # A compaction:
    first_kept: int = NOTHING_KEPT
    summary: float = 0.0
    from_hook: bool = False
    predicted_prompt: float | None = None
    # A user message:
    wants_docs: bool = False
    # A tool result:
    sifted: Sifted | None = None
    original: Bulk | None = None  # before the real sift compressed it
    has_marker: bool = False

    def kept_from(self, own_position: int) -> int:
        """Where the context starts after this compaction: at itself, if it kept nothing."""
        return self.first_kept if self.first_kept >= 0 else own_position

    @property
    def failed(self) -> bool:
        return self.stop in ("error", "aborted")


class Tier(Value, frozen=True):
    """Dollars per million tokens, for prompts above a size."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    above: int = 0


class Counter(Value, frozen=True):
    """How a model's provider turns local counts into billed tokens."""

    weights: tuple[float, ...]
    ratio: float
    per_message: float
    reply_ratio: float
    per_call: float


class Model(Record):
    tiers: tuple[Tier, ...] = ()  # empty when there is no price
    assumed_rates: tuple[str, ...] = ()
    window: int | None = None
    cache_seconds: int = 300
    counter: Counter | None = None


class Trace(Struct, omit_defaults=True):
    steps: list[Step]
    leaf: int
    models: dict[str, Model]
    started: float = 0.0
    problems: list[Problem] = []
    tokenizer: str | None = None
    sift_ran: bool = False  # every result has its `sifted`, and every reply its `needs`
