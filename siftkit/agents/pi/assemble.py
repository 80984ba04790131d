"""Builds a sound tree from Pi's entries of any version, as they come, and repairs its links."""

from msgspec import UNSET

from siftkit.agents.pi.dialects import Dialects
from siftkit.agents.pi.entries import (
    BlockFields,
    LineFields,
    MessageFields,
    PiEntry,
    describe_message,
    describe_other,
    identity_of,
    typed_header,
)
from siftkit.agents.pi.records import SIDE_REQUEST, fresh_id
from siftkit.agents.pi.tail import first_kept
from siftkit.session import kinds
from siftkit.session.entry import ROOT
from siftkit.session.json_fields import epoch_seconds, mapping, string
from siftkit.session.jsontext import Json, dumps
from siftkit.session.model import Problem, Session
from siftkit.session.usage import Usage, decode_usage, parse_usage

_NO_MESSAGE = MessageFields()
_NO_LINKS = {"id": None, "parentId": None, "firstKeptEntryId": None}


class Assembler:
    """Give this one session's records in file order, and then call `finish`."""

    def __init__(self, file: str, header: Json, keep_images: bool = True) -> None:
        self.session = Session(file, typed_header(header))
        self._entries: list[PiEntry] = self.session.entries  # type: ignore[assignment]
        self._keep_images = keep_images
        self._dialects = Dialects(self.session)
        self._latest: dict[str, int] = {}  # by the id in the file, which may repeat
        self._idless: dict[float, int] = {}  # the first reply sent at each time
        self._open_calls: dict[str, int] = {}
        self._orphans: list[tuple[int, str]] = []

    def add(self, line: int, fields: LineFields, record: bytes | Json) -> None:
        entries, position, own_id = self._entries, len(self._entries), fields.id
        entry = PiEntry(kinds.METADATA, own_id, line, position - 1)
        entry.record = record
        message = fields.message if type(fields.message) is MessageFields else _NO_MESSAGE
        if not self._keep_images and message.role != "assistant" and type(message.content) is list:
            for block in message.content:
                if type(block) is BlockFields and block.type == "image":
                    entry.drop_images()
                    break
        has_id = type(own_id) is str and own_id != ""
        if (not has_id or own_id in self._latest) and self._is_repeat(entry, fields, has_id):
            return
        if has_id and not (position and fields.parent_id == entries[-1].id):
            entry.parent = self._parent(line, fields.parent_id, position)
        if not has_id or own_id in self.session.positions:
            entry.id = fresh_id(position, self.session.positions)
        if has_id:
            self._latest[own_id] = position
        self.session.add(entry)
        if fields.type == "message":
            self._take_message(entry, message)
            entry.time = entry.time or epoch_seconds(fields.timestamp)
        else:
            self._take_other(entry, entry.whole(), has_id)
        if has_id and (entry.usage or entry.kind in (kinds.REPLY, kinds.COMPACTION)):
            entry.identity = identity_of(entry, fields.timestamp)

    def mark_leaf(self, leaf_id: object) -> None:
        self.session.leaf = self._latest.get(string(leaf_id), self.session.leaf)

    def finish(self) -> Session:
        session = self.session
        self._dialects.finish()
        for line, parent_id in self._orphans:
            fault = "comes later or forms a cycle" if parent_id in self._latest else "is missing"
            self._report(line, f"the parent {fault}; the entry was attached to the one before it")
        for line in sorted(set(self._open_calls.values())):
            session.problems.append(Problem(line, "a tool call has no result", damage=False))
        session.problems.sort(key=lambda problem: problem.line)
        return session

    def _report(self, line: int, message: str, damage: bool = True) -> None:
        self.session.report(Problem(line, message, damage))

    def _parent(self, line: int, parent_id: object, position: int) -> int:
        if parent_id is UNSET:
            return position - 1
        if parent_id is None:
            return ROOT
        parent = self._latest.get(string(parent_id))
        if parent is None:
            self._orphans.append((line, string(parent_id)))
            return position - 1
        return parent

    def _is_repeat(self, entry: PiEntry, fields: LineFields, has_id: bool) -> bool:
        """Report an id that is used again, and say whether the whole entry is."""
        if has_id:
            is_same = _same(entry, self._entries[self._latest[entry.id]])
            fate = "the repeated entry was skipped" if is_same else "later entries follow this one"
            self._report(entry.line, f"duplicate id: {fate}")
            return is_same
        # Without ids, only a billed reply is sure to be a repeat when it is the same again.
        message, position = fields.message, len(self._entries)
        if type(message) is not MessageFields or not message.usage:
            return False
        sent = epoch_seconds(message.timestamp)
        earlier = self._idless.setdefault(sent, position) if sent else position
        if earlier == position or not _same(entry, self._entries[earlier]):
            return False
        self._report(entry.line, "the entry repeats an earlier one, and was skipped")
        return True

    def _take_message(self, entry: PiEntry, message: MessageFields) -> None:
        describe_message(entry, message)
        if entry.kind is kinds.REPLY:
            self._take_usage(entry, *decode_usage(message.usage, entry.line))
            if entry.stop == "toolUse" and type(message.content) is list:
                for block in message.content:
                    if type(block) is BlockFields and block.type == "toolCall":
                        self._open_calls[string(block.id)] = entry.line
        elif entry.kind is kinds.RESULT:
            self._open_calls.pop(entry.call_id, None)
            if message.usage and bytes(message.usage) != b"null":
                self._take_usage(entry, *decode_usage(message.usage, entry.line))
        elif type(message.role) is not str:
            self._report(entry.line, "the message is missing or has no role, and counts as empty")
        self._dialects.read_message(entry, message)

    def _take_other(self, entry: PiEntry, record: Json, has_id: bool) -> None:
        kind = record["type"]
        if kind == "context_edit":
            self._resolve(record, "targetId")
        elif kind in ("usage", "compaction", "branch_summary"):
            if kind == "compaction":
                self._resolve_first_kept(entry.line, record)
            if kind == "usage" or record.get("usage") is not None:
                self._take_usage(entry, *parse_usage(record.get("usage")))
        elif "role" in mapping(record.get("message")):
            self._report(entry.line, "the entry holds a message, but its type is not 'message'")
        if kind == SIDE_REQUEST:
            entry.usage = parse_usage(record.get("usage"))[0]
        elif kind == "session_info":
            header = self.session.header
            header.name, header.name_line = string(record.get("name")), entry.line
        describe_other(entry, record)
        if entry.cut and not has_id:  # an event stream gives no ids to name the cut by
            entry.cut.may_be_unknown = True
        self._dialects.read_other(entry, record)

    def _take_usage(self, entry: PiEntry, usage: Usage | None, fault: str | None) -> None:
        entry.usage = usage
        if fault:
            self._report(entry.line, fault)

    def _resolve(self, record: Json, key: str) -> None:
        target = self._latest.get(string(record.get(key)))
        if target is not None:
            record[key] = self._entries[target].id

    def _resolve_first_kept(self, line: int, record: Json) -> None:
        index = record.pop("firstKeptEntryIndex", None)  # v1, where the header is 0
        if isinstance(index, int) and 0 < index <= len(self._entries):
            record["firstKeptEntryId"] = self._entries[index - 1].id
        elif string(record.get("firstKeptEntryId")) in self._latest:
            self._resolve(record, "firstKeptEntryId")
        elif type(tail := record.get("retainedTail")) is list:
            kept = first_kept(self._entries, tail)
            record["firstKeptEntryId"] = kept.id
            if tail and kept is self._entries[-1]:
                message = "the messages that the compaction keeps are not among those before it"
                self._report(line, message, damage=False)


def _same(entry: PiEntry, earlier: PiEntry) -> bool:
    first, second = (dumps(each.whole() | _NO_LINKS, sort_keys=True) for each in (entry, earlier))
    return first == second
