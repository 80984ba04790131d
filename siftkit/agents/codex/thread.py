"""This builds a session from the lines of one Codex thread, as they come."""

import msgspec

from siftkit.agents.codex import rules
from siftkit.agents.codex.ancestry import header_of
from siftkit.agents.codex.calls import BUILT_IN_TOOLS, is_named_like_an_mcp_tool, tool_name
from siftkit.agents.codex.content import TOOLS_ITEM, CodexEntry, is_typed_by_the_user
from siftkit.agents.codex.lines import (
    COUNT_DECODER,
    TOKENS_DECODER,
    LineFields,
    PayloadFields,
    TokenCount,
    Tokens,
    payload_of,
    salvaged,
)
from siftkit.session import kinds
from siftkit.session.containers import decode_whole
from siftkit.session.entry import Cut, Entry, ModelName
from siftkit.session.json_fields import epoch_seconds, listed, mapping, string
from siftkit.session.jsontext import Json
from siftkit.session.model import Problem, Session

_API = "openai-responses"
_CALLS = frozenset({"function_call", "custom_tool_call", "local_shell_call", "tool_search_call"})
_RESULTS = frozenset({"function_call_output", "custom_tool_call_output", "tool_search_output"})
_OTHER_REPLY_ITEMS = frozenset({"reasoning", "web_search_call", "image_generation_call"})
_THINKING_LEVELS = ("minimal", "low", "medium", "high", "xhigh", "max")


class Thread:
    """Give this a thread's lines in order, and then call `finish`."""

    def __init__(self, file: str, line: int, first: Json) -> None:
        self.session = Session(file, header_of(first))
        self.is_copying = False  # the lines are inherited context, which another file pays for
        self._provider = string(payload_of(first).get("model_provider")) or "openai"
        self._model, self._service_tier = ModelName(), ""
        self._thinking_level = ""
        self._traits = set() if rules.compacts_remotely(self._provider) else {rules.LOCAL_SUMMARIES}
        self._tools_by_call: dict[str, str] = {}
        self._called: set[str] = set()
        self._turns: list[Entry] = []  # the prompts on the active branch
        # The line that is being read.
        self._line, self._stamp = line, first.get("timestamp")
        self._whole: bytes | Json = first
        self._prompt: CodexEntry | None = self._add(kinds.SYSTEM)  # until the conversation starts
        self._reply: CodexEntry | None = None  # the latest, until it has its usage
        self._recorded: Tokens | None = None  # by the latest usage record
        self._billed: set[str | Tokens] = set()  # response ids and running totals
        self._latest_tokens = 0

    def add(self, line: int, fields: LineFields, whole: bytes | Json) -> None:
        payload, kind = fields.payload, fields.type
        if type(payload) is not PayloadFields:
            return
        self._line, self._stamp, self._whole = line, fields.timestamp, whole
        if kind == "event_msg":
            if payload.type == "token_count":
                self._take_count(payload)
            elif payload.type == "thread_settings_applied":
                settings = mapping(self._payload().get("thread_settings"))
                self._service_tier = string(settings.get("service_tier"))
            elif payload.type == "thread_rolled_back":
                self._roll_back(self._payload().get("num_turns"))
        elif kind == "response_item":
            self._take_item(string(payload.type), payload)
        elif kind == "token_usage_record":
            self._take_record(payload)
        elif kind == "turn_context":
            self._use_model(payload.model)
            self._use_thinking_level(payload.effort)
        elif kind == "compacted":
            self._take_compaction(self._payload())

    def finish(self) -> Session:
        header = self.session.header
        header.tools = BUILT_IN_TOOLS.union(filter(is_named_like_an_mcp_tool, self._called))
        header.traits = frozenset(self._traits)
        return self.session

    def _payload(self) -> Json:
        return payload_of(decode_whole(self._whole, self._line))

    def _add(self, kind: str) -> CodexEntry:
        session = self.session
        own_id, time = f"{len(session.entries):08x}", epoch_seconds(self._stamp)
        entry = CodexEntry(kind, own_id, self._line, session.leaf, time, lines=[self._whole])
        session.add(entry)
        return entry

    def _use_model(self, name: object) -> None:
        if type(name) is str and name and name != self._model.asked_for:
            self._model = ModelName(rules.provider_of(name, self._provider), name, api=_API)

    def _use_thinking_level(self, level: object) -> None:
        if level in _THINKING_LEVELS and level != self._thinking_level:
            entry = self._add(kinds.METADATA)
            entry.lines = []
            entry.thinking_level = self._thinking_level = string(level)

    def _take_item(self, kind: str, item: PayloadFields) -> None:
        if kind in _RESULTS:
            result = self._add(kinds.RESULT)
            result.call_id = string(item.call_id)
            result.tool = self._tools_by_call.get(result.call_id, "")
        elif kind in _CALLS:
            self._extend_reply().stop = "toolUse"
            name = tool_name(item.name, item.namespace, kind)
            self._tools_by_call[string(item.call_id)] = name
            self._called.add(name)
        elif kind in _OTHER_REPLY_ITEMS or item.role == "assistant":
            self._extend_reply()
        elif kind == "configuration_update":
            self._use_thinking_level(mapping(self._payload().get("reasoning")).get("effort"))
        elif kind in ("message", "agent_message", TOOLS_ITEM):
            self._take_message(kind, item.role)

    def _take_message(self, kind: str, role: object) -> None:
        if kind == TOOLS_ITEM:
            self._traits.add(rules.TOOLS_IN_MESSAGES)
        if role == "user" and is_typed_by_the_user(self._payload()):
            self._prompt = self._reply = None
            self._turns.append(self._add(kinds.USER))
        elif self._prompt and kind != "agent_message":
            self._prompt.lines.append(self._whole)
        else:
            self._prompt = None
            self._add(kinds.CUSTOM)

    def _extend_reply(self) -> CodexEntry:
        """Add an item to the reply that is being written, or start the next reply with it."""
        if self._reply is not None and self._reply is self.session.entries[-1]:
            self._reply.lines.append(self._whole)
            return self._reply
        self._prompt, self._reply = None, self._add(kinds.REPLY)
        reply = self._reply
        reply.model, reply.stop, reply.is_copy = self._model, "stop", self.is_copying
        return reply

    def _take_record(self, record: PayloadFields) -> None:
        response_id = string(record.response_id)
        if response_id in self._billed:
            return
        try:
            self._recorded = TOKENS_DECODER.decode(record.usage)
        except msgspec.DecodeError:
            self._recorded = self._salvaged(self._payload().get("usage"))
        self._use_model(record.model)
        self._bill(self._recorded).response_id = response_id
        if response_id:
            self._billed.add(response_id)

    def _take_count(self, event: PayloadFields) -> None:
        """Bill a request that has no usage record, as none has in older files."""
        try:
            count = COUNT_DECODER.decode(event.info)
        except msgspec.DecodeError:
            info = mapping(self._payload().get("info"))
            count = TokenCount(self._salvaged(info.get("last_token_usage"))) if info else None
        if count is None:
            return
        if count.last_usage_includes_reasoning is not True:  # older files never say so
            self._traits.add(rules.ADDS_REASONING)
        last = count.last_token_usage
        total = count.total_token_usage or last
        if total in self._billed or not last.input_tokens:
            return
        self._billed.add(total)
        is_inherited = self._prompt is not None and self.session.header.starts_midway
        if last != self._recorded and not is_inherited:
            thread = self.session.header.id
            self._bill(last).identity = f"{thread} {total.input_tokens} {total.output_tokens}"

    def _salvaged(self, counts: object) -> Tokens:
        tokens, fault = salvaged(counts)
        if fault and not self.is_copying:
            self.session.report(Problem(self._line, fault))
        return tokens

    def _bill(self, tokens: Tokens) -> CodexEntry:
        reply = self._reply
        if reply is None:  # the model wrote nothing that Codex keeps as an item
            reply = self._extend_reply()
            reply.lines = []
        reply.model, reply.usage, self._reply = self._model, tokens.usage(), None
        if self._service_tier:
            reply.usage.price_factor = rules.price_factor(self._service_tier, self._model.asked_for)
        self._latest_tokens = tokens.input_tokens + tokens.output_tokens
        return reply

    def _take_compaction(self, compaction: Json) -> None:
        session, summary = self.session, string(compaction.get("message"))
        if self._prompt is not None:  # the thread starts here, so this holds its fixed prompt too
            self._prompt.lines += _fixed_prompt(compaction)
        request = session.entries[-1]
        if is_billed := _asked_for_summary(request, summary):
            del session.positions[request.id], session.entries[-1]
            session.leaf = request.parent
        entry = self._add(kinds.COMPACTION)
        entry.is_copy, self._prompt, self._reply = self.is_copying, None, None
        entry.cut = Cut(tokens_before=self._latest_tokens, sized_by_next_prompt=True)
        if is_billed:
            entry.usage, entry.response_id = request.usage, request.response_id
            entry.identity = request.identity
            entry.cut.tokens_before = request.usage.prompt if request.usage else 0
        else:
            entry.identity = f"{session.header.id} {self._stamp}"
        self._traits.discard(rules.LOCAL_SUMMARIES)
        if summary:
            self._traits.add(rules.LOCAL_SUMMARIES)

    def _roll_back(self, turns: object) -> None:
        """Leave the latest turns on a side branch, as older versions do when the user goes back."""
        if type(turns) is not int or turns <= 0 or not self._turns:
            return
        self.session.leaf = self._turns[-turns:][0].parent
        del self._turns[-turns:]
        self._reply = None
        self._add(kinds.METADATA).lines = []


def _asked_for_summary(entry: Entry, summary: str) -> bool:
    """Say whether the entry just before a compaction is the request for its summary.

    A remote one leaves no items. A local one is logged as a reply, whose text is the summary.
    """
    if entry.kind != kinds.REPLY or entry.stop == "toolUse":
        return False
    content = entry.content
    return not content.blocks or (bool(summary) and content.text.strip() in summary)


def _fixed_prompt(compaction: Json) -> list[bytes | Json]:
    items = map(mapping, listed(compaction.get("replacement_history")))
    return [{"payload": item} for item in items if item.get("role") == "developer"]
