"""This builds a session from the lines of one conversation, as they come."""

from siftkit.agents.claude_code import rules
from siftkit.agents.claude_code.content import (
    BUILT_IN_TOOLS,
    QUEUED,
    SNAPSHOT,
    SUBAGENT_TOOLS,
    ClaudeEntry,
    is_typed_by_the_user,
)
from siftkit.agents.claude_code.lines import (
    BlockFields,
    Details,
    LineFields,
    MessageFields,
    decode_billed,
    model_named,
    parse_billed,
)
from siftkit.session import kinds
from siftkit.session.containers import decode_whole
from siftkit.session.entry import ROOT, Cut, Header, ModelName
from siftkit.session.json_fields import epoch_seconds, listed, mapping, string
from siftkit.session.jsontext import Json
from siftkit.session.model import Problem, Session
from siftkit.session.usage import Usage

_NO_REQUEST = "<synthetic>"
_SNAPSHOTS_OF_FIRST_PROMPT = 2  # the tools are only in the one after the first reply
_LARGE_LINE_BYTES = 16_384
# A first prompt this large, with nothing in the file to explain it, holds earlier messages.
_MIDWAY_TOKENS, _MIDWAY_TOKENS_IF_LINKED = 110_000, 60_000


def link_name(session_id: str, agent_id: str = "") -> str:
    """Give the name by which parents and subagents refer to each other."""
    return f"agent-{agent_id}" if agent_id else session_id


class Conversation:
    """Give this the lines that have a uuid, in order, and then call `finish`."""

    def __init__(self, file: str, line: int, first: Json, started: float, keeps_images: bool):
        self.session_id = string(first.get("sessionId"))
        self.agent_id = ""
        header = Header(rules.AGENT, self.session_id, started, string(first.get("cwd")))
        header.has_own_id, header.tools = bool(self.session_id), BUILT_IN_TOOLS
        header.traits = rules.traits_of(string(first.get("version")))
        header.has_parent = first.get("sessionKind") == "bg"
        if first.get("isSidechain") is True:
            header.id = self.agent_id = string(first.get("agentId")) or string(first.get("uuid"))
            header.has_parent = header.is_subagent = True
            header.parent_path = self.session_id
        header.link_name = link_name(self.session_id, self.agent_id)
        self.session = Session(file, header)
        self.positions: dict[str, int] = {}  # by uuid, the entry that each line ends with
        self.subagent_ids: list[str] = []
        self.has_own_request = False  # from then on, the header's id and start are settled
        self._keeps_images = keeps_images
        self._follows_absent_line = bool(first.get("parentUuid"))
        self._replies: dict[str, ClaudeEntry] = {}  # by the message's id
        self._advice: dict[str, tuple[tuple[str, Usage], ...]] = {}
        self._tools_by_call: dict[str, str] = {}
        self._model_name, self._model = "", model_named("")
        self._recorded: object = None  # the latest usage, which every line of a reply repeats
        self._latest_prompt = ROOT
        self._compaction: ClaudeEntry | None = None  # until the next request
        self._snapshots = 0
        # The line that is being read.
        self._line, self._stamp = line, first.get("timestamp")
        self._whole: bytes | Json = first
        self._prompt = self._add(kinds.SYSTEM)
        self._prompt.lines = []

    def add(self, line: int, fields: LineFields, whole: bytes | Json) -> None:
        kind, message, is_new = fields.type, fields.message, fields.uuid not in self.positions
        self._line, self._stamp, self._whole = line, fields.timestamp, whole
        if kind == "assistant" and type(message) is MessageFields:
            self._take_reply(fields, message, is_new)
        elif not is_new:
            return
        elif kind == "user" and type(message) is MessageFields:
            if not self._take_results(fields, message):
                self._take_message(fields)
        elif kind == "attachment" and type(fields.attachment) is Details:
            self._follow_rewind(fields.parent_uuid)
            self._take_attachment(fields.attachment.type)
        elif fields.subtype == "compact_boundary":
            self._take_boundary(fields.uuid)
        elif kind != "progress":
            self._follow_rewind(fields.parent_uuid)
            if fields.subtype == "local_command":
                self._add(kinds.CUSTOM)
        if is_new:
            self.positions[fields.uuid] = self.session.leaf

    def add_request(self, model: ModelName, usage: Usage, time: float, key: str) -> ClaudeEntry:
        """Add a request that was made beside the conversation. Its copies have the same key."""
        entry = self._add(kinds.USAGE)
        entry.lines, entry.model, entry.usage, entry.identity = [], model, usage, key
        entry.time = time or entry.time
        return entry

    def finish(self) -> Session:
        for key, advice in self._advice.items():
            for number, (model, usage) in enumerate(advice):
                time = self._replies[key].time
                self.add_request(model_named(model), usage, time, f"{key} advice {number}")
        if not self._prompt.lines:
            self._prompt.kind = kinds.METADATA
        return self.session

    def _record(self) -> Json:
        return decode_whole(self._whole, self._line)

    def _add(self, kind: str) -> ClaudeEntry:
        session = self.session
        own_id, time = f"{len(session.entries):08x}", epoch_seconds(self._stamp)
        entry = ClaudeEntry(kind, own_id, self._line, session.leaf, time, lines=[self._whole])
        session.add(entry)
        return entry

    def _lighten(self, entry: ClaudeEntry) -> None:
        whole = self._whole
        is_large = type(whole) is bytes and len(whole) > _LARGE_LINE_BYTES
        if is_large and not self._keeps_images and b'"media_type"' in whole:
            entry.forget_images()

    def _follow_rewind(self, parent: object) -> None:
        """Start a branch if a line goes back before a prompt. All others follow in file order."""
        if (
            type(parent) is str
            and self.positions.get(parent, self._latest_prompt) < self._latest_prompt
        ):
            self.session.leaf, self._latest_prompt = self.positions[parent], ROOT

    def _take_reply(self, fields: LineFields, message: MessageFields, is_new: bool) -> None:
        if message.model != self._model_name:
            if message.model == _NO_REQUEST:
                return
            self._model_name = string(message.model)
            self._model = model_named(self._model_name)
        key = string(message.id) or fields.uuid
        reply = self._replies.get(key)
        if reply is None:
            reply = self._replies[key] = self._add(kinds.REPLY)
            reply.model, reply.response_id, reply.stop = self._model, key, "stop"
        elif is_new:
            reply.lines.append(self._whole)
        if (recorded := (key, message.usage, message.stop_reason)) != self._recorded:
            self._recorded = recorded
            self._take_usage(reply, message)
        if message.stop_reason == "max_tokens":
            reply.stop = "length"
        if type(message.content) is list:
            for block in message.content:
                if type(block) is BlockFields and block.type == "tool_use":
                    self._tools_by_call[string(block.id)], reply.stop = (
                        string(block.name),
                        "toolUse",
                    )
        if not self.has_own_request:
            self._note_origin(reply, fields.request_session_id)
        if not reply.is_copy:
            self._compaction = None

    def _take_usage(self, reply: ClaudeEntry, message: MessageFields) -> None:
        """Keep the greatest usage among a reply's lines. Only one with a stop reason is final."""
        billed = decode_billed(message.usage, self._model_name) or parse_billed(
            mapping(self._record().get("message")).get("usage"), self._model_name
        )
        usage, known = billed.usage, reply.usage
        if billed.fault and known is None:
            self.session.report(Problem(self._line, billed.fault))
        if usage is None or (known and usage.tokens < known.tokens):
            return
        reply.usage = usage
        usage.is_partial = message.stop_reason is None and (known is None or known.is_partial)
        if billed.advice:
            self._advice[reply.response_id] = billed.advice

    def _note_origin(self, reply: ClaudeEntry, origin: object) -> None:
        """See whether the conversation is a fork, or starts in the middle of another."""
        header, usage = self.session.header, reply.usage
        is_copied = type(origin) is str and origin != self.session_id
        if not (usage and usage.tokens) and (is_copied or self._compaction):
            reply.usage, reply.is_copy = None, True  # a fork's copy of what a compaction kept
        if is_copied:
            header.has_parent, header.parent_path = True, header.parent_path or string(origin)
            header.started = max(header.started, reply.time + 0.001)  # the oldest session pays
            if self._compaction:
                self._compaction.is_copy = True
        if usage and usage.tokens:
            self.has_own_request = not is_copied
            if not any(each.usage for each in self.session.entries if each is not reply):
                header.starts_midway = self._holds_unseen_messages(usage.request.prompt)

    def _holds_unseen_messages(self, first_prompt: int) -> bool:
        entries = [each for each in self.session.entries if isinstance(each, ClaudeEntry)]
        if self._compaction:
            return False
        if not any(each.kind in (kinds.USER, kinds.CUSTOM) for each in entries):
            return True
        if self._snapshots and not self._follows_absent_line:
            return False
        most = _MIDWAY_TOKENS_IF_LINKED if self._follows_absent_line else _MIDWAY_TOKENS
        if first_prompt <= most:
            return False
        sent = (each for each in entries if each.kind in (kinds.USER, kinds.CUSTOM))
        return first_prompt - sum(len(each.content.text) for each in sent) / 4 > most

    def _take_results(self, fields: LineFields, message: MessageFields) -> bool:
        """Add the tool results in a line, and say whether there were any."""
        blocks, results = listed(message.content), 0
        for number, block in enumerate(blocks):
            if type(block) is BlockFields and block.type == "tool_result":
                result, results = self._add(kinds.RESULT), results + 1
                result.call_id, result.block = string(block.tool_use_id), number
                result.tool = self._tools_by_call.get(result.call_id, "")
                result.is_error = block.is_error is True
                if not block.is_plain_text:
                    self._lighten(result)
                details = fields.tool_use_result
                if result.tool in SUBAGENT_TOOLS and type(details) is Details and details.agent_id:
                    self.subagent_ids.append(string(details.agent_id))
        if 0 < results < len(blocks):
            self._lighten(self._add(kinds.CUSTOM))
        return bool(results)

    def _take_message(self, fields: LineFields) -> None:
        record = self._record()
        if record.get("isCompactSummary"):
            if self._compaction is None:  # the oldest versions write no boundary
                self._take_boundary(fields.uuid)
            assert self._compaction is not None
            self._compaction.lines = [self._whole]
            return
        self._follow_rewind(fields.parent_uuid)
        is_prompt = is_typed_by_the_user(record)
        if is_prompt and record.get("parentUuid", "") is None and not self._compaction:
            self.session.leaf = 0  # the user went back to the very start
        self._lighten(self._add(kinds.USER if is_prompt else kinds.CUSTOM))
        if is_prompt:
            self._latest_prompt = self.session.leaf

    def _take_attachment(self, kind: object) -> None:
        if kind == SNAPSHOT:
            if self._snapshots < _SNAPSHOTS_OF_FIRST_PROMPT:
                self._prompt.lines.append(self._whole)
            self._snapshots += 1
        elif kind == QUEUED:
            is_prompt = is_typed_by_the_user(self._record())
            self._lighten(self._add(kinds.USER if is_prompt else kinds.CUSTOM))
        elif self._compaction:
            return  # it is put back, and the next prompt gives the size of all that is
        elif self._replies or kind == "file":
            self._lighten(self._add(kinds.CUSTOM))
        else:
            self._prompt.lines.append(self._whole)

    def _take_boundary(self, uuid: str) -> None:
        session, metadata = self.session, mapping(self._record().get("compactMetadata"))
        kept = listed(mapping(metadata.get("preservedMessages")).get("uuids"))
        kept = kept or [mapping(metadata.get("preservedSegment")).get("headUuid")]
        kept = [each for each in map(string, kept) if each in self.positions]
        entry = self._compaction = self._add(kinds.COMPACTION)
        before = metadata.get("preTokens")
        entry.cut = Cut(
            session.entries[min(map(self.positions.__getitem__, kept))].id if kept else "",
            before if type(before) is int and 0 < before < 10**9 else 0,
            sized_by_next_prompt=True,
            rest_is_put_back=True,
        )
        entry.put_back_tokens = rules.put_back_tokens(session.header.traits)
        entry.lines, entry.identity = [], uuid
        self.positions |= dict.fromkeys(kept, session.leaf)  # later lines may name them as parent
