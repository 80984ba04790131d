"""A session's header and its entries, in the one form that every agent's reader gives them."""

from typing import NamedTuple

from msgspec import Struct

from siftkit.session.content import Content
from siftkit.session.jsontext import Json
from siftkit.session.usage import Usage

ROOT = -1  # the parent of an entry that has none


class Header(Struct):
    """A header holds what is known of a session as a whole."""

    agent: str
    id: str
    started: float = 0.0  # like all times, in seconds since 1970, or 0 if it is unknown
    project: str = ""  # the working folder, or what stands for it in a redacted session
    name: str = ""  # what the user or the agent called the session
    name_line: int = 0  # where the name stands, if not in the header itself
    has_own_id: bool = True  # if not, the reader made the id up
    has_parent: bool = False  # it is a fork or a subagent
    parent_path: str = ""  # of that session's file
    link_name: str = ""  # what its children have as `parent_path`, if that is not its path
    is_subagent: bool = False  # it belongs under its parent, whether or not that reports its spend
    starts_midway: bool = False  # the beginning of its context is not at hand
    traits: frozenset[str] = frozenset()  # facts that only its agent's own policy reads
    thinking_level: str = "off"  # at the start
    is_variant: bool = False  # a program that is built on the agent wrote it
    tools: frozenset[str] = frozenset()  # known to exist, though no prompt declares them
    stored: Json | None = None  # what siftkit stored in a staged or redacted session
    record: Json | None = None  # the header in the pipe's format, if it was read in that

    @property
    def is_simulated(self) -> bool:
        """Say whether a stage wrote the session. A redacted one names no stage."""
        return self.stored is not None and self.stored.get("stages") != []


class ModelName(NamedTuple):
    """This names a request's model as the transcript does, so it is not yet fit to be shown."""

    provider: str = ""
    asked_for: str = ""
    answered: str = ""  # if the response names a model of its own
    api: str = ""


class ChildSpend(NamedTuple):
    """A parent's entry says that one of its subagents spent this much."""

    usage: Usage
    path: str = ""  # of the child's session, if that is given


class Cut(Struct, gc=False):
    """A compaction cuts the context here."""

    first_kept: str = ""  # an entry's id
    tokens_before: int = 0
    by_extension: bool = False
    may_be_unknown: bool = False  # if no entry has that id, the next prompt shows what was kept
    sized_by_next_prompt: bool = False  # the entry's text is only a part of what it leaves
    rest_is_put_back: bool = False  # and the other part is no summary, but files and notes


class Entry(Struct, gc=False):
    """An entry is one message or event of a session.

    Its fields are all that the bill needs. A reader either gives it a `decoded` content, or leaves
    that to a subclass's `decode`, which runs when the content is first asked for.
    """

    kind: str  # one of those in `kinds`
    id: str
    line: int
    parent: int = ROOT  # a position
    time: float = 0.0
    # A request:
    sent: float = 0.0  # its own time, by which a copy without ids is known
    usage: Usage | None = None
    model: ModelName | None = None
    stop: str = ""  # "stop", "toolUse", "length", "error", "aborted" or "deferred"
    response_id: str = ""  # the provider's; entries that share it and `sent` are billed once
    identity: str = ""  # failing that, any text that a copy in another file keeps
    is_copy: bool = False  # it is inherited context, which another session pays for
    # A tool result:
    tool: str = ""
    call_id: str = ""
    is_error: bool | None = None  # None if the agent does not say
    children: tuple[ChildSpend, ...] = ()
    outside_total: bool = False  # the agent's own sums leave its usage out
    # Other kinds:
    cut: Cut | None = None
    target: str = ""  # the id of the entry that an edit replaces
    thinking_level: str = ""  # where the entry sets one
    decoded: Content | None = None
    # The entry in the pipe's format, if it was read in that. This carries unknown fields through.
    record: bytes | Json | None = None

    @property
    def content(self) -> Content:
        if self.decoded is None:
            self.decoded = self.decode()
        return self.decoded

    def decode(self) -> Content:
        return Content()
