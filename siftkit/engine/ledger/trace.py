"""A trace is a session reduced to numbers: all that a report needs, and none of its text."""

from typing import Final, TypeAlias

from msgspec import Struct

from siftkit.session.kinds import BASH as BASH
from siftkit.session.kinds import BRANCH_SUMMARY as BRANCH_SUMMARY
from siftkit.session.kinds import COMPACTION as COMPACTION
from siftkit.session.kinds import CUSTOM as CUSTOM
from siftkit.session.kinds import CUSTOM_ENTRY as CUSTOM_ENTRY
from siftkit.session.kinds import EDIT as EDIT
from siftkit.session.kinds import METADATA as METADATA
from siftkit.session.kinds import PI_DOCS as PI_DOCS
from siftkit.session.kinds import REPLY as REPLY
from siftkit.session.kinds import RESET as RESET
from siftkit.session.kinds import RESULT as RESULT
from siftkit.session.kinds import SUMMARY_MESSAGE as SUMMARY_MESSAGE
from siftkit.session.kinds import SYSTEM as SYSTEM
from siftkit.session.kinds import USAGE as USAGE
from siftkit.session.kinds import USER as USER
from siftkit.session.kinds import WARM as WARM
from siftkit.session.model import ROOT, Problem
from siftkit.session.usage import Usage

# The four kinds of index.
Position: TypeAlias = int  # of a step, in file order
Depth: TypeAlias = int  # of a step, along its branch
Request: TypeAlias = int  # of a request, in the ledger's arrays
PieceId: TypeAlias = int  # of a piece of text that a reply used, in `Trace.pieces`

TURN_OPENERS = frozenset({USER, BASH, CUSTOM, CUSTOM_ENTRY, BRANCH_SUMMARY})
CUT_POINTS = TURN_OPENERS | {REPLY, SUMMARY_MESSAGE}
MESSAGES = CUT_POINTS | {RESULT}
NEW_CONTEXTS = frozenset({COMPACTION, RESET})

OWN_REQUESTS = frozenset({REPLY, USAGE, WARM})  # they name the model that was billed

NO_MODEL: Final = "unknown/unknown"
NOTHING_KEPT: Final = -1
CUT_UNKNOWN: Final = -2
FRONT: Final = -1


class Record(Struct, omit_defaults=True, gc=False):
    """This is the base of the trace's parts that are filled in step by step."""


class Value(Struct, frozen=True, omit_defaults=True, gc=False):
    """This is the base of the trace's parts that never change."""


class Size(Value, frozen=True):
    """A size gives a message's tokens, its characters, and its tokens in a summary request."""

    tokens: float = 0.0  # in a prompt, as the provider counts
    chars: int = 0  # what Pi's estimate is made from
    in_summary: float = 0.0  # tokens in a request for a summary


class Edit(Value, frozen=True):
    """An edit gives another form to a message that is already in the context."""

    target: Position
    size: Size
    keeps: frozenset[PieceId] | None = frozenset()  # None: all that it held before any edit
    hidden: float | None = None  # the share of its text that is gone, if that was measured


class Part(Value, frozen=True):
    """A part is a section or a tool declaration of the system prompt."""

    tokens: float
    chars: int


class Piece(Value, frozen=True, array_like=True):
    """A piece is a line or name that a reply used, with the results and replies that held it."""

    holders: tuple[Position, ...]
    reply: Position = 0  # its text is this part of that reply's calls
    start: int = 0
    length: int = 0
    prompts: tuple[Position, ...] = ()  # the user's messages that held it


class Use(Value, frozen=True, array_like=True):
    """A use says that a reply drew on a piece of earlier text."""

    piece: PieceId
    edit: int | None = None  # which of the reply's calls, if the piece is an edit's old text


class Subagent(Value, frozen=True):
    """This holds what a tool result says that one child session spent."""

    usage: Usage
    link: str = ""  # a hash of the end of the child's path, if the result gives one


class Step(Record):
    """A step is one entry of the session, in numbers. Steps name each other by position."""

    kind: str
    line: int
    parent: Position = ROOT
    time: float = 0.0
    model: str = ""
    tool: str = ""
    stop: str = ""
    usage: Usage | None = None
    identity: str = ""  # what a copy of this entry in another file keeps
    stamp: str = ""  # the message's time, for matching copies without ids
    is_copy: bool = False  # it is billed where it first stood
    size: Size = Size()
    measured: bool = False  # the size came from the bill, not from a local count
    json_chars: int | None = None  # of an extension's message, whose content may be any JSON
    edits: tuple[Edit, ...] = ()
    parts: dict[str, Part | None] | None = None
    thinking_level: str = ""  # where the entry sets one
    # A request:
    overhead: float | None = None  # prompt less messages and summary
    rescale: float = 1.0  # of the messages in context, to explain this prompt
    recount: float = 1.0  # the part of that which is another tokenizer, and holds for all messages
    unexplained: float = 0.0
    reach: Depth = FRONT  # of the first message that was wholly uncached
    overreach: float = 0.0  # uncached tokens before that message
    # A reply:
    thinking_share: float = 0.0
    call_share: float = 0.0
    too_long: bool = False  # the provider refused the prompt for its size
    uses: tuple[Use, ...] = ()
    prompt_uses: tuple[Use, ...] = ()  # of the user's words, which any summary is taken to keep
    # A compaction:
    first_kept: Position = NOTHING_KEPT
    summary: float = 0.0
    put_back: float = 0.0  # the part of `summary` that is messages which the agent keeps
    from_hook: bool = False
    tokens_before: int = 0
    predicted_prompt: float | None = None
    # A tool result, or an extension's own entry:
    subagents: tuple[Subagent, ...] = ()
    outside_pi_total: bool = False  # its usage stood where Pi does not add it up

    def kept_from(self, own_position: Position) -> Position:
        """Find where the context starts after this compaction: at itself, if it kept nothing."""
        return self.first_kept if self.first_kept >= 0 else own_position

    @property
    def failed(self) -> bool:
        return self.stop in ("error", "aborted")

    @property
    def is_request(self) -> bool:
        return self.kind == REPLY and self.usage is not None and self.usage.prompt > 0

    @property
    def lacks_usage(self) -> bool:
        """Say whether this is a reply that succeeded at an unknown cost."""
        is_own_reply = self.kind == REPLY and not (self.failed or self.is_copy)
        return is_own_reply and not (self.usage and self.usage.tokens)


class Tier(Value, frozen=True):
    """A tier gives the dollars per million tokens for prompts above a size."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    above: int = 0


class Counter(Value, frozen=True):
    """A counter turns local counts into the tokens that a model's provider bills."""

    weights: tuple[float, ...]
    ratio: float
    per_message: float
    reply_ratio: float
    per_call: float


class Model(Record):
    """This holds what is known of one model that the session used."""

    tiers: tuple[Tier, ...] = ()  # empty when there is no price
    assumed_rates: tuple[str, ...] = ()
    window: int | None = None  # as a catalogue has it
    is_listed: bool = False  # under this very provider
    asked_for: str = ""  # the provider/id in Pi's settings, if the reply names another
    route: str = ""  # its cache rule
    long_cache: bool = False
    counter: Counter | None = None
    is_shortened: bool = False  # the id that Pi asked for was longer, as an ARN is


class Trace(Struct, omit_defaults=True):
    """A trace holds a session's steps and models, and the pieces of text that its replies used."""

    steps: list[Step]
    leaf: Position
    models: dict[str, Model]
    started: float = 0.0
    problems: list[Problem] = []
    tokenizer: str | None = None
    thinking_level: str = "off"  # at the start
    is_fork: bool = False
    is_relative: bool = False  # written by a relative of Pi
    pieces: list[Piece] | None = None  # None until the uses are found
    lacks_uses: bool = False  # only those of text that sift cut are known
    lacks_hidden_shares: bool = False  # it was stored before those of cut results were measured
    is_redacted: bool = False  # its text is gone
    link: str = ""  # how a parent names it, if that is not by its present path
    parent_link: str = ""  # of the session that its header names as its parent
    agent: str = "pi"  # whose session it is; formats 1 and 2 knew no other
    is_subagent: bool = False  # of the session that `parent_link` names
    starts_midway: bool = False  # the beginning of its context is unknown
    traits: tuple[str, ...] = ()  # facts that only its agent's own policy reads
