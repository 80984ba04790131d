"""Turns Pi's headers and records into typed ones.

Of a message, only the fields that are named here are decoded, and the rest waits in the line.
"""

from functools import lru_cache
from typing import Any

from msgspec import UNSET, Raw, Struct, field

from siftkit.agents.pi import records
from siftkit.agents.pi.content import content_of
from siftkit.session import kinds
from siftkit.session.containers import decode_whole
from siftkit.session.content import Content
from siftkit.session.entry import Cut, Entry, Header, ModelName
from siftkit.session.json_fields import epoch_seconds, mapping, string
from siftkit.session.jsontext import Json

_ROLES = {
    "assistant": kinds.REPLY,
    "toolResult": kinds.RESULT,
    "user": kinds.USER,
    "system": kinds.SYSTEM,
    "bashExecution": kinds.BASH,
    "custom": kinds.CUSTOM,
    "hookMessage": kinds.CUSTOM,
    "branchSummary": kinds.SUMMARY_MESSAGE,
    "compactionSummary": kinds.SUMMARY_MESSAGE,
}
_TYPES = {
    "custom_message": kinds.CUSTOM_ENTRY,
    "branch_summary": kinds.BRANCH_SUMMARY,
    "compaction": kinds.COMPACTION,
    "context_edit": kinds.EDIT,
    "usage": kinds.USAGE,
    records.SIDE_REQUEST: kinds.USAGE,
    records.CLEARED: kinds.RESET,
}
# Pi and sift declare these, though only newer sessions record it.
_TOOLS = frozenset({"read", "bash", "edit", "write", "grep", "find", "ls", "sift_retrieve"})
_STOPS = ("toolUse", "stop", "length", "error", "aborted", "deferred")
_LEVELS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")

# The structs below accept any JSON, so that one wrong field never costs a whole entry.
_Scalar = str | int | float | bool | None


class BlockFields(Struct, gc=False):
    type: Any = None
    id: Any = None


class DetailFields(Struct, rename="camel", gc=False):
    """Subagent tools leave these in the details of their results."""

    results: Any = None
    agent_id: Any = UNSET
    subagent_type: Any = UNSET


class MessageFields(Struct, rename="camel", gc=False):
    role: Any = None
    timestamp: Any = None
    content: list[BlockFields | list[Any] | _Scalar] | Json | _Scalar = None
    provider: Any = None
    model: Any = None
    response_model: Any = None
    api: Any = None
    usage: Raw = Raw()
    stop_reason: Any = None
    response_id: Any = None
    tool_name: Any = None
    tool_call_id: Any = None
    is_error: Any = None
    details: DetailFields | list[Any] | _Scalar = None


class LineFields(Struct, gc=False):
    type: Any = None
    kind: Any = None
    id: Any = None
    parent_id: Any = field(default=UNSET, name="parentId")
    timestamp: Any = None
    message: MessageFields | list[Any] | _Scalar = None


class PiEntry(Entry, gc=False):
    """This entry decodes its content from its record."""

    def decode(self) -> Content:
        if self.kind == kinds.REPLY and isinstance(self.record, bytes):
            # A reply's many small fields would take several times the room of its line.
            return content_of(decode_whole(self.record, self.line))
        return content_of(self.whole())

    def drop_images(self) -> None:
        """Empty the data of the message's images, which may be nearly all of a file."""
        record = self.record = decode_whole(self.record or b"{}", self.line)
        for block in records.blocks(records.message_of(record).get("content")):
            if block.get("type") == "image":
                block["data"] = ""

    def whole(self) -> Json:
        """Return the record with all its fields, in today's form."""
        record = self.record
        if not isinstance(record, dict):
            record = self.record = decode_whole(record or b"{}", self.line)
        record["id"] = self.id
        message = records.message_of(record)
        if message.get("role") == "hookMessage":
            message["role"] = "custom"
        elif self.kind == kinds.RESULT and type(message.get("content")) is str:
            message["content"] = records.blocks(message["content"])  # sift looks for blocks
        return record


def typed_header(record: Json) -> Header:
    own_id, stored = string(record.get("id")), record.get(records.STAGED_KEY, UNSET)
    return Header(
        records.AGENT,
        own_id,
        started=epoch_seconds(record.get("timestamp")),
        project=string(record.get("cwd")) or string(record.get(records.REDACTED_PROJECT)),
        name=string(record.get("title")),
        has_own_id=own_id != records.ID_WITHOUT_HEADER or "cwd" in record,
        has_parent="parentSession" in record,
        parent_path=string(record.get("parentSession")),
        thinking_level=_level(record),
        tools=_TOOLS,
        stored=None if stored is UNSET else mapping(stored),
        record=record,
    )


def describe_message(entry: PiEntry, message: MessageFields) -> None:
    """Fill in the entry from its message, apart from the usage."""
    role, stop, response = message.role, message.stop_reason, message.response_id
    entry.kind = kind = _ROLES.get(role, kinds.METADATA) if type(role) is str else kinds.METADATA
    entry.time = entry.sent = sent = epoch_seconds(message.timestamp)
    if kind is kinds.REPLY:
        entry.model = _model(message.provider, message.model, message.response_model, message.api)
        entry.stop = stop if stop in _STOPS else "stop"
    elif kind is kinds.RESULT:
        entry.tool, entry.call_id = string(message.tool_name), string(message.tool_call_id)
        entry.is_error = bool(message.is_error)
    if sent and type(response) is str:
        entry.response_id = response


def describe_other(entry: PiEntry, record: Json) -> None:
    """Fill in an entry that is no message from its record, apart from the usage."""
    entry.kind = _TYPES.get(record["type"], kinds.METADATA)
    entry.time = entry.sent = epoch_seconds(record.get("timestamp"))
    entry.response_id = string(record.get("responseId")) if entry.sent else ""
    if entry.kind == kinds.USAGE:
        entry.model = _model(*map(record.get, ("provider", "model", "responseModel", "api")))
    match record["type"]:
        case "usage" if record.get("kind") == "cache_warm":
            entry.kind = kinds.WARM
        case "custom" if record.get("customType") == "pi-docs":
            entry.kind = kinds.PI_DOCS
        case "thinking_level_change":
            entry.thinking_level = _level(record)
        case "context_edit":
            entry.target = string(record.get("targetId"))
        case "compaction":
            size = record.get("tokensBefore")
            entry.cut = Cut(
                string(record.get("firstKeptEntryId")),
                int(size) if isinstance(size, int | float) and 0 < size < 1e9 else 0,
                by_extension=record.get("fromHook") is True,
                may_be_unknown=bool(record.get("retainedTail")),
            )


def identity_of(entry: Entry, timestamp: object) -> str:
    """Return what a fork's copy of the entry keeps."""
    return f"{entry.id}@{string(timestamp)}"


def _model(*names: object) -> ModelName:
    try:
        return _known_model(*names)
    except TypeError:  # a list or an object stands in place of a name
        return _known_model(*map(string, names))


@lru_cache(maxsize=256)
def _known_model(*names: object) -> ModelName:
    return ModelName(*map(string, names))


def _level(record: Json) -> str:
    level = record.get("thinkingLevel", "off")
    return level if level in _LEVELS else "other"
