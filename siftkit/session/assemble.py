"""Building a sound v3 tree from entries of any version, as they come."""

from sys import intern

from siftkit.errors import InputError
from siftkit.session import limits
from siftkit.session.entries import blocks, epoch_seconds, mapping, string, tool_calls
from siftkit.session.jsontext import Json, dumps
from siftkit.session.model import ROOT, Problem, Session
from siftkit.session.tail import first_kept
from siftkit.session.usage import parse_usage

PREVIOUS = object()  # as a parentId: whichever entry came last
_MANY_ENTRIES = 10_000
_NAMES = frozenset(("type", "role", "api", "provider", "model", "stopReason", "name", "toolName"))
_TYPES_WITH_USAGE = ("usage", "compaction", "branch_summary")


class Assembler:
    def __init__(self, file: str, header: Json, keep_images: bool) -> None:
        self.session = Session(file, header)
        self._keep_images = keep_images
        self._latest: dict[str, int] = {}  # by the id in the file, which may repeat
        self._idless: dict[float, int] = {}  # the first reply sent at each time
        self._open_calls: dict[str, int] = {}
        self._orphans: list[tuple[int, str]] = []

    def report(self, problem: Problem) -> None:
        self.session.problems.append(problem)
        if len(self.session.problems) > limits.MAX_PROBLEMS:
            raise InputError(f"it has more than the limit of {limits.MAX_PROBLEMS:,} damaged lines")

    def add(self, line: int, entry: Json) -> None:
        session = self.session
        entries = session.entries
        position = len(entries)
        kind = entry.get("type")
        holder = entry.get("message") if kind == "message" else entry
        if type(holder) is not dict:
            holder = {}
        if not self._keep_images and type(content := holder.get("content")) is list:
            for block in content:
                if type(block) is dict and "data" in block and block.get("type") == "image":
                    block["data"] = ""
        if position > _MANY_ENTRIES:
            _share_names(entry, holder)
        own_id = entry.get("id")
        if type(own_id) is not str or not own_id:
            if self._repeats_idless(entry, position):
                self.report(Problem(line, "the entry repeats an earlier one, and was skipped"))
                return
            own_id = None
            session.without_id.add(position)
        elif own_id in self._latest:
            if _same(entry, session.entries[self._latest[own_id]]):
                self.report(Problem(line, "duplicate id: the repeated entry was skipped"))
                return
            self.report(Problem(line, "duplicate id: later entries follow this one"))
        parent = position - 1
        if own_id is None or not position or entry.get("parentId") != entries[parent]["id"]:
            parent = self._parent(entry, position, has_id=own_id is not None)
            entry["parentId"] = entries[parent]["id"] if parent != ROOT else None
        else:
            entry["parentId"] = entries[parent]["id"]  # one string for both
        if own_id is None or own_id in session.positions:
            entry["id"] = fresh_id(position, session.positions)
        entries.append(entry)
        session.lines.append(line)
        session.parents.append(parent)
        session.positions[entry["id"]] = session.leaf = position
        if own_id is not None:
            self._latest[own_id] = position
        if kind == "message":
            self._check_message(line, position, holder)
        elif kind == "context_edit":
            self._resolve(entry, "targetId")
        elif kind in _TYPES_WITH_USAGE:
            if kind == "compaction":
                self._resolve_first_kept(line, position, entry)
            if kind == "usage" or entry.get("usage") is not None:
                self._take_usage(line, position, entry)
        elif "role" in mapping(entry.get("message")):
            self.report(Problem(line, "the entry holds a message, but its type is not 'message'"))

    def mark_leaf(self, leaf_id: object) -> None:
        self.session.leaf = self._latest.get(string(leaf_id), self.session.leaf)

    def finish(self) -> Session:
        session = self.session
        for position, parent_id in self._orphans:
            fault = "comes later or forms a cycle" if parent_id in self._latest else "is missing"
            message = f"the parent {fault}; the entry was attached to the one before it"
            self.report(Problem(session.lines[position], message))
        for line in sorted(set(self._open_calls.values())):
            session.problems.append(Problem(line, "a tool call has no result", damage=False))
        session.problems.sort(key=lambda problem: problem.line)
        self._latest.clear()  # the reader holds this object while the session is in use
        return session

    def _parent(self, entry: Json, position: int, has_id: bool) -> int:
        if "parentId" not in entry or not has_id:
            return position - 1
        parent_id = entry["parentId"]
        if parent_id is None:
            return ROOT
        parent = self._latest.get(string(parent_id))
        if parent is None:
            if parent_id is not PREVIOUS:
                self._orphans.append((position, string(parent_id)))
            return position - 1
        return parent

    def _repeats_idless(self, entry: Json, position: int) -> bool:
        """Without ids, only a billed reply is sure to be a repeat when it is the same again."""
        message = entry.get("message")
        if type(message) is not dict or "usage" not in message:
            return False
        sent = epoch_seconds(message.get("timestamp"))
        earlier = self._idless.setdefault(sent, position) if sent else position
        return earlier != position and _same(entry, self.session.entries[earlier])

    def _resolve(self, entry: Json, key: str) -> None:
        target = self._latest.get(string(entry.get(key)))
        if target is not None:
            entry[key] = self.session.entries[target]["id"]

    def _resolve_first_kept(self, line: int, position: int, entry: Json) -> None:
        index = entry.pop("firstKeptEntryIndex", None)  # v1, where the header is 0
        if isinstance(index, int) and 0 < index <= len(self.session.entries):
            entry["firstKeptEntryId"] = self.session.entries[index - 1]["id"]
        elif string(entry.get("firstKeptEntryId")) in self._latest:
            self._resolve(entry, "firstKeptEntryId")
        elif type(tail := entry.get("retainedTail")) is list:
            kept = first_kept(self.session, position, tail)
            entry["firstKeptEntryId"] = self.session.entries[kept]["id"]
            if tail and kept == position:
                message = "the messages that the compaction keeps are not among those before it"
                self.report(Problem(line, message, damage=False))

    def _check_message(self, line: int, position: int, message: Json) -> None:
        role = message.get("role")
        if role == "assistant":
            self._take_usage(line, position, message)
            if message.get("stopReason") == "toolUse":
                for call in tool_calls(message):
                    self._open_calls[string(call.get("id"))] = line
        elif role == "toolResult":
            self._open_calls.pop(string(message.get("toolCallId")), None)
            if type(message.get("content")) is str:  # sift looks for blocks
                message["content"] = blocks(message["content"])
            if message.get("usage") is not None:
                self._take_usage(line, position, message)
        elif role == "hookMessage":
            message["role"] = "custom"
        elif type(role) is not str:
            self.report(Problem(line, "the message is missing or has no role, and counts as empty"))

    def _take_usage(self, line: int, position: int, holder: Json) -> None:
        usage, fault = parse_usage(holder.get("usage"))
        if usage is not None:
            self.session.usages[position] = usage
        if fault:
            self.report(Problem(line, fault))


def _share_names(entry: Json, message: Json) -> None:
    """The parser makes a new string of each, which in a very long session is much of its room."""
    content = message.get("content")
    for holder in (entry, message, *(content if type(content) is list else ())):
        for key in _NAMES.intersection(holder) if type(holder) is dict else ():
            if type(holder[key]) is str:
                holder[key] = intern(holder[key])


def fresh_id(seed: int, taken: dict[str, int] | set[str]) -> str:
    """An id in Pi's form that is the same on every run."""
    while (candidate := f"{0x5F000000 + seed:08x}") in taken:
        seed += 0x100001
    return candidate


def _same(entry: Json, earlier: Json) -> bool:
    links = {"id": None, "parentId": None, "firstKeptEntryId": None}
    return dumps(entry | links, sort_keys=True) == dumps(earlier | links, sort_keys=True)
